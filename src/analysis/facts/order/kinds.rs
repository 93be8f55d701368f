//! Classes whose objects hold either device memory or memory that the host shares, as each is told to.

use super::Order;
use super::touches::{Role, pointers};
use crate::analysis::facts::prelude::*;
use crate::analysis::memo::with_stack;
use crate::analysis::origin::Holders;

impl Order<'_> {
    /// Whether the `arm` tests a field of the buffer's own object, as it would to tell the kinds apart.
    pub(super) fn is_for_one_kind(&self, arm: &Arm, buffer: &Value) -> bool {
        let Kind::Field { base: object, .. } = buffer.kind() else { return false };
        let is_its_field = |part: &Value| matches!(part.kind(), Kind::Field { base, .. } if base.is(object));
        arm.guard.iter().any(|test| test.aspect == Aspect::Label && is_its_field(&test.term))
            && self.may_be_on_device(buffer)
    }

    /// Whether the buffer may be of either kind, in an object that a field keeps and that the host never reaches into.
    pub(super) fn is_left_to_device(&self, holders: &Holders, buffer: &Value) -> bool {
        let Kind::Field { base: object, .. } = buffer.kind() else { return false };
        let Some(keeper) = object.place().filter(|_| self.may_be_on_device(buffer)) else { return false };
        !self.tables.is_reached_into.get((keeper.clone(), holders.key), || {
            let mut users = self.origin.possible_holders(&keeper).into_iter();
            users.any(|user| self.reaches_into(holders, &self.host.summary(user).events, &keeper, &mut Vec::new()))
        })
    }

    /// Whether the host accesses the memory of the object in `keeper`, whichever kind that is.
    fn reaches_into<'e>(
        &self,
        holders: &Holders,
        events: &'e [Event],
        keeper: &Place,
        arms: &mut Vec<&'e Arm>,
    ) -> bool {
        events.iter().any(|event| {
            if let Some(branch) = event.branch() {
                return branch.arms.iter().any(|arm| {
                    arms.push(arm);
                    let is_found = with_stack(|| self.reaches_into(holders, &arm.events, keeper, arms));
                    arms.pop();
                    is_found
                });
            }
            let accessed =
                pointers(self.resolver, event).into_iter().filter(|(.., role)| matches!(role, Role::Host(_)));
            accessed.map(|(pointer, ..)| self.region(holders, &pointer, None).buffer).any(|buffer| {
                matches!(buffer.kind(), Kind::Field { base, .. } if base.place().as_ref() == Some(keeper))
                    && !arms.iter().any(|arm| self.is_for_one_kind(arm, &buffer))
            }) || event.children().any(|inner| with_stack(|| self.reaches_into(holders, inner, keeper, arms)))
        })
    }

    fn may_be_on_device(&self, buffer: &Value) -> bool {
        let is_device = |value: &Value| {
            value.alternatives().iter().any(|(_, one)| matches!(one.buffer().kind(), Kind::Memory(Space::Device)))
        };
        buffer
            .place()
            .is_some_and(|(owner, field)| self.origin.writes(owner, &field).iter().any(|it| is_device(&it.value)))
    }
}
