//! A baseline on disk: JSON, sorted, with one entry a line.

use crate::model::Identity;
use crate::source::read;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

const VERSION: u64 = 1;

/// How many findings of each identity are known.
pub type Counts = BTreeMap<Identity, u32>;

#[derive(Debug, thiserror::Error)]
pub enum BaselineError {
    #[error("the baseline does not exist; create it with --write-baseline")]
    Missing,
    #[error("the baseline cannot be read: {0}")]
    Unreadable(#[from] read::Unreadable),
    #[error("the baseline is damaged: {0}; restore it, or delete it and write a new one")]
    Damaged(#[from] serde_json::Error),
    #[error("the baseline has version {0}, but this foxaudit knows only version {VERSION}; upgrade foxaudit")]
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
    entries: Vec<Entry>,
}

#[derive(Deserialize, Serialize)]
struct Entry {
    path: String,
    item: String,
    rule: String,
    text: String,
    count: u32,
}

pub fn read(path: &Path) -> Result<Counts, BaselineError> {
    if !path.exists() {
        return Err(BaselineError::Missing);
    }
    let text = read::text(path)?;
    match serde_json::from_str::<Header>(&text)?.version {
        VERSION => {}
        other => return Err(BaselineError::Version(other)),
    }
    let mut counts = Counts::new();
    for Entry { path, item, rule, text, count } in serde_json::from_str::<Content>(&text)?.entries {
        let known = counts.entry(Identity { path, item, rule, text }).or_default();
        *known = known.saturating_add(count);
    }
    Ok(counts)
}

/// The file is replaced in one step, or not at all.
pub fn write(path: &Path, counts: &Counts) -> Result<(), BaselineError> {
    let mut text = format!("{{\n  \"version\": {VERSION},\n  \"entries\": [");
    for (index, (identity, &count)) in counts.iter().enumerate() {
        let Identity { path, item, rule, text: code } = identity.clone();
        text += if index == 0 { "\n    " } else { ",\n    " };
        text += &serde_json::to_string(&Entry { path, item, rule, text: code, count })?;
    }
    text += "\n  ]\n}\n";

    let path = dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().unwrap_or(&path);
    std::fs::create_dir_all(folder)?;
    // Created like any other file, since a temporary one would be readable by its owner alone.
    let mut scratch = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
    scratch.write_all(text.as_bytes())?;
    scratch.as_file().sync_all()?;
    scratch.persist(&path).map_err(io::Error::from)?;
    Ok(())
}
