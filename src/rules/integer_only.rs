use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX603",
    name: "integer-only",
    sets: [],
    severity: High,
    memory: "pearl_integer_only.md",
    summary: "Floating point in device code",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
