//! The parts of an item that are parsed on demand.

use super::Lowerer;
use super::declaration::{Parameter, braced, constructed, storage};

use super::statement::preceded;
use super::types::Qualified;
use crate::cuda::preprocess::Output;
use crate::cuda::skim::{Declarator, EnumeratorValue, FunctionShape, RecordShape};
use crate::cuda::symbol::Symbol;
use crate::cuda::token::{Flag, Token, Tokens};
use crate::cuda::words;
use crate::model::{
    Alias, BinaryOp, Body, Constant, EmbeddedCuda, Expr, ExprKind, Field, Generic, Goto, Literal, Name, Param, Path,
    Record, Repr, Scalar, Signature, Span, Storage, Type,
};
use rustc_hash::FxHashMap;
use std::ops::Range;

pub fn signature(output: &Output, shape: &FunctionShape, generics: &[Name]) -> Signature {
    let mut lowerer = Lowerer::new(output, generics);
    let tokens = lowerer.tokens;
    let inside = shape.params.clone().unwrap_or_default();
    let mut declared = lowerer.parameters_at(inside.clone());
    // A macro that the build chooses, in the place of one parameter's type, hides that type alone.
    let is_chosen = |at: &usize| tokens[*at].has(Flag::Doubtful) && tokens[*at].in_macro_body() && tokens.word_at(*at);
    let mut excused = Vec::new();
    for one in declared.iter_mut().filter(|one| one.name_at.is_some_and(|name| !tokens[name].has(Flag::Doubtful))) {
        let known = excused.len();
        excused.extend(one.tokens.clone().filter(is_chosen));
        match &mut one.ty.ty {
            _ if excused.len() == known => {}
            Type::Pointer { to, .. } => **to = Type::Unknown,
            ty => *ty = Type::Unknown,
        }
    }
    let params = declared.into_iter().map(|one| param(output, one, generics)).collect();
    // One word that is not a type's name may be a macro or a hole that lists several parameters.
    let is_unknown = |part: &Range<usize>| {
        let is_call = tokens.mark(part.start + 1) == b'(' && tokens.mark(part.start + 2) != b'*';
        let is_generic = generics.iter().any(|generic| generic == tokens.text(part.start));
        let alone = !part.is_empty() && words::is_placeholder(tokens[part.start]) && (part.len() == 1 || is_call);
        let is_decorated = part.clone().any(|at| words::is_decoration(&tokens[..part.end], at));
        // After a name, with a blank or without.
        let ends_in_hole = part.len() > 1
            && tokens
                .text(part.end - 1)
                .find(EmbeddedCuda::HOLE)
                .is_some_and(|offset| offset > 0 || part.len() > 2 && tokens.word_at(part.end - 2));
        (alone && !is_generic) || is_decorated || ends_in_hole
    };
    let is_doubtful = (inside.start..=inside.end)
        .any(|at| tokens.get(at).is_some_and(|token| token.has(Flag::Doubtful)) && excused.binary_search(&at).is_err());
    let parts = tokens.split_commas(inside.clone());
    let reliable = shape.params.is_some() && lowerer.flaw.is_none() && !is_doubtful && !parts.iter().any(is_unknown);
    let (result, result_span) = lowerer.result(shape);
    let operands = |attribute: &str| {
        let at = shape.head.clone().find(|&at| tokens.text(at) == attribute);
        at.and_then(|at| Some(tokens.split_commas(at + 2..tokens.closer(at + 1)?))).unwrap_or_default().into_iter()
    };
    let typed = |(generic, part): (Generic, &Range<usize>)| {
        let written = tokens[part.clone()].iter().map(|token| token.text()).take_while(|word| *word != generic.name);
        let value_type = match &Vec::from_iter(written.filter(|word| *word != "const"))[..] {
            ["typename" | "class"] => Type::Unknown,
            all @ [_, ..] if all.iter().all(|word| words::is_type_keyword(word)) => words::built_in_type(all),
            [name] | ["std", "::", name] => Type::Named(path_of(Name::new_static(name))),
            _ => Type::Unknown,
        };
        Generic { value_type, ..generic }
    };
    Signature {
        params,
        result,
        result_span,
        diverges: false,
        generics: plain_generics(generics).into_iter().zip(&shape.template_parameters).map(typed).collect(),
        variadic: tokens[inside].iter().any(|token| token.symbol == Symbol::ELLIPSIS),
        launch_bounds: operands("__launch_bounds__").next().and_then(|operand| lowerer.expression_at(operand)),
        cluster_dims: operands("__cluster_dims__").map_while(|operand| lowerer.expression_at(operand)).collect(),
        reliable,
    }
}

