//! Expressions.

use super::declaration::{braced, is_scalar_name};
use super::{Lowerer, Meaning, child_of_kind, children};
use crate::cuda::symbol::{Class, Symbol};
use crate::cuda::token::Tokens;
use crate::cuda::{literal, words};
use crate::model::{
    BinaryOp, ChevronLaunch, Expr, ExprKind, Literal, MethodCall, Name, Path, RecordLiteral, Scalar, Type, UnaryOp,
};
use std::ops::Range;
use tree_sitter::Node;

impl Lowerer<'_> {
    pub(super) fn expr(&mut self, node: Node) -> Expr {
        let expr = self.bare_expr(node);
        self.expanded(self.range(node), expr)
    }

    pub(super) fn exprs(&mut self, list: Node) -> Vec<Expr> {
        children(list).into_iter().map(|child| self.expr(child)).collect()
    }

    pub(super) fn field(&mut self, node: Node, name: &str) -> Box<Expr> {
        let child = node.child_by_field_name(name);
        Box::new(child.map(|child| self.expr(child)).unwrap_or_else(|| Expr::new(self.span(node), ExprKind::default())))
    }

    /// Without a mark for the macro that it may be the whole of.
    fn bare_expr(&mut self, node: Node) -> Expr {
        if node.kind() == "parenthesized_expression"
            && let Some(inner) = node.named_child(0).filter(|_| node.named_child_count() == 1)
        {
            let same = self.range(inner) == self.range(node);
            return self.nested(node, |this| if same { this.bare_expr(inner) } else { this.expr(inner) });
        }
        let kind = self.nested(node, |this| this.expr_kind(node).unwrap_or_else(|| ExprKind::Other(this.exprs(node))));
        Expr::new(self.output.span(self.range(node), self.anchor(node)), kind)
    }

    /// The token that makes an expression what it is: its operator, or the name that it calls.
    fn anchor(&self, node: Node) -> usize {
        let after = |field| Some(self.range(node.child_by_field_name(field)?).end);
        let anchor = match node.kind() {
            "binary_expression" | "assignment_expression" | "comma_expression" => after("left"),
            "conditional_expression" => after("condition"),
            "subscript_expression" | "field_expression" => after("argument"),
            "update_expression" => node.child_by_field_name("operator").map(|operator| self.range(operator).start),
            "call_expression" => node.child_by_field_name("function").map(|callee| {
                let range = self.range(callee.child_by_field_name("field").unwrap_or(callee));
                // A launch is where its chevrons are, whoever names the kernel.
                if node.named_child_count() > 2 { range.end } else { range.start }
            }),
            _ => None,
        };
        let range = self.range(node);
        anchor.filter(|anchor| range.contains(anchor)).unwrap_or(range.start)
    }

    fn expr_kind(&mut self, node: Node) -> Option<ExprKind> {
        let operator = || self.tokens.text(self.anchor(node));
        Some(match node.kind() {
            "identifier" | "this" | "type_identifier" | "type_descriptor" | "null" => self.identifier(node),
            "qualified_identifier" | "template_function" => ExprKind::Path(Box::new(self.path(node))),
            "number_literal" => ExprKind::Literal(literal::parse(self.first_token(node).text())?),
            "string_literal" | "concatenated_string" => {
                ExprKind::Literal(Literal::Text(self.text(self.range(node)).into()))
            }
            truth @ ("true" | "false") => ExprKind::Literal(Literal::Bool(truth == "true")),
            "binary_expression" => {
                ExprKind::Binary(binary_op(operator())?, self.field(node, "left"), self.field(node, "right"))
            }
            "assignment_expression" => {
                let op = operator().strip_suffix('=').and_then(binary_op);
                ExprKind::Assign { op, target: self.field(node, "left"), value: self.field(node, "right") }
            }
            "update_expression" => {
                let (op, at) = (operator().get(1..).and_then(binary_op), self.anchor(node));
                let one = Expr::new(self.tokens[at].span(), ExprKind::Literal(Literal::Int(1, Some(Scalar::I32))));
                ExprKind::Assign { op, target: self.field(node, "argument"), value: Box::new(one) }
            }
            "unary_expression" | "pointer_expression" => match unary_op(operator()) {
                Some(op) => ExprKind::Unary(op, self.field(node, "argument")),
                None => self.field(node, "argument").kind,
            },
            "conditional_expression" => ExprKind::If {
                condition: self.field(node, "condition"),
                then: self.field(node, "consequence"),
                otherwise: Some(self.field(node, "alternative")),
                compile_time: false,
            },
            "comma_expression" => {
                ExprKind::Block { statements: vec![*self.field(node, "left")], tail: Some(self.field(node, "right")) }
            }
            "field_expression" => {
                let name = self.path(node.child_by_field_name("field")?).segments.pop()?;
                ExprKind::Field { base: self.field(node, "argument"), name }
            }
            "subscript_expression" => {
                let index = node.child_by_field_name("indices")?.named_child(0)?;
                ExprKind::Index { base: self.field(node, "argument"), index: Box::new(self.expr(index)) }
            }
            "cast_expression" => self.cast(node)?,
            "call_expression" => self.call(node)?,
            "sizeof_expression" => self.size_of(node),
            "initializer_list" => self.list(node, Path::default()),
            "compound_literal_expression" => self.compound_literal(node)?,
            "lambda_expression" => self.closure(node),
            "new_expression" => self.allocation(node),
            "delete_expression" => ExprKind::Delete(Box::new(self.expr(node.named_child(0)?))),
            "alignof_expression" | "offsetof_expression" | "requires_expression" | "decltype" => ExprKind::default(),
            kind if kind.ends_with("_statement") || matches!(kind, "declaration" | "for_range_loop") => {
                self.statement(node).kind
            }
            _ => return None,
        })
    }

    fn identifier(&mut self, node: Node) -> ExprKind {
        let token = self.first_token(node);
        match self.meaning(token) {
            Some(Meaning::Variable(id)) => ExprKind::Local(*id),
            _ if matches!(token.text(), "NULL" | "nullptr") => ExprKind::Literal(Literal::Null),
            _ => ExprKind::Path(Box::new(Path { segments: vec![self.name(node)], args: Vec::new() })),
        }
    }

    /// The string literals in `range`, joined.
    fn text(&self, range: Range<usize>) -> String {
        let quoted = self.tokens[range].iter().filter(|token| token.symbol.class() == Class::Quoted);
        quoted.map(|token| literal::string(token.text())).collect()
    }

    fn cast(&mut self, node: Node) -> Option<ExprKind> {
        let descriptor = node.child_by_field_name("type")?;
        let is_variable = matches!(self.meaning(self.first_token(descriptor)), Some(Meaning::Variable(_)));
        if is_variable && self.range(descriptor).len() == 1 {
            let (left, right) = (Box::new(self.expr(descriptor)), self.field(node, "value"));
            return Some(match right.kind {
                ExprKind::Unary(UnaryOp::Deref, right) => ExprKind::Binary(BinaryOp::Mul, left, right),
                ExprKind::Unary(UnaryOp::Negate, right) => ExprKind::Binary(BinaryOp::Sub, left, right),
                ExprKind::Unary(UnaryOp::Address, right) => ExprKind::Binary(BinaryOp::BitAnd, left, right),
                _ => ExprKind::Call { callee: left, args: vec![*right] },
            });
        }
        Some(ExprKind::Cast { ty: Box::new(self.described(descriptor)), value: self.field(node, "value") })
    }

    fn call(&mut self, node: Node) -> Option<ExprKind> {
        let (function, arguments) = (node.child_by_field_name("function")?, node.child_by_field_name("arguments")?);
        if words::is_asm(self.first_token(function).text()) {
            return Some(self.asm(self.range(node)));
        }
        if let Some(config) = child_of_kind(node, "kernel_call_syntax") {
            let (kernel, config, args) = (self.bare_expr(function), self.exprs(config), self.exprs(arguments));
            return Some(ExprKind::Launch(Box::new(ChevronLaunch { kernel, config, args })));
        }
        if let Some(field) = function.child_by_field_name("field") {
            let (receiver, mut path) = (*self.field(function, "argument"), self.path(field));
            let (name, name_span) = (path.segments.pop()?, self.first_token(field).span());
            let call = MethodCall { receiver, name, name_span, type_args: path.args, args: self.exprs(arguments) };
            return Some(ExprKind::Method(Box::new(call)));
        }
        let callee = match function.kind() {
            "primitive_type" => Expr::new(self.span(function), self.identifier(function)),
            _ => self.bare_expr(function),
        };
        let mut args = self.exprs(arguments);
        Some(match self.cast_type(&callee, function).filter(|_| args.len() == 1) {
            Some(ty) => ExprKind::Cast { value: Box::new(args.remove(0)), ty: Box::new(ty) },
            None => ExprKind::Call { callee: Box::new(callee), args },
        })
    }

    /// The `T` of `T(x)` and of `static_cast<T>(x)`.
    fn cast_type(&self, callee: &Expr, node: Node) -> Option<Type> {
        let ExprKind::Path(path) = &callee.kind else { return None };
        match (path.name(), self.meaning(self.first_token(node))) {
            ("static_cast" | "reinterpret_cast" | "const_cast" | "dynamic_cast", _) => path.args.first().cloned(),
            (_, Some(Meaning::Type(ty))) if path.segments.len() == 1 => Some(ty.clone()),
            (word, _) if words::is_type_keyword(word) => Some(words::built_in_type(&[word])),
            (word, _) if is_scalar_name(path) || self.generics.iter().any(|generic| generic == word) => {
                Some(Type::Named((**path).clone()))
            }
            _ => None,
        }
    }

    /// `asm("template" : "=r"(output) : "r"(input) : "clobber")`
    fn asm(&mut self, range: Range<usize>) -> ExprKind {
        let open = range.clone().find(|&at| self.tokens.mark(at) == b'(').unwrap_or(range.end);
        let (mut template, mut operands, mut section) = (String::new(), [Vec::new(), Vec::new()], 0);
        for at in words::outer_tokens(self.tokens, open + 1..range.end - 1) {
            match (self.tokens[at].symbol, section) {
                (Symbol::SCOPE, _) => section += 2,
                (symbol, _) if symbol.mark() == b':' => section += 1,
                (_, 0) => template += &self.text(at..at + 1),
                (symbol, 1 | 2) if symbol.mark() == b'(' => {
                    let close = self.tokens.closer(at).unwrap_or(at);
                    operands[section - 1].extend(self.expressions_at(at + 1..close));
                }
                _ => {}
            }
        }
        let [outputs, inputs] = operands;
        ExprKind::Asm { template, outputs, inputs }
    }

    /// The operand is not evaluated, so only its type is kept.
    fn size_of(&mut self, node: Node) -> ExprKind {
        let range = self.range(node);
        let mut operand = self.tokens[range.start + 1..range.end].iter().filter(|t| !matches!(t.mark(), b'(' | b')'));
        let only = operand.next().filter(|only| only.is_word() && operand.next().is_none()).copied();
        let ty = match (only.map(|only| (only, self.meaning(only))), node.child_by_field_name("type")) {
            (Some((_, Some(Meaning::Variable(id)))), _) => self.locals[id.0 as usize].ty.clone(),
            (Some((_, Some(Meaning::Type(ty)))), _) => ty.clone(),
            (_, Some(descriptor))
                if !matches!(self.meaning(self.first_token(descriptor)), Some(Meaning::Variable(_))) =>
            {
                self.described(descriptor)
            }
            (Some((name, None)), _) => {
                Type::Named(Path { segments: vec![Name::new_static(name.text())], args: Vec::new() })
            }
            _ => Type::Unknown,
        };
        ExprKind::SizeOf(Box::new(ty))
    }

    /// `{a, b}`, or `{.x = a, .y = b}` as a record of `path`.
    fn list(&mut self, node: Node, path: Path) -> ExprKind {
        let elements = children(node);
        let name = |pair: &Node| {
            let designator = pair.child_by_field_name("designator").filter(|one| one.kind() == "field_designator")?;
            Some(self.name(designator.named_child(0)?))
        };
        let names: Option<Vec<_>> = elements.iter().map(name).collect();
        let values = elements.iter().map(|&one| {
            self.expr(one.child_by_field_name("value").filter(|_| one.kind() == "initializer_pair").unwrap_or(one))
        });
        let values: Vec<_> = values.collect();
        let is_abridged = values.len() == 1 && self.range(node).len() > self.range(elements[0]).len() + 3;
        match names.filter(|names| !names.is_empty()) {
            Some(names) => ExprKind::Record(Box::new(RecordLiteral {
                path,
                fields: names.into_iter().zip(values).collect(),
                rest: None,
            })),
            None if is_abridged && elements[0].kind() == "number_literal" => ExprKind::Other(values),
            None => ExprKind::Array(values),
        }
    }

    /// `T{a, b}` is `T(a, b)`.
    fn compound_literal(&mut self, node: Node) -> Option<ExprKind> {
        let (named, value) = (node.child_by_field_name("type")?, node.child_by_field_name("value")?);
        let ty = if named.kind() == "type_descriptor" { self.described(named) } else { self.specifier(named) };
        let path = if let Type::Named(path) = &ty { path.clone() } else { Path::default() };
        let list = Expr::new(self.span(value), self.list(value, path.clone()));
        let list = braced(&ty, list);
        Some(match list.kind {
            ExprKind::Array(args) if !path.segments.is_empty() => {
                ExprKind::Call { callee: Box::new(Expr::new(self.span(named), ExprKind::Path(Box::new(path)))), args }
            }
            kind @ (ExprKind::Array(_) | ExprKind::Record(_)) => kind,
            kind => ExprKind::Cast { value: Box::new(Expr::new(list.span, kind)), ty: Box::new(ty) },
        })
    }

    fn allocation(&mut self, node: Node) -> ExprKind {
        let place = node.child_by_field_name("placement");
        let is_nothrow =
            place.is_some_and(|place| self.tokens[self.range(place)].iter().any(|t| t.text() == "nothrow"));
        let mut args = place.map(|place| self.exprs(place)).unwrap_or_default();
        let ty = Box::new(self.specified(node).ty);
        args.extend(node.child_by_field_name("declarator").map(|array| *self.field(array, "length")));
        args.extend(node.child_by_field_name("arguments").map(|list| self.exprs(list)).unwrap_or_default());
        ExprKind::New { ty, args, placement: place.is_some() && !is_nothrow }
    }
}

