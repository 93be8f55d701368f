//! A lexer that accepts anything. It runs over every file, so it allocates nothing for a token.

mod survey;

pub use survey::Survey;

use super::token::{Kind, Token};
use crate::model::{ConflictMarker, FileId, Flaw, FlawKind, SourceFile, Span};
use std::ops::Range;

pub struct Lexed {
    /// Balanced, even if the text is not.
    pub tokens: Vec<Token>,
    /// Where the text stopped making sense.
    pub broken: Option<Flaw>,
    /// Of every kind.
    pub comments: Vec<Span>,
}

pub fn lex(file: &SourceFile, range: Range<usize>) -> Lexed {
    let mut lexer = Lexer::new(file.id, &file.text, range.clone());
    let mut tokens = Vec::with_capacity(range.len() / 4);
    tokens.extend(&mut lexer);
    balanced(file, tokens, lexer)
}

/// Like [`lex`], but with both sides of each merge conflict and without its markers.
pub fn lex_conflicted(file: &SourceFile, range: Range<usize>) -> Lexed {
    let (mut lexer, mut tokens, mut first) = (Lexer::new(file.id, &file.text, range), Vec::new(), None);
    while let Some(token) = lexer.next() {
        let (before, rest) = lexer.bytes.split_at(token.span.start as usize);
        if matches!(before, [] | [.., b'\n']) && ConflictMarker::starting(rest).is_some() {
            first.get_or_insert(Flaw { span: token.span, kind: FlawKind::Syntax });
            lexer.skip_line();
        } else {
            tokens.push(token);
        }
    }
    let lexed = balanced(file, tokens, lexer);
    Lexed { broken: first.or(lexed.broken), ..lexed }
}

fn balanced(file: &SourceFile, mut tokens: Vec<Token>, lexer: Lexer) -> Lexed {
    let mut broken = lexer.broken;
    if !link(&mut tokens) {
        let (balanced, first_repair) = super::repair::balance(file, tokens);
        tokens = balanced;
        link(&mut tokens);
        broken = broken.or(first_repair);
    }
    Lexed { tokens, broken: broken.map(|span| Flaw { span, kind: FlawKind::Syntax }), comments: lexer.comments }
}

/// Like [`lex`], but a function's body is only its braces, with a survey of it. `None` for a broken file.
pub fn lex_hollow(file: &SourceFile, range: Range<usize>) -> Option<(Lexed, Vec<Survey>)> {
    let mut lexer = Lexer::new(file.id, &file.text, range.clone());
    let (mut tokens, mut surveys) = (Vec::<Token>::with_capacity(range.len() / 16), Vec::new());
    // The depths of the function whose body is to come, and of the macro that needs all its tokens.
    let (mut depth, mut function, mut invocation) = (0usize, None, None);
    while let Some(token) = lexer.next() {
        let follows_bang = |back: usize| tokens.iter().nth_back(back).is_some_and(|it| it.kind == Kind::Punct(b'!'));
        match token.kind {
            Kind::Ident if invocation.is_none() && tokens.last().is_some_and(|last| lexer.is_fn(last)) => {
                function = Some(depth)
            }
            Kind::Open(b'{') if function == Some(depth) => {
                let survey = lexer.survey();
                if matches!(lexer.rest().trim_ascii_start(), [b'>' | b',', ..]) {
                    // It was a constant among generic arguments.
                    lexer.rewind(token.span.end);
                    depth += 1;
                } else {
                    let end = survey.end? as usize;
                    tokens.extend([token, Token::new(Kind::Close(b'{'), Span::new(file.id, end - 1..end))]);
                    surveys.push(survey);
                    function = None;
                    continue;
                }
            }
            Kind::Open(_) => {
                invocation = invocation.or((follows_bang(0) || follows_bang(1)).then_some(depth));
                depth += 1;
            }
            Kind::Close(_) => {
                depth = depth.checked_sub(1)?;
                invocation.take_if(|outer| *outer == depth);
                function.take_if(|outer| *outer > depth);
            }
            Kind::Punct(b';') if function == Some(depth) => function = None,
            _ => {}
        }
        tokens.push(token);
    }
    let is_sound = lexer.broken.is_none() && link(&mut tokens);
    is_sound.then_some((Lexed { tokens, broken: None, comments: lexer.comments }, surveys))
}

