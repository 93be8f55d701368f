//! Finds the project that a path belongs to.

use super::{CONFIG_NAME, MANIFEST_NAME, paths, read};
use std::io;
use std::path::{Component, Path, PathBuf};

/// The root that something at or above `folder` marks.
pub fn marked(folder: &Path) -> Option<&Path> {
    let outermost_package = || folder.ancestors().filter(|folder| folder.join(MANIFEST_NAME).is_file()).last();
    declared(folder).or_else(|| superproject(folder)).or_else(outermost_package)
}

/// The nearest folder whose configuration says `root = true`.
pub fn declared(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| declares_root(folder))
}

pub fn git_top_level(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join(".git").exists())
}

/// Like [`paths::resolve`], but a link that brings an outside folder into a project stays a part of the path.
pub fn resolve_within(path: &Path) -> io::Result<PathBuf> {
    let (given, resolved) = (std::path::absolute(path)?, paths::resolve(path)?);
    let through = |link: &Path| {
        let (rest, link) =
            (given.strip_prefix(link).ok()?, paths::resolve(link.parent()?).ok()?.join(link.file_name()?));
        let (root, target) = (marked(link.parent()?)?, dunce::canonicalize(&link).ok()?);
        let is_outside = !target.starts_with(root) && !root.starts_with(&target);
        let kept: PathBuf = link.iter().chain(rest).collect();
        let is_plain = rest.components().all(|part| matches!(part, Component::Normal(_)));
        (is_outside && is_plain && marked(&kept) == Some(root)).then_some(kept)
    };
    let links =
        given.ancestors().take_while(|_| given != resolved).filter(|place| place.is_symlink() && place.is_dir());
    Ok(links.filter_map(through).last().unwrap_or(resolved))
}

/// The git top level, or that of the outermost repository of which it is a submodule.
fn superproject(folder: &Path) -> Option<&Path> {
    let outwards = std::iter::successors(git_top_level(folder), |inner| {
        git_top_level(inner.parent()?).filter(|outer| has_submodule(outer, inner))
    });
    outwards.last()
}

pub fn is_submodule(folder: &Path) -> bool {
    folder.ancestors().skip(1).any(|repository| has_submodule(repository, folder))
}

fn has_submodule(repository: &Path, folder: &Path) -> bool {
    let listing = read::text(&repository.join(".gitmodules")).unwrap_or_default();
    let mut values = listing.lines().filter_map(|line| line.split_once('=')).filter(|(key, _)| key.trim() == "path");
    values.any(|(_, path)| repository.join(path.trim().trim_matches('"')) == folder)
}

/// A mistake elsewhere in the file does not move the root.
fn declares_root(folder: &Path) -> bool {
    read::text(&folder.join(CONFIG_NAME)).is_ok_and(|text| {
        let (table, _) = toml::de::DeTable::parse_recoverable(&text);
        table.get_ref().get("root").and_then(|value| value.get_ref().as_bool()) == Some(true)
    })
}
