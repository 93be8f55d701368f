//! C++ classes: what one inherits, and whose body a virtual method may have.

use super::{Interned, Named, Resolver, Ty, TypeScope};
use crate::model::{Item, ItemId, ItemKind, Language, Name, Path, Type, UnitId};
use std::sync::Arc;

impl Resolver<'_> {
    /// The class, then those in the project that it derives from, nearest first.
    pub fn lineage(&self, class: ItemId) -> impl Iterator<Item = ItemId> {
        std::iter::once(class).chain(self.ancestors(class).to_vec())
    }

    fn ancestors(&self, class: ItemId) -> Arc<[ItemId]> {
        if self.bases(class).is_empty() {
            return Arc::default();
        }
        self.tables.ancestors.get(class, || {
            let (mut all, mut next) = (vec![class], 0);
            while let Some(&heir) = all.get(next) {
                for base in self.bases(heir).iter().filter_map(|base| self.class_named(base, heir)) {
                    all.extend(Some(base).filter(|base| !all.contains(base)));
                }
                next += 1;
            }
            all[1..].into()
        })
    }

    fn bases(&self, class: ItemId) -> &[Name] {
        match (self.index.language(class), &self.project.declaration(class).kind) {
            (Language::Cuda, ItemKind::Record(record)) => &record.get().bases,
            _ => &[],
        }
    }

    /// Of namesakes in one scope, which are specialisations, the first.
    fn class_named(&self, name: &Name, within: ItemId) -> Option<ItemId> {
        let path = Path { segments: vec![name.clone()], args: Vec::new() };
        let is_class = |item: &Item| matches!(item.kind, ItemKind::Record(_));
        if self.is_template_parameter(&path, within) {
            return None;
        }
        let own = self.c_visible(&path, within, is_class).first().copied();
        own.or_else(|| self.resolve_type(&Type::Named(path), TypeScope::new(within, &[])).definition())
    }

    fn class_of(&self, member: ItemId) -> Option<ItemId> {
        self.class_named(&self.project.declaration(member).owner.as_ref()?.name, member)
    }

    pub fn class_type(&self, class: ItemId) -> Ty {
        let name = self.project.declaration(class).name.clone();
        Ty::Named(Interned::from(Named { name, definition: Some(class), args: Vec::new() }))
    }

    /// For a field that an `object` inherits, its type as the base that declares the field. That names the field's place.
    pub fn as_declaring(&self, object: &Ty, field: &str) -> Option<Ty> {
        if let Ty::Pointer(target) = object {
            return self.as_declaring(target, field).map(Ty::pointer);
        }
        let declares = |&class: &ItemId| self.fields_of(class).iter().any(|its| its.name == field);
        let class = object.definition().filter(|class| !self.bases(*class).is_empty() && !declares(class))?;
        self.ancestors(class).iter().copied().find(declares).map(|base| self.class_type(base))
    }

    /// The members called `name` of the nearest base that has any.
    pub(super) fn members_of_bases(&self, class: ItemId, name: &str) -> Vec<ItemId> {
        let of = |&base: &ItemId| self.own_members(base, name);
        self.ancestors(class).iter().map(of).find(|found| !found.is_empty()).unwrap_or_default()
    }

    /// The functions that `Class::name` means, where the class inherits them, or is an alias or a template parameter.
    pub(super) fn qualified_members(&self, path: &Path, within: ItemId) -> Vec<ItemId> {
        let Some(qualifier) = path.qualifier() else { return Vec::new() };
        match self.class_named(qualifier, within) {
            Some(class) => self.members(&self.class_type(class), path.name(), within.unit),
            None if path.segments.len() == 2 && self.is_template_parameter(path, within) => {
                let is_member = |id: &ItemId| self.hidden_parameters(*id) > 0 && self.is_defined(*id);
                let all = Vec::from_iter(self.index.named(path.name()).iter().copied().filter(is_member));
                if all.len() == 1 { all } else { Vec::new() }
            }
            None => Vec::new(),
        }
    }

    /// A class that declares none is built by those of its base.
    pub fn constructors(&self, ty: &Ty, arity: usize, from: UnitId) -> Vec<ItemId> {
        let declaring = |class| Some((class, self.own_constructors(class))).filter(|(_, own)| !own.is_empty());
        let builder = ty.definition().and_then(|class| self.lineage(class).find_map(declaring));
        let Some((class, declared)) = builder else { return Vec::new() };
        let mut found = self.methods(&self.class_type(class), &self.project.declaration(class).name, arity, from);
        // A definition does not repeat its defaults, so only the declarations say whether fewer arguments will do.
        let fits = |id: &ItemId| self.project.signature(*id).is_some_and(|its| its.params.len() == arity);
        let has_default = |id: &ItemId| {
            self.project.signature(*id).and_then(|its| its.params.get(arity)).is_some_and(|it| it.default.is_some())
        };
        if declared.iter().any(fits) || !declared.iter().any(has_default) {
            found.retain(|id| fits(id) || self.project.signature(*id).is_some_and(|its| its.variadic));
        }
        found
    }

    fn own_constructors(&self, class: ItemId) -> Vec<ItemId> {
        self.own_members(class, &self.project.declaration(class).name)
    }

    /// If `function` is a constructor, the other names by which it is called: those of the heirs that it builds, of the
    /// aliases of its class, and of the members that initialisers give it to.
    pub(super) fn other_names_of(&self, function: ItemId) -> Arc<[Name]> {
        let item = self.project.declaration(function);
        if self.hidden_parameters(function) == 0 || item.owner.iter().any(|class| class.name != item.name) {
            return Arc::default();
        }
        self.tables.constructor_names.get(item.name.clone(), || self.names_that_build(&item.name))
    }

    fn names_that_build(&self, class: &Name) -> Arc<[Name]> {
        let (mut classes, mut members, mut next) = (vec![class], Vec::new(), 0);
        while let Some(&class) = classes.get(next) {
            let is_class = |ty: &Type| matches!(ty, Type::Named(path) if path.name() == class);
            let units = self.project.units_in(Language::Cuda).filter(|&unit| self.project.names(unit, class));
            for (id, other) in units.flat_map(|unit| self.project.declarations_of(unit)) {
                let is_same = match &other.kind {
                    ItemKind::Alias(alias) => is_class(&alias.get().ty),
                    _ => self.bases(id).contains(class) && self.own_constructors(id).is_empty(),
                };
                classes.extend((is_same && !classes.contains(&&other.name)).then_some(&other.name));
                members.extend(self.fields_of(id).iter().filter(|field| is_class(&field.ty)).map(|field| &field.name));
            }
            next += 1;
        }
        classes.into_iter().skip(1).chain(members).cloned().collect()
    }

    pub(super) fn own_members(&self, class: ItemId, name: &str) -> Vec<ItemId> {
        self.index.members(&self.project.declaration(class).name, Some(class), name, class.unit)
    }

    /// The bodies that the classes derived from `class` give to its method `name`, if that is virtual.
    pub(super) fn overriders(&self, class: ItemId, name: &str) -> Vec<ItemId> {
        let is_virtual =
            |method: &ItemId| self.project.declaration(*method).function().is_some_and(|it| it.marks.is_virtual);
        if !self.lineage(class).any(|class| self.own_members(class, name).iter().any(is_virtual)) {
            return Vec::new();
        }
        let overrides = |&method: &ItemId| {
            self.index.language(method) == Language::Cuda
                && self.is_defined(method)
                && self.class_of(method).is_some_and(|heir| self.ancestors(heir).contains(&class))
        };
        self.index.named(name).iter().copied().filter(overrides).collect()
    }

    /// The class of the method `within`, if a bare `name` there means a method that it inherits or that is overridden.
    pub(super) fn implicit_receiver(&self, name: &str, within: ItemId) -> Option<Ty> {
        let class = self.class_of(within)?;
        let is_inherited = self.own_members(class, name).is_empty() && !self.members_of_bases(class, name).is_empty();
        (is_inherited || !self.overriders(class, name).is_empty()).then(|| self.class_type(class))
    }
}
