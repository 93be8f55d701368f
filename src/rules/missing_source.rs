use super::prelude::*;

pub const RULE: Rule = rule! {
    Sources,
    code: "FX904",
    name: "missing-source",
    sets: [Coverage],
    severity: High,
    memory: "pearl_missing_source.md",
    summary: "CUDA source that the build needs and the checkout lacks",
};

/// A file or folder that the build takes, and that has no content.
pub struct MissingSource {
    /// The string that names it.
    pub span: Span,
    pub path: String,
    pub lack: Lack,
    /// The launches that could come to it and have no kernel.
    pub launches: Vec<Span>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lack {
    Absent,
    Empty,
    /// It is a submodule that is not checked out.
    Submodule,
}

fn check(sources: &[MissingSource]) -> Vec<Violation> {
    sources.iter().map(violation).collect()
}

fn violation(MissingSource { span, path, lack, launches }: &MissingSource) -> Violation {
    let restore = || format!("Restore `{path}` before the audit, or correct the path here.");
    let (state, fix) = match lack {
        Lack::Absent => ("does not exist", restore()),
        Lack::Empty => ("is empty", restore()),
        Lack::Submodule => {
            ("is a submodule that is not checked out", format!("Run `git submodule update --init {path}` first."))
        }
    };
    let count = if let [_] = launches[..] { "1 launch goes".into() } else { format!("{} launches go", launches.len()) };
    let what = format!("The build takes CUDA source from `{path}`, which {state}, and {count} unchecked.");
    let mut violation = Violation::new(*span, what, fix).symbol(path);
    violation.is_per_symbol = true;
    let first_in_each_file = launches.chunk_by(|one, other| one.file == other.file).map(|in_file| in_file[0]);
    first_in_each_file.fold(violation, |violation, launch| violation.related(launch, "this launch has no kernel"))
}
