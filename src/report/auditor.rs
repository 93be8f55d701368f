//! The default format: a numbered review.

use super::text::{Palette, from_cwd, inert, severity_name};
use crate::model::{Finding, Report};

pub fn render(report: &Report, palette: Palette) -> String {
    render_within(report, palette, usize::MAX)
}

/// Leaves out the last findings, and says so, if the text would be longer than `most` bytes.
pub fn render_within(report: &Report, palette: Palette, most: usize) -> String {
    let reviewed = report.reviewed.join(" ");
    let mut text = format!("[gpu-contract-auditor] reviewed: {}\n\n", inert(&reviewed));
    text += &format!("Findings: {}\n", report.findings.len());
    let clean: Vec<_> = report.clean().map(|rule| rule.name).collect();
    let clean = if clean.is_empty() { "none".to_owned() } else { clean.join(", ") };
    let last_line = format!("Pearls considered, no violation: {clean}\n");
    let left_out = |count: usize| format!("... and {count} more; run foxaudit on the file to see them all.\n\n");

    let room = most.saturating_sub(last_line.len() + left_out(report.findings.len()).len());
    for (index, finding) in report.findings.iter().enumerate() {
        let entry = entry(index + 1, finding, palette);
        if text.len() + entry.len() > room {
            text += &left_out(report.findings.len() - index);
            break;
        }
        text += &entry;
    }
    if report.findings.is_empty() {
        text.push('\n');
    }
    text + &last_line
}

fn entry(number: usize, finding: &Finding, palette: Palette) -> String {
    format!(
        "{number}. {} {} — {}:{}\n   What: {}\n   Memory: {}\n   Fix: {}\n\n",
        palette.severity(finding.severity, &format!("[{}]", severity_name(finding.severity))),
        palette.bold(finding.rule.name),
        inert(&finding.location.path),
        finding.location.start.line,
        inert(&from_cwd(finding, &finding.what)),
        inert(&finding.memory),
        inert(&from_cwd(finding, &finding.fix)),
    )
}
