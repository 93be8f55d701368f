//! Pairs of steps that meet at one buffer, with nothing to order them.

use super::Hazard;
use super::extents::{copy_reaches, count_ended_by, is_partial};
use super::kinds::is_for_one_kind;
use super::schedule::{Precedence, Schedule, Way};
use super::streams::identity;
use super::touches::{Mode, Role, Touch};
use crate::analysis::facts::passes::{Cells, Overlap, Position, Variant, any_element, varies};
use crate::analysis::facts::prelude::*;

#[derive(Clone)]
pub struct Race {
    pub earlier: Access,
    pub later: Access,
    /// How the code names the stream of each, unless that is the default one.
    pub streams: [Option<String>; 2],
    /// The call or the step before which the wait belongs, and the function that it is in.
    pub wait: (Span, ItemId),
    /// The later access is in the next round of a loop.
    pub is_next_round: bool,
}

#[derive(Clone)]
pub struct Access {
    pub span: Span,
    /// As [`name_of_work`] gives it. Empty for the host.
    pub work: String,
    pub kernel: Option<ItemId>,
    pub mode: Mode,
    /// How the code names it.
    pub buffer: String,
}

/// A race, in the steps of one schedule.
pub struct Meeting<'m> {
    pub earlier: &'m Touch,
    pub later: &'m Touch,
    /// The step that starts the earlier work: its own, or the replay of its graph.
    pub start: usize,
    pub streams: [Stream; 2],
    pub modes: (Mode, Mode),
    pub is_next_round: bool,
}

/// Equal for the streams that any loops pick from one pool.
fn in_any_round(stream: &Stream) -> Option<Key> {
    match stream {
        Stream::Given(given) if varies(given) => Some(any_element(handle_of(given))),
        _ => identity(stream),
    }
}

