//! Splits preprocessed tokens into declarations, without parsing any.

mod brackets;
mod data;
mod function;
mod shape;
mod statements;

pub use brackets::Brackets;
pub use shape::*;
pub use statements::{Form, Statement, are_statements, statements};

use super::preprocess::Output;
use super::symbol::Symbol;
use super::token::{Flag, Token, Tokens};
use super::words;
use crate::model::{MAX_NESTING, Name};
use rustc_hash::FxHashSet;
use std::ops::Range;

pub struct Skimmed {
    pub declared: Vec<Declared>,
    pub brackets: Brackets,
    /// The tokens at which the file stops making sense.
    pub broken: Vec<usize>,
}

/// In a C file every function that is not `static` is exported.
pub fn skim(output: &Output, is_c: bool) -> Skimmed {
    let found = Skimmed { declared: Vec::new(), brackets: Brackets::new(&output.tokens), broken: Vec::new() };
    let mut skimmer = Skimmer { output, tokens: &output.tokens, found, namespaces: FxHashSet::default() };
    skimmer.declarations(0..output.length, &Scope { c_linkage: is_c, ..Scope::default() }, None);
    skimmer.found
}

struct Skimmer<'o> {
    output: &'o Output,
    tokens: &'o [Token],
    found: Skimmed,
    /// Tells `space::function` from `Class::method`.
    namespaces: FxHashSet<Name>,
}

#[derive(Clone, Default)]
struct Scope {
    module: Name,
    class: Option<Name>,
    class_generics: Vec<Name>,
    c_linkage: bool,
    depth: usize,
}

/// What stands before a declaration proper.
struct Prefix<'s> {
    start: usize,
    scope: &'s Scope,
    c_linkage: bool,
    /// Where each is declared. `None` unless it is a template.
    template_parameters: Option<Vec<Range<usize>>>,
}

/// The class whose members are being read.
struct Members {
    record: RecordShape,

    /// Fields of other branches than the class's own are left out.
    alternative: bool,
}

