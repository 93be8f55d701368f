//! One file a format. Each makes text of a report; none writes it anywhere.

pub mod auditor;
mod concise;
mod github;
mod gitlab;
mod json;
mod line_hash;
pub mod map;
pub mod notes;
pub mod patch;
mod pretty;
mod sarif;
pub mod statistics;
pub mod table;
pub mod text;

use crate::model::Report;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// The numbered review, with a citation and a fix for each finding
    #[default]
    Auditor,
    /// Source excerpts, with both ends of a finding that crosses files
    Pretty,
    /// One line a finding, as compilers write them
    Concise,
    /// Findings, skipped files and coverage
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// Annotations for GitHub Actions
    Github,
    /// A GitLab Code Quality report
    Gitlab,
}

impl Format {
    pub fn render(self, report: &Report, palette: text::Palette) -> String {
        match self {
            Format::Auditor => auditor::render(report, palette),
            Format::Pretty => pretty::render(report, palette),
            Format::Concise => concise::render(report, palette),
            Format::Json => json::render(report),
            Format::Sarif => sarif::render(report),
            Format::Github => github::render(report),
            Format::Gitlab => gitlab::render(report),
        }
    }
}
