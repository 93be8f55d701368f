//! Which functions are worth a full trace. Their own traces, which other rules need anyway, decide.

use super::sorted;
use crate::analysis::Analysis;
use crate::analysis::trace::{Event, EventKind, Passing, Target};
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
    /// Those that can share a pass with something in the focus.
    pub(super) fn launchers(&self) -> Arc<[Launcher]> {
        self.dataflow.launchers.get((), || {
            let is_wanted =
                |id| self.index.language(id) == Language::Cuda && self.focus_has_host_code() || self.is_in_focus(id);
            let homes = self.launch_homes(|id| self.index.language(id) == Language::Cuda && is_wanted(id));
            let compiled = self.in_own_traces(&homes, |_, event| match &event.kind {
                EventKind::Launch(launch) if launch.passing == Passing::Compiled => {
                    let kernels = self.kernels_of(&launch.function, event.home).kernels;
                    Some((event.home, kernels.into_iter().map(|(_, id)| id).collect()))
                }
                _ => None,
            });
            let mut all: Vec<Launcher> =
                self.launches().iter().map(|launch| (launch.home, launch.kernels.clone())).chain(compiled).collect();
            if let Some(near) = self.near_focus(&all) {
                all.retain(|(home, _)| near.contains(home));
            }
            all.into()
        })
    }

    /// The functions whose pass may touch the focus, and all that those may call. `None` is every function.
    fn near_focus(&self, launchers: &[Launcher]) -> Option<FxHashSet<ItemId>> {
        self.focus.files.as_ref().filter(|_| !self.focus.exhaustive)?;
        let on_gpu: Vec<_> = self.project.items().filter(|&(id, _)| self.gpu_distance(id).is_some()).collect();
        let launching = launchers.iter().filter(|(_, kernels)| kernels.iter().any(|&kernel| self.is_in_focus(kernel)));
        let own = on_gpu.iter().map(|&(id, _)| id).filter(|&id| self.is_in_focus(id));
        let mut level = self.with_possible_callers(own.chain(launching.map(|(home, _)| *home)).collect(), DEEPEST_PASS);
        let mut near: FxHashSet<_> = level.iter().copied().collect();
        for _ in 0..DEEPEST_PASS {
            let functions = level.iter().filter_map(|&id| self.project.item(id).function());
            let mentions: FxHashSet<_> = functions.flat_map(|function| function.mentions.iter().copied()).collect();
            let is_called =
                |name: &str| mentions.contains(&Mention::call(name)) || mentions.contains(&Mention::method(name));
            level = on_gpu
                .iter()
                .filter(|(id, item)| is_called(&item.name) && near.insert(*id))
                .map(|&(id, _)| id)
                .collect();
        }
        Some(near)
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
        let callees = functions.iter().flat_map(|&function| self.aliases(function));
        sorted(callees.flat_map(|callee| self.possible_callers(callee)).filter(|&id| self.is_host_function(id)))
    }

    /// `functions` and their callers by name, in order.
    pub(super) fn with_possible_callers(&self, functions: Vec<ItemId>, farthest: u8) -> Vec<ItemId> {
        let seeds = sorted(functions.into_iter().flat_map(|function| self.aliases(function)));
        let near = self.spread(seeds, farthest);
        let declared = near.keys().flat_map(|&function| self.aliases(function).skip(1));
        let across = self.spread(sorted(declared.filter(|id| !near.contains_key(id))), farthest);
        sorted(near.into_keys().chain(across.into_keys()).filter(|&id| self.is_host_function(id)))
    }

    /// `functions` and those that are seen to call them, in order.
    pub(super) fn with_callers(&self, functions: Vec<ItemId>, farthest: u8) -> (Vec<ItemId>, Callees) {
        let (mut all, mut callees) = (sorted(functions), Callees::default());
        let mut level = all.clone();
        callees.add(self, &level);
        for _ in 0..farthest {
            let calls_one = |&caller: &ItemId| {
                !callees.has(caller) && self.own_trace(caller).own_events().any(|event| callees.is_called_by(event))
            };
            level = self.possible_callers_of(&level).into_par_iter().filter(calls_one).collect();
            callees.add(self, &level);
            all.extend(&level);
        }
        (sorted(all), callees)
    }
}

/// The most calls between the function whose pass it is and a launch.
pub const DEEPEST_PASS: u8 = 6;
