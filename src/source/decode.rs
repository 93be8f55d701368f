//! Bytes, as any editor saves them, to text with `\n` line ends.

use encoding_rs::{UTF_16BE, UTF_16LE, WINDOWS_1252};

/// How much of a file is looked at to tell what it is. Git looks at as much.
const SAMPLE: usize = 8000;

/// How a file's characters are stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    /// UTF-8, with Latin-1 for the bytes that are not.
    Bytes,
    Utf16(ByteOrder),
    Utf32(ByteOrder),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ByteOrder {
    Little,
    Big,
}

impl Storage {
    pub fn of(bytes: &[u8]) -> Storage {
        match bytes {
            [0xff, 0xfe, 0, 0, ..] => Storage::Utf32(ByteOrder::Little),
            [0, 0, 0xfe, 0xff, ..] => Storage::Utf32(ByteOrder::Big),
            [0xff, 0xfe, ..] => Storage::Utf16(ByteOrder::Little),
            [0xfe, 0xff, ..] => Storage::Utf16(ByteOrder::Big),
            [0xef, 0xbb, 0xbf, ..] => Storage::Bytes,
            _ => unmarked_utf_16(bytes).map_or(Storage::Bytes, Storage::Utf16),
        }
    }

    pub fn encode(self, text: &str) -> Vec<u8> {
        match self {
            Storage::Bytes => text.into(),
            Storage::Utf16(ByteOrder::Little) => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Storage::Utf16(ByteOrder::Big) => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            Storage::Utf32(ByteOrder::Little) => text.chars().map(u32::from).flat_map(u32::to_le_bytes).collect(),
            Storage::Utf32(ByteOrder::Big) => text.chars().map(u32::from).flat_map(u32::to_be_bytes).collect(),
        }
    }
}

/// `None` for a binary file.
pub fn decode(bytes: Vec<u8>) -> Option<String> {
    let mut text = match Storage::of(&bytes) {
        Storage::Bytes => String::from_utf8(bytes).unwrap_or_else(|error| mixed_latin_1(error.as_bytes())),
        Storage::Utf16(ByteOrder::Little) => UTF_16LE.decode_without_bom_handling(&bytes).0.into_owned(),
        Storage::Utf16(ByteOrder::Big) => UTF_16BE.decode_without_bom_handling(&bytes).0.into_owned(),
        Storage::Utf32(ByteOrder::Little) => utf_32(&bytes, u32::from_le_bytes)?,
        Storage::Utf32(ByteOrder::Big) => utf_32(&bytes, u32::from_be_bytes)?,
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
fn unmarked_utf_16(bytes: &[u8]) -> Option<ByteOrder> {
    let sample = &bytes[..bytes.len().min(SAMPLE)];
    memchr::memchr(0, sample)?;
    let mostly_ascii = |high: usize| {
        let ascii = sample.chunks_exact(2).filter(|unit| unit[high] == 0 && unit[1 - high] != 0);
        ascii.count() * 4 > sample.len()
    };
    [(1, ByteOrder::Little), (0, ByteOrder::Big)]
        .into_iter()
        .find(|(high, _)| mostly_ascii(*high))
        .map(|(_, order)| order)
}

fn utf_32(bytes: &[u8], read: fn([u8; 4]) -> u32) -> Option<String> {
    bytes.as_chunks().0.iter().map(|unit| char::from_u32(read(*unit))).collect()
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
