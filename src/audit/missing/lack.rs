//! What the checkout has at a place that the build takes source from.

use super::Workspace;
use crate::analysis::facts::scripts::{Demand, Input};
use crate::rules::Lack;
use crate::source::root;
use std::path::{Path, PathBuf};

/// If the input has no content, the outermost file or folder on the way to it that has none.
pub fn of(workspace: &Workspace, Input { place, demand, .. }: &Input) -> Option<(PathBuf, Lack)> {
    if let Some(file) = workspace.tree.get(place) {
        return file.text.trim().is_empty().then(|| (place.to_owned(), Lack::Empty));
    }
    match demand {
        Demand::File if is_there(workspace, &workspace.root.join(place)) => return None,
        Demand::Kernels if has_content(workspace, place) => {
            return (!has_kernel_file(workspace, place)).then(|| (place.to_owned(), Lack::NoKernels));
        }
        Demand::Folder if has_content(workspace, place) => return None,
        _ => {}
    }
    let is_hollow = |folder: &&Path| folder.file_name().is_some() && !has_content(workspace, folder);
    let outermost = place.ancestors().skip(1).take_while(is_hollow).last().unwrap_or(place);
    // The folders above a submodule may be absent with it.
    let submodule =
        place.ancestors().find(|it| it.starts_with(outermost) && root::is_submodule(&workspace.root.join(it)));
    Some(match submodule {
        Some(submodule) => (submodule.to_owned(), Lack::Submodule),
        None if is_there(workspace, &workspace.root.join(outermost)) => (outermost.to_owned(), Lack::Empty),
        None => (outermost.to_owned(), Lack::Absent),
    })
}

/// Ignored and excluded files count too.
pub fn has_kernel_file(workspace: &Workspace, folder: &Path) -> bool {
    let is_kernel = |path: &Path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cu"));
    let on_disk = ignore::WalkBuilder::new(workspace.root.join(folder)).standard_filters(false).hidden(true).build();
    workspace.tree.paths().any(|path| path.starts_with(folder) && is_kernel(path))
        || on_disk.flatten().any(|entry| is_kernel(entry.path()) && is_there(workspace, entry.path()))
}

fn is_there(workspace: &Workspace, full: &Path) -> bool {
    workspace.snapshot.exists(full) && !workspace.snapshot.lacks_source(full)
}

fn has_content(workspace: &Workspace, folder: &Path) -> bool {
    let is_visible = |path: &PathBuf| !path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".");
    let entries = workspace.root.join(folder).read_dir().into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(is_visible).any(|entry| is_there(workspace, &entry))
        || workspace.tree.paths().any(|path| path.starts_with(folder))
}
