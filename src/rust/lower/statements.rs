//! Blocks and statements, and recovery from those that do not parse.

use super::{Lowerer, stream};
use crate::model::*;
use crate::rust::attributes::{Attributes, is_stub};
use crate::rust::lexer::link;
use crate::rust::repair::broken_statements;
use crate::rust::token::Kind;
use std::ops::Range;

impl Lowerer {
    pub(super) fn block(&mut self, block: &syn::Block) -> Expr {
        let span = self.group(&block.brace_token.span);
        self.scoped(|lowerer| lowerer.statements(&block.stmts, span))
    }

    /// The block that opens at `brace`, less the statements that do not parse.
    pub(super) fn recovering_block(&mut self, brace: usize) -> Expr {
        const ATTEMPTS: usize = 8;
        let mut inside = self.tokens.inside(brace);
        let span = self.tokens.span(brace).to(self.tokens.span(inside.end));
        while self.tokens.is(inside.start, b'#') && self.tokens.is(inside.start + 1, b'!') {
            inside.start = self.tokens.after(inside.start + 2).min(inside.end);
        }
        for attempt in 0..ATTEMPTS {
            let failed_at = match self.parse_with(syn::Block::parse_within, inside.clone()) {
                Ok(statements) => return self.statements(&statements, span),
                Err(_) if self.flaw.as_ref().is_some_and(|flaw| flaw.kind == FlawKind::Nesting) => break,
                Err(at) => at,
            };
            let mut broken = if attempt == 0 { broken_statements(&self.tokens, inside.clone()) } else { Vec::new() };
            let first = broken.first().map_or(failed_at, |first| first.start);
            self.note(Flaw { span: self.tokens.span(first), kind: FlawKind::Syntax });
            if broken.is_empty() {
                broken.push(self.statement_around(failed_at, inside.clone()));
            }
            let kept = inside.clone().filter(|at| !broken.iter().any(|range| range.contains(at)));
            let mut kept: Vec<_> = kept.map(|at| self.tokens.list[at]).collect();
            if link(&mut kept) {
                inside = self.append(kept);
            }
        }
        Expr::new(span, ExprKind::default())
    }

    /// The innermost statement at `at`, going by semicolons and braces alone.
    fn statement_around(&self, at: usize, block: Range<usize>) -> Range<usize> {
        let tokens = &self.tokens;
        let inner = (block.start..at).rev().find(|&opener| tokens.opens(opener, b'{') && tokens.after(opener) > at + 1);
        let block = inner.map_or(block, |opener| tokens.inside(opener));
        let is_end = |&next: &usize| {
            tokens.is(next, b';')
                || tokens.opens(next, b'{') && !matches!(tokens.kind(tokens.after(next)), Some(Kind::Punct(_)))
        };
        let ends: Vec<_> = tokens.level(block.clone()).filter(is_end).map(|end| tokens.after(end)).collect();
        let next = ends.partition_point(|&end| end <= at.min(block.end.saturating_sub(1)));
        next.checked_sub(1).map_or(block.start, |previous| ends[previous])..ends.get(next).map_or(block.end, |&end| end)
    }

    pub(super) fn append(&mut self, more: Vec<crate::rust::token::Token>) -> Range<usize> {
        let start = self.tokens.list.len();
        self.tokens.list.extend(more);
        start..self.tokens.list.len()
    }

    /// Declares into the current scope, as the statements of a macro do.
    pub(super) fn statements(&mut self, all: &[syn::Stmt], span: Span) -> Expr {
        let mut lowered = Vec::with_capacity(all.len());
        for statement in all {
            let (expr, attributes, has_value) = match statement {
                syn::Stmt::Local(local) => (self.declaration(local), &local.attrs[..], false),
                syn::Stmt::Expr(expr, semicolon) => (self.expr(expr), outer_attributes(expr), semicolon.is_none()),
                syn::Stmt::Macro(call) => (self.invocation(&call.mac), &call.attrs[..], call.semi_token.is_none()),
                syn::Stmt::Item(_) => continue,
            };
            lowered.push((expr, self.cfg(attributes), has_value));
        }
        // Alternatives under `cfg` at the end of a block are all its value.
        let mut tail: Option<Expr> = None;
        while let Some((expr, condition, _)) =
            lowered.pop_if(|(_, condition, has_value)| *has_value && (tail.is_none() || condition.is_some()))
        {
            let Some(condition) = condition else {
                tail = Some(expr);
                break;
            };
            tail = Some(under_cfg(&condition, expr, tail));
        }
        let statements = lowered.into_iter().map(|(expr, condition, _)| match condition {
            Some(condition) => under_cfg(&condition, expr, None),
            None => expr,
        });
        Expr::new(span, ExprKind::Block { statements: statements.collect(), tail: tail.map(Box::new) })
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
    let test = Expr::new(span, ExprKind::Macro { name: "cfg".into(), args: vec![text] });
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
            compile_time: true,
        },
    )
}
