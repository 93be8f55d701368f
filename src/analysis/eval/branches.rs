//! `if`, `match` and `switch`: each arm is run, undone, and merged with the others.

use super::patterns::verdict;
use super::prelude::*;
use super::state::Changes;
use crate::analysis::trace::{self, Branch, BranchKind};

/// What a branch is about.
struct Head {
    subject: Value,
    subject_span: Span,
    kind: BranchKind,
    is_implied: bool,
    span: Span,
}

/// An arm that may be taken, or with `is_possible` false one that a constant turns off.
struct Case {
    position: usize,
    span: Span,
    tests: Vec<Test>,
    is_possible: bool,
    /// It is taken when an `Option` or a `Result` holds nothing.
    is_failure: bool,
}

impl<'a> Evaluator<'a> {
    pub(super) fn conditional(
        &mut self,
        condition: &'a Expr,
        then: &'a Expr,
        otherwise: Option<&'a Expr>,
        compile_time: bool,
        span: Span,
    ) -> Value {
        let subject = self.eval(condition);
        let kind = if compile_time { BranchKind::CompileTime } else { kind_of(&subject) };
        let head = Head { subject: subject.clone(), subject_span: condition.span, kind, is_implied: false, span };
        let always = self.truth(true, span);
        let arms = [(subject, then.span), (always, otherwise.map_or(span, |otherwise| otherwise.span))];
        self.branch(head, &arms, &mut |this, position| match (position, otherwise) {
            (0, _) => this.eval(then),
            (_, Some(otherwise)) => this.eval(otherwise),
            _ => this.void(span),
        })
    }

    /// A branch that a library call or `let ... else` stands for.
    pub(super) fn either(
        &mut self,
        condition: Value,
        span: Span,
        spans: [Span; 2],
        mut then: impl FnMut(&mut Self) -> Value,
        mut otherwise: impl FnMut(&mut Self) -> Value,
    ) -> Value {
        let head = Head {
            subject: condition.clone(),
            subject_span: condition.span,
            kind: kind_of(&condition),
            is_implied: true,
            span,
        };
        let arms = [(condition, spans[0]), (self.truth(true, span), spans[1])];
        self.branch(head, &arms, &mut |this, position| if position == 0 { then(this) } else { otherwise(this) })
    }

    pub(super) fn selection(&mut self, subject: &'a Expr, arms: &'a [Arm], span: Span) -> Value {
        let value = self.eval(subject);
        let mut conditions = Vec::with_capacity(arms.len() + 1);
        for arm in arms {
            self.bind(&arm.pattern, value.clone());
            let mut fits = self.matches(&arm.pattern, &value, subject.span);
            if let Some(guard) = &arm.guard {
                let passes = self.eval(guard);
                fits = self.binary(BinaryOp::And, fits, passes, guard.span);
            }
            conditions.push((fits, arm.body.span));
        }
        let mut order: Vec<_> = (0..arms.len()).collect();
        if self.is_c() {
            // `default` may stand anywhere, or be missing.
            order.sort_by_key(|&position| matches!(arms[position].pattern, Pattern::Any));
            conditions = order.iter().map(|&position| conditions[position].clone()).collect();
            conditions.push((self.truth(true, span), span));
        }
        let handles_errors = conditions.iter().any(|(fits, _)| kind_of(fits) == BranchKind::ErrorHandling);
        let kind = if handles_errors { BranchKind::ErrorHandling } else { BranchKind::Ordinary };
        let head = Head { subject: value, subject_span: subject.span, kind, is_implied: false, span };
        self.branch(head, &conditions, &mut |this, position| match order.get(position) {
            Some(&position) => this.eval(&arms[position].body),
            None => this.void(span),
        })
    }

