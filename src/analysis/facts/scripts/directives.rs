//! The `rerun-if-*` lines that a script prints, well formed or not.

use super::Scripts;
use super::paths::Pattern;
use super::steps::{Rounds, Step};
use crate::analysis::facts::prelude::*;

pub struct Directive {
    pub span: Span,
    pub watched: Watched,
    pub(super) subject: Pattern,
    pub fault: Option<Fault>,
    pub(super) rounds: Option<Arc<Rounds>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Watched {
    Variable,
    Path,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    NoPrefix,
    Stderr,
    /// It is spelled this way.
    Misspelled(String),
    /// A list, or a name with a space.
    NoSingleName,
    /// A path in the directive for variables.
    PathAsVariable,
    Glob,
}

impl Watched {
    pub fn key(self) -> &'static str {
        match self {
            Watched::Variable => "rerun-if-env-changed",
            Watched::Path => "rerun-if-changed",
        }
    }

    fn named_in(key: &str) -> Watched {
        if key.to_lowercase().contains("env") { Watched::Variable } else { Watched::Path }
    }
}

impl Directive {
    pub fn subject(&self) -> &str {
        &self.subject.0
    }

    /// Whether Cargo takes it for a directive, even if for a useless one.
    pub(super) fn reaches_cargo(&self) -> bool {
        !matches!(self.fault, Some(Fault::NoPrefix | Fault::Stderr | Fault::Misspelled(_)))
    }

    pub(super) fn watches(&self, watched: Watched) -> Option<&Pattern> {
        (self.watched == watched && self.fault.is_none()).then_some(&self.subject)
    }

    /// What it may have been meant to watch.
    pub(super) fn intentions(&self) -> impl Iterator<Item = Pattern> {
        self.subject.0.split([',', ' ', ';']).filter(|part| !part.is_empty()).map(|part| Pattern(part.into()))
    }
}

impl Scripts<'_> {
    pub(super) fn directives(&self, steps: &[Step]) -> Vec<Directive> {
        let mut found = Vec::new();
        for step in steps {
            let mut add = |(watched, subject, fault)| {
                let span = self.in_script(step.event.span, step);
                found.push(Directive { span, watched, subject, fault, rounds: step.rounds.clone() });
            };
            if let Some((watched, subjects)) = helper_call(step) {
                let mut texts: Vec<_> = subjects.iter().flat_map(|subject| self.element_texts(subject)).collect();
                texts.drain(..).for_each(|text| add((watched, Pattern::of(&text), None)));
            } else if let Some((printed, is_stderr)) = step.event.printed()
                && printed.involves(|part| says(part, "rerun"))
            {
                for text in self.origin.texts(printed) {
                    // A star that is written must not be taken for a hole.
                    let pieces: Vec<_> = text.pieces().map(|piece| piece.replace('*', STAR)).collect();
                    let lines = pieces.join("*");
                    if !lines.to_lowercase().contains("rerun") && lines.contains('*') && !is_stderr {
                        add((Watched::Variable, Pattern::anything(), None));
                        add((Watched::Path, Pattern::anything(), None));
                    }
                    lines.lines().filter_map(|line| parse(line, is_stderr)).for_each(&mut add);
                }
            }
        }
        found
    }
}

const STAR: &str = "\u{2}";

/// Whether the value is a literal with `word` in it, in any case.
pub fn says(value: &Value, word: &str) -> bool {
    matches!(value.kind(), Kind::Text(text, _) if text.to_lowercase().contains(word))
}

/// A call of `cargo_emit`, `build-rs` or `autocfg`, with its subjects.
fn helper_call<'t>(step: &Step<'t>) -> Option<(Watched, &'t [Value])> {
    let (name, args) = match &step.event.kind {
        EventKind::Macro { name, args } => (name, args),
        EventKind::Call(call) if let Target::Library(path) = &call.target => (path.last()?, &call.args),
        _ => return None,
    };
    matches!(name.as_str(), "rerun_if_env_changed" | "rerun_env" | "rerun_if_changed" | "rerun_path")
        .then(|| (Watched::named_in(name), &args[..]))
}

fn parse(line: &str, is_stderr: bool) -> Option<(Watched, Pattern, Option<Fault>)> {
    let line = line.trim();
    let unprefixed = ["cargo::", "cargo:"].iter().find_map(|prefix| line.strip_prefix(prefix));
    let (key, subject) = unprefixed.unwrap_or(line).split_once('=')?;
    let plain = key.to_lowercase().replace('_', "-");
    let bare = plain.strip_prefix("cargo").unwrap_or(&plain).trim_start_matches([':', ' ', '-', '*']).trim_end();
    if !bare.starts_with("rerun-") || bare.contains(' ') {
        return None;
    }
    let watched = Watched::named_in(key);
    // A hole may be the prefix, or the rest of the key.
    let fits = Pattern(key.into());
    let fault = match watched {
        _ if is_stderr => Some(Fault::Stderr),
        _ if unprefixed.is_none() && !key.starts_with('*') => Some(Fault::NoPrefix),
        _ if !fits.matches(watched.key()) => Some(Fault::Misspelled(key.into())),
        Watched::Variable if subject.contains([',', ' ', ';']) => Some(Fault::NoSingleName),
        Watched::Variable if subject.contains(['/', '.']) => Some(Fault::PathAsVariable),
        Watched::Path if subject.contains(STAR) => Some(Fault::Glob),
        Watched::Path if subject.contains(".cu,") || subject.contains(".cuh,") => Some(Fault::NoSingleName),
        _ => None,
    };
    Some((watched, Pattern(subject.replace(STAR, "*")), fault))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_judged_as_cargo_reads_them() {
        let fault = |line| parse(line, false).map(|(_, _, fault)| fault);
        for line in ["cargo:rerun-if-changed=a b.cu", "  cargo::rerun-if-env-changed=SM ", "*rerun-if-changed=a"] {
            assert_eq!(fault(line), Some(None), "{line}");
        }
        for line in ["cargo:warning=rerun-if-changed=a", "will rerun when SM=90", "cargo:rerun"] {
            assert_eq!(fault(line), None, "{line}");
        }
        assert_eq!(fault("rerun-if-changed=a"), Some(Some(Fault::NoPrefix)));
        assert_eq!(fault("cargo:rerun_if_changed=a"), Some(Some(Fault::Misspelled("rerun_if_changed".into()))));
        assert_eq!(fault("cargo:rerun-if-env-changed=A,B"), Some(Some(Fault::NoSingleName)));
    }
}
