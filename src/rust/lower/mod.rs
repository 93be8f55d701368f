//! Parses one item with syn and lowers it. No syn type leaves this folder.

mod expressions;
mod items;
mod macros;
mod patterns;
mod statements;
mod stream;
mod types;

pub use items::{alias, body, constant, enumeration, owner_header, record, signature};

use super::macros::Budget;
use super::token::{Snippet, Tokens};
use crate::model::*;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

struct Lowerer {
    /// The item's tokens, with each expansion appended.
    tokens: Tokens,
    locals: Vec<Local>,
    /// The variables in scope by name, innermost last, each with its hygiene.
    visible: FxHashMap<Name, Vec<(u16, LocalId)>>,
    declared: Vec<Name>,
    /// The definitions of the macros expanded so far.
    macro_bodies: Vec<Span>,
    budget: Budget,
    /// How deep the lowered tree is here, expansions included.
    depth: usize,
    flaw: Option<Flaw>,
}

impl Lowerer {
    /// Runs `lower` on the snippet's tokens. `None` if it fails in any way.
    fn run<T>(snippet: &Snippet, lower: impl FnOnce(&mut Lowerer, Range<usize>) -> Option<T>) -> Option<T> {
        let attempt = AssertUnwindSafe(|| {
            let tokens = snippet.tokens();
            let all = 0..tokens.list.len();
            let (locals, visible, declared, macro_bodies) = Default::default();
            lower(
                &mut Lowerer {
                    tokens,
                    locals,
                    visible,
                    declared,
                    macro_bodies,
                    budget: Budget::new(),
                    depth: 0,
                    flaw: None,
                },
                all,
            )
        });
        catch_unwind(attempt).ok().flatten()
    }

    fn span(&self, span: proc_macro2::Span) -> Span {
        self.tokens.span(stream::position(span))
    }

    /// The whole of the bracketed group that opens at `opener`.
    fn group(&self, opener: &proc_macro2::extra::DelimSpan) -> Span {
        let at = stream::position(opener.join());
        self.tokens.span(at).to(self.tokens.span(self.tokens.after(at) - 1))
    }

    fn name(&self, ident: &syn::Ident) -> Name {
        self.tokens.name(stream::position(ident.span()))
    }

    /// From `first` to `last`; if a macro separates them, the one in its body.
    fn join(&self, first: Span, last: Span) -> Span {
        let body_of = |span| self.macro_bodies.iter().position(|body| body.contains(span));
        match (body_of(first), body_of(last)) {
            (ours, theirs) if ours == theirs => first.to(last),
            (Some(_), _) => first,
            (None, _) => last,
        }
    }

    fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.declared.len();
        let lowered = lower(self);
        for name in self.declared.drain(outer..) {
            self.visible.get_mut(&name).and_then(Vec::pop);
        }
        lowered
    }

    fn declare(&mut self, at: usize, mutable: bool) -> LocalId {
        let (id, name, token) = (LocalId(self.locals.len() as u32), self.tokens.name(at), self.tokens.list[at]);
        self.visible.entry(name.clone()).or_default().push((token.hygiene, id));
        self.declared.push(name.clone());
        self.locals.push(Local { name, span: token.span, ty: Type::Unknown, storage: Storage::Plain, mutable });
        id
    }

    /// The variable that `name` means when it is spelled by the token at `at`.
    fn local(&self, name: &str, at: usize) -> Option<LocalId> {
        let (all, hygiene) = (self.visible.get(name)?, self.tokens.list.get(at)?.hygiene);
        all.iter().rfind(|(its, _)| *its == hygiene).or(all.last()).map(|(_, id)| *id)
    }

    fn note(&mut self, flaw: Flaw) {
        if self.flaw.as_ref().is_none_or(|known| known.kind == FlawKind::Syntax && flaw.kind != FlawKind::Syntax) {
            self.flaw = Some(flaw);
        }
    }
}
