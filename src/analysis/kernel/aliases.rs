//! What a kernel does to memory that is not a pointer parameter, under each name that it and its helpers have for that.

use super::code::{Code, called, descend, plain};
use super::parameters::each_awaited;
use super::{Kernels, ParamEffects, Slot};
use crate::analysis::resolve::Ty;
use crate::model::*;
use rustc_hash::FxHashSet;
use std::sync::Arc;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Subject {
    /// A member of the structs that a parameter points to.
    Member(usize, Name),
    /// What a pointer in a struct parameter points to, with the fields that lead to that pointer.
    Pointee(usize, Vec<Name>),
    /// A `__device__`, `__constant__` or `__managed__` variable.
    Symbol(ItemId),
}

/// A variable of one function that is the subject, points to it or holds it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Alias<'s> {
    function: ItemId,
    root: Root,
    /// The fields that lead from the variable to the subject, or to the pointer.
    path: &'s [Name],
    end: End,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Root {
    Local(LocalId),
    This,
    Symbol(ItemId),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum End {
    Itself,
    /// Or an array.
    Pointer,
    MovedPointer,
}

struct Search<'s, 'p, 'f> {
    kernels: Kernels<'p>,
    code: Code<'p>,
    alias: Alias<'s>,
    found: &'f mut ParamEffects,
    others: Vec<Alias<'s>>,
}

impl Kernels<'_> {
    pub fn effects_on(&self, kernel: ItemId, subject: &Subject) -> Arc<ParamEffects> {
        self.tables.effects_on.get((kernel, subject.clone()), || {
            let (mut found, mut pending, mut seen) =
                (ParamEffects::default(), self.first_aliases(kernel, subject), FxHashSet::default());
            while let Some(alias) = pending.pop() {
                let Some(code) = seen.insert(alias).then(|| self.code(alias.function)).flatten() else { continue };
                let mut search = Search { kernels: *self, code, alias, found: &mut found, others: Vec::new() };
                search.visit(code.root);
                pending.append(&mut search.others);
            }
            Arc::new(found)
        })
    }

    /// The variables in device memory that the kernel or its helpers name, less pointers, constants and the flags that
    /// it waits for.
    pub fn symbols(&self, kernel: ItemId) -> Arc<[ItemId]> {
        self.tables.symbols.get(kernel, || {
            let (mut all, mut flags) = (Vec::new(), Vec::new());
            for code in self.code_behind(kernel).into_iter().filter_map(|function| self.code(function)) {
                code.root.walk(&mut |expr| all.extend(self.symbol(expr, code)));
                each_awaited(code, &mut |expr| flags.extend(self.symbol(expr, code)));
            }
            all.retain(|symbol| !flags.contains(symbol));
            all.sort_unstable();
            all.dedup();
            all.into()
        })
    }

    fn symbol(&self, expr: &Expr, code: Code) -> Option<ItemId> {
        let ExprKind::Path(path) = &expr.kind else { return None };
        let is_variable = |item: &Item| matches!(item.kind, ItemKind::Constant(_));
        let id = *self.resolver.c_visible(path, code.id, is_variable).first()?;
        let is_symbol = |variable: &Constant| {
            variable.storage.is_symbol() && variable.mutable && !matches!(variable.ty, Type::Pointer { .. })
        };
        self.project.constant(id).is_some_and(is_symbol).then_some(id)
    }

    fn first_aliases<'s>(&self, kernel: ItemId, subject: &'s Subject) -> Vec<Alias<'s>> {
        let end_of = |is_array| if is_array { End::Pointer } else { End::Itself };
        let (param, path, end) = match subject {
            Subject::Pointee(param, path) => (*param, &path[..], End::Pointer),
            Subject::Member(param, name) => {
                let whole = self.resolver.parameter(kernel, *param).map(|it| self.resolver.parameter_type(kernel, it));
                let ty = self.resolver.field_type(&whole.unwrap_or_default().element(), None, name);
                (*param, std::slice::from_ref(name), end_of(matches!(ty, Ty::Sequence(..))))
            }
            &Subject::Symbol(id) => {
                let end = end_of(self.project.constant(id).is_some_and(|it| matches!(it.ty, Type::Array { .. })));
                let in_each = |function| Alias { function, root: Root::Symbol(id), path: &[], end };
                return self.code_behind(kernel).into_iter().map(in_each).collect();
            }
        };
        Vec::from_iter(self.parameter(kernel, param).map(|(_, id)| Alias {
            function: kernel,
            root: Root::Local(id),
            path,
            end,
        }))
    }
}

