//! Decides how each file is preprocessed: by itself, or with the macros that an includer gives it.

use super::files::Files;
use super::preprocess::{self, Context, Goal, Headers, Inclusion, Linked, Output, Prelude, digest};
use super::unit::{Builder, Built, guarded};
use crate::model::{EmbeddedCuda, FileId, FileKind, Language, OptionsByFile, Sources, Span, Unit};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

pub type Surveys = FxHashMap<u64, Arc<[Inclusion]>>;

pub struct Planner<'p> {
    pub sources: &'p Sources,
    pub options: &'p OptionsByFile,
    pub headers: &'p Headers,
    pub files: &'p Files,
}

/// Where a run of the preprocessor starts.
#[derive(Clone, Copy)]
pub struct Root<'p> {
    linked: &'p Linked,
    embedded: Option<Span>,
    /// The language that it is compiled as.
    kind: FileKind,
    /// The digest of all that the run depends on.
    key: u64,
}

/// The making of one unit.
pub struct Job<'p> {
    own: Root<'p>,
    way: Way<'p>,
    /// Whether its functions have their plain names.
    c_linkage: bool,
    is_evidence: bool,
    pub key: u64,
}

enum Way<'p> {
    /// A file that is compiled, with the numbers of the inclusions to which it gives macros of its own.
    Compiled { instances: Vec<usize>, includes: Vec<FileId> },
    /// A header that needs nothing from an includer.
    Alone,
    /// A header as this inclusion of this root reads it.
    Included(Root<'p>, usize),
    /// A file that is only ever part of an includer's function or class.
    Fragment,
}

/// The inclusion that a header's own unit shows.
struct Home<'p> {
    root: Root<'p>,
    number: usize,
    context: Option<Context>,
}

impl Job<'_> {
    pub fn file(&self) -> FileId {
        self.own.linked.file
    }

    pub fn reach(&self) -> &[FileId] {
        &self.own.linked.reach
    }

    pub fn is_header(&self) -> bool {
        !matches!(self.way, Way::Compiled { .. })
    }
}

