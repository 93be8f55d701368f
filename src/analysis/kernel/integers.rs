//! How large the integers of a device function may be, given what it is launched or called with.

use super::Kernels;
use super::code::{Code, built_in, called, plain, root_variable};
use super::typing::Typer;
use super::witness::GRID_LIMITS;
use crate::analysis::memo::with_stack;
use crate::model::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// The most that a function's parameters and its grid are shown to reach. What is unknown counts as 1.
#[derive(Clone, Default, PartialEq)]
pub struct Given {
    pub params: Vec<i128>,
    /// Of the structs among those, by position and name.
    pub fields: BTreeMap<(usize, Name), i128>,
    pub grid: [i128; 3],
}

/// A number that a kernel loads from its caller's buffer, such as a token or a block's place in a table.
const ANY_LOADED: i128 = 256;

impl Given {
    /// What code outside the project may give.
    pub(super) fn anything(count: usize) -> Given {
        Given { params: vec![i128::MAX; count], fields: BTreeMap::new(), grid: GRID_LIMITS }
    }

    pub fn join(&mut self, other: &Given) {
        self.params.resize(self.params.len().max(other.params.len()), 1);
        let pairs = self.params.iter_mut().zip(&other.params).chain(self.grid.iter_mut().zip(&other.grid));
        pairs.for_each(|(ours, theirs)| *ours = (*ours).max(*theirs));
        for (field, &theirs) in &other.fields {
            self.fields.entry(field.clone()).and_modify(|ours| *ours = theirs.max(*ours)).or_insert(theirs);
        }
    }
}

/// The integers of one function.
pub(super) struct Integers<'p> {
    pub kernels: Kernels<'p>,
    pub code: Code<'p>,
    pub typer: Typer<'p>,
    given: Given,
    pub initial: FxHashMap<LocalId, &'p Expr>,
    pub reassigned: FxHashSet<LocalId>,
    /// What each variable is compared with.
    pub bounds: FxHashMap<LocalId, Vec<&'p Expr>>,
    known: FxHashMap<LocalId, i128>,
}

impl<'p> Integers<'p> {
    pub fn new(kernels: Kernels<'p>, code: Code<'p>, given: Given) -> Self {
        let (initial, reassigned, bounds, known) = Default::default();
        let mut own =
            Integers { kernels, code, typer: Typer::new(kernels, code), given, initial, reassigned, bounds, known };
        code.root.walk(&mut |expr| match &expr.kind {
            ExprKind::Let(declaration)
                if let (Pattern::Bind(local), Some(value)) = (&declaration.pattern, &declaration.value) =>
            {
                _ = own.initial.insert(*local, value)
            }
            ExprKind::Assign { target, .. } => own.reassigned.extend(variable(target)),
            ExprKind::Binary(BinaryOp::Lt | BinaryOp::Le | BinaryOp::Gt | BinaryOp::Ge, left, right) => {
                // A counter is bounded by a parameter, and a parameter by a constant.
                let is_bounded = |&(subject, bound): &(&Expr, &Expr)| match own.typer.constant(bound) {
                    Some(bound) => bound > 1,
                    None => variable(subject).is_some_and(|local| own.position(local).is_none()),
                };
                let pair = [(&**left, &**right), (&**right, &**left)].into_iter().find(is_bounded);
                if let Some((local, bound)) = pair.and_then(|(subject, bound)| Some((variable(subject)?, bound))) {
                    own.bounds.entry(local).or_default().push(bound);
                }
            }
            _ => {}
        });
        own
    }

    fn position(&self, local: LocalId) -> Option<usize> {
        self.code.body.params.iter().position(|param| matches!(param, Pattern::Bind(its) if *its == local))
    }

    pub fn integer(&self, expr: &Expr) -> Option<Scalar> {
        self.typer.of(expr).scalar().filter(|scalar| !scalar.is_float())
    }

    pub fn has_bytes(&self, expr: &Expr, bytes: u64) -> bool {
        self.integer(expr).is_some_and(|scalar| scalar.size() == bytes)
    }

    pub fn given_by(&mut self, call: &'p Expr) -> Given {
        let args = called(call).map_or(&[][..], |(_, args)| args);
        let mut given = Given {
            params: args.iter().map(|arg| self.most(arg)).collect(),
            grid: self.given.grid,
            ..Given::default()
        };
        for (at, arg) in args.iter().enumerate() {
            let position = variable(arg).and_then(|local| self.position(local));
            let own = self.given.fields.iter().filter(|((its, _), _)| Some(*its) == position);
            given.fields.extend(own.map(|((_, name), &most)| ((at, name.clone()), most)));
        }
        given
    }

