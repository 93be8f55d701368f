//! Phrases that several rules use.

use crate::analysis::boundary::compare::rust_spelling;
use crate::model::Abi;

/// The kind of a violation that compares two types.
pub fn type_for_type(given: &Abi, wanted: &Abi) -> String {
    format!("{} for {}", rust_spelling(given), rust_spelling(wanted))
}

/// The kind of a violation that compares two counts.
pub fn count_for_count(given: usize, wanted: usize) -> String {
    if given < wanted { format!("{} too few", wanted - given) } else { format!("{} too many", given - wanted) }
}

/// "`a`, `b` and `c`", cut short if it is long.
pub fn listed(names: &[String]) -> String {
    const MOST: usize = 8;
    let more = (names.len() > MOST).then(|| format!("{} more", names.len() - MOST));
    let quoted: Vec<_> = names.iter().take(MOST).map(|name| format!("`{name}`")).chain(more).collect();
    match quoted.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => quoted.concat(),
    }
}
