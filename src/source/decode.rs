//! Bytes, as any editor saves them, to text with `\n` line ends.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// How much of a file is looked at to tell what it is. Git looks at as much.
const SAMPLE: usize = 8000;

/// `None` for a binary file.
pub fn decode(bytes: Vec<u8>) -> Option<String> {
    let mut text = match (utf_32(&bytes), Encoding::for_bom(&bytes).or_else(|| unmarked_utf_16(&bytes))) {
        (Some(text), _) => text,
        (None, Some((encoding, mark))) if encoding != UTF_8 => {
            encoding.decode_without_bom_handling(&bytes[mark..]).0.into_owned()
        }
        _ => String::from_utf8(bytes).unwrap_or_else(|error| mixed_latin_1(error.as_bytes())),
    };
    // Padding, and the end-of-file mark of DOS.
    let content = text.trim_end_matches(['\0', '\x1a']).len();
    if memchr::memchr(0, &text.as_bytes()[..content.max(1).min(text.len()).min(SAMPLE)]).is_some() {
        return None;
    }
    text.truncate(content);
    Some(normalise(text))
}

/// Drops byte-order marks and makes every line end in `\n`.
fn normalise(mut text: String) -> String {
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    if memchr::memchr(b'\r', text.as_bytes()).is_none() {
        return text;
    }
    // A file that was converted twice has `\r\r\n`.
    text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n")
}

/// Source code is mostly ASCII, so in UTF-16 every other byte is zero.
fn unmarked_utf_16(bytes: &[u8]) -> Option<(&'static Encoding, usize)> {
    let sample = &bytes[..bytes.len().min(SAMPLE)];
    memchr::memchr(0, sample)?;
    let mostly_ascii = |high: usize| {
        let ascii = sample.chunks_exact(2).filter(|unit| unit[high] == 0 && unit[1 - high] != 0);
        ascii.count() * 4 > sample.len()
    };
    [(1, UTF_16LE), (0, UTF_16BE)].into_iter().find(|(high, _)| mostly_ascii(*high)).map(|(_, encoding)| (encoding, 0))
}

fn utf_32(bytes: &[u8]) -> Option<String> {
    let (units, _) = bytes.as_chunks::<4>();
    let read = match units.first()? {
        [0xff, 0xfe, 0, 0] => u32::from_le_bytes,
        [0, 0, 0xfe, 0xff] => u32::from_be_bytes,
        _ => return None,
    };
    units.iter().map(|unit| char::from_u32(read(*unit))).collect()
}

/// Keeps what is valid UTF-8, since an old comment often sits in a newer file.
fn mixed_latin_1(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.push_str(&WINDOWS_1252.decode_without_bom_handling(chunk.invalid()).0);
    }
    text
}
