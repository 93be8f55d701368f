use super::accesses::capitalised;
use super::prelude::*;
use crate::analysis::facts::calls::failures::{Silence, UncheckedLaunch};

pub const RULE: Rule = rule! {
    Callers,
    code: "FX803",
    name: "unchecked-launch",
    sets: [Robustness],
    severity: High,
    memory: "pearl_unchecked_launch.md",
    summary: "A launch whose failure nobody can see",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    analysis.calls.unchecked_launches().iter().map(|found| violation(analysis.project, found)).collect()
}

fn violation(project: Program, found: &UncheckedLaunch) -> Violation {
    let (work, function) = (&found.work, &project.item(found.function).name);
    let (what, fix) = match found.silence {
        Silence::Discarded => (
            format!("The result of {work} is thrown away, so nobody sees it fail."),
            format!("Return or handle the result of each launch in `{function}`."),
        ),
        Silence::Unasked => (
            format!(
                "{} may fail unseen: neither `{function}` nor a caller asks for the last error afterwards and uses the answer.",
                capitalised(work)
            ),
            format!(
                "Call `cudaGetLastError()` after the launches in `{function}`, and return or handle what it gives."
            ),
        ),
    };
    let symbols = Vec::from_iter(found.kernel.map(|kernel| project.item(kernel).name.clone()));
    Violation { symbols, ..Violation::new(found.span, what, fix) }
}
