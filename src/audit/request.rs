//! From the paths that were given to the projects that they lie in.

use super::commit::Change;
use super::{Progress, Scope, Workspace};
use crate::config::Overrides;
use crate::model::Report;
use crate::source::git::{Comparison, GitError};
use crate::source::read::Unreadable;
use crate::source::{paths, root};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const NOT_SOURCE: &str = "it is not CUDA, Rust or C++ source";

pub struct Request {
    pub paths: Vec<PathBuf>,
    pub filter: Filter,
    pub overrides: Arc<Overrides>,
    pub progress: Arc<Progress>,
}

/// What narrows the paths, or stands in for their content.
pub enum Filter {
    None,
    /// What a change touches, and what it breaks elsewhere.
    Change(Comparison),
    /// The text of the only path, which need not exist.
    Text(Result<String, Unreadable>),
}

/// A project that has been read, with the part of it to report on.
pub struct Target {
    pub workspace: Workspace,
    pub scope: Scope,
    pub change: Option<Change>,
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

    /// An audit of folders that has looked at no file is no pass.
    pub(super) fn require_something(&self, report: &mut Report) {
        if matches!(self.filter, Filter::None) && report.coverage.files == 0 && report.is_complete() {
            let folders = self.paths.iter().filter(|path| self.overrides.cwd.join(path).is_dir());
            let cause = "no CUDA or Rust file lies there, or each is ignored or excluded";
            report.errors.extend(folders.map(|folder| format!("{}: nothing to audit: {cause}", folder.display())));
        }
    }

    fn examine(&self, order: usize, path: &Path, report: &mut Report) -> Option<Given> {
        let spelling = path.to_string_lossy().into_owned();
        let full = self.overrides.cwd.join(path);
        let is_folder = match self.filter {
            Filter::Text(_) => Ok(false),
            _ => full.metadata().map(|metadata| metadata.is_dir()),
        };
        match is_folder.and_then(|is_folder| Ok((is_folder, root::resolve_within(&full)?))) {
            Ok((true, absolute)) if absolute.read_dir().is_ok_and(|mut entries| entries.next().is_none()) => {
                report.errors.push(format!("{spelling}: nothing to audit: the folder is empty"));
            }
            Ok((is_folder, absolute)) if is_folder || self.may_be_read(&absolute) => {
                return Some(Given { order, spelling, absolute, is_folder });
            }
            Ok(_) => report.notes.push(format!("{spelling}: passed over: {NOT_SOURCE}")),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                report.errors.push(format!("{spelling}: no such file or folder"));
            }
            Err(error) => report.errors.push(format!("{spelling}: {error}")),
        }
        None
    }

    /// A file of any name may be included, if it lies in a project.
    fn may_be_read(&self, file: &Path) -> bool {
        let root = || self.overrides.root.as_deref().or_else(|| root::marked(file));
        paths::kind(file).is_some() || root().is_some_and(|root| file.starts_with(root))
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
    ) -> Result<Option<Target>, GitError> {
        let mut workspace = Workspace::new(root, self.overrides.clone(), self.progress.clone());
        let asked: Scope = given.iter().map(|path| path.inside(root)).collect();
        if let Filter::Change(comparison) = &self.filter {
            let before;
            (before, workspace.snapshot) = comparison.snapshots(self.repository(root, given))?;
            workspace.refresh(&asked);
            let Some(change) = Change::between(before, &workspace, asked) else {
                report.notes.push("no source file has changed".to_owned());
                return Ok(None);
            };
            let files = change.files(&workspace);
            reviewed.extend(files.iter().map(|path| (given[0].order, workspace.shown(path))));
            return Ok(Some(Target { workspace, scope: Scope::from_iter(files), change: Some(change) }));
        }
        // Before the refresh, which reads what the text includes; and after it, which tells whether the file is included.
        self.lay_text_over(&asked, &mut workspace);
        workspace.refresh(&asked);
        self.lay_text_over(&asked, &mut workspace);
        let mut wanted = Vec::new();
        for (Given { order, spelling, is_folder, .. }, path) in given.iter().map(|given| (given, given.inside(root))) {
            if workspace.configuration.excludes(&path) {
                report.notes.push(format!("{spelling}: passed over: it is excluded"));
            } else if !is_folder && !workspace.audits(&path) {
                report.notes.push(format!("{spelling}: passed over: {NOT_SOURCE}"));
            } else {
                reviewed.push((*order, spelling.clone()));
                wanted.push(path);
            }
        }
        Ok((!wanted.is_empty()).then(|| Target { workspace, scope: Scope::from_iter(wanted), change: None }))
    }

    fn lay_text_over(&self, asked: &Scope, workspace: &mut Workspace) {
        if let Filter::Text(text) = &self.filter {
            asked.paths().for_each(|path| workspace.overlay(path, text.clone()));
        }
    }

    /// Where git is asked. From inside a submodule, revisions and the index are the submodule's.
    fn repository<'a>(&'a self, root: &'a Path, given: &[&Given]) -> &'a Path {
        let holds_all = |top: &&Path| top.starts_with(root) && given.iter().all(|path| path.absolute.starts_with(top));
        root::git_top_level(&self.overrides.cwd).filter(holds_all).or_else(|| root::git_top_level(root)).unwrap_or(root)
    }
}
