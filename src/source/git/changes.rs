//! Asks git what has changed.

use super::{GitError, git, path_of};
use crate::source::paths;
use crate::source::read::{self, Unreadable};
use std::path::{Path, PathBuf};

/// The source files under a folder that differ from a commit, relative to that folder.
#[derive(Default)]
pub struct Changes {
    /// That commit.
    base: String,
    pub added: Vec<PathBuf>,
    pub modified: Vec<PathBuf>,
    pub deleted: Vec<PathBuf>,
}

impl Changes {
    /// The changed files that still exist, in order.
    pub fn present(&self) -> Vec<PathBuf> {
        let mut present = [&self.added[..], &self.modified].concat();
        present.sort();
        present
    }

    /// The text that `path` had before it changed.
    pub fn former(&self, folder: &Path, path: &Path) -> Result<String, Unreadable> {
        let object = format!("{}:./{}", self.base, paths::shown(&folder.join(path), folder));
        let bytes = git(folder, &["cat-file", "blob", &object]).map_err(|error| Unreadable::Io(error.to_string()))?;
        read::stream(&bytes[..])
    }
}

/// The working tree against the merge base of `revision` and `HEAD`, with untracked files.
pub fn changed_since(folder: &Path, revision: &str) -> Result<Changes, GitError> {
    let mut changes = commit(folder, Some(revision))?;
    changes.added.extend(list(folder, &["--others", "--exclude-standard"])?);
    Ok(changes)
}

/// The tracked files against the merge base with `since`; or else the index against `HEAD`, which need not exist yet.
pub fn commit(folder: &Path, since: Option<&str>) -> Result<Changes, GitError> {
    let Some(revision) = since else { return diff(folder, "--cached", "HEAD") };
    let base = git(folder, &["merge-base", "--end-of-options", revision, "HEAD"])?;
    let base = String::from_utf8_lossy(base.trim_ascii());
    diff(folder, &base, &base)
}

/// The source files in the index.
pub fn tracked(folder: &Path) -> Result<Vec<PathBuf>, GitError> {
    list(folder, &["--cached"])
}

fn list(folder: &Path, which: &[&str]) -> Result<Vec<PathBuf>, GitError> {
    let listing = git(folder, &[&["ls-files", "-z"], which].concat())?;
    Ok(listing.split(|&byte| byte == 0).filter_map(source_path).collect())
}

fn diff(folder: &Path, against: &str, base: &str) -> Result<Changes, GitError> {
    let listing = git(folder, &["diff", "-z", "--name-status", "--no-renames", "--relative", against, "--"])?;
    let fields: Vec<_> = listing.split(|&byte| byte == 0).collect();
    let mut changes = Changes { base: base.to_owned(), ..Changes::default() };
    for [status, path] in fields.as_chunks().0 {
        let list = match status {
            [b'A'] => &mut changes.added,
            [b'D'] => &mut changes.deleted,
            _ => &mut changes.modified,
        };
        list.extend(source_path(path));
    }
    Ok(changes)
}

fn source_path(bytes: &[u8]) -> Option<PathBuf> {
    Some(path_of(bytes)).filter(|path| paths::kind(path).is_some())
}
