//! Variables, addresses, loads and stores.

use super::intrinsics::is_block_handle;
use super::value::{Data, Divisor, Space, Term, Value};
use super::{EventKind, Interpreter, Store, Update, Variable};
use crate::analysis::kernel::code::{descend, plain, root_variable, same_expression};
use crate::model::*;

impl<'p> Interpreter<'p> {
    pub fn declare(&mut self, declaration: &'p Let) {
        let local = match declaration.pattern {
            Pattern::Bind(id) => Some(self.code.body.local(id)),
            _ => None,
        };
        let ty = local.map_or(&Type::Unknown, |local| &local.ty);
        let earlier = self.flow.events.len();
        let initial = declaration.value.as_ref().map(|value| self.bound(value, ty));
        let value = match (local.and_then(|local| shared_space(local.storage, ty, local.span)), ty) {
            (Some(space), _) => Value::pointer(space),
            (None, Type::Array { .. }) => Value { space: Space::Private, varies: false, ..initial.unwrap_or_default() },
            (None, _) => initial.unwrap_or_default(),
        };
        self.bind(&declaration.pattern, value);
        if let Pattern::Bind(id) = declaration.pattern {
            let (variable, value) = (&mut self.variables[id.0 as usize], declaration.value.as_ref());
            variable.is_block = value.is_some_and(is_block_handle);
            variable.synchronises = value.is_some_and(|value| matches!(value.kind, ExprKind::Closure(_)))
                && self.flow.events[earlier..].iter().any(|event| event.kind.has_barrier());
        }
    }

    /// What a variable or a parameter of type `ty` gets from `expr`: a reference gets an address.
    pub fn bound(&mut self, expr: &'p Expr, ty: &Type) -> Value {
        let is_place = matches!(
            plain(expr).kind,
            ExprKind::Local(_) | ExprKind::Index { .. } | ExprKind::Field { .. } | ExprKind::Unary(UnaryOp::Deref, _)
        );
        match ty {
            _ if !is_place || self.code.language == Language::Rust => self.eval(expr),
            Type::Pointer { .. } | Type::Array { .. } => self.pointer(expr),
            Type::Reference { to, .. } if !matches!(**to, Type::Pointer { .. } | Type::Array { .. }) => {
                match &plain(expr).kind {
                    ExprKind::Local(id) => self.variable(*id).value,
                    ExprKind::Field { base, name } if let Some(value) = self.builtin(base, name) => value,
                    _ => match self.address(expr) {
                        address if address.space.is_memory() => address,
                        private => self.load(expr, private),
                    },
                }
            }
            _ => self.eval(expr),
        }
    }

    pub fn bind(&mut self, pattern: &Pattern, value: Value) {
        match pattern {
            Pattern::Bind(id) => {
                let local = self.code.body.local(*id);
                let is_alias = match &local.ty {
                    _ if !value.space.is_memory() || self.code.language == Language::Rust => false,
                    Type::Reference { to, .. } => !matches!(**to, Type::Pointer { .. } | Type::Array { .. }),
                    Type::Array { .. } => false,
                    _ => local.storage == Storage::Shared,
                };
                self.variables[id.0 as usize] =
                    Variable { value, is_alias, loop_depth: self.loop_depth, ..Variable::default() };
            }
            Pattern::Record { fields, .. } if fields.len() == 1 => self.bind(&fields[0].1, value),
            // Which part varies is not known.
            Pattern::Record { fields, .. } => {
                fields.iter().for_each(|(_, part)| self.bind(part, Value { varies: false, ..value }));
            }
            Pattern::Sequence(parts) => parts.iter().for_each(|part| self.bind(part, Value { varies: false, ..value })),
            _ => {}
        }
    }

    /// Whether a variable's value describes many parts, or the contents of memory.
    pub fn is_aggregate(&self, id: LocalId) -> bool {
        let (local, variable) = (self.code.body.local(id), self.variable(id));
        variable.is_alias || self.holders.contains(&id) || matches!(local.ty, Type::Array { .. })
    }

