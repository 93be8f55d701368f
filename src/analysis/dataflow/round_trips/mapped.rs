//! Where a project keeps mapped memory, which the host reads without any call that could be searched for.

use crate::analysis::Analysis;
use crate::analysis::api::Api;
use crate::analysis::dataflow::sorted;
use crate::analysis::trace::EventKind;
use crate::analysis::value::{Kind, Named, Ty, Value};
use crate::model::api::Space;
use crate::model::*;
use rustc_hash::FxHashSet;

#[derive(Default)]
pub struct MappedNames {
    types: Vec<Name>,
    /// The fields and globals that are given mapped memory.
    places: FxHashSet<Name>,
    /// The functions that may have some in hand, in order.
    pub users: Vec<ItemId>,
}

impl Analysis<'_> {
    pub(super) fn mapped_names(&self) -> MappedNames {
        const FARTHEST: u8 = 2;
        let options = &self.project.options;
        let mut names = MappedNames::default();
        names.types.extend(options.nested.values().chain([&options.root]).flat_map(|its| its.mapped_types.clone()));
        let flagged = self.functions_calling(
            |api| matches!(api, Api::Alloc(its) if its.flags.is_some() || its.space == Space::Mapped),
        );
        let allocators = self.in_own_traces(&flagged, |trace, event| {
            matches!(event.kind, EventKind::Alloc { space: Space::Mapped, .. }).then_some(trace.function)
        });
        let holders = self.with_callers(allocators, FARTHEST, FARTHEST).0;
        let mut users = Vec::new();
        for &holder in &holders {
            let trace = self.trace(holder);
            let mut kept: Vec<(ItemId, &Name)> = Vec::new();
            for record in &trace.constructed {
                let Kind::Record { definition: Some(owner), fields, .. } = record.kind() else { continue };
                kept.extend(fields.iter().filter(|(_, value)| is_allocation(value)).map(|(name, _)| (*owner, name)));
            }
            for event in trace.all_events() {
                match &event.kind {
                    EventKind::Alloc { space: Space::Mapped, .. } => users.push(holder),

                    EventKind::Store { place, value } if is_allocation(value) => kept.extend(self.home_of(place)),
                    _ => {}
                }
            }
            for (owner, field) in kept {
                if self.is_mapped_type(owner) {
                    names.types.push(self.project.item(owner).name.clone());
                } else if names.places.insert(field.clone()) {
                    users.extend(self.possible_readers(owner, field));
                }
            }
        }
        names.types.sort();
        names.types.dedup();
        users.extend(names.types.iter().flat_map(|name| self.possible_users(name)));
        MappedNames { users: sorted(users), ..names }
    }

    /// The struct or the global that `place` belongs to, and its name there.
    pub(super) fn home_of<'v>(&'v self, place: &'v Value) -> Option<(ItemId, &'v Name)> {
        match place.kind() {
            Kind::Field { base, name } => Some((base.ty.definition().or(base.ty.element().definition())?, name)),
            Kind::Item(id) => Some((*id, &self.project.item(*id).name)),
            _ => None,
        }
    }

    /// The type's methods, and the functions that name it or a field of that type.
    fn possible_users(&self, mapped_type: &Name) -> Vec<ItemId> {
        let units = self.project.unit_ids().filter(|&unit| self.names_word(unit, mapped_type));
        let mut users = Vec::new();
        for (id, item) in units.flat_map(|unit| self.project.items_of(unit)) {
            let is_named = has_word(self.project.sources.text(item.span), mapped_type);
            match &item.kind {
                ItemKind::Record(record) if is_named => {
                    let holder =
                        Ty::Named(Named { name: item.name.clone(), definition: Some(id), args: Vec::new() }.into());
                    let holds = |field: &&Field| {
                        has_word(&self.field_type(&holder, None, &field.name).to_string(), mapped_type)
                    };
                    let fields = record.get().fields.iter().filter(holds);
                    users.extend(fields.flat_map(|field| self.possible_readers(id, &field.name)));
                }
                ItemKind::Constant(_) if is_named => users.extend(self.possible_readers(id, &item.name)),
                _ if is_named || item.owner.as_ref().is_some_and(|owner| owner.name == *mapped_type) => {
                    users.extend(Some(id).filter(|&id| self.is_host_function(id)))
                }
                _ => {}
            }
        }
        users
    }
}

fn is_allocation(value: &Value) -> bool {
    value.alternatives().iter().any(|(_, one)| matches!(one.buffer().kind(), Kind::Memory(Space::Mapped)))
}

impl MappedNames {
    /// Whether `pointer` is mapped memory or points into it.
    pub fn hold(&self, analysis: &Analysis, pointer: &Value) -> bool {
        let buffer = pointer.buffer();
        match buffer.kind() {
            Kind::Memory(space) => *space == Space::Mapped,
            _ if self.users.is_empty() => false,
            _ if self.is_type(&buffer.ty) => true,
            // An iterator is the value that it goes over, with another type.
            Kind::Field { base, name } if self.is_type(&analysis.field_type(&base.ty, None, name)) => true,
            Kind::Record { name, .. } => self.types.contains(name),
            Kind::Param { function, index } => {
                let function = analysis.project.item(*function).function();
                let param = function.and_then(|function| function.signature.get().params.get(*index));
                matches!(buffer.ty, Ty::Iterator(ref element) if !self.is_type(element))
                    && param.is_some_and(|param| self.types.iter().any(|name| has_word(&param.spelling, name)))
            }
            Kind::Field { base, .. } if self.is_type(&base.ty) => !buffer.ty.is_number(),
            // A view that a method of the type gives.
            Kind::Derived { operands, .. } => {
                !buffer.ty.is_number() && operands.first().is_some_and(|receiver| self.is_type(&receiver.ty))
            }
            _ => {
                analysis.home_of(buffer).is_some_and(|(_, name)| self.places.contains(name))
                    && analysis.memory_of(buffer).space == Some(Space::Mapped)
            }
        }
    }

    pub fn is_type(&self, ty: &Ty) -> bool {
        ty.name().is_some_and(|name| self.types.iter().any(|mapped| mapped == name))
    }
}
