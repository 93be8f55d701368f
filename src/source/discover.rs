//! Walks a project and lists its files by name.

use super::gitignore::Ignores;
use super::read::Unreadable;
use super::snapshot::Snapshot;
use super::{CONFIG_NAME, MANIFEST_NAME, git, paths};
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// Folders that tools keep for themselves.
const NEVER_SOURCE: [&str; 7] = [".git", ".hg", ".jj", ".svn", ".venv", ".cargo", "node_modules"];

pub struct Walk<'a> {
    pub root: &'a Path,
    pub gitignore: bool,
    /// Given absolute paths. An excluded link is not followed.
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
    /// The files that no name marks as source. One of them may still be included.
    pub others: Vec<PathBuf>,
    /// The files that are ignored or excluded.
    pub hidden_files: Vec<PathBuf>,
    /// The folders that were not entered for the same reason.
    pub hidden_folders: Vec<PathBuf>,
    /// Why git could not say which of the ignored files it tracks.
    pub git_failure: Option<git::GitError>,
    /// Each link that was followed, with the absolute path that it leads to.
    links: Vec<(PathBuf, PathBuf)>,
    /// Every folder that was entered, by its absolute path with no link in it.
    entered: FxHashSet<PathBuf>,
}

impl Walk<'_> {
    /// Everything under the root, and under the `named` paths even where ignore files hide them.
    pub fn list<'a>(&self, named: impl Iterator<Item = &'a Path>, snapshot: &mut Snapshot) -> Listing {
        let mut listing = Listing::default();
        self.walk(self.root, &mut listing);
        self.add_tracked(&mut listing);
        for path in named.filter(|path| path.file_name().is_some()) {
            self.add_named(path, &mut listing);
        }
        if !snapshot.is_disk() {
            listing.links.iter().for_each(|(link, target)| snapshot.alias(&self.root.join(link), target));
            listing.adopt(self.root, snapshot);
        }
        for paths in [&mut listing.manifests, &mut listing.configured] {
            paths.sort();
            paths.dedup();
        }
        listing
    }

    fn add_named(&self, path: &Path, listing: &mut Listing) {
        let full = self.root.join(path);
        let is_entered = |folder: &Path| {
            dunce::canonicalize(self.root.join(folder)).is_ok_and(|real| listing.entered.contains(&real))
        };
        if listing.sources.contains_key(path) || is_entered(path) || !full.is_dir() && paths::kind(path).is_none() {
            return;
        }
        let unseen = path.ancestors().skip(1).filter(|folder| !is_entered(folder));
        let files = unseen.flat_map(|folder| [folder.join(CONFIG_NAME), folder.join(MANIFEST_NAME)]);
        let files: Vec<_> = files.filter(|file| self.root.join(file).is_file()).collect();
        files.into_iter().for_each(|file| listing.add(file, None));
        listing.hidden_files.retain(|file| file != path);
        if full.is_dir() {
            self.walk(&full, listing);
        } else if full.symlink_metadata().is_ok() {
            listing.add(path.to_owned(), obstacle(&full));
        }
    }

    /// Links come last, so that whatever has a name of its own in the project is listed under that.
    fn walk(&self, start: &Path, listing: &mut Listing) {
        let mut links = Vec::new();
        self.walk_without_links(start, listing, &mut links);
        self.follow(links, listing);
    }

    fn walk_without_links(&self, start: &Path, listing: &mut Listing, links: &mut Vec<PathBuf>) {
        let real_start = dunce::canonicalize(start).unwrap_or_else(|_| start.to_owned());
        // Any other start was named by the user or is a link, and the ignore files above it have had their say.
        let mut ignores = if self.gitignore && start == self.root { Ignores::above(start) } else { Ignores::default() };
        let mut entries = WalkDir::new(start).into_iter();
        while let Some(entry) = entries.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    let path = paths::relative(error.path().unwrap_or(start), self.root);
                    listing.sources.insert(path, error.into_io_error().map(Unreadable::from));
                    continue;
                }
            };
            let (full, kind, is_start) = (entry.path(), entry.file_type(), entry.depth() == 0);
            let is_link = kind.is_symlink() && !is_start;
            let is_folder = kind.is_dir() || is_start || is_link && full.is_dir();
            let path = paths::relative(full, self.root);
            let mut is_entered = false;
            if !is_start && if is_folder { is_tool_folder(full) } else { is_litter(full) } {
            } else if !is_start && ignores.hide(full, is_folder) || is_link && is_folder && (self.excludes)(full) {
                if is_folder { &mut listing.hidden_folders } else { &mut listing.hidden_files }.push(path);
            } else if is_link {
                links.push(entry.path().to_owned());
            } else if is_folder {
                is_entered = listing.entered.insert(real_start.iter().chain(&paths::relative(full, start)).collect());
            } else {
                listing.add(path, (!kind.is_file()).then_some(Unreadable::Special));
            }
            if is_entered && self.gitignore {
                ignores.enter(full);
            } else if !is_entered && (kind.is_dir() || is_start) {
                entries.skip_current_dir();
            }
        }
    }

    /// Each file and folder is listed once, however many links lead to it.
    fn follow(&self, mut links: Vec<PathBuf>, listing: &mut Listing) {
        while !links.is_empty() {
            let mut wave = std::mem::take(&mut links);
            wave.sort_by_cached_key(|link| (!link.is_dir(), link.clone()));
            for link in wave {
                let path = paths::relative(&link, self.root);
                match dunce::canonicalize(&link) {
                    Ok(target) if self.root.starts_with(&target) || self.is_listed(&target, listing) => {}
                    Ok(target) if target.is_dir() => {
                        listing.links.push((path, target));
                        self.walk_without_links(&link, listing, &mut links);
                    }
                    target => {
                        let is_source = paths::kind(&path).is_some();
                        listing.links.extend(target.ok().filter(|_| is_source).map(|target| (path.clone(), target)));
                        listing.add(path, obstacle(&link));
                    }
                }
            }
        }
    }

    fn is_listed(&self, real: &Path, listing: &Listing) -> bool {
        let through_links = listing
            .links
            .iter()
            .filter_map(|(link, target)| Some(link.iter().chain(real.strip_prefix(target).ok()?).collect::<PathBuf>()));
        let mut names = through_links.chain([paths::relative(real, self.root)]);
        listing.entered.contains(real) || names.any(|name| listing.sources.contains_key(&name))
    }

    /// As for git, an ignore file has no say over what is tracked.
    fn add_tracked(&self, listing: &mut Listing) {
        let may_matter = |path: &PathBuf| paths::kind(path).is_some() || is_settings(path);
        if listing.hidden_folders.is_empty() && !listing.hidden_files.iter().any(may_matter) {
            return;
        }
        let tracked = git::tracked(self.root).map_err(|error| listing.git_failure = Some(error)).unwrap_or_default();
        let hidden: FxHashSet<_> = listing.hidden_files.iter().chain(&listing.hidden_folders).map(|it| &**it).collect();
        let is_hidden = |path: &PathBuf| path.ancestors().any(|place| hidden.contains(place));
        let revealed: FxHashSet<_> = tracked.into_iter().filter(is_hidden).collect();
        listing.hidden_files.retain(|path| !revealed.contains(path));
        let mut links = Vec::new();
        for path in revealed.into_iter().filter(|path| !is_in_tool_folder(self.root, path)) {
            let full = self.root.join(&path);
            if full.is_symlink() && !(self.excludes)(&full) {
                listing.hidden_folders.retain(|folder| *folder != path);
                links.push(full);
            } else if full.is_file() {
                listing.add(path, None);
            }
        }
        self.follow(links, listing);
    }
}

