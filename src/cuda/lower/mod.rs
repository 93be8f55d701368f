//! Parses pieces of preprocessed code with tree-sitter, and lowers them to the shared model.

mod declaration;
mod expr;
mod item;
mod sequence;
mod snippet;
mod statement;
mod types;

pub use item::{alias, body, constant, enum_base, enumerator, plain_generics, record, signature};

use super::preprocess::Output;
use super::symbol::Symbol;
use super::token::{Flag, Token};
use crate::model::{Body, Expr, ExprKind, Flaw, FlawKind, Local, LocalId, MAX_NESTING, Name, Pattern, Span, Type};
use rustc_hash::{FxHashMap, FxHashSet};
use snippet::Snippet;
use std::cell::RefCell;
use std::ops::{ControlFlow, Range};
use tree_sitter::{Node, ParseOptions, Parser, Tree};

thread_local! {
    static PARSER: RefCell<Parser> = RefCell::new(Parser::new());
}

struct Lowerer<'o> {
    output: &'o Output,
    tokens: &'o [Token],
    /// The template parameters in scope.
    generics: &'o [Name],
    /// The text of the tree being lowered.
    snippet: Snippet,
    locals: Vec<Local>,
    /// What each name means, innermost last, with the depth of its scope.
    meanings: FxHashMap<Symbol, Vec<(usize, Meaning)>>,
    /// The names of the open scopes, in order.
    declared: Vec<Symbol>,
    scope_depth: usize,
    depth: usize,
    flaw: Option<Flaw>,
    /// Where the variants that have been lowered start.
    variants_taken: FxHashSet<usize>,
}

#[derive(Clone)]
enum Meaning {
    Variable(LocalId),
    Type(Type),
}

impl<'o> Lowerer<'o> {
    fn new(output: &'o Output, generics: &'o [Name]) -> Self {
        Lowerer {
            output,
            tokens: &output.tokens,
            generics,
            snippet: Snippet::default(),
            locals: Vec::new(),
            meanings: FxHashMap::default(),
            declared: Vec::new(),
            scope_depth: 0,
            depth: 0,
            flaw: None,
            variants_taken: FxHashSet::default(),
        }
    }

    fn finish(self, params: Vec<Pattern>, value: Expr) -> Body {
        Body { locals: self.locals, params, value, flaw: self.flaw }
    }

    /// Parses `snippet` and gives its root to `lower`. This may happen in the middle of another tree.
    fn parse<T>(&mut self, snippet: Snippet, lower: impl FnOnce(&mut Self, Node) -> Option<T>) -> Option<T> {
        let tree = parse_text(&snippet.text);
        let outer = std::mem::replace(&mut self.snippet, snippet);
        let root = tree.as_ref().map(Tree::root_node);
        if root.is_none_or(|root| root.has_error()) {
            let at = self.snippet.tokens(root.map_or(0..1, |root| first_error(root).byte_range())).start;
            self.note(FlawKind::Syntax, self.output.span(at..at + 1, at));
        }
        let result = root.and_then(|root| lower(self, root));
        self.snippet = outer;
        result
    }

    fn new_snippet(&self) -> Snippet {
        /// Enough for any list of parameters, and a bound on the work for each piece of a long function.
        const MOST: usize = 128;
        let is_variable = |name: &&Symbol| matches!(self.meanings[*name].last(), Some((_, Meaning::Variable(_))));
        Snippet::among(self.declared.iter().rev().take(MOST).filter(is_variable).copied().collect())
    }

    /// The expressions that `range` lists.
    fn expressions_at(&mut self, range: Range<usize>) -> Vec<Expr> {
        let mut snippet = self.new_snippet();
        snippet.put("int x = {", range.start).code(self.tokens, range.clone()).put("} ;", range.end.saturating_sub(1));
        let list = |this: &mut Self, root: Node| {
            Some(this.exprs(root.named_child(0)?.child_by_field_name("declarator")?.child_by_field_name("value")?))
        };
        if range.is_empty() { Vec::new() } else { self.parse(snippet, list).unwrap_or_default() }
    }

