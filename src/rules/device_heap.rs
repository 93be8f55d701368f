use super::prelude::*;
use crate::analysis::kernel::{Service, ServiceUse};

pub const RULE: Rule = rule! {
    code: "FX103",
    name: "device-heap",
    sets: [Guard],
    severity: High,
    memory: "pearl_device_heap.md",
    summary: "Allocation or a runtime call in device code",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let violation = |ServiceUse { service, span, name, function }| {
        let what = format!("`{function}` uses `{name}` in device code.");
        let fix = match service {
            Service::Runtime => format!("Move `{name}` to the host code that launches the kernel."),
            _ => format!("Allocate on the host and pass the buffer to `{function}`, so that `{name}` can go."),
        };
        Violation::new(span, what, fix).symbol(function)
    };
    analysis.kernels.device_service_uses(&[Service::Heap, Service::Runtime]).into_iter().map(violation).collect()
}
