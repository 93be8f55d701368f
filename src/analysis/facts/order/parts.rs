//! Work on one buffer that keeps to different parts of it: by offset, by member or by device.

use super::extents::is_partial;
use super::outside_call;
use super::schedule::Schedule;
use super::streams::identity;
use super::touches::{Role, Touch};
use crate::analysis::facts::prelude::*;
use crate::analysis::resolve::api::order::ORDER;

impl Schedule<'_> {
    /// Whether two touches that clash at the buffer as a whole are shown not to meet in it.
    pub(super) fn keep_apart(&self, earlier: &Touch, later: &Touch) -> bool {
        self.are_on_two_devices(earlier, later)
            || self.take_other_members(earlier, later)
            || self.copies_other_part(earlier, later)
            || self.copies_other_part(later, earlier)
    }

    /// Each device has its own `__device__` and `__constant__` variables.
    fn are_on_two_devices(&self, earlier: &Touch, later: &Touch) -> bool {
        let sets_device = |step: usize| {
            outside_call(self.order.project, self.event(step)).is_some_and(|(name, ..)| ORDER.device_setters.has(name))
        };
        let is_symbol = |id: ItemId| {
            let storage = self.order.project.constant(id).map(|it| it.storage);
            storage == Some(Storage::Device)
        };
        matches!(earlier.buffer.kind(), &Kind::Item(id) if is_symbol(id))
            && (earlier.step.min(later.step)..earlier.step.max(later.step)).any(sets_device)
    }

    /// Whether two kernels have no member of the buffer's structs in common that either changes.
    fn take_other_members(&self, earlier: &Touch, later: &Touch) -> bool {
        let (resolver, element) = (self.order.resolver, earlier.pointer.ty.element());
        let is_seen = |touch: &Touch| touch.role == Role::Argument && !self.pass.variants(touch.step).is_empty();
        let Some(record) = element.definition().filter(|_| resolver.is_plain_data(&element)) else { return false };
        let is_named = |touch: &Touch, field: &Field| {
            self.order.accesses(self.holders, &self.pass, touch, Some(&field.name)).iter().all(|own| !own.is_empty())
        };
        let fields = resolver.fields_of(record);
        [earlier, later].iter().all(|touch| is_seen(touch) && fields.iter().any(|field| is_named(touch, field)))
            && fields.iter().all(|field| self.conflict(earlier, later, Some(&field.name)).is_none())
    }

    /// Whether the `copy` is of the part that a launch on its own stream has, while `launch` is told another.
    fn copies_other_part(&self, launch: &Touch, copy: &Touch) -> bool {
        let EventKind::Copy(transfer) = &self.event(copy.step).kind else { return false };
        let ends_before = || {
            let first = self.footprint(launch).into_keys().next().map(i128::from);
            first.zip(transfer.bytes.as_ref().and_then(Value::int)).is_some_and(|(first, bytes)| bytes <= first)
        };
        let is_sibling = |other: &Touch| {
            other.buffer.key() == launch.buffer.key()
                && identity(&self.stream(other.step)) == identity(&self.stream(copy.step))
                && self.share_out(launch.step, other.step)
        };
        launch.role == Role::Argument
            && self.touches.iter().any(is_sibling)
            && (is_partial(transfer, &copy.buffer) || ends_before())
    }

    /// Whether two launches of one kernel are told different numbers, which may give each a part of its own.
    pub(super) fn share_out(&self, first: usize, second: usize) -> bool {
        self.pass.variants(first).iter().zip(self.pass.variants(second)).any(|(ours, theirs)| {
            let mut pairs = ours
                .operands
                .iter()
                .zip(&theirs.operands)
                .filter(|(ours, _)| ours.region.is_none() && !ours.value.ty.is_float());
            ours.kernel == theirs.kernel
                && pairs.any(|(ours, theirs)| ours.value.label_or_key() != theirs.value.label_or_key())
        })
    }
}
