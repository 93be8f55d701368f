//! Whether a host value stems from the device, and where the host first computed with it.

use super::mapped::MappedNames;
use crate::analysis::Analysis;
use crate::analysis::value::{How, Key, Kind, PatternTest, Ty, Value};
use crate::analysis::vocabulary::is_arithmetic;
use crate::model::*;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy, Debug)]
pub struct Taint {
    /// The buffer or the element that was read.
    pub source: Key,
    pub read: Span,
    pub computation: Option<Span>,
}

/// By the struct and the name of a field, or by a global and its name.
pub type Fields = FxHashMap<(ItemId, Name), Taint>;

impl Taint {
    pub fn read(source: &Value, read: Span) -> Taint {
        Taint { source: source.key(), read, computation: None }
    }

    pub fn computed(self, at: Span) -> Taint {
        Taint { computation: self.computation.or(Some(at)), ..self }
    }

    /// The one with the earliest computation.
    pub fn first(all: impl IntoIterator<Item = Taint>) -> Option<Taint> {
        all.into_iter().reduce(|best, next| match (best.computation, next.computation) {
            (Some(ours), Some(theirs)) if ours.file == theirs.file && theirs.start < ours.start => next,
            (None, Some(_)) => next,
            _ => best,
        })
    }
}

/// What is known at one point of one trace.
pub struct Taints<'a> {
    analysis: &'a Analysis<'a>,
    pub names: &'a MappedNames,
    /// What has been written into a buffer, a variable or a field.
    pub contents: FxHashMap<Key, Taint>,
    /// The subjects of tests that device data decides.
    pub tests: FxHashMap<Key, Taint>,
    /// What other functions have left in fields.
    pub fields: Fields,
    /// The lists whose length device data decides.
    pub selections: FxHashSet<Key>,
    /// The lists that give an allocation its shape. What is worked out from one is a size.
    pub shapes: FxHashSet<Key>,
    /// The parameters that a caller gives mapped memory for.
    pub mapped: FxHashSet<Key>,
    /// Until then, mapped memory that this trace allocates holds only what the host put there.
    pub has_device_run: bool,
}

type Seen = FxHashMap<(Key, Span, usize), Option<Taint>>;

impl<'a> Taints<'a> {
    pub fn new(analysis: &'a Analysis<'a>, names: &'a MappedNames, fields: Fields) -> Self {
        let (contents, tests, selections, shapes, mapped) = Default::default();
        Taints { analysis, names, contents, tests, fields, selections, shapes, mapped, has_device_run: false }
    }

    pub fn is_mapped(&self, pointer: &Value) -> bool {
        self.mapped.contains(&pointer.buffer().key()) || self.names.hold(self.analysis, pointer)
    }

    pub fn of(&self, value: &Value) -> Option<Taint> {
        let is_clean = self.contents.is_empty() && self.fields.is_empty() && self.names.users.is_empty();
        if is_clean { None } else { self.trace(value, &mut Seen::default()) }
    }

    /// The same, for a buffer whose elements are about to be used.
    pub fn of_elements(&self, buffer: &Value) -> Option<Taint> {
        self.of(buffer).or_else(|| self.mapped_read(buffer, buffer))
    }

    fn trace(&self, value: &Value, seen: &mut Seen) -> Option<Taint> {
        // A list keeps its key as it grows.
        let length = if let Kind::List(list) = value.kind() { list.entries.len() } else { 0 };
        let identity = (value.key(), value.made_at(), length);
        if let Some(known) = seen.get(&identity) {
            return *known;
        }
        let taint = match (self.contents.get(&value.key()), value.kind()) {
            _ if self.shapes.contains(&value.key()) => None,
            (Some(written), Kind::Derived { how: How::Varying, .. }) => {
                Taint::first(self.inherited(value, seen).into_iter().chain([*written]))
            }
            (Some(written), _) => Some(*written),
            (None, _) => self.inherited(value, seen),
        };
        seen.insert(identity, taint);
        taint
    }

