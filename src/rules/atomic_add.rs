use super::prelude::*;
use crate::analysis::kernel::AtomicAdd;

pub const RULE: Rule = rule! {
    code: "FX001",
    name: "atomic-add",
    sets: [Contract],
    severity: Blocker,
    memory: "feedback_no_atomicadd.md",
    summary: "An atomic add or subtract in device code",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let violation = |add: AtomicAdd| {
        let what = format!("{}.", add.describe(analysis.project.sources));
        let fix = format!(
            "Replace `{}` with a reduction: have each block write its own partial result, and combine those in a \
             fixed order.",
            add.operation
        );
        Violation::new(add.span, what, fix).symbol(add.function)
    };
    analysis.kernels.atomic_adds().into_iter().map(violation).collect()
}
