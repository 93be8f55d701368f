//! The abstract value of each kind of expression.

use super::Interpreter;
use super::memory::shared_space;
use super::value::{Divisor, Space, Value};
use crate::analysis::resolve::c_abi::fold;
use crate::model::*;

impl<'p> Interpreter<'p> {
    pub fn eval(&mut self, expr: &'p Expr) -> Value {
        match &expr.kind {
            ExprKind::Literal(_) | ExprKind::SizeOf(_) => return Value::constant(fold(expr, &mut |_| None)),
            ExprKind::Local(id) if !self.variable(*id).is_alias => return self.variable(*id).value,
            ExprKind::Path(path) => return self.global(expr, path),
            ExprKind::Macro { name, .. } if name == "shared_array" => return Value::pointer(Space::Shared),
            ExprKind::Field { base, name } if let Some(value) = self.builtin(base, name) => return value,
            ExprKind::Local(_)
            | ExprKind::Field { .. }
            | ExprKind::Index { .. }
            | ExprKind::Unary(UnaryOp::Deref, _) => {
                let address = self.address(expr);
                return self.load(expr, address);
            }
            ExprKind::Unary(UnaryOp::Address | UnaryOp::Borrow | UnaryOp::BorrowMut, place) => {
                return self.address(place);
            }
            ExprKind::Unary(UnaryOp::Not, inner) => return self.eval(inner).negated(),
            ExprKind::Expansion(inner) | ExprKind::Try(inner) => return self.eval(inner),
            ExprKind::Cast { value, ty } => return self.cast(value, ty),
            ExprKind::Binary(op, left, right) => return self.binary(expr, *op, left, right),
            ExprKind::Assign { op, target, value } => return self.assign(expr, *op, target, value),
            ExprKind::Call { .. } | ExprKind::Method(_) => return self.call(expr),
            ExprKind::Block { statements, tail } => return self.block(statements, tail.as_deref()),
            ExprKind::If { condition, then, otherwise, .. } => {
                return self.branch(condition, then, otherwise.as_deref());
            }
            ExprKind::Match { subject, arms } => return self.choose(subject, arms),
            ExprKind::Matches { pattern, value } => {
                let value = self.eval(value);
                self.bind(pattern, value);
                return value.derived();
            }
            ExprKind::Let(declaration) => self.declare(declaration),
            ExprKind::Loop(repeat) => self.repeat(repeat),
            ExprKind::Closure(closure) => self.closure(closure),
            ExprKind::Return(value) | ExprKind::Break(value) => self.leave(expr, value.as_deref()),
            ExprKind::Continue => self.leave(expr, None),
            ExprKind::Asm(assembly) => self.assembly(expr, assembly),
            _ => {
                let mut parts = Vec::new();
                expr.each_child(&mut |child| parts.push(self.eval(child)));
                let whole = parts.iter().map(|part| part.derived()).reduce(Value::join).unwrap_or_default();
                if matches!(expr.kind, ExprKind::Unary(..) | ExprKind::Range { .. }) {
                    return whole;
                }
                parts.into_iter().for_each(|part| self.escape(expr.span, part));
                return Value { varies: false, ..whole };
            }
        }
        Value::default()
    }

    fn global(&mut self, expr: &Expr, path: &Path) -> Value {
        let (kernels, within) = (self.kernels, self.code.id);
        if matches!(path.name(), "blockIdx" | "gridDim") {
            return Value::default();
        }
        let is_variable = |id: &ItemId| matches!(kernels.project.declaration(*id).kind, ItemKind::Constant(_));
        let definition = match self.code.language {
            Language::Cuda if kernels.resolver.is_template_parameter(path, within) => return Value::constant(None),
            Language::Cuda => kernels.resolver.index.visible_in_c(path.name(), within.unit).find(is_variable),
            Language::Rust => kernels
                .resolver
                .index
                .named(path.name())
                .iter()
                .copied()
                .filter(is_variable)
                .find(|id| id.unit == within.unit),
        };
        let definition = definition.map(|id| kernels.project.item(id));
        let Some(item @ Item { kind: ItemKind::Constant(constant), .. }) = definition else {
            // A bare name in a method may be a member.
            let is_member =
                self.code.item.owner.is_some() && path.segments.len() == 1 && path.name().contains(char::is_lowercase);
            return if is_member { Value::unknown() } else { Value::constant(None) };
        };
        let constant = constant.get();
        match shared_space(constant.storage, &constant.ty, item.name_span) {
            Some(space) => Value::pointer(space),
            None if constant.mutable => Value::default(),
            None => Value::constant(kernels.resolver.c_constant(expr, within)),
        }
    }

    fn cast(&mut self, value: &'p Expr, ty: &Type) -> Value {
        let value = self.eval(value);
        match ty {
            // Elements of another size have other numbers.
            Type::Pointer { to, .. } if !matches!(**to, Type::Scalar(_)) => Value { number: None, ..value },
            _ => value,
        }
    }

    fn binary(&mut self, expr: &Expr, op: BinaryOp, left: &'p Expr, right: &'p Expr) -> Value {
        let (first, second) = (self.eval(left), self.eval(right));
        if first.fixed && second.fixed {
            let mut operands = [first, second].into_iter();
            return Value::constant(fold(expr, &mut |_| operands.next()?.as_constant().map(i128::from)));
        }
        let divisor = match op {
            BinaryOp::Div | BinaryOp::Shr if first.varies => self.divisor(op, right, second),
            _ => Divisor::Other,
        };
        first.operate(op, second, divisor)
    }

    fn divisor(&self, op: BinaryOp, expr: &Expr, value: Value) -> Divisor {
        let names = |wanted: [&str; 2]| {
            let mut found = false;
            expr.walk(&mut |part| {
                let name = match &part.kind {
                    ExprKind::Local(id) => &self.code.body.local(*id).name,
                    ExprKind::Path(path) => path.name(),
                    ExprKind::Field { name, .. } => name,
                    _ => "",
                };
                found |= wanted.iter().all(|word| has_any_of(name, word));
            });
            found
        };
        match value.as_constant().map(|by| if op == BinaryOp::Shr { 1 << by.clamp(0, 16) } else { by }) {
            Some(32) => Divisor::Warp,
            Some(..=64) => Divisor::Other,
            None if names(["warp warpsize", "size warpsize"]) => Divisor::Warp,
            None if op == BinaryOp::Shr => Divisor::Block,
            _ if value.fixed || names(["block", "dim"]) => Divisor::Block,
            _ => Divisor::Other,
        }
    }
}
