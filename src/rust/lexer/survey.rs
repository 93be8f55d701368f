//! What a body calls, builds and assigns, read off its bytes.
//!
//! Bodies are most of a project and few are ever parsed, so this stops only at the marks that matter and looks back.

use super::{IS_WORD, Lexer};
use crate::model::{FileId, MAX_NESTING, Mention, Span};
use std::ops::Range;

/// Methods that change a field through which they are called.
const MUTATORS: [&str; 10] = [
    "push",
    "insert",
    "extend",
    "replace",
    "set",
    "take",
    "get_or_init",
    "get_or_insert",
    "get_or_insert_with",
    "store",
];
/// How far back generic arguments or an index may start.
const LOOK_BACK: usize = 400;

const IS_MARK: [bool; 256] = {
    let (marks, mut table, mut next) = (b"{}(),;\"'/=!&", [false; 256], 0);
    while next < marks.len() {
        table[marks[next] as usize] = true;
        next += 1;
    }
    table
};

#[derive(Default)]
pub struct Survey {
    /// Where the body's closing brace ends, if it has one.
    pub end: Option<u32>,
    pub mentions: Vec<Mention>,
    /// Each bare name that is a whole operand, as the call that it would be if it were a function's.
    pub operands: Vec<Mention>,
    /// The names of `Self::name(..)`.
    pub own_calls: Vec<Span>,
    /// `Self { .. }` or `Self(..)`.
    pub builds_own: bool,
    /// The names of the macros that it invokes.
    pub macros: Vec<Span>,
    /// In a macro's rules: what is called depends on the arguments, as in `$name(..)`.
    pub has_open_calls: bool,
    /// Where statements start that may be items.
    pub items: Vec<u32>,
    pub may_nest_too_deep: bool,
}

impl Survey {
    /// Of the text in `range`, which lies inside braces.
    pub fn of(file: FileId, text: &str, range: Range<usize>) -> Survey {
        Lexer::new(file, text, range).survey()
    }
}

impl<'s> Lexer<'s> {
    /// Reads on past the brace that closes the one just read.
    pub(super) fn survey(&mut self) -> Survey {
        let mut survey = Survey { mentions: Vec::with_capacity(32), ..Survey::default() };
        let (mut depth, mut branches, mut statement) = (1, 0, self.at);
        self.statement_start(&mut survey);
        while depth > 0 {
            self.skip_while(|byte| !IS_MARK[byte as usize]);
            let at = self.at;
            let Some(&mark) = self.bytes.get(at) else { return survey };
            self.at += 1;
            if matches!(mark, b')' | b',' | b';' | b'}') {
                self.operand(at, &mut survey);
            }
            match mark {
                b'(' => self.call(at, &mut survey),
                b'=' if matches!(self.peek(0), b'=' | b'>') => self.at += 1,
                b'=' => self.assignment(at, &mut survey),
                b';' => {
                    survey.may_nest_too_deep |= self.may_be_too_deep(std::mem::replace(&mut statement, at)..at);
                    self.statement_start(&mut survey);
                }
                b'{' => {
                    depth += 1;
                    survey.may_nest_too_deep |= depth > MAX_NESTING / 10;
                    self.record(self.word_before(at), &mut survey);
                    self.statement_start(&mut survey);
                }
                b'}' => {
                    depth -= 1;
                    if depth > 0 {
                        self.statement_start(&mut survey);
                        branches += usize::from(self.rest().starts_with(b"else"));
                    }
                }
                b'"' => self.any_string(at),
                b'\'' => drop(self.quote()),
                b'/' if matches!(self.peek(0), b'/' | b'*') => self.comment(at),
                b'!' if matches!(self.rest().trim_ascii_start(), [b'(' | b'[' | b'{', ..]) => {
                    let name = self.word_before(at);
                    if !name.is_empty() {
                        survey.has_open_calls |= self.byte_before(name.start) == b'$';
                        survey.mentions.push(Mention::call(self.slice(&name)));
                        survey.macros.push(Span::new(self.file, name));
                    }
                }
                b'!' if self.bytes[..at].ends_with(b"macro_rules") => {
                    survey.macros.push(Span::new(self.file, self.word_before(at)))
                }
                b'&' if self.rest().starts_with(b"mut ") => self.borrowed_fields(&mut survey),
                _ => {}
            }
        }
        survey.may_nest_too_deep |= self.may_be_too_deep(statement..self.at) || branches > MAX_NESTING / 10;
        Survey { end: Some(self.at as u32), ..survey }
    }

