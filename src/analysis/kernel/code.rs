//! Which code runs on the device, and how to visit it without parsing the rest.

use super::Kernels;
use crate::analysis::memo::{Memo, in_parallel};
use crate::model::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// What one search has found in each function.
pub type Searched<T> = Memo<ItemId, Arc<[T]>>;

/// A function's body, or a device lambda inside a host function.
#[derive(Clone, Copy)]
pub struct Code<'p> {
    pub id: ItemId,
    pub item: &'p Item,
    pub function: &'p Function,
    pub language: Language,
    pub body: &'p Body,
    pub root: &'p Expr,
}

impl Code<'_> {
    pub fn is_lambda(self) -> bool {
        !std::ptr::eq(self.root, &self.body.value)
    }

    /// Whether the body is spelled in a macro's definition.
    pub fn is_macro_made(self) -> bool {
        !self.item.span.contains(self.body.value.span)
    }
}

/// Words that a body must use for a search of it to find anything.
pub struct Cues(FxHashSet<Mention>);

impl Cues {
    pub fn of<'w>(words: impl IntoIterator<Item = &'w str>) -> Self {
        Cues(words.into_iter().flat_map(|word| [Mention::call(word), Mention::method(word)]).collect())
    }

    pub fn seen_in(&self, function: &Function) -> bool {
        function.mentions.iter().any(|mention| self.0.contains(mention))
    }
}

impl<'p> Kernels<'p> {
    /// The whole body of a function, which this parses.
    pub fn code(&self, id: ItemId) -> Option<Code<'p>> {
        let item = self.project.item(id);
        let function = item.function()?;
        let body = function.body.as_ref()?.get();
        Some(Code { id, item, function, language: self.project.language(id.unit), body, root: &body.value })
    }

    /// Searches, in parallel, each function of the `units` that is `promising`.
    pub fn search_functions<T: Send>(
        &self,
        units: impl Iterator<Item = UnitId>,
        promising: impl Fn(ItemId, &Function) -> bool,
        search: impl Fn(Code<'p>) -> Vec<T> + Sync,
    ) -> Vec<T> {
        in_parallel(&self.functions(units, promising), |&id| self.code(id).map(&search).unwrap_or_default())
    }

    /// Searches device code. C that is not `promising` stays unparsed.
    pub(super) fn search_device_code<T: Clone + Send + Sync>(
        &self,
        table: &Searched<T>,
        promising: impl Fn(ItemId, &Function) -> bool,
        search: impl Fn(Code<'p>) -> Vec<T> + Sync,
    ) -> Vec<T> {
        let functions = self.device_functions(promising);
        let searched = |id| self.code(id).into_iter().flat_map(device_parts).flat_map(&search).collect();
        in_parallel(&functions, |&id| table.get(id, || searched(id)).to_vec())
    }

    /// Those that hold device code, in order.
    pub(super) fn device_functions(&self, promising: impl Fn(ItemId, &Function) -> bool) -> Vec<ItemId> {
        let is_wanted = |id: ItemId, function: &Function| {
            (runs_on_device(function) || function.mentions(Mention::call("__device__"))) && promising(id, function)
        };
        let mut functions = self.functions(self.project.units_in(Language::Cuda), is_wanted);
        functions.extend(self.rust_device_code().iter());
        functions.sort_unstable();
        functions
    }

    fn functions(
        &self,
        units: impl Iterator<Item = UnitId>,
        wanted: impl Fn(ItemId, &Function) -> bool,
    ) -> Vec<ItemId> {
        let items = units.flat_map(|unit| self.project.items_of(unit));
        let defined = items.filter(|(id, item)| item.function().is_some_and(|it| it.body.is_some() && wanted(*id, it)));
        defined.map(|(id, _)| id).collect()
    }

    /// A file's own unit, and those of the CUDA strings in it.
    pub(super) fn units_of(&self, file: FileId) -> Vec<UnitId> {
        let all = self.tables.units_by_file.get(|| {
            let mut all: FxHashMap<_, Vec<_>> = FxHashMap::default();
            for (file, unit) in self.project.unit_ids().filter_map(|unit| Some((self.project.file(unit)?.id, unit))) {
                all.entry(file).or_default().push(unit);
            }
            all
        });
        all.get(&file).cloned().unwrap_or_default()
    }

    /// Rust's marked functions and all that they call.
    fn rust_device_code(&self) -> Arc<FxHashSet<ItemId>> {
        self.tables.rust_device_code.get(|| {
            let items = self.project.units_in(Language::Rust).flat_map(|unit| self.project.declarations_of(unit));
            let marked = items.filter(|(_, item)| item.function().is_some_and(runs_on_device));
            let mut pending: Vec<_> = marked.map(|(id, _)| id).collect();
            let mut reached: FxHashSet<_> = pending.iter().copied().collect();
            while let Some(id) = pending.pop() {
                let Some(code) = self.code(id) else { continue };
                code.root.walk(&mut |expr| {
                    pending.extend(self.callees(expr, code).into_iter().filter(|&callee| reached.insert(callee)));
                });
            }
            reached
        })
    }
}

pub fn runs_on_device(function: &Function) -> bool {
    matches!(function.role, Role::Kernel | Role::Device | Role::HostAndDevice)
}

fn device_parts(code: Code) -> Vec<Code> {
    if code.language == Language::Rust || runs_on_device(code.function) {
        return vec![code];
    }
    let mut lambdas = Vec::new();
    descend(code.root, &mut |expr| match &expr.kind {
        ExprKind::Closure(closure) if closure.device => {
            lambdas.push(Code { root: &closure.body, ..code });
            false
        }
        _ => true,
    });
    lambdas
}

/// Like [`Expr::walk`], but goes inside an expression only if `visit` says so.
pub fn descend<'e>(expr: &'e Expr, visit: &mut impl FnMut(&'e Expr) -> bool) {
    if visit(expr) {
        expr.each_child(&mut |child| descend(child, visit));
    }
}

/// `expr` without the macro expansions around it.
pub fn plain(mut expr: &Expr) -> &Expr {
    while let ExprKind::Expansion(inner) = &expr.kind {
        expr = inner;
    }
    expr
}

/// The name and the arguments of a call to a function or a method.
pub fn called(expr: &Expr) -> Option<(&str, &[Expr])> {
    match &expr.kind {
        ExprKind::Method(call) => Some((&call.name, &call.args)),
        ExprKind::Call { callee, args } => match &plain(callee).kind {
            ExprKind::Path(path) => Some((path.name(), args)),
            _ => None,
        },
        _ => None,
    }
}

/// The path of a call to a function, even if a macro supplies its name.
pub fn called_path(expr: &Expr) -> Option<&Path> {
    let ExprKind::Call { callee, .. } = &expr.kind else { return None };
    let ExprKind::Path(path) = &plain(callee).kind else { return None };
    Some(path)
}

/// The variable that an element, a member or a pointer is taken from.
pub fn root_variable(expr: &Expr) -> &Expr {
    match &expr.kind {
        ExprKind::Index { base: inner, .. }
        | ExprKind::Field { base: inner, .. }
        | ExprKind::Cast { value: inner, .. }
        | ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, inner, _)
        | ExprKind::Expansion(inner)
        | ExprKind::Unary(UnaryOp::Deref | UnaryOp::Address | UnaryOp::Borrow | UnaryOp::BorrowMut, inner) => {
            root_variable(inner)
        }
        _ => expr,
    }
}

