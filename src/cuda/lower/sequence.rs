//! Runs of statements, grouped as the preprocessor produced them.

use super::Lowerer;
use super::statement::block;
use crate::cuda::preprocess::Branch;
use crate::cuda::token::Tokens;
use crate::model::{Expr, ExprKind};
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
                    Some(earlier) => add_branch(earlier, body, branch),
                    None => lowered.push(decided(body, branch)),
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
            let statements = nodes[at..at + count].iter().flat_map(|&node| self.statements(node)).collect();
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
}

/// A branch of an undecided `#if` is an `if` that is decided at compile time.
fn decided(body: Expr, branch: &Branch) -> Expr {
    let condition = Box::new(Expr::new(branch.group, ExprKind::default()));
    Expr::new(body.span, ExprKind::If { condition, then: Box::new(body), otherwise: None, compile_time: true })
}

/// Makes `body` the `else` of the earlier branches.
fn add_branch(earlier: &mut Expr, body: Expr, branch: &Branch) {
    if matches!(earlier.kind, ExprKind::If { otherwise: Some(_), .. }) {
        *earlier = decided(std::mem::take(earlier), branch);
    }
    if let ExprKind::If { otherwise, .. } = &mut earlier.kind {
        *otherwise = Some(Box::new(body));
    }
}
