//! Which stream each step of one pass is on, and which of those the pass shows to be two.

use super::families::{Picks, family_of};
use super::pairs::{ordered_by_hand, picked, pool_of};
use super::schedule::Schedule;
use super::streams::{choices, identity};
use super::touches::Touch;
use super::waits::stream_of;
use crate::analysis::facts::passes::{contains, varies};
use crate::analysis::facts::prelude::*;
use crate::analysis::resolve::api::order::ORDER;
use crate::analysis::resolve::api::unversioned;
use std::cell::{OnceCell, RefCell};

#[derive(Default)]
pub struct Lanes {
    /// Each step's stream, and those that its function's branches choose among.
    of_steps: Vec<OnceCell<(Stream, Option<Choices>)>>,
    side_by_side: RefCell<FxHashMap<StreamPair, bool>>,
    /// For each list, what the pass stores in it.
    stored_members: OnceCell<FxHashMap<Key, Vec<Member>>>,
    /// For each stream that the pass makes, the calls that are given it and are not unfolded.
    takers: OnceCell<FxHashMap<Key, Vec<Arc<Call>>>>,
    /// Whether each stream is the member of a pool that a counter picks.
    in_turn: RefCell<FxHashMap<Key, bool>>,
    /// The pairs of streams that the pass takes for two, either way round.
    apart: OnceCell<FxHashSet<StreamPair>>,
}

/// Two streams, by their identities.
type StreamPair = (Option<Key>, Option<Key>);

/// A store into a list.
struct Member {
    step: usize,
    position: Option<i128>,
    value: Value,
}

type Choices = Vec<(Guard, Value)>;

impl Lanes {
    pub fn new(steps: usize) -> Self {
        Lanes { of_steps: vec![OnceCell::new(); steps], ..Lanes::default() }
    }
}

