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
        let (handed_on, mut outputs) = (LazyCell::new(|| handed_on(pass, touches)), Vec::new());
        for (buffer, uses) in by_buffer {
            let all = Vec::from_iter(uses.iter().map(|&at| &touches[at]));
            let is_all_seen = |&(_, until): &(usize, usize)| handed_on.get(&buffer).is_none_or(|&step| step > until);
            let first = first_writer(pass, &all).filter(is_all_seen).map(|(at, _)| at);
            let lent = (0..all.len()).filter(|&at| self.is_lent_for(pass, &all, at));
            outputs.extend(lent.chain(first).map(|at| uses[at]));
        }
        drop(handed_on);
        for at in outputs {
            // A library's call without a stream may do its work on the host, and at once.
            touches[at].is_output = !matches!(stream_of(pass.steps[touches[at].step].event), Stream::None);
        }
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

/// Among the `uses` of memory that the pass allocates: the first work, if the memory is blank until then, or if it is
/// only cleared before and is next copied to the host. Also gives the last step that this rests on.
fn first_writer(pass: &Pass, uses: &[&Touch]) -> Option<(usize, usize)> {
    let copy =
        |touch: &Touch| if let EventKind::Copy(copy) = &pass.steps[touch.step].event.kind { Some(copy) } else { None };
    let is_new = |(_, one): &(Guard, Value)| matches!(one.buffer().kind(), Kind::Memory(_));
    let work = uses.iter().position(|touch| touch.role != Role::Device(Mode::Write) || copy(touch).is_some())?;
    let next = uses.get(work + 1).filter(|_| uses[work].role == Role::Argument)?;
    let is_download = next.role == Role::Device(Mode::Read)
        && copy(next).is_some_and(|copy| copy.direction != Some(Direction::DeviceToDevice));
    let until = if work == 0 { uses[work].step } else { next.step };
    ((work == 0 || is_download) && next.buffer.alternatives().iter().all(is_new)).then_some((work, until))
}

/// For each allocation, the first step that may fill it under another name or in a call that is not followed.
fn handed_on(pass: &Pass, touches: &[Touch]) -> FxHashMap<Key, usize> {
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
