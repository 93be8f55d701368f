//! Which Rust files can matter to an audit. The others are never lexed.

use crate::model::api::DEVICE_CRATES;
use crate::model::{FileKind, Package, SourceFile, Sources};
use aho_corasick::AhoCorasick;
use rustc_hash::{FxHashMap, FxHashSet};
use std::path::Path;
use std::sync::LazyLock;

const GPU_WORDS: [&str; 19] = [
    "cuda",
    "Cuda",
    "CUDA",
    "cust::",
    "cutile",
    "nvrtc",
    "nvcc",
    "CUstream",
    "CUfunction",
    "CUdevice",
    "cuLaunch",
    "cuMem",
    "cuStream",
    "cuModule",
    "__global__",
    "__device__",
    "ptx",
    "launch_builder",
    "<<<",
];

pub fn names_gpu(text: &str) -> bool {
    static WORDS: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| {
        AhoCorasick::builder().match_kind(aho_corasick::MatchKind::LeftmostFirst).build(GPU_WORDS).ok()
    });
    WORDS.as_ref().is_none_or(|words| words.is_match(text))
}

pub struct Relevance<'a> {
    packages: &'a [Package],
    by_dir: FxHashMap<&'a Path, usize>,
    /// `None` stands for the files outside every package.
    wanted: FxHashSet<Option<usize>>,
    /// A project with kernels may reach them through any `extern` block.
    has_kernels: bool,
}

impl<'a> Relevance<'a> {
    /// Wants the packages that name a GPU, those that use them, and all that those or a build script use.
    pub fn new<'f>(
        sources: &Sources,
        packages: &'a [Package],
        gpu_files: impl Iterator<Item = &'f SourceFile>,
    ) -> Self {
        let by_dir = packages.iter().enumerate().map(|(index, package)| (package.dir.as_path(), index)).collect();
        let has_kernels = sources.iter().any(|file| file.kind.is_cuda());
        let mut relevance = Relevance { packages, by_dir, wanted: FxHashSet::default(), has_kernels };
        let declares = |file: &&std::sync::Arc<SourceFile>| {
            file.kind == FileKind::Rust && has_kernels && file.text.contains("extern \"C\"")
        };
        let mut wanted: FxHashSet<_> = gpu_files.map(|file| relevance.package_of(file)).collect();
        let declaring: Vec<_> =
            sources.iter().filter(|file| !wanted.contains(&relevance.package_of(file))).filter(declares).collect();
        wanted.extend(declaring.into_iter().map(|file| relevance.package_of(file)));
        relevance.wanted = wanted;
        let uses = uses(packages);
        relevance.spread(uses.iter().map(|&(user, used)| (used, user)));
        let helpers: FxHashSet<_> = packages.iter().flat_map(|package| &package.build_dependencies).collect();
        relevance.wanted.extend((0..packages.len()).filter(|&index| helpers.contains(&packages[index].name)).map(Some));
        relevance.spread(uses.into_iter());
        relevance
    }

    /// Adds each package to which `ties` lead from a wanted one, at any distance.
    fn spread(&mut self, ties: impl Iterator<Item = (usize, usize)>) {
        let mut tied = vec![Vec::new(); self.packages.len()];
        ties.for_each(|(from, to)| tied[from].push(to));
        let mut pending: Vec<_> = self.wanted.iter().flatten().copied().collect();
        while let Some(known) = pending.pop() {
            pending.extend(tied[known].iter().filter(|&&next| self.wanted.insert(Some(next))));
        }
    }

    fn package_of(&self, file: &SourceFile) -> Option<usize> {
        file.path.ancestors().skip(1).find_map(|dir| self.by_dir.get(dir).copied())
    }

    pub fn wants(&self, file: &SourceFile) -> bool {
        let package = self.package_of(file);
        let may_serve_script = |package: &Package| {
            let is_library = ["src", "tests", "benches", "examples"]
                .iter()
                .any(|folder| file.path.starts_with(package.dir.join(folder)));
            package.build_script.is_some_and(|script| script == file.id || !is_library)
        };
        self.wanted.contains(&package)
            || package.map_or(self.has_kernels, |index| may_serve_script(&self.packages[index]))
    }

    /// Whether the file's crate is written for the device, so that it need not say so itself.
    pub fn is_device_crate(&self, file: &SourceFile) -> bool {
        let dependencies = self.package_of(file).map_or(&[][..], |index| &self.packages[index].dependencies);
        dependencies.iter().any(|name| DEVICE_CRATES.contains(&name.as_str()))
    }
}

/// The positions of each package and of each other that it depends on.
fn uses(packages: &[Package]) -> Vec<(usize, usize)> {
    let mut by_name: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
    packages.iter().enumerate().for_each(|(index, package)| by_name.entry(&package.name).or_default().push(index));
    let mut pairs = Vec::new();
    for (user, package) in packages.iter().enumerate() {
        let used = package.dependencies.iter().filter_map(|name| by_name.get(name.as_str())).flatten();
        pairs.extend(used.map(|&used| (user, used)));
    }
    pairs
}
