//! The settings that change what the analysis sees, already validated.

use super::api::ApiTable;
use super::{Name, Severity};
use std::path::{Path, PathBuf};

#[derive(Debug)]
pub struct Options {
    /// Relative to the project root.
    pub include_dirs: Vec<PathBuf>,
    /// Each macro with its replacement text.
    pub defines: Vec<(Name, String)>,
    /// The macros that are known not to be defined.
    pub undefines: Vec<Name>,
    pub debug_macros: Vec<Name>,
    pub mapped_types: Vec<Name>,
    pub canary_kernels: Vec<Name>,
    pub api: ApiTable,
    pub bans: Vec<Ban>,
    pub kernels: Vec<KernelSizes>,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            include_dirs: Vec::new(),
            defines: Vec::new(),
            undefines: Vec::new(),
            debug_macros: vec![Name::new("CUDA_DEBUG")],
            mapped_types: Vec::new(),
            canary_kernels: Vec::new(),
            api: ApiTable::default(),
            bans: Vec::new(),
            kernels: Vec::new(),
        }
    }
}

/// One `[[kernel]]` entry: a launch that is made outside the project.
#[derive(Debug)]
pub struct KernelSizes {
    pub name: globset::GlobMatcher,
    pub block: Option<[u32; 3]>,
    pub grid: Option<[u32; 3]>,
}

/// One `[[ban]]` entry.
#[derive(Debug)]
pub struct Ban {
    /// Matched against a call's name and against each longer ending of its path.
    pub pattern: globset::GlobMatcher,
    /// Empty means everywhere.
    pub paths: BanPaths,
    pub severity: Severity,
    pub what: Option<String>,
    pub fix: Option<String>,
    pub memory: Option<String>,
}

/// Globs that are written from a folder at, above or below the project root.
#[derive(Debug)]
pub struct BanPaths {
    /// Absolute, as is `base`.
    pub root: PathBuf,
    pub base: PathBuf,
    pub globs: globset::GlobSet,
}

impl BanPaths {
    pub fn is_empty(&self) -> bool {
        self.globs.is_empty()
    }

    /// `path` is relative to the project root.
    pub fn is_match(&self, path: &Path) -> bool {
        self.root.join(path).strip_prefix(&self.base).is_ok_and(|inside| self.globs.is_match(inside))
    }
}
