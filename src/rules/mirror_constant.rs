use super::prelude::*;
use super::wording::listed;
use crate::analysis::facts::mirrors::{Evidence, Mismatch};

pub const RULE: Rule = rule! {
    code: "FX206",
    name: "mirror-constant",
    sets: [Defects],
    severity: High,
    memory: "pearl_mirror_constant.md",
    summary: "A Rust constant that differs from its CUDA twin",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    analysis.mirrors.mismatches().iter().filter_map(|found| violation(analysis.project, found)).collect()
}

fn violation(project: Program, Mismatch { rust, cuda, evidence }: &Mismatch) -> Option<Violation> {
    let (ours, theirs, place) = (rust.value?, cuda.value?, project.sources.locate(cuda.span));
    let reason = match evidence {
        Evidence::Launch { kernel, .. } => {
            format!("and it goes into a launch of `{}`, which uses that one", project.item(*kernel).name)
        }
        Evidence::Call { user, .. } => {
            format!("and code that uses it goes on to `{}`, which uses that one", project.item(*user).name)
        }
        Evidence::Status { user, .. } => {
            format!("and it is compared with the result of `{}`, which uses that one", project.item(*user).name)
        }
        Evidence::Enum(name) => format!("in an enum that is called `{name}` too"),
        Evidence::Tag { field, .. } => format!("and it goes into `{field}`, which is compared with that one"),
        Evidence::Neighbours(names) => {
            format!("while {} agree", listed(&Vec::from_iter(names.iter().map(Name::to_string))))
        }
    };
    let what = format!("`{}` is {ours}, but {place} defines `{}` as {theirs}, {reason}.", rust.name, cuda.name);
    let fix = format!("Set `{}` to {theirs} here, or `{}` to {ours} at {place}.", rust.name, cuda.name);
    let violation =
        Violation::new(rust.span, what, fix).symbol(rust.name.clone()).related(cuda.span, format!("this is {theirs}"));
    Some(match evidence {
        Evidence::Launch { span, .. } => violation.related(*span, "the launch"),
        Evidence::Call { span, .. } => violation.related(*span, "the way there"),
        Evidence::Tag { comparison, .. } => violation.related(*comparison, "the comparison"),
        Evidence::Status { span, .. } => violation.related(*span, "the call"),
        Evidence::Enum(_) | Evidence::Neighbours(_) => violation,
    })
}
