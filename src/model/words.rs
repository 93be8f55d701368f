//! Words: those that a file's code has, those that a name is made of, patterns of names, and plurals.

use super::SourceFile;
use rustc_hash::FxHashMap;
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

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

/// The runs of letters in a name, parted at underscores, digits and capitals: `is`, `Stream`, `Capturing`.
pub fn words_in(name: &str) -> impl Iterator<Item = &[u8]> {
    let runs = name.as_bytes().chunk_by(|before, after| {
        let starts_word = before.is_ascii_lowercase() && after.is_ascii_uppercase();
        before.is_ascii_alphabetic() && after.is_ascii_alphabetic() && !starts_word
    });
    runs.filter(|run| run[0].is_ascii_alphabetic())
}

/// Whether one of the `wanted` words, which spaces part, is a whole word of `name`, in any case.
pub fn has_any_of(name: &str, wanted: &str) -> bool {
    words_in(name).any(|word| wanted.split_ascii_whitespace().any(|one| one.as_bytes().eq_ignore_ascii_case(word)))
}

const GPU_WORDS: [&str; 8] = ["cuda", "Cuda", "CUDA", "gpu", "Gpu", "GPU", "nvidia", "NVIDIA"];

/// Whether a name or a string has a word for a GPU in it, other than WebGPU's.
pub fn says_gpu(text: &str) -> bool {
    GPU_WORDS.iter().any(|word| text.match_indices(word).any(|(at, _)| !is_web(&text[..at])))
}

fn is_web(before: &str) -> bool {
    before.ends_with(['w', 'W']) || before.ends_with("Web")
}

/// The hash of a word that a file is asked about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Word(u64);

impl Word {
    pub fn of(word: impl AsRef<[u8]>) -> Word {
        Word(rustc_hash::FxBuildHasher.hash_one(word.as_ref()))
    }
}

/// An index of one file's code, in which comments do not count.
#[derive(Debug)]
pub struct Words {
    comments: Box<[Range<u32>]>,
    /// Its capitalised words, sorted. These name types, which are asked about too often to search for.
    capitalised: Box<[Word]>,
    /// The answers for other words, which may be asked about once for each call in the file.
    searched: Mutex<FxHashMap<Box<str>, bool>>,
    /// The answers of [`Self::uses_of`].
    located: Mutex<FxHashMap<Box<str>, Arc<[u32]>>>,
    /// It names a GPU library, or one of its types.
    pub name_gpu: bool,
    /// A line of it has both `extern` and `__shared__`.
    pub declare_dynamic_shared: bool,
}

impl Words {
    pub fn of(text: &str) -> Self {
        let (bytes, comments) = (text.as_bytes(), comments_in(text.as_bytes()));
        let (mut start, mut hashes) = (0, rustc_hash::FxHashSet::default());
        for comment in comments.iter().chain([&(bytes.len() as u32..bytes.len() as u32)]) {
            let (code, mut at) = (&bytes[start..comment.start as usize], 0);
            while let Some(first) = next_capital(code, at) {
                at = first + code[first..].iter().take_while(|&&byte| is_in_name(byte)).count();
                if !code[..first].last().is_some_and(|&before| is_in_name(before)) {
                    hashes.insert(Word::of(&code[first..at]));
                }
            }
            start = comment.end as usize;
        }
        let mut hashes: Vec<_> = hashes.into_iter().collect();
        hashes.sort_unstable();
        let words = Words {
            comments: comments.into(),
            capitalised: hashes.into(),
            searched: Mutex::default(),
            located: Mutex::default(),
            name_gpu: false,
            declare_dynamic_shared: false,
        };
        let name_gpu = ["cuda", "Cuda", "cust", "cutile", "CUstream"]
            .iter()
            .any(|part| words.places_of(part, text).next().is_some());
        let is_extern = |at: usize| {
            text[..at]
                .rsplit(['\n', ';', '{'])
                .next()
                .into_iter()
                .chain(text[at..].split(['\n', ';']).next())
                .any(|part| part.contains("extern"))
        };
        let declare_dynamic_shared = words.places_of("__shared__", text).any(is_extern);
        Words { name_gpu, declare_dynamic_shared, ..words }
    }

    /// Whether the index answers for `word` without the text.
    pub fn is_indexed(word: &str) -> bool {
        word.starts_with(|first: char| first.is_ascii_uppercase()) && word.bytes().all(is_in_name)
    }

    /// The words for which [`Self::has`] has answered, or would, otherwise than it does for `later`.
    pub fn changed_in(&self, later: &SourceFile) -> Vec<Word> {
        let lacked = |one: &Words, other: &Words| {
            Vec::from_iter(
                one.capitalised.iter().copied().filter(|word| other.capitalised.binary_search(word).is_err()),
            )
        };
        let searched = self.searched.lock().unwrap_or_else(PoisonError::into_inner);
        let answered =
            searched.iter().filter(|&(word, &has)| later.names(word) != has).map(|(word, _)| Word::of(&**word));
        answered.chain(lacked(self, later.words())).chain(lacked(later.words(), self)).collect()
    }

