//! Finds items by name.

use crate::model::{ItemId, Language, Path, Project, UnitId};
use rustc_hash::FxHashMap;

pub struct Index<'p> {
    project: &'p Project,
    by_name: FxHashMap<&'p str, Vec<ItemId>>,
}

impl<'p> Index<'p> {
    pub fn new(project: &'p Project) -> Self {
        let mut by_name: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (id, item) in project.items() {
            by_name.entry(item.name.as_str()).or_default().push(id);
        }
        Index { project, by_name }
    }

    /// Every item of that name, in either language.
    pub fn named(&self, name: &str) -> &[ItemId] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    /// The C items of that name that `from` defines, then those that it includes.
    pub fn visible_in_c(&self, name: &str, from: UnitId) -> impl Iterator<Item = ItemId> {
        let includes = &self.project.unit(from).includes;
        let named = self.named(name).iter().copied();
        let included = named.clone().filter(move |id| {
            let unit = self.project.unit(id.unit);
            id.unit != from && unit.language == Language::Cuda && includes.contains(&unit.file)
        });
        named.filter(move |id| id.unit == from).chain(included)
    }

    /// The Rust function that `path` names inside the item `from`, when there is no doubt.
    pub fn rust_function(&self, path: &Path, from: ItemId) -> Option<ItemId> {
        self.named(path.name()).iter().copied().find(|id| id.unit == from.unit)
    }
}
