//! Happens-before among the steps of one pass.

use super::exchanges::Exchange;
use super::families::mark_holders;
use super::kinds::is_for_one_kind;
use super::lanes::Lanes;
use super::rings::alternates;
use super::streams::identity;
use super::touches::{Mode, Role, Touch, without_ends};
use super::waits::{Wait, events_differ};
use super::{Order, outside_call};
use crate::analysis::facts::passes::{Operand, Pass, varies};
use crate::analysis::facts::prelude::*;
use crate::analysis::origin::Holders;
use crate::analysis::resolve::api::order::ORDER;
use std::cell::{OnceCell, RefCell};

pub struct Schedule<'t> {
    pub order: &'t Order<'t>,
    pub holders: &'t Holders,
    pub pass: Pass<'t>,
    /// In the order of their steps.
    pub touches: Vec<Touch>,
    /// Whether each step is only recorded in a graph.
    pub is_captured: Vec<bool>,
    /// How many captures the pass begins.
    pub captures: usize,
    /// The steps that launch a graph, in order.
    pub replays: Vec<usize>,
    pub exchanges: Vec<Exchange>,
    waits: Vec<OnceCell<Option<Wait>>>,
    may_order: Vec<OnceCell<bool>>,
    pub lanes: Lanes,
    /// The steps of the calls that alone stand between two uses which would race.
    pub deciding_calls: RefCell<BTreeSet<usize>>,
    /// The fields and globals that the pass assigns, each with its stores and the steps that follow those.
    pub assigned: OnceCell<FxHashMap<Key, Vec<(usize, &'t Event)>>>,
    /// What each round of a loop allocates, or gets from a call.
    made: RefCell<FxHashMap<*const Loop, FxHashSet<Key>>>,
}

/// How a run gets from one step to another.
#[derive(Clone, Copy)]
pub enum Way<'t> {
    Onward,
    /// In the next round of this loop.
    Round(&'t Loop),
}

/// Whether one piece of work may be over before another begins.
#[derive(PartialEq)]
pub enum Precedence {
    None,
    /// Only by a wait inside the calls at these steps.
    ByCalls(Vec<usize>),
    Possible,
}

/// What may come after one piece of work.
struct Frontier<'w> {
    streams: Vec<Stream>,
    events: Vec<&'w Value>,
}

impl<'t> Schedule<'t> {
    pub fn new(order: &'t Order<'t>, holders: &'t Holders, summary: &'t Summary) -> Self {
        let (pass, mut is_capturing) = (Pass::new(&order.passes, summary), false);
        let mut touches: Vec<_> =
            pass.steps.iter().enumerate().flat_map(|(at, step)| order.touches(holders, at, step.event)).collect();
        touches.retain(|it| {
            !it.is_host() || !pass.steps[it.step].arms().any(|arm| is_for_one_kind(holders, &arm.guard, &it.buffer))
        });
        order.mark_outputs(&pass, &mut touches);
        mark_holders(summary, &mut touches);
        let is_captured = (0..pass.steps.len()).map(|at| {
            if let EventKind::Capture { phase, .. } = pass.steps[at].event.kind {
                // An end on a path that fails leaves the others capturing.
                let fails = || pass.steps[at].arms().last().is_some_and(|arm| arm.leaves.is_some());
                is_capturing = phase == CapturePhase::Begin || is_capturing && fails();
            }
            is_capturing
        });
        let (is_captured, waits) = (is_captured.collect(), pass.steps.iter().map(|_| OnceCell::new()).collect());
        let (may_order, lanes) = (vec![OnceCell::new(); pass.steps.len()], Lanes::new(pass.steps.len()));
        let begins = pass
            .steps
            .iter()
            .filter(|step| matches!(step.event.kind, EventKind::Capture { phase: CapturePhase::Begin, .. }));
        let is_replay =
            |&at: &usize| matches!(pass.steps[at].event.kind, EventKind::Operation { kind: Operation::Replay, .. });
        Schedule {
            captures: begins.count(),
            replays: (0..pass.steps.len()).filter(is_replay).collect(),
            exchanges: Exchange::all_in(&pass),
            order,
            holders,
            pass,
            touches,
            is_captured,
            waits,
            may_order,
            lanes,
            deciding_calls: RefCell::default(),
            assigned: OnceCell::new(),
            made: RefCell::default(),
        }
    }

