//! Expressions.

use super::jumps::Jump;
use super::{Lowerer, stream};
use crate::model::*;
use crate::rust::strings;
use crate::rust::token::Kind;
use std::ops::Range;
use syn::punctuated::Punctuated;

impl Lowerer {
    pub(super) fn parsed_expr(&mut self, range: Range<usize>) -> Option<Expr> {
        // Many macro arguments are one literal, which is read from our own token anyway.
        if range.len() == 1 && matches!(self.tokens.kind(range.start), Some(Kind::Int | Kind::Float | Kind::Str)) {
            return Some(self.literal_at(range.start));
        }
        self.parse(range).map(|expr| self.expr(&expr))
    }

    pub(super) fn expr(&mut self, expr: &syn::Expr) -> Expr {
        self.nested(|lowerer| lowerer.operation(expr).unwrap_or_else(|| lowerer.control(expr))).unwrap_or_default()
    }

    fn boxed(&mut self, expr: &syn::Expr) -> Box<Expr> {
        Box::new(self.expr(expr))
    }

    fn exprs(&mut self, all: &Punctuated<syn::Expr, syn::Token![,]>) -> Vec<Expr> {
        // `collect` would leave room to spare, which `Expr::new` has to copy away.
        let mut lowered = Vec::with_capacity(all.len());
        lowered.extend(all.iter().map(|expr| self.expr(expr)));
        lowered
    }

    fn prefixed(&mut self, sign: proc_macro2::Span, op: UnaryOp, operand: &syn::Expr) -> Expr {
        let operand = self.boxed(operand);
        Expr::new(self.join(self.span(sign), operand.span), ExprKind::Unary(op, operand))
    }

    fn operation(&mut self, expr: &syn::Expr) -> Option<Expr> {
        use syn::Expr as E;
        let (first, last, kind) = match expr {
            E::Lit(literal) => return Some(self.literal(&literal.lit)),
            E::Path(path) => return Some(self.path_expr(path)),
            E::Macro(call) => return Some(self.invocation(&call.mac)),
            E::Await(wait) if matches!(*wait.base, E::Async(_)) => {
                let callee = self.boxed(&wait.base);
                (callee.span, self.span(wait.await_token.span), ExprKind::Call { callee, args: Vec::new() })
            }
            E::Await(inner) => return Some(self.expr(&inner.base)),
            E::Paren(inner) => {
                let (inner, group) = (self.expr(&inner.expr), self.group(&inner.paren_token.span));
                return Some(Expr { span: if group.contains(inner.span) { group } else { inner.span }, ..inner });
            }
            E::Reference(borrow) => {
                let op = if borrow.mutability.is_some() { UnaryOp::BorrowMut } else { UnaryOp::Borrow };
                return Some(self.prefixed(borrow.and_token.span, op, &borrow.expr));
            }
            E::RawAddr(address) => return Some(self.prefixed(address.and_token.span, UnaryOp::Address, &address.expr)),
            E::Unary(unary) => {
                return Some(match &unary.op {
                    syn::UnOp::Deref(sign) => self.prefixed(sign.span, UnaryOp::Deref, &unary.expr),
                    syn::UnOp::Not(sign) => self.prefixed(sign.span, UnaryOp::Not, &unary.expr),
                    syn::UnOp::Neg(sign) => self.prefixed(sign.span, UnaryOp::Negate, &unary.expr),
                    _ => self.expr(&unary.expr),
                });
            }
            E::Field(field) => {
                let (base, (name, name_span)) = (self.boxed(&field.base), self.member(&field.member));
                (base.span, name_span, ExprKind::Field { base, name })
            }
            E::Index(index) => {
                let base = self.boxed(&index.expr);
                (
                    base.span,
                    self.group(&index.bracket_token.span),
                    ExprKind::Index { base, index: self.boxed(&index.index) },
                )
            }
            E::Call(call) => {
                let callee = self.boxed(&call.func);
                (
                    callee.span,
                    self.group(&call.paren_token.span),
                    ExprKind::Call { callee, args: self.exprs(&call.args) },
                )
            }
            E::MethodCall(call) => {
                let receiver = self.expr(&call.receiver);
                let type_args = call.turbofish.as_ref().map(|arguments| self.type_args(arguments)).unwrap_or_default();
                let (first, name, name_span) = (receiver.span, self.name(&call.method), self.span(call.method.span()));
                let method = MethodCall { receiver, name, name_span, type_args, args: self.exprs(&call.args) };
                (first, self.group(&call.paren_token.span), ExprKind::Method(method.into()))
            }
            E::Binary(binary) => {
                let (left, right, (op, assigns)) =
                    (self.boxed(&binary.left), self.boxed(&binary.right), binary_op(&binary.op));
                (
                    left.span,
                    right.span,
                    if assigns {
                        ExprKind::Assign { op: Some(op), target: left, value: right }
                    } else {
                        ExprKind::Binary(op, left, right)
                    },
                )
            }
            E::Assign(assign) => {
                let (target, value) = (self.boxed(&assign.left), self.boxed(&assign.right));
                (target.span, value.span, self.assignment(target, value))
            }
            E::Cast(cast) => {
                let value = self.boxed(&cast.expr);
                (
                    value.span,
                    self.cast_end(stream::position(cast.as_token.span)),
                    ExprKind::Cast { value, ty: self.ty(&cast.ty).into() },
                )
            }
            E::Try(attempt) => {
                let value = self.boxed(&attempt.expr);
                (value.span, self.span(attempt.question_token.span), ExprKind::Try(value))
            }
            E::Tuple(tuple) => {
                return Some(Expr::new(self.group(&tuple.paren_token.span), ExprKind::Tuple(self.exprs(&tuple.elems))));
            }
            E::Array(array) => {
                return Some(Expr::new(
                    self.group(&array.bracket_token.span),
                    ExprKind::Array(self.exprs(&array.elems)),
                ));
            }
            E::Repeat(repeat) => {
                let kind = ExprKind::Repeat { element: self.boxed(&repeat.expr), length: self.boxed(&repeat.len) };
                return Some(Expr::new(self.group(&repeat.bracket_token.span), kind));
            }
            E::Struct(record) => {
                let fields =
                    record.fields.iter().map(|field| (self.member(&field.member).0, self.expr(&field.expr))).collect();
                let (path, rest) =
                    (self.path(record.qself.as_ref(), &record.path), record.rest.as_ref().map(|rest| self.expr(rest)));
                (
                    self.path_span(&record.path),
                    self.group(&record.brace_token.span),
                    ExprKind::Record(RecordLiteral { path, fields, rest }.into()),
                )
            }
            E::Range(range) => {
                let (dots, inclusive) = match &range.limits {
                    syn::RangeLimits::HalfOpen(dots) => (self.span(dots.spans[0]).to(self.span(dots.spans[1])), false),
                    syn::RangeLimits::Closed(dots) => (self.span(dots.spans[0]), true),
                };
                let (start, end) = (
                    range.start.as_ref().map(|start| self.boxed(start)),
                    range.end.as_ref().map(|end| self.boxed(end)),
                );
                (
                    start.as_ref().map_or(dots, |start| start.span),
                    end.as_ref().map_or(dots, |end| end.span),
                    ExprKind::Range { start, end, inclusive },
                )
            }
            _ => return None,
        };
        Some(Expr::new(self.join(first, last), kind))
    }

