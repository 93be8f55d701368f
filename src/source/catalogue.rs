//! Finds the file that a piece of source refers to, whether or not it is one that gets findings.

use super::discover::Listing;
use super::{paths, scan};
use crate::model::{FileKind, SourceFile, tidy};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

/// What a Rust file must hold to be worth a search for paths among its strings.
const SIGNS_OF_PATHS: [&str; 7] = [".cu", ".ptx", ".fatbin", "include!", "include_str!", "#[path", "cargo:"];

/// Extensions that are given to device code, though too seldom or to too much else to be read unless Rust names them.
const RARE_EXTENSIONS: [&str; 8] = ["c++", "cuda", "cuinc", "hip", "inc", "ipp", "tcc", "tpp"];

/// Paths are relative to the root.
pub struct Catalogue<'l> {
    root: &'l Path,
    listing: &'l Listing,
    include_dirs: &'l [PathBuf],
    by_name: FxHashMap<&'l OsStr, FxHashSet<&'l Path>>,
    hidden_folders: FxHashSet<&'l Path>,
}

impl<'l> Catalogue<'l> {
    pub fn new(root: &'l Path, listing: &'l Listing, include_dirs: &'l [PathBuf]) -> Self {
        let mut by_name = FxHashMap::<_, FxHashSet<_>>::default();
        for path in listing.sources.keys().chain(&listing.others).chain(&listing.hidden_files) {
            by_name.entry(path.file_name().unwrap_or_default()).or_default().insert(path.as_path());
        }
        let hidden_folders = listing.hidden_folders.iter().map(PathBuf::as_path).collect();
        Catalogue { root, listing, include_dirs, by_name, hidden_folders }
    }

    /// The files that `file` includes, as C or as a Rust module.
    pub fn included_by(&self, file: &SourceFile) -> Vec<PathBuf> {
        let folder = file.path.parent().unwrap_or(&file.path);
        let includes = scan::includes(&file.text).filter_map(|include| {
            let path = Path::new(include.path);
            let beside = Some(folder).filter(|_| !include.is_angled);
            let folders = beside.into_iter().chain(self.include_dirs.iter().map(PathBuf::as_path));
            // `<version>` is the standard library's, whatever else has that name.
            let is_standard = include.is_angled && path.extension().is_none();
            self.in_folders(path, folders).or_else(|| self.nearest(path, &file.path)).filter(|_| !is_standard)
        });
        let below = file.path.with_extension("");
        let modules = (file.kind == FileKind::Rust).then(|| scan::modules(&file.text)).into_iter().flatten();
        let modules = modules.filter_map(|name| {
            let spellings = [format!("{name}.rs"), format!("{name}/mod.rs")];
            spellings.iter().find_map(|path| self.in_folders(Path::new(path), [&*below, folder].into_iter()))
        });
        includes.chain(modules).collect()
    }

    /// The files of any name that a Rust file takes as Rust code.
    pub fn spliced_by(&self, file: &SourceFile) -> Vec<PathBuf> {
        let paths = (file.kind == FileKind::Rust).then(|| scan::rust_paths(&file.text)).into_iter().flatten();
        let unmarked = paths.map(Path::new).filter(|path| paths::kind(path).is_none());
        unmarked.filter_map(|path| self.in_folders(path, file.path.parent().into_iter())).collect()
    }

    /// The sources that the strings of a Rust file name, or name an image of.
    pub fn named_by(&self, file: &SourceFile) -> Vec<PathBuf> {
        if file.kind != FileKind::Rust || !is_script(file) && !SIGNS_OF_PATHS.iter().any(|it| file.text.contains(it)) {
            return Vec::new();
        }
        let folders = [file.path.parent().unwrap_or(&file.path), package_of(&file.path, self.listing)];
        let source = |literal: &str| {
            let path = Path::new(literal.trim_start_matches('/'));
            if matches!(path.extension()?.to_str()?, "ptx" | "cubin" | "fatbin") {
                return self.nearest(Path::new(path.with_extension("cu").file_name()?), &file.path);
            }
            let is_rare = RARE_EXTENSIONS.contains(&path.extension()?.to_str()?);
            let kind = paths::kind(path).or(is_rare.then_some(FileKind::Header))?;
            let exact = self.in_folders(path, folders.into_iter());
            exact.or_else(|| self.nearest(path, &file.path).filter(|_| kind != FileKind::Rust))
        };
        scan::literals(file).filter_map(source).collect()
    }

    /// Whether the file is read for its own sake.
    pub fn is_source(&self, path: &Path) -> bool {
        self.listing.sources.contains_key(path)
    }

    fn is_in_hidden_folder(&self, path: &Path) -> bool {
        path.ancestors().any(|folder| self.hidden_folders.contains(folder))
    }

    fn in_folders<'f>(&self, path: &Path, folders: impl Iterator<Item = &'f Path>) -> Option<PathBuf> {
        let namesakes = self.by_name.get(path.file_name()?);
        folders.map(|folder| tidy(&folder.join(path))).find(|path| {
            namesakes.is_some_and(|namesakes| namesakes.contains(path.as_path()))
                || self.is_in_hidden_folder(path) && self.root.join(path).is_file()
        })
    }

    /// Of the files whose paths end so, the nearest that is audited, or else the nearest.
    fn nearest(&self, path: &Path, from: &Path) -> Option<PathBuf> {
        let ending: PathBuf = tidy(path).components().filter(|part| matches!(part, Component::Normal(_))).collect();
        let candidates = self.by_name.get(path.file_name()?)?.iter().filter(|it| it.ends_with(&ending) && **it != from);
        let shared = |path: &Path| path.iter().zip(from).take_while(|(one, other)| one == other).count();
        candidates
            .max_by_key(|it| (self.is_source(it), shared(it), Reverse((it.iter().count(), **it))))
            .map(PathBuf::from)
    }
}

/// A folder that a build script names, as a whole or as the start of a pattern.
pub struct ScriptFolder {
    pub path: PathBuf,
    is_recursive: bool,
}

impl ScriptFolder {
    pub fn all_in(file: &SourceFile, listing: &Listing) -> Vec<ScriptFolder> {
        let package = package_of(&file.path, listing);
        let folder = |literal: &str| {
            let literal = literal.trim_start_matches("-I");
            let fixed = match literal.split_once(['*', '{']) {
                Some((start, _)) => start.rsplit_once('/')?.0,
                None => literal,
            };
            let path = tidy(&package.join(fixed));
            let is_folder = fixed.contains(char::is_alphanumeric) && path.is_relative() && !path.starts_with("..");
            is_folder.then(|| ScriptFolder { path, is_recursive: literal.contains("**") })
        };
        if is_script(file) { scan::literals(file).filter_map(folder).collect() } else { Vec::new() }
    }

    pub fn holds(&self, file: &Path) -> bool {
        if self.is_recursive { file.starts_with(&self.path) } else { file.parent() == Some(&self.path) }
    }
}

/// A build script, or code that serves one.
fn is_script(file: &SourceFile) -> bool {
    file.kind == FileKind::Rust
        && (file.path.ends_with("build.rs") || ["cargo:", "\"nvcc\""].iter().any(|sign| file.text.contains(sign)))
}

fn package_of<'p>(file: &'p Path, listing: &Listing) -> &'p Path {
    let is_package = |folder: &&Path| listing.manifests.binary_search(&folder.join(super::MANIFEST_NAME)).is_ok();
    file.ancestors().skip(1).find(is_package).unwrap_or(Path::new(""))
}
