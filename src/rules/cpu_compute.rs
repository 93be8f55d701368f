use super::prelude::*;
use crate::analysis::facts::taint::{Destination, RoundTrip};

pub const RULE: Rule = rule! {
    code: "FX010",
    name: "cpu-compute",
    sets: [Contract],
    severity: High,
    memory: "feedback_cpu_is_read_only.md",
    summary: "Host arithmetic on device data that drives the GPU",
};

const COLD_PAGE: &str = "pearl_cold_path_no_exception_to_gpu_drives.md";

fn check(analysis: &Analysis) -> Vec<Violation> {
    analysis.round_trips.all().iter().map(|trip| violation(analysis, trip)).collect()
}

fn violation(analysis: &Analysis, trip: &RoundTrip) -> Violation {
    let sources = analysis.project.sources;
    let (computation, read) = (quote(sources, trip.computation), quote(sources, trip.read));
    let end = sources.locate(trip.destination_span);
    let (outcome, label) = match trip.destination {
        Destination::Upload => ("is uploaded", "the result is uploaded here"),
        Destination::MappedWrite => ("is written to mapped memory", "the result is written to mapped memory here"),
        Destination::KernelArgument => ("is a kernel's argument", "the result is passed to a kernel here"),
        Destination::Launch => ("decides whether a kernel is launched", "the result decides whether this runs"),
    };
    let is_cold =
        [trip.computation, trip.destination_span].into_iter().any(|span| analysis.round_trips.is_on_cold_path(span));
    let excuse = if is_cold { ", and a cold path is no exception" } else { "" };
    let what = format!(
        "`{computation}` runs on the host with device data from `{read}`, and the result {outcome} at {end}{excuse}."
    );
    let fix = match trip.destination {
        Destination::Launch => {
            format!("Move `{computation}` and the decision that rests on it into the kernel, and launch it every time.")
        }
        _ => format!("Compute `{computation}` in a kernel, and leave the result in device memory."),
    };
    let violation = Violation::new(trip.computation, what, fix)
        .related(trip.read, "the value comes from the device here")
        .related(trip.destination_span, label);
    if is_cold { violation.citing(COLD_PAGE) } else { violation }
}

/// A method call's span starts at its name, which says little without a plain receiver such as `self.status`.
fn quote(sources: &Sources, span: Span) -> String {
    let before = sources.text(Span { start: 0, end: span.start, ..span });
    let rest = before.trim_end_matches(|letter: char| letter.is_alphanumeric() || matches!(letter, '_' | '.'));
    let has_receiver = before.ends_with('.') && !before[rest.len()..].starts_with('.');
    sources.excerpt(if has_receiver { Span { start: rest.len() as u32, ..span } } else { span })
}
