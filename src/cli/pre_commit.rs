//! What pre-commit means by the files that it passes. It runs one command for a commit, a range of commits and
//! `--all-files` alike, never names a deleted file, and splits a long list over several runs.

use crate::audit::Filter;
use crate::model::{Finding, Location};
use crate::source::git::{self, Comparison, GitError};
use crate::source::paths;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// A little under the bytes of file names at which pre-commit starts another run.
const FULL_LINE: usize = if cfg!(windows) { 28_000 } else { 120_000 };

/// One run's share of the findings. Paths are absolute.
pub struct Share {
    own: BTreeSet<PathBuf>,
    /// The files that pre-commit chose from.
    offered: BTreeSet<PathBuf>,
    part: Part,
}

/// Which part of pre-commit's list a run has.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Whole,
    First,
    Later,
}

/// What to audit for `files`, which are relative to the top level, `cwd`.
pub fn interpret(cwd: &Path, files: Vec<PathBuf>) -> Result<(Vec<PathBuf>, Filter, Share), GitError> {
    let comparison = std::env::var("PRE_COMMIT_FROM_REF").map_or(Comparison::Staged, Comparison::StagedSince);
    let is_source = |path: &PathBuf| paths::kind(path).is_some();
    let (present, deleted): (BTreeSet<_>, _) =
        comparison.paths(cwd)?.into_iter().partition(|path| cwd.join(path).symlink_metadata().is_ok());
    if !files.iter().all(|file| present.contains(file)) {
        let share = Share::new(cwd, &files, git::tracked(cwd)?.into_iter().filter(is_source).collect());
        return Ok((files, Filter::None, share));
    }
    let (sources, others): (Vec<_>, Vec<_>) = present.into_iter().partition(is_source);
    let share = Share::new(cwd, &files, sources);
    // A deleted file may have lain in another project than the files that are named.
    let is_whole = files.is_empty() || deleted.iter().any(is_source);
    // pre-commit passes no settings, and no included file with an unusual name.
    let others = others.into_iter().filter(|path| cwd.join(path).is_file());
    let paths = if is_whole { Vec::new() } else { files.into_iter().chain(others).collect() };
    Ok((paths, Filter::Change(comparison), share))
}

impl Share {
    fn new(cwd: &Path, own: &[PathBuf], mut offered: Vec<PathBuf>) -> Self {
        offered.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        let absolute = |files: &[PathBuf]| files.iter().map(|file| cwd.join(file)).collect();
        Share { own: absolute(own), offered: absolute(&offered), part: Part::of(own, &offered) }
    }

    /// A finding with ends in two parts of the list belongs to the one that has its first end.
    pub fn has(&self, finding: &Finding) -> bool {
        let ends = finding.locations().map(Location::absolute);
        let ends: Vec<_> = ends.filter(|end| self.own.contains(end) || self.offered.contains(end)).collect();
        match (ends.first(), self.part) {
            (None, part) => part != Part::Later,
            (Some(_), Part::Whole) => ends.iter().any(|end| self.own.contains(end)),
            (Some(first), Part::First | Part::Later) => self.own.contains(first),
        }
    }
}

impl Part {
    /// In doubt it is the whole, since a finding that is printed twice does less harm than one that is lost.
    fn of(own: &[PathBuf], offered: &[PathBuf]) -> Part {
        let fills_a_line =
            |files: &[PathBuf]| files.iter().map(|file| file.as_os_str().len() + 1).sum::<usize>() >= FULL_LINE;
        let start = offered.iter().position(|file| Some(file) == own.first());
        match start.map(|start| offered.split_at(start)) {
            Some(([], rest)) if rest.starts_with(own) && fills_a_line(own) => Part::First,
            Some((before, rest)) if rest.starts_with(own) && fills_a_line(before) => {
                if rest == own || fills_a_line(own) { Part::Later } else { Part::Whole }
            }
            _ => Part::Whole,
        }
    }
}
