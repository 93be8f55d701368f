use super::prelude::*;
use crate::analysis::kernel::HostCode;

pub const RULE: Rule = rule! {
    code: "FX104",
    name: "host-code",
    sets: [Guard],
    severity: High,
    memory: "pearl_host_code.md",
    summary: "A host function in a kernel file",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let violation = |HostCode { function: name, span, first_use, is_in_host_file }| {
        let reason = first_use.as_ref().map_or("is marked `__host__`".into(), |found| format!("uses `{}`", found.name));
        let what = format!("`{name}` is host code in a kernel file: it {reason}.");
        let fix = format!("Move `{name}` to the host side, and keep only device code and bare launches here.");
        let violation = Violation::new(span, what, fix).symbol(name.clone()).severity(if is_in_host_file {
            Severity::Low
        } else {
            Severity::High
        });
        match first_use {
            Some(found) => violation.related(found.span, format!("`{}` is used here", found.name)),
            None => violation,
        }
    };
    analysis.kernels.host_code_in_kernel_files().into_iter().map(violation).collect()
}