    /// The words whose uses have been asked for.
    pub fn located(&self) -> Vec<Box<str>> {
        self.located.lock().unwrap_or_else(PoisonError::into_inner).keys().cloned().collect()
    }

    pub fn is_in_comment(&self, offset: u32) -> bool {
        let next = self.comments.partition_point(|comment| comment.end <= offset);
        self.comments.get(next).is_some_and(|comment| comment.start <= offset)
    }

    pub(super) fn has(&self, word: &str, text: &str) -> bool {
        if Words::is_indexed(word) {
            return self.capitalised.binary_search(&Word::of(word)).is_ok();
        }
        let mut searched = self.searched.lock().unwrap_or_else(PoisonError::into_inner);
        let known = searched.get(word).copied();
        known.unwrap_or_else(|| *searched.entry(word.into()).or_insert(self.places_of(word, text).next().is_some()))
    }

    /// Where the code has a word for a GPU, in order. WebGPU's are left out.
    pub(super) fn gpu_places(&self, text: &str) -> Box<[u32]> {
        let mut places: Vec<_> = GPU_WORDS
            .iter()
            .flat_map(|word| self.places_of(word, text))
            .filter(|&at| !is_web(&text[..at]))
            .map(|at| at as u32)
            .collect();
        places.sort_unstable();
        places.into()
    }

    /// Where `word` stands whole, in order.
    pub(super) fn uses_of(&self, word: &str, text: &str) -> Arc<[u32]> {
        let is_edge =
            |at: Option<usize>| at.and_then(|at| text.as_bytes().get(at)).is_none_or(|&byte| !is_in_name(byte));
        let is_whole = |&at: &usize| is_edge(at.checked_sub(1)) && is_edge(Some(at + word.len()));
        let search = || self.places_of(word, text).filter(is_whole).map(|at| at as u32).collect();
        let mut located = self.located.lock().unwrap_or_else(PoisonError::into_inner);
        let known = located.get(word).cloned();
        known.unwrap_or_else(|| located.entry(word.into()).or_insert_with(search).clone())
    }

    fn places_of(&self, part: &str, text: &str) -> impl Iterator<Item = usize> {
        memchr::memmem::find_iter(text.as_bytes(), part.as_bytes()).filter(|&at| !self.is_in_comment(at as u32))
    }
}

/// Slashes after an odd number of quotes on their line are taken to be in a string.
fn comments_in(bytes: &[u8]) -> Vec<Range<u32>> {
    let (mut found, mut counted, mut is_quoted) = (Vec::new(), 0, false);
    for start in memchr::memchr_iter(b'/', bytes) {
        if start < counted || !matches!(bytes.get(start + 1), Some(b'/' | b'*')) {
            continue;
        }
        let line = memchr::memrchr(b'\n', &bytes[counted..start]).map(|at| counted + at);
        let is_quote = |&at: &usize| bytes[at] == b'"' && !matches!(bytes[..at].last(), Some(b'\\' | b'\''));
        is_quoted =
            (is_quoted && line.is_none()) != ((line.unwrap_or(counted)..start).filter(is_quote).count() % 2 == 1);
        counted = start;
        if !is_quoted {
            let (rest, is_line) = (&bytes[start + 2..], bytes[start + 1] == b'/');
            let length =
                if is_line { memchr::memchr(b'\n', rest) } else { memchr::memmem::find(rest, b"*/").map(|at| at + 2) };
            counted = start + 2 + length.unwrap_or(rest.len());
            found.push(start as u32..counted as u32);
        }
    }
    found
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_of_a_longer_name_is_no_word() {
        let text = "use gpu::{CudaStorage, my_Buffer};                     let größe: Dim = Größe::new(); Last";
        let words = Words::of(text);
        for word in ["CudaStorage", "Dim", "Größe", "Last"] {
            assert!(words.has(word, text) && words.uses_of(word, text).len() == 1, "{word}");
        }
        for part in ["Cuda", "Storage", "Buffer", "Gr"] {
            assert!(!words.has(part, text) && words.uses_of(part, text).is_empty(), "{part}");
        }
    }

    #[test]
    fn comments_are_no_code() {
        let text = "let a = \"http://Host/*\"; First /* Hidden cuda */ Second // \"Hidden\" cudarc\nThird";
        let words = Words::of(text);
        assert!(["Host", "First", "Second", "Third"].iter().all(|word| words.has(word, text)));
        assert!(!words.has("Hidden", text) && !words.has("cudarc", text) && !words.name_gpu);
    }
}
