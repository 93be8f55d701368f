//! Where the owner of a buffer is dropped or destroyed, which summaries do not show.

use super::Order;
use crate::analysis::facts::prelude::*;
use crate::analysis::resolve::api::order::ORDER;
use crate::analysis::resolve::is_bare;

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
    /// The same, in the round of a loop before the use.
    FreedInRound,
    /// By the destructor of a C++ copy that shares its memory.
    Copied,
    /// It is a temporary.
    Statement,
    Block,
    Dropped,
    /// By the closure that `map` or the like moves it into.
    Mapped,
    Replaced,
}

pub struct Owner<'o> {
    pub order: &'o Order<'o>,
    pub function: ItemId,
    pub body: &'o Body,
    pub ty: Ty,
}

/// Whether there can be a second owner.
#[derive(Clone, Copy, PartialEq)]
enum Sharing {
    Sole,
    /// In an `Arc` or an `Rc`, which whoever borrows it may clone.
    Counted,
}

impl<'o> Owner<'o> {
    /// Where the value of the call or the literal at `made` is dropped, or that `part` of a tuple. Empty if it may be moved.
    pub fn deaths(&self, made: Span, part: Option<usize>) -> Vec<Death> {
        let is_it = |expr: &Expr| {
            matches!(expr.kind, ExprKind::Call { .. } | ExprKind::Method(_) | ExprKind::Record(_))
                && expr.span.contains(made)
                && expr.span.end == made.end
        };
        let Some(mut path) = paths_to(&self.body.value, &is_it).pop() else {
            return self.deaths_of_declared(made).unwrap_or_default();
        };
        let mut sharing = Sharing::Sole;
        while let [.., parent, child] = path[..]
            && let Some(outer) = passes_on(parent, child)
        {
            sharing = if outer == Sharing::Counted { outer } else { sharing };
            path.pop();
        }
        if let Some(position) = part {
            return self.deaths_in_tuple(&path, position).unwrap_or_default();
        }
        let [.., parent, _] = path[..] else { return Vec::new() };
        let is_temporary = match &parent.kind {
            ExprKind::Let(declaration) => {
                return self.deaths_as(&declaration.pattern, &path, sharing).unwrap_or_default();
            }
            ExprKind::Tuple(parts) if let Some(position) = parts.iter().position(|part| part.span.contains(made)) => {
                let is_bound = matches!(path.iter().nth_back(2), Some(Expr { kind: ExprKind::Let(_), .. }));
                let deaths = is_bound.then(|| self.deaths_in_tuple(&path[..path.len() - 1], position));
                return deaths.flatten().unwrap_or_default();
            }
            _ => {
                let mut users = path.iter().rev().skip(1).map(|outer| &outer.kind);
                // A borrow that is bound to a name keeps its temporary alive.
                match users.find(|user| !matches!(user, ExprKind::Field { .. })) {
                    Some(ExprKind::Unary(UnaryOp::Borrow | UnaryOp::BorrowMut, _)) => {
                        matches!(users.next(), Some(ExprKind::Call { .. } | ExprKind::Method(_)))
                    }
                    _ => matches!(parent.kind, ExprKind::Method(_) | ExprKind::Field { .. }),
                }
            }
        };
        Vec::from_iter(self.at_statement(&path).filter(|_| is_temporary && self.is_lent(&path, self.ty, sharing)))
    }

    /// The same for the local list that the value of the call at `made` is collected in or pushed to.
    pub fn deaths_of_list(&self, made: Span) -> Option<Vec<Death>> {
        let path = paths_to(&self.body.value, &|expr| expr.span.contains(made) && expr.span.end == made.end).pop()?;
        let pushed_to = path.iter().rev().find_map(|outer| match &outer.kind {
            ExprKind::Method(call)
                if let ("push", &ExprKind::Local(list)) = (call.name.as_str(), &call.receiver.kind) =>
            {
                Some(list)
            }
            _ => None,
        });
        let around = path.iter().position(|outer| matches!(outer.kind, ExprKind::Closure(_))).unwrap_or(0);
        let collecting = path[..around].iter().rfind(|outer| matches!(outer.kind, ExprKind::Let(_)));
        let declares_it = |expr: &Expr| match (&expr.kind, pushed_to) {
            (ExprKind::Let(its), Some(list)) => matches!(its.pattern, Pattern::Bind(local) if local == list),
            _ => collecting.is_some_and(|&it| std::ptr::eq(it, expr)),
        };
        self.deaths_of_declared(paths_to(&self.body.value, &declares_it).pop()?.last()?.span)
    }

