//! Writes tokens out for tree-sitter, in a form that it parses without error or doubt.
//!
//! Names and values are read back from the tokens, so the text need only have the right shape.

use crate::cuda::symbol::{Class, Symbol};
use crate::cuda::token::{Token, Tokens};
use crate::cuda::words;
use rustc_hash::FxHashSet;
use std::ops::Range;

/// An initializer list of more literals than this is written as its first.
const LONGEST_TABLE: usize = 512;

#[derive(Default)]
pub struct Snippet {
    pub text: String,
    /// For each byte, the token that it stands for.
    origins: Vec<u32>,
    /// The variables that are in scope where the code stands.
    in_scope: Vec<Symbol>,
}

impl Snippet {
    pub fn among(in_scope: Vec<Symbol>) -> Snippet {
        Snippet { in_scope, ..Snippet::default() }
    }

    /// The tokens that the bytes stand for.
    pub fn tokens(&self, bytes: Range<usize>) -> Range<usize> {
        let origin = |byte: usize| self.origins.get(byte).or(self.origins.last()).map_or(0, |&at| at as usize);
        let first = origin(bytes.start);
        first..origin(bytes.end.saturating_sub(1)).max(first) + 1
    }

    /// Appends text that stands for the token at `origin`.
    pub fn put(&mut self, text: &str, origin: usize) -> &mut Self {
        self.text.push_str(text);
        // Error recovery works by the line.
        self.text.push(if matches!(text, ";" | "{" | "}") { '\n' } else { ' ' });
        self.origins.resize(self.text.len(), origin as u32);
        self
    }

    pub fn code(&mut self, tokens: &[Token], range: Range<usize>) -> &mut Self {
        let tokens = &tokens[..range.end.min(tokens.len())];
        let mut writer = Writer {
            snippet: self,
            tokens,
            start: range.start,
            variables: None,
            statement_ends: Vec::new(),
            double_closers: Vec::new(),
            inner_block: None,
        };
        let mut at = range.start;
        while at < tokens.len() {
            at = writer.write(at) + 1;
        }
        self
    }
}

struct Writer<'w> {
    snippet: &'w mut Snippet,
    tokens: &'w [Token],
    start: usize,
    /// The words that are used as only a variable can be.
    variables: Option<FxHashSet<Symbol>>,
    /// Parentheses ahead that end a macro standing for a statement.
    statement_ends: Vec<usize>,
    /// The `>>` ahead that close template arguments.
    double_closers: Vec<usize>,
    /// A brace that directly follows that of a block, and so begins one too.
    inner_block: Option<usize>,
}

