//! Which code runs on the device, and how to visit it without parsing the rest.

use super::regions::Regions;
use crate::analysis::Analysis;
use crate::model::*;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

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

    /// Adds the names of the `functions` that reach a cue through up to `calls` calls.
    pub fn through_calls(mut self, mut functions: Vec<&Item>, calls: u8) -> Self {
        for _ in 0..calls {
            let reaching: Vec<_> =
                functions.extract_if(.., |item| item.function().is_some_and(|it| self.seen_in(it))).collect();
            self.0.extend(Cues::of(reaching.iter().map(|item| item.name.as_str())).0);
        }
        self
    }
}

impl<'p> Analysis<'p> {
    /// The whole body of a function, which this parses.
    pub fn code(&self, id: ItemId) -> Option<Code<'p>> {
        let item = self.project.item(id);
        let function = item.function()?;
        let body = function.body.as_ref()?.get();
        Some(Code { id, item, function, language: self.project.unit(id.unit).language, body, root: &body.value })
    }

    /// Searches, in parallel, each function that is `promising` and may give a finding that is wanted.
    pub fn search_functions<T: Send>(
        &self,
        promising: impl Fn(ItemId, &Function) -> bool + Sync,
        search: impl Fn(Code<'p>) -> Vec<T> + Sync,
    ) -> Vec<T> {
        let units = self.project.unit_ids().filter(|&unit| self.may_land_in_focus(unit));
        let functions: Vec<_> = units
            .flat_map(|unit| self.project.items_of(unit))
            .filter(|(id, item)| item.function().is_some_and(|it| it.body.is_some() && promising(*id, it)))
            .map(|(id, _)| id)
            .collect();
        functions.into_par_iter().filter_map(|id| self.code(id)).flat_map_iter(&search).collect()
    }

    /// Searches device code. C that is not `promising` stays unparsed.
    pub fn search_device_code<T: Send>(
        &self,
        promising: impl Fn(ItemId, &Function) -> bool + Sync,
        search: impl Fn(Code<'p>) -> Vec<T> + Sync,
    ) -> Vec<T> {
        let wanted = |id: ItemId, function: &Function| match self.project.unit(id.unit).language {
            Language::Rust => self.rust_device_code().binary_search(&id).is_ok(),
            Language::Cuda if self.focus.exhaustive => true,
            Language::Cuda => {
                (runs_on_device(function) || function.mentions(Mention::call("__device__"))) && promising(id, function)
            }
        };
        self.search_functions(wanted, |code| device_parts(code).into_iter().flat_map(&search).collect())
    }

    /// Whether `expr` is compiled only when `__CUDA_ARCH__` is not defined.
    pub(super) fn is_host_half(&self, expr: &Expr) -> bool {
        let all = || Regions::new(self.project.units.iter().flat_map(|unit| &unit.host_regions));
        // An `#if` has the place of its first branch.
        !matches!(expr.kind, ExprKind::If { compile_time: true, .. })
            && self.device.host_regions.get_or_init(all).hold_start_of(expr.span)
    }

    /// Visits what the device runs of `code`.
    pub(super) fn walk_device_half(&self, code: Code<'p>, visit: &mut impl FnMut(&'p Expr)) {
        descend(code.root, &mut |expr| {
            let is_device = !self.is_host_half(expr);
            if is_device {
                visit(expr);
            }
            is_device
        });
    }

    /// Every function that is declared or known to run on the device.
    pub(super) fn device_functions(&self) -> Vec<&'p Item> {
        let marked = self.project.items().filter(|(id, item)| {
            self.project.unit(id.unit).language == Language::Cuda && item.function().is_some_and(runs_on_device)
        });
        let rust = self.rust_device_code().iter().map(|&id| self.project.item(id));
        marked.map(|(_, item)| item).chain(rust).collect()
    }

    /// A finding may lie in a macro or a helper that another file defines.
    fn may_land_in_focus(&self, id: UnitId) -> bool {
        self.unit_touches_focus(id)
            || self.project.unit(id).language == Language::Rust
                && self.focus_names_rust()
                && self.rust_device_code().binary_search_by_key(&id, |function| function.unit).is_ok()
    }

    /// Rust's marked functions and all that they call, sorted.
    fn rust_device_code(&self) -> &[ItemId] {
        self.device.rust_code.get_or_init(|| {
            let units = self.project.unit_ids().filter(|&unit| self.project.unit(unit).language == Language::Rust);
            let items = units.flat_map(|unit| self.project.items_of(unit));
            let marked = items.filter(|(_, item)| item.function().is_some_and(runs_on_device));
            let mut pending: Vec<_> = marked.map(|(id, _)| id).collect();
            let mut reached: FxHashSet<_> = pending.iter().copied().collect();
            while let Some(id) = pending.pop() {
                let Some(code) = self.code(id) else { continue };
                code.root.walk(&mut |expr| {
                    pending.extend(self.rust_callees(expr, code).into_iter().filter(|&callee| reached.insert(callee)));
                });
            }
            let mut reached: Vec<_> = reached.into_iter().collect();
            reached.sort_unstable();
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
