//! From the paths that were given to the projects that they lie in.

use super::{Progress, Scope, Workspace};
use crate::config::Overrides;
use crate::model::Report;
use crate::source::read::Unreadable;
use crate::source::{git, paths, root};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct Request {
    pub paths: Vec<PathBuf>,
    pub filter: Filter,
    pub overrides: Arc<Overrides>,
    pub progress: Arc<Progress>,
}

/// What narrows the paths, or stands in for their content.
pub enum Filter {
    None,
    ChangedSince(String),
    /// What a change touches, and what it breaks elsewhere: the staged one, or all since a revision.
    Commit {
        since: Option<String>,
    },
    /// The text of the only path, which need not exist.
    Text(Result<String, Unreadable>),
}

/// A project that has been read, with the part of it to report on.
pub struct Target {
    pub workspace: Workspace,
    pub scope: Scope,
    pub commit: Option<git::Changes>,
}

/// A path that was given.
struct Given {
    order: usize,
    spelling: String,
    absolute: PathBuf,
    is_folder: bool,
}

impl Given {
    fn folder(&self) -> &Path {
        self.absolute.parent().filter(|_| !self.is_folder).unwrap_or(&self.absolute)
    }

    /// A link to a source of the project stands for that source.
    fn inside(&self, root: &Path) -> PathBuf {
        let target = self.absolute.is_symlink().then(|| dunce::canonicalize(&self.absolute).ok()).flatten();
        let target = target.filter(|target| target.starts_with(root) && paths::kind(target).is_some());
        paths::relative(target.as_ref().unwrap_or(&self.absolute), root)
    }
}

impl Request {
    pub fn new(paths: Vec<PathBuf>, filter: Filter, overrides: Overrides) -> Self {
        Request { paths, filter, overrides: Arc::new(overrides), progress: Arc::default() }
    }

    /// Reads each project. What was reviewed, passed over or not found goes into `report`.
    pub(super) fn open(&self, report: &mut Report) -> Vec<Target> {
        let given = self.paths.iter().enumerate().filter_map(|(order, path)| self.examine(order, path, report));
        let given: Vec<_> = given.collect();
        let mut reviewed = Vec::new();
        let mut targets = Vec::new();
        for (root, given) in self.by_root(&given, report) {
            match self.target(&root, &given, &mut reviewed, report) {
                Ok(target) => targets.extend(target),
                Err(error) => report.errors.push(error.to_string()),
            }
        }
        reviewed.sort_by_key(|(order, _)| *order);
        report.reviewed = reviewed.into_iter().map(|(_, spelling)| spelling).collect();
        targets
    }

    fn examine(&self, order: usize, path: &Path, report: &mut Report) -> Option<Given> {
        let spelling = path.to_string_lossy().into_owned();
        let full = self.overrides.cwd.join(path);
        let is_folder = match self.filter {
            Filter::Text(_) => Ok(false),
            _ => full.metadata().map(|metadata| metadata.is_dir()),
        };
        match is_folder.and_then(|is_folder| Ok((is_folder, paths::resolve(&full)?))) {
            Ok((is_folder, absolute)) if is_folder || paths::kind(&absolute).is_some() => {
                return Some(Given { order, spelling, absolute, is_folder });
            }
            Ok(_) => report.notes.push(format!("{spelling}: passed over: it is not CUDA, Rust or C++ source")),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                report.errors.push(format!("{spelling}: no such file or folder"));
            }
            Err(error) => report.errors.push(format!("{spelling}: {error}")),
        }
        None
    }

    fn by_root<'a>(&self, given: &'a [Given], report: &mut Report) -> BTreeMap<PathBuf, Vec<&'a Given>> {
        let folders: std::collections::BTreeSet<_> = given.iter().map(Given::folder).collect();
        let mut roots = BTreeMap::new();
        for folder in &folders {
            // Where nothing marks a root, paths inside one another are still one project.
            let outermost = || folder.ancestors().filter(|outer| folders.contains(outer)).last();
            roots.insert(*folder, self.overrides.root.as_deref().or_else(|| root::marked(folder)).or_else(outermost));
        }
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for path in given {
            let root = roots[path.folder()].unwrap_or(path.folder());
            if path.absolute.starts_with(root) {
                groups.entry(root.to_owned()).or_default().push(path);
            } else {
                let root = paths::shown(root, &self.overrides.cwd);
                report.errors.push(format!("{}: lies outside the root, {root}", path.spelling));
            }
        }
        groups
    }

    fn target(
        &self,
        root: &Path,
        given: &[&Given],
        reviewed: &mut Vec<(usize, String)>,
        report: &mut Report,
    ) -> Result<Option<Target>, git::GitError> {
        let mut workspace = Workspace::new(root, self.overrides.clone(), self.progress.clone());
        let mut wanted: Vec<_> =
            given.iter().map(|path| (path.order, path.spelling.clone(), path.inside(root))).collect();
        let asked: Scope = wanted.iter().map(|(_, _, path)| path.clone()).collect();
        let (changes, is_commit) = match &self.filter {
            Filter::ChangedSince(revision) => {
                (Some(git::changed_since(root, revision)?).filter(|changes| changes.deleted.is_empty()), false)
            }
            Filter::Commit { since } => (Some(git::commit(root, since.as_deref())?), true),
            Filter::None | Filter::Text(_) => (None, false),
        };
        let has_deletion = changes.as_ref().is_some_and(|changes| !changes.deleted.is_empty());
        if let Some(changes) = &changes {
            let changed = changes.present().into_iter().filter(|path| asked.contains(path));
            wanted = changed.map(|path| (given[0].order, workspace.shown(&path), path)).collect();
            if wanted.is_empty() && !has_deletion {
                report.notes.push("no source file has changed".to_owned());
                return Ok(None);
            }
        }
        workspace.refresh(&asked);
        wanted.retain(|(_, spelling, path)| {
            // Git also lists what the walk leaves out, such as an untracked `target/`.
            let is_unlisted = changes.is_some() && !workspace.tree.contains(path);
            let is_excluded = workspace.configuration.excludes(path);
            if is_excluded {
                report.notes.push(format!("{spelling}: passed over: it is excluded"));
            }
            !is_excluded && !is_unlisted
        });
        if let (Filter::Text(text), [(_, _, path)]) = (&self.filter, &wanted[..]) {
            workspace.overlay(path, text.clone());
        }
        let (spellings, scope): (Vec<_>, Vec<_>) =
            wanted.into_iter().map(|(order, spelling, path)| ((order, spelling), path)).unzip();
        reviewed.extend(spellings);
        let scope = Scope::from_iter(scope);
        let commit = changes.filter(|_| is_commit);
        Ok((!scope.is_empty() || has_deletion).then_some(Target { workspace, scope, commit }))
    }
}
