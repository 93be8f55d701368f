//! Tokens, and the questions that every stage asks of a run of them.

use super::symbol::{Class, Symbol};
use crate::model::{FileId, Span};
use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub symbol: Symbol,
    file: FileId,
    start: u32,
    length: u16,
    /// The flags, and above them which `#define` of the file spells it.
    bits: u16,
}

#[derive(Clone, Copy)]
pub enum Flag {
    /// White space comes before it.
    Spaced = 1,
    /// It is in the first column.
    AtMargin = 2,
    /// It names a macro that was being expanded when it was met, so it never expands.
    Painted = 4,
    Pasted = 8,
    /// An unknown macro of the user's decides what is here.
    Doubtful = 16,
    /// It is in an undecided branch other than the assumed one.
    Alternative = 32,
    /// It is in a branch for another compiler or an older GPU.
    OtherPlatform = 64,
}

const FLAG_BITS: u16 = 7;

/// The plain text of a file, or one `#define` in it. A span never runs from one place into another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place(FileId, u16);

impl Token {
    pub fn new(symbol: Symbol, span: Span) -> Token {
        Token { symbol, file: span.file, start: span.start, length: span.len().try_into().unwrap_or(1), bits: 0 }
    }

    pub fn span(self) -> Span {
        Span { file: self.file, start: self.start, end: self.start + u32::from(self.length) }
    }

    pub fn place(self) -> Place {
        Place(self.file, self.bits >> FLAG_BITS)
    }

    pub fn in_macro_body(self) -> bool {
        self.bits >> FLAG_BITS != 0
    }

    /// The token as part of the file's `ordinal`th `#define`.
    pub fn within_define(self, ordinal: usize) -> Token {
        let place = 1 + (ordinal % usize::from(u16::MAX >> FLAG_BITS)) as u16;
        Token { bits: self.bits | place << FLAG_BITS, ..self }
    }

    pub fn has(self, flag: Flag) -> bool {
        self.bits & flag as u16 != 0
    }

    pub fn set(&mut self, flag: Flag, on: bool) {
        self.bits = if on { self.bits | flag as u16 } else { self.bits & !(flag as u16) };
    }

    pub fn respelled(self, symbol: Symbol) -> Token {
        Token { symbol, ..self }
    }

    pub fn text(self) -> &'static str {
        self.symbol.text()
    }

    pub fn mark(self) -> u8 {
        self.symbol.mark()
    }

    pub fn is_word(self) -> bool {
        self.symbol.class() == Class::Word
    }

    pub fn is_literal(self) -> bool {
        matches!(self.symbol.class(), Class::Number | Class::Quoted)
    }

    /// Written like a macro. One that is still here after preprocessing comes from a missing header.
    pub fn is_shouted(self) -> bool {
        let text = self.text();
        self.is_word() && text.len() > 2 && !text.bytes().any(|byte| byte.is_ascii_lowercase())
    }
}

/// Look-ups that are at ease past either end.
pub trait Tokens {
    fn text(&self, at: usize) -> &'static str;
    fn mark(&self, at: usize) -> u8;
    fn is(&self, at: usize, symbol: Symbol) -> bool;
    fn word_at(&self, at: usize) -> bool;
    /// The bracket that closes the one at `open`.
    fn closer(&self, open: usize) -> Option<usize>;
    /// The `>` that closes the `<` at `open`, if that can open template arguments.
    fn angle_closer(&self, open: usize) -> Option<usize>;
    /// The parts of `range` between commas that are in no bracket, angled or other.
    fn split_commas(&self, range: Range<usize>) -> Vec<Range<usize>>;
}

impl Tokens for [Token] {
    fn text(&self, at: usize) -> &'static str {
        self.get(at).map_or("", |token| token.text())
    }

    fn mark(&self, at: usize) -> u8 {
        self.get(at).map_or(0, |token| token.mark())
    }

    fn is(&self, at: usize, symbol: Symbol) -> bool {
        self.get(at).is_some_and(|token| token.symbol == symbol)
    }

    fn word_at(&self, at: usize) -> bool {
        self.get(at).is_some_and(|token| token.is_word())
    }

    fn closer(&self, open: usize) -> Option<usize> {
        let mut depth = 0;
        let length = self.get(open..)?.iter().position(|token| {
            depth += nesting(*token);
            depth <= 0
        });
        length.map(|length| open + length)
    }

    fn angle_closer(&self, open: usize) -> Option<usize> {
        /// Keeps a long run of comparisons from costing its square.
        const LONGEST: usize = 1024;
        let (mut angles, mut brackets) = (0, 0);
        for (at, token) in self.iter().enumerate().skip(open).take(LONGEST) {
            brackets += nesting(*token);
            match token.mark() {
                b';' => return None,
                _ if brackets < 0 => return None,
                _ if brackets > 0 => {}
                b'<' if at == open || self.word_at(at - 1) => angles += 1,
                b'>' => angles -= 1,
                _ if token.symbol == Symbol::SHIFT_RIGHT && !self.get(at + 1).is_some_and(|next| next.is_literal()) => {
                    angles -= 2
                }
                _ => {}
            }
            if angles <= 0 {
                return Some(at);
            }
        }
        None
    }

    fn split_commas(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let tokens = &self[..range.end];
        let (mut parts, mut start, mut at) = (Vec::new(), range.start, range.start);
        while at < range.end {
            match tokens.mark(at) {
                b'(' | b'[' | b'{' => at = tokens.closer(at).unwrap_or(range.end),
                b'<' => at = tokens.angle_closer(at).unwrap_or(at),
                b',' => parts.push(std::mem::replace(&mut start, at + 1)..at),
                _ => {}
            }
            at += 1;
        }
        parts.extend((start < range.end).then_some(start..range.end));
        parts
    }
}

/// What a token adds to the depth of brackets.
pub fn nesting(token: Token) -> i32 {
    match token.mark() {
        b'(' | b'[' | b'{' => 1,
        b')' | b']' | b'}' => -1,
        _ => 0,
    }
}
