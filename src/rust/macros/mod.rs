//! The project's `macro_rules!` macros.

mod expand;
mod matcher;

pub use expand::{Budget, expand, paste};

use super::lexer::{Lexer, link};
use super::token::{Context, Kind, Token, Tokens};
use crate::model::{FileId, Name, SourceFile, Span};
use rustc_hash::FxHashMap;
use std::sync::Arc;

pub struct Definition {
    pub name: Name,
    pub file: Arc<SourceFile>,
    pub span: Span,
    /// The rules with the brackets around them.
    pub rules: Vec<Token>,
}

#[derive(Default)]
pub struct MacroTable {
    by_name: FxHashMap<Name, Vec<Arc<Definition>>>,
    files: FxHashMap<FileId, Arc<SourceFile>>,
}

impl MacroTable {
    pub fn new<'d>(definitions: impl Iterator<Item = &'d Arc<Definition>>) -> Self {
        let mut table = MacroTable::default();
        for definition in definitions {
            table.files.insert(definition.file.id, definition.file.clone());
            table.by_name.entry(definition.name.clone()).or_default().push(definition.clone());
        }
        table
    }

    pub fn text(&self, span: Span) -> &str {
        self.files.get(&span.file).map_or("", |file| file.slice(span))
    }

    pub fn defines(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }
}

/// Macros that rules know by name, even in the project that defines them.
fn is_known_by_name(name: &str) -> bool {
    let family =
        ["gpu_", "cuda_tile_", "debug_", "e"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
    family.starts_with("assert")
        || matches!(family, "print" | "println" | "printf" | "format" | "vec" | "panic" | "write" | "writeln")
}

/// The macro that the name at `at` invokes: the last one above it in the file, else the nearest by folder.
pub fn resolve(tokens: &Tokens, at: usize) -> Option<Arc<Definition>> {
    let Context { file, macros, macro_aliases } = &*tokens.context;
    let name = tokens.word(at);
    let name = macro_aliases.iter().find(|(alias, _)| alias == name).map_or(name, |(_, original)| original);
    let candidates = macros.by_name.get(name)?;
    let site = tokens.span(at);
    let is_above =
        |definition: &&Arc<Definition>| definition.span.file == site.file && definition.span.start <= site.start;
    if let Some(own) = candidates.iter().rfind(is_above) {
        return Some(own.clone());
    }
    let shared_folders = |definition: &&Arc<Definition>| {
        let path = &definition.file.path;
        (
            path.iter().zip(&file.path).take_while(|(theirs, ours)| theirs == ours).count(),
            std::cmp::Reverse(path.clone()),
        )
    };
    candidates.iter().max_by_key(shared_folders).filter(|_| !is_known_by_name(name)).cloned()
}

/// Finds the definitions in a file without lexing the rest of it.
pub fn definitions(file: &Arc<SourceFile>) -> Vec<Arc<Definition>> {
    let (mut found, mut done) = (Vec::new(), 0);
    for start in memchr::memmem::find_iter(file.text.as_bytes(), "macro_rules!") {
        if start < done {
            continue;
        }
        let before = file.text[done..start].rsplit('\n').next().unwrap_or_default();
        done = start;
        if before.contains("//") || before.contains('"') {
            continue;
        }
        let mut lexer = Lexer::new(file, start..file.text.len()).skip(2);
        let Some(name) = lexer.next().filter(|name| name.kind == Kind::Ident) else { continue };
        let (mut rules, mut depth) = (Vec::new(), 0i32);
        for token in lexer {
            depth += i32::from(matches!(token.kind, Kind::Open(_))) - i32::from(matches!(token.kind, Kind::Close(_)));
            rules.push(token);
            if depth <= 0 {
                break;
            }
        }
        let span = Span::new(file.id, start..rules.last().map_or(name.span, |last| last.span).end as usize);
        done = span.end as usize;
        if rules.len() > 2 && link(&mut rules) {
            found.push(Arc::new(Definition { name: file.slice(name.span).into(), file: file.clone(), span, rules }));
        }
    }
    found
}
