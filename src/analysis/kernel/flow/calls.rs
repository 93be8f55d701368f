//! Calls of the project's own functions, and of those about which nothing is known.

use super::value::{Divisor, Number, Space, Term, Value};
use super::{EventKind, Interpreter, Update};
use crate::analysis::kernel::code::{called, plain, root_variable};
use crate::analysis::limits::Limit;
use crate::model::*;
use std::sync::Arc;

impl<'p> Interpreter<'p> {
    pub fn call(&mut self, call: &'p Expr) -> Value {
        let (receiver, args) = match &call.kind {
            ExprKind::Method(method) => (Some(&method.receiver), &method.args[..]),
            ExprKind::Call { args, .. } => (None, &args[..]),
            _ => return Value::unknown(),
        };
        let name = called(call).map_or("", |(name, _)| name);
        if let Some(value) = self.intrinsic(call, name, receiver, args) {
            return value;
        }
        // Overloads differ in their types, and not as a rule in what they do.
        let mut callees = self.kernels.callees(call, self.code);
        callees.retain(|&id| id != self.code.id);
        // A member may be any class's or specialisation's, so a barrier is only certain if all have one.
        let is_open = receiver.is_some() && self.code.language == Language::Cuda && callees.len() > 1;
        let callee = callees.iter().find(|&&id| is_open && !self.has_barrier(id)).or(callees.first()).copied();
        match callee {
            Some(callee) => {
                let is_passed = self.code.language == Language::Rust;
                if let Some(receiver) = receiver.filter(|_| !is_passed) {
                    self.eval(receiver);
                }
                let args: Vec<_> = receiver.filter(|_| is_passed).into_iter().chain(args).collect();
                self.follow(call, callee, &args).unwrap_or_else(Value::unknown)
            }
            None => self.opaque(call, name, receiver, args),
        }
    }

    fn has_barrier(&self, function: ItemId) -> bool {
        let (kernels, Some(code)) = (self.kernels, self.kernels.code(function)) else { return false };
        let args = vec![Value::default(); code.body.params.len()];
        let flow = kernels.tables.flows.get((function, args.clone()), || Arc::new(kernels.run(code, &args)));
        flow.is_some_and(|flow| flow.has_barrier)
    }

    fn follow(&mut self, call: &Expr, callee: ItemId, args: &[&'p Expr]) -> Option<Value> {
        let kernels = self.kernels;
        let params = &kernels.project.signature(callee)?.params;
        let values: Vec<_> = args.iter().zip(params).map(|(arg, param)| self.bound(arg, &param.ty)).collect();
        // Numbers that are computed anew at each level of calls are all that can multiply the contexts without end.
        let is_computed = |value: &Value| {
            value.number.is_some_and(|number| number != Number::default())
                && self.args.iter().any(|arg| arg.number.is_some())
                && self.args.iter().all(|arg| arg.number != value.number)
        };
        let computes = values.iter().any(is_computed);
        let keeps_numbers = !computes
            || !kernels.is_recursive(callee)
                && kernels.resolver.gaps.allow(Limit::Offsets, self.flow.offsets, self.code.item.name_span);
        // Loop depths mean nothing to the callee.
        let passed = |value: &Value| {
            let number = value.number.filter(|_| keeps_numbers || !is_computed(value));
            Value { iterated: 0, fresh: 0, number, ..*value }
        };
        let passed: Vec<_> = values.iter().map(passed).collect();
        let code = kernels.code(callee)?;
        let Some(flow) = kernels
            .tables
            .flows
            .get((callee, passed.clone()), || Arc::new(kernels.run(kernels.code(callee).unwrap_or(code), &passed)))
        else {
            values.into_iter().for_each(|value| self.escape(call.span, value));
            return None;
        };
        self.flow.offsets = self.flow.offsets.saturating_add(flow.offsets).saturating_add(usize::from(computes));
        let iterated = values.iter().map(|value| value.iterated).max().unwrap_or(0);
        let fresh = values.iter().map(|value| value.fresh).max().unwrap_or(0);
        let returned = |value: Value| {
            let loads = !value.data.is_empty() && value.data.reduced.is_empty();

            Value {
                iterated,
                fresh: if loads {
                    fresh.max(iterated)
                } else if value.data.cooperative {
                    0
                } else {
                    fresh
                },
                ..value
            }
        };
        for (((arg, param), before), after) in args.iter().zip(params).zip(&passed).zip(&flow.params) {
            if after != before && matches!(param.ty, Type::Pointer { .. } | Type::Reference { .. } | Type::Array { .. })
            {
                self.write_back(call, arg, *before, returned(*after));
            }
        }
        self.flow.has_barrier |= flow.has_barrier;
        self.flow.uses_threads |= flow.uses_threads;
        self.flow.has_shared_increment |= flow.has_shared_increment;
        let result = returned(flow.result);
        if !flow.events.is_empty() {
            self.record(call.span, EventKind::Call(flow));
        }
        Some(result)
    }

    /// Applies to the caller's variable what a callee left in a parameter that refers to it.
    fn write_back(&mut self, call: &Expr, arg: &'p Expr, before: Value, after: Value) {
        let root = root_variable(arg);
        let ExprKind::Local(id) = root.kind else { return };
        let old = self.variable(id).value;
        if before.space.is_shared() {
            self.holders.insert(id);
            self.set(id, Value { data: old.data.join(after.data), ..old });
        } else if old.space == Space::None && !self.is_aggregate(id) && std::ptr::eq(root, plain(arg)) {
            self.put(call.span, root, None, after, Update::InPlace);
        } else if !old.space.is_memory() {
            let joined = old.join(Value { varies: false, ..after.derived() });
            self.put(call.span, root, None, joined, Update::InPlace);
        }
    }

    /// Library mathematics depends on its operands; of anything else, nothing is shown to vary.
    fn opaque(&mut self, call: &'p Expr, name: &str, receiver: Option<&'p Expr>, args: &'p [Expr]) -> Value {
        let values: Vec<_> = receiver.into_iter().chain(args).map(|arg| self.eval(arg)).collect();
        for (arg, value) in receiver.into_iter().chain(args).zip(&values) {
            self.escape(call.span, *value);
            // `sincosf(x, &s, &c)` and `BlockLoad(..).Load(p, items)` fill the thread's variables.
            if let (Space::Private, ExprKind::Local(id)) = (value.space, &root_variable(arg).kind) {
                let old = self.variable(*id).value;
                self.set(*id, Value { varies: false, term: Term::Thread, fixed: false, number: None, ..old });
            }
        }
        // A functor of two elements may well be a product.
        let is_functor =
            matches!(&call.kind, ExprKind::Call { callee, .. } if matches!(plain(callee).kind, ExprKind::Local(_)));
        let multiplies = is_functor || name.contains("fma") || name.contains("mul") || name.contains("dp4a");
        let operands = values.iter().enumerate().map(|(at, value)| (at, value.derived()));
        let combined = operands.reduce(|(_, all), (at, next)| {
            (
                at,
                all.operate(if multiplies && at == 1 { BinaryOp::Mul } else { BinaryOp::BitXor }, next, Divisor::Other),
            )
        });
        match combined {
            Some((_, value)) if super::intrinsics::is_pure(name) => value,
            Some((_, value)) => Value { varies: false, term: Term::Thread, fixed: false, ..value },
            None => Value::unknown(),
        }
    }
}
