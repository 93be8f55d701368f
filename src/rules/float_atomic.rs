use super::prelude::*;
use crate::analysis::kernel::AtomicAdd;

pub const RULE: Rule = rule! {
    code: "FX601",
    name: "float-atomic",
    sets: [Deterministic],
    severity: High,
    memory: "pearl_float_atomic.md",
    summary: "An atomic add on a floating type",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    if analysis.run.has("atomic-add") {
        return Vec::new();
    }
    let violation = |add: AtomicAdd| {
        let (subject, ty) = (add.describe(analysis.project.sources), analysis.kernels.added_float(&add)?.rust_name());
        let what = format!("{subject}, so the `{ty}` sum depends on the order in which threads arrive.");
        let fix =
            format!("Replace `{}` with a reduction in a fixed order, or add fixed-point integers.", add.operation);
        Some(Violation::new(add.span, what, fix).symbol(add.function))
    };
    analysis.kernels.atomic_adds().into_iter().filter_map(violation).collect()
}
