//! Writes tokens out for tree-sitter, in a form that it parses without error or doubt.
//!
//! Names and values are read back from the tokens, so the text need only have the right shape.

mod ambiguities;

use super::Lowerer;
use crate::cuda::symbol::{Class, Symbol};
use crate::cuda::token::{Flag, Token, Tokens, nesting};
use crate::cuda::words;
use std::ops::Range;

/// An initializer list of more literals than this is written as its first.
const LONGEST_TABLE: usize = 512;
/// So is a list of this many tokens of any kind.
const LONGEST_LIST: usize = 20_000;
/// How many tokens back a declaration may show that a name is a type.
const NEARBY: usize = 512;

#[derive(Default)]
pub struct Snippet {
    pub text: String,
    /// For each byte, the token that it stands for.
    origins: Vec<u32>,
}

impl Snippet {
    /// The tokens of `parts` inside `frame`. `None` if there are none.
    pub(super) fn new(lowerer: &Lowerer, frame: [&str; 2], parts: &[Range<usize>]) -> Option<Snippet> {
        let room = 32 + 3 * parts.iter().map(Range::len).sum::<usize>().min(LONGEST_TABLE);
        let mut parts = parts.iter().filter(|part| !part.is_empty()).peekable();
        let mut snippet = Snippet { text: String::with_capacity(room), origins: Vec::with_capacity(room) };
        let mut at = parts.peek()?.start;
        snippet.put(frame[0], at);
        for part in parts {
            let tokens = lowerer.tokens.get(..part.end)?;
            let mut writer = Writer {
                snippet: &mut snippet,
                lowerer,
                tokens,
                start: part.start,
                double_closers: Vec::new(),
                call_closers: Vec::new(),
                doubled: Vec::new(),
                left_out: Vec::new(),
                non_values: Vec::new(),
                adjacent_calls: Vec::new(),
                dimensions: Vec::new(),
                chevrons_end: None,
            };
            at = part.start;
            while at < part.end {
                at = writer.write(at) + 1;
            }
        }
        snippet.put(frame[1], at - 1);
        Some(snippet)
    }

    /// The tokens that the bytes stand for.
    pub fn tokens(&self, bytes: Range<usize>) -> Range<usize> {
        let origin = |byte: usize| self.origins.get(byte).or(self.origins.last()).map_or(0, |&at| at as usize);
        let first = origin(bytes.start);
        first..origin(bytes.end.saturating_sub(1)).max(first) + 1
    }

    /// Appends text that stands for the token at `origin`.
    fn put(&mut self, text: &str, origin: usize) {
        self.text.push_str(text);
        self.text.push(' ');
        self.origins.resize(self.text.len(), origin as u32);
    }
}

struct Writer<'w> {
    snippet: &'w mut Snippet,
    lowerer: &'w Lowerer<'w>,
    tokens: &'w [Token],
    start: usize,
    /// The `>>` ahead that close template arguments.
    double_closers: Vec<usize>,
    /// The `}` ahead that are written as `)`.
    call_closers: Vec<usize>,
    /// The `)` ahead that are written twice, the nearest last.
    doubled: Vec<usize>,
    /// The tokens ahead for which the grammar has no room, the nearest last.
    left_out: Vec<usize>,
    /// The arguments ahead that only a macro can take, the nearest last.
    non_values: Vec<Range<usize>>,
    /// The calls ahead of macros that follow another with nothing between, the nearest last.
    adjacent_calls: Vec<usize>,
    /// The `{` ahead that open a size between chevrons.
    dimensions: Vec<usize>,
    /// The `>>` with which the last launch's `>>>` begins.
    chevrons_end: Option<usize>,
}