    fn control(&mut self, expr: &syn::Expr) -> Expr {
        use syn::Expr as E;
        let (keyword, last, kind) = match expr {
            E::Block(syn::ExprBlock { label: Some(label), block, .. }) => return self.labelled_block(label, block),
            // `return` and `?` leave the block, not the function.
            E::Async(future) => {
                let body = self.block(&future.block);
                (
                    future.async_token.span,
                    body.span,
                    ExprKind::Closure(Closure { params: Vec::new(), body, device: false }.into()),
                )
            }
            E::If(branch) if links(branch).nth(NESTED_LINKS).is_some() => return self.long_chain(branch),
            E::Block(syn::ExprBlock { block, .. })
            | E::Unsafe(syn::ExprUnsafe { block, .. })
            | E::TryBlock(syn::ExprTryBlock { block, .. }) => return self.block(block),
            E::Const(syn::ExprConst { block, .. }) => {
                let lowered = self.block(block);
                self.const_blocks.push(lowered.span);
                return lowered;
            }
            E::If(branch) => {
                let (condition, then) =
                    self.scoped(|lowerer| (lowerer.boxed(&branch.cond), Box::new(lowerer.block(&branch.then_branch))));
                let otherwise = branch.else_branch.as_ref().map(|(_, otherwise)| self.boxed(otherwise));
                (
                    branch.if_token.span,
                    otherwise.as_ref().unwrap_or(&then).span,
                    ExprKind::If { condition, then, otherwise, form: IfForm::Plain },
                )
            }
            E::Let(test) => {
                let value = self.boxed(&test.expr);
                (test.let_token.span, value.span, ExprKind::Matches { pattern: self.pattern(&test.pat).into(), value })
            }
            E::Match(branch) => {
                let subject = self.boxed(&branch.expr);
                let arms = branch.arms.iter().map(|arm| self.scoped(|lowerer| lowerer.arm(arm))).collect();
                (branch.match_token.span, self.group(&branch.brace_token.span), ExprKind::Match { subject, arms })
            }
            E::ForLoop(each) => {
                let over = self.expr(&each.expr);
                return self.repetition(each.label.as_ref(), each.for_token.span, &each.body, |lowerer| {
                    LoopKind::Each { pattern: lowerer.pattern(&each.pat), over }
                });
            }
            E::While(until) => {
                return self.repetition(until.label.as_ref(), until.while_token.span, &until.body, |lowerer| {
                    LoopKind::While { condition: lowerer.expr(&until.cond), step: None }
                });
            }
            E::Loop(forever) => {
                return self
                    .repetition(forever.label.as_ref(), forever.loop_token.span, &forever.body, |_| LoopKind::Forever);
            }
            E::Closure(closure) => self.scoped(|lowerer| {
                let params = closure.inputs.iter().map(|input| lowerer.pattern(input)).collect();
                let body = lowerer.expr(&closure.body);
                (
                    closure.inputs_begin.span,
                    body.span,
                    ExprKind::Closure(Closure { params, body, device: false }.into()),
                )
            }),
            E::Return(exit) => self.exit(exit.return_token.span, exit.expr.as_deref(), ExprKind::Return),
            E::Break(exit) => {
                self.jump(Jump::Break, exit.label.as_ref());
                self.exit(exit.break_token.span, exit.expr.as_deref(), ExprKind::Break)
            }
            E::Continue(exit) => match self.jump(Jump::Continue, exit.label.as_ref()) {
                Jump::Break => self.exit(exit.continue_token.span, None, ExprKind::Break),
                Jump::Continue => self.exit(exit.continue_token.span, None, |_| ExprKind::Continue),
            },
            E::Infer(hole) => (hole.underscore_token.span, self.span(hole.underscore_token.span), ExprKind::default()),
            _ => return Expr::new(self.tokens.span(0), ExprKind::default()),
        };
        Expr::new(self.join(self.span(keyword), last), kind)
    }

