//! What goes to stderr beside a report.

use super::text::{Palette, inert};
use crate::model::{Coverage, Report, Severity, counted};

/// What a reader should know before taking the report for the whole truth.
pub fn notes(report: &Report, palette: Palette) -> String {
    let hidden = [(report.suppressed, "suppressions"), (report.baselined, "the baseline")];
    let hidden = hidden.into_iter().filter(|(count, _)| *count > 0);
    let hidden = hidden.map(|(count, by)| format!("{} hidden by {by}", counted(count, "finding")));
    let gaps =
        report.gaps.iter().map(|(at, gap)| format!("{}:{}: not fully analysed: {}", at.path, at.start.line, gap.cause));
    let lines = skipped(report, false).chain(gaps).chain(report.notes.iter().cloned()).chain(hidden);
    lines.map(|line| note(&line, palette)).collect()
}

fn note(message: &str, palette: Palette) -> String {
    format!("{} {}\n", palette.severity(Severity::Low, "note:"), inert(message))
}

/// Why the audit is incomplete, if it is.
pub fn errors(report: &Report, palette: Palette) -> String {
    skipped(report, true).chain(report.errors.iter().cloned()).map(|line| error(&line, palette)).collect()
}

pub fn error(message: &str, palette: Palette) -> String {
    format!("{} {}\n", palette.severity(Severity::Blocker, "error:"), inert(message))
}

fn skipped(report: &Report, fatal: bool) -> impl Iterator<Item = String> {
    let files = report.skipped.iter().filter(move |file| file.fatal == fatal);
    files.map(|file| format!("{}: {}", file.path, file.reason))
}

/// How much was checked.
pub fn coverage(coverage: &Coverage, palette: Palette) -> String {
    let Coverage { files, kernels_tried, kernels_analysed, launches, launches_checked, ffi, ffi_checked, .. } =
        *coverage;
    let is_partial = launches_checked < launches || ffi_checked < ffi || kernels_analysed < kernels_tried;
    let hint = if is_partial { "; `foxaudit map` explains the rest" } else { "" };
    let files = counted(files, "file");
    let kernels = match kernels_tried {
        0 => String::new(),
        _ => format!(", and analysed {kernels_analysed} of {}", counted(kernels_tried, "kernel")),
    };
    let line = format!(
        "checked {launches_checked} of {launches} launches and {ffi_checked} of {ffi} FFI declarations \
         in {files}{kernels}{hint}"
    );
    note(&line, palette)
}
