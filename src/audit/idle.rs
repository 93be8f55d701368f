//! Finds the settings that match nothing in the project, and so do nothing.

use super::locate::Locator;
use super::{Scope, Workspace};
use crate::config::{Origin, PathGlobs, Referent, Selector, Sought, near_miss};
use crate::model::{FileId, FileKind, Finding, Project, Role, SourceFile, Span, tidy};
use crate::rules::IdleSetting;
use crate::source::{git, paths};
use rayon::prelude::*;
use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A file outside the root may serve other projects too, so it is not judged.
pub fn findings(workspace: &Workspace, project: &Project, scope: &Scope, locator: &mut Locator) -> Vec<Finding> {
    let Some(rule) = Selector::Rule("bad-suppression").rules().next() else { return Vec::new() };
    let origins = workspace.configuration.all().flat_map(|settings| &settings.origins);
    let mut by_file = BTreeMap::<_, Vec<_>>::new();
    for (path, origin) in origins.filter_map(|origin| Some((origin.path.strip_prefix(&workspace.root).ok()?, origin))) {
        if scope.contains(path) && workspace.configuration.governing(path).applies(rule, &origin.path) {
            by_file.entry(path).or_default().push(origin);
        }
    }
    let mut findings = Vec::new();
    for (path, uses) in by_file {
        let file = Arc::new(SourceFile::new(FileId(u32::MAX), path.into(), FileKind::Settings, uses[0].text.clone()));
        let judge = Judge { workspace, project, uses };
        for Referent { key, sought, value, range } in Referent::all_in(&file.text) {
            if let Verdict::Idle { near_miss } = judge.verdict(sought, &value) {
                let setting =
                    IdleSetting { span: Span::new(file.id, range), key, value, sought: noun(sought), near_miss };
                findings.push(locator.finding_in(&file, rule, setting.violation()));
            }
        }
    }
    findings
}

fn noun(sought: Sought) -> &'static str {
    match sought {
        Sought::Glob => "file",
        Sought::Folder | Sought::FolderBeside => "folder",
        Sought::Kernel | Sought::KernelGlob => "kernel",
        Sought::Name => "name",
    }
}

enum Verdict {
    Matches,
    Idle { near_miss: Option<String> },
}

struct Judge<'a> {
    workspace: &'a Workspace,
    project: &'a Project,
    /// One file, as each of the files that extend it reads it.
    uses: Vec<&'a Origin>,
}

impl Judge<'_> {
    fn verdict(&self, sought: Sought, value: &str) -> Verdict {
        let near_miss = match sought {
            Sought::Glob | Sought::Folder | Sought::FolderBeside => {
                let absent = LazyCell::new(|| git::absent(&self.workspace.root).unwrap_or_default());
                let matches = |value: &str| match sought {
                    Sought::Folder => self.places(value).any(|place| self.is_folder(&place)),
                    Sought::FolderBeside => self.is_folder(&self.uses[0].locate(Path::new(value))),
                    _ => self.matches_any(value, self.workspace.listing.paths()),
                };
                let unseen = || self.workspace.listing.hidden_folders.iter().chain(&*absent);
                if matches(value)
                    || self.may_lie_in(value, unseen())
                    || self.matches_any(value, unseen().map(|it| &**it))
                {
                    return Verdict::Matches;
                }
                self.respellings(value).into_iter().find(|other| matches(other))
            }
            Sought::Kernel | Sought::KernelGlob => {
                let kernels =
                    self.project.items().filter(|(_, it)| it.function().is_some_and(|it| it.role == Role::Kernel));
                let names: BTreeSet<_> = kernels.map(|(_, item)| item.name.as_str()).collect();
                let glob = globset::Glob::new(value)
                    .ok()
                    .filter(|_| sought == Sought::KernelGlob)
                    .map(|glob| glob.compile_matcher());
                if names.contains(value) || glob.is_some_and(|glob| names.iter().any(|name| glob.is_match(name))) {
                    return Verdict::Matches;
                }
                near_miss(value, names.into_iter()).map(str::to_owned)
            }
            Sought::Name => {
                let name =
                    value.split(['=', '(']).next().and_then(|it| it.rsplit([':', '.']).next()).unwrap_or(value).trim();
                if self.is_named(name) {
                    return Verdict::Matches;
                }
                self.similar_name(name).map(|meant| value.replacen(name, meant, 1))
            }
        };
        Verdict::Idle { near_miss }
    }

    fn matches_any<'p>(&self, glob: &str, mut paths: impl Iterator<Item = &'p Path>) -> bool {
        let globs = Vec::from_iter(glob.parse().ok());
        let globs: Vec<_> = self.uses.iter().map(|origin| PathGlobs::new(&origin.base, &globs)).collect();
        paths.any(|path| globs.iter().any(|globs| globs.matches(&self.workspace.root.join(path))))
    }

    /// One outside the project differs from machine to machine.
    fn is_folder(&self, place: &Path) -> bool {
        place.is_dir() || !place.starts_with(&self.workspace.root)
    }

    fn may_lie_in<'p>(&self, path: &str, mut folders: impl Iterator<Item = &'p PathBuf>) -> bool {
        folders.any(|folder| self.places(path).any(|place| place.starts_with(self.workspace.root.join(folder))))
    }

    fn places(&self, path: &str) -> impl Iterator<Item = PathBuf> {
        self.uses.iter().map(move |origin| tidy(&origin.base.join(path)))
    }

    /// What `path` may have been meant as: with forward slashes, at another depth, or with a part spelled otherwise.
    fn respellings(&self, path: &str) -> Vec<String> {
        let path = path.replace('\\', "/");
        let known = || self.workspace.listing.paths();
        let names: BTreeSet<_> = known().flatten().filter_map(|part| part.to_str()).collect();
        let mend =
            |part| if names.contains(part) { part } else { near_miss(part, names.iter().copied()).unwrap_or(part) };
        let is_name = |part: &str| part.contains(char::is_alphanumeric) && !part.contains(['*', '?', '[', '{']);
        let mended: Vec<_> = path.split('/').map(|part| if is_name(part) { mend(part) } else { part }).collect();
        let (mended, root) = (mended.join("/"), &self.workspace.root);
        let deeper = known().flat_map(Path::ancestors).find(|place| place.ends_with(&mended));
        let deeper = deeper.map(|place| paths::shown(&root.join(place), &self.uses[0].base));
        [path.clone(), mended.clone()].into_iter().chain(deeper).chain([format!("**/{mended}")]).collect()
    }

    /// An item that a macro makes need not be spelled anywhere.
    fn is_named(&self, name: &str) -> bool {
        let is_whole =
            |text: &str, at: usize| !text[..at].ends_with(is_word) && !text[at + name.len()..].starts_with(is_word);
        let spells = |file: &&Arc<SourceFile>| file.text.match_indices(name).any(|(at, _)| is_whole(&file.text, at));
        let files: Vec<_> = self.project.sources.iter().collect();
        !name.is_empty() && (files.par_iter().any(spells) || self.project.items().any(|(_, item)| item.name == name))
    }

    fn similar_name(&self, name: &str) -> Option<&str> {
        let words = self.project.sources.iter().flat_map(|file| file.text.split(|c| !is_word(c)));
        let words: rustc_hash::FxHashSet<_> = words.filter(|word| word.len().abs_diff(name.len()) <= 2).collect();
        near_miss(name, BTreeSet::from_iter(words).into_iter())
    }
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}
