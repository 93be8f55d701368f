//! How bad a finding is, so that a baseline can tell when a known one has become something else.

use crate::model::{Gravity, Name, RuleInfo, Severity, Span, Violation};
use rustc_hash::{FxHashMap, FxHashSet};

/// The rules that report several kinds of mismatch at one place.
const COMPARE_TYPES: [&str; 3] = ["launch-abi", "ffi-abi", "struct-abi"];

const PRIMITIVES: [&str; 26] = [
    "bool", "char", "double", "float", "half", "int", "long", "short", "signed", "unsigned", "void", "bf16", "f16",
    "f32", "f64", "i8", "i16", "i32", "i64", "isize", "u8", "u16", "u32", "u64", "u128", "usize",
];

/// What one rule's violations are merged by.
type Place = (Span, Vec<Name>);

/// For each place, the distinct chains of related spans that lead to it.
#[derive(Default)]
pub struct Routes(FxHashMap<Place, FxHashSet<Vec<Span>>>);

impl Routes {
    /// Of one rule's violations, before those at one place are merged.
    pub fn of(violations: &[Violation]) -> Self {
        let mut routes = Routes::default();
        for violation in violations {
            let route = violation.related.iter().map(|related| related.span).collect();
            routes.0.entry(place(violation)).or_default().insert(route);
        }
        routes
    }

    pub fn gravity(&self, rule: &RuleInfo, violation: &Violation, severity: Severity) -> Gravity {
        let kind = if COMPARE_TYPES.contains(&rule.name) { types_quoted(violation) } else { String::new() };
        Gravity { severity, kind, routes: self.0.get(&place(violation)).map_or(1, |routes| routes.len() as u32) }
    }
}

fn place(violation: &Violation) -> Place {
    (violation.span, if violation.is_per_symbol { violation.symbols.clone() } else { Vec::new() })
}

/// The types of the two sides, without the names and places that may change while the mismatch stays.
fn types_quoted(violation: &Violation) -> String {
    let quotes = violation.what.split('`').skip(1).step_by(2);
    let words = quotes.flat_map(|quote| quote.split(|c: char| !c.is_alphanumeric() && c != '_'));
    let is_type =
        |word: &&str| PRIMITIVES.contains(word) || word.ends_with("_t") || word.starts_with(char::is_uppercase);
    let is_symbol = |word: &&str| violation.symbols.iter().any(|symbol| symbol == word);
    words.filter(|word| is_type(word) && !is_symbol(word)).collect::<Vec<_>>().join(" ")
}
