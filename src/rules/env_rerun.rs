use super::prelude::*;
use crate::analysis::facts::scripts::{Read, Script};
use crate::edits::Editor;

pub const RULE: Rule = rule! {
    code: "FX007",
    name: "env-rerun",
    sets: [Contract, Defects],
    severity: High,
    memory: "pearl_build_rs_rerun_if_env_changed.md",
    summary: "A build script reads a variable that Cargo does not watch",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let (scripts, editor) = (analysis.scripts.all(), Editor::new(analysis));
    scripts
        .iter()
        .flat_map(|script| script.unwatched_reads.iter().map(|read| violation(&editor, script, read)))
        .collect()
}

fn violation(editor: &Editor, script: &Script, read: &Read) -> Violation {
    let (name, variable) = (&script.name, &read.variable);
    let what = format!(
        "`{name}` reads `{variable}` and never tells Cargo to watch it, so a new value does not rerun the script."
    );
    let sources = if script.prints_directives() {
        ""
    } else {
        ", and `cargo:rerun-if-changed=` for the script's sources too, since a first directive ends Cargo's scan of \
         the package"
    };
    let directive = format!("cargo:rerun-if-env-changed={variable}");
    let fix = format!("Print `{directive}`{sources}.");
    let mut violation =
        Violation { is_per_symbol: true, ..Violation::new(read.span, what, fix).symbol(variable.clone()) };
    // Which files a first directive must name along with it is the author's to say.
    if script.prints_directives() {
        violation.edits = editor.print_ahead_of(read.span, &[directive]).unwrap_or_default();
    }
    if let Some(span) = read.through {
        violation = violation.related(span, "read here");
    }
    // docs.rs builds from clean, and a count of threads changes no output.
    if read.only_logs
        || matches!(variable.as_str(), "PATH" | "HOME" | "DOCS_RS")
        || has_any_of(variable, "jobs")
        || variable.ends_with("NVCC_THREADS")
    {
        violation.severity(Severity::Low)
    } else {
        violation
    }
}
