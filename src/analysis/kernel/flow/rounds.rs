//! The loops that are written so that all threads of a block agree.

use super::value::Value;
use crate::analysis::kernel::code::{Code, called, descend, plain, same_expression};
use crate::model::*;

/// Whether a counter that starts at the thread's index gets to `end` in as many rounds for every thread.
pub fn is_even(code: Code, (end, bound): (&Expr, Value), step: Option<&Expr>) -> bool {
    if bound.fixed && bound.as_constant().is_none_or(|bound| bound % 32 == 0) {
        return true;
    }
    let written = [Some(end), initial_value(code, end)];
    let mut written = written.into_iter().flatten();
    match bound.varies {
        // The end moves with the thread, as the start does.
        true => bound.is_thread_index() && !bound.loaded && written.next_back().is_some_and(is_sum),
        false => written.any(|size| is_rounded(size) || step.is_some_and(|step| is_multiple(size, step))),
    }
}

/// What moves the counter of a `while`.
pub fn last_statement(body: &Expr) -> Option<&Expr> {
    let ExprKind::Block { statements, tail } = &body.kind else { return None };
    tail.as_deref().or(statements.last())
}

/// Whether the loop is a butterfly over the variable, which leaves the lanes with one value.
pub fn exchanged(body: &Expr, variable: LocalId) -> bool {
    let is_it = |arg: &Expr| matches!(plain(arg).kind, ExprKind::Local(id) if id == variable);
    let mut is_found = false;
    body.walk(&mut |expr| {
        is_found |= called(expr).is_some_and(|(name, args)| {
            has_any_of(name, "shfl shuffle") && has_any_of(name, "xor") && args.iter().any(is_it)
        })
    });
    is_found
}

fn initial_value<'p>(code: Code<'p>, variable: &Expr) -> Option<&'p Expr> {
    let ExprKind::Local(variable) = plain(variable).kind else { return None };
    // A parameter has none.
    code.root.span.contains(code.body.local(variable).span).then_some(())?;
    let mut found = None;
    descend(code.root, &mut |expr| {
        if let ExprKind::Let(declaration) = &expr.kind
            && matches!(declaration.pattern, Pattern::Bind(id) if id == variable)
        {
            found = declaration.value.as_ref();
        }
        found.is_none()
    });
    found
}

/// `count * width + thread`, with no `min` or choice to cut it short.
fn is_sum(end: &Expr) -> bool {
    let mut is_cut = false;
    end.walk(&mut |part| is_cut |= called(part).is_some() || matches!(part.kind, ExprKind::If { .. }));
    !is_cut && matches!(plain(end).kind, ExprKind::Binary(BinaryOp::Add, ..))
}

/// `n - n % size`, `n - (n & mask)`, `n & ~mask`, or what a helper such as `round_down(n, size)` gives.
fn is_rounded(size: &Expr) -> bool {
    match &plain(size).kind {
        _ if let Some((name, [_, ..])) = called(plain(size)) => {
            has_any_of(name, "align multiple") || has_any_of(name, "round") && has_any_of(name, "up down")
        }
        ExprKind::Binary(BinaryOp::Sub, whole, rest) => matches!(&plain(rest).kind,
            ExprKind::Binary(BinaryOp::Rem | BinaryOp::BitAnd, same, _) if same_expression(whole, same)),
        ExprKind::Binary(BinaryOp::BitAnd, _, mask) => {
            matches!(plain(mask).kind, ExprKind::Unary(UnaryOp::Complement | UnaryOp::Not, _))
        }
        _ => false,
    }
}

/// Whether the size is written as a product with what `step` adds.
fn is_multiple(size: &Expr, step: &Expr) -> bool {
    let ExprKind::Assign { op: Some(BinaryOp::Add), value: stride, .. } = &plain(step).kind else { return false };
    let own = factors(size);
    factors(stride).into_iter().all(|factor| own.iter().any(|its| same_expression(its, factor)))
}

fn factors(product: &Expr) -> Vec<&Expr> {
    let mut all = Vec::new();
    descend(product, &mut |part| {
        let is_inner = matches!(part.kind, ExprKind::Binary(BinaryOp::Mul, ..) | ExprKind::Expansion(_));
        all.extend((!is_inner).then_some(part));
        is_inner
    });
    all
}
