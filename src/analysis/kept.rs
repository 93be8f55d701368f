//! What one analysis leaves to the next, for a draft after an edit. An exact audit starts afresh.

use super::eval::OwnTraces;
use super::{Analysis, boundary, reach};
use crate::model::*;
use std::mem::discriminant;
use std::sync::Arc;

#[derive(Default)]
pub struct Kept {
    /// Of the project that the rest is about.
    units: Vec<Arc<Unit>>,
    traces: OwnTraces,
    reach: reach::Cache,
    names: boundary::Names,
}

impl Analysis<'_> {
    pub fn keep(self) -> Kept {
        let units = self.project.units.clone();
        Kept { units, traces: self.eval.own_traces, reach: self.reach, names: self.boundary.names }
    }

    /// Takes over what the edits since then are unlikely to have changed.
    pub fn resume(&mut self, Kept { units, mut traces, reach, names }: Kept) {
        if !units.iter().map(|unit| unit.file).eq(self.project.units.iter().map(|unit| unit.file)) {
            return;
        }
        let old = |unit: UnitId| &*units[unit.0 as usize];
        let kinds = |unit: &Unit| unit.items.iter().map(|item| discriminant(&item.kind)).collect::<Vec<_>>();
        let edited: Vec<_> =
            self.project.unit_ids().filter(|&unit| !std::ptr::eq(old(unit), self.project.unit(unit))).collect();
        // Items are known by their numbers, and a trace may hold those of any type in its language.
        let renumbered = edited.iter().filter(|&&unit| kinds(old(unit)) != kinds(self.project.unit(unit)));
        let renumbered: Vec<_> = renumbered.map(|&unit| old(unit).language).collect();
        traces.retain(|function, trace| {
            !renumbered.contains(&old(function.unit).language)
                && !trace.visited.iter().any(|unit| edited.contains(unit))
        });
        self.eval.own_traces = traces;
        if renumbered.is_empty() {
            self.reach = reach.without_words_of(&edited);
        }
        // Host code says which names are asked for, and kernels which of them are found.
        if edited.iter().all(|&unit| old(unit).language == Language::Cuda) {
            self.boundary.names.texts = names.texts;
        } else if renumbered.is_empty() {
            self.boundary.names.evidence = names.evidence;
        }
    }
}
