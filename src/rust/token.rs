//! Rust tokens that remember where they were spelled, through any number of macro expansions.

use super::macros::Context;
use crate::model::{Deferred, Flaw, Name, Span};
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Ident,
    /// An identifier that `paste!` made. Its text is in [`Tokens::pasted`].
    Pasted,
    Lifetime,
    Int,
    Float,
    Str,
    Char,
    Punct(u8),
    /// Both hold the opening character.
    Open(u8),
    Close(u8),
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: Kind,
    /// Which expansion supplied it, or 0. Keeps a macro's variables apart from its caller's.
    pub hygiene: u16,
    /// For an opener, how far ahead its closer is; for a pasted name, its index; for joint punctuation, 1.
    pub link: u32,
    pub span: Span,
}

impl Token {
    pub fn new(kind: Kind, span: Span) -> Self {
        Token { kind, hygiene: 0, link: 0, span }
    }

    /// Whether it is punctuation that the next character continues, as in `::`.
    pub fn is_joint(self) -> bool {
        matches!(self.kind, Kind::Punct(_)) && self.link != 0
    }

    /// The same token, which nothing continues.
    pub fn parted(self) -> Token {
        if self.is_joint() { Token { link: 0, ..self } } else { self }
    }
}

/// Balanced tokens. Reading past the end is harmless.
#[derive(Clone)]
pub struct Tokens {
    pub context: Arc<Context>,
    pub list: Vec<Token>,
    pub pasted: Option<Arc<Vec<Name>>>,
}

impl Tokens {
    pub fn new(context: &Arc<Context>, list: Vec<Token>) -> Tokens {
        Tokens { context: context.clone(), list, pasted: None }
    }

    pub fn kind(&self, at: usize) -> Option<Kind> {
        self.list.get(at).map(|token| token.kind)
    }

    pub fn span(&self, at: usize) -> Span {
        self.list.get(at).or(self.list.last()).map(|token| token.span).unwrap_or_default()
    }

    pub fn text(&self, at: usize) -> &str {
        self.list.get(at).map_or("", |token| self.text_of(token))
    }

    #[inline]
    pub fn text_of(&self, token: &Token) -> &str {
        if token.kind == Kind::Pasted {
            self.pasted.as_ref().and_then(|names| names.get(token.link as usize)).map_or("", Name::as_str)
        } else if token.span.file == self.context.file.id {
            self.context.file.slice(token.span)
        } else {
            self.context.file_of(token.span).slice(token.span)
        }
    }

    /// The identifier at `at`, or the empty string.
    pub fn word(&self, at: usize) -> &str {
        match self.list.get(at) {
            Some(token) if matches!(token.kind, Kind::Ident | Kind::Pasted) => self.text_of(token),
            _ => "",
        }
    }

    pub fn name(&self, at: usize) -> Name {
        Name::new(self.word(at).trim_start_matches("r#"))
    }

    pub fn is(&self, at: usize, punct: u8) -> bool {
        self.kind(at) == Some(Kind::Punct(punct))
    }

    /// Whether the punctuation `operator` starts at `at`.
    pub fn starts(&self, at: usize, operator: &str) -> bool {
        let last = operator.len() - 1;
        operator
            .bytes()
            .enumerate()
            .all(|(i, byte)| self.is(at + i, byte) && (i == last || self.list[at + i].is_joint()))
    }

    pub fn opens(&self, at: usize, opener: u8) -> bool {
        self.kind(at) == Some(Kind::Open(opener))
    }

    pub fn is_group(&self, at: usize) -> bool {
        matches!(self.kind(at), Some(Kind::Open(_)))
    }

    /// The position after the token or whole group at `at`.
    pub fn after(&self, at: usize) -> usize {
        if self.is_group(at) { at + self.list[at].link as usize + 1 } else { at + 1 }
    }

    pub fn inside(&self, opener: usize) -> Range<usize> {
        opener + 1..(self.after(opener) - 1).max(opener + 1)
    }

