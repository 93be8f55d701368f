//! What the index lists. Paths are relative to the folder that is asked about.

use super::{GitError, SUBMODULE, fields, git, is_checked_out, path_of};
use crate::source::root::git_top_level;
use std::path::{Path, PathBuf};

pub(super) struct Entry {
    pub path: PathBuf,
    pub object: String,
    pub checkout: Checkout,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Checkout {
    Plain,
    /// On disk, but git is told not to look at it.
    Unwatched,
    /// A sparse checkout leaves it out, or it is a submodule that is not checked out.
    LeftOut,
    Unmerged,
    Submodule,
}

pub(super) fn entries(folder: &Path) -> Result<Vec<Entry>, GitError> {
    let entry = |record: &[u8]| {
        let tab = memchr::memchr(b'\t', record)?;
        let (facts, path) = (String::from_utf8_lossy(&record[..tab]), path_of(&record[tab + 1..]));
        let [tag, mode, object, stage] = facts.split(' ').collect::<Vec<_>>()[..] else { return None };
        let checkout = match (tag, mode) {
            (_, SUBMODULE) if path.file_name().is_some() && is_checked_out(&folder.join(&path)) => Checkout::Submodule,
            (_, SUBMODULE) => Checkout::LeftOut,
            _ if stage != "0" => Checkout::Unmerged,
            ("H", _) => Checkout::Plain,
            _ if folder.join(&path).exists() => Checkout::Unwatched,
            _ => Checkout::LeftOut,
        };
        Some(Entry { path, object: object.to_owned(), checkout })
    };
    Ok(fields(&git(folder, &["ls-files", "-z", "-v", "--stage"])?).filter_map(entry).collect())
}

/// The files that git tracks, in submodules too.
pub fn tracked(folder: &Path) -> Result<Vec<PathBuf>, GitError> {
    all(folder, |_| true)
}

/// The files that a sparse checkout leaves out, and the submodules that are not checked out.
pub fn absent(folder: &Path) -> Result<Vec<PathBuf>, GitError> {
    all(folder, |checkout| checkout == Checkout::LeftOut)
}

fn all(folder: &Path, is_wanted: fn(Checkout) -> bool) -> Result<Vec<PathBuf>, GitError> {
    if git_top_level(folder).is_none() {
        return Ok(Vec::new());
    }
    let mut paths = Vec::new();
    for Entry { path, checkout, .. } in entries(folder)? {
        if checkout == Checkout::Submodule {
            paths.extend(all(&folder.join(&path), is_wanted)?.into_iter().map(|inner| path.join(inner)));
        } else if is_wanted(checkout) {
            paths.push(path);
        }
    }
    Ok(paths)
}
