//! Which functions may call which, judged from names alone.

use super::Resolver;
use super::vocabulary::is_standard_method;
use crate::model::*;

/// One way in which a function may be called.
struct Route {
    mention: Mention,
    callee: ItemId,
    proviso: Proviso,
}

/// What must be true of the calling file.
#[derive(Clone, Copy)]
enum Proviso {
    None,
    /// It has no function of that name itself.
    LacksNamesake,
    /// It names the method's type or trait.
    NamesOwner,
    /// It names the trait, as the bound of the `T` in `T::name(..)`.
    NamesTrait,
}

impl Resolver<'_> {
    /// The functions that may call `callee`, from either language, in order.
    pub fn possible_callers(&self, callee: ItemId) -> Vec<ItemId> {
        let mut callers = self.callers_among(&[callee], |_| true);
        callers.sort_unstable();
        callers.dedup();
        callers
    }

    /// The `wanted` functions that may call any of `callees`, in no order and perhaps more than once.
    pub fn callers_among(&self, callees: &[ItemId], wanted: impl Fn(ItemId) -> bool) -> Vec<ItemId> {
        let spellings = callees.iter().flat_map(|&callee| self.imports_of(callee).chain([callee]));
        let mut routes: Vec<_> = spellings.flat_map(|callee| self.routes(callee)).flatten().collect();
        for &callee in callees {
            let (item, names) = (self.project.declaration(callee), self.other_names_of(callee));
            let is_renamable = item.owner.is_none() && self.index.language(callee) == Language::Rust;
            let aliases = is_renamable.then(|| self.index.aliases_of(&item.name)).into_iter().flatten();
            routes.extend(names.iter().chain(aliases).map(|name| Route {
                mention: Mention::call(name),
                callee,
                proviso: Proviso::None,
            }));
        }
        routes.sort_unstable_by_key(|route| route.mention);
        let mut callers = Vec::new();
        // Hundreds of methods may share a name, and its users are looked at once for them all.
        for alike in routes.chunk_by(|a, b| a.mention == b.mention) {
            let users: Vec<_> = self.index.mentioning(alike[0].mention).filter(|&user| wanted(user)).collect();
            let by_unit = users.chunk_by(|a, b| a.unit == b.unit);
            callers.extend(by_unit.filter(|all| alike.iter().any(|route| self.is_open(route, all[0].unit))).flatten());
        }
        callers
    }

    /// The Rust declarations of a C function.
    pub fn imports_of(&self, function: ItemId) -> impl Iterator<Item = ItemId> {
        let namesakes = match self.index.language(function) {
            Language::Cuda => self.index.named(&self.project.declaration(function).name),
            Language::Rust => &[],
        };
        namesakes.iter().copied().filter(|&other| self.imported_symbol(other).is_some())
    }

    fn routes(&self, callee: ItemId) -> [Option<Route>; 3] {
        let item = self.project.declaration(callee);
        let (name, route) = (&item.name, |mention, proviso| Some(Route { mention, callee, proviso }));
        match (&item.owner, self.index.language(callee)) {
            _ if item.function().is_none_or(|function| function.marks.test) => [None, None, None],
            (None, _) => [route(Mention::call(name), Proviso::LacksNamesake), None, None],
            // These are called without their names, most often where their object is made.
            (Some(owner), Language::Cuda) if name.starts_with('~') || name == "operator()" => {
                [route(Mention::call(&owner.name), Proviso::None), None, None]
            }
            (Some(_), Language::Cuda) => {
                [route(Mention::call(name), Proviso::None), route(Mention::method(name), Proviso::None), None]
            }
            (Some(owner), Language::Rust) => {
                let is_standard = is_standard_method(name);
                [
                    route(Mention::method(name), if is_standard { Proviso::NamesOwner } else { Proviso::None }),
                    route(Mention::associated(&owner.name, name), Proviso::None),
                    route(Mention::call(name), Proviso::NamesTrait)
                        .filter(|_| owner.of_trait.is_some() && (!is_standard || self.is_called_through_bound(callee))),
                ]
            }
        }
    }

    fn is_open(&self, &Route { callee, proviso, .. }: &Route, from: UnitId) -> bool {
        let (project, crates, language) = (self.project, &self.index.crates, self.project.language(from));
        let item = || project.declaration(callee);
        let of_trait = || item().owner.as_ref()?.of_trait.as_deref();
        let names_trait = || of_trait().is_some_and(|name| project.names_gpu(from) && project.names(from, name));
        let sees = language == Language::Cuda
            || crates.sees(from, callee.unit)
            || crates.sees(callee.unit, from) && of_trait().is_some();
        sees && language == self.index.language(callee)
            && match proviso {
                _ if from == callee.unit => true,
                Proviso::None => true,
                Proviso::LacksNamesake => {
                    let mut namesakes =
                        self.index.named_in(&item().name, from).iter().map(|&id| project.declaration(id));
                    let is_prototype = |other: &Item| other.function().is_none_or(|function| function.body.is_none());
                    namesakes.clone().all(|other| other.owner.is_some())
                        || language == Language::Cuda && namesakes.all(is_prototype)
                }
                Proviso::NamesTrait => names_trait(),
                Proviso::NamesOwner => {
                    item().owner.as_ref().is_some_and(|owner| project.names(from, &owner.name)) || names_trait()
                }
            }
    }
}

impl Resolver<'_> {
    /// A function marked as a test, or the `main` of a test program in C++.
    pub fn is_test(&self, id: ItemId) -> bool {
        let item = self.project.declaration(id);
        item.function().is_some_and(|function| function.marks.test)
            || item.name == "main" && self.index.language(id) == Language::Cuda && self.is_test_file(id.unit)
    }

    /// A test, a benchmark or an example.
    pub fn is_trial(&self, function: ItemId) -> bool {
        let is_sample = |part: &std::ffi::OsStr| part == "examples" || part == "benches";
        self.is_test(function)
            || self.is_test_file(function.unit)
            || self.project.file(function.unit).is_some_and(|file| file.path.iter().any(is_sample))
    }

    /// Whether the file, or a folder between it and its package, is named for tests.
    pub fn is_test_file(&self, unit: UnitId) -> bool {
        let package = self.index.crates.package(unit).map_or(0, |package| package.dir.iter().count());
        let parts = self.project.file(unit).into_iter().flat_map(|file| file.path.iter().skip(package));
        parts.filter_map(|part| part.to_str()).any(super::vocabulary::says_test)
    }
}