    /// For the `T x;` or `T x{a, b}` at this span.
    fn deaths_of_declared(&self, declared: Span) -> Option<Vec<Death>> {
        let is_it = |expr: &Expr| expr.span == declared && matches!(expr.kind, ExprKind::Let(_));
        let path = paths_to(&self.body.value, &is_it).pop()?;
        let ExprKind::Let(declaration) = &path.last()?.kind else { return None };
        self.deaths_as(&declaration.pattern, &path, Sharing::Sole)
    }

    /// For the tuple that the `path` ends with.
    fn deaths_in_tuple(&self, path: &[&Expr], position: usize) -> Option<Vec<Death>> {
        match &path.iter().nth_back(1)?.kind {
            ExprKind::Let(declaration)
                if let Pattern::Sequence(parts) = &declaration.pattern
                    && !parts.iter().any(|part| matches!(part, Pattern::Rest)) =>
            {
                self.deaths_as(parts.get(position)?, path, Sharing::Sole)
            }
            ExprKind::Field { name, .. } if name.parse() != Ok(position) => Some(vec![self.at_statement(path)?]),
            _ => None,
        }
    }

    /// For a value that the `declaration` leads to, and gives to a pattern.
    fn deaths_as(&self, pattern: &Pattern, declaration: &[&Expr], sharing: Sharing) -> Option<Vec<Death>> {
        match *pattern {
            Pattern::Any if !self.is_c() => Some(vec![self.at_statement(declaration)?]),
            Pattern::Bind(local) if self.body.local(local).storage == Storage::Plain => {
                self.deaths_of(local, self.scope_of(declaration)?, sharing)
            }
            _ => None,
        }
    }

    /// The same for a parameter that is taken by value.
    pub fn deaths_of_parameter(&self, position: usize) -> Vec<Death> {
        let Some(&Pattern::Bind(local)) = self.body.params.get(position) else { return Vec::new() };
        self.deaths_of(local, &self.body.value, Sharing::Sole).unwrap_or_default()
    }

    /// The death of the old value at the assignment with this span.
    pub fn replacement(&self, assignment: Span) -> Option<Death> {
        let is_it = |expr: &Expr| expr.span == assignment && matches!(expr.kind, ExprKind::Assign { op: None, .. });
        let path = paths_to(&self.body.value, &is_it).pop()?;
        let ExprKind::Assign { target, .. } = &path.last()?.kind else { return None };
        let ExprKind::Field { name, .. } = &target.kind else { return None };
        let is_field = |expr: &Expr| matches!(&expr.kind, ExprKind::Field { name: its, .. } if its == name);
        let is_taken = paths_to(&self.body.value, &is_field).iter().any(|path| takes_contents(path));
        to_end_of_block(&path, End::Replaced).filter(|_| !self.is_c() && !is_taken)
    }

