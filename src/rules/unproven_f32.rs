use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX011",
    name: "unproven-f32",
    sets: [Contract],
    severity: High,
    memory: "feedback_cudarc_f64_f32_abi.md",
    summary: "An argument for a `float` whose type cannot be shown",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
