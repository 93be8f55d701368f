//! One project in memory: its settings, its files and what the front ends have made of them.

use super::{Progress, Scope};
use crate::analysis::Kept;
use crate::config::{Configuration, Overrides, Settings};
use crate::model::{Name, OptionsByFile, Project};
use crate::source::discover::Walk;
use crate::source::manifest::{self, Manifest};
use crate::source::paths;
use crate::source::read::Unreadable;
use crate::source::tree::Tree;
use crate::{cuda, rust};
use rustc_hash::{FxHashMap, FxHashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Paths are relative to the root.
pub struct Workspace {
    pub root: Arc<Path>,
    pub overrides: Arc<Overrides>,
    pub configuration: Configuration,
    pub tree: Tree,
    pub progress: Arc<Progress>,
    /// The kernels that the change under audit has removed.
    pub removed_kernels: FxHashSet<Name>,
    pub(super) kept: Kept,
    manifests: Vec<Manifest>,
    rust: rust::Frontend,
    cuda: cuda::Frontend,
}

impl Workspace {
    /// No source is read before the first refresh.
    pub fn new(root: &Path, overrides: Arc<Overrides>, progress: Arc<Progress>) -> Self {
        let root = Arc::<Path>::from(root);
        Workspace {
            configuration: Configuration::load(root.clone(), overrides.clone(), None),
            root,
            overrides,
            progress,
            tree: Tree::default(),
            removed_kernels: FxHashSet::default(),
            kept: Kept::default(),
            manifests: Vec::new(),
            rust: rust::Frontend::default(),
            cuda: cuda::Frontend::default(),
        }
    }

    /// Catches up with the disk. What `named` lists is read even where an ignore file hides it.
    pub fn refresh(&mut self, named: &Scope) {
        let mut configuration =
            Configuration::load(self.root.clone(), self.overrides.clone(), Some(&self.configuration));
        let excludes = &|path: &Path| configuration.outermost().excludes(path);
        let walk = Walk { root: &self.root, gitignore: !self.overrides.no_ignore, excludes };
        let mut listing = walk.list(named.paths().filter(|path| !configuration.excludes(path)));
        configuration.add_nested(&listing.configured, Some(&self.configuration));
        if configuration.nested().next().is_some() {
            listing.sources.retain(|path, _| !configuration.excludes(path));
        }
        self.configuration = configuration;
        (self.manifests, ()) = rayon::join(
            || manifest::read_all(&self.root, &listing.manifests),
            || self.tree.refresh(&self.root, listing.sources),
        );
    }

    /// Puts `text` in the place of the source file at `path`, unless that is excluded.
    pub fn overlay(&mut self, path: &Path, text: Result<String, Unreadable>) {
        if self.configuration.excludes(path) {
            self.tree.remove(path);
        } else {
            self.tree.overlay(path, text);
        }
    }

    pub fn project(&mut self) -> Project {
        self.progress.start_parsing();
        let sources = self.tree.sources();
        let packages: Vec<_> = self.manifests.iter().map(|manifest| manifest.package(&self.tree)).collect();
        let options = self.options();
        let lowered = self.rust.lower(&sources, &packages);
        let mut units = self.cuda.units(&sources, &options, &lowered.embedded, &lowered.imported);
        units.extend(lowered.units);
        let rank: FxHashMap<_, _> = self.tree.files().map(|file| file.id).zip(0u32..).collect();
        units.sort_by_cached_key(|unit| (rank.get(&unit.file), unit.embedded));
        self.progress.start_checking();
        Project { sources, units, packages, options }
    }

    /// Frees what the front ends keep for the next edit.
    pub(super) fn forget_front_ends(&mut self) {
        (self.rust, self.cuda) = Default::default();
    }

    /// The settings that govern any part of `scope`.
    pub fn settings_in(&self, scope: &Scope) -> Vec<&Arc<Settings>> {
        let inside = self.configuration.nested().filter(|(folder, _)| scope.contains(folder));
        let above = scope.paths().map(|path| self.configuration.governing(path));
        let mut all: Vec<&Arc<Settings>> = Vec::new();
        for settings in above.chain(inside.map(|(_, settings)| settings)) {
            if !all.iter().any(|seen| Arc::ptr_eq(seen, settings)) {
                all.push(settings);
            }
        }
        all
    }

    /// Whether the file at `path` gets findings.
    pub fn audits(&self, path: &Path) -> bool {
        self.tree.contains(path)
    }

    /// The absolute paths of the sources, the configuration files and their baselines.
    pub fn inputs(&self) -> impl Iterator<Item = PathBuf> {
        let baselines = self.settings_in(&Scope::whole()).into_iter().filter_map(|settings| settings.baseline.clone());
        let baselines: Vec<_> = baselines.collect();
        self.tree.paths().map(|path| self.root.join(path)).chain(baselines)
    }

    /// `path` as reports spell it.
    pub fn shown(&self, path: &Path) -> String {
        paths::shown(&self.root.join(path), &self.overrides.cwd)
    }

    fn options(&self) -> OptionsByFile {
        let root = self.configuration.outermost().options.clone();
        let each = self.tree.files().map(|file| (file.id, &self.configuration.governing(&file.path).options));
        let nested = each.filter(|(_, options)| !Arc::ptr_eq(options, &root));
        OptionsByFile { nested: nested.map(|(file, options)| (file, options.clone())).collect(), root }
    }
}
