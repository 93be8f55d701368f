//! Where the owner of a buffer is dropped or destroyed, which summaries do not show.

use crate::analysis::facts::prelude::*;
use crate::analysis::resolve::api::order::ORDER;
use crate::analysis::resolve::vocabulary::is_option_method;

/// The end of an owner that is never moved.
#[derive(Clone)]
pub struct Death {
    /// What frees it: its statement, its block's brace, a `drop` or an assignment.
    pub at: Span,
    pub end: End,
    /// The code that runs without it.
    pub after: Span,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    /// By a call of the driver.
    Freed,
    /// It is a temporary.
    Statement,
    Block,
    Dropped,
    Replaced,
}

pub struct Owner<'o> {
    pub resolver: &'o Resolver<'o>,
    pub function: ItemId,
    pub body: &'o Body,
    pub ty: &'o Ty,
}

impl<'o> Owner<'o> {
    /// Where the value of the call at `made` is dropped. Empty if it may be moved.
    pub fn deaths(&self, made: Span) -> Vec<Death> {
        let is_it = |expr: &Expr| {
            matches!(expr.kind, ExprKind::Call { .. } | ExprKind::Method(_))
                && expr.span.contains(made)
                && expr.span.end == made.end
        };
        let Some(mut path) = paths_to(&self.body.value, &is_it).pop() else { return Vec::new() };
        while let [.., parent, child] = path[..]
            && passes_on(parent, child)
        {
            path.pop();
        }
        let [.., parent, child] = path[..] else { return Vec::new() };
        match &parent.kind {
            ExprKind::Let(declaration)
                if let Pattern::Bind(local) = declaration.pattern
                    && self.body.local(local).storage == Storage::Plain =>
            {
                self.deaths_of(local, &path).unwrap_or_default()
            }
            ExprKind::Method(_) | ExprKind::Field { .. } if self.borrows(parent, child) => {
                Vec::from_iter(self.at_statement(&path))
            }
            ExprKind::Unary(UnaryOp::Borrow | UnaryOp::BorrowMut, _)
                if matches!(path[..], [.., Expr { kind: ExprKind::Call { .. } | ExprKind::Method(_), .. }, _, _]) =>
            {
                Vec::from_iter(self.at_statement(&path))
            }
            _ => Vec::new(),
        }
    }

    /// The death of the old value at the assignment with this span.
    pub fn replacement(&self, assignment: Span) -> Option<Death> {
        let is_it = |expr: &Expr| expr.span == assignment && matches!(expr.kind, ExprKind::Assign { op: None, .. });
        to_end_of_block(&paths_to(&self.body.value, &is_it).pop()?, End::Replaced).filter(|_| !self.is_c())
    }

    fn is_c(&self) -> bool {
        self.resolver.index.language(self.function) == Language::Cuda
    }

    fn at_statement(&self, path: &[&Expr]) -> Option<Death> {
        let (_, statement) = statement_in(path).unwrap_or((&self.body.value, &self.body.value));
        self.rest_after(statement.span, statement.span, End::Statement)
    }

    /// `None` for code that a macro has put elsewhere.
    fn rest_after(&self, scope: Span, at: Span, end: End) -> Option<Death> {
        let whole = self.body.value.span;
        whole.contains(scope).then_some(Death { at, end, after: Span { start: scope.end, ..whole } })
    }