    pub fn event(&self, step: usize) -> &'t Event {
        self.pass.steps[step].event
    }

    pub fn wait(&self, step: usize) -> Option<&Wait> {
        let own = || self.order.wait_at(self.holders, self.event(step));
        self.waits[step]
            .get_or_init(|| own().or_else(|| self.spins_on_timing(step).then_some(Wait::Everything)))
            .as_ref()
    }

    /// Whether the step asks for the time between events in a loop that launches nothing.
    fn spins_on_timing(&self, step: usize) -> bool {
        let is_spin =
            |(_, repeat): (_, &Loop)| !repeat.is_counted && !has(&repeat.events, &mut |it| it.launch().is_some());
        outside_call(self.order.project, self.event(step)).is_some_and(|(name, ..)| ORDER.timing_calls.has(name))
            && self.pass.steps[step].loops().next_back().is_some_and(is_spin)
    }

    pub fn is_on_shared(&self, touch: &Touch) -> bool {
        self.order.is_shared_by(self.holders, self.event(touch.step), &touch.buffer)
    }

    /// Whether the device is given the address to work with. A kernel may leave one in a struct alone.
    pub fn is_device_use(&self, touch: &Touch) -> bool {
        let is_by_value = |operand: &Operand| operand.span == touch.span && operand.region.is_none();
        let operands = || self.pass.variants(touch.step).iter().flat_map(|variant| &variant.operands);
        match touch.role {
            Role::Argument if operands().any(|it| is_by_value(it) && it.value.key() != touch.pointer.key()) => {
                self.order.accesses(self.holders, &self.pass, touch, None).iter().any(|own| !own.is_empty())
            }
            role => !matches!(role, Role::Host(_) | Role::Device(Mode::Free)),
        }
    }

    /// Whether one run can take `first` and later `second`.
    pub fn can_follow(&self, first: usize, second: usize) -> bool {
        let [ours, theirs] = [first, second].map(|step| &self.pass.steps[step]);
        first < second
            && self.pass.can_follow(first, second)
            && !ours.calls().any(|(_, one)| theirs.calls().any(|(_, other)| self.are_of_two_types(one, other)))
            && ours.arms().all(|arm| theirs.arms().all(|other| arm.guard.allows(&other.guard)))
    }

    /// Whether the calls are on one object, and go to two types' implementations of one trait.
    fn are_of_two_types(&self, one: &Call, other: &Call) -> bool {
        let owner = |call: &Call| match (&call.target, call.args.first()) {
            (&Target::Function(callee), Some(object)) => {
                let owner = self.order.project.declaration(callee).owner.as_ref()?;
                let of_trait = owner.of_trait.as_ref().filter(|&of_trait| *of_trait != owner.name)?;
                Some(((object.key(), of_trait), &owner.name))
            }
            _ => None,
        };
        owner(one).is_some_and(|ours| owner(other).is_some_and(|theirs| ours.0 == theirs.0 && ours.1 != theirs.1))
    }

    /// How a run gets from one touch to the other with their buffer still the same.
    pub fn way(&self, first: &Touch, second: &Touch) -> Option<Way<'t>> {
        if let Some(repeat) = self.loop_handing_on(first, second) {
            return Some(Way::Round(repeat));
        } else if self.is_reassigned_between(first, second) {
            return None;
        } else if first.step < second.step {
            return self.can_follow(first.step, second.step).then_some(Way::Onward);
        }
        let [ours, theirs] = [first, second].map(|touch| &self.pass.steps[touch.step]);
        let (_, repeat) = ours.loops().rev().find(|(_, repeat)| theirs.is_in(repeat))?;
        if first
            .buffer
            .holders()
            .any(|holder| self.is_made_in(repeat, holder) || self.is_one_of_several(holder, first.step))
            || !second.is_host() && self.swaps_streams(repeat)
        {
            return None;
        }
        let is_same = |touch: &Touch| {
            let pointer = match touch.element() {
                Some((base, index)) => {
                    // An index that this loop moves gives another element in each round.
                    let is_swept =
                        theirs.loops().chain(ours.loops()).any(|(_, inner)| !ours.is_in(inner) || !theirs.is_in(inner));
                    if index.is_some_and(varies) && !is_swept { return false } else { base }
                }
                None => &touch.pointer,
            };
            !varies(without_ends(pointer))
                && !alternates(&touch.buffer)
                && !is_given_by_round(pointer)
                && !self.is_exchanged_in(repeat, touch)
        };
        let is_possible =
            (first.step == second.step || self.can_follow(second.step, first.step)) && ours.goes_round(repeat);
        let is_met = is_same(first) && is_same(second) || self.comes_round(repeat, first, second);
        (is_possible && is_met).then_some(Way::Round(repeat))
    }

    /// Whether the memory is made in a loop that is over by the `step`, and so stands for that of any of its rounds.
    fn is_one_of_several(&self, memory: &Value, step: usize) -> bool {
        let is_over = |(_, repeat): (_, &Loop)| !self.pass.steps[step].is_in(repeat) && self.is_made_in(repeat, memory);
        let mut earlier =
            self.pass.steps[..step].iter().filter(|it| it.event.allocated().is_some_and(|it| it.is(memory)));
        matches!(memory.kind(), Kind::Memory(_)) && earlier.any(|it| it.loops().any(is_over))
    }

    pub fn is_made_in(&self, repeat: &Loop, holder: &Value) -> bool {
        let gather = || {
            let mut made = FxHashSet::default();
            walk(&repeat.events, &mut |event| {
                let result = || match &event.kind {
                    EventKind::Operation { result, .. } => Some(&**result),
                    _ => event.call().map(|call| &call.result),
                };
                made.extend(event.allocated().or_else(result).map(Value::key));
                made.extend(self.order.outputs_of(event));
            });
            made
        };
        self.made.borrow_mut().entry(std::ptr::from_ref(repeat)).or_insert_with(gather).contains(&holder.key())
    }

    /// The steps that may order work, among those that a run may take on its way from `first` to `second`, or without
    /// that to the end. What an earlier call may have done for good is left out, and so is what only debugging does.
    fn between(&self, first: usize, second: Option<usize>, way: Way) -> impl Iterator<Item = usize> {
        let (onward, again) = match (way, second) {
            (Way::Round(repeat), Some(second)) => {
                let body = self.pass.body_of(repeat, first);
                (first + 1..body.end, body.start..second)
            }
            _ => (first + 1..second.unwrap_or(self.pass.steps.len()), 0..0),
        };
        let is_onward = matches!(way, Way::Onward);
        let leads_on = move |step: usize| match second.filter(|_| is_onward) {
            Some(second) => self.pass.can_follow(step, second),
            None => !self.fails(step),
        };
        let is_beside = move |arm: &Arm| self.pass.steps[first].arms().any(|its| std::ptr::eq(arm, its));
        let recurs =
            move |&step: &usize| self.pass.steps[step].arms().all(|arm| is_beside(arm) || !self.order.runs_once(arm));
        let matters = move |&step: &usize| self.may_order(step);
        let onward = onward.filter(matters).filter(move |&step| self.pass.can_follow(first, step) && leads_on(step));
        let is_diagnostic = move |step: usize| self.pass.steps[step].arms().any(|arm| self.order.is_diagnostic(arm));
        let is_usual =
            move |&step: &usize| !is_diagnostic(step) || is_diagnostic(first) || second.is_some_and(is_diagnostic);
        onward.chain(again.filter(matters)).filter(recurs).filter(is_usual)
    }

    /// Whether a run that takes the step ends in an error.
    pub fn fails(&self, step: usize) -> bool {
        self.pass.steps[step].arms().any(|arm| matches!(arm.leaves, Some(Leave::Fail | Leave::Panic)))
    }

    /// Whether the step waits, is on the default stream, or may poll.
    fn may_order(&self, step: usize) -> bool {
        *self.may_order[step].get_or_init(|| {
            self.wait(step).is_some()
                || identity(&self.stream(step)) == identity(&Stream::Omitted)
                || matches!(self.event(step).kind, EventKind::Read { .. })
        })
    }

    pub fn waits_between(&self, first: usize, second: usize, way: Way) -> bool {
        // The default stream waits for each blocking one, and they for it.
        let joins = |step: usize| {
            identity(&self.stream(step)) == identity(&Stream::Omitted)
                && !self.run_side_by_side(&self.stream(first), &Stream::Omitted)
        };
        let waits = |step: usize| !matches!(self.wait(step), None | Some(Wait::Record { .. }));
        self.between(first, Some(second), way).any(|step| waits(step) || joins(step))
    }

    /// Whether the step may begin before the work that the caller has started on another stream is over.
    pub fn is_exposed(&self, step: usize) -> bool {
        let own = self.stream(step);
        let records_any = |before| (0..before).any(|step| matches!(self.wait(step), Some(Wait::Record { .. })));
        (0..step).all(|earlier| match self.wait(earlier) {
            None | Some(Wait::Record { .. }) => true,
            Some(Wait::Await { stream, .. } | Wait::Join { stream, .. }) if self.run_side_by_side(stream, &own) => true,
            // Only the caller knows what its event stands for.
            Some(Wait::Await { event, .. }) if event.holders().any(Value::is_param) && !records_any(earlier) => true,
            Some(_) => !self.pass.can_follow(earlier, step),
        })
    }

    /// Whether the work of step `first`, which is `on` a stream, may be over when step `second` begins on `stream`, or
    /// without one on the host. Without a `second`, it is about the end of the pass.
    pub fn precedence(
        &self,
        (first, on): (usize, &Stream),
        second: Option<usize>,
        stream: Option<&Stream>,
        way: Way,
    ) -> Precedence {
        let (mut frontier, mut calls) = (Frontier { streams: vec![on.clone()], events: Vec::new() }, Vec::new());
        let is_over = |wait: &Wait, frontier: &Frontier| match wait {
            Wait::Everything => true,
            Wait::ForStream(stream) => self.follows(frontier, stream),
            Wait::ForEvent(event) => frontier.has(event),
            _ => false,
        };
        if self.wait(first).is_some_and(|wait| is_over(wait, &frontier)) {
            return Precedence::Possible;
        }
        for step in self.between(first, second, way) {
            // The default stream waits for each blocking one, and they for it.
            let own = match self.wait(step) {
                Some(Wait::Record { stream, .. } | Wait::Await { stream, .. }) => stream.clone(),
                _ => self.stream(step),
            };
            if identity(&own) == identity(&Stream::Omitted) && self.follows(&frontier, &own) {
                frontier.add(&own);
            }
            match self.wait(step) {
                Some(wait) if is_over(wait, &frontier) => return Precedence::Possible,
                Some(Wait::InCallee) => calls.push(step),
                None if self.polls(step, first) => return Precedence::Possible,
                Some(Wait::Record { event, stream }) if self.follows(&frontier, stream) => frontier.events.push(event),
                Some(Wait::Await { stream, event }) if frontier.has(event) => frontier.add(stream),
                Some(Wait::Join { stream, other }) if self.follows(&frontier, other) => frontier.add(stream),
                _ => {}
            }
        }
        match stream {
            Some(stream) if self.follows(&frontier, stream) => Precedence::Possible,
            _ if calls.is_empty() => Precedence::None,
            _ => Precedence::ByCalls(calls),
        }
    }

    fn follows(&self, frontier: &Frontier, stream: &Stream) -> bool {
        frontier.streams.iter().any(|its| !self.run_side_by_side(its, stream))
    }

    /// Whether the step reads one shared element again and again, in a loop that does not hold `work`.
    pub fn polls(&self, step: usize, work: usize) -> bool {
        let EventKind::Read { place } = &self.event(step).kind else { return false };
        let is_tested = |condition: &Value| condition.made_at().contains(self.event(step).span);
        let ends_it = |event: &Event| event.branch().is_some_and(|it| it.arms.iter().any(|arm| arm.leaves.is_some()));
        // A counted loop that runs to its end waits for nothing.
        let is_spin = |(_, repeat): (_, &Loop)| {
            !self.pass.steps[work].is_in(repeat)
                && (!repeat.is_counted
                    || repeat.condition.as_ref().is_some_and(is_tested)
                    || has(&repeat.events, &mut |event| ends_it(event)))
        };
        let is_any = |index: &Value| matches!(index.kind(), Kind::Opaque);
        let is_whole = matches!(place.kind(), Kind::Element { base, index }
            if !matches!(base.ty, Ty::Pointer(_)) && index.as_ref().is_none_or(is_any));
        self.pass.steps[step].loops().next_back().is_some_and(is_spin)
            && !is_whole
            && !varies(place)
            && self.order.is_shared(
                self.holders,
                &self.order.region(self.holders, &Value::address_of(place.clone(), place.span), None).buffer,
            )
    }
}

/// Whether a test of something that a loop changes decides if the pointer is null.
fn is_given_by_round(pointer: &Value) -> bool {
    matches!(pointer.buffer().kind(), Kind::Choice(all)
        if all.iter().any(|(guard, one)| is_null(one) && guard.iter().any(|test| varies(&test.term))))
}

impl Frontier<'_> {
    fn has(&self, event: &Value) -> bool {
        self.events.iter().any(|its| !events_differ(its, event))
    }

    fn add(&mut self, stream: &Stream) {
        if self.streams.iter().all(|its| identity(its) != identity(stream)) {
            self.streams.push(stream.clone());
        }
    }
}
