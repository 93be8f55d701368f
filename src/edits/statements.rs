//! New statements, laid out like their neighbours.

use super::Editor;
use crate::model::*;

impl Editor<'_> {
    /// Puts `statement` into `block`, before the one at `index` or else last.
    pub fn insert(&self, block: &Expr, index: usize, statement: &str) -> Option<Edit> {
        let all: Vec<_> = statements_of(block).collect();
        let (previous, next) = (index.checked_sub(1).and_then(|index| all.get(index)), all.get(index));
        let written = self.sources.text(block.span);
        let inside = written.strip_prefix("unsafe").unwrap_or(written).trim_start().strip_prefix('{')?;
        let start = match previous {
            Some(previous) => self.end_of(previous, block)?,
            None => block.span.end - inside.len() as u32,
        };
        let end = next.map_or(block.span.end - 1, |next| next.span.start);
        let gap = Some(Span { start, end, ..block.span }).filter(|gap| start <= end && block.span.contains(*gap))?;

        // What stands between two statements, such as a comment, an attribute or a pragma, belongs to the second.
        let between = self.sources.text(gap);
        let is_directive =
            |line: &str| line.starts_with('#') && !line.starts_with("#[") && !line.starts_with("#pragma");
        if between.lines().map(str::trim_start).any(is_directive) {
            return None;
        }
        let ends_line = |(rest, _): &(&str, &str)| {
            (rest.trim().is_empty() || rest.trim_start().starts_with("//")) && !rest.ends_with('\\')
        };
        let Some((rest, below)) = between.split_once('\n').filter(ends_line) else {
            return Some(Edit::insert(gap.file, start, format!(" {statement}")));
        };
        let (neighbour, _) = self.line_around(next.or(previous)?.span);
        let indent = &neighbour[..neighbour.len() - neighbour.trim_start().len()];
        let blank_lines =
            if next.is_some() && below.trim().is_empty() { below.rfind('\n').map_or(0, |at| at + 1) } else { 0 };
        Some(Edit::insert(gap.file, start + (rest.len() + 1 + blank_lines) as u32, format!("{indent}{statement}\n")))
    }

    /// Prints `lines` where the function that holds `span` does so before that, or else first in its file's `main`.
    pub fn print_ahead_of(&self, span: Span, lines: &[String]) -> Option<Vec<Edit>> {
        let project = self.analysis.project;
        let around = self.item_around(span)?;
        let function =
            match (project.item(around).function(), self.analysis.resolver.index.named_in("main", around.unit)) {
                (Some(_), _) => around,
                (None, &[main]) => main,
                (None, _) => return None,
            };
        let braces = project.item(function).function()?.braces?;
        let block = self.tree(function)?.at(braces)?;
        let index = statements_of(block).position(|statement| statement.span.contains(span)).unwrap_or(0);
        lines.iter().map(|line| self.insert(block, index, &format!("{};", printing(line)))).collect()
    }

    /// Makes the `println!` or `eprintln!` at `call`, which has one plain string that ends in `subject`, print `line`.
    pub fn reprint(&self, call: Span, subject: &str, line: &str) -> Option<Edit> {
        let expr = self.tree(self.item_around(call)?)?.at(call)?;
        let ExprKind::Macro { name, .. } = &expr.kind else { return None };
        let (_, string) = self.sources.text(call).strip_suffix(&format!("={subject}\")"))?.split_once("(\"")?;
        (name.ends_with("println") && !string.contains(['{', '\\', '\n', '=']))
            .then(|| Edit::replace(call, printing(line)))
    }

    /// Puts an attribute on the item whose name is at `name`.
    pub fn add_attribute(&self, name: Span, attribute: &str) -> Option<Edit> {
        let (before, _) = self.line_around(name);
        let header = before.trim_start();
        let indent = &before[..before.len() - header.len()];
        let is_plain = header.trim_end().ends_with("struct") && !header.contains(['{', '}', ';', '!', '/', '$']);
        is_plain.then(|| Edit::insert(name.file, name.start - before.len() as u32, format!("{indent}{attribute}\n")))
    }

    /// The offset after a statement's `;` or `}`.
    fn end_of(&self, statement: &Expr, block: &Expr) -> Option<u32> {
        let rest = self.sources.text(Span { start: statement.span.end, ..block.span });
        match rest.trim_start_matches([')', ' ', '\t', '\n']).strip_prefix(';') {
            _ if !block.span.contains(statement.span) => None,
            Some(after) => Some(block.span.end - after.len() as u32),
            None => self.sources.text(statement.span).ends_with([';', '}']).then_some(statement.span.end),
        }
    }
}

/// Those of a block, its value included.
pub(super) fn statements_of(block: &Expr) -> impl Iterator<Item = &Expr> {
    let parts = if let ExprKind::Block { statements, tail } = &block.kind { Some((statements, tail)) } else { None };
    parts.into_iter().flat_map(|(statements, tail)| statements.iter().chain(tail.as_deref()))
}

fn printing(line: &str) -> String {
    format!("println!({:?})", line.replace('{', "{{").replace('}', "}}"))
}
