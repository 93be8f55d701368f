//! Code that could be live but has no place beside the assumed code, such as half of a statement.
//!
//! The statement around it is written once more, with the other choice, after the end of the file.

use super::Output;
use crate::cuda::symbol::Symbol;
use crate::cuda::token::{Flag, Token, nesting};
use crate::cuda::words;
use std::ops::Range;

/// Variants may add this many tokens to a file, beyond doubling it.
const ALLOWANCE: usize = 10_000;

/// Tokens that another configuration would have in place of some of the output.
#[derive(Clone)]
pub struct Choice {
    pub replaces: Range<usize>,
    pub tokens: Vec<Token>,
}

pub struct Variant {
    /// Where the assumed statement or declaration starts.
    pub start: usize,
    pub tokens: Range<usize>,
}

impl Output {
    pub(super) fn append_variants(&mut self) {
        self.length = self.tokens.len();
        let rivals = self.expansions.iter_mut().filter_map(|expansion| {
            Some(Choice { replaces: expansion.tokens.clone(), tokens: expansion.rival.take()?.into() })
        });
        let choices: Vec<_> = std::mem::take(&mut self.choices).into_iter().chain(rivals).collect();
        for Choice { replaces, tokens } in choices {
            if self.tokens.len() > 2 * self.length + ALLOWANCE {
                break;
            }
            let assumed = &self.tokens[..self.length];
            let (Some(before), Some(after)) = (assumed.get(..replaces.start), assumed.get(replaces.end..)) else {
                continue;
            };
            let start = statement_start(before);
            // Past the end it would be taken for a variant of the first variant, which may be itself.
            if start == self.length {
                continue;
            }
            let mut statement = [&before[start..], &tokens].concat();
            // A block that only the choice opens is closed by a later one. It must not take in the rest of the function.
            let opened = (open_braces(&tokens) - open_braces(&assumed[replaces.clone()])).max(0);
            let opened = if is_function_head(&statement) { 0 } else { opened };
            let closer = tokens.last().map(|last| last.respelled(Symbol::character(b'}')));
            let closers: Vec<_> = (0..opened).filter_map(|_| closer).collect();
            statement.extend_from_slice(&after[..length_to_end(&statement, after, opened)]);
            statement.extend(closers);
            statement.iter_mut().for_each(|token| token.set(Flag::Alternative, true));
            self.variants.push(Variant { start, tokens: self.tokens.len()..self.tokens.len() + statement.len() });
            self.tokens.append(&mut statement);
        }
        self.variants.sort_by_key(|variant| variant.start);
    }

    /// The variants of what starts within `range`.
    pub fn variants_from(&self, range: Range<usize>) -> &[Variant] {
        let rest = &self.variants[self.variants.partition_point(|variant| variant.start < range.start)..];
        &rest[..rest.partition_point(|variant| variant.start < range.end)]
    }
}

fn statement_start(before: &[Token]) -> usize {
    before.iter().rposition(|token| matches!(token.mark(), b';' | b'{' | b'}')).map_or(0, |end| end + 1)
}

/// `void run(int rows) {`, whose body is common to all choices.
fn is_function_head(tokens: &[Token]) -> bool {
    let [head @ .., last] = tokens else { return false };
    last.mark() == b'{'
        && head.last().is_some_and(|token| token.mark() == b')')
        && statement_start(head) == 0
        && !words::begins_statement(head[0].text())
}

fn open_braces(tokens: &[Token]) -> i32 {
    tokens.iter().filter(|token| matches!(token.mark(), b'{' | b'}')).map(|&token| nesting(token)).sum()
}

/// How much of `after` it takes to complete `begun`, but for the blocks that are `left_open`.
fn length_to_end(begun: &[Token], after: &[Token], left_open: i32) -> usize {
    let mut depth = begun.iter().map(|&token| nesting(token)).sum::<i32>() - left_open;
    let ends = |token: &Token| matches!(token.mark(), b';' | b'}');
    if depth <= 0 && begun.last().is_some_and(ends) {
        return 0;
    }
    let last = after.iter().position(|token| {
        depth += nesting(*token);
        depth <= 0 && ends(token)
    });
    last.map_or(after.len(), |last| last + usize::from(depth == 0))
}
