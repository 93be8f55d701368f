//! Addresses that reach the device after a call of the driver has freed their memory.

use super::schedule::{Schedule, Way};
use super::touches::{Mode, Role, Touch, may_point, pointers};
use super::waits::only_queues;
use super::{Dangling, End, Order};
use crate::analysis::facts::passes::{Step, contains};
use crate::analysis::facts::prelude::*;
use crate::analysis::origin::Holders;

/// A pointer that a function frees, in its own terms: a parameter, a global, or a part of one.
#[derive(Clone)]
pub struct Freed {
    pub pointer: Value,
    way: Key,
}

impl Freed {
    fn of(pointer: &Value) -> Option<Freed> {
        let way = may_point(pointer).then(|| way_to(pointer))??;
        Some(Freed { pointer: pointer.buffer().clone(), way })
    }
}

/// The fields, getters and plain indices that lead to it, if none is taken twice. There are only so many such ways,
/// while a recursion would follow the links of a list, or add to an index, without end.
fn way_to(place: &Value) -> Option<Key> {
    let (mut seen, mut steps) = (FxHashSet::default(), Vec::new());
    let mut once = |step: Key| seen.insert(step).then_some(());
    for part in place.holders() {
        steps.push(match part.kind() {
            _ if part.is_param() || part.is_global() && part.holders().nth(1).is_none() => part.key(),
            Kind::Field { base, .. } | Kind::Element { base, .. }
                if matches!(base.kind(), Kind::View { offset: Some(_), .. }) =>
            {
                return None;
            }
            Kind::Field { name, .. } => {
                once(part.place().map_or(Key::of(name), |(owner, _)| Key::of(owner))).map(|()| Key::of(name))?
            }
            Kind::Element { base, index } => {
                let is_element = |value: &Value| matches!(value.kind(), Kind::Element { .. });
                if is_element(base.buffer()) {
                    once(Key::of(base.ty))?;
                }
                match index {
                    Some(index) if index.int().is_none() => (!index.involves(is_element)).then(|| way_to(index))??,
                    _ => Key::of(index.as_ref().and_then(Value::int)),
                }
            }
            Kind::Derived { how: How::Call { name, .. }, operands } if operands.len() == 1 => {
                once(Key::of(name)).map(|()| Key::of(name))?
            }
            _ => return None,
        });
    }
    Some(Key::of(steps))
}

impl Ord for Freed {
    fn cmp(&self, other: &Freed) -> std::cmp::Ordering {
        self.way.cmp(&other.way)
    }
}

