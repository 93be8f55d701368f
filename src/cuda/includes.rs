//! Which of the project's files an `#include` names.

use super::preprocess::HeaderName;
use crate::model::{FileId, FileKind, Options, SourceFile, Sources, tidy};
use rustc_hash::FxHashMap;
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

pub struct Finder<'s> {
    by_name: FxHashMap<&'s OsStr, Vec<&'s SourceFile>>,
}

impl<'s> Finder<'s> {
    pub fn new(sources: &'s Sources) -> Self {
        let mut by_name: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for file in sources.iter().filter(|file| file.kind != FileKind::Rust) {
            by_name.entry(file.path.file_name().unwrap_or_default()).or_default().push(&**file);
        }
        Finder { by_name }
    }

    /// Beside `from`, in an include folder, or else the nearest file whose path ends with the one asked for.
    pub fn find(&self, include: &HeaderName, from: &SourceFile, options: &Options) -> Option<FileId> {
        let asked = Path::new(&include.path);
        let candidates = self.by_name.get(asked.file_name()?)?.iter().filter(|file| file.id != from.id);
        let beside = from.path.parent().filter(|_| !include.angled);
        let mut folders = beside.into_iter().chain(options.include_dirs.iter().map(PathBuf::as_path));
        let exact = folders.find_map(|folder| {
            let path = normalised(&folder.join(asked));
            candidates.clone().find(|file| file.path == path)
        });
        let nearest = || {
            let ending = normalised(asked);
            let shared = |file: &SourceFile| file.path.iter().zip(&from.path).take_while(|(a, b)| a == b).count();
            let ending_so = candidates.clone().filter(|file| file.path.ends_with(&ending));
            ending_so.min_by_key(|file| (std::cmp::Reverse(shared(file)), file.path.iter().count(), &file.path))
        };
        exact.or_else(|| nearest().filter(|_| !(include.angled && is_system(&include.path)))).map(|file| file.id)
    }
}

/// A project's own `math.h` is not what `<math.h>` means.
fn is_system(path: &str) -> bool {
    const STEMS: [&str; 17] = [
        "assert", "complex", "ctype", "cuda", "errno", "float", "limits", "malloc", "math", "memory", "stddef",
        "stdint", "stdio", "stdlib", "string", "time", "unistd",
    ];
    path.strip_suffix(".h").is_some_and(|stem| STEMS.contains(&stem))
}

/// Without `.` and `..`. A `..` that would leave the path is dropped.
fn normalised(path: &Path) -> PathBuf {
    tidy(path).components().filter(|part| matches!(part, Component::Normal(_))).collect()
}
