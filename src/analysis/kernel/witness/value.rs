//! A number for each thread of the sample, with what is known about how it came to be.

use super::sample::{Mask, has};
use crate::analysis::kernel::protocol::Int;
use crate::analysis::kernel::protocol::number::{self, is_exact, mix};
use crate::model::BinaryOp;
use std::ops::BitOr;
use std::rc::Rc;

#[derive(Clone, Default)]
pub struct Value {
    pub numbers: Numbers,
    pub marks: Marks,
    /// What a pointer points into. Its numbers are then offsets in bytes.
    pub region: Option<RegionId>,
}

#[derive(Clone, PartialEq)]
pub enum Numbers {
    Same(i64),
    Each(Rc<[i64]>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RegionId(pub u32);

/// A result has the marks of all its operands.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Marks(u16);

impl Marks {
    /// Computed from `threadIdx`.
    pub const THREAD: Marks = Marks(1);
    /// Loaded from an address that depends on the thread.
    pub const GATHERED: Marks = Marks(1 << 1);
    pub const BLOCK: Marks = Marks(1 << 2);
    /// Its symbols may have any value. Without this mark they are counts, which are taken to be large.
    pub const DATA: Marks = Marks(1 << 3);
    /// It rests on a count being large.
    pub const ASSUMED: Marks = Marks(1 << 4);
    /// Threads with equal numbers may hold different values.
    pub const MAY_DIFFER: Marks = Marks(1 << 5);
    /// Threads with different numbers may hold equal values.
    pub const MAY_AGREE: Marks = Marks(1 << 6);
    /// The same, of threads in different blocks.
    pub const BLOCKS_MAY_AGREE: Marks = Marks(1 << 7);
    /// The same, of lanes of one warp.
    pub const LANES_MAY_AGREE: Marks = Marks(1 << 8);
    /// Made from an address, so it may be or hold one.
    pub const POINTS: Marks = Marks(1 << 9);
    const UNDEFINED: Marks = Marks(1 << 10);

    pub const VARYING: Marks = Marks(Marks::THREAD.0 | Marks::GATHERED.0 | Marks::MAY_DIFFER.0);
    pub const UNKNOWN: Marks = Marks(Marks::DATA.0 | Marks::MAY_DIFFER.0 | Marks::MAY_AGREE.0);

    pub fn has(self, any: Marks) -> bool {
        self.0 & any.0 != 0
    }

    pub fn without(self, other: Marks) -> Marks {
        Marks(self.0 & !other.0)
    }

    pub fn when(self, holds: bool) -> Marks {
        if holds { self } else { Marks::default() }
    }
}

impl BitOr for Marks {
    type Output = Marks;

    fn bitor(self, other: Marks) -> Marks {
        Marks(self.0 | other.0)
    }
}

impl Default for Numbers {
    fn default() -> Self {
        Numbers::Same(0)
    }
}

impl Numbers {
    #[inline]
    pub fn at(&self, lane: usize) -> i64 {
        match self {
            Numbers::Same(number) => *number,
            Numbers::Each(all) => all[lane],
        }
    }

    pub fn all(&self) -> &[i64] {
        match self {
            Numbers::Same(number) => std::slice::from_ref(number),
            Numbers::Each(all) => all,
        }
    }

    pub fn of(count: usize, at: impl FnMut(usize) -> i64) -> Numbers {
        Numbers::Each((0..count).map(at).collect())
    }

    pub fn map(&self, mut change: impl FnMut(i64) -> i64) -> Numbers {
        match self {
            Numbers::Same(number) => Numbers::Same(change(*number)),
            Numbers::Each(all) => Numbers::Each(all.iter().map(|&number| change(number)).collect()),
        }
    }

    /// The usual operations on indices, where the operands are so small that their type makes no difference.
    fn small(&self, op: BinaryOp, is_signed: bool, other: &Numbers) -> Option<Numbers> {
        use BinaryOp::*;
        let bits = |numbers: &Numbers| numbers.all().iter().fold(0, |all, &number| all | number as u64);
        let (left, right) = (bits(self), bits(other));
        Some(match op {
            _ if (left | right) >> 30 != 0 => return None,
            Add => self.zip(other, |a, b| a + b),
            Mul if (left * right) >> 31 == 0 => self.zip(other, |a, b| a * b),
            BitAnd => self.zip(other, |a, b| a & b),
            BitOr => self.zip(other, |a, b| a | b),
            BitXor => self.zip(other, |a, b| a ^ b),
            Shl if right < 32 && (left << right) >> 31 == 0 => self.zip(other, |a, b| a << b),
            Sub if is_signed => self.zip(other, |a, b| a - b),
            Div if matches!(other, Numbers::Same(_)) && right.is_power_of_two() => self.map(|a| a >> right.ilog2()),
            Rem if matches!(other, Numbers::Same(_)) && right.is_power_of_two() => self.map(|a| a & (right as i64 - 1)),
            Le => self.zip(other, |a, b| (a <= b).into()),
            Gt => self.zip(other, |a, b| (a > b).into()),
            Ne => self.zip(other, |a, b| (a != b).into()),
            Shr if right < 32 => self.zip(other, |a, b| a >> b),
            Div if !other.all().contains(&0) => self.zip(other, |a, b| (a as u32 / b as u32).into()),
            Rem if !other.all().contains(&0) => self.zip(other, |a, b| (a as u32 % b as u32).into()),
            Lt => self.zip(other, |a, b| (a < b).into()),
            Ge => self.zip(other, |a, b| (a >= b).into()),
            Eq => self.zip(other, |a, b| (a == b).into()),
            _ => return None,
        })
    }

    pub fn zip(&self, other: &Numbers, mut combine: impl FnMut(i64, i64) -> i64) -> Numbers {
        match (self, other) {
            (_, &Numbers::Same(right)) => self.map(|left| combine(left, right)),
            (&Numbers::Same(left), _) => other.map(|right| combine(left, right)),
            (Numbers::Each(lefts), Numbers::Each(rights)) => {
                Numbers::Each(lefts.iter().zip(&**rights).map(|(&left, &right)| combine(left, right)).collect())
            }
        }
    }
}

impl Value {
    pub fn new(numbers: Numbers, marks: Marks) -> Value {
        Value { numbers, marks, region: None }
    }

    pub fn same(number: i64) -> Value {
        Value::new(Numbers::Same(number), Marks::default())
    }

    pub fn undefined() -> Value {
        Value::new(Numbers::Same(mix(0, 0)), Marks::UNKNOWN | Marks::UNDEFINED)
    }

    pub fn is_undefined(&self) -> bool {
        self.marks.has(Marks::UNDEFINED)
    }

    pub fn at(&self, lane: usize) -> i64 {
        self.numbers.at(lane)
    }

    fn is_data(&self) -> bool {
        self.marks.has(Marks::DATA) && !self.numbers.all().iter().any(|&number| is_exact(number))
    }

    pub fn marked(self, marks: Marks) -> Value {
        Value { marks: (self.marks | marks).without(Marks::UNDEFINED), ..self }
    }

    /// A function of this value and `operand`, of which nothing else is known.
    pub fn applied(&self, operand: &Value) -> Value {
        let region = operand.region.map_or(0, |region| i64::from(region.0 + 1) << 40);
        let numbers = self.numbers.zip(&operand.numbers, |so_far, next| mix(so_far, next.wrapping_add(region)));
        Value::new(numbers, self.marks)
            .marked(operand.marks | Marks::DATA | Marks::POINTS.when(operand.region.is_some()))
    }

    /// This value in the lanes of `mask`, and `other` in the rest of the `count`.
    pub fn blended(self, mask: Mask, other: &Value, count: usize) -> Value {
        if other.is_undefined()
            || self.numbers == other.numbers && self.marks == other.marks && self.region == other.region
        {
            return self;
        } else if self.is_undefined() {
            return other.clone();
        }
        let numbers = Numbers::of(count, |lane| if has(mask, lane) { self.at(lane) } else { other.at(lane) });
        self.merged(other, numbers)
    }

    /// A value whose `numbers` come from this one or from `other`.
    pub fn merged(&self, other: &Value, numbers: Numbers) -> Value {
        let is_one_region = self.region == other.region;
        let marks = self.marks | other.marks | (Marks::UNKNOWN | Marks::POINTS).when(!is_one_region);
        let numbers = if is_one_region { numbers } else { numbers.map(|offset| mix(offset, 0)) };
        Value { numbers, marks, region: self.region.filter(|_| is_one_region) }
    }

    pub fn binary(&self, op: BinaryOp, int: Int, other: &Value) -> Value {
        use BinaryOp::*;
        let region = match (op, self.region, other.region) {
            (_, None, None) => None,
            (Add | Sub, region, None) | (Add, None, region) => region,
            // Every region starts at an aligned address.
            (BitAnd, region, None) if matches!(other.numbers, Numbers::Same(-256..0)) => region,
            _ => return Value::same(op as i64).applied(self).applied(other),
        };
        let mut marks = (self.marks | other.marks).without(Marks::UNDEFINED);
        let numbers = match op {
            Add if int.bits == 64 => self.numbers.zip(&other.numbers, i64::wrapping_add),
            Mul if int.bits == 64 => self.numbers.zip(&other.numbers, i64::wrapping_mul),
            _ if int.bits >= 32
                && let Some(numbers) = self.numbers.small(op, int.is_signed, &other.numbers) =>
            {
                numbers
            }
            // Nothing is assumed of data, so its bits only need to keep their identity.
            BitAnd | BitOr | BitXor | Shr if marks.has(Marks::GATHERED) && (self.is_data() || other.is_data()) => {
                self.numbers.zip(&other.numbers, |left, right| number::opaque(op, left, right))
            }
            // Sums and products with a symbol only wrap.
            Add | Mul
                if [self, other].iter().any(|it| matches!(it.numbers, Numbers::Same(number) if !is_exact(number))) =>
            {
                let combine = |a: i64, b| int.wrap(if op == Add { a.wrapping_add(b) } else { a.wrapping_mul(b) });
                self.numbers.zip(&other.numbers, combine)
            }
            _ => self.numbers.zip(&other.numbers, |left, right| match number::apply(op, int, left, right) {
                Some(result) => {
                    marks = marks | Marks::DATA.when(op == Sub && is_exact(left) && !is_exact(right));
                    result
                }
                None => self.assuming(op, (left, right), other, &mut marks),
            }),
        };
        let is_data = marks.has(Marks::DATA) && !numbers.all().iter().all(|&number| is_exact(number));
        Value { numbers, marks: marks.without(Marks::DATA.when(!is_data)), region }
    }

    /// An operation on a symbol. A count is larger than any index, so guards pass and loops turn.
    #[cold]
    fn assuming(&self, op: BinaryOp, (left, right): (i64, i64), other: &Value, marks: &mut Marks) -> i64 {
        use BinaryOp::*;
        let is_count = |value: &Value, number| !is_exact(number) && !value.marks.has(Marks::DATA);
        let is_bound = |value: &Value, number| is_count(value, number) && !value.marks.has(Marks::VARYING);
        let is_index = |value: &Value, number: i64| match is_exact(number) {
            true => number < 1 << 30,
            false => is_count(value, number) && value.marks.has(Marks::THREAD | Marks::BLOCK),
        };
        // What depends on the thread is an index to what depends on the block.
        let is_below = |(low, a): (&Value, i64), (high, b): (&Value, i64)| {
            is_index(low, a)
                && if is_exact(a) {
                    is_count(high, b)
                } else {
                    is_bound(high, b) && (low.marks.has(Marks::THREAD) || !high.marks.has(Marks::BLOCK))
                }
        };
        let assumed = match op {
            Lt | Le | Gt | Ge if is_below((self, left), (other, right)) => Some(matches!(op, Lt | Le).into()),
            Lt | Le | Gt | Ge if is_below((other, right), (self, left)) => Some(matches!(op, Gt | Ge).into()),
            Div | Rem if (0..1 << 30).contains(&left) && is_bound(other, right) => {
                Some(if op == Div { 0 } else { left })
            }
            _ => None,
        };
        if let Some(result) = assumed {
            *marks = *marks | Marks::ASSUMED;
            return result;
        }
        // Several indices have one quotient, but their symbols do not show which.
        *marks = *marks | Marks::MAY_AGREE.when(marks.has(Marks::THREAD | Marks::BLOCK) && !marks.has(Marks::GATHERED));
        *marks = *marks | Marks::DATA.when(is_exact(left) || !matches!(op, Div | Shr));
        number::opaque(op, left, right)
    }

    /// Whichever of the two `test` holds of.
    pub fn picked(&self, test: BinaryOp, int: Int, other: &Value, count: usize) -> Value {
        let holds = self.binary(test, int, other);
        let pick = |lane| match holds.at(lane) {
            0 => other.at(lane),
            1 => self.at(lane),
            open => mix(open, 0),
        };
        let is_same = [&holds, self, other].iter().all(|value| matches!(value.numbers, Numbers::Same(_)));
        let picked = self.merged(other, if is_same { Numbers::Same(pick(0)) } else { Numbers::of(count, pick) });
        picked.marked(holds.marks.without(Marks::DATA))
    }
}
