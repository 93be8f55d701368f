use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX401",
    name: "shared-histogram-race",
    sets: [Defects],
    severity: High,
    memory: "pearl_sp4_histogram_warp_tile_undercount.md",
    summary: "A plain increment of a shared bin that threads contend for",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
