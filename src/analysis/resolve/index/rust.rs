//! What a Rust path names. Imports, module names and nearness decide, since nothing is compiled.

use super::Index;
use crate::model::*;

impl Index<'_> {
    /// `segments` with its first replaced by what `use` imported under that name.
    pub fn full_path(&self, segments: &[Name], from: UnitId) -> Vec<Name> {
        let mut path = segments.to_vec();
        // An import may itself start with an imported name.
        for _ in 0..2 {
            let imports = self.project.unit(from).imports.get();
            let Some(import) = imports
                .iter()
                .find(|import| Some(&import.name) == path.first() && import.path.first() != Some(&import.name))
            else {
                break;
            };
            path.splice(..1, import.path.iter().cloned());
        }
        match &path[..] {
            [.., module, name] if let Some(original) = self.reexported(module, name, from) => original.to_vec(),
            _ => path,
        }
    }

    /// The path that a module of the project passes on under another name.
    fn reexported(&self, module: &str, name: &Name, from: UnitId) -> Option<&[Name]> {
        let is_module = |unit: UnitId| {
            let is_named = |file: &SourceFile| {
                file.path.file_stem().is_some_and(|stem| stem == module)
                    || file.path.iter().nth_back(1).is_some_and(|folder| folder == module)
            };
            self.project.file(unit).is_some_and(is_named)
                || module == "crate" && self.crates.same_package(from, unit)
                || self.crates.package(unit).is_some_and(|package| package.name == module)
        };
        self.renamings(name)
            .find(|(unit, import)| import.name == *name && self.crates.sees(from, *unit) && is_module(*unit))
            .map(|(_, import)| &import.path[..])
    }

    /// The other names that the project gives to a function of this name.
    pub fn aliases_of(&self, name: &str) -> impl Iterator<Item = &Name> {
        self.renamings(name).map(|(_, import)| &import.name).filter(move |alias| *alias != name)
    }

    /// The item outside any `impl` that `segments` names inside `from`, among those that are `wanted`.
    pub fn rust_item(&self, segments: &[Name], from: ItemId, wanted: fn(&ItemKind) -> bool) -> Option<ItemId> {
        let is_wanted = |id: &ItemId| {
            let item = self.project.declaration(*id);
            item.owner.is_none() && wanted(&item.kind) && self.language(*id) == Language::Rust
        };
        if let [name] = segments {
            let here = self.project.declaration(from);
            let closeness = |id: &ItemId| {
                let item = self.project.declaration(*id);
                // Of namesakes that are local to different functions, the last one above.
                let distance = (id.index > from.index, id.index.abs_diff(from.index));
                (here.span.contains(item.span), item.module == here.module, std::cmp::Reverse(distance))
            };
            let own = self.named_in(name, from.unit).iter().copied().filter(is_wanted).max_by_key(closeness);
            let is_imported = || self.project.unit(from.unit).imports.get().iter().any(|import| import.name == *name);
            if own.is_some_and(|id| self.project.declaration(id).module == here.module || !is_imported()) {
                return own;
            }
        }
        let path = self.full_path(segments, from.unit);
        let (name, qualifiers) = path.split_last()?;
        let mut candidates: Vec<_> = self
            .named(name)
            .iter()
            .copied()
            .filter(|id| is_wanted(id) && self.crates.sees(from.unit, id.unit))
            .collect();
        if candidates.is_empty() || qualifiers.first().is_some_and(|first| self.crates.is_external(first, from.unit)) {
            return None;
        }
        let matches = |id: &ItemId| qualifiers.iter().filter(|qualifier| self.is_under(*id, qualifier)).count();
        let best = candidates.iter().map(matches).max().unwrap_or(0);
        let is_relative = |qualifier: &Name| {
            matches!(qualifier.as_str(), "crate" | "self" | "super") || self.crates.is_package(qualifier)
        };
        if best == 0
            && qualifiers.first().is_some_and(|first| !is_relative(first))
            && qualifiers.len() == segments.len() - 1
        {
            return None;
        }
        candidates.retain(|id| matches(id) == best);
        // A path to an inline module of another file goes through that file's own name.
        let is_direct = |id: &ItemId| {
            let is_on_path = |file: &SourceFile| {
                file.path.file_stem().is_some_and(|stem| {
                    ["mod", "lib", "main"].into_iter().chain(qualifiers.iter().map(Name::as_str)).any(|it| stem == it)
                })
            };
            id.unit == from.unit
                || self.project.declaration(*id).module.is_empty()
                || self.project.file(id.unit).is_some_and(is_on_path)
        };
        if candidates.iter().any(is_direct) {
            candidates.retain(is_direct);
        }
        if qualifiers.is_empty() {
            candidates = self.through_globs(candidates, from.unit);
        }
        let mut candidates = self.compiled(from.unit, candidates);
        // What a module defines itself hides the namesakes in the modules below it.
        if let ([_, _, ..], Some(module)) = (&candidates[..], qualifiers.last()) {
            let nearest = self.nearest(from.unit, candidates.clone());
            let is_own = |id: &ItemId| {
                self.is_directly_in(*id, module) && nearest.iter().any(|it| self.crates.same_package(it.unit, id.unit))
            };
            if candidates.iter().any(is_own) {
                candidates.retain(is_own);
            }
        }
        let candidates = self.nearest(from.unit, candidates);
        candidates.first().copied().filter(|first| candidates.iter().all(|id| id.unit == first.unit))
    }

    /// A bare name from another file needs a glob import, and the one that names its module is the likeliest.
    fn through_globs(&self, mut candidates: Vec<ItemId>, from: UnitId) -> Vec<ItemId> {
        let globs = self.project.unit(from).imports.get().iter().filter(|import| import.name == "*");
        let globs: Vec<_> =
            globs.filter(|glob| glob.path.first().is_some_and(|first| !self.crates.is_external(first, from))).collect();
        let is_named =
            |id: &ItemId| globs.iter().filter_map(|glob| glob.path.last()).any(|module| self.is_under(*id, module));
        if candidates.iter().any(is_named) {
            candidates.retain(is_named);
        } else if globs.is_empty() && !self.crates.is_script(from) {
            candidates.retain(|id| {
                self.crates.same_package(from, id.unit)
                    && !matches!(self.project.declaration(*id).kind, ItemKind::Function(_))
            });
        }
        candidates
    }

    fn is_directly_in(&self, id: ItemId, module: &str) -> bool {
        let is_its_file = |file: &SourceFile| {
            let name = match file.path.file_stem() {
                Some(stem) if stem == "mod" => file.path.iter().nth_back(1),
                stem => stem,
            };
            name.is_some_and(|name| name == module)
        };
        match &self.project.declaration(id).module {
            inline if inline.is_empty() => self.project.file(id.unit).is_some_and(is_its_file),
            inline => inline == module,
        }
    }

    /// Whether `module` is the item's crate, one of its folders, its file or its inline module.
    fn is_under(&self, id: ItemId, module: &str) -> bool {
        let in_path = |file: &SourceFile| {
            file.path.file_stem().is_some_and(|stem| stem == module) || file.path.iter().any(|folder| folder == module)
        };
        self.project.declaration(id).module == module
            || self.crates.package(id.unit).is_some_and(|package| package.name == module)
            || self.project.file(id.unit).is_some_and(in_path)
    }

    pub fn rust_type(&self, segments: &[Name], from: ItemId) -> Option<ItemId> {
        self.rust_item(segments, from, |kind| {
            matches!(kind, ItemKind::Record(_) | ItemKind::Enum(_) | ItemKind::Alias(_))
        })
    }

    /// The members called `name` of the type `owner`, which is defined at `definition` if it is the project's.
    pub fn members(&self, owner: &str, definition: Option<ItemId>, name: &str, from: UnitId) -> Vec<ItemId> {
        let language = self.project.unit(from).language;
        let key = (Name::new(owner), definition, Name::new(name), language);
        let all = self.tables.members.get(key, || self.all_members(owner, definition, name, language).into());
        if all.len() < 2 {
            return all.to_vec();
        }
        let own = all.iter().copied().filter(|id| id.unit == from);
        let is_hidden = || !own.clone().any(|id| self.is_inherent(id)) && all.iter().any(|&id| self.is_inherent(id));
        if own.clone().next().is_some() && !is_hidden() { own.collect() } else { self.compiled(from, all.to_vec()) }
    }

    /// Whether it is a member of a Rust type in every build, and of no trait.
    pub fn is_inherent(&self, member: ItemId) -> bool {
        let item = self.project.declaration(member);
        self.language(member) == Language::Rust
            && !item.is_conditional
            && item.owner.as_ref().is_some_and(|owner| owner.of_trait.is_none())
    }

    /// Compiled code cannot name what a file that is never compiled defines.
    fn compiled(&self, from: UnitId, mut namesakes: Vec<ItemId>) -> Vec<ItemId> {
        let is_compiled = |id: &ItemId| self.crates.is_compiled(id.unit);
        if namesakes.iter().any(|id| id.unit != namesakes[0].unit)
            && self.crates.is_compiled(from)
            && namesakes.iter().any(is_compiled)
        {
            namesakes.retain(is_compiled);
        }
        namesakes
    }

    fn all_members(&self, owner: &str, definition: Option<ItemId>, name: &str, language: Language) -> Vec<ItemId> {
        let all = self.tables.by_owner.get(name.into(), || {
            let owned = |&id: &ItemId| Some((self.project.declaration(id).owner.as_ref()?.name.clone(), id));
            let mut all: Vec<_> = self.named(name).iter().filter_map(owned).collect();
            all.sort_unstable();
            all.into()
        });
        let own =
            all[all.partition_point(|(its, _)| its.as_str() < owner)..].iter().take_while(|(its, _)| its == owner);
        let mut found: Vec<_> = own.map(|&(_, id)| id).filter(|&id| self.language(id) == language).collect();
        if language == Language::Rust && self.named(owner).len() > usize::from(definition.is_some()) {
            found.retain(|&id| self.tables.owners.get(id, || self.rust_type(&[owner.into()], id)) == definition);
        }
        found
    }

    /// The members called `name` in the implementations of a trait, and the trait's own.
    pub fn trait_members(&self, of_trait: &str, name: &str, from: UnitId) -> Vec<ItemId> {
        let owner = |id: &ItemId| {
            self.project.declaration(*id).owner.as_deref().filter(|owner| owner.of_trait.as_deref() == Some(of_trait))
        };
        let mut found: Vec<_> = self.named(name).iter().copied().filter(|id| owner(id).is_some()).collect();
        // Several traits may share a name, each private to its file.
        let declarations = found.iter().filter(|id| owner(id).is_some_and(|owner| owner.name == of_trait)).count();
        if declarations > 1 {
            found = self.nearest(from, found);
        }
        found
    }

    /// The Rust function that `path` names inside the item `from`, when there is no doubt.
    pub fn rust_function(&self, path: &Path, from: ItemId) -> Option<ItemId> {
        match &path.segments[..] {
            [.., owner, name] if owner.starts_with(char::is_uppercase) => {
                let own = self.project.declaration(from).owner.as_ref().filter(|_| owner == "Self");
                let owner = own.map_or(owner, |own| &own.name);
                let members = self.members(owner, self.rust_type(std::slice::from_ref(owner), from), name, from.unit);
                members.first().copied().filter(|_| members.len() == 1)
            }
            segments => self.rust_item(segments, from, |kind| matches!(kind, ItemKind::Function(_))),
        }
    }
}
