//! A project that has a document open, with its current findings.

use super::edit::Edit;
use crate::audit::{Audit, Scope, Workspace, hide_known};
use crate::config::Overrides;
use crate::model::{Effort, Finding, Interrupt, Project, Report};
use crate::source::read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Up to this much source, an exact answer to every keystroke is quick enough.
const MOST_BYTES_WITHOUT_DRAFTS: usize = 256 << 10;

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

    /// Findings move with the text. `path` is relative to the root.
    pub fn set_text(&mut self, path: &Path, text: &str) -> Option<Edit> {
        let old = self.workspace.tree.get(path).cloned();
        self.workspace.overlay(path, read::stream(text.as_bytes()));
        let (old, new) = (old?, self.workspace.tree.get(path)?.clone());
        let edit = (!Arc::ptr_eq(&old, &new)).then(|| Edit::between(old, new))?;
        for Finding { location, related, .. } in &mut self.findings {
            related.iter_mut().map(|(place, _)| place).chain([location]).for_each(|place| edit.carry(place));
        }
        Some(edit)
    }

    pub fn audit_all(&mut self, interrupt: &Interrupt) {
        let project = self.workspace.project();
        self.audit(project, &Scope::whole(), Effort::Until(interrupt.clone()));
    }

    /// Renews the findings that touch the `edited` files, or a file that includes one.
    pub fn audit_edited(&mut self, edited: &[PathBuf]) {
        let project = self.workspace.project();
        let scope = self.with_includers(edited, &project);
        self.audit(project, &scope, Effort::Full);
    }

    /// The same for a keystroke. In a large project it renews only what can be had at once.
    pub fn draft(&mut self, edited: &[PathBuf], edit: Option<&Edit>) {
        let project = self.workspace.project();
        let is_large = project.sources.iter().map(|file| file.text.len()).sum::<usize>() > MOST_BYTES_WITHOUT_DRAFTS;
        let draft = || Effort::Draft { within: edit.and_then(|edit| edit.confines(&project)) };
        let effort = if is_large { draft() } else { Effort::Full };
        let scope = self.with_includers(edited, &project);
        self.audit(project, &scope, effort);
    }

    fn with_includers(&self, edited: &[PathBuf], project: &Project) -> Scope {
        let ids: Vec<_> = edited.iter().filter_map(|path| self.workspace.tree.get(path)).map(|file| file.id).collect();
        let includers = project.units.iter().filter(|unit| unit.includes.iter().any(|file| ids.contains(file)));
        let includers = includers.filter_map(|unit| Some(project.sources.get(unit.file)?.path.clone()));
        edited.iter().cloned().chain(includers).collect()
    }

    fn audit(&mut self, project: Project, scope: &Scope, effort: Effort) {
        let mut report = Report::default();
        let mut audit = Audit::of(&mut self.workspace, project, scope, effort.clone(), &mut report);
        if effort.is_interrupted() {
            return;
        }
        hide_known(&self.workspace, scope, &mut audit.findings, &mut report);
        self.findings.retain(|finding| !Audit::renews(finding, scope, &effort));
        self.findings.append(&mut audit.findings);
        self.report = report;
    }
}
