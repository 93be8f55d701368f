//! Which functions are worth a full trace. Their own traces, which other rules need anyway, decide.

use super::sorted;
use crate::analysis::Analysis;
use crate::analysis::trace::{Event, EventKind, Target};
use crate::model::*;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use std::sync::Arc;

/// A function, and the kernels that one of its launches may start.
pub type Launcher = (ItemId, Vec<ItemId>);

/// Functions, with the Rust declarations of those that are written in C.
#[derive(Default)]
pub struct Callees(FxHashSet<ItemId>);

impl Callees {
    pub fn add(&mut self, analysis: &Analysis, functions: &[ItemId]) {
        self.0.extend(functions.iter().flat_map(|&function| analysis.aliases(function)));
    }

    pub fn has(&self, function: ItemId) -> bool {
        self.0.contains(&function)
    }

    pub fn is_called_by(&self, event: &Event) -> bool {
        callee_of(event).is_some_and(|callee| self.has(callee))
    }
}

pub fn callee_of(event: &Event) -> Option<ItemId> {
    match &event.kind {
        EventKind::Call(call) if let Target::Function(callee) = call.target => Some(callee),
        _ => None,
    }
}

impl Analysis<'_> {
    /// Those that concern the focus, at least.
    pub(super) fn launchers(&self) -> Arc<[Launcher]> {
        self.dataflow.launchers.get((), || {
            let is_wanted = |id| {
                self.index.language(id) == Language::Cuda && (self.is_in_focus(id) || self.is_called_from_focus(id))
            };
            let judged = self.launches();
            let judged = judged.iter().map(|launch| (launch.home, launch.kernels.clone()));
            let mut all: Vec<_> = judged.chain(self.launchers_among(&self.launch_homes(is_wanted))).collect();
            all.retain(|(home, kernels)| {
                self.is_in_focus(*home)
                    || self.is_called_from_focus(*home)
                    || kernels.iter().any(|&kernel| self.is_in_focus(kernel))
            });
            all.into()
        })
    }

    pub(super) fn launchers_among(&self, homes: &[ItemId]) -> Vec<Launcher> {
        self.in_own_traces(homes, |_, event| {
            let EventKind::Launch(launch) = &event.kind else { return None };
            Some((event.home, self.kernels_launched(launch, event.home).kernels.iter().map(|(_, id)| *id).collect()))
        })
    }

    /// Whether the event is a call that may launch without [`Analysis::launchers`] saying so.
    pub(super) fn may_launch_unlisted(&self, event: &Event) -> bool {
        self.focus.files.is_some()
            && callee_of(event)
                .is_some_and(|callee| self.gpu_distance(callee).is_some() || self.calls_into_cuda(callee))
    }

    /// `function`, and the Rust declarations of it if it is written in C.
    fn aliases(&self, function: ItemId) -> impl Iterator<Item = ItemId> {
        let namesakes = match self.index.language(function) {
            Language::Cuda => self.index.named(&self.project.item(function).name),
            Language::Rust => &[],
        };
        std::iter::once(function).chain(namesakes.iter().copied().filter(|&other| self.calls_into_cuda(other)))
    }

    /// The host functions that may call one of `functions`, from either language, in order.
    pub(super) fn possible_callers_of(&self, functions: &[ItemId]) -> Vec<ItemId> {
        let callees: Vec<_> = functions.iter().flat_map(|&function| self.aliases(function)).collect();
        sorted(self.callers_among(&callees, |caller| self.is_host_function(caller)))
    }

    /// Those that are no tests and lie in their callee's package: a library's users are too many to trace.
    pub(super) fn close_callers_of(&self, functions: &[ItemId]) -> Vec<ItemId> {
        sorted(functions.iter().flat_map(|&callee| {
            let is_close = move |caller: &ItemId| {
                !self.is_test(*caller)
                    && (self.index.language(callee) == Language::Cuda
                        || self.index.crates.same_package(caller.unit, callee.unit))
            };
            self.possible_callers_of(&[callee]).into_iter().filter(is_close)
        }))
    }

    /// `functions` and their callers by name, in order.
    pub fn with_possible_callers(&self, functions: Vec<ItemId>, farthest: u8) -> Vec<ItemId> {
        let seeds = sorted(functions.into_iter().flat_map(|function| self.aliases(function)));
        let near = self.spread(seeds, farthest);
        let declared = near.keys().flat_map(|&function| self.aliases(function).skip(1));
        let across = self.spread(sorted(declared.filter(|id| !near.contains_key(id))), farthest);
        sorted(near.into_keys().chain(across.into_keys()).filter(|&id| self.is_host_function(id)))
    }

    /// `functions` and those that are seen to call them, in order. Past `near` calls, only close callers count.
    pub(super) fn with_callers(&self, functions: Vec<ItemId>, farthest: u8, near: u8) -> (Vec<ItemId>, Callees) {
        let (mut all, mut callees) = (sorted(functions), Callees::default());
        let mut level = all.clone();
        callees.add(self, &level);
        for distance in 1..=farthest {
            let calls_one = |&caller: &ItemId| {
                !callees.has(caller) && self.own_trace(caller).own_events().any(|event| callees.is_called_by(event))
            };
            let callers =
                if distance > near { self.close_callers_of(&level) } else { self.possible_callers_of(&level) };
            level = callers.into_par_iter().filter(calls_one).collect();
            callees.add(self, &level);
            all.extend(&level);
        }
        (sorted(all), callees)
    }
}
