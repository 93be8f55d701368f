//! Which stream work is on.

use super::Captures;
use super::timeline::{Region, Step, Timeline};
use super::uses::Use;
use crate::analysis::facts::prelude::*;

impl Captures<'_> {
    /// Through fields and callers.
    pub(super) fn is_default_stream(&self, stream: &Value) -> bool {
        let sources = self.origin.sources(handle_of(stream));
        is_null(stream)
            || !sources.is_empty()
                && sources.iter().all(|(_, source)| is_null(source) || self.is_of_default_device(source))
    }

    /// In some versions of a tensor library, a device works on the default stream unless it is made with its own.
    fn is_of_default_device(&self, stream: &Value) -> bool {
        let is_old = |package: &Package| {
            package.requirements.iter().any(|(name, version)| {
                let version = version.trim_start_matches(['=', '^', '~']);
                NAMES
                    .default_stream_versions
                    .iter()
                    .any(|(its, start)| name.as_str() == its && version.starts_with(start))
            })
        };
        let is_near = |unit: &UnitId| self.project.unit(*unit).file == stream.made_at().file;
        NAMES.device_streams.has(stream.call_name())
            && stream.involves(|part| NAMES.default_stream_devices.has(part.call_name()))
            && self
                .project
                .unit_ids()
                .find(is_near)
                .and_then(|unit| self.resolver.index.crates.package(unit))
                .is_some_and(is_old)
    }

    pub(super) fn is_per_thread(&self, stream: &Value) -> bool {
        self.origin
            .sources(handle_of(stream))
            .iter()
            .any(|(_, source)| NAMES.per_thread_streams.has(self.name_of(source)))
    }

    /// Whether the stream is shown not to wait for the default stream.
    pub(super) fn is_non_blocking(&self, stream: &Value) -> bool {
        let says_so = |flag: &Value| match flag.kind() {
            Kind::Constant(name) | Kind::Record { name, .. } => {
                name.ends_with("NonBlocking") || name.ends_with("NON_BLOCKING")
            }
            _ => flag.int() == Some(1),
        };
        self.resolver.is_never_blocking(&handle_of(stream).ty)
            || self.origin.sources(handle_of(stream)).iter().any(|(_, source)| match handle_of(source).kind() {
                Kind::Derived { how: How::Call { name, .. }, operands } => {
                    NAMES.new_streams.has(name.as_str())
                        || operands.first().is_some_and(|flags| flags.involves(says_so))
                }
                _ => false,
            })
    }
}

/// Whether two streams are shown not to be the same.
fn differ(one: &Value, other: &Value) -> bool {
    let is_new = |stream: &Value| {
        stream.call_name().is_some_and(|name| name.contains("StreamCreate") || NAMES.new_streams.has(name))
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

/// Whether the event is work that a capture of its stream records, callees aside.
pub fn is_recordable(event: &Event) -> bool {
    // An unknown call may be given a stream or a handle only to ask or to set something.
    let is_bookkeeping = |call: &str| {
        has_any_of(call, "capture capturing")
            || call.contains(char::is_uppercase) && has_any_of(call, "get set create destroy")
            || call == "set_stream"
    };
    match &event.kind {
        EventKind::Operation { call, kind: Operation::Work, .. } => !is_bookkeeping(call),
        EventKind::Call(call) => call.seems_gpu_work && !call.library_name().is_some_and(is_bookkeeping),
        EventKind::Launch(_) | EventKind::Operation { kind: Operation::Replay, .. } => true,
        _ => matches!(event.stream(), Some(Stream::Given(_) | Stream::Omitted)),
    }
}

impl Timeline<'_> {
    /// Whether the step, or something that its callees do, becomes part of the graph.
    pub fn is_recorded(&self, at: usize, region: &Region) -> bool {
        let event = self.steps[at].event;
        let is_apart = |stream: &Value| self.is_apart(stream, at, region);
        match (event.call(), event.stream()) {
            (_, Some(Stream::Given(stream))) => is_recordable(event) && !is_apart(&stream),
            (Some(call), None) => {
                let mut streams = call.args.iter().filter(|arg| arg.ty.is_stream()).peekable();
                event.unfollowed_callees().iter().any(|&callee| self.captures.uses(callee).contains(&Use::Records))
                    && !(streams.peek().is_some() && streams.all(is_apart))
            }
            _ => is_recordable(event),
        }
    }

    /// Whether `stream` is shown to be another than the captured ones, and not to have joined them.
    pub fn is_apart(&self, stream: &Value, at: usize, region: &Region) -> bool {
        let stream = handle_of(stream);
        let joins = |step: &Step| {
            let (call, operands) = match &step.event.kind {
                EventKind::Operation { call, operands, .. } => (call.as_str(), operands),
                EventKind::Call(call) => (call.library_name().unwrap_or_default(), &call.args),
                _ => return false,
            };
            has_any_of(call, "wait join") && operands.iter().any(|operand| handle_of(operand).key() == stream.key())
        };
        let is_fork = stream.call_name() == Some("fork");
        let differs = match self.given(stream) {
            Some(given) => given.is_apart,
            None => {
                self.regions.iter().all(|any| any.stream.is_some_and(|captured| differ(stream, handle_of(captured))))
            }
        };
        differs && !is_fork && !self.steps[region.begin..=at].iter().any(joins)
    }
}