    fn is_c(&self) -> bool {
        self.order.resolver.index.language(self.function) == Language::Cuda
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

    /// The block of the variable whose value the `declaration` leads to.
    fn scope_of<'e>(&self, declaration: &[&'e Expr]) -> Option<&'e Expr> {
        let (block, _) = statement_in(declaration)?;
        // The arms of `#if` and the statements of a macro are lowered as blocks, but are no scopes.
        let around = declaration.windows(2).find(|pair| std::ptr::eq(pair[1], block)).map(|pair| &pair[0].kind);
        let is_lowered =
            matches!(around, Some(ExprKind::If { form: IfForm::CompileTime, .. } | ExprKind::Expansion(_)));
        (!(self.is_c() && is_lowered)).then_some(block)
    }

    /// `None` if the variable may be moved out of its `scope`.
    fn deaths_of(&self, variable: LocalId, scope: &Expr, sharing: Sharing) -> Option<Vec<Death>> {
        let mut deaths = Vec::new();
        for path in paths_to(scope, &|expr| matches!(expr.kind, ExprKind::Local(local) if local == variable)) {
            let [.., parent, child] = path[..] else { return None };
            match &parent.kind {
                _ if path.iter().any(|outer| matches!(outer.kind, ExprKind::Closure(_))) => return None,
                ExprKind::Method(call) if call.name == "push" && self.ty.is_stream() => {
                    return Owner { ty: self.ty.sequence(), ..*self }.deaths_of_list(child.span);
                }
                ExprKind::Method(call) if call.name == "clear" && self.ty.element().is_stream() => {
                    deaths.extend(to_end_of_block(&path, End::Dropped))
                }
                // C++ may copy into the memory that is there.
                ExprKind::Assign { op: None, target, .. } if !self.is_c() && std::ptr::eq(&**target, child) => {
                    deaths.extend(to_end_of_block(&path, End::Replaced))
                }
                _ if parent.as_call().is_some_and(|(callee, _)| callee.name() == "drop") => {
                    deaths.extend(to_end_of_block(&path, End::Dropped))
                }
                ExprKind::Method(call)
                    if std::ptr::eq(&call.receiver, child)
                        && matches!(call.name.as_str(), "map" | "map_or" | "map_or_else" | "and_then")
                        && let Some(ExprKind::Closure(closure)) = call.args.last().map(|last| &last.kind)
                        && let [Pattern::Bind(inner)] = closure.params[..] =>
                {
                    self.deaths_of(inner, &closure.body, sharing)?;
                    deaths.extend(to_end_of_block(&path, End::Mapped))
                }
                // An arm takes it out of its `Option`, and ends with it.
                ExprKind::Match { subject, arms } if std::ptr::eq(&**subject, child) => {
                    let (inner, arm) = arms.iter().find_map(|arm| Some((moved_out_by(&arm.pattern)?, arm)))?;
                    self.deaths_of(inner, &arm.body, sharing)?;
                    deaths.extend(to_end_of_block(&path[..path.len() - 1], End::Mapped))
                }
                // Another variable takes it over, whichever way the function goes.
                ExprKind::Let(declaration)
                    if !self.is_c()
                        && matches!(declaration.pattern, Pattern::Bind(_))
                        && path[..path.len() - 2].iter().all(|outer| matches!(outer.kind, ExprKind::Block { .. })) =>
                {
                    deaths.append(&mut self.deaths_as(&declaration.pattern, &path, sharing)?);
                    return Some(deaths);
                }
                _ if self.is_c() && self.is_shallow_copy(parent, child) => {
                    deaths.extend(to_end_of_block(&path, End::Copied))
                }
                _ if self.is_lent(&path, self.ty, sharing) => {}
                _ => return None,
            }
        }
        let brace = Span { start: scope.span.end.saturating_sub(1), ..scope.span };
        deaths.push(self.rest_after(scope.span, brace, End::Block)?);
        Some(deaths)
    }

    /// Whether the `call` takes the C++ owner by value, and its class leaves copying to the compiler.
    fn is_shallow_copy(&self, call: &Expr, owner: &Expr) -> bool {
        let (resolver, class) = (self.order.resolver, self.ty.definition());
        let (callee, args) = match &call.kind {
            ExprKind::Launch(launch) if let ExprKind::Path(kernel) = &launch.kernel.kind => {
                (&**kernel, &launch.args[..])
            }
            _ if let Some(call) = call.as_call() => call,
            _ => return false,
        };
        let takes_value = |&function: &ItemId| {
            let position = args.iter().position(|arg| std::ptr::eq(arg, owner));
            let param = position.and_then(|position| self.order.project.signature(function)?.params.get(position));
            param.is_some_and(|param| is_bare(&param.ty, &self.ty))
                && !position.is_some_and(|position| self.order.lets_go(function, position))
        };
        let may_copy = |&constructor: &ItemId| {
            let params = self.order.project.signature(constructor).map_or(&[][..], |signature| &signature.params);
            matches!(params, [only] if matches!(only.ty, Type::Reference { .. }))
        };
        let is_plain = |field: &Field| {
            let ty = resolver.field_type(&self.ty, None, &field.name);
            ty.definition().is_none() && !matches!(&field.ty, Type::Named(path) if !path.args.is_empty())
        };
        let callees = resolver.c_visible(callee, self.function, |item| item.function().is_some());
        !callees.is_empty()
            && self.order.is_sure_to_free(&self.ty)
            && callees.iter().all(takes_value)
            // A base or a member may count the copies.
            && class.is_some_and(|class| {
                resolver.lineage(class).count() == 1 && resolver.fields_of(class).iter().all(is_plain)
            })
            && !resolver.constructors(&self.ty, 1, self.function.unit).iter().any(may_copy)
    }

    /// Whether the value that the `path` ends with, which is a `ty`, is left where it is.
    fn is_lent(&self, path: &[&Expr], ty: Ty, sharing: Sharing) -> bool {
        let [.., parent, child] = path[..] else { return false };
        match &parent.kind {
            _ if takes_contents(path) => false,
            ExprKind::Unary(UnaryOp::Borrow | UnaryOp::BorrowMut | UnaryOp::Address, _) => sharing == Sharing::Sole,
            ExprKind::Index { .. } => true,
            ExprKind::Field { name, .. } => {
                let part = self.order.resolver.field_type(&ty, None, name);
                self.is_c()
                    || !self.order.is_owning(&part)
                    || self.is_lent(&path[..path.len() - 1], part, Sharing::Sole)
            }
            ExprKind::Method(call) if std::ptr::eq(&call.receiver, child) => {
                let takes_reference = |&method: &ItemId| {
                    self.order.resolver.hidden_parameters(method) > 0
                        || self
                            .order
                            .resolver
                            .parameter(method, 0)
                            .is_some_and(|own| matches!(own.ty, Type::Reference { .. }))
                };
                let name = call.name.as_str();
                let is_consuming =
                    name.starts_with("into") || ORDER.consuming_calls.has(name) || ORDER.unwrapping_calls.has(name);
                !is_consuming
                    && self
                        .order
                        .resolver
                        .methods(&ty, name, call.args.len(), self.function.unit)
                        .iter()
                        .all(|method| takes_reference(method) && !self.order.lets_go(*method, 0))
            }
            _ => false,
        }
    }
}

