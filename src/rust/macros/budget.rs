//! Bounds the work of expanding macros.

use crate::model::{FlawKind, MAX_NESTING};

/// What one written invocation may grow to, with all that it invokes in turn.
const INVOCATION_TOKENS: u32 = 500_000;
/// The same for all the invocations of a body or an outline, beyond an allowance for each.
const TOTAL_TOKENS: u32 = 1_500_000;
const ALLOWANCE: u32 = 2000;

pub struct Budget {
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
    pub fn new(hygiene: u16) -> Self {
        Budget { left: 0, total_left: TOTAL_TOKENS, depth: 0, refusal: None, hygiene }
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
            (self.left, self.refusal) = (INVOCATION_TOKENS, None);
        }
    }

    pub(super) fn is_refused(&self) -> bool {
        self.refusal.is_some()
    }

    pub(super) fn spend(&mut self, tokens: usize) -> Result<(), FlawKind> {
        if self.refusal.is_none() {
            self.left = self.left.saturating_sub(tokens as u32);
            self.total_left = self.total_left.saturating_sub(tokens as u32);
            let limit =
                (self.left == 0).then_some(INVOCATION_TOKENS).or((self.total_left == 0).then_some(TOTAL_TOKENS));
            self.refusal = limit.map(FlawKind::MacroBudget).or((self.depth > MAX_NESTING).then_some(FlawKind::Nesting));
        }
        self.refusal.map_or(Ok(()), Err)
    }
}
