//! Whether one change on the Rust side leaves nothing else wrong between the two sides.

use super::Linker;
use super::compare::compare;
use super::fit::misfits;
use super::launches::JudgedLaunch;
use super::spelling::{edits_between, type_words};
use super::structs::{Crossing, faults};
use crate::model::*;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::sync::Arc;

/// By a name that no kernel has: the launches of each function that asks for it.
pub(super) type Askers = FxHashMap<Name, Vec<Arc<[JudgedLaunch]>>>;

/// A change to a Rust struct.
#[derive(Clone, Copy)]
pub enum Mend {
    /// `repr(C)` for the struct whose name is here.
    Order(Span),
    /// Another type for the field that is here.
    Field(Span, Scalar),
}

/// For each argument of one function's launches, what every kernel that it may reach takes in its place.
pub struct Demands(FxHashMap<Span, Vec<Abi>>);

impl Demands {
    pub fn agree_on(&self, argument: Span, abi: &Abi) -> bool {
        self.0.get(&argument).into_iter().flatten().all(|wanted| compare(abi, wanted).is_none())
    }
}

impl Crossing {
    pub fn is_mended_by(&self, mend: Mend) -> bool {
        mended(&self.rust, mend).is_some_and(|rust| {
            compare(&rust, &self.c).is_none() && faults(&Crossing { rust, ..self.clone() }).is_empty()
        })
    }
}

impl Linker<'_> {
    pub fn demands(&self, launches: &[JudgedLaunch]) -> Demands {
        let mut demands = FxHashMap::<_, Vec<_>>::default();
        for launch in launches {
            let lists = launch.faults.iter().map(|fault| &fault.arguments).chain([&launch.arguments]);
            for wanted in launch.kernels.iter().filter_map(|&kernel| self.wanted(kernel)) {
                for list in lists.clone().filter(|list| list.len() == wanted.len()) {
                    let scalars =
                        list.iter().zip(&*wanted).filter(|(argument, _)| !matches!(argument.abi, Abi::Pointer(_)));
                    scalars.for_each(|(argument, it)| demands.entry(argument.span).or_default().push(it.abi.clone()));
                }
            }
        }
        Demands(demands)
    }

    /// Whether `name` is a slip of the pen for `kernel` and for no other, and its launches fit that kernel.
    pub fn is_slip_for(&self, name: &str, kernel: ItemId) -> bool {
        const MOST_EDITS: usize = 2;
        let edits =
            |other: &str, most| edits_between(name, other, most).filter(|_| type_words(name).eq(type_words(other)));
        let meant = &self.project.declaration(kernel).name;
        let (Some(least), Some(wanted)) = (edits(meant, MOST_EDITS), self.wanted(kernel)) else { return false };
        let is_rival = |other: &Name| other != meant && edits(other, least).is_some();
        let asks_for_it = |launch: &&JudgedLaunch| launch.candidates.missing.iter().any(|it| it.whole() == Some(name));
        let fits = |launch: &JudgedLaunch| misfits(&launch.arguments, &wanted).is_empty();
        !self.all_kernels().by_name.iter().any(|other| is_rival(&other.name))
            && self.askers().get(name).into_iter().flatten().flat_map(|own| own.iter()).filter(asks_for_it).all(fits)
    }

    fn askers(&self) -> Arc<Askers> {
        self.tables.askers.get(|| {
            let mut askers = Askers::default();
            for own in self.launches().iter() {
                let names = own.iter().flat_map(|launch| &launch.candidates.missing).filter_map(|it| it.whole());
                for name in BTreeSet::from_iter(names) {
                    askers.entry(name.into()).or_default().push(own.clone());
                }
            }
            askers
        })
    }
}

/// `None` where a struct would have to be laid out again under attributes that its layout does not record.
fn mended(abi: &Abi, mend: Mend) -> Option<Abi> {
    let layout = match abi {
        Abi::Pointer(target) => return mended(target, mend).map(Abi::pointer_to),
        Abi::Array(element, length) => return Some(Abi::Array(mended(element, mend)?.into(), *length)),
        Abi::Record(layout) => layout,
        other => return Some(other.clone()),
    };
    let field = |field: &LaidField| match mend {
        Mend::Field(span, scalar) if field.span == Some(span) => {
            Some(LaidField { abi: Abi::Scalar(scalar), ..field.clone() })
        }
        _ => Some(LaidField { abi: mended(&field.abi, mend)?, ..field.clone() }),
    };
    let lay_out = |fields: &[LaidField]| {
        let fields = fields.iter().map(|field| (field.clone(), None)).collect();
        Layout::of(layout.name.clone(), layout.span, fields, Alignment::default())
    };
    let fields: Vec<_> = layout.fields.iter().map(field).collect::<Option<_>>()?;
    let ordered = layout.ordered || matches!(mend, Mend::Order(span) if layout.span == Some(span));
    let shape = |field: &LaidField| (field.abi.size(), field.abi.align());
    let new = if fields.iter().map(shape).eq(layout.fields.iter().map(shape)) {
        Layout { name: layout.name.clone(), fields, ordered, ..**layout }
    } else {
        lay_out(&layout.fields).filter(|plain| (plain.size, plain.align) == (layout.size, layout.align))?;
        Layout { ordered, ..lay_out(&fields)? }
    };
    Some(Abi::Record(Arc::new(new)))
}
