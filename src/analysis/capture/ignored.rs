//! Functions that are given a stream and work on the default one.

use super::streams::{is_null, stream_of};
use crate::analysis::Analysis;
use crate::analysis::api::Api;
use crate::analysis::trace::{Event, EventKind, Leave, Stream, is_stream};
use crate::analysis::types::TypeScope;
use crate::analysis::value::{How, Kind, Ty, Value};
use crate::model::*;
use rayon::prelude::*;

/// Work on the default stream, in a function that was given a stream.
pub struct IgnoredStream {
    pub span: Span,
    pub function: ItemId,
    /// The kernel or the call.
    pub work: String,
    /// The null stream as it is written, unless it is left out.
    pub given: Option<Span>,
    pub parameter: (Name, Span),
    /// The later places in the function that do the same.
    pub others: Vec<Span>,
}

impl Analysis<'_> {
    pub fn ignored_streams(&self) -> Vec<IgnoredStream> {
        let mut functions = self.launching_functions();
        // A generic wrapper's launch is its caller's.
        let is_rust = |id: &&ItemId| self.index.language(**id) == Language::Rust;
        let wrappers = functions.iter().filter(is_rust).filter(|&&id| self.takes_arguments(id));
        functions.extend(self.spread(wrappers.copied().collect(), 2).into_keys());
        functions.extend(self.functions_calling(|api| match api {
            Api::Copy(entry) => entry.stream.is_some(),
            Api::Alloc(entry) => entry.stream.is_some(),
            Api::Operation(entry) => entry.stream.is_some(),
            _ => false,
        }));
        functions.sort_unstable();
        functions.dedup();
        let is_wanted =
            |&&id: &&ItemId| self.is_in_focus(id) && (self.focus.exhaustive || self.may_name_default_stream(id));
        functions.par_iter().filter(is_wanted).filter_map(|&id| self.ignored_stream(id)).collect()
    }

    /// Whether the function may be handed a kernel's arguments, judged from its text.
    fn takes_arguments(&self, function: ItemId) -> bool {
        let text = self.project.sources.text(self.project.item(function).span);
        let header = text.split_once('{').map_or(text, |(header, _)| header);
        ["c_void", "Arg", "Param", "Fn"].iter().any(|word| header.contains(word))
    }

    /// A search of the text, which spares parsing nearly every function that has a stream.
    fn may_name_default_stream(&self, function: ItemId) -> bool {
        let (sources, unit) = (&self.project.sources, self.project.unit(function.unit));
        let text = sources.text(self.project.item(function).span);
        if unit.language == Language::Rust {
            let has_raw_stream = text.contains("stream: u64") || text.contains("stream: i64");
            return ["null", "NULL", "default_stream", "DEFAULT_STREAM", "LEGACY", "0 as "]
                .iter()
                .any(|word| text.contains(word))
                || has_raw_stream && text.contains("0,")
                || self.names_word(function.unit, "LaunchAsync")
                || self.names_word(function.unit, "macro_rules!");
        }
        let mut files = std::iter::once(&unit.file).chain(&unit.includes);
        may_lack_stream(text)
            || files.any(|&file| {
                self.capture
                    .streamless_macros
                    .get(file, || sources.get(file).is_some_and(|file| macros_of(&file.text).any(may_lack_stream)))
            })
    }

    fn ignored_stream(&self, function: ItemId) -> Option<IgnoredStream> {
        let (position, parameter) = self.stream_parameter(function)?;
        let is_parameter = |value: &Value| matches!(value.kind(), Kind::Param { index, .. } if *index == position);
        let (trace, mut found) = (self.own_trace(function), Vec::new());
        on_default_stream(&trace.events, &is_parameter, &mut found);
        found.retain(|event| event.home == function);
        let (first, later) = found.split_first()?;
        let given = if let Some(Stream::Given(stream)) = stream_of(first) { Some(stream.span) } else { None };
        let mut others: Vec<_> = later.iter().map(|event| event.span).filter(|&span| span != first.span).collect();
        others.sort_unstable();
        others.dedup();
        let parameter = (parameter.name.clone(), parameter.span);
        Some(IgnoredStream { span: first.span, function, work: self.name_of_work(first), given, parameter, others })
    }

    /// A stream may also cross a boundary as an integer or a `void*`, and then only its name tells.
    fn stream_parameter(&self, function: ItemId) -> Option<(usize, &Param)> {
        let params = &self.project.item(function).function()?.signature.get().params;
        params.iter().enumerate().find(|(_, param)| {
            let is_named =
                || param.name.to_lowercase().trim_end_matches("_ptr").trim_end_matches("_handle").ends_with("stream");
            param.name != "self"
                && match self.parameter_type(function, param) {
                    Ty::Scalar(scalar) => scalar.size() == 8 && !scalar.is_float() && is_named(),
                    Ty::Pointer(target) if *target == Ty::Void => is_named(),
                    ty => is_stream(&ty) || ty.name().is_some_and(|name| self.is_stream_alias(name, function)),
                }
        })
    }

    fn is_stream_alias(&self, name: &str, within: ItemId) -> bool {
        self.index.visible_in_c(name, within.unit).any(|id| match &self.project.item(id).kind {
            ItemKind::Alias(alias) => is_stream(&self.resolve_type(&alias.get().ty, TypeScope::new(id, &[]))),
            _ => false,
        })
    }
}

