use super::prelude::*;
use super::wording::listed;
use crate::analysis::facts::scripts::{Directive, Fault, Script, Unwatched, Watched};
use crate::edits::Editor;

pub const RULE: Rule = rule! {
    code: "FX501",
    name: "source-rerun",
    sets: [Defects],
    severity: High,
    memory: "pearl_source_rerun.md",
    summary: "CUDA sources that Cargo does not watch",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let (editor, mut violations) = (Editor::new(analysis), Vec::new());
    for script in analysis.scripts.all() {
        let unwatched = analysis.scripts.unwatched_sources(&script);
        let reads = if analysis.run.has("env-rerun") { &script.unwatched_reads[..] } else { &[] };
        let strays = analysis.scripts.stray_directives(&script, unwatched.as_ref(), reads);
        // One that was meant for an unwatched file would be a finding of its own once that is watched.
        let hides_stray = analysis.scripts.stray_directives(&script, None, reads).len() > strays.len();
        violations.extend(strays.into_iter().filter_map(|directive| malformed(analysis, &editor, &script, directive)));
        let stale = unwatched.map(|unwatched| stale(&editor, &script, &unwatched));
        violations.extend(stale.map(|violation| if hides_stray { violation.edits([]) } else { violation }));
    }
    violations
}

fn stale(editor: &Editor, script: &Script, found: &Unwatched) -> Violation {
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
    let violation = violation.edits(editor.print_ahead_of(found.span, &directives).unwrap_or_default());
    let violation = found
        .files
        .iter()
        .fold(violation, |violation, &file| violation.related(file, "a change of this file does not rerun the script"));
    files.into_iter().fold(violation, Violation::symbol)
}

fn malformed(analysis: &Analysis, editor: &Editor, script: &Script, directive: &Directive) -> Option<Violation> {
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
    // A first directive would end Cargo's scan of the package, and a subject may have a second fault.
    let is_only_fault = script.prints_directives() && !subject.contains([',', ' ', ';', '*']);
    let meant = match directive.fault.as_ref()? {
        Fault::NoPrefix | Fault::Stderr | Fault::Misspelled(_) if !subject.contains(['/', '.']) => {
            Some(directive.watched)
        }
        Fault::NoPrefix | Fault::Stderr | Fault::Misspelled(_) | Fault::PathAsVariable => Some(Watched::Path),
        Fault::NoSingleName | Fault::Glob => None,
    };
    let line = meant.filter(|_| is_only_fault).map(|meant| format!("cargo:{}={subject}", meant.key()));
    let edit = line.and_then(|line| editor.reprint(directive.span, subject, &line));
    Some(Violation::new(directive.span, what, fix).symbol(subject).edits(edit))
}
