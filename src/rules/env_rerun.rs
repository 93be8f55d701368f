use super::prelude::*;
use crate::analysis::facts::scripts::{Read, Script};

pub const RULE: Rule = rule! {
    code: "FX007",
    name: "env-rerun",
    sets: [Contract, Defects],
    severity: High,
    memory: "pearl_build_rs_rerun_if_env_changed.md",
    summary: "A build script reads a variable that Cargo does not watch",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let scripts = analysis.scripts.all();
    scripts.iter().flat_map(|script| script.unwatched_reads.iter().map(|read| violation(script, read))).collect()
}

fn violation(script: &Script, read: &Read) -> Violation {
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
    let fix = format!("Print `cargo:rerun-if-env-changed={variable}`{sources}.");
    let mut violation =
        Violation { is_per_symbol: true, ..Violation::new(read.span, what, fix).symbol(variable.clone()) };
    if let Some(span) = read.through {
        violation = violation.related(span, "read here");
    }
    if read.only_logs || matches!(variable.as_str(), "PATH" | "HOME") {
        violation.severity(Severity::Low)
    } else {
        violation
    }
}
