//! Questions about how a function is written, which its summary does not answer.

use crate::analysis::facts::prelude::*;

/// For each expression that `is_wanted`, all from `root` down to it.
pub fn paths_to<'e>(root: &'e Expr, is_wanted: &dyn Fn(&Expr) -> bool) -> Vec<Vec<&'e Expr>> {
    fn descend<'e>(
        expr: &'e Expr,
        is_wanted: &dyn Fn(&Expr) -> bool,
        path: &mut Vec<&'e Expr>,
        found: &mut Vec<Vec<&'e Expr>>,
    ) {
        path.push(expr);
        found.extend(is_wanted(expr).then(|| path.clone()));
        expr.each_child(&mut |child| descend(child, is_wanted, path, found));
        path.pop();
    }
    let mut found = Vec::new();
    descend(root, is_wanted, &mut Vec::new(), &mut found);
    found
}

/// For a sentence: the parameter, field or variable of `function` that holds the value, else the code that makes it.
pub fn name_of_value(project: Program, value: &Value, function: ItemId) -> String {
    let made = value.made_at();
    match value.kind() {
        Kind::Param { function, .. } => {
            let mut params = project.signature(*function).into_iter().flat_map(|signature| &signature.params);
            params.find(|param| param.span == made).map_or("this".into(), |param| param.name.to_string())
        }
        Kind::Item(id) => project.declaration(*id).name.to_string(),
        Kind::Field { name, .. } if !name.starts_with(|first: char| first.is_ascii_digit()) => {
            variable_given(project, made, function).unwrap_or_else(|| name.to_string())
        }
        // A part of a tuple that a parameter's pattern or a `let` takes apart has the name that it is used by.
        Kind::Field { base, .. } if base.is_param() && value.span != made => project.sources.excerpt(value.span),
        Kind::Field { base, name, .. } if matches!(base.ty, Ty::Tuple(_)) && base.callee().is_some() => {
            let bound =
                name.parse().ok().and_then(|position| variable_in_pattern(project, base.span, position, function));
            bound.unwrap_or_else(|| format!("{}.{name}", name_of_value(project, base, function)))
        }
        _ => [made, value.span].into_iter().find_map(|span| variable_given(project, span, function)).unwrap_or_else(
            || {
                let is_macro = project.body(function).is_some_and(|body| body.macro_at(value.span).is_some());
                project.sources.excerpt(if is_macro { value.span } else { made })
            },
        ),
    }
}

/// The variable at this position of the pattern that takes apart the tuple at `span`.
fn variable_in_pattern(project: Program, span: Span, position: usize, function: ItemId) -> Option<String> {
    let body = project.body(function)?;
    let path =
        paths_to(&body.value, &|expr| matches!(expr.kind, ExprKind::Let(_)) && expr.span.contains(span)).pop()?;
    let ExprKind::Let(declaration) = &path.last()?.kind else { return None };
    let Pattern::Sequence(parts) = &declaration.pattern else { return None };
    if let Pattern::Bind(local) = parts.get(position)? { Some(body.local(*local).name.to_string()) } else { None }
}

/// The variable that is declared with the value of the expression at `span`, or that the call there fills.
fn variable_given(project: Program, span: Span, function: ItemId) -> Option<String> {
    let body = project.body(function)?;
    let is_it = |expr: &Expr| {
        expr.span == span
            || matches!(expr.kind, ExprKind::Method(_)) && expr.span.contains(span) && expr.span.end == span.end
    };
    let mut paths = paths_to(&body.value, &is_it);
    let path = paths.pop()?;
    // `T x(a)`, alone in its statement.
    if let (ExprKind::Let(declaration), []) = (&path.last()?.kind, &paths[..])
        && let Pattern::Bind(local) = declaration.pattern
    {
        return Some(body.local(local).name.to_string());
    }
    let filled = path.last()?.as_call().and_then(|(callee, args)| {
        let mut first = args.first()?;
        while let ExprKind::Cast { value, .. } = &first.kind {
            first = value;
        }
        match &first.kind {
            ExprKind::Unary(UnaryOp::Address | UnaryOp::BorrowMut, target) => {
                Some(project.sources.excerpt(target.span))
            }
            _ => NAMES.pinning_calls.has(callee.name()).then(|| project.sources.excerpt(first.span)),
        }
    });
    filled.or_else(|| {
        let is_plain = |outer: &&&Expr| match &outer.kind {
            ExprKind::Method(call) => crate::analysis::resolve::vocabulary::is_option_method(&call.name),
            kind => matches!(
                kind,
                ExprKind::Try(_)
                    | ExprKind::Cast { .. }
                    | ExprKind::Expansion(_)
                    | ExprKind::Block { tail: Some(_), .. }
            ),
        };
        let mut users = path.iter().rev().skip(1).filter(|outer| !is_plain(outer)).map(|outer| &outer.kind);
        let pattern = match (users.next()?, users.next()) {
            (ExprKind::Let(declaration), _) => &declaration.pattern,
            (ExprKind::Tuple(parts), Some(ExprKind::Let(declaration)))
                if let Pattern::Sequence(names) = &declaration.pattern =>
            {
                names.get(parts.iter().position(|part| part.span.contains(span))?)?
            }
            _ => return None,
        };
        if let Pattern::Bind(local) = pattern { Some(body.local(*local).name.to_string()) } else { None }
    })
}
