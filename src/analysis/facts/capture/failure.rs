//! Tells error handling from the branches that choose.

use super::Captures;
use crate::analysis::facts::prelude::*;

/// Whether the arm is taken because something has failed, or makes its function fail.
pub fn is_error_arm(captures: &Captures, event: &Event, branch: &Branch, arm: &Arm) -> bool {
    let is_handler = branch.form == BranchForm::Handler && arm.span != event.span;
    let returns_error = || match arm.events.last().map(|last| (last, &last.kind)) {
        Some((_, EventKind::Exit(Exit::Return(Some(value))))) => {
            captures.resolver.index.language(event.home) == Language::Cuda && is_error_code(value)
                || is_status(captures, value) && branch.condition.involves(|part| part.key() == value.key())
                || value.key() != branch.condition.key() && is_compared_with_zero(&branch.condition, value)
                || value.key() == branch.condition.key()
        }
        _ => false,
    };
    matches!(arm.leaves, Some(Leave::Fail | Leave::Panic))
        || arm.gives_error
        || is_handler
        || denies_success(captures, branch, arm)
        || returns_error()
}

/// Whether the branch is on nothing but `Ok` and `Err`.
pub fn handles_errors(branch: &Branch) -> bool {
    branch.kind == BranchKind::ErrorHandling && !is_setting(&branch.condition)
}

/// Whether this says that a call has succeeded or failed.
pub fn is_outcome(captures: &Captures, value: &Value) -> bool {
    match value.kind() {
        Kind::Derived { how: How::Matches(Some(PatternTest::Success(_))), .. } => !is_setting(value),
        Kind::Derived { how: How::Binary(BinaryOp::Eq | BinaryOp::Ne), operands } => operands.iter().any(is_success),
        _ => is_status(captures, value),
    }
}

/// An environment variable that is not set is an `Err`, but no error.
pub fn is_setting(value: &Value) -> bool {
    match value.kind() {
        Kind::Derived { how: How::Call { name, .. }, .. } => name == "var",
        Kind::Derived { how: How::Matches(_) | How::Not, operands } => operands.iter().any(is_setting),
        _ => false,
    }
}

fn denies_success(captures: &Captures, branch: &Branch, arm: &Arm) -> bool {
    let mut successes = Vec::new();
    let (mut statuses, mut errors) = (Vec::new(), Vec::new());
    branch.condition.walk(&mut |part| {
        successes.extend(part.label().filter(|_| is_success(part)));
        errors.extend(part.label().filter(|_| is_named_error(part)));
        statuses.extend(is_status(captures, part).then(|| part.key()));
        matches!(part.kind(), Kind::Derived { how: How::Binary(_) | How::Not, .. })
    });
    arm.guard.iter().any(|test| {
        let says = |label: Key| test.labels.contains(&label);
        let is_nonzero = if test.holds { says(Key::of_truth(true)) } else { says(Key::of(0i128)) };
        !test.holds && (test.aspect == Aspect::Success && handles_errors(branch) || successes.iter().copied().any(says))
            || is_nonzero && statuses.contains(&test.subject)
            || test.holds && !test.labels.is_empty() && test.labels.iter().all(|label| errors.contains(label))
    })
}

fn is_success(value: &Value) -> bool {
    match value.kind() {
        Kind::Constant(name) | Kind::Record { name, .. } => name.ends_with("Success") || name.ends_with("SUCCESS"),
        _ => false,
    }
}

/// One of CUDA's error codes, less the one that only says that work is still running.
fn is_named_error(value: &Value) -> bool {
    let (Kind::Constant(name) | Kind::Record { name, .. }) = value.kind() else { return false };
    has_any_of(name, "cuda") && has_any_of(name, "error") && !has_any_of(name, "ready success")
}

/// What a function of CUDA's, or one of the project's CUDA code, returns.
fn is_status(captures: &Captures, value: &Value) -> bool {
    let is_cudas =
        |name: &str| (name.starts_with("cu") || name.starts_with("nccl")) && name.contains(char::is_uppercase);
    match value.kind() {
        _ if NAMES.status_types.has(value.ty.name()) => true,
        Kind::Derived { how: How::Call { name, callee }, .. } => {
            is_cudas(name) || name == "launch" || callee.is_some_and(|callee| captures.resolver.calls_into_cuda(callee))
        }
        Kind::Choice(all) => all.iter().any(|(_, one)| is_status(captures, one) || is_success(one)),
        _ => false,
    }
}

/// As in `if (code != 0) return code;`.
fn is_compared_with_zero(condition: &Value, code: &Value) -> bool {
    matches!(condition.kind(), Kind::Derived { how: How::Binary(BinaryOp::Ne | BinaryOp::Lt), operands }
        if matches!(&operands[..], [left, right] if left.key() == code.key() && right.int() == Some(0)))
}

/// What C returns for a failure.
fn is_error_code(value: &Value) -> bool {
    match value.kind() {
        Kind::Int(code) => *code < 0 || *code == 1,
        Kind::Bool(truth) => !truth,
        Kind::Null | Kind::Derived { how: How::Negate, .. } => true,
        Kind::Constant(name) => has_any_of(name, "err error fail failed failure invalid"),
        _ => false,
    }
}
