//! Block barriers that some threads skip on their way to more work.

use super::Kernels;
use super::code::{Code, built_in, plain};
use super::flow::{EventKind, Flow, Guard, GuardKind};
use super::typing::Typer;
use crate::analysis::memo::with_stack;
use crate::model::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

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
    /// The kernel, and the number that the condition only asks `threadIdx.x` to be below.
    pub passed_below: Option<(ItemId, i128)>,
}

/// The first barrier under each condition.
pub fn divergences(kernels: Kernels, flow: &Flow, code: Code) -> Vec<Divergence> {
    let (mut found, mut conditions) = (Vec::new(), FxHashSet::default());
    search(flow, &code.item.name, &mut FxHashSet::default(), &mut found);
    found.extend(code.body.gotos.iter().filter_map(|goto| jumped_barrier(flow, code, goto)));
    found.retain(|it| conditions.insert(it.condition));
    for it in found.iter_mut().filter(|_| code.function.role == Role::Kernel) {
        it.passed_below = thread_bound(kernels, code, it.condition).map(|bound| (code.id, bound));
    }
    found
}

/// The `n` of a condition `threadIdx.x < n`, through variables that keep their first value.
fn thread_bound(kernels: Kernels, code: Code, condition: Span) -> Option<i128> {
    let (mut test, mut values) = (None, FxHashMap::default());
    code.root.walk(&mut |expr| match &expr.kind {
        ExprKind::Binary(op @ (BinaryOp::Lt | BinaryOp::Le), index, bound) if expr.span == condition => {
            test = Some((*op, &**index, &**bound))
        }
        ExprKind::Let(declaration)
            if let (Pattern::Bind(local), Some(value)) = (&declaration.pattern, &declaration.value) =>
        {
            _ = values.insert(*local, value)
        }
        ExprKind::Assign { target, .. } if let ExprKind::Local(local) = target.kind => _ = values.remove(&local),
        _ => {}
    });
    let (op, mut index, bound) = test?;
    while built_in(index) != Some(("threadIdx", 0)) {
        index = match &plain(index).kind {
            ExprKind::Local(local) => values.remove(local)?,
            ExprKind::Cast { value, .. } => value,
            _ => return None,
        };
    }
    Typer::new(kernels, code).constant(bound)?.checked_add((op == BinaryOp::Le).into())
}

/// A barrier that only some threads jump over, on their way to more work.
fn jumped_barrier(flow: &Flow, code: Code, goto: &Goto) -> Option<Divergence> {
    let mut around = Vec::new();
    code.root.walk(&mut |expr| {
        if let ExprKind::If { condition, .. } = &expr.kind
            && expr.span.contains(goto.keyword)
        {
            around.push((condition.span, expr.span));
        }
    });
    let varies = |(condition, _): &&(Span, Span)| {
        flow.guards.iter().any(|guard| guard.span == *condition && guard.condition.varies)
    };
    let &(condition, branch) = around.iter().find(varies)?;
    let jumped = Span { start: branch.end, end: goto.label.start, ..branch };
    let barrier = flow.events.iter().find(|event| event.kind.has_barrier() && jumped.contains(event.span))?;
    let work = flow
        .events
        .iter()
        .find(|event| event.kind.is_work() && Span { end: u32::MAX, ..goto.label }.contains(event.span))?
        .span;
    let (is_call, function) = (matches!(barrier.kind, EventKind::Call(_)), code.item.name.clone());
    Some(Divergence { span: barrier.span, is_call, condition, is_loop: false, work, function, passed_below: None })
}

