//! Which stream work is on.

use super::timeline::{Region, Step, Timeline};
use crate::analysis::Analysis;
use crate::analysis::trace::{Event, EventKind, Stream};
use crate::analysis::value::{How, Kind, Value};
use crate::model::api::Operation;
use crate::model::*;

impl Analysis<'_> {
    /// For a sentence: "the launch of `scale`", or the call's name.
    pub(super) fn name_of_work(&self, event: &Event) -> String {
        match &event.kind {
            EventKind::Launch(launch) => self.name_of_launch(&launch.function, event.home),
            EventKind::Copy(copy) => format!("`{}`", copy.call),
            EventKind::Alloc { call, .. } | EventKind::Operation { call, .. } => format!("`{call}`"),
            _ => String::new(),
        }
    }

    pub(super) fn name_of_launch(&self, kernel: &Value, from: ItemId) -> String {
        match self.kernels_of(kernel, from).kernels.first() {
            Some(&(_, kernel)) => format!("the launch of `{}`", self.project.item(kernel).name),
            None => format!("the launch of `{}`", self.project.sources.excerpt(kernel.span)),
        }
    }

    /// Through fields and callers.
    pub(super) fn is_default_stream(&self, stream: &Value) -> bool {
        let sources = self.sources(handle_of(stream));
        is_null(stream) || !sources.is_empty() && sources.iter().all(|(_, source)| is_null(source))
    }

    /// Whether the stream is shown not to wait for the default stream.
    pub(super) fn is_non_blocking(&self, stream: &Value) -> bool {
        let says_so = |flag: &Value| match flag.kind() {
            Kind::Constant(name) | Kind::Record { name, .. } => {
                name.ends_with("NonBlocking") || name.ends_with("NON_BLOCKING")
            }
            _ => flag.int() == Some(1),
        };
        self.sources(handle_of(stream)).iter().any(|(_, source)| match handle_of(source).kind() {
            Kind::Derived { how: How::Call { name, .. }, operands } => {
                matches!(name.as_str(), "new_stream" | "fork")
                    || operands.first().is_some_and(|flags| flags.involves(says_so))
            }
            _ => false,
        })
    }
}

pub fn stream_of(event: &Event) -> Option<&Stream> {
    match &event.kind {
        EventKind::Launch(launch) => Some(&launch.stream),
        EventKind::Copy(copy) => Some(&copy.stream),
        EventKind::Alloc { stream, .. } | EventKind::Operation { stream, .. } => Some(stream),
        _ => None,
    }
}

pub fn is_null(stream: &Value) -> bool {
    match handle_of(stream).kind() {
        Kind::Null | Kind::Int(0) | Kind::DefaultStream => true,
        Kind::Constant(name) => matches!(name.as_str(), "CU_STREAM_LEGACY" | "cudaStreamLegacy"),
        _ => false,
    }
}

/// A stream and its raw handle are one.
fn handle_of(stream: &Value) -> &Value {
    match stream.kind() {
        Kind::Derived { how: How::Call { name, .. }, operands }
            if matches!(name.as_str(), "cu_stream" | "as_inner") =>
        {
            operands.first().map_or(stream, handle_of)
        }
        _ => stream,
    }
}

/// Whether two streams are shown not to be the same.
fn differ(one: &Value, other: &Value) -> bool {
    let is_new = |stream: &Value| {
        stream.call_name().is_some_and(|name| name.contains("StreamCreate") || name == "new_stream" || name == "fork")
    };
    one.key() != other.key()
        && match (one.kind(), other.kind()) {
            (Kind::Choice(_), _) | (_, Kind::Choice(_)) => false,
            (Kind::Param { .. }, Kind::Param { .. }) => true,
            (Kind::Field { base, .. }, Kind::Field { base: its, .. }) => base.key() == its.key(),
            (Kind::Param { .. }, _) | (_, Kind::Param { .. }) => is_new(one) || is_new(other),
            _ => is_new(one) && is_new(other),
        }
}

/// An unknown call that is given a stream or a handle only to ask or to set something.
fn is_bookkeeping(call: &str) -> bool {
    ["Captur", "captur", "Get", "Set", "Create", "Destroy", "set_stream"].iter().any(|word| call.contains(word))
}

impl Timeline<'_> {
    /// Whether the step becomes part of the graph.
    pub fn is_recorded(&self, at: usize, region: &Region) -> bool {
        let event = self.steps[at].event;
        match (&event.kind, stream_of(event)) {
            (EventKind::Operation { call, kind: Operation::Work, .. }, _) if is_bookkeeping(call) => false,
            (_, Some(Stream::Given(stream))) => !self.is_apart(stream, at, region),
            (EventKind::Launch(_) | EventKind::Operation { kind: Operation::Work | Operation::Replay, .. }, _) => true,
            (_, stream) => matches!(stream, Some(Stream::Omitted)),
        }
    }

    /// Whether `stream` is shown to be another than the captured ones, and not to have joined them.
    pub fn is_apart(&self, stream: &Value, at: usize, region: &Region) -> bool {
        let stream = handle_of(stream);
        let joins = |step: &Step| match &step.event.kind {
            EventKind::Operation { call, operands, .. } => {
                (call.contains("Wait") || call == "wait" || call == "join")
                    && operands.iter().any(|operand| handle_of(operand).key() == stream.key())
            }
            _ => false,
        };
        let is_fork = stream.call_name() == Some("fork");
        self.regions.iter().all(|any| any.stream.is_some_and(|captured| differ(stream, handle_of(captured))))
            && !is_fork
            && !self.steps[region.begin..=at].iter().any(joins)
    }
}
