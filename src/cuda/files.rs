//! The files that the front end reads, lexed and with their includes resolved.

use super::includes::Finder;
use super::lex::Lexer;
use super::preprocess::{self, Header, HeaderName, Headers, Linked, Prelude, Script};
use super::symbol::Symbol;
use super::token::Tokens;
use super::unit::guarded;
use crate::model::{FileId, FileKind, Name, OptionsByFile, SourceFile, Sources};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// A header that a macro names may define the macro that names the next.
const MOST_COMPUTED_ROUNDS: usize = 32;

/// What is known of each file's text, until it is edited.
#[derive(Default)]
pub struct Files {
    scripts: FxHashMap<FileId, Lexed>,
    /// Of each C or C++ file.
    interests: FxHashMap<FileId, (Arc<SourceFile>, Option<Interest>)>,
    imported: FxHashSet<Name>,
    /// Of the search for the launchers' callers.
    rounds: FxHashMap<usize, Round>,
    /// How many times anything has been lexed.
    versions: u64,
}

#[derive(Default)]
struct Round {
    wanted: FxHashSet<Name>,
    /// Whether each source names one of them.
    calling: FxHashMap<FileId, (Arc<SourceFile>, bool)>,
}

/// Why a C or C++ file is read though nothing includes it.
#[derive(Clone, Copy)]
enum Interest {
    Kernels,
    /// It names a symbol that Rust imports.
    Declarations,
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
        let targets = script.includes.iter().map(|include| self.find(include.header.name()?, file)).collect();
        Linked { file, script, targets, computed: Default::default(), reach: Vec::new() }
    }

    fn find(&self, name: &HeaderName, from: FileId) -> Option<FileId> {
        self.finder.find(name, self.sources.get(from)?, self.options.of(from))
    }
}

impl Files {
    /// The files that are read for their own sake: CUDA, and C or C++ that holds kernels or names one of `imported`.
    pub fn seeds(&mut self, sources: &Sources, imported: &FxHashSet<Name>) -> Vec<FileId> {
        if self.imported != *imported {
            self.imported = imported.clone();
            self.interests.clear();
        }
        let others: Vec<_> =
            sources.iter().filter(|file| file.kind != FileKind::Rust && !file.kind.is_cuda()).collect();
        let judge = |&file: &&Arc<SourceFile>| {
            let known = self.interests.get(&file.id).filter(|(known, _)| Arc::ptr_eq(known, file));
            (file.id, (file.clone(), known.map_or_else(|| interest(&file.text, imported), |(_, interest)| *interest)))
        };
        self.interests = others.par_iter().map(judge).collect();
        let matters = |file: FileId| self.interests.get(&file).is_some_and(|(_, interest)| interest.is_some());
        sources.iter().filter(|file| file.kind.is_cuda() || matters(file.id)).map(|file| file.id).collect()
    }

    /// The C and C++ sources that are not `linked` yet, and name one of the functions that this `round` of a search wants.
    pub fn callers(
        &mut self,
        sources: &Sources,
        (round, wanted): (usize, FxHashSet<Name>),
        linked: &Headers,
    ) -> Vec<FileId> {
        let earlier = self.rounds.remove(&round).filter(|earlier| earlier.wanted == wanted).unwrap_or_default();
        let is_candidate = |file: &&Arc<SourceFile>| {
            matches!(file.kind, FileKind::Cpp | FileKind::C) && !linked.contains_key(&file.id) && !wanted.is_empty()
        };
        let judge = |&file: &&Arc<SourceFile>| {
            let known = earlier.calling.get(&file.id).filter(|(known, _)| Arc::ptr_eq(known, file));
            (file.id, (file.clone(), known.map_or_else(|| names_any(&file.text, &wanted), |(_, calls)| *calls)))
        };
        let calling: FxHashMap<_, _> =
            Vec::from_iter(sources.iter().filter(is_candidate)).par_iter().map(judge).collect();
        let callers = calling.iter().filter(|(_, (_, calls))| *calls).map(|(&file, _)| file).collect();
        self.rounds.insert(round, Round { wanted, calling });
        callers
    }

    /// Whether a C or C++ file is CUDA in all but name, as with `nvcc -x cu` or NVRTC.
    pub fn holds_kernels(&self, file: FileId) -> bool {
        matches!(self.interests.get(&file), Some((_, Some(Interest::Kernels))))
    }

