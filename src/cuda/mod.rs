//! CUDA, C++ and C source to lowered units.
//!
//! Text is lexed into a script, preprocessed, and skimmed for items; an item is parsed when someone asks for it.

mod files;
mod includes;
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
use preprocess::{Inclusion, Script, digest};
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

impl Frontend {
    /// A unit for each CUDA file and string, and for each C or C++ file that one of them includes
    /// or that holds kernels or declares a symbol in `imported`.
    pub fn units(
        &mut self,
        sources: &Sources,
        options: &OptionsByFile,
        embedded: &[EmbeddedCuda],
        imported: &FxHashSet<Name>,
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
        let headers = self.files.link(seeds, &linker);
        strings.iter_mut().for_each(|(_, linked)| linked.reach = files::reach(linked, &headers));

        let planner = Planner { sources, options, headers: &headers, files: &self.files };
        let strings = strings.iter().map(|(string, linked)| planner.root(linked, Some(string)));
        let (jobs, surveys) = planner.plan(strings.collect(), &self.surveys);
        let mut done: Vec<(&Job, u64, Arc<Built>)> = Vec::new();
        let mut header_units: FxHashMap<FileId, (u64, Arc<Built>)> = FxHashMap::default();
        // A file's unit leaves out what its headers' units hold, so those come first.
        for stage in jobs.chunk_by(|first, second| first.is_header() == second.is_header()) {
            let build = |job| {
                let included: Vec<_> = Job::reach(job).iter().filter_map(|file| header_units.get(file)).collect();
                let key = digest(included.iter().map(|(key, _)| *key).chain([job.key]));
                let fresh = || Arc::new(planner.build(job, included.iter().map(|(_, built)| &**built).collect()));
                (job, key, self.built.get(&key).cloned().unwrap_or_else(fresh))
            };
            let built: Vec<_> = stage.par_iter().with_max_len(1).map(build).collect();
            header_units.extend(built.iter().map(|(job, key, built)| (job.file(), (*key, built.clone()))));
            done.extend(built);
        }
        done.sort_by_key(|(job, _, built)| (sources.get(job.file()).map(|file| &file.path), built.unit.embedded));
        let units = done.iter().map(|(_, _, built)| built.unit.clone()).collect();
        self.built = done.into_iter().map(|(_, key, built)| (key, built)).collect();
        (self.surveys, self.options) = (surveys, options.clone());
        units
    }
}
