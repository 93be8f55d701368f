//! Statements.

use super::{Lowerer, children};
use crate::cuda::token::Tokens;
use crate::model::{Arm, Expr, ExprKind, Literal, Loop, LoopKind, Pattern, Span, Storage};
use tree_sitter::Node;

impl Lowerer<'_> {
    /// A statement where there must be exactly one.
    pub(super) fn statement(&mut self, node: Node) -> Expr {
        let mut lowered = self.statements(node);
        if lowered.len() == 1 { lowered.remove(0) } else { block(self.span(node), lowered) }
    }

    pub(super) fn statement_or_nothing(&mut self, node: Option<Node>) -> Expr {
        node.map(|node| self.statement(node)).unwrap_or_default()
    }

    /// What one statement lowers to: nothing for a typedef, several for `int a, b;`.
    pub(super) fn statements(&mut self, node: Node) -> Vec<Expr> {
        let mut lowered = self.nested(node, |this| match node.kind() {
            "declaration" => this.declaration(node),
            "expression_statement" => this.exprs(node),
            "labeled_statement" | "attributed_statement" | "else_clause" | "init_statement" => {
                children(node).pop().map(|inner| this.statements(inner)).unwrap_or_default()
            }
            "type_definition" | "alias_declaration" => {
                this.local_alias(node);
                Vec::new()
            }
            "struct_specifier" | "class_specifier" | "union_specifier" => this.methods(node),
            "using_declaration" | "namespace_alias_definition" | "enum_specifier" | "statement_identifier" => {
                Vec::new()
            }
            _ => vec![this.control(node)],
        });
        // A macro may or may not bring its own semicolon.
        let range = if node.kind() == "declaration" { self.declaration_range(node) } else { self.range(node) };
        let is_wrapper = matches!(node.kind(), "else_clause" | "init_statement") || !is_statement(node);
        if lowered.len() == 1 && !is_wrapper {
            let mut only = lowered.remove(0);
            if node.kind() != "expression_statement" && self.tokens.mark(range.end - 1) == b';' {
                only = self.expanded(range.start..range.end - 1, only);
            }
            lowered.push(self.expanded(range, only));
        }
        lowered
    }

    fn control(&mut self, node: Node) -> Expr {
        let span = self.span(node);
        let kind = match node.kind() {
            "compound_statement" | "ERROR" | "translation_unit" | "case_statement" => {
                return self.scoped(|this| block(span, this.sequence(&children(node))));
            }
            "if_statement" | "while_statement" | "switch_statement" => return self.scoped(|this| this.tested(node)),
            "for_statement" => return self.scoped(|this| this.counted_loop(node)),
            "for_range_loop" => self.scoped(|this| this.range_loop(node)),
            "do_statement" => self.do_loop(node),
            "return_statement" => ExprKind::Return(node.named_child(0).map(|value| Box::new(self.expr(value)))),
            "throw_statement" => {
                let thrown = ExprKind::Other(self.exprs(node));
                ExprKind::Return(Some(Box::new(Expr::new(span, thrown))))
            }
            "break_statement" => ExprKind::Break(None),
            "continue_statement" => ExprKind::Continue,
            "try_statement" => return self.attempt(node),
            // Only a body that is broken has these, and the first is the body itself.
            "function_definition" => return self.statement_or_nothing(node.child_by_field_name("body")),
            _ if is_statement(node) => ExprKind::Other(self.sequence(&children(node))),
            _ => return self.expr(node),
        };
        Expr::new(span, kind)
    }

    /// A statement with a condition, which may declare variables first.
    fn tested(&mut self, node: Node) -> Expr {
        let span = self.span(node);
        let Some(clause) = node.child_by_field_name("condition") else { return block(span, Vec::new()) };
        let mut before =
            clause.child_by_field_name("initializer").map(|init| self.statements(init)).unwrap_or_default();
        let condition = match clause.child_by_field_name("value").filter(|value| value.kind() == "declaration") {
            Some(declaration) => {
                before.extend(self.declaration(declaration));
                let tested = self.locals.len().checked_sub(1).map(|last| crate::model::LocalId(last as u32));
                Box::new(Expr::new(self.span(declaration), tested.map(ExprKind::Local).unwrap_or_default()))
            }
            None => self.field(clause, "value"),
        };
        let mut part = |name| node.child_by_field_name(name).map(|part| self.scoped(|this| this.statement(part)));
        let kind = match node.kind() {
            "if_statement" => ExprKind::If {
                condition,
                then: Box::new(part("consequence").unwrap_or_default()),
                otherwise: part("alternative").map(Box::new),
                compile_time: self.tokens.text(self.range(node).start + 1) == "constexpr",
            },
            "while_statement" => repeat(Some(*condition), None, part("body").unwrap_or_default()),
            _ => ExprKind::Match { subject: condition, arms: self.arms(node) },
        };
        preceded(before, Expr::new(span, kind))
    }

    fn arms(&mut self, switch: Node) -> Vec<Arm> {
        let (mut arms, mut labels) = (Vec::new(), Vec::new());
        let cases = switch.child_by_field_name("body").map(children).unwrap_or_default();
        for (index, &case) in cases.iter().enumerate() {
            let (label, mut nodes) = (case.child_by_field_name("value"), children(case));
            if case.kind() == "case_statement" {
                nodes.retain(|node| Some(*node) != label);
                labels.push(label.map_or(Pattern::Any, |label| Pattern::Value(self.expr(label))));
            } else {
                nodes = vec![case];
            }
            if nodes.is_empty() && index + 1 < cases.len() {
                continue;
            }
            let mut body = block(self.span(case), self.sequence(&nodes));
            drop_final_break(&mut body);
            let pattern = match labels.len() {
                0 => Pattern::Other,
                1 => labels.remove(0),
                _ => Pattern::Either(std::mem::take(&mut labels)),
            };
            arms.push(Arm { pattern, guard: None, body });
        }
        arms
    }

    fn counted_loop(&mut self, node: Node) -> Expr {
        let before = node.child_by_field_name("initializer").map(|init| self.statements(init)).unwrap_or_default();
        let [condition, step] = ["condition", "update"].map(|name| Some(self.expr(node.child_by_field_name(name)?)));
        let span = self.span(node);
        let always = || Expr::new(span, ExprKind::Literal(Literal::Bool(true)));
        let condition = condition.or_else(|| step.is_some().then(always));
        let body = self.scoped(|this| this.statement_or_nothing(node.child_by_field_name("body")));
        preceded(before, Expr::new(span, repeat(condition, step, body)))
    }

    fn range_loop(&mut self, node: Node) -> ExprKind {
        let (over, base) = (*self.field(node, "right"), self.specified(node));
        let declared = self.declarator(base, node.child_by_field_name("declarator"));
        let pattern = declared.name.map_or(Pattern::Any, |name| self.variable(name, declared.ty, Storage::Plain));
        let body = self.statement_or_nothing(node.child_by_field_name("body"));
        ExprKind::Loop(Box::new(Loop { kind: LoopKind::Each { pattern, over }, body }))
    }

    /// `do { .. } while (0)` is no loop, unless something breaks out of it.
    fn do_loop(&mut self, node: Node) -> ExprKind {
        let body = self.statement_or_nothing(node.child_by_field_name("body"));
        let condition = *self.field(node, "condition");
        if !matches!(condition.kind, ExprKind::Literal(Literal::Int(0, _) | Literal::Bool(false))) {
            return repeat(Some(condition), None, body);
        }
        if !leaves_loop(&body) {
            return body.kind;
        }
        repeat(None, None, block(body.span, vec![body, Expr::new(condition.span, ExprKind::Break(None))]))
    }

    /// A handler runs under a condition that is not modelled.
    fn attempt(&mut self, node: Node) -> Expr {
        let mut parts = vec![self.statement_or_nothing(node.child_by_field_name("body"))];
        for handler in children(node).into_iter().filter(|child| child.kind() == "catch_clause") {
            let span = self.span(handler);
            let body = self.scoped(|this| {
                handler.child_by_field_name("parameters").map(|list| this.bind_parameters(list));
                this.statement_or_nothing(handler.child_by_field_name("body"))
            });
            let condition = Box::new(Expr::new(span, ExprKind::default()));
            parts.push(Expr::new(
                span,
                ExprKind::If { condition, then: Box::new(body), otherwise: None, compile_time: false },
            ));
        }
        block(self.span(node), parts)
    }
}

