//! How data moves from launch to launch, and between the device and the host.

mod order;
mod pass;
mod region;
mod roots;
mod round_trips;
mod statistics;

pub use order::{EarlyRead, Staleness};

pub use round_trips::{Destination, RoundTrip};
pub use statistics::{Repetition, SplitStatistic};

use super::memo::Memo;
use super::trace::{Event, Trace};
use crate::model::*;
use std::sync::Arc;

#[derive(Default)]
pub struct Cache {
    launchers: Memo<(), Arc<[roots::Launcher]>>,
    helper_traces: Memo<ItemId, Arc<Trace>>,
    periodic_branches: Memo<ItemId, Arc<[round_trips::Periodic]>>,
}

/// Whether any event, at any depth, passes `test`.
fn has(events: &[Event], test: &impl Fn(&Event) -> bool) -> bool {
    events.iter().any(|event| test(event) || event.children().any(|inner| has(inner, test)))
}

/// The greatest weight that the events on one path can add up to, a loop counting once.
fn most_in_a_run(events: &[Event], weight: &impl Fn(&Event) -> usize) -> usize {
    let inside = |event: &Event| event.children().map(|inner| most_in_a_run(inner, weight)).max().unwrap_or(0);
    events.iter().map(|event| weight(event).max(inside(event))).sum()
}

fn sorted(functions: impl IntoIterator<Item = ItemId>) -> Vec<ItemId> {
    let mut all: Vec<_> = functions.into_iter().collect();
    all.sort_unstable();
    all.dedup();
    all
}
