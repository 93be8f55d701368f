use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX001",
    name: "atomic-add",
    sets: [Contract],
    severity: Blocker,
    memory: "feedback_no_atomicadd.md",
    summary: "An atomic add or subtract in device code",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
