//! How long a variable or a temporary lives, which summaries do not show.

use crate::analysis::facts::prelude::*;

/// The statement that makes a value.
pub struct Statement<'p> {
    pub body: &'p Body,
    pub statement: &'p Expr,
    /// The innermost block around it.
    block: &'p Expr,
}

impl<'p> Statement<'p> {
    /// A block's last expression is part of the statement that takes its value.
    pub fn of(project: Program<'p>, function: ItemId, span: Span) -> Option<Self> {
        let item = Some(project.item(function)).filter(|item| item.span.contains(span))?;
        let body = item.function()?.body.as_ref()?.get();
        let mut home = Statement { body, statement: &body.value, block: &body.value };
        body.value.walk(&mut |expr| match &expr.kind {
            ExprKind::Block { statements, .. } => {
                if let Some(statement) = statements.iter().find(|statement| statement.span.contains(span)) {
                    (home.statement, home.block) = (statement, expr);
                }
            }
            ExprKind::Closure(closure) if expr.span.contains(span) => {
                (home.statement, home.block) = (&closure.body, &closure.body)
            }
            _ => {}
        });
        Some(home)
    }

    /// The variable that the statement declares.
    pub fn variable(&self) -> Option<LocalId> {
        let ExprKind::Let(declaration) = &self.statement.kind else { return None };
        if let Pattern::Bind(local) = declaration.pattern { Some(local) } else { None }
    }

    /// From the statement to the end of its block, or to where its variable is released.
    pub fn life(&self) -> Span {
        let end = self.release().map_or(self.block.span.end, |release| release.start);
        Span { end: end.max(self.statement.span.end), ..self.statement.span }
    }

    /// Whether something that keeps a value for ever is called during its life.
    pub fn may_leak(&self) -> bool {
        let (life, mut leaks) = (self.life(), false);
        let is_leak = |name: &str| matches!(name, "leak" | "forget" | "into_raw" | "ManuallyDrop");
        self.block.walk(&mut |expr| {
            leaks |= life.contains(expr.span)
                && match &expr.kind {
                    ExprKind::Method(call) => is_leak(&call.name),
                    _ => expr.as_call().is_some_and(|(path, _)| path.segments.iter().any(|segment| is_leak(segment))),
                }
        });
        leaks
    }

    /// Whether `list` is a named constant, or a borrowed array of constants, which Rust keeps for ever.
    pub fn is_static(&self, list: &Value) -> bool {
        let is_constant = |element: &&Value| element.label().is_some() || matches!(element.kind(), Kind::Float);
        let mut is_static = false;
        self.statement.walk(&mut |expr| {
            is_static |= match &expr.kind {
                ExprKind::Path(_) => expr.span == list.span,
                ExprKind::Unary(UnaryOp::Borrow, inner) => {
                    inner.span == list.span
                        && matches!(inner.kind, ExprKind::Array { .. })
                        && list.elements().is_none_or(|all| all.iter().all(is_constant))
                }
                _ => false,
            }
        });
        is_static
    }

    /// The `drop`, `free` or `delete` of the variable, in its own block.
    pub fn release(&self) -> Option<Span> {
        let (variable, ExprKind::Block { statements, .. }) = (self.variable()?, &self.block.kind) else { return None };
        let is_variable = |expr: &Expr| matches!(expr.kind, ExprKind::Local(local) if local == variable);
        let releases = |statement: &&Expr| match (&statement.kind, statement.as_call()) {
            (ExprKind::Delete(target), _) => is_variable(target),
            (_, Some((path, [target]))) => matches!(path.name(), "drop" | "free") && is_variable(target),
            _ => false,
        };
        statements.iter().find(releases).map(|statement| statement.span)
    }
}
