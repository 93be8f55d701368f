//! What a finding is known by from one run to the next.

use crate::model::{Extents, FileId, Identity, Item, Location, Project, RuleInfo, Span, Unit};
use rustc_hash::FxHashMap;

/// Text beyond this many bytes is kept only as a hash.
const MOST_TEXT: usize = 120;
const CUT: char = '…';

pub struct Identities<'p> {
    units: FxHashMap<FileId, Vec<&'p Unit>>,
    items: FxHashMap<FileId, Extents<&'p Item>>,
    occurrences: FxHashMap<Identity, u32>,
}

impl<'p> Identities<'p> {
    pub fn new(project: &'p Project) -> Self {
        let mut units = FxHashMap::<_, Vec<_>>::default();
        for unit in &project.units {
            units.entry(unit.file).or_default().push(&**unit);
        }
        Identities { units, items: FxHashMap::default(), occurrences: FxHashMap::default() }
    }

    /// The identity of a finding, and a fingerprint that tells it from earlier ones with the same.
    pub fn next(&mut self, rule: &RuleInfo, location: &Location) -> (Identity, String) {
        let identity = Identity {
            path: location.file.display_path(),
            item: self.item(location.span),
            rule: rule.name.to_owned(),
            text: normalised(location.file.slice(location.span)),
        };
        let occurrence = self.occurrences.entry(identity.clone()).and_modify(|count| *count += 1).or_default();
        let Identity { path, item, rule, text } = &identity;
        let fingerprint = hash(&format!("{rule}\0{path}\0{item}\0{text}\0{occurrence}"));
        (identity, fingerprint)
    }

    /// The name of the item around `span`, or nothing.
    pub fn item(&mut self, span: Span) -> String {
        self.enclosing(span).map(item_name).unwrap_or_default()
    }

    fn enclosing(&mut self, span: Span) -> Option<&'p Item> {
        let items = self.items.entry(span.file).or_insert_with(|| {
            let units = self.units.get(&span.file).into_iter().flatten();
            let items = units.flat_map(|unit| &unit.items).filter(|item| item.span.file == span.file);
            items.map(|item| (item.span.start..item.span.end, item)).collect()
        });
        items.around(span.start).find(|item| item.span.contains(span))
    }
}

fn item_name(item: &Item) -> String {
    match &item.owner {
        Some(owner) => format!("{}::{}", owner.name, item.name),
        None => item.name.to_string(),
    }
}

/// Whether the code of an identity may still stand in `file`. In doubt, it may.
pub fn may_hold(file: &str, text: &str) -> bool {
    let letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).collect::<String>();
    let wanted = letters(text.split(CUT).next().unwrap_or_default());
    letters(file).contains(&wanted) || letters(&without_layout(file)).contains(&wanted)
}

fn normalised(code: &str) -> String {
    match without_layout(code) {
        long if long.len() > MOST_TEXT => {
            format!("{}{CUT}{}", &long[..long.floor_char_boundary(MOST_TEXT)], hash(&long))
        }
        text => text,
    }
}

/// The code without what a formatter adds or takes: space, comments, line continuations, braces and closing commas.
fn without_layout(mut code: &str) -> String {
    let mut text = String::new();
    let mut in_string = false;
    // A finding about a comment has no other text.
    code = ["//", "/*"].iter().find_map(|opener| code.strip_prefix(opener)).unwrap_or(code);
    while let Some(next) = code.chars().next() {
        let closer = match code.as_bytes() {
            [b'/', b'/', ..] if !in_string => Some("\n"),
            [b'/', b'*', ..] if !in_string => Some("*/"),
            _ => None,
        };
        if let Some(closer) = closer {
            code = code[2..].split_once(closer).map_or("", |(_, rest)| rest);
            continue;
        }
        let escaped = if in_string && code.starts_with("\\\"") || code.starts_with("\\\\") { 1 } else { 0 };
        code = &code[next.len_utf8() + escaped..];
        match next {
            // A formatter may split a long string in two.
            '"' if text.ends_with('"') && !in_string => {
                text.pop();
                in_string = true;
            }
            '"' => {
                text.push(next);
                in_string = !in_string;
            }
            ')' | ']' | '}' | '>' if text.ends_with(',') => {
                text.pop();
                text.extend(Some(next).filter(|&closer| closer != '}'));
            }
            '{' | '}' | ';' | '\\' => {}
            _ if next.is_whitespace() => {}
            _ => text.push(next),
        }
    }
    text
}

/// FNV-1a, which unlike the standard library's hashers is the same in every build.
fn hash(text: &str) -> String {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0000_0100_0000_01b3);
    format!("{:016x}", text.bytes().fold(0xcbf2_9ce4_8422_2325, step))
}
