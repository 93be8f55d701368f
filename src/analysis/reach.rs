//! Which host functions may lead to the GPU, judged from names alone. It errs towards yes:
//! it decides what is worth evaluating, and evaluation decides what is true.

use super::Analysis;
use super::api::Api;
use super::memo::Memo;
use crate::model::api::{Operation, Space};
use crate::model::*;
use aho_corasick::AhoCorasick;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;
use std::sync::{LazyLock, OnceLock};

#[derive(Default)]
pub struct Cache {
    gpu_distances: OnceLock<Distances>,
    far_gpu_distances: OnceLock<Distances>,
    launch_wrappers: OnceLock<Distances>,
    handle_wrappers: OnceLock<Distances>,
    gpu_units: OnceLock<Vec<OnceLock<bool>>>,
    /// By the hash of the word.
    unit_words: Memo<(UnitId, u64), bool>,
}

impl Cache {
    pub fn without_words_of(mut self, edited: &[UnitId]) -> Self {
        self.unit_words.retain(|(unit, _), _| !edited.contains(unit));
        for unit in edited {
            self.gpu_units.get_mut().map(|verdicts| verdicts[unit.0 as usize].take());
        }
        self
    }
}

/// For each function that may reach one of some calls, how many calls away the nearest is.
pub type Distances = FxHashMap<ItemId, u8>;

/// What a thin layer of the project's functions may stand for.
#[derive(Clone, Copy)]
pub enum Wrapped {
    Launch,
    /// A look-up, a load or an allocation of host memory.
    Handle,
}

