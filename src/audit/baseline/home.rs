//! How one baseline spells the findings of one project.

use super::file::Entry;
use crate::model::{Finding, Identity, tidy};
use crate::source::{paths, root};
use std::path::Path;

pub struct Home<'a> {
    root: &'a Path,
    /// Where the entries' paths start.
    folder: &'a Path,
    project: Option<String>,
}

impl<'a> Home<'a> {
    /// A baseline in a project of its own, such as a submodule, also serves an audit from further out.
    pub fn new(baseline: &'a Path, root: &'a Path) -> Self {
        let beside = baseline.parent().unwrap_or(baseline);
        let inner = [root::declared(beside), root::git_top_level(beside)].into_iter().flatten();
        let folder = inner.filter(|inner| inner.starts_with(root)).max().unwrap_or(root);
        Home { root, folder, project: (!beside.starts_with(root)).then(|| paths::shown(root, beside)) }
    }

    pub fn owns(&self, entry: &Entry) -> bool {
        entry.project == self.project
    }

    /// The entry's identity, with its path from the root.
    pub fn identity(&self, entry: &Entry) -> Identity {
        rebased(&entry.identity, self.folder, self.root)
    }

    pub fn entry(&self, finding: &Finding) -> Entry {
        let identity = rebased(&finding.identity, self.root, self.folder);
        Entry { project: self.project.clone(), identity, gravity: Some(finding.gravity.clone()) }
    }
}

fn rebased(identity: &Identity, from: &Path, to: &Path) -> Identity {
    Identity { path: paths::shown(&tidy(&from.join(&identity.path)), to), ..identity.clone() }
}
