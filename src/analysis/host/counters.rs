//! The variables of loops whose values follow a pattern.

use super::prelude::*;

/// What a variable comes to in `while (size < count && size < 1024) size *= 2`, from a power of two.
pub fn doubled(before: &Value, after: &Value, condition: &Value) -> Option<Value> {
    let Kind::Derived { operands: starts, .. } = before.kind() else { return None };
    let start = starts.first().filter(|start| start.int().is_some_and(|start| start.count_ones() == 1))?;
    let Kind::Derived { how: How::Binary(op), operands } = after.kind() else { return None };
    let factor = operands.iter().find_map(Value::int).filter(|_| operands.iter().any(|it| it.is(before)))?;
    matches!((op, factor), (BinaryOp::Mul, 2) | (BinaryOp::Shl, 1)).then_some(())?;
    let call = |name: &str, operands| {
        Value::derived(How::Call { name: name.into(), callee: None }, operands, before.ty, after.span)
    };
    let (mut pending, mut bounds) = (vec![condition], Vec::new());
    while let Some(test) = pending.pop() {
        let Kind::Derived { how: How::Binary(op), operands } = test.kind() else { return None };
        match (op, &operands[..]) {
            (BinaryOp::And, both) => pending.extend(both.iter().rev()),
            (BinaryOp::Lt, [own, bound]) | (BinaryOp::Gt, [bound, own])
                if own.is(before) && !bound.involves(|part| part.is(before)) =>
            {
                let is_power = bound.int().is_some_and(|bound| bound.count_ones() == 1);
                bounds.push(if is_power { bound.clone() } else { call("next_power_of_two", vec![bound.clone()]) });
            }
            _ => return None,
        }
    }
    let least = bounds.into_iter().reduce(|one, other| call("min", vec![one, other]))?;
    Some(call("max", vec![least, start.clone()]))
}

/// The number of values that the `variable` goes through in turn, if all that the loop's `code` does to it is a statement
/// such as `slot ^= 1`, `slot = 1 - slot` or `slot = (slot + 1) % 3`.
pub fn ring_length(variable: &Expr, code: &[&Expr]) -> Option<i128> {
    let ExprKind::Local(local) = variable.kind else { return None };
    let is_it = |expr: &Expr| matches!(expr.kind, ExprKind::Local(its) if its == local);
    let assigns = |expr: &&Expr| matches!(&expr.kind, ExprKind::Assign { target, .. } if is_it(target));
    let number =
        |expr: &Expr| if let ExprKind::Literal(Literal::Int(it, _)) = expr.kind { Some(i128::from(it)) } else { None };
    let mut statements = code.iter().flat_map(|part| match &part.kind {
        ExprKind::Block { statements, .. } => &statements[..],
        _ => std::slice::from_ref(*part),
    });
    let ExprKind::Assign { op, value, .. } = &statements.find(assigns)?.kind else { return None };
    let length = match (op, &value.kind) {
        (Some(BinaryOp::BitXor), _) if number(value) == Some(1) => 2,
        (None, ExprKind::Binary(BinaryOp::Sub, one, old) | ExprKind::Binary(BinaryOp::BitXor, old, one))
            if is_it(old) && number(one) == Some(1) =>
        {
            2
        }
        (None, ExprKind::Binary(BinaryOp::Rem, next, length)) if matches!(&next.kind, ExprKind::Binary(BinaryOp::Add, old, one) if is_it(old) && number(one) == Some(1)) => {
            number(length)?
        }
        _ => return None,
    };
    let mut assignments = 0;
    code.iter().for_each(|part| part.walk(&mut |expr| assignments += usize::from(assigns(&expr))));
    (assignments == 1).then_some(length)
}
