//! The values of a configuration file that refer to something in the project, with their places.

use std::ops::Range;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// What a value must match to have any effect.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sought {
    Glob,
    /// Its path starts where globs do.
    Folder,
    /// Its path starts beside the file.
    FolderBeside,
    Kernel,
    KernelGlob,
    /// A macro, a type or a function.
    Name,
}

/// The way to each such value. `*` is any key, and lists are passed through. A ban's pattern is meant to match nothing.
const PLACES: [(&[&str], Sought); 16] = [
    (&["exclude"], Sought::Glob),
    (&["per-path-ignores"], Sought::Glob),
    (&["ban", "paths"], Sought::Glob),
    (&["include-dirs"], Sought::Folder),
    (&["memory-dir"], Sought::FolderBeside),
    (&["canary-kernels"], Sought::Kernel),
    (&["kernel", "name"], Sought::KernelGlob),
    (&["defines"], Sought::Name),
    (&["undefines"], Sought::Name),
    (&["debug-macros"], Sought::Name),
    (&["mapped-types"], Sought::Name),
    (&["api", "*", "call"], Sought::Name),
    (&["api", "buffer-types"], Sought::Name),
    (&["api", "pinned-types"], Sought::Name),
    (&["api", "tensor-types"], Sought::Name),
    (&["api", "tensor-work"], Sought::Name),
];

pub struct Referent {
    /// The key at the top of the file that it lies under.
    pub key: &'static str,
    pub sought: Sought,
    pub value: String,
    pub range: Range<usize>,
}

impl Referent {
    pub fn all_in(text: &str) -> Vec<Referent> {
        let Ok(table) = DeTable::parse(text) else { return Vec::new() };
        let top = Spanned::new(table.span(), DeValue::Table(table.into_inner()));
        let at_place = |(keys, sought): (&[&'static str], Sought)| {
            let (key, found) = (keys[0], strings(&top, keys));
            found.into_iter().map(move |(value, range)| Referent { key, sought, value, range })
        };
        let mut all: Vec<_> = PLACES.into_iter().flat_map(at_place).collect();
        all.sort_by_key(|referent| referent.range.start);
        all
    }
}

/// The strings that `keys` lead to. Those of a table are its keys.
fn strings(value: &Spanned<DeValue>, keys: &[&str]) -> Vec<(String, Range<usize>)> {
    match (value.get_ref(), keys) {
        (DeValue::Array(list), _) => list.iter().flat_map(|element| strings(element, keys)).collect(),
        (DeValue::String(text), []) => vec![(text.to_string(), value.span())],
        (DeValue::Table(table), []) => table.keys().map(|key| (key.get_ref().to_string(), key.span())).collect(),
        (DeValue::Table(table), [wanted, rest @ ..]) => {
            let entries = table.iter().filter(|(key, _)| *wanted == "*" || key.get_ref() == wanted);
            entries.flat_map(|(_, inner)| strings(inner, rest)).collect()
        }
        _ => Vec::new(),
    }
}
