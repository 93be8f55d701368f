//! Takes the findings that a baseline knows out of an audit.

use super::file;
use super::home::Home;
use super::known::Known;
use super::sight::Sight;
use crate::audit::{Scope, Workspace};
use crate::model::{Finding, Identity, Report};
use crate::source::paths;
use std::collections::BTreeMap;
use std::path::Path;

/// How many entries that no longer match are listed one by one.
const MOST_LISTED: usize = 10;

/// Each of one project's `findings` is held against the baseline of the settings that govern its file.
pub fn hide_known(workspace: &Workspace, scope: &Scope, findings: &mut Vec<Finding>, report: &mut Report) {
    let baseline_of = |path: &Path| workspace.configuration.governing(path).baseline.as_ref();
    // A change may touch nothing but the baseline.
    let in_scope = workspace.settings_in(&if scope.is_empty() { Scope::whole() } else { scope.clone() });
    let in_scope = in_scope.into_iter().filter_map(|settings| settings.baseline.as_ref());
    let mut by_baseline: BTreeMap<_, Vec<_>> = in_scope.map(|path| (path, Vec::new())).collect();
    for finding in std::mem::take(findings) {
        match baseline_of(&finding.location.file.path) {
            Some(path) => by_baseline.entry(path).or_default().push(finding),
            None => findings.push(finding),
        }
    }
    for (path, governed) in by_baseline {
        let shown = paths::shown(path, &workspace.overrides.cwd);
        let counts =
            file::read(path, &workspace.snapshot).map_err(|error| report.errors.push(format!("{shown}: {error}")));
        let mut known = Known::to_read(&counts.unwrap_or_default(), &Home::new(path, &workspace.root));
        known.follow_renames(&workspace.root, &governed);
        let count = governed.len();
        let mut new = known.unexcused(governed);
        report.baselined += count - new.len();
        findings.append(&mut new);

        let sight = Sight::new(workspace, scope, report);
        let is_stale = |entry: &&Identity| baseline_of(Path::new(&entry.path)) == Some(path) && sight.would_find(entry);
        let stale: Vec<_> = known.unspent().filter(is_stale).collect();
        note_stale(&shown, &stale, &mut report.notes);
    }
}

fn note_stale(baseline: &str, stale: &[&Identity], notes: &mut Vec<String>) {
    let entries = match stale.len() {
        0 => return,
        1 => "entry no longer matches",
        _ => "entries no longer match",
    };
    notes.push(format!("{baseline}: {} stale baseline {entries}; --write-baseline tidies up", stale.len()));
    for Identity { path, rule, text, .. } in stale.iter().take(MOST_LISTED) {
        notes.push(format!("{baseline}: stale: {rule} in {path}, at `{text}`"));
    }
}
