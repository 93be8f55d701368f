//! What the index lists.

use super::{GitError, SUBMODULE, fields, git, is_checked_out, path_of};
use crate::source::root::git_top_level;
use std::path::{Path, PathBuf};

/// The files that a sparse checkout leaves out and the submodules that are not checked out, relative to `folder`.
pub fn absent(folder: &Path) -> Result<Vec<PathBuf>, GitError> {
    if git_top_level(folder).is_none() {
        return Ok(Vec::new());
    }
    let mut missing = Vec::new();
    for record in fields(&git(folder, &["ls-files", "-z", "-t", "--stage"])?) {
        let Some(tab) = memchr::memchr(b'\t', record) else { continue };
        let (facts, path) = (String::from_utf8_lossy(&record[..tab]), path_of(&record[tab + 1..]));
        let full = folder.join(&path);
        match facts.split(' ').collect::<Vec<_>>()[..] {
            [_, SUBMODULE, ..] if full != folder && is_checked_out(&full) => {
                missing.extend(absent(&full)?.into_iter().map(|inner| path.join(inner)));
            }
            [_, SUBMODULE, ..] => missing.push(path),
            ["S", ..] if !full.exists() => missing.push(path),
            _ => {}
        }
    }
    Ok(missing)
}
