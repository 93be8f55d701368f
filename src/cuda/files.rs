//! The files that the front end reads, lexed and with their includes resolved.

use super::includes::Finder;
use super::preprocess::{Headers, Linked, Script};
use super::unit::guarded;
use crate::model::{FileId, FileKind, Name, OptionsByFile, SourceFile, Sources};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// What is known of each file's text, until it is edited.
#[derive(Default)]
pub struct Files {
    scripts: FxHashMap<FileId, Lexed>,
    /// Whether each C or C++ file names one of `imported`.
    declaring: FxHashMap<FileId, (Arc<SourceFile>, bool)>,
    imported: FxHashSet<Name>,
    /// How many times anything has been lexed.
    versions: u64,
}

struct Lexed {
    source: Arc<SourceFile>,
    script: Arc<Script>,
    version: u64,
}

pub struct Linker<'l> {
    pub finder: Finder<'l>,
    pub sources: &'l Sources,
    pub options: &'l OptionsByFile,
}

impl Linker<'_> {
    pub fn link(&self, file: FileId, script: Arc<Script>) -> Linked {
        let find = |include| self.finder.find(include, self.sources.get(file)?, self.options.of(file));
        let targets = script.includes.iter().map(find).collect();
        Linked { file, script, targets, reach: Vec::new() }
    }
}

impl Files {
    /// The files that are read for their own sake: CUDA, and C or C++ that names a symbol of `imported`.
    pub fn seeds(&mut self, sources: &Sources, imported: &FxHashSet<Name>) -> Vec<FileId> {
        if self.imported != *imported {
            self.imported = imported.clone();
            self.declaring.clear();
        }
        let others = sources.iter().filter(|file| file.kind != FileKind::Rust && !file.kind.is_cuda());
        let others: Vec<_> = others.filter(|_| !imported.is_empty()).collect();
        let judge = |&file: &&Arc<SourceFile>| {
            let known = self.declaring.get(&file.id).filter(|(known, _)| Arc::ptr_eq(known, file));
            (file.id, (file.clone(), known.map_or_else(|| names_any(&file.text, imported), |(_, names)| *names)))
        };
        self.declaring = others.par_iter().map(judge).collect();
        let declares = |file: FileId| self.declaring.get(&file).is_some_and(|(_, names)| *names);
        sources.iter().filter(|file| file.kind.is_cuda() || declares(file.id)).map(|file| file.id).collect()
    }

    /// Links `wave` and everything that it includes.
    pub fn link(&mut self, mut wave: Vec<FileId>, linker: &Linker) -> Headers {
        let mut linked = Headers::default();
        while !wave.is_empty() {
            wave.sort_unstable();
            wave.dedup();
            let read = |source: &Arc<SourceFile>| {
                let known = self.scripts.get(&source.id).filter(|known| Arc::ptr_eq(&known.source, source));
                let lex = || guarded(|| Script::new(source, &source.text, None)).unwrap_or_default();
                (source.clone(), linker.link(source.id, known.map_or_else(|| Arc::new(lex()), |k| k.script.clone())))
            };
            let found: Vec<_> = wave.par_iter().filter_map(|&file| linker.sources.get(file)).map(read).collect();
            wave = found.iter().flat_map(|(_, one)| one.targets.iter().flatten().copied()).collect();
            for (source, one) in found {
                if self.scripts.get(&one.file).is_none_or(|known| !Arc::ptr_eq(&known.script, &one.script)) {
                    self.versions += 1;
                    self.scripts.insert(one.file, Lexed { source, script: one.script.clone(), version: self.versions });
                }
                linked.insert(one.file, one);
            }
            wave.retain(|file| !linked.contains_key(file));
        }
        self.scripts.retain(|file, _| linked.contains_key(file));
        let reaches: Vec<_> = linked.values().map(|one| reach(one, &linked)).collect();
        linked.values_mut().zip(reaches).for_each(|(one, reach)| one.reach = reach);
        linked
    }

    /// Changes whenever the file does.
    pub fn version(&self, file: FileId) -> u64 {
        self.scripts.get(&file).map_or(0, |lexed| lexed.version)
    }
}

pub fn reach(from: &Linked, linked: &Headers) -> Vec<FileId> {
    let mut seen = FxHashSet::default();
    let mut pending = vec![from];
    while let Some(next) = pending.pop() {
        let new = next.targets.iter().flatten().filter(|&&file| file != from.file && seen.insert(file));
        pending.extend(new.filter_map(|file| linked.get(file)));
    }
    let mut reach: Vec<_> = seen.into_iter().collect();
    reach.sort_unstable();
    reach
}

/// Whether one of `names` stands before a parenthesis or among a macro's arguments.
fn names_any(text: &str, names: &FxHashSet<Name>) -> bool {
    let is_word = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    memchr::memchr3_iter(b'(', b',', b')', text.as_bytes()).any(|at| {
        let before = text[..at].trim_ascii_end();
        let word = &before[before.trim_end_matches(is_word).len()..];
        word.len() > 1 && names.contains(word)
    })
}
