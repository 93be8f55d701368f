//! Whether a kernel can cover more data than its grid does.

use super::Kernels;
use super::code::{built_in, called};
use crate::model::*;

impl Kernels<'_> {
    /// Whether each block takes its place along the axis, and nothing can send it on to another: not a loop with the
    /// grid's size, not a queue, and no code that is out of sight.
    pub fn takes_one_step(&self, kernel: ItemId, axis: usize) -> bool {
        let (mut is_placed, mut may_go_on) = (false, self.project.language(kernel.unit) == Language::Rust);
        let (mut knows_grid, mut loops) = (false, false);
        for code in self.code_behind(kernel).into_iter().filter_map(|id| self.code(id)) {
            may_go_on |= code.body.flaw.is_some();
            code.root.walk(&mut |expr| {
                is_placed |= built_in(expr) == Some(("blockIdx", axis));
                knows_grid |= built_in(expr) == Some(("gridDim", axis));
                loops |= matches!(expr.kind, ExprKind::Loop(_));
                may_go_on |= called(expr).is_some_and(|(name, _)| has_any_of(name, "atomic grid loop stride"));
            });
        }
        is_placed && !may_go_on && !(knows_grid && loops)
    }
}
