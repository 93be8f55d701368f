//! Expressions.

use super::declaration::{braced, is_scalar_name};
use super::syntax::Node;
use super::types::reusable;
use super::{Lowerer, Meaning};
use crate::cuda::symbol::{Class, Symbol};
use crate::cuda::token::Tokens;
use crate::cuda::{literal, words};
use crate::model::{
    Assembly, BinaryOp, ChevronLaunch, Expr, ExprKind, IfForm, Literal, MethodCall, Name, Path, RecordLiteral, Scalar,
    Type, UnaryOp,
};
use std::ops::Range;

impl Lowerer<'_> {
    pub(super) fn expr(&mut self, node: Node) -> Expr {
        let expr = self.bare_expr(node);
        self.expanded(self.range(node), expr)
    }

    pub(super) fn exprs(&mut self, list: Node) -> Vec<Expr> {
        // `collect` would leave room to spare, which `Expr::new` has to copy away.
        let mut lowered = Vec::with_capacity(list.children().count());
        lowered.extend(list.children().map(|child| self.expr(child)));
        lowered
    }

    fn operand(&mut self, node: Node, name: &str) -> Box<Expr> {
        let child = node.field(name);
        Box::new(child.map(|child| self.expr(child)).unwrap_or_else(|| Expr::new(self.span(node), ExprKind::default())))
    }

    /// Without a mark for the macro that it may be the whole of.
    fn bare_expr(&mut self, node: Node) -> Expr {
        if node.kind() == "parenthesized_expression"
            && let Some(inner) = node.first_child().filter(|_| node.children().count() == 1)
        {
            let same = self.range(inner) == self.range(node);
            return self
                .nested(self.range(node).start, |this| if same { this.bare_expr(inner) } else { this.expr(inner) });
        }
        let kind = self.nested(self.range(node).start, |this| {
            this.expr_kind(node).unwrap_or_else(|| ExprKind::Other(this.exprs(node)))
        });
        Expr::new(self.output.span(self.range(node), self.anchor(node)), kind)
    }

    /// The token that makes an expression what it is: its operator, or the name that it calls.
    fn anchor(&self, node: Node) -> usize {
        let after = |field| Some(self.range(node.field(field)?).end);
        let anchor = match node.kind() {
            "binary_expression" | "assignment_expression" | "comma_expression" => after("left"),
            "conditional_expression" => after("condition"),
            "subscript_expression" | "field_expression" => after("argument"),
            "update_expression" => after("argument"),
            "call_expression" => node.field("function").map(|callee| {
                let range = self.range(callee.field("field").unwrap_or(callee));
                // A launch is where its chevrons are, whoever names the kernel.
                if node.children().count() > 2 { range.end } else { range.start }
            }),
            _ => None,
        };
        let range = self.range(node);
        anchor.filter(|anchor| range.contains(anchor)).unwrap_or(range.start)
    }

    fn expr_kind(&mut self, node: Node) -> Option<ExprKind> {
        let operator = || self.tokens.text(self.anchor(node));
        Some(match node.kind() {
            "identifier" | "this" | "type_identifier" | "type_descriptor" => self.identifier(node),
            "qualified_identifier" | "template_function" => ExprKind::Path(Box::new(self.path(node))),
            "number_literal" => ExprKind::Literal(literal::parse(self.first_token(node).text())?),
            "string_literal" => ExprKind::Literal(Literal::Text(self.text(self.range(node)).into())),

            "binary_expression" => {
                ExprKind::Binary(binary_op(operator())?, self.operand(node, "left"), self.operand(node, "right"))
            }
            "assignment_expression" => {
                let op = operator().strip_suffix('=').and_then(binary_op);
                ExprKind::Assign { op, target: self.operand(node, "left"), value: self.operand(node, "right") }
            }
            "update_expression" => {
                let (op, at) = (operator().get(1..).and_then(binary_op), self.anchor(node));
                let one = Expr::new(self.tokens[at].span(), ExprKind::Literal(Literal::Int(1, Some(Scalar::I32))));
                ExprKind::Assign { op, target: self.operand(node, "argument"), value: Box::new(one) }
            }
            "unary_expression" | "pointer_expression" => match unary_op(operator()) {
                Some(op) => ExprKind::Unary(op, self.operand(node, "argument")),
                None => self.operand(node, "argument").kind,
            },
            "conditional_expression" => ExprKind::If {
                condition: self.operand(node, "condition"),
                then: self.operand(node, "consequence"),
                otherwise: Some(self.operand(node, "alternative")),
                form: IfForm::Plain,
            },
            "comma_expression" => ExprKind::Block {
                statements: vec![*self.operand(node, "left")],
                tail: Some(self.operand(node, "right")),
            },
            "field_expression" => {
                let name = self.path(node.field("field")?).segments.pop()?;
                ExprKind::Field { base: self.operand(node, "argument"), name }
            }
            "subscript_expression" => {
                let index = node.field("indices")?.first_child()?;
                ExprKind::Index { base: self.operand(node, "argument"), index: Box::new(self.expr(index)) }
            }
            "cast_expression" => self.cast(node)?,
            "call_expression" => self.call(node)?,
            "sizeof_expression" => self.size_of(node),
            "initializer_list" => self.list(node, Path::default()),
            "compound_literal_expression" => self.compound_literal(node)?,
            "lambda_expression" => self.closure(node),
            "new_expression" => self.allocation(node),
            "delete_expression" => ExprKind::Delete(Box::new(self.expr(node.first_child()?))),
            "alignof_expression" | "offsetof_expression" | "requires_expression" | "decltype" => ExprKind::default(),
            // GNU's `({ a; b; })` has the value of its last statement.
            "compound_statement" => match self.block_at(self.range(node)).kind {
                ExprKind::Block { mut statements, tail: None } => {
                    let tail = statements.pop().map(Box::new);
                    ExprKind::Block { statements, tail }
                }
                other => other,
            },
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
        let descriptor = node.field("type")?;
        let is_variable = matches!(self.meaning(self.first_token(descriptor)), Some(Meaning::Variable(_)));
        if is_variable && self.range(descriptor).len() == 1 {
            let (left, right) = (Box::new(self.expr(descriptor)), self.operand(node, "value"));
            return Some(match right.kind {
                ExprKind::Unary(UnaryOp::Deref, right) => ExprKind::Binary(BinaryOp::Mul, left, right),
                ExprKind::Unary(UnaryOp::Negate, right) => ExprKind::Binary(BinaryOp::Sub, left, right),
                ExprKind::Unary(UnaryOp::Address, right) => ExprKind::Binary(BinaryOp::BitAnd, left, right),
                _ => ExprKind::Call { callee: left, args: vec![*right] },
            });
        }
        Some(ExprKind::Cast { ty: Box::new(self.described(descriptor)), value: self.operand(node, "value") })
    }

    fn call(&mut self, node: Node) -> Option<ExprKind> {
        let (function, arguments) = (node.field("function")?, node.field("arguments")?);
        if words::is_asm(self.first_token(function).text()) {
            return Some(self.asm(self.range(node)));
        }
        if let Some(config) = node.child_of_kind("kernel_call_syntax") {
            let (kernel, config, args) = (self.bare_expr(function), self.exprs(config), self.exprs(arguments));
            return Some(ExprKind::Launch(Box::new(ChevronLaunch { kernel, config, args })));
        }
        if let Some(field) = function.field("field") {
            let (receiver, mut path) = (*self.operand(function, "argument"), self.path(field));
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
        ExprKind::Asm(Box::new(Assembly { template, outputs, inputs }))
    }

    /// The operand is not evaluated, so only its type is kept.
    fn size_of(&mut self, node: Node) -> ExprKind {
        let range = self.range(node);
        let mut operand = self.tokens[range.start + 1..range.end].iter().filter(|t| !matches!(t.mark(), b'(' | b')'));
        let only = operand.next().filter(|only| only.is_word() && operand.next().is_none()).copied();
        let ty = match (only.map(|only| (only, self.meaning(only))), node.field("type")) {
            (Some((_, Some(Meaning::Variable(id)))), _) => reusable(&self.locals[id.0 as usize].ty),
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
        let elements: Vec<_> = node.children().collect();
        let name = |pair: &Node| {
            let designator = pair.field("designator").filter(|one| one.kind() == "field_designator")?;
            Some(self.name(designator.first_child()?))
        };
        let names: Option<Vec<_>> = elements.iter().map(name).collect();
        let values = elements
            .iter()
            .map(|&one| self.expr(one.field("value").filter(|_| one.kind() == "initializer_pair").unwrap_or(one)));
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
        let (named, value) = (node.field("type")?, node.field("value")?);
        let ty = match named.kind() {
            // A bare list between chevrons.
            _ if self.first_token(named).mark() == b'{' => {
                Type::Named(Path { segments: vec![Name::new_static("dim3")], args: Vec::new() })
            }
            "type_descriptor" => self.described(named),
            _ => self.specifier(named),
        };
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
        let place = node.field("placement");
        let is_nothrow =
            place.is_some_and(|place| self.tokens[self.range(place)].iter().any(|t| t.text() == "nothrow"));
        let mut args = place.map(|place| self.exprs(place)).unwrap_or_default();
        let ty = Box::new(self.specified(node).ty);
        args.extend(node.field("declarator").map(|array| *self.operand(array, "length")));
        let given = node.field("arguments").map(|list| self.exprs(list)).unwrap_or_default();
        let constructor_arity = given.len() as u32;
        args.extend(given);
        ExprKind::New { ty, args: args.into(), constructor_arity, placement: place.is_some() && !is_nothrow }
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
