//! Which way a summary's branches go once some of its values are taken as given: no GPU, say, or no feature.

use crate::analysis::facts::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Known {
    /// `None` or `Err`. What would have been inside counts as zero.
    Nothing,
    Bool(bool),
    Int(i128),
}

/// Why a walk through events ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Round,
    Return,
    /// The function returns `Err` or `None`.
    Error,
    /// A panic.
    Failure,
    /// The program ends well, or what it does next is unknown.
    End,
}

impl Stop {
    pub fn after(arm: &Arm) -> ControlFlow<Stop> {
        arm.leaves.map_or(Continue(()), |leave| {
            Break(match leave {
                Leave::Break | Leave::Continue => Stop::Round,
                Leave::Return => Stop::Return,
                Leave::Fail => Stop::Error,
                Leave::Panic => Stop::Failure,
            })
        })
    }
}

/// How things go on around a construct that `expected` only leaves.
pub fn caught(end: ControlFlow<Stop>, expected: Stop) -> ControlFlow<Stop> {
    if end == Break(expected) { Continue(()) } else { end }
}

/// It learns from each branch that it decides, so it must be shown them in order.
#[derive(Clone, Default)]
pub struct Supposition {
    assumed: FxHashMap<Key, Known>,
    /// The tests that hold, by their subject.
    holding: FxHashMap<Key, Vec<Test>>,
}

impl Supposition {
    pub fn assume(&mut self, value: &Value, known: Known) {
        self.assumed.insert(value.key(), known);
    }

    /// Whether a `?`, an `unwrap`, an assertion or an `exit` lets the code go on.
    pub fn passes(&self, event: &EventKind) -> ControlFlow<Stop> {
        let is = |value: &Value, known| self.of(value) == Some(known);
        let is_missing = |value: &Value| value.wraps == 0 && is(value, Known::Nothing);
        let (name, args) = match event {
            EventKind::Exit(Exit::Try(value)) if is_missing(value) => return Break(Stop::Error),
            EventKind::Macro { name, args } => (name.as_str(), &args[..]),
            EventKind::Call(call) => (call.library_name().unwrap_or_default(), &call.args[..]),
            _ => return Continue(()),
        };
        match (name, args) {
            ("unwrap" | "expect", [value, ..]) if is_missing(value) => Break(Stop::Failure),
            ("assert" | "ensure" | "ASSERT_TRUE", [claim, ..]) if is(claim, Known::Bool(false)) => Break(Stop::Failure),
            ("panic" | "unreachable" | "FAIL", _) => Break(Stop::Failure),
            ("exit", [status]) => Break(if is(status, Known::Int(0)) { Stop::End } else { Stop::Failure }),
            _ => Continue(()),
        }
    }

