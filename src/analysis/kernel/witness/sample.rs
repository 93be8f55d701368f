//! The threads that are run: all of a small launch, and else those at the edges of blocks and warps.

/// A set of the sample's threads, by position.
pub type Mask = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Thread {
    pub block: [u32; 3],
    /// Its number in the block.
    pub rank: u32,
    pub index: [u32; 3],
}

pub struct Sample {
    /// In order. The first lane of each one's warp is among them.
    pub threads: Vec<Thread>,
    /// For each thread, those of its block and those of its warp.
    pub block_of: Vec<Mask>,
    pub warp_of: Vec<Mask>,
    pub all: Mask,
    /// Those that the launch is known to have: a grid of unknown size may end after its first block.
    pub launched: Mask,
}

impl Sample {
    pub fn new(block: [u32; 3], known: [Option<u32>; 3]) -> Self {
        let grid = known.map(|size| size.unwrap_or(2));
        let ([x, y, _], size) = (block, block.iter().product::<u32>());
        let at = |block, rank: u32| Thread { block, rank, index: [rank % x, rank / x % y, rank / x / y] };
        let mut blocks = vec![[1, 0, 0], [0, 1, 0], [0, 0, 1], grid.map(|size| size - 1)];
        blocks.retain(|block| (0..3).all(|axis| block[axis] < grid[axis]) && *block != [0; 3]);
        let ends = [0, 1, (size - 1) & !31, size - 1].into_iter().filter(|&rank| rank < size);
        let mut threads: Vec<_> =
            blocks.iter().flat_map(|&block| ends.clone().map(move |rank| at(block, rank))).collect();
        let ranks = match size as usize + threads.len() <= Mask::BITS as usize {
            true => (0..size).collect(),
            // A tree's first thread meets the powers of two.
            false => {
                let edges = [0, 1, 2, 3, 4, 8, 15, 16, 17, 31, 32, 33, 63, 64, 128, 256, 512, size / 2, size - 1];
                let rows = [x - 1, x, x + 1, 2 * x, x * y, size - x].into_iter().filter(|_| x < size);
                edges
                    .into_iter()
                    .chain(rows)
                    .filter(|&rank| rank < size)
                    .flat_map(|rank| [rank, rank & !31])
                    .collect::<Vec<_>>()
            }
        };
        threads.extend(ranks.into_iter().map(|rank| at([0; 3], rank)));
        threads.sort_unstable();
        threads.dedup();
        let groups = |key: fn(&Thread) -> ([u32; 3], u32)| {
            let mut masks = Vec::with_capacity(threads.len());
            for group in threads.chunk_by(|a, b| key(a) == key(b)) {
                masks.extend(std::iter::repeat_n(first(group.len()) << masks.len(), group.len()));
            }
            masks
        };
        let (block_of, warp_of) = (groups(|it| (it.block, 0)), groups(|it| (it.block, it.rank / 32)));
        let is_launched = |lane: &usize| (0..3).all(|axis| known[axis].is_some() || threads[*lane].block[axis] == 0);
        let launched = (0..threads.len()).filter(is_launched).fold(0, |all, lane| all | 1 << lane);
        Sample { all: first(threads.len()), launched, threads, block_of, warp_of }
    }

    /// Whether some block has threads in both sets.
    pub fn splits_block(&self, some: Mask, others: Mask) -> bool {
        others != 0 && lanes(some).any(|lane| self.block_of[lane] & others != 0)
    }
}

fn first(count: usize) -> Mask {
    Mask::MAX >> (Mask::BITS as usize - count)
}

pub fn lanes(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(lane)
    })
}

pub fn has(mask: Mask, lane: usize) -> bool {
    mask >> lane & 1 == 1
}
