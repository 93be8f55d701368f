//! Rings: a few buffers that the rounds of a loop take in turn, by a remainder of its counter or by a cursor in a field.

use super::families::family_of;
use super::pairs::picked;
use super::schedule::Schedule;
use super::streams::identity;
use super::touches::Touch;
use super::waits::Wait;
use crate::analysis::facts::passes::varies;
use crate::analysis::facts::prelude::*;

/// A test of the counter against this or less may pick the rounds that first fill a ring.
const LONGEST_RING: i128 = 8;

/// The index `(counter + ahead) % length`.
struct Turn<'t> {
    counter: &'t Value,
    ahead: i128,
    /// `None` for one that is only known at run time.
    length: Option<i128>,
}

impl Turn<'_> {
    fn of(index: &Value) -> Option<Turn<'_>> {
        let Kind::Derived { how, operands } = index.kind() else { return None };
        let flipped = |inner| Turn::of(inner).filter(|it| it.length == Some(2)).map(|it| it.advanced(1));
        let (whole, length) = match (how, &operands[..]) {
            (How::Binary(BinaryOp::Rem), [whole, length]) if !varies(length) => (whole, length.int()),
            (How::Binary(BinaryOp::BitAnd), [whole, mask]) => (whole, Some(mask.int()?.checked_add(1)?)),
            (How::Binary(BinaryOp::Sub), [one, inner]) | (How::Binary(BinaryOp::BitXor), [inner, one])
                if one.int() == Some(1) =>
            {
                return flipped(inner);
            }
            (How::Not, [inner]) => return flipped(inner),
            _ => return None,
        };
        let (inner, ahead) = match whole.kind() {
            Kind::Derived { how: How::Binary(BinaryOp::Add), operands }
                if let [inner, step] = &operands[..]
                    && let Some(step) = step.int() =>
            {
                (inner, step)
            }
            _ => (whole, 0),
        };
        let turn = Turn::of(inner).filter(|it| it.length == length);
        varies(inner).then(|| turn.unwrap_or(Turn { counter: inner, ahead: 0, length }).advanced(ahead))
    }

    fn advanced(self, rounds: i128) -> Self {
        Turn { ahead: self.ahead.saturating_add(rounds), ..self }
    }

    /// Whether the index is that of `later` in the next round.
    fn is_one_before(&self, later: &Turn) -> bool {
        let lead = self.ahead.saturating_sub(later.ahead);
        is_counter(self.counter)
            && (self.counter.key(), self.length) == (later.counter.key(), later.length)
            && self.length.filter(|&length| length > 1).map_or(lead, |length| lead.rem_euclid(length)) == 1
    }
}

fn is_counter(value: &Value) -> bool {
    matches!(value.kind(), Kind::Derived { how: How::Round | How::Varying, .. })
}

/// The list that the touch is at the start of one buffer of, and which one that is.
fn turn_of(touch: &Touch) -> Option<(&Value, Turn<'_>)> {
    let (list, index) = picked(&touch.buffer).filter(|_| touch.is_from_start())?;
    Some((list, Turn::of(index).filter(|_| !varies(list))?))
}

/// Whether the buffer is chosen by the parity of a loop's counter.
pub fn alternates(buffer: &Value) -> bool {
    let is_parity = |part: &Value| Turn::of(part).is_some_and(|it| it.length == Some(2) && is_counter(it.counter));
    let is_turn = |test: &Test| test.term.involves(is_parity);
    matches!(buffer.kind(), Kind::Choice(all) if all.iter().all(|(guard, _)| guard.iter().any(is_turn)))
}

/// Whether the loop's bound is made from the `length` of a ring, or from an outer loop.
fn has_short_bound(repeat: &Loop, length: Option<i128>) -> bool {
    let is_length = |part: &Value| part.int().is_some_and(|it| (2..=length.unwrap_or(LONGEST_RING)).contains(&it));
    let is_range = |over: &&Value| matches!(over.kind(), Kind::Derived { how: How::Range, .. });
    let is_short = |over: &Value| match over.kind() {
        // The entries of an adapter's list are those of this loop.
        Kind::List(_) => over.grows_with().is_some_and(|count| varies(count) || is_length(count)),
        _ => varies(over),
    };
    repeat.over.iter().any(is_short)
        || repeat.over.iter().filter(is_range).chain(&repeat.condition).any(|bound| bound.involves(is_length))
}

/// Whether the function compares its loop's few rounds, or the length of that loop's input, with a constant.
fn checks_bound(function: &Summary, repeat: &Loop) -> bool {
    let is_in_bound =
        |part: &Value| repeat.over.iter().chain(&repeat.condition).any(|it| it.involves(|it| it.is(part)));
    let is_limit = |count: &Value, most: i128| match count.kind() {
        Kind::Derived { how: How::Size, operands } => most > 1 && operands.iter().any(is_in_bound),
        _ => (2..=LONGEST_RING).contains(&most) && !varies(count) && is_in_bound(count),
    };
    let is_check = |test: &Value| {
        matches!(test.kind(), Kind::Derived { how: How::Binary(op), operands }
                if op.is_comparison() && matches!(&operands[..], [count, most] if most.int().is_some_and(|it| is_limit(count, it))))
    };
    let has_check = |event: &Event| match &event.kind {
        EventKind::Macro { args, .. } => args.iter().any(|arg| arg.involves(is_check)),
        EventKind::Call(call) => call.args.iter().any(is_check),
        _ => event.branch().is_some_and(|branch| branch.condition.involves(is_check)),
    };
    function.own_events().any(has_check)
}