impl Listing {
    /// Moves the sources that `excludes` matches among the hidden files, and drops such manifests.
    pub fn exclude(&mut self, excludes: impl Fn(&Path) -> bool) {
        let excluded = self.sources.extract_if(.., |path, _| excludes(path)).map(|(path, _)| path);
        self.hidden_files.extend(excluded.chain(self.manifests.extract_if(.., |path| excludes(path))));
    }

    /// If `folder` lies in a hidden folder, lists what it holds among the hidden files.
    pub fn look_into(&mut self, root: &Path, folder: &Path) {
        if !self.hidden_folders.iter().any(|hidden| folder.starts_with(hidden)) {
            return;
        }
        let entries = WalkDir::new(root.join(folder)).into_iter().filter_entry(|entry| !is_tool_folder(entry.path()));
        let files = entries.flatten().filter(|entry| entry.file_type().is_file());
        self.hidden_files.extend(files.map(|entry| paths::relative(entry.path(), root)));
    }

    /// Every path that the walk has met, but for the folders that it entered.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let lists = [&self.manifests, &self.others, &self.hidden_files, &self.hidden_folders];
        self.sources.keys().chain(lists.into_iter().flatten()).map(PathBuf::as_path)
    }

    fn add(&mut self, path: PathBuf, obstacle: Option<Unreadable>) {
        if paths::kind(&path).is_some() {
            self.sources.insert(path, obstacle);
        } else if path.ends_with(MANIFEST_NAME) {
            self.manifests.push(path);
        } else if path.ends_with(CONFIG_NAME) {
            self.configured.extend(path.parent().map(Path::to_owned));
        } else {
            self.others.push(path);
        }
    }

    /// Turns the listing of the disk into that of `snapshot`.
    fn adopt(&mut self, root: &Path, snapshot: &Snapshot) {
        let is_source = |path: &PathBuf| !snapshot.lacks_source(&root.join(path));
        self.sources.retain(|path, _| is_source(path));
        self.others.retain(is_source);
        self.manifests
            .retain(|path| snapshot.difference(&root.join(path)).is_none() || snapshot.exists(&root.join(path)));
        self.configured.retain(|folder| snapshot.exists(&root.join(folder).join(CONFIG_NAME)));
        let stored = snapshot.stored().filter_map(|path| path.strip_prefix(root).ok());
        stored.filter(|path| !is_in_tool_folder(root, path)).for_each(|path| self.add(path.to_owned(), None));
    }
}

