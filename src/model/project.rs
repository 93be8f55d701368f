//! Everything that the analysis is given.

use super::{FileId, Item, Name, Options, Sources, Unit};
use rustc_hash::FxHashMap;
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Clone)]
pub struct Project {
    pub sources: Sources,
    /// Ordered by path, so that nothing depends on how files were numbered. Those that are evidence come last.
    pub units: Vec<Arc<Unit>>,
    pub packages: Vec<Package>,
    pub options: OptionsByFile,
}

impl Project {
    pub fn unit(&self, id: UnitId) -> &Unit {
        &self.units[id.0 as usize]
    }

    pub fn item(&self, id: ItemId) -> &Item {
        &self.unit(id.unit).items[id.index as usize]
    }

    pub fn unit_ids(&self) -> impl Iterator<Item = UnitId> + use<> {
        (0..self.units.len() as u32).map(UnitId)
    }

    pub fn items_of(&self, unit: UnitId) -> impl Iterator<Item = (ItemId, &Item)> {
        (0..).map(move |index| ItemId { unit, index }).zip(&self.unit(unit).items)
    }

    pub fn items(&self) -> impl Iterator<Item = (ItemId, &Item)> {
        self.unit_ids().flat_map(|unit| self.items_of(unit))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct UnitId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ItemId {
    pub unit: UnitId,
    pub index: u32,
}

/// The options of the configuration file that governs each source file.
#[derive(Clone, Debug, Default)]
pub struct OptionsByFile {
    pub root: Arc<Options>,
    /// Only the files that another configuration than the root's governs.
    pub nested: FxHashMap<FileId, Arc<Options>>,
}

impl OptionsByFile {
    pub fn of(&self, file: FileId) -> &Arc<Options> {
        self.nested.get(&file).unwrap_or(&self.root)
    }
}

/// A Cargo package. Crate names have underscores for hyphens.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Package {
    /// The folder of its manifest, relative to the project root.
    pub dir: PathBuf,
    /// The library's name.
    pub name: Name,
    pub build_script: Option<FileId>,
    /// Normal and development dependencies, for any target.
    pub dependencies: Vec<Name>,
    pub build_dependencies: Vec<Name>,
    /// The version that is asked of each dependency that states one.
    pub requirements: Vec<(Name, Name)>,
    /// It has a `links` key, so a rerun of its script reruns those of its dependents.
    pub links: bool,
    /// Each feature with what it enables; an optional dependency is one too.
    pub features: Vec<(Name, Vec<Name>)>,
}
