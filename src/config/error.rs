//! What is wrong with a configuration file, and where.

use crate::model::Position;
use crate::source::paths;
use crate::source::read::Unreadable;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigError {
    pub file: PathBuf,
    pub position: Option<Position>,
    pub message: String,
}

impl ConfigError {
    pub(super) fn unreadable(file: &Path, cause: &Unreadable) -> Self {
        ConfigError { file: file.to_owned(), position: None, message: format!("cannot be read: {cause}") }
    }

    pub(super) fn in_toml(file: &Path, text: &str, error: &toml::de::Error) -> Self {
        ConfigError::at(file, text, error.span().map(|span| span.start), with_suggestion(error.message()))
    }

    pub(super) fn at(file: &Path, text: &str, offset: Option<usize>, message: String) -> Self {
        let position = offset.map(|offset| {
            let before = &text[..text.floor_char_boundary(offset)];
            let column = before.chars().rev().take_while(|&c| c != '\n').count() as u32 + 1;
            Position { line: before.matches('\n').count() as u32 + 1, column }
        });
        ConfigError { file: file.to_owned(), position, message }
    }

    /// `path:line:column: message`, with the path from `cwd`.
    pub fn describe(&self, cwd: &Path) -> String {
        let place = self.position.map(|at| format!(":{}:{}", at.line, at.column)).unwrap_or_default();
        format!("{}{place}: {}", paths::shown(&self.file, cwd), self.message)
    }
}

/// Serde lists every name that it expected; the one that was meant is more use.
fn with_suggestion(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let kind = [("unknown field", "key"), ("unknown variant", "value")].into_iter();
    let kind = kind.filter(|(start, _)| message.starts_with(start)).map(|(_, kind)| kind).next();
    let (Some(kind), Some(found)) = (kind, quoted.next()) else { return message.to_owned() };
    match near_miss(found, quoted) {
        Some(meant) => format!("unknown {kind} `{found}`; did you mean `{meant}`?"),
        None => message.replacen("unknown field", "unknown key", 1).replacen("unknown variant", "unknown value", 1),
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub fn near_miss<'a>(word: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase().replace('_', "-");
    let scored = candidates.filter_map(|candidate| {
        let plain = candidate.to_lowercase().replace('_', "-");
        let distance = strsim::osa_distance(&word, &plain);
        let is_part = word.len() > 3 && (plain.contains(&word) || word.contains(&plain));
        (is_part || distance <= (word.chars().count().max(plain.chars().count()) / 3).max(1))
            .then_some((distance, candidate))
    });
    scored.min_by_key(|(distance, _)| *distance).map(|(_, candidate)| candidate)
}
