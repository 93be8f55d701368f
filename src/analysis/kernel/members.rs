//! What a kernel's own body does with one parameter: the members of a struct, and the flags that it waits for.

use super::Kernels;
use super::code::{Code, called, descend, plain, root_variable};
use crate::model::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MemberUse {
    Read,
    Write,
    Update,
    /// The member as a whole is an operand: a number is read, and a pointer goes elsewhere.
    Named,
}

impl Kernels<'_> {
    /// Whether the kernel spins on what the parameter points to, so that someone else is meant to write it meanwhile.
    pub fn polls(&self, kernel: ItemId, param: usize) -> bool {
        let Some((code, local)) = self.parameter(kernel, param) else { return false };
        let is_param = |expr: &Expr| matches!(expr.kind, ExprKind::Local(id) if id == local);
        let is_flag = |expr: &Expr| match (&expr.kind, called(expr)) {
            (ExprKind::Index { .. }, _) => has_constant_index(expr) && is_param(root_variable(expr)),
            (ExprKind::Field { base: pointer, .. } | ExprKind::Unary(UnaryOp::Deref, pointer), _) => {
                is_param(root_variable(pointer))
            }
            (_, Some((_, [pointer, ..]))) => is_param(root_variable(pointer)),
            _ => false,
        };
        let mut polls = false;
        code.root.walk(&mut |expr| {
            if let ExprKind::Loop(repeat) = &expr.kind
                && let LoopKind::While { condition, step: None } = &repeat.kind
            {
                condition.walk(&mut |part| polls |= is_flag(part));
            }
        });
        polls
    }

    /// Whether the parameter is indexed, and so points to more than one struct.
    pub fn indexes(&self, kernel: ItemId, param: usize) -> bool {
        let Some((code, local)) = self.parameter(kernel, param) else { return false };
        let mut indexes = false;
        code.root.walk(&mut |expr| {
            indexes |= matches!(&expr.kind, ExprKind::Index { base, .. }
                if matches!(base.kind, ExprKind::Local(id) if id == local));
        });
        indexes
    }

    fn parameter(&self, kernel: ItemId, param: usize) -> Option<(Code<'_>, LocalId)> {
        let code = self.code(kernel)?;
        if let Pattern::Bind(local) = code.body.params.get(param)? { Some((code, *local)) } else { None }
    }

    /// An access at a constant index is left out, since it says nothing of the other elements.
    pub fn member_uses(&self, kernel: ItemId, param: usize, member: &str) -> Vec<MemberUse> {
        let mut uses = Vec::new();
        let Some((code, local)) = self.parameter(kernel, param) else { return uses };
        let member = Member { local, name: member };
        let mut pending = vec![code.root];
        while let Some(next) = pending.pop() {
            descend(next, &mut |expr| {
                let (place, how) = match (&expr.kind, called(expr)) {
                    (ExprKind::Assign { op, target, value }, _) if member.holds(target) => {
                        pending.push(value);
                        (&**target, Some(if op.is_some() { MemberUse::Update } else { MemberUse::Write }))
                    }
                    (_, Some((name, [first, ..]))) if name.starts_with("atomic") && member.holds(addressed(first)) => {
                        (addressed(first), Some(MemberUse::Update))
                    }
                    (ExprKind::Unary(UnaryOp::Address, place), _) if member.holds(place) => (&**place, None),
                    _ if member.is(expr) => (expr, Some(MemberUse::Named)),
                    _ if member.holds(expr) => (expr, Some(MemberUse::Read)),
                    _ => return true,
                };
                uses.extend(how.filter(|_| !has_constant_index(place)));
                false
            });
        }
        uses
    }
}

struct Member<'m> {
    local: LocalId,
    name: &'m str,
}

impl Member<'_> {
    fn is(&self, expr: &Expr) -> bool {
        let is_whole = |base| matches!(container(base).kind, ExprKind::Local(id) if id == self.local);
        matches!(&plain(expr).kind, ExprKind::Field { base, name } if name == self.name && is_whole(base))
    }

    /// Whether the place is the member, or an element of it.
    fn holds(&self, place: &Expr) -> bool {
        self.is(container(place))
    }
}

/// What is indexed or dereferenced.
fn container(place: &Expr) -> &Expr {
    match &plain(place).kind {
        ExprKind::Index { base, .. } | ExprKind::Unary(UnaryOp::Deref, base) => container(base),
        _ => plain(place),
    }
}

fn addressed(pointer: &Expr) -> &Expr {
    if let ExprKind::Unary(UnaryOp::Address, place) = &plain(pointer).kind { place } else { pointer }
}

fn has_constant_index(place: &Expr) -> bool {
    matches!(&plain(place).kind, ExprKind::Index { index, .. }
        if matches!(plain(index).kind, ExprKind::Literal(_) | ExprKind::Path(_)))
}
