//! Types, paths and declarators.

use super::syntax::Node;
use super::{Lowerer, Meaning};
use crate::cuda::words;
use crate::model::{Expr, ExprKind, Path, Type};
use std::sync::Arc;

/// What lies below this many pointers and arrays of one declarator is unknown, since `a[1][1]..` is no nesting.
const MOST_LEVELS: usize = 16;

/// A type, and whether it is `const` itself.
#[derive(Clone, Default)]
pub struct Qualified {
    pub ty: Type,
    pub constant: bool,
}

/// What a declarator says.
#[derive(Default)]
pub struct Declared<'t> {
    pub ty: Qualified,
    /// An identifier or a structured binding.
    pub name: Option<Node<'t>>,
    pub value: Option<Node<'t>>,
    /// The parentheses of `T x(a, b)`, when they were taken for parameters.
    pub arguments: Option<Node<'t>>,
}

impl Lowerer<'_> {
    /// The type that the specifiers of a declaration or a type descriptor name.
    pub(super) fn specified(&mut self, node: Node) -> Qualified {
        let specifier = node.field("type");
        let ty = specifier.map(|specifier| self.nested(self.range(specifier).start, |this| this.specifier(specifier)));
        let constant = self.is_const(node) || specifier.is_some_and(|specifier| self.is_const(specifier));
        Qualified { ty: ty.unwrap_or_default(), constant }
    }

    fn is_const(&self, node: Node) -> bool {
        let is_const = |child: &Node| matches!(self.first_token(*child).text(), "const" | "constexpr");
        node.children().any(|child| child.kind() == "type_qualifier" && is_const(&child))
    }

    /// The whole type of a type descriptor or a parameter.
    pub(super) fn described(&mut self, node: Node) -> Type {
        let base = self.specified(node);
        self.declarator(base, node.field("declarator")).ty.ty
    }

    pub(super) fn specifier(&mut self, node: Node) -> Type {
        let first = self.first_token(node);
        match node.kind() {
            "primitive_type" | "sized_type_specifier" | "type_identifier" | "identifier" => {
                if words::is_type_keyword(first.text()) {
                    let words: Vec<_> = self.tokens[self.range(node)].iter().map(|token| token.text()).collect();
                    return words::built_in_type(&words);
                }
                match self.meaning(first) {
                    Some(Meaning::Type(ty)) => ty.clone(),
                    _ => Type::Named(self.path(node)),
                }
            }
            "qualified_identifier" | "template_type" => Type::Named(self.path(node)),
            "struct_specifier" | "class_specifier" | "union_specifier" | "enum_specifier" => {
                node.field("name").map_or(Type::Unknown, |name| Type::Named(self.path(name)))
            }
            _ => Type::Unknown,
        }
    }

    pub(super) fn path(&mut self, node: Node) -> Path {
        let mut path = Path::default();
        let mut pending = vec![node];
        while let Some(node) = pending.pop() {
            match node.kind() {
                "qualified_identifier" => {
                    pending.extend(["name", "scope"].map(|f| node.field(f)).into_iter().flatten())
                }
                "dependent_name" => pending.extend(node.first_child()),
                "template_type" | "template_function" | "template_method" => {
                    pending.extend(node.field("name"));
                    let args = node.field("arguments").into_iter().flat_map(Node::children);
                    path.args = args
                        .map(|arg| self.nested(self.range(arg).start, |this| this.template_argument(arg)))
                        .collect();
                }
                "operator_name" | "destructor_name" => {
                    path.segments.push(self.tokens[self.range(node)].iter().map(|token| token.text()).collect());
                }
                _ => path.segments.push(self.name(node)),
            }
        }
        path
    }

    fn template_argument(&mut self, node: Node) -> Type {
        let is_variable =
            self.range(node).len() == 1 && matches!(self.meaning(self.first_token(node)), Some(Meaning::Variable(_)));
        match node.kind() {
            "type_descriptor" if !is_variable => self.described(node),
            "parameter_pack_expansion" => Type::Unknown,
            _ => Type::Constant(Arc::new(self.expr(node))),
        }
    }

    /// Applies a declarator to the type that its specifiers name.
    pub(super) fn declarator<'t>(&mut self, base: Qualified, mut next: Option<Node<'t>>) -> Declared<'t> {
        let mut found = Declared { ty: base, ..Declared::default() };
        for level in 1usize.. {
            let Some(node) = next else { break };
            let Qualified { ty, constant } = std::mem::take(&mut found.ty);
            let ty = if level.is_multiple_of(MOST_LEVELS) { Type::Unknown } else { ty };
            next = node.field("declarator");
            let inner = || node.children().filter(|child| !child.kind().contains("attribute")).last();
            found.ty = match node.kind().trim_start_matches("abstract_") {
                "pointer_declarator" | "pointer_type_declarator" => {
                    let is_function = matches!(ty, Type::Function) && found.arguments.take().is_some();
                    let ty = if is_function { ty } else { Type::Pointer { to: Box::new(ty), constant } };
                    Qualified { ty, constant: self.is_const(node) }
                }
                "reference_declarator" => {
                    next = inner();
                    Qualified { ty: Type::Reference { to: Box::new(ty), constant }, constant }
                }
                "array_declarator" => {
                    let length = node.field("size").map(|size| Arc::new(self.expr(size)));
                    Qualified { ty: Type::Array { element: Box::new(ty), length }, constant }
                }
                "function_declarator" => {
                    found.arguments = node.field("parameters");
                    let is_plain = next.is_some_and(|name| name.kind() == "identifier");
                    Qualified { ty: if is_plain { ty } else { Type::Function }, constant }
                }
                kind => {
                    match kind {
                        "init_declarator" => found.value = node.field("value"),
                        "parenthesized_declarator" | "attributed_declarator" => next = inner(),
                        "variadic_declarator" => found.name = node.child_of_kind("identifier"),
                        _ => found.name = Some(node),
                    }
                    Qualified { ty, constant }
                }
            };
        }
        found
    }
}

