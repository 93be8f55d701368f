//! What several facts say of one piece of GPU work.

use crate::analysis::boundary::Linker;
use crate::analysis::host::summary::{Event, EventKind};
use crate::analysis::resolve::Program;
use crate::analysis::resolve::api::NAMES;
use crate::analysis::term::{How, Kind, Value};
use crate::model::ItemId;

/// For a sentence: "the launch of `scale`", or the call's name.
pub fn name_of_work(linker: Linker, project: Program, event: &Event) -> String {
    match &event.kind {
        EventKind::Launch(launch) => name_of_launch(linker, project, &launch.function, event.home),
        EventKind::Copy(copy) => format!("`{}`", copy.call),
        EventKind::Alloc { call, .. } | EventKind::Operation { call, .. } => format!("`{call}`"),
        EventKind::Call(call) if let Some(&callee) = call.callees().first() => {
            format!("`{}`", project.declaration(callee).name)
        }
        EventKind::Call(call) => format!("`{}`", call.library_name().unwrap_or_default()),
        _ => String::new(),
    }
}

pub fn name_of_launch(linker: Linker, project: Program, kernel: &Value, from: ItemId) -> String {
    match linker.kernels_of(kernel, from).kernels.first() {
        Some(&(_, kernel)) => format!("the launch of `{}`", project.declaration(kernel).name),
        None if kernel.is_param() => format!("the launch of `{}`", super::syntax::name_of_value(project, kernel, from)),
        None => format!("the launch of `{}`", project.sources.excerpt(kernel.span)),
    }
}

/// Whether the stream is written as the default one.
pub fn is_null(stream: &Value) -> bool {
    match handle_of(stream).kind() {
        Kind::Null | Kind::Int(0) | Kind::DefaultStream => true,
        Kind::Constant(name) => NAMES.default_streams.has(name.as_str()),
        _ => false,
    }
}

/// A stream and its raw handle are one.
pub fn handle_of(stream: &Value) -> &Value {
    match stream.kind() {
        Kind::Derived { how: How::Call { name, .. }, operands } if NAMES.stream_handles.has(name.as_str()) => {
            operands.first().map_or(stream, handle_of)
        }
        Kind::Field { base, name, .. } if base.ty.is_stream() && NAMES.stream_fields.has(name.as_str()) => {
            handle_of(base)
        }
        _ => stream,
    }
}
