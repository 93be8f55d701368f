//! The operation and the type of each kind of expression.

use super::library::is_collective;
use super::lowerer::{Lowerer, Typed};
use super::types::Group;
use super::*;
use crate::analysis::kernel::code::plain;
use crate::model::{Expr, ExprKind, Literal, Scalar, Type, UnaryOp};

impl Lowerer<'_> {
    pub fn value(&mut self, expr: &Expr) -> Typed {
        let new = self.statement(expr);
        let Some(op) = expr.postfix() else { return new };
        let back = if op == BinaryOp::Add { BinaryOp::Sub } else { BinaryOp::Add };
        self.operate(back, new, Op::Number(1).typed(Ty::Int(Int::C_INT)))
    }

    /// An expression whose value may be unused.
    pub fn statement(&mut self, expr: &Expr) -> Typed {
        match &expr.kind {
            ExprKind::Literal(literal) => self.literal(literal),
            ExprKind::SizeOf(ty) => match self.ty(ty) {
                Ty::Unknown => Op::Number(number::symbol(expr.span)).untyped(),
                ty => Op::Number(ty.size()).typed(Ty::of_scalar(Scalar::Usize)),
            },
            ExprKind::Local(_)
            | ExprKind::Path(_)
            | ExprKind::Field { .. }
            | ExprKind::Index { .. }
            | ExprKind::Unary(UnaryOp::Deref, _) => {
                let located = self.place(expr);
                self.read(located)
            }
            ExprKind::Unary(op @ (UnaryOp::Address | UnaryOp::Borrow | UnaryOp::BorrowMut), place) => {
                let located = self.place(place);
                let ty = located.ty.clone().pointer();
                if *op == UnaryOp::Borrow { self.address(located) } else { self.lend(located) }.typed(ty)
            }
            ExprKind::Unary(op, operand) => self.unary(*op, operand),
            ExprKind::Expansion(_)
                if matches!(plain(expr).kind, ExprKind::Index { .. } | ExprKind::Unary(UnaryOp::Deref, _)) =>
            {
                let located = self.place(expr);
                self.read(located)
            }
            ExprKind::Expansion(inner) => self.value(inner),
            ExprKind::Cast { value, ty } => {
                let located = self.place(value);
                // `BlockReduce(storage)` is spelled like a cast.
                if located.ty == Ty::Group(Group::Storage)
                    && matches!(&**ty, Type::Named(path) if is_collective(path.name()))
                {
                    return self.lend(located).typed(Ty::Group(Group::Collective));
                }
                let (value, ty) = (self.read(located), self.ty(ty));
                self.converted(value, &ty)
            }
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => self.logical(*op, left, right),
            ExprKind::Binary(op, left, right) => {
                let (before, left, right) = (self.traits, self.value(left), self.value(right));
                // A kernel that only asks whether it is in the first block may well have no other.
                if op.is_comparison()
                    && matches!((&left.op, &right.op), (Op::Builtin(Builtin::BlockIndex, _), Op::Number(0)))
                {
                    self.traits = before.with(Traits::IMPURE);
                }
                self.operate(*op, left, right)
            }
            ExprKind::Assign { op, target, value } => self.assign(*op, target, value),
            ExprKind::Call { .. } | ExprKind::Method(_) => self.call(expr),
            ExprKind::Macro { name, args } => self.rust_macro(expr, name, args),
            ExprKind::Asm(assembly) => self.assembly(expr.span, assembly).untyped(),
            ExprKind::Block { statements, tail } => {
                let mut steps: Vec<_> = statements.iter().map(|statement| self.step(statement)).collect();
                steps.retain(|step| !matches!(step, Op::Number(_)));
                let tail = tail.as_ref().map_or(Op::NOTHING.untyped(), |tail| self.value(tail));
                if steps.is_empty() {
                    return tail;
                }
                steps.push(tail.op);
                Op::Sequence(steps).typed(tail.ty)
            }
            ExprKind::Let(declaration) => self.declaration(declaration).untyped(),
            ExprKind::Matches { pattern, value } => {
                let value = self.value(value);
                self.matches(pattern, value).typed(Ty::BOOL)
            }
            ExprKind::If { condition, then, otherwise, form } => {
                self.branch(condition, then, otherwise.as_deref(), *form)
            }
            ExprKind::Match { subject, arms } => self.arms(subject, arms),
            ExprKind::Loop(repeat) => self.repeat(expr.span, repeat).untyped(),
            ExprKind::Closure(closure) => {
                let lambda = self.lambda(closure);
                self.lent(&lambda).untyped()
            }
            ExprKind::Return(value) => self.leave(Exit::Return, value.as_deref()).untyped(),
            ExprKind::Break(value) => self.leave(Exit::Break, value.as_deref()).untyped(),
            ExprKind::Continue => self.leave(Exit::Continue, None).untyped(),
            ExprKind::Try(inner) => {
                let (failed, value) = (self.impure(), self.value(inner));
                let exit =
                    self.choose(failed, |this| this.leave(Exit::Return, None).untyped(), |_| Op::NOTHING.untyped());
                Op::Sequence(vec![exit.op, value.op]).typed(value.ty)
            }
            ExprKind::Repeat { element, length } => {
                let (element, length) = (self.value(element), self.compile_time(length));
                Op::Apply(length, vec![element.op]).typed(Ty::Array(element.ty.into(), Some(length)))
            }
            ExprKind::Array(_) | ExprKind::Tuple(_) | ExprKind::Record(_) => {
                Op::Apply(number::symbol("parts"), self.operands(expr)).untyped()
            }
            _ => {
                let mut steps: Vec<_> = self.operands(expr).into_iter().map(Op::escaped).collect();
                steps.push(self.impure());
                Op::Sequence(steps).untyped()
            }
        }
    }

    /// A name that stands alone is a macro from a missing header, or a way to leave a variable unused.
    fn step(&mut self, statement: &Expr) -> Op {
        match statement.kind {
            ExprKind::Path(_) if !self.is_rust() => self.sync(Sync::Possible, statement.span),
            _ => self.statement(statement).op,
        }
    }

    fn operands(&mut self, expr: &Expr) -> Vec<Op> {
        let mut operands = Vec::new();
        expr.each_child(&mut |child| operands.push(self.value(child).op));
        operands
    }

    pub fn impure(&mut self) -> Op {
        self.note(Traits::IMPURE);
        Op::Unknown
    }

    fn literal(&self, literal: &Literal) -> Typed {
        let data = |name: i64| Op::Apply(name, Vec::new());
        match *literal {
            Literal::Int(value, scalar) => {
                let ty = scalar.map(Ty::of_scalar).unwrap_or_default();
                number::exact(value as i64).map_or_else(|| data(value as i64), Op::Number).typed(ty)
            }
            Literal::Bool(value) => Op::Number(value.into()).typed(Ty::BOOL),
            Literal::Null => Op::Number(0).untyped(),
            Literal::Float(value, scalar) => Op::float(value).typed(Ty::Float(scalar.unwrap_or(Scalar::F32))),
            Literal::Text(ref text) => data(number::symbol(text)).untyped(),
        }
    }

    fn unary(&mut self, op: UnaryOp, operand: &Expr) -> Typed {
        let (value, int) = (self.value(operand), |value| Op::Number(value).typed(Ty::Int(Int::C_INT)));
        let is_number = matches!(value.ty, Ty::Int(_)) && value.ty != Ty::BOOL
            || matches!(operand.kind, ExprKind::Literal(Literal::Int(..)));
        match op {
            UnaryOp::Not if !(self.is_rust() && is_number) => self.operate(BinaryOp::Eq, value, int(0)),
            UnaryOp::Negate => self.operate(BinaryOp::Sub, int(0), value),
            _ => self.operate(BinaryOp::BitXor, value, int(-1)),
        }
    }

    fn logical(&mut self, op: BinaryOp, left: &Expr, right: &Expr) -> Typed {
        let first = self.value(left).op;
        let second = |this: &mut Self| {
            let value = this.value(right);
            this.converted(value, &Ty::BOOL)
        };
        let decided = |_: &mut Self| Op::Number((op == BinaryOp::Or).into()).typed(Ty::BOOL);
        if op == BinaryOp::And { self.choose(first, second, decided) } else { self.choose(first, decided, second) }
    }

    pub fn operate(&mut self, op: BinaryOp, left: Typed, right: Typed) -> Typed {
        let result = |ty: Ty| if op.is_comparison() { Ty::BOOL } else { ty };
        match (&left.ty, &right.ty, op) {
            (Ty::Pointer(target), Ty::Pointer(_), BinaryOp::Sub) => {
                let bytes = Op::Apply(target.size(), vec![Op::binary(op, Int::WIDE, left.op, right.op)]);
                bytes.typed(Ty::Int(Int::WIDE))
            }
            (Ty::Pointer(target), _, BinaryOp::Add | BinaryOp::Sub) => {
                let bytes = right.op.times(Op::Number(target.size()));
                Op::binary(op, Int::WIDE, left.op, bytes).typed(left.ty)
            }
            (_, Ty::Pointer(_), BinaryOp::Add) => self.operate(op, right, left),
            // A pointer's number is only its offset.
            (Ty::Pointer(_), ..) | (_, Ty::Pointer(_), _) => {
                Op::Apply(number::symbol(op), vec![left.op, right.op]).typed(result(Ty::Unknown))
            }
            (ty @ (Ty::Float(_) | Ty::Record(_)), ..) | (_, ty @ (Ty::Float(_) | Ty::Record(_)), _) => {
                let ty = result(ty.clone());
                Op::Apply(number::symbol(op), vec![left.op, right.op]).typed(ty)
            }
            _ => {
                self.note_arithmetic(op, &left.op, &right.op);
                let shifts = matches!(op, BinaryOp::Shl | BinaryOp::Shr);
                let (int, ty) = self.common(&left.ty, if shifts { &left.ty } else { &right.ty });
                Op::binary(op, int, left.op, right.op).typed(result(ty))
            }
        }
    }

    /// The integer in which two operands are combined, and the type of the result.
    pub fn common(&self, left: &Ty, right: &Ty) -> (Int, Ty) {
        let promoted = |int: Int| if int.bits < 32 && !self.is_rust() { Int::C_INT } else { int };
        let int = match (left, right) {
            (Ty::Int(a), Ty::Int(b)) if self.is_rust() && *b == Int::C_INT => *a,
            (Ty::Int(a), Ty::Int(b)) => std::cmp::max_by_key(promoted(*a), promoted(*b), |it| (it.bits, !it.is_signed)),
            (Ty::Int(int), _) | (_, Ty::Int(int)) if self.is_rust() => *int,
            (Ty::Int(_), other) | (other, _) => return (Int::WIDE, other.clone()),
        };
        (int, Ty::Int(int))
    }

    pub fn converted(&mut self, value: Typed, to: &Ty) -> Typed {
        let op = match (&value.ty, to) {
            (_, Ty::Unknown) => return value,
            (from, _) if from == to => value.op,
            // An address that is rounded up as an integer still points where it did.
            (Ty::Pointer(_), Ty::Int(Int { bits: 64, .. })) => value.op,
            (Ty::Float(_) | Ty::Pointer(_), Ty::Int(_)) => Op::Apply(number::symbol(to), vec![value.op]),
            _ if *to == Ty::BOOL => Op::binary(BinaryOp::Ne, Int::WIDE, value.op, Op::Number(0)),
            (_, Ty::Int(int)) if let Op::Number(number) = value.op => Op::Number(int.wrap(number)),
            (_, Ty::Int(int)) if int.bits < 64 => Op::Convert(*int, Box::new(value.op)),
            (_, Ty::Float(_)) if let Some(number) = value.op.exact() => Op::float(number as f64),
            (Ty::Int(_), Ty::Float(_)) => Op::Apply(number::symbol("float"), vec![value.op]),
            _ => value.op,
        };
        op.typed(to.clone())
    }
}

impl Op {
    fn float(value: f64) -> Op {
        Op::Apply(number::symbol(value.to_bits()), Vec::new())
    }
}
