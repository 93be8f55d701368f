use super::prelude::*;
use crate::analysis::kernel::ContendedBin;

pub const RULE: Rule = rule! {
    code: "FX401",
    name: "shared-histogram-race",
    sets: [Defects],
    severity: High,
    memory: "pearl_sp4_histogram_warp_tile_undercount.md",
    summary: "A plain increment of a shared bin that threads contend for",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let violation = |found: ContendedBin| {
        let (bin, function) = (analysis.project.sources.excerpt(found.bin), found.function);
        let rivals = if found.per_warp { "lanes of one warp" } else { "threads" };
        let what = format!(
            "`{function}` increments the shared `{bin}` at an index that comes from memory, so {rivals} that pick the \
             same bin lose counts."
        );
        let fix = format!(
            "Give each thread its own copy of `{bin}` and sum the copies after a barrier, or let one thread own each \
             bin."
        );
        Violation::new(found.statement, what, fix).symbol(function)
    };
    analysis.kernels.contended_bins().into_iter().map(violation).collect()
}
