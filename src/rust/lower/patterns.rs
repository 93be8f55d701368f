//! Patterns. Lowering one declares its variables.

use super::{Lowerer, stream};
use crate::model::*;

impl Lowerer {
    pub(super) fn pattern(&mut self, pattern: &syn::Pat) -> Pattern {
        self.nested(|lowerer| lowerer.pattern_by_kind(pattern)).unwrap_or(Pattern::Other)
    }

    /// `(a, b) = value` is `let (x, y) = value; a = x; b = y`.
    pub(super) fn assignment(&mut self, target: Box<Expr>, value: Box<Expr>) -> ExprKind {
        if !matches!(target.kind, ExprKind::Tuple(_) | ExprKind::Array(_)) {
            return ExprKind::Assign { op: None, target, value };
        }
        let (span, mut statements) = (target.span.to(value.span), Vec::new());
        let pattern = self.assignee(*target, span, &mut statements);
        let declaration = Let { pattern, ty: Type::Unknown, value: Some(*value), otherwise: None };
        statements.insert(0, Expr::new(span, ExprKind::Let(declaration.into())));
        ExprKind::Block { statements, tail: None }
    }

    fn assignee(&mut self, target: Expr, whole: Span, assignments: &mut Vec<Expr>) -> Pattern {
        match target.kind {
            ExprKind::Tuple(parts) | ExprKind::Array(parts) => {
                Pattern::Sequence(parts.into_iter().map(|part| self.assignee(part, whole, assignments)).collect())
            }
            ExprKind::Range { .. } => Pattern::Rest,
            ExprKind::Other(_) => Pattern::Any,
            _ => {
                let (id, span) = (LocalId(self.locals.len() as u32), target.span);
                let name = Name::default();
                self.locals.push(Local { name, span, ty: Type::Unknown, storage: Storage::Plain, mutable: false });
                let value = Box::new(Expr::new(span, ExprKind::Local(id)));
                assignments.push(Expr::new(whole, ExprKind::Assign { op: None, target: target.into(), value }));
                Pattern::Bind(id)
            }
        }
    }

    fn pattern_by_kind(&mut self, pattern: &syn::Pat) -> Pattern {
        match pattern {
            syn::Pat::Ident(binding) => {
                let at = stream::position(binding.ident.span());
                if self.tokens.word(at).starts_with(char::is_uppercase)
                    && !matches!(self.tokens.word(at.saturating_sub(1)), "mut" | "ref" | "for")
                {
                    let path = Path { segments: vec![self.tokens.name(at)], args: Vec::new() };
                    return Pattern::Value(Expr::new(self.tokens.span(at), ExprKind::Path(path.into())));
                }
                let bound = Pattern::Bind(self.declare(at, binding.mutability.is_some()));
                match &binding.subpat {
                    Some((_, inner)) => Pattern::Either(vec![bound, self.pattern(inner), Pattern::Other]),
                    None => bound,
                }
            }
            syn::Pat::Type(typed) => self.typed_pattern(&typed.pat, &typed.ty),
            syn::Pat::Wild(_) => Pattern::Any,
            syn::Pat::Rest(_) => Pattern::Rest,
            syn::Pat::Paren(inner) => self.pattern(&inner.pat),
            syn::Pat::Reference(inner) => self.pattern(&inner.pat),
            syn::Pat::Guard(inner) => self.pattern(&inner.pat),
            syn::Pat::Lit(literal) => Pattern::Value(self.literal(&literal.lit)),
            syn::Pat::Path(path) => Pattern::Value(self.path_expr(path)),
            syn::Pat::Or(or) => {
                let first = self.repeated.unwrap_or(LocalId(self.locals.len() as u32));
                let outer = self.repeated.replace(first);
                let cases = self.patterns(&or.cases);
                self.repeated = outer;
                Pattern::Either(cases)
            }
            syn::Pat::Tuple(tuple) => Pattern::Sequence(self.patterns(&tuple.elems)),
            syn::Pat::Slice(slice) => Pattern::Sequence(self.patterns(&slice.elems)),
            syn::Pat::TupleStruct(variant) => {
                let fields = self
                    .patterns(&variant.elems)
                    .into_iter()
                    .enumerate()
                    .map(|(index, field)| (index.to_string().into(), field));
                Pattern::Record { fields: fields.collect(), path: self.path(variant.qself.as_ref(), &variant.path) }
            }
            syn::Pat::Struct(record) => {
                let fields = record
                    .fields
                    .iter()
                    .map(|field| (self.member(&field.member).0, self.pattern(&field.pat)))
                    .collect();
                Pattern::Record { fields, path: self.path(record.qself.as_ref(), &record.path) }
            }
            _ => Pattern::Other,
        }
    }

    fn patterns<'a>(&mut self, all: impl IntoIterator<Item = &'a syn::Pat>) -> Vec<Pattern> {
        all.into_iter().map(|pattern| self.pattern(pattern)).collect()
    }

    pub(super) fn typed_pattern(&mut self, pattern: &syn::Pat, ty: &syn::Type) -> Pattern {
        let lowered = match pattern {
            syn::Pat::Ident(binding) => {
                Pattern::Bind(self.declare(stream::position(binding.ident.span()), binding.mutability.is_some()))
            }
            other => self.pattern(other),
        };
        if let Pattern::Bind(id) = lowered {
            self.locals[id.0 as usize].ty = self.ty(ty);
        }
        lowered
    }

    pub(super) fn member(&self, member: &syn::Member) -> (Name, Span) {
        match member {
            syn::Member::Named(ident) => (self.name(ident), self.span(ident.span())),
            syn::Member::Unnamed(index) => {
                (self.tokens.text(stream::position(index.span)).into(), self.span(index.span))
            }
        }
    }
}
