use super::prelude::*;
use super::wording::listed;
use crate::analysis::facts::scripts::{Directive, Fault, Script, Unwatched, Watched};

pub const RULE: Rule = rule! {
    code: "FX501",
    name: "source-rerun",
    sets: [Defects],
    severity: High,
    memory: "pearl_source_rerun.md",
    summary: "CUDA sources that Cargo does not watch",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let mut violations = Vec::new();
    for script in analysis.scripts.all() {
        let unwatched = analysis.scripts.unwatched_sources(&script);
        let reads = if analysis.run.has("env-rerun") { &script.unwatched_reads[..] } else { &[] };
let strays = analysis.scripts.stray_directives(&script, unwatched.as_ref(), reads);
        violations.extend(strays.into_iter().filter_map(|directive| malformed(analysis, &script, directive)));
        violations.extend(unwatched.map(|unwatched| stale(&script, &unwatched)));
    }
    violations
}

fn stale(script: &Script, found: &Unwatched) -> Violation {
    let files: Vec<_> = found.kernels.iter().chain(&found.headers).collect();
    let compiled = match (&found.kernels[..], &found.headers[..]) {
        (kernels, []) => listed(kernels),
        ([], headers) => format!("kernels that include {}", listed(headers)),
        (kernels, headers) => format!("{} and the included {}", listed(kernels), listed(headers)),
    };
    let what = format!("`{}` compiles {compiled}, which no `rerun-if-changed` covers.", script.name);
    let mut folders =
        files.iter().map(|file| file.rsplit_once('/').map_or(file.as_str(), |(folder, _)| folder)).collect::<Vec<_>>();
    folders.sort_unstable();
    folders.dedup_by(|inner, outer| std::path::Path::new(inner).starts_with(outer));
    let directives: Vec<_> = folders.iter().map(|folder| format!("cargo:rerun-if-changed={folder}")).collect();
    let violation = Violation::new(found.span, what, format!("Print {}.", listed(&directives)));
    files.into_iter().fold(violation, Violation::symbol)
}

fn malformed(analysis: &Analysis, script: &Script, directive: &Directive) -> Option<Violation> {
    let (key, subject) = (directive.watched.key(), directive.subject());
    let proper = format!("Print `cargo:{key}={subject}` with `println!`.");
    let (how, fix) = match directive.fault.as_ref()? {
        Fault::NoPrefix => ("without the `cargo:` prefix, so Cargo ignores it".into(), proper),
        Fault::Stderr => ("to stderr, which Cargo does not read".into(), proper),
        Fault::Misspelled(written) => (format!("spelled `{written}`, which is no directive of Cargo's"), proper),
        Fault::NoSingleName => (
            format!("and Cargo takes all of `{subject}` for one name"),
            format!("Print one `cargo:{key}=` line for each name."),
        ),
        Fault::PathAsVariable => (
            format!("but `{subject}` is a path and no variable"),
            format!("Print `cargo:{}={subject}`.", Watched::Path.key()),
        ),
        Fault::Glob => {
            let folder = subject.split('*').next()?.rsplit_once('/').map_or(".", |(folder, _)| folder);
            let how = "but Cargo expands no glob, and so reruns the script on every build";
            let fix = match analysis.scripts.holds_sources(script, folder) {
                true => format!("Print `cargo:{key}={folder}`, which covers all that is under it."),
                false => format!("Name the folder that holds the sources, without a glob: `{folder}` has none."),
            };
            (how.into(), fix)
        }
    };
    let what = format!("`{}` prints `{key}={subject}` {how}.", script.name);
    Some(Violation::new(directive.span, what, fix).symbol(subject))
}
