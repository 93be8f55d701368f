//! Tells an entry whose finding is gone from one whose finding an audit could not have seen.

use crate::audit::identity::may_hold;
use crate::audit::{Scope, Workspace};
use crate::config::Selector;
use crate::model::{Identity, Report};
use crate::source::{git, paths};
use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub struct Sight<'a> {
    workspace: &'a Workspace,
    scope: &'a Scope,
    report: &'a Report,
    /// As reports spell them.
    skipped: BTreeSet<&'a str>,
    /// What git tracks and the checkout lacks; `None` if git cannot say.
    absent: OnceCell<Option<BTreeSet<PathBuf>>>,
}

impl<'a> Sight<'a> {
    pub fn new(workspace: &'a Workspace, scope: &'a Scope, report: &'a Report) -> Self {
        let skipped = report.skipped.iter().map(|file| &*file.path).collect();
        Sight { workspace, scope, report, skipped, absent: OnceCell::new() }
    }

    /// Whether the audit ran the entry's rule on the whole of its file, or knows that file to be deleted.
    pub fn looked_for(&self, identity: &Identity) -> bool {
        let (workspace, path) = (self.workspace, Path::new(&identity.path));
        let (settings, full) = (workspace.configuration.governing(path), workspace.root.join(path));
        let ran = |rules: Selector| rules.rules().all(|rule| settings.applies(rule, &full));
        self.scope.contains(path)
            && identity.rule.parse().is_ok_and(ran)
            && !path.ancestors().any(|place| self.skipped.contains(&*workspace.shown(place)))
            && (workspace.audits(path) || self.is_deleted(path))
    }

    /// Whether its finding would have shown, were it still there. That may hang on any other file, so while a part of
    /// the project is out of sight it is sure only if the entry's own code is gone.
    pub fn would_find(&self, identity: &Identity) -> bool {
        let file = self.workspace.tree.get(Path::new(&identity.path));
        let is_blind = |path| self.report.is_blind(&identity.rule, self.workspace.shown(path), &identity.item);
        self.looked_for(identity)
            && file.is_none_or(|file| self.is_clear() && !is_blind(&file.path) || !may_hold(&file.text, &identity.text))
    }

    /// Whether a source is unreadable or not checked out, so that a launch may be unchecked in this run alone.
    pub fn misses_a_file(&self) -> bool {
        self.report.skipped.iter().any(|file| file.fatal)
            || self.absent().is_some_and(|absent| absent.iter().any(|path| paths::kind(path).is_some()))
    }

    fn is_clear(&self) -> bool {
        let may_be_source = |path: &PathBuf| paths::kind(path).is_some() || self.workspace.root.join(path).is_dir();
        self.skipped.is_empty()
            && !self.report.lacks_source()
            && self.workspace.overrides.exclude.is_empty()
            && self.absent().is_some_and(|absent| !absent.iter().any(may_be_source))
    }

    fn is_deleted(&self, path: &Path) -> bool {
        let full = self.workspace.root.join(path);
        full.try_exists().is_ok_and(|exists| !exists)
            && !full.ancestors().any(|place| place.is_symlink() && !place.exists())
            && self.absent().is_some_and(|absent| !path.ancestors().any(|place| absent.contains(place)))
    }

    fn absent(&self) -> Option<&BTreeSet<PathBuf>> {
        self.absent.get_or_init(|| git::absent(&self.workspace.root).ok().map(BTreeSet::from_iter)).as_ref()
    }
}