    /// Where the place `expr` is.
    pub fn address(&mut self, expr: &'p Expr) -> Value {
        match &expr.kind {
            ExprKind::Expansion(inner) => self.address(inner),
            ExprKind::Unary(UnaryOp::Deref, pointer) => pointing(self.eval(pointer)),
            ExprKind::Index { base, index } => {
                let base = pointing(self.pointer(base));
                let index = self.eval(index);
                base.offset_by(index)
            }
            ExprKind::Field { base, .. } => {
                let base = if matches!(
                    plain(base).kind,
                    ExprKind::Index { .. } | ExprKind::Field { .. } | ExprKind::Unary(UnaryOp::Deref, _)
                ) {
                    self.address(base)
                } else {
                    self.pointer(base)
                };
                Value { number: None, ..owned(base) }
            }
            ExprKind::Local(id) if self.variable(*id).is_alias || self.is_aggregate(*id) => {
                owned(self.variable(*id).value)
            }
            _ => match self.eval(expr) {
                shared if shared.space.is_shared() && !matches!(expr.kind, ExprKind::Local(_)) => shared,
                value => Value { space: Space::Private, ..value.derived() },
            },
        }
    }

    /// `expr` as a pointer: a row of an array stands for its address.
    fn pointer(&mut self, expr: &'p Expr) -> Value {
        match &plain(expr).kind {
            ExprKind::Local(id)
                if self.variable(*id).is_alias && matches!(self.code.body.local(*id).ty, Type::Pointer { .. }) =>
            {
                Value::default()
            }
            ExprKind::Local(id) => self.variable(*id).value,
            ExprKind::Index { .. } | ExprKind::Field { .. } => {
                let address = self.address(expr);
                let is_inline =
                    address.space.is_shared() || address.space == Space::Private && self.is_array(root_variable(expr));
                if is_inline { Value { number: None, ..address } } else { self.load(expr, address) }
            }
            _ => self.eval(expr),
        }
    }

    fn is_array(&self, expr: &Expr) -> bool {
        matches!(expr.kind, ExprKind::Local(id) if matches!(self.code.body.local(id).ty, Type::Array { .. }))
    }

    fn is_unmoved(&self, pointer: &Expr) -> bool {
        matches!(plain(pointer).kind, ExprKind::Local(id) if self.variable(id).value.number.is_some())
    }

    pub fn load(&mut self, place: &Expr, address: Value) -> Value {
        let value = Value {
            fresh: address.iterated,
            selectors: Default::default(),
            fixed: false,
            optional: false,
            ..address.derived()
        };
        if !address.space.is_memory() {
            // The parts of a struct are not told apart, so none is shown to vary.
            let is_element = matches!(plain(place).kind, ExprKind::Index { .. });
            return Value { varies: false, fresh: if is_element { value.fresh } else { address.fresh }, ..value };
        }
        self.record(place.span, EventKind::Load(address));
        let mut data = address.data;
        if address.space == Space::Global && (address.iterated > 0 || address.varies) {
            let index = match &plain(place).kind {
                // A pointer that has been moved, to a row say, is a part of the index.
                ExprKind::Index { base, index } if self.is_unmoved(base) => Self::fingerprint(index, true),
                _ => Self::fingerprint(place, true),
            };
            data = data.join(Data { sources: address.targets, index: (index >> 32) as u16 | 1, ..Data::default() });
        }
        Value { loaded: true, staged: address.space.is_shared(), term: Term::None, data, ..value }
    }

    pub fn assign(&mut self, expr: &Expr, op: Option<BinaryOp>, target: &'p Expr, source: &'p Expr) -> Value {
        let mut value = self.eval(source);
        value.data.product |= self.is_horner_step(target, source);
        let adds = |op: BinaryOp| matches!(op, BinaryOp::Add | BinaryOp::Sub);
        let update = match (op, &plain(source).kind) {
            (Some(op), _) if adds(op) => Update::Increment,
            (None, ExprKind::Binary(op, left, right))
                if adds(*op) && same_expression(left, target)
                    || *op == BinaryOp::Add && same_expression(right, target) =>
            {
                Update::Increment
            }
            _ if op.is_some() || contains(source, target) => Update::InPlace,
            _ => Update::Overwrite,
        };
        self.put(expr.span, target, op, value, update)
    }

    /// `x = x * r + ..` weighs each element by a power of `r`, which makes it a product with those powers.
    fn is_horner_step(&self, target: &Expr, source: &Expr) -> bool {
        let is_weight = |factor: &Expr| match plain(factor).kind {
            ExprKind::Local(id) => self.variable(id).value.data.is_empty() && !self.variable(id).value.fixed,
            _ => false,
        };
        let scales = |term: &Expr| match &plain(term).kind {
            ExprKind::Binary(BinaryOp::Mul, left, right) => {
                same_expression(left, target) && is_weight(right) || same_expression(right, target) && is_weight(left)
            }
            _ => false,
        };
        matches!(&plain(source).kind, ExprKind::Binary(BinaryOp::Add, left, right) if scales(left) || scales(right))
    }