impl<'p> Planner<'p> {
    pub fn root(&self, linked: &'p Linked, embedded: Option<&EmbeddedCuda>) -> Root<'p> {
        let files = linked.reach.iter().filter_map(|file| self.headers.get(file)).chain([linked]);
        let files = digest(files.map(|one| (one.file, self.files.version(one.file), &one.targets, &one.computed)));
        let options = Arc::as_ptr(self.options.of(linked.file));
        let key = digest([(files, options, embedded.map(|string| (string.literal, &string.text, &string.offsets)))]);
        let kind = match self.sources.get(linked.file).map(|file| file.kind) {
            Some(FileKind::Cpp | FileKind::C) if self.files.holds_kernels(linked.file) => FileKind::Cuda,
            Some(FileKind::Header) if !linked.script.words.iter().any(|word| is_not_c(word.text())) => FileKind::C,
            Some(kind) if embedded.is_none() => kind,
            _ => FileKind::Cuda,
        };
        Root { linked, embedded: embedded.map(|string| string.literal), kind, key }
    }

    /// A job for each file and string, those of headers first; and the surveys to remember.
    pub fn plan(&self, strings: Vec<Root<'p>>, known: &Surveys) -> (Vec<Job<'p>>, Surveys) {
        self.plan_among(self.headers.values(), strings, known)
    }

    /// The same for the files that are not `known`. The units of those that are stay as they have been made.
    pub fn plan_evidence(&self, known: &FxHashSet<FileId>, surveys: &Surveys) -> (Vec<Job<'p>>, Surveys) {
        let others = self.headers.values().filter(|linked| !known.contains(&linked.file));
        let (mut jobs, surveys) = self.plan_among(others, Vec::new(), surveys);
        for job in &mut jobs {
            (job.is_evidence, job.key) = (true, digest([(job.key, "evidence")]));
            if let Way::Compiled { instances, .. } = &mut job.way {
                instances.clear();
            }
        }
        (jobs, surveys)
    }

    fn plan_among(
        &self,
        files: impl Iterator<Item = &'p Linked>,
        strings: Vec<Root<'p>>,
        known: &Surveys,
    ) -> (Vec<Job<'p>>, Surveys) {
        let mut all: Vec<_> = files.map(|linked| self.root(linked, None)).collect();
        // CUDA first, so that a header that both languages include is read as CUDA.
        all.sort_by_key(|root| {
            (root.kind != FileKind::Cuda, self.sources.get(root.linked.file).map(|file| &file.path))
        });
        let included: FxHashSet<_> = all.iter().chain(&strings).flat_map(|root| root.linked.included()).collect();
        let mut roots: Vec<_> = all.iter().filter(|root| !included.contains(&root.linked.file)).copied().collect();
        roots.extend(strings);
        let survey = |root: &Root| known.get(&root.key).cloned().unwrap_or_else(|| self.survey(root));
        let surveys: Vec<_> = roots.par_iter().map(survey).collect();

        let mut homes: FxHashMap<FileId, Home> = FxHashMap::default();
        let rank = |context: Option<Context>| context.map_or(2, |context| u8::from(context != Context::default()));
        for (&root, inclusions) in roots.iter().zip(&surveys) {
            for (number, &Inclusion { header, context, .. }) in inclusions.iter().enumerate() {
                if homes.get(&header).is_none_or(|home| rank(context) < rank(home.context)) {
                    homes.insert(header, Home { root, number, context });
                }
            }
        }
        let headers = all.iter().filter(|root| included.contains(&root.linked.file));
        let in_extern_c = surveys.iter().flat_map(|inclusions| inclusions.iter()).filter(|one| one.c_linkage);
        let in_extern_c: FxHashSet<_> = in_extern_c.map(|one| one.header).collect();
        let job =
            |&own: &Root<'p>| header_job(own, homes.get(&own.linked.file), in_extern_c.contains(&own.linked.file));
        let mut jobs: Vec<_> = headers.map(job).collect();
        jobs.extend(roots.iter().zip(&surveys).map(|(&root, inclusions)| compiled_job(root, inclusions, &homes)));
        (jobs, roots.iter().map(|root| root.key).zip(surveys).collect())
    }

    fn survey(&self, root: &Root) -> Arc<[Inclusion]> {
        let run = || guarded(|| self.run(root, Goal::Survey).1).unwrap_or_default();
        if root.linked.reach.is_empty() { Arc::default() } else { run().into() }
    }

    fn run(&self, root: &Root, goal: Goal) -> (Output, Vec<Inclusion>) {
        preprocess::run(root.linked, self.headers, &Prelude::new(self.options.of(root.linked.file), root.kind), goal)
    }

    pub fn build(&self, job: &Job, headers: Vec<&Built>) -> Built {
        let Root { linked, embedded, .. } = job.own;
        let build = || {
            let (output, includes) = match &job.way {
                Way::Compiled { instances, includes } => (self.run(&job.own, Goal::File { instances }).0, includes),
                Way::Alone => (self.run(&job.own, Goal::File { instances: &[] }).0, &linked.reach),
                Way::Included(root, number) => (self.run(root, Goal::Inclusion(*number)).0, &linked.reach),
                Way::Fragment => (Output::default(), &linked.reach),
            };
            let unit = Unit {
                embedded,
                is_evidence: job.is_evidence,
                includes: includes.clone(),
                ..Unit::empty(linked.file, Language::Cuda)
            };
            let builder =
                Builder { unit, script: &linked.script, is_c: job.c_linkage, is_header: job.is_header(), headers };
            builder.build(output, self.sources.get(linked.file).map_or(0, |file| file.text.len()))
        };
        guarded(build).unwrap_or_else(|| Built::failed(linked.file, embedded))
    }
}

fn header_job<'p>(own: Root<'p>, home: Option<&Home<'p>>, in_extern_c: bool) -> Job<'p> {
    let Some(home) = home else {
        return Job { own, way: Way::Alone, c_linkage: own.kind == FileKind::C, is_evidence: false, key: own.key };
    };
    let way = match home.context {
        None => Way::Fragment,
        Some(context) if context == Context::default() => Way::Alone,
        Some(_) => Way::Included(home.root, home.number),
    };
    let kind = if home.root.kind == FileKind::C { FileKind::C } else { FileKind::CudaHeader };
    let c_linkage = in_extern_c || kind == FileKind::C;
    Job {
        own: Root { kind, ..own },
        way,
        c_linkage,
        is_evidence: false,
        key: digest([(own.key, home.context, kind, c_linkage)]),
    }
}

fn compiled_job<'p>(root: Root<'p>, inclusions: &[Inclusion], homes: &FxHashMap<FileId, Home>) -> Job<'p> {
    let differs = |inclusion: &Inclusion| {
        let at_home = homes.get(&inclusion.header).and_then(|home| home.context);
        inclusion.context.zip(at_home).is_some_and(|(here, at_home)| here.meaning != at_home.meaning)
    };
    let instances: Vec<_> = (0..inclusions.len()).filter(|&number| differs(&inclusions[number])).collect();
    let mut seen = FxHashSet::default();
    let includes = inclusions.iter().map(|inclusion| inclusion.header).filter(|&file| seen.insert(file)).collect();
    let key = digest([(root.key, &instances)]);
    Job {
        own: root,
        c_linkage: root.kind == FileKind::C,
        is_evidence: false,
        key,
        way: Way::Compiled { instances, includes },
    }
}

/// A header that has none of these words, and that nothing includes, is taken for C.
fn is_not_c(word: &str) -> bool {
    matches!(
        word,
        "__cplusplus" | "__CUDACC__" | "__global__" | "__device__" | "namespace" | "template" | "class" | "std"
    )
}
