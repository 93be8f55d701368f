//! Follows a file that is gone to the name that it has now.

use super::{fields, git, line, path_of};
use rustc_hash::{FxHashMap, FxHashSet};
use std::path::{Path, PathBuf};

/// Paths are relative to the folder. Where git fails, nothing has been renamed.
pub struct Renames<'a> {
    folder: &'a Path,
    /// Each old name with its new one, by the arguments that `git diff` was given.
    diffs: FxHashMap<Vec<String>, FxHashMap<PathBuf, PathBuf>>,
    fates: FxHashMap<PathBuf, Fate>,
}

enum Fate {
    Became(PathBuf),
    Deleted,
    /// It went before the history of this shallow clone begins.
    Forgotten,
}

impl<'a> Renames<'a> {
    pub fn new(folder: &'a Path) -> Self {
        Renames { folder, diffs: FxHashMap::default(), fates: FxHashMap::default() }
    }

    /// Whether `old` was renamed to `new`, or may have been for all that a shallow clone knows.
    pub fn may_have_become(&mut self, old: &Path, new: &Path) -> bool {
        if !self.fates.contains_key(old) {
            let fate = self.follow(old);
            self.fates.insert(old.to_owned(), fate);
        }
        match self.fates.get(old) {
            Some(Fate::Became(name)) => name == new,
            Some(Fate::Forgotten) => true,
            Some(Fate::Deleted) | None => false,
        }
    }

    fn follow(&mut self, old: &Path) -> Fate {
        let (mut name, mut seen) = (old.to_owned(), FxHashSet::default());
        while seen.insert(name.clone()) {
            match self.step(&name) {
                Fate::Became(next) if !self.folder.join(&next).exists() => name = next,
                fate => return fate,
            }
        }
        Fate::Deleted
    }

    fn step(&mut self, name: &Path) -> Fate {
        if let Some(next) = self.renamed(vec!["HEAD".to_owned()], name) {
            return Fate::Became(next);
        }
        let pathspec = format!(":(literal){}", name.display());
        match line(self.folder, &["rev-list", "-1", "HEAD", "--", &pathspec]) {
            Ok(last) if !last.is_empty() => {
                self.renamed(vec![format!("{last}^"), last], name).map_or(Fate::Deleted, Fate::Became)
            }
            Ok(_) if self.is_shallow() => Fate::Forgotten,
            _ => Fate::Deleted,
        }
    }

    fn renamed(&mut self, revisions: Vec<String>, name: &Path) -> Option<PathBuf> {
        let pairs = self.diffs.entry(revisions).or_insert_with_key(|revisions| {
            let options = ["diff", "-z", "--name-status", "--find-renames", "--diff-filter=R", "--relative"];
            let arguments: Vec<_> = options.into_iter().chain(revisions.iter().map(|each| &**each)).collect();
            let output = git(self.folder, &[&arguments[..], &["--"]].concat()).unwrap_or_default();
            let fields: Vec<_> = fields(&output).collect();
            fields.as_chunks().0.iter().map(|[_, old, new]| (path_of(old), path_of(new))).collect()
        });
        pairs.get(name).cloned()
    }

    fn is_shallow(&self) -> bool {
        line(self.folder, &["rev-parse", "--is-shallow-repository"]).is_ok_and(|answer| answer == "true")
    }
}
