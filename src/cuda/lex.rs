//! Text to tokens, one logical line at a time.

use super::symbol::Symbol;
use super::token::{Flag, Token};
use crate::model::{Comment, ConflictMarker, FileId, Span};
use std::ops::Range;

/// What no compiler would take, though the rest of the file can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Damage {
    ConflictMarker,
    UnclosedComment,
    UnclosedRawString,
    UnclosedConditional,
    /// An `#else`, `#elif` or `#endif` with no `#if`.
    StrayConditional,
    /// White space from outside ASCII, such as a no-break space.
    ForeignSpace,
}

pub struct Lexer<'t> {
    text: &'t str,
    file: FileId,
    /// For CUDA in a Rust string, where each byte is in the file.
    offsets: Option<&'t [u32]>,
    at: usize,
    /// The comments that speak to foxaudit.
    pub comments: Vec<Span>,
    /// The first of each kind.
    pub damage: Vec<(Damage, Span)>,
}

impl<'t> Lexer<'t> {
    pub fn new(text: &'t str, file: FileId, offsets: Option<&'t [u32]>) -> Self {
        Lexer { text, file, offsets, at: 0, comments: Vec::new(), damage: Vec::new() }
    }

    /// The tokens of a line that is in no file.
    pub fn detached(text: &str) -> Vec<Token> {
        let mut tokens = Vec::new();
        Lexer::new(text, FileId::default(), None).line(&mut tokens);
        tokens
    }

    /// Passes over the next line if a merge has left it.
    pub fn conflict_marker(&mut self) -> Option<(ConflictMarker, Span)> {
        let (start, marker) = (self.at, ConflictMarker::starting(self.text.as_bytes().get(self.at..)?)?);
        self.at = self.line_end(start);
        let span = self.span(start..self.at);
        self.note(Damage::ConflictMarker, span);
        Some((marker, span))
    }

    pub fn note(&mut self, damage: Damage, span: Span) {
        if !self.has(damage) {
            self.damage.push((damage, span));
        }
    }

    fn has(&self, damage: Damage) -> bool {
        self.damage.iter().any(|(known, _)| *known == damage)
    }

