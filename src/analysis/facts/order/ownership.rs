//! Which types own device memory, and which addresses are those of one owner.

use super::Order;
use super::frees::Freed;
use crate::analysis::facts::prelude::*;
use crate::analysis::origin::Holders;
use crate::analysis::resolve::api::order::ORDER;
use crate::analysis::resolve::{TypeScope, is_bare};

impl Order<'_> {
    /// Whether a value of this type frees a buffer when it is dropped, itself or by one of its fields.
    pub(super) fn is_owning(&self, ty: &Ty) -> bool {
        let Some(id) = self.own_type(ty) else { return ORDER.owning_types.has(ty.name()) };
        self.tables.is_owning.solve(id, &|&id, of| {
            let frees = |&drop: &ItemId| {
                has(&self.host.summary(drop).events, &mut |event| {
                    matches!(event.kind, EventKind::Operation { kind: Operation::Free, .. })
                })
            };
            self.resolver.destructors_of(id).iter().any(frees)
                || self.dropped_fields(id).iter().any(|(_, ty)| match self.own_type(ty) {
                    Some(inner) => of(inner),
                    None => ORDER.owning_types.has(ty.name()),
                })
        })
    }

    /// Whether a flag in the object may spare its memory. One that has got memory of its own from its `makers` is no view.
    pub(super) fn may_be_view(&self, object: &Value, makers: &[ItemId]) -> bool {
        let allocates = |&maker: &ItemId| self.host.summary(maker).own_events().any(|it| it.allocated().is_some());
        !self.is_sure_to_free(&object.ty) && (makers.is_empty() || !makers.iter().all(allocates))
    }

    /// Whether its destructors, if it has any, free under no condition but that there is an address.
    pub(super) fn is_sure_to_free(&self, ty: &Ty) -> bool {
        let destructors = self.own_type(ty).map(|id| self.resolver.destructors_of(id)).unwrap_or_default();
        destructors.iter().all(|&drop| always_frees(&self.host.summary(drop).events, &mut Vec::new()))
    }

    /// Whether the function may leave its parameter at `position` without its memory, by putting a null in a field,
    /// or by taking a buffer out of one.
    pub(super) fn lets_go(&self, function: ItemId, position: usize) -> bool {
        self.resolver.is_defined(function)
            && has(&self.host.summary(function).events, &mut |event| {
                matches!(&event.kind, EventKind::Store { place, value }
                    if (is_address(&place.ty) && is_null(value) || self.is_owning(&place.ty)) && place.holders().any(|it| it.parameter() == Some(position)))
            })
    }

    pub(super) fn own_type(&self, ty: &Ty) -> Option<ItemId> {
        ty.definition().filter(|id| !self.resolver.is_gpu_library(id.unit))
    }

    /// The fields of a Rust struct or enum that end with it: they are not shared, and no `drop` can hand them on.
    fn dropped_fields(&self, id: ItemId) -> Vec<(&Name, Ty)> {
        if self.project.language(id.unit) == Language::Cuda || !self.resolver.destructors_of(id).is_empty() {
            return Vec::new();
        }
        if let ItemKind::Enum(choices) = &self.project.declaration(id).kind {
            let fields = choices.get().variants.iter().flat_map(|(_, fields)| fields).filter(|it| owns_alone(&it.ty));
            return fields.map(|it| (&it.name, self.resolver.resolve_type(&it.ty, TypeScope::new(id, &[])))).collect();
        }
        let types = self.resolver.field_types(id);
        let fields = self.resolver.fields_of(id).iter().zip(types.iter());
        let owned = fields.filter(|(field, ty)| is_bare(&field.ty, ty) || owns_alone(&field.ty));
        owned.map(|(field, ty)| (&field.name, *ty)).collect()
    }

    /// Whether it is a constructor of a C++ class that frees.
    pub(super) fn constructs_owner(&self, function: ItemId) -> bool {
        let item = self.project.declaration(function);
        item.owner.as_ref().is_some_and(|class| class.name == item.name)
            && self.host.parameters(function).first().is_some_and(|this| self.is_owning(&this.ty))
    }

    /// The owners in the tuple that the function gives, each with its position, if it has an address too.
    pub(super) fn parts_given(&self, function: ItemId) -> Vec<(usize, Ty)> {
        let Some(Type::Tuple(written)) = self.resolver.written_result(function) else { return Vec::new() };
        let Ty::Tuple(parts) = self.resolver.result_type(function, &[]) else { return Vec::new() };
        if !parts.iter().any(|part| is_address(part) && *part != Ty::USIZE) {
            return Vec::new();
        }
        let each = parts.iter().copied().zip(written).enumerate();
        each.filter(|(_, (ty, written))| is_bare(written, ty) && self.is_owning(ty))
            .map(|(at, (ty, _))| (at, ty))
            .collect()
    }

    /// Whether the field is the one owner of a library's buffer.
    pub(super) fn is_sole_owner(&self, place: &Value) -> bool {
        let field = place
            .place()
            .and_then(|(owner, name)| self.resolver.fields_of(owner).iter().find(|field| field.name == name));
        field.is_some_and(|field| owns_alone(&field.ty))
    }

    /// The positions of the parameters by which the function takes over a library's buffer.
    pub(super) fn owning_parameters(&self, function: ItemId) -> Vec<usize> {
        let signature =
            self.project.signature(function).filter(|_| self.project.language(function.unit) == Language::Rust);
        let params = signature.map_or(&[][..], |signature| &signature.params);
        (0..params.len()).filter(|&position| owns_alone(&params[position].ty)).collect()
    }

    /// The owner, and the allocations inside it that end with it.
    pub(super) fn keys_of(&self, owner: &Value) -> Vec<Key> {
        let mut keys = vec![owner.key()];
        // A helper may give a buffer and its address side by side.
        if let Kind::Field { base, name, .. } = owner.kind()
            && let Ty::Tuple(parts) = base.ty
            && let Some(given) = self.host.result_of(base).map(Value::unwrapped)
        {
            let part = |whole, name: &Name| Value::field(whole, None, name, Ty::Unknown, owner.span);
            let made = part(&given, name).buffer().key();
            let names = (0..parts.len()).map(|at| Name::from(at.to_string()));
            let addresses = names.filter(|name| part(&given, name).buffer().key() == made);
            keys.extend(addresses.map(|name| base.field_key(None, &name)));
        }
        for (_, one) in owner.alternatives() {
            keys.extend(matches!(one.kind(), Kind::Memory(_)).then(|| one.key()));
            let Kind::Record { fields, .. } = one.kind() else { continue };
            let has_destructor =
                || self.own_type(&one.ty).is_none_or(|id| !self.resolver.destructors_of(id).is_empty());
            for (name, field) in fields.iter().map(|(name, field)| (name, field.buffer())) {
                match field.kind() {
                    Kind::Memory(_) if has_destructor() => keys.push(field.key()),
                    _ if self.drops(&one.ty, name) => keys.extend(self.keys_of(field)),
                    _ => {}
                }
            }
        }
        keys
    }

    /// The memory that a call of a constructor hands over to be freed by the destructor.
    pub(super) fn adopted_by(&self, call: &Call) -> Vec<Key> {
        let &[constructor] = call.callees() else { return Vec::new() };
        let adopted = |event: &Event| match &event.kind {
            EventKind::Store { place, value } if let Kind::Field { base, name, .. } = place.kind() => {
                let given = call.args.get(value.parameter()?)?;
                (base.parameter() == Some(0) && self.frees(&base.ty, name)).then(|| given.buffer().key())
            }
            _ => None,
        };
        let summary = self.constructs_owner(constructor).then(|| self.host.summary(constructor));
        summary.iter().flat_map(|summary| summary.events.iter().filter_map(adopted)).collect()
    }

    /// Whether the address points into memory that ends with the owner of these `keys`.
    pub(super) fn is_of(&self, holders: &Holders, address: &Value, keys: &[Key]) -> bool {
        let buffer = self.region(holders, address, None).buffer;
        let mut part = &buffer;
        while !keys.contains(&part.key()) {
            match part.kind() {
                Kind::Field { base, name, .. } if self.drops(&base.ty, name) || self.frees(&base.ty, name) => {
                    part = base
                }
                _ => return false,
            }
        }
        !buffer.ty.is_stream()
    }

    fn drops(&self, whole: &Ty, field: &Name) -> bool {
        let fields = self.own_type(whole).map(|id| self.dropped_fields(id)).unwrap_or_default();
        fields.iter().any(|(name, ty)| *name == field && self.is_owning(ty))
    }

    /// Whether the field is the address that its struct's destructor frees.
    fn frees(&self, whole: &Ty, field: &Name) -> bool {
        let mut destructors = whole.definition().into_iter().flat_map(|id| self.resolver.destructors_of(id));
        let is_it = |freed: &Freed| matches!(freed.pointer.kind(), Kind::Field { base, name, .. } if name == field && base.buffer().is_param());
        destructors.any(|drop| self.freed(drop).iter().any(is_it))
    }
}

