use super::prelude::*;
use crate::analysis::kernel::{Service, ServiceUse};

pub const RULE: Rule = rule! {
    code: "FX102",
    name: "device-assert",
    sets: [Guard],
    severity: High,
    memory: "pearl_device_assert.md",
    summary: "An assertion in device code",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let violation = |ServiceUse { span, name, function, .. }| {
        let assertion = analysis.project.sources.excerpt(span);
        let what = format!("`{function}` has `{assertion}` in device code, where a failure ends the whole context.");
        let fix = format!("Replace `{name}` with a check before the launch, or set an error flag and return.");
        Violation::new(span, what, fix).symbol(function)
    };
    analysis.kernels.device_service_uses(&[Service::Assert]).into_iter().map(violation).collect()
}
