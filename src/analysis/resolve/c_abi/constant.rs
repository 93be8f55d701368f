//! Folds integer constant expressions.

use super::resolve::{Argument, Scope};
use crate::model::{Abi, BinaryOp, Expr, ExprKind, Item, ItemId, ItemKind, Literal, Path, Scalar, Type, UnaryOp};

impl Scope<'_> {
    pub fn constant(self, expr: &Expr) -> Option<i128> {
        let scope = self.deeper(1)?;
        match &expr.kind {
            ExprKind::Path(path) => scope.named_constant(path),
            ExprKind::SizeOf(ty) => scope.abi(ty).size().map(i128::from),
            ExprKind::Cast { value, ty } => scope.converted(scope.constant(value)?, ty),
            ExprKind::Array(braced) if braced.len() == 1 => scope.constant(&braced[0]),
            ExprKind::Call { .. } => match expr.as_call()? {
                (path, [left, right]) if path.name() == "min" => {
                    Some(scope.constant(left)?.min(scope.constant(right)?))
                }
                (path, [left, right]) if path.name() == "max" => {
                    Some(scope.constant(left)?.max(scope.constant(right)?))
                }
                _ => None,
            },
            _ => fold(expr, &mut |operand| scope.constant(operand)),
        }
    }

    pub fn named_constant(self, path: &Path) -> Option<i128> {
        let resolver = self.resolver;
        if resolver.is_template_parameter(path, self.within) {
            let Argument::Value(value) = self.bound(path)? else { return None };
            return Some(*value);
        }
        let is_constant = |item: &Item| matches!(item.kind, ItemKind::Constant(_));
        let definitions = resolver.c_visible(path, self.within, is_constant);
        let mut values = definitions.into_iter().map(|id| self.value_of(id));
        let first = values.next()??;
        values.all(|value| value == Some(first)).then_some(first)
    }

    fn value_of(self, id: ItemId) -> Option<i128> {
        let ItemKind::Constant(constant) = &self.resolver.project.declaration(id).kind else { return None };
        let constant = Some(constant.get()).filter(|constant| !constant.mutable)?;
        let scope = Scope { within: id, arguments: &[], ..self };
        self.resolver.tables.c_abi.constants.get((id, self.depth), || {
            let value = scope.constant(&self.resolver.project.body(id)?.value)?;
            if matches!(constant.ty, Type::Unknown) { Some(value) } else { scope.converted(value, &constant.ty) }
        })
    }

    fn converted(self, value: i128, ty: &Type) -> Option<i128> {
        use Scalar::*;
        let Abi::Scalar(scalar) = self.abi(ty) else { return None };
        let unused = 128 - 8 * scalar.size();
        match scalar {
            Bool => Some((value != 0).into()),
            I8 | I16 | I32 | I64 | Isize | I128 => Some(value << unused >> unused),
            U8 | U16 | U32 | U64 | Usize | U128 => ((value as u128) << unused >> unused).try_into().ok(),
            F8 | F16 | BF16 | F32 | F64 => None,
        }
    }
}

/// The value of a literal or an operator, given those of its operands.
pub fn fold<'e>(expr: &'e Expr, operand: &mut impl FnMut(&'e Expr) -> Option<i128>) -> Option<i128> {
    match &expr.kind {
        ExprKind::Literal(Literal::Int(value, _)) => Some((*value).into()),
        ExprKind::Literal(Literal::Bool(value)) => Some((*value).into()),
        ExprKind::Expansion(inner) => operand(inner),
        ExprKind::Block { statements, tail: Some(tail) } if statements.is_empty() => operand(tail),
        ExprKind::Unary(UnaryOp::Negate, inner) => operand(inner)?.checked_neg(),
        ExprKind::Unary(UnaryOp::Not, inner) => Some((operand(inner)? == 0).into()),
        ExprKind::Unary(UnaryOp::Complement, inner) => Some(!operand(inner)?),
        ExprKind::Binary(op, left, right) => apply(*op, operand(left)?, operand(right)?),
        ExprKind::If { condition, then, otherwise: Some(otherwise), .. } => {
            let taken = if operand(condition)? != 0 { then } else { otherwise };
            operand(taken)
        }
        _ => None,
    }
}

pub fn apply(op: BinaryOp, left: i128, right: i128) -> Option<i128> {
    let shift = || u32::try_from(right).ok().filter(|&bits| bits < 64);
    match op {
        BinaryOp::Add => left.checked_add(right),
        BinaryOp::Sub => left.checked_sub(right),
        BinaryOp::Mul => left.checked_mul(right),
        BinaryOp::Div => left.checked_div(right),
        BinaryOp::Rem => left.checked_rem(right),
        BinaryOp::Shl => left.checked_mul(1 << shift()?),
        BinaryOp::Shr => Some(left >> shift()?),
        BinaryOp::BitAnd => Some(left & right),
        BinaryOp::BitOr => Some(left | right),
        BinaryOp::BitXor => Some(left ^ right),
        BinaryOp::And => Some((left != 0 && right != 0).into()),
        BinaryOp::Or => Some((left != 0 || right != 0).into()),
        BinaryOp::Eq => Some((left == right).into()),
        BinaryOp::Ne => Some((left != right).into()),
        BinaryOp::Lt => Some((left < right).into()),
        BinaryOp::Le => Some((left <= right).into()),
        BinaryOp::Gt => Some((left > right).into()),
        BinaryOp::Ge => Some((left >= right).into()),
    }
}
