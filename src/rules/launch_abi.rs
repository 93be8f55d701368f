use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX004",
    name: "launch-abi",
    sets: [Contract, Defects],
    severity: Blocker,
    memory: "feedback_cudarc_f64_f32_abi.md",
    summary: "Launch arguments that do not match the kernel's parameters",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
