use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX901",
    name: "bad-suppression",
    sets: [Defects],
    severity: Low,
    memory: "pearl_bad_suppression.md",
    summary: "A suppression that is unused, unknown or without a reason",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
