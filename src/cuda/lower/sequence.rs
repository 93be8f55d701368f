//! Runs of statements, grouped as the preprocessor produced them.

use super::statement::block;
use super::{Lowerer, children};
use crate::cuda::preprocess::Branch;
use crate::cuda::token::Tokens;
use crate::model::{Expr, ExprKind, Span};
use std::ops::Range;
use tree_sitter::Node;

impl Lowerer<'_> {
    pub(super) fn sequence(&mut self, nodes: &[Node]) -> Vec<Expr> {
        let ranges: Vec<_> = nodes.iter().map(|&node| self.declaration_range(node)).collect();
        let whole = ranges.first().zip(ranges.last()).map_or(0..0, |(first, last)| first.start..last.end);
        self.run(nodes, &ranges, self.output.branches_from(whole))
    }

    /// `branches` are those that may still begin at one of the nodes.
    fn run(&mut self, nodes: &[Node], ranges: &[Range<usize>], mut branches: &[Branch]) -> Vec<Expr> {
        let (mut lowered, mut at) = (Vec::new(), 0);
        let mut open_group = None;
        while let Some(range) = ranges.get(at) {
            branches = &branches[branches.partition_point(|branch| branch.tokens.start < range.start)..];
            let count_to =
                |end: usize| ranges[at..].binary_search_by_key(&end, |range| range.end).ok().map(|last| last + 1);
            let branch = branches.first().filter(|branch| branch.tokens.start == range.start);
            if let Some((branch, count)) = branch.and_then(|branch| Some((branch, count_to(branch.tokens.end)?))) {
                let inner = |this: &mut Self| this.run(&nodes[at..at + count], &ranges[at..at + count], &branches[1..]);
                let span = self.output.span(branch.tokens.clone(), range.start);
                let body = block(span, self.nested(nodes[at], inner));
                let continues = open_group.replace(branch.group) == Some(branch.group);
                match lowered.last_mut().filter(|_| continues) {
                    Some(earlier) => add_branch(earlier, body, branch.group),
                    None => lowered.push(decided(body, branch.group)),
                }
                at += count;
                continue;
            }
            open_group = None;
            // The statements of one invocation, which may leave the last semicolon to its user.
            let several = self.output.invocations_at(range.start).iter().find_map(|invocation| {
                let end = invocation.tokens.end;
                let count = count_to(end).or_else(|| count_to(end + 1).filter(|_| self.tokens.mark(end) == b';'))?;
                (count > 1).then_some((invocation, count))
            });
            let count = several.map_or(1, |(_, count)| count);
            let statements = nodes[at..at + count].iter().flat_map(|&node| self.with_variants(node)).collect();
            match several {
                Some((invocation, _)) => {
                    let body = block(self.output.span(invocation.tokens.clone(), range.start), statements);
                    lowered.push(self.expanded(invocation.tokens.clone(), body));
                }
                None => lowered.extend(statements),
            }
            at += count;
        }
        lowered
    }

    /// A statement, or else its variants that no statement inside it has taken.
    fn with_variants(&mut self, node: Node) -> Vec<Expr> {
        let mut lowered = self.statements(node);
        for variant in self.output.variants_from(self.declaration_range(node)) {
            if self.variants_taken.insert(variant.tokens.start) {
                let (span, flaw) = (self.span(node), self.flaw.take());
                let other = self.block_at(variant.tokens.clone());
                self.flaw = flaw;
                let mut either = decided(block(span, lowered), span);
                add_branch(&mut either, other, span);
                lowered = vec![either];
            }
        }
        lowered
    }

    /// The statements of `range`, in the current scope.
    pub(super) fn block_at(&mut self, range: Range<usize>) -> Expr {
        let mut snippet = self.new_snippet();
        let is_braced = self.tokens.mark(range.start) == b'{';
        snippet
            .put(if is_braced { "void f ( )" } else { "void f ( ) {" }, range.start)
            .code(self.tokens, range.clone());
        snippet.put(if is_braced { "" } else { "}" }, range.end.saturating_sub(1));
        let statements = self.parse(snippet, |this, root| {
            let function = root.named_child(0).filter(|_| root.named_child_count() == 1);
            Some(this.sequence(&children(function.and_then(|only| only.child_by_field_name("body")).unwrap_or(root))))
        });
        block(self.output.span(range.clone(), range.start), statements.unwrap_or_default())
    }
}

/// A branch of an undecided `#if` is an `if` that is decided at compile time.
fn decided(body: Expr, test: Span) -> Expr {
    let condition = Box::new(Expr::new(test, ExprKind::default()));
    Expr::new(body.span, ExprKind::If { condition, then: Box::new(body), otherwise: None, compile_time: true })
}

/// Makes `body` the `else` of the earlier branches.
fn add_branch(earlier: &mut Expr, body: Expr, test: Span) {
    if matches!(earlier.kind, ExprKind::If { otherwise: Some(_), .. }) {
        *earlier = decided(std::mem::take(earlier), test);
    }
    if let ExprKind::If { otherwise, .. } = &mut earlier.kind {
        *otherwise = Some(Box::new(body));
    }
}
