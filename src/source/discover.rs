//! Walks a project for its sources, manifests and configuration files.

use super::gitignore::Ignores;
use super::read::Unreadable;
use super::{CONFIG_NAME, MANIFEST_NAME, paths};
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use walkdir::{DirEntry, WalkDir};

/// Folders that tools keep for themselves.
const NEVER_SOURCE: [&str; 7] = [".git", ".hg", ".jj", ".svn", ".venv", ".cargo", "node_modules"];

pub struct Walk<'a> {
    pub root: &'a Path,
    pub gitignore: bool,
    /// Given absolute paths.
    pub excludes: &'a dyn Fn(&Path) -> bool,
}

/// Paths are relative to the root.
#[derive(Default)]
pub struct Listing {
    /// Each source file, and why it is known to be unreadable, if it is. Unreadable folders are here too.
    pub sources: BTreeMap<PathBuf, Option<Unreadable>>,
    pub manifests: Vec<PathBuf>,
    /// The folders that hold a configuration file.
    pub configured: Vec<PathBuf>,
}

impl Walk<'_> {
    /// Everything under the root, and under the `named` paths even where ignore files hide them.
    pub fn list<'a>(&self, named: impl Iterator<Item = &'a Path>) -> Listing {
        let mut listing = Listing::default();
        let mut folders = FxHashSet::default();
        self.walk(self.root, &mut listing, &mut folders);
        for path in named {
            if !listing.sources.contains_key(path) && !folders.contains(path) {
                let unseen = path.ancestors().skip(1).filter(|folder| !folders.contains(*folder));
                for file in unseen.flat_map(|folder| [folder.join(CONFIG_NAME), folder.join(MANIFEST_NAME)]) {
                    if self.root.join(&file).is_file() {
                        listing.add(file, None);
                    }
                }
                self.walk(&self.root.join(path), &mut listing, &mut folders);
            }
        }
        for paths in [&mut listing.manifests, &mut listing.configured] {
            paths.sort();
            paths.dedup();
        }
        listing
    }

    fn walk(&self, start: &Path, listing: &mut Listing, folders: &mut FxHashSet<PathBuf>) {
        if !start.is_dir() {
            if start.symlink_metadata().is_ok() {
                listing.add(paths::relative(start, self.root), obstacle(start));
            }
            return;
        }
        // Any other start was named by the user, in spite of the ignore files above it.
        let mut ignores = if self.gitignore && start == self.root { Ignores::above(start) } else { Ignores::default() };
        let entries = WalkDir::new(start).into_iter().filter_entry(|entry| {
            let (path, is_folder) = (entry.path(), entry.file_type().is_dir());
            let is_kept =
                entry.depth() == 0 || is_wanted(entry) && !ignores.hide(path, is_folder) && !(self.excludes)(path);
            if is_kept && is_folder && self.gitignore {
                ignores.enter(path);
            }
            is_kept
        });
        let mut links = Vec::new();
        for entry in entries {
            match entry {
                Ok(entry) => {
                    let path = paths::relative(entry.path(), self.root);
                    match entry.file_type() {
                        kind if kind.is_dir() => drop(folders.insert(path)),
                        kind if kind.is_file() => listing.add(path, None),
                        kind if kind.is_symlink() => links.push((path, entry.into_path())),
                        _ => listing.add(path, obstacle(entry.path())),
                    }
                }
                Err(error) => {
                    let path = paths::relative(error.path().unwrap_or(start), self.root);
                    listing.sources.insert(path, error.into_io_error().map(Unreadable::from));
                }
            }
        }
        links.retain(|(_, link)| !self.is_second_name(link, listing));
        links.into_iter().for_each(|(path, link)| listing.add(path, obstacle(&link)));
    }

    /// A link to a folder, or to a source that the walk has found under its own name.
    fn is_second_name(&self, link: &Path, listing: &Listing) -> bool {
        let is_listed = |target: &Path| listing.sources.contains_key(&paths::relative(target, self.root));
        dunce::canonicalize(link).is_ok_and(|target| is_listed(&target) || target.is_dir())
    }
}

impl Listing {
    fn add(&mut self, path: PathBuf, obstacle: Option<Unreadable>) {
        if paths::kind(&path).is_some() {
            self.sources.insert(path, obstacle);
        } else if path.ends_with(MANIFEST_NAME) {
            self.manifests.push(path);
        } else if path.ends_with(CONFIG_NAME) {
            self.configured.extend(path.parent().map(Path::to_owned));
        }
    }
}

fn is_wanted(entry: &DirEntry) -> bool {
    let (name, path) = (entry.file_name(), entry.path());
    if entry.file_type().is_dir() {
        // A Rust module may be called `target` too.
        let is_module = || path.join("mod.rs").exists() || path.with_extension("rs").exists();
        return !NEVER_SOURCE.iter().any(|never| name == *never) && (name != "target" || is_module());
    }
    // The lock files of Emacs and the resource forks of macOS.
    let is_litter = matches!(name.as_encoded_bytes(), [b'.', b'#' | b'_', ..]);
    !is_litter && (paths::kind(path).is_some() || name == MANIFEST_NAME || name == CONFIG_NAME)
}

fn obstacle(path: &Path) -> Option<Unreadable> {
    match fs::metadata(path) {
        Ok(metadata) => (!metadata.is_file()).then_some(Unreadable::Special),
        Err(error) => Some(error.into()),
    }
}