impl Writer<'_> {
    /// Writes what begins at `at`, and returns the last token that it used.
    fn write(&mut self, at: usize) -> usize {
        let token = self.tokens[at];
        if self.adjacent_calls.pop_if(|next| *next == at).is_some() {
            self.put(",", at - 1);
        }
        if let Some(argument) = self.non_values.pop_if(|next| next.start == at) {
            self.put("x", at);
            return argument.end - 1;
        } else if let Some(end) = words::attribute_end(self.tokens, at) {
            return end;
        } else if self.left_out.pop_if(|next| *next == at).is_some() {
            return at;
        }
        match token.symbol.class() {
            Class::Word => self.word(at),
            Class::Punctuation => self.punctuation(at),
            Class::Number => self.put("0", at),
            Class::Quoted if token.text().ends_with('\'') => self.put("0", at),
            Class::Quoted => {
                let is_suffix = |token: &Token| matches!(token.text(), "s" | "sv") && !token.has(Flag::Spaced);
                let is_piece = |token: &&Token| {
                    token.symbol.class() == Class::Quoted || is_string_macro(**token) || is_suffix(token)
                };
                let last = at + self.tokens[at + 1..].iter().take_while(is_piece).count();
                // A literal with a suffix of the user's may be assigned to.
                if self.tokens.text(last + 1) == "=" {
                    self.put("x", at);
                    return last;
                }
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
            "co_await" | "co_yield" if before != "operator" => at,
            "delete" if next == "[" && before != "operator" => self.put(word, at) + 2,
            "template" if matches!(before, "." | "->" | "::") => at,
            "restrict" if before == "*" => at,
            "typeof" | "__typeof" | "__typeof__" if next == "(" => self.put("decltype", at),
            "throw" if matches!(before, "?" | ":" | "(" | ",") => self.put("+", at),
            "__int128" => self.put("int", at),
            "new" if before != "operator" => {
                self.left_out = self.qualifiers_of_new(at);
                self.put(word, at)
            }
            "this" if before == "*" => self.put(word, at),
            // Like `alignof`, it evaluates nothing.
            "offsetof" | "__builtin_offsetof" if next == "(" => {
                self.put("alignof ( int", at);
                self.put(")", tokens.closer(at + 1).unwrap_or(at))
            }
            "sizeof" if next == "..." => {
                self.put("alignof ( int", at);
                self.put(")", tokens.closer(at + 2).unwrap_or(at))
            }
            "decltype" if let Some(close) = self.converting_decltype_end(at) => {
                self.put("x", at);
                close
            }
            "requires" => match words::requirements_end(tokens, at) {
                Some(close) if !matches!(before, ")" | ">" | "const" | "noexcept" | "mutable") => {
                    self.put("alignof ( int", at);
                    self.put(")", close)
                }
                _ => words::constraint_end(tokens, at),
            },
            "typeid" => {
                self.put("x (", at);
                self.put(")", tokens.closer(at + 1).unwrap_or(at))
            }
            "operator" if matches!(next, "(" | "[") => self.put("x", at) + 2,
            "operator" if before != "::" && !tokens.word_at(at + 1) && tokens.mark(at + 2) == b'(' => {
                self.put("x", at) + 1
            }
            "operator" if matches!(next, "new" | "delete") && self.has_one_argument(at + 2) => {
                self.put(if next == "new" { "new int" } else { next }, at + 1)
            }
            "static_assert" | "_Static_assert" => tokens.closer(at + 1).unwrap_or(at),
            "true" | "false" => self.put("0", at),
            _ if words::is_specifier(word) && word != "typedef" => at,
            _ if words::is_asm(word) => {
                let open = at + 1 + tokens[at + 1..].iter().take_while(|token| token.is_word()).count();
                self.put("x (", at);
                self.put(")", tokens.closer(open).unwrap_or(at))
            }
            _ if next == "(" && words::is_type_keyword(word) && self.is_functional_cast(at) => self.put("x", at),
            _ if next == "{" && before == "(" && words::is_type_keyword(word) => self.put("x", at),
            // The grammar loses its way among namespaces in nested template arguments.
            _ if self.is_inner_namespace(at) => at + 1,
            // Each template that may be a value doubles the readings, and the parser keeps few.
            _ if self.is_deeply_nested_template(at) => self.put("const x", at),
            _ if next.starts_with('"') && is_string_macro(tokens[at]) => at,
            _ if words::is_decoration(tokens, at) => at,
            _ if next == "("
                && (words::is_placeholder(tokens[at]) || word == "va_arg" || word.starts_with("__builtin_")) =>
            {
                self.note_non_values(at + 1);
                let is_next_call =
                    |&after: &usize| tokens.mark(after + 1) == b'(' && words::is_placeholder(tokens[after]);
                self.adjacent_calls.extend(tokens.closer(at + 1).map(|close| close + 1).filter(is_next_call));
                self.put("x", at)
            }
            // A name that is known to be a type leaves the parser one reading.
            _ if is_fixed_width(word) && before != "::" && !words::is_type_keyword(before) => self.put("int", at),
            "float" | "double" | "char" | "bool" => self.put("int", at),
            _ => self.put(if is_keyword(word) { word } else { "x" }, at),
        }
    }

    /// Types and bare operators among several arguments. A single one in brackets may be a declarator.
    fn note_non_values(&mut self, open: usize) {
        let tokens = self.tokens;
        let arguments = tokens.closer(open).map(|close| tokens.split_commas(open + 1..close)).unwrap_or_default();
        let is_no_value = |argument: &&Range<usize>| {
            let all = &tokens[(*argument).clone()];
            let is_spelling = |token: &Token| token.is_word() || matches!(token.mark(), b'*' | b'&');
            match all {
                [] => false,
                [only] if only.symbol.class() == Class::Punctuation => true,
                [.., last] if matches!(last.mark(), b'*' | b'&') => true,
                [first, ..] => {
                    let word = first.text();
                    (words::is_type_keyword(word) || is_fixed_width(word) || matches!(word, "const" | "struct"))
                        && all.iter().all(is_spelling)
                }
            }
        };
        if arguments.len() > 1 {
            self.non_values.extend(arguments.iter().filter(is_no_value).rev().cloned());
        }
    }

    /// `(a = b, c)`, which the grammar takes for the start of a fold.
    fn opens_assignment_list(&self, open: usize) -> bool {
        let before = self.before(open);
        if open > self.start && (self.tokens.word_at(open - 1) || matches!(before, ")" | "]" | ">" | ">>")) {
            return false;
        }
        let (mut depth, mut assigns) = (0, false);
        for &token in &self.tokens[open..] {
            depth += nesting(token);
            match token.mark() {
                _ if depth == 0 => break,
                _ if depth > 1 || token.symbol.class() != Class::Punctuation => {}
                b',' => return assigns,
                _ => assigns |= token.text().ends_with('=') && !matches!(token.text(), "==" | "!=" | "<=" | ">="),
            }
        }
        false
    }

    fn has_one_argument(&self, open: usize) -> bool {
        let close = self.tokens.closer(open).filter(|_| self.tokens.mark(open) == b'(');
        close.is_some_and(|close| self.tokens.split_commas(open + 1..close).len() == 1)
    }

    /// The end of the braces of `Type{..} += x`, which the grammar takes only as a call.
    fn assigned_temporary_end(&self, open: usize) -> Option<usize> {
        let close = self.tokens.closer(open).filter(|_| open > self.start && self.tokens.mark(open - 1) == b'>')?;
        matches!(self.tokens.text(close + 1), "=" | "+=" | "-=" | "|=" | "&=" | "^=" | "++" | "--").then_some(close)
    }

    /// Each `const` and `*` in the type of the `new` at `keyword`, from the last to the first.
    fn qualifiers_of_new(&self, keyword: usize) -> Vec<usize> {
        let tokens = self.tokens;
        let placed =
            words::outer_tokens(tokens, keyword + 1..tokens.len()).skip(usize::from(tokens.mark(keyword + 1) == b'('));
        let written = placed.take_while(|&at| tokens.word_at(at) || matches!(tokens.text(at), "::" | "<" | "*"));
        let mut found: Vec<_> = written.filter(|&at| matches!(tokens.text(at), "const" | "*")).collect();
        found.reverse();
        found
    }

    /// The end of the type in `decltype(a)(b)` and `decltype(a){b}`.
    fn converting_decltype_end(&self, keyword: usize) -> Option<usize> {
        let close = self.tokens.closer(keyword + 1)?;
        (matches!(self.tokens.mark(close + 1), b'(' | b'{') && self.before(keyword) != "->").then_some(close)
    }

    fn is_lambda(&self, open: usize) -> bool {
        self.tokens.closer(open).is_some_and(|close| !matches!(self.tokens.mark(close + 1), b'=' | b'[' | b'.'))
    }

    /// The braces of `{ .name{value} }`.
    fn follows_designator(&self, open: usize) -> bool {
        open >= self.start + 3
            && self.tokens.mark(open - 2) == b'.'
            && matches!(self.tokens.mark(open - 3), b'{' | b',')
    }

    /// `unsigned(x)`, but not `unsigned (*f)(int)` or the `void(int)` of a function's type.
    fn is_functional_cast(&self, at: usize) -> bool {
        let before = self.before(at);
        let declares =
            self.tokens.closer(at + 1).is_some_and(|close| matches!(self.tokens.mark(close + 1), b'(' | b'['));
        !words::is_reserved(before) && before != "new" && before != "operator" && !declares
    }

    fn punctuation(&mut self, at: usize) -> usize {
        let tokens = self.tokens;
        match tokens.text(at) {
            // `(a) * b` could be a cast, and `a < b || c > (d)` a call of a template.
            "(" if let Some(close) = self.bracketed_value_end(at) => {
                if close == at + 2 {
                    self.put("( (", at);
                    self.put("x", at + 1);
                    return self.put(") )", close);
                }
                self.doubled.push(close);
                self.put("( (", at)
            }
            ")" if self.doubled.pop_if(|close| *close == at).is_some() => self.put(") )", at),
            "(" if self.opens_assignment_list(at) => self.put("( 0 ,", at),
            // A pointer to a member is read as any other operator.
            "." | "->" if tokens.mark(at + 1) == b'*' => self.put("/", at) + 1,
            text @ ("<<<" | "<") if text == "<<<" || self.before(at) == "<<" => {
                let config = words::outer_tokens(tokens, at + 1..tokens.len()).take(NEARBY);
                let config = config.take_while(|&next| !tokens.is(next, Symbol::SHIFT_RIGHT));
                let is_list = |&next: &usize| tokens.mark(next) == b'{' && matches!(tokens.text(next - 1), "<<<" | ",");
                self.dimensions = config.filter(is_list).collect();
                let ends = |&next: &usize| {
                    (0..3).map(|step| tokens.text(next + step)).eq([">>", ">", "("])
                        && tokens.closer(next + 2).is_some_and(|close| matches!(tokens.text(close + 1), "" | ";" | ")"))
                };
                self.chevrons_end = (at..tokens.len()).find(ends);
                self.put(text, at)
            }
            "{" if self.dimensions.contains(&at) => self.put("x {", at),
            "<" if at > self.start && (self.is_comparison(at) || self.precedes_shift(at)) => self.put("<=", at),
            "<" => {
                let close = self.template_closer(at).filter(|&close| tokens.is(close, Symbol::SHIFT_RIGHT));
                self.double_closers.extend(close.filter(|close| self.double_closers.last() != Some(close)));
                self.put("<", at)
            }
            ">>" if self.double_closers.pop_if(|close| *close == at).is_some() => self.put("> >", at),
            // Among template arguments it would be split.
            ">=" => self.put("<=", at),
            // The grammar takes a lambda among the elements of a list for a designator.
            "[" if matches!(self.before(at), "{" | ",") && self.is_lambda(at) => self.put("+ [", at),
            "{" if self.follows_designator(at) => self.put("= {", at),
            // Statements are read by themselves.
            "{" if let Some(close) = self.block_end(at) => {
                self.put("{ ;", at);
                self.put("}", close)
            }
            "{" if let Some(close) = self.table_end(at) => {
                self.put("{", at);
                if let Some(first) = (at..close).find(|&at| tokens[at].is_literal()) {
                    self.put("0", first);
                }
                self.put("}", close)
            }
            "{" if let Some(close) = self.assigned_temporary_end(at) => {
                self.call_closers.push(close);
                self.put("(", at)
            }
            "}" if self.call_closers.pop_if(|close| *close == at).is_some() => self.put(")", at),
            "%" => self.put("/", at),
            "-" => self.put("+", at),
            "!=" => self.put("==", at),
            "--" => self.put("++", at),
            "-=" | "*=" | "/=" | "%=" | "|=" | "&=" | "^=" | "<<=" | ">>=" => self.put("+=", at),
            text => self.put(text, at),
        }
    }

    /// The end of the braces at `open`, if they hold statements: not a list, nor the members of a class.
    fn block_end(&self, open: usize) -> Option<usize> {
        let head = self.tokens[self.start..open].iter().rev();
        let mut head = head.take_while(|token| !matches!(token.mark(), b')' | b']' | b';' | b'{' | b'}' | b'='));
        if self.before(open) == "{" || head.any(|token| words::is_class_key(token.text())) {
            return None;
        }
        let close = self.tokens.closer(open)?;
        let mut outer = words::outer_tokens(self.tokens, open + 1..close).map(|at| self.tokens.text(at));
        let is_block = self.tokens.mark(open + 1) == b'{' && matches!(self.before(open), "]" | "mutable");
        (is_block || outer.any(|text| text == ";" || words::begins_statement(text))).then_some(close)
    }

    fn table_end(&self, open: usize) -> Option<usize> {
        let is_data = |token: &Token| token.is_literal() || matches!(token.mark(), b',' | b'-' | b'+' | b'{' | b'}');
        let longest =
            if self.tokens.get(open..open + LONGEST_TABLE)?.iter().all(is_data) { LONGEST_TABLE } else { LONGEST_LIST };
        self.tokens.closer(open).filter(|&close| close > open + longest)
    }
}

/// A word beside a string, such as `PRIu64` or `__FILE__`.
fn is_string_macro(token: Token) -> bool {
    token.is_word()
        && token.text().bytes().any(|byte| byte.is_ascii_uppercase() || byte == b'_')
        && token.text() != "not_eq"
}

fn is_fixed_width(word: &str) -> bool {
    let stem = word.strip_suffix("_t").map(|stem| stem.trim_start_matches('u'));
    matches!(stem, Some("size" | "int8" | "int16" | "int32" | "int64" | "intptr" | "ptrdiff"))
}

/// The words that shape a parse.
fn is_keyword(word: &str) -> bool {
    words::is_reserved(word)
        || words::begins_statement(word)
        || matches!(
            word,
            "new"
                | "delete"
                | "using"
                | "namespace"
                | "template"
                | "operator"
                | "alignof"
                | "default"
                | "public"
                | "private"
                | "protected"
                | "and"
                | "or"
                | "not"
                | "xor"
                | "bitand"
                | "bitor"
                | "compl"
                | "not_eq"
        )
}
