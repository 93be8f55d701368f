//! Branches, loops and exits.

use super::rounds::{exchanged, is_even, last_statement};
use super::value::{Election, Number, Params, Value};
use super::{EventKind, Exit, Guard, GuardKind, Interpreter, WIDENING_DELAY};
use crate::analysis::kernel::code::plain;
use crate::analysis::memo::with_stack;
use crate::model::*;
use rustc_hash::FxHashMap;

/// What one way through a branch did.
struct Way {
    value: Value,
    assigned: Vec<(LocalId, Value)>,
    exit: Option<Exit>,
    guard: usize,
}

impl<'p> Interpreter<'p> {
    pub fn block(&mut self, statements: &'p [Expr], tail: Option<&'p Expr>) -> Value {
        for statement in statements {
            self.eval(statement);
        }
        tail.map(|tail| self.eval(tail)).unwrap_or_default()
    }

    pub fn branch(&mut self, test: &'p Expr, then: &'p Expr, otherwise: Option<&'p Expr>) -> Value {
        let condition = self.eval(test);
        let outer_test = self.test.replace(test);
        let first = self.way(test, condition, true, Some(then));
        let second = self.way(test, condition, false, otherwise);
        self.test = outer_test;
        for (way, other) in [(&first, &second), (&second, &first)] {
            let events = self.flow.guards[other.guard].events.clone();
            self.flow.guards[way.guard].otherwise = (events, other.exit == Some(Exit::Return));
        }
        let rest = match (first.exit, second.exit) {
            (Some(exit), None) => Some((exit, false, second.guard)),
            (None, Some(exit)) => Some((exit, true, first.guard)),
            _ => None,
        };
        let value = self.merge(vec![first, second], condition);
        if let Some((exit, holds, survivor)) = rest {
            let kind = if exit == Exit::Return { GuardKind::AfterReturn } else { GuardKind::AfterContinue };
            if exit != Exit::Break {
                let guard = self.open_guard(kind, test, condition, holds);
                self.flow.guards[guard].otherwise = self.flow.guards[survivor].otherwise.clone();
            } else if let Some(&Some(repeat)) = self.breakable.last()
                && condition.varies
            {
                (self.flow.guards[repeat].condition, self.flow.guards[repeat].span) = (condition, test.span);
            }
        }
        value
    }

    pub fn choose(&mut self, subject: &'p Expr, arms: &'p [Arm]) -> Value {
        let condition = self.eval(subject);
        let is_switch = self.code.language == Language::Cuda;
        self.breakable.extend(is_switch.then_some(None));
        let mut ways = Vec::new();
        for arm in arms {
            self.bind(&arm.pattern, condition);
            let mut way = self.way(subject, condition.derived(), true, Some(&arm.body));
            // An arm may as well be the one for zero.
            self.flow.guards[way.guard].needs = Params::default();
            way.exit = way.exit.filter(|&exit| !is_switch || exit != Exit::Break);
            ways.push(way);
        }
        if is_switch {
            self.breakable.pop();
            if !arms.iter().any(|arm| matches!(arm.pattern, Pattern::Any)) {
                ways.push(self.way(subject, condition.derived(), false, None));
            }
        }
        self.merge(ways, condition)
    }

    fn way(&mut self, test: &Expr, condition: Value, holds: bool, body: Option<&'p Expr>) -> Way {
        let (outer, outer_exit, mark) = (self.guard, self.exit.take(), self.trail.len());
        let guard = self.open_guard(GuardKind::Branch, test, condition, holds);
        let value = body.map(|body| self.eval(body)).unwrap_or_default();
        self.close_guards(outer);
        let exit = std::mem::replace(&mut self.exit, outer_exit);
        self.flow.guards[guard].returns = exit == Some(Exit::Return);
        Way { value, assigned: self.undo(mark), exit, guard }
    }

    /// Gives each variable what it may hold after any of `ways`, and returns the branch's own value.
    fn merge(&mut self, mut ways: Vec<Way>, condition: Value) -> Value {
        for way in &ways {
            self.flow.guards[way.guard].resume = self.flow.events.len();
        }
        self.exit = self.exit.or(ways.iter().map(|way| way.exit).min().flatten());
        ways.retain(|way| way.exit != Some(Exit::Return));
        let mut merged: FxHashMap<LocalId, (Value, usize)> = FxHashMap::default();
        for &(id, value) in ways.iter().flat_map(|way| &way.assigned) {
            merged
                .entry(id)
                .and_modify(|(all, count)| (*all, *count) = (all.join(value), *count + 1))
                .or_insert((value, 1));
        }
        for (id, (value, count)) in merged {
            let value = if count < ways.len() { value.join(self.variable(id).value) } else { value };
            let is_choice = ways.len() > 1 && !self.is_aggregate(id);
            self.set(id, if is_choice { value.chosen_by(condition) } else { value });
        }
        let value = ways.iter().map(|way| way.value).reduce(Value::join).unwrap_or_default();
        let data = if value.data.is_empty() { condition.data } else { value.data };
        Value { data, fresh: value.fresh.max(condition.fresh), ..value.chosen_by(condition) }
    }

