//! Integer arithmetic in device code that wraps once its operands are large.

use super::Kernels;
use super::code::{called, plain, runs_on_device};
use super::integers::{Given, Integers, variable};
use super::typing::Ty;
use crate::analysis::memo::{in_parallel, with_stack};
use crate::model::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone)]
pub struct Overflow {
    pub span: Span,
    pub function: ItemId,
    pub wrap: Wrap,
    /// The type that is too small.
    pub ty: Scalar,
    /// The value that outgrows it, as the code spells it.
    pub size: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Wrap {
    /// A product that is widened afterwards.
    Product,
    /// A product of 64-bit sizes, of which one has been cut to 32 bits before.
    ProductOfNarrowed,
    /// A product that only the addressing of a buffer widens.
    Subscript,
    Narrowed,
    /// By this many bits, which is its operand's width or more.
    Shift(i128),
    /// By a position in a 64-bit word, as `bit & 63` is.
    BitPosition,
}

/// The helpers and the variables that the search of one expression has looked into.
type Entered = FxHashSet<(ItemId, Option<LocalId>)>;

impl Kernels<'_> {
    /// `given` has the kernels that the project launches. It flows on to device functions, up to a fixed point.
    pub fn overflows(&self, mut given: FxHashMap<ItemId, Given>) -> Vec<Overflow> {
        let functions = self.device_functions(|_, function| runs_on_device(function));
        let called: FxHashSet<_> =
            in_parallel(&functions, |&id| self.code(id).map(|code| self.all_callees(code)).unwrap_or_default())
                .into_iter()
                .collect();
        for &root in functions.iter().filter(|id| !called.contains(id)) {
            let count = self.project.signature(root).map_or(0, |signature| signature.params.len());

            given.entry(root).or_insert_with(|| Given::anything(count));
        }
        let (mut pending, mut found) = (BTreeSet::from_iter(functions), BTreeMap::new());
        // Recursion that adds to a parameter would rise one by one, so a function's second change is its last.
        let mut rises = FxHashMap::<ItemId, usize>::default();
        while !pending.is_empty() {
            let level = Vec::from_iter(std::mem::take(&mut pending));
            let searched = in_parallel(&level, |&id| {
                let own = given.get(&id).cloned().unwrap_or_default();
                self.code(id).map(|code| (id, Integers::new(*self, code, own).search()))
            });
            for (id, (overflows, calls)) in searched {
                found.insert(id, overflows);
                for (callee, more) in calls {
                    let known = given.entry(callee).or_default();
                    let before = known.clone();
                    known.join(&more);
                    if *known != before
                        && (!self.is_recursive(callee)
                            || *rises.entry(callee).and_modify(|count| *count += 1).or_default() < 2)
                    {
                        pending.insert(callee);
                    }
                }
            }
        }
        found.into_values().flatten().collect()
    }
}

impl<'p> Integers<'p> {
    /// Its overflows, and what it gives to the functions that it calls.
    fn search(mut self) -> (Vec<Overflow>, Vec<(ItemId, Given)>) {
        let (mut found, mut calls, mut indices) = (Vec::new(), Vec::new(), Vec::new());
        self.code.root.walk(&mut |expr| {
            let widened = self.widened_by(expr);
            found.extend(
                widened.iter().filter_map(|operand| self.wrapped_in(operand, Wrap::Product, &mut Entered::default())),
            );
            found.extend(self.shift(expr));
            if let ExprKind::Index { base, index }
            | ExprKind::Binary(BinaryOp::Add, base, index)
            | ExprKind::Assign { op: Some(BinaryOp::Add), target: base, value: index } = &expr.kind
                && self.is_buffer(base)
            {
                indices.push(&**index);
            }
            for callee in self.kernels.callees(expr, self.code) {
                calls.push((callee, self.given_by(expr)));
            }
        });
        // Indexing in 32 bits is one choice for a whole function, so its first place stands for all.
        let in_indices: Vec<_> = indices
            .into_iter()
            .filter_map(|index| self.wrapped_in(index, Wrap::Subscript, &mut Entered::default()))
            .collect();
        let (narrowed, products): (Vec<_>, Vec<_>) = in_indices.into_iter().partition(|it| it.wrap == Wrap::Narrowed);
        let first =
            products.into_iter().next().filter(|first| found.iter().all(|known: &Overflow| known.span != first.span));
        found.extend(narrowed.into_iter().chain(first));
        (found, calls)
    }

