//! Values that come from the device, are computed with on the host, and go back.

mod mapped;
mod rarity;
mod taint;
mod walk;

use super::sorted;
use crate::analysis::Analysis;
use crate::analysis::api::Api;
use crate::analysis::trace::{Event, EventKind, Target, Trace};
use crate::analysis::value::Kind;
use crate::model::api::{Direction, Operation, Space};
use crate::model::*;
use mapped::MappedNames;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use taint::Fields;
use walk::{Outcome, Walk};

pub struct RoundTrip {
    pub read: Span,
    /// The first arithmetic or comparison.
    pub computation: Span,
    pub destination: Destination,
    pub destination_span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    Upload,
    MappedWrite,
    KernelArgument,
    /// It decides whether a kernel is launched.
    Launch,
}

impl Analysis<'_> {
    /// One for each computation.
    pub fn round_trips(&self) -> Vec<RoundTrip> {
        const MOST_FIELD_HOPS: usize = 2;
        if !self.focus_has_host_code() {
            return Vec::new();
        }
        let mapped = self.mapped_names();
        let readers = self.functions_calling(|api| match api {
            Api::Copy(entry) => matches!(entry.direction, None | Some(Direction::DeviceToHost)),
            Api::Alloc(entry) => entry.space == Space::Managed,
            _ => false,
        });
        let (mut found, mut known) = (Vec::new(), Fields::default());
        let mut roots = sorted(readers.into_iter().chain(mapped.users.iter().copied()));
        // What one method leaves in a field, another picks up.
        for _ in 0..=MOST_FIELD_HOPS {
            let outcomes = self.follow_outwards(roots, &mapped, &known);
            let mut new = Vec::new();
            for outcome in outcomes {
                found.extend(outcome.trips);
                for (field, taint) in outcome.stored {
                    known.entry(field.clone()).or_insert_with(|| {
                        new.push(field);
                        taint
                    });
                }
            }
            roots = sorted(new.iter().flat_map(|(owner, field)| self.possible_readers(*owner, field)));
        }
        let mut seen = FxHashSet::default();
        found.retain(|trip| seen.insert(trip.computation));
        found
    }

    /// Walks `roots`, then the callers of those that hand device data on, and so on.
    fn follow_outwards(&self, roots: Vec<ItemId>, mapped: &MappedNames, fields: &Fields) -> Vec<Outcome> {
        const FARTHEST: usize = 4;
        let mut seen: FxHashSet<_> = roots.iter().copied().collect();
        let (mut level, mut all) = (roots, Vec::new());
        for _ in 0..=FARTHEST {
            let walk = |&root: &ItemId| {
                let walk = |trace: &Trace| Walk::new(self, mapped, fields.clone()).run(trace);
                let needs_all = !fields.is_empty() || mapped.users.binary_search(&root).is_ok();
                match needs_all || self.goes_on_after_reading(&self.trace(root), &seen) {
                    true => walk(&self.full_trace(root)),
                    false if self.is_test(root) => Outcome::default(),
                    false => walk(&self.trace(root)),
                }
            };
            let outcomes: Vec<_> = level.par_iter().map(walk).collect();
            let leaking = level.iter().zip(&outcomes).filter(|(_, outcome)| outcome.leaks);
            level = sorted(leaking.flat_map(|(&root, _)| self.possible_callers(root)));
            level.retain(|&caller| self.is_host_function(caller) && seen.insert(caller));
            all.extend(outcomes);
        }
        all
    }

    /// Whether anything can reach the device after something has come from it, itself or through one of `readers`.
    fn goes_on_after_reading(&self, trace: &Trace, readers: &FxHashSet<ItemId>) -> bool {
        let unfollowed = |event: &Event| match &event.kind {
            EventKind::Call(call) if let (Target::Function(callee), []) = (&call.target, &call.events[..]) => {
                Some(*callee)
            }
            _ => None,
        };
        let reads = |event: &Event| match &event.kind {
            EventKind::Copy(copy) => matches!(copy.direction, None | Some(Direction::DeviceToHost)),
            EventKind::Alloc { space, .. } => matches!(space, Space::Managed | Space::Mapped),
            _ => unfollowed(event).is_some_and(|callee| readers.contains(&callee)),
        };
        let sends = |event: &Event| match &event.kind {
            EventKind::Launch(_) => true,
            EventKind::Copy(copy) => {
                !matches!(copy.direction, Some(Direction::DeviceToHost | Direction::DeviceToDevice))
            }
            EventKind::Operation { kind, .. } => matches!(kind, Operation::Work | Operation::Replay | Operation::Fill),
            EventKind::Store { place, .. } => matches!(place.kind(), Kind::Field { .. } | Kind::Item(_)),
            _ => unfollowed(event).is_some_and(|callee| self.gpu_distance(callee).is_some()),
        };
        let all = trace.all_events();
        let is_loop_of_both = |event: &&Event| matches!(&event.kind, EventKind::Loop(repeat) if has(&repeat.events, &reads) && has(&repeat.events, &sends));
        all.iter().skip_while(|event| !reads(event)).skip(1).any(|event| sends(event))
            || all.iter().any(is_loop_of_both)
    }

    /// The functions whose text has the name of a field of `owner`, or of the global that `owner` is.
    fn possible_readers(&self, owner: ItemId, field: &str) -> Vec<ItemId> {
        let (project, name) = (self.project, &self.project.item(owner).name);
        let units = project.unit_ids().filter(|&unit| self.can_see(unit, owner) && self.names_word(unit, name));
        let reads = |(id, item): &(ItemId, &Item)| {
            self.is_host_function(*id) && has_word(project.sources.text(item.span), field)
        };
        units.flat_map(|unit| project.items_of(unit)).filter(reads).map(|(id, _)| id).collect()
    }

    fn can_see(&self, unit: UnitId, item: ItemId) -> bool {
        let (from, to) = (self.project.unit(unit), self.project.unit(item.unit));
        match (from.language, to.language) {
            (Language::Rust, Language::Rust) => self.index.crates.sees(unit, item.unit),
            (Language::Cuda, Language::Cuda) => unit == item.unit || from.includes.contains(&to.file),
            _ => false,
        }
    }
}

/// Whether any event, at any depth, passes `test`.
fn has(events: &[Event], test: &impl Fn(&Event) -> bool) -> bool {
    events.iter().any(|event| test(event) || event.children().any(|inner| has(inner, test)))
}

fn has_word(text: &str, word: &str) -> bool {
    let is_letter = |letter: char| letter.is_alphanumeric() || letter == '_';
    text.match_indices(word)
        .any(|(at, _)| !text[..at].ends_with(is_letter) && !text[at + word.len()..].starts_with(is_letter))
}
