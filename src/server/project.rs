//! A project that has a document open, with its current findings.

use std::path::Path;
use std::sync::Arc;

use crate::audit::{Audit, Scope, Workspace, hide_known};
use crate::config::Overrides;
use crate::model::{Finding, Report};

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

    pub fn audit(&mut self) {
        self.report = Report::default();
        self.findings = Audit::now(&mut self.workspace, &Scope::whole(), &mut self.report).findings;
        hide_known(&self.workspace, &Scope::whole(), &mut self.findings, &mut self.report);
    }
}
