//! Cargo manifests to packages. A broken one is read as far as it parses.

use super::read::Unreadable;
use super::snapshot::Snapshot;
use super::tree::Tree;
use crate::model::{Name, Package, tidy};
use rayon::prelude::*;
use std::path::{Path, PathBuf};
use toml::de::{DeTable, DeValue};

/// A package whose build script is still a path, since that file may come and go.
pub struct Manifest {
    package: Package,
    build_script: Option<PathBuf>,
}

impl Manifest {
    pub fn package(&self, tree: &Tree) -> Package {
        let build_script = self.build_script.as_ref().and_then(|path| tree.get(path)).map(|file| file.id);
        Package { build_script, ..self.package.clone() }
    }
}

#[derive(Default)]
pub struct Manifests {
    pub packages: Vec<Manifest>,
    pub broken: Vec<(PathBuf, Damage)>,
}

pub enum Damage {
    Unreadable(Unreadable),
    Syntax { line: u32 },
}

/// `files` are relative to `root`. A root with no manifest is a package all the same.
pub fn read_all(root: &Path, snapshot: &Snapshot, files: &[PathBuf]) -> Manifests {
    let texts: Vec<_> = files.par_iter().map(|file| snapshot.text(&root.join(file))).collect();
    let (tables, damage): (Vec<_>, Vec<_>) = texts.par_iter().map(parse).unzip();
    let broken = files.iter().zip(damage).filter_map(|(file, damage)| Some((file.clone(), damage?))).collect();
    let folders = files.iter().map(|file| file.parent().unwrap_or(file));
    let all: Vec<_> = folders.zip(tables.into_iter().map(DeValue::Table)).collect();
    let workspaces: Vec<_> = all.iter().filter_map(|(dir, toml)| Some((*dir, at(toml, &["workspace"])?))).collect();
    let is_virtual = |toml| at(toml, &["workspace"]).is_some() && at(toml, &["package"]).is_none();
    let packages = all.iter().filter(|(_, toml)| !is_virtual(toml)).map(|(dir, toml)| {
        let enclosing = workspaces.iter().filter(|(outer, _)| dir.starts_with(outer));
        let workspace = enclosing.max_by_key(|(outer, _)| outer.as_os_str().len());
        manifest(dir, toml, workspace.map(|(_, workspace)| *workspace))
    });
    let mut manifests: Vec<_> = packages.collect();
    if files.is_empty() {
        manifests.push(manifest(Path::new(""), &DeValue::Table(DeTable::new()), None));
    }
    Manifests { packages: manifests, broken }
}

fn parse(text: &Result<String, Unreadable>) -> (DeTable<'_>, Option<Damage>) {
    let text = match text {
        Ok(text) => text,
        Err(cause) => return (DeTable::new(), Some(Damage::Unreadable(cause.clone()))),
    };
    let (table, errors) = DeTable::parse_recoverable(text);
    let first = errors.iter().map(|error| error.span().map_or(0, |span| span.start)).min();
    let line = |offset| text.bytes().take(offset).filter(|&byte| byte == b'\n').count() as u32 + 1;
    (table.into_inner(), first.map(|offset| Damage::Syntax { line: line(offset) }))
}

fn manifest(dir: &Path, toml: &DeValue, workspace: Option<&DeValue>) -> Manifest {
    let name = [["lib", "name"], ["package", "name"]].iter().find_map(|keys| at(toml, keys)?.as_str());
    let build_script = match at(toml, &["package", "build"]) {
        Some(DeValue::Boolean(false)) => None,
        build => Some(tidy(&dir.join(build.and_then(DeValue::as_str).unwrap_or("build.rs")))),
    };
    let package = Package {
        dir: dir.to_owned(),
        name: crate_name(name.unwrap_or_default()),
        build_script: None,
        dependencies: crates(toml, workspace, &["dependencies", "dev-dependencies", "dev_dependencies"]),
        build_dependencies: crates(toml, workspace, &["build-dependencies", "build_dependencies"]),
        requirements: requirements(toml, workspace),
        links: at(toml, &["package", "links"]).is_some(),
        features: features(toml),
    };
    Manifest { package, build_script }
}

/// A renamed dependency is listed under both its names.
fn crates(toml: &DeValue, workspace: Option<&DeValue>, sections: &[&str]) -> Vec<Name> {
    let names = dependencies(toml, sections).flat_map(|(key, entry)| {
        let inherited = || at(workspace.filter(|_| is_set(entry, "workspace"))?, &["dependencies", key, "package"]);
        let package = at(entry, &["package"]).or_else(inherited).and_then(DeValue::as_str);
        std::iter::once(key).chain(package).map(crate_name)
    });
    let mut names: Vec<_> = names.collect();
    names.sort();
    names.dedup();
    names
}

fn requirements(toml: &DeValue, workspace: Option<&DeValue>) -> Vec<(Name, Name)> {
    let requirement = |(key, own): (&str, &DeValue)| {
        let entry = if is_set(own, "workspace") { at(workspace?, &["dependencies", key])? } else { own };
        let name = at(entry, &["package"]).and_then(DeValue::as_str).unwrap_or(key);
        Some((crate_name(name), Name::new(at(entry, &["version"]).unwrap_or(entry).as_str()?)))
    };
    dependencies(toml, &["dependencies", "dev-dependencies"]).filter_map(requirement).collect()
}

fn features(toml: &DeValue) -> Vec<(Name, Vec<Name>)> {
    let declared = entries(at(toml, &["features"])).map(|(name, enabled)| {
        let enabled = enabled.as_array().into_iter().flat_map(|array| array.iter());
        (Name::new(name), enabled.filter_map(|value| value.get_ref().as_str()).map(Name::new).collect())
    });
    let mut features: Vec<(Name, Vec<Name>)> = declared.collect();
    for (name, entry) in dependencies(toml, &["dependencies", "build-dependencies"]) {
        if is_set(entry, "optional") && !features.iter().any(|(feature, _)| feature == name) {
            features.push((Name::new(name), Vec::new()));
        }
    }
    features
}

fn dependencies<'a>(toml: &'a DeValue, sections: &'a [&str]) -> impl Iterator<Item = (&'a str, &'a DeValue<'a>)> {
    let targets = entries(at(toml, &["target"])).map(|(_, target)| target);
    let holders = std::iter::once(toml).chain(targets);
    holders.flat_map(move |holder| sections.iter().flat_map(move |section| entries(at(holder, &[section]))))
}

fn at<'a>(toml: &'a DeValue<'a>, keys: &[&str]) -> Option<&'a DeValue<'a>> {
    keys.iter().try_fold(toml, |value, key| Some(value.as_table()?.get(*key)?.get_ref()))
}

fn entries<'a>(table: Option<&'a DeValue<'a>>) -> impl Iterator<Item = (&'a str, &'a DeValue<'a>)> {
    let entries = table.and_then(DeValue::as_table).into_iter().flatten();
    entries.map(|(key, value)| (key.get_ref().as_ref(), value.get_ref()))
}

fn is_set(entry: &DeValue, key: &str) -> bool {
    matches!(at(entry, &[key]), Some(DeValue::Boolean(true)))
}

fn crate_name(name: &str) -> Name {
    Name::new(name.replace('-', "_"))
}
