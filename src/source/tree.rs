//! The project's source files in memory, kept in step with the disk and with an editor's buffers.

use super::paths;
use super::read::{self, Stamp, Unreadable};
use super::snapshot::{Difference, Snapshot};
use crate::model::{FileId, FileKind, SourceFile, Sources};
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Paths are relative to the root.
#[derive(Clone, Default)]
pub struct Tree {
    files: BTreeMap<PathBuf, Entry>,
    next_id: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Audited,
    /// Ignored or excluded, but needed to understand audited code. It gets no findings.
    Evidence,
}

#[derive(Clone)]
struct Entry {
    id: FileId,
    kind: FileKind,
    standing: Standing,
    origin: Origin,
    content: Result<Arc<SourceFile>, Unreadable>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Disk(Stamp),
    /// To be read again at the next load.
    Stale,
    Overlay,
}

impl Tree {
    /// Reads those of the `listed` files that are new or have changed. Each comes with what keeps it from being read.
    pub fn load(&mut self, root: &Path, snapshot: &Snapshot, listed: BTreeMap<PathBuf, Option<Unreadable>>) {
        let mut entries: Vec<_> =
            listed.into_iter().map(|(path, obstacle)| (self.take(&path), path, obstacle)).collect();
        entries.par_iter_mut().for_each(|(entry, path, obstacle)| {
            let full = root.join(&path);
            let is_current = |stamp| full.metadata().is_ok_and(|metadata| Stamp::of(&metadata) == stamp);
            let (text, origin) = match (entry.origin, snapshot.difference(&full)) {
                (Origin::Overlay, _) => return,
                (_, Some(Difference::Content(blob))) => (blob.text(), Origin::Stale),
                (Origin::Disk(stamp), _) if is_current(stamp) => return,
                _ => match obstacle.take().map_or_else(|| read::regular(&full), Err) {
                    Ok((text, stamp)) => (Ok(text), Origin::Disk(stamp)),
                    Err(cause) => (Err(cause), Origin::Stale),
                },
            };
            entry.origin = origin;
            entry.set(path, text);
        });
        self.files.extend(entries.into_iter().map(|(entry, path, _)| (path, entry)));
    }

    pub fn retain(&mut self, is_kept: impl Fn(&Path) -> bool) {
        self.files.retain(|path, _| is_kept(path));
    }

    /// Gives each file, readable or not, the kind and the standing that `decide` says.
    pub fn classify(&mut self, decide: impl Fn(&Path, Option<&SourceFile>) -> (FileKind, Standing) + Sync) {
        self.files.par_iter_mut().for_each(|(path, entry)| {
            let kind;
            (kind, entry.standing) = decide(path, entry.content.as_deref().ok());
            entry.set_kind(kind);
        });
    }

    pub fn set_kind(&mut self, path: &Path, kind: FileKind) {
        if let Some(entry) = self.files.get_mut(path) {
            entry.set_kind(kind);
        }
    }

    /// Puts `text` in the place of whatever the disk holds at `path`.
    pub fn overlay(&mut self, path: &Path, text: Result<String, Unreadable>) {
        let mut entry = Entry { origin: Origin::Overlay, ..self.take(path) };
        entry.set(path, text);
        self.files.insert(path.to_owned(), entry);
    }

    /// The next load reads `path` from the disk again.
    pub fn drop_overlay(&mut self, path: &Path) {
        if let Some(entry) = self.files.get_mut(path) {
            entry.origin = Origin::Stale;
        }
    }

    pub fn overlaid(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().filter(|(_, entry)| entry.origin == Origin::Overlay).map(|(path, _)| path.as_path())
    }

    /// `None` for a file that is not in the tree.
    pub fn standing(&self, path: &Path) -> Option<Standing> {
        self.files.get(path).map(|entry| entry.standing)
    }

    pub fn get(&self, path: &Path) -> Option<&Arc<SourceFile>> {
        self.files.get(path)?.content.as_ref().ok()
    }

    /// In the order of their paths.
    pub fn files(&self) -> impl Iterator<Item = &Arc<SourceFile>> {
        self.files.values().filter_map(|entry| entry.content.as_ref().ok())
    }

    /// Those that could not be read too.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.keys().map(PathBuf::as_path)
    }

    pub fn sources(&self) -> Sources {
        let mut sources = Sources::default();
        self.files().for_each(|file| sources.insert(file.clone()));
        sources
    }

    pub fn unreadable(&self) -> impl Iterator<Item = (&Path, FileKind, &Unreadable)> {
        self.files.iter().filter_map(|(path, entry)| Some((path.as_path(), entry.kind, entry.content.as_ref().err()?)))
    }

    /// Removes the entry of `path`, or makes a new one.
    fn take(&mut self, path: &Path) -> Entry {
        self.files.remove(path).unwrap_or_else(|| {
            self.next_id += 1;
            Entry {
                id: FileId(self.next_id - 1),
                kind: paths::kind(path).unwrap_or(FileKind::Header),
                standing: Standing::Audited,
                origin: Origin::Stale,
                content: Err(Unreadable::Special),
            }
        })
    }
}

impl Entry {
    fn set_kind(&mut self, kind: FileKind) {
        self.kind = kind;
        if let Some(file) = self.content.as_ref().ok().filter(|file| file.kind != kind) {
            self.content = Ok(Arc::new(SourceFile::new(self.id, file.path.clone(), kind, file.text.clone())));
        }
    }

    /// The same text keeps its `Arc`, so that no front end does its work again.
    fn set(&mut self, path: &Path, text: Result<String, Unreadable>) {
        if !matches!((&self.content, &text), (Ok(file), Ok(text)) if file.text == *text) {
            self.content = text.map(|text| Arc::new(SourceFile::new(self.id, path.to_owned(), self.kind, text)));
        }
    }
}
