//! Branches, patterns, loops and exits.

use super::lowerer::{Binding, Lowerer, Typed};
use super::*;
use crate::analysis::kernel::code::plain;
use crate::model::{Arm, Expr, ExprKind, IfForm, LoopKind, Pattern};

impl Lowerer<'_> {
    pub fn branch(&mut self, test: &Expr, then: &Expr, otherwise: Option<&Expr>, form: IfForm) -> Typed {
        let condition = match &test.kind {
            // An `#if` that the build decides.
            ExprKind::Other(parts) if parts.is_empty() && form == IfForm::CompileTime => {
                Op::Apply(number::symbol(test.span), Vec::new())
            }
            _ => self.value(test).op,
        };
        let mut caps = Vec::new();
        if otherwise.is_none() && only_returns(then) {
            add_caps(&condition, &mut caps);
        }
        let otherwise = |this: &mut Self| otherwise.map_or(Op::NOTHING.untyped(), |it| this.value(it));
        let branch = self.choose(condition, |this| this.value(then), otherwise);
        if caps.is_empty() {
            return branch;
        }
        caps.push(branch.op);
        Op::Sequence(caps).typed(branch.ty)
    }

    pub fn choose(
        &mut self,
        condition: Op,
        then: impl FnOnce(&mut Self) -> Typed,
        otherwise: impl FnOnce(&mut Self) -> Typed,
    ) -> Typed {
        match condition.exact() {
            Some(0) => return otherwise(self),
            Some(_) => return then(self),
            None => {}
        }
        self.conditions += 1;
        let ((first, of_first), (second, of_second)) = (self.noting(then), self.noting(otherwise));
        self.conditions -= 1;
        let ty = match (&first.ty, &second.ty) {
            (Ty::Int(_), Ty::Int(_)) if first.ty != second.ty => self.common(&first.ty, &second.ty).1,
            (Ty::Int(_), Ty::Float(_)) => second.ty,
            _ => first.ty.or(second.ty),
        };
        // A pointer to one variable or another is not followed, so neither is known from here on.
        let arms = [first.op, second.op].map(|arm| match &arm {
            Op::Address(array) if matches!((array.space, &array.ty), (Space::Private(_), Ty::Int(_))) => arm.escaped(),
            _ => arm,
        });
        Op::Branch(Box::new(Branch { condition, arms, traits: [of_first, of_second] })).typed(ty)
    }

    /// Binds the pattern's variables, and gives whether it matches.
    pub fn matches(&mut self, pattern: &Pattern, value: Typed) -> Op {
        match pattern {
            Pattern::Any | Pattern::Rest => Op::Sequence(vec![value.op, Op::Number(1)]),
            Pattern::Bind(id) => Op::Sequence(vec![self.declare(*id, Some(value)), Op::Number(1)]),
            Pattern::Value(wanted) => {
                let wanted = self.value(wanted);
                self.operate(BinaryOp::Eq, value, wanted).op
            }
            // A checked access to a slice is a guard, and is taken to pass.
            Pattern::Record { fields, .. } if fields.len() == 1 && matches!(value.ty, Ty::Pointer(_)) => {
                self.matches(&fields[0].1, value)
            }
            Pattern::Either(all) => {
                let slot = self.temporary();
                let tests: Vec<_> =
                    all.iter().map(|one| self.matches(one, Op::Get(slot).typed(value.ty.clone()))).collect();
                let any = tests.into_iter().reduce(|a, b| Op::binary(BinaryOp::BitOr, Int::WIDE, a, b));
                Op::Sequence(vec![Op::Let(slot, Box::new(value.op)), any.unwrap_or(Op::Unknown)])
            }
            Pattern::Sequence(_) | Pattern::Record { .. } | Pattern::Other => {
                Op::Sequence(vec![value.op.escaped(), self.impure()])
            }
        }
    }

    /// One branch after another, so that a long `switch` does not nest.
    pub fn arms(&mut self, subject: &Expr, arms: &[Arm]) -> Typed {
        let (subject, [held, is_open, result]) = (self.value(subject), [(); 3].map(|()| self.temporary()));
        let set = |slot, value| Op::Set(slot, Box::new(value));
        let mut steps = vec![Op::Let(held, Box::new(subject.op)), Op::Let(is_open, Box::new(Op::Number(1)))];
        steps.push(Op::Let(result, Box::new(Op::Undefined)));
        let (mut ty, no) = (Ty::Unknown, |_: &mut Self| Op::Number(0).typed(Ty::BOOL));
        let (defaults, cases): (Vec<_>, Vec<_>) =
            arms.iter().partition(|arm| matches!(arm.pattern, Pattern::Any) && arm.guard.is_none());
        self.noting(|this| {
            for arm in cases.into_iter().chain(defaults) {
                let test = |this: &mut Self| {
                    let matches = this.matches(&arm.pattern, Op::Get(held).typed(subject.ty.clone()));
                    let Some(guard) = &arm.guard else { return matches.typed(Ty::BOOL) };
                    this.choose(matches, |this| this.value(guard), no)
                };
                let taken = this.choose(Op::Get(is_open), test, no).op;
                let run = |this: &mut Self| {
                    let body = this.value(&arm.body);
                    ty = std::mem::take(&mut ty).or(body.ty);
                    Op::Sequence(vec![set(is_open, Op::Number(0)), set(result, body.op)]).untyped()
                };
                steps.push(this.choose(taken, run, no).op);
            }
            steps.push(Op::Get(result));
            if !this.is_rust() {
                steps = vec![this.catch(Exit::Break, Op::Sequence(std::mem::take(&mut steps)))];
            }
        });
        Op::Sequence(steps).typed(ty)
    }

    pub fn leave(&mut self, exit: Exit, value: Option<&Expr>) -> Op {
        let mut value = value.map_or(Op::NOTHING.untyped(), |value| self.value(value));
        if exit == Exit::Return {
            self.result = std::mem::take(&mut self.result).or(value.ty.clone());
            value = self.converted(value, &self.result.clone());
        }
        self.note(Traits::exit(exit));
        Op::Leave(exit, Box::new(value.op))
    }

    /// `body` must be all that has been lowered since [`Self::noting`] began.
    pub fn catch(&mut self, exit: Exit, body: Op) -> Op {
        if !self.traits.has(Traits::exit(exit)) {
            return body;
        }
        self.traits = self.traits.without(Traits::exit(exit));
        Op::Catch(exit, Box::new(body))
    }

    pub fn repeat(&mut self, span: Span, repeat: &crate::model::Loop) -> Op {
        let (mut before, mut binding) = (Vec::new(), Op::NOTHING);
        let mut head = None;
        if let LoopKind::Each { pattern, over } = &repeat.kind {
            let (condition, step, element) = self.iteration(over, &mut before);
            (head, binding) = (Some((condition, step)), self.matches(pattern, element));
        }
        let lower = |this: &mut Self| {
            let first = this.assigned.len();
            let ((body, is_empty), _) = this.noting(|this| {
                let body = this.statement(&repeat.body).op;
                let is_empty = matches!(body, Op::Number(_));
                (this.catch(Exit::Continue, Op::Sequence(vec![binding, body])), is_empty)
            });
            let in_body = this.assigned.len();
            let (condition, step, tests_last) = match (&repeat.kind, head) {
                (_, Some((condition, step))) => (condition, step, false),
                (LoopKind::While { condition, step }, _) => {
                    let tests_last = span.contains(condition.span)
                        && span.contains(repeat.body.span)
                        && repeat.body.span.end <= condition.span.start;
                    let (mut test, traits) = this.noting(|this| this.value(condition).op);
                    // A loop that only reads memory waits for another thread.
                    if is_empty && step.is_none() && traits.has(Traits::MEMORY) {
                        test = Op::Sequence(vec![this.sync(Sync::Possible, span), Op::Number(0)]);
                    }
                    (test, step.as_ref().map_or(Op::NOTHING, |step| this.statement(step).op), tests_last)
                }
                _ => (Op::Number(1), Op::NOTHING, false),
            };
            let mut assigned = this.assigned.split_off(first);
            let exits = Traits::exit(Exit::Break).with(Traits::exit(Exit::Return));
            let counter = counter(&condition, &step, &assigned)
                .filter(|counter| !this.traits.has(exits) && !assigned[..in_body - first].contains(&counter.slot));
            if let Some(counter) = &counter {
                this.note_extent(&Op::Get(counter.slot), counter.stride.exact());
            }
            assigned.sort_unstable();
            assigned.dedup();
            this.assigned.extend(&assigned);
            let whole = Loop { span, condition, tests_last, body, step, counter, assigned, traits: this.traits };
            this.catch(Exit::Break, Op::Loop(Box::new(whole)))
        };
        before.push(self.noting(lower).0);
        Op::Sequence(before)
    }

    /// The condition, the step and the element of a loop over `over`.
    fn iteration(&mut self, over: &Expr, before: &mut Vec<Op>) -> (Op, Op, Typed) {
        let (range, stride) = match &over.kind {
            ExprKind::Method(call) if call.name == "step_by" => (&call.receiver, call.args.first()),
            _ => (over, None),
        };
        let ExprKind::Range { start: Some(start), end: Some(end), inclusive } = &range.kind else {
            before.push(self.value(over).op.escaped());
            return (self.impure(), Op::NOTHING, Op::Unknown.untyped());
        };
        let (start, end) = (self.value(start), self.value(end));
        let stride = stride.map_or(Op::Number(1), |stride| self.value(stride).op);
        let [counter, limit, step] = [start.op, end.op, stride].map(|value| {
            let slot = self.temporary();
            self.variables[slot.0].binding = Binding::Value;
            before.push(Op::Let(slot, Box::new(value)));
            slot
        });
        let test = if *inclusive { BinaryOp::Le } else { BinaryOp::Lt };
        let condition = Op::binary(test, Int::WIDE, Op::Get(counter), Op::Get(limit));
        let step = Op::Set(counter, Box::new(Op::Get(counter).plus(Op::Get(step))));
        (condition, step, Op::Get(counter).typed(start.ty.or(end.ty)))
    }
}

