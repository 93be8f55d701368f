//! The members of structs: those in shared memory, and the pointers in one that a kernel takes by value.

use super::Order;
use super::touches::{Mode, Touch};
use crate::analysis::facts::passes::{Cells, Pass, Position};
use crate::analysis::facts::prelude::*;
use crate::analysis::kernel::MemberUse;
use crate::analysis::origin::Holders;

impl Order<'_> {
    /// The pointer to the struct in shared memory that `member` is a field of.
    pub(super) fn struct_around(&self, holders: &Holders, member: &Value) -> Option<Value> {
        let Kind::Field { base, .. } = member.kind() else { return None };
        let pointer = match base.kind() {
            _ if !self.resolver.is_plain_data(&base.ty) => return None,
            Kind::Element { .. } => Value::address_of(base.clone(), base.span),
            _ => Some(base).filter(|base| matches!(base.ty, Ty::Pointer(_)))?.clone(),
        };
        self.is_shared(holders, &self.region(holders, &pointer, None).buffer).then_some(pointer)
    }

    /// Whether the copy is not shown to end inside the first struct that `pointer` points to.
    pub(super) fn copies_whole(&self, copy: &Copy, pointer: &Value) -> bool {
        let size = |ty: &Ty| match ty {
            Ty::Scalar(scalar) => scalar.size(),
            Ty::Sequence(element, Some(count)) if let Ty::Scalar(scalar) = **element => {
                scalar.size().saturating_mul((*count).into())
            }
            _ => 0,
        };
        let fields = pointer.ty.element().definition().map(|id| self.resolver.field_types(id));
        let least = fields.map_or(0, |all| all.iter().map(|ty| i128::from(size(ty))).sum());
        copy.bytes.as_ref().and_then(Value::int).is_none_or(|bytes| bytes >= least)
    }

    /// What each kernel that the step may start does to one member of the structs that `touch` points to.
    pub(super) fn member_accesses(&self, pass: &Pass, touch: &Touch, start: Position, member: &str) -> Accesses {
        let each = pass.variants(touch.step).iter().map(|variant| {
            let params = (0..variant.operands.len()).filter(|&param| variant.operands[param].span == touch.span);
            let accesses = |param| {
                let kernels = self.passes.kernels;
                let cells = if kernels.indexes(variant.kernel, param) { Cells::From(start) } else { Cells::One(start) };
                let uses = kernels.member_uses(variant.kernel, param, member);
                uses.into_iter().map(move |used| (mode_of(used).unwrap_or(Mode::Read), cells))
            };
            params.flat_map(accesses).collect()
        });
        each.collect()
    }

    /// What the kernel does to the buffer, which is in a field of the `argument` for its parameter.
    pub(super) fn modes_in_struct(
        &self,
        holders: &Holders,
        (kernel, param): (ItemId, usize),
        argument: &Value,
        buffer: &Value,
    ) -> Vec<Mode> {
        let Kind::Record { fields, definition, .. } = argument.kind() else { return Vec::new() };
        let declared = definition.map_or(&[][..], |id| self.resolver.fields_of(id));
        let is_input = |field: &Field| matches!(field.ty, Type::Pointer { constant: true, .. });
        let modes = |name: &Name| {
            let passed = match declared.iter().find(|field| field.name == *name) {
                Some(field) if is_input(field) => Some(Mode::Read),
                _ => declared.iter().any(is_input).then_some(Mode::Write),
            };
            let uses = self.passes.kernels.member_uses(kernel, param, name);
            let seen: Vec<_> = uses.iter().copied().filter_map(mode_of).collect();
            if seen.is_empty() && !uses.is_empty() { Vec::from_iter(passed) } else { seen }
        };
        let holding = fields.iter().filter(|(_, value)| self.region(holders, value, None).buffer.key() == buffer.key());
        holding.flat_map(|(name, _)| modes(name)).collect()
    }
}

/// What a step does to which elements, once for each kernel that it may start. Empty when that is unknown.
pub type Accesses = Vec<Vec<(Mode, Cells)>>;

fn mode_of(used: MemberUse) -> Option<Mode> {
    match used {
        MemberUse::Read => Some(Mode::Read),
        MemberUse::Write => Some(Mode::Write),
        MemberUse::Update => Some(Mode::Update),
        MemberUse::Named => None,
    }
}