fn unary_op(operator: &str) -> Option<UnaryOp> {
    Some(match operator {
        "-" => UnaryOp::Negate,
        "!" | "not" => UnaryOp::Not,
        "~" | "compl" => UnaryOp::Complement,
        "*" => UnaryOp::Deref,
        "&" => UnaryOp::Address,
        _ => return None,
    })
}

fn binary_op(operator: &str) -> Option<BinaryOp> {
    Some(match operator {
        "+" => BinaryOp::Add,
        "-" => BinaryOp::Sub,
        "*" => BinaryOp::Mul,
        "/" => BinaryOp::Div,
        "%" => BinaryOp::Rem,
        "<<" => BinaryOp::Shl,
        ">>" => BinaryOp::Shr,
        "&" | "bitand" => BinaryOp::BitAnd,
        "|" | "bitor" => BinaryOp::BitOr,
        "^" | "xor" => BinaryOp::BitXor,
        "&&" | "and" => BinaryOp::And,
        "||" | "or" => BinaryOp::Or,
        "==" => BinaryOp::Eq,
        "!=" | "not_eq" => BinaryOp::Ne,
        "<" => BinaryOp::Lt,
        "<=" => BinaryOp::Le,
        ">" => BinaryOp::Gt,
        ">=" => BinaryOp::Ge,
        _ => return None,
    })
}
