//! CUDA, C++ and C source to lowered units.
//!
//! Text is lexed into a script, preprocessed, and skimmed for items; an item is parsed when someone asks for it.

mod files;
mod includes;
mod launchers;
mod lex;
mod literal;
mod lower;
mod mentions;
mod plan;
mod preprocess;
mod skim;
mod symbol;
#[cfg(test)]
pub mod tests;
mod token;
mod unit;
mod words;

use crate::model::{EmbeddedCuda, FileId, Name, OptionsByFile, Sources, Unit};
use files::{Files, Linker};
use includes::Finder;
use plan::{Job, Planner};
use preprocess::{Headers, Inclusion, Script, digest};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;
use unit::{Built, guarded};

/// Keeps its work between calls, so that only what an edit affects is done again.
#[derive(Default)]
pub struct Frontend {
    files: Files,
    /// By the digest of all that each depends on.
    surveys: FxHashMap<u64, Arc<[Inclusion]>>,
    built: FxHashMap<u64, Arc<Built>>,
    /// Digests hold their addresses, which must not be reused meanwhile.
    options: OptionsByFile,
}

/// Whether the C and C++ sources that call the launchers get units too, as evidence.
#[derive(Clone, Copy, PartialEq)]
pub enum Callers {
    Read,
    LeftOut,
}

impl Frontend {
    /// A unit for each CUDA file and string, and for each C or C++ file that one of them includes
    /// or that holds kernels or declares a symbol in `imported`.
    pub fn units(
        &mut self,
        sources: &Sources,
        options: &OptionsByFile,
        embedded: &[EmbeddedCuda],
        imported: &FxHashSet<Name>,
        callers: Callers,
    ) -> Vec<Arc<Unit>> {
        let linker = Linker { finder: Finder::new(sources), sources, options };
        let lex = |string: &EmbeddedCuda| {
            let file = sources.get(string.literal.file)?;
            let script = guarded(|| Script::new(file, &string.text, Some(&string.offsets)));
            Some(linker.link(file.id, Arc::new(script.unwrap_or_default())))
        };
        let mut strings: Vec<_> = embedded.par_iter().filter_map(|string| Some((string, lex(string)?))).collect();
        let mut seeds = self.files.seeds(sources, imported);
        seeds.extend(strings.iter().flat_map(|(_, linked)| linked.included()));
        let (mut headers, mut made) = (Headers::default(), Made::default());
        self.files.link(&mut headers, seeds, &linker);
        strings.iter_mut().for_each(|(_, linked)| linked.reach = files::reach(linked, &headers));

        let planner = Planner { sources, options, headers: &headers, files: &self.files };
        let strings = strings.iter().map(|(string, linked)| planner.root(linked, Some(string)));
        let (jobs, mut surveys) = planner.plan(strings.collect(), &self.surveys);
        made.add(&planner, &jobs, &self.built);

        let mut launchers =
            if callers == Callers::Read { launchers::among(made.units_from(0), sources) } else { FxHashSet::default() };
        let mut wanted = launchers.clone();
        for round in 0.. {
            let callers = self.files.callers(sources, (round, wanted), &headers);
            if callers.is_empty() {
                break;
            }
            let (known, first): (FxHashSet<_>, _) = (headers.keys().copied().collect(), made.all.len());
            self.files.link(&mut headers, callers, &linker);
            let planner = Planner { sources, options, headers: &headers, files: &self.files };
            let (jobs, more) = planner.plan_evidence(&known, &self.surveys);
            made.add(&planner, &jobs, &self.built);
            surveys.extend(more);
            wanted = launchers::callers_among(made.units_from(first), &launchers);
            launchers.extend(wanted.iter().cloned());
        }
        self.files.keep_only(&headers);

        let mut all = made.all;
        all.sort_by_key(|(_, built)| (sources.get(built.unit.file).map(|file| &file.path), built.unit.embedded));
        let units = all.iter().map(|(_, built)| built.unit.clone()).collect();
        (self.built, self.surveys, self.options) = (all.into_iter().collect(), surveys, options.clone());
        units
    }
}

/// The units of one call so far, each with the digest of all that it depends on.
#[derive(Default)]
struct Made {
    all: Vec<(u64, Arc<Built>)>,
    headers: FxHashMap<FileId, (u64, Arc<Built>)>,
}

impl Made {
    fn add(&mut self, planner: &Planner, jobs: &[Job], known: &FxHashMap<u64, Arc<Built>>) {
        // A file's unit leaves out what its headers' units hold, so those come first.
        for stage in jobs.chunk_by(|first, second| first.is_header() == second.is_header()) {
            let build = |job: &Job| {
                let included: Vec<_> = job.reach().iter().filter_map(|file| self.headers.get(file)).collect();
                let key = digest(included.iter().map(|(key, _)| *key).chain([job.key]));
                let fresh = || Arc::new(planner.build(job, included.iter().map(|(_, built)| &**built).collect()));
                (key, known.get(&key).cloned().unwrap_or_else(fresh))
            };
            let built: Vec<_> = stage.par_iter().with_max_len(1).map(build).collect();
            self.headers.extend(stage.iter().map(Job::file).zip(built.iter().cloned()));
            self.all.extend(built);
        }
    }

    fn units_from(&self, first: usize) -> impl Iterator<Item = &Unit> {
        self.all[first..].iter().map(|(_, built)| &*built.unit)
    }
}