impl Schedule<'_> {
    /// One for each missing wait.
    pub fn races(&self, hazard: Hazard) -> Vec<Race> {
        let mut by_buffer: FxHashMap<Key, Vec<&Touch>> = FxHashMap::default();
        for touch in self.touches.iter().filter(|touch| !touch.is_host()) {
            by_buffer.entry(self.family(touch)).or_default().push(touch);
        }
        let (mut found, mut elsewhere) = (Vec::<Meeting>::new(), FxHashMap::<_, Vec<_>>::default());
        for later in self.touches.iter().filter(|touch| touch.is_host() == (hazard == Hazard::Host)) {
            let buffer = self.family(later);
            let Some(mut others) = by_buffer.get(&buffer) else { continue };
            if hazard == Hazard::OtherStream {
                // Most uses of a buffer are on one stream, and need not be compared pair by pair.
                others = elsewhere.entry((buffer, identity(&self.stream(later.step)))).or_insert_with(|| {
                    let is_apart = |other: &&Touch| {
                        self.is_captured[other.step] && self.replays_its_graph()
                            || self.may_be_apart([other.step, later.step])
                    };
                    others.iter().copied().filter(is_apart).collect()
                });
            }
            let (before, after) = others.split_at(others.partition_point(|other| other.step < later.step));
            let after = if self.pass.steps[later.step].loops().next().is_some() { after } else { &[] };
            let mut meetings =
                before.iter().rev().chain(after.iter().rev()).filter_map(|earlier| self.meeting(earlier, later));
            // The wait that mends one race mends those that span it.
            let is_mended = |new: &Meeting| {
                found.iter().any(|old| {
                    let spans_it = if new.is_next_round {
                        old.is_next_round || old.later.step > new.start
                    } else {
                        new.start < old.later.step
                    };
                    spans_it
                        && (hazard == Hazard::Host
                            || old.streams.iter().map(in_any_round).eq(new.streams.iter().map(in_any_round)))
                })
            };
            let new = meetings.next().filter(|new| !is_mended(new));
            found.extend(new);
        }
        found.iter().map(|meeting| self.race(meeting)).collect()
    }

    /// The step at which the work of `step` is given to the device.
    pub fn start_of(&self, step: usize) -> Option<usize> {
        let mut later = self.replays[self.replays.partition_point(|&at| at < step)..].iter().copied();
        if self.is_captured[step] { later.find(|&at| self.can_follow(step, at)) } else { Some(step) }
    }

    fn replays_its_graph(&self) -> bool {
        self.captures == 1 && !self.replays.is_empty()
    }

    /// The same as the work of a `later` step sees it. A graph runs on the stream of its replay, if the pass has but one.
    fn start_beside(&self, step: usize, later: usize) -> Option<usize> {
        match (self.is_captured[step], self.is_captured[later]) {
            (true, false) if self.replays_its_graph() => self.start_of(step).filter(|&replay| replay < later),
            (ours, theirs) => (ours == theirs).then_some(step),
        }
    }

    /// The step that names the stream of work which begins at `start`. cudarc replays on the stream that was captured.
    pub(super) fn lane_step(&self, work: usize, start: usize) -> usize {
        if matches!(self.stream(start), Stream::None) { work } else { start }
    }

    fn meeting<'m>(&self, earlier: &'m Touch, later: &'m Touch) -> Option<Meeting<'m>> {
        if earlier.role == Role::Device(Mode::Free) || !self.have_one_buffer(earlier, later) {
            return None;
        }
        let (start, mut pairs) = if later.is_host() {
            let start = self.is_on_shared(earlier).then(|| self.start_of(earlier.step))??;
            (start, vec![[self.stream(start), Stream::None]])
        } else {
            let start = self.start_beside(earlier.step, later.step)?;
            let mut pairs = self.stream_pairs([self.lane_step(earlier.step, start), later.step]);
            // The library must record on the one stream and wait on the other.
            let is_tracked = |pair: &[Stream; 2]| {
                pair.iter().any(|stream| self.order.tracks(stream, &earlier.buffer))
                    && !pair.iter().any(|stream| self.order.is_untracked(stream))
            };
            let are_two = |[ours, theirs]: &[Stream; 2]| {
                self.run_side_by_side(ours, theirs)
                    || self.take_turns(earlier.step, later.step)
                    || self.cross_lanes([earlier, later])
            };
            pairs.retain(|pair| are_two(pair) && !is_tracked(pair));
            (start, pairs)
        };
        if pairs.is_empty() || !later.is_host() && !self.may_change(earlier) && !self.may_change(later) {
            return None;
        }
        let way = self.way(&Touch { step: start, ..earlier.clone() }, later)?;
        let mut calls = Vec::new();
        pairs.retain(|[ours, theirs]| match later.is_host() {
            false if !self.run_side_by_side(ours, theirs) => !self.waits_between(start, later.step, way),
            is_host => match self.precedence((start, ours), Some(later.step), Some(theirs).filter(|_| !is_host), way) {
                Precedence::ByCalls(steps) => {
                    calls.extend(self.worth_unfolding(steps));
                    false
                }
                precedence => precedence == Precedence::None,
            },
        });
        if pairs.is_empty() && calls.is_empty() || later.is_host() && self.is_excused(earlier, start, later) {
            return None;
        }
        let modes = self.conflict(earlier, later, later.member.as_ref())?;
        if self.drops_between(start, later.step, way)
            || self.keep_apart(earlier, later)
            || self.moves_between(start, later, way)
        {
            return None;
        }
        self.deciding_calls.borrow_mut().extend(calls);
        Some(Meeting {
            earlier,
            later,
            start,
            streams: pairs.pop()?,
            modes,
            is_next_round: matches!(way, Way::Round(_)),
        })
    }

    /// The steps of these calls, unless one may wait for everything.
    fn worth_unfolding(&self, steps: Vec<usize>) -> Vec<usize> {
        let mut callees = steps.iter().flat_map(|&step| self.event(step).unfollowed_callees());
        if callees.any(|&callee| self.order.may_wait_for_all(callee)) { Vec::new() } else { steps }
    }

    fn may_change(&self, touch: &Touch) -> bool {
        let accesses = || self.order.accesses(self.holders, &self.pass, touch, None);
        *touch.changes.get_or_init(|| accesses().iter().flatten().any(|&(mode, _)| mode != Mode::Read))
    }

    /// Whether the `host` means to meet the `work`, or does not get to the part that it has.
    fn is_excused(&self, work: &Touch, start: usize, host: &Touch) -> bool {
        let signals = |variant: &Variant| {
            let mut params = variant.operands.iter().enumerate().filter(|(_, operand)| operand.span == work.span);
            params.any(|(param, _)| self.order.passes.kernels.polls(variant.kernel, param))
        };
        let is_cut_short = || {
            matches!(&self.event(work.step).kind, EventKind::Copy(copy)
                if host.member.is_some() && !self.order.copies_whole(copy, &work.pointer))
        };
        let step = &self.pass.steps[work.step];
        let mut guards = step.arms().map(|arm| &arm.guard).chain(step.launch().map(|launch| &launch.guard));
        // A buffer that waits by itself does so for any later work that its library sees.
        let is_recorded = |other: &Touch| {
            (start..host.step).contains(&other.step)
                && !other.is_host()
                && other.buffer.key() == work.buffer.key()
                && !self.is_on_shared(other)
        };
        // A call that has been refused has queued nothing.
        let is_refused = || {
            let event = self.event(work.step);
            let tests_it = |test: &Test| test.term.involves(|part| part.made_at() == event.span);
            matches!(event.kind, EventKind::Copy(_))
                && self.pass.steps[host.step].arms().any(|arm| arm.leaves.is_some() && arm.guard.iter().any(tests_it))
        };
        self.polls(host.step, start)
            || is_refused()
            || is_cut_short()
            || guards.any(|guard| is_for_one_kind(self.holders, guard, &work.buffer))
            || !self.order.is_shared(self.holders, &work.buffer) && self.touches.iter().any(is_recorded)
            || match host.role {
                Role::Host(Mode::Read) => self.order.is_only_logged(&self.pass, host.step),
                _ => self.pass.variants(work.step).iter().any(signals),
            }
    }

    /// How the two clash at one element, if they do whichever kernels they start.
    pub(super) fn conflict(&self, earlier: &Touch, later: &Touch, member: Option<&Name>) -> Option<(Mode, Mode)> {
        let [ours, theirs] = [earlier, later].map(|touch| self.order.accesses(self.holders, &self.pass, touch, member));
        let are_kernels = earlier.role == Role::Argument && later.role == Role::Argument;
        // A pointer that a loop of its own moves goes through the buffer part by part.
        let sweeps = |one: &Touch, other: &Touch| {
            let [own, its] = [one, other].map(|touch| &self.pass.steps[touch.step]);
            // A short copy meets only the first parts, whose rounds may not take this arm.
            let is_short = matches!(&its.event.kind, EventKind::Copy(copy) if is_partial(copy, &other.buffer));
            !one.is_host()
                && varies(&one.pointer)
                && !(is_short && own.arms().any(|arm| arm.guard.iter().any(|test| varies(&test.term))))
                && own.loops().next_back().is_some_and(|(_, repeat)| !its.is_in(repeat))
        };
        let kernel = |touch: &Touch| self.pass.variants(touch.step).first().map(|variant| variant.kernel);
        let are_alike = || are_kernels && kernel(earlier) == kernel(later);
        let is_whole = |cells: Cells| matches!(cells, Cells::From(start) if start == Position::default());
        let clash = |&(first, our_cells): &(Mode, Cells), &(second, their_cells): &(Mode, Cells)| {
            let meets = match (our_cells, their_cells) {
                _ if second == Mode::Free => true,
                // As a flag that any thread may raise.
                (Cells::One(_), Cells::One(_)) if first == Mode::Write && second == Mode::Write && are_alike() => false,
                (Cells::From(start), Cells::From(its))
                    if are_kernels && first != Mode::Read && second != Mode::Read && start == its =>
                {
                    let depends_on_old = first == Mode::Update || second == Mode::Update;
                    self.store_to_one_element([earlier, later], depends_on_old) && self.may_be_read(&later.buffer)
                }
                // Each may keep to its own part, or update atomically.
                (Cells::From(_), _) | (_, Cells::From(_))
                    if are_kernels && first != Mode::Read && second != Mode::Read =>
                {
                    false
                }
                _ if are_kernels && first == Mode::Update && second == Mode::Update => false,
                _ if sweeps(earlier, later) && is_whole(their_cells)
                    || sweeps(later, earlier) && is_whole(our_cells) =>
                {
                    true
                }
                (Cells::From(start), Cells::One(one)) if later.is_host() && one != start => {
                    start == Position::default() && self.gets_to(earlier, later, one)
                }
                _ => our_cells.overlap(their_cells) == Overlap::Yes,
            };
            (meets && (first != Mode::Read || second != Mode::Read)).then_some((first, second))
        };
        let mut each = ours.iter().flat_map(|ours| {
            theirs.iter().map(|theirs| ours.iter().find_map(|one| theirs.iter().find_map(|other| clash(one, other))))
        });
        let first = each.next()??;
        (each.all(|other| other.is_some()) && !(are_kernels && self.share_out(earlier.step, later.step)))
            .then_some(first)
    }

    /// Whether work from the start of a buffer gets to the host's element `at`. A computed index may lie in another part.
    fn gets_to(&self, work: &Touch, host: &Touch, at: Position) -> bool {
        let element =
            host.element().and_then(|(base, index)| Some((base, index.filter(|&it| Position::of(it) == at)?)));
        match (&self.event(work.step).kind, element) {
            (EventKind::Copy(copy), Some((base, index))) => {
                let size = if let Ty::Scalar(element) = base.ty.element() { Some(element.size()) } else { None };
                copy_reaches(copy, &work.pointer, index, size)
            }
            _ => {
                work.role == Role::Argument
                    && (at.unknown.is_none() || element.is_some_and(|(_, index)| count_ended_by(index).is_some()))
            }
        }
    }
}
