//! Audits a change. A changed header or a deleted kernel breaks code whose finding need not point at it.

use super::{Audit, Scope, Workspace};
use crate::model::{Finding, Name, Report, Role};
use crate::source::git::Changes;
use rustc_hash::FxHashSet;

/// The findings that touch the `changed` files, and those anywhere that were not there before.
pub fn audit(workspace: &mut Workspace, changed: &Scope, changes: &Changes, report: &mut Report) -> Audit {
    if changes.modified.is_empty() && changes.deleted.is_empty() {
        return Audit::now(workspace, changed, report);
    }
    let after = workspace.tree.clone();
    changes.added.iter().for_each(|path| workspace.tree.remove(path));
    for path in changes.modified.iter().filter(|path| after.contains(path)).chain(&changes.deleted) {
        workspace.overlay(path, changes.former(&workspace.root, path));
    }
    let former_kernels = kernels(workspace);
    let before = std::mem::replace(&mut workspace.tree, after);
    workspace.removed_kernels = &former_kernels - &kernels(workspace);

    let mut audit = Audit::now(workspace, changed, report);
    let mut elsewhere = everywhere(workspace);
    elsewhere.retain(|finding| !changed.touches(finding));
    if !elsewhere.is_empty() {
        workspace.tree = before;
        workspace.removed_kernels.clear();
        let old: FxHashSet<_> = everywhere(workspace).into_iter().map(|finding| finding.fingerprint).collect();
        audit.findings.extend(elsewhere.into_iter().filter(|finding| !old.contains(&finding.fingerprint)));
    }
    audit
}

fn everywhere(workspace: &mut Workspace) -> Vec<Finding> {
    Audit::now(workspace, &Scope::whole(), &mut Report::default()).findings
}

fn kernels(workspace: &mut Workspace) -> FxHashSet<Name> {
    let project = workspace.project();
    let functions = project.items().filter_map(|(_, item)| Some((item, item.function()?)));
    let kernels = functions.filter(|(_, function)| function.role == Role::Kernel && function.body.is_some());
    kernels.map(|(item, _)| item.name.clone()).collect()
}