/// The `x` of `Some(x)`.
fn moved_out_by(pattern: &Pattern) -> Option<LocalId> {
    let Pattern::Record { path, fields } = pattern else { return None };
    if let ("Some", [(_, Pattern::Bind(inner))]) = (path.name(), &fields[..]) { Some(*inner) } else { None }
}

/// Whether the place that the `path` ends with is emptied or exchanged, as by `mem::swap`.
fn takes_contents(path: &[&Expr]) -> bool {
    let takes = |name: &str| matches!(name, "take" | "replace" | "swap");
    match path {
        [.., call, Expr { kind: ExprKind::Unary(UnaryOp::BorrowMut, _), .. }, _] => {
            call.as_call().is_some_and(|(callee, _)| takes(callee.name()))
        }
        [.., Expr { kind: ExprKind::Method(call), .. }, _] => takes(&call.name),
        _ => false,
    }
}

/// `None` unless `parent` owns what `child` did: it only adds or takes away a wrapper.
fn passes_on(parent: &Expr, child: &Expr) -> Option<Sharing> {
    let is_same = match &parent.kind {
        ExprKind::Try(_) | ExprKind::Expansion(_) => true,
        ExprKind::If { condition: subject, form, .. } => {
            *form != IfForm::CompileTime && !std::ptr::eq(&**subject, child)
        }
        ExprKind::Block { tail, .. } => tail.as_deref().is_some_and(|tail| std::ptr::eq(tail, child)),
        ExprKind::Method(call) => std::ptr::eq(&call.receiver, child) && ORDER.unwrapping_calls.has(call.name.as_str()),
        _ => match parent.as_call().map(|(callee, _)| (callee.qualifier().map(Name::as_str), callee.name()))? {
            (Some("Arc" | "Rc"), "new") => return Some(Sharing::Counted),
            wrapper => matches!(wrapper, (Some("Box"), "new") | (None, "Some")),
        },
    };
    is_same.then_some(Sharing::Sole)
}

fn to_end_of_block(path: &[&Expr], end: End) -> Option<Death> {
    let (block, statement) = statement_in(path)?;
    // Under a condition that has no block of its own, it may not happen.
    let is_sure = path
        .iter()
        .rev()
        .take_while(|inner| !std::ptr::eq(**inner, block))
        .skip(1)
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