    /// Runs `target op= value`.
    pub fn put(&mut self, span: Span, target: &'p Expr, op: Option<BinaryOp>, value: Value, update: Update) -> Value {
        let variable = match plain(target).kind {
            ExprKind::Local(id) if !self.variable(id).is_alias => Some(id),
            _ => None,
        };
        let address = if variable.is_some() { Value::default() } else { self.address(target) };
        let old = variable.map_or(Value { data: address.data, ..Value::default() }, |id| self.variable(id).value);
        let mut new = op.map_or(value, |op| old.operate(op, value, Divisor::Other));
        // `if (x > best) best = x` and `if (x > 0) count++` take in what their condition reads.
        let selects = self.test.is_some_and(|test| contains(test, target));
        let condition = self.guard.map(|guard| self.flow.guards[guard].condition).filter(|_| self.test.is_some());
        if let Some(condition) = condition.filter(|_| address.space.is_shared()) {
            new.data = new.chosen_by(condition).data;
        }
        if (update != Update::Overwrite || selects) && new.space == Space::None {
            let taken = condition.filter(|_| value.data.is_empty()).unwrap_or(value);
            let declared = match root_variable(target).kind {
                ExprKind::Local(id) => self.variable(id).loop_depth,
                _ => 0,
            };
            let in_tree = address.space.is_shared() && taken.staged;
            if in_tree || taken.fresh > declared && taken.fresh != address.iterated {
                // A running total is no result until its loop ends.
                let fresh = if variable.is_some() { taken.fresh } else { 0 };
                new = Value { data: new.data.join(taken.data).reduce(in_tree), fresh, ..new };
                // One bit for each element is a repacking.
                new.data.product |= op == Some(BinaryOp::BitOr) && value.data.is_empty() && value.iterated > 0;
            }
            // The least of many distances is a search.
            new.data.product |= selects && !in_tree && taken.data.distance && !taken.data.reduced.is_empty();
        }
        match variable {
            Some(id) => self.set(id, new),
            None => self.store(
                span,
                target,
                Store {
                    target: target.span,
                    address,
                    value: new,
                    update,
                    rereads: op.is_none() && update != Update::Overwrite,
                },
            ),
        }
        new
    }

    /// Records a store through `place`, and remembers what the variable at its root now holds.
    pub fn store(&mut self, span: Span, place: &Expr, store: Store) {
        if let ExprKind::Local(id) = root_variable(place).kind {
            let old = self.variable(id).value;
            if store.address.space == Space::Private || old.space == Space::None {
                self.holders.insert(id);
                let held = Value { varies: false, iterated: 0, fresh: 0, ..store.value.derived() };
                let data = Data { elementwise: held.data.elementwise, ..old.data.join(held.data) };
                self.set(id, Value { data, ..old.join(held) });
                self.escape(span, store.value);
            } else if store.address.space.is_shared() {
                let data = Data { elementwise: store.value.data.elementwise, ..old.data.join(store.value.data) };
                if data != old.data {
                    self.holders.insert(id);
                    self.set(id, Value { data, ..old });
                }
            }
        }
        if store.address.space.is_memory() {
            self.record(span, EventKind::Store(Box::new(store)));
        }
    }

    pub fn escape(&mut self, span: Span, value: Value) {
        if value.space.is_memory() {
            self.record(span, EventKind::Escape(value));
        }
    }
}

/// A pointer of unknown origin points to global memory.
fn pointing(pointer: Value) -> Value {
    if pointer.space == Space::None { Value { space: Space::Global, number: None, ..pointer } } else { pointer }
}

/// A struct that is no pointer is the thread's own.
fn owned(value: Value) -> Value {
    if value.space == Space::None { Value { space: Space::Private, ..value } } else { value }
}

pub fn shared_space(storage: Storage, ty: &Type, declaration: Span) -> Option<Space> {
    match (storage, ty) {
        (Storage::DynamicShared, _) => Some(Space::DynamicShared(declaration)),
        (Storage::Shared, _) => Some(Space::Shared),
        (_, Type::Named(path)) if path.name() == "SharedArray" => Some(Space::Shared),
        _ => None,
    }
}

fn contains(whole: &Expr, part: &Expr) -> bool {
    let mut found = false;
    descend(whole, &mut |expr| {
        found |= same_expression(expr, part);
        !found
    });
    found
}
