//! What only a name's meaning decides in C++: a cast or a value in brackets, and a template or a comparison.

use super::{NEARBY, Writer, is_keyword};
use crate::cuda::lower::Meaning;
use crate::cuda::symbol::Symbol;
use crate::cuda::token::{Token, Tokens};
use crate::cuda::words;

impl Writer<'_> {
    /// The `std` of `Outer<Key, std::vector<Node>>`.
    pub(super) fn is_inner_namespace(&self, at: usize) -> bool {
        let tokens = self.tokens;
        matches!(self.before(at), "<" | ",")
            && (tokens.text(at + 1), tokens.text(at + 3)) == ("::", "<")
            && !tokens.text(at).contains(char::is_uppercase)
            && self.template_closer(at + 3).is_some_and(|close| tokens.is(close, Symbol::SHIFT_RIGHT))
    }

    /// The `Shape` and the `Int` of `Layout<Shape<A, Int<N>>>`.
    pub(super) fn is_deeply_nested_template(&self, at: usize) -> bool {
        let tokens = self.tokens;
        let width = |token: &Token| matches!(token.text(), ">" | ">>").then(|| token.text().len());
        let closes_three = |close: usize| {
            let (before, after) = tokens.split_at(close);
            let run = before.iter().rev().map_while(width).chain(after.iter().map_while(width));
            after.get(1).and_then(width).is_some() && run.sum::<usize>() >= 3
        };
        let is_argument =
            matches!(self.before(at), "<" | ",") || at >= self.start + 2 && self.is_inner_namespace(at - 2);
        tokens.text(at + 1) == "<"
            && is_argument
            && !is_keyword(tokens.text(at))
            && !self.is_variable(at)
            && self.chevrons_end.is_none_or(|end| at > end)
            && tokens.angle_closer(at + 1).is_some_and(closes_three)
    }

    /// The `>>>` of a launch closes no `<` among its sizes.
    pub(super) fn template_closer(&self, open: usize) -> Option<usize> {
        self.tokens.angle_closer(open).filter(|&close| Some(close) != self.chevrons_end)
    }

    /// The end of `(a)`, `(A::b)`, `(a[i])` or `(f(a))`, where an operator follows that could begin the operand of a cast.
    pub(super) fn bracketed_value_end(&self, open: usize) -> Option<usize> {
        let tokens = self.tokens;
        let before = self.before(open);
        let is_call = open > self.start && tokens.word_at(open - 1) && !words::begins_statement(before);
        if is_call || !tokens.word_at(open + 1) || matches!(before, "if" | "while" | "switch") {
            return None;
        }
        let mut name = open + 1;
        let after = loop {
            let after = if tokens.mark(name + 1) == b'<' { self.template_closer(name + 1)? + 1 } else { name + 1 };
            if !tokens.is(after, Symbol::SCOPE) || !tokens.word_at(after + 1) {
                break after;
            }
            name = after + 1;
        };
        let close = match tokens.mark(after) {
            b')' => after,
            // `(Row (*)[4])` is a type.
            b'(' if tokens.mark(after + 2) == b')' && matches!(tokens.mark(after + 1), b'*' | b'&') => return None,
            b'[' | b'(' if !words::is_reserved(tokens.text(name)) => tokens.closer(open)?,
            _ => return None,
        };
        let is_value = match tokens.mark(close + 1) {
            // Nobody casts `+ x`, or the address of a label.
            b'+' => true,
            _ if tokens.text(close + 1) == "&&" => true,
            b'*' | b'&' | b'-' => {
                close != after || self.is_variable(name) || after == name + 1 && !self.may_be_type(name)
            }
            _ => false,
        };
        is_value.then_some(close)
    }

    fn may_be_type(&self, at: usize) -> bool {
        let word = self.tokens.text(at);
        let stem = word.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let is_familiar = matches!(stem, "T" | "U" | "half" | "uint" | "ulong" | "uchar" | "ushort" | "u" | "i" | "f");
        let is_conventional = word.ends_with("_t") || word.ends_with("_type") || word.starts_with("__");
        let declares = |pair: &[Token]| pair[0].symbol == self.tokens[at].symbol && pair[1].is_word();
        let first = self.lowerer.function_start.unwrap_or(self.start).clamp(at.saturating_sub(NEARBY), at);
        let nearby = &self.tokens[first..at];
        let is_alias = self.lowerer.meaning(self.tokens[at]).is_some();
        is_alias
            || words::is_type_keyword(stem)
            || is_conventional
            || (is_familiar && word != "i")
            || nearby.windows(2).any(declares)
    }

    pub(super) fn is_comparison(&self, at: usize) -> bool {
        let tokens = self.tokens;
        if !tokens.word_at(at - 1) || tokens.is(at - 1, Symbol::OPERATOR) {
            return false;
        }
        let Some(close) = self.template_closer(at) else { return true };
        let is_logical = || tokens[at..close - 1].iter().any(|token| matches!(token.text(), "&&" | "||" | "?"));
        match self.before(at - 1) {
            "::" | "template" => false,
            "." | "->" => is_logical(),
            _ => {
                let has_operand = tokens.mark(close + 1) == b'(' && tokens.mark(close + 2) != b')';
                self.is_variable(at - 1) || has_operand && self.is_variable(at + 1) && is_logical()
            }
        }
    }

    /// The `<` of `a < b >> c`. To close templates, a `>>` needs two that are open.
    pub(super) fn precedes_shift(&self, at: usize) -> bool {
        let tokens = self.tokens;
        self.template_closer(at).is_some_and(|close| {
            let is_inner = |open: usize| tokens.mark(open) == b'<' && tokens.angle_closer(open) == Some(close);
            tokens.is(close, Symbol::SHIFT_RIGHT)
                && self.double_closers.last() != Some(&close)
                && !(at + 1..close).rev().any(is_inner)
        })
    }

    fn is_variable(&self, at: usize) -> bool {
        matches!(self.lowerer.meaning(self.tokens[at]), Some(Meaning::Variable(_)))
    }
}
