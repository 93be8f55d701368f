//! Gives a violation its lines, its settings and its identity.

use super::Workspace;
use super::gravity::Routes;
use super::identity::Identities;
use crate::model::{FileId, Finding, Location, Project, RuleInfo, Span, Violation};

pub struct Locator<'a> {
    workspace: &'a Workspace,
    project: &'a Project,
    identities: Identities<'a>,
    routes: Routes,
}

impl<'a> Locator<'a> {
    pub fn new(workspace: &'a Workspace, project: &'a Project) -> Self {
        Locator { workspace, project, identities: Identities::new(project), routes: Routes::default() }
    }

    /// To be given each rule's violations before they are merged.
    pub fn count_routes(&mut self, violations: &[Violation]) {
        self.routes = Routes::of(violations);
    }

    /// Whether the settings want findings of `rule` in `file`.
    pub fn applies(&self, rule: &RuleInfo, file: FileId) -> bool {
        self.project.sources.get(file).is_some_and(|file| {
            self.workspace.configuration.governing(&file.path).applies(rule, &self.workspace.root.join(&file.path))
        })
    }

    pub fn location(&self, span: Span) -> Option<Location> {
        let file = self.project.sources.get(span.file)?;
        let start = file.text.floor_char_boundary(span.start as usize);
        let span = Span::new(span.file, start..file.text.ceil_char_boundary(span.end as usize).max(start));
        Some(Location {
            root: self.workspace.root.clone(),
            file: file.clone(),
            path: self.workspace.shown(&file.path),
            span,
            start: file.position(span.start),
            end: file.position(span.end),
        })
    }

    /// A rule's violations must come in the order of their spans, since equal ones are numbered.
    pub fn finding(&mut self, rule: &'static RuleInfo, violation: Violation) -> Option<Finding> {
        let location = self.location(violation.span)?;
        let settings = self.workspace.configuration.governing(&location.file.path);
        let severity = settings.severity(rule).or(violation.severity).unwrap_or(rule.severity);
        let (identity, fingerprint) = self.identities.next(rule, &location);
        let gravity = self.routes.gravity(rule, &violation, severity);
        let related = violation.related.into_iter();
        Some(Finding {
            rule,
            severity,
            fails: settings.fails_on(severity),
            location,
            what: violation.what,
            fix: violation.fix,
            memory: violation.memory.unwrap_or_else(|| rule.memory.to_owned()),
            symbols: violation.symbols,
            related: related.filter_map(|related| Some((self.location(related.span)?, related.message))).collect(),
            identity,
            gravity,
            fingerprint,
        })
    }
}
