//! Runs of statements, grouped as the preprocessor produced them.

use super::Lowerer;
use super::statement::block;
use crate::cuda::preprocess::Branch;
use crate::cuda::skim::Statement;
use crate::cuda::token::Tokens;
use crate::model::{Expr, ExprKind, Span};

impl Lowerer<'_> {
    pub(super) fn sequence(&mut self, all: &[Statement]) -> Vec<Expr> {
        let whole = all.first().zip(all.last()).map_or(0..0, |(first, last)| first.tokens.start..last.tokens.end);
        self.run(all, self.output.branches_from(whole))
    }

    /// `branches` are those that may still begin at one of the statements.
    fn run(&mut self, all: &[Statement], mut branches: &[Branch]) -> Vec<Expr> {
        let (mut lowered, mut at) = (Vec::new(), 0);
        let mut open_group = None;
        while let Some(Statement { tokens: range, .. }) = all.get(at) {
            branches = &branches[branches.partition_point(|branch| branch.tokens.start < range.start)..];
            let count_to =
                |end: usize| all[at..].binary_search_by_key(&end, |one| one.tokens.end).ok().map(|last| last + 1);
            let branch = branches.first().filter(|branch| branch.tokens.start == range.start);
            if let Some((branch, count)) = branch.and_then(|branch| Some((branch, count_to(branch.tokens.end)?))) {
                let inner = |this: &mut Self| this.run(&all[at..at + count], &branches[1..]);
                let span = self.output.span(branch.tokens.clone(), range.start);
                let body = block(span, self.nested(range.start, inner));
                let continues = open_group.replace(branch.group) == Some(branch.group);
                match lowered.last_mut().filter(|_| continues) {
                    Some(earlier) => add_branch(earlier, body, branch.group),
                    None => lowered.push(decided(body, branch.group)),
                }
                at += count;
                continue;
            }
            open_group = None;
            // The statements of one invocation, which may leave the last semicolon to its user.
            let several = self.output.invocations_at(range.start).iter().find_map(|invocation| {
                let end = invocation.tokens.end;
                let count = count_to(end).or_else(|| count_to(end + 1).filter(|_| self.tokens.mark(end) == b';'))?;
                (count > 1).then_some((invocation, count))
            });
            let count = several.map_or(1, |(_, count)| count);
            let statements = all[at..at + count].iter().flat_map(|one| self.with_variants(one)).collect();
            match several {
                Some((invocation, _)) => {
                    let body = block(self.output.span(invocation.tokens.clone(), range.start), statements);
                    lowered.push(self.expanded(invocation.tokens.clone(), body));
                }
                None => lowered.extend(statements),
            }
            at += count;
        }
        lowered
    }

    /// A statement, or else its variants that no statement inside it has taken.
    pub(super) fn with_variants(&mut self, statement: &Statement) -> Vec<Expr> {
        let mut lowered = self.statement(statement);
        for variant in self.output.variants_from(statement.tokens.clone()) {
            if self.variants_taken.insert(variant.tokens.start) {
                let (span, flaw) = (self.span_at(statement.tokens.clone()), self.flaw.take());
                let other = self.block_at(variant.tokens.clone());
                self.flaw = flaw;
                let mut either = decided(block(span, lowered), span);
                add_branch(&mut either, other, span);
                lowered = vec![either];
            }
        }
        lowered
    }
}

/// A branch of an undecided `#if` is an `if` that is decided at compile time.
fn decided(body: Expr, test: Span) -> Expr {
    let condition = Box::new(Expr::new(test, ExprKind::default()));
    Expr::new(body.span, ExprKind::If { condition, then: Box::new(body), otherwise: None, compile_time: true })
}

/// Makes `body` the `else` of the earlier branches.
fn add_branch(earlier: &mut Expr, body: Expr, test: Span) {
    if matches!(earlier.kind, ExprKind::If { otherwise: Some(_), .. }) {
        *earlier = decided(std::mem::take(earlier), test);
    }
    if let ExprKind::If { otherwise, .. } = &mut earlier.kind {
        *otherwise = Some(Box::new(body));
    }
}
