//! Bounds the work of expanding macros.

use crate::model::{FlawKind, MAX_NESTING};

/// In tokens.
#[derive(Clone, Copy)]
pub struct Limits {
    /// What one written invocation may grow to, with all that it invokes in turn.
    invocation: u32,
    /// The same for all invocations together, beyond an [`ALLOWANCE`] for each.
    total: u32,
}

impl Limits {
    /// For the items of one file. Macros that stamp out a C API reach a few million tokens.
    pub const FILE: Limits = Limits { invocation: 4_000_000, total: 16_000_000 };
    /// For one function, whose every token syn has to parse.
    pub const BODY: Limits = Limits { invocation: 500_000, total: 1_500_000 };
}

const ALLOWANCE: u32 = 2000;

pub struct Budget {
    limits: Limits,
    left: u32,
    total_left: u32,
    depth: usize,
    /// Why the current written invocation is refused.
    refusal: Option<FlawKind>,
    /// The hygiene of the latest expansion.
    pub hygiene: u16,
}

impl Budget {
    /// `hygiene` is the highest in use.
    pub fn new(limits: Limits, hygiene: u16) -> Self {
        Budget { limits, left: 0, total_left: limits.total, depth: 0, refusal: None, hygiene }
    }

    pub fn is_expanding(&self) -> bool {
        self.depth > 0
    }

    /// Runs `work` on the result of an expansion.
    pub fn within<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.enter();
        let result = work(self);
        self.leave();
        result
    }

    pub fn enter(&mut self) {
        self.depth += 1;
    }

    pub fn leave(&mut self) {
        self.depth -= 1;
    }

    pub(super) fn begin_invocation(&mut self) {
        self.hygiene = self.hygiene.checked_add(1).unwrap_or(1);
        if self.depth == 0 {
            self.total_left = self.total_left.saturating_add(ALLOWANCE);
            (self.left, self.refusal) = (self.limits.invocation, None);
        }
    }

    pub(super) fn is_refused(&self) -> bool {
        self.refusal.is_some()
    }

    pub(super) fn spend(&mut self, tokens: usize) -> Result<(), FlawKind> {
        if self.refusal.is_none() {
            self.left = self.left.saturating_sub(tokens as u32);
            self.total_left = self.total_left.saturating_sub(tokens as u32);
            let Limits { invocation, total } = self.limits;
            let limit = (self.left == 0).then_some(invocation).or((self.total_left == 0).then_some(total));
            self.refusal = limit.map(FlawKind::MacroBudget).or((self.depth > MAX_NESTING).then_some(FlawKind::Nesting));
        }
        self.refusal.map_or(Ok(()), Err)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invocations_that_each_fit_are_refused_only_past_the_total() {
        let mut budget = Budget::new(Limits::FILE, 0);
        let mut invoke = || {
            budget.begin_invocation();
            budget.spend(100_000)
        };
        assert!((0..150).all(|_| invoke().is_ok()));
        assert_eq!((0..20).find_map(|_| invoke().err()), Some(FlawKind::MacroBudget(16_000_000)));
    }
}
