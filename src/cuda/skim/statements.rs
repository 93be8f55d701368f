//! Splits a body into statements, so that each is parsed, and can fail, by itself.

use crate::cuda::token::{Token, Tokens};
use crate::cuda::words;
use crate::model::{FlawKind, MAX_NESTING, NESTED_LINKS};
use std::ops::Range;

/// After this many faults the rest of a body is given up, since each may cost a scan of it.
const MOST_FAULTS: usize = 100;

pub struct Statement {
    pub tokens: Range<usize>,
    pub form: Form,
    /// A `goto` may lead to it or into it.
    pub has_label: bool,
}

/// A header is what stands between a statement's parentheses.
pub enum Form {
    /// An expression or a declaration, without its semicolon. It may be empty.
    Simple(Range<usize>),
    Block(Vec<Statement>),
    If {
        header: Range<usize>,
        then: Box<Statement>,
        otherwise: Option<Box<Statement>>,
    },
    /// The flat end of a long `else if` chain: each header with its statement, and the last `else`.
    Chain(Vec<(Range<usize>, Statement)>, Option<Box<Statement>>),
    /// The arguments of a macro from a missing header that is given statements.
    Macro(Vec<Range<usize>>),
    Try(Box<Statement>),
    While(Range<usize>, Box<Statement>),
    For(Range<usize>, Box<Statement>),
    Switch(Range<usize>, Box<Statement>),
    Do(Range<usize>, Box<Statement>),
    Catch(Range<usize>, Box<Statement>),
    /// The value of a `case`, or nothing for `default`.
    Case(Range<usize>),
    Return(Range<usize>),
    Throw(Range<usize>),
    Break,
    Continue,
}

/// The statements of `range`, and the tokens at which it is faulty.
pub fn statements(tokens: &[Token], range: Range<usize>) -> (Vec<Statement>, Vec<(FlawKind, usize)>) {
    let mut reader = Reader { tokens: &tokens[..range.end], at: range.start, depth: 0, labels: 0, faults: Vec::new() };
    let mut found = reader.list();
    while reader.at < range.end {
        reader.fault(FlawKind::Syntax);
        reader.at += 1;
        found.extend(reader.list());
    }
    (found, reader.faults)
}

/// Whether a macro's argument is statements, and no expression.
pub fn are_statements(tokens: &[Token], range: Range<usize>) -> bool {
    let is_block =
        |at: usize| tokens.mark(at) == b'{' && tokens[range.clone()].iter().any(|token| token.mark() == b';');
    let begins = !range.is_empty() && (is_block(range.start) || words::begins_statement(tokens.text(range.start)));
    begins || words::outer_tokens(tokens, range).any(|at| tokens.mark(at) == b';')
}

struct Reader<'t> {
    tokens: &'t [Token],
    at: usize,
    depth: usize,
    /// How many have been passed.
    labels: usize,
    faults: Vec<(FlawKind, usize)>,
}

