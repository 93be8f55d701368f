//! The entry points: each lowers one kind of item, and gives an empty one if it cannot.

use super::{Lowerer, stream};
use crate::model::*;
use crate::rust::attributes::Attributes;
use crate::rust::token::{Kind, Snippet, Token};
use std::ops::Range;

pub fn signature(header: &Snippet) -> Signature {
    Lowerer::run(header, |lowerer, all| {
        let signature = lowerer.signature(all.end).ok()?;
        let params = signature.inputs.iter().map(|input| lowerer.param(input)).collect();
        let result_span = match &signature.output {
            syn::ReturnType::Type(arrow, _) => {
                let clause = signature.generics.where_clause.as_ref();
                let end = clause.map_or(all.end, |clause| stream::position(clause.where_token.span));
                Some(lowerer.span_of(stream::position(arrow.spans[1]) + 1..end))
            }
            syn::ReturnType::Default => None,
        };
        let (result, generics) = (lowerer.result(&signature.output), lowerer.generics(&signature.generics));
        // A parameter under `cfg` may not be there.
        let reliable = !all.into_iter().any(|at| lowerer.tokens.is(at, b'#') && lowerer.tokens.word(at + 2) == "cfg");
        Some(Signature {
            params,
            result,
            result_span,
            diverges: matches!(&signature.output, syn::ReturnType::Type(_, ty) if matches!(**ty, syn::Type::Never(_))),
            generics,
            variadic: signature.variadic.is_some(),
            launch_bounds: None,
            cluster_dims: Vec::new(),
            reliable,
        })
    })
    .unwrap_or_default()
}

/// `brace` is the position of the body's `{`; `condition` is the function's own `cfg`.
pub fn body(function: &Snippet, brace: usize, condition: Option<Name>) -> Body {
    let lowered = Lowerer::run(function, |lowerer, _| {
        let params = match lowerer.signature(brace) {
            Ok(signature) => signature.inputs.iter().map(|input| lowerer.param_pattern(input)).collect(),
            Err(at) => {
                lowerer.note(Flaw { span: lowerer.tokens.span(at), kind: FlawKind::Syntax });
                Vec::new()
            }
        };
        let mut value = lowerer.recovering_block(brace);
        if let Some(condition) = condition {
            value = super::statements::under_cfg(&condition, value, None);
        }
        Some(lowerer.finish(params, value))
    });
    lowered.unwrap_or_else(|kind| failed(function, kind))
}

/// The value of a `static` or a `const`, as the body of a function.
pub fn initializer(value: &Snippet) -> Body {
    let lowered = Lowerer::run(value, |lowerer, all| {
        let value = lowerer.parsed_expr(all)?;
        Some(lowerer.finish(Vec::new(), value))
    });
    lowered.unwrap_or_else(|kind| failed(value, kind))
}

fn failed(code: &Snippet, kind: FlawKind) -> Body {
    Body { flaw: Some(Flaw { span: code.tokens().0.span(0), kind }), ..Body::default() }
}

pub fn constant(item: &Snippet) -> Constant {
    /// A longer initialiser is a table of data.
    const MOST_TOKENS: usize = 20_000;
    Lowerer::run(item, |lowerer, all| {
        let tokens = &lowerer.tokens;
        let mutable = tokens.word(1) == "mut";
        let (ty, value) = tokens.type_and_value(all)?;
        let ty = lowerer.parse(ty).map(|ty| lowerer.ty(&ty)).unwrap_or_default();
        let value = Some(value).filter(|value| (1..MOST_TOKENS).contains(&value.len()));
        let value = value.and_then(|value| lowerer.parsed_expr(value)).map(|value| lowerer.finish(Vec::new(), value));
        Some(Constant { ty, value, storage: Storage::Plain, mutable })
    })
    .unwrap_or_default()
}

pub fn record(item: &Snippet, attributes: &Attributes) -> Record {
    Lowerer::run(item, |lowerer, all| {
        let item: syn::ItemStruct = lowerer.parse(all)?;
        let is_conditional =
            item.fields.iter().flat_map(|field| &field.attrs).any(|attribute| attribute.path().is_ident("cfg"));
        let repr = if is_conditional { Repr::Opaque } else { attributes.repr.unwrap_or(Repr::Rust) };
        let mut fields = lowerer.fields(&item.fields);
        fields.iter_mut().for_each(|field| field.is_private &= !attributes.derives_setters);
        Some(Record {
            fields,
            bases: Vec::new(),
            generics: lowerer.generics(&item.generics),
            repr,
            alignment: attributes.alignment,
        })
    })
    .unwrap_or_default()
}

pub fn enumeration(item: &Snippet, attributes: &Attributes) -> Enum {
    Lowerer::run(item, |lowerer, all| {
        let item: syn::ItemEnum = lowerer.parse(all)?;
        let variants: Vec<_> = item
            .variants
            .iter()
            .map(|variant| (lowerer.name(&variant.ident), lowerer.fields(&variant.fields)))
            .collect();
        let integer = attributes.integer_repr.or((attributes.repr == Some(Repr::C)).then_some(Scalar::I32));
        let integer = integer.filter(|_| variants.iter().all(|(_, fields)| fields.is_empty()));
        let (mut next, mut discriminants) = (Some(0), Vec::new());
        for variant in item.variants.iter().filter(|_| variants.iter().all(|(_, fields)| fields.is_empty())) {
            let value = variant.discriminant.as_ref().map_or(next, |(_, written)| match lowerer.expr(written).kind {
                ExprKind::Literal(Literal::Int(number, _)) => Some(number.into()),
                _ => None,
            });
            let (name, span) = (lowerer.name(&variant.ident), lowerer.span(variant.ident.span()));
            discriminants.push(NamedNumber { name, span, value });
            next = value.map(|value| value + 1).filter(|_| lowerer.cfg(&variant.attrs).is_none());
        }
        Some(Enum { repr: integer.map_or(Type::Unknown, Type::Scalar), variants, discriminants })
    })
    .unwrap_or_default()
}

