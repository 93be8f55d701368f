//! The buffers that work whose code is out of sight must write, since nothing else can.

use super::Order;
use super::touches::{Mode, Role, Touch};
use super::waits::{only_queues, stream_of};
use crate::analysis::facts::passes::Pass;
use crate::analysis::facts::prelude::*;
use crate::model::api::Direction;

impl Order<'_> {
    /// Sets [`Touch::is_output`]. The `touches` are those of the whole pass, in order.
    pub(super) fn mark_outputs(&self, pass: &Pass, touches: &mut [Touch]) {
        let (mut by_buffer, mut handed_on) = (FxHashMap::<_, Vec<_>>::default(), FxHashMap::<_, usize>::default());
        for (at, touch) in touches.iter().enumerate() {
            by_buffer.entry(touch.buffer.key()).or_default().push(at);
        }
        for (step, call) in pass.steps.iter().enumerate().filter_map(|(at, step)| Some((at, step.event.call()?))) {
            for arg in call.args.iter().filter(|_| call.args.len() > 1 && !only_queues(call)) {
                handed_on.entry(arg.buffer().key()).or_insert(step);
            }
        }
        for (buffer, uses) in by_buffer {
            let all = Vec::from_iter(uses.iter().map(|&at| &touches[at]));
            let first = first_writer(pass, &all, handed_on.get(&buffer).copied());
            let lent = (0..all.len()).filter(|&at| self.is_lent_for(pass, &all, at));
            for at in Vec::from_iter(lent.chain(first)) {
                // A library's call without a stream may do its work on the host, and at once.
                let touch = &mut touches[uses[at]];
                touch.is_output = !matches!(stream_of(pass.steps[touch.step].event), Stream::None);
            }
        }
    }

    /// Whether the function around one of a buffer's `uses` borrows it as `&mut`, and has no other use for it.
    fn is_lent_for(&self, pass: &Pass, uses: &[&Touch], at: usize) -> bool {
        let (touch, mut calls) = (uses[at], pass.steps[uses[at].step].calls());
        let Some((_, call)) = calls.rfind(|(_, call)| !call.callees().is_empty()) else { return false };
        let is_exclusive = |(index, arg): (usize, &Value)| {
            arg.buffer().key() == touch.buffer.key()
                && self.project.language(call.callees()[0].unit) == Language::Rust
                && (self.resolver.parameter(call.callees()[0], index))
                    .is_some_and(|param| matches!(param.ty, Type::Reference { constant: false, .. }))
        };
        let mut neighbours = [at.wrapping_sub(1), at + 1].into_iter().filter_map(|other| uses.get(other));
        touch.role == Role::Argument
            && call.args.iter().enumerate().any(is_exclusive)
            && !neighbours.any(|other| pass.steps[other.step].is_in_call(call))
    }
}

/// Among the `uses` of memory that the pass allocates: the first work, if the memory is blank until then, or the only
/// work before it is copied to the host. `handed_on` is the first step that may fill it unseen.
fn first_writer(pass: &Pass, uses: &[&Touch], handed_on: Option<usize>) -> Option<usize> {
    let is_new = |(_, one): &(Guard, Value)| matches!(one.buffer().kind(), Kind::Memory(_));
    uses[0].buffer.alternatives().iter().all(is_new).then_some(())?;
    let work = uses.iter().position(|touch| !matches!(touch.role, Role::Device(Mode::Write) | Role::Host(_)))?;
    let is_download = |touch: &&Touch| {
        matches!(&pass.steps[touch.step].event.kind, EventKind::Copy(copy)
            if touch.role == Role::Device(Mode::Read) && copy.direction != Some(Direction::DeviceToDevice))
    };
    let next = uses.get(work + 1).filter(|next| work == 0 || is_download(next))?;
    let is_blank = work == 0 && handed_on.is_none_or(|step| step > uses[work].step);
    (is_blank || is_download(next) && handed_on.is_none_or(|step| step > next.step)).then_some(work)
}
