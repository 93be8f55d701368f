//! Graph capture: which events of a trace are recorded, and what goes wrong with them.

pub mod branches;
pub mod exits;
mod failure;
pub mod frozen;
mod guards;
pub mod ignored;
pub mod illegal;
mod lifetime;
mod replays;
mod scope;
mod state;
mod streams;
mod timeline;

use super::Analysis;
use super::api::Api;
use super::memo::Memo;
use super::reach::Distances;
use super::value::Ty;
use crate::model::api::CapturePhase;
use crate::model::*;
use rayon::prelude::*;
use std::sync::OnceLock;
use timeline::Timeline;

#[derive(Default)]
pub struct Cache {
    /// Filled in parallel, so only rules that run one after another may ask for it.
    captures: OnceLock<Captures>,
    beginners: OnceLock<Distances>,
    enders: OnceLock<Distances>,
    /// Whether a macro of the file may leave out a stream.
    streamless_macros: Memo<FileId, bool>,
}

/// All that the rules need of the traces that show a capture, which are too large to keep.
#[derive(Default)]
struct Captures {
    roots: Vec<ItemId>,
    /// The roots that leave a capture's contents to their callers.
    wrappers: Vec<ItemId>,

    branches: Vec<branches::FrozenBranch>,
    illegal_calls: Vec<illegal::IllegalCall>,
    exits: Vec<exits::OpenExit>,
    scalars: Vec<frozen::Captured>,
}

impl Captures {
    fn of(timeline: &Timeline) -> Option<Self> {
        let function = Some(timeline.trace.function).filter(|_| !timeline.regions.is_empty())?;
        let is_wrapper = timeline.is_left_open || timeline.analysis.takes_code(function);
        Some(Captures {
            roots: vec![function],
            wrappers: Vec::from_iter(is_wrapper.then_some(function)),
            branches: timeline.frozen_branches(),
            illegal_calls: timeline.illegal_calls(),
            exits: timeline.open_exits(),
            scalars: timeline.captured_scalars(),
        })
    }

    fn add(&mut self, more: Captures) {
        self.roots.extend(more.roots);
        self.wrappers.extend(more.wrappers);

        self.branches.extend(more.branches);
        self.illegal_calls.extend(more.illegal_calls);
        self.exits.extend(more.exits);
        self.scalars.extend(more.scalars);
    }
}

/// How a capture comes to a place.
#[derive(Clone)]
pub struct Chain {
    pub begin: Span,
    /// The calls down to the place, outermost first, each with the function that it enters; a closure has no name.
    pub calls: Vec<(Span, Option<Name>)>,
}

impl Chain {
    fn spans(&self) -> impl Iterator<Item = Span> {
        self.calls.iter().map(|(span, _)| *span).chain([self.begin])
    }

    pub fn shown_in(&self, violation: Violation) -> Violation {
        let begun = (violation.span != self.begin).then(|| (self.begin, "capture begins here".into()));
        let calls = self.calls.iter().map(|(span, callee)| match callee {
            Some(callee) => (*span, format!("through this call of `{callee}`")),
            None => (*span, "through this call of the closure".into()),
        });
        begun.into_iter().chain(calls).fold(violation, |violation, (span, message)| violation.related(span, message))
    }
}

impl Analysis<'_> {
    /// How many helpers may lie between a function and the library's begin or end call.
    const MOST_CAPTURE_HELPERS: u8 = 2;

    pub(super) fn may_begin_capture(&self, function: ItemId) -> bool {
        let beginners =
            || self.spread(self.capturing(|phase| phase == CapturePhase::Begin), Self::MOST_CAPTURE_HELPERS);
        self.capture.beginners.get_or_init(beginners).contains_key(&function)
    }

    fn capture_enders(&self) -> &Distances {
        let enders = || self.spread(self.capturing(|phase| phase == CapturePhase::End), Self::MOST_CAPTURE_HELPERS);
        self.capture.enders.get_or_init(enders)
    }

    fn capturing(&self, wanted: impl Fn(CapturePhase) -> bool) -> Vec<ItemId> {
        self.functions_calling(|api| matches!(api, Api::Capture(entry) if wanted(entry.phase)))
    }

    fn in_timelines<T: Send, I>(&self, functions: &[ItemId], find: impl Fn(&Timeline) -> I + Sync) -> Vec<T>
    where
        I: IntoIterator<Item = T>,
    {
        let each = functions.par_iter().with_max_len(1);
        each.flat_map_iter(|&function| find(&Timeline::of(self, &self.trace(function)))).collect()
    }

    /// From the functions that begin a capture, and the callers of wrappers.
    fn captures(&self) -> &Captures {
        const MOST_WRAPPERS: usize = 5;
        self.capture.captures.get_or_init(|| {
            let mut level = self.capturing(|phase| phase != CapturePhase::End);
            level.retain(|&id| self.capture_may_touch_focus(id));
            let (mut all, mut seen) = (Captures::default(), rustc_hash::FxHashSet::from_iter(level.iter().copied()));
            for _ in 0..MOST_WRAPPERS {
                self.in_timelines(&level, Captures::of).into_iter().for_each(|more| all.add(more));
                level = all.wrappers.drain(..).flat_map(|wrapper| self.possible_callers(wrapper)).collect();
                level.retain(|&caller| self.is_host_function(caller) && seen.insert(caller));
            }
            all
        })
    }

    /// A capture runs through any host code, but one that C++ begins never gets to Rust.
    fn capture_may_touch_focus(&self, root: ItemId) -> bool {
        let Some(files) = self.focus.files.as_ref().filter(|_| !self.focus.exhaustive) else { return true };
        files.iter().filter_map(|&file| self.project.sources.get(file)).any(|file| match file.kind {
            FileKind::Rust => self.index.language(root) == Language::Rust,
            FileKind::Cuda => self.focus_has_host_code(),
            _ => true,
        })
    }

    /// Whether a parameter is a closure, a function, or of a type that the caller chooses.
    fn takes_code(&self, function: ItemId) -> bool {
        let Some(signature) = self.project.item(function).function().map(|it| it.signature.get()) else { return false };
        let is_generic = |name: &str| signature.generics.iter().any(|generic| generic.name == name);
        signature.params.iter().any(|param| match self.parameter_type(function, param) {
            Ty::Generic(generic) => {
                is_generic(&generic.name)
                    || param.spelling.contains("impl")
                    || generic.args.iter().filter_map(Ty::name).any(|bound| bound.starts_with("Fn"))
            }
            Ty::Named(named) => named.name == "function" || is_generic(&named.name),
            Ty::Pointer(target) => !target.is_known(),
            ty => !ty.is_known() && self.index.language(function) == Language::Cuda,
        })
    }

    fn parameter_type(&self, function: ItemId, param: &Param) -> Ty {
        self.resolve_type(&param.ty, super::types::TypeScope::new(function, &[]))
    }
}