fn counter(condition: &Op, step: &Op, assigned: &[Slot]) -> Option<Counter> {
    let (Op::Binary(test, _, compared), Op::Set(slot, next)) = (condition, step) else { return None };
    let next = if let Op::Convert(_, inner) = &**next { inner } else { next };
    let Op::Binary(direction @ (BinaryOp::Add | BinaryOp::Sub), _, moved) = &**next else { return None };
    let ([Op::Get(tested), bound], [Op::Get(old), stride]) = (&**compared, &**moved) else { return None };
    let beyond = match (test, direction) {
        (BinaryOp::Lt, BinaryOp::Add) => -1,
        (BinaryOp::Gt, BinaryOp::Sub) => 1,
        (BinaryOp::Le, BinaryOp::Add) | (BinaryOp::Ge, BinaryOp::Sub) => 0,
        _ => return None,
    };
    let sign = Op::Number(if *direction == BinaryOp::Add { 1 } else { -1 });
    (tested == slot && old == slot && is_invariant(bound, assigned) && is_invariant(stride, assigned)).then(|| {
        Counter { slot: *slot, stride: stride.clone().times(sign), last: bound.clone().plus(Op::Number(beyond)) }
    })
}

fn is_invariant(op: &Op, assigned: &[Slot]) -> bool {
    match op {
        Op::Number(_) | Op::Builtin(..) => true,
        Op::Get(slot) => !assigned.contains(slot),
        Op::Convert(_, inner) => is_invariant(inner, assigned),
        Op::Binary(_, _, operands) | Op::Pick(_, _, operands) => operands.iter().all(|it| is_invariant(it, assigned)),
        _ => false,
    }
}

fn only_returns(expr: &Expr) -> bool {
    match &plain(expr).kind {
        ExprKind::Block { statements, tail } => tail.as_deref().or(statements.last()).is_some_and(only_returns),
        other => matches!(other, ExprKind::Return(_)),
    }
}

/// The upper bounds that hold once `condition` has proved false.
fn add_caps(condition: &Op, caps: &mut Vec<Op>) {
    match condition {
        Op::Binary(test @ (BinaryOp::Gt | BinaryOp::Ge), _, operands) => {
            if let (Op::Get(slot), Some(bound @ 2..)) = (&operands[0], operands[1].exact()) {
                caps.push(Op::Cap(*slot, bound - i64::from(*test == BinaryOp::Ge)));
            }
        }
        Op::Branch(either) if either.arms[0].exact() == Some(1) => {
            add_caps(&either.condition, caps);
            add_caps(&either.arms[1], caps);
        }
        _ => {}
    }
}