    /// The positions in `range` that are not inside one of its groups.
    pub fn level(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(range.start), |&at| Some(self.after(at))).take_while(move |&at| at < range.end)
    }

    /// The same, less those inside `<...>`: for types and headers, where `<` never compares.
    pub fn type_level(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let mut depth = 0usize;
        self.level(range).filter(move |&at| {
            let outside = depth == 0;
            if self.is(at, b'<') {
                depth += 1;
            } else if self.is(at, b'>') && !(at > 0 && self.starts(at - 1, "->")) {
                depth = depth.saturating_sub(1);
            }
            outside
        })
    }

    /// Where the expression that starts `range` ends: at a `,`, `;` or `=>` that is not its own.
    pub fn expression_end(&self, range: Range<usize>) -> usize {
        let (mut at, mut in_type) = (range.start, false);
        while at < range.end && !(self.is(at, b',') || self.is(at, b';') || self.starts(at, "=>")) {
            let starts_operand = at == range.start
                || matches!(self.word(at - 1), "move" | "async" | "mut" | "return")
                || self.is(at - 1, b'=')
                || self.is(at - 1, b'&') && at - 1 == range.start;
            in_type = self.word(at) == "as" || self.starts(at, "->") || in_type && self.continues_type(at);
            let is_turbofish = self.is(at, b'<') && (starts_operand || in_type || self.is(at - 1, b':'));
            at = if is_turbofish {
                self.type_level(at..range.end).nth(1).unwrap_or(range.end)
            } else if self.is(at, b'|') && starts_operand {
                self.level(at + 1..range.end).find(|&next| self.is(next, b'|')).map_or(range.end, |bar| bar + 1)
            } else {
                self.after(at)
            };
        }
        at.min(range.end)
    }

    fn continues_type(&self, at: usize) -> bool {
        match self.kind(at) {
            Some(Kind::Punct(b'<')) => self.word(at - 1).starts_with(char::is_uppercase) && !self.starts(at, "<="),
            Some(Kind::Punct(b'*' | b'&')) => matches!(self.word(at - 1), "" | "as" | "const" | "mut"),
            Some(Kind::Punct(b'>')) => self.starts(at - 1, "->"),
            kind => matches!(kind, Some(Kind::Ident | Kind::Pasted | Kind::Lifetime | Kind::Punct(b':'))),
        }
    }

    /// The parts of `static NAME: type = value;`. The value may be empty.
    pub fn type_and_value(&self, item: Range<usize>) -> Option<(Range<usize>, Range<usize>)> {
        let colon = self.level(item.clone()).find(|&at| self.is(at, b':'))?;
        let equals = self.type_level(colon..item.end).find(|&at| self.is(at, b'=') || self.is(at, b';'))?;
        Some((colon + 1..equals, equals + 1..(item.end - 1).max(equals + 1)))
    }

    /// The expressions of a list.
    pub fn split(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let (mut parts, mut at) = (Vec::new(), range.start);
        while at < range.end {
            let end = self.expression_end(at..range.end);
            if at < end {
                parts.push(at..end);
            }
            at = end + if self.starts(end, "=>") { 2 } else { 1 };
        }
        parts
    }

    /// The tokens as a message should quote them.
    pub fn spell(&self, range: Range<usize>) -> String {
        let is_word = |at| !matches!(self.kind(at), Some(Kind::Punct(_) | Kind::Open(_) | Kind::Close(_)));
        let mut text = String::new();
        for at in range.clone() {
            let follows = |mark| self.is(at - 1, mark);
            let is_parted = || {
                is_word(at) && (is_word(at - 1) || follows(b',') || follows(b';')) || follows(b'/') && self.is(at, b'*')
            };
            if at > range.start && is_parted() {
                text.push(' ');
            }
            text.push_str(self.text(at));
        }
        text
    }

    pub fn with_list(&self, list: Vec<Token>) -> Tokens {
        Tokens { context: self.context.clone(), list, pasted: self.pasted.clone() }
    }

    /// An identifier that is not spelled in the source.
    pub fn made_word(&mut self, name: Name, span: Span) -> Token {
        let all = Arc::make_mut(self.pasted.get_or_insert_default());
        all.push(name);
        Token { link: all.len() as u32 - 1, ..Token::new(Kind::Pasted, span) }
    }
}

/// Tokens to parse later. Written code is kept as a span and lexed again, which costs less than keeping it.
#[derive(Clone)]
pub enum Snippet {
    Written(Arc<Context>, Span),
    Stored(Arc<Deferred<Tokens>>, Range<usize>),
}

impl Snippet {
    /// Its tokens, and where they had to be repaired.
    pub fn tokens(&self) -> (Tokens, Option<Flaw>) {
        match self {
            Snippet::Written(context, span) => {
                let lexed = super::lexer::lex(&context.file, span.range());
                (Tokens::new(context, lexed.tokens), lexed.broken)
            }
            Snippet::Stored(tokens, range) => {
                let tokens = tokens.get();
                (tokens.with_list(tokens.list.get(range.clone()).unwrap_or_default().to_vec()), None)
            }
        }
    }
}
