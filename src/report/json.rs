//! The whole report, for programs.

use super::text::{self, from_cwd, severity_name};
use crate::model::{Coverage, Finding, Report};
use serde::Serialize;

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    findings: Vec<Entry<'a>>,
    skipped: Vec<Skipped<'a>>,
    gaps: Vec<Gap<'a>>,
    coverage: Coverage,
}

#[derive(Serialize)]
struct Entry<'a> {
    code: &'a str,
    rule: &'a str,
    severity: &'a str,
    path: &'a str,
    line: u32,
    column: u32,
    end_line: u32,
    end_column: u32,
    symbols: Vec<&'a str>,
    what: String,
    memory: &'a str,
    fix: String,
    fingerprint: &'a str,
    related: Vec<Related<'a>>,
    edits: Vec<Edit<'a>>,
}

#[derive(Serialize)]
struct Edit<'a> {
    path: &'a str,
    line: u32,
    column: u32,
    end_line: u32,
    end_column: u32,
    text: &'a str,
}

#[derive(Serialize)]
struct Related<'a> {
    path: &'a str,
    line: u32,
    column: u32,
    message: &'a str,
}

#[derive(Serialize)]
struct Skipped<'a> {
    path: &'a str,
    reason: &'a str,
}

#[derive(Serialize)]
struct Gap<'a> {
    path: &'a str,
    line: u32,
    column: u32,
    limit: &'a str,
    cause: &'a str,
}

pub fn render(report: &Report) -> String {
    text::json(&Document {
        version: 1,
        findings: report.findings.iter().map(entry).collect(),
        skipped: report.skipped.iter().map(|file| Skipped { path: &file.path, reason: &file.reason }).collect(),
        gaps: report
            .gaps
            .iter()
            .map(|(at, gap)| Gap {
                path: &at.path,
                line: at.start.line,
                column: at.start.column,
                limit: gap.limit,
                cause: &gap.cause,
            })
            .collect(),
        coverage: report.coverage,
    })
}

fn entry(finding: &Finding) -> Entry<'_> {
    let related = finding.related.iter();
    Entry {
        code: finding.rule.code,
        rule: finding.rule.name,
        severity: severity_name(finding.severity),
        path: &finding.location.path,
        line: finding.location.start.line,
        column: finding.location.start.column,
        end_line: finding.location.end.line,
        end_column: finding.location.end.column,
        symbols: finding.symbols.iter().map(|symbol| symbol.as_str()).collect(),
        what: from_cwd(finding, &finding.what),
        memory: &finding.memory,
        fix: from_cwd(finding, &finding.fix),
        fingerprint: &finding.fingerprint,
        edits: finding
            .edits
            .iter()
            .map(|(at, text)| Edit {
                path: &at.path,
                line: at.start.line,
                column: at.start.column,
                end_line: at.end.line,
                end_column: at.end.column,
                text,
            })
            .collect(),
        related: related
            .map(|(at, message)| Related { path: &at.path, line: at.start.line, column: at.start.column, message })
            .collect(),
    }
}
