//! Macro definitions, and the table of those in force.

use super::condition::Doubt;
use crate::cuda::symbol::{Symbol, SymbolSet};
use crate::cuda::token::{Flag, Token, Tokens};
use crate::model::Span;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::Cell;
use std::sync::Arc;

/// In tokens. Each word of a body is held against every parameter.
const LONGEST_PARAMETER_LIST: usize = 2048;
/// A look-up may try each shared table.
const MOST_TABLES: usize = 32;

pub struct Macro {
    pub name: Symbol,
    /// Where the name is defined; `None` for a macro of the configuration or the compiler.
    pub span: Option<Span>,
    /// `None` for an object-like macro.
    pub params: Option<Vec<Symbol>>,
    pub variadic: bool,
    pub body: Vec<Token>,
}

impl Macro {
    /// From what follows `#define` in the file's `ordinal`th directive.
    pub fn parse(tokens: &[Token], ordinal: usize) -> Option<Macro> {
        let name = tokens.first().filter(|name| name.is_word())?;
        let (mut params, mut variadic, mut body) = (None, false, 1);
        if tokens.mark(1) == b'(' && !tokens[1].has(Flag::Spaced) {
            let close = tokens.closer(1).filter(|&close| close < LONGEST_PARAMETER_LIST)?;
            variadic = tokens.is(close - 1, Symbol::ELLIPSIS);
            let names = tokens[2..close].iter().filter(|token| token.is_word()).map(|token| token.symbol);
            params = Some(names.chain((variadic && !tokens.word_at(close - 2)).then_some(Symbol::VA_ARGS)).collect());
            body = close + 1;
        }
        // nvcc takes `#define UNROLL #pragma unroll` for the pragma itself.
        let is_pragma = tokens.text(body) == "#" && tokens.text(body + 1) == "pragma" && params.is_none();
        let body = tokens[if is_pragma { tokens.len() } else { body }..]
            .iter()
            .map(|token| token.within_define(ordinal))
            .collect();
        Some(Macro { name: name.symbol, span: Some(name.span()), params, variadic, body })
    }

    pub fn param(&self, token: Token) -> Option<usize> {
        self.params.as_ref().filter(|_| token.is_word())?.iter().position(|&param| param == token.symbol)
    }

    pub fn spelling(&self) -> impl Iterator<Item = Symbol> {
        self.params.iter().flatten().copied().chain(self.body.iter().map(|token| token.symbol))
    }
}

/// What is known of a name that a directive has mentioned.
#[derive(Clone, Copy, Default)]
pub struct Binding<'s> {
    /// `None` after `#undef`.
    pub definition: Option<&'s Arc<Macro>>,
    /// That of the branches around the directive.
    pub doubt: Doubt,
    /// Defined only in a branch that is not assumed, and so expanded only in such branches.
    pub dormant: bool,
    /// A different definition, in another branch that could be live.
    pub rival: Option<&'s Arc<Macro>>,
    /// A build may give it another value: it is defined under its own `#ifndef`, or is the language standard.
    pub is_default: bool,
}

/// A run of `#define`s, which every includer shares instead of binding each.
#[derive(Default)]
pub struct Definitions {
    names: SymbolSet,
    by_name: FxHashMap<Symbol, Arc<Macro>>,
}

impl Definitions {
    pub fn of<'d>(all: impl Iterator<Item = &'d Arc<Macro>>) -> Self {
        let mut table = Definitions::default();
        for definition in all {
            table.names.insert(definition.name);
            table.by_name.insert(definition.name, definition.clone());
        }
        table
    }

    pub fn get(&self, name: Symbol) -> Option<&Arc<Macro>> {
        if self.names.contains(name) { self.by_name.get(&name) } else { None }
    }
}

#[derive(Default)]
pub struct Macros<'s> {
    /// Answers for most words without hashing them.
    mentioned: SymbolSet,
    bindings: FxHashMap<Symbol, Binding<'s>>,
    /// For the names that `bindings` lacks, latest last. Each has the doubt of the branches around it.
    tables: Vec<(&'s Definitions, Doubt)>,
    /// How many conditions they have made grow past the budget.
    pub runaway_conditions: Cell<u32>,
}

impl<'s> Macros<'s> {
    pub fn get(&self, name: Symbol) -> Option<Binding<'s>> {
        if !self.mentioned.contains(name) {
            return None;
        }
        self.bindings.get(&name).copied().or_else(|| self.in_tables(name))
    }

    fn in_tables(&self, name: Symbol) -> Option<Binding<'s>> {
        let (definition, doubt) =
            self.tables.iter().rev().find_map(|&(table, doubt)| Some((table.get(name)?, doubt)))?;
        Some(Binding { definition: Some(definition), doubt, ..Binding::default() })
    }

    pub fn may_define(&self, name: Symbol) -> bool {
        self.mentioned.contains(name)
    }

    /// Those of `words` that it may define, found from the smaller side.
    pub fn among(&self, words: &FxHashSet<Symbol>) -> Vec<Symbol> {
        let tables = || self.tables.iter().map(|(table, _)| &table.by_name);
        if self.bindings.len() + tables().map(FxHashMap::len).sum::<usize>() < words.len() / 4 {
            let names = self.bindings.keys().chain(tables().flat_map(FxHashMap::keys));
            names.copied().filter(|name| words.contains(name)).collect()
        } else {
            words.iter().copied().filter(|&word| self.may_define(word)).collect()
        }
    }

    /// Returns what it replaces.
    pub fn bind(&mut self, name: Symbol, binding: Binding<'s>) -> Option<Binding<'s>> {
        let is_new = self.mentioned.insert(name);
        self.bindings.insert(name, binding).or_else(|| if is_new { None } else { self.in_tables(name) })
    }

    /// Adds `table`, unless binding its macros one by one is cheaper. Returns those that were bound already,
    /// which the caller must bind again.
    pub fn share(&mut self, table: &'s Definitions, doubt: Doubt) -> Option<Vec<&'s Arc<Macro>>> {
        if self.tables.len() >= MOST_TABLES || self.bindings.len() > 4 * table.by_name.len() {
            return None;
        }
        self.tables.push((table, doubt));
        self.mentioned.add_all(&table.names);
        Some(self.bindings.keys().filter_map(|&name| table.get(name)).collect())
    }
}
