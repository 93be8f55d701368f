//! Works a limit on a term back to the size that the user knows.

use super::Sizes;
use super::ranges::Ranges;
use super::steps::{Step, step_of};
use crate::analysis::facts::prelude::*;

/// The code fails when `size` exceeds `most`.
#[derive(Clone)]
pub struct BreakingSize {
    pub size: String,
    pub most: i128,
}

impl Sizes<'_> {
    /// Takes off each operation whose other operand is a constant.
    pub(super) fn breaking_size(&self, term: &Value, limit: i128, ranges: &mut Ranges) -> BreakingSize {
        let (mut term, mut most, mut entered) = (term.clone(), limit, Vec::new());
        loop {
            if let Some((inner, limit)) = undone(&term, most) {
                (term, most) = (inner.clone(), limit);
            } else if let Some((_, one)) = alternatives(&term)
                .iter()
                .find(|(guard, one)| one.int().is_none() && ranges.most_under(guard, one) > most)
            {
                term = one.clone();
            } else if let Some(callee) = term.callee().filter(|callee| !entered.contains(callee))
                && let Some(result) = self
                    .host
                    .result_of(&term)
                    .map(|it| it.held().clone())
                    .filter(|result| undone(result, most).is_some())
            {
                entered.push(callee);
                term = result;
            } else {
                return BreakingSize { size: self.spelled(&term, ranges.function()), most };
            }
        }
    }

    /// Its variable, or else its code in the terms of `function`.
    pub(super) fn spelled(&self, term: &Value, function: ItemId) -> String {
        let is_here = self.project.item(function).span.contains(term.made_at());
        match (term.kind(), step_of(term)) {
            (Kind::Field { .. }, _) if is_here && self.project.sources.text(term.made_at()).contains(['.', '>']) => {
                self.project.sources.excerpt(term.made_at())
            }
            (_, Some((step @ (Step::Mul | Step::DivCeil), [left, right])))
                if !is_here && left.depth().max(right.depth()) < 3 =>
            {
                let sign = if step == Step::Mul { '*' } else { '/' };
                format!("{} {sign} {}", self.spelled(left, function), self.spelled(right, function))
            }
            (_, Some((Step::Div, [padded, step]))) if !is_here && let Some(count) = unpadded(padded, step) => {
                format!("ceil({} / {})", self.spelled(count, function), self.spelled(step, function))
            }
            _ => name_of_value(self.project, term, function),
        }
    }
}

/// The `count` of `count + step - 1`.
fn unpadded<'v>(padded: &'v Value, step: &Value) -> Option<&'v Value> {
    let (Step::Sub, [sum, one]) = step_of(padded)? else { return None };
    let (Step::Add, [count, added]) = step_of(sum)? else { return None };
    (one.int() == Some(1) && added.is(step)).then_some(count)
}

fn alternatives(term: &Value) -> &[(Guard, Value)] {
    if let Kind::Choice(all) = term.kind() { all } else { &[] }
}

/// The operand of `term` that is no constant, and the most that it may be for `term` to stay within `limit`.
fn undone(term: &Value, limit: i128) -> Option<(&Value, i128)> {
    let (step, operands) = step_of(term)?;
    let commutes = matches!(step, Step::Add | Step::Mul | Step::Min | Step::Max);
    let (inner, constant) = match operands {
        [only] => (only, 1),
        [left, right] if commutes && left.int().is_some() => (right, left.int()?),
        [inner, .., last] => (inner, last.int()?),
        [] => return None,
    };
    let power = || 1i128.checked_shl(constant.try_into().ok()?);
    let most = match step {
        Step::Add => limit.checked_sub(constant)?,
        Step::Sub => limit.checked_add(constant)?,
        Step::Mul => limit.checked_div(constant)?,
        Step::Shl => limit.checked_div(power()?)?,
        Step::Div => limit.checked_add(1)?.checked_mul(constant)? - 1,
        Step::Shr => limit.checked_add(1)?.checked_mul(power()?)? - 1,
        Step::DivCeil => limit.checked_mul(constant)?,
        Step::NextMultiple => limit - limit.checked_rem(constant)?,
        Step::NextPower => 1 << limit.checked_ilog2()?,
        Step::Min | Step::Max | Step::Clamp => limit,
    };
    (most > 0).then_some((inner, most))
}
