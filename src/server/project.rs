//! A project that has a document open, with its current findings.

use crate::audit::{Audit, Baselines, Scope, Workspace};
use crate::config::Overrides;
use crate::model::{Finding, Project, Report};
use crate::source::read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct OpenProject {
    pub workspace: Workspace,
    pub findings: Vec<Finding>,
    /// What the last audit had to say apart from findings.
    pub report: Report,
}

impl OpenProject {
    pub fn new(root: &Path, overrides: Arc<Overrides>) -> Self {
        let workspace = Workspace::new(root, overrides, Arc::default());
        OpenProject { workspace, findings: Vec::new(), report: Report::default() }
    }

    /// `path` is relative to the root.
    pub fn set_text(&mut self, path: &Path, text: &str) {
        self.workspace.overlay(path, read::stream(text.as_bytes()));
    }

    pub fn audit_all(&mut self) {
        let project = self.workspace.project();
        self.audit(project, &Scope::whole());
    }

    /// Renews the findings that touch the `edited` files, or a file that includes one.
    pub fn audit_edited(&mut self, edited: &[PathBuf]) {
        let project = self.workspace.project();
        let ids: Vec<_> = edited.iter().filter_map(|path| self.workspace.tree.get(path)).map(|file| file.id).collect();
        let includers = project.units.iter().filter(|unit| unit.includes.iter().any(|file| ids.contains(file)));
        let includers = includers.filter_map(|unit| Some(project.sources.get(unit.file)?.path.clone()));
        let scope = edited.iter().cloned().chain(includers).collect();
        self.audit(project, &scope);
    }

    fn audit(&mut self, project: Project, scope: &Scope) {
        self.report = Report::default();
        let mut audit = Audit::of(&self.workspace, project, scope, &mut self.report);
        let mut baselines = Baselines::new(None, &self.workspace.overrides.cwd);
        baselines.apply(&self.workspace, scope, &mut audit.findings, &mut self.report);
        self.findings.retain(|finding| !scope.touches(finding));
        self.findings.append(&mut audit.findings);
    }
}
