//! A configuration file and those that it extends.

use super::ConfigError;
use super::file::ConfigFile;
use crate::model::tidy;
use crate::source::snapshot::Snapshot;
use std::path::{Path, PathBuf};

/// A configuration file as it was read. Paths are absolute.
#[derive(Clone, PartialEq, Eq)]
pub struct Origin {
    pub path: PathBuf,
    pub text: String,
    /// Where its globs and include folders start.
    pub base: PathBuf,
}

impl Origin {
    /// The place that a path in this file stands for.
    pub fn locate(&self, path: &Path) -> PathBuf {
        tidy(&self.path.with_file_name("").join(path))
    }
}

/// The file at `path`, whose globs start at `base`, after all that it extends.
pub fn read(path: &Path, base: &Path, snapshot: &Snapshot) -> Result<Vec<(Origin, ConfigFile)>, ConfigError> {
    let text = snapshot.text(path).map_err(|cause| ConfigError::unreadable(path, &cause))?;
    let mut origin = Origin { path: path.to_owned(), text, base: base.to_owned() };
    let mut chain: Vec<(Origin, ConfigFile)> = Vec::new();
    loop {
        let parsed = toml::from_str::<ConfigFile>(&origin.text);
        let mut file = parsed.map_err(|error| ConfigError::in_toml(&origin.path, &origin.text, &error))?;
        let Some(extend) = file.extend.take() else {
            chain.insert(0, (origin, file));
            return Ok(chain);
        };
        let failure = |cause: String| {
            let message = format!("`extend` names {}, which {cause}", extend.get_ref().display());
            ConfigError::at(&origin.path, &origin.text, Some(extend.span().start), message)
        };
        let path = origin.locate(extend.get_ref());
        if path == origin.path || chain.iter().any(|(earlier, _)| earlier.path == path) {
            return Err(failure("leads back to this file".to_owned()));
        }
        let text = snapshot.text(&path).map_err(|cause| failure(format!("cannot be read: {cause}")))?;
        // From a folder that is not above the governed files, no glob could match them.
        let base = path.parent().filter(|folder| origin.base.starts_with(folder)).unwrap_or(&origin.base).to_owned();
        chain.insert(0, (std::mem::replace(&mut origin, Origin { path, text, base }), file));
    }
}