impl Analysis<'_> {
    pub fn may_wrap(&self, function: ItemId, wrapped: Wrapped) -> bool {
        const THICKEST: u8 = 2;
        let makes_handle = |api: Api| {
            matches!(api, Api::Lookup(_) | Api::Load(_))
                || matches!(api, Api::Alloc(entry) if entry.space != Space::Device)
        };
        let wrappers = match wrapped {
            Wrapped::Launch => self
                .reach
                .launch_wrappers
                .get_or_init(|| self.spread(self.functions_calling(|api| matches!(api, Api::Launch(_))), 1)),
            Wrapped::Handle => {
                self.reach.handle_wrappers.get_or_init(|| self.spread(self.functions_calling(makes_handle), THICKEST))
            }
        };
        wrappers.contains_key(&function)
    }

    /// The host functions that may make one of the `wanted` library calls themselves, in order.
    pub fn functions_calling(&self, wanted: impl Fn(Api) -> bool) -> Vec<ItemId> {
        let mut found = Vec::new();
        for spelling in self.apis.spellings().filter(|spelling| wanted(spelling.api)) {
            let is_common = !spelling.selector.library.is_empty() || spelling.name == "synchronize";
            let users = spelling.mentions().into_iter().flat_map(|mention| self.index.mentioning(mention));
            found.extend(users.filter(|id| !is_common || self.names_gpu(id.unit)));
        }
        self.host_functions(found)
    }

    /// The host functions that may launch a kernel themselves.
    pub fn launching_functions(&self) -> Vec<ItemId> {
        let mut found = self.functions_calling(|api| matches!(api, Api::Launch(_) | Api::Builder(_)));
        found.extend(self.index.mentioning(Mention::chevrons()));
        // A typed push API may launch through a crate that is not in the project.
        found.extend(super::eval::typed_push_names().flat_map(|name| self.index.mentioning(Mention::method(&name))));
        self.host_functions(found)
    }

    fn host_functions(&self, mut found: Vec<ItemId>) -> Vec<ItemId> {
        found.sort_unstable();
        found.dedup();
        found.retain(|&id| self.is_host_function(id));
        found
    }

    pub fn is_host_function(&self, id: ItemId) -> bool {
        let is_host = self
            .project
            .item(id)
            .function()
            .is_some_and(|function| matches!(function.role, Role::Host | Role::MarkedHost));
        is_host && !self.index.crates.is_script(id.unit)
    }

    /// How many calls lie between `function` and a GPU call of any kind, if that may be few.
    pub fn gpu_distance(&self, function: ItemId) -> Option<u8> {
        self.gpu_distances().get(&function).copied()
    }

    /// Whether `function` may reach a GPU call at a greater distance too. That covers most of a large project.
    pub fn may_reach_gpu(&self, function: ItemId) -> bool {
        const FURTHER: u8 = 5;
        let beyond = || self.spread_from(self.gpu_distances().clone(), FURTHER);
        self.gpu_distance(function).is_some()
            || self.reach.far_gpu_distances.get_or_init(beyond).contains_key(&function)
    }

    /// The functions that may be a few calls from a GPU call, in no order.
    pub fn near_gpu(&self) -> impl Iterator<Item = ItemId> {
        self.gpu_distances().keys().copied()
    }

    fn gpu_distances(&self) -> &Distances {
        const FARTHEST: u8 = 3;
        self.reach.gpu_distances.get_or_init(|| {
            let mut seeds = self.functions_calling(|api| match api {
                Api::Push(_) => false,
                Api::Operation(entry) => entry.kind != Operation::SetAttribute,
                _ => true,
            });
            seeds.extend(self.launching_functions());
            let imports = self.project.items().filter(|&(id, _)| self.calls_into_cuda(id));
            seeds.extend(imports.flat_map(|(_, item)| self.index.mentioning(Mention::call(&item.name))));
            self.spread(self.host_functions(seeds), FARTHEST)
        })
    }

    /// Whether this is a Rust declaration of one of the project's CUDA functions.
    pub fn calls_into_cuda(&self, id: ItemId) -> bool {
        let Some(Function { linkage: Linkage::Imported(symbol), .. }) = self.project.item(id).function() else {
            return false;
        };
        self.index.named(symbol).iter().any(|other| self.index.file(other.unit).is_some_and(|file| file.kind.is_cuda()))
    }

    /// The one CUDA function with a body that this Rust declaration stands for.
    pub fn cuda_definition(&self, id: ItemId) -> Option<ItemId> {
        let Linkage::Imported(symbol) = &self.project.item(id).function()?.linkage else { return None };
        let is_defined = |&other: &ItemId| {
            let has_body = self.project.item(other).function().is_some_and(|function| function.body.is_some());
            has_body && self.index.language(other) == Language::Cuda && self.is_host_function(other)
        };
        let defined = self.index.named(symbol).iter().copied().filter(is_defined).collect();
        if let [only] = self.index.nearest(id.unit, defined)[..] { Some(only) } else { None }
    }

    /// `seeds` and their possible callers, up to `farthest` calls away.
    pub fn spread(&self, seeds: Vec<ItemId>, farthest: u8) -> Distances {
        self.spread_from(seeds.into_iter().map(|id| (id, 0)).collect(), farthest)
    }

    /// `distances` with the callers of its farthest functions, for `further` more calls.
    fn spread_from(&self, mut distances: Distances, further: u8) -> Distances {
        let reached = distances.values().copied().max().unwrap_or(0);
        let mut level: Vec<_> =
            distances.iter().filter(|(_, distance)| **distance == reached).map(|(id, _)| *id).collect();
        for distance in reached + 1..=reached.saturating_add(further) {
            level = self.host_functions(self.callers_among(&level, |caller| !distances.contains_key(&caller)));
            distances.extend(level.iter().map(|&id| (id, distance)));
        }
        distances
    }

    /// Whether `word` occurs in the text of the unit's file: whole if it is capitalised, and otherwise anywhere.
    pub fn names_word(&self, unit: UnitId, word: &str) -> bool {
        if Capitalised::can_hold(word) {
            return self.index.file(unit).is_some_and(|file| file.capitalised().has(word));
        }
        self.reach.unit_words.get((unit, FxBuildHasher.hash_one(word)), || {
            self.index
                .file(unit)
                .is_some_and(|file| memchr::memmem::find(file.text.as_bytes(), word.as_bytes()).is_some())
        })
    }

    /// Whether the unit's text mentions one of `words`.
    pub fn names_any(&self, unit: UnitId, words: &[String]) -> bool {
        words.iter().any(|word| self.names_word(unit, word))
    }

    pub fn names_gpu(&self, unit: UnitId) -> bool {
        static WORDS: LazyLock<Option<AhoCorasick>> =
            LazyLock::new(|| AhoCorasick::new(["cuda", "Cuda", "cust", "cutile", "CUstream"]).ok());
        let verdicts =
            self.reach.gpu_units.get_or_init(|| self.project.units.iter().map(|_| OnceLock::new()).collect());
        self.project.unit(unit).language == Language::Cuda
            || *verdicts[unit.0 as usize].get_or_init(|| {
                self.index.file(unit).zip(WORDS.as_ref()).is_some_and(|(file, words)| words.is_match(&file.text))
            })
    }
}
