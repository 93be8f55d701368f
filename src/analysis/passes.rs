//! Running a question over the traces of many functions, and only over those that the focus needs.

use super::Analysis;
use super::reach::Distances;
use super::trace::{Event, Trace};
use super::vocabulary::is_standard_method;
use crate::model::*;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use std::sync::OnceLock;

/// How many calls are followed from the focus, in each direction.
const FARTHEST: u8 = 4;

#[derive(Default)]
pub struct Cache {
    called: OnceLock<FxHashSet<ItemId>>,
    focus_has_macros: OnceLock<bool>,
    surroundings: OnceLock<Option<Surroundings>>,
    focus_has_host_code: OnceLock<bool>,
    runners: OnceLock<Vec<ItemId>>,
}

/// The code that a focus of Rust host files can have a part in.
struct Surroundings {
    /// The focus's functions and their callers.
    callers: Distances,
    /// The files of the functions that it calls.
    callees: FxHashSet<UnitId>,
    /// Its types, fields and constants.
    words: Vec<String>,
}

impl Analysis<'_> {
    /// Whether a finding about the function's launches or look-ups can have an end in the focus.
    pub fn concerns_focus(&self, function: ItemId) -> bool {
        self.passes.surroundings.get_or_init(|| self.surroundings()).as_ref().is_none_or(|near| {
            near.callers.contains_key(&function)
                || near.callees.contains(&function.unit)
                || self.names_any(function.unit, &near.words)
        })
    }

    /// Whether a trace of the function may hold code of the focus, or be part of one that does.
    pub fn may_run_with_focus(&self, function: ItemId) -> bool {
        let runners = || self.with_possible_callers(self.host_functions_in_focus().collect(), FARTHEST);
        self.is_in_focus(function)
            || self.is_called_from_focus(function)
            || self.focus_may_be_anywhere()
            || self.passes.runners.get_or_init(runners).binary_search(&function).is_ok()
    }

    /// Whether the focus has a header or a macro, whose code the callers' names do not lead to.
    fn focus_may_be_anywhere(&self) -> bool {
        let mut files = self.focus.files.iter().flatten().filter_map(|&file| self.project.sources.get(file));
        self.focus_has_macros() || files.any(|file| !matches!(file.kind, FileKind::Rust | FileKind::Cuda))
    }

    pub fn concerns_everything(&self) -> bool {
        self.passes.surroundings.get_or_init(|| self.surroundings()).is_none()
    }

    /// `None` when that may be anything: a kernel can be launched from anywhere, and a macro used anywhere.
    fn surroundings(&self) -> Option<Surroundings> {
        const MOST_WORDS: usize = 64;
        self.focus
            .files
            .as_ref()
            .filter(|_| !self.focus.exhaustive && !self.focus_has_macros() && self.focus.removed_kernels.is_empty())?;
        let (mut functions, mut words) = (Vec::new(), Vec::new());
        for (id, item) in self.items_in_focus() {
            (self.index.language(id) == Language::Rust).then_some(())?;
            match &item.kind {
                ItemKind::Function(function) if function.role == Role::Kernel => return None,
                ItemKind::Function(_) => functions.push(id),
                ItemKind::Record(record) => words.extend(
                    record.get().fields.iter().map(|field| format!(".{}", field.name)).chain([item.name.to_string()]),
                ),
                ItemKind::Enum(_) | ItemKind::Constant(_) | ItemKind::Alias(_) => words.push(item.name.to_string()),
                ItemKind::Marker => {}
            }
        }
        (words.len() <= MOST_WORDS).then_some(())?;
        // A draft of one function leaves what it does to its callers and callees to the audit that follows.
        if self.focus.effort.within().is_some() {
            let callers = self.spread(functions, 0);
            return Some(Surroundings { callers, callees: FxHashSet::default(), words: Vec::new() });
        }
        let callees = self.called_from_focus().iter().map(|id| id.unit).collect();
        Some(Surroundings { callers: self.spread(functions, FARTHEST), callees, words })
    }

    fn focus_has_macros(&self) -> bool {
        let has_macros = |file: &FileId| {
            self.project
                .sources
                .get(*file)
                .is_some_and(|file| file.kind == FileKind::Rust && file.text.contains("macro_rules!"))
        };
        self.focus.effort.within().is_none()
            && *self.passes.focus_has_macros.get_or_init(|| self.focus.files.iter().flatten().any(has_macros))
    }

    /// What `find` makes of each event that belongs to one of `functions`, in order.
    pub fn in_own_traces<T: Send, I: IntoIterator<Item = T>>(
        &self,
        functions: &[ItemId],
        find: impl Fn(&Trace, &Event) -> I + Sync,
    ) -> Vec<T> {
        let found_in = |trace: &Trace| Vec::from_iter(trace.own_events().flat_map(|event| find(trace, event)));
        functions.par_iter().flat_map_iter(|&function| found_in(&self.own_trace(function))).collect()
    }

    /// Whether the function's own code, which may come from a macro in another file, can be in the focus.
    pub fn is_in_focus(&self, function: ItemId) -> bool {
        let unit = self.project.unit(function.unit);
        self.focus.needs(unit.file) && self.focus.effort.covers(self.project.item(function).span)
            || self.includes_focus(unit)
            || unit.language == Language::Rust && self.focus_has_macros()
    }

    /// Whether the unit's file, or one that it includes, is in the focus.
    pub fn unit_touches_focus(&self, unit: UnitId) -> bool {
        let unit = self.project.unit(unit);
        self.focus.needs(unit.file) || self.includes_focus(unit)
    }

    fn includes_focus(&self, unit: &Unit) -> bool {
        unit.includes.iter().any(|&file| self.focus.includes(file))
    }

    /// Whether the focus is some files, and one of them is Rust.
    pub fn focus_names_rust(&self) -> bool {
        let mut files = self.focus.files.iter().flatten().filter_map(|&file| self.project.sources.get(file));
        files.any(|file| file.kind == FileKind::Rust)
    }

    /// Whether host code in the focus may call the function, by way of a few others.
    pub fn is_called_from_focus(&self, function: ItemId) -> bool {
        self.focus.files.is_none() || self.called_from_focus().contains(&function)
    }

    fn called_from_focus(&self) -> &FxHashSet<ItemId> {
        self.passes.called.get_or_init(|| self.callees_of(self.host_functions_in_focus().collect()))
    }

    fn host_functions_in_focus(&self) -> impl Iterator<Item = ItemId> {
        self.items_in_focus().map(|(id, _)| id).filter(|&id| self.is_host_function(id))
    }

    pub fn items_in_focus(&self) -> impl Iterator<Item = (ItemId, &Item)> {
        let units = self.project.unit_ids().filter(|&unit| self.focus.needs(self.project.unit(unit).file));
        units.flat_map(|unit| self.project.items_of(unit)).filter(|(_, item)| self.focus.effort.covers(item.span))
    }

    /// The functions near the GPU that `level` may call, by name.
    fn callees_of(&self, mut level: Vec<ItemId>) -> FxHashSet<ItemId> {
        let (mut callees, mut called) = (FxHashSet::default(), FxHashSet::default());
        for _ in 0..FARTHEST {
            let mentions =
                level.iter().filter_map(|&id| self.project.item(id).function()).flat_map(|function| &function.mentions);
            let new: FxHashSet<_> = mentions.copied().filter(|&mention| called.insert(mention)).collect();
            if new.is_empty() {
                break;
            }
            let is_called = |item: &Item| match &item.owner {
                Some(owner) => {
                    new.contains(&Mention::associated(&owner.name, &item.name))
                        || new.contains(&Mention::method(&item.name)) && !is_standard_method(&item.name)
                }
                None => new.contains(&Mention::call(&item.name)),
            };
            level = self.near_gpu().filter(|&id| is_called(self.project.item(id))).collect();
            callees.extend(&level);
        }
        callees
    }

    /// Whether the focus has code that can call, or be called by, host code in other files.
    pub fn focus_has_host_code(&self) -> bool {
        *self.passes.focus_has_host_code.get_or_init(|| self.host_functions_in_focus().next().is_some())
    }
}
