//! Globs over paths. One with no slash matches at any depth, and one that matches a folder matches all that is in it.

use globset::{Glob, GlobSet};
use std::path::{Path, PathBuf};
use std::str::FromStr;

/// A pattern that is known to be valid.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PathGlob(String);

impl PathGlob {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for PathGlob {
    type Err = globset::Error;

    fn from_str(pattern: &str) -> Result<Self, Self::Err> {
        Glob::new(pattern).map(|_| PathGlob(pattern.to_owned()))
    }
}

/// Globs that are written from one folder.
pub struct PathGlobs {
    base: PathBuf,
    set: GlobSet,
}

impl PathGlobs {
    pub fn new(base: &Path, globs: &[PathGlob]) -> Self {
        let from_base = |glob: &PathGlob| match Path::new(&glob.0).strip_prefix(base) {
            Ok(inside) => PathGlob(format!("./{}", inside.display())),
            Err(_) => glob.clone(),
        };
        PathGlobs { base: base.to_owned(), set: compile(&globs.iter().map(from_base).collect::<Vec<_>>()) }
    }

    /// `path` is absolute.
    pub fn matches(&self, path: &Path) -> bool {
        !self.set.is_empty() && path.strip_prefix(&self.base).is_ok_and(|inside| self.set.is_match(inside))
    }
}

/// An empty pattern, which is what an unset variable gives, matches nothing.
pub fn compile(globs: &[PathGlob]) -> GlobSet {
    let patterns = globs.iter().filter(|glob| !glob.0.trim().is_empty()).flat_map(|PathGlob(pattern)| {
        let pattern = pattern.trim_end_matches('/');
        let any_depth = if pattern.contains('/') { "" } else { "**/" };
        let pattern = format!("{any_depth}{}", pattern.trim_start_matches("./").trim_start_matches('/'));
        [format!("{pattern}/**"), pattern]
    });
    GlobSet::new(patterns.filter_map(|pattern| Glob::new(&pattern).ok())).unwrap_or_default()
}
