//! Phrases that several rules use.

use crate::analysis::boundary::compare::rust_spelling;
use crate::analysis::resolve::Ty;
use crate::edits::{Conversion, Retyping};
use crate::model::Abi;
use crate::model::Scalar;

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

/// The fix for an argument, `written` and of type `from`, that must be a `to`.
pub fn passing_as(retyping: &Retyping, written: &str, from: &Ty, to: Scalar) -> String {
    const MOST_QUOTED: usize = 100;
    let name = to.rust_name();
    let is_short = |text: &str| text.len() <= MOST_QUOTED && !text.contains('\n');
    let operand =
        if written.contains(' ') && !written.ends_with(')') { format!("({written})") } else { written.to_owned() };
    let value = match (&retyping.conversion, from, to) {
        (Some(Conversion::InPlace(text)), ..) if is_short(text) => format!("`{text}`"),
        (Some(Conversion::Initial { variable, .. }), ..) => format!("`{variable}`"),
        (Some(Conversion::Bound { variable, .. }), ..) => format!("`{variable}`"),
        (_, Ty::Scalar(Scalar::F16 | Scalar::BF16), Scalar::F32) => format!("`{operand}.to_f32()`"),
        (_, Ty::Scalar(Scalar::F16 | Scalar::BF16), _) => format!("`{written}` converted to `{name}`"),
        (_, Ty::Scalar(_) | Ty::Number(_), Scalar::F16 | Scalar::BF16) => {
            format!("`{name}::from_f32({operand} as f32)`")
        }
        (_, Ty::Scalar(_) | Ty::Number(_), Scalar::Bool) => format!("a `bool`, such as `{operand} != 0`,"),
        (_, Ty::Scalar(Scalar::Bool), _) if to.is_float() => format!("`{operand} as u8 as {name}`"),
        (_, Ty::Scalar(_) | Ty::Number(_) | Ty::Unknown, _) => format!("`{operand} as {name}`"),
        _ => format!("a value of type `{name}` in the place of `{written}`"),
    };
    let passing = match &retyping.method {
        Some((old, Some(new))) => format!("{value} with `{new}` instead of `{old}`"),
        Some((old, None)) => format!("{value} with a method that takes `{name}` instead of `{old}`"),
        None => value.trim_end_matches(',').to_owned(),
    };
    match &retyping.conversion {
        Some(Conversion::Initial { variable, value }) if retyping.method.is_none() && is_short(value) => {
            format!("Set `{variable}` to `{value}`.")
        }
        Some(Conversion::Initial { variable, .. }) => {
            format!("Make `{variable}` a value of type `{name}`, and pass {passing}.")
        }
        Some(Conversion::CopiedInC) => {
            format!("Copy `{written}` into a variable of the parameter's type, and pass that.")
        }
        Some(Conversion::Bound { statement, .. }) => format!("Add `{statement}` and pass {passing}."),
        _ => format!("Pass {passing}."),
    }
}

/// `65,535`
pub fn grouped(number: i128) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}