fn is_statement(node: Node) -> bool {
    node.kind().ends_with("_statement") || matches!(node.kind(), "declaration" | "for_range_loop")
}

pub fn block(span: Span, statements: Vec<Expr>) -> Expr {
    Expr::new(span, ExprKind::Block { statements, tail: None })
}

pub fn preceded(mut before: Vec<Expr>, last: Expr) -> Expr {
    if before.is_empty() {
        return last;
    }
    let span = last.span;
    before.push(last);
    block(span, before)
}

fn repeat(condition: Option<Expr>, step: Option<Expr>, body: Expr) -> ExprKind {
    let kind = condition.map_or(LoopKind::Forever, |condition| LoopKind::While { condition, step });
    ExprKind::Loop(Box::new(Loop { kind, body }))
}

fn drop_final_break(body: &mut Expr) {
    match &mut body.kind {
        ExprKind::Block { statements, .. } => {
            if statements.pop_if(|last| matches!(last.kind, ExprKind::Break(_))).is_none() {
                statements.last_mut().into_iter().for_each(drop_final_break);
            }
        }
        ExprKind::Expansion(inner) => drop_final_break(inner),
        _ => {}
    }
}

fn leaves_loop(expr: &Expr) -> bool {
    match expr.kind {
        ExprKind::Break(_) | ExprKind::Continue => true,
        ExprKind::Loop(_) | ExprKind::Closure(_) => false,
        _ => {
            let mut leaves = false;
            expr.each_child(&mut |child| leaves = leaves || leaves_loop(child));
            leaves
        }
    }
}
