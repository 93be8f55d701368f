//! Reads a project's sources and whatever they refer to, and decides which of them are CUDA.

use super::catalogue::{Catalogue, ScriptFolder};
use super::discover::{Listing, obstacle};
use super::snapshot::Snapshot;
use super::tree::{Standing, Tree};
use super::{paths, scan};
use crate::model::{FileKind, SourceFile};
use aho_corasick::AhoCorasick;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::path::{Path, PathBuf};

const KERNEL: &str = "__global__";
const DEVICE_FUNCTION: &str = "__device__";

/// Paths are relative to the root.
pub struct Gather<'a> {
    pub root: &'a Path,
    pub snapshot: &'a Snapshot,
    pub include_dirs: &'a [PathBuf],
    pub excludes: &'a (dyn Fn(&Path) -> bool + Sync),
}

/// The files that references have led to.
#[derive(Default)]
struct Reached {
    all: FxHashSet<PathBuf>,
    included: FxHashSet<PathBuf>,
    named_by_rust: FxHashSet<PathBuf>,
    /// Rust code under a name that does not say so.
    spliced: FxHashSet<PathBuf>,
}

impl Gather<'_> {
    /// Brings `tree` up to date. A file that is not a listed source is in it only while another needs it.
    pub fn fill(&self, tree: &mut Tree, listing: &mut Listing) {
        listing.sources.extend(tree.overlaid().filter(|path| paths::kind(path).is_some()).map(|it| (it.into(), None)));
        listing.exclude(self.excludes);
        tree.load(self.root, self.snapshot, listing.sources.clone());
        let compiled = self.hidden_in_script_folders(tree, listing);
        let listing = &*listing;
        let catalogue = Catalogue::new(self.root, listing, self.include_dirs);

        let is_start =
            |file: &SourceFile| matches!(compiled_as(file), FileKind::Rust | FileKind::Cuda | FileKind::CudaHeader);
        let (starts, plain_c): (Vec<_>, Vec<_>) = listing
            .sources
            .par_iter()
            .map(|(path, _)| path.clone())
            .partition(|path| tree.get(path).is_some_and(|file| is_start(file)));
        let mut reached = Reached::default();
        self.follow([starts, compiled].concat(), tree, &catalogue, &mut reached);
        self.follow(self.hidden_with_wanted_kernels(tree, listing, &reached), tree, &catalogue, &mut reached);
        let from_cuda = std::mem::take(&mut reached.included);
        self.follow(plain_c, tree, &catalogue, &mut reached);

        tree.retain(|path| reached.all.contains(path));
        let others: FxHashSet<_> =
            listing.others.iter().filter(|path| reached.all.contains(*path)).map(|it| &**it).collect();
        tree.classify(|path, file| {
            let is_audited = listing.sources.contains_key(path) || others.contains(path) && !(self.excludes)(path);
            let kind = match file {
                _ if reached.spliced.contains(path) => FileKind::Rust,
                Some(file) => kind(file, from_cuda.contains(path), reached.named_by_rust.contains(path)),
                None if from_cuda.contains(path) => FileKind::CudaHeader,
                // It may be a folder, and hold anything.
                None => paths::kind(path).unwrap_or(FileKind::Cuda),
            };
            (kind, if is_audited { Standing::Audited } else { Standing::Evidence })
        });
    }

    fn follow(&self, mut wave: Vec<PathBuf>, tree: &mut Tree, catalogue: &Catalogue, reached: &mut Reached) {
        loop {
            wave.retain(|path| reached.all.insert(path.clone()));
            if wave.is_empty() {
                return;
            }
            let unread = wave.iter().filter(|path| !catalogue.is_source(path));
            tree.load(
                self.root,
                self.snapshot,
                unread.map(|path| (path.clone(), obstacle(&self.root.join(path)))).collect(),
            );
            wave.iter().filter(|path| reached.spliced.contains(*path)).for_each(|it| tree.set_kind(it, FileKind::Rust));
            let files = wave.par_iter().filter_map(|path| tree.get(path));
            let spliced: Vec<_> = files.clone().flat_map_iter(|file| catalogue.spliced_by(file)).collect();
            let (included, named): (Vec<_>, Vec<_>) =
                files.map(|file| (catalogue.included_by(file), catalogue.named_by(file))).unzip();
            let (included, named) = (included.concat(), named.concat());
            wave = included
                .iter()
                .chain(&named)
                .chain(&spliced)
                .filter(|path| !reached.all.contains(*path))
                .cloned()
                .collect();
            wave.sort();
            reached.included.extend(included);
            reached.named_by_rust.extend(named);
            reached.spliced.extend(spliced);
        }
    }

    /// The hidden `.cu` files in the folders that build scripts name.
    fn hidden_in_script_folders(&self, tree: &Tree, listing: &mut Listing) -> Vec<PathBuf> {
        if listing.hidden_files.is_empty() && listing.hidden_folders.is_empty() {
            return Vec::new();
        }
        let files = listing.sources.par_iter().filter_map(|(path, _)| tree.get(path));
        let folders: Vec<_> = files.flat_map_iter(|file| ScriptFolder::all_in(file, listing)).collect();
        let distinct: FxHashSet<_> = folders.iter().map(|folder| &folder.path).collect();
        distinct.into_iter().for_each(|folder| listing.look_into(self.root, folder));
        let kernels = listing.hidden_files.iter().filter(|path| paths::kind(path) == Some(FileKind::Cuda));
        kernels.filter(|path| folders.iter().any(|folder| folder.holds(path))).cloned().collect()
    }

    /// The hidden files that define a kernel which the code read so far asks for and does not define.
    fn hidden_with_wanted_kernels(&self, tree: &Tree, listing: &Listing, reached: &Reached) -> Vec<PathBuf> {
        let is_candidate =
            |path: &&PathBuf| paths::kind(path).is_some_and(FileKind::is_cuda) && !reached.all.contains(*path);
        let kernels_of =
            |path: &PathBuf| scan::definitions(&self.snapshot.text(&self.root.join(path)).unwrap_or_default(), KERNEL);
        let offered: Vec<_> =
            listing.hidden_files.par_iter().filter(is_candidate).map(|path| (path, kernels_of(path))).collect();
        let mut by_use = FxHashMap::default();
        for name in offered.iter().flat_map(|(_, names)| names) {
            by_use.extend([format!("\"{name}\""), format!("{name}<<<")].map(|spelling| (spelling, name)));
        }
        let Some(uses) = AhoCorasick::new(by_use.keys()).ok().filter(|_| !by_use.is_empty()) else { return Vec::new() };
        let read = || reached.all.par_iter().filter_map(|path| tree.get(path));
        let used =
            read().flat_map_iter(|file| uses.find_overlapping_iter(&file.text).map(|found| &file.text[found.range()]));
        let used: FxHashSet<_> = used.filter_map(|spelling| by_use.get(spelling).copied()).collect();
        let in_c = read().filter(|file| !used.is_empty() && file.kind != FileKind::Rust);
        let defined: FxHashSet<_> = in_c.flat_map_iter(|file| scan::definitions(&file.text, KERNEL)).collect();
        let is_wanted = |name: &String| used.contains(name) && !defined.contains(name);
        offered.iter().filter(|(_, names)| names.iter().any(is_wanted)).map(|(path, _)| (*path).clone()).collect()
    }
}

/// Only a CUDA compiler takes a source that defines a kernel, whatever its name.
fn compiled_as(file: &SourceFile) -> FileKind {
    match paths::kind(&file.path).unwrap_or(FileKind::Header) {
        FileKind::Cpp | FileKind::C if !scan::definitions(&file.text, KERNEL).is_empty() => FileKind::Cuda,
        by_name => by_name,
    }
}

/// A header that CUDA code includes is audited through that; any other with device code must stand for itself.
fn kind(file: &SourceFile, is_included_by_cuda: bool, is_named_by_rust: bool) -> FileKind {
    let defines = |qualifier| !scan::definitions(&file.text, qualifier).is_empty();
    let has_device_code = || defines(KERNEL) || is_named_by_rust && defines(DEVICE_FUNCTION);
    match compiled_as(file) {
        FileKind::Header if !is_included_by_cuda && has_device_code() => FileKind::CudaHeader,
        FileKind::Cpp if is_named_by_rust && has_device_code() => FileKind::Cuda,
        kind => kind,
    }
}
