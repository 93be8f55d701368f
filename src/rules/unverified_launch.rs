use super::prelude::*;
use crate::analysis::boundary::sites::UnverifiedLaunch;

pub const RULE: Rule = rule! {
    code: "FX903",
    name: "unverified-launch",
    sets: [Coverage],
    severity: Low,
    memory: "pearl_unverified_launch.md",
    summary: "A launch whose arguments could not be checked",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let mut launches = analysis.linker.unverified_launches();
    launches.sort_by_key(|launch| (launch.home, launch.span));
    launches.chunk_by(|one, other| one.home == other.home).filter_map(|own| violation(analysis.project, own)).collect()
}

fn violation(project: Program, of_one_function: &[UnverifiedLaunch]) -> Option<Violation> {
    let (first, others) = of_one_function.split_first()?;
    let (function, Unchecked { reason, remedy }) = (&project.item(first.home).name, &first.why);
    let what = match others.len() {
        0 => format!("A launch in `{function}` is not checked: {reason}."),
        more => format!("{} launches in `{function}` are not checked, the first because {reason}.", more + 1),
    };
    let violation = Violation::new(first.span, what, remedy.to_string());
    let violation = first.kernels.iter().cloned().fold(violation, Violation::symbol);
    Some(others.iter().fold(violation, |violation, other| violation.related(other.span, &other.why.reason)))
}
