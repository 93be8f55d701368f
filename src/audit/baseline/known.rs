//! Pairs findings with the entries that excuse them.

use super::file::{Counts, Entry};
use super::home::Home;
use crate::model::{Finding, Gravity, Identity};
use crate::source::git::Renames;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// One project's entries, with paths from its root, and how many more findings each may excuse.
#[derive(Default)]
pub struct Known(BTreeMap<Identity, Vec<(Option<Gravity>, u32)>>);

impl Known {
    /// A baseline that knows nothing of this project was written for a copy of it somewhere else.
    pub fn to_read(counts: &Counts, home: &Home) -> Self {
        let has_own = counts.keys().any(|entry| entry.project.is_some() && home.owns(entry));
        Known::new(counts, home, |entry| !has_own || entry.project.is_none() || home.owns(entry))
    }

    pub fn new(counts: &Counts, home: &Home, is_wanted: impl Fn(&Entry) -> bool) -> Self {
        let mut known = Known::default();
        for (entry, &count) in counts.iter().filter(|(entry, _)| is_wanted(entry)) {
            known.0.entry(home.identity(entry)).or_default().push((entry.gravity.clone(), count));
        }
        known
    }

    /// Moves the entries of files that are gone to the `findings` in the files that they have become.
    pub fn follow_renames(&mut self, root: &Path, findings: &[Finding]) {
        let strangers = findings.iter().map(|finding| &finding.identity).filter(|new| !self.0.contains_key(new));
        let strangers: BTreeSet<_> = strangers.collect();
        let pathless = |identity: &Identity| Identity { path: String::new(), ..identity.clone() };
        let mut by_code = BTreeMap::<_, Vec<_>>::new();
        for old in self.0.keys().take_while(|_| !strangers.is_empty()) {
            by_code.entry(pathless(old)).or_default().push(old.clone());
        }
        let mut renames = Renames::new(root);
        for new in strangers {
            let alike = by_code.get(&pathless(new)).into_iter().flatten();
            let mut gone = alike.filter(|old| self.0.contains_key(old) && !root.join(&old.path).exists());
            let old = gone.find(|old| renames.may_have_become(Path::new(&old.path), Path::new(&new.path)));
            if let Some(entries) = old.and_then(|old| self.0.remove(old)) {
                self.0.insert(new.clone(), entries);
            }
        }
    }

    /// The `findings` that no entry excuses. An entry goes first to the finding that it was written for.
    pub fn unexcused(&mut self, mut findings: Vec<Finding>) -> Vec<Finding> {
        findings.retain(|finding| !self.spend(finding, |known| known == Some(&finding.gravity)));
        findings
            .retain(|finding| !self.spend(finding, |known| known.is_none_or(|known| known.covers(&finding.gravity))));
        findings
    }

    /// The entries that could have excused more.
    pub fn unspent(&self) -> impl Iterator<Item = &Identity> {
        let is_left = |entries: &[(_, u32)]| entries.iter().any(|(_, left)| *left > 0);
        self.0.iter().filter(move |(_, entries)| is_left(entries)).map(|(identity, _)| identity)
    }

    fn spend(&mut self, finding: &Finding, fits: impl Fn(Option<&Gravity>) -> bool) -> bool {
        let mut entries = self.0.get_mut(&finding.identity).into_iter().flatten();
        entries.find(|(known, left)| *left > 0 && fits(known.as_ref())).map(|(_, left)| *left -= 1).is_some()
    }
}
