//! How data moves from launch to launch, and between the device and the host.

mod order;
mod pass;
mod region;
mod round_trips;
mod statistics;

pub use order::{EarlyRead, Staleness};
pub use pass::LaunchSite;
pub use round_trips::{Destination, RoundTrip};
pub use statistics::{Repetition, SplitStatistic};

use super::Analysis;
use super::memo::Memo;
use super::trace::{EventKind, Passing, Trace};
use crate::model::*;
use std::sync::Arc;

#[derive(Default)]
pub struct Cache {
    launchers: Memo<(), Arc<[Launcher]>>,
    helper_traces: Memo<ItemId, Arc<Trace>>,
}

/// A function, and the kernels that one of its launches may start.
type Launcher = (ItemId, Vec<ItemId>);

impl Analysis<'_> {
    /// Those that may touch the focus, at least.
    fn launchers(&self) -> Arc<[Launcher]> {
        self.dataflow.launchers.get((), || {
            let is_wanted = |id| self.index.language(id) == Language::Cuda && self.is_in_focus(id);
            let compiled = self.in_traces(&self.launch_homes(is_wanted), |_, event| match &event.kind {
                EventKind::Launch(launch) if launch.passing == Passing::Compiled => {
                    let kernels = self.kernels_of(&launch.function, event.home).kernels;
                    Some((event.home, kernels.into_iter().map(|(_, id)| id).collect()))
                }
                _ => None,
            });
            self.launches().iter().map(|launch| (launch.home, launch.kernels.clone())).chain(compiled).collect()
        })
    }

    /// `functions` and their possible callers, in order.
    fn with_callers(&self, functions: Vec<ItemId>, farthest: u8) -> Vec<ItemId> {
        sorted(self.spread(sorted(functions), farthest).into_keys())
    }

    fn is_test(&self, function: ItemId) -> bool {
        self.project.item(function).function().is_some_and(|function| function.marks.test)
    }
}

fn sorted(functions: impl IntoIterator<Item = ItemId>) -> Vec<ItemId> {
    let mut all: Vec<_> = functions.into_iter().collect();
    all.sort_unstable();
    all.dedup();
    all
}
