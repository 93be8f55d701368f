use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX601",
    name: "float-atomic",
    sets: [Deterministic],
    severity: High,
    memory: "pearl_float_atomic.md",
    summary: "An atomic add on a floating type",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
