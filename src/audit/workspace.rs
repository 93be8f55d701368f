//! One project in memory: its settings, its files and what the front ends have made of them.

use super::{Progress, Scope};
use crate::analysis::{Analysis, Kept, Run};
use crate::config::{Configuration, Overrides, Settings};
use crate::model::{FileId, Gap, Name, OptionsByFile, Project};
use crate::rules::{Check, RULES};
use crate::source::discover::{Listing, Walk};
use crate::source::gather::Gather;
use crate::source::manifest::{self, Manifests};
use crate::source::paths;
use crate::source::read::Unreadable;
use crate::source::snapshot::Snapshot;
use crate::source::tree::{Standing, Tree};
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
    /// The version of the files that a refresh reads.
    pub(super) snapshot: Snapshot,
    pub(super) listing: Listing,
    pub progress: Arc<Progress>,
    /// The kernels that the change under audit has removed.
    pub removed_kernels: FxHashSet<Name>,
    /// No other audit will follow, so nothing needs to be recorded for one, or freed.
    pub(super) is_last_run: bool,
    kept: Option<Kept>,
    pub(super) manifests: Manifests,
    rust: rust::Frontend,
    cuda: cuda::Frontend,
}

impl Workspace {
    /// No source is read before the first refresh.
    pub fn new(root: &Path, overrides: Arc<Overrides>, progress: Arc<Progress>) -> Self {
        let root = Arc::<Path>::from(root);
        Workspace {
            configuration: Configuration::load(root.clone(), overrides.clone(), &Snapshot::default(), None),
            is_last_run: overrides.is_last_run,
            root,
            overrides,
            progress,
            tree: Tree::default(),
            snapshot: Snapshot::default(),
            listing: Listing::default(),
            removed_kernels: FxHashSet::default(),
            kept: None,
            manifests: Manifests::default(),
            rust: rust::Frontend::default(),
            cuda: cuda::Frontend::default(),
        }
    }

    /// Catches up with the files. What `named` lists is read even where an ignore file hides it.
    pub fn refresh(&mut self, named: &Scope) {
        let (root, earlier) = (&self.root, Some(&self.configuration));
        let mut configuration = Configuration::load(root.clone(), self.overrides.clone(), &self.snapshot, earlier);
        let excludes = &|path: &Path| configuration.outermost().excludes(path);
        let walk = Walk { root, gitignore: !self.overrides.no_ignore, excludes };
        self.listing = walk.list(named.paths().filter(|path| !configuration.excludes(path)), &mut self.snapshot);
        configuration.add_nested(&self.listing.configured, &self.snapshot, earlier);
        let include_dirs: Vec<_> = configuration.all().flat_map(|each| each.options.include_dirs.clone()).collect();
        let excludes = &|path: &Path| configuration.excludes(path);
        Gather { root, snapshot: &self.snapshot, include_dirs: &include_dirs, excludes }
            .fill(&mut self.tree, &mut self.listing);
        self.manifests = manifest::read_all(root, &self.snapshot, &self.listing.manifests);
        self.configuration = configuration;
    }

    /// The same project as another version has it. What is the same in both is shared.
    pub(super) fn at(&self, snapshot: Snapshot, named: &Scope) -> Workspace {
        let blank = Workspace::new(&self.root, self.overrides.clone(), self.progress.clone());
        let mut other =
            Workspace { snapshot, configuration: self.configuration.clone(), tree: self.tree.clone(), ..blank };
        other.refresh(named);
        other
    }

    /// Takes over what has been worked out about another version of the project, from [`Self::at`].
    pub(super) fn take_results(&mut self, other: &mut Workspace) {
        self.kept = other.kept.take();
        (self.rust, self.cuda) = (std::mem::take(&mut other.rust), std::mem::take(&mut other.cuda));
    }

    /// Puts `text` in the place of the file at `path`, if that is one that would be read.
    pub fn overlay(&mut self, path: &Path, text: Result<String, Unreadable>) {
        if self.tree.standing(path).is_some() || paths::kind(path).is_some() && !self.configuration.excludes(path) {
            self.tree.overlay(path, text);
        }
    }

    pub fn project(&mut self) -> Project {
        self.progress.start_parsing();
        let sources = self.tree.sources();
        let packages: Vec<_> = self.manifests.packages.iter().map(|manifest| manifest.package(&self.tree)).collect();
        let options = self.options();
        let lowered = self.rust.lower(&sources, &packages);
        let callers = self.callers();
        let mut units = self.cuda.units(&sources, &options, &lowered.embedded, &lowered.imported, callers);
        units.extend(lowered.units);
        let rank: FxHashMap<_, _> = self.tree.files().map(|file| file.id).zip(0u32..).collect();
        units.sort_by_cached_key(|unit| (unit.is_evidence, rank.get(&unit.file), unit.embedded));
        self.progress.start_checking();
        Project { sources, units, packages, options }
    }

    /// Where another audit may follow, what `work` finds out is kept for it.
    pub(super) fn analyse<T>(
        &mut self,
        project: &Project,
        run: &Run,
        wanted: &FxHashSet<FileId>,
        work: impl FnOnce(&Analysis, &Self) -> T,
    ) -> (T, Vec<Gap>) {
        if self.is_last_run {
            return Kept::once(project, run, wanted, |analysis| work(analysis, self));
        }
        let mut kept = self.kept.take().unwrap_or_default();
        let outcome = kept.again(project, run, |analysis| work(analysis, self));
        self.kept = Some(kept);
        outcome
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
        match self.tree.standing(path) {
            Some(standing) => standing == Standing::Audited,
            None => self.configuration.files().any(|file| file.strip_prefix(&self.root) == Ok(path)),
        }
    }

    /// The absolute paths of the sources, the manifests, the configuration files and their baselines.
    pub fn inputs(&self) -> impl Iterator<Item = PathBuf> {
        let listed = self.tree.paths().chain(self.listing.manifests.iter().map(PathBuf::as_path));
        let baselines = self.configuration.all().filter_map(|settings| settings.baseline.as_deref());
        listed.chain(self.configuration.files()).chain(baselines).map(|path| self.root.join(path))
    }

    /// `path` as reports spell it.
    pub fn shown(&self, path: &Path) -> String {
        paths::shown(&self.root.join(path), &self.overrides.cwd)
    }

    /// Only some rules look at the launchers' callers, and no other rule's findings depend on them.
    fn callers(&self) -> cuda::Callers {
        let mut needy = RULES.iter().filter(|rule| matches!(rule.check, Check::Callers(_)));
        let is_needed = needy.any(|rule| self.configuration.all().any(|settings| settings.selects(&rule.info)));
        if is_needed { cuda::Callers::Read } else { cuda::Callers::LeftOut }
    }

    fn options(&self) -> OptionsByFile {
        let root = self.configuration.outermost().options.clone();
        let each = self.tree.files().map(|file| (file.id, &self.configuration.governing(&file.path).options));
        let nested = each.filter(|(_, options)| !Arc::ptr_eq(options, &root));
        OptionsByFile { nested: nested.map(|(file, options)| (file, options.clone())).collect(), root }
    }
}