fn search(flow: &Flow, function: &Name, seen: &mut FxHashSet<*const Flow>, found: &mut Vec<Divergence>) {
    if !flow.has_barrier || !seen.insert(flow) {
        return;
    }
    let paths = Paths::new(flow);
    let mut culprits: Vec<Option<(&Guard, Span)>> = Vec::with_capacity(flow.guards.len());
    for guard in &flow.guards {
        let own = || Some((guard, paths.work_of_skippers(guard)?));
        culprits.push(guard.parent.and_then(|parent| culprits[parent]).or_else(own));
    }
    for event in &flow.events {
        let is_call = match &event.kind {
            EventKind::Barrier => false,
            EventKind::Call(callee) if callee.has_barrier => {
                with_stack(|| search(callee, function, seen, found));
                true
            }
            _ => continue,
        };
        if let Some((guard, work)) = event.guard.and_then(|guard| culprits[guard]) {
            let (is_loop, function) = (guard.kind == GuardKind::Loop, function.clone());
            found.push(Divergence {
                span: event.span,
                is_call,
                condition: guard.span,
                is_loop,
                work,
                function,
                passed_below: None,
            });
        }
    }
}

struct Paths<'f> {
    flow: &'f Flow,
    /// The events that are work, and those that hold a barrier, in order.
    work: Vec<usize>,
    barriers: Vec<usize>,
    /// For each condition, the disjoint stretches of `work` that lie under it, in order.
    guarded: FxHashMap<u64, Vec<Range<usize>>>,
}

/// The positions in the sorted `all` of those that lie in `events`.
fn among(all: &[usize], events: &Range<usize>) -> Range<usize> {
    all.partition_point(|&at| at < events.start)..all.partition_point(|&at| at < events.end)
}

impl<'f> Paths<'f> {
    fn new(flow: &'f Flow) -> Self {
        let select = |wanted: fn(&EventKind) -> bool| -> Vec<_> {
            (0..flow.events.len()).filter(|&at| wanted(&flow.events[at].kind)).collect()
        };
        let work = select(EventKind::is_work);
        let mut guarded: FxHashMap<_, Vec<Range<usize>>> = FxHashMap::default();
        for guard in &flow.guards {
            let (stretches, own) = (guarded.entry(guard.fingerprint).or_default(), among(&work, &guard.events));
            match stretches.last_mut() {
                Some(last) if own.start <= last.end => last.end = last.end.max(own.end),
                _ => stretches.push(own),
            }
        }
        Paths { flow, work, barriers: select(EventKind::has_barrier), guarded }
    }

    /// The first thing that the threads which fail `guard` go on to do.
    fn work_of_skippers(&self, guard: &Guard) -> Option<Span> {
        let has_barrier = || !among(&self.barriers, &guard.events).is_empty();
        if !guard.condition.varies || guard.kind == GuardKind::AfterReturn || !has_barrier() {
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
                // An inner loop starts afresh, and its bound is the same unless it is loaded from another address.
                let is_data = guard.condition.loaded && (guard.kind != GuardKind::Loop || guard.condition.fresh > 0);
                let changes = guard.condition.iterated > 0 && (is_data || guard.single);
                let again = if changes { outer.events.clone() } else { outer.events.start..guard.events.start };
                found = found.or_else(|| if changes { self.any_work(again) } else { first_in(again) });
            }
            if outer.returns || found.is_some() {
                return found;
            }
            from = outer.resume;
        }
        found.or_else(|| first_in(from..self.flow.events.len()))
    }

    fn around(&self, innermost: Option<usize>) -> impl Iterator<Item = &Guard> {
        let guard = |index: Option<usize>| self.flow.guards.get(index?);
        std::iter::successors(guard(innermost), move |inner| guard(inner.parent))
    }

    fn any_work(&self, events: Range<usize>) -> Option<Span> {
        among(&self.work, &events).next().map(|at| self.flow.events[self.work[at]].span)
    }

    /// Work under the very condition that the threads failed is not theirs.
    fn first_work(&self, events: Range<usize>, failed: &Guard) -> Option<Span> {
        let (Range { start, end }, skipped) = (among(&self.work, &events), self.guarded.get(&failed.fingerprint)?);
        let around = skipped[..skipped.partition_point(|stretch| stretch.start <= start)].last();
        let first = around.map_or(start, |stretch| stretch.end.max(start));
        (first < end).then(|| self.flow.events[self.work[first]].span)
    }
}
