//! The settings that change what the analysis sees, already validated.

use super::api::ApiTable;
use super::{Name, Severity};
use std::path::PathBuf;

#[derive(Debug)]
pub struct Options {
    /// Relative to the project root.
    pub include_dirs: Vec<PathBuf>,
    /// Each macro with its replacement text.
    pub defines: Vec<(Name, String)>,
    pub debug_macros: Vec<Name>,
    pub mapped_types: Vec<Name>,
    pub canary_kernels: Vec<Name>,
    pub api: ApiTable,
    pub bans: Vec<Ban>,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            include_dirs: Vec::new(),
            defines: Vec::new(),
            debug_macros: vec![Name::new("CUDA_DEBUG")],
            mapped_types: Vec::new(),
            canary_kernels: Vec::new(),
            api: ApiTable::default(),
            bans: Vec::new(),
        }
    }
}

/// One `[[ban]]` entry.
#[derive(Debug)]
pub struct Ban {
    /// Matched against a call's name and against each longer ending of its path.
    pub pattern: globset::GlobMatcher,
    /// Matched against paths from the project root. Empty means everywhere.
    pub paths: globset::GlobSet,
    pub severity: Severity,
    pub what: Option<String>,
    pub fix: Option<String>,
    pub memory: Option<String>,
}
