//! Which statement or item a comment speaks for, from tokens alone and in either language.

use crate::model::{Comment, SourceFile, Span};

/// All that matters about a token here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// `(` or `[`
    Open,
    Close,
    OpenBrace,
    CloseBrace,
    Semicolon,
    Comma,
    /// `else`, `.` or `?`: after a `}`, the statement goes on.
    Continuation,
    /// `=>`
    Arrow,
    Other,
}

impl Shape {
    pub fn of(token: &str) -> Shape {
        match token {
            "(" | "[" => Shape::Open,
            ")" | "]" => Shape::Close,
            "{" => Shape::OpenBrace,
            "}" => Shape::CloseBrace,
            ";" => Shape::Semicolon,
            "," => Shape::Comma,
            "else" | "." | "?" => Shape::Continuation,
            "=>" => Shape::Arrow,
            _ => Shape::Other,
        }
    }
}

/// The statement around each token, worked out once so that many comments cost no more than one.
pub struct Statements {
    spans: Vec<Span>,
    /// For each token, the one that starts its statement.
    starts: Vec<usize>,
    /// For each token, the last of a statement that starts there.
    ends: Vec<usize>,
}

impl Statements {
    /// `tokens` hold no comments.
    pub fn new(tokens: impl Iterator<Item = (Shape, Span)>) -> Self {
        let (shapes, spans): (Vec<_>, _) = tokens.unzip();
        let partners = partners(&shapes);
        Statements { spans, starts: starts(&shapes, &partners), ends: ends(&shapes, &partners) }
    }

    /// The statement that `comment` trails, or else the one below it.
    pub fn cover(&self, comment: Span, file: &SourceFile) -> Comment {
        let next = self.spans.partition_point(|span| span.start < comment.start);
        let line_start = file.start_of_line(comment.start);
        let first_on_line = self.spans.partition_point(|span| span.end <= line_start);
        // A trailing comment speaks for all that its line has a part of.
        let (from, to) = if first_on_line < next { (first_on_line, next - 1) } else { (next, next) };
        let covers = self
            .starts
            .get(to)
            .map(|&start| self.spans[self.starts[from].min(start)].to(self.spans[self.ends[start].max(start).max(to)]));
        Comment { span: comment, covers: covers.unwrap_or(comment) }
    }
}

/// For each bracket, the other of its pair.
fn partners(shapes: &[Shape]) -> Vec<Option<usize>> {
    let (mut partners, mut open) = (vec![None; shapes.len()], Vec::new());
    for (at, shape) in shapes.iter().enumerate() {
        match shape {
            Shape::Open | Shape::OpenBrace => open.push(at),
            Shape::Close | Shape::CloseBrace if let Some(opener) = open.pop() => {
                (partners[opener], partners[at]) = (Some(at), Some(opener));
            }
            _ => {}
        }
    }
    partners
}

/// Arguments belong to the statement of their call, but a field or a match arm stands alone.
fn starts(shapes: &[Shape], partners: &[Option<usize>]) -> Vec<usize> {
    #[derive(Clone, Copy, Default)]
    struct Start {
        at: usize,
        is_outside_parentheses: bool,
    }
    let mut starts: Vec<Start> = Vec::with_capacity(shapes.len());
    for (at, shape) in shapes.iter().enumerate() {
        let here = Start { at, is_outside_parentheses: false };
        let goes_on = matches!(shape, Shape::Continuation | Shape::Semicolon | Shape::Comma);
        starts.push(match at.checked_sub(1).map(|before| (shapes[before], starts[before])) {
            _ if matches!(shape, Shape::Close | Shape::CloseBrace) => {
                partners[at].map(|opener| starts[opener]).unwrap_or_default()
            }
            None | Some((Shape::OpenBrace | Shape::Semicolon, _)) => here,
            Some((Shape::CloseBrace, _)) if !goes_on => here,
            Some((Shape::Comma, earlier)) if !earlier.is_outside_parentheses => here,
            Some((Shape::Open, earlier)) => Start { is_outside_parentheses: true, ..earlier },
            Some((_, earlier)) => earlier,
        });
    }
    starts.into_iter().map(|start| start.at).collect()
}

/// A comma ends an element, a field or a match arm, but not `template <class A, class B>` or `int a, b;`.
fn ends(shapes: &[Shape], partners: &[Option<usize>]) -> Vec<usize> {
    #[derive(Clone, Copy)]
    struct End {
        at: usize,
        is_in_list: bool,
    }
    let last = End { at: shapes.len().saturating_sub(1), is_in_list: false };
    let mut ends = vec![last; shapes.len() + 1];
    let goes_on = |at: usize| shapes.get(at + 1) == Some(&Shape::Continuation);
    for (at, shape) in shapes.iter().enumerate().rev() {
        let later = ends[at + 1];
        ends[at] = match shape {
            Shape::Open | Shape::OpenBrace => match partners[at] {
                Some(at) if shapes[at] == Shape::CloseBrace && !goes_on(at) => End { at, is_in_list: false },
                closer => closer.map_or(last, |closer| ends[closer + 1]),
            },
            Shape::Close | Shape::CloseBrace => End { at: at.saturating_sub(1), is_in_list: true },
            Shape::Semicolon if !goes_on(at) => End { at, is_in_list: false },
            Shape::Comma if later.is_in_list => End { at, ..later },
            Shape::Arrow => End { is_in_list: true, ..later },
            _ => later,
        };
    }
    ends.into_iter().map(|end| end.at).collect()
}