impl<'t> Schedule<'t> {
    /// The loop in whose next round `later` has the buffer of `earlier`, by another name.
    pub fn loop_handing_on(&self, earlier: &Touch, later: &Touch) -> Option<&'t Loop> {
        self.loop_exchanging(earlier, later).or_else(|| {
            let ((list, ours), (its, theirs)) = turn_of(earlier).zip(turn_of(later))?;
            let [first, second] = [earlier, later].map(|touch| &self.pass.steps[touch.step]);
            let (_, repeat) = first.loops().rev().find(|(_, repeat)| second.is_in(repeat))?;
            let is_handed_on = list.key() == its.key()
                && family_of(&earlier.buffer) == family_of(&later.buffer)
                && ours.is_one_before(&theirs)
                && first.goes_round(repeat)
                && !self.is_reassigned_between(earlier, later)
                && !self.is_made_in(repeat, list.buffer())
                && [earlier, later].iter().all(|it| self.keeps_its_stream(it.step) && self.is_in_most_rounds(it.step));
            is_handed_on.then_some(repeat)
        })
    }

    /// Whether the loop comes back to the buffer, however many rounds later, with nothing that could have ordered the two.
    pub fn comes_round(&self, repeat: &Loop, earlier: &Touch, later: &Touch) -> bool {
        let returns = |touch: &Touch| {
            let is_in_pair = alternates(&touch.buffer) || self.is_exchanged_in(repeat, touch);
            (turn_of(touch).is_some() || touch.is_from_start() && is_in_pair) && self.is_in_most_rounds(touch.step)
        };
        let may_order = |step: usize| match self.wait(step) {
            _ if self.fails(step) => false,
            Some(wait) if wait.holds_host() => true,
            _ if later.is_host() => false,
            Some(Wait::Await { stream, .. } | Wait::Join { stream, .. }) => {
                !self.run_side_by_side(stream, &self.stream(later.step))
            }
            _ => identity(&self.stream(step)) == identity(&Stream::Omitted),
        };
        [earlier, later].into_iter().all(returns)
            && !self.may_be_one_lap(repeat, later.step, turn_of(later).map_or(Some(2), |(_, turn)| turn.length))
            && (later.is_host() || self.keeps_its_stream(earlier.step) && self.keeps_its_stream(later.step))
            && !self.pass.body_of(repeat, earlier.step).any(may_order)
    }

    /// Whether the `field` takes the host's `touch` round a ring, in a loop around `work` that waits for nothing.
    pub fn is_cursor(&self, field: &Value, repeat: &Loop, work: usize, touch: &Touch) -> bool {
        let Some(Kind::Derived { how, operands }) = self.only_stored_in(field).map(Value::kind) else { return false };
        let is_next = |it: &Value| {
            matches!(it.kind(), Kind::Derived { how: How::Binary(BinaryOp::Add), operands }
                if matches!(&operands[..], [old, step] if old.is(field) && step.int() == Some(1)))
        };
        let length = match (how, &operands[..]) {
            (How::Binary(BinaryOp::Rem), [next, length]) if is_next(next) => length.int(),
            (How::Binary(BinaryOp::Sub), [one, old]) | (How::Binary(BinaryOp::BitXor), [old, one])
                if one.int() == Some(1) && old.is(field) =>
            {
                Some(2)
            }
            _ => return false,
        };
        touch.is_host()
            && picked(&touch.buffer).is_some_and(|(_, index)| index.is(field))
            && !self.may_be_one_lap(repeat, work, length)
            && [work, touch.step].into_iter().all(|step| self.is_in_most_rounds(step))
            && !self.pass.body_of(repeat, work).any(|step| self.holds_host_in_usual_runs(step))
    }

    /// Whether a loop around `step` may end before a ring of this `length` comes round.
    fn may_be_one_lap(&self, repeat: &Loop, step: usize, length: Option<i128>) -> bool {
        let around = &self.pass.steps[step];
        let waits =
            |(_, outer): (_, &Loop)| self.pass.body_of(outer, step).any(|step| self.holds_host_in_usual_runs(step));
        // A list may be one group of an outer loop, which waits after each.
        let is_one_group = || {
            repeat.over.iter().any(|over| matches!(over.kind(), Kind::List(_)))
                && around.loops().take_while(|(_, outer)| !std::ptr::eq(*outer, repeat)).any(waits)
        };
        has_short_bound(repeat, length)
            || around.event_of(repeat).is_some_and(|event| checks_bound(&self.order.host.summary(event.home), repeat))
            || is_one_group()
    }

    fn holds_host_in_usual_runs(&self, step: usize) -> bool {
        self.wait(step).is_some_and(Wait::holds_host) && !self.fails(step)
    }

    pub fn keeps_its_stream(&self, step: usize) -> bool {
        !matches!(self.stream(step), Stream::Given(stream) if varies(&stream))
    }

    /// Whether nothing but a bound that is longer than a ring, such as the number of batches, keeps a round from the step.
    fn is_in_most_rounds(&self, step: usize) -> bool {
        let is_bound = |test: &Test| match test.term.kind() {
            Kind::Derived { how: How::Binary(BinaryOp::Lt | BinaryOp::Le), operands } => {
                test.holds
                    && operands.last().is_some_and(|bound| bound.int().is_none_or(|rounds| rounds > LONGEST_RING))
            }
            _ => false,
        };
        let mut tests = self.pass.steps[step].arms().flat_map(|arm| arm.guard.iter());
        tests.all(|test| !varies(&test.term) || is_bound(test))
    }
}
