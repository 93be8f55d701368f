//! Parses one item with syn and lowers it. No syn type leaves this folder.

mod expressions;
mod items;
mod jumps;
mod macros;
mod patterns;
mod recovery;
mod statements;
mod stream;
mod types;

pub use items::{alias, body, constant, enumeration, initializer, owner_header, record, signature};

use super::macros::{Budget, Limits};
use super::nesting::too_deep;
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
    /// The first variable of the alternative that an or-pattern's others repeat.
    repeated: Option<LocalId>,
    /// Whether any token may come from a macro's body.
    has_expansions: bool,
    const_blocks: Vec<Span>,
    macros: Vec<(Span, Name)>,
    budget: Budget,
    /// How deep the lowered tree is here, expansions included.
    depth: usize,
    /// The loops and labelled blocks around this place, innermost last.
    targets: Vec<jumps::Target>,
    flaw: Option<Flaw>,
}

impl Lowerer {
    /// Runs `lower` on the snippet's tokens.
    fn run<T>(snippet: &Snippet, lower: impl FnOnce(&mut Lowerer, Range<usize>) -> Option<T>) -> Result<T, FlawKind> {
        let attempt = AssertUnwindSafe(|| {
            let (tokens, repaired) = snippet.tokens();
            let all = 0..tokens.list.len();
            too_deep(&tokens, all.clone()).map_or(Ok(()), |flaw| Err(flaw.kind))?;
            let hygiene = tokens.list.iter().map(|token| token.hygiene).max().unwrap_or(0);
            let mut lowerer = Lowerer {
                tokens,
                locals: Vec::new(),
                visible: FxHashMap::default(),
                declared: Vec::new(),
                repeated: None,
                has_expansions: hygiene > 0,
                const_blocks: Vec::new(),
                macros: Vec::new(),
                budget: Budget::new(Limits::BODY, hygiene),
                depth: 0,
                targets: Vec::new(),
                flaw: repaired,
            };
            lower(&mut lowerer, all).ok_or(FlawKind::Syntax)
        });
        catch_unwind(attempt).unwrap_or(Err(FlawKind::Internal))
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
        let body_of = |span| self.has_expansions.then(|| self.tokens.context.macros.around(span)).flatten();
        match (body_of(first), body_of(last)) {
            (ours, theirs) if ours == theirs => first.to(last),
            (Some(_), _) => first,
            (None, _) => last,
        }
    }

    /// Runs `lower` one level deeper. Each expansion is within the limit, but they nest in each other.
    fn nested<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.depth > 2 * MAX_NESTING {
            self.note(Flaw { span: self.tokens.span(0), kind: FlawKind::Nesting });
            return None;
        }
        self.depth += 1;
        let lowered = lower(self);
        self.depth -= 1;
        Some(lowered)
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
        if let Some(same) = self.local(&name, at).filter(|&same| self.repeated.is_some_and(|first| first <= same)) {
            return same;
        }
        self.visible.entry(name.clone()).or_default().push((token.hygiene, id));
        self.declared.push(name.clone());
        self.locals.push(Local { name, span: token.span, ty: Type::Unknown, storage: Storage::Plain, mutable });
        id
    }

    /// The variable that `name` means when it is spelled by the token at `at`.
    fn local(&self, name: &str, at: usize) -> Option<LocalId> {
        let (all, token) = (self.visible.get(name)?, self.tokens.list.get(at)?);
        // A macro that is defined inside the function sees the variables above its definition.
        let is_above = |id: LocalId| {
            let declared = self.locals[id.0 as usize].span;
            token.hygiene > 0 && declared.file == token.span.file && declared.start < token.span.start
        };
        let same = all.iter().rfind(|(its, _)| *its == token.hygiene);
        same.or_else(|| all.iter().rfind(|(_, id)| is_above(*id))).map(|(_, id)| *id)
    }

    fn note(&mut self, flaw: Flaw) {
        if self.flaw.as_ref().is_none_or(|known| known.kind == FlawKind::Syntax && flaw.kind != FlawKind::Syntax) {
            self.flaw = Some(flaw);
        }
    }
}
