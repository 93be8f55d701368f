//! Blocks and statements.

use super::{Lowerer, stream};
use crate::model::*;
use crate::rust::attributes::{Attributes, is_stub};
use crate::rust::token::Token;
use std::ops::Range;

pub(super) struct Statement {
    expr: Expr,
    /// The predicate of its `cfg`.
    condition: Option<Name>,
    has_value: bool,
}

impl Lowerer {
    pub(super) fn block(&mut self, block: &syn::Block) -> Expr {
        let span = self.group(&block.brace_token.span);
        self.scoped(|lowerer| lowerer.statements(&block.stmts, span))
    }

    pub(super) fn append(&mut self, more: Vec<Token>) -> Range<usize> {
        let start = self.tokens.list.len();
        self.tokens.list.extend(more);
        start..self.tokens.list.len()
    }

    /// Declares into the current scope, as the statements of a macro do.
    pub(super) fn statements(&mut self, all: &[syn::Stmt], span: Span) -> Expr {
        block_of(all.iter().filter_map(|statement| self.statement(statement)).collect(), span)
    }

    /// `None` for an item.
    pub(super) fn statement(&mut self, statement: &syn::Stmt) -> Option<Statement> {
        let (expr, attributes, has_value) = match statement {
            syn::Stmt::Local(local) => (self.declaration(local), &local.attrs[..], false),
            syn::Stmt::Expr(expr, semicolon) => (self.expr(expr), outer_attributes(expr), semicolon.is_none()),
            syn::Stmt::Macro(call) => {
                (self.nested(|lowerer| lowerer.invocation(&call.mac))?, &call.attrs[..], call.semi_token.is_none())
            }
            syn::Stmt::Item(_) => return None,
        };
        Some(Statement { expr, condition: self.cfg(attributes), has_value })
    }

    pub(super) fn cfg(&self, attributes: &[syn::Attribute]) -> Option<Name> {
        Attributes::read(&self.tokens, stream::position(attributes.first()?.pound_token.span)).0.condition
    }

    fn declaration(&mut self, local: &syn::Local) -> Expr {
        let value = local.init.as_ref().map(|init| self.expr(&init.expr));
        let otherwise =
            local.init.as_ref().and_then(|init| init.diverge.as_ref()).map(|(_, otherwise)| self.expr(otherwise));
        // A stand-in for builds without CUDA must not hide the real variable.
        let is_stub = self.cfg(&local.attrs).as_deref().is_some_and(is_stub);
        let (pattern, ty) = match &local.pat {
            _ if is_stub => (Pattern::Any, Type::Unknown),
            syn::Pat::Ident(binding) => (
                Pattern::Bind(self.declare(stream::position(binding.ident.span()), binding.mutability.is_some())),
                Type::Unknown,
            ),
            syn::Pat::Type(typed) if !matches!(*typed.pat, syn::Pat::Ident(_)) => {
                (self.pattern(&typed.pat), self.ty(&typed.ty))
            }
            other => (self.pattern(other), Type::Unknown),
        };
        let span = self.join(self.span(local.let_token.span), self.span(local.semi_token.span));
        Expr::new(span, ExprKind::Let(Let { pattern, ty, value, otherwise }.into()))
    }
}

pub(super) fn block_of(mut all: Vec<Statement>, span: Span) -> Expr {
    const MOST_ALTERNATIVES: usize = 64;
    // Alternatives under `cfg` at the end of a block are all its value.
    let mut tail: Option<Expr> = None;
    for _ in 0..MOST_ALTERNATIVES {
        let Some(last) = all.pop_if(|last| last.has_value && (tail.is_none() || last.condition.is_some())) else {
            break;
        };
        let Some(condition) = last.condition else {
            tail = Some(last.expr);
            break;
        };
        tail = Some(under_cfg(&condition, last.expr, tail));
    }
    let statements = all.into_iter().map(|Statement { expr, condition, .. }| match condition {
        Some(condition) => under_cfg(&condition, expr, None),
        None => expr,
    });
    Expr::new(span, ExprKind::Block { statements: statements.collect::<Box<[_]>>().into(), tail: tail.map(Box::new) })
}

