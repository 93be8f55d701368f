//! A baseline on disk: JSON, sorted, with one entry a line.

use crate::model::{Gravity, Identity, Severity};
use crate::source::read;
use crate::source::snapshot::Snapshot;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io;
use std::path::Path;

/// Version 1 has no `project`, `severity`, `kind` or `routes`.
const VERSION: u64 = 2;

/// How many findings each entry stands for.
pub type Counts = BTreeMap<Entry, u32>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    /// The way from the baseline to the entry's project, if it lies outside that.
    pub project: Option<String>,
    pub identity: Identity,
    /// Unknown for an entry of version 1.
    pub gravity: Option<Gravity>,
}

#[derive(Debug, thiserror::Error)]
pub enum BaselineError {
    #[error("the baseline does not exist; create it with --write-baseline")]
    Missing,
    #[error("the baseline cannot be read: {0}")]
    Unreadable(#[from] read::Unreadable),
    #[error("the baseline has merge conflict markers; resolve them")]
    Conflict,
    #[error("the baseline is damaged: {0}; restore it, or delete it and write a new one")]
    Damaged(#[from] serde_json::Error),
    #[error("the baseline has version {0}, but this foxaudit knows only versions 1 to {VERSION}; upgrade foxaudit")]
    Version(u64),
    #[error("the baseline cannot be written: {0}")]
    Unwritable(#[from] io::Error),
}

#[derive(Deserialize)]
struct Header {
    version: u64,
}

#[derive(Deserialize)]
struct Content {
    entries: Vec<Line>,
}

#[derive(Deserialize, Serialize)]
struct Line {
    #[serde(skip_serializing_if = "Option::is_none")]
    project: Option<String>,
    path: String,
    item: String,
    rule: String,
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    severity: Option<Severity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    routes: Option<u32>,
    count: u32,
}

impl Line {
    fn new(Entry { project, identity, gravity }: Entry, count: u32) -> Self {
        let Identity { path, item, rule, text } = identity;
        let severity = gravity.as_ref().map(|gravity| gravity.severity);
        let routes = gravity.as_ref().map(|gravity| gravity.routes).filter(|routes| *routes > 1);
        let kind = gravity.map(|gravity| gravity.kind).filter(|kind| !kind.is_empty());
        Line { project, path, item, rule, text, severity, kind, routes, count }
    }

    fn into_entry(self) -> Entry {
        let Line { project, path, item, rule, text, severity, kind, routes, .. } = self;
        let gravity = |severity| Gravity { severity, kind: kind.unwrap_or_default(), routes: routes.unwrap_or(1) };
        Entry { project, identity: Identity { path, item, rule, text }, gravity: severity.map(gravity) }
    }
}

/// Whether the file begins as a baseline does, however damaged the rest of it is.
pub fn is_baseline(path: &Path) -> bool {
    read::text(path).is_ok_and(|text| {
        let opening: String = text.chars().filter(|c| !c.is_whitespace()).take(32).collect();
        let after_version = opening.strip_prefix("{\"version\":").and_then(|rest| rest.split_once(','));
        after_version.is_some_and(|(_, rest)| rest.starts_with("\"entries\":")) || parse(&text).is_ok()
    })
}

pub fn read(path: &Path, snapshot: &Snapshot) -> Result<Counts, BaselineError> {
    if !snapshot.exists(path) {
        return Err(BaselineError::Missing);
    }
    parse(&snapshot.text(path)?)
}

fn parse(text: &str) -> Result<Counts, BaselineError> {
    if text.lines().any(|line| line.starts_with("<<<<<<<")) {
        return Err(BaselineError::Conflict);
    }
    match serde_json::from_str::<Header>(text)?.version {
        1..=VERSION => {}
        other => return Err(BaselineError::Version(other)),
    }
    let mut counts = Counts::new();
    for line in serde_json::from_str::<Content>(text)?.entries {
        let count = line.count;
        // A merge may repeat a line, which must not excuse twice as much.
        let known = counts.entry(line.into_entry()).or_default();
        *known = count.max(*known);
    }
    Ok(counts)
}

pub fn render(counts: &Counts) -> Result<String, BaselineError> {
    let mut text = format!("{{\n  \"version\": {VERSION},\n  \"entries\": [");
    for (index, (entry, &count)) in counts.iter().enumerate() {
        text += if index == 0 { "\n    " } else { ",\n    " };
        text += &serde_json::to_string(&Line::new(entry.clone(), count))?;
    }
    Ok(text + "\n  ]\n}\n")
}
