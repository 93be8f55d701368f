//! C++ streams that show what they are given to someone.

use super::prelude::*;

impl Evaluator<'_> {
    /// Whether a chain of `<<` starts with a variable that is named as a log.
    pub(super) fn starts_with_log(&self, chain: &Expr) -> bool {
        let starts = std::iter::successors(Some(chain), |outer| match &outer.kind {
            ExprKind::Binary(BinaryOp::Shl, left, _) => Some(&**left),
            _ => None,
        });
        let Some(&ExprKind::Local(local)) = starts.last().map(|start| &start.kind) else { return false };
        let variable = self.frame().body.local(local);
        !matches!(variable.ty, Type::Scalar(_)) && has_any_of(&variable.name, &NAMES.log_words)
    }
}

/// Whether a chain of `<<` starts with a stream that a library or its type makes a log.
pub fn is_log(stream: &Value) -> bool {
    let chain = std::iter::successors(Some(stream), |outer| match outer.kind() {
        Kind::Derived { how: How::Binary(BinaryOp::Shl), operands } => operands.first(),
        _ => None,
    });
    chain.last().is_some_and(|root| match root.kind() {
        _ if root.ty.name().is_some_and(|ty| has_any_of(ty, &NAMES.log_words)) => true,
        Kind::Constant(name) | Kind::Derived { how: How::Call { name, .. }, .. } => {
            !root.ty.is_number() && has_any_of(name, &NAMES.log_words)
        }
        _ => false,
    })
}
