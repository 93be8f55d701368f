//! The attributes that matter to an audit.

use super::strings;
use super::token::{Kind, Tokens};
use crate::model::{Alignment, Marks, Name, Repr, Role, Scalar};
use std::ops::Range;

const LONGEST_CONDITION: usize = 1024;
/// These put nothing in a field but its default or a copy.
const INERT_DERIVES: [&str; 10] =
    ["Clone", "Copy", "Debug", "Default", "Eq", "Hash", "Ord", "PartialEq", "PartialOrd", "Serialize"];

#[derive(Clone, Default)]
pub struct Attributes {
    pub marks: Marks,
    pub role: Option<Role>,
    /// On a module: every function in it is device code.
    pub device_module: bool,
    /// The predicate of `cfg`.
    pub condition: Option<Name>,
    /// `link_name` or `path`.
    pub renamed: Option<Name>,
    /// On a static: it lies in a block's shared memory.
    pub is_shared: bool,
    /// The predicate of an inner `#![cfg]`.
    pub inner_condition: Option<Name>,
    pub repr: Option<Repr>,
    pub integer_repr: Option<Scalar>,
    pub alignment: Alignment,
    /// It derives a trait whose generated code may set its fields, as `Deserialize` does.
    pub derives_setters: bool,
}

impl Attributes {
    /// Reads the attributes that start at `at`, and returns where they end.
    pub fn read(tokens: &Tokens, mut at: usize) -> (Attributes, usize) {
        let mut attributes = Attributes::default();
        while tokens.is(at, b'#') {
            let is_inner = tokens.is(at + 1, b'!');
            at += 1 + usize::from(is_inner);
            if !tokens.opens(at, b'[') {
                break;
            }
            if !is_inner {
                attributes.add(tokens, at + 1);
            } else if tokens.word(at + 1) == "cfg" {
                attributes.inner_condition = Some(tokens.spell(tokens.inside(at + 2)).into());
            }
            at = tokens.after(at);
        }
        (attributes, at)
    }

    pub fn is_stub(&self) -> bool {
        self.condition.as_deref().is_some_and(is_stub)
    }

    fn add(&mut self, tokens: &Tokens, start: usize) {
        let mut last = start;
        while tokens.starts(last + 1, "::") {
            last += 3;
        }
        let arguments = tokens.inside(last + 1);
        match tokens.word(last) {
            "test" | "rstest" | "test_case" => self.marks.test = true,
            "cold" => self.marks.cold = true,
            "should_panic" => self.marks.should_panic = true,
            "address_space" => self.is_shared = tokens.word(last + 2) == "shared",
            "unsafe" if last == start && tokens.is_group(last + 1) && tokens.word(last + 2) != "unsafe" => {
                self.add(tokens, last + 2)
            }
            "kernel" => self.role = Some(Role::Kernel),
            "entry" if tokens.context.file.text.contains("cutile") => self.role = Some(Role::Kernel),
            "device" | "gpu_only" => self.role = self.role.or(Some(Role::Device)),
            "module" => self.device_module = tokens.context.file.text.contains("cutile"),
            "cfg" => {
                let predicate = tokens.spell(arguments);
                self.condition = Some(match &self.condition {
                    Some(earlier) if earlier.len() < LONGEST_CONDITION => format!("all({earlier}, {predicate})").into(),
                    _ => predicate.into(),
                });
            }
            "cfg_attr" if start < 2 || tokens.is(start - 2, b'#') => {
                tokens
                    .split(arguments)
                    .into_iter()
                    .skip(1)
                    .filter(|part| tokens.word(part.start) != "cfg_attr")
                    .for_each(|part| self.add(tokens, part.start));
            }
            "link_name" | "path" if tokens.is(last + 1, b'=') => {
                let end = tokens.level(last..tokens.list.len()).find(|&at| ends_attribute(tokens, at));
                self.renamed = Some(text_value(tokens, last + 2..end.unwrap_or(last)).into())
            }
            "derive" => {
                let is_inert = |name: Range<usize>| INERT_DERIVES.contains(&tokens.word(name.end.saturating_sub(1)));
                self.derives_setters |= !tokens.split(arguments).into_iter().all(is_inert);
            }
            "repr" => {
                for at in tokens.level(arguments) {
                    let number = tokens.text(at + 2).parse().ok().filter(|_| tokens.is_group(at + 1));
                    match tokens.word(at) {
                        "C" => self.repr = Some(Repr::C),
                        "transparent" => self.repr = Some(Repr::Transparent),
                        "align" => self.alignment.at_least = number,
                        "packed" => self.alignment.packed_to = number.or(Some(1)),
                        word => self.integer_repr = Scalar::from_rust_name(word).or(self.integer_repr),
                    }
                }
            }
            _ => {}
        }
    }
}

/// Whether code under this `cfg` predicate is the stand-in for a build without CUDA.
pub fn is_stub(predicate: &str) -> bool {
    let mut rest = predicate;
    while let Some(all) = rest.strip_prefix("all(") {
        rest = all;
    }
    let is_conjunction = rest.len() < predicate.len() && !rest.contains("any(");
    let mut negations = rest.match_indices("not(").filter(|(at, _)| *at == 0 || is_conjunction);
    negations.any(|(at, _)| {
        let negated = rest[at..].split(')').next().unwrap_or_default();
        !negated.starts_with("not(all(") && (negated.contains("\"cuda\"") || negated.contains("\"gpu\""))
    })
}

fn ends_attribute(tokens: &Tokens, at: usize) -> bool {
    tokens.is(at, b',') || matches!(tokens.kind(at), Some(Kind::Close(_)))
}

/// A string, or one made with `concat!` and `stringify!`. A leading `\x01` only tells the linker not to mangle.
fn text_value(tokens: &Tokens, range: Range<usize>) -> String {
    let parts = range.filter_map(|at| match tokens.kind(at)? {
        Kind::Str => Some(strings::value(tokens.text(at))),
        _ => (tokens.word(at) == "stringify").then(|| tokens.spell(tokens.inside(at + 2))),
    });
    parts.collect::<String>().trim_start_matches('\x01').to_owned()
}
