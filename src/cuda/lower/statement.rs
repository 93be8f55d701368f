//! Statements.

use super::Lowerer;
use super::syntax::Node;
use crate::cuda::skim::{Form, Statement, are_statements, statements};
use crate::cuda::symbol::Symbol;
use crate::cuda::token::Tokens;
use crate::cuda::words;
use crate::model::{Arm, Expr, ExprKind, FlawKind, IfForm, Literal, Loop, LoopKind, Pattern, Span};
use std::ops::Range;

/// The labels of a `switch` that stand together, and the code up to the next.
struct Case {
    labels: Vec<Pattern>,
    body: Expr,
    falls_through: bool,
}

impl Lowerer<'_> {
    /// The statements of `range`, in the current scope.
    pub(super) fn block_at(&mut self, range: Range<usize>) -> Expr {
        let (found, faults) = statements(self.tokens, range.clone());
        for (kind, at) in faults {
            self.note(kind, at);
        }
        match &found[..] {
            [only @ Statement { form: Form::Block(_), .. }] => self.control(only),
            _ => block(self.span_at(range), self.sequence(&found)),
        }
    }

    /// A statement where there must be exactly one.
    fn substatement(&mut self, statement: &Statement) -> Expr {
        let mut lowered = self.scoped(|this| this.with_variants(statement));
        if lowered.len() == 1 { lowered.remove(0) } else { block(self.span_at(statement.tokens.clone()), lowered) }
    }

    /// What one statement lowers to: nothing for a typedef, several for `int a, b;`.
    pub(super) fn statement(&mut self, statement: &Statement) -> Vec<Expr> {
        let range = statement.tokens.clone();
        let mut lowered = self.nested(range.start, |this| match &statement.form {
            Form::Simple(code) => this.simple(code.clone()),
            Form::Case(_) => Vec::new(),
            _ => vec![this.control(statement)],
        });
        if let [only] = &mut lowered[..] {
            // A macro may or may not bring its own semicolon.
            if !matches!(only.kind, ExprKind::Expansion(_)) && self.tokens.mark(range.end.saturating_sub(1)) == b';' {
                *only = self.expanded(range.start..range.end - 1, std::mem::take(only));
            }
            *only = self.expanded(range, std::mem::take(only));
        }
        lowered
    }

    /// An expression or a declaration.
    fn simple(&mut self, code: Range<usize>) -> Vec<Expr> {
        let first = self.tokens.text(code.start);
        let is_import = first == "using" && !code.clone().any(|at| self.tokens.mark(at) == b'=');
        if code.is_empty() || is_import || matches!(first, "static_assert" | "namespace") {
            return Vec::new();
        }
        let lower = |this: &mut Self, root: Node| {
            let inside = root.children().flat_map(|whole| whole.children());
            Some(inside.flat_map(|node| this.simple_node(node, code.start)).collect())
        };
        self.parse(["{", "; }"], std::slice::from_ref(&code), lower).unwrap_or_default()
    }

    fn simple_node(&mut self, node: Node, start: usize) -> Vec<Expr> {
        match node.kind() {
            "declaration" => self.declaration(node, start),
            "expression_statement" => self.exprs(node),
            "type_definition" | "alias_declaration" => {
                self.local_alias(node);
                Vec::new()
            }
            "struct_specifier" | "class_specifier" | "union_specifier" => self.methods(node),
            "enum_specifier" => Vec::new(),
            _ => vec![self.expr(node)],
        }
    }

    fn control(&mut self, statement: &Statement) -> Expr {
        let span = self.span_at(statement.tokens.clone());
        let value = |this: &mut Self, code: &Range<usize>| this.expression_at(code.clone()).map(Box::new);
        let kind = match &statement.form {
            Form::Block(inside) => return block(span, self.scoped(|this| this.sequence(inside))),
            Form::If { header, then, otherwise } => {
                return self.tested(header, span, |this, condition| ExprKind::If {
                    condition: Box::new(condition),
                    then: Box::new(this.substatement(then)),
                    otherwise: otherwise.as_ref().map(|otherwise| Box::new(this.substatement(otherwise))),
                    form: if this.tokens.text(header.start.saturating_sub(2)) == "constexpr" {
                        IfForm::CompileTime
                    } else {
                        IfForm::Plain
                    },
                });
            }
            Form::Chain(links, otherwise) => {
                return self.scoped(|this| {
                    let link = |(header, body): &(Range<usize>, Statement)| {
                        let (statements, condition) = this.condition(header, span);
                        let guard =
                            Expr::new(condition.span, ExprKind::Block { statements, tail: Some(condition.into()) });
                        (guard, this.substatement(body))
                    };
                    let links = links.iter().map(link).collect();
                    Expr::first_of(span, links, otherwise.as_ref().map(|otherwise| this.substatement(otherwise)))
                });
            }
            Form::Macro(arguments) => {
                ExprKind::Other(arguments.iter().filter_map(|one| self.argument(one.clone())).collect())
            }
            // Its handlers, and the code after them, may be reached from anywhere inside.
            Form::Try(body) => return self.substatement(body).passable(),
            Form::While(header, body) => {
                return self
                    .tested(header, span, |this, condition| repeat(Some(condition), None, this.substatement(body)));
            }
            Form::Switch(header, body) => {
                return self.tested(header, span, |this, subject| ExprKind::Match {
                    subject: Box::new(subject),
                    arms: this.arms(body),
                });
            }
            Form::For(header, body) => return self.scoped(|this| this.for_loop(header, body, span)),
            Form::Do(header, body) => self.do_loop(header, body),
            // A handler runs under a condition that is not modelled.
            Form::Catch(header, body) => self.scoped(|this| {
                this.bind_parameters_at(header.clone());
                let (condition, then) =
                    (Box::new(Expr::new(span, ExprKind::default())), Box::new(this.substatement(body)));
                ExprKind::If { condition, then, otherwise: None, form: IfForm::Handler }
            }),
            Form::Return(code) => ExprKind::Return(value(self, code)),
            Form::Throw(code) => {
                let thrown = ExprKind::Exception(self.expressions_at(code.clone()));
                ExprKind::Return(Some(Box::new(Expr::new(span, thrown))))
            }
            Form::Break => ExprKind::Break(None),
            Form::Continue => ExprKind::Continue,
            Form::Simple(_) | Form::Case(_) => ExprKind::default(),
        };
        Expr::new(span, kind)
    }

    /// Of a macro from a missing header, which may leave it out, or supply its last semicolon.
    fn argument(&mut self, argument: Range<usize>) -> Option<Expr> {
        let flaw = self.flaw.take();
        let lowered = if are_statements(self.tokens, argument.clone()) {
            Some(self.scoped(|this| this.block_at(argument)).passable())
        } else {
            self.expression_at(argument)
        };
        self.flaw = self.flaw.take().filter(|flaw| flaw.kind != FlawKind::Syntax).or(flaw);
        lowered
    }

    /// The parts of a header between the `mark`s that are in no bracket.
    fn parts(&self, header: &Range<usize>, mark: u8) -> Vec<Range<usize>> {
        let marks = words::outer_tokens(self.tokens, header.clone()).filter(|&at| self.tokens.mark(at) == mark);
        let mut start = header.start;
        marks.chain([header.end]).map(|end| std::mem::replace(&mut start, end + 1)..end).collect()
    }

    /// A statement with a condition, which may declare variables first.
    fn tested(&mut self, header: &Range<usize>, span: Span, rest: impl FnOnce(&mut Self, Expr) -> ExprKind) -> Expr {
        self.scoped(|this| {
            let (before, condition) = this.condition(header, span);
            let kind = rest(this, condition);
            preceded(before, Expr::new(span, kind))
        })
    }

    /// What a header declares, and what it tests.
    fn condition(&mut self, header: &Range<usize>, span: Span) -> (Vec<Expr>, Expr) {
        let mut parts = self.parts(header, b';');
        let test = parts.pop().unwrap_or_default();
        let mut before: Vec<_> = parts.into_iter().flat_map(|init| self.simple(init)).collect();
        let condition = match self.declared_in(&test) {
            Some(name) => {
                before.extend(self.simple(test));
                self.expression_at(name..name + 1)
            }
            None => self.expression_at(test),
        };
        (before, condition.unwrap_or_else(|| Expr::new(span, ExprKind::default())))
    }

    /// The name in `if (T* name = value)`.
    fn declared_in(&self, test: &Range<usize>) -> Option<usize> {
        let equals = words::outer_tokens(self.tokens, test.clone()).find(|&at| self.tokens.mark(at) == b'=')?;
        let typed = equals >= test.start + 2 && self.tokens.word_at(test.start) && self.tokens.word_at(equals - 1);
        (typed && !matches!(self.tokens.text(equals - 2), "." | "->" | "::" | ",")).then(|| equals - 1)
    }

    fn arms(&mut self, body: &Statement) -> Vec<Arm> {
        let inside = if let Form::Block(inside) = &body.form { inside } else { std::slice::from_ref(body) };
        let is_case = |statement: &Statement| matches!(statement.form, Form::Case(_));
        let case = |run: &[Statement]| {
            let labels = run.iter().map_while(|statement| match &statement.form {
                Form::Case(value) if value.clone().any(|at| self.tokens.is(at, Symbol::ELLIPSIS)) => {
                    Some(Pattern::Other)
                }
                Form::Case(value) => Some(self.expression_at(value.clone()).map_or(Pattern::Any, Pattern::Value)),
                _ => None,
            });
            let labels: Vec<_> = labels.collect();
            let span = self.span_at(run[0].tokens.start..run[run.len() - 1].tokens.end);
            let body = block(span, self.sequence(&run[labels.len()..]));
            let jumps = self.tokens.text(run[run.len() - 1].tokens.start) == "goto";
            Case { falls_through: !labels.is_empty() && !jumps && !body.never_finishes(), labels, body }
        };
        let cases: Vec<_> = inside.chunk_by(|earlier, later| is_case(earlier) || !is_case(later)).map(case).collect();
        let (mut cases, mut arms) = (cases.into_iter().peekable(), Vec::new());
        while let Some(Case { mut labels, mut body, mut falls_through }) = cases.next() {
            // Cases that fall into one another are one arm, which may start at any of them.
            let (first, mut earlier) = (body.span, Vec::new());
            while let Some(mut next) = cases.next_if(|_| falls_through) {
                earlier.push(std::mem::replace(&mut body, next.body).perhaps());
                labels.append(&mut next.labels);
                falls_through = next.falls_through;
            }
            drop_final_break(&mut body);
            let mut body = preceded(earlier, body);
            body.span = first.to(body.span);
            // Any other `break` also leads to the code after the `switch`.
            let body = if body.breaks() { body.passable() } else { body };
            let pattern = match labels.len() {
                0 => Pattern::Other,
                _ if labels.iter().any(|label| matches!(label, Pattern::Any)) => Pattern::Any,
                1 => labels.remove(0),
                _ => Pattern::Either(labels),
            };
            arms.push(Arm { pattern, guard: None, body });
        }
        arms
    }

    fn for_loop(&mut self, header: &Range<usize>, body: &Statement, span: Span) -> Expr {
        let mut parts = self.parts(header, b';');
        if let [init, condition, step] = &parts[..] {
            let before = self.simple(init.clone());
            let [condition, step] = [condition, step].map(|part| self.expression_at(part.clone()));
            let always = || Expr::new(span, ExprKind::Literal(Literal::Bool(true)));
            let condition = condition.or_else(|| step.is_some().then(always));
            return preceded(before, Expr::new(span, repeat(condition, step, self.substatement(body))));
        }
        let last = parts.pop().unwrap_or_default();
        let before = parts.into_iter().flat_map(|init| self.simple(init)).collect();
        let variable = self.parts(&last, b':').swap_remove(0);
        let over =
            self.expression_at(variable.end + 1..last.end).unwrap_or_else(|| Expr::new(span, ExprKind::default()));
        let pattern = match self.simple(variable).pop().map(|declared| declared.kind) {
            Some(ExprKind::Let(declaration)) => declaration.pattern,
            _ => Pattern::Any,
        };
        let each = Loop { kind: LoopKind::Each { pattern, over }, body: self.substatement(body) };
        preceded(before, Expr::new(span, ExprKind::Loop(Box::new(each))))
    }

    /// `do { .. } while (0)` is no loop, unless something breaks out of it.
    fn do_loop(&mut self, header: &Range<usize>, body: &Statement) -> ExprKind {
        let body = self.substatement(body);
        match self.expression_at(header.clone()) {
            Some(Expr { kind: ExprKind::Literal(Literal::Int(0, _) | Literal::Bool(false)), span }) => {
                if !body.leaves_loop() {
                    return body.kind;
                }
                repeat(None, None, block(body.span, vec![body, Expr::new(span, ExprKind::Break(None))]))
            }
            condition => repeat(condition, None, body),
        }
    }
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
            let dropped = statements.pop_if(|last| matches!(last.kind, ExprKind::Break(_)));
            statements.last_mut().filter(|_| dropped.is_none()).into_iter().for_each(drop_final_break);
        }
        ExprKind::Expansion(inner) => drop_final_break(inner),
        _ => {}
    }
}
