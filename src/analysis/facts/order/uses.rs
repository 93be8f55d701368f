//! Which calls lead to a use of a buffer, and how many events lie on the way.

use super::Order;
use super::families::{family_of, first_of};
use super::touches::{may_point, pointers};
use crate::analysis::facts::passes::{Question, any_element, contains, contents};
use crate::analysis::facts::prelude::*;
use crate::analysis::origin::Holders;

/// Buffers, by what a call must be given to get at them.
#[derive(Default)]
pub(super) struct Watched<'w> {
    by_holder: FxHashMap<Key, Vec<&'w Value>>,
    globals: Vec<&'w Value>,
    /// The holders that a loop picks from a list, whichever loop that is.
    members: FxHashSet<Key>,
}

impl<'w> FromIterator<&'w Value> for Watched<'w> {
    fn from_iter<I: IntoIterator<Item = &'w Value>>(buffers: I) -> Self {
        let (mut watched, mut seen) = (Watched::default(), FxHashSet::default());
        for buffer in buffers.into_iter().filter(|buffer| seen.insert(buffer.key())) {
            watched.globals.extend(buffer.is_global().then_some(buffer));
            for holder in buffer.holders().skip(1).chain([buffer]) {
                watched.by_holder.entry(holder.key()).or_default().push(buffer);
                watched.members.extend(Some(any_element(holder)).filter(|&any| any != holder.key()));
            }
        }
        watched
    }
}

impl Watched<'_> {
    /// Whether the call's result is one of the buffers, or has one inside.
    pub fn are_given_by(&self, call: &Call) -> bool {
        let mut is_found = false;
        call.result.walk(&mut |part| {
            is_found |= self.by_holder.contains_key(&part.key())
                && !call.args.iter().any(|arg| contains(arg, part) || part.holders().any(|it| it.is(arg)));
            matches!(part.kind(), Kind::Record { .. } | Kind::List(_) | Kind::Choice(_) | Kind::View { .. })
        });
        is_found
    }

    pub fn is_empty(&self) -> bool {
        self.by_holder.is_empty()
    }
}

