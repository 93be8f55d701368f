use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX010",
    name: "cpu-compute",
    sets: [Contract],
    severity: High,
    memory: "feedback_cpu_is_read_only.md",
    summary: "Host arithmetic on device data that drives the GPU",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
