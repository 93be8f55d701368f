use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX501",
    name: "source-rerun",
    sets: [Defects],
    severity: High,
    memory: "pearl_source_rerun.md",
    summary: "CUDA sources that Cargo does not watch",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
