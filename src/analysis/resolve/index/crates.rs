//! Which Cargo package a unit is in, what it can see, and which units make up build scripts.

use crate::analysis::resolve::api::NAMES;
use crate::model::{Language, Package, Project, UnitId, tidy};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ffi::OsStr;
use std::path::Path;
use std::sync::OnceLock;

pub struct Crates<'p> {
    packages: &'p [Package],
    names: FxHashSet<&'p str>,
    package_of: Vec<Option<usize>>,
    /// For each package, the project's packages that it depends on at any depth.
    visible: Vec<OnceLock<FxHashSet<usize>>>,
    direct: Vec<Vec<usize>>,
    /// Each build script's own unit, with its package.
    pub scripts: Vec<(UnitId, &'p Package)>,
    is_script: Vec<bool>,
    is_compiled: OnceLock<Vec<bool>>,
    project: &'p Project,
}

impl<'p> Crates<'p> {
    pub fn new(project: &'p Project) -> Self {
        let packages = &project.packages[..];

        let by_dir: FxHashMap<_, _> =
            packages.iter().enumerate().map(|(index, package)| (package.dir.as_os_str(), index)).collect();
        let package_of = project
            .unit_ids()
            .map(|unit| path_of(project, unit).ancestors().find_map(|dir| by_dir.get(dir.as_os_str()).copied()))
            .collect();
        let by_path = rust_units(project);
        let script_of =
            |package: &Package| by_path.get(project.sources.get(package.build_script?)?.path.as_os_str()).copied();
        let scripts: Vec<_> = packages.iter().filter_map(|package| Some((script_of(package)?, package))).collect();

        let is_script = with_modules(project, &by_path, scripts.iter().map(|(unit, _)| *unit).collect());
        let names = packages.iter().map(|package| package.name.as_str()).collect();
        Crates {
            packages,
            names,
            package_of,
            visible: packages.iter().map(|_| OnceLock::new()).collect(),
            direct: dependencies(packages),
            scripts,
            is_script,
            is_compiled: OnceLock::new(),
            project,
        }
    }

    pub fn package(&self, unit: UnitId) -> Option<&'p Package> {
        self.packages.get(self.package_of[unit.0 as usize]?)
    }

    pub fn any_depends_on(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        self.packages.iter().flat_map(|package| &package.dependencies).any(|name| is_wanted(name))
    }

    pub fn same_package(&self, a: UnitId, b: UnitId) -> bool {
        self.package_of[a.0 as usize] == self.package_of[b.0 as usize]
    }

    /// Whether code in `from` can name what `to` defines. Without manifests, anything can.
    pub fn sees(&self, from: UnitId, to: UnitId) -> bool {
        match (self.package_of[from.0 as usize], self.package_of[to.0 as usize]) {
            (Some(ours), Some(theirs)) if ours != theirs => {
                self.visible[ours].get_or_init(|| self.closure(ours)).contains(&theirs)
            }
            _ => self.is_script(from) == self.is_script(to) || self.is_script(from) && !self.same_package(from, to),
        }
    }

    fn closure(&self, package: usize) -> FxHashSet<usize> {
        let (mut seen, mut pending) = (FxHashSet::default(), self.direct[package].clone());
        while let Some(next) = pending.pop() {
            if seen.insert(next) {
                pending.extend(&self.direct[next]);
            }
        }
        seen
    }

    /// A build script, or a module of one.
    pub fn is_script(&self, unit: UnitId) -> bool {
        self.is_script[unit.0 as usize]
    }

    /// False for a Rust file that is no crate's root by its name, and that no `mod` or `include!` leads to from one.
    pub fn is_compiled(&self, unit: UnitId) -> bool {
        let is_root = |&unit: &UnitId| {
            let path = path_of(self.project, unit);
            let in_src = self.package(unit).and_then(|package| path.strip_prefix(package.dir.join("src")).ok());
            in_src.is_none_or(|path| ["lib.rs", "main.rs", "bin"].iter().any(|root| path.starts_with(root)))
        };
        let compiled =
            || with_modules(self.project, &rust_units(self.project), self.project.unit_ids().filter(is_root).collect());
        self.is_compiled.get_or_init(compiled)[unit.0 as usize]
    }

    /// Whether a path in `from` that starts with `name` leaves the project.
    pub fn is_external(&self, name: &str, from: UnitId) -> bool {
        let is_dependency = |package: &Package| {
            package.dependencies.iter().chain(&package.build_dependencies).any(|known| known == name)
        };
        let is_library = matches!(name, "std" | "core" | "alloc")
            || NAMES.gpu_crates.has(name)
            || self.package(from).is_some_and(is_dependency);
        is_library && !self.is_package(name)
    }

    pub fn is_package(&self, name: &str) -> bool {
        self.names.contains(name)
    }
}

fn dependencies(packages: &[Package]) -> Vec<Vec<usize>> {
    let mut by_name: FxHashMap<_, Vec<_>> = FxHashMap::default();
    packages.iter().enumerate().for_each(|(index, package)| by_name.entry(&package.name).or_default().push(index));
    let direct = |user: &Package| -> Vec<usize> {
        let shared = |&&index: &&usize| packages[index].dir.iter().zip(&user.dir).take_while(|(a, b)| a == b).count();
        user.dependencies
            .iter()
            .chain(&user.build_dependencies)
            .filter_map(|name| by_name.get(name)?.iter().max_by_key(shared).copied())
            .collect()
    };
    packages.iter().map(direct).collect()
}

fn path_of(project: &Project, unit: UnitId) -> &Path {
    project.sources.get(project.unit(unit).file).map_or(Path::new(""), |file| &file.path)
}

fn rust_units(project: &Project) -> FxHashMap<&OsStr, UnitId> {
    let rust = project.unit_ids().filter(|&unit| project.unit(unit).language == Language::Rust);
    rust.map(|unit| (path_of(project, unit).as_os_str(), unit)).collect()
}

/// For each unit, whether it is one of `pending` or a module of one, at any depth.
fn with_modules(project: &Project, by_path: &FxHashMap<&OsStr, UnitId>, mut pending: Vec<UnitId>) -> Vec<bool> {
    let mut is_reached = vec![false; project.units.len()];
    while let Some(unit) = pending.pop() {
        if !std::mem::replace(&mut is_reached[unit.0 as usize], true) {
            let path = path_of(project, unit);
            let folders = [path.parent().unwrap_or(path).to_path_buf(), path.with_extension("")];
            let modules = project
                .unit(unit)
                .modules
                .iter()
                .flat_map(|module| folders.iter().map(move |folder| tidy(&folder.join(module))));
            pending.extend(modules.filter_map(|path| by_path.get(path.as_os_str()).copied()));
        }
    }
    is_reached
}
