//! One line a finding, in the form that editors parse from gcc.

use super::text::{Palette, from_cwd, inert, leading_path, level};
use crate::model::{Finding, Position, Report};

pub fn render(report: &Report, palette: Palette) -> String {
    report.findings.iter().map(|finding| line(finding, palette)).collect()
}

fn line(finding: &Finding, palette: Palette) -> String {
    let Position { line, column } = finding.location.start;
    format!(
        "{}:{line}:{column}: {}: {} [{} {}]\n",
        leading_path(&finding.location.path),
        palette.severity(finding.severity, level(finding.severity)),
        inert(&from_cwd(finding, &finding.what)),
        finding.rule.code,
        finding.rule.name,
    )
}