/// The item or statement that `range` begins with, unless it is broken.
pub fn lex_statement(file: &SourceFile, range: Range<usize>) -> Option<Vec<Token>> {
    let (mut tokens, mut depth) = (Vec::<Token>::new(), 0usize);
    for token in Lexer::new(file.id, &file.text, range) {
        let follows_block = depth == 0 && tokens.last().is_some_and(|last| last.kind == Kind::Close(b'{'));
        let goes_on = || {
            matches!(token.kind, Kind::Punct(mark) if mark != b'#') || matches!(file.slice(token.span), "else" | "as")
        };
        match token.kind {
            _ if follows_block && !goes_on() => break,
            Kind::Close(_) if depth == 0 => break,
            Kind::Close(_) => depth -= 1,
            Kind::Open(_) => depth += 1,
            _ => {}
        }
        tokens.push(token);
        if depth == 0 && token.kind == Kind::Punct(b';') {
            break;
        }
    }
    link(&mut tokens).then_some(tokens)
}

/// Ties each opener to its closer. False if they do not pair up.
pub fn link(tokens: &mut [Token]) -> bool {
    let mut open = Vec::new();
    for at in 0..tokens.len() {
        match tokens[at].kind {
            Kind::Open(_) => open.push(at),
            Kind::Close(delimiter) => match open.pop() {
                Some(opener) if tokens[opener].kind == Kind::Open(delimiter) => {
                    tokens[opener].link = (at - opener) as u32
                }
                _ => return false,
            },
            _ => {}
        }
    }
    open.is_empty()
}

pub struct Lexer<'s> {
    file: FileId,
    text: &'s str,
    bytes: &'s [u8],
    at: usize,
    broken: Option<Span>,
    comments: Vec<Span>,
}

const IS_WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 256 {
        table[byte] = byte >= 128 || (byte as u8).is_ascii_alphanumeric() || byte as u8 == b'_';
        byte += 1;
    }
    table
};

impl Iterator for Lexer<'_> {
    type Item = Token;

    #[inline]
    fn next(&mut self) -> Option<Token> {
        loop {
            self.skip_blanks();
            let start = self.at;
            let byte = *self.bytes.get(start)?;
            self.at += 1;
            let mut joint = false;
            let kind = match byte {
                b'0'..=b'9' => self.number(start),
                _ if IS_WORD[byte as usize] => self.word(start),
                b'(' | b'[' | b'{' => Kind::Open(byte),
                b')' => Kind::Close(b'('),
                b']' => Kind::Close(b'['),
                b'}' => Kind::Close(b'{'),
                b'"' => self.string(start),
                b'\'' => self.quote(),
                b'/' if matches!(self.peek(0), b'/' | b'*') => {
                    self.comment(start);
                    continue;
                }
                _ => {
                    joint = matches!(self.peek(0), b':' | b'=' | b'<' | b'>' | b'&' | b'|' | b'.' | b'-');
                    Kind::Punct(byte)
                }
            };
            return Some(Token { link: joint.into(), ..Token::new(kind, Span::new(self.file, start..self.at)) });
        }
    }
}

impl<'s> Lexer<'s> {
    pub fn new(file: FileId, text: &'s str, range: Range<usize>) -> Self {
        let bytes = text.as_bytes().get(..range.end).unwrap_or_default();
        Lexer { file, text, bytes, at: range.start, broken: None, comments: Vec::new() }
    }

    /// The group that opens with the next token.
    pub fn group(self) -> impl Iterator<Item = Token> {
        self.scan(None, |depth, token| {
            let inside = Some(depth.unwrap_or(0)).filter(|_| *depth != Some(0))?;
            *depth = Some(match token.kind {
                Kind::Open(_) => inside + 1,
                Kind::Close(_) => inside.max(1) - 1,
                _ => inside,
            });
            Some(token)
        })
    }

    fn is_fn(&self, token: &Token) -> bool {
        self.bytes.get(token.span.range()) == Some(b"fn")
    }

    fn rewind(&mut self, to: u32) {
        self.at = to as usize;
        while self.comments.pop_if(|comment| comment.start >= to).is_some() {}
    }

    fn peek(&self, ahead: usize) -> u8 {
        self.bytes.get(self.at + ahead).copied().unwrap_or(0)
    }

