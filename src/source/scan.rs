//! The names that a file's text holds of other files and of kernels. This comes before any parsing, and errs towards
//! finding too much.

use super::paths;
use crate::model::{FileKind, SourceFile};
use memchr::memmem;
use std::ops::Range;

/// The operand of each `#include`, in a C file or in a string of a Rust file, and of each `#define` that could be one.
pub fn includes(text: &str) -> impl Iterator<Item = Include<'_>> {
    let is_computed = directives(text, "include").any(|operand| operand.starts_with(is_word));
    let bodies =
        directives(text, "define").map(|line| line.trim_start_matches(is_word).trim_start_matches([' ', '\t']));
    let defined = bodies.filter_map(header_name).filter(move |name| {
        is_computed
            || paths::kind(name.path.as_ref())
                .is_some_and(|kind| matches!(kind, FileKind::Header | FileKind::CudaHeader))
    });
    directives(text, "include").filter_map(header_name).chain(defined)
}

/// The text after each directive of this name.
fn directives<'t>(text: &'t str, name: &'static str) -> impl Iterator<Item = &'t str> {
    memmem::find_iter(text.as_bytes(), name).filter_map(move |at| {
        text[..at].trim_end_matches([' ', '\t']).strip_suffix('#')?;
        let rest = text[at + name.len()..].trim_start_matches([' ', '\t', '\\']);
        Some(after_comment(rest).unwrap_or(rest))
    })
}

fn header_name(operand: &str) -> Option<Include<'_>> {
    let inner = operand.strip_prefix(['"', '<'])?;
    let path = inner[..inner.find(['"', '>', '\n'])?].trim_end_matches('\\');
    Some(Include { path, is_angled: operand.starts_with('<') })
}

fn after_comment(line: &str) -> Option<&str> {
    let rest = line.strip_prefix("/*")?;
    let end = rest.find(['*', '\n'])?;
    Some(rest[end..].strip_prefix("*/")?.trim_start())
}

pub struct Include<'t> {
    pub path: &'t str,
    pub is_angled: bool,
}

/// The name in each `mod name;`.
pub fn modules(rust: &str) -> impl Iterator<Item = &str> {
    memmem::find_iter(rust.as_bytes(), "mod ").filter_map(|at| {
        let rest = rust[at + "mod ".len()..].trim_start();
        let (name, after) = rest.split_at(rest.find(|c| !is_word(c))?);
        after.starts_with(';').then_some(name)
    })
}

/// The operand of each `include!` and `#[path]`.
pub fn rust_paths(rust: &str) -> impl Iterator<Item = &str> {
    ["include!", "#[path"].into_iter().flat_map(move |opener| {
        memmem::find_iter(rust.as_bytes(), opener).filter_map(move |at| {
            let rest = rust[at + opener.len()..].trim_start().strip_prefix(['(', '{', '='])?;
            Some(rest.trim_start().strip_prefix('"')?.split_once('"')?.0)
        })
    })
}

/// The content of each string literal, as it is written.
pub fn literals(file: &SourceFile) -> impl Iterator<Item = &str> {
    let pieces = Pieces { text: &file.text, at: 0, is_rust: file.kind == FileKind::Rust };
    pieces.filter_map(|piece| file.text.get(piece.content?))
}

