//! The part of a project whose findings are wanted.

use crate::model::{FileId, Finding, Sources};
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// Files and folders, relative to the root. The empty path is the root itself.
#[derive(Clone, Default)]
pub struct Scope(BTreeSet<PathBuf>);

impl Scope {
    pub fn whole() -> Self {
        Scope::from_iter([PathBuf::new()])
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(PathBuf::as_path)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `path` was given itself, and not through a folder.
    pub fn names(&self, path: &Path) -> bool {
        self.0.contains(path)
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.is_whole() || path.ancestors().any(|folder| self.names(folder))
    }

    /// Whether anything in `folder` is in scope.
    pub fn overlaps(&self, folder: &Path) -> bool {
        self.contains(folder) || self.paths().any(|path| path.starts_with(folder))
    }

    pub fn touches(&self, finding: &Finding) -> bool {
        finding.locations().any(|location| self.contains(&location.file.path))
    }

    pub fn files(&self, sources: &Sources) -> FxHashSet<FileId> {
        sources.iter().filter(|file| self.contains(&file.path)).map(|file| file.id).collect()
    }

    fn is_whole(&self) -> bool {
        self.0.first().is_some_and(|path| path.as_os_str().is_empty())
    }
}

impl FromIterator<PathBuf> for Scope {
    fn from_iter<I: IntoIterator<Item = PathBuf>>(paths: I) -> Self {
        Scope(paths.into_iter().collect())
    }
}