/// Whether a folder above `path` belongs to a tool, so that nothing in it is ever read.
pub fn is_in_tool_folder(root: &Path, path: &Path) -> bool {
    path.ancestors().skip(1).any(|folder| folder.file_name().is_some() && is_tool_folder(&root.join(folder)))
}

fn is_tool_folder(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default();
    // A library whose root lies beside its manifest may have a module called `target`.
    let is_module = || folder.join("mod.rs").exists() || folder.with_extension("rs").exists();
    let is_cargos = || {
        ["CACHEDIR.TAG", ".rustc_info.json"].iter().any(|mark| folder.join(mark).exists())
            || folder.with_file_name(MANIFEST_NAME).exists() && !is_module()
    };
    NEVER_SOURCE.iter().any(|never| name == *never) || name == "target" && is_cargos()
}

/// The lock files of Emacs and the resource forks of macOS.
fn is_litter(file: &Path) -> bool {
    matches!(file.file_name().unwrap_or_default().as_encoded_bytes(), [b'.', b'#' | b'_', ..])
}

fn is_settings(file: &Path) -> bool {
    file.ends_with(MANIFEST_NAME) || file.ends_with(CONFIG_NAME)
}

pub(super) fn obstacle(path: &Path) -> Option<Unreadable> {
    match fs::metadata(path) {
        Ok(metadata) => (!metadata.is_file()).then_some(Unreadable::Special),
        Err(error) => Some(error.into()),
    }
}