    /// Adds `seeds` to `linked`, and everything that they include.
    pub fn link(&mut self, linked: &mut Headers, seeds: Vec<FileId>, linker: &Linker) {
        self.extend(linked, seeds.clone(), linker);
        for _ in 0..MOST_COMPUTED_ROUNDS {
            let names = unlinked(&seeds, linked, linker);
            if names.is_empty() {
                break;
            }
            let mut wave = Vec::new();
            for (from, name) in names {
                let target = linker.find(&name, from);
                wave.extend(target.filter(|file| !linked.contains_key(file)));
                linked.entry(from).and_modify(|from| _ = from.computed.insert(name, target));
            }
            self.extend(linked, wave, linker);
        }
    }

    /// Forgets the texts of all other files.
    pub fn keep_only(&mut self, linked: &Headers) {
        self.scripts.retain(|file, _| linked.contains_key(file));
    }

    /// Adds `wave`, and all that it includes by name.
    fn extend(&mut self, linked: &mut Headers, mut wave: Vec<FileId>, linker: &Linker) {
        while !wave.is_empty() {
            wave.sort_unstable();
            wave.dedup();
            let read = |source: &Arc<SourceFile>| {
                let known = self.scripts.get(&source.id).filter(|known| Arc::ptr_eq(&known.source, source));
                let lex = || guarded(|| Script::new(source, &source.text, None)).unwrap_or_default();
                (source.clone(), linker.link(source.id, known.map_or_else(|| Arc::new(lex()), |k| k.script.clone())))
            };
            let found: Vec<_> = wave.par_iter().filter_map(|&file| linker.sources.get(file)).map(read).collect();
            wave = found.iter().flat_map(|(_, one)| one.included()).collect();
            for (source, one) in found {
                if self.scripts.get(&one.file).is_none_or(|known| !Arc::ptr_eq(&known.script, &one.script)) {
                    self.versions += 1;
                    self.scripts.insert(one.file, Lexed { source, script: one.script.clone(), version: self.versions });
                }
                linked.insert(one.file, one);
            }
            wave.retain(|file| !linked.contains_key(file));
        }
        let reaches: Vec<_> = linked.values().map(|one| reach(one, linked)).collect();
        linked.values_mut().zip(reaches).for_each(|(one, reach)| one.reach = reach);
    }

    /// Changes whenever the file does.
    pub fn version(&self, file: FileId) -> u64 {
        self.scripts.get(&file).map_or(0, |lexed| lexed.version)
    }
}

/// What an `#include MACRO` names is only known by running the directives, so the seeds that lead to one are run.
fn unlinked(seeds: &[FileId], linked: &Headers, linker: &Linker) -> Vec<(FileId, HeaderName)> {
    let computes = |one: &&Linked| one.script.includes.iter().any(|it| matches!(it.header, Header::Computed(_)));
    let computing: Vec<_> = linked.values().filter(computes).map(|one| one.file).collect();
    let leads_there =
        |root: &&Linked| computing.iter().any(|file| *file == root.file || root.reach.binary_search(file).is_ok());
    let names = |root: &Linked| {
        let prelude = Prelude::new(linker.options.of(root.file), linker.sources.get(root.file)?.kind);
        guarded(|| preprocess::unlinked(root, linked, &prelude))
    };
    seeds.par_iter().filter_map(|seed| linked.get(seed)).filter(leads_there).filter_map(names).flatten().collect()
}

pub fn reach(from: &Linked, linked: &Headers) -> Vec<FileId> {
    let mut seen = FxHashSet::default();
    let mut pending = vec![from];
    while let Some(next) = pending.pop() {
        let new = next.included().filter(|&file| file != from.file && seen.insert(file));
        pending.extend(new.filter_map(|file| linked.get(&file)));
    }
    let mut reach: Vec<_> = seen.into_iter().collect();
    reach.sort_unstable();
    reach
}

fn interest(text: &str, imported: &FxHashSet<Name>) -> Option<Interest> {
    if has_kernels(text) {
        Some(Interest::Kernels)
    } else {
        (!imported.is_empty() && names_any(text, imported)).then_some(Interest::Declarations)
    }
}

/// Not in a comment or a string, nor in HIP, which spells its kernels alike.
fn has_kernels(text: &str) -> bool {
    let holds = |word: &str| memchr::memmem::find(text.as_bytes(), word.as_bytes()).is_some();
    if !holds(Symbol::GLOBAL.text()) || (holds("hip_runtime") && !holds("cuda_runtime")) {
        return false;
    }
    let (mut lexer, mut line) = (Lexer::new(text, FileId::default(), None), Vec::new());
    while lexer.line(&mut line) {
        // A directive may test the word itself, or define it away.
        let code = match (line.mark(0), line.text(1)) {
            (b'#', "define") => line.get(3..).unwrap_or_default(),
            (b'#', _) => &[],
            _ => &line,
        };
        if code.iter().any(|token| token.symbol == Symbol::GLOBAL) {
            return true;
        }
        line.clear();
    }
    false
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