/// The functions that C++ text defines, with a body, under a qualifier such as `__global__`.
pub fn definitions(text: &str, qualifier: &str) -> Vec<String> {
    if memmem::find(text.as_bytes(), qualifier.as_bytes()).is_none() {
        return Vec::new();
    }
    let (mut code, mut from) = (String::new(), 0);
    for piece in (Pieces { text, at: 0, is_rust: false }) {
        code.extend([text.get(from..piece.whole.start).unwrap_or_default(), " "]);
        from = piece.whole.end;
    }
    code += text.get(from..).unwrap_or_default();
    let code: Vec<_> = code.lines().filter(|line| !line.trim_start().starts_with('#')).collect();
    let name = |after: &str| {
        let (head, _) = after.split_once('{').filter(|(head, _)| !head.contains(';'))?;
        let before_parentheses = head.split_inclusive('(').filter_map(|part| part.strip_suffix('('));
        let mut words = before_parentheses.filter_map(|part| part.trim_end().rsplit(|c| !is_word(c)).next());
        words.find(|word| !word.is_empty() && !word.starts_with("__")).map(str::to_owned)
    };
    code.join("\n").split(qualifier).skip(1).filter_map(name).collect()
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// A comment, or a literal with its content.
struct Piece {
    whole: Range<usize>,
    content: Option<Range<usize>>,
}

struct Pieces<'t> {
    text: &'t str,
    at: usize,
    is_rust: bool,
}

impl Iterator for Pieces<'_> {
    type Item = Piece;

    fn next(&mut self) -> Option<Piece> {
        let bytes = self.text.as_bytes();
        loop {
            let start = self.at + memchr::memchr3(b'/', b'"', b'\'', bytes.get(self.at..)?)?;
            let up_to = |from: usize, closer: &str| {
                let end = memmem::find(&bytes[from..], closer.as_bytes()).map_or(bytes.len(), |at| from + at);
                (from..end, bytes.len().min(end + closer.len()))
            };
            let (content, end) = match &bytes[start..] {
                [b'/', b'/', ..] => (None, up_to(start, "\n").0.end),
                [b'/', b'*', ..] => (None, up_to(start + 2, "*/").1),
                [b'\'', b'"', b'\'', ..] => (None, start + 3),
                [b'\'', b'\\', b'"', b'\'', ..] => (None, start + 4),
                [b'"', ..] => {
                    let (content, end) = match self.raw_closer(start) {
                        Some(closer) => up_to(start + 1, &closer),
                        None => self.escaped(start + 1),
                    };
                    (Some(content), end)
                }
                _ => {
                    self.at = start + 1;
                    continue;
                }
            };
            self.at = end;
            return Some(Piece { whole: start..end, content });
        }
    }
}

impl Pieces<'_> {
    /// What ends the string that opens at `quote`, if it is a raw one.
    fn raw_closer(&self, quote: usize) -> Option<String> {
        let before = &self.text[..quote];
        if self.is_rust {
            let prefix = before.trim_end_matches('#');
            return prefix.ends_with('r').then(|| format!("\"{}", &before[prefix.len()..]));
        }
        let after = self.text[quote + 1..].chars().take_while(|&c| is_word(c));
        before.ends_with('R').then(|| format!("){}\"", after.collect::<String>()))
    }

    /// In C++ a string that is never closed ends with its line.
    fn escaped(&self, from: usize) -> (Range<usize>, usize) {
        let (bytes, mut at) = (self.text.as_bytes(), from);
        while let Some(&byte) = bytes.get(at).filter(|&&byte| byte != b'"' && (self.is_rust || byte != b'\n')) {
            at += if byte == b'\\' { 2 } else { 1 };
        }
        (from..at.min(bytes.len()), bytes.len().min(at + 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::FileId;

    #[test]
    fn only_a_kernel_with_a_body_in_live_text_is_defined() {
        let text = "#define __global__\n// __global__ void a() {}\n__global__ void b(int);\n\
                    auto s = R\"x(\n__global__ void c() { \" }\n)x\"; char q = '\"';\n\
                    __global__ void __launch_bounds__(64) d (int n) {}";
        assert_eq!(definitions(text, "__global__"), ["d"]);
    }

    proptest::proptest! {
        #[test]
        fn no_text_makes_it_panic(text in "([/*\"'\\\\#rR(){;é\n <]|include|include!|define |mod |__global__){0,24}") {
            let file = SourceFile::new(FileId(0), "a.rs".into(), FileKind::Rust, text.clone());
            let _ = (includes(&text).count(), modules(&text).count());
            let _ = (rust_paths(&text).count(), literals(&file).count());
            definitions(&text, "__global__");
        }
    }
}
