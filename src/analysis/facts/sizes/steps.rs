//! The arithmetic that sizes are made with.

use crate::analysis::facts::prelude::*;
use crate::analysis::resolve::vocabulary::without_overflow_mode;

/// An operation whose result never falls as its operands rise, or that divides or subtracts.
#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Add,
    Sub,
    Mul,
    Div,
    DivCeil,
    Shl,
    Shr,
    Min,
    Max,
    Clamp,
    NextMultiple,
    NextPower,
}

pub fn step_of(term: &Value) -> Option<(Step, &[Value])> {
    let Kind::Derived { how, operands } = term.kind() else { return None };
    if let (Some("ceil" | "ceilf"), [quotient]) = (term.call_name(), &operands[..])
        && let Some((Step::Div, parts)) = step_of(quotient)
        && parts.iter().any(|part| part.ty.is_float())
    {
        return Some((Step::DivCeil, parts));
    }
    let step = match (how, operands.len()) {
        (How::Binary(BinaryOp::Add), _) => Step::Add,
        (How::Binary(BinaryOp::Sub), _) => Step::Sub,
        (How::Binary(BinaryOp::Mul), _) => Step::Mul,
        (How::Binary(BinaryOp::Div), _) => Step::Div,
        (How::Binary(BinaryOp::Shl), _) => Step::Shl,
        (How::Binary(BinaryOp::Shr), _) => Step::Shr,
        // A project's own rounds up in a loop, whose result has no term.
        (How::Call { name, .. }, 1) if has_any_of(name, "next") && has_any_of(name, "power pow pow2") => {
            Step::NextPower
        }
        (How::Call { name, callee: None }, count) => match (without_overflow_mode(name), count) {
            ("add", 2) => Step::Add,
            ("sub", 2) => Step::Sub,
            ("mul", 2) => Step::Mul,
            ("div", 2) => Step::Div,
            ("div_ceil" | "ceil_div", 2) => Step::DivCeil,
            ("min", 2) => Step::Min,
            ("max", 2) => Step::Max,
            ("clamp", 3) => Step::Clamp,
            ("next_multiple_of", 2) => Step::NextMultiple,
            _ => return None,
        },
        _ => return None,
    };
    Some((step, operands))
}

/// The terms that the arithmetic of `term` starts from, less constants.
pub fn leaves(term: &Value) -> Vec<&Value> {
    let mut all = Vec::new();
    term.walk(&mut |part| {
        let is_inner = step_of(part).is_some() || matches!(part.kind(), Kind::Choice(_));
        all.extend((!is_inner && part.label().is_none()).then_some(part));
        is_inner
    });
    all
}

pub fn share_a_leaf(one: &Value, other: &Value) -> bool {
    let theirs = leaves(other);
    leaves(one).iter().any(|ours| theirs.iter().any(|theirs| ours.key() == theirs.key()))
}
