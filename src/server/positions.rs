//! The protocol counts lines from 0, and columns in UTF-16 units.

use crate::model::{SourceFile, Span};
use lsp_types::{Position, Range};

pub fn range(file: &SourceFile, span: Span) -> Range {
    let position = |offset: u32| {
        let line = file.line(offset) - 1;
        let before = file.slice(Span { start: file.line_starts()[line as usize], end: offset, ..span });
        Position::new(line, before.encode_utf16().count() as u32)
    };
    Range::new(position(span.start), position(span.end))
}

/// A position past the end of its line, or of the text, means that end.
pub fn offset(text: &str, position: Position) -> usize {
    let bytes = text.as_bytes();
    let breaks = memchr::memchr2_iter(b'\n', b'\r', bytes).filter(|&at| !bytes[at..].starts_with(b"\r\n"));
    let mut starts = std::iter::once(0).chain(breaks.map(|at| at + 1));
    let start = starts.nth(position.line as usize).unwrap_or(text.len());
    let mut units = 0;
    let reached = text[start..].char_indices().find(|(_, c)| {
        units += c.len_utf16();
        units > position.character as usize || matches!(c, '\r' | '\n')
    });
    reached.map_or(text.len(), |(at, _)| start + at)
}