pub fn body(output: &Output, shape: &FunctionShape, generics: &[Name]) -> Body {
    let mut lowerer = Lowerer { function_start: Some(shape.head.start), ..Lowerer::new(output, generics) };
    let params = lowerer.bind_parameters_at(shape.params.clone().unwrap_or_default());
    // A fault in the parameters makes the signature unreliable, but leaves no code out.
    lowerer.flaw = None;
    let initializers = lowerer.tokens.split_commas(shape.initializers.clone());
    let initializers = initializers.into_iter().filter_map(|one| lowerer.member_initializer(one)).collect();
    let value = lowerer.block_at(shape.body.clone().unwrap_or_default());
    let gotos = gotos(&output.tokens[shape.body.clone().unwrap_or_default()]);
    Body { gotos, ..lowerer.finish(params, preceded(initializers, value)) }
}

fn gotos(body: &[Token]) -> Box<[Goto]> {
    let (mut pending, mut found) = (FxHashMap::<_, Vec<_>>::default(), Vec::new());
    for at in 1..body.len() {
        if body.text(at - 1) == "goto" {
            pending.entry(body[at].symbol).or_default().push(body[at - 1].span());
        } else if body.mark(at + 1) == b':' && matches!(body.mark(at - 1), b';' | b'{' | b'}' | b':') {
            let jumps = pending.remove(&body[at].symbol).into_iter().flatten();
            found.extend(jumps.map(|keyword| Goto { keyword, label: body[at].span() }));
        }
    }
    found.into()
}

pub fn record(output: &Output, shape: &RecordShape, generics: &[Name]) -> Record {
    let mut lowerer = Lowerer::new(output, generics);
    let fields = shape.fields.iter().map(|member| {
        let name = output.tokens[member.declarator.name_at];
        let ty = lowerer.declared_type(&member.declarator).ty;
        Field { name: Name::new_static(name.text()), span: name.span(), ty, align: member.align, is_private: false }
    });
    let fields = fields.collect();
    let repr = if shape.opaque || lowerer.flaw.is_some() { Repr::Opaque } else { Repr::C };
    Record { fields, bases: shape.bases.clone(), generics: plain_generics(generics), repr, alignment: shape.alignment }
}

pub fn alias(output: &Output, declarator: &Declarator, generics: &[Name]) -> Alias {
    Alias { generics: plain_generics(generics), ty: Lowerer::new(output, generics).declared_type(declarator).ty }
}

pub fn constant(output: &Output, declarator: &Declarator, generics: &[Name]) -> Constant {
    let mut lowerer = Lowerer::new(output, generics);
    let (tokens, written) = (lowerer.tokens, declarator.initializer.clone());
    let Qualified { ty, constant } = lowerer.declared_type(declarator);
    let value = match tokens.mark(written.start) {
        _ if written.len() < 2 => None,
        b'(' => {
            let args = lowerer.expressions_at(written.start + 1..written.end - 1);
            Some(constructed(&ty, args, output.span(written.clone(), written.start)))
        }
        mark => lowerer.expression_at(written.start + usize::from(mark == b'=')..written.end),
    };
    let specifiers = &tokens[declarator.specifiers.clone()];
    let mutable = !constant && !specifiers.iter().any(|token| token.text() == "constexpr");
    let value = value.map(|value| lowerer.finish(Vec::new(), braced(&ty, value)));
    Constant { storage: storage(specifiers, &ty), ty, value, mutable }
}

/// The integer that holds an enum.
pub fn enum_base(output: &Output, base: Range<usize>) -> Type {
    if base.is_empty() { Type::Scalar(Scalar::I32) } else { Lowerer::new(output, &[]).type_at(&[base]).ty }
}

pub fn enumerator(output: &Output, base: Range<usize>, value: &EnumeratorValue, span: Span) -> Constant {
    let mut lowerer = Lowerer::new(output, &[]);
    let number = |count| Expr::new(span, ExprKind::Literal(Literal::Int(count, Some(Scalar::I32))));
    let value = match value {
        EnumeratorValue::Written(range) => lowerer.expression_at(range.clone()),
        EnumeratorValue::Counted(None, count) => Some(number(*count)),
        EnumeratorValue::Counted(Some(earlier), count) => {
            let earlier = Expr::new(span, ExprKind::Path(Box::new(path_of(earlier.clone()))));
            Some(Expr::new(span, ExprKind::Binary(BinaryOp::Add, Box::new(earlier), Box::new(number(*count)))))
        }
    };
    let value = value.map(|value| lowerer.finish(Vec::new(), value));
    Constant { ty: enum_base(output, base), value, storage: Storage::Plain, mutable: false }
}

