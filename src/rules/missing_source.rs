use super::prelude::*;
use super::wording::listed;

pub const RULE: Rule = rule! {
    Sources,
    code: "FX904",
    name: "missing-source",
    sets: [Coverage],
    severity: High,
    memory: "pearl_missing_source.md",
    summary: "CUDA source that the build needs and the checkout lacks",
};

/// A folder, or files of one folder, that the build takes and that have no content.
pub struct MissingSource {
    /// The first string that names one.
    pub span: Span,
    pub paths: Vec<String>,
    pub lack: Lack,
    /// The launches that could come to it and have no kernel.
    pub launches: Vec<Span>,
    /// Where there is no such launch: the package's `extern "C"` declarations that have no C side.
    pub imports: Vec<Span>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lack {
    Absent,
    Empty,
    /// It is a submodule that is not checked out.
    Submodule,
    /// It is a folder with other files, and no `.cu` file.
    NoKernels,
    /// It is a Makefile or a script that compiles `.cu` files, and the project has none.
    AllOfRecipe,
}

fn check(sources: &[MissingSource]) -> Vec<Violation> {
    sources.iter().map(violation).collect()
}

fn violation(MissingSource { span, paths, lack, launches, imports }: &MissingSource) -> Violation {
    let (named, are_several) = (listed(paths), paths.len() > 1);
    let state = match lack {
        Lack::Absent if are_several => "do not exist",
        Lack::Absent => "does not exist",
        Lack::Empty if are_several => "are empty",
        Lack::Empty => "is empty",
        Lack::NoKernels => "holds no `.cu` file",
        Lack::AllOfRecipe => "compiles `.cu` files although the checkout has none",
        Lack::Submodule => "is a submodule that is not checked out",
    };
    let (unchecked, one, many, note) = match launches[..] {
        [] => (imports, "FFI declaration", "FFI declarations", "this declaration has no C side"),
        _ => (launches, "launch", "launches", "this launch has no kernel"),
    };
    let count =
        if let [_] = unchecked[..] { format!("1 {one} goes") } else { format!("{} {many} go", unchecked.len()) };
    let takes = if *lack == Lack::AllOfRecipe { "gets its kernels" } else { "takes CUDA source" };
    let what = format!("The build {takes} from {named}, which {state}, and {count} unchecked.");
    let fix = match lack {
        Lack::Absent | Lack::Empty => format!("Restore {named} before the audit, or correct the path here."),
        Lack::NoKernels => format!("Restore the kernels in {named} before the audit, or correct the path here."),
        Lack::AllOfRecipe => format!("Restore the kernels that {named} compiles, or give a `--root` that holds them."),
        Lack::Submodule => format!("Run `git submodule update --init {}` before the audit.", paths.join(" ")),
    };
    let mut violation = paths.iter().fold(Violation::new(*span, what, fix), Violation::symbol);
    violation.is_per_symbol = true;
    let first_in_each_file = unchecked.chunk_by(|one, other| one.file == other.file).map(|in_file| in_file[0]);
    first_in_each_file.fold(violation, |violation, place| violation.related(place, note))
}