    /// The arms that may be taken.
    pub fn arms<'b>(&mut self, branch: &'b Branch) -> Vec<&'b Arm> {
        let is_disabled = |arm: &Arm| branch.kind == BranchKind::Disabled && std::ptr::eq(arm, &branch.arms[0]);
        let arms: Vec<_> = branch
            .arms
            .iter()
            .filter(|arm| self.allows(&arm.guard, &mut Seen::default()) && !is_disabled(arm))
            .collect();
        if let [only] = arms[..] {
            only.guard.iter().for_each(|test| self.learn(test.clone()));
        }
        arms
    }

    fn learn(&mut self, test: Test) {
        let known = self.holding.entry(test.subject).or_default();
        if !known.contains(&test) {
            known.push(test);
        }
    }

    fn allows(&self, guard: &Guard, seen: &mut Seen) -> bool {
        guard.iter().all(|test| {
            let passes = match (test.aspect, self.within(&test.term, seen)) {
                (Aspect::Label, Some(known)) if test.is_of_truth() => Some(known.truth()),
                (Aspect::Label, Some(known)) => Some(test.labels.contains(&known.label())),
                (_, Some(Known::Nothing)) => Some(false),
                _ => None,
            };
            passes.is_none_or(|passes| passes == test.holds)
                && self.holding.get(&test.subject).is_none_or(|known| !known.iter().any(|its| its.excludes(test)))
        })
    }

    /// The one alternative that is left of a choice, or else the value itself.
    pub fn narrowed<'v>(&self, value: &'v Value) -> &'v Value {
        let Kind::Choice(all) = value.kind() else { return value };
        let mut left = all.iter().filter(|(guard, _)| self.allows(guard, &mut Seen::default()));
        if let (Some((_, only)), None) = (left.next(), left.next()) { only } else { value }
    }

    pub fn of(&self, value: &Value) -> Option<Known> {
        self.within(value, &mut Seen::default())
    }

    fn within(&self, value: &Value, seen: &mut Seen) -> Option<Known> {
        if let Some(known) =
            self.assumed.get(&value.key()).map(|known| Some(*known)).or_else(|| seen.get(&value.address()).copied())
        {
            return known;
        }
        let known = with_stack(|| self.by_parts(value, seen));
        seen.insert(value.address(), known);
        known
    }

    fn by_parts(&self, value: &Value, seen: &mut Seen) -> Option<Known> {
        let mut of = |operand: &Value| self.within(operand, seen);
        match value.kind() {
            Kind::Bool(truth) => Some(Known::Bool(*truth)),
            Kind::Int(number) => Some(Known::Int(*number)),
            Kind::Absent | Kind::Failure => Some(Known::Nothing),
            Kind::Constant(name) if name.to_lowercase().ends_with("success") => Some(Known::Int(0)),
            Kind::Choice(all) => {
                let possible: Vec<_> = all.iter().filter(|(guard, _)| self.allows(guard, seen)).collect();
                let mut left = possible.into_iter().map(|(_, one)| self.within(one, seen));
                left.next()?.filter(|first| left.all(|other| other == Some(*first)))
            }
            Kind::Derived { how, operands } => match (how, &operands[..]) {
                (How::Not, [operand]) => Some(Known::Bool(!of(operand)?.truth())),
                (How::Matches(Some(test)), [subject]) => Some(Known::Bool(match (test, of(subject)?) {
                    (PatternTest::Success(wanted) | PatternTest::Present(wanted), Known::Nothing) => !wanted,
                    (PatternTest::OneOf(labels), known) => labels.contains(&known.label()),
                    _ => return None,
                })),
                (How::Binary(op), [left, right]) => binary(*op, of(left), of(right), right).map(Known::Bool),
                _ => None,
            },
            _ => None,
        }
    }
}

impl Known {
    fn number(self) -> i128 {
        match self {
            Known::Nothing => 0,
            Known::Bool(truth) => truth.into(),
            Known::Int(number) => number,
        }
    }

    fn truth(self) -> bool {
        self.number() != 0
    }

    /// As [`Value::label`] gives it.
    fn label(self) -> Key {
        if let Known::Bool(truth) = self { Key::of_truth(truth) } else { Key::of(self.number()) }
    }
}

fn binary(op: BinaryOp, left: Option<Known>, right: Option<Known>, written: &Value) -> Option<bool> {
    match (op, left, right) {
        (BinaryOp::And | BinaryOp::Or, ..) => {
            let (settles, truths) = (op == BinaryOp::Or, [left, right].map(|side| side.map(Known::truth)));
            if truths.contains(&Some(settles)) { Some(settles) } else { left.and(right).map(|_| !settles) }
        }
        (BinaryOp::Eq | BinaryOp::Ne, Some(Known::Nothing), None) if written.label().is_some() => {
            Some(op == BinaryOp::Ne)
        }
        _ if op.is_comparison() => {
            crate::analysis::resolve::c_abi::apply(op, left?.number(), right?.number()).map(|truth| truth != 0)
        }
        _ => None,
    }
}

/// What each term has come to in one question, by its address.
type Seen = FxHashMap<usize, Option<Known>>;
