//! Phrases of the rules about order in time.

use crate::analysis::facts::order::Mode;

pub fn verb(mode: Mode) -> &'static str {
    match mode {
        Mode::Read => "reads",
        Mode::Write => "writes",
        Mode::Update => "updates",
        Mode::Free => "frees",
    }
}

/// For the start of a sentence: `work` begins with "the" or with a quoted name.
pub fn capitalised(work: &str) -> String {
    work.strip_prefix("the ").map_or(work.into(), |rest| format!("The {rest}"))
}
