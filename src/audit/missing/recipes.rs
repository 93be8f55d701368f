//! The Makefiles and scripts with which a project compiles its kernels outside Cargo.

use super::Workspace;
use std::path::{Path, PathBuf};

/// The first one, from the root. Only their words are looked at.
pub fn first(workspace: &Workspace) -> Option<PathBuf> {
    let walk = ignore::WalkBuilder::new(&workspace.root).git_global(false).sort_by_file_path(Path::cmp).build();
    let files =
        walk.flatten().filter(|entry| entry.file_type().is_some_and(|it| it.is_file())).map(|it| it.into_path());
    let found = files.filter(|path| may_be_recipe(path)).find(|path| {
        workspace.snapshot.text(path).is_ok_and(|text| {
            (path.extension().is_some() || is_named_recipe(path) || text.starts_with("#!")) && compiles_kernels(&text)
        })
    });
    Some(found?.strip_prefix(&workspace.root).ok()?.to_owned())
}

fn may_be_recipe(path: &Path) -> bool {
    is_named_recipe(path)
        || path.extension().is_none_or(|it| ["sh", "py", "mk", "cmake", "bat", "ps1"].iter().any(|known| it == *known))
}

fn is_named_recipe(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    ["Makefile", "GNUmakefile", "CMakeLists.txt", "justfile"].iter().any(|known| name.eq_ignore_ascii_case(known))
}

fn compiles_kernels(text: &str) -> bool {
    let code = || text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let words = || code().flat_map(|line| line.split(|letter: char| !letter.is_alphanumeric() && letter != '.'));
    words().any(|word| word.ends_with(".cu")) && words().any(|word| word.eq_ignore_ascii_case("nvcc") || word == "CUDA")
}
