//! A function's block, less the statements that do not parse.

use super::Lowerer;
use super::statements::{Statement, block_of};
use crate::model::{Expr, Flaw, FlawKind};
use crate::rust::lexer::link;
use crate::rust::repair::broken_statements;
use crate::rust::token::Kind;
use std::ops::Range;

/// A block is parsed in runs of statements of about this many tokens, since syn's trees are large.
const RUN: usize = 1000;
const ATTEMPTS: usize = 8;
/// After this many broken runs the rest of the block is given up.
const MOST_BROKEN_RUNS: usize = 8;

impl Lowerer {
    pub(super) fn recovering_block(&mut self, brace: usize) -> Expr {
        let mut rest = self.tokens.inside(brace);
        let span = self.tokens.span(brace).to(self.tokens.span(rest.end));
        while self.tokens.is(rest.start, b'#') && self.tokens.is(rest.start + 1, b'!') {
            rest.start = self.tokens.after(rest.start + 2);
        }
        let (mut lowered, mut broken_runs) = (Vec::new(), 0);
        while !rest.is_empty() && broken_runs < MOST_BROKEN_RUNS {
            let semicolon =
                self.tokens.level(rest.clone()).find(|&at| at > rest.start + RUN && self.tokens.is(at, b';'));
            let end = semicolon.map_or(rest.end, |at| at + 1);
            broken_runs += usize::from(!self.run_of_statements(rest.start..end, &mut lowered));
            rest.start = end;
        }
        block_of(lowered, span)
    }

    /// Says whether all of it parsed.
    fn run_of_statements(&mut self, mut run: Range<usize>, lowered: &mut Vec<Statement>) -> bool {
        for attempt in 0..ATTEMPTS {
            let failed_at = match self.parse_with(syn::Block::parse_within, run.clone()) {
                Ok(statements) => {
                    lowered.extend(statements.iter().filter_map(|statement| self.statement(statement)));
                    return attempt == 0;
                }
                Err(at) => at,
            };
            let mut broken = if attempt == 0 { broken_statements(&self.tokens, run.clone()) } else { Vec::new() };
            let first = broken.first().map_or(failed_at, |first| first.start);
            self.note(Flaw { span: self.tokens.span(first), kind: FlawKind::Syntax });
            if broken.is_empty() {
                broken.push(self.statement_around(failed_at, run.clone()));
            }
            let kept = run.clone().filter(|at| !broken.iter().any(|range| range.contains(at)));
            let mut kept: Vec<_> = kept.map(|at| self.tokens.list[at]).collect();
            if link(&mut kept) {
                run = self.append(kept);
            }
        }
        false
    }

    /// The innermost statement at `at`, going by semicolons and braces alone.
    fn statement_around(&self, at: usize, block: Range<usize>) -> Range<usize> {
        let tokens = &self.tokens;
        let inner = (block.start..at).rev().find(|&opener| tokens.opens(opener, b'{') && tokens.after(opener) > at + 1);
        let block = inner.map_or(block, |opener| tokens.inside(opener));
        let is_end = |&next: &usize| {
            tokens.is(next, b';')
                || tokens.opens(next, b'{') && !matches!(tokens.kind(tokens.after(next)), Some(Kind::Punct(_)))
        };
        let ends: Vec<_> = tokens.level(block.clone()).filter(is_end).map(|end| tokens.after(end)).collect();
        let next = ends.partition_point(|&end| end <= at.min(block.end.saturating_sub(1)));
        next.checked_sub(1).map_or(block.start, |previous| ends[previous])..ends.get(next).map_or(block.end, |&end| end)
    }
}