    /// A call that may reach any of `implementations`, where a capture depends on which.
    pub(super) fn call_each(&mut self, implementations: &[&ItemId], call: &Invocation) -> Option<Value> {
        const MOST_IMPLEMENTATIONS: usize = 4;
        let matters = || self.is_capturing || implementations.iter().any(|&&id| self.analysis.may_begin_capture(id));
        if self.detail == Detail::Own || implementations.is_empty() || !matters() {
            return None;
        }
        if implementations.len() > MOST_IMPLEMENTATIONS {
            return self.is_capturing.then(|| self.unknown_call(call, Some(*implementations[0]), Ty::Unknown));
        }
        let (subject, span) = (self.opaque(Ty::Unknown, call.span), call.span);
        let arms: Vec<_> = implementations.iter().map(|_| (self.opaque(Ty::BOOL, span), span)).collect();
        let arms = [&arms[..], &[(self.truth(true, span), span)]].concat();
        let head = Head { subject, subject_span: span, kind: BranchKind::CompileTime, is_implied: true, span };
        Some(self.branch(head, &arms, &mut |this, position| match implementations.get(position) {
            Some(&&id) => this.call_project(&[id], call),
            // One that does not use the GPU.
            None => this.opaque(Ty::Unknown, span),
        }))
    }