    /// Takes back the assignments since `mark`, and returns the last value of each variable.
    fn undo(&mut self, mark: usize) -> Vec<(LocalId, Value)> {
        let undone = self.trail.split_off(mark);
        let mut assigned: Vec<_> = undone.iter().map(|&(id, _)| (id, self.variable(id).value)).collect();
        assigned.sort_unstable_by_key(|&(id, _)| id);
        assigned.dedup_by_key(|&mut (id, _)| id);
        for (id, old) in undone.into_iter().rev() {
            self.variables[id.0 as usize].value = old;
        }
        assigned
    }

    pub fn repeat(&mut self, repeat: &'p Loop) {
        let (outer, outer_exit, outer_test, outer_depth) =
            (self.guard, self.exit.take(), self.test.take(), self.loop_depth);
        self.loop_depth = outer_depth.saturating_add(1);
        let carried = self.carried.remove(&std::ptr::from_ref(repeat)).unwrap_or_default();
        let mark = self.trail.len();
        for &(id, later) in &carried {
            let value = self.variable(id).value.join(later);
            let iterated = if self.is_aggregate(id) { value.iterated } else { self.loop_depth };
            let is_running_total = !value.data.reduced.is_empty() && !self.is_aggregate(id);
            let fresh = if is_running_total { self.loop_depth } else { 0 };
            self.set(id, Value { iterated, fresh, fixed: false, ..value });
        }
        let (test, condition) = self.loop_condition(repeat);
        let guard = self.open_guard(GuardKind::Loop, test, condition, true);
        self.breakable.push(Some(guard));
        self.eval(&repeat.body);
        if let LoopKind::While { step: Some(step), .. } = &repeat.kind {
            self.eval(step);
        }
        self.breakable.pop();
        self.close_guards(outer);
        let mut assigned = self.undo(mark);
        assigned.retain(|&(id, _)| self.variable(id).loop_depth <= outer_depth);
        let varies = self.flow.guards[guard].condition.varies;
        for &(id, value) in &assigned {
            let before = self.variable(id).value;
            let after = before.join(value);
            let within = |depth: u8| if depth > outer_depth { 0 } else { depth };
            let varies =
                (after.varies || varies && !self.is_aggregate(id)) && !(before.staged && exchanged(&repeat.body, id));
            self.set(
                id,
                Value {
                    varies,
                    iterated: within(after.iterated).max(before.iterated),
                    fresh: within(after.fresh),
                    ..after
                },
            );
        }
        if self.passes >= WIDENING_DELAY {
            assigned.extend(&carried);
            assigned.sort_by_key(|&(id, _)| id);
            assigned
                .dedup_by(|(id, earlier), (same, value)| (id == same).then(|| *value = earlier.join(*value)).is_some());
        }
        self.settled &= assigned == carried;
        self.carried.insert(repeat, assigned);
        (self.exit, self.test, self.loop_depth) = (outer_exit, outer_test, outer_depth);
    }

    /// Whether another round follows.
    fn loop_condition(&mut self, repeat: &'p Loop) -> (&'p Expr, Value) {
        match &repeat.kind {
            LoopKind::Forever => (&repeat.body, Value::default()),
            LoopKind::Each { pattern, over } => {
                let range = self.eval(over);
                let element = Value { iterated: self.loop_depth, number: None, fixed: false, ..range };
                self.bind(pattern, element);
                // Threads may walk different arrays of one length.
                (over, Value { varies: range.varies && is_range(over), ..element.derived() })
            }
            LoopKind::While { condition, step } => {
                let mut value = self.eval(condition);
                if let ExprKind::Binary(BinaryOp::Lt, counter, end) = &plain(condition).kind
                    && value.varies
                {
                    let (counter, bound) = (self.peek(counter), self.peek(end));
                    let step = step.as_ref().or_else(|| last_statement(&repeat.body));
                    value.varies = counter.term != super::Term::Thread || !is_even(self.code, (end, bound), step);
                }
                (condition, Value { election: Election::None, ..value })
            }
        }
    }

