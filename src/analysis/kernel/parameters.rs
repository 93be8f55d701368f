//! What a kernel's own body does with one parameter: whether it indexes it, or waits for it.

use super::Kernels;
use super::code::{Code, called, plain, root_variable};
use crate::model::*;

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
        each_awaited(code, &mut |part| polls |= is_flag(part));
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

    pub(super) fn parameter(&self, kernel: ItemId, param: usize) -> Option<(Code<'_>, LocalId)> {
        let code = self.code(kernel)?;
        if let Pattern::Bind(local) = code.body.params.get(param)? { Some((code, *local)) } else { None }
    }
}

/// Visits every part of the conditions of the `while` loops.
pub fn each_awaited(code: Code, visit: &mut impl FnMut(&Expr)) {
    code.root.walk(&mut |expr| {
        if let ExprKind::Loop(repeat) = &expr.kind
            && let LoopKind::While { condition, step: None } = &repeat.kind
        {
            condition.walk(&mut |part| visit(part));
        }
    });
}

fn has_constant_index(place: &Expr) -> bool {
    matches!(&plain(place).kind, ExprKind::Index { index, .. }
        if matches!(plain(index).kind, ExprKind::Literal(_) | ExprKind::Path(_)))
}
