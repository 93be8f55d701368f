use super::prelude::*;
use crate::analysis::facts::capture::branches::{Decision, Standing};

pub const RULE: Rule = rule! {
    code: "FX005",
    name: "capture-branch",
    sets: [Contract],
    severity: High,
    memory: "pearl_no_host_branches_in_captured_graph.md",
    summary: "A host branch that a captured graph freezes",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let sources = analysis.project.sources;
    let violations = analysis.captures.frozen_branches().into_iter().map(|branch| {
        let (head, function) = (sources.excerpt(branch.span), &analysis.project.item(branch.function).name);
        let decides = match branch.decides {
            Decision::Work => "which GPU work is recorded",
            Decision::Arguments => "with which arguments GPU work is recorded",
            Decision::Rounds | Decision::Count => "how often GPU work is recorded",
        };
        let begin = sources.locate(branch.chain.begin);
        let changes = branch.change().filter(|&change| !branch.span.contains(change));
        let though = changes
            .map(|change| format!(", though its state changes at {}", sources.locate(change)))
            .unwrap_or_default();
        let what = format!(
            "`{head}` in `{function}` decides {decides} by the capture begun at {begin}, so every replay takes the \
             path that was taken then{though}."
        );
        let (severity, fix) = if matches!(branch.standing, Standing::Unchanged) {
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
        let violation =
            branch.chain.shown_in(Violation::new(branch.span, what, fix).severity(severity).symbol(function.clone()));
        changes.into_iter().fold(violation, |violation, change| violation.related(change, "the state changes here"))
    });
    violations.collect()
}
