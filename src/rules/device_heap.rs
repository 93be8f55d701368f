use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX103",
    name: "device-heap",
    sets: [Guard],
    severity: High,
    memory: "pearl_device_heap.md",
    summary: "Allocation or a runtime call in device code",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