    fn arm(&mut self, arm: &syn::Arm) -> Arm {
        let pattern = self.pattern(&arm.pat);
        let guard = if let syn::Pat::Guard(guarded) = &arm.pat { Some(self.expr(&guarded.guard)) } else { None };
        let body = self.expr(&arm.body);
        let guard =
            guard.or_else(|| self.cfg(&arm.attrs).map(|predicate| super::statements::cfg_test(&predicate, body.span)));
        Arm { pattern, guard, body }
    }

    fn long_chain(&mut self, first: &syn::ExprIf) -> Expr {
        let link =
            |link: &syn::ExprIf| self.scoped(|lowerer| (lowerer.expr(&link.cond), lowerer.block(&link.then_branch)));
        let lowered: Vec<_> = links(first).map(link).collect();
        let otherwise = links(first).last().and_then(|last| last.else_branch.as_ref()).map(|(_, rest)| self.expr(rest));
        let keyword = self.span(first.if_token.span);
        let last = otherwise.as_ref().or(lowered.last().map(|(_, body)| body)).map_or(keyword, |last| last.span);
        Expr::first_of(self.join(keyword, last), lowered, otherwise)
    }

    fn repetition(
        &mut self,
        label: Option<&syn::Label>,
        keyword: proc_macro2::Span,
        body: &syn::Block,
        head: impl FnOnce(&mut Self) -> LoopKind,
    ) -> Expr {
        self.labelled_loop(label, |lowerer| {
            let lowered = lowerer.scoped(|lowerer| Loop { kind: head(lowerer), body: lowerer.block(body) });
            Expr::new(lowerer.join(lowerer.span(keyword), lowered.body.span), ExprKind::Loop(lowered.into()))
        })
    }

    fn exit(
        &mut self,
        keyword: proc_macro2::Span,
        value: Option<&syn::Expr>,
        kind: fn(Option<Box<Expr>>) -> ExprKind,
    ) -> (proc_macro2::Span, Span, ExprKind) {
        let value = value.map(|value| self.boxed(value));
        (keyword, value.as_ref().map_or(self.span(keyword), |value| value.span), kind(value))
    }

    /// The last token of the type after the `as` at `keyword`.
    fn cast_end(&self, keyword: usize) -> Span {
        let tokens = &self.tokens;
        let mut last = keyword + 1;
        while tokens.is(last, b'*')
            || tokens.is(last, b'&')
            || matches!(tokens.word(last), "const" | "mut")
            || tokens.is(last, b':')
            || tokens.starts(last + 1, "::")
        {
            last += 1;
        }
        tokens.span(tokens.after(last) - 1)
    }

    fn path_span(&self, path: &syn::Path) -> Span {
        let ends = [path.segments.first(), path.segments.last()].into_iter().flatten();
        ends.map(|segment| self.span(segment.ident.span()))
            .reduce(|first, last| self.join(first, last))
            .unwrap_or_default()
    }

