//! Audits a change. A changed alias or a deleted kernel breaks code whose finding need not point at it.

use super::check::Extent;
use super::{Audit, Scope, Workspace, hide_known};
use crate::model::{Finding, Name, Report, Role};
use crate::source::paths;
use crate::source::snapshot::Snapshot;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// Paths are relative to the root.
pub struct Change {
    before: Workspace,
    /// The paths that were given.
    asked: Scope,
    /// The inputs that differ, deleted ones too.
    differing: Scope,
}

impl Change {
    /// From `before` to what `workspace` has read. `None` if no input of the audit differs.
    pub fn between(before: Snapshot, workspace: &Workspace, asked: Scope) -> Option<Change> {
        let before = workspace.at(before, &asked);
        let inputs: BTreeSet<_> = workspace.inputs().chain(before.inputs()).collect();
        let inputs = inputs.iter().map(|input| paths::relative(input, &workspace.root));
        let newly_broken = workspace.configuration.errors.iter().filter(|it| !before.configuration.errors.contains(it));
        let newly_broken = newly_broken.map(|(_, error)| paths::relative(&error.file, &workspace.root));
        let differing: Scope = inputs.filter(|path| differs(path, &before, workspace)).chain(newly_broken).collect();
        (!differing.is_empty()).then_some(Change { before, asked, differing })
    }

    /// The changed files under the given paths that can have findings.
    pub fn files(&self, workspace: &Workspace) -> Vec<PathBuf> {
        let is_wanted = |path: &&Path| self.asked.contains(path) && workspace.audits(path);
        self.differing.paths().filter(is_wanted).map(Path::to_owned).collect()
    }

    /// The findings that touch `changed`, and those elsewhere that were not there before or were less grave.
    ///
    /// The earlier version is audited as an edit of this one, and only by the rules that have found something elsewhere.
    pub fn audit(mut self, workspace: &mut Workspace, changed: &Scope, report: &mut Report) -> Audit {
        let former_kernels = kernels(&mut self.before);
        workspace.take_results(&mut self.before);
        workspace.removed_kernels = &former_kernels - &kernels(workspace);
        (workspace.is_last_run, self.before.is_last_run) = (false, false);
        let mut audit = Audit::of(workspace, changed, Extent::Project, report);

        let mut elsewhere: Vec<_> = audit.findings.extract_if(.., |finding| !changed.touches(finding)).collect();
        let is_cause_asked = self.differing.paths().any(|path| self.asked.contains(path));
        elsewhere.retain(|finding| self.asked.touches(finding) || is_cause_asked && !self.differing.touches(finding));
        let mut unexcused = elsewhere.clone();
        hide_known(workspace, &Scope::default(), &mut unexcused, &mut Report::default());
        let rules: BTreeSet<_> = unexcused.iter().map(|finding| finding.rule.code).collect();
        if !rules.is_empty() {
            self.before.take_results(workspace);
            let earlier = Audit::of(&mut self.before, &Scope::default(), Extent::Rules(&rules), &mut Report::default());
            elsewhere.retain(|finding| rules.contains(finding.rule.code));
            audit.findings.extend(new_among(elsewhere, &earlier.findings));
        }
        // The process is about to end.
        std::mem::forget(self);
        audit
    }
}

fn differs(path: &Path, before: &Workspace, after: &Workspace) -> bool {
    let full = after.root.join(path);
    match (before.tree.standing(path), after.tree.standing(path)) {
        (None, None) => before.snapshot.text(&full).ok() != after.snapshot.text(&full).ok(),
        (then, now) => {
            then != now || before.tree.get(path).map(|it| &it.text) != after.tree.get(path).map(|it| &it.text)
        }
    }
}

/// Of several equal findings none can be told to be the new one, so all of them count if their number grows.
fn new_among(mut findings: Vec<Finding>, old: &[Finding]) -> Vec<Finding> {
    let old: FxHashMap<_, _> = old.iter().map(|finding| (&finding.fingerprint, &finding.gravity)).collect();
    let is_new = |it: &&Finding| !old.get(&it.fingerprint).is_some_and(|gravity| gravity.covers(&it.gravity));
    let new: FxHashSet<_> = findings.iter().filter(is_new).map(|finding| finding.identity.clone()).collect();
    findings.retain(|finding| new.contains(&finding.identity));
    findings
}

fn kernels(workspace: &mut Workspace) -> FxHashSet<Name> {
    let project = workspace.project();
    let functions = project.items().filter_map(|(_, item)| Some((item, item.function()?)));
    let kernels = functions.filter(|(_, function)| function.role == Role::Kernel && function.body.is_some());
    kernels.map(|(item, _)| item.name.clone()).collect()
}
