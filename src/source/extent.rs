//! Which statement or item a comment speaks for, from tokens alone and in either language.

use crate::model::{Comment, Span};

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

/// The statement that `comment` trails, or else the one below it. `tokens` hold no comments.
pub fn cover(text: &str, tokens: &[(Shape, Span)], comment: Span) -> Comment {
    let next = tokens.partition_point(|(_, span)| span.start < comment.start);
    let before = text.get(..comment.start as usize).unwrap_or_default();
    let line_start = before.rfind('\n').map_or(0, |at| at as u32 + 1);
    let first_on_line = tokens.partition_point(|(_, span)| span.end <= line_start);
    // A trailing comment speaks for all that its line has a part of.
    let (from, to) = if first_on_line < next { (first_on_line, next - 1) } else { (next, next) };
    let start = statement_start(tokens, to);
    let first = statement_start(tokens, from).min(start);
    let last = statement_end(tokens, start).max(to);
    let covers = match (tokens.get(first), tokens.get(last)) {
        (Some((_, first)), Some((_, last))) => first.to(*last),
        _ => comment,
    };
    Comment { span: comment, covers }
}

/// Arguments belong to the statement of their call, but a field or a match arm stands alone.
fn statement_start(tokens: &[(Shape, Span)], at: usize) -> usize {
    let Some((own, _)) = tokens.get(at) else { return at };
    let mut depth = usize::from(matches!(own, Shape::Close | Shape::CloseBrace));
    let mut after_comma = None;
    for index in (0..at).rev() {
        let goes_on =
            matches!(tokens[index + 1].0, Shape::Continuation | Shape::Semicolon | Shape::Comma | Shape::Close);
        match tokens[index].0 {
            Shape::CloseBrace if depth == 0 && !goes_on => return after_comma.unwrap_or(index + 1),
            Shape::Close | Shape::CloseBrace => depth += 1,
            Shape::OpenBrace | Shape::Semicolon if depth == 0 => return after_comma.unwrap_or(index + 1),
            Shape::Comma if depth == 0 => after_comma = after_comma.or(Some(index + 1)),
            Shape::Open if depth == 0 => after_comma = None,
            Shape::Open | Shape::OpenBrace => depth -= 1,
            _ => {}
        }
    }
    after_comma.unwrap_or(0)
}

fn statement_end(tokens: &[(Shape, Span)], start: usize) -> usize {
    let mut depth = 0usize;
    // A comma ends an element, a field or a match arm, but not `template <class A, class B>` or `int a, b;`.
    let mut first_comma = None;
    for (index, (shape, _)) in tokens.iter().enumerate().skip(start) {
        let goes_on = matches!(tokens.get(index + 1), Some((Shape::Continuation, _)));
        match shape {
            Shape::Open | Shape::OpenBrace => depth += 1,
            Shape::Close | Shape::CloseBrace if depth == 0 => {
                return first_comma.unwrap_or(index.saturating_sub(1).max(start));
            }
            Shape::CloseBrace if depth == 1 && !goes_on => return index,
            Shape::Close | Shape::CloseBrace => depth -= 1,
            Shape::Semicolon if depth == 0 && !goes_on => return index,
            Shape::Comma if depth == 0 => first_comma = first_comma.or(Some(index)),
            Shape::Arrow if depth == 0 && first_comma.is_some() => return first_comma.unwrap_or(index),
            _ => {}
        }
    }
    tokens.len().saturating_sub(1)
}