    /// The position of the parameter that this is a field of, and the field.
    fn member(&self, expr: &Expr) -> Option<(usize, Name)> {
        let ExprKind::Field { base, name } = &expr.kind else { return None };
        Some((self.position(variable(base)?)?, name.clone()))
    }

    /// Whether the pointer is into what a parameter points at, and so may be into global memory.
    pub fn is_buffer(&self, pointer: &Expr) -> bool {
        let source =
            |local: &LocalId| variable(root_variable(self.initial.get(local)?)).filter(|source| source < local);
        let root = std::iter::successors(variable(root_variable(pointer)), source).last();
        self.typer.of(pointer).depth > 0 && root.is_some_and(|root| self.position(root).is_some())
    }

    /// Whether the value is made from an integer parameter, through any variables.
    pub fn names_parameter(&self, expr: &'p Expr) -> bool {
        let (mut pending, mut seen, mut names) = (vec![expr], FxHashSet::default(), false);
        while let Some(next) = pending.pop() {
            next.walk(&mut |part| {
                names |= self.member(part).is_some() && self.integer(part).is_some();
                if let ExprKind::Local(local) = part.kind
                    && seen.insert(local)
                {
                    names |= self.position(local).is_some() && self.integer(part).is_some();
                    pending.extend(self.initial.get(&local));
                }
            });
        }
        names
    }

    /// The largest value that it is shown to be able to take, had its type room. What is not understood counts as 1.
    pub fn most(&mut self, expr: &'p Expr) -> i128 {
        let expr = plain(expr);
        match (&expr.kind, built_in(expr)) {
            (_, Some(("blockIdx" | "gridDim", axis))) => self.given.grid[axis].max(1),
            // A block's usual size. The grid's own was worked out from it.
            (_, Some((_, axis))) => [256, 8, 1][axis],
            _ if let Some(constant) = self.typer.constant(expr) => constant,
            (ExprKind::Local(local), _) => self.most_of_variable(*local),
            (ExprKind::Cast { value, .. }, _) => self.most(value),
            _ if let Some(member) = self.member(expr) => self.given.fields.get(&member).copied().unwrap_or(1),
            (ExprKind::Index { base, .. }, _) if self.has_bytes(expr, 4) && self.is_buffer(base) => ANY_LOADED,
            (ExprKind::Binary(op, left, right), _) => {
                let (ours, constant) = (with_stack(|| self.most(left)), self.typer.constant(right));
                match (op, constant) {
                    (BinaryOp::Add, _) => ours.saturating_add(self.most(right)),
                    (BinaryOp::Mul, _) => ours.saturating_mul(self.most(right)),
                    (BinaryOp::Sub | BinaryOp::Div | BinaryOp::Shr | BinaryOp::Shl, Some(constant)) => {
                        crate::analysis::resolve::c_abi::apply(*op, ours, constant).unwrap_or(1)
                    }
                    _ => 1,
                }
            }
            _ => match called(expr) {
                Some(("min", [left, right])) => self.most(left).min(self.most(right)),
                Some(("max", [left, right])) => self.most(left).max(self.most(right)),
                _ => 1,
            },
        }
    }

    fn most_of_variable(&mut self, local: LocalId) -> i128 {
        if let Some(&known) = self.known.get(&local) {
            return known;
        }
        self.known.insert(local, 1);
        let bounds = self.bounds.get(&local).cloned().unwrap_or_default();
        let own = match (self.position(local), self.initial.get(&local).copied()) {
            (Some(position), _) => self.given.params.get(position).copied().unwrap_or(1),
            // A counter runs up to its bound.
            _ if self.reassigned.contains(&local) => {
                if bounds.is_empty() {
                    1
                } else {
                    i128::MAX
                }
            }
            (_, Some(value)) => with_stack(|| self.most(value)),
            _ => 1,
        };
        let room = self.typer.local(local).scalar().filter(|scalar| !scalar.is_float()).map_or(1, Scalar::most);
        let most = bounds.into_iter().map(|bound| with_stack(|| self.most(bound))).fold(own.min(room), i128::min);
        self.known.insert(local, most);
        most
    }
}

pub fn variable(expr: &Expr) -> Option<LocalId> {
    match &plain(expr).kind {
        ExprKind::Local(local) => Some(*local),
        ExprKind::Cast { value, .. } => variable(value),
        _ => None,
    }
}
