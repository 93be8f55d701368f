//! What follows from a condition being true or false.

use super::{Aspect, Guard, How, Key, Kind, PatternTest, Test, Value};
use crate::analysis::resolve::Ty;
use crate::model::BinaryOp;

pub fn decided(condition: &Value) -> Option<bool> {
    match condition.kind() {
        Kind::Bool(truth) => Some(*truth),
        Kind::Int(number) => Some(*number != 0),
        _ => None,
    }
}

/// Whether a value that is no choice passes, if that is known.
fn own_verdict(test: &PatternTest, value: &Value) -> Option<bool> {
    match test {
        PatternTest::Success(wanted) | PatternTest::Present(wanted) if value.wraps > 0 => Some(*wanted),
        PatternTest::Success(wanted) | PatternTest::Present(wanted) => value.is_nothing().then_some(!wanted),
        PatternTest::OneOf(labels) => {
            let fits = labels.contains(&value.label()?);
            // A library's constant may have another name too, and a cast `true` is a number.
            let is_sure = match value.kind() {
                Kind::Constant(name) => {
                    name.contains(char::is_lowercase) || value.ty.name().is_some() && !value.ty.is_number()
                }
                Kind::Int(_) | Kind::Text(..) => true,
                _ => !value.ty.is_number() || value.ty == Ty::BOOL,
            };
            (fits || is_sure).then_some(fits)
        }
    }
}

/// Whether `value` passes, if all that it may be agree.
pub fn verdict(test: &PatternTest, value: &Value) -> Option<bool> {
    let (Kind::Choice(all), 0) = (value.kind(), value.wraps) else { return own_verdict(test, value) };
    let first = own_verdict(test, &all.first()?.1)?;
    all.iter().all(|(_, one)| own_verdict(test, one) == Some(first)).then_some(first)
}

/// Adds what follows from `condition` being `truth`, and says whether it can be.
pub fn assume(condition: &Value, truth: bool, tests: &mut Vec<Test>) -> bool {
    if let Some(known) = decided(condition) {
        return known == truth;
    }
    // Operands may be shared, and would be visited once for each way to them.
    if tests.iter().any(|known| known.subject == condition.key() && known.holds == truth) {
        return true;
    }
    match condition.kind() {
        Kind::Derived { how: How::Not, operands } => operands.iter().all(|inner| assume(inner, !truth, tests)),
        Kind::Derived { how: How::Matches(Some(test)), operands } => {
            operands.iter().all(|subject| assume_fit(subject, test, truth, tests))
        }
        Kind::Derived { how: How::Binary(op @ (BinaryOp::Eq | BinaryOp::Ne)), operands }
            if let [left, right] = &operands[..]
                && let Some((subject, label)) =
                    right.label().map(|label| (left, label)).or(left.label().map(|label| (right, label))) =>
        {
            assume_fit(subject, &PatternTest::OneOf(vec![label]), truth == (*op == BinaryOp::Eq), tests)
        }
        Kind::Derived { how: How::Binary(op @ (BinaryOp::And | BinaryOp::Or)), operands } => {
            tests.push(Test::is_true(condition, truth));
            truth != (*op == BinaryOp::And) || operands.iter().all(|inner| assume(inner, truth, tests))
        }
        Kind::Choice(all) => {
            let possible: Vec<_> = all.iter().filter(|(_, one)| decided(one) != Some(!truth)).collect();
            tests.push(Test::is_true(condition, truth));
            tests.extend_from_slice(&Guard::any(possible.iter().map(|(guard, _)| guard)));
            if let [(_, only)] = possible[..] { assume(only, truth, tests) } else { !possible.is_empty() }
        }
        _ => {
            tests.push(Test::is_true(condition, truth));
            true
        }
    }
}

/// Adds what follows from `test` with `term` in place of its own, and says whether that can be.
pub fn assume_test(test: &Test, term: &Value, tests: &mut Vec<Test>) -> bool {
    match test.aspect {
        _ if test.is_of_truth() => assume(term, test.holds, tests),
        Aspect::Label => assume_fit(term, &PatternTest::OneOf(test.labels.clone()), test.holds, tests),
        Aspect::Present => assume_fit(term, &PatternTest::Present(true), test.holds, tests),
        Aspect::Success => assume_fit(term, &PatternTest::Success(true), test.holds, tests),
    }
}

/// Adds that `subject` passes `test`, or fails it, and says whether it can.
fn assume_fit(subject: &Value, test: &PatternTest, passes: bool, tests: &mut Vec<Test>) -> bool {
    if let Some(known) = verdict(test, subject) {
        return known == passes;
    }
    let own = match test {
        PatternTest::OneOf(labels) if labels[..] == [Key::of_truth(false)] => Test::is_true(subject, !passes),
        PatternTest::OneOf(labels) => Test::among(subject, labels.clone(), passes),
        PatternTest::Success(wanted) => Test::is_filled(subject, Aspect::Success, passes == *wanted),
        PatternTest::Present(wanted) => Test::is_filled(subject, Aspect::Present, passes == *wanted),
    };
    let all = if let Kind::Choice(all) = subject.kind() { &all[..] } else { &[] };
    let shared =
        Guard::any(all.iter().filter(|(_, one)| own_verdict(test, one) != Some(!passes)).map(|(guard, _)| guard));
    // Where what chose the subject settles the test, a test of the subject would only lengthen every later guard.
    let is_settled = |(guard, one): &(Guard, Value)| own_verdict(test, one) == Some(passes) || !shared.allows(guard);
    if all.is_empty() || !all.iter().all(is_settled) {
        tests.push(own);
    }
    tests.extend_from_slice(&shared);
    true
}
