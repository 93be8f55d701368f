//! Which host functions may lead to a kind of library call, at any distance, judged from names alone.
//!
//! It errs towards yes: it spares the evaluation of functions that cannot matter, and summaries decide what is true.

use super::Resolver;
use super::api::order::ORDER;
use super::api::{Api, NAMES};
use crate::analysis::memo::{Input, Once, detached, read};
use crate::model::api::{CapturePhase, Direction, Operation, Space};
use crate::model::*;
use rustc_hash::FxHashSet;
use std::sync::{Arc, OnceLock};

#[derive(Clone, Copy)]
pub enum Reach {
    /// Any call of a GPU library, or of the project's CUDA code.
    Gpu,
    Launch,
    /// The beginning or the end of a capture.
    Capture,
    Replay,
    /// A call that fails when there is no GPU.
    Probe,
    /// A copy to the host, or memory that the host and the device share.
    Readback,
    /// A call that only orders work, such as recording an event or awaiting one.
    Order,
    Free,
    /// A query of the runtime's last error.
    LastError,
}

impl Reach {
    const ALL: [Reach; 9] = [
        Reach::Gpu,
        Reach::Launch,
        Reach::Capture,
        Reach::Replay,
        Reach::Probe,
        Reach::Readback,
        Reach::Order,
        Reach::Free,
        Reach::LastError,
    ];

    fn starts_at(self, api: Api) -> bool {
        match (self, api) {
            (Reach::Gpu, Api::Operation(entry)) => entry.kind != Operation::SetAttribute,
            (Reach::Gpu, _) => !matches!(api, Api::Push(_)),
            (Reach::Capture, Api::Capture(entry)) => entry.phase != CapturePhase::Query,
            (Reach::Replay, Api::Operation(entry)) => matches!(entry.kind, Operation::Replay | Operation::Update),
            (Reach::Probe, Api::Operation(entry)) => entry.kind == Operation::Probe,
            (Reach::Free, Api::Operation(entry)) => entry.kind == Operation::Free,
            (Reach::Readback, Api::Copy(entry)) => matches!(entry.direction, None | Some(Direction::DeviceToHost)),
            (Reach::Readback, Api::Alloc(entry)) => {
                entry.flags.is_some() || matches!(entry.space, Space::Mapped | Space::Managed)
            }
            _ => false,
        }
    }
}

pub type Tables = [Once<FxHashSet<ItemId>>; Reach::ALL.len()];

/// The functions of each reach that has been asked for.
#[derive(Clone, Default)]
pub struct Reaches([OnceLock<Arc<FxHashSet<ItemId>>>; Reach::ALL.len()]);

impl Resolver<'_> {
    pub fn may_reach(&self, function: ItemId, reach: Reach) -> bool {
        read(Input::Reach(function, reach as u8));
        self.reaching(reach).contains(&function)
    }

    /// The answers of [`Self::may_reach`] that differ from those of an `earlier` state of the project.
    pub fn reaches_changed_since(&self, earlier: &Reaches) -> Vec<Input<'static>> {
        let changed = |reach: Reach| {
            let (old, new) = (earlier.0[reach as usize].get()?, self.reaching(reach));
            (!Arc::ptr_eq(old, new)).then_some(())?;
            Some(old.symmetric_difference(new).map(move |&function| Input::Reach(function, reach as u8)))
        };
        Reach::ALL.into_iter().filter_map(changed).flatten().collect()
    }

    fn reaching(&self, reach: Reach) -> &Arc<FxHashSet<ItemId>> {
        // Its readers depend on single answers, and not on all that went into them.
        self.reaches.0[reach as usize].get_or_init(|| {
            detached(|| {
                self.tables.reaches[reach as usize].get(|| {
                    let mut level = self.functions_calling(|api| reach.starts_at(api));
                    if matches!(reach, Reach::Gpu | Reach::Launch) {
                        level.extend(self.launching_functions());
                    }
                    if matches!(reach, Reach::Gpu) {
                        level.extend(
                            self.project.declarations().map(|(id, _)| id).filter(|&id| self.calls_into_cuda(id)),
                        );
                    }
                    if matches!(reach, Reach::Order) {
                        let names = ORDER.orderings.iter().flat_map(|entry| entry.call.iter());
                        let names = names.chain(ORDER.opaque_calls.iter());
                        level = self.gpu_code_with(names.flat_map(|name| [Mention::call(name), Mention::method(name)]));
                    }
                    if matches!(reach, Reach::LastError) {
                        level.extend(
                            NAMES.error_queries.iter().flat_map(|name| self.index.mentioning(Mention::call(name))),
                        );
                        // CUTLASS makes its status from the last error.
                        let runners = self.index.mentioning(Mention::method("run"));
                        level.extend(runners.filter(|&it| {
                            self.index.language(it) == Language::Cuda && self.project.names(it.unit, "cutlass")
                        }));
                    }
                    self.with_possible_callers(level)
                })
            })
        })
    }

    /// `level`, and the host functions whose names can lead to one of them.
    pub fn with_possible_callers(&self, mut level: Vec<ItemId>) -> FxHashSet<ItemId> {
        let mut reached: FxHashSet<_> = level.iter().copied().collect();
        while !level.is_empty() {
            level = self.callers_among(&level, |caller| !reached.contains(&caller));
            level.retain(|&caller| self.is_host_function(caller) && reached.insert(caller));
        }
        reached
    }

    /// The host functions that may make one of the `wanted` library calls themselves, in order.
    pub fn functions_calling(&self, wanted: impl Fn(Api) -> bool) -> Vec<ItemId> {
        let mut found = Vec::new();
        for spelling in self.apis.spellings().filter(|spelling| wanted(spelling.api)) {
            let users = spelling.mentions().into_iter().flat_map(|mention| self.index.mentioning(mention));
            found.extend(users.filter(|id| spelling.selector.library.is_empty() || self.project.names_gpu(id.unit)));
            found.extend(
                self.index.aliases_of(spelling.name).flat_map(|alias| self.index.mentioning(Mention::call(alias))),
            );
        }
        self.host_functions(found)
    }

    /// The host functions that have one of the mentions, in files that name a GPU library.
    pub fn gpu_code_with(&self, mentions: impl Iterator<Item = Mention>) -> Vec<ItemId> {
        let users = mentions.flat_map(|mention| self.index.mentioning(mention));
        self.host_functions(users.filter(|user| self.project.names_gpu(user.unit)).collect())
    }

    /// The host functions that may launch a kernel themselves.
    pub fn launching_functions(&self) -> Vec<ItemId> {
        let mut found = self.functions_calling(|api| matches!(api, Api::Launch(_) | Api::Builder(_)));
        found.extend(self.index.mentioning(Mention::chevrons()));
        // A typed push API may launch through a crate that is not in the project.
        found.extend(self.apis.typed_push_names().flat_map(|name| self.index.mentioning(Mention::method(name))));
        self.host_functions(found)
    }

    /// Those of `found` that are host functions, in order and each once.
    pub fn host_functions(&self, mut found: Vec<ItemId>) -> Vec<ItemId> {
        found.sort_unstable();
        found.dedup();
        found.retain(|&id| self.is_host_function(id));
        found
    }

    pub fn is_host_function(&self, id: ItemId) -> bool {
        let function = self.project.declaration(id).function();
        function.is_some_and(|function| matches!(function.role, Role::Host | Role::MarkedHost))
            && !self.index.crates.is_script(id.unit)
    }
}
