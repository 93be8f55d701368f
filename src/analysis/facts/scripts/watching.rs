//! The kernels and headers that a script compiles and Cargo does not watch.

use super::directives::{Directive, Fault, Watched};
use super::paths::{Pattern, from_folder};
use super::tools::{Tool, ToolKind, Word};
use super::{Script, Scripts};
use crate::analysis::facts::prelude::*;
use crate::analysis::resolve::api::build_helpers::HelperCall;

pub struct Unwatched {
    /// Where the script names the first source that is affected.
    pub span: Span,
    /// Relative to the package, as a directive would name them.
    pub kernels: Vec<String>,
    pub headers: Vec<String>,
    /// Where each of those begins.
    pub files: Vec<Span>,
}

/// The project's CUDA and C files by their paths from the root, in order.
pub(super) type Files = Vec<(String, UnitId)>;

impl Scripts<'_> {
    pub fn unwatched_sources(&self, script: &Script) -> Option<Unwatched> {
        script.builds.iter().find(|build| build.compiles)?;
        let mut watched = self.watched_paths(script, &self.cuda_files().0);
        let by_directives = self.outside(&watched, script)?;
        if script.prints_directives() {
            return Some(by_directives);
        }
        // Cargo scans the package. The directive for what lies outside will end that, so all is listed.
        watched.insert(Pattern(".".into()).inside(&script.dir));
        Some(Unwatched { span: self.outside(&watched, script)?.span, ..by_directives })
    }

    /// What the script compiles that is not among the `watched` paths.
    fn outside(&self, watched: &FxHashSet<Pattern>, script: &Script) -> Option<Unwatched> {
        let (files, units_by_file) = &*self.cuda_files();
        let open: Vec<_> = watched.iter().filter(|pattern| pattern.0.contains('*')).collect();
        let is_watched = |file: &SourceFile| {
            let path = file.display_path();
            Pattern::covering(&path).any(|whole| watched.contains(&Pattern(whole.into())))
                || open.iter().any(|pattern| pattern.may_cover(&path))
                || units_by_file.get(&file.id).is_some_and(|&unit| self.is_left_to_dependency(unit, script))
        };
        let (mut first, mut kernels, mut headers, mut seen) = (None, Vec::new(), Vec::new(), FxHashSet::default());
        let builds = script.builds.iter().filter(|build| build.compiles);
        for (build, source) in builds.flat_map(|build| build.sources.iter().map(move |source| (build, source))) {
            let pattern = source.text.inside(&script.dir);
            let start = pattern.0.split('*').next().unwrap_or_default();
            let alike = files[files.partition_point(|(path, _)| path.as_str() < start)..]
                .iter()
                .take_while(|(path, _)| path.starts_with(start));
            for (path, unit) in alike.filter(|(path, _)| path.ends_with(".cu") && pattern.lists(path)) {
                let (unit, count) = (self.project.unit(*unit), kernels.len() + headers.len());
                if build.excluded.iter().any(|excluded| excluded.matches(path)) || !seen.insert(unit.file) {
                    continue;
                }
                let unwatched = |file: FileId| self.project.sources.get(file).filter(|file| !is_watched(file));
                kernels.extend(unwatched(unit.file).filter(|_| !build.watches_sources));
                headers.extend(
                    unit.includes.iter().filter(|&&file| seen.insert(file)).filter_map(|&file| unwatched(file)),
                );
                if kernels.len() + headers.len() > count {
                    first = first.or_else(|| self.spelled_at(source, path));
                }
            }
        }
        let shown = |all: &[&Arc<SourceFile>]| all.iter().map(|file| from_folder(&script.dir, &file.path)).collect();
        let files = kernels.iter().chain(&headers).map(|file| Span { file: file.id, ..Span::default() }).collect();
        first.map(|span| Unwatched { span, kernels: shown(&kernels), headers: shown(&headers), files })
    }

    /// A dependency's script answers for its own files, if its rerun brings about this one's.
    fn is_left_to_dependency(&self, unit: UnitId, script: &Script) -> bool {
        let crates = &self.resolver.index.crates;
        let (Some(own), Some(other)) = (crates.package(script.unit), crates.package(unit)) else { return false };
        other.build_script.is_some()
            && !crates.same_package(script.unit, unit)
            && (other.links && crates.sees(script.unit, unit) || own.build_dependencies.contains(&other.name))
    }

    fn cuda_files(&self) -> Arc<(Files, FxHashMap<FileId, UnitId>)> {
        self.tables.cuda_files.get(|| {
            let units = self.project.unit_ids().filter(|&unit| self.project.unit(unit).language == Language::Cuda);
            let mut files: Files =
                units.filter_map(|unit| Some((self.project.file(unit)?.display_path(), unit))).collect();
            files.sort_unstable();
            let by_file = files.iter().map(|(_, unit)| (self.project.unit(*unit).file, *unit)).collect();
            (files, by_file)
        })
    }

    /// `folder` is as the script names it.
    pub fn holds_sources(&self, script: &Script, folder: &str) -> bool {
        let folder = Pattern(folder.into()).inside(&script.dir);
        self.project.sources.iter().any(|file| folder.may_cover(&file.display_path()))
    }

    /// The literal that has the file's own name, or else the last.
    fn spelled_at(&self, source: &Word, path: &str) -> Option<Span> {
        let stem = path.rsplit('/').next().unwrap_or(path).trim_end_matches(".cu");
        let names_it = |literal: &&Span| {
            source.value.involves(
                |part| matches!(part.kind(), Kind::Text(text, span) if span == *literal && text.contains(stem)),
            )
        };
        source.literals.iter().rev().find(names_it).or(source.literals.last()).copied()
    }

    /// Every path that is or may be watched, from the project's root.
    fn watched_paths(&self, script: &Script, files: &Files) -> FxHashSet<Pattern> {
        let mut watched = FxHashSet::default();
        for directive in script.directives.iter().filter(|directive| directive.watched == Watched::Path) {
            let path = directive.subject.inside(&script.dir);
            watched.extend(match directive.fault {
                None if path.0.ends_with('*') && names_only_kernels(directive, script) => Some(Pattern(path.0 + ".cu")),
                None => Some(path),
                // No file has that name, so the script runs on every build.
                Some(Fault::Glob) => Some(Pattern::anything()),
                Some(_) => None,
            });
        }
        watched.extend(script.tools.iter().flat_map(|tool| self.watched_by(tool, script, files)));
        watched
    }

    fn watched_by(&self, tool: &Tool, script: &Script, files: &Files) -> Vec<Pattern> {
        let path = |word: &Word| word.text.inside(&script.dir);
        match tool.kind {
            ToolKind::Helper(_) => {
                tool.calls.iter().flat_map(|call| self.watched_in(call, tool, script, files)).collect()
            }
            // One that is pointed at some of the project's files is taken to keep to those.
            ToolKind::Unknown => {
                let is_there = |path: &Pattern| {
                    !path.0.starts_with('*') && self.project.sources.iter().any(|it| path.may_cover(&it.display_path()))
                };
                let paths: Vec<_> = tool.words.iter().map(path).filter(is_there).collect();
                if paths.is_empty() { vec![Pattern::anything()] } else { paths }
            }
            ToolKind::Command => Vec::new(),
        }
    }

    fn watched_in(&self, call: &HelperCall, tool: &Tool, script: &Script, files: &Files) -> Vec<Pattern> {
        let mut words: Vec<_> = call.headers.iter().flat_map(|headers| tool.given_to(&headers.from)).cloned().collect();
        if words.is_empty() {
            words.extend(call.headers.iter().map(|headers| tool.implied(&headers.default)));
        }
        let mut paths: Vec<_> =
            words.iter().chain(tool.given_to(&call.watches)).map(|word| word.text.inside(&script.dir)).collect();
        if call.watches_includes {
            let named = files.iter().filter(|(file, _)| paths.iter().any(|path| path.matches(file)));
            let included = named.flat_map(|(_, unit)| &self.project.unit(*unit).includes);
            let included: Vec<_> = included.filter_map(|&file| self.project.sources.get(file)).collect();
            paths.extend(included.into_iter().map(|file| Pattern(file.display_path())));
        }
        paths
    }

    /// The malformed directives that no other finding accounts for, given the `unwatched` sources and `reads` that are reported.
    pub fn stray_directives<'s>(
        &self,
        script: &'s Script,
        unwatched: Option<&Unwatched>,
        reads: &[super::Read],
    ) -> Vec<&'s Directive> {
        let files = || unwatched.iter().flat_map(|found| found.kernels.iter().chain(&found.headers));
        let variables = || reads.iter();
        let is_covered = |directive: &Directive, meant: Pattern| {
            variables().any(|read| meant.matches(&read.variable))
                || files().any(|file| meant.inside("".as_ref()).may_cover(file))
                || script.directives.iter().any(|other| other.watches(directive.watched) == Some(&meant))
        };
        let malformed = || script.directives.iter().filter(|directive| directive.fault.is_some());
        // A helper or a loop prints several from one place.
        let covered = malformed().filter(|it| it.intentions().any(|meant| is_covered(it, meant)));
        let covered: FxHashSet<_> = covered.map(|directive| directive.span).collect();
        malformed().filter(|directive| !covered.contains(&directive.span)).collect()
    }
}

/// Whether, of the files that a folder lists, the directive is printed for the `.cu` files alone.
fn names_only_kernels(directive: &Directive, script: &Script) -> bool {
    let Some(rounds) = &directive.rounds else { return false };
    let is_compiled_too = |source: &Word| {
        source
            .rounds
            .as_ref()
            .is_some_and(|its| its.over == rounds.over && its.tests.iter().all(|test| rounds.tests.contains(test)))
    };
    rounds.tests.iter().any(|test| test.holds && test.labels[..] == [Key::of(Name::new("cu"))])
        || script.builds.iter().flat_map(|build| &build.sources).any(is_compiled_too)
}
