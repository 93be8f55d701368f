//! The fields and globals that a pass assigns, after which one term may stand for other memory.

use super::Order;
use super::schedule::{Schedule, Way};
use super::touches::{Touch, may_point};
use crate::analysis::facts::passes::{Question, contains};
use crate::analysis::facts::prelude::*;
use std::ops::RangeInclusive;

impl<'t> Schedule<'t> {
    /// Whether, on the `way` between the two, the buffer's list is reordered, a callee may assign a field that the
    /// pointer is found by, or the pass itself one that its index or its offset is made from.
    pub fn moves_between(&self, first: usize, second: &Touch, way: Way) -> bool {
        let steps = match way {
            Way::Onward => first + 1..second.step,
            Way::Round(repeat) => self.pass.body_of(repeat, first),
        };
        let is_its_list = |given: &Value| {
            second.buffer.holders().skip(1).any(|list| given.buffer().is(list))
                || matches!(given.buffer().kind(), Kind::List(_)) && contains(given, &second.buffer)
        };
        let reorders = |step: usize| {
            self.event(step).call().is_some_and(|call| {
                call.library_name().zip(call.args.first()).is_some_and(|(name, given)| {
                    has_any_of(name, "swap rotate reverse") && is_its_list(given)
                        || name == "replace" && given.buffer().is(&second.buffer)
                })
            })
        };
        let comes_round =
            |field: &Value| matches!(way, Way::Round(repeat) if self.is_cursor(field, repeat, first, second));
        steps.clone().any(reorders)
            || second.pointer.involves(|field| {
                let is_stored = || {
                    let mut stores = self.assigned().get(&field.key()).into_iter().flatten();
                    stores.any(|(next, _)| (steps.start..=steps.end).contains(next))
                };
                let is_assigned_at =
                    |step| self.order.call_assigns(self.event(step), field, &mut |it| self.order.assigns(it));
                matches!(field.kind(), Kind::Field { .. })
                    && (steps.clone().any(is_assigned_at)
                        || !second.buffer.holders().any(|holder| holder.is(field)) && is_stored())
                    && !comes_round(field)
            })
    }

    pub fn is_reassigned_between(&self, first: &Touch, second: &Touch) -> bool {
        let [ours, theirs] = [first, second].map(|touch| &self.pass.steps[touch.step]);
        let is_one_round = |repeat: &Loop| first.step < second.step && ours.is_in(repeat) && theirs.is_in(repeat);
        // Any other loop around either may come back to it with other memory.
        let around = |step: usize| {
            let repeat = self.pass.steps[step].loops().find(|(_, repeat)| !is_one_round(repeat));
            repeat.map_or(step..step, |(_, repeat)| self.pass.body_of(repeat, step))
        };
        self.assignments(&first.buffer).any(|(step, store)| {
            let (from, to) = (around(first.step), around(second.step));
            (from.start.min(to.start) + usize::from(from.is_empty())..=from.end.max(to.end)).contains(&step)
                && !(to.is_empty() && theirs.rules_out(store))
        })
    }

    /// Whether the pass may put other memory where it finds this, just before one of the `steps`.
    pub fn is_reassigned(&self, buffer: &Value, steps: RangeInclusive<usize>) -> bool {
        self.assignments(buffer).any(|(step, _)| steps.contains(&step))
    }

    pub fn is_assigned_at_most_once(&self, buffer: &Value) -> bool {
        self.assignments(buffer).nth(1).is_none()
    }

    /// What the pass puts in the field, if it assigns that once.
    pub fn only_stored_in(&self, field: &Value) -> Option<&'t Value> {
        match &self.assigned().get(&field.key())?[..] {
            [(_, Event { kind: EventKind::Store { value, .. }, .. })] => Some(value),
            _ => None,
        }
    }

    /// The first field or global that the pass puts the value in.
    pub fn place_of(&self, value: &Value) -> Option<&'t Value> {
        let stores = self.assigned().values().flatten().filter_map(|&(step, event)| match &event.kind {
            EventKind::Store { place, value: stored } if stored.key() == value.key() => Some((step, event.span, place)),
            _ => None,
        });
        stores.min_by_key(|&(step, span, _)| (step, span)).map(|(.., place)| place)
    }

    fn assigned(&self) -> &FxHashMap<Key, Vec<(usize, &'t Event)>> {
        self.assigned.get_or_init(|| {
            let (mut assigned, mut next) = (FxHashMap::<_, Vec<_>>::default(), 0);
            walk(&self.pass.summary.events, &mut |event| {
                if let EventKind::Store { place, .. } = &event.kind
                    && may_point(place)
                {
                    assigned.entry(place.key()).or_default().push((next, event));
                }
                next += usize::from(self.pass.steps.get(next).is_some_and(|step| std::ptr::eq(step.event, event)));
            });
            assigned
        })
    }

    fn assignments(&self, buffer: &Value) -> impl Iterator<Item = (usize, &'t Event)> {
        let holders = buffer.holders().filter(|_| !matches!(buffer.kind(), Kind::Memory(_)));
        holders.filter_map(|holder| self.assigned().get(&holder.key())).flatten().copied()
    }
}

impl Order<'_> {
    /// Whether the function may assign the field, at any distance.
    fn assigns(&self, question: Question) -> bool {
        self.tables.assigns.solve(question, &|Question(function, field), of| {
            has(&self.host.summary(*function).events, &mut |event| match &event.kind {
                EventKind::Store { place, .. } => place.key() == field.key(),
                _ => self.call_assigns(event, field, of),
            })
        })
    }

    /// Whether the event gives what holds the `field` to a callee `of` which this is so.
    pub(super) fn call_assigns(&self, event: &Event, field: &Value, of: &mut dyn FnMut(Question) -> bool) -> bool {
        let is_holder = |arg: &Value| field.holders().skip(1).any(|holder| holder.is(arg.buffer()));
        event.call().filter(|call| call.args.iter().any(is_holder)).is_some_and(|call| {
            event.unfollowed_callees().iter().any(|&callee| {
                let name = || self.host.in_callee(field, call, &self.host.parameters(callee));
                self.resolver.is_defined(callee) && name().is_some_and(|name| of(Question(callee, name)))
            })
        })
    }
}
