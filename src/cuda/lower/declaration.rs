//! Declarations inside a body, and parameters.

use super::syntax::Node;
use super::types::{Declared, Qualified, reusable};
use super::{Lowerer, Meaning};
use crate::cuda::token::{Token, Tokens};
use crate::cuda::words;
use crate::model::{Closure, Expr, ExprKind, Let, Name, Path, Pattern, Span, Storage, Type};
use std::ops::Range;

/// nvcc takes an `extern __shared__` variable whose size is given for a static definition.
pub fn storage(specifiers: &[Token], ty: &Type) -> Storage {
    let says = |word| specifiers.iter().any(|token| token.text() == word);
    let is_unsized = matches!(ty, Type::Array { length: None, .. } | Type::Unknown);
    match () {
        _ if says("__shared__") && says("extern") && is_unsized => Storage::DynamicShared,
        _ if says("__shared__") => Storage::Shared,
        _ if says("__managed__") => Storage::Managed,
        _ if says("__device__") || says("__constant__") => Storage::Device,
        _ if says("static") || says("thread_local") => Storage::Static,
        _ => Storage::Plain,
    }
}

impl Lowerer<'_> {
    /// One `Let` for each variable, after the methods of a class that the declaration defines.
    pub(super) fn declaration(&mut self, node: Node, start: usize) -> Vec<Expr> {
        let range = start..self.range(node).end;
        let first = node.field("declarator").map_or(range.end, |first| self.range(first).start);
        let specifiers = &self.tokens[range.start..first.max(range.start)];
        let mut lowered = node.field("type").map(|class| self.methods(class)).unwrap_or_default();
        let base = self.specified(node);
        for declarator in node.fields("declarator") {
            let declared = self.declarator(base.clone(), Some(declarator));
            let Some(name) = declared.name else { continue };
            let span = self.output.span(range.clone(), self.range(name).start);
            if declared.arguments.is_some_and(|arguments| self.is_parameter_list(arguments)) {
                continue;
            }
            let value = self.initial_value(&declared, span);
            let storage = storage(specifiers, &declared.ty.ty);
            let pattern = self.variable(name, declared.ty, storage);
            lowered.push(Expr::new(
                span,
                ExprKind::Let(Box::new(Let { pattern, ty: Type::Unknown, value, otherwise: None })),
            ));
        }
        lowered
    }

    /// Whether a declaration in a body is a prototype after all.
    fn is_parameter_list(&self, list: Node) -> bool {
        let tokens = &self.tokens[self.range(list)];
        let typed = |pair: &[Token]| pair[0].is_word() && pair[1].is_word();
        let is_typed = |pair: &[Token]| words::is_type_keyword(pair[0].text()) && pair[1].mark() != b'(';
        tokens.len() == 2 || tokens.windows(2).any(|pair| typed(pair) || is_typed(pair))
    }

    fn initial_value(&mut self, declared: &Declared, span: Span) -> Option<Expr> {
        let args = match (declared.value, declared.arguments) {
            (Some(value), _) if value.kind() == "argument_list" => self.exprs(value),
            (Some(value), _) if value.kind() == "initializer_list" => {
                let list = self.expr(value);
                return Some(braced(&declared.ty.ty, list));
            }
            (Some(value), _) => return Some(self.expr(value)),
            (None, arguments) => {
                let range = self.range(arguments?);
                self.expressions_at(range.start + 1..range.end - 1)
            }
        };
        Some(constructed(&declared.ty.ty, args, span))
    }

    /// Declares the variable, or those of a structured binding, that `name` is.
    pub(super) fn variable(&mut self, name: Node, ty: Qualified, storage: Storage) -> Pattern {
        if name.kind() == "structured_binding_declarator" {
            let own = match ty.ty {
                Type::Reference { constant, .. } => Type::Reference { to: Box::default(), constant },
                _ => Type::Unknown,
            };
            let part = |name| self.variable(name, Qualified { ty: own.clone(), constant: ty.constant }, storage);
            return Pattern::Sequence(name.children().map(part).collect());
        }
        self.bind(self.range(name).start, ty, storage)
    }

    pub(super) fn local_alias(&mut self, node: Node) {
        let declared = if node.kind() == "alias_declaration" {
            let ty = node.field("type").map(|ty| self.described(ty)).unwrap_or_default();
            vec![(node.field("name"), ty)]
        } else {
            let base = self.specified(node);
            let declared = node.fields("declarator").map(|one| self.declarator(base.clone(), Some(one)));
            declared.map(|one| (one.name, one.ty.ty)).collect()
        };
        for (name, ty) in declared {
            name.into_iter().for_each(|name| self.define(self.first_token(name), Meaning::Type(reusable(&ty))));
        }
    }

    /// The methods of a class inside a function, as closures.
    pub(super) fn methods(&mut self, class: Node) -> Vec<Expr> {
        let members = class.field("body").into_iter().flat_map(Node::children);
        let methods = members.filter(|member| member.kind() == "function_definition");
        methods.map(|method| Expr::new(self.span(method), self.closure(method))).collect()
    }

    /// A lambda or a function definition.
    pub(super) fn closure(&mut self, node: Node) -> ExprKind {
        let body = node.field("body");
        let head = self.range(node).start..body.map_or(0, |body| self.range(body).start);
        let device = self.tokens.get(head).is_some_and(|head| head.iter().any(|token| token.text() == "__device__"));
        self.scoped(|this| {
            let captures = node.field("captures").into_iter().flat_map(Node::children);
            let mut statements: Vec<_> = captures.filter_map(|capture| this.capture(capture)).collect();
            let params = parameter_list(node).map(|list| this.range(list));
            let params = params.map(|list| this.bind_parameters_at(list.start + 1..list.end - 1)).unwrap_or_default();
            let mut body = body.map(|body| this.block_at(this.range(body))).unwrap_or_default();
            if !statements.is_empty() {
                let span = body.span;
                statements.push(body);
                body = Expr::new(span, ExprKind::Block { statements, tail: None });
            }
            ExprKind::Closure(Box::new(Closure { params, body, device }))
        })
    }

    /// `[name = value]`
    fn capture(&mut self, node: Node) -> Option<Expr> {
        let value = Some(self.expr(node.field("right")?));
        let pattern = self.variable(node.field("left")?, Qualified::default(), Storage::Plain);
        Some(Expr::new(
            self.span(node),
            ExprKind::Let(Box::new(Let { pattern, ty: Type::Unknown, value, otherwise: None })),
        ))
    }

    /// Each parameter that `list` declares, with its type as the function receives it.
    pub(super) fn parameters_at(&mut self, list: Range<usize>) -> Vec<Parameter> {
        let tokens = self.tokens;
        let parts = tokens.split_commas(list).into_iter();
        let parts = parts.filter(|part| part.len() != 1 || !matches!(tokens.text(part.start), "void" | "..."));
        let parameter = |part: Range<usize>| {
            let default = words::outer_tokens(tokens, part.clone()).find(|&at| tokens.mark(at) == b'=');
            let written = part.start..default.unwrap_or(part.end);
            let (ty, name_at) = self.typed_name(None, std::slice::from_ref(&written));
            let ty = match ty {
                Qualified { ty: Type::Array { element, .. }, constant } => {
                    Qualified { ty: Type::Pointer { to: element, constant }, constant: false }
                }
                other => other,
            };
            Parameter { tokens: written, name_at, ty, default: default.map(|at| at + 1..part.end) }
        };
        parts.map(parameter).collect()
    }

    pub(super) fn bind_parameters_at(&mut self, list: Range<usize>) -> Vec<Pattern> {
        let parameters = self.parameters_at(list).into_iter();
        parameters.map(|one| one.name_at.map_or(Pattern::Any, |at| self.bind(at, one.ty, Storage::Plain))).collect()
    }

    /// The type that the tokens of `parts` spell, and the name among them. `defined` stands for the specifiers' type.
    pub(super) fn typed_name(&mut self, defined: Option<Type>, parts: &[Range<usize>]) -> (Qualified, Option<usize>) {
        let opening = if defined.is_some() { "void f ( int" } else { "void f (" };
        let lower = |this: &mut Self, root: Node| {
            let node = parameter_list(root.first_child()?)?.first_child()?;
            let mut base = this.specified(node);
            base.ty = defined.unwrap_or(base.ty);
            let declared = this.declarator(base, node.field("declarator"));
            let ty = if declared.arguments.is_some() {
                Qualified { ty: Type::Function, constant: false }
            } else {
                declared.ty
            };
            Some((ty, declared.name.map(|name| this.range(name).start)))
        };
        self.parse([opening, ") { }"], parts, lower).unwrap_or_default()
    }
}

