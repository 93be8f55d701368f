//! Loops. What a round may assign is widened first, so one run of the body is the fixed point.

use super::counters::{doubled, ring_length};
use super::places::{is_constant, settled};
use super::prelude::*;
use super::summary::{self, Event};
use crate::analysis::limits::UNROLLED_ROUNDS;

/// The rounds of one loop.
pub struct Rounds {
    pub element: Value,
    counter: Value,
    count: Option<usize>,
}

impl Rounds {
    fn guard(counter: &Value, round: usize) -> Guard {
        Guard::from_iter([&Test::is(counter, Key::of(round as i128))])
    }

    /// What all the rounds add to a list, given what one adds in its `events`.
    pub fn spread(&self, entries: &[Entry], events: &[Event]) -> Vec<Entry> {
        match self.count.filter(|count| count * entries.len() <= Limit::Entries.most()) {
            Some(count) => {
                let of_round = |round: usize| {
                    let own = move |entry| match entry {
                        Entry::One(value, span) if round > 0 => Entry::One(made_again(&value, events, round), span),
                        other => other,
                    };
                    Entry::under(entries, &Self::guard(&self.counter, round)).into_iter().map(own)
                };
                (0..count).flat_map(of_round).collect()
            }
            None => Entry::unordered(entries),
        }
    }
}

/// The value as a later round has it: a buffer or a stream that the `events` make is another, also as a record's field.
fn made_again(value: &Value, events: &[Event], round: usize) -> Value {
    let anew = |old: &Value| old.rekeyed(Key::of((old.key(), round)));
    let own = |part: &Value| if is_made_by(events, part) { anew(part) } else { part.clone() };
    match value.kind() {
        Kind::Record { name, definition, fields } if fields.iter().any(|(_, part)| is_made_by(events, part)) => {
            let fields = fields.iter().map(|(name, part)| (name.clone(), own(part))).collect();
            anew(&value.with_kind(Kind::Record { name: name.clone(), definition: *definition, fields }))
        }
        _ => own(value),
    }
}

/// Whether the value is a buffer or a stream that one of the events gives.
fn is_made_by(events: &[Event], value: &Value) -> bool {
    let is_it = |part: &Value| part.key() == value.key();
    (matches!(value.kind(), Kind::Memory(_)) || value.ty.is_stream())
        && summary::has(events, &mut |event| match &event.kind {
            EventKind::Operation { result, .. } => is_it(result),
            EventKind::Call(call) => call.result.involves(is_it) && !call.args.iter().any(|arg| arg.involves(is_it)),
            _ => event.allocated().is_some_and(is_it),
        })
}

fn is_raw_memory(value: &Value) -> bool {
    matches!(value.kind(), Kind::Memory(_)) && matches!(value.ty, Ty::Pointer(_) | Ty::Scalar(_))
}

impl<'a> Evaluator<'a> {
    pub(super) fn repetition(&mut self, repeat: &'a Loop, span: Span) {
        match &repeat.kind {
            LoopKind::Each { pattern, over } => {
                let is_reference =
                    |&local| matches!(self.frame().body.local(local).ty, Type::Reference { constant: false, .. });
                let is_written = matches!(over.kind, ExprKind::Unary(UnaryOp::BorrowMut, _))
                    || matches!(pattern, Pattern::Bind(local) if is_reference(local));
                let over = self.eval(over);
                if is_written && over.ty.element().is_number() {
                    self.forget_numbers(&over);
                }
                self.each(&over, &[&repeat.body], span, |this, element| {
                    this.bind(pattern, element);
                    this.eval(&repeat.body)
                });
            }
            LoopKind::While { condition, step } => {
                let code: Vec<_> = [condition, &repeat.body].into_iter().chain(step).collect();
                self.rounds_of(None, step.is_some(), &code, span, |this| {
                    let holds = this.eval(condition);
                    this.eval(&repeat.body);
                    this.leaving = None;
                    step.iter().for_each(|step| drop(this.eval(step)));
                    Some(holds)
                });
            }
            LoopKind::Forever => self.rounds_of(None, false, &[&repeat.body], span, |this| {
                this.eval(&repeat.body);
                None
            }),
        }
    }

