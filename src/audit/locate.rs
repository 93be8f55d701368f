//! Gives a violation its lines, its settings and its identity.

use super::Workspace;
use super::gravity::Routes;
use super::identity::Identities;
use crate::model::{Edit, FileId, Finding, Location, Project, RuleInfo, Severity, Site, SourceFile, Span, Violation};
use crate::source::{original, paths, root};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::RefCell;
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

pub struct Locator<'a> {
    workspace: &'a Workspace,
    project: &'a Project,
    repository: &'a Path,
    identities: Identities<'a>,
    /// The files that are read only for the calls in them.
    evidence: FxHashSet<FileId>,
    routes: Routes,
    line_ends: FxHashMap<FileId, &'static str>,
    /// Each file's path as it is shown, and from the top of its repository.
    paths: RefCell<FxHashMap<OsString, (String, String)>>,
}

impl<'a> Locator<'a> {
    pub fn new(workspace: &'a Workspace, project: &'a Project) -> Self {
        let repository = root::git_top_level(&workspace.root).unwrap_or(&workspace.root);
        Locator {
            workspace,
            project,
            repository,
            identities: Identities::new(project),
            evidence: project.units.iter().filter(|unit| unit.is_evidence).map(|unit| unit.file).collect(),
            routes: Routes::default(),
            line_ends: FxHashMap::default(),
            paths: RefCell::default(),
        }
    }

    /// To be given each rule's violations before they are merged.
    pub fn count_routes(&mut self, violations: &[Violation]) {
        self.routes = Routes::of(violations);
    }

    /// False for a file that is only evidence.
    pub fn audits(&self, file: FileId) -> bool {
        !self.evidence.contains(&file)
            && self.project.sources.get(file).is_some_and(|file| self.workspace.audits(&file.path))
    }

    /// Whether the settings want findings of `rule` in `file`.
    pub fn applies(&self, rule: &RuleInfo, file: FileId) -> bool {
        self.project.sources.get(file).filter(|_| self.audits(file)).is_some_and(|file| {
            self.workspace.configuration.governing(&file.path).applies(rule, &self.workspace.root.join(&file.path))
        })
    }

    pub fn severity(&self, rule: &RuleInfo, violation: &Violation) -> Severity {
        let file = self.project.sources.get(violation.span.file);
        file.map_or(rule.severity, |file| self.severity_in(file, rule, violation))
    }

    pub fn location(&self, span: Span) -> Option<Location> {
        Some(self.location_in(self.project.sources.get(span.file)?, span))
    }

    /// The path and the name of the item that holds each of the `sites` that was not checked.
    pub fn unchecked_items(&mut self, sites: &[Site]) -> Vec<(String, String)> {
        let unchecked = sites.iter().filter(|site| site.unchecked.is_some());
        unchecked.filter_map(|site| Some((self.location(site.span)?.path, self.identities.item(site.span)))).collect()
    }

    /// A rule's violations must come in the order of their spans, since equal ones are numbered.
    pub fn finding(&mut self, rule: &'static RuleInfo, violation: Violation) -> Option<Finding> {
        Some(self.finding_in(self.project.sources.get(violation.span.file)?, rule, violation))
    }

    /// The same in a file that need not be one of the project's sources.
    pub fn finding_in(&mut self, file: &Arc<SourceFile>, rule: &'static RuleInfo, violation: Violation) -> Finding {
        let location = self.location_in(file, violation.span);
        let severity = self.severity_in(file, rule, &violation);
        let (identity, fingerprint) = self.identities.next(rule, &location);
        let gravity = self.routes.gravity(&violation, severity);
        let edits = self.edits(violation.edits).unwrap_or_default();
        let related = violation.related.into_iter();
        Finding {
            rule,
            severity,
            fails: self.workspace.configuration.governing(&file.path).fails_on(severity),
            location,
            what: violation.what,
            fix: violation.fix,
            memory: violation.memory.unwrap_or_else(|| rule.memory.to_owned()),
            symbols: violation.symbols,
            related: related.filter_map(|related| Some((self.location(related.span)?, related.message))).collect(),
            edits,
            identity,
            gravity,
            fingerprint,
        }
    }

    /// `None` unless all of them can be made: a file that is only evidence is not the project's to change.
    fn edits(&mut self, mut edits: Vec<Edit>) -> Option<Vec<(Location, String)>> {
        edits.sort_by_key(|edit| edit.span);
        let overlap = |pair: &[Edit]| pair[0].span.file == pair[1].span.file && pair[0].span.end > pair[1].span.start;
        if edits.windows(2).any(overlap) {
            return None;
        }
        let locate = |Edit { span, mut text }: Edit| {
            let location = self.location(span).filter(|_| self.audits(span.file))?;
            if text.contains('\n') {
                let line_end =
                    self.line_ends.entry(span.file).or_insert_with(|| original::line_end(&location.absolute()));
                text = text.replace('\n', line_end);
            }
            Some((location, text))
        };
        edits.into_iter().map(locate).collect()
    }

    fn severity_in(&self, file: &SourceFile, rule: &RuleInfo, violation: &Violation) -> Severity {
        self.workspace
            .configuration
            .governing(&file.path)
            .severity(rule)
            .or(violation.severity)
            .unwrap_or(rule.severity)
    }

    fn location_in(&self, file: &Arc<SourceFile>, span: Span) -> Location {
        let start = file.text.floor_char_boundary(span.start as usize);
        let span = Span::new(span.file, start..file.text.ceil_char_boundary(span.end as usize).max(start));
        let spell =
            || (self.workspace.shown(&file.path), paths::shown(&self.workspace.root.join(&file.path), self.repository));
        let (path, repository_path) =
            self.paths.borrow_mut().entry(file.path.clone().into()).or_insert_with(spell).clone();
        Location {
            root: self.workspace.root.clone(),
            file: file.clone(),
            path,
            repository_path,
            span,
            start: file.position(span.start),
            end: file.position(span.end),
        }
    }
}
