//! `foxaudit.toml` and the flags that override it, resolved into the settings of each file.

mod chain;
mod error;
mod file;
mod globs;
mod referents;
mod selection;
mod settings;
mod shown;

pub use chain::Origin;
pub use error::{ConfigError, near_miss};
pub use globs::{PathGlob, PathGlobs};
pub use referents::{Referent, Sought};
pub use selection::{Choice, Selector, set_name};
pub use settings::{FailOn, Overrides, Settings};

use crate::source::CONFIG_NAME;
use crate::source::snapshot::Snapshot;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The settings of one project. The nearest file above a source governs it, with those that it extends.
#[derive(Clone)]
pub struct Configuration {
    root: Arc<Path>,
    overrides: Arc<Overrides>,
    outermost: Arc<Settings>,
    /// By folder, relative to the root.
    nested: BTreeMap<PathBuf, Arc<Settings>>,
    /// Each broken file, with the folder that it would govern. The settings above it stand in.
    pub errors: Vec<(PathBuf, ConfigError)>,
}

impl Configuration {
    /// Reads the file that governs the root, if any. Settings that are as in `earlier` are shared with it.
    pub fn load(
        root: Arc<Path>,
        overrides: Arc<Overrides>,
        snapshot: &Snapshot,
        earlier: Option<&Configuration>,
    ) -> Self {
        let nearest = || root.ancestors().map(|folder| folder.join(CONFIG_NAME)).find(|file| snapshot.exists(file));
        let earlier = earlier.map(|earlier| &earlier.outermost);
        let file = overrides.config.clone().or_else(nearest);
        let (loaded, errors) = match file.map(|file| load(&file, &root, &overrides, snapshot, earlier)).transpose() {
            Ok(loaded) => (loaded, Vec::new()),
            Err(error) => (None, vec![(PathBuf::new(), error)]),
        };
        let defaults = || earlier.filter(|earlier| earlier.origins.is_empty()).cloned();
        let outermost =
            loaded.or_else(defaults).unwrap_or_else(|| Arc::new(Settings::new(Vec::new(), &root, &overrides)));
        Configuration { root, overrides, outermost, nested: BTreeMap::new(), errors }
    }

    /// Reads the files in `folders`, which are sorted and relative to the root.
    pub fn add_nested(&mut self, folders: &[PathBuf], snapshot: &Snapshot, earlier: Option<&Configuration>) {
        for folder in folders {
            if self.overrides.config.is_some() || folder.as_os_str().is_empty() || self.excludes(folder) {
                continue;
            }
            let earlier = earlier.and_then(|earlier| earlier.nested.get(folder));
            match load(&self.root.join(folder).join(CONFIG_NAME), &self.root, &self.overrides, snapshot, earlier) {
                Ok(settings) => drop(self.nested.insert(folder.clone(), settings)),
                Err(error) => self.errors.push((folder.clone(), error)),
            }
        }
    }

    pub fn outermost(&self) -> &Arc<Settings> {
        &self.outermost
    }

    pub fn nested(&self) -> impl Iterator<Item = (&Path, &Arc<Settings>)> {
        self.nested.iter().map(|(folder, settings)| (folder.as_path(), settings))
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Settings>> {
        std::iter::once(&self.outermost).chain(self.nested.values())
    }

    /// The absolute paths of the files that were read, broken ones too.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let sound = self.all().flat_map(|settings| &settings.origins).map(|origin| origin.path.as_path());
        sound.chain(self.errors.iter().map(|(_, error)| error.file.as_path()))
    }

    /// `path` is relative to the root.
    pub fn governing(&self, path: &Path) -> &Arc<Settings> {
        self.above(path).next().unwrap_or(&self.outermost)
    }

    /// An excluded folder takes everything in it along, other configuration files too.
    pub fn excludes(&self, path: &Path) -> bool {
        let full = self.root.join(path);
        self.above(path).chain([&self.outermost]).any(|settings| settings.excludes(&full))
    }

    fn above(&self, path: &Path) -> impl Iterator<Item = &Arc<Settings>> {
        path.ancestors().take_while(|_| !self.nested.is_empty()).filter_map(|folder| self.nested.get(folder))
    }
}

fn load(
    path: &Path,
    root: &Path,
    overrides: &Overrides,
    snapshot: &Snapshot,
    earlier: Option<&Arc<Settings>>,
) -> Result<Arc<Settings>, ConfigError> {
    // A file that is named on the command line may lie anywhere, so its globs start at the root.
    let base = path.parent().filter(|_| overrides.config.is_none()).unwrap_or(root);
    let chain = chain::read(path, base, snapshot)?;
    let unchanged = earlier.filter(|earlier| earlier.origins.iter().eq(chain.iter().map(|(origin, _)| origin)));
    Ok(unchanged.cloned().unwrap_or_else(|| Arc::new(Settings::new(chain, root, overrides))))
}