impl<'s, 'p> Search<'s, 'p, '_> {
    fn visit(&mut self, expr: &'p Expr) {
        descend(expr, &mut |expr| {
            match &expr.kind {
                ExprKind::Assign { op, target, value } if let Some(slot) = self.slot(target) => {
                    // A part of a lone struct says nothing of its other parts.
                    if self.alias.end != End::Itself || self.is_whole(target) {
                        if op.is_some() { &mut self.found.accumulates } else { &mut self.found.writes }.insert(slot);
                    }
                    self.visit(value);
                }
                ExprKind::Assign { target, value, .. } if self.is_whole(target) => self.visit(value),
                ExprKind::Assign { op: None, target, value }
                    if let ExprKind::Local(local) = plain(target).kind
                        && self.binds(self.code, local, value) => {}
                ExprKind::Let(declaration)
                    if let (Pattern::Bind(local), Some(value)) = (&declaration.pattern, &declaration.value)
                        && self.binds(self.code, *local, value) => {}
                _ if let Some(slot) = self.slot(expr) => _ = self.found.reads.insert(slot),
                _ if self.handed(expr).is_some() => self.found.escapes = true,
                // Another member.
                ExprKind::Field { base, .. } if self.depth(container(base)).is_some() => {}
                ExprKind::Call { args, .. } => self.call(expr, None, args),
                ExprKind::Method(call) => self.call(expr, Some(&call.receiver), &call.args),
                _ => return true,
            }
            false
        });
    }

    fn call(&mut self, call: &'p Expr, receiver: Option<&'p Expr>, args: &'p [Expr]) {
        let kernels = self.kernels;
        let callees = std::cell::LazyCell::new({
            let code = self.code;
            move || Vec::from_iter(kernels.callees(call, code).into_iter().filter_map(|id| kernels.code(id)))
        });
        let this = match receiver {
            Some(receiver) => self.handed(receiver).map(|(path, _)| path).filter(|path| !path.is_empty()),
            None => Some(self.alias.path).filter(|_| self.alias.root == Root::This),
        };
        match this {
            Some(path) => {
                let methods = callees.iter().filter(|callee| callee.item.owner.is_some());
                self.others.extend(methods.map(|it| Alias { function: it.id, root: Root::This, path, ..self.alias }));
                self.found.escapes |= receiver.is_some() && callees.is_empty();
            }
            None => receiver.into_iter().for_each(|receiver| self.visit(receiver)),
        }
        let name = called(call).map_or("", |(name, _)| name);
        for (position, arg) in args.iter().enumerate() {
            match self.pointer(arg) {
                Some(slot) if position == 0 && name.starts_with("atomic") => _ = self.found.accumulates.insert(slot),
                Some(slot) if name.starts_with("__ld") => _ = self.found.reads.insert(slot),
                _ => {
                    let mut is_followed = false;
                    for &callee in if self.handed(arg).is_some() { &callees[..] } else { &[] } {
                        if let Some(&Pattern::Bind(param)) = callee.body.params.get(position) {
                            is_followed |= self.binds(callee, param, arg);
                        }
                    }
                    if !is_followed {
                        self.visit(arg);
                    }
                }
            }
        }
    }

    /// Whether the variable becomes an alias by getting `value`.
    fn binds(&mut self, within: Code, local: LocalId, value: &Expr) -> bool {
        let Some((path, end)) = self.handed(value) else { return false };
        let may_point = !matches!(within.body.local(local).ty, Type::Scalar(_));
        self.others.extend(may_point.then_some(Alias { function: within.id, root: Root::Local(local), path, end }));
        may_point
    }

    /// The rest of the way to the subject, if `value` holds it or points to it.
    fn handed(&self, value: &Expr) -> Option<(&'s [Name], End)> {
        if let Some(slot) = self.pointer(value) {
            return Some((&[], if slot == Slot::Constant(0) { End::Pointer } else { End::MovedPointer }));
        }
        let holder = match &plain(value).kind {
            ExprKind::Unary(UnaryOp::Address | UnaryOp::Deref, inner) => inner,
            _ => value,
        };
        let rest = self.alias.path.get(self.depth(holder)?..).filter(|rest| !rest.is_empty())?;
        Some((rest, self.alias.end))
    }

    /// The element of the subject that `value` points to.
    fn pointer(&self, value: &Expr) -> Option<Slot> {
        match &plain(value).kind {
            ExprKind::Cast { value, .. } => self.pointer(value),
            ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, base, _) => self.pointer(base).map(|_| Slot::Anywhere),
            ExprKind::Unary(UnaryOp::Address, place) => self.slot(place),
            _ => match self.alias.end {
                End::Itself => None,
                End::Pointer => self.is_whole(value).then_some(Slot::Constant(0)),
                End::MovedPointer => self.is_whole(value).then_some(Slot::Anywhere),
            },
        }
    }

    /// The element of the subject that the place is, or is a member of.
    fn slot(&self, place: &Expr) -> Option<Slot> {
        match &plain(place).kind {
            _ if self.is_whole(place) => (self.alias.end == End::Itself).then_some(Slot::Anywhere),
            ExprKind::Field { base, .. } => self.slot(base).or_else(|| self.pointer(base)),
            ExprKind::Unary(UnaryOp::Deref, pointer) => self.pointer(pointer),
            // A row of an array. A member in between may be a pointer to elsewhere.
            ExprKind::Index { base, .. } if matches!(plain(base).kind, ExprKind::Index { .. }) => {
                self.slot(base).map(|_| Slot::Anywhere)
            }
            ExprKind::Index { base, index } => Some(match self.pointer(base)? {
                Slot::Constant(0) if let Some(at) = self.kernels.resolver.c_constant(index, self.code.id) => {
                    at.try_into().map_or(Slot::Anywhere, Slot::Constant)
                }
                _ => Slot::Anywhere,
            }),
            _ => None,
        }
    }

    fn is_whole(&self, expr: &Expr) -> bool {
        self.depth(expr) == Some(self.alias.path.len())
    }

    /// How many fields of the alias's path `expr` has taken.
    fn depth(&self, expr: &Expr) -> Option<usize> {
        let (expr, path) = (plain(expr), self.alias.path);
        let after = |depth: usize, name: &str| (path.get(depth)? == name).then_some(depth + 1);
        match (&expr.kind, self.alias.root) {
            (ExprKind::Field { base, name }, _) => after(self.depth(container(base))?, name),
            (ExprKind::Local(id), Root::Local(root)) => (*id == root).then_some(0),
            (ExprKind::Path(own), Root::This) if own.name() == "this" => Some(0),
            (ExprKind::Path(own), Root::This) => after(0, own.name()),
            (ExprKind::Path(own), Root::Symbol(id)) if self.kernels.project.declaration(id).name == own.name() => {
                (self.kernels.symbol(expr, self.code) == Some(id)).then_some(0)
            }
            _ => None,
        }
    }
}

/// What is indexed or dereferenced.
fn container(place: &Expr) -> &Expr {
    match &plain(place).kind {
        ExprKind::Index { base, .. } | ExprKind::Unary(UnaryOp::Deref, base) => container(base),
        _ => plain(place),
    }
}
