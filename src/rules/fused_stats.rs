use super::prelude::*;
use crate::analysis::facts::passes::{Repetition, SplitStatistic};

pub const RULE: Rule = rule! {
    code: "FX006",
    name: "fused-stats",
    sets: [Contract],
    severity: High,
    memory: "pearl_fused_per_group_statistics_oracle.md",
    summary: "Statistics that take several launches where one would do",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    analysis.passes.split_statistics().iter().map(|split| violation(analysis.project, split)).collect()
}

fn violation(project: Program, split: &SplitStatistic) -> Violation {
    let kernel = project.item(split.launch.kernel);
    let (name, input) = (&kernel.name, project.sources.excerpt(split.input));
    let finding = |what: String, fix: String| {
        Violation::new(split.launch.span, what, fix)
            .symbol(name.clone())
            .related(kernel.name_span, "a statistic kernel")
    };
    match &split.repetition {
        Repetition::PerGroup(repeat) => finding(
            format!("`{name}` reduces `{input}` one group at a time, with a launch in each round of a host loop."),
            format!("Launch `{name}` once over the whole buffer, with a block for each group."),
        )
        .related(*repeat, "this loop goes over the groups"),
        Repetition::InTurn(repeat, others) => {
            let others: Vec<_> = others.iter().map(|&other| format!("`{}`", project.item(other).name)).collect();
            let all = format!("`{name}` and {}", others.join(" and "));
            finding(
                format!("{all} each reduce the same unchanged `{input}`, in turn."),
                format!("Fuse {all} into one kernel that reads `{input}` once."),
            )
            .related(*repeat, "this loop goes over the kernels")
        }
        Repetition::After(first) => {
            let (other, at) = (project.item(first.kernel), project.sources.locate(first.span));
            finding(
                format!(
                    "`{name}` reduces `{input}`, which `{}` has already reduced at {at} and nothing has changed since.",
                    other.name
                ),
                format!(
                    "Compute the statistics of `{}` and `{name}` in one kernel that reads `{input}` once.",
                    other.name
                ),
            )
            .symbol(other.name.clone())
            .related(first.span, "the first launch over this input")
            .related(other.name_span, "the first statistic kernel")
        }
    }
}
