//! GitLab's Code Quality report.

use super::text;
use crate::model::{Finding, Report, Severity};
use serde_json::{Value, json};

pub fn render(report: &Report) -> String {
    text::json(&text::Array(report.findings.iter().map(issue)))
}

fn issue(finding: &Finding) -> Value {
    let severity = match finding.severity {
        Severity::Blocker => "blocker",
        Severity::High => "major",
        Severity::Low => "minor",
    };
    json!({
        "description": text::from_repository(finding, &format!("{} {}", finding.what, finding.fix)),
        "check_name": finding.rule.name,
        "fingerprint": finding.fingerprint,
        "severity": severity,
        "location": {
            "path": finding.location.repository_path,
            "lines": { "begin": finding.location.start.line },
        },
    })
}
