//! Strings and paths that are known only in part.

use crate::analysis::facts::prelude::*;
use std::path::Path;

/// A string in which `*` stands for anything. In a path, `**` may also span folders.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern(pub String);

impl Pattern {
    pub fn of(text: &Text) -> Pattern {
        Pattern(text.pieces().collect::<Vec<_>>().join("*"))
    }

    pub fn anything() -> Pattern {
        Pattern("*".into())
    }

    pub fn is_unknown(&self) -> bool {
        self.0.bytes().all(|letter| letter == b'*')
    }

    pub fn matches(&self, whole: &str) -> bool {
        fits_pieces(whole, self.0.split('*'))
    }

    /// This path from the project's root, if it is relative to `dir`. One with an unknown start stays as it is.
    pub fn inside(&self, dir: &Path) -> Pattern {
        let path = self.0.replace('\\', "/").replace("**/", "**");
        if path.starts_with('*') {
            return Pattern(path);
        }
        Pattern(tidy(&dir.join(path)).to_string_lossy().replace('\\', "/"))
    }

    /// The file and each folder above it.
    pub fn covering(file: &str) -> impl Iterator<Item = &str> + Clone {
        file.match_indices('/').map(|(at, _)| &file[..at]).chain([file, ""])
    }

    /// Whether the path may be `file` or a folder above it.
    pub fn may_cover(&self, file: &str) -> bool {
        let file_and_folders = Pattern::covering(file);
        let below_unknown = self.0.strip_prefix("*/").map(|rest| Pattern(rest.into()));
        let mut spellings = std::iter::once(self).chain(&below_unknown);
        spellings.any(|pattern| file_and_folders.clone().any(|path| pattern.matches(path)))
    }

    /// Whether `file` is surely among those that the path stands for.
    pub fn lists(&self, file: &str) -> bool {
        let depth = |path: &str| path.matches('/').count();
        !self.0.starts_with('*') && self.matches(file) && (self.0.contains("**") || depth(&self.0) == depth(file))
    }
}

/// How code that runs in `folder` names `file`. Both are from the project's root.
pub fn from_folder(folder: &Path, file: &Path) -> String {
    let shared = folder.iter().zip(file).take_while(|(ours, its)| ours == its).count();
    let up = folder.iter().skip(shared).map(|_| "..".into());
    up.chain(file.iter().skip(shared).map(|part| part.to_string_lossy())).collect::<Vec<_>>().join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(written: &str) -> Pattern {
        Pattern(written.into()).inside(Path::new("gpu"))
    }

    #[test]
    fn a_folder_covers_what_is_under_it() {
        for watched in ["cuda", "./cuda/", ".", "..", "../gpu/cuda/sub/a.cu", "*/cuda", "*/gpu", "cuda/*", "*"] {
            assert!(path(watched).may_cover("gpu/cuda/sub/a.cu"), "{watched}");
        }
        for watched in ["cud", "cuda/a.cu", "*/include", "cuda/*.cuh", "/usr/local/cuda"] {
            assert!(!path(watched).may_cover("gpu/cuda/sub/a.cu"), "{watched}");
        }
    }

    #[test]
    fn only_a_double_star_lists_files_in_folders_below() {
        assert!(path("cuda/*.cu").lists("gpu/cuda/a.cu") && !path("cuda/*.cu").lists("gpu/cuda/sub/a.cu"));
        assert!(path("cuda/**/*.cu").lists("gpu/cuda/a.cu") && path("cuda/**/*.cu").lists("gpu/cuda/sub/a.cu"));
        assert!(!path("*/cuda/a.cu").lists("gpu/cuda/a.cu"));
    }
}
