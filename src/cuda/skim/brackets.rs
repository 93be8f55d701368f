//! Pairs a file's brackets in one pass, and finds what nests too deeply to be parsed.

use crate::cuda::symbol::{Class, Symbol};
use crate::cuda::token::Token;
use crate::model::MAX_NESTING;
use std::ops::Range;

pub struct Brackets {
    /// For an opening bracket, where it closes; 0 if it does not.
    closers: Vec<u32>,
    /// The tokens at which nesting passes the limit.
    pub too_deep: Vec<usize>,
}

/// An open bracket, and how deep the operators before it had nested.
struct Open {
    at: usize,
    mark: u8,
    angles: usize,
    chain: usize,
}

impl Brackets {
    pub fn new(tokens: &[Token]) -> Brackets {
        let mut found = Brackets { closers: vec![0; tokens.len()], too_deep: Vec::new() };
        let mut open: Vec<Open> = Vec::new();
        let (mut chain, mut angles) = (0, 0usize);
        let counts = |token: &Token| token.symbol.class() == Class::Punctuation || token.symbol == Symbol::CASE;
        for (at, token) in tokens.iter().enumerate().filter(|(_, token)| counts(token)) {
            match token.mark() {
                mark @ (b'(' | b'[' | b'{') => open.push(Open { at, mark, angles, chain: std::mem::take(&mut chain) }),
                mark @ (b')' | b']' | b'}') => {
                    // A brace ends a half-typed call, but a stray parenthesis ends no block.
                    while mark == b'}' && open.pop_if(|last| last.mark != b'{').is_some() {}
                    if let Some(last) = open.pop_if(|last| mark == b'}' || last.mark != b'{') {
                        found.closers[last.at] = at as u32;
                        chain = if mark == b'}' { 0 } else { last.chain };
                        // A `<` that is still open was a comparison.
                        angles = angles.min(last.angles);
                    }
                }
                b';' => (chain, angles) = (0, 0),
                b',' => chain = 0,
                _ if token.symbol == Symbol::CASE => (chain, angles) = (0, 0),
                b'<' => angles += 1,
                b'>' => angles = angles.saturating_sub(1),
                _ if token.symbol == Symbol::SHIFT_RIGHT => angles = angles.saturating_sub(2),
                _ => chain += 1,
            }
            if open.len().max(chain).max(angles) == MAX_NESTING + 1 {
                found.too_deep.push(at);
            }
        }
        found
    }

    pub fn closer(&self, open: usize) -> Option<usize> {
        self.closers.get(open).map(|&close| close as usize).filter(|&close| close > 0)
    }

    pub fn is_too_deep(&self, range: &Range<usize>) -> bool {
        let first = self.too_deep.partition_point(|&at| at < range.start);
        self.too_deep.get(first).is_some_and(|&at| at < range.end)
    }
}
