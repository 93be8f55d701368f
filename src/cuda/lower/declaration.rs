//! Declarations inside a body, and parameters.

use super::types::{Declared, Qualified};
use super::{Lowerer, Meaning, children, fields};
use crate::cuda::token::Token;
use crate::cuda::words;
use crate::model::{Closure, Expr, ExprKind, Let, Local, Name, Path, Pattern, Span, Storage, Type};
use std::ops::Range;
use tree_sitter::Node;

/// How many tokens of attributes and specifiers may stand before a declaration's type.
const LONGEST_SPECIFIERS: usize = 32;

pub fn storage(specifiers: &[Token]) -> Storage {
    let says = |word| specifiers.iter().any(|token| token.text() == word);
    match () {
        _ if says("__shared__") && says("extern") => Storage::DynamicShared,
        _ if says("__shared__") => Storage::Shared,
        _ if says("__device__") || says("__constant__") || says("__managed__") => Storage::Device,
        _ if says("static") || says("thread_local") => Storage::Static,
        _ => Storage::Plain,
    }
}

impl Lowerer<'_> {
    /// One `Let` for each variable, after the methods of a class that the declaration defines.
    pub(super) fn declaration(&mut self, node: Node) -> Vec<Expr> {
        let declarators = fields(node, "declarator");
        let range = self.declaration_range(node);
        let first = declarators.first().map_or(range.end, |first| self.range(*first).start);
        let storage = storage(&self.tokens[range.start..first.max(range.start)]);
        let mut lowered = node.child_by_field_name("type").map(|class| self.methods(class)).unwrap_or_default();
        let base = self.specified(node);
        for declarator in declarators {
            let mut declared = self.declarator(base.clone(), Some(declarator));
            declared.value = declared.value.or(node.child_by_field_name("value"));
            let Some(name) = declared.name else { continue };
            let span = self.output.span(range.clone(), self.range(name).start);
            if declared.arguments.is_some_and(|arguments| self.is_parameter_list(arguments)) {
                continue;
            }
            let value = self.initial_value(&declared, span);
            let pattern = self.variable(name, declared.ty, storage);
            lowered.push(Expr::new(
                span,
                ExprKind::Let(Box::new(Let { pattern, ty: Type::Unknown, value, otherwise: None })),
            ));
        }
        lowered
    }

    /// With the specifiers that tree-sitter was not shown.
    pub(super) fn declaration_range(&self, node: Node) -> Range<usize> {
        let range = self.range(node);
        let before = self.tokens[..range.start].iter().rev().take(LONGEST_SPECIFIERS);
        let statement = before.take_while(|token| !matches!(token.mark(), b';' | b'{' | b'}' | b':')).count();
        let start = range.start - statement;
        let is_hidden =
            words::is_specifier(self.tokens[start].text()) || words::attribute_end(self.tokens, start).is_some();
        if is_hidden { start..range.end } else { range }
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
            let part = |name| self.variable(name, Qualified { ty: Type::Unknown, constant: ty.constant }, storage);
            return Pattern::Sequence(children(name).into_iter().map(part).collect());
        }
        let local = Local { name: self.name(name), span: self.span(name), ty: ty.ty, storage, mutable: !ty.constant };
        self.bind(self.first_token(name), local)
    }

    pub(super) fn local_alias(&mut self, node: Node) {
        let declared = if node.kind() == "alias_declaration" {
            let ty = node.child_by_field_name("type").map(|ty| self.described(ty)).unwrap_or_default();
            vec![(node.child_by_field_name("name"), ty)]
        } else {
            let base = self.specified(node);
            let declared = fields(node, "declarator").into_iter().map(|one| self.declarator(base.clone(), Some(one)));
            declared.map(|one| (one.name, one.ty.ty)).collect()
        };
        // An alias may name earlier ones many times over, and each use copies it.
        for (name, ty) in declared {
            let ty = if is_small(&ty, &mut 64) { ty } else { Type::Unknown };
            name.into_iter().for_each(|name| self.define(self.first_token(name), Meaning::Type(ty.clone())));
        }
    }

    /// The methods of a class inside a function, as closures.
    pub(super) fn methods(&mut self, class: Node) -> Vec<Expr> {
        let members = class.child_by_field_name("body").map(children).unwrap_or_default();
        let methods = members.into_iter().filter(|member| member.kind() == "function_definition");
        methods.map(|method| Expr::new(self.span(method), self.closure(method))).collect()
    }

    /// A lambda or a function definition.
    pub(super) fn closure(&mut self, node: Node) -> ExprKind {
        let body = node.child_by_field_name("body");
        let head = self.declaration_range(node).start..body.map_or(0, |body| self.range(body).start);
        let device = self.tokens.get(head).is_some_and(|head| head.iter().any(|token| token.text() == "__device__"));
        self.scoped(|this| {
            let captures = node.child_by_field_name("captures").map(children).unwrap_or_default();
            let mut statements: Vec<_> = captures.into_iter().filter_map(|capture| this.capture(capture)).collect();
            let params = parameter_list(node).map(|list| this.bind_parameters(list)).unwrap_or_default();
            let mut body = this.statement_or_nothing(body);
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
        let value = Some(self.expr(node.child_by_field_name("right")?));
        let pattern = self.variable(node.child_by_field_name("left")?, Qualified::default(), Storage::Plain);
        Some(Expr::new(
            self.span(node),
            ExprKind::Let(Box::new(Let { pattern, ty: Type::Unknown, value, otherwise: None })),
        ))
    }

    /// Each parameter with its type as the function receives it.
    pub(super) fn parameters<'t>(&mut self, list: Node<'t>) -> Vec<(Node<'t>, Declared<'t>)> {
        let declarations = children(list).into_iter().filter(|child| child.kind().ends_with("parameter_declaration"));
        let parameter = |node: Node<'t>| {
            let base = self.specified(node);
            let mut declared = self.declarator(base, node.child_by_field_name("declarator"));
            declared.ty = match declared.ty {
                Qualified { ty: Type::Void, .. } => return None,
                Qualified { ty: Type::Array { element, .. }, constant } => {
                    Qualified { ty: Type::Pointer { to: element, constant }, constant: false }
                }
                _ if declared.arguments.is_some() => Qualified { ty: Type::Function, constant: false },
                other => other,
            };
            Some((node, declared))
        };
        declarations.filter_map(parameter).collect()
    }

    pub(super) fn bind_parameters(&mut self, list: Node) -> Vec<Pattern> {
        let parameters = self.parameters(list).into_iter();
        parameters
            .map(|(_, one)| one.name.map_or(Pattern::Any, |name| self.variable(name, one.ty, Storage::Plain)))
            .collect()
    }
}

/// The parameters of a lambda, a definition or a prototype.
pub fn parameter_list(mut node: Node) -> Option<Node> {
    loop {
        node = node
            .child_by_field_name("declarator")
            .or(node.named_child(0).filter(|_| node.kind() == "reference_declarator"))?;
        if let Some(list) = node.child_by_field_name("parameters") {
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

fn is_small(ty: &Type, parts_left: &mut usize) -> bool {
    let Some(left) = parts_left.checked_sub(1) else { return false };
    *parts_left = left;
    match ty {
        Type::Named(path) => path.args.iter().all(|arg| is_small(arg, parts_left)),
        Type::Pointer { to, .. } | Type::Reference { to, .. } | Type::Array { element: to, .. } => {
            is_small(to, parts_left)
        }
        _ => true,
    }
}
