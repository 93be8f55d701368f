//! The index and commits, as snapshots.

use super::index::{self, Checkout};
use super::{GitError, LINK, NO_FILE, SUBMODULE, fields, git, is_checked_out, line, path_of};
use crate::source::paths;
use crate::source::read::{self, Unreadable};
use crate::source::snapshot::{Difference, Snapshot};
use std::path::{Path, PathBuf};

/// The two sides of a change.
#[derive(Clone)]
pub enum Comparison {
    /// `HEAD`, which need not exist yet, and the index.
    Staged,
    /// The merge base of a revision with `HEAD`, and the working tree with its untracked files.
    WorkSince(String),
    /// The same merge base, and the index.
    StagedSince(String),
}

/// A file's content in a repository.
#[derive(Clone, PartialEq, Eq)]
pub struct Blob {
    repository: PathBuf,
    path: String,
    object: String,
}

impl Blob {
    /// As a checkout would write it, so that an encrypted or re-encoded file reads as it does on disk.
    pub fn text(&self) -> Result<String, Unreadable> {
        let bytes = git(&self.repository, &["cat-file", "--filters", &format!("--path={}", self.path), &self.object]);
        read::stream(&bytes.map_err(|error| Unreadable::Io(error.to_string()))?[..])
    }
}

impl Comparison {
    /// The files under `repository` before the change, and after it.
    pub fn snapshots(&self, repository: &Path) -> Result<(Snapshot, Snapshot), GitError> {
        // Outside a repository, `git diff` would take its arguments for files.
        git(repository, &["rev-parse", "--git-dir"])?;
        let (mut before, mut after) = (Snapshot::default(), Snapshot::default());
        if !matches!(self, Comparison::WorkSince(_)) {
            add_differences(&mut after, repository, None)?;
        }
        match self.base(repository)? {
            Some(commit) => add_differences(&mut before, repository, Some(&commit))?,
            None => before.set(repository.to_owned(), Difference::Missing),
        }
        Ok((before, after))
    }

    /// The tracked paths that differ, deleted ones too, relative to `repository`.
    pub fn paths(&self, repository: &Path) -> Result<Vec<PathBuf>, GitError> {
        let base = self.base(repository)?;
        let mut arguments = vec!["diff", "-z", "--name-only", "--no-renames", "--relative"];
        arguments.extend((!matches!(self, Comparison::WorkSince(_))).then_some("--cached"));
        arguments.extend(base.as_deref().into_iter().chain(["--"]));
        Ok(fields(&git(repository, &arguments)?).map(path_of).collect())
    }

    fn base(&self, repository: &Path) -> Result<Option<String>, GitError> {
        match self {
            Comparison::Staged => Ok(line(repository, &["rev-parse", "--verify", "HEAD"]).ok()),
            Comparison::WorkSince(revision) | Comparison::StagedSince(revision) => {
                line(repository, &["merge-base", "--end-of-options", revision, "HEAD"]).map(Some)
            }
        }
    }
}

/// Where `commit`, or else the index, differs from the working tree, in submodules too.
fn add_differences(snapshot: &mut Snapshot, repository: &Path, commit: Option<&str>) -> Result<(), GitError> {
    let options = ["diff", "-z", "--raw", "--no-abbrev", "--no-renames", "--relative", "--ignore-submodules=none"];
    let changes = git(repository, &options.into_iter().chain(commit).chain(["--"]).collect::<Vec<_>>())?;
    for path in fields(&git(repository, &["ls-files", "-z", "--others", "--exclude-standard"])?) {
        snapshot.set(repository.join(path_of(path)), Difference::Untracked);
    }
    let content = |path: &Path, object: &str| {
        let path = paths::shown(&repository.join(path), repository);
        Difference::Content(Blob { repository: repository.to_owned(), path, object: object.to_owned() })
    };
    let entries = index::entries(repository)?;
    for entry in entries.iter().filter(|entry| entry.checkout == Checkout::Unwatched) {
        snapshot.set(repository.join(&entry.path), content(&entry.path, &entry.object));
    }
    for [facts, path] in fields(&changes).collect::<Vec<_>>().as_chunks().0 {
        let (facts, path) = (String::from_utf8_lossy(facts), path_of(path));
        let full = repository.join(&path);
        match facts.trim_start_matches(':').split(' ').collect::<Vec<_>>()[..] {
            [SUBMODULE, _, pinned, ..] if full != repository && is_checked_out(&full) => {
                // A shallow submodule may lack the commit, and then all that it holds is new.
                add_differences(snapshot, &full, Some(pinned))
                    .unwrap_or_else(|_| snapshot.set(full, Difference::Missing));
            }
            [NO_FILE | SUBMODULE | LINK, ..] => snapshot.set(full, Difference::Missing),
            [_, _, object, ..] => snapshot.set(full, content(&path, object)),
            _ => {}
        }
    }
    let is_as_on_disk = |checkout| match checkout {
        Checkout::LeftOut => true,
        Checkout::Unmerged => commit.is_none(),
        _ => false,
    };
    for entry in entries.iter().filter(|entry| is_as_on_disk(entry.checkout)) {
        snapshot.take_from_disk(&repository.join(&entry.path));
    }
    Ok(())
}