/// Whether C++ text has a launch or an asynchronous call with no `stream` in it, or a stream that is set to a constant.
fn may_lack_stream(text: &str) -> bool {
    let lacks = |(opening, closing): (&str, &str)| {
        let mut uses = text.split(opening).skip(1).map(|rest| rest.split(closing).next().unwrap_or(rest));
        uses.any(|operands| !operands.rsplit(',').next().is_some_and(|last| last.contains("stream")))
    };
    let is_constant = |declared: &str| {
        declared.split([';', ',', ')']).next().is_some_and(|it| it.ends_with(['0', 'L']) || it.ends_with("nullptr"))
    };
    [("<<<", ">>>"), ("Async", ";"), ("Launch", ";")].into_iter().any(lacks)
        || text.split("Stream_t ").skip(1).any(is_constant)
}

/// The text of each `#define`.
fn macros_of(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices("define ").map(|(start, _)| {
        let mut breaks = text[start..].match_indices('\n').map(|(at, _)| start + at);
        &text[start..breaks.find(|&at| !text[..at].trim_end_matches([' ', '\t']).ends_with('\\')).unwrap_or(text.len())]
    })
}

/// Code that looks at the stream first has chosen the default one on purpose.
fn on_default_stream<'e>(events: &'e [Event], is_parameter: &impl Fn(&Value) -> bool, found: &mut Vec<&'e Event>) {
    for event in events {
        match (&event.kind, stream_of(event)) {
            (EventKind::Branch(branch), _) if is_test_of(&branch.condition, is_parameter) => {
                if branch.arms.iter().any(|arm| arm.leaves == Some(Leave::Return) && !arm.events.is_empty()) {
                    return;
                }
            }
            (_, Some(Stream::Omitted)) => found.push(event),
            (_, Some(Stream::Given(stream))) if is_null(stream) => found.push(event),
            _ => event.children().for_each(|inner| on_default_stream(inner, is_parameter, found)),
        }
    }
}

fn is_test_of(condition: &Value, is_subject: &impl Fn(&Value) -> bool) -> bool {
    match condition.kind() {
        Kind::Derived { how: How::Call { name, .. }, .. } if name != "is_null" => false,
        Kind::Derived { operands, .. } => operands
            .iter()
            .any(|operand| is_subject(operand) || condition.ty == Ty::BOOL && is_test_of(operand, is_subject)),
        _ => is_subject(condition),
    }
}
