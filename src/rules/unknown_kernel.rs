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
    analysis
        .linker
        .unknown_kernels(&analysis.run.removed_kernels)
        .into_iter()
        .map(|found| violation(analysis, found))
        .collect()
}

fn violation(analysis: &Analysis, UnknownKernel { span, name, literal, cause, module }: UnknownKernel) -> Violation {
    let (project, sources) = (analysis.project, analysis.project.sources);
    let exporter = match module[..] {
        [only] if let Some(file) = analysis.project.file(only) => {
            format!("`{}` exports", file.path.file_name().unwrap_or_default().display())
        }
        [] => "the project has".into(),
        _ => "its module exports".into(),
    };
    let missing = format!("`{name}` is looked up, but {exporter} no kernel of that name.");
    let edit = match cause {
        Absence::Mangled(id) => unmangling(analysis, id),
        Absence::NearMiss(id) => literal
            .filter(|&literal| sources.text(literal) == format!("\"{name}\"") && analysis.linker.is_slip_for(&name, id))
            .map(|literal| Edit::replace(literal, format!("\"{}\"", project.item(id).name))),
        Absence::Elsewhere(_) | Absence::Missing => None,
    };
    let (what, fix, other) = match cause {
        Absence::Mangled(id) => {
            let at = project.item(id).name_span;
            let what = format!(
                "`{name}` is looked up, but {} defines it without `extern \"C\"`, so its exported name is mangled.",
                sources.locate(at)
            );
            (
                what,
                format!("Declare `{name}` as `extern \"C\" __global__` at {}.", sources.locate(at)),
                Some((at, "this name is mangled")),
            )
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
    let mut violation = Violation::new(span, what, fix).symbol(name).edits(edit);
    violation.related.extend(other.map(|(span, message)| Related { span, message: message.into() }));
    // Removing the kernel from any of these files is what would cause it.
    for unit in module.iter().take(MOST_FILES).map(|&unit| project.unit(unit)) {
        if violation.related.iter().all(|related| related.span.file != unit.file) {
            violation = violation.related(unit.embedded.unwrap_or(Span::new(unit.file, 0..0)), "the module's source");
        }
    }
    violation
}

/// Only for a plain kernel in a CUDA file, with no overload or prototype that would then disagree with it.
fn unmangling(analysis: &Analysis, id: ItemId) -> Option<Edit> {
    let (project, index) = (analysis.project, &analysis.resolver.index);
    let (item, file) = (project.item(id), project.file(id.unit)?);
    let is_alone = index.named(&item.name).iter().all(|&other| other == id || index.language(other) == Language::Rust);
    let is_plain = item.function()?.linkage == Linkage::Language
        && project.signature(id)?.generics.is_empty()
        && item.module.is_empty()
        && project.sources.text(item.span).starts_with("__global__");
    (is_alone && is_plain && file.kind.is_cuda())
        .then(|| Edit::insert(item.span.file, item.span.start, "extern \"C\" "))
}

const MOST_FILES: usize = 4;
