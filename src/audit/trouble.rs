//! Says what was not audited and why, so that silence never looks like a pass.

use super::locate::Locator;
use super::panics::contained;
use super::{Scope, Workspace};
use crate::config::Selector;
use crate::model::{FileId, FileKind, FlawKind, Gap, MAX_NESTING, Project, Report, RuleSet, Skipped, SourceFile, Unit};
use crate::source::manifest::Damage;
use crate::source::paths;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

/// To be called after the rules, which parse the bodies that they need.
pub fn add(workspace: &Workspace, project: &Project, scope: &Scope, report: &mut Report) {
    broken_configuration(workspace, scope, report);
    stale_citations(workspace, scope, report);
    let unsure = |failure| format!("ignored files were passed over though git may track them: {failure}");
    report.notes.extend(workspace.listing.git_failure.as_ref().map(unsure));
    let mut skipped: Vec<_> = unreadable(workspace, scope).chain(flawed(workspace, project, scope)).collect();
    skipped.extend(broken_manifests(workspace, scope));
    skipped.sort();
    report.skipped.append(&mut skipped);

    let lowered = lowered_files(project);
    for file in scope.paths().filter_map(|path| workspace.tree.get(path)) {
        if !is_always_audited(file.kind) && !lowered.contains(&file.id) {
            let path = workspace.shown(&file.path);
            report
                .notes
                .push(format!("{path}: not audited: no CUDA file includes it and Rust imports nothing from it"));
        }
    }
}

/// A gap anywhere may hide a finding in the scope, so none is left out.
pub fn add_gaps(mut gaps: Vec<Gap>, project: &Project, locator: &Locator, report: &mut Report) {
    let unfinished =
        own_units(project).filter_map(|unit| unit.flaws_seen().find(|flaw| flaw.kind == FlawKind::Unfinished));
    let cause = "this CUDA string is completed at run time, so the part that does not parse before then is left out";
    gaps.extend(unfinished.map(|flaw| Gap { span: flaw.span, limit: "strings", cause: cause.into() }));
    let mut located: Vec<_> = gaps.into_iter().filter_map(|gap| Some((locator.location(gap.span)?, gap))).collect();
    located.sort_by(|(a, _), (b, _)| (&a.path, a.start).cmp(&(&b.path, b.start)));
    report.gaps.append(&mut located);
}

pub fn files_audited<'p>(project: &'p Project, shown: &FxHashSet<FileId>) -> impl Iterator<Item = &'p Arc<SourceFile>> {
    let lowered = lowered_files(project);
    let files = project.sources.iter().filter(|file| shown.contains(&file.id));
    files.filter(move |file| is_always_audited(file.kind) || lowered.contains(&file.id))
}

fn lowered_files(project: &Project) -> FxHashSet<FileId> {
    own_units(project).map(|unit| unit.file).collect()
}

/// All but those that are read only for the calls in them.
fn own_units(project: &Project) -> impl Iterator<Item = &Unit> {
    project.units.iter().map(|unit| &**unit).filter(|unit| !unit.is_evidence)
}

/// C and C++ files matter only when CUDA or Rust code refers to them.
fn is_always_audited(kind: FileKind) -> bool {
    kind.is_cuda() || kind == FileKind::Rust
}

pub fn broken_configuration(workspace: &Workspace, scope: &Scope, report: &mut Report) {
    for (folder, error) in &workspace.configuration.errors {
        let is_named = error.file.strip_prefix(&workspace.root).is_ok_and(|file| scope.names(file));
        let matters = folder.as_os_str().is_empty() || scope.overlaps(folder) || is_named;
        let list = if matters { &mut report.errors } else { &mut report.notes };
        list.push(error.describe(&workspace.overrides.cwd));
    }
}

