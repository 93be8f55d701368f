//! The pipeline: from the paths that were given to a report.

mod baseline;
mod check;
mod commit;
mod gravity;
mod identity;
mod idle;
mod locate;
mod map;
mod missing;
pub mod overview;
mod panics;
mod progress;
mod request;
mod scope;
mod suppress;
mod trouble;
mod workspace;

pub use baseline::{hide_known, is_baseline};
pub use check::Audit;
pub use map::add_to_map;
pub use panics::contained;
pub use progress::Progress;
pub use request::{Filter, Request};
pub use scope::Scope;
pub use suppress::can_be_suppressed;
pub use workspace::Workspace;

use crate::model::{Finding, Map, Report};
use baseline::Audited;
use request::Target;
use std::path::Path;

/// Audits each project that the request's paths lie in. `new_baseline` is written, then applied.
pub fn run(request: &Request, new_baseline: Option<&Path>) -> Report {
    let mut report = Report::default();
    let mut projects = Vec::new();
    for Target { mut workspace, scope, change } in request.open(&mut report) {
        let mut audit = match change {
            Some(change) => change.audit(&mut workspace, &scope, &mut report),
            None => Audit::now(&mut workspace, &scope, &mut report),
        };
        report.inputs.extend(workspace.inputs());
        report.violated.extend(audit.findings.iter().map(|finding| finding.rule.code));
        projects.push(Audited { workspace, scope, findings: std::mem::take(&mut audit.findings) });
        // The process is about to end, and freeing a project takes a good part of the time that building it did.
        std::mem::forget(audit);
    }
    request.require_something(&mut report);
    match new_baseline {
        Some(path) => baseline::record(path, &request.overrides.cwd, &mut projects, &mut report),
        None => projects
            .iter_mut()
            .for_each(|each| hide_known(&each.workspace, &each.scope, &mut each.findings, &mut report)),
    }
    projects.iter_mut().for_each(|project| report.findings.append(&mut project.findings));
    std::mem::forget(projects);
    report.rules.sort_by_key(|rule| rule.code);
    report.rules.dedup_by_key(|rule| rule.code);
    report.findings.sort_by_cached_key(Finding::order);
    report
}

/// The boundary under the request's paths, and a report that has everything but findings.
pub fn map(request: &Request) -> (Map, Report) {
    let (mut map, mut report) = (Map::default(), Report::default());
    for Target { mut workspace, scope, .. } in request.open(&mut report) {
        add_to_map(&mut workspace, &scope, &mut map, &mut report);
        report.inputs.extend(workspace.inputs());
        std::mem::forget(workspace);
    }
    request.require_something(&mut report);
    (map, report)
}
