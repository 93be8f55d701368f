//! Words: whole ones in source text, patterns of names, and plurals.

use std::hash::BuildHasher;

/// Whether `word` stands in `text`, and not only as a part of a longer name.
pub fn has_word(text: &str, word: &str) -> bool {
    let is_letter = |letter: char| letter.is_alphanumeric() || letter == '_';
    text.match_indices(word)
        .any(|(at, _)| !text[..at].ends_with(is_letter) && !text[at + word.len()..].starts_with(is_letter))
}

/// `1 launch`, `2 launches`.
pub fn counted(count: usize, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{count} {noun}{ending}")
}

/// Whether `whole` is the `pieces` in order, with anything between each two.
pub fn fits_pieces<'p>(whole: &str, mut pieces: impl DoubleEndedIterator<Item = &'p str>) -> bool {
    let (first, last) = (pieces.next().unwrap_or_default(), pieces.next_back());
    let Some(last) = last else { return whole == first };
    let middle = whole.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    pieces.fold(middle, |rest, piece| Some(rest?.split_once(piece)?.1)).is_some()
}

/// The hashes of a text's capitalised words. These name types, which are asked about too often to search for each.
#[derive(Debug)]
pub struct Capitalised(Box<[u64]>);

impl Capitalised {
    pub fn in_text(text: &str) -> Self {
        let (bytes, mut at, mut hashes) = (text.as_bytes(), 0, rustc_hash::FxHashSet::default());
        while let Some(start) = next_capital(bytes, at) {
            at = start + bytes[start..].iter().take_while(|&&byte| is_in_name(byte)).count();
            if !bytes[..start].last().is_some_and(|&before| is_in_name(before)) {
                hashes.insert(hash(&bytes[start..at]));
            }
        }
        let mut hashes: Vec<_> = hashes.into_iter().collect();
        hashes.sort_unstable();
        Capitalised(hashes.into())
    }

    pub fn can_hold(word: &str) -> bool {
        word.starts_with(|first: char| first.is_ascii_uppercase()) && word.bytes().all(is_in_name)
    }

    pub fn has(&self, word: &str) -> bool {
        self.0.binary_search(&hash(word.as_bytes())).is_ok()
    }
}

fn next_capital(bytes: &[u8], from: usize) -> Option<usize> {
    // A test of a whole chunk, with no early exit, is compiled to vector instructions.
    let has_none = |chunk: &&[u8; 16]| !chunk.iter().fold(false, |any, byte| any | byte.is_ascii_uppercase());
    let from = from + 16 * bytes[from..].as_chunks().0.iter().take_while(has_none).count();
    Some(from + bytes[from..].iter().position(u8::is_ascii_uppercase)?)
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

fn hash(word: &[u8]) -> u64 {
    rustc_hash::FxBuildHasher.hash_one(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_of_a_longer_name_is_no_word() {
        let text = "use gpu::{CudaStorage, my_Buffer};                     let größe: Dim = Größe::new(); Last";
        let words = Capitalised::in_text(text);
        for word in ["CudaStorage", "Dim", "Größe", "Last"] {
            assert!(words.has(word) && has_word(text, word), "{word}");
        }
        for part in ["Cuda", "Storage", "Buffer", "Gr"] {
            assert!(!words.has(part) && !has_word(text, part), "{part}");
        }
    }
}
