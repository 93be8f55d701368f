//! A Rust expression, written to have another scalar type.

use super::Editor;
use crate::model::*;

/// The type of their result follows from its use, which a cast would hide.
const INFERRING: [&str; 8] = ["into", "try_into", "parse", "sum", "product", "default", "transmute", "zeroed"];

pub(super) struct Converted {
    pub text: String,
    /// It needs no brackets after a `&`.
    pub is_atom: bool,
}

impl Editor<'_> {
    /// `from` is `None` for a number of unknown type.
    pub(super) fn converted(&self, expr: &Expr, body: &Body, from: Option<Scalar>, to: Scalar) -> Option<Converted> {
        if !is_primitive(to) || from.is_some_and(|from| !is_primitive(from)) {
            return None;
        }
        if let Some(literal) = number(expr) {
            return Some(Converted { text: respelled(self.bare(expr), literal, to)?, is_atom: true });
        }
        let is_same_class = from.is_some_and(|from| from.is_float() == to.is_float()) && to != Scalar::Bool;
        let (operand, name) = (self.operand(expr), to.rust_name());
        let text = match &expr.kind {
            ExprKind::Cast { value, .. } if is_same_class && has_type(value, body, to) => {
                return Some(Converted { text: self.sources.text(value.span).to_owned(), is_atom: true });
            }
            ExprKind::Cast { value, .. } if is_same_class => format!("{} as {name}", self.sources.text(value.span)),
            ExprKind::Cast { ty, .. } if matches!(**ty, Type::Unknown) => return None,
            _ if is_inferred(expr) => return None,
            _ if to == Scalar::Bool => from.filter(|from| !from.is_float()).map(|_| format!("{operand} != 0"))?,
            _ if from == Some(Scalar::Bool) && to.is_float() => format!("{operand} as u8 as {name}"),
            _ => format!("{operand} as {name}"),
        };
        Some(Converted { text, is_atom: false })
    }

    /// As it must be written before `as`.
    fn operand(&self, expr: &Expr) -> String {
        use ExprKind::*;
        match expr.kind {
            Binary(..) | If { .. } | Match { .. } | Block { .. } | Loop(_) | Other(_) => {
                format!("({})", self.bare(expr))
            }
            _ => self.bare(expr).to_owned(),
        }
    }

    /// Without the brackets around all of it.
    fn bare(&self, expr: &Expr) -> &str {
        let mut opens_with_child = false;
        expr.each_child(&mut |child| opens_with_child |= child.span.start == expr.span.start);
        let text = self.sources.text(expr.span);
        let inside = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        inside.filter(|_| !opens_with_child).map_or(text, str::trim)
    }
}

/// Whether `as` converts to it and from it, with nothing to import.
pub(super) fn is_primitive(scalar: Scalar) -> bool {
    !matches!(scalar, Scalar::F8 | Scalar::F16 | Scalar::BF16)
}

/// The literal that `expr` is, or is the negative of.
pub(super) fn number(expr: &Expr) -> Option<&Literal> {
    match &expr.kind {
        ExprKind::Literal(literal @ (Literal::Int(..) | Literal::Float(..))) => Some(literal),
        ExprKind::Unary(UnaryOp::Negate, inner) => number(inner),
        _ => None,
    }
}

/// `None` if the value does not survive.
fn respelled(written: &str, literal: &Literal, to: Scalar) -> Option<String> {
    let (Literal::Int(_, suffix) | Literal::Float(_, suffix)) = literal else { return None };
    let digits = suffix.and_then(|suffix| written.strip_suffix(suffix.rust_name())).unwrap_or(written);
    let is_signed = to.rust_name().starts_with('i');
    let digits = match *literal {
        Literal::Float(value, _) if to.is_float() && (value as f32).is_finite() => {
            if digits.ends_with('.') {
                format!("{digits}0")
            } else {
                digits.to_owned()
            }
        }
        Literal::Int(value, _) if to.is_float() => {
            format!("{}{value}.0", if digits.starts_with('-') { "-" } else { "" })
        }
        Literal::Int(value @ (0 | 1), _) if to == Scalar::Bool => return Some((value == 1).to_string()),
        Literal::Int(value, _) if to != Scalar::Bool && (is_signed || !digits.starts_with('-')) => {
            let bits = u64::from(u64::BITS - value.leading_zeros()) + u64::from(is_signed);
            (bits <= to.size() * 8).then(|| digits.to_owned())?
        }
        _ => return None,
    };
    Some(digits + to.rust_name())
}

fn has_type(expr: &Expr, body: &Body, scalar: Scalar) -> bool {
    matches!(expr.kind, ExprKind::Local(id) if matches!(body.local(id).ty, Type::Scalar(own) if own == scalar))
}

fn is_inferred(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Try(inner) => is_inferred(inner),
        ExprKind::Method(call) => {
            INFERRING.contains(&call.name.as_str()) && call.type_args.is_empty() || is_inferred(&call.receiver)
        }
        _ => expr.as_call().is_some_and(|(path, _)| INFERRING.contains(&path.name())),
    }
}