    /// Each level takes a token, and a token is a word or a mark.
    fn may_be_too_deep(&self, statement: Range<usize>) -> bool {
        let ends_token = |pair: &&[u8]| pair[0] > b' ' && !(IS_WORD[pair[0] as usize] && IS_WORD[pair[1] as usize]);
        statement.len() > MAX_NESTING && self.bytes[statement].windows(2).filter(ends_token).count() >= MAX_NESTING
    }

    fn statement_start(&mut self, survey: &mut Survey) {
        loop {
            self.skip_blanks();
            if !matches!(self.rest(), [b'/', b'/' | b'*', ..]) {
                break;
            }
            self.at += 1;
            self.comment(self.at - 1);
        }
        let mut rest = self.rest();
        if let [b'#', ..] = rest {
            let end = rest.iter().take(LOOK_BACK).position(|&byte| byte == b']').unwrap_or(0);
            rest = rest[end + 1..].trim_ascii_start();
        }
        let may_be_item = match rest {
            [b'#' | b'/', ..] => true,
            [b'f' | b'c' | b's' | b'u' | b'e' | b'i' | b't' | b'p' | b'm' | b'a', ..] => starts_item(rest),
            _ => false,
        };
        if may_be_item {
            survey.items.push(self.at as u32);
        }
    }

    /// The quote at `quote` has been read; what stands before it says whether it is raw.
    fn any_string(&mut self, quote: usize) {
        let hashes = self.bytes[..quote].iter().rev().take_while(|&&byte| byte == b'#').count();
        let prefix = self.word_ending(quote - hashes);
        if matches!(self.slice(&prefix), "r" | "br" | "cr") {
            self.at = prefix.end;
            self.raw(prefix.start);
        } else {
            self.string(quote);
        }
    }

    fn call(&self, parenthesis: usize, survey: &mut Survey) {
        let end = self.code_end(parenthesis);
        let name = self.segment_before(end);
        if name.is_empty() {
            if self.bytes[..end].ends_with(b">>>") {
                survey.mentions.push(Mention::chevrons());
            } else if self.byte_before(end) == b')' {
                // As in a macro's `($function)(..)`.
                let inner = self.word_before(end - 1);
                survey.has_open_calls |= self.byte_before(inner.start) == b'$';
                survey.mentions.push(Mention::call(self.slice(&inner)));
            }
            return;
        }
        let (word, before) = (self.slice(&name), self.code_end(name.start));
        match self.bytes[..before] {
            [.., b'$'] => survey.has_open_calls = true,
            [.., b':', b':'] => {
                self.qualified(name.clone(), before, survey);
                self.record(name, survey);
            }
            _ if self.is_dot(before) => {
                survey.mentions.push(Mention::method(word));
                if MUTATORS.contains(&word) {
                    self.store(before - 1, survey);
                }
            }
            _ if matches!(word, "Ok" | "Some" | "Err") => {}
            _ => {
                survey.mentions.push(Mention::call(word));
                self.record(name, survey);
            }
        }
    }

    /// A function that is named as a value may be called by whoever gets it.
    fn operand(&self, end: usize, survey: &mut Survey) {
        let name = self.word_before(end);
        if !self.bytes.get(name.start).is_some_and(u8::is_ascii_lowercase) || name.is_empty() {
            return;
        }
        let before = self.code_end(name.start);
        match self.bytes[..before] {
            [.., b':', b':'] => self.qualified(name, before, survey),
            [.., b'(' | b'[' | b'{' | b',' | b'=' | b'>' | b':'] => {
                survey.operands.push(Mention::call(self.slice(&name)))
            }
            _ => {}
        }
    }

    /// The `name` after the `::` that ends at `colons`.
    fn qualified(&self, name: Range<usize>, colons: usize, survey: &mut Survey) {
        let (word, owner) = (self.slice(&name), self.segment_before(self.code_end(colons - 2)));
        survey.mentions.push(Mention::call(word));
        survey.has_open_calls |= self.byte_before(owner.start) == b'$' && self.slice(&owner) != "crate";
        match self.slice(&owner) {
            "Self" => survey.own_calls.push(Span::new(self.file, name)),
            owner => survey.mentions.push(Mention::associated(owner, word)),
        }
    }

