//! Asks git what has changed.

use super::paths;
use super::read::{self, Unreadable};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

#[derive(Debug, thiserror::Error)]
#[error("git {command} failed: {cause}")]
pub struct GitError {
    command: String,
    cause: String,
}

/// The source files under a folder that differ from a commit, relative to that folder.
#[derive(Default)]
pub struct Changes {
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
}

/// The working tree against the merge base of `revision` and `HEAD`, with untracked files.
pub fn changed_since(folder: &Path, revision: &str) -> Result<Changes, GitError> {
    let base = git(folder, &["merge-base", "--end-of-options", revision, "HEAD"])?;
    let mut changes = diff(folder, String::from_utf8_lossy(&base).trim())?;
    let untracked = git(folder, &["ls-files", "-z", "--others", "--exclude-standard"])?;
    changes.added.extend(untracked.split(|&byte| byte == 0).filter_map(source_path));
    Ok(changes)
}

/// The index against `HEAD`, which need not exist yet.
pub fn staged(folder: &Path) -> Result<Changes, GitError> {
    diff(folder, "--cached")
}

/// Whether a commit is being prepared: something is staged, and no edit is left out of the index.
pub fn is_about_to_commit(folder: &Path) -> Result<bool, GitError> {
    let is_staged = !git(folder, &["diff", "--name-only", "--cached"])?.is_empty();
    Ok(is_staged && git(folder, &["diff", "--name-only", "--ignore-submodules"])?.is_empty())
}

/// The text that `HEAD` has for `path`.
pub fn committed(folder: &Path, path: &Path) -> Result<String, Unreadable> {
    let object = format!("HEAD:./{}", paths::shown(&folder.join(path), folder));
    let bytes = git(folder, &["cat-file", "blob", &object]).map_err(|error| Unreadable::Io(error.to_string()))?;
    read::stream(&bytes[..])
}

fn diff(folder: &Path, against: &str) -> Result<Changes, GitError> {
    let listing = git(folder, &["diff", "-z", "--name-status", "--no-renames", "--relative", against, "--"])?;
    let fields: Vec<_> = listing.split(|&byte| byte == 0).collect();
    let mut changes = Changes::default();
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
    #[cfg(unix)]
    let path = PathBuf::from(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes));
    #[cfg(not(unix))]
    let path = PathBuf::from(&*String::from_utf8_lossy(bytes));
    paths::kind(&path).map(|_| path)
}

fn git(folder: &Path, arguments: &[&str]) -> Result<Vec<u8>, GitError> {
    let failure = |cause: String| GitError { command: arguments.join(" ").replace(" --end-of-options", ""), cause };
    let mut command = Command::new("git");
    // Inside a hook git names its index from the top level, and its own folder as if that were the current one.
    if let Some(index) = std::env::var_os("GIT_INDEX_FILE").and_then(|index| std::path::absolute(index).ok()) {
        command.env("GIT_INDEX_FILE", index);
    }
    if super::root::git_top_level(folder).is_some() {
        command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
    }
    let output = command.args(arguments).current_dir(folder).stdin(Stdio::null()).output();
    let output = output.map_err(|error| failure(error.to_string()))?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    Err(failure(stderr.lines().next().unwrap_or("there is no common commit; is the clone shallow?").to_owned()))
}