    /// The operands that the expression turns into 64-bit values.
    fn widened_by(&self, expr: &'p Expr) -> Vec<&'p Expr> {
        let is_wide = |ty: Ty| ty.scalar().is_some_and(|it| !it.is_float() && it.size() == 8);
        match &expr.kind {
            ExprKind::Cast { value, .. } | ExprKind::Assign { value, .. } if self.has_bytes(expr, 8) => vec![value],
            ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, left, right) if self.has_bytes(expr, 8) => {
                vec![left, right]
            }
            ExprKind::Binary(op, left, right)
                if op.is_comparison() && [left, right].iter().any(|side| self.has_bytes(side, 8)) =>
            {
                vec![left, right]
            }
            ExprKind::Let(declaration)
                if let (Pattern::Bind(local), Some(value)) = (&declaration.pattern, &declaration.value)
                    && is_wide(self.typer.local(*local)) =>
            {
                vec![value]
            }
            ExprKind::Return(Some(value))
                if is_wide(self.typer.declared(&self.code.function.signature.get().result, self.code.id)) =>
            {
                vec![value]
            }
            _ => {
                let args = called(expr).into_iter().flat_map(|(_, args)| args).enumerate();
                let is_widened = |&(at, arg): &(usize, &Expr)| {
                    self.has_bytes(arg, 4)
                        && self.typer.in_callees(expr, |its| Some(&its.params.get(at)?.ty)).is_some_and(is_wide)
                };
                args.filter(is_widened).map(|(_, arg)| arg).collect()
            }
        }
    }

    /// The product that a helper returns in 32 bits, if its body is that one statement.
    fn wrapped_by_helper(&mut self, call: &'p Expr, wrap: Wrap, entered: &mut Entered) -> Option<Overflow> {
        let [helper] = self.kernels.callees(call, self.code)[..] else { return None };
        let code = self.kernels.code(helper).filter(|_| entered.insert((helper, None)))?;
        let ExprKind::Block { statements, tail } = &code.body.value.kind else { return None };
        let result = match (&statements[..], tail) {
            ([Expr { kind: ExprKind::Return(Some(result)), .. }], None) | ([], Some(result)) => result,
            _ => return None,
        };
        with_stack(|| Integers::new(self.kernels, code, self.given_by(call)).wrapped_in(result, wrap, entered))
    }

    fn overflow(&self, expr: &Expr, wrap: Wrap, ty: Scalar) -> Overflow {
        Overflow {
            span: expr.span,
            function: self.code.id,
            wrap,
            ty,
            size: self.kernels.project.sources.excerpt(expr.span),
        }
    }

    fn shift(&self, expr: &Expr) -> Option<Overflow> {
        let ExprKind::Binary(BinaryOp::Shl | BinaryOp::Shr, operand, bits) = &expr.kind else { return None };
        let ty = self.integer(operand)?;
        let width = 8 * ty.size().max(if self.code.language == Language::Cuda { 4 } else { 1 });
        let (subject, wrap) = match self.typer.constant(bits) {
            Some(count) => (count >= width.into()).then_some((operand, Wrap::Shift(count)))?,
            None => (width == 32 && self.is_bit_position(bits)).then_some((bits, Wrap::BitPosition))?,
        };
        (!self.may_have_other_width(expr, operand))
            .then(|| Overflow { span: expr.span, ..self.overflow(subject, wrap, ty) })
    }