    /// `declaration` is the path to the variable's value.
    fn deaths_of(&self, variable: LocalId, declaration: &[&Expr]) -> Option<Vec<Death>> {
        let (block, _) = statement_in(declaration)?;
        // The arms of `#if` and the statements of a macro are lowered as blocks, but are no scopes.
        let around = declaration.windows(2).find(|pair| std::ptr::eq(pair[1], block)).map(|pair| &pair[0].kind);
        if self.is_c()
            && matches!(around, Some(ExprKind::If { form: IfForm::CompileTime, .. } | ExprKind::Expansion(_)))
        {
            return None;
        }
        let brace = Span { start: block.span.end.saturating_sub(1), ..block.span };
        let mut deaths = Vec::new();
        for path in paths_to(block, &|expr| matches!(expr.kind, ExprKind::Local(local) if local == variable)) {
            let [.., parent, child] = path[..] else { return None };
            match &parent.kind {
                _ if path.iter().any(|outer| matches!(outer.kind, ExprKind::Closure(_))) => return None,
                // C++ may copy into the memory that is there.
                ExprKind::Assign { op: None, target, .. } if !self.is_c() && std::ptr::eq(&**target, child) => {
                    deaths.extend(to_end_of_block(&path, End::Replaced))
                }
                _ if parent.as_call().is_some_and(|(callee, _)| callee.name() == "drop") => {
                    deaths.extend(to_end_of_block(&path, End::Dropped))
                }
                _ if self.borrows(parent, child) => {}
                _ => return None,
            }
        }
        deaths.push(self.rest_after(block.span, brace, End::Block)?);
        Some(deaths)
    }

    /// Whether `parent` leaves its operand where it is.
    fn borrows(&self, parent: &Expr, child: &Expr) -> bool {
        match &parent.kind {
            ExprKind::Unary(UnaryOp::Borrow | UnaryOp::BorrowMut | UnaryOp::Address, _)
            | ExprKind::Index { .. }
            | ExprKind::Field { .. } => true,
            ExprKind::Method(call) if std::ptr::eq(&call.receiver, child) => {
                let takes_reference = |&method: &ItemId| {
                    self.resolver.hidden_parameters(method) > 0
                        || self
                            .resolver
                            .parameter(method, 0)
                            .is_some_and(|own| matches!(own.ty, Type::Reference { .. }))
                };
                let is_consuming = call.name.starts_with("into")
                    || ORDER.consuming_calls.has(call.name.as_str())
                    || is_option_method(&call.name);
                !is_consuming
                    && self
                        .resolver
                        .methods(self.ty, &call.name, call.args.len(), self.function.unit)
                        .iter()
                        .all(takes_reference)
            }
            _ => false,
        }
    }
}

/// Whether the value of `parent` is that of `child`, less an error.
fn passes_on(parent: &Expr, child: &Expr) -> bool {
    match &parent.kind {
        ExprKind::Try(_) | ExprKind::Expansion(_) => true,
        ExprKind::Block { tail, .. } => tail.as_deref().is_some_and(|tail| std::ptr::eq(tail, child)),
        ExprKind::Method(call) => {
            std::ptr::eq(&call.receiver, child)
                && matches!(call.name.as_str(), "unwrap" | "expect" | "map_err" | "context" | "with_context" | "w")
        }
        _ => false,
    }
}

fn to_end_of_block(path: &[&Expr], end: End) -> Option<Death> {
    let (block, statement) = statement_in(path)?;
    // Under a condition that has no block of its own, it may not happen.
    let is_sure = path
        .iter()
        .rev()
        .take_while(|inner| !std::ptr::eq(**inner, block))
        .all(|inner| !matches!(inner.kind, ExprKind::If { .. } | ExprKind::Match { .. }));
    (is_sure && block.span.contains(statement.span)).then_some(Death {
        at: statement.span,
        end,
        after: Span { start: statement.span.end, ..block.span },
    })
}

/// The innermost statement on the path, with its block. A block's last expression is part of the statement around it.
fn statement_in<'e>(path: &[&'e Expr]) -> Option<(&'e Expr, &'e Expr)> {
    let is_statement = |pair: &&[&Expr]| {
        matches!(&pair[0].kind, ExprKind::Block { statements, .. }
            if statements.as_ptr_range().contains(&std::ptr::from_ref(pair[1])))
    };
    path.windows(2).rev().find(is_statement).map(|pair| (pair[0], pair[1]))
}
