use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX101",
    name: "device-printf",
    sets: [Guard],
    severity: High,
    memory: "pearl_device_printf.md",
    summary: "Printing in device code",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
