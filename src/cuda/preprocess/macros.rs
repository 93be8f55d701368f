//! Macro definitions, and the table of those in force.

use super::condition::Doubt;
use crate::cuda::symbol::{Symbol, SymbolSet};
use crate::cuda::token::{Flag, Token, Tokens};
use crate::model::Span;
use rustc_hash::FxHashMap;
use std::cell::Cell;
use std::sync::Arc;

/// In tokens. Each word of a body is held against every parameter.
const LONGEST_PARAMETER_LIST: usize = 2048;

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
        let body = tokens[body..].iter().map(|token| token.within_define(ordinal)).collect();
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
    /// Defined under its own `#ifndef`, so that a build may give it another value.
    pub is_default: bool,
}

#[derive(Default)]
pub struct Macros<'s> {
    /// Answers for most words without hashing them.
    mentioned: SymbolSet,
    bindings: FxHashMap<Symbol, Binding<'s>>,
    /// How many conditions they have made grow past the budget.
    pub runaway_conditions: Cell<u32>,
}

impl<'s> Macros<'s> {
    pub fn get(&self, name: Symbol) -> Option<Binding<'s>> {
        if self.mentioned.contains(name) { self.bindings.get(&name).copied() } else { None }
    }

    pub fn may_define(&self, name: Symbol) -> bool {
        self.mentioned.contains(name)
    }

    /// Returns what it replaces.
    pub fn bind(&mut self, name: Symbol, binding: Binding<'s>) -> Option<Binding<'s>> {
        self.mentioned.insert(name);
        self.bindings.insert(name, binding)
    }
}
