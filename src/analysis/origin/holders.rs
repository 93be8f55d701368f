//! Where a project keeps mapped or pinned memory, which the host uses without any call that could be searched for.

use super::Origin;
use crate::analysis::host::summary::{EventKind, walk};
use crate::analysis::resolve::api::Api;
use crate::analysis::resolve::{Named, Ty, TypeScope};
use crate::analysis::term::{Key, Kind, Place, Value};
use crate::model::api::Space;
use crate::model::*;
use std::collections::{BTreeMap, BTreeSet};

/// The types, fields and globals that hold host memory of some kinds.
pub struct Holders {
    /// Equal when all the rest is.
    pub key: Key,
    types: Vec<Name>,
    /// Each with the first field beside it that is given the same allocation, which may be itself.
    places: BTreeMap<Place, Name>,
    /// The fields and globals that are lists of such buffers.
    lists: BTreeSet<Place>,
    /// The fields of C++ classes that may as well hold device memory.
    either: BTreeSet<Place>,
    /// The functions that may have some in hand, in order.
    pub users: Vec<ItemId>,
}

impl Origin<'_> {
    /// `spaces` include mapped memory.
    pub fn holders(&self, spaces: &[Space]) -> Holders {
        let options = &self.project.options;
        let mut types: BTreeSet<_> =
            options.nested.values().chain([&options.root]).flat_map(|its| its.mapped_types.clone()).collect();
        let mut allocators = self.resolver.functions_calling(
            |api| matches!(api, Api::Alloc(its) if its.flags.is_some() || spaces.contains(&its.space)),
        );
        allocators.retain(|&id| {
            self.host
                .summary(id)
                .own_events()
                .any(|event| matches!(&event.kind, EventKind::Alloc { space, .. } if spaces.contains(space)))
        });
        let allocation = |value: &Value| {
            let is_wanted = |one: &Value| matches!(one.kind(), Kind::Memory(space) if spaces.contains(space));
            value.alternatives().iter().map(|(_, one)| one.buffer()).find(|one| is_wanted(one)).map(Value::key)
        };
        let gives_some = |id| {
            let summary = self.host.summary(id);
            std::iter::once(&summary.result)
                .chain(summary.outputs.iter().map(|(_, output)| output))
                .any(|it| allocation(it).is_some())
        };
        let (mut users, mut places) = (self.graph.climb(allocators, gives_some), BTreeMap::new());
        let mut lists = BTreeSet::new();
        for holder in users.clone() {
            let (summary, mut kept) = (self.host.summary(holder), Vec::new());
            for record in &summary.constructed {
                let Kind::Record { definition: Some(owner), fields, .. } = record.kind() else { continue };
                kept.extend(
                    fields.iter().filter_map(|(name, value)| Some(((*owner, name.clone()), allocation(value)?))),
                );
            }
            walk(&summary.events, &mut |event| {
                if let EventKind::Store { place, value } = &event.kind {
                    kept.extend(allocation(value).and_then(|memory| Some((place.place()?, memory))));
                    if let Kind::Element { base, index: Some(_) } = place.kind() {
                        lists.extend(allocation(value).and_then(|_| base.buffer().place()));
                    }
                }
            });
            let mut firsts = BTreeMap::new();
            for ((owner, field), memory) in kept {
                let name = &self.project.declaration(owner).name;
                let first = firsts.entry((owner, memory)).or_insert_with(|| field.clone()).clone();
                if self.is_mapped_type(owner) || self.stands_for_its_memory(owner) {
                    types.insert(name.clone());
                } else if places.insert((owner, field.clone()), first).is_none() {
                    users.extend(self.possible_holders(&(owner, field)));
                }
            }
        }
        users.extend(lists.iter().flat_map(|place| self.possible_holders(place)));
        let is_on_device = |value: &Value| {
            value.alternatives().iter().any(|(_, one)| matches!(one.buffer().kind(), Kind::Memory(Space::Device)))
        };
        let holds_either = |(class, field): &&Place| {
            !field.is_empty()
                && self.project.language(class.unit) == Language::Cuda
                && self.writes(*class, field).iter().any(|write| is_on_device(&write.value))
        };
        let either = BTreeSet::from_iter(places.keys().filter(holds_either).cloned());
        users.extend(either.iter().flat_map(|(class, _)| self.possible_users(&self.project.declaration(*class).name)));
        users.extend(types.iter().flat_map(|name| self.possible_users(name)));
        if spaces.contains(&Space::Managed) {
            users.extend(self.users_of_managed_variables());
        }
        let users = self.resolver.host_functions(users);
        Holders {
            key: Key::of((&types, &places, &lists, &either, &users)),
            types: types.into_iter().collect(),
            places,
            lists,
            either,
            users,
        }
    }

    /// Whether the struct holds one buffer, which `Deref` makes it stand for.
    fn stands_for_its_memory(&self, owner: ItemId) -> bool {
        let name = self.project.declaration(owner).name.clone();
        self.project.language(owner.unit) == Language::Rust
            && !self.resolver.conversions_of(owner).is_empty()
            && self
                .resolver
                .is_buffer_like(&Ty::Named(Named { name, definition: Some(owner), args: Vec::new() }.into()))
    }

    /// The functions that name one, and those that may launch a kernel which does.
    fn users_of_managed_variables(&self) -> Vec<ItemId> {
        let units = self.project.units_in(Language::Cuda).filter(|&unit| self.project.names(unit, "__managed__"));
        let mut users = Vec::new();
        for unit in units {
            let declared = Vec::from_iter(self.project.declarations_of(unit));
            let variables = Vec::from_iter(declared.iter().filter(|&&(id, _)| self.resolver.is_managed(id)));
            users.extend(variables.iter().flat_map(|(id, item)| self.possible_readers(*id, &item.name)));
            if !variables.is_empty() {
                users.extend(self.resolver.host_functions(declared.iter().map(|&(id, _)| id).collect()));
            }
        }
        users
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
                users.extend(fields.flat_map(|field| self.possible_readers(id, &field.name)));
                if let ItemKind::Constant(global) = &item.kind
                    && has_type(&resolver.resolve_type(&global.get().ty, TypeScope::new(id, &[])), mapped_type)
                {
                    users.extend(self.possible_readers(id, &item.name));
                }
                users.extend(item.owner.as_ref().filter(|owner| owner.name == *mapped_type).map(|_| id));
            }
        }
        users
    }
}

