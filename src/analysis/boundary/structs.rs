//! The structs that cross the boundary, and those of them that the two sides lay out differently.

use super::Linker;
use super::compare::{compare, element, is_untyped, lanes};
use super::layout::{Difference, difference, plain, pointees, run_count};
use crate::analysis::limits::Limit;
use crate::analysis::resolve::TypeScope;
use crate::analysis::resolve::api::NAMES;
use crate::analysis::resolve::c_abi::generics_of;
use crate::model::*;
use rustc_hash::FxHashSet;
use std::sync::Arc;

/// A value that passes from one side to the other. It matters if it is a struct or points to one.
#[derive(Clone)]
pub struct Crossing {
    pub rust: Abi,
    pub c: Abi,
    /// The Rust argument or parameter.
    pub at: Span,
    pub param: Span,
    /// The kernel or the C function.
    pub symbol: Name,
}

pub struct StructFault {
    pub kind: StructFaultKind,
    pub crossing: Crossing,
}

pub enum StructFaultKind {
    /// The Rust struct of this name lacks `repr(C)`.
    Unordered {
        name: Name,
        span: Span,
        c: Option<Span>,
    },
    Layout(Difference),
}

impl Linker<'_> {
    pub fn struct_faults(&self) -> Vec<StructFault> {
        let mut judged: FxHashSet<_> = FxHashSet::default();
        let mut found = Vec::new();
        let mut crossings: Vec<_> =
            self.launches().iter().flat_map(|own| own.iter()).flat_map(|launch| launch.crossings.clone()).collect();
        crossings.extend(self.ffi_crossings());
        // Of a struct's crossings, one in each pair of files is enough.
        let is_new = |crossing: &&Crossing| {
            let ends = (innermost(&crossing.rust).map(identity), innermost(&crossing.c).map(identity));
            judged.insert((ends, crossing.at.file, crossing.param.file))
        };
        for crossing in crossings.iter().filter(is_new) {
            let runs =
                [&crossing.rust, &crossing.c].into_iter().filter_map(innermost).map(|layout| run_count(layout)).max();
            self.resolver.gaps.allow(Limit::Scalars, runs.unwrap_or_default() + 1, crossing.at);
            found.extend(faults(crossing));
        }
        found.extend(
            NAMES
                .device_markers
                .iter()
                .flat_map(|marker| self.resolver.index.named(marker))
                .flat_map(|&id| self.marked_faults(id)),
        );
        found
    }

    /// A struct that is marked for the device crosses to the kernels that take its namesake, however they are launched.
    fn marked_faults(&self, marker: ItemId) -> Vec<StructFault> {
        let item = self.project.item(marker);
        let Some(owner) = item.owner.as_ref().filter(|_| matches!(item.kind, ItemKind::Marker)) else { return vec![] };
        let is_c_struct = |&id: &ItemId| {
            self.resolver.index.language(id) == Language::Cuda
                && matches!(self.project.item(id).kind, ItemKind::Record(_))
        };
        let namesakes: Vec<_> = self.resolver.index.named(&owner.name).iter().copied().filter(is_c_struct).collect();
        if namesakes.is_empty() {
            return Vec::new();
        }
        let ty = self.resolver.resolve_type(&owner.header.get().self_type, TypeScope::new(marker, &[]).exact());
        let Some(definition) = ty.definition().map(|id| self.project.item(id)) else { return Vec::new() };
        let ItemKind::Record(record) = &definition.kind else { return Vec::new() };
        let (record, namesakes) = (record.get(), self.resolver.index.nearest(marker.unit, namesakes));
        let rust = self.resolver.rust_abi(&ty);
        let mut verdicts = Vec::new();
        for namesake in namesakes {
            let c_item = self.project.item(namesake);
            let is_generic = !record.generics.is_empty() || !generics_of(c_item).is_empty();
            let mut crossings = self.kernels_taking(namesake).map(|(kernel, param)| {
                let c =
                    innermost(&self.resolver.c_abi(&param.ty, kernel)).cloned().map(Abi::Record).unwrap_or_default();
                let symbol = self.project.item(kernel).name.clone();
                Crossing { rust: rust.clone(), c, at: item.name_span, param: param.span, symbol }
            });
            if record.repr == Repr::Rust && !record.fields.is_empty() {
                let (name, span, c) = (definition.name.clone(), definition.name_span, Some(c_item.name_span));
                let kind = StructFaultKind::Unordered { name, span, c };
                verdicts.extend(crossings.next().map(|crossing| vec![StructFault { kind, crossing }]));
            } else {
                let crossing = crossings.find(|crossing| !is_generic || differs_in_any_instance(crossing));
                verdicts.extend(crossing.as_ref().map(faults));
            }
        }
        verdicts.into_iter().min_by_key(Vec::len).unwrap_or_default()
    }

    /// The kernels' parameters that are the struct `id`, or point to it.
    fn kernels_taking(&self, id: ItemId) -> impl Iterator<Item = (ItemId, &Param)> {
        let (name, file) = (&self.project.item(id).name, self.project.unit(id.unit).file);
        let is_user = move |&unit: &UnitId| unit == id.unit || self.project.unit(unit).includes.contains(&file);
        let names_it = move |param: &&Param| {
            let ty = if let Type::Pointer { to, .. } = &param.ty { to } else { &param.ty };
            matches!(ty, Type::Named(path) if path.name() == name)
        };
        let items = self.project.unit_ids().filter(is_user).flat_map(|unit| self.project.items_of(unit));
        let kernels = items.filter_map(|(id, item)| Some((id, item.function().filter(|it| it.role == Role::Kernel)?)));
        kernels.filter_map(move |(id, kernel)| Some((id, kernel.signature.get().params.iter().find(names_it)?)))
    }
}