impl Order<'_> {
    /// Whether the callee may use any of the `buffers`.
    pub(super) fn may_use_any(&self, holders: &Holders, call: &Call, callee: ItemId, buffers: &Watched) -> bool {
        if !self.resolver.is_defined(callee) {
            return false;
        }
        let is_of_other_loop = |arg: &Value| {
            !buffers.by_holder.contains_key(&arg.buffer().key())
                && buffers.members.contains(&any_element(arg.buffer()))
                && (self.resolver.may_reach(callee, Reach::Gpu) || self.may_use(holders, call, callee, arg.buffer()))
        };
        self.in_reach(holders, call, buffers).any(|buffer| self.may_use(holders, call, callee, buffer))
            || !buffers.members.is_empty() && call.args.iter().any(is_of_other_loop)
    }

    /// The `buffers` that the call is given a way to.
    fn in_reach<'w>(
        &self,
        holders: &Holders,
        call: &Call,
        buffers: &'w Watched,
    ) -> impl Iterator<Item = &'w Value> + use<'w> {
        let is_whole = |arg: &&Value| matches!(arg.buffer().kind(), Kind::Record { .. } | Kind::List(_));
        let mut keys = contents(&Vec::from_iter(call.args.iter().filter(is_whole).cloned()));
        keys.extend(call.args.iter().map(|arg| arg.buffer().key()));
        keys.extend(
            call.args.iter().filter(|arg| may_point(arg)).map(|arg| self.region(holders, arg, None).buffer.key()),
        );
        keys.into_iter().filter_map(|key| buffers.by_holder.get(&key)).flatten().chain(&buffers.globals).copied()
    }

    /// The most events that the callee comes to, with the calls unfolded that lead to one of the `buffers`.
    pub(super) fn width_for_any(&self, holders: &Holders, call: &Call, callee: ItemId, buffers: &Watched) -> usize {
        self.in_reach(holders, call, buffers)
            .map(|buffer| self.width_for(holders, call, callee, buffer))
            .max()
            .unwrap_or(0)
    }

    fn width_for(&self, holders: &Holders, call: &Call, callee: ItemId, buffer: &Value) -> usize {
        let mut width = 0;
        self.passes_on(holders, call, callee, buffer, &mut |question| {
            let count = || self.width_of(callee, &|call, inner| self.width_for(holders, call, inner, &question.1));
            if self.is_used(holders, question.clone()) {
                width = width.max(self.tables.use_widths.get((question.clone(), holders.key), count).unwrap_or(0));
            }
            false
        });
        width
    }

    /// The same, with the calls unfolded that lead to a wait.
    pub(super) fn width_for_waits(&self, function: ItemId) -> usize {
        let count = || self.width_of(function, &|_, callee| self.width_for_waits(callee));
        if self.may_wait(function) { self.tables.wait_widths.get(function, count).unwrap_or(0) } else { 0 }
    }

    fn width_of(&self, function: ItemId, of_callee: &dyn Fn(&Call, ItemId) -> usize) -> usize {
        let mut width = 0_usize;
        walk(&self.host.summary(function).events, &mut |event| {
            let inner = event
                .call()
                .into_iter()
                .flat_map(|call| event.unfollowed_callees().iter().map(|&it| of_callee(call, it)));
            width = inner.fold(width.saturating_add(1), usize::saturating_add);
        });
        width
    }

    /// Whether the callee may give the buffer to the device or touch it itself, at any distance.
    pub(super) fn may_use(&self, holders: &Holders, call: &Call, callee: ItemId, buffer: &Value) -> bool {
        self.passes_on(holders, call, callee, buffer, &mut |question| self.is_used(holders, question))
    }

    fn is_used(&self, holders: &Holders, question: Question) -> bool {
        self.tables.uses.solve((question, holders.key), &|(Question(function, buffer), _), of| {
            let is_it = |pointer: &Value| family_of(&self.region(holders, pointer, None).buffer) == family_of(buffer);
            let summary = self.host.summary(*function);
            let mut kept = FxHashSet::default();
            has(&summary.events, &mut |event| {
                if let EventKind::Store { place, value } = &event.kind
                    && place.key() == buffer.key()
                    && matches!(value.buffer().kind(), Kind::Memory(_))
                {
                    kept.insert(value.buffer().key());
                }
                let mut given = pointers(self.resolver, event).into_iter();
                given.any(|(pointer, ..)| is_it(&pointer) || kept.contains(&pointer.buffer().key()))
            }) || has(&summary.events, &mut |event| {
                let mut callees = event.unfollowed_callees().iter();
                event.call().is_some_and(|call| {
                    callees.any(|&callee| {
                        self.passes_on(holders, call, callee, buffer, &mut |question| of((question, holders.key)))
                    })
                })
            })
        })
    }

    fn passes_on(
        &self,
        holders: &Holders,
        call: &Call,
        callee: ItemId,
        buffer: &Value,
        of: &mut dyn FnMut(Question) -> bool,
    ) -> bool {
        let is_inside =
            |arg: &Value| matches!(arg.buffer().kind(), Kind::Record { .. } | Kind::List(_)) && contains(arg, buffer);
        let is_holder = |arg: &Value| buffer.holders().skip(1).any(|holder| holder.key() == arg.buffer().key());
        let is_it = |arg: &Value| {
            may_point(arg)
                && self.region(holders, arg, None).buffer.key() == buffer.key()
                && arg.involves(|part| buffer.holders().take(2).any(|it| it.key() == part.key()))
        };
        if !self.resolver.is_defined(callee)
            || !buffer.is_global() && !call.args.iter().any(|arg| is_holder(arg) || is_it(arg) || is_inside(arg))
        {
            return false;
        }
        let params = self.host.parameters(callee);
        let mut names: Vec<_> =
            call.args.iter().zip(&*params).filter(|(arg, _)| is_it(arg)).map(|(_, param)| param.clone()).collect();
        names.extend(
            self.host
                .in_callee(buffer, call, &params)
                .or_else(|| self.host.in_callee(&first_of(buffer), call, &params)),
        );
        call.args.iter().any(is_inside) || names.into_iter().any(|name| of(Question(callee, name)))
    }
}