impl PartialOrd for Freed {
    fn partial_cmp(&self, other: &Freed) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Freed {
    fn eq(&self, other: &Freed) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Freed {}

impl Order<'_> {
    pub(super) fn uses_after_free(&self, holders: &Holders) -> Vec<Dangling> {
        let freers = self
            .resolver
            .functions_calling(|api| matches!(api, Api::Operation(entry) if entry.kind == Operation::Free));
        let mut roots = self.graph.climb(freers, |function| !self.freed(function).is_empty());
        let freeing: BTreeSet<_> = roots.iter().copied().collect();
        let key = Key::of((holders.key, &freeing));
        // The deleter of a smart pointer is called without a name.
        let is_c = |function: &&ItemId| self.project.language(function.unit) == Language::Cuda;
        roots.extend(self.linker.launch_homes().iter().filter(is_c).filter(|home| !freeing.contains(home)));
        roots.retain(|&root| self.resolver.may_reach(root, Reach::Gpu));
        in_parallel(&roots, |&root| {
            let stale = || if is_c(&&root) { self.stale_addresses(holders, root) } else { Vec::new() };
            let late = || [self.after_frees(holders, &freeing, root), stale()].concat().into();
            self.tables.late_uses.get((root, key), late).to_vec()
        })
    }

    /// What the function frees of its caller's, on a path that does not fail.
    pub(super) fn freed(&self, function: ItemId) -> BTreeSet<Freed> {
        self.tables.freed.solve(function, &|&function, of| {
            // A function that also starts work is no wrapper of a free.
            let is_wrapper = |&&callee: &&ItemId| {
                self.resolver.is_defined(callee)
                    && self.resolver.may_reach(callee, Reach::Gpu)
                    && !self.resolver.may_reach(callee, Reach::Launch)
            };
            let mut all = BTreeSet::new();
            walk(&self.host.summary(function).events, &mut |event| match &event.kind {
                EventKind::Operation { kind: Operation::Free, target: Some(target), .. } => {
                    all.extend(Freed::of(target))
                }
                EventKind::Call(call) => {
                    for &callee in event.unfollowed_callees().iter().filter(is_wrapper) {
                        all.extend(self.in_caller(&of(callee), callee, call).iter().filter_map(Freed::of));
                    }
                }
                _ => {}
            });
            all
        })
    }

    fn in_caller(&self, freed: &BTreeSet<Freed>, callee: ItemId, call: &Call) -> Vec<Value> {
        if freed.is_empty() {
            return Vec::new();
        }
        let summary = self.host.summary(callee);
        let mut terms = summary.at(call);
        let restated = freed.iter().map(|freed| terms.value(&freed.pointer));
        restated.filter(may_point).map(|pointer| pointer.buffer().clone()).collect()
    }

    /// Whether the call may put new memory in the place of the `freed` pointer.
    fn may_refill(&self, event: &Event, freed: &Value) -> bool {
        let Some(call) = event.call() else { return false };
        let may_take_reference = call.callees().is_empty() && self.project.language(event.home.unit) == Language::Cuda;
        let is_given = |arg: &Value| {
            may_take_reference && arg.key() == freed.key() && !only_queues(call)
                || matches!(arg.kind(), Kind::Address(target) if target.key() == freed.key())
                || freed.holders().skip(1).any(|holder| holder.key() == arg.buffer().key())
        };
        let only_reads = |&callee: &ItemId| {
            self.resolver.is_defined(callee)
                && self.host.summary(callee).events.iter().all(|it| matches!(it.kind, EventKind::Exit(_)))
        };
        let is_getter = !call.callees().is_empty() && call.callees().iter().all(only_reads);
        !is_getter && (freed.is_global() && !call.callees().is_empty() || call.args.iter().any(is_given))
    }

    /// Whether an arm around the `free` has a `goto` to a label past the `later` step.
    fn is_jumped_over(&self, free: &Step, later: &Step) -> bool {
        let site = later.apart_from(free);
        self.project.body(site.home).iter().flat_map(|body| &body.gotos).any(|goto| {
            goto.label.start > site.span.start
                && free.arms().any(|arm| arm.span.contains(goto.keyword) && !arm.span.contains(site.span))
        })
    }

    /// The uses of what the pass has freed by a call of the driver. `freeing` are the functions that may free.
    fn after_frees(&self, holders: &Holders, freeing: &BTreeSet<ItemId>, root: ItemId) -> Vec<Dangling> {
        let (mut freed, mut suspects) = (Vec::<Value>::new(), FxHashMap::default());
        let freed_by = |call: &Call, callee: ItemId| {
            if freeing.contains(&callee) { self.in_caller(&self.freed(callee), callee, call) } else { Vec::new() }
        };
        let freed_at = |event: &Event| match &event.kind {
            EventKind::Operation { kind: Operation::Free, target: Some(target), .. } if may_point(target) => {
                vec![target.buffer().clone()]
            }
            EventKind::Call(call) => event.unfollowed_callees().iter().flat_map(|&it| freed_by(call, it)).collect(),
            _ => Vec::new(),
        };
        walk(&self.host.summary(root).events, &mut |event| {
            match &event.kind {
                EventKind::Operation { kind: Operation::Free, .. } => return freed.extend(freed_at(event)),
                // What each round frees is gone in the next.
                EventKind::Loop(repeat) => freed.extend(repeat.events.iter().flat_map(freed_at)),
                _ => {}
            }
            let is_used = |buffer: &&Value| match event.call() {
                Some(call) => event.unfollowed_callees().iter().any(|&callee| {
                    !freeing.contains(&callee)
                        && self.resolver.may_reach(callee, Reach::Gpu)
                        && self.may_use(holders, call, callee, buffer)
                }),
                None => pointers(self.resolver, event).iter().any(|(pointer, ..)| contains(pointer, buffer)),
            };
            suspects.extend(freed.iter().filter(is_used).map(|buffer| (buffer.key(), buffer.clone())));
            freed.extend(freed_at(event));
        });
        if suspects.is_empty() {
            return Vec::new();
        }
        let watched = suspects.values().collect();
        let wanted = |call: &Call, callee| {
            self.may_use_any(holders, call, callee, &watched)
                || freed_by(call, callee).iter().any(|buffer| suspects.contains_key(&buffer.key()))
        };
        let summary = self.host.unfolded_for(root, &[], View::Work, &wanted);
        let schedule = Schedule::new(self, holders, &summary);
        let is_free = |touch: &&Touch| touch.role == Role::Device(Mode::Free);
        let late_use = |free: &Touch| {
            let is_late = |touch: &&Touch| {
                touch.buffer.key() == free.buffer.key()
                    && schedule.is_device_use(touch)
                    && (schedule.can_follow(free.step, touch.step) || schedule.is_in_next_round(free, touch))
                    && !self.is_jumped_over(&schedule.pass.steps[free.step], &schedule.pass.steps[touch.step])
            };
            let late = schedule.touches.iter().find(is_late)?;
            let outermost = schedule.pass.steps[late.step].loops().next();
            let last = outermost.map_or(late.step, |(_, repeat)| schedule.pass.body_of(repeat, late.step).end);
            if schedule.is_reassigned(&free.buffer, free.step..=last) || schedule.is_captured[free.step] {
                return None;
            }
            let between = match schedule.pass.steps[free.step].loops().next_back() {
                Some((_, repeat)) if late.step < free.step => schedule.pass.body_of(repeat, free.step),
                _ => free.step..late.step,
            };
            let is_refilled = between.clone().any(|step| self.may_refill(schedule.event(step), &free.buffer));
            // A graph can hold an allocation too.
            let is_refilled = is_refilled
                || between.clone().any(|step| {
                    matches!(schedule.event(step).kind, EventKind::Operation { kind: Operation::Replay, .. })
                })
                || schedule.pass.steps[late.step].calls().any(|(_, call)| {
                    call.args
                        .iter()
                        .any(|arg| matches!(arg.kind(), Kind::Address(target) if target.key() == free.buffer.key()))
                });
            let place = schedule.pass.steps[free.step].apart_from(&schedule.pass.steps[late.step]);
            let made = matches!(free.buffer.kind(), Kind::Memory(_)).then(|| free.buffer.made_at());
            (!is_refilled).then(|| Dangling {
                access: schedule.access(late, Mode::Read),
                made,
                freed: place.span,
                end: if late.step < free.step { End::FreedInRound } else { End::Freed },
                within: place.home,
            })
        };
        schedule
            .touches
            .iter()
            .filter(is_free)
            .filter(|free| suspects.contains_key(&free.buffer.key()))
            .filter_map(late_use)
            .collect()
    }
}

impl Schedule<'_> {
    /// Whether every round of a loop comes to the `free` of memory from before it, and the next one to the `later` touch.
    fn is_in_next_round(&self, free: &Touch, later: &Touch) -> bool {
        let step = &self.pass.steps[free.step];
        let is_in_each = |repeat: &Loop| {
            let leaves = |event: &Event| event.branch().is_some_and(|it| it.arms.iter().any(leaves_round));
            let mut earlier = self.pass.steps[..self.pass.body_of(repeat, free.step).start].iter();
            (free.buffer.is_param() || earlier.any(|it| it.event.allocated().is_some_and(|made| made.is(&free.buffer))))
                && step.loops().next_back().is_some_and(|(_, own)| std::ptr::eq(own, repeat))
                && !step.arms().any(|arm| repeat.events.iter().any(|event| event.span.contains(arm.span)))
                && !has(&repeat.events, &mut |event| leaves(event))
        };
        matches!(self.way(free, later), Some(Way::Round(repeat)) if is_in_each(repeat))
    }
}

/// With such an arm, a loop may be written to turn only once.
fn leaves_round(arm: &Arm) -> bool {
    matches!(arm.leaves, Some(Leave::Break | Leave::Continue))
}
