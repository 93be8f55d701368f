use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX602",
    name: "nvcc-flags",
    sets: [Deterministic],
    severity: High,
    memory: "pearl_nvcc_flags.md",
    summary: "nvcc flags that change floating-point results",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
