//! Constant folding, for the evaluator and for substitution alike.

use super::{How, Key, Kind, Respelling, Value, decided, verdict};
use crate::analysis::resolve::Ty;
use crate::analysis::resolve::c_abi::apply;
use crate::analysis::resolve::vocabulary::without_overflow_mode;
use crate::model::{BinaryOp, Span};

/// What the operation gives, if its operands settle that. A new constant gets `key`.
pub fn fold(how: &How, operands: &[Value], key: Key, ty: &Ty, span: Span) -> Option<Value> {
    let kind = match (how, operands) {
        (How::Not, [operand]) => Kind::Bool(!decided(operand)?),
        (How::Negate, [operand]) => Kind::Int(operand.int()?.saturating_neg()),
        (How::Matches(Some(test)), [subject]) => Kind::Bool(verdict(test, subject)?),
        (How::Binary(op @ (BinaryOp::And | BinaryOp::Or)), [left, right]) => {
            let settles = *op == BinaryOp::Or;
            match (decided(left), decided(right)) {
                (ours, theirs) if ours == Some(settles) || theirs == Some(settles) => Kind::Bool(settles),
                (Some(_), _) => return Some(right.clone().typed(Ty::BOOL)),
                (_, theirs) => return theirs.map(|_| left.clone().typed(Ty::BOOL)),
            }
        }
        (How::Binary(op), [left, right]) => match (left.int(), right.int()) {
            (Some(_), Some(_)) if left.ty.is_float() || right.ty.is_float() => return None,
            (Some(left), Some(right)) if op.is_comparison() => Kind::Bool(apply(*op, left, right)? != 0),
            (Some(left), Some(right)) => Kind::Int(apply(*op, left, right)?),
            _ if matches!(op, BinaryOp::Eq | BinaryOp::Ne) && is_literal(left) && is_literal(right) => {
                Kind::Bool((left.label() == right.label()) == (*op == BinaryOp::Eq))
            }
            _ => return None,
        },
        (How::Size, [list]) if matches!(list.ty, Ty::Sequence(..)) => match (list.kind(), list.length()) {
            (Kind::View { base, offset: None }, _) if base.ty.element() == list.ty.element() => {
                return fold(how, std::slice::from_ref(base), key, ty, span);
            }
            (Kind::List(_), Some((length, _))) => return Some(length.clone()),
            _ => Kind::Int(list.elements()?.len() as i128),
        },
        (How::Call { name, callee: None }, [receiver, rest @ ..]) if rest.len() < 2 && !ty.is_float() => {
            Kind::Int(number_method(without_overflow_mode(name), receiver.int(), rest.first().and_then(Value::int))?)
        }
        (How::Respelled(respelling), [text]) => match text.kind() {
            Kind::Text(letters, literal) => Kind::Text(respelling.of(letters)?.into(), *literal),
            Kind::Choice(all) => {
                let respelled = |one: &Value| {
                    let operands = vec![one.clone()];
                    fold(how, &operands, Key::of((key, one.key())), ty, span)
                        .unwrap_or_else(|| Value::derived(how.clone(), operands, Ty::Text, span))
                };
                return Value::choice(all.iter().map(|(guard, one)| (guard.clone(), respelled(one))).collect(), span);
            }
            _ => return None,
        },
        _ => return None,
    };
    Some(Value::new(key, kind, *ty, span))
}

impl Respelling {
    fn of(&self, text: &str) -> Option<String> {
        Some(match self {
            Respelling::Lowercase => text.to_lowercase(),
            Respelling::Uppercase => text.to_uppercase(),
            // A text that doubles with each line is left unknown.
            Respelling::Replace(old, new) => {
                (text.len() * new.len() < 1 << 16).then(|| text.replace(old.as_str(), new))?
            }
            Respelling::Stem => {
                text.rsplit_once('.').filter(|(_, old)| !old.contains('/')).map_or(text, |(stem, _)| stem).into()
            }
        })
    }
}

/// Whether two such values are equal exactly when their labels are.
fn is_literal(value: &Value) -> bool {
    match value.kind() {
        Kind::Bool(_) | Kind::Text(..) => value.ty == Ty::BOOL || value.ty == Ty::Text,
        Kind::Record { definition: None, fields, .. } => fields.is_empty(),
        _ => false,
    }
}

fn number_method(method: &str, receiver: Option<i128>, arg: Option<i128>) -> Option<i128> {
    let receiver = u64::try_from(receiver?).ok()?;
    let arg = || u64::try_from(arg?).ok();
    let number = match method {
        "min" => receiver.min(arg()?),
        "max" => receiver.max(arg()?),
        "div_ceil" => receiver.div_ceil(arg().filter(|&divisor| divisor > 0)?),
        "pow" => receiver.checked_pow(arg()?.try_into().ok()?)?,
        "next_power_of_two" => receiver.checked_next_power_of_two()?,
        _ => return None,
    };
    Some(number.into())
}