    /// The value of `expr`, which has been run already.
    fn peek(&mut self, expr: &'p Expr) -> Value {
        let (events, guards, guard, mark) =
            (self.flow.events.len(), self.flow.guards.len(), self.guard, self.trail.len());
        let value = self.eval(expr);
        self.undo(mark);
        self.flow.events.truncate(events);
        self.flow.guards.truncate(guards);
        self.guard = guard;
        value
    }

    pub fn leave(&mut self, expr: &Expr, value: Option<&'p Expr>) {
        let value = value.map(|value| self.eval(value));
        let exit = match expr.kind {
            ExprKind::Continue => Exit::Continue,
            ExprKind::Break(_) => Exit::Break,
            _ => Exit::Return,
        };
        if let (Some(value), Exit::Return) = (value, exit) {
            let condition = self.guard.map(|guard| self.flow.guards[guard].condition);
            let value = condition.map_or(value, |condition| value.chosen_by(condition));
            self.result = Some(self.result.map_or(value, |earlier| earlier.join(value)));
            if !value.fixed {
                self.record(expr.span, EventKind::Return);
            }
        }
        self.exit = self.exit.or(Some(exit));
    }

    /// Runs a lambda's body where it is written, with nothing known of its arguments.
    pub fn closure(&mut self, closure: &'p Closure) {
        let (outer, exit, result, mark) = (self.guard, self.exit, self.result, self.trail.len());
        let guard = self.open_guard(GuardKind::Branch, &closure.body, Value::default(), true);
        self.breakable.push(None);
        self.eval(&closure.body);
        self.breakable.pop();
        self.close_guards(outer);
        let way = Way { value: Value::default(), assigned: self.undo(mark), exit: None, guard };
        self.merge(vec![way], Value::default());
        (self.exit, self.result) = (exit, result);
    }

    fn open_guard(&mut self, kind: GuardKind, test: &Expr, condition: Value, holds: bool) -> usize {
        let at = self.flow.events.len();
        let elects = match condition.election {
            Election::When(value) => value == holds,
            // `if (threadIdx.x) return;`
            Election::None => {
                !holds && condition.is_thread_index() && !matches!(plain(test).kind, ExprKind::Binary(..))
            }
        };
        self.flow.guards.push(Guard {
            parent: self.guard,
            kind,
            span: test.span,
            // However its index is spelled, the first thread is the same one.
            fingerprint: if elects && condition.term == super::Term::Thread && compares_with_zero(test) {
                0
            } else {
                Self::fingerprint(test, holds)
            },
            condition,
            single: elects || self.is_single(),
            needs: self.flags_in(test, holds),
            events: at..at,
            otherwise: (at..at, false),
            returns: false,
            resume: at,
        });
        *self.guard.insert(self.flow.guards.len() - 1)
    }

    /// The parameters that are not zero where the `test` `holds`, or fails.
    fn flags_in(&self, test: &Expr, holds: bool) -> Params {
        match &plain(test).kind {
            ExprKind::Unary(UnaryOp::Not, inner) => self.flags_in(inner, !holds),
            ExprKind::Binary(op, left, right) if *op == if holds { BinaryOp::And } else { BinaryOp::Or } => {
                with_stack(|| self.flags_in(left, holds)).with(self.flags_in(right, holds))
            }
            ExprKind::Path(path) if holds && self.code.function.role == Role::Kernel => {
                let signature = self.code.function.signature.get();
                let position = signature.generics.iter().position(|generic| generic.name == path.name());
                position.map_or(Params::default(), |position| Params::only(signature.params.len() + position))
            }
            &ExprKind::Local(local) if holds => match self.variable(local).value.number {
                Some(Number { param: Some(index), offset: 0 }) => Params::only(index.into()),
                _ => Params::default(),
            },
            _ => Params::default(),
        }
    }

    pub fn is_single(&self) -> bool {
        self.guard.is_some_and(|guard| self.flow.guards[guard].single)
    }

    /// Ends the guards that were opened inside `outer`.
    pub fn close_guards(&mut self, outer: Option<usize>) {
        while let Some(guard) = self.guard.filter(|_| self.guard != outer) {
            let guard = &mut self.flow.guards[guard];
            (guard.events.end, guard.resume) = (self.flow.events.len(), self.flow.events.len());
            self.guard = guard.parent;
        }
    }
}

fn compares_with_zero(test: &Expr) -> bool {
    match &plain(test).kind {
        ExprKind::Binary(BinaryOp::And, left, right) => compares_with_zero(left) || compares_with_zero(right),
        ExprKind::Binary(BinaryOp::Eq, _, right) => matches!(plain(right).kind, ExprKind::Literal(Literal::Int(0, _))),
        _ => false,
    }
}

fn is_range(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Method(call) => is_range(&call.receiver),
        other => matches!(other, ExprKind::Range { .. }),
    }
}
