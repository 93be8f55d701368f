//! Labels. A lowered `break` leaves only the innermost loop, so one with a label leaves them one at a time.

use super::{Lowerer, stream};
use crate::model::*;

/// A loop or a labelled block.
#[derive(Default)]
pub(super) struct Target {
    label: Name,
    is_left: bool,
    /// What a jump that passes through it does next.
    breaks_outer: bool,
    continues_outer: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Jump {
    Break,
    Continue,
}

impl Lowerer {
    pub(super) fn labelled_loop(&mut self, label: Option<&syn::Label>, lower: impl FnOnce(&mut Self) -> Expr) -> Expr {
        let (lowered, target) = self.within(label, lower);
        target.followed_by_its_jumps(lowered)
    }

    /// A block that something breaks out of is a loop that runs once.
    pub(super) fn labelled_block(&mut self, label: &syn::Label, block: &syn::Block) -> Expr {
        let (block, target) = self.within(Some(label), |lowerer| lowerer.block(block));
        if !target.is_left {
            return block;
        }
        let span = block.span;
        let once = Loop { kind: LoopKind::Forever, body: Expr::new(span, ExprKind::Break(Some(block.into()))) };
        target.followed_by_its_jumps(Expr::new(span, ExprKind::Loop(once.into())))
    }

    /// What a jump to `label` does to the innermost target.
    pub(super) fn jump(&mut self, jump: Jump, label: Option<&syn::Lifetime>) -> Jump {
        let Some(label) = label.map(|label| self.label(label)) else { return jump };
        let Some(named) = self.targets.iter().rposition(|target| target.label == label) else { return jump };
        self.targets[named].is_left = true;
        let mut next = jump;
        for passed in &mut self.targets[named + 1..] {
            passed.is_left = true;
            match std::mem::replace(&mut next, Jump::Break) {
                Jump::Break => passed.breaks_outer = true,
                Jump::Continue => passed.continues_outer = true,
            }
        }
        next
    }

    fn within(&mut self, label: Option<&syn::Label>, lower: impl FnOnce(&mut Self) -> Expr) -> (Expr, Target) {
        let label = label.map(|label| self.label(&label.name)).unwrap_or_default();
        self.targets.push(Target { label, ..Target::default() });
        let lowered = lower(self);
        (lowered, self.targets.pop().unwrap_or_default())
    }

    fn label(&self, label: &syn::Lifetime) -> Name {
        self.tokens.text(stream::position(label.apostrophe)).into()
    }
}

impl Target {
    fn followed_by_its_jumps(&self, lowered: Expr) -> Expr {
        if !self.breaks_outer && !self.continues_outer {
            return lowered;
        }
        let span = lowered.span;
        let jumps =
            [self.breaks_outer.then_some(ExprKind::Break(None)), self.continues_outer.then_some(ExprKind::Continue)];
        let jumps = jumps.into_iter().flatten().map(|jump| Expr::new(Span { start: span.end, ..span }, jump).perhaps());
        Expr::new(span, ExprKind::Block { statements: std::iter::once(lowered).chain(jumps).collect(), tail: None })
    }
}
