//! Parses pieces of preprocessed code with tree-sitter, and lowers them to the shared model.

mod declaration;
mod expr;
mod item;
mod sequence;
mod snippet;
mod statement;
mod syntax;
mod types;

pub use item::{alias, body, constant, enum_base, enumerator, plain_generics, record, signature};

use super::preprocess::Output;
use super::symbol::Symbol;
use super::token::{Flag, Token};
use crate::model::{
    Body, Expr, ExprKind, Flaw, FlawKind, Local, LocalId, MAX_NESTING, Name, Pattern, Span, Storage, Type,
};
use rustc_hash::{FxHashMap, FxHashSet};
use snippet::Snippet;
use std::ops::Range;
use syntax::{Node, Syntax};
use types::Qualified;

struct Lowerer<'o> {
    output: &'o Output,
    tokens: &'o [Token],
    /// The template parameters in scope.
    generics: &'o [Name],
    /// The first token of the function whose body is being lowered.
    function_start: Option<usize>,
    /// The text of the tree being lowered.
    snippet: Snippet,
    locals: Vec<Local>,
    /// What each name means, innermost last, with the depth of its scope.
    meanings: FxHashMap<Symbol, Vec<(usize, Meaning)>>,
    /// The names of the open scopes, in order.
    declared: Vec<Symbol>,
    scope_depth: usize,
    depth: usize,
    flaw: Option<Flaw>,
    /// Where the variants that have been lowered start.
    variants_taken: FxHashSet<usize>,
}

#[derive(Clone)]
enum Meaning {
    Variable(LocalId),
    Type(Type),
}

impl<'o> Lowerer<'o> {
    fn new(output: &'o Output, generics: &'o [Name]) -> Self {
        Lowerer {
            output,
            tokens: &output.tokens,
            generics,
            function_start: None,
            snippet: Snippet::default(),
            locals: Vec::new(),
            meanings: FxHashMap::default(),
            declared: Vec::new(),
            scope_depth: 0,
            depth: 0,
            flaw: None,
            variants_taken: FxHashSet::default(),
        }
    }

    fn finish(self, params: Vec<Pattern>, value: Expr) -> Body {
        Body { locals: self.locals.into(), params, value, flaw: self.flaw, ..Body::default() }
    }

    /// Parses the tokens of `parts` inside a `frame` of text, and gives the root to `lower`.
    /// This may happen in the middle of another tree.
    fn parse<T>(
        &mut self,
        frame: [&str; 2],
        parts: &[Range<usize>],
        lower: impl FnOnce(&mut Self, Node) -> Option<T>,
    ) -> Option<T> {
        let snippet = Snippet::new(self, frame, parts)?;
        let syntax = Syntax::of(&snippet.text);
        let outer = std::mem::replace(&mut self.snippet, snippet);
        if let Some(byte) = syntax.error {
            self.note(FlawKind::Syntax, self.snippet.tokens(byte..byte + 1).start);
        }
        let result = syntax.root().and_then(|root| lower(self, root));
        self.snippet = outer;
        result
    }

    /// `None` if `range` is empty.
    fn expression_at(&mut self, range: Range<usize>) -> Option<Expr> {
        let span = self.span_at(range.clone());
        self.parse(["return", ";"], &[range], |this, root| {
            let mut found: Vec<_> = root.children().flat_map(|statement| this.exprs(statement)).collect();
            Some(if found.len() == 1 { found.remove(0) } else { Expr::new(span, ExprKind::Other(found)) })
        })
    }

    /// The expressions that `range` lists.
    fn expressions_at(&mut self, range: Range<usize>) -> Vec<Expr> {
        let list = |this: &mut Self, root: Node| Some(this.exprs(root.first_child()?.first_child()?));
        self.parse(["return {", "} ;"], &[range], list).unwrap_or_default()
    }

    fn note(&mut self, kind: FlawKind, at: usize) {
        if self.flaw.as_ref().is_none_or(|flaw| flaw.kind == FlawKind::Syntax && kind != FlawKind::Syntax) {
            self.flaw = Some(Flaw { span: self.span_at(at..at + 1), kind });
        }
    }

    /// Runs `lower` one level deeper, unless that is past the limit.
    fn nested<T: Default>(&mut self, at: usize, lower: impl FnOnce(&mut Self) -> T) -> T {
        // A level of braces is two here: the block and its statement.
        if self.depth > 2 * MAX_NESTING {
            self.note(FlawKind::Nesting, at);
            return T::default();
        }
        self.depth += 1;
        let result = lower(self);
        self.depth -= 1;
        result
    }

    fn range(&self, node: Node) -> Range<usize> {
        let range = self.snippet.tokens(node.bytes());
        let last = self.tokens.len().saturating_sub(1);
        range.start.min(last)..range.end.min(last + 1)
    }

    fn first_token(&self, node: Node) -> Token {
        self.tokens[self.range(node).start]
    }

    fn name(&self, node: Node) -> Name {
        Name::new_static(self.first_token(node).text())
    }

    fn span(&self, node: Node) -> Span {
        self.span_at(self.range(node))
    }

    fn span_at(&self, range: Range<usize>) -> Span {
        self.output.span(range.clone(), range.start)
    }

    /// Marks `expr` as what a macro expanded to, if one gave exactly `range`.
    fn expanded(&self, range: Range<usize>, expr: Expr) -> Expr {
        let invocations = self.output.invocations_of(range).rev();
        invocations.fold(expr, |expr, found| Expr::new(found.span, ExprKind::Expansion(Box::new(expr))))
    }

    fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.declared.len();
        self.scope_depth += 1;
        let result = lower(self);
        self.scope_depth -= 1;
        for name in self.declared.drain(outer..) {
            self.meanings.entry(name).or_default().pop();
        }
        result
    }

    fn meaning(&self, name: Token) -> Option<&Meaning> {
        self.meanings.get(&name.symbol)?.last().map(|(_, meaning)| meaning)
    }

    fn define(&mut self, name: Token, meaning: Meaning) {
        self.meanings.entry(name.symbol).or_default().push((self.scope_depth, meaning));
        self.declared.push(name.symbol);
    }

    /// Two branches of an `#if` that declare one name declare one variable, of the assumed branch's type.
    fn bind(&mut self, at: usize, ty: Qualified, storage: Storage) -> Pattern {
        let name = self.tokens[at];
        let local =
            Local { name: Name::new_static(name.text()), span: name.span(), ty: ty.ty, storage, mutable: !ty.constant };
        let known = self.meanings.get(&name.symbol).and_then(|all| all.last());
        if let Some(&(_, Meaning::Variable(id))) = known.filter(|(depth, _)| *depth == self.scope_depth) {
            if !name.has(Flag::Alternative) {
                self.locals[id.0 as usize] = local;
            }
            return Pattern::Bind(id);
        }
        let id = LocalId(self.locals.len() as u32);
        self.locals.push(local);
        self.define(name, Meaning::Variable(id));
        Pattern::Bind(id)
    }
}
