//! A file as it is stored, for changing some of its text and no other byte.

use super::decode::{Storage, decode};
use std::io;
use std::ops::Range;
use std::path::Path;

/// What decoding takes for one line end, longest first.
const LINE_ENDS: [&str; 4] = ["\r\r\n", "\r\n", "\n", "\r"];

/// How the first line of the file ends.
pub fn line_end(path: &Path) -> &'static str {
    let bytes = bytes(path).unwrap_or_default();
    let storage = Storage::of(&bytes);
    let ends = LINE_ENDS.map(|end| (end, storage.encode(end)));
    let mut units = (0..bytes.len()).step_by(storage.encode("\n").len());
    units.find_map(|at| ends.iter().find(|(_, stored)| bytes[at..].starts_with(stored))).map_or("\n", |(end, _)| end)
}

/// The stored bytes before and after `edits`, which are in order and apart, and count in the decoded `text`.
pub fn edited(path: &Path, text: &str, edits: &[(Range<usize>, &str)]) -> io::Result<[Vec<u8>; 2]> {
    let before = bytes(path)?;
    if decode(before.clone()).as_deref() != Some(text) {
        return Err(io::Error::other("it is not the same on disk as the text that was audited"));
    }
    let storage = Storage::of(&before);
    let (mark, ends) = (storage.encode("\u{feff}"), LINE_ENDS.map(|end| storage.encode(end)));
    let skip = |stored: usize, character: char| {
        let rest = before.get(stored..).unwrap_or_default();
        let length = match (character, storage) {
            ('\n', _) => ends.iter().find(|end| rest.starts_with(end)).map_or(0, Vec::len),
            (_, Storage::Bytes) if rest.starts_with(character.encode_utf8(&mut [0; 4]).as_bytes()) => {
                character.len_utf8()
            }
            (_, Storage::Bytes) => 1,
            (_, Storage::Utf16(_)) => 2 * character.len_utf16(),
            (_, Storage::Utf32(_)) => 4,
        };
        before.len().min(stored + length)
    };
    let marks = before.chunks(mark.len()).take_while(|unit| *unit == mark).count();
    let (mut after, mut copied, mut stored, mut decoded) = (Vec::new(), 0, marks * mark.len(), 0);
    for (range, new) in edits {
        let start = text[decoded..range.start].chars().fold(stored, skip);
        (stored, decoded) = (text[range.clone()].chars().fold(start, skip), range.end);
        after.extend([&before[copied..start], &storage.encode(new)].concat());
        copied = stored;
    }
    after.extend(&before[copied..]);
    Ok([before, after])
}

fn bytes(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a FIFO would wait for a writer.
    if path.metadata()?.is_file() { std::fs::read(path) } else { Err(io::Error::other("it is not a regular file")) }
}
