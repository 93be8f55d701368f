//! Running a question over the traces of many functions, and only over those that the focus needs.

use super::Analysis;
use super::trace::{Event, Trace};
use crate::model::*;
use rayon::prelude::*;
use std::sync::OnceLock;

#[derive(Default)]
pub struct Cache {
    focus_has_macros: OnceLock<bool>,
    focus_has_host_code: OnceLock<bool>,
}

impl Analysis<'_> {
    /// What `find` makes of each event that belongs to one of `functions`, in order.
    pub fn in_traces<T: Send, I: IntoIterator<Item = T>>(
        &self,
        functions: &[ItemId],
        find: impl Fn(&Trace, &Event) -> I + Sync,
    ) -> Vec<T> {
        functions.par_iter().flat_map_iter(|&function| found_in(&self.trace(function), &find)).collect()
    }

    /// The same over the cheaper traces that follow callees only for their values.
    pub fn in_own_traces<T: Send, I: IntoIterator<Item = T>>(
        &self,
        functions: &[ItemId],
        find: impl Fn(&Trace, &Event) -> I + Sync,
    ) -> Vec<T> {
        functions.par_iter().flat_map_iter(|&function| found_in(&self.own_trace(function), &find)).collect()
    }

    /// Whether the function's own code, which may come from a macro in another file, can be in the focus.
    pub fn is_in_focus(&self, function: ItemId) -> bool {
        let unit = self.project.unit(function.unit);
        let has_macros = |file: &FileId| {
            self.project
                .sources
                .get(*file)
                .is_some_and(|file| file.kind == FileKind::Rust && file.text.contains("macro_rules!"))
        };
        self.focus.needs(unit.file)
            || unit.includes.iter().any(|&file| self.focus.includes(file))
            || unit.language == Language::Rust
                && *self.passes.focus_has_macros.get_or_init(|| self.focus.files.iter().flatten().any(has_macros))
    }

    /// Whether the focus has code that can call, or be called by, host code in other files.
    pub fn focus_has_host_code(&self) -> bool {
        *self.passes.focus_has_host_code.get_or_init(|| {
            let units = self.project.unit_ids().filter(|&unit| self.focus.needs(self.project.unit(unit).file));
            units.flat_map(|unit| self.project.items_of(unit)).any(|(id, _)| self.is_host_function(id))
        })
    }
}

fn found_in<T, I: IntoIterator<Item = T>>(trace: &Trace, find: impl Fn(&Trace, &Event) -> I) -> Vec<T> {
    trace.own_events().flat_map(|event| find(trace, event)).collect()
}