    /// Whether the `shift` is under an undecided `#if`, which may also choose the type of a variable in its `operand`.
    fn may_have_other_width(&self, shift: &Expr, operand: &Expr) -> bool {
        let (mut is_conditional, mut declared) = (false, Vec::new());
        self.code.root.walk(&mut |outer| match &outer.kind {
            ExprKind::If { form: IfForm::CompileTime, .. } => {
                outer.walk(&mut |inner| is_conditional |= std::ptr::eq(inner, shift));
            }
            ExprKind::Let(declaration) if let Pattern::Bind(id) = declaration.pattern => declared.push(id),
            _ => {}
        });
        let is_alias = |item: &Item| matches!(item.kind, ItemKind::Alias(_));
        let is_chosen = |id: LocalId| {
            declared.iter().filter(|&&other| other == id).count() > 1
                || matches!(&self.code.body.local(id).ty, Type::Named(path)
                    if !self.kernels.resolver.c_visible(path, self.code.id, is_alias).is_empty())
        };
        let mut has_chosen = false;
        operand.walk(&mut |part| has_chosen |= variable(part).is_some_and(is_chosen));
        is_conditional && has_chosen
    }

    /// Whether it is written as a position in a 64-bit word, and is not tested afterwards.
    fn is_bit_position(&self, bits: &Expr) -> bool {
        let written = match plain(bits).kind {
            ExprKind::Local(local) if !self.reassigned.contains(&local) && !self.bounds.contains_key(&local) => {
                self.initial.get(&local).copied().unwrap_or(bits)
            }
            _ => bits,
        };
        matches!(&plain(written).kind, ExprKind::Binary(op, _, by)
            if matches!((op, self.typer.constant(by)), (BinaryOp::BitAnd, Some(63)) | (BinaryOp::Rem, Some(64))))
    }

    /// The outermost product in a 32-bit sum that may wrap, or in an index the 64-bit value that is cut to 32.
    fn wrapped_in(&mut self, expr: &'p Expr, wrap: Wrap, entered: &mut Entered) -> Option<Overflow> {
        let expr = plain(expr);
        let ty = self.integer(expr).filter(|ty| ty.size() == 4)?;
        let inner = match &expr.kind {
            ExprKind::Binary(BinaryOp::Mul, left, right)
                if self.is_product_of_sizes(left, right) && self.most(expr) > ty.most() =>
            {
                return Some(self.overflow(expr, wrap, ty));
            }
            ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul), left, right) => {
                let found =
                    [left, right].into_iter().find_map(|side| with_stack(|| self.wrapped_in(side, wrap, entered)))?;
                // A further factor makes it break sooner.
                let is_scaled = *op == BinaryOp::Mul && found.wrap == wrap && expr.span.contains(found.span);
                return Some(if is_scaled {
                    Overflow { size: self.overflow(expr, wrap, ty).size, ..found }
                } else {
                    found
                });
            }
            ExprKind::Local(local)
                if !self.reassigned.contains(local) && entered.insert((self.code.id, Some(*local))) =>
            {
                let initial = *self.initial.get(local)?;
                // An unsigned product that is kept in an `int` turns negative before it wraps.
                if self.has_bytes(initial, 4) {
                    let found = with_stack(|| self.wrapped_in(initial, wrap, entered))?;
                    return Some(Overflow { ty: if ty.most() < found.ty.most() { ty } else { found.ty }, ..found });
                }
                initial
            }
            ExprKind::Cast { value, .. } => value,
            ExprKind::If { then, otherwise: Some(otherwise), .. } => {
                return [then, otherwise]
                    .into_iter()
                    .find_map(|arm| with_stack(|| self.wrapped_in(arm, wrap, entered)));
            }
            _ => return self.wrapped_by_helper(expr, wrap, entered),
        };
        if wrap == Wrap::Subscript && self.has_bytes(inner, 8) {
            let is_cut = self.names_parameter(inner)
                && self.most(inner) > ty.most()
                && (variable(expr).is_none() || self.most(expr) >= ty.most());
            return is_cut.then(|| self.overflow(inner, Wrap::Narrowed, ty));
        }
        with_stack(|| self.wrapped_in(inner, wrap, entered))
    }

    /// The thread's place in the grid is no such product.
    fn is_product_of_sizes(&mut self, left: &'p Expr, right: &'p Expr) -> bool {
        let is_size = |this: &mut Self, factor: &'p Expr| !this.typer.is_compile_time(factor) && this.most(factor) > 1;
        (self.names_parameter(left) || self.names_parameter(right)) && is_size(self, left) && is_size(self, right)
    }
}
