//! The buffers that work whose code is out of sight must write, since nothing else can.

use super::Order;
use super::touches::{Mode, Role, Touch};
use super::waits::{only_queues, stream_of};
use crate::analysis::facts::passes::{Pass, contents};
use crate::analysis::facts::prelude::*;
use crate::model::api::Direction;
use std::cell::LazyCell;

impl Order<'_> {
    /// Sets [`Touch::is_output`]. The `touches` are those of the whole pass, in order.
    pub(super) fn mark_outputs(&self, pass: &Pass, touches: &mut [Touch]) {
        let mut by_buffer = FxHashMap::<_, Vec<_>>::default();
        for (at, touch) in touches.iter().enumerate() {
            by_buffer.entry(touch.buffer.key()).or_default().push(at);
        }
        let all =
            Vec::from_iter(by_buffer.values().map(|uses| (uses, Vec::from_iter(uses.iter().map(|&at| &touches[at])))));
        let firsts = Vec::from_iter(all.iter().map(|(_, uses)| FirstWork::among(pass, uses)));
        let is_plain = |first: &&FirstWork| first.finds != Contents::Uploaded;
        let has_plain_output: FxHashSet<_> = firsts.iter().flatten().filter(is_plain).map(|first| first.step).collect();
        let (hand_overs, mut outputs) = (LazyCell::new(|| first_hand_overs(pass, touches)), Vec::new());
        for ((positions, uses), first) in all.iter().zip(&firsts) {
            let is_unseen_before = |step| hand_overs.get(&uses[0].buffer.key()).is_some_and(|&other| other <= step);
            let writes = |first: &&FirstWork| match first.finds {
                Contents::Blank => uses.len() > 1 && !is_unseen_before(first.step),
                Contents::Uploaded if has_plain_output.contains(&first.step) => false,
                // Nobody fetches what they have just put there.
                Contents::Cleared | Contents::Uploaded => first.download.is_some_and(|step| !is_unseen_before(step)),
            };
            let lent = (0..uses.len()).filter(|&at| self.is_lent_for(pass, uses, at));
            outputs.extend(lent.chain(first.iter().filter(writes).map(|first| first.at)).map(|at| positions[at]));
        }
        drop(hand_overs);
        for at in outputs {
            // A library's call without a stream may do its work on the host, and at once.
            touches[at].is_output = !matches!(stream_of(pass.steps[touches[at].step].event), Stream::None);
        }
    }

    /// The new memory and streams that a call gives through its operands.
    pub(super) fn outputs_of(&self, event: &Event) -> Vec<Key> {
        let (Some(call), &[callee]) = (event.call(), event.unfollowed_callees()) else { return Vec::new() };
        if !self.resolver.is_defined(callee) || !self.resolver.may_reach(callee, Reach::Gpu) {
            return Vec::new();
        }
        let summary = self.host.summary(callee);
        let is_new = |it: &&Value| matches!(it.kind(), Kind::Memory(_)) || self.streams().is_new(it);
        let made = summary.outputs.iter().map(|(_, output)| output).filter(is_new);
        made.map(|memory| summary.at(call).value(memory).key()).collect()
    }

    /// Whether the function around one of a buffer's `uses` borrows that alone as `&mut`, and has no other use for it.
    fn is_lent_for(&self, pass: &Pass, uses: &[&Touch], at: usize) -> bool {
        let (touch, mut calls) = (uses[at], pass.steps[uses[at].step].calls());
        let Some((call, &callee)) = calls.by_ref().rev().find_map(|(_, call)| Some((call, call.callees().first()?)))
        else {
            return false;
        };
        let is_exclusive = |&(index, arg): &(usize, &Value)| {
            let declared = self.resolver.parameter(callee, index).map(|param| &param.ty);
            matches!(declared, Some(Type::Reference { constant: false, .. })) && arg.ty.name() == touch.buffer.ty.name()
        };
        let mut lent = call.args.iter().enumerate().filter(is_exclusive).map(|(_, arg)| arg.buffer().key());
        let mut neighbours = [at.wrapping_sub(1), at + 1].into_iter().filter_map(|other| uses.get(other));
        touch.role == Role::Argument
            && self.project.language(callee.unit) == Language::Rust
            && (lent.next(), lent.next()) == (Some(touch.buffer.key()), None)
            && !neighbours.any(|other| pass.steps[other.step].is_in_call(call))
    }
}

/// The first work that is given memory which the pass allocates.
struct FirstWork {
    /// Its position among the uses of the memory.
    at: usize,
    step: usize,
    finds: Contents,
    /// The step of the next use, if that is a copy to the host.
    download: Option<usize>,
}

#[derive(PartialEq)]
enum Contents {
    Blank,
    Cleared,
    Uploaded,
}

impl FirstWork {
    fn among(pass: &Pass, uses: &[&Touch]) -> Option<FirstWork> {
        let copy = |touch: &Touch| match &pass.steps[touch.step].event.kind {
            EventKind::Copy(copy) => Some(copy),
            _ => None,
        };
        let is_new = |(_, one): &(Guard, Value)| matches!(one.buffer().kind(), Kind::Memory(_));
        let at = uses.iter().position(|touch| touch.role != Role::Device(Mode::Write))?;
        (uses[at].role == Role::Argument && uses[at].buffer.alternatives().iter().all(is_new)).then_some(())?;
        let finds = match &uses[..at] {
            [] => Contents::Blank,
            earlier if earlier.iter().any(|touch| copy(touch).is_some()) => Contents::Uploaded,
            _ => Contents::Cleared,
        };
        let is_download = |next: &&&Touch| {
            next.role == Role::Device(Mode::Read)
                && copy(next).is_some_and(|copy| copy.direction != Some(Direction::DeviceToDevice))
        };
        Some(FirstWork {
            at,
            step: uses[at].step,
            finds,
            download: uses.get(at + 1).filter(is_download).map(|next| next.step),
        })
    }
}

/// For each allocation, the first step that may fill it under another name or in a call that is not followed.
fn first_hand_overs(pass: &Pass, touches: &[Touch]) -> FxHashMap<Key, usize> {
    let calls = pass.steps.iter().enumerate().filter_map(|(at, step)| Some((at, step.event.call()?)));
    let calls = calls
        .filter(|(_, call)| call.args.len() > 1 && !only_queues(call))
        .map(|(at, call)| (at, &call.args[..], None));
    let aliases =
        touches.iter().map(|touch| (touch.step, std::slice::from_ref(&touch.buffer), Some(touch.buffer.key())));
    let mut first = FxHashMap::default();
    for (step, given, own) in calls.chain(aliases) {
        for key in contents(given).into_iter().filter(|&key| Some(key) != own) {
            first.entry(key).and_modify(|first: &mut usize| *first = step.min(*first)).or_insert(step);
        }
    }
    first
}