impl Schedule<'_> {
    pub fn stream(&self, step: usize) -> Stream {
        self.lane(step).0.clone()
    }

    fn lane(&self, step: usize) -> &(Stream, Option<Choices>) {
        self.lanes.of_steps[step].get_or_init(|| {
            let stream = self.without_override(self.given_stream(step));
            let chosen = if let Stream::Given(given) = &stream { Some(choices(given)) } else { None };
            (stream, chosen.filter(|all| all.len() > 1 && all.iter().all(|(_, one)| self.is_plain(one))))
        })
    }

    fn given_stream(&self, step: usize) -> Stream {
        match &self.event(step).kind {
            EventKind::Operation { call, operands, stream: Stream::None, .. }
                if ORDER.device_accesses.iter().any(|entry| entry.call.has(unversioned(call))) =>
            {
                match Stream::among(operands) {
                    Stream::None => {
                        operands.first().and_then(|it| self.stream_set_for(it, step)).unwrap_or(Stream::None)
                    }
                    given => given,
                }
            }
            _ => stream_of(self.event(step)),
        }
    }

    /// A stream that the pass orders by hand, where only some stream of unknown origin may take its place.
    fn without_override(&self, stream: Stream) -> Stream {
        let Stream::Given(given) = &stream else { return stream };
        let Kind::Choice(all) = handle_of(given).kind() else { return stream };
        let is_ordered = |one: &Value| self.apart().iter().any(|(its, _)| *its == Some(handle_of(one).key()));
        let is_unknown = |one: &Value| !is_null(one) && one.call_name().is_some() && !self.order.streams().is_new(one);
        match all.iter().map(|(_, one)| one).partition::<Vec<_>, _>(|one| is_ordered(one)) {
            (ordered, others) if ordered.len() == 1 && others.iter().all(|one| is_unknown(one)) => {
                Stream::given(ordered[0].clone())
            }
            _ => stream,
        }
    }

    /// The pairs of streams that the two steps can be on in one run. Where both are chosen, they may be chosen alike.
    pub fn stream_pairs(&self, steps: [usize; 2]) -> Vec<[Stream; 2]> {
        self.pairs_where(steps, |guard| {
            steps.iter().flat_map(|&step| self.pass.steps[step].arms()).all(|arm| arm.guard.allows(guard))
        })
    }

    /// Whether any steps on the streams of these two may be on different ones.
    pub fn may_be_apart(&self, steps: [usize; 2]) -> bool {
        self.are_in_turn(steps)
            || self.each_and_one(steps).is_some()
            || self.pairs_where(steps, |_| true).iter().any(|[ours, theirs]| self.run_side_by_side(ours, theirs))
    }

    fn pairs_where(&self, steps: [usize; 2], is_possible: impl Fn(&Guard) -> bool) -> Vec<[Stream; 2]> {
        let each = |all: &Choices| {
            Vec::from_iter(
                all.iter().filter(|(guard, _)| is_possible(guard)).map(|(_, one)| Stream::given(one.clone())),
            )
        };
        match steps.map(|step| self.lane(step)) {
            [(_, Some(all)), (theirs, None)] => each(all).into_iter().map(|one| [one, theirs.clone()]).collect(),
            [(ours, None), (_, Some(all))] => each(all).into_iter().map(|one| [ours.clone(), one]).collect(),
            [(ours, _), (theirs, _)] => vec![[ours.clone(), theirs.clone()]],
        }
    }

    /// Whether the stream is given to the pass, or is made by it. One that lies in hidden state may be any.
    fn is_plain(&self, stream: &Value) -> bool {
        is_null(stream) || self.order.streams().is_new(stream) || stream.holders().any(Value::is_param)
    }

    pub fn run_side_by_side(&self, one: &Stream, other: &Stream) -> bool {
        let pair = (identity(one), identity(other));
        let pool =
            |stream: &Stream| if let Stream::Given(given) = stream { Some(pool_of(handle_of(given))) } else { None };
        let are_apart = || self.apart().contains(&pair) || self.apart().contains(&(pool(one), pool(other)));
        let is_newer = || self.is_newer(one, other) || self.is_newer(other, one);
        let judge = || {
            let are_apart = are_apart() || self.are_own_members(one, other) || is_newer();
            self.order.run_side_by_side(&self.as_set_up(one), &self.as_set_up(other), are_apart)
                && !self.may_pick(one, other)
                && !self.may_pick(other, one)
        };
        *self.lanes.side_by_side.borrow_mut().entry(pair).or_insert_with(judge)
    }

    /// The new stream that a field stands for, if that is all that the pass puts there.
    fn as_set_up(&self, stream: &Stream) -> Stream {
        let Stream::Given(given) = stream else { return stream.clone() };
        let stored = Some(handle_of(given)).filter(|field| !varies(field)).and_then(|field| self.only_stored_in(field));
        stored.filter(|it| self.order.streams().is_new(it)).map_or(stream.clone(), |it| Stream::given(it.clone()))
    }

    /// Whether the pass puts the `stream` in a list, and `member` is that element or one that is picked at run time.
    fn may_pick(&self, member: &Stream, stream: &Stream) -> bool {
        let Stream::Given(member) = member else { return false };
        let Kind::Element { base, index: Some(index) } = handle_of(member).kind() else { return false };
        let mut stored = self.stored_members().get(&base.buffer().key()).into_iter().flatten();
        stored.any(|Member { position, value, .. }| {
            position.is_some_and(|at| index.int().is_none_or(|index| index == at))
                && identity(&Stream::given(value.clone())) == identity(stream)
        })
    }

    fn stored_members(&self) -> &FxHashMap<Key, Vec<Member>> {
        self.lanes.stored_members.get_or_init(|| {
            let mut all = FxHashMap::<_, Vec<_>>::default();
            for step in 0..self.pass.steps.len() {
                if let EventKind::Store { place, value } = &self.event(step).kind
                    && let Kind::Element { base, index } = place.kind()
                {
                    let member = Member { step, position: index.as_ref().and_then(Value::int), value: value.clone() };
                    all.entry(base.buffer().key()).or_default().push(member);
                }
            }
            all
        })
    }

    fn apart(&self) -> &FxHashSet<StreamPair> {
        self.lanes.apart.get_or_init(|| {
            let pairs = ordered_by_hand((0..self.pass.steps.len()).filter_map(|step| self.wait(step)));
            let pools = pairs.iter().map(|pair| pair.map(pool_of)).filter(|[one, other]| one != other);
            let keys = pairs.iter().map(|pair| pair.map(Value::key)).chain(pools).map(|pair| pair.map(Some));
            keys.flat_map(|[one, other]| [(one, other), (other, one)]).collect()
        })
    }

    /// Whether the pass makes the one, which waits for no other, and has had the other from its start.
    fn is_newer(&self, made: &Stream, lent: &Stream) -> bool {
        let (Stream::Given(made), Stream::Given(lent)) = (made, lent) else { return false };
        let is_part = |holder: &Value| matches!(holder.kind(), Kind::Field { .. } | Kind::Param { .. });
        let may_swap = |call: &Arc<Call>| {
            let is_given = |part: &Value| call.args.iter().any(|arg| contains(arg, part));
            handle_of(lent).holders().skip(1).any(is_given)
        };
        self.order.streams().is_new_non_blocking(made)
            && handle_of(lent).holders().all(is_part)
            && !self.takers().get(&handle_of(made).key()).into_iter().flatten().any(may_swap)
            && !self.is_reassigned(handle_of(lent), 0..=self.pass.steps.len())
    }

    fn takers(&self) -> &FxHashMap<Key, Vec<Arc<Call>>> {
        self.lanes.takers.get_or_init(|| {
            let (streams, mut all) = (self.order.streams(), FxHashMap::<_, Vec<_>>::default());
            walk(&self.pass.summary.events, &mut |event| {
                if let (EventKind::Call(call), [_, ..]) = (&event.kind, event.unfollowed_callees()) {
                    for made in call.args.iter().filter(|arg| streams.is_new(arg)) {
                        all.entry(handle_of(made).key()).or_default().push(call.clone());
                    }
                }
            });
            all
        })
    }

    /// Whether the two are at different places of a list that the pass fills with new streams.
    fn are_own_members(&self, one: &Stream, other: &Stream) -> bool {
        let place = |stream: &Stream| match stream {
            Stream::Given(given) if let Kind::Element { base, index: Some(index) } = handle_of(given).kind() => {
                Some((base.key(), index.int()?)).filter(|_| self.fills(base))
            }
            _ => None,
        };
        place(one).is_some_and(|ours| place(other).is_some_and(|theirs| ours.0 == theirs.0 && ours.1 != theirs.1))
    }

    /// Whether the pass puts new streams in the list.
    fn fills(&self, pool: &Value) -> bool {
        self.stored_members().get(&pool.key()).into_iter().flatten().any(|it| self.order.streams().is_new(&it.value))
    }

    /// Whether the pass puts one stream in several places of the list.
    fn repeats_one(&self, pool: &Value) -> bool {
        let mut seen = FxHashSet::default();
        self.stored_members().get(&pool.key()).into_iter().flatten().any(|Member { step, value, .. }| {
            let is_older = |(_, repeat)| self.order.streams().is_new(value) && !self.is_made_in(repeat, value);
            !seen.insert(value.key()) || self.pass.steps[*step].loops().next_back().is_some_and(is_older)
        })
    }

    /// Whether one touch is on every stream of a pool in turn, and the other on one of them, with the others' memory.
    pub fn cross_lanes(&self, touches: [&Touch; 2]) -> bool {
        let Some(each) = self.each_and_one(touches.map(|touch| touch.step)) else { return false };
        let [on_each, on_one] = [touches[each], touches[1 - each]];
        let own_loop = self.pass.steps[on_each.step].loops().next_back();
        (!varies(&on_each.buffer) || varies(&on_one.buffer) || self.is_of_other_lane(on_each, on_one))
            && own_loop.is_some_and(|(_, repeat)| !self.pass.steps[on_one.step].is_in(repeat))
            && touches.iter().all(|touch| self.is_in_each_round(touch.step) && !self.is_told_round(touch.step))
    }

    /// Whether each stream has the buffer with its own index, and the one stream is given that of another.
    fn is_of_other_lane(&self, on_each: &Touch, on_one: &Touch) -> bool {
        let indices = |touch: &Touch| {
            let (Stream::Given(stream), _) = self.lane(touch.step) else { return None };
            Some((picked(handle_of(stream))?.1.clone(), picked(&touch.buffer)?.1.clone()))
        };
        indices(on_each).is_some_and(|(stream, buffer)| stream.is(&buffer))
            && indices(on_one).is_some_and(|(stream, buffer)| buffer.int().is_some() && stream.int() != buffer.int())
    }

    /// Which of the steps is on each stream of a pool from the first on, if the other is on a fixed one of that pool.
    fn each_and_one(&self, steps: [usize; 2]) -> Option<usize> {
        let [(Stream::Given(ours), _), (Stream::Given(theirs), _)] = steps.map(|step| self.lane(step)) else {
            return None;
        };
        let [ours, theirs] = [ours, theirs].map(|stream| handle_of(stream));
        let ((base, one), (_, other)) = picked(ours).zip(picked(theirs))?;
        let sweeps = |index: &Value| varies(index) && Picks::of(base, index) != Picks::Unknown;
        let each =
            [(one, other), (other, one)].iter().position(|(each, fixed)| sweeps(each) && fixed.int().is_some())?;
        (family_of(ours) == family_of(theirs) && self.is_one_of_many(ours)).then_some(each)
    }

    /// Whether the stream is picked from a list whose members each have their own.
    fn is_one_of_many(&self, member: &Value) -> bool {
        match member.kind() {
            Kind::Element { base, .. } => {
                (self.fills(base) || self.order.is_made_pool(member)) && !self.repeats_one(base)
            }
            _ => self.order.is_of_slot(member),
        }
    }

    fn is_told_round(&self, step: usize) -> bool {
        self.pass.buffers_given(step).any(|given| given.ty.is_number() && varies(given))
    }

    /// Whether step `second` of one round is on another stream of a pool than `first` of the round before.
    /// Kernels that are told the round may each keep to their own part, and a second loop may hold the counter still.
    pub fn take_turns(&self, first: usize, second: usize) -> bool {
        (second < first || second == first && self.has_plain_arguments(first))
            && self.are_in_turn([first, second])
            && self.pass.steps[first].loops().count() == 1
            && [first, second].into_iter().all(|step| self.is_in_each_round(step) && !self.is_told_round(step))
    }

    /// Whether the step launches a known kernel on nothing but buffers and numbers. A struct may tell it the round.
    fn has_plain_arguments(&self, step: usize) -> bool {
        let mut operands = self.pass.variants(step).iter().flat_map(|variant| &variant.operands).peekable();
        operands.peek().is_some() && operands.all(|it| it.region.is_some() || it.value.ty.is_number())
    }

    /// Whether both steps are on the member of a pool that one counter picks.
    fn are_in_turn(&self, [first, second]: [usize; 2]) -> bool {
        let (Stream::Given(stream), _) = self.lane(first) else { return false };
        let member = handle_of(stream);
        let judge =
            || picked(member).is_some_and(|(_, index)| is_next_each_round(index)) && self.is_one_of_many(member);
        identity(&self.lane(second).0) == Some(member.key())
            && *self.lanes.in_turn.borrow_mut().entry(member.key()).or_insert_with(judge)
    }
}

/// Whether the index is a counter, or a remainder of it that is not always 0.
fn is_next_each_round(index: &Value) -> bool {
    let counter = match index.kind() {
        Kind::Derived { how: How::Binary(op @ (BinaryOp::Rem | BinaryOp::BitAnd)), operands }
            if let [counter, by] = &operands[..]
                && by.int() != Some((*op == BinaryOp::Rem).into()) =>
        {
            counter
        }
        _ => index,
    };
    matches!(counter.kind(), Kind::Derived { how: How::Round | How::Varying, .. })
}
