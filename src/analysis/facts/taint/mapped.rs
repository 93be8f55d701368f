//! Where a project keeps mapped memory, which the host reads without any call that could be searched for.

use super::RoundTrips;
use crate::analysis::facts::prelude::*;
use crate::analysis::resolve::Named;
use crate::analysis::resolve::TypeScope;

pub struct MappedNames {
    /// Equal when all the rest is.
    pub key: Key,
    /// The users, and the functions whose names can lead to one.
    pub reach: FxHashSet<ItemId>,
    types: Vec<Name>,
    /// The fields and globals that are given mapped memory.
    places: BTreeSet<Place>,
    /// The functions that may have some in hand, in order.
    pub users: Vec<ItemId>,
}

impl RoundTrips<'_> {
    pub(super) fn mapped_names(&self) -> MappedNames {
        let options = &self.project.options;
        let mut types: BTreeSet<_> =
            options.nested.values().chain([&options.root]).flat_map(|its| its.mapped_types.clone()).collect();
        let mut allocators = self.resolver.functions_calling(
            |api| matches!(api, Api::Alloc(its) if its.flags.is_some() || its.space == Space::Mapped),
        );
        allocators.retain(|&id| {
            self.host
                .summary(id)
                .own_events()
                .any(|event| matches!(event.kind, EventKind::Alloc { space: Space::Mapped, .. }))
        });
        let gives_some = |id| {
            let summary = self.host.summary(id);
            is_allocation(&summary.result) || summary.outputs.iter().any(|(_, output)| is_allocation(output))
        };
        let (mut users, mut places) = (self.graph.climb(allocators, gives_some), BTreeSet::new());
        for holder in users.clone() {
            let (summary, mut kept) = (self.host.summary(holder), Vec::new());
            for record in &summary.constructed {
                let Kind::Record { definition: Some(owner), fields, .. } = record.kind() else { continue };
                kept.extend(
                    fields.iter().filter(|(_, value)| is_allocation(value)).map(|(name, _)| (*owner, name.clone())),
                );
            }
            walk(&summary.events, &mut |event| {
                if let EventKind::Store { place, value } = &event.kind
                    && is_allocation(value)
                {
                    kept.extend(place.place());
                }
            });
            for (owner, field) in kept {
                let name = &self.project.declaration(owner).name;
                if self.origin.is_mapped_type(owner) {
                    types.insert(name.clone());
                } else if places.insert((owner, field.clone())) {
                    users.extend(self.origin.possible_readers(owner, if field.is_empty() { name } else { &field }));
                }
            }
        }
        users.extend(types.iter().flat_map(|name| self.possible_users(name)));
        let users = self.resolver.host_functions(users);
        let reach = self.resolver.with_possible_callers(users.clone());
        MappedNames {
            key: Key::of((&types, &places, &users, BTreeSet::from_iter(&reach))),
            types: types.into_iter().collect(),
            places,
            users,
            reach,
        }
    }

    /// The type's methods, and the functions that name it or a field or a global of that type.
    fn possible_users(&self, mapped_type: &Name) -> Vec<ItemId> {
        let (resolver, mut users) = (self.resolver, Vec::new());
        for unit in self.project.unit_ids().filter(|&unit| self.project.names(unit, mapped_type)) {
            users.extend(self.project.functions_naming(unit, mapped_type));
            for (id, item) in self.project.items_of(unit) {
                let holder =
                    || Ty::Named(Named { name: item.name.clone(), definition: Some(id), args: Vec::new() }.into());
                let fields = resolver
                    .fields_of(id)
                    .iter()
                    .filter(|field| has_type(&resolver.field_type(&holder(), None, &field.name), mapped_type));
                users.extend(fields.flat_map(|field| self.origin.possible_readers(id, &field.name)));
                if let ItemKind::Constant(global) = &item.kind
                    && has_type(&resolver.resolve_type(&global.get().ty, TypeScope::new(id, &[])), mapped_type)
                {
                    users.extend(self.origin.possible_readers(id, &item.name));
                }
                users.extend(item.owner.as_ref().filter(|owner| owner.name == *mapped_type).map(|_| id));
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
    pub fn hold(&self, trips: &RoundTrips, pointer: &Value) -> bool {
        let buffer = pointer.buffer();
        match buffer.kind() {
            Kind::Memory(space) => *space == Space::Mapped,
            _ if self.users.is_empty() => false,
            _ if self.is_type(&buffer.ty) => true,
            // An iterator is the value that it goes over, with another type.
            Kind::Field { base, name, .. } if self.is_type(&trips.resolver.field_type(&base.ty, None, name)) => true,
            Kind::Record { name, .. } => self.types.contains(name),
            Kind::Param { function, index } => {
                let declared = || {
                    trips
                        .resolver
                        .parameter(*function, *index)
                        .map(|param| trips.resolver.parameter_type(*function, param))
                };
                matches!(buffer.ty, Ty::Iterator(ref element) if !self.is_type(element))
                    && declared().is_some_and(|ty| self.is_type(&ty))
            }
            Kind::Field { base, .. } if self.is_type(&base.ty) => !buffer.ty.is_number(),
            // A view that a method of the type gives.
            Kind::Derived { operands, .. } => {
                !buffer.ty.is_number() && operands.first().is_some_and(|receiver| self.is_type(&receiver.ty))
            }
            _ => {
                buffer.place().is_some_and(|place| self.places.contains(&place))
                    && trips.origin.memory_of(buffer).space == Some(Space::Mapped)
            }
        }
    }

    pub fn is_type(&self, ty: &Ty) -> bool {
        ty.name().is_some_and(|name| self.types.iter().any(|mapped| mapped == name))
    }
}

/// Whether the type is the one of this name, or holds it.
fn has_type(ty: &Ty, name: &str) -> bool {
    match ty {
        Ty::Named(named) => named.name == name || named.args.iter().any(|arg| has_type(arg, name)),
        Ty::Tuple(parts) => parts.iter().any(|part| has_type(part, name)),
        Ty::Sequence(inner, _) | Ty::Pointer(inner) | Ty::Iterator(inner) => has_type(inner, name),
        _ => false,
    }
}