impl Writer<'_> {
    /// Writes what begins at `at`, and returns the last token that it used.
    fn write(&mut self, at: usize) -> usize {
        let token = self.tokens[at];
        if let Some(end) = words::attribute_end(self.tokens, at) {
            return end;
        }
        match token.symbol.class() {
            Class::Word => self.word(at),
            Class::Punctuation => self.punctuation(at),
            Class::Number => self.put("0", at),
            Class::Quoted if token.text().ends_with('\'') => self.put("0", at),
            Class::Quoted => {
                let is_piece = |token: &&Token| token.symbol.class() == Class::Quoted || is_string_macro(**token);
                let last = at + self.tokens[at + 1..].iter().take_while(is_piece).count();
                self.put("\"", at);
                self.put("\"", last)
            }
        }
    }

    fn put(&mut self, text: &str, at: usize) -> usize {
        self.snippet.put(text, at);
        at
    }

    fn before(&self, at: usize) -> &'static str {
        if at > self.start { self.tokens.text(at - 1) } else { "" }
    }

    fn word(&mut self, at: usize) -> usize {
        let tokens = self.tokens;
        let (before, word, next) = (self.before(at), tokens.text(at), tokens.text(at + 1));
        match word {
            "typename" => at,
            "template" if matches!(before, "." | "->" | "::") => at,
            "restrict" if before == "*" => at,
            "__int128" => self.put("int", at),
            "const" if self.follows_new(at) => at,
            "typeid" => {
                self.put("x (", at);
                self.put(")", tokens.closer(at + 1).unwrap_or(at))
            }
            "operator" if next == "(" => self.put("x", at) + 2,
            "static_assert" | "_Static_assert" => tokens.closer(at + 1).unwrap_or(at),
            _ if words::is_specifier(word) && word != "typedef" => at,
            _ if words::is_asm(word) => {
                let open = at + 1 + tokens[at + 1..].iter().take_while(|token| token.is_word()).count();
                self.put("x (", at);
                self.put(")", tokens.closer(open).unwrap_or(at))
            }
            _ if next == "(" && words::is_type_keyword(word) && self.is_functional_cast(at) => self.put("x", at),
            _ if next.starts_with('"') && is_string_macro(tokens[at]) => at,
            _ if matches!(before, "" | ";" | "{" | "}") && words::is_placeholder(tokens[at]) => self.placeholder(at),
            _ => self.put(if word.is_ascii() { word } else { "x" }, at),
        }
    }

    /// In the type of a `new`, where the grammar has no room for `const` or `*`.
    fn follows_new(&self, at: usize) -> bool {
        let before = self.tokens[self.start..at].iter().rev().take(4);
        before.take_while(|token| token.is_word() || token.mark() == b'*').any(|token| token.text() == "new")
    }

    /// `unsigned(x)`, but not `unsigned (*f)(int)` or the `void(int)` of a function's type.
    fn is_functional_cast(&self, at: usize) -> bool {
        let before = self.before(at);
        let declares =
            self.tokens.closer(at + 1).is_some_and(|close| matches!(self.tokens.mark(close + 1), b'(' | b'['));
        !words::is_reserved(before) && before != "new" && before != "operator" && !declares
    }

    /// An unknown macro at the start of a statement may be a pragma, or a statement with its own semicolon.
    fn placeholder(&mut self, at: usize) -> usize {
        let tokens = self.tokens;
        let next = tokens.text(at + 1);
        let begins_other = words::begins_statement(next) || (words::is_reserved(next) && next != "const");
        let is_declaration = tokens.word_at(at + 1) && tokens.word_at(at + 2);
        if begins_other || is_declaration || (next == "}" && self.before(at) != "{") {
            return at;
        }
        let close = (next == "(").then(|| tokens.closer(at + 1)).flatten();
        let ends = |close: &usize| match tokens.text(close + 1) {
            "}" => self.before(at) != "{" || !matches!(tokens.text(close + 2), ";" | "," | ")"),
            after => after == "{" || tokens.word_at(close + 1),
        };
        self.statement_ends.extend(close.filter(ends));
        self.put("x", at)
    }

    fn punctuation(&mut self, at: usize) -> usize {
        let tokens = self.tokens;
        match tokens.text(at) {
            ")" if self.statement_ends.pop_if(|close| *close == at).is_some() => self.put(") ;", at),
            // `(a) * b` could be a cast, and `a < b || c > (d)` a call of a template.
            "(" if self.is_bracketed_value(at) => {
                self.put("( (", at);
                self.put("x", at + 1);
                self.put(") )", at + 2)
            }
            "<" if at > self.start && self.is_comparison(at) => self.put("<=", at),
            "<" => {
                let close = tokens.angle_closer(at).filter(|&close| tokens.is(close, Symbol::SHIFT_RIGHT));
                self.double_closers.extend(close.filter(|close| self.double_closers.last() != Some(close)));
                self.put("<", at)
            }
            ">>" if self.double_closers.pop_if(|close| *close == at).is_some() => self.put("> >", at),
            // Among template arguments it would be split.
            ">=" => self.put("<=", at),
            "*" if self.follows_new(at) => at,
            // Nested blocks could be nested lists, and the parser would follow both readings.
            "{" if tokens.mark(at + 1) == b'{' && (self.inner_block == Some(at) || self.begins_block(at)) => {
                self.inner_block = Some(at + 1);
                self.put("{ ;", at)
            }
            "{" if let Some(close) = self.table_end(at) => {
                self.put("{", at);
                let first = (at..close).find(|&at| tokens[at].is_literal()).unwrap_or(at);
                self.put("0", first);
                self.put("}", close)
            }
            text => self.put(text, at),
        }
    }

    fn begins_block(&self, open: usize) -> bool {
        matches!(self.before(open), ";" | "}" | "else" | "do") || self.snippet.text.ends_with("f ( ) ")
    }

    fn is_bracketed_value(&mut self, open: usize) -> bool {
        let tokens = self.tokens;
        let before = self.before(open);
        let is_call = open > self.start && tokens.word_at(open - 1) && !words::begins_statement(before);
        let ambiguous = tokens.mark(open + 2) == b')' && matches!(tokens.mark(open + 3), b'*' | b'&' | b'+' | b'-');
        if !ambiguous || is_call || !tokens.word_at(open + 1) || matches!(before, "if" | "while" | "switch") {
            return false;
        }
        // Nobody casts `+ x`.
        tokens.mark(open + 3) == b'+' || self.is_variable(open + 1) || !self.may_be_type(open + 1)
    }

    fn may_be_type(&self, at: usize) -> bool {
        let word = self.tokens.text(at);
        let stem = word.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let is_familiar = matches!(stem, "T" | "U" | "half" | "uint" | "ulong" | "uchar" | "ushort" | "u" | "i" | "f");
        let is_conventional = word.ends_with("_t") || word.ends_with("_type") || word.starts_with("__");
        let declares = |pair: &[Token]| pair[0].symbol == self.tokens[at].symbol && pair[1].is_word();
        let nearby = &self.tokens[self.start.max(at.saturating_sub(LONGEST_TABLE))..at];
        words::is_type_keyword(stem)
            || is_conventional
            || (is_familiar && word != "i")
            || nearby.windows(2).any(declares)
    }

    fn is_comparison(&mut self, at: usize) -> bool {
        let tokens = self.tokens;
        if !tokens.word_at(at - 1) || tokens.is(at - 1, Symbol::OPERATOR) {
            return false;
        }
        let Some(close) = tokens.angle_closer(at) else { return true };
        let is_logical = || tokens[at..close - 1].iter().any(|token| matches!(token.text(), "&&" | "||" | "?"));
        match self.before(at - 1) {
            "::" | "template" => false,
            "." | "->" => is_logical(),
            _ => {
                self.is_variable(at - 1) || (tokens.mark(close + 1) == b'(' && self.is_variable(at + 1) && is_logical())
            }
        }
    }

    fn is_variable(&mut self, at: usize) -> bool {
        let code = &self.tokens[self.start..];
        let variables = self.variables.get_or_insert_with(|| {
            let named = code.windows(3).filter(|three| three[1].is_word()).filter(|three| match three[2].text() {
                "=" => !matches!(three[0].text(), "using" | "typename" | "class"),
                "+=" | "++" | "." | "->" => true,
                "," | ")" | ";" => words::is_type_keyword(three[0].text()) && !words::is_reserved(three[1].text()),
                _ => false,
            });
            named.map(|three| three[1].symbol).chain(self.snippet.in_scope.iter().copied()).collect()
        });
        variables.contains(&self.tokens[at].symbol)
    }

    fn table_end(&self, open: usize) -> Option<usize> {
        let is_data = |token: &Token| token.is_literal() || matches!(token.mark(), b',' | b'-' | b'+' | b'{' | b'}');
        let is_long = self.tokens.get(open..open + LONGEST_TABLE)?.iter().all(is_data);
        is_long.then(|| self.tokens.closer(open)).flatten().filter(|&close| close > open + LONGEST_TABLE)
    }
}

/// A word beside a string, such as `PRIu64` or `__FILE__`.
fn is_string_macro(token: Token) -> bool {
    token.is_word()
        && token.text().bytes().any(|byte| byte.is_ascii_uppercase() || byte == b'_')
        && token.text() != "not_eq"
}
