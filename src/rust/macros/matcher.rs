//! Matches an invocation against the pattern of one macro rule.

use crate::rust::token::{Kind, Tokens};
use std::cell::Cell;
use std::ops::Range;

#[derive(Clone)]
pub enum Capture {
    Tokens { range: Range<usize>, is_expression: bool },
    Repeated(Vec<Capture>),
}

pub type Captures<'r> = Vec<(&'r str, Capture)>;

/// `$( inside ) separator operator`
pub struct Repetition {
    pub inside: Range<usize>,
    pub separator: Range<usize>,
    pub operator: u8,
    pub end: usize,
}

impl Repetition {
    pub fn at(rules: &Tokens, dollar: usize) -> Option<Repetition> {
        if !(rules.is(dollar, b'$') && rules.opens(dollar + 1, b'(')) {
            return None;
        }
        let start = rules.after(dollar + 1);
        let is_operator = |at| rules.is(at, b'*') || rules.is(at, b'+') || rules.is(at, b'?');
        let last = (start..start + 4).find(|&at| is_operator(at))?;
        let Kind::Punct(operator) = rules.kind(last)? else { return None };
        Some(Repetition { inside: rules.inside(dollar + 1), separator: start..last, operator, end: last + 1 })
    }
}

pub struct Matcher<'r, 'i> {
    rules: &'r Tokens,
    input: &'i Tokens,
    steps: Cell<usize>,
}

impl<'r, 'i> Matcher<'r, 'i> {
    /// Nested repetitions can read the same input again and again; past this nothing matches.
    const MOST_STEPS: usize = 4_000_000;

    pub fn new(rules: &'r Tokens, input: &'i Tokens) -> Self {
        Matcher { rules, input, steps: Cell::new(0) }
    }

    /// How many tokens have been read.
    pub fn steps(&self) -> usize {
        self.steps.get()
    }

    fn step(&self, tokens: usize) -> Option<()> {
        self.steps.update(|steps| steps + tokens);
        (self.steps() < Self::MOST_STEPS).then_some(())
    }

    /// Matches `pattern` against the start of `input`, and returns where the match ends.
    pub fn prefix(&self, pattern: Range<usize>, input: Range<usize>, captures: &mut Captures<'r>) -> Option<usize> {
        let (rules, mut wanted, mut at) = (self.rules, pattern.start, input.start);
        while wanted < pattern.end {
            self.step(1)?;
            if let Some(repetition) = Repetition::at(rules, wanted) {
                at = self.repeat(&repetition, at..input.end, captures)?;
                wanted = repetition.end;
            } else if rules.is(wanted, b'$') && rules.is(wanted + 2, b':') {
                let fragment = rules.word(wanted + 3);
                let end = self.fragment_end(fragment, at..input.end)?;
                self.step(if self.input.after(at) < end { (end - at) / 4 } else { 0 })?;
                captures.push((
                    rules.word(wanted + 1),
                    Capture::Tokens { range: at..end, is_expression: fragment.starts_with("expr") },
                ));
                (wanted, at) = (wanted + 4, end);
            } else if at < input.end && self.is_same(wanted, at) {
                let inside = self.input.inside(at);
                if rules.is_group(wanted) && self.prefix(rules.inside(wanted), inside.clone(), captures)? != inside.end
                {
                    return None;
                }
                (wanted, at) = (rules.after(wanted), self.input.after(at));
            } else {
                return None;
            }
        }
        Some(at)
    }

    /// A `:` is not the start of `::`, nor an `=` that of `=>`.
    fn is_same(&self, wanted: usize, at: usize) -> bool {
        let same_start = |operator| self.rules.starts(wanted, operator) == self.input.starts(at, operator);
        self.rules.text(wanted) == self.input.text(at) && ["::", "=>"].into_iter().all(same_start)
    }

    fn repeat(&self, repetition: &Repetition, input: Range<usize>, captures: &mut Captures<'r>) -> Option<usize> {
        let rules = self.rules;
        self.step(repetition.inside.len() / 4)?;
        let names = repetition.inside.clone().filter(|&at| rules.is(at, b'$') && !rules.word(at + 1).is_empty());
        let mut columns: Vec<_> = names.map(|at| (rules.word(at + 1), Vec::new())).collect();
        let mut at = input.start;
        while at < input.end && !(repetition.operator == b'?' && at > input.start) {
            let mut round = Captures::new();
            let start = if at == input.start {
                Some(at)
            } else {
                self.prefix(repetition.separator.clone(), at..input.end, &mut round)
            };
            match start.and_then(|start| self.prefix(repetition.inside.clone(), start..input.end, &mut round)) {
                Some(end) if end > at => at = end,
                _ => break,
            }
            for ((_, column), (_, capture)) in columns.iter_mut().zip(round) {
                column.push(capture);
            }
        }
        captures.extend(columns.into_iter().map(|(name, column)| (name, Capture::Repeated(column))));
        (repetition.operator != b'+' || at > input.start).then_some(at)
    }

