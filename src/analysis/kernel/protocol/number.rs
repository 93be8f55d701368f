//! Numbers that are exact or symbolic, in one machine word.
//!
//! A small number is itself. Any other is a *symbol*: a hash that stands for an unknown value. Sums and products of
//! symbols wrap, so two expressions are equal exactly when they are the same polynomial, and `(n + 1) - n` is exact.

use crate::model::BinaryOp;
use std::hash::{BuildHasher, Hash};

/// Holds every 32-bit value, and leaves a hash one chance in a billion of passing for exact.
const EXACT: i64 = 1 << 33;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Int {
    pub bits: u8,
    pub is_signed: bool,
}

impl Int {
    pub const C_INT: Int = Int { bits: 32, is_signed: true };
    pub const UNSIGNED: Int = Int { bits: 32, is_signed: false };
    pub const WIDE: Int = Int { bits: 64, is_signed: true };

    /// A negative 64-bit unsigned value stays negative, and compares as large.
    pub fn wrap(self, value: i64) -> i64 {
        let unused = 64 - u32::from(self.bits.min(64));
        match self.is_signed {
            _ if !is_exact(value) => value,
            true => value << unused >> unused,
            false => ((value as u64) << unused >> unused) as i64,
        }
    }
}

pub fn is_exact(value: i64) -> bool {
    (-EXACT..EXACT).contains(&value)
}

pub fn exact(value: i64) -> Option<i64> {
    is_exact(value).then_some(value)
}

/// The symbol for a function of two numbers. It is odd, so that it can be divided by.
pub fn mix(first: i64, second: i64) -> i64 {
    let spread = |value: u64, by: u64| {
        let product = u128::from(value) * u128::from(by);
        product as u64 ^ (product >> 64) as u64
    };
    let first = spread(first as u64 ^ 0x243f_6a88_85a3_08d3, 0x9e37_79b9_7f4a_7c15);
    spread(first ^ second as u64, 0xd6e8_feb8_6659_fd93) as i64 | 1
}

pub fn symbol(name: impl Hash) -> i64 {
    mix(1, rustc_hash::FxBuildHasher.hash_one(name) as i64)
}

/// `left op right`, where that needs no assumption about a symbol.
#[inline]
pub fn apply(op: BinaryOp, int: Int, left: i64, right: i64) -> Option<i64> {
    use BinaryOp::*;
    let both = is_exact(left) && is_exact(right);
    let ordered =
        |value: i64| if int.is_signed { i128::from(int.wrap(value)) } else { (int.wrap(value) as u64).into() };
    let order = || match both {
        true => Some(ordered(left).cmp(&ordered(right))),
        false => exact(left.wrapping_sub(right)).map(|difference| difference.cmp(&0)),
    };
    let value = match op {
        Add => left.wrapping_add(right),
        Sub => left.wrapping_sub(right),
        Mul => left.wrapping_mul(right),
        // A longer shift would leave too little of a symbol.
        Shl if (0..if both { 64 } else { 16 }).contains(&right) => left << right,
        Eq => return Some(order()?.is_eq().into()),
        Ne => return Some(order()?.is_ne().into()),
        Lt => return Some(order()?.is_lt().into()),
        Le => return Some(order()?.is_le().into()),
        Gt => return Some(order()?.is_gt().into()),
        Ge => return Some(order()?.is_ge().into()),
        BitAnd if left == 0 || right == 0 => 0,
        Div if right == 1 => left,
        _ if !both => return None,
        Div => ordered(left).checked_div(ordered(right))? as i64,
        Rem => ordered(left).checked_rem(ordered(right))? as i64,
        Shr if (0..64).contains(&right) => (ordered(left) >> right) as i64,
        BitAnd => left & right,
        BitOr => left | right,
        BitXor => left ^ right,
        Shl | Shr | And | Or => return None,
    };
    Some(int.wrap(if both && int.bits <= 32 { i64::from(value as i32) } else { value }))
}

/// The same at compile time, where a symbol in the result must be a size again.
pub fn fold(op: BinaryOp, int: Int, left: i64, right: i64) -> Option<i64> {
    match op {
        BinaryOp::Sub if is_exact(left) && !is_exact(right) => None,
        BinaryOp::Div | BinaryOp::Shr if !is_exact(left) => {
            apply(op, int, left, right).or(Some(opaque(op, left, right)))
        }
        _ => apply(op, int, left, right),
    }
}

/// The symbol for an operation that [`apply`] cannot do.
pub fn opaque(op: BinaryOp, left: i64, right: i64) -> i64 {
    mix(left.wrapping_add((op as i64) << 56), right)
}

/// How many whole `size`s lie before `offset`, even if both are multiples of one symbol.
pub fn quotient(offset: i64, size: i64) -> Option<i64> {
    if is_exact(size) {
        return exact(offset)?.checked_div_euclid(size);
    }
    let twos = size.trailing_zeros();
    let odd = size >> twos;
    let inverse = (0..5).fold(odd, |inverse, _| inverse.wrapping_mul(2i64.wrapping_sub(odd.wrapping_mul(inverse))));
    exact(offset.wrapping_mul(inverse) >> twos).filter(|count| count.wrapping_mul(size) == offset)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_cancel_and_unsigned_numbers_wrap() {
        let n = symbol("n");
        let next = apply(BinaryOp::Add, Int::C_INT, n, 1).unwrap();
        assert_eq!(apply(BinaryOp::Sub, Int::C_INT, next, n), Some(1));
        assert_eq!(apply(BinaryOp::Lt, Int::C_INT, n, next), Some(1));
        assert_eq!(apply(BinaryOp::Lt, Int::C_INT, 3, n), None);
        assert_eq!(apply(BinaryOp::Lt, Int::UNSIGNED, -1, 8), Some(0));
        assert_eq!(apply(BinaryOp::Sub, Int::UNSIGNED, 0, 1), Some(0xffff_ffff));
        assert_eq!(quotient(n.wrapping_mul(28), n.wrapping_mul(4)), Some(7));
    }
}
