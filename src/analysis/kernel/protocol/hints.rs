//! What a kernel's own use of `threadIdx` suggests about the size of its blocks.

use super::lowerer::Lowerer;
use super::{Builtin, Op};
use crate::model::BinaryOp;

#[derive(Clone, Copy, Default, Hash)]
pub struct Hints {
    /// For each axis, the least and the greatest size that is suggested.
    pub sizes: [Option<(u32, u32)>; 3],
    /// It computes the number of a thread's warp, so it expects several.
    pub counts_warps: bool,
}

impl Hints {
    pub fn suggest(&mut self, axis: usize, size: i64) {
        // A row is often padded by one against bank conflicts.
        if let Ok(size @ 2..=1024) = u32::try_from(size - i64::from(size % 8 == 1)) {
            let (least, most) = self.sizes[axis].unwrap_or((size, size));
            self.sizes[axis] = Some((least.min(size), most.max(size)));
        }
    }

    pub(super) fn add(&mut self, other: Hints) {
        for (axis, sizes) in other.sizes.iter().enumerate() {
            sizes.iter().flat_map(|&(least, most)| [least, most]).for_each(|size| self.suggest(axis, size.into()));
        }
        self.counts_warps |= other.counts_warps;
    }
}

impl Lowerer<'_> {
    /// The index that `op` is, or that its variable began as.
    pub(super) fn index_in(&self, op: &Op) -> Option<(Builtin, usize)> {
        match op {
            Op::Builtin(builtin @ (Builtin::ThreadIndex | Builtin::BlockIndex), axis) => Some((*builtin, *axis)),
            Op::Convert(_, inner) => self.index_in(inner),
            Op::Get(slot) => self.variables.get(slot.0)?.began_as,
            _ => None,
        }
    }

    /// `tile[threadIdx.x]` under no condition, and `i += 256` for an `i` that began as `threadIdx.x`.
    pub(super) fn note_extent(&mut self, index: &Op, extent: Option<i64>) {
        if let (Some((Builtin::ThreadIndex, axis)), Some(extent)) = (self.index_in(index), extent) {
            self.hints.suggest(axis, extent);
        }
    }

    /// `blockIdx.x * 128 + threadIdx.x` and `threadIdx.x / 32`.
    pub(super) fn note_arithmetic(&mut self, op: BinaryOp, left: &Op, right: &Op) {
        match (op, right.exact()) {
            (BinaryOp::Div, Some(32)) | (BinaryOp::Shr, Some(5)) => self.hints.counts_warps = true,
            (BinaryOp::Lt, Some(32)) if matches!(self.index_in(left), Some((Builtin::ThreadIndex, 0))) => {
                self.hints.counts_warps = true
            }
            (BinaryOp::Add, _) => {
                for (product, index) in [(left, right), (right, left)] {
                    if let Op::Binary(BinaryOp::Mul, _, factors) = product
                        && factors.iter().any(|factor| self.index_in(factor).is_some())
                        && self.conditions == 0
                    {
                        self.note_extent(index, factors.iter().find_map(Op::exact));
                    }
                }
            }
            _ => {}
        }
    }
}