    pub(super) fn path_expr(&mut self, expr: &syn::ExprPath) -> Expr {
        if let Some(ident) = expr.path.get_ident().filter(|_| expr.qself.is_none()) {
            let at = stream::position(ident.span());
            return self.variable(self.tokens.name(at), at);
        }
        Expr::new(self.path_span(&expr.path), ExprKind::Path(self.path(expr.qself.as_ref(), &expr.path).into()))
    }

    /// A name of one segment, spelled by the token at `at`.
    pub(super) fn variable(&self, name: Name, at: usize) -> Expr {
        let kind = self
            .local(&name, at)
            .map_or_else(|| ExprKind::Path(Path { segments: vec![name], args: Vec::new() }.into()), ExprKind::Local);
        Expr::new(self.tokens.span(at), kind)
    }

    pub(super) fn literal(&self, literal: &syn::Lit) -> Expr {
        self.literal_at(stream::position(literal.span()))
    }

    fn literal_at(&self, at: usize) -> Expr {
        let text = self.tokens.text(at);
        let value = match self.tokens.kind(at) {
            Some(Kind::Str) => Some(Literal::Text(strings::value(text).into())),
            Some(Kind::Int | Kind::Float) => number(text, self.tokens.kind(at) == Some(Kind::Float)),
            Some(Kind::Ident) => Some(Literal::Bool(text == "true")),
            _ => None,
        };
        Expr::new(self.tokens.span(at), value.map(ExprKind::Literal).unwrap_or_default())
    }
}

/// An `if` and each `else if` after it.
fn links(first: &syn::ExprIf) -> impl Iterator<Item = &syn::ExprIf> {
    std::iter::successors(Some(first), |link| match &*link.else_branch.as_ref()?.1 {
        syn::Expr::If(next) => Some(next),
        _ => None,
    })
}

fn number(text: &str, is_float: bool) -> Option<Literal> {
    let text = text.replace('_', "");
    let (digits, suffix) =
        text.split_at(text.find(if is_float { &['f'][..] } else { &['i', 'u'] }).unwrap_or(text.len()));
    let scalar = Scalar::from_rust_name(suffix);
    if is_float {
        return Some(Literal::Float(digits.parse().ok()?, scalar));
    }
    let (radix, digits) = [("0x", 16), ("0o", 8), ("0b", 2)]
        .into_iter()
        .find_map(|(prefix, radix)| Some((radix, digits.strip_prefix(prefix)?)))
        .unwrap_or((10, digits));
    Some(Literal::Int(u64::from_str_radix(digits, radix).ok()?, scalar))
}

/// The operator, and whether it also assigns.
fn binary_op(op: &syn::BinOp) -> (BinaryOp, bool) {
    use syn::BinOp as B;
    match op {
        B::Add(_) => (BinaryOp::Add, false),
        B::Sub(_) => (BinaryOp::Sub, false),
        B::Mul(_) => (BinaryOp::Mul, false),
        B::Div(_) => (BinaryOp::Div, false),
        B::Rem(_) => (BinaryOp::Rem, false),
        B::And(_) => (BinaryOp::And, false),
        B::Or(_) => (BinaryOp::Or, false),
        B::BitXor(_) => (BinaryOp::BitXor, false),
        B::BitAnd(_) => (BinaryOp::BitAnd, false),
        B::BitOr(_) => (BinaryOp::BitOr, false),
        B::Shl(_) => (BinaryOp::Shl, false),
        B::Shr(_) => (BinaryOp::Shr, false),
        B::Eq(_) => (BinaryOp::Eq, false),
        B::Lt(_) => (BinaryOp::Lt, false),
        B::Le(_) => (BinaryOp::Le, false),
        B::Ge(_) => (BinaryOp::Ge, false),
        B::Gt(_) => (BinaryOp::Gt, false),
        B::AddAssign(_) => (BinaryOp::Add, true),
        B::SubAssign(_) => (BinaryOp::Sub, true),
        B::MulAssign(_) => (BinaryOp::Mul, true),
        B::DivAssign(_) => (BinaryOp::Div, true),
        B::RemAssign(_) => (BinaryOp::Rem, true),
        B::BitXorAssign(_) => (BinaryOp::BitXor, true),
        B::BitAndAssign(_) => (BinaryOp::BitAnd, true),
        B::BitOrAssign(_) => (BinaryOp::BitOr, true),
        B::ShlAssign(_) => (BinaryOp::Shl, true),
        B::ShrAssign(_) => (BinaryOp::Shr, true),
        _ => (BinaryOp::Ne, false),
    }
}