/// Whether two expressions are spelled with the same variables, operators and literals.
pub fn same_expression(first: &Expr, second: &Expr) -> bool {
    use ExprKind::*;
    match (&plain(first).kind, &plain(second).kind) {
        (Local(a), Local(b)) => a == b,
        (Path(a), Path(b)) => a.segments == b.segments,
        (Literal(crate::model::Literal::Int(a, _)), Literal(crate::model::Literal::Int(b, _))) => a == b,
        (Field { base: a, name }, Field { base: b, name: other }) => name == other && same_expression(a, b),
        (Index { base: a, index: i }, Index { base: b, index: j }) => same_expression(a, b) && same_expression(i, j),
        (Binary(op, a, i), Binary(other, b, j)) => op == other && same_expression(a, b) && same_expression(i, j),
        (Unary(op, a), Unary(other, b)) => op == other && same_expression(a, b),
        (Cast { value: a, .. }, Cast { value: b, .. }) => same_expression(a, b),
        _ => false,
    }
}

/// `blockIdx.y` and its kind, with the axis from 0.
pub fn built_in(expr: &Expr) -> Option<(&str, usize)> {
    let ExprKind::Field { base, name } = &expr.kind else { return None };
    let ExprKind::Path(path) = &plain(base).kind else { return None };
    let axis = ["x", "y", "z"].iter().position(|axis| axis == name)?;
    matches!(path.name(), "threadIdx" | "blockIdx" | "blockDim" | "gridDim").then(|| (path.name(), axis))
}
