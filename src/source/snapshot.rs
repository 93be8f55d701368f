//! One version of the project's files: the disk, the index or a commit.

use super::git::Blob;
use super::read::{self, Unreadable};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Holds only the places where the version differs from the disk, so the default is the disk. Paths are absolute.
#[derive(Clone, Default)]
pub struct Snapshot(BTreeMap<PathBuf, Difference>);

#[derive(Clone, PartialEq, Eq)]
pub enum Difference {
    Content(Blob),
    /// The version lacks this file, or all of this folder.
    Missing,
    /// Git does not know it. It is no source of the version, but local settings still hold.
    Untracked,
}

impl Snapshot {
    pub fn set(&mut self, path: PathBuf, difference: Difference) {
        self.0.insert(path, difference);
    }

    pub fn take_from_disk(&mut self, path: &Path) {
        self.0.remove(path);
    }

    /// Makes what differs under `target` differ under its second name too.
    pub fn alias(&mut self, link: &Path, target: &Path) {
        let inside = self.0.iter().filter_map(|(path, how)| Some((path.strip_prefix(target).ok()?, how)));
        let aliases: Vec<_> = inside.map(|(rest, how)| (link.iter().chain(rest).collect(), how.clone())).collect();
        self.0.extend(aliases);
    }

    pub fn difference(&self, path: &Path) -> Option<&Difference> {
        let above = || path.ancestors().take_while(|_| !self.0.is_empty()).filter_map(|folder| self.0.get(folder));
        self.0.get(path).or_else(|| above().find(|how| !matches!(how, Difference::Content(_))))
    }

    pub fn is_disk(&self) -> bool {
        self.0.is_empty()
    }

    /// The files whose content is git's. The disk may lack them.
    pub fn stored(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().filter(|(_, how)| matches!(how, Difference::Content(_))).map(|(path, _)| path.as_path())
    }

    pub fn lacks_source(&self, path: &Path) -> bool {
        matches!(self.difference(path), Some(Difference::Missing | Difference::Untracked))
    }

    pub fn exists(&self, path: &Path) -> bool {
        match self.difference(path) {
            Some(Difference::Content(_)) => true,
            Some(Difference::Missing) => false,
            Some(Difference::Untracked) | None => path.exists(),
        }
    }

    pub fn text(&self, path: &Path) -> Result<String, Unreadable> {
        match self.difference(path) {
            Some(Difference::Content(blob)) => blob.text(),
            Some(Difference::Missing) => Err(std::io::Error::from(std::io::ErrorKind::NotFound).into()),
            Some(Difference::Untracked) | None => read::text(path),
        }
    }
}
