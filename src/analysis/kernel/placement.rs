//! Where one more block barrier ends a race in shared memory.

use super::Kernels;
use super::code::{Code, root_variable, same_expression};
use super::flow::{Event, EventKind, Flow, Guard, GuardKind, Term};
use super::witness::{Race, Remedy};
use crate::model::*;
use rustc_hash::FxHashMap;

/// A place between two statements.
pub struct Placement<'p> {
    pub block: &'p Expr,
    /// Of the statement that follows.
    pub index: usize,
    /// A barrier that the kernel already has.
    pub model: Option<Span>,
}

impl<'p> Kernels<'p> {
    /// A place in the kernel's own body that every thread reaches, and after which the array needs no other barrier.
    pub fn barrier_for(&self, kernel: &str, race: &Race) -> Option<Placement<'p>> {
        let holds_both = |span: Span| span.contains(race.earlier.span) && span.contains(race.later.span);
        let mut namesakes = self.resolver.index.named(kernel).iter().filter_map(|&id| self.code(id));
        let code = namesakes.find(|code| holds_both(code.item.span) && !code.is_macro_made())?;
        let (block, index) = match race.remedy {
            Remedy::Barrier => between(code.root, race.earlier.span, race.later.span)?,
            Remedy::BarrierInLoop(span) => end_of_loop(code.root, span)?,
            Remedy::None => return None,
        };
        let ExprKind::Block { statements, tail } = &block.kind else { return None };
        let next = statements.get(index).or(tail.as_deref().filter(|_| index == statements.len()));
        let flow = self.flow(code);
        let is_inside = |event: &Event| next.map_or(block.span, |next| next.span).contains(event.span);
        let (sample, from) = match next {
            Some(_) => flow.events.iter().position(is_inside).map(|first| (first, first))?,
            None => flow.events.iter().rposition(is_inside).map(|last| (last, last + 1))?,
        };
        let is_over_it = |guard: &&Guard| !next.map_or(block.span, |next| next.span).contains(guard.span);
        let guards: Vec<_> = guards_of(&flow, &flow.events[sample]).filter(is_over_it).collect();
        let is_reached = guards.iter().all(|guard| is_passed_by_all(&flow, guard));
        let loops = guards.iter().filter(|guard| guard.kind == GuardKind::Loop).skip(usize::from(next.is_none()));
        let stretch = stretch(&flow, from, loops.map(|guard| guard.events.clone()));
        let model = flow.events.iter().find(|event| matches!(event.kind, EventKind::Barrier)).map(|event| event.span);
        (is_reached && !may_race(code, race, &stretch)).then_some(Placement { block, index, model })
    }
}

/// The innermost block that holds the two in different statements, with the index of the second.
fn between(root: &Expr, first: Span, second: Span) -> Option<(&Expr, usize)> {
    let mut found = None;
    root.walk(&mut |expr| {
        if let ExprKind::Block { statements, tail } = &expr.kind {
            let index = |span| statements.iter().chain(tail.as_deref()).position(|it| it.span.contains(span));
            found = index(first).zip(index(second)).filter(|(a, b)| a < b).map(|(_, at)| (expr, at)).or(found);
        }
    });
    found
}

/// `None` if a round can end in another way.
fn end_of_loop(root: &Expr, span: Span) -> Option<(&Expr, usize)> {
    let mut body = None;
    root.walk(&mut |expr| match &expr.kind {
        ExprKind::Loop(repeat) if expr.span == span => body = Some(&repeat.body),
        _ => {}
    });
    let (body, mut jumps) = (body?, false);
    body.walk(&mut |expr| jumps |= matches!(expr.kind, ExprKind::Continue | ExprKind::Break(_) | ExprKind::Return(_)));
    let ExprKind::Block { statements, tail } = &body.kind else { return None };
    (!jumps).then_some((body, statements.len() + usize::from(tail.is_some())))
}

/// Innermost first.
fn guards_of<'f>(flow: &'f Flow, event: &Event) -> impl Iterator<Item = &'f Guard> + use<'f> {
    std::iter::successors(event.guard, |&inner| flow.guards[inner].parent).map(|index| &flow.guards[index])
}

/// Threads that have returned hold up no barrier, but only a kernel that already relies on that is given another.
fn is_passed_by_all(flow: &Flow, guard: &Guard) -> bool {
    let has_barrier = || flow.events[guard.events.clone()].iter().any(|event| event.kind.has_barrier());
    !guard.condition.varies && guard.condition.term == Term::default()
        || guard.kind == GuardKind::AfterReturn && has_barrier()
}

/// The events that can run from `from` to the next barrier, round the `loops` that hold it too.
fn stretch(flow: &Flow, from: usize, loops: impl Iterator<Item = std::ops::Range<usize>>) -> Vec<&Event> {
    let until_barrier =
        |start: usize, end: usize| start..(start..end).find(|&at| flow.events[at].kind.has_barrier()).unwrap_or(end);
    let onwards = until_barrier(from, flow.events.len());
    let again: Vec<_> =
        loops.filter(|events| events.end <= onwards.end).flat_map(|it| until_barrier(it.start, from)).collect();
    // The later rounds of a loop with a barrier of its own have been searched already.
    let is_searched = |guard: &Guard| {
        guard.kind == GuardKind::Loop && guard.events.start >= from && guard.events.contains(&onwards.end)
    };
    let events = onwards.clone().chain(again).map(|at| &flow.events[at]);
    events.filter(|event| !guards_of(flow, event).any(is_searched)).collect()
}

/// Only the first race between two barriers is found, so one may hide in a stretch that both writes and uses the array.
fn may_race(code: Code, race: &Race, stretch: &[&Event]) -> bool {
    let mut by_span = FxHashMap::default();
    code.root.walk(&mut |expr| _ = by_span.insert(expr.span, expr));
    let place = |span: Span| {
        by_span.get(&span).map(|&expr| if let ExprKind::Assign { target, .. } = &expr.kind { &**target } else { expr })
    };
    let arrays = [race.earlier.span, race.later.span].map(|span| place(span).map(root_variable));
    let (mut places, mut is_written) = (Vec::new(), false);
    for event in stretch {
        let (span, is_store) = match &event.kind {
            EventKind::Load(address) if address.space.is_shared() => (event.span, false),
            EventKind::Store(store) if store.address.space.is_shared() => (store.target, true),
            EventKind::Escape(address) if address.space.is_shared() => return true,
            EventKind::Call(callee) if stores_to_shared(callee) => return true,
            _ => continue,
        };
        let Some(place) = place(span) else { return true };
        if arrays.iter().any(|array| array.is_none_or(|array| same_expression(array, root_variable(place)))) {
            places.push(place);
            is_written |= is_store;
        }
    }
    is_written && places.iter().any(|place| !same_expression(place, places[0]))
}

fn stores_to_shared(flow: &Flow) -> bool {
    let mut found = false;
    flow.visit(&mut |event, _| found |= matches!(&event.kind, EventKind::Store(it) if it.address.space.is_shared()));
    found
}
