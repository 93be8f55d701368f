//! Refuses code that would overflow the stack of a recursive parser.

use super::token::{Kind, Tokens};
use crate::model::{Flaw, FlawKind, MAX_NESTING};
use std::ops::Range;

/// Generated patterns have thousands of alternatives, which are flat. syn reads a chain of `|` in a loop anyway.
const BARS_PER_LEVEL: usize = 32;
/// An `else if` chain is flat too, to syn and in lowered code. Only freeing syn's tree of it recurses.
const LINKS_PER_LEVEL: usize = 32;

/// Counts brackets, generics and the operators of a chain, since each is a level of the tree.
pub fn too_deep(tokens: &Tokens, range: Range<usize>) -> Option<Flaw> {
    if range.len() <= MAX_NESTING {
        return None;
    }
    let mut gauge = Gauge {
        tokens,
        lists: Vec::new(),
        depth: 0,
        operator: None,
        binary_bar: None,
        bars: 0,
        last_if: Chain::default(),
    };
    let at = range.into_iter().find(|&at| gauge.step(at) > MAX_NESTING)?;
    Some(Flaw { span: tokens.span(at), kind: FlawKind::Nesting })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Enclosure {
    Brackets,
    /// Or a comparison, which lasts until its statement ends.
    Angles,
    /// A closure's parameters.
    Bars,
}

/// Something in which a comma starts a new chain.
struct List {
    enclosure: Enclosure,
    inside: usize,
    outside: usize,
    outer_if: Chain,
}

/// An `if`, and how many `else if` have followed it.
#[derive(Clone, Copy, Default)]
struct Chain {
    depth: usize,
    links: usize,
}

struct Gauge<'t> {
    tokens: &'t Tokens,
    lists: Vec<List>,
    depth: usize,
    /// Where the last operator is. Brackets after it are its operand, and no further level.
    operator: Option<usize>,
    binary_bar: Option<usize>,
    bars: usize,
    /// The latest in the innermost brackets.
    last_if: Chain,
}

impl Gauge<'_> {
    /// The depth after the token at `at`.
    fn step(&mut self, at: usize) -> usize {
        let (tokens, before) = (self.tokens, at.wrapping_sub(1));
        let follows_operator = self.operator == Some(before);
        let continues = |operator| at > 0 && tokens.starts(before, operator);
        match tokens.list[at].kind {
            Kind::Open(opener) => {
                self.depth +=
                    usize::from(opener != b'{' && matches!(tokens.kind(before), Some(Kind::Close(b'(' | b'['))));
                self.open(Enclosure::Brackets, usize::from(!follows_operator));
            }
            Kind::Close(opener) => {
                self.end_statement();
                self.last_if = self.lists.last().map_or(self.last_if, |list| list.outer_if);
                self.close(Enclosure::Brackets);
                let goes_on = matches!(tokens.kind(at + 1), Some(Kind::Punct(byte)) if byte != b'#')
                    || matches!(tokens.word(at + 1), "else" | "as");
                if opener == b'{' && !goes_on {
                    self.end_statement();
                }
            }
            Kind::Punct(b';') => self.end_statement(),
            Kind::Punct(b'>') if continues("=>") => self.end_statement(),
            Kind::Punct(b',') => self.depth = self.lists.last().map_or(0, |list| list.inside),
            Kind::Punct(b'<') if !self.is_surely_operator(at) => self.open(Enclosure::Angles, 1),
            Kind::Punct(b'>') if continues("->") || self.close(Enclosure::Angles) => {}
            Kind::Punct(b'|') if self.lists.pop_if(|list| list.enclosure == Enclosure::Bars).is_some() => {}
            Kind::Punct(b'|') if self.binary_bar == Some(before) => self.chain(at, 1),
            Kind::Punct(b'|') if self.starts_operand(at) => self.open(Enclosure::Bars, 1),
            Kind::Punct(b'|') => {
                (self.binary_bar, self.bars) = (Some(at), self.bars + 1);
                self.chain(at, usize::from(self.bars.is_multiple_of(BARS_PER_LEVEL)));
            }
            Kind::Punct(b':' | b'#' | b'$') => {}
            Kind::Punct(b'=') if follows_operator && tokens.list[before].is_joint() => self.chain(at, 0),
            Kind::Punct(_) => self.chain(at, 1),
            Kind::Ident => match tokens.word(at) {
                "as" | "return" | "break" | "yield" | "become" | "box" => self.depth += 1,
                "if" if tokens.word(before) == "else" => {
                    self.last_if.links += 1;
                    self.depth = self.last_if.depth + self.last_if.links / LINKS_PER_LEVEL;
                }
                word @ ("if" | "match" | "while" | "for") => {
                    // Otherwise the level is that of their braces.
                    self.depth += usize::from(!tokens.word(before).is_empty());
                    if word == "if" {
                        self.last_if = Chain { depth: self.depth, links: 0 };
                    }
                }
                _ => {}
            },
            _ => {}
        }
        self.depth
    }

    fn chain(&mut self, operator: usize, levels: usize) {
        self.depth += levels;
        self.operator = Some(operator);
    }

    fn is_surely_operator(&self, angle: usize) -> bool {
        let is_number = |at| matches!(self.tokens.kind(at), Some(Kind::Int | Kind::Float));
        let shifts = |at| self.tokens.starts(at, "<<") && (is_number(at + 2) || is_number(at.wrapping_sub(1)));
        self.tokens.starts(angle, "<=") || shifts(angle) || angle > 0 && (shifts(angle - 1) || is_number(angle - 1))
    }

    fn starts_operand(&self, at: usize) -> bool {
        let before = at.wrapping_sub(1);
        match self.tokens.kind(before) {
            None | Some(Kind::Open(_)) => true,
            Some(Kind::Punct(byte)) => byte != b'?',
            _ => matches!(self.tokens.word(before), "move" | "async" | "return" | "break" | "static"),
        }
    }

    fn open(&mut self, enclosure: Enclosure, levels: usize) {
        self.lists.push(List { enclosure, inside: self.depth + levels, outside: self.depth, outer_if: self.last_if });
        self.depth += levels;
    }

    fn close(&mut self, enclosure: Enclosure) -> bool {
        self.lists.pop_if(|list| list.enclosure == enclosure).map(|list| self.depth = list.outside).is_some()
    }

    fn end_statement(&mut self) {
        while self.lists.pop_if(|list| list.enclosure != Enclosure::Brackets).is_some() {}
        self.depth = self.lists.last().map_or(0, |list| list.inside);
    }
}
