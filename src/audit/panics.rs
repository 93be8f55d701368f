//! Keeps a fault in foxaudit from ending the run.

use crate::model::Report;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// `None` if `work` panics: a fault in one rule must not cost the findings of the others.
pub fn contained<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

pub(super) fn or_failure<T: Default>(outcome: Option<T>, what: &str, report: &mut Report) -> T {
    outcome.unwrap_or_else(|| {
        report.errors.push(format!("{what} failed on this project, which is a bug in foxaudit"));
        T::default()
    })
}
