//! What a function's claims mean for each of the terms that their subjects grow with.

use super::Sizes;
use super::claims::{Bound, Claim};
use super::steps::{Step, step_of};
use crate::analysis::facts::prelude::*;

pub struct Caps {
    claims: Arc<[Claim]>,
    /// Positions in `claims`.
    by_term: FxHashMap<Key, Vec<(usize, Share)>>,
}

/// How a term goes into the subject of a claim.
#[derive(Clone, Copy)]
pub struct Share {
    /// How many products with other counts are around it.
    products: u32,
    /// The constants that it is multiplied and divided by.
    factor: i128,
    divisor: i128,
}

impl Share {
    pub const WHOLE: Share = Share { products: 0, factor: 1, divisor: 1 };

    /// The term's part of a bound on the subject. Factors get even parts, and so cannot exceed the bound together.
    pub fn of(self, bound: i128) -> i128 {
        let whole = (bound.saturating_mul(self.divisor) / self.factor).max(1);
        (0..self.products).fold(whole, |most, _| most.isqrt())
    }

    /// That of the operands of a `step` whose result has this share.
    fn within(self, step: Step, operands: &[Value]) -> Share {
        let (constant, last) = (operands.iter().find_map(Value::int), operands.last().and_then(Value::int));
        let power = last.filter(|bits| (0..48).contains(bits)).map(|bits| 1 << bits);
        let times = |own: i128, by: Option<i128>| own.saturating_mul(by.unwrap_or(1).max(1));
        match step {
            Step::Mul if constant.is_none() => Share { products: self.products + 1, ..self },
            Step::Mul => Share { factor: times(self.factor, constant), ..self },
            Step::Shl => Share { factor: times(self.factor, power), ..self },
            Step::Div | Step::DivCeil => Share { divisor: times(self.divisor, last), ..self },
            Step::Shr => Share { divisor: times(self.divisor, power), ..self },
            _ => self,
        }
    }
}

impl Sizes<'_> {
    pub(super) fn caps(&self, function: ItemId) -> Arc<Caps> {
        self.tables.caps.get(function, || {
            let claims = self.claims(function);
            let mut caps = Caps { claims: claims.clone(), by_term: FxHashMap::default() };
            claims.iter().enumerate().for_each(|(position, claim)| caps.add(position, &claim.subject));
            Arc::new(caps)
        })
    }
}

impl Caps {
    /// The bounds that hold for the term at one place in the function.
    pub fn at(&self, term: &Value, place: Span) -> impl Iterator<Item = (&Bound, Share)> {
        let all = self.by_term.get(&term.key()).into_iter().flatten().map(|&(at, share)| (&self.claims[at], share));
        all.filter(move |(claim, _)| claim.holds_at(place)).map(|(claim, share)| (&claim.bound, share))
    }

    fn add(&mut self, position: usize, subject: &Value) {
        let (mut pending, mut seen) = (vec![(subject, Share::WHOLE)], FxHashSet::default());
        while let Some((part, share)) = pending.pop() {
            if part.label().is_some() || !seen.insert(part.key()) {
                continue;
            }
            self.by_term.entry(part.key()).or_default().push((position, share));
            match (step_of(part), part.kind()) {
                (Some((step @ (Step::Div | Step::DivCeil | Step::Shr | Step::Sub), operands @ [first, _])), _) => {
                    pending.push((first, share.within(step, operands)))
                }
                (Some((Step::Min | Step::Clamp, _)), _) => {}
                (Some((step, operands)), _) => {
                    pending.extend(operands.iter().map(|operand| (operand, share.within(step, operands))))
                }
                // A loop over a list of sizes checks each.
                (_, Kind::Choice(all)) if all.iter().all(|(guard, _)| guard.is_empty() || guard.is_of_round()) => {
                    pending.extend(all.iter().map(|(_, one)| (one, share)))
                }
                (_, Kind::Derived { how: How::Call { callee: Some(_), .. }, operands }) => {
                    let share = Share { products: share.products + 1, ..share };
                    pending.extend(operands.iter().filter(|it| it.ty.is_number()).map(|it| (it, share)));
                }
                _ => {}
            }
        }
    }
}
