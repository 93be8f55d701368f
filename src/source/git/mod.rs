//! Asks git what it tracks and what has changed.

mod index;
mod renames;
mod versions;

pub use index::{absent, tracked};
pub use renames::Renames;
pub use versions::{Blob, Comparison};

use super::root::git_top_level;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

#[derive(Debug, thiserror::Error)]
#[error("git {command} failed: {cause}")]
pub struct GitError {
    command: String,
    cause: String,
}

fn git(folder: &Path, arguments: &[&str]) -> Result<Vec<u8>, GitError> {
    let failure = |cause: String| GitError { command: arguments.join(" ").replace(" --end-of-options", ""), cause };
    let mut command = Command::new("git");
    // An audit must not start a program that the repository's own settings name as its monitor.
    command.args(["-c", "core.fsmonitor="]);
    // What git exports to a hook holds only at the top level of the hook's own repository.
    if let Some(top) = git_top_level(folder) {
        command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
        command.envs(inherited_index(top).map(|index| ("GIT_INDEX_FILE", index)));
    }
    let output = command.args(arguments).current_dir(folder).stdin(Stdio::null()).output();
    let output = output.map_err(|error| failure(error.to_string()))?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    Err(failure(stderr.lines().next().unwrap_or("there is no common commit; is the clone shallow?").to_owned()))
}

/// The index of the commit that is being made, if this process runs in the repository at `top`.
fn inherited_index(top: &Path) -> Option<PathBuf> {
    let index = top.join(std::env::var_os("GIT_INDEX_FILE")?);
    let cwd = dunce::canonicalize(".").ok()?;
    (git_top_level(&cwd) == Some(top) && index.is_file()).then_some(index)
}

/// The one line that a command prints.
fn line(folder: &Path, arguments: &[&str]) -> Result<String, GitError> {
    git(folder, arguments).map(|output| String::from_utf8_lossy(output.trim_ascii()).into_owned())
}

/// The fields of what `-z` prints.
fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}

fn path_of(bytes: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return PathBuf::from(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes));
    #[cfg(not(unix))]
    return PathBuf::from(&*String::from_utf8_lossy(bytes));
}

// Modes in a tree or in the index.
const NO_FILE: &str = "000000";
const LINK: &str = "120000";
const SUBMODULE: &str = "160000";

fn is_checked_out(submodule: &Path) -> bool {
    submodule.join(".git").exists()
}
