//! Which of the project's definitions a C name stands for.

use crate::analysis::resolve::Resolver;
use crate::model::{Generic, Item, ItemId, ItemKind, Language, Path};

impl Resolver<'_> {
    /// The definitions of `path` in `within`'s own unit, else in those that it includes.
    /// There are several when `#if` branches, overloads or specialisations offer alternatives.
    pub fn c_visible(&self, path: &Path, within: ItemId, wanted: impl Fn(&Item) -> bool) -> Vec<ItemId> {
        let visible = self.index.visible_in_c(path.name(), within.unit);
        self.nearest(visible.filter(|&id| wanted(self.project.declaration(id))), path, within)
    }

    /// The definitions of `path` anywhere, for code whose includes are resolved by its build.
    pub fn c_elsewhere(&self, path: &Path, within: ItemId, wanted: impl Fn(&Item) -> bool) -> Vec<ItemId> {
        let named = self.index.named(path.name()).iter().chain(self.index.beside(path.name(), within.unit));
        let in_c = named.copied().filter(|id| self.project.unit(id.unit).language == Language::Cuda);
        self.nearest(in_c.filter(|&id| wanted(self.project.declaration(id))), path, within)
    }

    /// Whether `path` starts with a template parameter of `within` or of its class.
    pub fn is_template_parameter(&self, path: &Path, within: ItemId) -> bool {
        let item = self.project.header(within);
        let inherited = item.owner.iter().flat_map(|owner| &owner.header.get().generics);
        generics_of(item).iter().chain(inherited).any(|generic| path.segments.first() == Some(&generic.name))
    }

    fn nearest(&self, candidates: impl Iterator<Item = ItemId>, path: &Path, within: ItemId) -> Vec<ItemId> {
        let user = self.project.declaration(within);
        let ranked: Vec<_> = candidates
            .filter_map(|id| Some(((distance(self.project.declaration(id), path, user)?, id.unit != within.unit), id)))
            .collect();
        let best = ranked.iter().map(|(rank, _)| *rank).min();
        ranked.into_iter().filter(|(rank, _)| Some(*rank) == best).map(|(_, id)| id).collect()
    }
}

pub fn generics_of(item: &Item) -> &[Generic] {
    match &item.kind {
        ItemKind::Function(function) => &function.signature.get().generics,
        ItemKind::Record(record) => &record.get().generics,
        ItemKind::Alias(alias) => &alias.get().generics,
        ItemKind::Enum(_) | ItemKind::Constant(_) | ItemKind::Marker => &[],
    }
}

/// How far out from `user`'s scope `item` lies, or `None` if `path` cannot name it.
fn distance(item: &Item, path: &Path, user: &Item) -> Option<u8> {
    let owner = item.owner.as_ref().map(|owner| &owner.name);
    let is_constant = matches!(item.kind, ItemKind::Constant(_));
    match (path.qualifier().filter(|qualifier| !qualifier.is_empty()), owner) {
        (Some(qualifier), Some(owner)) => (owner == qualifier).then_some(0),
        (Some(qualifier), None) if *qualifier == item.module => Some(0),
        // An enumerator may be qualified by its enum.
        (Some(qualifier), None) => (is_constant && qualifier != "std" && path.args.is_empty()).then_some(3),
        (None, Some(owner)) if *owner == user.name || user.owner.as_ref().is_some_and(|own| own.name == *owner) => {
            Some(0)
        }
        // That of a plain enum needs no qualifier.
        (None, Some(_)) => is_constant.then_some(4),
        (None, None) if item.module == user.module => Some(1),
        (None, None) if item.module.is_empty() => Some(2),
        (None, None) => Some(3),
    }
}
