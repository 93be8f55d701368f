//! The words, colours and escaping that the formats share.

use crate::model::{Finding, Location, Severity};
use anstyle::{AnsiColor, Style};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Serialize, Serializer};
use std::borrow::Cow;
use std::fmt::Write;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Palette {
    Plain,
    Coloured,
}

impl Palette {
    pub fn paint(self, style: Style, text: &str) -> String {
        match self {
            Palette::Plain => text.to_owned(),
            Palette::Coloured => format!("{style}{text}{style:#}"),
        }
    }

    pub fn bold(self, text: &str) -> String {
        self.paint(Style::new().bold(), text)
    }

    pub fn severity(self, severity: Severity, text: &str) -> String {
        let colour = match severity {
            Severity::Blocker => AnsiColor::Red,
            Severity::High => AnsiColor::Yellow,
            Severity::Low => AnsiColor::Cyan,
        };
        self.paint(colour.on_default().bold(), text)
    }
}

pub fn severity_name(severity: Severity) -> &'static str {
    match severity {
        Severity::Blocker => "BLOCKER",
        Severity::High => "HIGH",
        Severity::Low => "LOW",
    }
}

/// The word that compilers and SARIF have for a severity.
pub fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Blocker => "error",
        Severity::High => "warning",
        Severity::Low => "note",
    }
}

/// Whether a character could move a terminal's cursor, start a line or reorder the text around it.
pub fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` as one line that a terminal only displays.
pub fn inert(text: &str) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return text.into();
    }
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        if is_active(c) { line.extend(c.escape_default()) } else { line.push(c) }
    }
    line.into()
}

/// A path that opens a line, where a CI runner would take `::` for the start of a command.
pub fn leading_path(path: &str) -> String {
    let anchor = if path.trim_start().starts_with("::") { "./" } else { "" };
    format!("{anchor}{}", inert(path))
}

/// A path with forward slashes, as part of a URI.
pub fn uri_path(path: &str) -> String {
    const NOT_IN_URI_PATH: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');
    utf8_percent_encode(path, NOT_IN_URI_PATH).to_string()
}

/// A JSON array whose elements are made one at a time, since a tree of them all is many times the size of its text.
pub struct Array<I>(pub I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Array<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

/// Indented JSON, in which the characters that JSON allows and a terminal acts on are escaped too.
pub fn json(value: &impl Serialize) -> String {
    let mut raw = serde_json::to_string_pretty(value).unwrap_or_default();
    raw.push('\n');
    if raw.bytes().all(|byte| byte < 0x7f) {
        return raw;
    }
    let mut text = String::with_capacity(raw.len());
    for c in raw.chars() {
        if c != '\n' && is_active(c) {
            let _ = write!(text, "\\u{:04x}", u32::from(c));
        } else {
            text.push(c);
        }
    }
    text
}

/// One of a finding's sentences, with the places that it names spelled from the working directory and not the root.
pub fn from_cwd(finding: &Finding, sentence: &str) -> String {
    respelled(finding, sentence, |location| &location.path)
}

/// The same from the top of the repository, for CI.
pub fn from_repository(finding: &Finding, sentence: &str) -> String {
    respelled(finding, sentence, |location| &location.repository_path)
}

fn respelled(finding: &Finding, sentence: &str, path_of: fn(&Location) -> &String) -> String {
    let moved = finding.locations().map(|location| (location.file.display_path() + ":", path_of(location)));
    let moved: Vec<_> = moved.filter(|(from_root, path)| from_root[..from_root.len() - 1] != ***path).collect();
    let (mut text, mut rest) = (String::new(), sentence);
    while !rest.is_empty() {
        if let Some((from_root, path)) = moved.iter().find(|(from_root, _)| rest.starts_with(from_root)) {
            text += path;
            rest = &rest[from_root.len() - 1..];
        }
        let (word, after) = rest.split_at(rest.find([' ', '(']).map_or(rest.len(), |at| at + 1));
        text += word;
        rest = after;
    }
    text
}
