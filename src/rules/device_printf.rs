use super::prelude::*;
use crate::analysis::kernel::{Service, ServiceUse};

pub const RULE: Rule = rule! {
    code: "FX101",
    name: "device-printf",
    sets: [Guard],
    severity: High,
    memory: "pearl_device_printf.md",
    summary: "Printing in device code",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let violation = |ServiceUse { span, name, function, .. }| {
        let what = format!("`{function}` uses `{name}` in device code.");
        let fix = format!("Remove `{name}`, or write the values to a buffer that the host prints.");
        Violation::new(span, what, fix).symbol(function)
    };
    analysis.kernels.device_service_uses(&[Service::Print]).into_iter().map(violation).collect()
}