pub fn holds_struct(abi: &Abi) -> bool {
    innermost(abi).is_some()
}

fn innermost(abi: &Abi) -> Option<&Arc<Layout>> {
    match abi {
        Abi::Pointer(inner) | Abi::Array(inner, _) => innermost(inner),
        Abi::Record(layout) => Some(layout),
        _ => None,
    }
}

/// Which instances of two generic structs meet is not known, but two that start alike must have as many scalars.
fn differs_in_any_instance(crossing: &Crossing) -> bool {
    let (ours, theirs) = (lanes(&crossing.rust), lanes(&crossing.c));
    let has_array = |abi: &Abi| {
        innermost(abi).is_none_or(|layout| layout.fields.iter().any(|field| matches!(field.abi, Abi::Array(..))))
    };
    ours.len() != theirs.len()
        && !has_array(&crossing.rust)
        && !has_array(&crossing.c)
        && ours.first().zip(theirs.first()).is_some_and(|(ours, theirs)| compare(ours, theirs).is_none())
}

/// The size tells the instances of a generic struct apart.
fn identity(layout: &Arc<Layout>) -> (Name, Option<Span>, u64) {
    (layout.name.clone(), layout.span, layout.size)
}

/// What is wrong with the struct that crosses, and with those that it points to.
pub(super) fn faults(crossing: &Crossing) -> Vec<StructFault> {
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    let mut pending = vec![(&crossing.rust, &crossing.c, false)];
    while let Some((rust, c, is_buffer)) = pending.pop() {
        match (element(rust), element(c)) {
            (Abi::Pointer(rust), Abi::Pointer(c)) => pending.push((rust, c, true)),
            // An empty struct behind a pointer is a handle.
            (_, Abi::Record(c)) if is_buffer && c.fields.is_empty() => {}
            (Abi::Record(rust), Abi::Record(c)) if seen.insert((identity(rust), identity(c))) => {
                if let Some(kind) = unordered(rust, c.span) {
                    found.push(kind);
                } else if let Some(difference) = difference(rust, c).filter(|_| !(is_buffer && regroups(rust, c))) {
                    found.push(StructFaultKind::Layout(difference));
                } else {
                    pending.extend(pointees(rust, c).into_iter().map(|(rust, c)| (rust, c, false)));
                }
            }
            (Abi::Record(rust), scalar @ Abi::Scalar(_))
                if is_buffer && rust.fields.len() > 1 && !is_untyped(scalar) =>
            {
                found.extend(unordered(rust, None));
            }
            _ => {}
        }
    }
    found.into_iter().map(|kind| StructFault { kind, crossing: crossing.clone() }).collect()
}

/// The first struct in `rust`, itself included, whose fields the compiler may reorder.
fn unordered(rust: &Layout, c: Option<Span>) -> Option<StructFaultKind> {
    if !rust.ordered {
        return Some(StructFaultKind::Unordered { name: rust.name.clone(), span: rust.span?, c });
    }
    rust.fields.iter().find_map(|field| match element(&field.abi) {
        Abi::Record(inner) => unordered(inner, c),
        _ => None,
    })
}

/// Whether the two are only different groupings of one scalar, as a buffer of pairs that is loaded as `float4`.
fn regroups(rust: &Arc<Layout>, c: &Arc<Layout>) -> bool {
    let (ours, theirs) = (Abi::Record(rust.clone()), Abi::Record(c.clone()));
    let all = [lanes(&ours), lanes(&theirs)].concat();
    let (smaller, larger) = (rust.size.min(c.size), rust.size.max(c.size));
    let is_scalar = all.first().is_some_and(|first| first.size() == Some(smaller));
    plain(&rust.name) != plain(&c.name)
        && (is_scalar || c.span.is_none())
        && larger.is_multiple_of(smaller)
        && all.iter().all(|lane| compare(lane, all[0]).is_none())
}
