//! Classes whose objects hold either device memory or memory that the host shares, as each is told to.

use super::Order;
use super::touches::{Role, pointers};
use crate::analysis::facts::prelude::*;
use crate::analysis::memo::with_stack;
use crate::analysis::origin::Holders;

/// What has such an object, or a list of them.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Keeper {
    Place(Place),
    Parameter(ItemId, usize),
}

impl Order<'_> {
    /// Whether the buffer may be of either kind, and the host does not access it where a field or a parameter has its object.
    pub(super) fn is_left_to_device(&self, holders: &Holders, buffer: &Value) -> bool {
        let Some(keeper) = Some(buffer).filter(|it| holders.is_of_either_kind(it)).and_then(keeper_of) else {
            return false;
        };
        !self.tables.is_accessed.get((keeper.clone(), holders.key), || {
            let users = match &keeper {
                Keeper::Place(place) => self.origin.possible_holders(place),
                &Keeper::Parameter(function, _) => vec![function],
            };
            users
                .into_iter()
                .any(|user| self.accesses_in(holders, &self.host.summary(user).events, &keeper, &mut Vec::new()))
        })
    }

    /// Whether the value is such an object, whose memory the host accesses.
    pub(super) fn is_of_shared_kind(&self, holders: &Holders, object: &Value) -> bool {
        let Some(class) = object.owner() else { return false };
        holders.of_either_kind(class).any(|name| {
            let buffer = Value::field(object.buffer(), None, name, Ty::Unknown, object.span);
            !self.is_left_to_device(holders, &buffer)
        })
    }

    /// Whether the host accesses the memory of the keeper's object, whichever kind that is. `arms` are around the `events`.
    fn accesses_in<'e>(
        &self,
        holders: &Holders,
        events: &'e [Event],
        keeper: &Keeper,
        arms: &mut Vec<&'e Arm>,
    ) -> bool {
        events.iter().any(|event| {
            if let Some(branch) = event.branch() {
                return branch.arms.iter().any(|arm| {
                    arms.push(arm);
                    let is_found = with_stack(|| self.accesses_in(holders, &arm.events, keeper, arms));
                    arms.pop();
                    is_found
                });
            }
            let accessed =
                pointers(self.resolver, event).into_iter().filter(|(.., role)| matches!(role, Role::Host(_)));
            accessed.map(|(pointer, ..)| self.region(holders, &pointer, None).buffer).any(|buffer| {
                keeper_of(&buffer).as_ref() == Some(keeper)
                    && !arms.iter().any(|arm| is_for_one_kind(holders, &arm.guard, &buffer))
            }) || event.children().any(|inner| with_stack(|| self.accesses_in(holders, inner, keeper, arms)))
        })
    }
}

/// Whether the `guard` tests a flag or a mode of the buffer's own object, as it would to tell the kinds apart.
pub fn is_for_one_kind(holders: &Holders, guard: &Guard, buffer: &Value) -> bool {
    let Kind::Field { base: object, .. } = buffer.kind() else { return false };
    let is_mode = |part: &Value| match part.kind() {
        Kind::Field { name, .. } | Kind::Derived { how: How::Call { name, .. }, .. }
            if has_any_of(name, "kind type mode space location managed device") =>
        {
            true
        }
        _ => part.ty == Ty::BOOL || !part.ty.is_number() && !matches!(part.ty, Ty::Pointer(_)),
    };
    let is_its_mode = |part: &Value| is_mode(part) && part.holders().nth(1).is_some_and(|holder| holder.is(object));
    holders.is_of_either_kind(buffer) && guard.iter().any(|test| test.term.involves(is_its_mode))
}

fn keeper_of(buffer: &Value) -> Option<Keeper> {
    buffer.holders().skip(1).find_map(|holder| match holder.kind() {
        &Kind::Param { function, index } => Some(Keeper::Parameter(function, index)),
        _ => holder.place().map(Keeper::Place),
    })
}