/// A type for reuse by an alias or `sizeof`. Each may build on the last, so a large one is unknown.
pub fn reusable(ty: &Type) -> Type {
    if (Size { parts_left: 256 }).fits_type(ty) { ty.clone() } else { Type::Unknown }
}

struct Size {
    parts_left: usize,
}

impl Size {
    fn fits_one(&mut self) -> bool {
        self.parts_left = self.parts_left.saturating_sub(1);
        self.parts_left > 0
    }

    fn fits_types(&mut self, all: &[Type]) -> bool {
        all.iter().all(|ty| self.fits_type(ty))
    }

    fn fits_type(&mut self, ty: &Type) -> bool {
        self.fits_one()
            && match ty {
                Type::Named(path) => self.fits_types(&path.args),
                Type::Pointer { to, .. } | Type::Reference { to, .. } => self.fits_type(to),
                Type::Array { element, length } => {
                    self.fits_type(element) && length.as_ref().is_none_or(|length| self.fits_expr(length))
                }
                Type::Constant(value) => self.fits_expr(value),
                _ => true,
            }
    }

    fn fits_expr(&mut self, expr: &Expr) -> bool {
        let mut fits = self.fits_one()
            && match &expr.kind {
                ExprKind::SizeOf(ty) | ExprKind::Cast { ty, .. } | ExprKind::New { ty, .. } => self.fits_type(ty),
                ExprKind::Path(path) => self.fits_types(&path.args),
                ExprKind::Method(call) => self.fits_types(&call.type_args),
                ExprKind::Record(record) => self.fits_types(&record.path.args),
                _ => true,
            };
        expr.each_child(&mut |child| fits = fits && self.fits_expr(child));
        fits
    }
}
