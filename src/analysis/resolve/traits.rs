//! Rust's traits: which types implement one, and whose body a member then has.

use super::vocabulary::is_standard_method;
use super::{Resolver, Ty};
use crate::model::has_any_of;
use crate::model::{ItemId, ItemKind, Name, UnitId};
use std::collections::BTreeSet;
use std::sync::Arc;

impl Resolver<'_> {
    pub(super) fn is_trait_declaration(&self, id: ItemId) -> bool {
        self.project.declaration(id).owner.as_ref().is_some_and(|owner| owner.of_trait.as_ref() == Some(&owner.name))
    }

    /// Whether `member` is one that only `T::name(..)` calls: of the project's own trait, with no `self`, and no constructor.
    pub(super) fn is_called_through_bound(&self, member: ItemId) -> bool {
        let of_trait =
            |id: ItemId| self.project.declaration(id).owner.as_ref().and_then(|owner| owner.of_trait.as_ref());
        let name = &self.project.declaration(member).name;
        let is_declared = || {
            self.index.named(name).iter().any(|&id| of_trait(id) == of_trait(member) && self.is_trait_declaration(id))
        };
        !has_any_of(name, "new default from")
            && is_declared()
            && self.project.signature(member).is_some_and(|it| !it.has_receiver())
    }

    /// The one trait in sight that declares `name`.
    pub(super) fn trait_declaration(&self, name: &str, from: UnitId) -> Option<ItemId> {
        let named = if is_standard_method(name) { &[] } else { self.index.named(name) };
        let declared =
            named.iter().copied().filter(|&id| self.is_trait_declaration(id) && self.index.crates.sees(from, id.unit));
        if let [only] = self.index.nearest(from, declared.collect())[..] { Some(only) } else { None }
    }

    pub(super) fn implementations(&self, declaration: ItemId) -> Vec<ItemId> {
        let item = self.project.declaration(declaration);
        self.index.trait_members(item.owner.as_ref().map_or("", |owner| &owner.name), &item.name, declaration.unit)
    }

    /// The default body that `owner` has for `name`, from the one trait in sight that gives one, or the one that it implements.
    pub(super) fn inherited(&self, owner: &Ty, name: &str, from: UnitId) -> Option<ItemId> {
        let is_default = |&id: &ItemId| self.is_trait_declaration(id) && self.is_defined(id);
        let is_implemented = |&id: &ItemId| owner.name().is_some_and(|own| self.implementors(id).contains(own));
        let implemented = || self.index.named(name).iter().copied().filter(is_default).find(is_implemented);
        self.trait_declaration(name, from).filter(is_default).or_else(implemented)
    }

    /// Whether this is a default body that every implementation in the project replaces.
    pub(super) fn is_always_overridden(&self, member: ItemId) -> bool {
        if !self.is_trait_declaration(member) {
            return false;
        }
        let overriding: Vec<_> = self
            .implementations(member)
            .into_iter()
            .filter_map(|id| self.project.declaration(id).owner.as_ref())
            .collect();
        let all = self.implementors(member);
        !all.is_empty() && all.iter().all(|name| overriding.iter().any(|owner| owner.name == *name))
    }

    /// The names of the types that implement the trait which declares `member`.
    fn implementors(&self, member: ItemId) -> Arc<BTreeSet<Name>> {
        self.tables.implementors.get(member, || {
            let Some(declared) = &self.project.declaration(member).owner else { return Arc::default() };
            let siblings = self
                .project
                .declarations_of(member.unit)
                .filter(|(_, item)| item.owner.as_ref().is_some_and(|its| Arc::ptr_eq(its, declared)));
            let empty = self
                .index
                .named(&declared.name)
                .iter()
                .copied()
                .filter(|&id| matches!(self.project.declaration(id).kind, ItemKind::Marker));
            let members = siblings.flat_map(|(id, _)| self.implementations(id)).chain(empty);
            let owners = members.filter_map(|id| self.project.declaration(id).owner.as_ref());
            Arc::new(owners.map(|owner| owner.name.clone()).filter(|name| *name != declared.name).collect())
        })
    }

    /// Whether the function is in an `impl<T> Trait for T`.
    pub fn is_blanket(&self, function: ItemId) -> bool {
        let owner = self.project.declaration(function).owner.as_ref();
        owner.is_some_and(|owner| owner.header.get().generics.iter().any(|generic| generic.name == owner.name))
    }
}