impl Reader<'_> {
    fn fault(&mut self, kind: FlawKind) {
        self.faults.push((kind, self.at.min(self.tokens.len() - 1)));
        if kind == FlawKind::Nesting || self.faults.len() > MOST_FAULTS {
            self.at = self.tokens.len();
        }
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.tokens.text(self.at) == text;
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, text: &str) {
        if !self.eat(text) {
            self.fault(FlawKind::Syntax);
        }
    }

    fn list(&mut self) -> Vec<Statement> {
        let mut found = Vec::new();
        while self.at < self.tokens.len() && self.tokens.mark(self.at) != b'}' {
            found.push(self.statement());
        }
        found
    }

    fn statement(&mut self) -> Statement {
        self.linked_statement(0)
    }

    /// `links` counts the `if .. else` that come directly before it.
    fn linked_statement(&mut self, links: usize) -> Statement {
        let (start, labels) = (self.at, self.labels);
        self.depth += 1;
        if self.depth > 2 * MAX_NESTING {
            self.fault(FlawKind::Nesting);
        }
        self.skip_decorations();
        let form = self.form(links);
        self.depth -= 1;
        Statement { tokens: start..self.at, form, has_label: self.labels > labels }
    }

    /// Labels, attributes, and macros from missing headers that stand for pragmas or whole statements.
    fn skip_decorations(&mut self) {
        while let Some(&token) = self.tokens.get(self.at) {
            let next = self.tokens.text(self.at + 1);
            // What follows is no declarator, so the word is no type.
            let starts_anew =
                || self.tokens.word_at(self.at + 1) && matches!(self.tokens.text(self.at + 2), "." | "->" | "}");
            let is_pragma = || matches!(next, "{" | "}") || words::begins_statement(next) || starts_anew();
            self.at += match token.text() {
                "[" => match words::attribute_end(self.tokens, self.at) {
                    Some(end) => end + 1 - self.at,
                    None => return,
                },
                word if next == ":" && token.is_word() && word != "default" => {
                    self.labels += 1;
                    2
                }
                _ if is_pragma() && words::is_placeholder(token) => 1,
                _ => return,
            };
        }
    }

    fn form(&mut self, links: usize) -> Form {
        let keyword = self.tokens.text(self.at);
        if matches!(keyword, "" | "}") {
            return Form::Simple(self.at..self.at);
        }
        self.at += 1;
        match keyword {
            "{" => {
                let inside = self.list();
                self.expect("}");
                Form::Block(inside)
            }
            "try" => Form::Try(Box::new(self.statement())),
            "if" if links >= NESTED_LINKS => self.chain(),
            "if" => {
                self.eat("constexpr");
                let (header, then) = self.headed();
                Form::If {
                    header,
                    then,
                    otherwise: self.eat("else").then(|| Box::new(self.linked_statement(links + 1))),
                }
            }
            "while" | "for" | "switch" | "catch" => {
                let (header, body) = self.headed();
                match keyword {
                    "while" => Form::While(header, body),
                    "for" => Form::For(header, body),
                    "switch" => Form::Switch(header, body),
                    _ => Form::Catch(header, body),
                }
            }
            "do" => {
                let body = Box::new(self.statement());
                self.expect("while");
                let header = self.header();
                self.expect(";");
                Form::Do(header, body)
            }
            "case" | "default" => {
                let rest = words::outer_tokens(self.tokens, self.at..self.tokens.len());
                let end = rest.into_iter().find(|&at| matches!(self.tokens.mark(at), b':' | b';' | b'}'));
                let value = self.at..end.unwrap_or(self.tokens.len());
                self.at = value.end;
                self.expect(":");
                Form::Case(value)
            }
            // An `#if` may have kept one that no `if` of its own comes before.
            "else" => self.statement().form,
            "return" => Form::Return(self.simple()),
            "throw" => Form::Throw(self.simple()),
            "break" | "continue" | "goto" => {
                let end = self.simple().end;
                match keyword {
                    "break" => Form::Break,
                    "continue" => Form::Continue,
                    _ => Form::Simple(end..end),
                }
            }
            _ => {
                self.at -= 1;
                self.macro_of_statements()
                    .unwrap_or_else(|| Form::Simple(self.macro_statement().unwrap_or_else(|| self.simple())))
            }
        }
    }

    /// Reads on from an `if`.
    fn chain(&mut self) -> Form {
        let mut links = Vec::new();
        loop {
            self.eat("constexpr");
            links.push((self.header(), self.statement()));
            if !self.eat("else") {
                return Form::Chain(links, None);
            } else if !self.eat("if") {
                return Form::Chain(links, Some(Box::new(self.statement())));
            }
        }
    }

    /// `MACRO(a, first(); second();, (third();))`
    fn macro_of_statements(&mut self) -> Option<Form> {
        let (tokens, open) = (self.tokens, self.at + 1);
        let close =
            (tokens.mark(open) == b'(' && words::is_placeholder(tokens[self.at])).then(|| tokens.closer(open))??;
        tokens[open..close].iter().find(|token| token.mark() == b';')?;
        let bare = |part: Range<usize>| {
            let is_wrapped = tokens.mark(part.start) == b'(' && tokens.closer(part.start) == Some(part.end - 1);
            if is_wrapped { part.start + 1..part.end - 1 } else { part }
        };
        let parts: Vec<_> = tokens.split_commas(open + 1..close).into_iter().map(bare).collect();
        parts.iter().any(|part| are_statements(tokens, part.clone())).then(|| {
            self.at = close + 1;
            self.eat(";");
            Form::Macro(parts)
        })
    }

    fn headed(&mut self) -> (Range<usize>, Box<Statement>) {
        (self.header(), Box::new(self.statement()))
    }

    fn header(&mut self) -> Range<usize> {
        let open = self.at;
        let keyword = open + usize::from(self.tokens.mark(open) == b'!');
        if self.tokens.text(keyword) == "consteval" {
            self.at = keyword + 1;
            return open..open;
        }
        let close = (self.tokens.mark(open) == b'(').then(|| self.tokens.closer(open)).flatten();
        let Some(close) = close.filter(|&close| self.tokens.mark(close) == b')') else {
            let rest = self.tokens[open..].iter().take_while(|token| !matches!(token.mark(), b'{' | b'}' | b';'));
            self.at += rest.count();
            self.fault(FlawKind::Syntax);
            return open..open;
        };
        self.at = close + 1;
        open + 1..close
    }

    /// `MACRO(...)` from a missing header, which brings its own semicolon or heads a block.
    fn macro_statement(&mut self) -> Option<Range<usize>> {
        let start = self.at;
        let is_call = self.tokens.mark(start + 1) == b'(' && words::is_placeholder(self.tokens[start]);
        let end = is_call.then(|| self.tokens.closer(start + 1))?? + 1;
        (self.tokens.word_at(end) || matches!(self.tokens.text(end), "{" | "}" | "")).then(|| {
            self.at = end;
            start..end
        })
    }

    /// Up to the semicolon, or to where one is plainly missing.
    fn simple(&mut self) -> Range<usize> {
        let (start, mut braces) = (self.at, 0usize);
        while let Some(token) = self.tokens.get(self.at) {
            match token.mark() {
                b'{' => braces += 1,
                b';' | b'}' if braces == 0 => break,
                b'}' => braces -= 1,
                _ if braces == 0 && self.at > start && token.is_word() && words::begins_statement(token.text()) => {
                    break;
                }
                _ => {}
            }
            self.at += 1;
        }
        let code = start..self.at;
        self.expect(";");
        code
    }
}