impl Holders {
    /// The fields of the class that hold either some or device memory.
    pub fn of_either_kind(&self, class: ItemId) -> impl Iterator<Item = &Name> {
        self.either.iter().filter(move |(owner, _)| *owner == class).map(|(_, field)| field)
    }

    pub fn is_of_either_kind(&self, buffer: &Value) -> bool {
        !self.either.is_empty() && buffer.place().is_some_and(|place| self.either.contains(&place))
    }

    /// Whether `pointer` is mapped memory or points into it.
    pub fn hold(&self, origin: Origin, pointer: &Value) -> bool {
        let buffer = pointer.buffer();
        match buffer.kind() {
            Kind::Memory(space) => *space == Space::Mapped,
            _ if self.users.is_empty() => false,
            _ if self.is_type(&buffer.ty) => true,
            // An iterator is the value that it goes over, with another type.
            Kind::Field { base, name, .. } if self.is_type(&origin.resolver.field_type(&base.ty, None, name)) => true,
            Kind::Record { name, .. } => self.types.contains(name),
            Kind::Param { function, index } => {
                let declared = || {
                    origin
                        .resolver
                        .parameter(*function, *index)
                        .map(|param| origin.resolver.parameter_type(*function, param))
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
                buffer.place().is_some_and(|place| self.places.contains_key(&place))
                    && origin.memory_of(buffer).space == Some(Space::Mapped)
            }
        }
    }

    /// The field that stands for all those which hold the same memory as `place`. `None` if that holds none.
    pub fn first_beside(&self, place: &Place) -> Option<&Name> {
        self.places.get(place)
    }

    pub fn lists(&self, place: &Place) -> bool {
        self.lists.contains(place)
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
