//! The flags that let nvcc round differently from the host.

use super::Script;
use super::builds::Build;
use super::tools::Word;
use crate::analysis::facts::prelude::*;

pub enum Inexact {
    FastMath {
        flag: Span,
        has_fmad_off: bool,
    },
    /// One of the switches that `--use_fast_math` stands for, such as `ftz=true`.
    Switch {
        flag: Span,
        name: &'static str,
    },
    /// `--fmad=true`
    FusedOn {
        flag: Span,
    },
    FusedByDefault {
        call: Span,
        compiler: &'static str,
    },
}

impl Script {
    pub fn inexact_builds(&self) -> impl Iterator<Item = Inexact> {
        self.builds.iter().filter(|build| build.compiles).filter_map(inexact)
    }
}

fn inexact(build: &Build) -> Option<Inexact> {
    let words = || build.flags.iter().chain(&build.sources);
    let flags: Vec<_> = words().flat_map(spelled).collect();
    let find = |wanted: &str| flags.iter().find(|(flag, _)| flag == wanted).map(|(_, span)| *span);
    let has_fmad_off = find("fmad=false").or(find("fmad=*")).or(find("fmad")).is_some();
    if let Some(flag) = find("use_fast_math") {
        return Some(Inexact::FastMath { flag, has_fmad_off });
    }
    let switches = ["ftz=true", "prec-div=false", "prec-sqrt=false"];
    if let Some(found) = switches.into_iter().find_map(|name| Some(Inexact::Switch { flag: find(name)?, name })) {
        return Some(found);
    }
    // One unknown word is the source, unless that is known.
    let unknown = words().filter(|word| may_be_any_flag(word)).count();
    let lacks_source = build.kind.is_command() && build.sources.iter().all(|word| word.text.is_unknown());
    let unknown_files = build.sources.iter().filter(|word| may_be_any_flag(word)).count();
    let excused = if build.kind.is_command() { usize::from(lacks_source) } else { unknown_files };
    if has_fmad_off || unknown > excused {
        return None;
    }
    let compiler = build.kind.helper().map_or("nvcc", |helper| &helper.name);
    let by_default = Inexact::FusedByDefault { call: build.span, compiler };
    Some(find("fmad=true").map_or(by_default, |flag| Inexact::FusedOn { flag }))
}

/// The flags in a word, without their dashes. Those of an unknown word are in the literals that it was cut from.
fn spelled(word: &Word) -> Vec<(String, Span)> {
    let mut texts = Vec::from_iter(word.literals.first().map(|&literal| (word.text.0.as_str(), literal)));
    if word.text.is_unknown() {
        word.value.walk(&mut |part| {
            texts.extend(if let Kind::Text(text, literal) = part.kind() {
                Some((text.as_str(), *literal))
            } else {
                None
            });
            true
        });
    }
    let flags = texts.into_iter().flat_map(|(text, span)| text.split_whitespace().map(move |flag| (flag, span)));
    let flags = flags.filter(|(flag, _)| flag.starts_with('-'));
    flags.map(|(flag, span)| (flag.trim_start_matches('-').to_owned(), span)).collect()
}

/// Extra flags from the environment do not count: a plain build has none.
pub(super) fn may_be_any_flag(word: &Word) -> bool {
    let is_understood = word.value.involves(|part| match part.kind() {
        Kind::Derived { how: How::Call { name, .. }, .. } => {
            matches!(name.as_str(), "var" | "var_os" | "split_whitespace" | "split")
        }
        Kind::Derived { how: How::CompileTime(name), .. } => name == "option_env",
        _ => false,
    });
    let is_loaded = word.value.involves(|part| matches!(part.kind(), Kind::File(_)));
    word.text.is_unknown() && (!is_understood || is_loaded)
}
