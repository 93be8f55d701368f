//! When two terms name one buffer: members of a list that loops pick, and new memory that a field keeps.

use super::schedule::Schedule;
use super::touches::Touch;
use crate::analysis::facts::passes::{any_element, varies};
use crate::analysis::facts::prelude::*;

impl Schedule<'_> {
    /// Whether two touches of one family are of the same buffer, in some rounds of their loops.
    pub(super) fn have_one_buffer(&self, earlier: &Touch, later: &Touch) -> bool {
        let [ours, theirs] = [earlier, later].map(|touch| &self.pass.steps[touch.step]);
        // The function that fills the field knows the new memory as such, so its own term for the field is the old.
        let is_kept = || {
            let is_any_member = || {
                earlier.holder.key() != earlier.buffer.key()
                    && goes_through(&earlier.holder, &later.buffer)
                    && self.is_in_each_round(earlier.step)
                    && !ours.loops().next_back().is_some_and(|(_, repeat)| theirs.is_in(repeat))
            };
            if earlier.holder.key() == later.buffer.key() {
                ours.event.home != theirs.event.home
            } else {
                is_any_member()
            }
        };
        let is_picked = || {
            // A loop that skips some members still meets one that takes them all.
            let takes_all = |touch: &Touch| varies(&touch.buffer) && self.is_in_each_round(touch.step);
            goes_through(&earlier.buffer, &later.buffer)
                && ([earlier, later].iter().all(|touch| self.is_in_each_round(touch.step))
                    || takes_all(earlier)
                    || takes_all(later))
        };
        let is_read_later = || {
            later.is_host()
                && any_element(&earlier.buffer) == any_element(&later.buffer)
                && !ours.loops().any(|(_, repeat)| theirs.is_in(repeat))
        };
        let rearranges = |step: usize| {
            let is_member = |place: &Value| family_of(place) == family_of(&earlier.buffer);
            match &self.event(step).kind {
                EventKind::Store { place, .. } => is_member(place),
                EventKind::Call(call) => call.library_name() == Some("swap") && call.args.iter().any(is_member),
                _ => false,
            }
        };
        earlier.buffer.key() == later.buffer.key()
            || self.loop_handing_on(earlier, later).is_some()
            || earlier.step < later.step
                && (is_kept() || (is_picked() || is_read_later()) && !(earlier.step..later.step).any(rearranges))
    }

    /// Whether no branch keeps the step to some rounds of its loops.
    pub(super) fn is_in_each_round(&self, step: usize) -> bool {
        let is_picky = |arm: &Arm| arm.guard.iter().any(|test| varies(&test.term));
        let skips = |event: &Event| {
            let mut arms = event.branch().into_iter().flat_map(|branch| &branch.arms);
            arms.any(|arm| arm.leaves == Some(Leave::Continue) && is_picky(arm))
        };
        let step = &self.pass.steps[step];
        !step.arms().any(is_picky) && !step.loops().any(|(_, repeat)| repeat.events.iter().any(skips))
    }
}

/// Sets [`Touch::holder`] where new memory is all that a field is ever assigned.
pub fn mark_holders(summary: &Summary, touches: &mut [Touch]) {
    let mut stores = FxHashMap::default();
    walk(&summary.events, &mut |event| {
        if let EventKind::Store { place, value } = &event.kind
            && place.place().is_some()
            && !value.is_nothing()
        {
            stores.entry(place.key()).and_modify(|only| *only = None).or_insert(Some((value.buffer(), place)));
        }
    });
    let mut kept =
        Vec::from_iter(stores.into_values().flatten().filter(|(it, _)| matches!(it.kind(), Kind::Memory(_))));
    kept.sort_by_key(|(_, place)| place.span);
    let kept: FxHashMap<_, _> = kept.into_iter().rev().map(|(memory, place)| (memory.key(), place)).collect();
    for touch in touches {
        if let Some(&place) = kept.get(&touch.buffer.key()) {
            touch.holder = place.clone();
        }
    }
}

/// Equal for buffers that differ only in where they lie in their lists.
pub fn family_of(buffer: &Value) -> Key {
    match buffer.kind() {
        Kind::Field { base, name, .. } => Key::of((family_of(base), name)),
        Kind::Element { base, index: Some(_) } => Key::of((family_of(base), "any")),
        _ => buffer.key(),
    }
}

/// The one of its family that has the first place wherever a loop picks it. A callee can be asked about that one.
pub fn first_of(buffer: &Value) -> Value {
    match buffer.kind() {
        Kind::Field { base, variant, name } if varies(base) => {
            Value::field(&first_of(base), variant.as_ref(), name, buffer.ty, buffer.span)
        }
        Kind::Element { base, index: Some(index) } if varies(buffer) => {
            let first = Value::new(Key::of(0_i128), Kind::Int(0), index.ty, index.span);
            Value::element(&first_of(base), Some(first), buffer.ty, buffer.span)
        }
        _ => buffer.clone(),
    }
}

/// Whether two buffers of one family are the same in some rounds of the loops that pick them.
fn goes_through(one: &Value, other: &Value) -> bool {
    match (one.kind(), other.kind()) {
        _ if one.key() == other.key() => true,
        (Kind::Field { base, name, .. }, Kind::Field { base: its, name: theirs, .. }) => {
            name == theirs && goes_through(base, its)
        }
        (Kind::Element { base, index: Some(ours) }, Kind::Element { base: its, index: Some(theirs) }) => {
            let is_same = ours.label_or_key() == theirs.label_or_key();
            let meets = match (Picks::of(base, ours), Picks::of(its, theirs)) {
                (Picks::All, Picks::All | Picks::First | Picks::One) | (Picks::First | Picks::One, Picks::All) => true,
                (ours, theirs) => ours == Picks::First && theirs == Picks::First,
            };
            (is_same || meets) && goes_through(base, its)
        }
        _ => false,
    }
}

/// Which members of a list an index is shown to pick.
#[derive(PartialEq)]
pub enum Picks {
    All,
    /// The first, and perhaps more.
    First,
    One,
    Unknown,
}

impl Picks {
    pub fn of(list: &Value, index: &Value) -> Picks {
        let is_zero = |start: &[Value]| start.first().is_some_and(|start| start.int() == Some(0));
        match index.kind() {
            _ if matches!(list.kind(), Kind::View { .. }) => Picks::Unknown,
            Kind::Int(0) => Picks::First,
            Kind::Int(_) => Picks::One,
            Kind::Derived { how: How::Varying, operands } if operands.len() == 1 && is_zero(operands) => Picks::First,
            Kind::Derived { how: How::Round, operands } if let [over] = &operands[..] => match over.kind() {
                _ if over.is(list) => Picks::All,
                Kind::Derived { how: How::Range, operands: ends } if is_zero(ends) => Picks::First,
                _ => Picks::Unknown,
            },
            _ => Picks::Unknown,
        }
    }
}
