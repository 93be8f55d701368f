//! Which part of which buffer a pointer names, and whether two accesses meet.

use crate::analysis::facts::prelude::*;

/// A buffer from some element on.
#[derive(Clone)]
pub struct Region {
    pub buffer: Value,
    pub start: Position,
}

/// An element's index: a number, plus perhaps something that is known only by its identity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub unknown: Option<Key>,
    pub number: i128,
}

/// The elements that a kernel touches in one place of its body.
#[derive(Clone, Copy, Debug)]
pub enum Cells {
    One(Position),
    /// Some, from this one on.
    From(Position),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Overlap {
    No,
    Maybe,
    Yes,
}

impl Region {
    /// `element_size` is that of the kernel's parameter, in bytes.
    pub fn of(pointer: &Value, element_size: Option<u64>) -> Region {
        let whole = || Region { buffer: pointer.clone(), start: Position::default() };
        let within = |base: &Value, offset: Option<&Value>| {
            let region = Region::of(base, element_size);
            let shift = offset.map_or(Position::default(), |offset| shift(offset, &base.ty, element_size));
            Region { start: region.start.plus(shift), ..region }
        };
        match pointer.kind() {
            Kind::View { base, offset } => within(base, offset.as_ref()),
            Kind::Address(target) => match target.kind() {
                Kind::Element { base, index } => within(base, index.as_ref()),
                _ => within(target, None),
            },
            Kind::Derived { how: How::Binary(BinaryOp::Add), operands } if let [base, offset] = &operands[..] => {
                within(base, Some(offset))
            }
            // Different parts of one buffer.
            Kind::Choice(all) => {
                let mut buffers = all.iter().map(|(_, one)| one.buffer());
                let shared = buffers.next().filter(|first| buffers.all(|other| other.key() == first.key()));
                shared.map_or_else(whole, |shared| Region { buffer: shared.clone(), start: Position::of(pointer) })
            }
            _ => whole(),
        }
    }

    pub fn is(&self, other: &Region) -> bool {
        self.buffer.key() == other.buffer.key() && self.start == other.start
    }
}

/// How many of the kernel's elements lie `offset` into a pointer of this type. An integer address counts bytes.
fn shift(offset: &Value, pointer: &Ty, element_size: Option<u64>) -> Position {
    let first = match offset.kind() {
        Kind::Derived { how: How::Range, operands } => operands.first().unwrap_or(offset),
        _ => offset,
    };
    let stride = match (pointer, pointer.element()) {
        (Ty::Scalar(_), _) => Some(1),
        (Ty::Unknown, _) => None,
        (_, Ty::Scalar(element)) => Some(element.size()),
        _ => element_size,
    };
    let elements = |count: i128| count.checked_mul(stride?.into())?.checked_div(element_size?.into());
    match first.int().and_then(|count| if count == 0 { Some(0) } else { elements(count) }) {
        Some(number) => Position::at(number),
        None => Position { unknown: Some(first.label_or_key()), number: 0 },
    }
}

impl Position {
    pub fn at(number: i128) -> Position {
        Position { unknown: None, number }
    }

    pub fn of(index: &Value) -> Position {
        match index.kind() {
            Kind::Int(number) => Position::at(*number),
            Kind::Derived { how: How::Binary(BinaryOp::Add), operands } => {
                let numbers = operands.iter().filter_map(Value::int).map(Position::at);
                let others = operands.iter().filter(|operand| operand.int().is_none()).map(Position::named);
                numbers.chain(others).fold(Position::default(), Position::plus)
            }
            _ => Position::named(index),
        }
    }

    fn named(index: &Value) -> Position {
        Position { unknown: Some(index.label_or_key()), number: 0 }
    }

    pub fn plus(self, other: Position) -> Position {
        let unknown = match (self.unknown, other.unknown) {
            (Some(ours), Some(theirs)) => Some(Key::of((ours, theirs))),
            (ours, theirs) => ours.or(theirs),
        };
        Position { unknown, number: self.number.saturating_add(other.number) }
    }
}

impl Cells {
    pub fn overlap(self, other: Cells) -> Overlap {
        match (self, other) {
            (Cells::One(a) | Cells::From(a), Cells::One(b) | Cells::From(b)) if a == b => Overlap::Yes,
            (Cells::One(a), Cells::One(b)) if a.unknown == b.unknown => Overlap::No,
            (Cells::One(one), Cells::From(start)) | (Cells::From(start), Cells::One(one)) => {
                if start == Position::default() {
                    Overlap::Yes
                } else if one.unknown == start.unknown && one.number < start.number {
                    Overlap::No
                } else {
                    Overlap::Maybe
                }
            }
            _ => Overlap::Maybe,
        }
    }
}

/// Whether `value` is `buffer`, points into it or has it inside.
pub fn contains(value: &Value, buffer: &Value) -> bool {
    let mut is_found = false;
    value.walk(&mut |part| {
        is_found |= part.key() == buffer.key();
        !is_found && may_hold_address(part)
    });
    is_found
}

/// The keys of all that any of the values [`contains`].
pub fn contents(values: &[Value]) -> FxHashSet<Key> {
    let (mut keys, mut entered) = (FxHashSet::default(), FxHashSet::default());
    for value in values {
        value.walk(&mut |part| {
            keys.insert(part.key());
            may_hold_address(part) && (part.depth() < 2 || entered.insert(part.address()))
        });
    }
    keys
}

fn may_hold_address(value: &Value) -> bool {
    !matches!(value.ty, Ty::Scalar(scalar) if scalar.size() < 8 || scalar.is_float())
        && !matches!(value.kind(), Kind::Derived { how: How::Size, .. })
}

/// Whether code that is given `value` can get at `buffer`.
pub fn leads_to(value: &Value, buffer: &Value) -> bool {
    lies_around(value, buffer) || contains(value, buffer)
}

/// Whether `value` is a struct that holds `buffer`, or stands for it there.
pub fn lies_around(value: &Value, buffer: &Value) -> bool {
    buffer.holders().any(|holder| holder.key() == value.buffer().key())
        || is_address_beside(value.buffer(), buffer)
        || is_address_beside(buffer, value.buffer())
}

/// A wrapper may keep its buffer's address in a field of its own, to spare asking the driver.
fn is_address_beside(address: &Value, buffer: &Value) -> bool {
    let (Kind::Field { base: ours, .. }, Kind::Field { base: theirs, .. }) = (address.kind(), buffer.kind()) else {
        return false;
    };
    let is_address = |ty: &Ty| *ty == Ty::Scalar(Scalar::U64) || ty.name() == Some("CUdeviceptr");
    ours.key() == theirs.key() && is_address(&address.ty) && !is_address(&buffer.ty) && buffer.ty.name().is_some()
}

/// Whether the term may stand for something else in each round of a loop.
pub fn varies(value: &Value) -> bool {
    value.involves(|part| match part.kind() {
        Kind::Choice(all) => all.iter().any(|(guard, _)| guard.is_of_round()),
        kind => matches!(kind, Kind::Derived { how: How::Round | How::Varying, .. }),
    })
}

/// Equal for buffers that differ only in which round of a loop picks them from a list.
pub fn any_element(buffer: &Value) -> Key {
    match buffer.kind() {
        Kind::Field { base, name, .. } if varies(base) => Key::of((any_element(base), name)),
        Kind::Element { base, index: Some(index) }
            if matches!(index.kind(), Kind::Derived { how: How::Round | How::Varying, .. }) =>
        {
            Key::of((any_element(base), "any"))
        }
        _ => buffer.key(),
    }
}