    /// Appends the next line's tokens. False at the end of the text.
    pub fn line(&mut self, tokens: &mut Vec<Token>) -> bool {
        let bytes = self.text.as_bytes();
        let line_start = self.at;
        let mut spaced = true;
        while let Some(&first) = bytes.get(self.at) {
            let start = self.at;
            let end = match (first, self.byte(start + 1)) {
                (b'\n', _) => {
                    self.at += 1;
                    break;
                }
                (0..=b' ', _) => {
                    self.at += 1 + bytes[start + 1..].iter().take_while(|&&byte| byte == b' ').count();
                    spaced = true;
                    continue;
                }
                (b'\\', _) => {
                    self.at = self.after_splice(start).unwrap_or(start + 1);
                    continue;
                }
                (b'/', b'/' | b'*') => {
                    self.comment();
                    spaced = true;
                    continue;
                }
                (b'0'..=b'9', _) | (b'.', b'0'..=b'9') => self.number_end(start),
                (b'"' | b'\'', _) => self.quoted_end(start),
                _ if is_word_byte(first) => self.word_end(start),
                (0x80.., _) => match self.foreign_character(start) {
                    Some(Foreign::Space(length)) => {
                        self.at += length;
                        self.note(Damage::ForeignSpace, self.span(start..self.at));
                        spaced = true;
                        continue;
                    }
                    _ => self.word_end(start),
                },
                _ => start + punctuation_length(&bytes[start..]),
            };
            self.at = end;
            let text = || &self.text[start..end];
            let spliced = bytes[end - 1] == b'"' && first != b'R' && text().contains("\\\n");
            let symbol =
                if spliced { Symbol::new(&text().replace("\\\n", "")) } else { Symbol::within(self.text, start..end) };
            let mut token = Token::new(symbol, self.span(start..end));
            token.set(Flag::Spaced, std::mem::take(&mut spaced));
            token.set(Flag::AtMargin, start == line_start);
            tokens.push(token);
        }
        self.at > line_start
    }

    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(0)
    }

    fn span(&self, range: Range<usize>) -> Span {
        let in_file =
            |at: usize| self.offsets.map_or(at, |all| all.get(at).or(all.last()).map_or(0, |&at| at as usize));
        Span::new(self.file, in_file(range.start)..in_file(range.end))
    }

    /// The start of the next line, if the backslash at `at` ends this one.
    fn after_splice(&self, at: usize) -> Option<usize> {
        let blanks = self.text.as_bytes()[at + 1..].iter().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r'));
        let end = at + 1 + blanks.count();
        (self.byte(end) == b'\n').then_some(end + 1)
    }

    fn line_end(&self, from: usize) -> usize {
        memchr::memchr(b'\n', &self.text.as_bytes()[from..]).map_or(self.text.len(), |length| from + length)
    }

    fn comment(&mut self) {
        let start = self.at;
        if self.byte(start + 1) == b'/' {
            self.at = self.line_end(start);
            while self.byte(self.at - 1) == b'\\' && self.at < self.text.len() {
                self.at = self.line_end(self.at + 1);
            }
        } else {
            let rest = &self.text.as_bytes()[start + 2..];
            let closable = !self.has(Damage::UnclosedComment);
            let close = closable.then(|| memchr::memchr_iter(b'/', rest).find(|&at| rest[..at].ends_with(b"*")));
            // An unclosed comment ends with its line, so that the code below it is still audited.
            self.at = close.flatten().map_or_else(|| self.line_end(start), |at| start + at + 3);
            if close == Some(None) {
                self.note(Damage::UnclosedComment, self.span(start..start + 2));
            }
        }
        let text = &self.text[start..self.at];
        if text.contains(':') && Comment::is_addressed(text) {
            self.comments.push(self.span(start..self.at));
        }
    }

    #[inline]
    fn foreign_character(&self, at: usize) -> Option<Foreign> {
        if self.byte(at).is_ascii() {
            return None;
        }
        let character = self.text.get(at..)?.chars().next()?;
        let is_space = character.is_whitespace() || matches!(character, '\u{200b}' | '\u{2060}' | '\u{feff}');
        Some(if is_space { Foreign::Space(character.len_utf8()) } else { Foreign::Letter(character.len_utf8()) })
    }

    fn word_end(&mut self, start: usize) -> usize {
        let mut end = start;
        loop {
            end += self.text.as_bytes()[end..].iter().take_while(|&&byte| is_word_byte(byte)).count();
            let Some(Foreign::Letter(length)) = self.foreign_character(end) else { break };
            end += length;
        }
        match (self.byte(end), &self.text.as_bytes()[start..end]) {
            (b'"', b"R" | b"LR" | b"uR" | b"UR" | b"u8R") => self.raw_end(end),
            (b'"' | b'\'', b"L" | b"u" | b"U" | b"u8") => self.quoted_end(end),
            _ => end,
        }
    }

    fn number_end(&self, start: usize) -> usize {
        let mut end = start + 1;
        loop {
            match self.byte(end) {
                b'+' | b'-' if matches!(self.byte(end - 1), b'e' | b'E' | b'p' | b'P') => {}
                b'\'' if self.byte(end + 1).is_ascii_alphanumeric() => {}
                byte if byte == b'.' || is_word_byte(byte) => {}
                _ => return end,
            }
            end += 1;
        }
    }

    /// An unclosed literal ends with its line.
    fn quoted_end(&self, open: usize) -> usize {
        let mut at = open + 1;
        while at < self.text.len() {
            match self.byte(at) {
                b'\n' => return at,
                b'\\' => at += 2,
                byte if byte == self.byte(open) => return at + 1,
                _ => at += 1,
            }
        }
        self.text.len()
    }

    /// The first that never closes ends with its line, so that the code below it is still audited.
    fn raw_end(&mut self, quote: usize) -> usize {
        const LONGEST_DELIMITER: usize = 16;
        let rest = &self.text[quote + 1..];
        let Some(open) = rest.bytes().take(LONGEST_DELIMITER + 1).position(|byte| byte == b'(') else {
            return self.quoted_end(quote);
        };
        let close = format!("){}\"", &rest[..open]);
        match rest.find(&close) {
            Some(at) => quote + 1 + at + close.len(),
            None if self.has(Damage::UnclosedRawString) => self.text.len(),
            None => {
                self.note(Damage::UnclosedRawString, self.span(quote..quote + 1));
                self.line_end(quote)
            }
        }
    }
}

/// A character outside ASCII, with its length.
enum Foreign {
    Letter(usize),
    Space(usize),
}

fn is_word_byte(byte: u8) -> bool {
    const IS_WORD: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0);
        while byte < table.len() {
            table[byte] = (byte as u8).is_ascii_alphanumeric() || matches!(byte as u8, b'_' | b'$');
            byte += 1;
        }
        table
    };
    IS_WORD[usize::from(byte)]
}

fn punctuation_length(bytes: &[u8]) -> usize {
    match bytes {
        [b'<', b'<', b'<' | b'=', ..] | [b'>', b'>', b'=', ..] | [b'.', b'.', b'.', ..] | [b'<', b'=', b'>', ..] => 3,
        [b'-', b'>', ..] => 2,
        [first @ (b'<' | b'>' | b'+' | b'-' | b'&' | b'|' | b':' | b'#'), second, ..] if first == second => 2,
        [b'<' | b'>' | b'+' | b'-' | b'&' | b'|' | b'*' | b'/' | b'%' | b'^' | b'!' | b'=', b'=', ..] => 2,
        _ => 1,
    }
}