pub fn plain_generics(names: &[Name]) -> Vec<Generic> {
    names.iter().map(|name| Generic { name: name.clone(), bounds: Vec::new(), value_type: Type::Unknown }).collect()
}

fn path_of(name: Name) -> Path {
    Path { segments: vec![name], args: Vec::new() }
}

impl Lowerer<'_> {
    /// The type before the name, without the macros from missing headers that decorate it.
    fn result(&mut self, shape: &FunctionShape) -> (Type, Option<Span>) {
        let tokens = self.tokens;
        let written = shape.trailing_result.clone().unwrap_or(shape.head.clone());
        let outer: Vec<_> = words::outer_tokens(tokens, written.clone()).collect();
        let is_noise =
            |at: usize| words::is_specifier(tokens.text(at)) || matches!(tokens.text(at), "constexpr" | "override");
        let is_plain =
            |at: usize| tokens.word_at(at) && !is_noise(at) && !tokens[at].is_shouted() && tokens.text(at) != "const";
        let has_plain = outer.iter().any(|&at| is_plain(at));
        let is_macro = |at: usize| has_plain && tokens[at].is_shouted();
        let is_kept = |at: usize| {
            !(is_noise(at)
                || is_macro(at)
                || tokens[at].is_literal()
                || (tokens.mark(at) == b'(' && at > 0 && is_macro(at - 1)))
        };
        let ends = outer.iter().skip(1).chain([&written.end]);
        let kept: Vec<_> = outer.iter().zip(ends).filter(|(at, _)| is_kept(**at)).map(|(&at, &end)| at..end).collect();
        match (kept.first(), kept.last()) {
            (Some(first), Some(last)) => {
                (self.type_at(&kept).ty, Some(self.output.span(first.start..last.start + 1, first.start)))
            }
            _ => (Type::Void, None),
        }
    }

    fn type_at(&mut self, parts: &[Range<usize>]) -> Qualified {
        self.typed_name(None, parts).0
    }

    fn declared_type(&mut self, declarator: &Declarator) -> Qualified {
        let defined = declarator.defined_type.clone().map(|name| Type::Named(path_of(name)));
        let Range { start, end } = declarator.specifiers;
        let typedef = (start..end).find(|&at| self.tokens.text(at) == "typedef").unwrap_or(end);
        let flaw = self.flaw.take();
        let (ty, _) = self.typed_name(defined, &[start..typedef, end.min(typedef + 1)..end, declarator.tokens.clone()]);
        let is_chosen_by_build = |at: usize| self.tokens[at].has(Flag::Doubtful) && self.tokens[at].in_macro_body();
        let is_sure = self.flaw.is_none()
            && !declarator.opaque
            && !(start..end).chain(declarator.tokens.clone()).any(is_chosen_by_build);
        let ty = if is_sure { ty } else { Qualified::default() };
        self.flaw = flaw.or(self.flaw.take());
        ty
    }

    /// `member(value)` is `member = value`.
    fn member_initializer(&mut self, range: Range<usize>) -> Option<Expr> {
        let open =
            words::outer_tokens(self.tokens, range.clone()).find(|&at| matches!(self.tokens.mark(at), b'(' | b'{'))?;
        let span = self.output.span(range.clone(), range.start);
        let value = constructed(&Type::Unknown, self.expressions_at(open + 1..self.tokens.closer(open)?), span);
        let name = self.tokens[range.start];
        let target = Expr::new(name.span(), ExprKind::Path(Box::new(path_of(Name::new_static(name.text())))));
        Some(Expr::new(span, ExprKind::Assign { op: None, target: Box::new(target), value: Box::new(value) }))
    }
}

fn param(output: &Output, Parameter { tokens, name_at, ty, default }: Parameter, generics: &[Name]) -> Param {
    let spelled = tokens.clone().filter(|&at| Some(at) != name_at).map(|at| output.tokens[at]);
    Param {
        name: Name::new_static(name_at.map_or("", |at| output.tokens.text(at))),
        span: output.span(tokens.clone(), name_at.unwrap_or(tokens.start)),
        ty: ty.ty,
        default: default.and_then(|value| Lowerer::new(output, generics).expression_at(value)).map(Box::new),
        spelling: spelling(spelled.filter(|token| !words::is_specifier(token.text()))),
    }
}

fn spelling(tokens: impl Iterator<Item = Token>) -> Name {
    let mut text = String::new();
    for token in tokens {
        let follows_word = text.ends_with(|last: char| last.is_alphanumeric() || matches!(last, '_' | '*' | '&' | '>'));
        if text.ends_with(',') || (follows_word && token.is_word()) {
            text.push(' ');
        }
        text.push_str(token.text());
    }
    text.into()
}
