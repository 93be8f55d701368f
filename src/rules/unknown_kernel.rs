use super::prelude::*;
use crate::analysis::boundary::absences::{Absence, UnknownKernel};

pub const RULE: Rule = rule! {
    code: "FX203",
    name: "unknown-kernel",
    sets: [Defects],
    severity: High,
    memory: "pearl_unknown_kernel.md",
    summary: "A look-up of a kernel that its module does not export",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    analysis.linker.unknown_kernels(&analysis.run.removed_kernels).into_iter().map(|found| violation(analysis, found)).collect()
}

fn violation(analysis: &Analysis, UnknownKernel { span, name, cause, module }: UnknownKernel) -> Violation {
    let (project, sources) = (analysis.project, analysis.project.sources);
    let exporter = match module[..] {
        [only] if let Some(file) = analysis.project.file(only) => {
            format!("`{}` exports", file.path.file_name().unwrap_or_default().display())
        }
        [] => "the project has".into(),
        _ => "its module exports".into(),
    };
    let missing = format!("`{name}` is looked up, but {exporter} no kernel of that name.");
    let (what, fix, other) = match cause {
        Absence::Mangled(id) => {
            let at = project.item(id).name_span;
            let what = format!(
                "`{name}` is looked up, but {} defines it without `extern \"C\"`, so its exported name is mangled.",
                sources.locate(at)
            );
            (what, format!("Declare `{name}` as `extern \"C\" __global__`."), Some((at, "this name is mangled")))
        }
        Absence::NearMiss(id) => {
            let near = project.item(id);
            (
                missing,
                format!("Look up `{}`, or rename that kernel to `{name}`.", near.name),
                Some((near.name_span, "a kernel with a similar name")),
            )
        }
        Absence::Elsewhere(id) => {
            let at = project.item(id).name_span;
            (
                missing,
                format!("Look `{name}` up in the module that is built from {}.", sources.locate(at)),
                Some((at, "it is defined here")),
            )
        }
        Absence::Missing => (missing, format!("Define `{name}`, or remove this look-up."), None),
    };
    let mut violation = Violation::new(span, what, fix).symbol(name);
    violation.related.extend(other.map(|(span, message)| Related { span, message: message.into() }));
    // Removing the kernel from any of these files is what would cause it.
    for unit in module.iter().take(MOST_FILES).map(|&unit| project.unit(unit)) {
        if violation.related.iter().all(|related| related.span.file != unit.file) {
            violation = violation.related(unit.embedded.unwrap_or(Span::new(unit.file, 0..0)), "the module's source");
        }
    }
    violation
}

const MOST_FILES: usize = 4;
