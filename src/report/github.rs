//! Workflow commands that GitHub Actions turns into annotations.

use super::text::{from_repository, is_active, level};
use crate::model::{Finding, Location, Report, Severity};

pub fn render(report: &Report) -> String {
    report.findings.iter().map(annotation).collect()
}

fn annotation(finding: &Finding) -> String {
    let Finding { rule, what, fix, memory, .. } = finding;
    let Location { repository_path: path, start, end, .. } = &finding.location;
    let command = if finding.severity == Severity::Low { "notice" } else { level(finding.severity) };
    let [what, fix] = [what, fix].map(|sentence| from_repository(finding, sentence));
    let columns = match start.line == end.line {
        true => format!(",col={},endColumn={}", start.column, end.column),
        false => String::new(),
    };
    // Only the first few annotations are shown in place, so the log must say where each one is.
    let message = format!("{path}:{}:{}: {what}\nFix: {fix}\nMemory: {memory}", start.line, start.column);
    format!(
        "::{command} file={},line={},endLine={}{columns},title={} {}::{}\n",
        data(path).replace(':', "%3A").replace(',', "%2C"),
        start.line,
        end.line,
        rule.code,
        rule.name,
        data(&message),
    )
}

fn data(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '%' => escaped += "%25",
            '\r' => escaped += "%0D",
            '\n' => escaped += "%0A",
            _ if is_active(c) => escaped.extend(c.escape_default()),
            _ => escaped.push(c),
        }
    }
    escaped
}
