//! The project's source files in memory, kept in step with the disk and with an editor's buffers.

use super::paths;
use super::read::{self, Stamp, Unreadable};
use crate::model::{FileId, SourceFile, Sources};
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

#[derive(Clone)]
struct Entry {
    id: FileId,
    origin: Origin,
    content: Result<Arc<SourceFile>, Unreadable>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Disk(Stamp),
    /// To be read at the next refresh.
    Stale,
    Overlay,
}

impl Tree {
    /// Reads the listed files that are new or have changed, and forgets those that are gone.
    pub fn refresh(&mut self, root: &Path, listed: BTreeMap<PathBuf, Option<Unreadable>>) {
        self.files.retain(|path, entry| entry.origin == Origin::Overlay || listed.contains_key(path));
        let mut readable = Vec::new();
        for (path, obstacle) in listed {
            let entry = self.entry(path);
            if entry.origin != Origin::Overlay {
                readable.push(obstacle);
            }
        }
        let on_disk = self.files.iter_mut().filter(|(_, entry)| entry.origin != Origin::Overlay);
        let on_disk: Vec<_> = on_disk.zip(readable).collect();
        on_disk.into_par_iter().for_each(|((path, entry), obstacle)| {
            let full = root.join(path);
            let is_current = |stamp| full.metadata().is_ok_and(|metadata| Stamp::of(&metadata) == stamp);
            if !matches!(entry.origin, Origin::Disk(stamp) if is_current(stamp)) {
                let read = obstacle.map_or_else(|| read::regular(&full), Err);
                entry.origin = read.as_ref().map_or(Origin::Stale, |(_, stamp)| Origin::Disk(*stamp));
                entry.set(path, read.map(|(text, _)| text));
            }
        });
    }

    /// Puts `text` in the place of whatever the disk holds at `path`.
    pub fn overlay(&mut self, path: &Path, text: Result<String, Unreadable>) {
        let entry = self.entry(path.to_owned());
        entry.origin = Origin::Overlay;
        entry.set(path, text);
    }

    /// The next refresh reads `path` from the disk again.
    pub fn drop_overlay(&mut self, path: &Path) {
        if let Some(entry) = self.files.get_mut(path) {
            entry.origin = Origin::Stale;
        }
    }

    pub fn remove(&mut self, path: &Path) {
        self.files.remove(path);
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.files.contains_key(path)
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

    pub fn unreadable(&self) -> impl Iterator<Item = (&Path, &Unreadable)> {
        self.files.iter().filter_map(|(path, entry)| Some((path.as_path(), entry.content.as_ref().err()?)))
    }

    fn entry(&mut self, path: PathBuf) -> &mut Entry {
        self.files.entry(path).or_insert_with(|| {
            self.next_id += 1;
            Entry { id: FileId(self.next_id - 1), origin: Origin::Stale, content: Err(Unreadable::Special) }
        })
    }
}

impl Entry {
    /// The same text keeps its `Arc`, so that no front end does its work again.
    fn set(&mut self, path: &Path, text: Result<String, Unreadable>) {
        if !matches!((&self.content, &text), (Ok(file), Ok(text)) if file.text == *text) {
            self.content = text.and_then(|text| {
                let kind = paths::kind(path).ok_or(Unreadable::Special)?;
                Ok(Arc::new(SourceFile::new(self.id, path.to_owned(), kind, text)))
            });
        }
    }
}
