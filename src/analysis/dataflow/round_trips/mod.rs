//! Values that come from the device, are computed with on the host, and go back.

mod mapped;
mod rarity;
mod screen;
mod taint;
mod walk;

use super::roots::{Callees, callee_of};
use super::sorted;
use crate::analysis::Analysis;
use crate::analysis::api::Api;

use crate::analysis::trace::EventKind;
use crate::analysis::value::Kind;
use crate::model::api::{Direction, Space};
use crate::model::*;
use mapped::MappedNames;
pub use rarity::Periodic;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use screen::Prospect;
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
    /// One for each computation, and each pair of files that its data comes from and goes to.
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
        let senders = self.senders(&mapped.users);
        let (mut found, mut known) = (Vec::new(), Fields::default());
        let mut roots = sorted(readers.into_iter().chain(mapped.users.iter().copied()));
        // What one method leaves in a field, another picks up.
        for _ in 0..=MOST_FIELD_HOPS {
            let outcomes = self.follow_outwards(roots, &mapped, &known, &senders);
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
        let is_near = |trip: &&RoundTrip| {
            [trip.read, trip.computation, trip.destination_span].iter().any(|end| self.focus.needs(end.file))
        };
        let wanted: FxHashSet<_> = found.iter().filter(is_near).map(|trip| trip.computation).collect();
        found.retain(|trip| {
            wanted.contains(&trip.computation)
                && seen.insert((trip.computation, trip.read.file, trip.destination_span.file))
        });
        found
    }

    /// Walks `roots`, then the callers of those that hand device data on, and so on.
    fn follow_outwards(
        &self,
        roots: Vec<ItemId>,
        mapped: &MappedNames,
        fields: &Fields,
        senders: &Callees,
    ) -> Vec<Outcome> {
        const FARTHEST: usize = 3;
        const MOST_TESTS: usize = 32;
        // Only a copy shows in a function's own trace.
        let is_unscreened = |root: &ItemId| !fields.is_empty() || mapped.users.binary_search(root).is_ok();
        let (mut level, mut all, mut readers, mut done) = (roots, Vec::new(), Callees::default(), FxHashSet::default());
        // A reader is often reached through a trait, and then only the names of the focus's types lead to its users.
        let reads_in_focus = level.iter().any(|&root| self.is_in_focus(root));
        let may_concern_focus = |root| self.may_run_with_focus(root) || reads_in_focus && self.concerns_focus(root);
        for distance in 0..=FARTHEST {
            let walk = |&root: &ItemId| match distance == 0 && is_unscreened(&root) {
                false if let prospect @ (Prospect::Leaks | Prospect::Ends) = self.prospect(root, &readers, senders) => {
                    (false, Outcome { leaks: matches!(prospect, Prospect::Leaks), ..Outcome::default() })
                }
                // It can give no finding in the focus, though its callers may.
                _ if !may_concern_focus(root) && !self.stores_in_field(root) => {
                    (false, Outcome { leaks: true, ..Outcome::default() })
                }
                _ => (true, Walk::new(self, mapped, fields.clone()).run(&self.full_trace(root))),
            };
            let outcomes: Vec<_> = level.par_iter().map(walk).collect();
            let mut leaking = Vec::new();
            for (root, (is_walked, mut outcome)) in level.into_iter().zip(outcomes) {
                outcome.stored.retain(|_| !self.is_test(root));
                done.extend(is_walked.then_some(root));
                leaking.extend((outcome.leaks && !readers.has(root)).then_some(root));
                all.extend(is_walked.then_some(outcome));
            }
            // Further out, whatever is built on a tensor type would count.
            leaking.retain(|&reader| {
                distance == 0 || self.gives_plain_data(reader) || mapped.users.binary_search(&reader).is_ok()
            });
            readers.add(self, &leaking);
            level = if distance == 0 { self.possible_callers_of(&leaking) } else { self.close_callers_of(&leaking) };
            level.retain(|caller| !done.contains(caller));
            // A suite of this size reads tensors back in order to check them.
            if level.iter().filter(|&&caller| self.is_test(caller)).count() > MOST_TESTS {
                level.retain(|&caller| !self.is_test(caller));
            }
        }
        all
    }

    /// Whether it may leave a number in a field or a global, itself or through a setter, for the product to find.
    fn stores_in_field(&self, function: ItemId) -> bool {
        let is_setter = |callee: ItemId| {
            let receiver = self.project.item(callee).function().and_then(|it| it.signature.get().params.first());
            receiver.is_some_and(|it| it.name == "self" && matches!(it.ty, Type::Reference { constant: false, .. }))
                || self.index.language(callee) == Language::Cuda && self.project.item(callee).owner.is_some()
        };
        !self.is_test(function)
            && self.own_trace(function).own_events().any(|event| match &event.kind {
                EventKind::Store { place, .. } => {
                    place.ty.is_number() && matches!(place.buffer().kind(), Kind::Field { .. } | Kind::Item(_))
                }
                EventKind::Call(call) => {
                    call.args.iter().any(|arg| arg.ty.is_number()) && callee_of(event).is_some_and(is_setter)
                }
                _ => false,
            })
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
