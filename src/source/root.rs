//! Finds the project that a path belongs to.

use super::{CONFIG_NAME, MANIFEST_NAME, read};
use std::path::Path;

/// The root that something at or above `folder` marks.
pub fn marked(folder: &Path) -> Option<&Path> {
    let outermost_package = || folder.ancestors().filter(|folder| folder.join(MANIFEST_NAME).is_file()).last();
    declared(folder).or_else(|| git_top_level(folder)).or_else(outermost_package)
}

/// The nearest folder whose configuration says `root = true`.
pub fn declared(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| declares_root(folder))
}

pub fn git_top_level(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join(".git").exists())
}

/// A mistake elsewhere in the file does not move the root.
fn declares_root(folder: &Path) -> bool {
    read::text(&folder.join(CONFIG_NAME)).is_ok_and(|text| {
        let (table, _) = toml::de::DeTable::parse_recoverable(&text);
        table.get_ref().get("root").and_then(|value| value.get_ref().as_bool()) == Some(true)
    })
}
