use super::prelude::*;
use crate::analysis::facts::capture::illegal::{IllegalCall, Offence};

pub const RULE: Rule = rule! {
    code: "FX301",
    name: "capture-illegal-call",
    sets: [Defects],
    severity: High,
    memory: "pearl_capture_illegal_call.md",
    summary: "A call that fails during graph capture",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    analysis.captures.illegal_calls().iter().map(|call| violation(analysis.project.sources, call)).collect()
}

fn violation(sources: &Sources, call: &IllegalCall) -> Violation {
    let (work, begin) = (&call.work, sources.locate(call.chain.begin));
    let fails =
        |deed: &str| format!("During the capture begun at {begin}, {work} {deed}, which fails and loses the capture.");
    let beside = |deed: &str| {
        format!(
            "During the capture begun at {begin}, {work} {deed}, which fails beside a blocking stream and is never \
             part of the graph."
        )
    };
    let (what, fix, other) = match &call.offence {
        Offence::Waits => {
            (fails("waits for the GPU"), format!("Move {work} before the capture or after the replay."), None)
        }
        Offence::Allocates => (
            fails("allocates outside the stream's order"),
            format!("Move {work} before the capture, or allocate on the stream."),
            None,
        ),
        Offence::Frees => (
            fails("frees outside the stream's order"),
            format!("Move {work} after the last replay, or free on the stream."),
            None,
        ),
        Offence::Blocks => (
            beside("runs on the default stream"),
            format!("Use the asynchronous form of {work} on the captured stream."),
            None,
        ),
        Offence::UsesDefaultStream => {
            (beside("is on the default stream"), format!("Put {work} on the captured stream."), None)
        }
        Offence::Escapes => (
            format!(
                "During the capture begun at {begin}, {work} is on the default stream, so it runs once and no replay \
                 holds it."
            ),
            format!("Put {work} on the captured stream."),
            None,
        ),
        Offence::Unrecordable => (
            fails("cannot be recorded"),
            format!("Move {work} out of the capture, or use a call that a graph can hold."),
            None,
        ),
        Offence::CapturesDefaultStream(origin) => (
            format!("`{}` captures the default stream, which cannot be captured.", sources.excerpt(call.span)),
            format!("Create a stream for the capture in place of `{}`.", sources.excerpt(*origin)),
            Some((*origin, "the stream comes from here")),
        ),
        Offence::OutlivesBuffer(buffer, origin) => (
            format!(
                "The capture begun at {begin} records the address of `{buffer}` for {work}, and that buffer is gone \
                 when the graph is replayed."
            ),
            format!(
                "Keep `{buffer}` in pinned memory that lives as long as the graph, or pass its values as kernel \
                 arguments."
            ),
            Some((*origin, "this does not live as long as the graph")),
        ),
    };
    let mut violation = call.chain.shown_in(Violation::new(call.span, what, fix));
    let other = other.filter(|(span, _)| !call.span.contains(*span));
    violation.severity = call.is_diagnostic.then_some(Severity::Low);
    violation.related.extend(other.map(|(span, message)| Related { span, message: message.into() }));
    violation
}
