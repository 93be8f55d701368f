use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX102",
    name: "device-assert",
    sets: [Guard],
    severity: High,
    memory: "pearl_device_assert.md",
    summary: "An assertion in device code",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
