//! Addresses that a variable keeps while a branch or a callee gives their field new memory.

use super::dangling::{Dead, raw_addresses};
use super::owners::{Death, Owner};
use super::{Dangling, End, Order};
use crate::analysis::facts::passes::Question;
use crate::analysis::facts::prelude::*;
use crate::analysis::origin::Holders;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum When {
    Sometimes,
    Always,
}

impl Order<'_> {
    pub(super) fn stale_addresses(&self, holders: &Holders, function: ItemId) -> Vec<Dangling> {
        let summary = self.host.summary(function);
        let (mut suspects, mut seen) = (Vec::new(), FxHashSet::default());
        let whole = self.project.item(function).span;
        self.find_stale(&summary.events, whole, &mut Vec::new(), &mut suspects);
        suspects.retain(|(address, _)| {
            let taken = taken_at(address, whole);
            seen.insert(taken) && self.is_copied(taken, function)
        });
        let late_use = |(address, call): &(Value, Span)| {
            let is_it = |one: &Value| taken_at(one, whole) == taken_at(address, whole);
            let after = Span { start: call.end, ..whole };
            let dead = Dead { made: None, death: Death { at: *call, end: End::Replaced, after }, within: function };
            self.first_use(holders, function, Some(after), &|value| raw_addresses(value).iter().any(is_it), &dead)
        };
        suspects.iter().filter_map(late_use).collect()
    }

    /// Adds each address that is handed on after one of the `earlier` steps has replaced its memory, with that step.
    fn find_stale<'e>(
        &self,
        events: &'e [Event],
        whole: Span,
        earlier: &mut Vec<&'e Event>,
        found: &mut Vec<(Value, Span)>,
    ) {
        for event in events {
            let handed = if earlier.is_empty() { Vec::new() } else { self.handed_on(event) };
            let is_in_field = |address: &Value| matches!(address.buffer().kind(), Kind::Field { .. });
            for address in handed.iter().flat_map(raw_addresses).filter(is_in_field) {
                let (taken, buffer) = (taken_at(&address, whole), address.buffer());
                let mut later =
                    earlier.iter().rev().take_while(|it| it.span.file == taken.file && taken.end <= it.span.start);
                let replaces = |call: &Event, when| self.may_replace(call, buffer, &mut |it| self.replaces(it, when));
                // A buffer that only grows stays where it is, if it has been asked for as much before.
                let is_covered = |call: &Event| {
                    let mut before = earlier.iter().filter(|it| it.span.file == taken.file && it.span.end <= taken.end);
                    before.any(|first| asks_no_more(call, first) && replaces(first, When::Sometimes))
                        && !replaces(call, When::Always)
                };
                let replacing = later.find(|call| replaces(call, When::Sometimes) && !is_covered(call));
                found.extend(replacing.map(|call| (address.clone(), call.span)));
            }
            let Some(branch) = event.branch() else {
                event.children().for_each(|inner| with_stack(|| self.find_stale(inner, whole, earlier, found)));
                earlier.extend((!event.unfollowed_callees().is_empty() || self.is_regrowth(event)).then_some(event));
                continue;
            };
            let (before, mut onward) = (earlier.len(), Vec::new());
            for arm in &branch.arms {
                with_stack(|| self.find_stale(&arm.events, whole, earlier, found));
                onward.extend(earlier.drain(before..).filter(|_| arm.leaves.is_none()));
            }
            earlier.extend(onward);
        }
    }

    fn may_replace(&self, event: &Event, field: &Value, of: &mut dyn FnMut(Question) -> bool) -> bool {
        match &event.kind {
            EventKind::Store { place, .. } => place.is(field) && self.is_regrowth(event),
            _ => self.call_assigns(event, field, &mut |it| self.resolver.may_reach(it.0, Reach::Gpu) && of(it)),
        }
    }

    /// Whether the event puts a new buffer in a field that is the one owner of the old.
    fn is_regrowth(&self, event: &Event) -> bool {
        let EventKind::Store { place, value } = &event.kind else { return false };
        matches!(value.kind(), Kind::Memory(_))
            && self.is_sole_owner(place)
            && self.project.body(event.home).is_some_and(|body| {
                Owner { order: self, function: event.home, body, ty: place.ty }.replacement(event.span).is_some()
            })
    }

    /// Whether the function may free what the field holds and put new memory there, at any distance.
    fn replaces(&self, question: Question, when: When) -> bool {
        self.tables.replaces.solve((question, when), &|&(Question(function, ref field), when), of| {
            let summary = self.host.summary(function);
            let is_freed = || self.freed(function).iter().any(|freed| freed.pointer.is(field));
            let mut does_it = |event: &Event| match &event.kind {
                EventKind::Store { place, value } => {
                    place.is(field)
                        && (self.is_regrowth(event) || matches!(value.kind(), Kind::Memory(_)) && is_freed())
                }
                _ => self.may_replace(event, field, &mut |question| of((question, when))),
            };
            let may_return = |event: &Event| {
                event.branch().is_some_and(|branch| branch.arms.iter().any(|arm| arm.leaves == Some(Leave::Return)))
            };
            match when {
                When::Sometimes => has(&summary.events, &mut does_it),
                When::Always => summary.events.iter().take_while(|event| !may_return(event)).any(does_it),
            }
        })
    }

    /// Whether a variable is given the address that is `taken` there, and no reference to its field.
    fn is_copied(&self, taken: Span, function: ItemId) -> bool {
        let (Some(body), mut is_copied) = (self.project.body(function), false) else { return false };
        body.value.walk(&mut |expr| {
            if let ExprKind::Let(declared) = &expr.kind
                && let Some(initial) = declared.value.as_ref().filter(|it| it.span.contains(taken))
            {
                let is_reference = |local| matches!(body.local(local).ty, Type::Reference { .. });
                is_copied = !matches!(declared.pattern, Pattern::Bind(local) if is_reference(local))
                    && !matches!(
                        initial.kind,
                        ExprKind::Unary(UnaryOp::Address | UnaryOp::Borrow | UnaryOp::BorrowMut, _)
                    );
            }
        });
        is_copied
    }
}

/// Where the function with the span `whole` reads the address from its field, or calls the getter that does.
fn taken_at(address: &Value, whole: Span) -> Span {
    if whole.contains(address.made_at()) { address.made_at() } else { address.span }
}

/// Whether no size that the `later` call is given exceeds that of the `first`.
fn asks_no_more(later: &Event, first: &Event) -> bool {
    let (Some(later), Some(first)) = (later.call(), first.call()) else { return false };
    let [later, first] = [later, first].map(|call| Vec::from_iter(call.args.iter().filter(|arg| arg.ty.is_number())));
    let is_within = |(size, most): (&&Value, &&Value)| match (size.kind(), size.int().zip(most.int())) {
        (_, Some((size, most))) => size <= most,
        (Kind::Derived { how: How::Binary(BinaryOp::Div | BinaryOp::Sub | BinaryOp::Shr), operands }, _)
            if operands[0].key() == most.key() =>
        {
            true
        }
        _ => size.key() == most.key(),
    };
    later.len() == first.len() && later.iter().zip(&first).all(is_within)
}