fn stale_citations(workspace: &Workspace, scope: &Scope, report: &mut Report) {
    let mut folders: Vec<_> = workspace.settings_in(scope).iter().filter_map(|each| each.memory_dir.as_ref()).collect();
    folders.sort();
    folders.dedup();
    let contract = Selector::All.rules().filter(|rule| rule.sets.contains(&RuleSet::Contract));
    let pages: std::collections::BTreeSet<_> = contract.map(|rule| rule.memory).collect();
    for folder in folders {
        let shown = paths::shown(folder, &workspace.overrides.cwd);
        let missing = pages.iter().filter(|page| !folder.join(page).is_file());
        report.notes.extend(missing.map(|page| format!("stale citation: {page} is not in {shown}")));
    }
}

fn unreadable(workspace: &Workspace, scope: &Scope) -> impl Iterator<Item = Skipped> {
    workspace.tree.unreadable().map(|(path, kind, cause)| {
        let fatal = workspace.audits(path) && (scope.names(path) || scope.contains(path) && is_always_audited(kind));
        Skipped {
            path: workspace.shown(path),
            reason: format!("could not be audited: {cause}"),
            fatal,
            is_in_scope: fatal,
        }
    })
}

/// What a package depends on, and its build script, may be in the part that was lost.
fn broken_manifests(workspace: &Workspace, scope: &Scope) -> impl Iterator<Item = Skipped> {
    workspace.manifests.broken.iter().map(|(path, damage)| {
        let reason = match damage {
            Damage::Unreadable(cause) => format!("could not be read: {cause}"),
            Damage::Syntax { line } => reason(FlawKind::Syntax, *line),
        };
        let is_in_scope = scope.contains(path);
        Skipped { path: workspace.shown(path), reason, fatal: is_in_scope && workspace.overrides.strict, is_in_scope }
    })
}

/// Parses the bodies that no rule needed, in the files whose every flaw is to be told.
pub fn parse_named(workspace: &Workspace, project: &Project, scope: &Scope) {
    let strict = workspace.overrides.strict;
    let is_read_in_full = |path: &Path| if strict { scope.contains(path) } else { scope.names(path) };
    let in_full = |unit: &&Unit| project.sources.get(unit.file).is_some_and(|file| is_read_in_full(&file.path));
    let units: Vec<_> = own_units(project).filter(in_full).collect();
    units.par_iter().flat_map(|unit| &unit.items).for_each(|item| {
        contained(|| item.function()?.body.as_ref().map(|body| body.get()));
    });
}

fn flawed(workspace: &Workspace, project: &Project, scope: &Scope) -> Vec<Skipped> {
    // For each file, the first refusal if there is one, or else the first syntax error.
    let mut worst = BTreeMap::new();
    for flaw in own_units(project).flat_map(Unit::flaws_seen).filter(|flaw| flaw.kind != FlawKind::Unfinished) {
        let rank = (flaw.kind == FlawKind::Syntax, flaw.span.start);
        let kept = worst.entry(flaw.span.file).or_insert((rank, flaw.kind));
        if rank < kept.0 {
            *kept = (rank, flaw.kind);
        }
    }
    let skipped = worst.into_iter().filter_map(|(file, ((is_syntax, offset), kind))| {
        let file = project.sources.get(file)?;
        let is_in_scope = scope.contains(&file.path) && workspace.audits(&file.path);
        let fatal = is_in_scope && (workspace.overrides.strict || !is_syntax);
        Some(Skipped { path: workspace.shown(&file.path), reason: reason(kind, file.line(offset)), fatal, is_in_scope })
    });
    skipped.collect()
}

fn reason(kind: FlawKind, line: u32) -> String {
    match kind {
        FlawKind::Syntax | FlawKind::Unfinished => format!("only partly parsed: syntax error at line {line}"),
        FlawKind::Nesting => {
            format!("could not be audited: nesting at line {line} is past the limit of {MAX_NESTING} levels")
        }
        FlawKind::MacroBudget(tokens) => {
            format!("could not be audited: macro expansion at line {line} is past the limit of {tokens} tokens")
        }
        FlawKind::Internal => format!("could not be audited: foxaudit failed at line {line}, which is a bug"),
    }
}
