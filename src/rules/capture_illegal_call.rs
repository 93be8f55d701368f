use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX301",
    name: "capture-illegal-call",
    sets: [Defects],
    severity: High,
    memory: "pearl_capture_illegal_call.md",
    summary: "A call that fails during graph capture",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
