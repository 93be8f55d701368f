//! What both front ends need so that code which can run never looks dead.

use super::{Arm, Expr, ExprKind, Literal, LoopKind, Pattern, Span};

/// An `else if` chain nests for this many links. The rest is flat: see [`Expr::first_of`].
pub const NESTED_LINKS: usize = 100;

impl Expr {
    /// This code, run under a condition that is not modelled.
    pub fn perhaps(self) -> Expr {
        let (span, condition) = (self.span, Box::new(Expr::new(self.span, ExprKind::default())));
        Expr::new(span, ExprKind::If { condition, then: Box::new(self), otherwise: None, form: super::IfForm::Plain })
    }

    /// This code, where control is known to get past it in some way that is not modelled.
    pub fn passable(self) -> Expr {
        if self.never_finishes() { self.perhaps() } else { self }
    }

    /// Runs the body of the first link whose condition holds, as a `match` with guards.
    pub fn first_of(span: Span, links: Vec<(Expr, Expr)>, otherwise: Option<Expr>) -> Expr {
        let nothing = || Expr::new(span, ExprKind::default());
        let links = links.into_iter().map(|(condition, body)| (Some(condition), body));
        let arms = links.chain([(None, otherwise.unwrap_or_else(nothing))]);
        let arms = arms.map(|(guard, body)| Arm { pattern: Pattern::Any, guard, body }).collect();
        Expr::new(span, ExprKind::Match { subject: Box::new(nothing()), arms })
    }

    /// Whether a `break` or a `continue` in this code belongs to a loop around it.
    pub fn leaves_loop(&self) -> bool {
        self.holds_jump(&|jump| matches!(jump, ExprKind::Break(_) | ExprKind::Continue))
    }

    /// Whether a `break` in this code belongs to a loop or a `switch` around it.
    pub fn breaks(&self) -> bool {
        self.holds_jump(&|jump| matches!(jump, ExprKind::Break(_)))
    }

    fn holds_jump(&self, is_jump: &impl Fn(&ExprKind) -> bool) -> bool {
        let mut holds = is_jump(&self.kind);
        if !matches!(self.kind, ExprKind::Loop(_) | ExprKind::Closure(_)) {
            self.each_child(&mut |child| holds = holds || child.holds_jump(is_jump));
        }
        holds
    }

    /// As far as its own text shows.
    pub fn never_finishes(&self) -> bool {
        match &self.kind {
            ExprKind::Return(_) | ExprKind::Break(_) | ExprKind::Continue => true,
            ExprKind::Macro { name, .. } => {
                matches!(name.as_str(), "panic" | "unreachable" | "todo" | "unimplemented" | "bail")
            }
            ExprKind::Call { .. }
                if self.as_call().is_some_and(|(path, _)| matches!(path.name(), "exit" | "abort")) =>
            {
                true
            }
            ExprKind::If { then, otherwise, .. } => {
                otherwise.as_ref().is_some_and(|otherwise| then.never_finishes() && otherwise.never_finishes())
            }
            ExprKind::Match { arms, .. } => arms.iter().all(|arm| arm.body.never_finishes()),
            ExprKind::Let(declaration) => declaration.value.as_ref().is_some_and(Expr::never_finishes),
            ExprKind::Loop(repeat) => {
                let is_endless = match &repeat.kind {
                    LoopKind::Forever => true,
                    LoopKind::While { condition, .. } => {
                        matches!(condition.kind, ExprKind::Literal(Literal::Bool(true) | Literal::Int(1.., _)))
                    }
                    LoopKind::Each { .. } => false,
                };
                is_endless && !repeat.body.breaks()
            }
            ExprKind::Closure(_) | ExprKind::Binary(..) => false,
            _ => {
                let mut stops = false;
                self.each_child(&mut |child| stops = stops || child.never_finishes());
                stops
            }
        }
    }
}