    fn note(&mut self, kind: FlawKind, span: Span) {
        if self.flaw.as_ref().is_none_or(|flaw| flaw.kind == FlawKind::Syntax && kind != FlawKind::Syntax) {
            self.flaw = Some(Flaw { span, kind });
        }
    }

    /// Runs `lower` one level deeper, unless that is past the limit.
    fn nested<T: Default>(&mut self, node: Node, lower: impl FnOnce(&mut Self) -> T) -> T {
        // A level of braces is two here: the block and its statement.
        if self.depth > 2 * MAX_NESTING {
            self.note(FlawKind::Nesting, self.span(node));
            return T::default();
        }
        self.depth += 1;
        let result = lower(self);
        self.depth -= 1;
        result
    }

    fn range(&self, node: Node) -> Range<usize> {
        let range = self.snippet.tokens(node.byte_range());
        let last = self.tokens.len().saturating_sub(1);
        range.start.min(last)..range.end.min(last + 1)
    }

    fn first_token(&self, node: Node) -> Token {
        self.tokens[self.range(node).start]
    }

    fn name(&self, node: Node) -> Name {
        Name::new_static(self.first_token(node).text())
    }

    fn span(&self, node: Node) -> Span {
        let range = self.range(node);
        self.output.span(range.clone(), range.start)
    }

    /// Marks `expr` as what a macro expanded to, if one gave exactly `range`.
    fn expanded(&self, range: Range<usize>, expr: Expr) -> Expr {
        let invocations = self.output.invocations_of(range).rev();
        invocations.fold(expr, |expr, found| Expr::new(found.span, ExprKind::Expansion(Box::new(expr))))
    }

    fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.declared.len();
        self.scope_depth += 1;
        let result = lower(self);
        self.scope_depth -= 1;
        for name in self.declared.drain(outer..) {
            self.meanings.entry(name).or_default().pop();
        }
        result
    }

    fn meaning(&self, name: Token) -> Option<&Meaning> {
        self.meanings.get(&name.symbol)?.last().map(|(_, meaning)| meaning)
    }

    fn define(&mut self, name: Token, meaning: Meaning) {
        self.meanings.entry(name.symbol).or_default().push((self.scope_depth, meaning));
        self.declared.push(name.symbol);
    }

    /// Two branches of an `#if` that declare one name declare one variable, of the assumed branch's type.
    fn bind(&mut self, name: Token, local: Local) -> Pattern {
        let known = self.meanings.get(&name.symbol).and_then(|all| all.last());
        if let Some(&(_, Meaning::Variable(id))) = known.filter(|(depth, _)| *depth == self.scope_depth) {
            if !name.has(Flag::Alternative) {
                self.locals[id.0 as usize] = local;
            }
            return Pattern::Bind(id);
        }
        let id = LocalId(self.locals.len() as u32);
        self.locals.push(local);
        self.define(name, Meaning::Variable(id));
        Pattern::Bind(id)
    }
}

/// `None` when the parser's work outgrows the text, as its error recovery can.
fn parse_text(text: &str) -> Option<Tree> {
    PARSER.with_borrow_mut(|parser| {
        if parser.language().is_none() {
            parser.set_language(&tree_sitter_cuda::LANGUAGE.into()).ok()?;
        }
        // The parser reports once in a hundred operations, and takes a few operations a token.
        let mut reports_left = 200 + text.len() / 8;
        let mut progress = |_: &_| {
            reports_left = reports_left.saturating_sub(1);
            if reports_left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let mut read = |at: usize, _| text.as_bytes().get(at..).unwrap_or_default();
        let tree =
            parser.parse_with_options(&mut read, None, Some(ParseOptions::new().progress_callback(&mut progress)));
        parser.reset();
        tree
    })
}

fn first_error(mut node: Node) -> Node {
    while let Some(child) = node.children(&mut node.walk()).find(Node::has_error) {
        node = child;
    }
    node
}

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

fn child_of_kind<'t>(node: Node<'t>, kind: &str) -> Option<Node<'t>> {
    children(node).into_iter().find(|child| child.kind() == kind)
}

fn fields<'t>(node: Node<'t>, name: &str) -> Vec<Node<'t>> {
    node.children_by_field_name(name, &mut node.walk()).collect()
}
