//! Source files and positions in them.

use super::Words;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

/// A file's place in [`Sources`]. It keeps its meaning while the project is in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(pub u32);

/// A range of bytes in a file's decoded text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(file: FileId, range: Range<usize>) -> Self {
        Span { file, start: range.start as u32, end: range.end as u32 }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn len(self) -> usize {
        self.end.saturating_sub(self.start) as usize
    }

    pub fn contains(self, other: Span) -> bool {
        self.file == other.file && self.start <= other.start && other.end <= self.end
    }

    /// From this span to the end of `last`, unless a macro has put that somewhere else.
    pub fn to(self, last: Span) -> Span {
        if self.file == last.file && self.start <= last.start {
            Span { end: last.end.max(self.end), ..self }
        } else {
            self
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FileKind {
    /// `.rs`
    Rust,
    /// `.cu`, or a source of another name that defines a kernel
    Cuda,
    /// `.cuh`, or a header with device code that no CUDA file includes
    CudaHeader,
    /// `.h`, `.hpp`, `.inl`, or any other file that is included
    Header,
    /// `.cpp`, `.cc`
    Cpp,
    /// `.c`
    C,
    /// A configuration file, which only a finding's location holds.
    Settings,
}

impl FileKind {
    pub fn is_cuda(self) -> bool {
        matches!(self, FileKind::Cuda | FileKind::CudaHeader)
    }
}

/// A line and a column in characters, both counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

#[derive(Debug)]
pub struct SourceFile {
    pub id: FileId,
    /// Relative to the project root.
    pub path: PathBuf,
    pub kind: FileKind,
    /// Decoded, without a byte-order mark, and with `\n` line ends.
    pub text: String,
    line_starts: OnceLock<Vec<u32>>,
    /// How many characters come before each block, so that a column in a very long line is found at once.
    block_starts: OnceLock<Vec<usize>>,
    words: OnceLock<Words>,
    gpu_places: OnceLock<Box<[u32]>>,
}

impl SourceFile {
    pub fn new(id: FileId, path: PathBuf, kind: FileKind, text: String) -> Self {
        SourceFile {
            id,
            path,
            kind,
            text,
            line_starts: OnceLock::new(),
            block_starts: OnceLock::new(),
            words: OnceLock::new(),
            gpu_places: OnceLock::new(),
        }
    }

    pub fn slice(&self, span: Span) -> &str {
        self.text.get(span.range()).unwrap_or_default()
    }

    pub fn line_starts(&self) -> &[u32] {
        self.line_starts.get_or_init(|| {
            let breaks = memchr::memchr_iter(b'\n', self.text.as_bytes());
            std::iter::once(0).chain(breaks.map(|at| at as u32 + 1)).collect()
        })
    }

    pub fn words(&self) -> &Words {
        self.words.get_or_init(|| Words::of(&self.text))
    }

    /// Whether the code, comments aside, has `word`: whole if it is capitalised, and else as part of a name too.
    pub fn names(&self, word: &str) -> bool {
        self.words().has(word, &self.text)
    }

    /// Whether the code at `span`, comments aside, has a word for a GPU.
    pub fn says_gpu(&self, span: Span) -> bool {
        let places = self.gpu_places.get_or_init(|| self.words().gpu_places(&self.text));
        places.get(places.partition_point(|&at| at < span.start)).is_some_and(|&at| at < span.end)
    }

    /// Where the whole word is all of one operand in brackets.
    pub fn operands_spelled(&self, word: &str) -> impl Iterator<Item = u32> {
        let is_operand = move |at: usize| {
            self.text[..at].trim_end().ends_with(['(', ','])
                && self.text[at + word.len()..].trim_start().starts_with([')', ','])
        };
        self.uses_of(word).to_vec().into_iter().filter(move |&at| is_operand(at as usize))
    }

    /// Where the code has the whole word, in order.
    pub fn uses_of(&self, word: &str) -> Arc<[u32]> {
        self.words().uses_of(word, &self.text)
    }

    pub fn line(&self, offset: u32) -> u32 {
        self.line_starts().partition_point(|&start| start <= offset) as u32
    }

    pub fn start_of_line(&self, offset: u32) -> u32 {
        self.line_starts()[self.line(offset) as usize - 1]
    }

    pub fn position(&self, offset: u32) -> Position {
        let line = self.line(offset);
        let start = self.line_starts()[line as usize - 1] as usize;
        let end = self.text.floor_char_boundary(offset as usize);
        Position { line, column: self.characters_in(start..end) as u32 + 1 }
    }

    fn characters_in(&self, range: Range<usize>) -> usize {
        const BLOCK: usize = 4096;
        let count = |bytes: &[u8]| bytes.iter().filter(|&&byte| byte & 0xc0 != 0x80).count();
        let bytes = self.text.as_bytes();
        if range.len() <= BLOCK {
            return count(&bytes[range]);
        }
        let totals = || {
            bytes.chunks(BLOCK).scan(0, |total, block| {
                *total += count(block);
                Some(*total)
            })
        };
        let starts = self.block_starts.get_or_init(|| std::iter::once(0).chain(totals()).collect());
        let before = |at: usize| starts[at / BLOCK] + count(&bytes[at - at % BLOCK..at]);
        before(range.end) - before(range.start)
    }

    /// The path from the root with forward slashes, as messages spell it.
    pub fn display_path(&self) -> String {
        self.path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
    }
}

/// Every file that was read. An edited file is a new `Arc`, which is how caches notice.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    files: Vec<Option<Arc<SourceFile>>>,
}

impl Sources {
    pub fn insert(&mut self, file: Arc<SourceFile>) {
        let index = file.id.0 as usize;
        if self.files.len() <= index {
            self.files.resize(index + 1, None);
        }
        self.files[index] = Some(file);
    }

    pub fn get(&self, id: FileId) -> Option<&Arc<SourceFile>> {
        self.files.get(id.0 as usize)?.as_ref()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<SourceFile>> {
        self.files.iter().flatten()
    }

    pub fn text(&self, span: Span) -> &str {
        self.get(span.file).map_or("", |file| file.slice(span))
    }

    /// `path:line`, for the sentence of a finding that names its other end.
    pub fn locate(&self, span: Span) -> String {
        self.get(span.file).map(|file| format!("{}:{}", file.display_path(), file.line(span.start))).unwrap_or_default()
    }

    /// The part of a branch or a loop that comes before its body, for a finding to point at.
    pub fn head(&self, whole: Span, condition: Option<Span>) -> Span {
        let text = self.text(whole);
        let end = match condition.filter(|&condition| whole.contains(condition)) {
            Some(condition) => {
                condition.end + u32::from(self.text(Span { start: condition.end, ..whole }).starts_with(')'))
            }
            None => whole.start + text[..text.find(['{', '\n']).unwrap_or(text.len())].trim_end().len() as u32,
        };
        Span { end, ..whole }
    }

    /// The code at `span` on one line, shortened to fit in a sentence.
    pub fn excerpt(&self, span: Span) -> String {
        const MOST: usize = 60;
        let words: Vec<_> = self.text(span).split_whitespace().take(MOST).collect();
        let line = words.join(" ").replace(" .", ".").replace("( ", "(").replace(", )", ")");
        match line.char_indices().nth(MOST) {
            Some((cut, _)) => format!("{}…", &line[..cut]),
            None => line,
        }
    }
}

/// How many bytes two texts share at their start, and how many of the others at their end.
pub fn common_ends(one: &str, other: &str) -> (usize, usize) {
    let is_same = |(ours, theirs): &(&u8, &u8)| ours == theirs;
    let (one, other) = (one.as_bytes(), other.as_bytes());
    let head = one.iter().zip(other).take_while(is_same).count();
    (head, one[head..].iter().rev().zip(other[head..].iter().rev()).take_while(is_same).count())
}

/// Takes `.` and `..` out of a path without asking the file system.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if tidy.file_name().is_some() => drop(tidy.pop()),
            _ => tidy.push(part),
        }
    }
    tidy
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_characters_in_a_line_of_any_length() {
        let text = format!("é\n{}", "a€".repeat(4096));
        let file = SourceFile::new(FileId(0), "a.cu".into(), FileKind::Cuda, text);
        for pairs in [0, 1, 1023, 1024, 1025, 4096] {
            let Position { line, column } = file.position(3 + 4 * pairs);
            assert_eq!((line, column), (2, 2 * pairs + 1));
        }
    }
}
