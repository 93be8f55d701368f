use super::prelude::*;
use super::wording::grouped;
use crate::analysis::facts::sizes::{BreakingSize, Dimension, LaunchLimit, Shortfall};

pub const RULE: Rule = rule! {
    Callers,
    code: "FX801",
    name: "launch-limit",
    sets: [Robustness],
    severity: High,
    memory: "pearl_launch_limit.md",
    summary: "A launch size that fails, or falls short, as the data grows",
};

const AXES: [&str; 3] = ["x", "y", "z"];

fn check(analysis: &Analysis) -> Vec<Violation> {
    analysis.sizes.launch_limits().iter().map(|found| violation(analysis.project, found)).collect()
}

fn violation(project: Program, found: &LaunchLimit) -> Violation {
    let symbols: Vec<_> = found.kernels.iter().map(|&id| project.item(id).name.clone()).collect();
    let kernel = match &symbols[..] {
        [] => "the kernel".into(),
        [name, others @ ..] if others.iter().all(|other| other == name) => format!("`{name}`"),
        // The size may go into the choice, so that some of them never get a large one.
        _ => "the chosen kernel".into(),
    };
    let (subject, axis, remedy) = match found.dimension {
        Dimension::Grid(axis) => (format!("The grid's {}", AXES[axis]), AXES[axis], "Put it in the grid's x".into()),
        Dimension::Block(axis) => (
            format!("The block's {}", AXES[axis]),
            AXES[axis],
            format!("Cap it and let {kernel} stride by the block's size"),
        ),
        Dimension::SharedBytes => {
            ("The count of dynamic shared bytes".into(), "", format!("Let {kernel} work in tiles"))
        }
    };
    let subject = format!("{subject} for {kernel}");
    let (what, fix, kind) = match &found.shortfall {
        Shortfall::Outgrows { limit, at } => (
            format!("{subject} may be at most {}, so the launch fails {}.", grouped(*limit), when(at)),
            format!("{remedy}, or {}.", rejecting(at)),
            "outgrows",
        ),
        Shortfall::Capped { cap, at } => (
            format!(
                "{subject} stops at {} and nothing loops over the rest, so it fails to cover the data {}.",
                grouped(*cap),
                when(at)
            ),
            format!("Let {kernel} stride by `gridDim.{axis}`, or {}.", rejecting(at)),
            "capped",
        ),
        Shortfall::RoundsDown { count, step } => (
            format!(
                "{subject} rounds down and nothing loops over the rest, so it fails to cover the data when `{count}` \
                 is no multiple of {step}."
            ),
            format!("Round `{count}` up to whole blocks, or assert that it is a multiple of {step}."),
            "rounds down",
        ),
    };
    let violation = Violation { symbols, ..Violation::new(found.span, what, fix) }.kind(kind);
    if found.launch.contains(found.span) { violation } else { violation.related(found.launch, "the launch") }
}

fn when(at: &BreakingSize) -> String {
    format!("when `{}` exceeds {}", at.size, grouped(at.most))
}

fn rejecting(at: &BreakingSize) -> String {
    format!("return an error before the launch {}", when(at))
}