impl Skimmer<'_> {
    fn declarations(&mut self, range: Range<usize>, scope: &Scope, mut members: Option<&mut Members>) {
        let mut at = range.start;
        while at < range.end && scope.depth <= MAX_NESTING {
            let start = at;
            at = self.declaration(start..range.end, scope, members.as_deref_mut()).max(start + 1);
            for variant in self.output.variants_from(start..start + 1) {
                let broken = self.found.broken.len();
                self.declarations(variant.tokens.clone(), scope, None);
                self.found.broken.truncate(broken);
            }
        }
    }

    /// Reads the declaration that `range` begins with, and returns where it ends.
    fn declaration(&mut self, range: Range<usize>, scope: &Scope, members: Option<&mut Members>) -> usize {
        let tokens = &self.tokens[..range.end];
        let mut prefix = Prefix { start: range.start, scope, c_linkage: scope.c_linkage, template_parameters: None };
        let mut at = range.start;
        loop {
            match (tokens.text(at), tokens.text(at + 1)) {
                ("" | ";", _) => return at + 1,
                ("}" | ")" | "]", _) => {
                    self.found.broken.push(at);
                    return at + 1;
                }
                ("extern", language) if language.starts_with('"') => {
                    prefix.c_linkage = language == "\"C\"";
                    at += 2;
                    if tokens.mark(at) == b'{' {
                        return self.block(at..range.end, Scope { c_linkage: prefix.c_linkage, ..scope.clone() });
                    }
                }
                ("template", "<") => {
                    let Some(close) = tokens.angle_closer(at + 1) else { return self.statement_end(at..range.end) };
                    prefix.template_parameters.get_or_insert_default().extend(tokens.split_commas(at + 2..close));
                    at = close + 1;
                }
                ("requires", _) => at = words::constraint_end(tokens, at) + 1,
                ("inline", "namespace") => at += 1,
                ("namespace", _) => return self.namespace(at + 1..range.end, scope),
                ("public" | "private" | "protected", ":") => return at + 2,
                ("using", _) => return self.using(at + 1..range.end, &prefix),
                ("template" | "static_assert" | "_Static_assert" | "concept", _) | ("extern", "template") => {
                    return self.statement_end(at..range.end);
                }
                (_, "namespace" | "template" | "extern" | "using" | "typedef" | "}" | "")
                    if words::is_placeholder(tokens[at]) && !tokens.text(at).contains("DEVICE") =>
                {
                    return at + 1;
                }
                _ => return self.plain_declaration(at..range.end, &prefix, members),
            }
        }
    }

    fn plain_declaration(&mut self, range: Range<usize>, prefix: &Prefix, members: Option<&mut Members>) -> usize {
        let tokens = &self.tokens[..range.end];
        let (mut at, mut class_key, mut is_typedef) = (range.start, None, false);
        while at < range.end {
            if let Some(end) = words::attribute_end(tokens, at) {
                at = end + 1;
                continue;
            }
            match tokens.text(at) {
                ";" | "=" | "[" => break,
                "typedef" => is_typedef = true,
                key if words::is_class_key(key) => class_key = class_key.or(Some(at)),
                "<" => match tokens.angle_closer(at) {
                    Some(close) => at = close,
                    None if self.found.brackets.is_too_deep(&(at..at + 4 * MAX_NESTING)) => {
                        return self.statement_end(at..range.end);
                    }
                    None => {}
                },
                "operator" if !is_typedef => return self.operator(range, at, prefix, members),
                "namespace" | "template" if at > range.start && !tokens.is(at - 1, Symbol::SCOPE) => return at,
                "}" => return at,
                "{" => match class_key {
                    Some(key) => return self.type_definition(range, key, at, prefix, members),
                    None => break,
                },
                "(" => {
                    let Some(close) = self.found.brackets.closer(at) else { return self.resume_after(at..range.end) };
                    if self.is_macro_call(range.start, at, close, prefix.scope) {
                        if at == range.start + 1 && self.heads_body(close + 1) {
                            return self.function(range, self.function_name(at), close + 1, prefix, members);
                        } else if at == range.start + 1 {
                            return close + 1;
                        }
                    } else if !is_typedef && self.opens_parameters(at) {
                        return self.function(range, self.function_name(at), at, prefix, members);
                    }
                    at = close;
                }
                _ => {}
            }
            at += 1;
        }
        let mut end = self.statement_end(at..range.end);
        if let Some(kernel) = (at..end.min(range.end)).find(|&next| tokens.is(next, Symbol::GLOBAL)) {
            // The semicolon is missing, and the kernel below is no part of the value.
            end = self.resume_after(at..kernel + 1);
        } else if tokens.mark(end) != b';'
            && !(range.start..end).all(|at| at >= range.end || words::is_placeholder(tokens[at]))
        {
            self.found.broken.push(range.start);
        }
        if tokens.mark(range.start) != b'{' && class_key.is_none_or(|key| key + 2 < end) {
            self.variables(range.start..end, None, prefix, members);
        }
        end + usize::from(tokens.mark(end) == b';')
    }

    /// Whether `NAME(...)` is a macro from a missing header, and not the start of a function.
    fn is_macro_call(&self, start: usize, open: usize, close: usize, scope: &Scope) -> bool {
        let Some(name) = open.checked_sub(1).filter(|&name| name >= start && self.tokens.word_at(name)) else {
            return false;
        };
        let next = self.tokens.text(close + 1);
        let is_constructor = scope.class.as_deref() == Some(self.tokens.text(name));
        let follows_function = matches!(next, "{" | "const" | "noexcept" | "try" | ":");
        let qualifies = words::is_placeholder(self.tokens[name]) && self.tokens.word_at(close + 1);
        !is_constructor
            && !follows_function
            && (name == start || qualifies)
            && !words::is_reserved(self.tokens.text(name))
    }

    /// Whether `(..) {` starts at `open`.
    fn heads_body(&self, open: usize) -> bool {
        let close = self.found.brackets.closer(open).filter(|_| self.tokens.mark(open) == b'(');
        close.is_some_and(|close| self.tokens.mark(close + 1) == b'{')
    }

    fn namespace(&mut self, range: Range<usize>, scope: &Scope) -> usize {
        let tokens = &self.tokens[..range.end];
        let mut head = words::outer_tokens(tokens, range.clone());
        let open = head.find(|&at| matches!(tokens.mark(at), b'{' | b';' | b'='));
        let Some(open) = open.filter(|&open| tokens.mark(open) == b'{') else { return self.statement_end(range) };
        let names = words::outer_tokens(tokens, range.start..open).filter(|&at| tokens.word_at(at));
        let mut module = scope.module.clone();
        for name in names {
            module = Name::new_static(tokens.text(name));
            self.namespaces.insert(module.clone());
        }
        self.block(open..range.end, Scope { module, ..scope.clone() })
    }

    /// Reads the declarations in the braces that `range` begins with.
    fn block(&mut self, range: Range<usize>, scope: Scope) -> usize {
        let close = self.found.brackets.closer(range.start).unwrap_or_else(|| {
            self.found.broken.push(range.start);
            range.end
        });
        self.declarations(range.start + 1..close.min(range.end), &Scope { depth: scope.depth + 1, ..scope }, None);
        close + 1
    }

    fn generics(&self, prefix: &Prefix) -> Vec<Name> {
        let name = |part: Range<usize>| {
            let before_default = words::outer_tokens(self.tokens, part).take_while(|&at| self.tokens.mark(at) != b'=');
            let name = before_default.last().map(|at| self.tokens[at]);
            let name = name.filter(|name| name.is_word() && !words::is_reserved(name.text()));
            Name::new_static(name.map_or("", Token::text))
        };
        prefix.template_parameters.iter().flatten().cloned().map(name).collect()
    }

    /// The `;` that ends a declaration, or where it plainly ends without one.
    fn statement_end(&mut self, range: Range<usize>) -> usize {
        let mut at = range.start;
        while at < range.end {
            match self.tokens.mark(at) {
                b';' | b'}' => return at,
                b'(' | b'[' | b'{' => match self.found.brackets.closer(at) {
                    Some(close) if self.tokens.mark(at) == b'{' && self.tokens.word_at(close + 1) => return close + 1,
                    Some(close) => at = close,
                    None => return self.resume_after(at..range.end),
                },
                _ => {}
            }
            at += 1;
        }
        range.end
    }

    /// Where to go on after the unclosed bracket that starts `range`: the next kernel, or past a `}` at the margin.
    fn resume_after(&mut self, range: Range<usize>) -> usize {
        self.found.broken.push(range.start);
        for at in range.start + 1..range.end {
            let token = self.tokens[at];
            if token.symbol == Symbol::GLOBAL || (token.has(Flag::AtMargin) && token.text() == "__device__") {
                let head = self.tokens[range.start + 1..at].iter().rev();
                let mut length = head.take_while(|token| !matches!(token.mark(), b';' | b'{' | b'}')).count();
                let margin = (at - length..=at).find(|&first| self.tokens[first].has(Flag::AtMargin));
                length = margin.map_or(length, |first| at - first);
                return at - length;
            } else if token.mark() == b'}' && token.has(Flag::AtMargin) {
                return at + 1;
            }
        }
        range.end
    }

    fn declare(&mut self, name: Name, name_at: usize, end: usize, prefix: &Prefix, shape: Shape) -> &mut Declared {
        let declared = Declared {
            name,
            name_at,
            tokens: prefix.start..end.min(self.tokens.len()),
            module: prefix.scope.module.clone(),
            owner: prefix.scope.class.clone(),
            owner_generics: prefix.scope.class_generics.clone(),
            generics: self.generics(prefix),
            shape,
        };
        self.found.declared.push_mut(declared)
    }
}
