//! How far the audit that is running has got.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Where each stage starts, in hundredths of a typical run.
const PARSING: u64 = 10;
const CHECKING: u64 = 40;

#[derive(Default)]
pub struct Progress(AtomicU64);

impl Progress {
    /// The stage, and the percentage that is done.
    pub fn now(&self) -> (&'static str, u64) {
        match self.0.load(Relaxed) {
            percent @ ..PARSING => ("reading", percent),
            percent @ ..CHECKING => ("parsing", percent),
            percent => ("checking", percent),
        }
    }

    pub(super) fn start_parsing(&self) {
        self.0.store(PARSING, Relaxed);
    }

    pub(super) fn start_checking(&self) {
        self.0.store(CHECKING, Relaxed);
    }

    pub(super) fn finish_rule(&self, of: usize) {
        self.0.fetch_add((100 - CHECKING) / of as u64, Relaxed);
    }
}
