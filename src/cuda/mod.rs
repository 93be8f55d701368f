//! CUDA, C++ and C source to lowered units.

use crate::model::{EmbeddedCuda, Name, OptionsByFile, Sources, Unit};
use rustc_hash::FxHashSet;
use std::sync::Arc;

/// Keeps its work between calls, so that only what an edit affects is done again.
#[derive(Default)]
pub struct Frontend {}

impl Frontend {
    /// A unit for each CUDA file and string, and for each C or C++ file that one of them includes
    /// or that declares a symbol in `imported`.
    pub fn units(
        &mut self,
        _sources: &Sources,
        _options: &OptionsByFile,
        _embedded: &[EmbeddedCuda],
        _imported: &FxHashSet<Name>,
    ) -> Vec<Arc<Unit>> {
        Vec::new()
    }
}
