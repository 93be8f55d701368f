use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX009",
    name: "cpu-test-fallback",
    sets: [Contract],
    severity: High,
    memory: "feedback_no_cpu_test_fallbacks.md",
    summary: "A GPU test that leans on the CPU",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
