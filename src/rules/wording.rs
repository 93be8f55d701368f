//! Phrases that several rules use.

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