    fn record(&self, name: Range<usize>, survey: &mut Survey) {
        match self.slice(&name) {
            "Self" => survey.builds_own = true,
            name if name.starts_with(|first: char| first.is_ascii_uppercase()) => {
                survey.mentions.push(Mention::record(name))
            }
            _ => {}
        }
    }

    fn assignment(&self, equals: usize, survey: &mut Survey) {
        let operator = match self.bytes[..equals] {
            [.., b'<', b'<'] | [.., b'>', b'>'] => 2,
            [.., b'+' | b'-' | b'*' | b'/' | b'%' | b'|' | b'&' | b'^'] => 1,
            _ => 0,
        };
        self.store(equals - operator, survey);
    }

    /// Notes the field that the code before `end` names, or indexes.
    fn store(&self, end: usize, survey: &mut Survey) {
        let end = self.code_end(end);
        let name = self.word_before(self.opener(end, [b'[', b']']).unwrap_or(end));
        if !name.is_empty() && self.is_dot(self.code_end(name.start)) {
            survey.mentions.push(Mention::store(self.slice(&name)));
        }
    }

    /// Each field of the `mut a.b.c` that comes next.
    fn borrowed_fields(&self, survey: &mut Survey) {
        let rest = self.rest()["mut ".len()..].trim_ascii_start();
        let length = rest.iter().take_while(|&&byte| IS_WORD[byte as usize] || byte == b'.').count();
        let start = self.bytes.len() - rest.len();
        survey.mentions.extend(self.slice(&(start..start + length)).split('.').skip(1).map(Mention::store));
    }

    fn slice(&self, range: &Range<usize>) -> &'s str {
        self.text.get(range.clone()).unwrap_or_default()
    }

    fn byte_before(&self, end: usize) -> u8 {
        self.bytes[..end].last().copied().unwrap_or(0)
    }

    /// Whether the code that ends at `end` ends in a dot, and not in the two of a range.
    fn is_dot(&self, end: usize) -> bool {
        self.byte_before(end) == b'.' && self.byte_before(end - 1) != b'.'
    }

    /// Where the code before `end` ends, less blanks and comments.
    #[inline]
    fn code_end(&self, mut end: usize) -> usize {
        if !matches!(self.byte_before(end), 0..=b' ' | b'/') {
            return end;
        }
        let mut comments = &self.comments[..];
        loop {
            end = self.bytes[..end].trim_ascii_end().len();
            while comments.last().is_some_and(|comment| comment.start as usize >= end) {
                comments.split_off_last();
            }
            match comments.last() {
                Some(comment) if end <= comment.end as usize => end = comment.start as usize,
                _ => return end,
            }
        }
    }

    #[inline]
    fn word_ending(&self, end: usize) -> Range<usize> {
        self.bytes[..end].iter().rposition(|&byte| !IS_WORD[byte as usize]).map_or(0, |before| before + 1)..end
    }

    fn word_before(&self, end: usize) -> Range<usize> {
        self.word_ending(self.code_end(end))
    }

    /// The name that ends at `end`, or before the `::<..>` that does.
    #[inline]
    fn segment_before(&self, end: usize) -> Range<usize> {
        match self.opener(end, [b'<', b'>']).map(|angle| self.code_end(angle)) {
            Some(colons) if self.bytes[..colons].ends_with(b"::") => self.word_before(colons - 2),
            _ => self.word_ending(end),
        }
    }

    /// Where the brackets open, if the code before `end` closes them.
    #[inline]
    fn opener(&self, end: usize, [open, close]: [u8; 2]) -> Option<usize> {
        if self.byte_before(end) != close {
            return None;
        }
        let mut depth = 0;
        (end.saturating_sub(LOOK_BACK)..end).rev().find(|&at| {
            let closes = self.bytes[at] == close && self.byte_before(at) != b'-';
            depth += i32::from(closes) - i32::from(self.bytes[at] == open);
            depth == 0
        })
    }
}

fn starts_item(code: &[u8]) -> bool {
    let (word, rest) = code.split_at(code.iter().take_while(|&&byte| IS_WORD[byte as usize]).count());
    match word {
        b"const" | b"unsafe" | b"async" => !matches!(rest.trim_ascii_start(), [b'{', ..]),
        b"fn" | b"static" | b"use" | b"struct" | b"enum" | b"impl" | b"type" | b"extern" | b"pub" => true,
        b"trait" | b"mod" => true,
        _ => false,
    }
}