    /// A fragment ends at one of the few tokens that Rust allows to follow it.
    fn fragment_end(&self, fragment: &str, range: Range<usize>) -> Option<usize> {
        let (input, at) = (self.input, range.start);
        if fragment == "vis" {
            let is_public = at < range.end && input.word(at) == "pub";
            return Some(if !is_public {
                at
            } else if input.opens(at + 1, b'(') {
                input.after(at + 1)
            } else {
                at + 1
            });
        }
        let kind = input.kind(at).filter(|_| at < range.end)?;
        let is_literal = |at| {
            matches!(input.kind(at), Some(Kind::Int | Kind::Float | Kind::Str | Kind::Char))
                || matches!(input.word(at), "true" | "false")
        };
        let ends_list = |next| input.is(next, b',') || input.is(next, b';') || input.starts(next, "=>");
        let end = match fragment {
            "tt" => ["=>", "::", "->", "==", "<=", ">=", "!=", "+=", "-=", "*=", "/=", "&&", "||", "<<", ">>"]
                .iter()
                .find(|operator| input.starts(at, operator))
                .map_or(input.after(at), |_| at + 2),
            "ident" if !matches!(input.word(at), "" | "_") => at + 1,
            "lifetime" if kind == Kind::Lifetime => at + 1,
            "literal" if is_literal(at) => at + 1,
            "literal" if input.is(at, b'-') && is_literal(at + 1) => at + 2,
            "block" if kind == Kind::Open(b'{') => input.after(at),
            "stmt" | "meta" if !input.is(at, b'@') => input.expression_end(range),
            "expr" | "expr_2021" if self.may_start_expression(at) => {
                let end = input.expression_end(range);
                // As in `name: Type` and `keyword name`, which are for another rule.
                let is_followed = self.is_lone_colon(at + 1) || !matches!(input.word(at + 1), "" | "as");
                let end = if at + 1 < end && is_plain_name(input.word(at)) && is_followed { at + 1 } else { end };
                let is_next_operand = |&next: &usize| {
                    let follows_operand = is_literal(next - 1) || input.kind(next - 1) == Some(Kind::Close(b'('));
                    follows_operand && (is_literal(next) || !matches!(input.word(next), "" | "as" | "in" | "else"))
                };
                input.level(at..end).skip(1).find(is_next_operand).unwrap_or(end)
            }
            "pat" | "pat_param" => {
                let ends =
                    |&next: &usize| ends_list(next) || input.is(next, b'=') || matches!(input.word(next), "if" | "in");
                input.level(range.clone()).find(ends).unwrap_or(range.end)
            }
            "ty" | "path" if !is_literal(at) && !input.is(at, b'@') => {
                let ends = |&next: &usize| {
                    let is_colon = self.is_lone_colon(next);
                    let is_call = fragment == "path" && input.is_group(next);
                    let is_sign = input.is(next, b'=') || input.is(next, b'|') || input.opens(next, b'{');
                    let is_other =
                        matches!(input.word(next), "as" | "where") || next > at && self.starts_next_type(next);
                    ends_list(next) || is_colon || is_call || is_sign || is_other
                };
                input.type_level(range.clone()).find(ends).unwrap_or(range.end)
            }
            "item" => input.after(input.level(range).find(|&next| input.is(next, b';') || input.opens(next, b'{'))?),
            _ => return None,
        };
        (end > at).then_some(end)
    }

    /// Whether one type ends before `at` and another starts there, as in the input of `$($t:ty)*`.
    fn starts_next_type(&self, at: usize) -> bool {
        let (input, before) = (self.input, self.input.word(at - 1));
        let is_complete = match input.kind(at - 1) {
            Some(Kind::Close(_)) => true,
            Some(Kind::Punct(b'>')) => {
                // `for<'a>` is only the start of a type.
                let is_lifetimes = |&back: &usize| input.kind(back) == Some(Kind::Lifetime) || input.is(back, b',');
                let opener = (1..at - 1).rev().find(|back| !is_lifetimes(back));
                !input.starts(at.saturating_sub(2), "->") && opener.is_none_or(|opener| input.word(opener - 1) != "for")
            }
            _ => !matches!(before, "" | "mut" | "const" | "dyn" | "impl" | "for" | "unsafe" | "extern" | "fn"),
        };
        is_complete
            && match input.kind(at) {
                Some(Kind::Ident | Kind::Pasted | Kind::Open(b'[') | Kind::Punct(b'&' | b'*')) => true,
                Some(Kind::Open(b'(')) => !matches!(before, "Fn" | "FnMut" | "FnOnce" | "AsyncFn" | "AsyncFnMut"),
                _ => false,
            }
    }

    fn is_lone_colon(&self, at: usize) -> bool {
        self.input.is(at, b':') && !self.input.starts(at, "::") && !(at > 0 && self.input.starts(at - 1, "::"))
    }

    fn may_start_expression(&self, at: usize) -> bool {
        match self.input.kind(at) {
            Some(Kind::Punct(byte)) => b"!-*&|.<:#".contains(&byte),
            _ => !matches!(self.input.word(at), "mut" | "ref" | "let" | "fn" | "pub" | "in" | "as" | "else" | "struct"),
        }
    }
}

/// False for a keyword that an expression goes on from.
fn is_plain_name(word: &str) -> bool {
    !matches!(word, "" | "if" | "match" | "while" | "for" | "return" | "break" | "async" | "move")
}
