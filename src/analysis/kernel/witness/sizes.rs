//! The sizes of block that are plausible for a launch: its own, and where that is open, those that the kernel suggests.

use super::{Extent, Launch, Origin};
use crate::analysis::kernel::protocol::{Routine, Traits};

pub const MOST_THREADS: u32 = 1024;
/// The most blocks along each axis.
pub const GRID_LIMITS: [i128; 3] = [i32::MAX as i128, 65_535, 65_535];
const WARP: u32 = 32;

pub struct BlockSizes {
    /// The launch does not give every axis.
    pub is_open: bool,
    pub usual: [u32; 3],
    /// The least that the kernel suggests.
    pub least: [u32; 3],
    /// The least that it could be written for.
    pub smallest: [u32; 3],
    /// The largest that is allowed, where only one axis is open and that is capped, with what caps it.
    pub largest: Option<([u32; 3], Origin)>,
}

impl BlockSizes {
    pub fn new(kernel: &Routine, launch: &Launch) -> Self {
        let (hints, uses) = (kernel.hints, |axis| kernel.traits.has(Traits::thread_index(axis)));
        let is_flat = (1..3).all(|axis| launch.block[axis].exact().map_or(!uses(axis), |size| size == 1));
        let given = launch.block.iter().filter_map(|it| it.exact()).fold(1, u32::saturating_mul).max(1);
        let bound = kernel.bound.map_or(MOST_THREADS, |(bound, _)| bound.min(MOST_THREADS));
        let fitted = |suggest: &dyn Fn(usize) -> u32| {
            let mut room = bound / given;
            std::array::from_fn(|axis| {
                let most = match launch.block[axis] {
                    Extent::Exactly(size) => return size,
                    Extent::AtMost(most) => most.min(room),
                    Extent::Unknown | Extent::Variable => room,
                };
                let size = if uses(axis) { suggest(axis).min(most).max(1) } else { 1 };
                room /= size;
                size
            })
        };
        let flat = |flat, others: [u32; 3]| if is_flat { [flat, 1, 1] } else { others };
        let usual = fitted(&|axis| hints.sizes[axis].map_or(flat(256, [WARP, 8, 2])[axis], |(_, most)| most));
        let few = if hints.counts_warps { 2 * WARP } else { WARP };
        let least = fitted(&|axis| hints.sizes[axis].map_or(flat(few, [8, 2, 1])[axis], |(least, _)| least));
        let has_rows = |axis: usize| launch.block[axis] != Extent::Unknown || hints.sizes[axis].is_some();
        let smallest = fitted(&|axis| least[axis].min(if axis == 0 { WARP } else { 1 + u32::from(has_rows(axis)) }));
        let largest = match (launch.block, kernel.bound) {
            ([Extent::AtMost(x), Extent::Exactly(y), Extent::Exactly(z)], _) => {
                Some(([x.min(bound / given), y, z], launch.origin.clone()))
            }
            (_, Some((_, span))) if is_flat && launch.origin == Origin::Unknown => {
                Some(([bound, 1, 1], Origin::Bounds(span)))
            }
            _ => None,
        };
        BlockSizes {
            is_open: launch.block.iter().any(|extent| extent.exact().is_none()),
            usual,
            least,
            smallest,
            largest,
        }
    }

    /// The next size on the way to the smallest.
    pub fn below(&self, mut block: [u32; 3]) -> Option<[u32; 3]> {
        let axis = (0..3).rfind(|&axis| block[axis] > self.smallest[axis])?;
        block[axis] = (block[axis].next_power_of_two() / 2).max(self.smallest[axis]);
        Some(block)
    }
}
