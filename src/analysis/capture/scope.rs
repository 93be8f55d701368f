//! How long a variable or a temporary lives, which traces do not show.

use crate::analysis::Analysis;
use crate::model::*;

/// The statement that makes a value.
pub struct Home<'p> {
    pub body: &'p Body,
    pub statement: &'p Expr,
    /// The innermost block around it.
    block: &'p Expr,
}

impl<'p> Home<'p> {
    /// A block's last expression is part of the statement that takes its value.
    pub fn of(analysis: &Analysis<'p>, function: ItemId, span: Span) -> Option<Self> {
        let item = Some(analysis.project.item(function)).filter(|item| item.span.contains(span))?;
        let body = item.function()?.body.as_ref()?.get();
        let mut home = Home { body, statement: &body.value, block: &body.value };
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