pub struct Parameter {
    pub tokens: Range<usize>,
    pub name_at: Option<usize>,
    pub default: Option<Range<usize>>,
    pub ty: Qualified,
}

/// The parameters of a lambda, a definition or a prototype.
fn parameter_list(mut node: Node) -> Option<Node> {
    loop {
        node = node.field("declarator").or(node.first_child().filter(|_| node.kind() == "reference_declarator"))?;
        if let Some(list) = node.field("parameters") {
            return Some(list);
        }
    }
}

/// The value of `T x(args)`.
pub fn constructed(ty: &Type, mut args: Vec<Expr>, span: Span) -> Expr {
    let kind = match ty {
        Type::Named(path) if args.len() != 1 || !is_scalar_name(path) => {
            ExprKind::Call { callee: Box::new(Expr::new(span, ExprKind::Path(Box::new(path.clone())))), args }
        }
        _ if args.len() == 1 => return args.remove(0),
        _ => ExprKind::Other(args),
    };
    Expr::new(span, kind)
}

/// The value of `T x{list}`: for a scalar, what is in the braces.
pub fn braced(ty: &Type, mut list: Expr) -> Expr {
    let is_scalar = match ty {
        Type::Named(path) => is_scalar_name(path),
        other => matches!(other, Type::Scalar(_) | Type::Pointer { .. }),
    };
    match &mut list.kind {
        ExprKind::Array(elements) if is_scalar && elements.len() == 1 => elements.remove(0),
        _ => list,
    }
}

/// The library's names for numbers, for which `T(x)` is a cast and no constructor.
pub fn is_scalar_name(path: &Path) -> bool {
    let name: &Name = &path.segments.last().cloned().unwrap_or_default();
    let stem =
        name.trim_start_matches(['_', 'u']).trim_end_matches("_t").trim_end_matches(|c: char| c.is_ascii_digit());
    let is_half = matches!(name.as_str(), "half" | "__half" | "nv_bfloat16" | "__nv_bfloat16" | "uint");
    is_half || (name.ends_with("_t") && matches!(stem, "int" | "size" | "ssize" | "intptr" | "ptrdiff"))
}
