//! Expressions: the dispatch, and those that only compute.

use super::logs::is_log;
use super::prelude::*;
use super::summary::Exit;

impl<'a> Evaluator<'a> {
    pub(super) fn eval(&mut self, expr: &'a Expr) -> Value {
        self.counts.inlined_steps += 1;
        let value = self.computation(expr);
        if value.depth() <= Limit::Term.most() {
            return value;
        }
        self.resolver.gaps.record(Limit::Term, expr.span);
        self.opaque(value.ty, expr.span)
    }

    pub(super) fn eval_all(&mut self, all: &'a [Expr]) -> Vec<Value> {
        all.iter().map(|expr| self.eval(expr)).collect()
    }

    fn computation(&mut self, expr: &'a Expr) -> Value {
        let span = expr.span;
        match &expr.kind {
            ExprKind::Literal(literal) => self.literal(literal, span),
            ExprKind::Local(local) => self.read(*local, span),
            ExprKind::Path(path) => self.path_value(path, expr),
            ExprKind::Field { base: whole, name } => {
                let base = self.eval_struct(whole);
                let member = self.field(&base, None, name, span);
                self.note_member(&member, (&base, name), whole, span);
                member
            }
            ExprKind::Index { base, index } => {
                let (base, index) = self.subscripted(base, index);
                self.index(&base, index, span)
            }
            ExprKind::Call { callee, args } => self.call(callee, args, span),
            ExprKind::Method(call) => self.method(call, span),
            ExprKind::Unary(op, operand) => self.unary(*op, operand, span),
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                self.short_circuit(*op, left, right, span)
            }
            ExprKind::Binary(op, left, right) => {
                // `std::cin >> x`
                let may_extract = *op == BinaryOp::Shr
                    && self.is_c()
                    && matches!(right.kind, ExprKind::Local(local) if self.frame().body.local(local).mutable);
                let is_named_log = *op == BinaryOp::Shl && self.is_c() && self.starts_with_log(left);
                let (left, right) = (self.eval(left), self.eval(right));
                if may_extract && !left.ty.is_number() {
                    self.forget(&right);
                    return self.made_from(How::Binary(*op), vec![left, right], Ty::Unknown, span);
                }
                if *op == BinaryOp::Shl && self.is_c() && !right.is_closed() && (is_named_log || is_log(&left)) {
                    self.emit(span, EventKind::Macro { name: "log".into(), args: vec![left.clone(), right.clone()] });
                }
                if op.is_comparison() && !self.is_c() {
                    [&left, &right].into_iter().for_each(|side| self.read_whole(side, span));
                }
                self.binary(*op, left, right, span)
            }
            ExprKind::Cast { value, ty } => {
                let value = self.eval(value);
                self.cast(value, self.resolve(ty), span)
            }
            ExprKind::Block { statements, tail } => self.block(statements, tail.as_deref(), span),
            ExprKind::If { condition, then, otherwise, form } => {
                self.conditional(condition, then, otherwise.as_deref(), *form, span)
            }
            _ => self.statement(expr).unwrap_or_else(|| self.construction(expr)),
        }
    }

    fn statement(&mut self, expr: &'a Expr) -> Option<Value> {
        let span = expr.span;
        match &expr.kind {
            ExprKind::Let(declaration) => self.declare(declaration, span),
            ExprKind::Assign { target, value, .. } if let Some(done) = self.construct_part(target, value, span) => {
                return Some(done);
            }
            ExprKind::Assign { op, target, value } => {
                let (old, new) = self.assignment(*op, target, value, span);
                return Some(old.filter(|_| expr.postfix().is_some()).unwrap_or(new));
            }
            ExprKind::Match { subject, arms } => return Some(self.selection(subject, arms, span)),
            ExprKind::Loop(repeat) => self.repetition(repeat, span),
            ExprKind::Return(Some(thrown)) if let ExprKind::Exception(parts) = &thrown.kind => {
                self.eval_all(parts);
                self.emit(span, EventKind::Exit(Exit::Throw));
                self.leaving = Some(Leave::Panic);
            }
            ExprKind::Return(value) => {
                let value = value.as_deref().map(|value| self.eval(value));
                if self.leaving.is_none() {
                    self.leave_with(value, span);
                }
            }
            ExprKind::Break(_) | ExprKind::Continue => {
                expr.each_child(&mut |value| drop(self.eval(value)));
                self.counts.jumps += 1;
                self.leaving =
                    Some(if matches!(expr.kind, ExprKind::Continue) { Leave::Continue } else { Leave::Break });
            }
            ExprKind::Try(inner) => {
                let value = self.eval(inner);
                if matches!(value.kind(), Kind::Failure) && value.wraps == 0 {
                    self.leave_with(Some(value.clone()), span);
                } else {
                    self.note_possible_error(&value, span);
                    self.emit(span, EventKind::Exit(Exit::Try(value.clone())));
                }
                return Some(value.unwrapped());
            }
            ExprKind::Launch(launch) => self.chevron_launch(launch, span),
            _ => return None,
        }
        Some(self.opaque(Ty::Unknown, span))
    }

    fn construction(&mut self, expr: &'a Expr) -> Value {
        let span = expr.span;
        match &expr.kind {
            ExprKind::Macro { name, args } => self.library_macro(name, args, span),
            ExprKind::Expansion(inner) => {
                let outer = self.invocation;
                self.invocation = outer.or(Some(span));
                let value = self.eval(inner);
                self.invocation = outer;
                // A size belongs to the place that computes it, and not to the `#define` that all such places share.
                let is_size = self.is_c() && value.ty.is_number() && matches!(value.kind(), Kind::Derived { .. });
                if is_size && !span.contains(value.span) { value.at(span) } else { value }
            }
            ExprKind::Format(parts) => {
                let parts = self.eval_all(parts);
                self.join(parts, span)
            }
            ExprKind::Tuple(parts) => {
                let parts = self.arguments(parts);
                self.tuple(parts, span)
            }
            ExprKind::Array(elements) => self.array(elements, span),
            ExprKind::Repeat { element, length } => {
                let (element, length) = (self.eval(element), self.eval(length));
                self.repeated(element, &length, span)
            }
            ExprKind::Record(record) => self.record_literal(record, span),
            ExprKind::Range { start, end, inclusive } => self.range(start.as_deref(), end.as_deref(), *inclusive, span),
            ExprKind::Matches { pattern, value } => {
                let value = self.eval(value);
                self.bind(pattern, value.clone());
                self.matches(pattern, &value, span)
            }
            ExprKind::Closure(closure) => self.closure(closure, span),
            ExprKind::New { ty, args, constructor_arity, .. } => {
                self.allocated_object(ty, args, *constructor_arity as usize, span)
            }
            ExprKind::SizeOf(ty) => self.size_of(
                self.resolver.c_abi(ty, self.function()).size().filter(|_| !matches!(**ty, Type::Array { .. })),
                span,
            ),
            _ => {
                let mut operands = Vec::new();
                expr.each_child(&mut |child| operands.push(self.eval(child)));
                operands.iter().for_each(|operand| self.infer(operand, &Ty::Unknown));
                self.made_from(How::Other, operands, Ty::Unknown, span)
            }
        }
    }

    pub(super) fn literal(&mut self, literal: &Literal, span: Span) -> Value {
        let (kind, ty) = match literal {
            Literal::Int(number, Some(scalar)) => (Kind::Int((*number).into()), Ty::Scalar(*scalar)),
            Literal::Int(number, None) => (Kind::Int((*number).into()), Ty::Number(Scalar::I32)),
            Literal::Float(_, scalar) => (Kind::Float, scalar.map_or(Ty::Number(Scalar::F64), Ty::Scalar)),
            Literal::Bool(truth) => (Kind::Bool(*truth), Ty::BOOL),
            Literal::Text(text) => (Kind::Text(text.clone(), span), Ty::Text),
            Literal::Null => (Kind::Null, Ty::Unknown.pointer()),
        };
        self.fresh(kind, ty, span)
    }

    /// Rust fixes a struct's size only under `repr(C)`.
    pub(super) fn size_of_repr_c(&self, ty: &Ty) -> Option<u64> {
        ty.definition()?;
        if let Abi::Record(layout) = self.resolver.rust_abi(ty) { layout.ordered.then_some(layout.size) } else { None }
    }

    pub(super) fn size_of(&mut self, size: Option<u64>, span: Span) -> Value {
        match size {
            Some(size) => self.fresh(Kind::Int(size.into()), Ty::USIZE, span),
            None => self.made_from(How::CompileTime("sizeof".into()), Vec::new(), Ty::USIZE, span),
        }
    }

    fn block(&mut self, statements: &'a [Expr], tail: Option<&'a Expr>, span: Span) -> Value {
        for statement in statements {
            if self.leaving.is_none() {
                self.counts.statements += 1;
                self.eval(statement);
            }
        }
        let value = match tail.filter(|_| self.leaving.is_none()) {
            Some(tail) => self.eval(tail),
            None => self.void(span),
        };
        self.destroy_guards(statements, tail, span);
        self.delete_declared(statements, span);
        value
    }

    fn unary(&mut self, op: UnaryOp, operand: &'a Expr, span: Span) -> Value {
        if op == UnaryOp::Address {
            // `&args[0]` is the list, and not the address of the first thing in it.
            if let ExprKind::Index { base, index } = &operand.kind
                && let (ExprKind::Local(list), ExprKind::Literal(Literal::Int(0, _))) = (&base.kind, &index.kind)
                && let list = self.read(*list, span)
                && self.is_argument_list(&list)
            {
                return Value::view(&list, None, list.ty.element().pointer(), span);
            }
            let target = self.eval_place(operand);
            return Value::address_of(target, span);
        }
        let value = if op == UnaryOp::BorrowMut { self.eval_place(operand) } else { self.eval(operand) };
        match op {
            UnaryOp::Borrow | UnaryOp::BorrowMut => value.lent(true),
            UnaryOp::Deref => self.deref(value, span),
            UnaryOp::Not if self.is_c() || !value.ty.is_number() || value.ty == Ty::BOOL => {
                self.computed(How::Not, vec![value], Ty::BOOL, span)
            }
            _ => {
                let how = if op == UnaryOp::Negate { How::Negate } else { How::Complement };
                let result = self.computed(how, vec![value.clone()], value.ty, span);
                self.own_number(result, &value)
            }
        }
    }

    /// Equal expressions share a key, but two unsuffixed ones need not share a type.
    pub(super) fn own_number(&mut self, result: Value, source: &Value) -> Value {
        match result.ty {
            Ty::Number(_) => {
                let result = result.rekeyed(self.fresh_key());
                self.linked(result, source)
            }
            _ => result,
        }
    }

    pub(super) fn binary(&mut self, op: BinaryOp, left: Value, right: Value, span: Span) -> Value {
        use BinaryOp::*;
        if let And | Or = op {
            return self.computed(How::Binary(op), vec![left, right], Ty::BOOL, span);
        }
        let is_pointer = matches!(left.ty, Ty::Pointer(_)) || self.is_c() && matches!(left.ty, Ty::Sequence(..));
        match op {
            Add if left.ty == Ty::Text => return self.join(vec![left, right], span),
            Add if is_pointer || matches!(left.kind(), Kind::View { .. } | Kind::Memory(_)) => {
                self.infer(&right, &left.ty);
                return Value::view(&left, Some(right), left.ty, span);
            }
            _ => {}
        }
        let ty = match op {
            Shl | Shr => left.ty,
            _ if self.is_c() => promoted(&left.ty, &right.ty),
            _ => self.common_type([&left, &right].into_iter()),
        };
        let result = self.computed(
            How::Binary(op),
            vec![left.clone(), right],
            if op.is_comparison() { Ty::BOOL } else { ty },
            span,
        );
        self.own_number(result, &left)
    }

    pub(super) fn cast(&mut self, value: Value, ty: Ty, span: Span) -> Value {
        match &ty {
            // A reference cannot be cast to `*mut c_void` directly, so that one was no reference.
            Ty::Pointer(target) if value.borrowed && **target != Ty::Void && value.ty != Ty::Text => {
                let pointer = Value::address_of(value.lent(false), span);
                if target.is_known() { pointer.typed(ty) } else { pointer }
            }
            Ty::Pointer(target) if !target.is_known() && matches!(value.ty, Ty::Pointer(_)) => value.typed(ty).at(span),
            Ty::Named(named) if named.name == "dim3" => self.conform(value, ty),
            Ty::Scalar(scalar)
                if let Some(number) = value.int()
                    && scalar.wrap(number) != number =>
            {
                self.fresh(Kind::Int(scalar.wrap(number)), ty, span)
            }
            // Only the sign changes, so the earlier cast is still the one that has cut it.
            Ty::Scalar(new @ (Scalar::I32 | Scalar::U32))
                if matches!(value.ty, Ty::Scalar(old @ (Scalar::I32 | Scalar::U32)) if old != *new)
                    && value.span != value.made_at()
                    && value.label().is_none() =>
            {
                value.typed(ty).lent(false)
            }
            _ => value.typed(ty).lent(false).at(span),
        }
    }

    /// Text made of `parts`.
    pub(super) fn join(&mut self, parts: Vec<Value>, span: Span) -> Value {
        Value::of(Kind::Join(parts), Ty::Text, span)
    }

    fn range(&mut self, start: Option<&'a Expr>, end: Option<&'a Expr>, inclusive: bool, span: Span) -> Value {
        let start = match start {
            Some(start) => self.eval(start),
            None => self.fresh(Kind::Int(0), Ty::Number(Scalar::I32), span),
        };
        let mut end = end.map(|end| self.eval(end));
        if inclusive {
            let one = self.fresh(Kind::Int(1), Ty::Number(Scalar::I32), span);
            end = end.map(|end| self.binary(BinaryOp::Add, end, one, span));
        }
        let ends: Vec<_> = std::iter::once(start).chain(end).collect();
        let ty = self.common_type(ends.iter());
        Value::derived(How::Range, ends, ty.iterator(), span)
    }
}

/// C's usual arithmetic conversions.
fn promoted(left: &Ty, right: &Ty) -> Ty {
    let (Ty::Scalar(left), Ty::Scalar(right)) = (left, right) else { return Ty::Unknown };
    let widest = [Scalar::I32, *left, *right].into_iter().max_by_key(|scalar| (scalar.is_float(), scalar.size()));
    widest.map(Ty::Scalar).unwrap_or_default()
}
