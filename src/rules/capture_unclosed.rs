use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX302",
    name: "capture-unclosed",
    sets: [Defects],
    severity: Low,
    memory: "pearl_capture_unclosed.md",
    summary: "An exit that leaves a stream capturing",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