/// Whether a destructor frees under no other `tests` than those of the address. A flag or a count may spare a view.
fn always_frees<'e>(events: &'e [Event], tests: &mut Vec<&'e Test>) -> bool {
    events.iter().any(|event| match &event.kind {
        EventKind::Operation { kind: Operation::Free, target, .. } => {
            let is_freed = |field: &Value| target.iter().any(|target| target.involves(|part| part.is(field)));
            let is_flag = |part: &Value| {
                matches!(part.kind(), Kind::Field { .. })
                    && !is_freed(part)
                    && !matches!(part.ty, Ty::Named(_) | Ty::USIZE)
            };
            !tests.iter().any(|test| test.term.involves(is_flag))
        }
        EventKind::Branch(branch) => branch.arms.iter().any(|arm| {
            let outer = tests.len();
            tests.extend(arm.guard.iter());
            let frees = with_stack(|| always_frees(&arm.events, tests));
            tests.truncate(if arm.leaves.is_some() { tests.len() } else { outer });
            frees
        }),
        _ => event.children().any(|inner| with_stack(|| always_frees(inner, tests))),
    })
}

/// Whether the type can be an address, which keeps nothing alive.
pub fn is_address(ty: &Ty) -> bool {
    matches!(ty, Ty::Pointer(_) | Ty::Scalar(Scalar::U64 | Scalar::Usize))
        || NAMES.pointer_types.has(ty.name())
        || NAMES.handle_types.has(ty.name())
}

fn owns_alone(written: &Type) -> bool {
    match written {
        Type::Named(path) if matches!(path.name(), "Option" | "Box") => path.args.first().is_some_and(owns_alone),
        Type::Named(path) => ORDER.owning_types.has(path.name()),
        _ => false,
    }
}
