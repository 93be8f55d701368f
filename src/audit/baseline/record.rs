//! Writes a baseline. An old entry goes only when the audit has shown that its finding is gone.

use super::file::{self, BaselineError, Counts, Entry};
use super::home::Home;
use super::known::Known;
use super::sight::Sight;
use crate::audit::{Scope, Workspace};
use crate::model::{Finding, Report};
use crate::source::snapshot::Snapshot;
use crate::source::{paths, write};
use rustc_hash::FxHashSet;
use std::path::Path;

const UNVERIFIED_LAUNCH: &str = "FX903";

/// One project, and what was found in a part of it.
pub struct Audited {
    pub workspace: Workspace,
    pub scope: Scope,
    pub findings: Vec<Finding>,
}

/// Once the baseline at `path` is written, it hides every finding of a run that had all its files.
pub fn record(path: &Path, cwd: &Path, projects: &mut [Audited], report: &mut Report) {
    let shown = paths::shown(path, cwd);
    if !report.errors.is_empty() {
        return report.errors.push(format!("{shown}: the baseline was not written, because of the errors above"));
    }
    let left_out: usize = projects.iter_mut().map(|project| drop_unsure_launches(project, report)).sum();
    if left_out > 0 {
        report
            .notes
            .push(format!("{shown}: no unverified launch was added, since a source is unreadable or not checked out"));
    }
    match update(path, projects, report) {
        Ok(total) => {
            report.notes.push(format!("{shown}: wrote the baseline, which holds {total} in all"));
            report.baselined = projects.iter_mut().map(|project| std::mem::take(&mut project.findings).len()).sum();
        }
        Err(error) => report.errors.push(format!("{shown}: {error}")),
    }
}

/// Recording these would excuse, for good, launches that a whole checkout lets be checked. Gives their number.
fn drop_unsure_launches(project: &mut Audited, report: &Report) -> usize {
    let is_unverified = |finding: &Finding| finding.rule.code == UNVERIFIED_LAUNCH;
    let is_unsure = project.findings.iter().any(is_unverified)
        && Sight::new(&project.workspace, &project.scope, report).misses_a_file();
    project.findings.extract_if(.., |finding| is_unsure && is_unverified(finding)).count()
}

/// Reads the old file only now, under the lock, so that what another run has just written stays.
fn update(path: &Path, projects: &[Audited], report: &Report) -> Result<u64, BaselineError> {
    let _lock = write::lock(path)?;
    let is_blank = path.metadata().map_or(true, |metadata| metadata.is_file() && metadata.len() == 0);
    let mut counts = if is_blank { Counts::new() } else { file::read(path, &Snapshot::default())? };
    projects.iter().for_each(|project| forget_sought(&mut counts, path, project, report));
    for Audited { workspace, findings, .. } in projects {
        let home = Home::new(path, &workspace.root);
        for finding in Known::new(&counts, &home, |entry| home.owns(entry)).unexcused(findings.clone()) {
            let count = counts.entry(home.entry(&finding)).or_default();
            *count = count.saturating_add(1);
        }
    }
    write::whole(path, &file::render(&counts)?)?;
    Ok(counts.values().map(|&count| u64::from(count)).sum())
}

fn forget_sought(counts: &mut Counts, path: &Path, project: &Audited, report: &Report) {
    let (home, sight) =
        (Home::new(path, &project.workspace.root), Sight::new(&project.workspace, &project.scope, report));
    let found: FxHashSet<_> = project.findings.iter().map(|finding| &finding.identity).collect();
    let was_sought = |entry: &Entry| {
        let identity = home.identity(entry);
        if found.contains(&identity) {
            // Version 1 does not say whose an entry is, so it is taken for this project's only where it matches.
            (home.owns(entry) || entry.gravity.is_none()) && sight.looked_for(&identity)
        } else {
            home.owns(entry) && sight.would_find(&identity)
        }
    };
    counts.retain(|entry, _| !was_sought(entry));
}