    fn rest(&self) -> &'s [u8] {
        self.bytes.get(self.at..).unwrap_or_default()
    }

    #[inline]
    fn skip_while(&mut self, keep: impl Fn(u8) -> bool) {
        let rest = self.rest();
        self.at += rest.iter().position(|&byte| !keep(byte)).unwrap_or(rest.len());
    }

    /// Eight at a time, since a third of all code is indentation.
    #[inline]
    fn skip_blanks(&mut self) {
        while self.peek(0) <= b' ' && self.at < self.bytes.len() {
            self.at += 1;
            while let Some(&next) = self.rest().first_chunk() {
                let spaces = (u64::from_le_bytes(next) ^ u64::from_le_bytes([b' '; 8])).trailing_zeros() as usize / 8;
                self.at += spaces;
                if spaces < 8 {
                    break;
                }
            }
        }
    }

    fn skip_line(&mut self) {
        self.at += memchr::memchr(b'\n', self.rest()).unwrap_or(self.rest().len());
    }

    /// The first string or comment that never ends stops at its line, so that the code below is still read.
    fn unterminated(&mut self, start: usize) {
        if self.broken.is_some() {
            self.at = self.bytes.len();
        } else {
            self.broken = Some(Span::new(self.file, start..start + 1));
            self.at = start;
            self.skip_line();
        }
    }

    #[inline]
    fn word(&mut self, start: usize) -> Kind {
        self.skip_while(|byte| IS_WORD[byte as usize]);
        if !matches!(self.peek(0), b'"' | b'#' | b'\'') {
            return Kind::Ident;
        }
        match (&self.bytes[start..self.at], self.peek(0)) {
            (b"b" | b"c", b'"') => {
                self.at += 1;
                self.string(start)
            }
            (b"b", b'\'') => {
                self.at += 1;
                self.quote()
            }
            (b"r" | b"br" | b"cr", b'"' | b'#') => self.raw(start),
            _ => Kind::Ident,
        }
    }

    fn raw(&mut self, start: usize) -> Kind {
        let hashes = self.rest().iter().take_while(|&&byte| byte == b'#').count();
        self.at += hashes;
        if self.peek(0) != b'"' {
            self.skip_while(|byte| IS_WORD[byte as usize]);
            return Kind::Ident;
        }
        self.at += 1;
        let rest = self.rest();
        let closes = |&quote: &usize| rest[quote + 1..].iter().take_while(|&&byte| byte == b'#').count() >= hashes;
        match memchr::memchr_iter(b'"', rest).find(closes) {
            Some(length) => self.at += length + 1 + hashes,
            None => self.unterminated(start),
        }
        Kind::Str
    }

    fn string(&mut self, start: usize) -> Kind {
        while let Some(length) = memchr::memchr2(b'"', b'\\', self.rest()) {
            let closes = self.peek(length) == b'"';
            self.at += length + if closes { 1 } else { 2 };
            if closes {
                return Kind::Str;
            }
        }
        self.unterminated(start);
        Kind::Str
    }

    fn quote(&mut self) -> Kind {
        let escaped = self.peek(0) == b'\\';
        if escaped || !IS_WORD[self.peek(0) as usize] {
            self.at = (self.at + 1 + usize::from(escaped)).min(self.bytes.len());
            self.skip_while(|byte| byte != b'\'' && byte != b'\n');
        } else {
            self.skip_while(|byte| IS_WORD[byte as usize]);
        }
        if self.peek(0) != b'\'' {
            return Kind::Lifetime;
        }
        self.at += 1;
        Kind::Char
    }

    fn number(&mut self, start: usize) -> Kind {
        let is_radix = self.bytes[start] == b'0' && matches!(self.peek(0), b'x' | b'o' | b'b');
        // In `pair.0.1` the digits are two fields.
        let is_field = start >= 2 && self.bytes[start - 1] == b'.' && self.bytes[start - 2] != b'.';
        self.skip_while(|byte| IS_WORD[byte as usize]);
        if is_radix || is_field {
            return Kind::Int;
        }
        let next = self.peek(1);
        if self.peek(0) == b'.' && next != b'.' && (next.is_ascii_digit() || !IS_WORD[next as usize]) {
            self.at += 1;
            self.skip_while(|byte| IS_WORD[byte as usize]);
        }
        if matches!(self.bytes[self.at - 1], b'e' | b'E')
            && self.bytes[self.at - 2] != b'z'
            && matches!(self.peek(0), b'+' | b'-')
        {
            self.at += 1;
            self.skip_while(|byte| IS_WORD[byte as usize]);
        }
        let after_digits = self.bytes[start..self.at].iter().find(|byte| !byte.is_ascii_digit() && **byte != b'_');
        if matches!(after_digits, Some(b'.' | b'e' | b'E' | b'f')) { Kind::Float } else { Kind::Int }
    }

    fn comment(&mut self, start: usize) {
        if self.peek(0) == b'/' {
            self.skip_line();
        } else {
            self.at += 1;
            let mut depth = 1;
            while depth > 0 {
                let Some(length) = memchr::memchr2(b'*', b'/', self.rest()) else { return self.unterminated(start) };
                self.at += length;
                let step = match (self.peek(0), self.peek(1)) {
                    (b'/', b'*') => 1,
                    (b'*', b'/') => -1,
                    _ => 0,
                };
                depth += step;
                self.at += if step == 0 { 1 } else { 2 };
            }
        }
        self.comments.push(Span::new(self.file, start..self.at));
    }
}