    fn inherited(&self, value: &Value, seen: &mut Seen) -> Option<Taint> {
        let part = |whole: Taint| match whole.computation {
            None => Taint { source: value.key(), ..whole },
            Some(_) => whole,
        };
        let left_in_field = || {
            let (owner, name) = self.analysis.home_of(value).filter(|_| !self.fields.is_empty())?;
            self.fields.get(&(owner, name.clone())).copied()
        };
        match value.kind() {
            Kind::Element { base, index } => {
                let index = index.as_ref().filter(|_| value.ty.is_number());
                let own = self.trace(base, seen).map(part).or_else(|| self.mapped_read(base, value));
                own.or_else(|| self.trace(index?, seen))
            }
            Kind::Field { base, .. } => left_in_field()
                .or_else(|| self.trace(base, seen).map(part))
                .or_else(|| self.mapped_read(Some(base).filter(|base| matches!(base.ty, Ty::Pointer(_)))?, value)),
            Kind::Item(_) => left_in_field(),
            Kind::View { base, .. } | Kind::Address(base) => self.trace(base, seen),
            Kind::Choice(all) => {
                // Which of some calls has made a handle is no computation of it.
                let is_handle = |one: &Value| {
                    matches!(one.kind(), Kind::Derived { how: How::Call { .. }, .. }) && matches!(one.ty, Ty::Named(_))
                };
                let tests = all.iter().filter(|(_, one)| !is_handle(one)).flat_map(|(guard, _)| &guard.0);
                let deciding = tests.filter_map(|test| self.tests.get(&test.subject).copied());
                Taint::first(deciding.chain(all.iter().filter_map(|(_, one)| self.trace(one, seen))))
            }
            Kind::List(_) | Kind::Record { .. } => {
                let mut parts = Vec::new();
                value.kind().each_part(&mut |part| parts.extend(self.trace(part, seen)));
                Taint::first(parts)
            }
            Kind::Derived { how, operands } => self.derived(value, how, operands, seen),
            _ => None,
        }
    }

    fn derived(&self, value: &Value, how: &How, operands: &[Value], seen: &mut Seen) -> Option<Taint> {
        let mut any =
            |operands: &[Value]| Taint::first(operands.iter().filter_map(|operand| self.trace(operand, seen)));
        let computed = |taint: Taint| taint.computed(value.made_at());
        match how {
            How::Binary(BinaryOp::And | BinaryOp::Or) | How::Not | How::Varying | How::Range | How::Other => {
                any(operands)
            }
            How::Binary(_) | How::Negate | How::Matches(None | Some(PatternTest::OneOf(_))) => {
                any(operands).map(computed)
            }
            How::Size if operands.iter().any(|list| self.selections.contains(&list.key())) => any(operands),
            How::Call { name, callee: None } => {
                let receiver = operands.first()?;
                if is_arithmetic(name) {
                    any(operands).or_else(|| self.mapped_read(receiver, receiver)).map(computed)
                } else if self.names.is_type(&receiver.ty) {
                    is_read(name).then(|| self.mapped_read(receiver, value))?
                } else {
                    is_conversion(name).then(|| any(operands))?
                }
            }
            _ => None,
        }
    }

    fn mapped_read(&self, pointer: &Value, read: &Value) -> Option<Taint> {
        let is_host_data = matches!(pointer.buffer().kind(), Kind::Memory(_)) && !self.has_device_run;
        (!is_host_data && self.is_mapped(pointer)).then(|| Taint::read(read, read.span))
    }
}

/// One that gives the same data in another form.
fn is_conversion(name: &str) -> bool {
    let is_plain = matches!(
        name,
        "from"
            | "try_from"
            | "concat"
            | "flat_map"
            | "drain"
            | "get"
            | "first"
            | "last"
            | "next"
            | "pop"
            | "remove"
            | "begin"
    );
    is_plain
        || ["to_", "as_", "into_", "from_"].iter().any(|prefix| name.starts_with(prefix))
        || name.starts_with("__") && name.contains('2')
        || matches!(name, "map" | "collect" | "cast" | "read_volatile" | "load" | "front" | "back")
}

/// A method of a mapped type whose source is not in the project.
fn is_read(name: &str) -> bool {
    ["read", "get", "load", "to_vec", "at"].iter().any(|prefix| name.starts_with(prefix)) && !name.contains("ptr")
}
