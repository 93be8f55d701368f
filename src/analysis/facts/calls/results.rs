//! What the code around a call does with its `Result` or its status.

use crate::analysis::facts::prelude::*;

pub fn is_call_at(expr: &Expr, span: Span) -> bool {
    matches!(expr.kind, ExprKind::Call { .. } | ExprKind::Method(_) | ExprKind::Launch(_))
        && expr.span.contains(span)
        && expr.span.end == span.end
}

/// Whether the value of the last expression on the path is dropped unread.
pub fn is_discarded(path: &[&Expr], body: &Body) -> bool {
    for pair in path.windows(2).rev() {
        let is_child = |expr: &Expr| std::ptr::eq(expr, pair[1]);
        match &pair[0].kind {
            ExprKind::Block { tail, .. } if !tail.as_deref().is_some_and(is_child) => return true,
            ExprKind::Block { .. } | ExprKind::Expansion(_) | ExprKind::Cast { .. } => {}
            ExprKind::If { condition: subject, .. } | ExprKind::Match { subject, .. } if !is_child(subject) => {}
            ExprKind::Method(call)
                if is_child(&call.receiver)
                    && matches!(
                        call.name.as_str(),
                        "ok" | "map" | "w" | "context" | "unwrap_or_default" | "is_ok" | "is_err"
                    ) => {}
            ExprKind::Method(call)
                if is_child(&call.receiver) && call.name == "map_err" && !call.args.iter().any(may_show) => {}
            ExprKind::Loop(repeat) => return is_child(&repeat.body),
            // `_ = ..`
            ExprKind::Assign { op: None, target, .. } => {
                return matches!(&target.kind, ExprKind::Other(parts) if parts.is_empty());
            }
            ExprKind::Let(declaration) => {
                return match declaration.pattern {
                    Pattern::Bind(local) => is_never_read(body, local),
                    ref other => matches!(other, Pattern::Any),
                };
            }
            _ => return pair[0].as_call().is_some_and(|(callee, _)| callee.name() == "drop"),
        }
    }
    false
}

/// Whether the code may do more with an error than convert it.
fn may_show(code: &Expr) -> bool {
    let shows = |part: &Expr| match &part.kind {
        ExprKind::Macro { name, .. } => name != "anyhow",
        ExprKind::Assign { .. } => true,
        _ => part.called_name().is_some_and(|name| !matches!(name, "to_string" | "into" | "from")),
    };
    !paths_to(code, &shows).is_empty()
}

/// Whether the error of the last expression on the path leaves its function.
pub fn is_returned(path: &[&Expr]) -> bool {
    for pair in path.windows(2).rev() {
        let is_child = |expr: &Expr| std::ptr::eq(expr, pair[1]);
        match &pair[0].kind {
            ExprKind::Try(_) | ExprKind::Return(_) => return true,
            ExprKind::Block { tail, .. } if tail.as_deref().is_some_and(is_child) => {}
            ExprKind::Expansion(_) => {}
            ExprKind::If { condition: subject, .. } | ExprKind::Match { subject, .. } if !is_child(subject) => {}
            ExprKind::Method(call)
                if is_child(&call.receiver)
                    && matches!(call.name.as_str(), "map" | "map_err" | "w" | "context" | "with_context") => {}
            _ => return false,
        }
    }
    true
}

/// A library's macro may read it in a syntax of its own, unless its name says that it is unused.
fn is_never_read(body: &Body, variable: LocalId) -> bool {
    let declared = body.local(variable);
    let may_read = |expr: &Expr| match &expr.kind {
        ExprKind::Local(local) => *local == variable,
        ExprKind::Macro { args, .. } => {
            !declared.name.starts_with('_')
                && expr.span.start > declared.span.start
                && !args.iter().any(|arg| matches!(arg.kind, ExprKind::Format(_)))
        }
        _ => false,
    };
    paths_to(&body.value, &may_read).is_empty()
}