/// syn hangs those of a statement on its leftmost operand.
fn outer_attributes(expr: &syn::Expr) -> &[syn::Attribute] {
    match expr {
        syn::Expr::Block(syn::ExprBlock { attrs, .. })
        | syn::Expr::Unsafe(syn::ExprUnsafe { attrs, .. })
        | syn::Expr::Call(syn::ExprCall { attrs, .. })
        | syn::Expr::MethodCall(syn::ExprMethodCall { attrs, .. })
        | syn::Expr::Try(syn::ExprTry { attrs, .. })
        | syn::Expr::If(syn::ExprIf { attrs, .. })
        | syn::Expr::Match(syn::ExprMatch { attrs, .. })
        | syn::Expr::ForLoop(syn::ExprForLoop { attrs, .. })
        | syn::Expr::Return(syn::ExprReturn { attrs, .. })
        | syn::Expr::Break(syn::ExprBreak { attrs, .. })
        | syn::Expr::Continue(syn::ExprContinue { attrs, .. })
        | syn::Expr::Paren(syn::ExprParen { attrs, .. })
        | syn::Expr::Reference(syn::ExprReference { attrs, .. })
        | syn::Expr::Array(syn::ExprArray { attrs, .. })
        | syn::Expr::Repeat(syn::ExprRepeat { attrs, .. })
        | syn::Expr::Closure(syn::ExprClosure { attrs, .. })
        | syn::Expr::Async(syn::ExprAsync { attrs, .. })
        | syn::Expr::Const(syn::ExprConst { attrs, .. })
        | syn::Expr::While(syn::ExprWhile { attrs, .. })
        | syn::Expr::Loop(syn::ExprLoop { attrs, .. })
        | syn::Expr::Path(syn::ExprPath { attrs, .. })
        | syn::Expr::Field(syn::ExprField { attrs, .. })
        | syn::Expr::Index(syn::ExprIndex { attrs, .. })
        | syn::Expr::Unary(syn::ExprUnary { attrs, .. })
        | syn::Expr::Struct(syn::ExprStruct { attrs, .. })
        | syn::Expr::Tuple(syn::ExprTuple { attrs, .. })
        | syn::Expr::Lit(syn::ExprLit { attrs, .. })
        | syn::Expr::Await(syn::ExprAwait { attrs, .. })
        | syn::Expr::Macro(syn::ExprMacro { attrs, .. }) => attrs,
        syn::Expr::Assign(syn::ExprAssign { left, .. })
        | syn::Expr::Binary(syn::ExprBinary { left, .. })
        | syn::Expr::Cast(syn::ExprCast { expr: left, .. }) => outer_attributes(left),
        _ => &[],
    }
}

/// `cfg!(predicate)`, with a leading `not` as an operator.
pub(super) fn cfg_test(predicate: &str, span: Span) -> Expr {
    let (positive, is_negated) = match predicate.strip_prefix("not(").and_then(|rest| rest.strip_suffix(')')) {
        Some(inner) => (inner, true),
        None => (predicate, false),
    };
    let text = Expr::new(span, ExprKind::Literal(Literal::Text(positive.into())));
    let test = Expr::new(span, ExprKind::Macro { name: "cfg".into(), args: [text].into() });
    if is_negated { Expr::new(span, ExprKind::Unary(UnaryOp::Not, test.into())) } else { test }
}

pub(super) fn under_cfg(predicate: &str, then: Expr, otherwise: Option<Expr>) -> Expr {
    let span = then.span;
    Expr::new(
        span,
        ExprKind::If {
            condition: cfg_test(predicate, span).into(),
            then: then.into(),
            otherwise: otherwise.map(Box::new),
            form: IfForm::CompileTime,
        },
    )
}
