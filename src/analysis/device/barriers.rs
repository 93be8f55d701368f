//! Block barriers that some threads skip on their way to more work.

use super::flow::{Event, EventKind, Flow, Guard, GuardKind};
use crate::model::*;
use rustc_hash::FxHashSet;
use std::ops::Range;

/// How many guards and events are looked at for each barrier, which keeps the search linear.
const HORIZON: usize = 64;

#[derive(Clone)]
pub struct Divergence {
    /// The barrier, or the call that leads to it.
    pub span: Span,
    pub is_call: bool,
    pub condition: Span,
    pub is_loop: bool,
    /// What the threads that skip the barrier do next.
    pub work: Span,
    pub function: Name,
}

pub fn divergences(flow: &Flow, function: &Name) -> Vec<Divergence> {
    let mut found = Vec::new();
    search(flow, function, &mut FxHashSet::default(), &mut found);
    found
}

fn search(flow: &Flow, function: &Name, seen: &mut FxHashSet<*const Flow>, found: &mut Vec<Divergence>) {
    if !flow.has_barrier || !seen.insert(flow) {
        return;
    }
    let work: Vec<_> = (0..flow.events.len()).filter(|&at| flow.events[at].kind.is_work()).collect();
    let paths = Paths { flow, work: &work };
    let mut culprits: Vec<Option<(&Guard, Span)>> = Vec::with_capacity(flow.guards.len());
    for guard in &flow.guards {
        let own = || Some((guard, paths.work_of_skippers(guard)?));
        culprits.push(guard.parent.and_then(|parent| culprits[parent]).or_else(own));
    }
    for event in &flow.events {
        let is_call = match &event.kind {
            EventKind::Barrier => false,
            EventKind::Call(callee) if callee.has_barrier => {
                search(callee, function, seen, found);
                true
            }
            _ => continue,
        };
        if let Some((guard, work)) = event.guard.and_then(|guard| culprits[guard]) {
            let (is_loop, function) = (guard.kind == GuardKind::Loop, function.clone());
            found.push(Divergence { span: event.span, is_call, condition: guard.span, is_loop, work, function });
        }
    }
}

struct Paths<'f> {
    flow: &'f Flow,
    /// The events that are work, in order.
    work: &'f [usize],
}

impl Paths<'_> {
    /// The first thing that the threads which fail `guard` go on to do.
    fn work_of_skippers(&self, guard: &Guard) -> Option<Span> {
        if !guard.condition.varies || guard.kind == GuardKind::AfterReturn || guard.events.is_empty() {
            return None;
        }
        let (otherwise, leaves) = guard.otherwise.clone();
        if leaves {
            return None;
        }
        let first_in = |events: Range<usize>| self.first_work(events, guard);
        let mut found = first_in(otherwise);
        let mut from = guard.resume;
        for outer in self.around(guard.parent) {
            found = found.or_else(|| first_in(from..outer.events.end));
            if outer.kind == GuardKind::Loop {
                // A condition on data or on equality may let them back in next time round.
                let changes = guard.condition.iterated > 0 && (guard.condition.loaded || guard.single);
                let again = if changes { outer.events.clone() } else { outer.events.start..guard.events.start };
                found = found.or_else(|| if changes { self.any_work(again) } else { first_in(again) });
            }
            if outer.returns {
                return found;
            }
            from = outer.resume;
        }
        found.or_else(|| first_in(from..self.flow.events.len()))
    }

    fn around(&self, innermost: Option<usize>) -> impl Iterator<Item = &Guard> {
        let guard = |index: Option<usize>| self.flow.guards.get(index?);
        std::iter::successors(guard(innermost), move |inner| guard(inner.parent)).take(HORIZON)
    }

    fn work_in(&self, events: Range<usize>) -> impl Iterator<Item = &Event> {
        let later = &self.work[self.work.partition_point(|&at| at < events.start)..];
        later.iter().take_while(move |&&at| at < events.end).take(HORIZON).map(|&at| &self.flow.events[at])
    }

    fn any_work(&self, events: Range<usize>) -> Option<Span> {
        self.work_in(events).next().map(|event| event.span)
    }

    /// Work under the very condition that the threads failed is not theirs.
    fn first_work(&self, events: Range<usize>, failed: &Guard) -> Option<Span> {
        let is_theirs = |event: &&Event| self.around(event.guard).all(|guard| guard.fingerprint != failed.fingerprint);
        self.work_in(events).find(is_theirs).map(|event| event.span)
    }
}
