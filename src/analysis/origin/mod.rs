//! Looks backwards over summaries: where a field, a parameter or a result gets its value.

mod exports;
mod holders;
mod memory;
mod search;
mod texts;
mod usage;

pub use holders::Holders;
pub use memory::HostMemory;
pub use texts::Text;

use super::graph::Graph;
use super::host::Host;
use super::memo::{Memo, Once};
use super::resolve::{Program, Resolver};
use super::term::{Guard, Value};
use crate::model::{ItemId, Name};
use search::Search;
use std::sync::Arc;

#[derive(Clone, Copy)]
pub struct Origin<'p> {
    project: Program<'p>,
    resolver: &'p Resolver<'p>,
    host: Host<'p>,
    graph: Graph<'p>,
    tables: &'p Tables,
}

#[derive(Default)]
pub struct Tables {
    constructions: Memo<ItemId, Arc<[Value]>>,
    initial_values: Memo<(ItemId, Name), Arc<usage::Initial>>,
    writes: Memo<(ItemId, Name), Arc<[usage::Write]>>,
    mapped_types: Memo<ItemId, bool>,
    exports: Once<Vec<exports::Export>>,
    has_locked_memory: Once<bool>,
}

pub type Sources = Vec<(Guard, Value)>;

impl<'p> Origin<'p> {
    pub fn new(resolver: &'p Resolver<'p>, host: Host<'p>, graph: Graph<'p>, tables: &'p Tables) -> Self {
        Origin { project: resolver.project, resolver, host, graph, tables }
    }

    /// What `value` may be, as far back as that can be followed. `None` and null are left out.
    /// Where the trail ends, the last value on it is given: a parameter that nobody passes, say.
    pub fn sources(&self, value: &Value) -> Sources {
        self.sources_until(value, &|_| false)
    }

    /// The same, but a value that `is_enough` is not looked behind.
    pub fn sources_until(&self, value: &Value, is_enough: &dyn Fn(&Value) -> bool) -> Sources {
        Search::new(*self, value, is_enough, None).sources(value)
    }
}
