//! The lines that a merge leaves around a conflict.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ConflictMarker {
    Start,
    /// Before the common ancestor's lines, or the other side's.
    Divider,
    End,
}

impl ConflictMarker {
    /// `text` begins at the start of a line.
    #[inline]
    pub fn starting(text: &[u8]) -> Option<ConflictMarker> {
        let (signs, rest) = text.split_first_chunk()?;
        let marker = match signs {
            b"<<<<<<<" => ConflictMarker::Start,
            b"|||||||" | b"=======" => ConflictMarker::Divider,
            b">>>>>>>" => ConflictMarker::End,
            _ => return None,
        };
        rest.first().is_none_or(u8::is_ascii_whitespace).then_some(marker)
    }

    /// A quick test of a whole file. False means that no conflict starts in it.
    pub fn may_be_in(text: &str) -> bool {
        memchr::memmem::find(text.as_bytes(), b"<<<<<<<").is_some()
    }
}
