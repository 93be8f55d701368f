use super::prelude::*;
use crate::analysis::capture::branches::Decision;

pub const RULE: Rule = rule! {
    Program,
    code: "FX005",
    name: "capture-branch",
    sets: [Contract],
    severity: High,
    memory: "pearl_no_host_branches_in_captured_graph.md",
    summary: "A host branch that a captured graph freezes",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let sources = &analysis.project.sources;
    let violations = analysis.frozen_branches().map(|branch| {
        let (head, function) = (sources.excerpt(branch.span), &analysis.project.item(branch.function).name);
        let decides = match branch.decides {
            Decision::Work => "which GPU work is recorded",
            Decision::Arguments => "with which arguments GPU work is recorded",
            Decision::Rounds => "how often GPU work is recorded",
        };
        let begin = sources.locate(branch.chain.begin);
        let what = format!(
            "`{head}` in `{function}` decides {decides} by the capture begun at {begin}, so every replay takes the \
             path that was taken then."
        );
        let (severity, fix) = if analysis.is_on_settled_state(branch) {
            (
                Severity::Low,
                format!(
                    "Make what `{head}` tests a constant or decide it before the capture, since only its never \
                     changing keeps the graph right."
                ),
            )
        } else {
            (
                Severity::High,
                format!(
                    "Move `{head}` into a kernel that reads the state from device memory, or capture one graph for \
                     each path."
                ),
            )
        };
        branch.chain.shown_in(Violation::new(branch.span, what, fix).severity(severity).symbol(function.clone()))
    });
    violations.collect()
}
