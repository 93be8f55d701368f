use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX303",
    name: "capture-frozen-value",
    sets: [Defects],
    severity: High,
    memory: "pearl_capture_frozen_value.md",
    summary: "A captured scalar that the host changes between replays",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