pub fn alias(item: &Snippet) -> Alias {
    Lowerer::run(item, |lowerer, all| {
        let item: syn::ItemType = lowerer.parse(all)?;
        Some(Alias { generics: lowerer.generics(&item.generics), ty: lowerer.ty(&item.ty) })
    })
    .unwrap_or_default()
}

pub fn owner_header(header: &Snippet) -> OwnerHeader {
    Lowerer::run(header, |lowerer, all| {
        let end = lowerer.tokens.span(all.end);
        lowerer
            .tokens
            .list
            .extend([Token { link: 1, ..Token::new(Kind::Open(b'{'), end) }, Token::new(Kind::Close(b'{'), end)]);
        match lowerer.parse(0..all.end + 2)? {
            syn::Item::Impl(item) => {
                Some(OwnerHeader { self_type: lowerer.ty(&item.self_ty), generics: lowerer.generics(&item.generics) })
            }
            syn::Item::Trait(item) => {
                let self_type = Type::Bound(Path { segments: vec![lowerer.name(&item.ident)], args: Vec::new() });
                Some(OwnerHeader { self_type, generics: lowerer.generics(&item.generics) })
            }
            _ => None,
        }
    })
    .unwrap_or_default()
}

impl Lowerer {
    fn finish(&mut self, params: Vec<Pattern>, value: Expr) -> Body {
        self.macros.sort();
        let (const_blocks, macros) = (self.const_blocks.drain(..).collect(), self.macros.drain(..).collect());
        let locals = std::mem::take(&mut self.locals).into();
        Body { locals, params, value, const_blocks, macros, flaw: self.flaw.take(), ..Body::default() }
    }

    fn span_of(&self, range: Range<usize>) -> Span {
        self.join(self.tokens.span(range.start), self.tokens.span(range.end.saturating_sub(1)))
    }

    /// The type after the colon of a parameter or a field.
    fn type_after(&self, colon: &syn::Token![:]) -> Range<usize> {
        self.type_at(stream::position(colon.span) + 1)
    }

    fn type_at(&self, start: usize) -> Range<usize> {
        let tokens = &self.tokens;
        let ends = |&at: &usize| tokens.is(at, b',') || matches!(tokens.kind(at), Some(Kind::Close(_)));
        start..tokens.type_level(start..tokens.list.len()).find(ends).unwrap_or(start)
    }

    fn param(&mut self, input: &syn::FnArg) -> Param {
        match input {
            syn::FnArg::Receiver(receiver) => {
                let own = Type::Named(Path { segments: vec!["Self".into()], args: Vec::new() });
                let ty = match &receiver.kind {
                    syn::ReceiverKind::Reference(_, _, mutability) => {
                        Type::Reference { to: own.into(), constant: mutability.is_none() }
                    }
                    _ => own,
                };
                Param {
                    name: "self".into(),
                    span: self.span(receiver.self_token.span),
                    ty,
                    spelling: "Self".into(),
                    default: None,
                }
            }
            syn::FnArg::Typed(param) => {
                let written = self.type_after(&param.colon_token);
                let name = if let syn::Pat::Ident(binding) = &*param.pat {
                    self.name(&binding.ident)
                } else {
                    Name::default()
                };
                let span = self.span_of(written.start.saturating_sub(2)..written.end);
                Param { name, span, ty: self.ty(&param.ty), spelling: self.tokens.spell(written).into(), default: None }
            }
        }
    }

    fn param_pattern(&mut self, input: &syn::FnArg) -> Pattern {
        match input {
            syn::FnArg::Receiver(receiver) => {
                Pattern::Bind(self.declare(stream::position(receiver.self_token.span), false))
            }
            syn::FnArg::Typed(param) => self.typed_pattern(&param.pat, &param.ty),
        }
    }

    fn fields(&mut self, fields: &syn::Fields) -> Vec<Field> {
        let mut next = match fields {
            syn::Fields::Unnamed(fields) => stream::position(fields.paren_token.span.join()) + 1,
            _ => 0,
        };
        let lowered = fields.iter().enumerate().map(|(index, field)| {
            let (name, span) = match (&field.ident, &field.colon_token) {
                (Some(ident), Some(colon)) => {
                    (self.name(ident), self.span_of(stream::position(ident.span())..self.type_after(colon).end))
                }
                _ => {
                    let written = self.type_at(next);
                    next = written.end + 1;
                    (index.to_string().into(), self.span_of(written))
                }
            };
            let is_private = !matches!(field.vis, syn::Visibility::Public(_));
            Field { name, span, ty: self.ty(&field.ty), align: None, is_private }
        });
        lowered.collect()
    }
}