    /// Runs `body` for the elements of `over`, and returns the list of its results.
    pub(super) fn each(
        &mut self,
        over: &Value,
        code: &[&'a Expr],
        span: Span,
        body: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Vec<Entry> {
        let over = self.settle(over);
        let rounds = self.rounds(&over, span);
        if rounds.count == Some(0) && self.stack.len() > 1 {
            return Vec::new();
        }
        let (mut result, earlier) = (None, self.events.len());
        self.rounds_of(Some((&over, &rounds)), true, code, span, |this| {
            result = Some(body(this, rounds.element.clone()));
            None
        });
        let mut results = rounds.spread(
            &Vec::from_iter(result.map(|result| Entry::One(result, span))),
            self.events.get(earlier..).unwrap_or_default(),
        );
        // A mapped element is still the one that the caller wrote.
        if let Kind::List(list) = over.kind().clone() {
            for (result, source) in results.iter_mut().zip(list.entries) {
                if let (Entry::One(_, span), Entry::One(_, written)) = (result, source) {
                    *span = written;
                }
            }
        }
        results
    }

    pub(super) fn rounds(&mut self, over: &Value, span: Span) -> Rounds {
        let whole = match over.kind() {
            Kind::View { base, offset: None } if matches!(base.kind(), Kind::List(_)) => self.settle(base),
            _ => over.clone(),
        };
        let counter = self.made_from(How::Round, vec![over.clone()], Ty::USIZE, span);
        let (element, count) = match (whole.kind(), whole.elements()) {
            (Kind::Derived { how: How::Range, operands }, _) => {
                let count = if let [start, end] = &operands[..] { end.int().zip(start.int()) } else { None };
                let element = self.linked(counter.clone().typed(over.ty.element()), &operands[0]);
                (element, count.and_then(|(end, start)| usize::try_from(end.checked_sub(start)?).ok()))
            }
            (_, Some(all)) if (1..=UNROLLED_ROUNDS).contains(&all.len()) => {
                let each = all.iter().enumerate().map(|(round, one)| (Rounds::guard(&counter, round), (*one).clone()));
                let each = self.choice(each.collect(), span);
                (self.conform(each, settled(over.ty.element())).lent(over.borrowed || all[0].borrowed), Some(all.len()))
            }
            (Kind::List(list), _)
                if let [Entry::Many(like)] = &list.entries[..]
                    && (matches!(over.ty, Ty::Iterator(_))
                        || !self.is_c() && matches!(like.kind(), Kind::Memory(_) | Kind::Record { .. }))
                    && like.label().is_none()
                    && !matches!(like.kind(), Kind::Float | Kind::Null) =>
            {
                (like.clone(), None)
            }
            (_, all) => {
                let length =
                    if let Ty::Sequence(_, length) = whole.ty { length.map(|length| length as usize) } else { None };
                let element = self.element(over, Some(counter.clone()), span).lent(over.borrowed);
                (element, all.map(|all| all.len()).or(length))
            }
        };
        Rounds { element, counter, count: count.filter(|&count| count <= UNROLLED_ROUNDS) }
    }

    /// `round` gives the loop's condition. `code` is searched for what a round may assign.
    fn rounds_of(
        &mut self,
        each: Option<(&Value, &Rounds)>,
        is_counted: bool,
        code: &[&'a Expr],
        span: Span,
        round: impl FnOnce(&mut Self) -> Option<Value>,
    ) {
        let mut varying: Vec<_> =
            each.iter().flat_map(|(_, rounds)| [rounds.element.clone(), rounds.counter.clone()]).collect();
        let (mut variables, mut fields) = (Vec::new(), Vec::new());
        self.forget_lent_in(code);
        for target in self.assigned_in(code) {
            let (old, _) = self.nested(|this| this.eval(target));
            let now = self.made_from(How::Varying, vec![old.clone()], old.ty, old.span);
            let now = match (self.linked(now, &old), ring_length(target, code)) {
                (counter, Some(length)) if old.ty.is_number() && old.ty != Ty::BOOL => {
                    let length = self.fresh(Kind::Int(length), old.ty, old.span);
                    self.binary(BinaryOp::Rem, counter, length, old.span)
                }
                (now, _) => now,
            };
            self.nested(|this| this.assign(target, now.clone(), span));
            match target.kind {
                ExprKind::Local(local) => variables.push((self.slot_of(local), now.clone())),
                _ => fields.push((target, now.clone())),
            }
            varying.push(now);
        }
        let (mark, path_length, assignments, cuts) =
            (self.mark(), self.path.len(), self.state.assignments.len(), self.counts.jumps);
        self.counts.open_loops += 1;
        let (condition, events) = self.nested(round);
        self.counts.open_loops -= 1;
        self.leaving = None;
        self.path.truncate(path_length);
        // What a round leaves for the next is a `Varying` of what it found and what it assigned.
        for (target, before) in fields {
            let (after, _) = self.nested(|this| this.eval(target));
            varying.push(self.made_from(How::Varying, vec![before, after], Ty::Unknown, span));
        }
        let is_regular = std::mem::replace(&mut self.counts.jumps, cuts) == cuts;
        let only = match (&variables[..], &condition) {
            ([(slot, before)], Some(condition)) if is_regular && events.is_empty() && !is_counted => {
                self.state.slots[*slot].value.as_ref().and_then(|after| doubled(before, after, condition))
            }
            _ => None,
        };
        let mut changes = self.undo(mark);
        for (_, entries) in &mut changes.pushed {
            *entries = match each.filter(|_| is_regular) {
                Some((_, rounds)) => rounds.spread(entries, &events),
                None => Entry::unordered(entries),
            };
        }
        let mut values: rustc_hash::FxHashMap<_, _> =
            variables.iter().map(|(slot, before)| (*slot, vec![before.clone()])).collect();
        for (slot, value) in &self.state.assignments[assignments..] {
            values.get_mut(slot).into_iter().for_each(|values| values.push(value.clone()));
        }
        changes.slots.retain(|(slot, _)| !values.contains_key(slot));
        // A closure has assigned these, unseen: the loop may also not have run.
        for (slot, value) in &mut changes.slots {
            let both = self.state.slots[*slot].value.iter().chain([&*value]).cloned().collect();
            *value = self.made_from(How::Varying, both, settled(value.ty), value.span);
        }
        // What a round has stored is as uncertain.
        for (_, value) in &mut changes.stored {
            *value = self.widened(value, span);
        }
        for (slot, before) in variables {
            let after = self.made_from(How::Varying, values.remove(&slot).unwrap_or_default(), before.ty, before.span);
            varying.push(after.clone());
            changes.slots.push((slot, self.linked(only.clone().unwrap_or(after), &before)));
        }
        self.merge(&[(Guard::default(), changes)], span);
        let repeated =
            summary::Loop { varying, over: each.map(|(over, _)| over.clone()), condition, is_counted, events };
        self.emit(span, EventKind::Loop(repeated.into()));
    }

    /// The value, with its constants no longer known.
    fn widened(&mut self, value: &Value, span: Span) -> Value {
        let varying = |this: &mut Self, old: &Value| {
            let new = this.made_from(How::Varying, vec![old.clone()], old.ty, old.span);
            this.linked(new, old)
        };
        match value.elements() {
            _ if value.ty.is_number() && is_constant(value) => varying(self, value),
            Some(all) if all.iter().any(|one| one.int().is_some()) => {
                let entries = all.into_iter().map(|one| Entry::One(varying(self, one), span)).collect();
                self.list_from(Some(value), entries, value.ty, value.span)
            }
            _ => value.clone(),
        }
    }

    /// A constant whose address a call in `code` is given may be another in the next round.
    fn forget_lent_in(&mut self, code: &[&'a Expr]) {
        let mut visit = |expr: &'a Expr| {
            for (_, value) in self.lent_by(expr) {
                if value.ty.is_number() && is_constant(&value) {
                    self.forget(&value);
                }
            }
        };
        code.iter().for_each(|expr| expr.walk(&mut visit));
    }

    /// The variables whose addresses the call is given, each with its value.
    fn lent_by(&self, call: &'a Expr) -> Vec<(&'a Expr, Value)> {
        let lent = |mut arg: &'a Expr| {
            while let ExprKind::Cast { value, .. } = &arg.kind {
                arg = value;
            }
            let ExprKind::Unary(UnaryOp::Address | UnaryOp::BorrowMut, place) = &arg.kind else { return None };
            let ExprKind::Local(local) = place.kind else { return None };
            let value = self.state.slots[self.slot_of(local)].value.clone();
            Some((&**place, self.state.current(value.filter(|_| self.frame().body.local(local).mutable)?)))
        };
        call.as_call().into_iter().flat_map(|(_, args)| args).filter_map(lent).collect()
    }

    /// The variables declared before `code`, and the fields of those, that it assigns.
    fn assigned_in(&self, code: &[&'a Expr]) -> Vec<&'a Expr> {
        let (mut targets, mut seen) = (Vec::new(), rustc_hash::FxHashSet::default());
        let mut declared = rustc_hash::FxHashSet::default();
        let mut visit = |expr: &'a Expr| {
            let target = match &expr.kind {
                ExprKind::Assign { target, .. } => &**target,
                // As `cudaMalloc` does, it may put other memory there.
                ExprKind::Call { .. }
                    if let Some((place, _)) =
                        self.lent_by(expr).into_iter().find(|(_, value)| is_raw_memory(value)) =>
                {
                    place
                }
                ExprKind::Let(declaration) => {
                    declared.extend(if let Pattern::Bind(local) = declaration.pattern { Some(local) } else { None });
                    return;
                }
                _ => return,
            };
            let (mut root, mut names) = (target, Vec::new());
            while let ExprKind::Field { base, name } = &root.kind {
                names.push(name);
                root = base;
            }
            if let ExprKind::Local(local) = root.kind
                && !declared.contains(&local)
                && self.state.slots[self.slot_of(local)].value.is_some()
                && seen.insert((local, names))
            {
                targets.push(target);
            }
        };
        code.iter().for_each(|expr| expr.walk(&mut visit));
        targets
    }
}