    /// Runs the first of `arms` whose condition holds, for each that may be the first.
    fn branch(&mut self, head: Head, arms: &[(Value, Span)], run: &mut dyn FnMut(&mut Self, usize) -> Value) -> Value {
        let (cases, disabled): (Vec<_>, Vec<_>) = cases(arms).into_iter().partition(|case| case.is_possible);
        // The traced function's own code is audited even where a constant turns it off.
        for case in disabled.iter().filter(|_| self.stack.len() == 1).collect::<Vec<_>>() {
            self.disabled_arm(&head, case, run);
        }
        if let [only] = &cases[..] {
            return run(self, only.position);
        }
        let (was_capturing, path_length) = (self.is_capturing, self.path.len());
        let (mut taken, mut going_on, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let (mut is_capturing, mut is_noted) = (false, self.is_attentive());
        for case in &cases {
            let mark = self.mark();
            self.is_capturing = was_capturing;
            self.path.extend(case.tests.iter().cloned());
            let (value, events) = self.nested(|this| run(this, case.position));
            let (guard, leaves) = (Guard::of(&self.path[path_length..]), self.leaving.take());
            self.path.truncate(path_length);
            let (changes, gives_error) = (self.undo(mark), matches!(value.kind(), Kind::Failure));
            if case.is_failure && !matches!(leaves, Some(Leave::Fail | Leave::Panic)) && !gives_error {
                self.note_probe(&head.subject);
            }
            let yields = if was_capturing { yields(&value, &changes) } else { Vec::new() };
            // A later branch on a flag that is set here needs to know what set it.
            is_noted |= self.detail != Detail::Own
                && (is_flag(&value) || changes.slots.iter().any(|(_, value)| is_flag(value)));
            match leaves {
                None => {
                    is_capturing |= self.is_capturing;
                    values.push((guard.clone(), value));
                    going_on.push((guard, changes));
                }
                Some(Leave::Round) => {
                    changes.pushed.into_iter().for_each(|(list, entries)| self.append_unordered(list, &entries))
                }
                Some(Leave::Return) => is_capturing |= self.is_capturing && !was_capturing,
                Some(_) => {}
            }
            is_noted |= !events.is_empty() || matches!(leaves, Some(Leave::Return | Leave::Round));
            taken.push(trace::Arm {
                span: case.span,
                guard: Guard(case.tests.clone()),
                events,
                leaves,
                gives_error,
                yields,
            });
        }
        self.is_capturing = is_capturing || was_capturing && going_on.is_empty();
        self.merge(&going_on, head.span);
        if going_on.is_empty() {
            let ways = [Leave::Round, Leave::Return, Leave::Fail, Leave::Panic];
            self.leaving = ways.into_iter().find(|way| taken.iter().any(|arm| arm.leaves == Some(*way)));
        } else if going_on.len() < cases.len() {
            self.path.extend(Guard::any(going_on.iter().map(|(guard, _)| guard)).0);
        }
        if is_noted {
            self.note_branch(&head, head.kind, taken);
        }
        if values.iter().all(|(_, value)| value.ty == Ty::Void) {
            self.void(head.span)
        } else {
            self.choice(values, head.span)
        }
    }

    fn disabled_arm(&mut self, head: &Head, case: &Case, run: &mut dyn FnMut(&mut Self, usize) -> Value) {
        let (mark, path_length) = (self.mark(), self.path.len());
        let outer = (std::mem::replace(&mut self.is_disabled, true), self.is_capturing, self.rounds_cut);
        let (_, events) = self.nested(|this| run(this, case.position));
        (self.is_disabled, self.is_capturing, self.rounds_cut) = outer;
        self.path.truncate(path_length);
        self.undo(mark);
        let leaves = self.leaving.take();
        if !events.is_empty() {
            let arm = |span, events, leaves| trace::Arm {
                span,
                guard: Guard::default(),
                events,
                leaves,
                gives_error: false,
                yields: Vec::new(),
            };
            let arms = vec![arm(case.span, events, leaves), arm(head.span, Vec::new(), None)];
            self.note_branch(head, BranchKind::CompileTime, arms);
        }
    }

    fn note_branch(&mut self, head: &Head, kind: BranchKind, arms: Vec<trace::Arm>) {
        let (condition, condition_span, is_implied) = (head.subject.clone(), head.subject_span, head.is_implied);
        self.emit(head.span, EventKind::Branch(Branch { condition, condition_span, kind, is_implied, arms }.into()));
    }
}

pub fn is_flag(value: &Value) -> bool {
    matches!(value.kind(), Kind::Absent) || value.ty != Ty::Text && value.label().is_some()
}

fn yields(value: &Value, changes: &Changes) -> Vec<Key> {
    let assigned = changes.slots.iter().map(|(_, value)| value).chain(changes.stored.iter().map(|(_, value)| value));
    let mut all: Vec<_> = std::iter::once(value).chain(assigned).collect();
    let pushed = changes.pushed.iter().flat_map(|(_, entries)| entries);
    pushed.for_each(|entry| entry.each_value(&mut |value| all.push(value)));
    all.into_iter().flat_map(trace::choosable).collect()
}

fn cases(arms: &[(Value, Span)]) -> Vec<Case> {
    const MOST_LABELS: usize = 64;
    const MOST_FAILED: usize = 8;
    // What is known from the earlier arms not having been taken.
    let mut failed: Vec<Test> = Vec::new();
    let (mut is_reachable, mut follows_success) = (true, false);
    let mut all = Vec::with_capacity(arms.len());
    for (position, (condition, span)) in arms.iter().enumerate() {
        let verdict = decided(condition);
        let mut tests = Vec::new();
        add_tests(condition, true, &mut tests);
        let implied = |old: &&Test| !tests.iter().any(|own| own.holds && own.subject == old.subject);
        let earlier: Vec<_> = failed.iter().rev().filter(implied).take(MOST_FAILED).cloned().collect();
        tests.extend(earlier);
        let success = tests_success(condition);
        let is_failure = success == Some(false) || success.is_none() && follows_success;
        all.push(Case {
            position,
            span: *span,
            tests,
            is_possible: is_reachable && verdict != Some(false),
            is_failure,
        });
        (is_reachable, follows_success) =
            (is_reachable && verdict != Some(true), follows_success || success == Some(true));
        let mut negations = Vec::new();
        add_tests(condition, false, &mut negations);
        for negation in negations {
            let same = |old: &&mut Test| {
                old.subject == negation.subject && !old.holds && !negation.holds && old.labels.len() < MOST_LABELS
            };
            match failed.iter_mut().rev().take(MOST_FAILED).find(same) {
                Some(old) => old.labels = old.labels.iter().chain(&*negation.labels).copied().collect(),
                None => failed.push(negation),
            }
        }
    }
    all
}

pub fn decided(condition: &Value) -> Option<bool> {
    match condition.kind() {
        Kind::Bool(truth) => Some(*truth),
        Kind::Int(number) => Some(*number != 0),
        _ => None,
    }
}

/// `Some(true)` for a condition that asks for `Some` or `Ok`, `Some(false)` for `None` or `Err`.
fn tests_success(condition: &Value) -> Option<bool> {
    match condition.kind() {
        Kind::Derived {
            how: How::Matches(Some(PatternTest::Success(wanted) | PatternTest::Present(wanted))), ..
        } => Some(*wanted),
        Kind::Derived { how: How::Binary(BinaryOp::And), operands } => tests_success(operands.first()?),
        _ => None,
    }
}

fn kind_of(condition: &Value) -> BranchKind {
    match condition.kind() {
        Kind::Derived { how: How::Matches(Some(PatternTest::Success(_))), .. } => BranchKind::ErrorHandling,
        Kind::Derived { how: How::Not, operands } => operands.first().map_or(BranchKind::Ordinary, kind_of),
        _ => BranchKind::Ordinary,
    }
}

/// Adds what follows from `condition` being `truth`.
fn add_tests(condition: &Value, truth: bool, tests: &mut Vec<Test>) {
    const MOST_TESTS: usize = 16;
    let is_true = || PatternTest::OneOf(vec![Key::of(("bool", true))]);
    match condition.kind() {
        _ if tests.len() >= MOST_TESTS => {}
        Kind::Bool(_) | Kind::Int(_) => {}
        Kind::Derived { how: How::Not, operands } => operands.iter().for_each(|inner| add_tests(inner, !truth, tests)),
        Kind::Derived { how: How::Matches(Some(test)), operands } => {
            operands.iter().for_each(|subject| narrow(subject, test, truth, tests))
        }
        Kind::Derived { how: How::Binary(op @ (BinaryOp::Eq | BinaryOp::Ne)), operands }
            if let [left, right] = &operands[..]
                && let Some((subject, label)) =
                    right.label().map(|label| (left, label)).or(left.label().map(|label| (right, label))) =>
        {
            narrow(subject, &PatternTest::OneOf(vec![label]), truth == (*op == BinaryOp::Eq), tests);
        }
        Kind::Derived { how: How::Binary(op @ (BinaryOp::And | BinaryOp::Or)), operands } => {
            narrow(condition, &is_true(), truth, tests);
            if truth == (*op == BinaryOp::And) {
                operands.iter().for_each(|inner| add_tests(inner, truth, tests));
            }
        }
        Kind::Choice(all) => {
            let possible: Vec<_> = all.iter().filter(|(_, one)| decided(one) != Some(!truth)).collect();
            tests.push(Test { holds: truth, ..Test::is(condition.key(), Key::of(("bool", true))) });
            tests.extend(Guard::any(possible.iter().map(|(guard, _)| guard)).0);
            if let [(_, only)] = possible[..] {
                add_tests(only, truth, tests);
            }
        }
        _ => narrow(condition, &is_true(), truth, tests),
    }
}

/// Adds that `subject` passes `test`, or fails it; for a choice, also what its fitting alternatives have in common.
fn narrow(subject: &Value, test: &PatternTest, passes: bool, tests: &mut Vec<Test>) {
    tests.push(match test {
        PatternTest::OneOf(labels) if labels[..] == [Key::of(("bool", false))] => {
            Test { holds: !passes, ..Test::is(subject.key(), Key::of(("bool", true))) }
        }
        PatternTest::OneOf(labels) => {
            Test { subject: subject.key(), labels: labels.iter().copied().collect(), holds: passes }
        }
        PatternTest::Success(wanted) | PatternTest::Present(wanted) => Test {
            holds: passes == *wanted,
            ..Test::is_present(subject.key(), matches!(test, PatternTest::Success(_)))
        },
    });
    if let Kind::Choice(all) = subject.kind() {
        let possible = all.iter().filter(|(_, one)| verdict(test, one) != Some(!passes));
        tests.extend(Guard::any(possible.map(|(guard, _)| guard)).0);
    }
}
