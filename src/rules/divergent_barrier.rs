use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX402",
    name: "divergent-barrier",
    sets: [Defects],
    severity: High,
    memory: "pearl_divergent_barrier.md",
    summary: "A block barrier that only some threads reach",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
