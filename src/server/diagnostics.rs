//! What the client has been told, and what it must be told next.

use super::project::OpenProject;
use super::uris::Uris;
use crate::config::ConfigError;
use crate::model::{Finding, Severity, tidy};
use lsp_server::{Message, Notification};
use lsp_types::notification::{self, PublishDiagnostics, ShowMessage};
use lsp_types::{
    Diagnostic, DiagnosticRelatedInformation, DiagnosticSeverity, MessageType, NumberOrString, Position,
    PublishDiagnosticsParams, Range,
};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

type ByFile = BTreeMap<PathBuf, Vec<Diagnostic>>;

#[derive(Default)]
pub struct Published {
    diagnostics: ByFile,
    errors: BTreeSet<String>,
}

impl Published {
    /// Publishes each file whose diagnostics have changed, and last the `edited` ones, whose client is waiting.
    pub fn update<'a>(
        &mut self,
        projects: impl Iterator<Item = &'a OpenProject> + Clone,
        edited: &BTreeSet<PathBuf>,
        version_of: impl Fn(&Path) -> Option<i32>,
        uris: &Uris,
    ) -> Vec<Message> {
        let errors: BTreeSet<_> = projects.clone().flat_map(|project| project.report.errors.clone()).collect();
        let new_errors = errors.difference(&self.errors).map(|error| message::<ShowMessage>(error));
        let mut messages: Vec<_> = new_errors.collect();

        let mut current = ByFile::new();
        projects.for_each(|project| collect(project, uris, &mut current));
        let known: BTreeSet<_> = current.keys().chain(self.diagnostics.keys()).collect();
        let changed = known.into_iter().filter(|path| current.get(*path) != self.diagnostics.get(*path));
        messages.extend(changed.filter(|path| !edited.contains(*path)).chain(edited).filter_map(|path| {
            let diagnostics = current.get(path).cloned().unwrap_or_default();
            let params = PublishDiagnosticsParams::new(uris.of(path)?, diagnostics, version_of(path));
            Some(notify::<PublishDiagnostics>(params))
        }));
        *self = Published { diagnostics: current, errors };
        messages
    }
}

/// A warning for the user to see, or for the log.
pub fn message<N: notification::Notification>(text: &str) -> Message {
    notify::<N>(serde_json::json!({ "type": MessageType::WARNING, "message": format!("foxaudit: {text}") }))
}

fn notify<N: notification::Notification>(params: impl serde::Serialize) -> Message {
    Notification::new(N::METHOD.to_owned(), params).into()
}

fn collect(project: &OpenProject, uris: &Uris, by_file: &mut ByFile) {
    let workspace = &project.workspace;
    let mut own = ByFile::new();
    for finding in &project.findings {
        own.entry(finding.location.absolute()).or_default().push(of_finding(finding, uris));
    }
    for (_, error) in &workspace.configuration.errors {
        own.entry(error.file.clone()).or_default().push(of_config_error(error));
    }
    // Half-typed code is normal here, but a file that was refused must not look clean.
    for refused in project.report.skipped.iter().filter(|file| file.fatal) {
        let path = tidy(&workspace.overrides.cwd.join(&refused.path));
        let message = format!("This file {}.", refused.reason);
        own.entry(path).or_default().push(diagnostic(Range::default(), DiagnosticSeverity::WARNING, message));
    }
    for diagnostics in own.values_mut() {
        diagnostics.sort_by(|a, b| (a.range.start, &a.message).cmp(&(b.range.start, &b.message)));
    }
    // Projects come outermost first, and the innermost has the last word on its files.
    by_file.retain(|path, _| !path.starts_with(&workspace.root));
    by_file.append(&mut own);
}

pub fn of_finding(finding: &Finding, uris: &Uris) -> Diagnostic {
    let Finding { rule, location, what, fix, memory, .. } = finding;
    let severity = match finding.severity {
        Severity::Blocker => DiagnosticSeverity::ERROR,
        Severity::High => DiagnosticSeverity::WARNING,
        Severity::Low => DiagnosticSeverity::INFORMATION,
    };
    let related = finding.related.iter().filter_map(|(location, message)| {
        Some(DiagnosticRelatedInformation { location: uris.location(location)?, message: message.clone() })
    });
    let message = format!("{what}\nFix: {fix}\nMemory: {memory} ({})", rule.name);
    Diagnostic {
        code: Some(NumberOrString::String(rule.code.to_owned())),
        related_information: Some(related.collect()),
        ..diagnostic(uris.range(location), severity, message)
    }
}

fn of_config_error(error: &ConfigError) -> Diagnostic {
    let line = error.position.map_or(0, |position| position.line - 1);
    let range = Range::new(Position::new(line, 0), Position::new(line + 1, 0));
    diagnostic(range, DiagnosticSeverity::ERROR, error.message.clone())
}

fn diagnostic(range: Range, severity: DiagnosticSeverity, message: String) -> Diagnostic {
    Diagnostic { range, severity: Some(severity), source: Some("foxaudit".to_owned()), message, ..Default::default() }
}
