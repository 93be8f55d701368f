//! What an audit would read, and under which settings.

use super::request::{Request, Target};
use super::trouble;
use crate::model::Report;
use crate::source::paths;

/// The files under the request's paths that would be audited, as reports spell them.
pub fn files(request: &Request) -> (Vec<String>, Report) {
    let (mut files, mut report) = (Vec::new(), Report::default());
    for Target { mut workspace, scope, .. } in request.open(&mut report) {
        let project = workspace.project();
        trouble::add(&workspace, &project, &scope, &mut report);
        let shown = scope.files(&project.sources);
        let audited = trouble::files_audited(&project, &shown).filter(|file| workspace.audits(&file.path));
        files.extend(audited.map(|file| workspace.shown(&file.path)));
        report.inputs.extend(workspace.inputs());
    }
    report.coverage.files = files.len();
    request.require_something(&mut report);
    files.sort();
    (files, report)
}

/// The settings of one or more files.
pub struct ShownSettings {
    /// These are as reports spell them.
    pub root: String,
    /// The configuration file, after those that it extends.
    pub origins: Vec<String>,
    pub toml: String,
}

/// All that govern any of the request's paths.
pub fn settings(request: &Request) -> (Vec<ShownSettings>, Report) {
    let (mut all, mut report) = (Vec::new(), Report::default());
    let shown = |path: &std::path::Path| paths::shown(path, &request.overrides.cwd);
    for Target { workspace, scope, .. } in request.open(&mut report) {
        trouble::broken_configuration(&workspace, &scope, &mut report);
        all.extend(workspace.settings_in(&scope).into_iter().map(|settings| ShownSettings {
            root: shown(&workspace.root),
            origins: settings.origins.iter().map(|origin| shown(&origin.path)).collect(),
            toml: settings.to_toml(&workspace.root, &request.overrides.exclude),
        }));
        report.inputs.extend(workspace.inputs());
    }
    (all, report)
}
