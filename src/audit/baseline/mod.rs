//! Known findings, which are counted and not shown.

mod file;

use super::{Scope, Workspace};
use crate::config::Selector;
use crate::model::{Finding, Identity, Report, tidy};
use crate::source::{paths, root};
use file::{BaselineError, Counts};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// How many entries that no longer match are listed one by one.
const MOST_LISTED: usize = 10;

pub struct Baselines {
    cwd: PathBuf,
    /// The baseline that is being written: its path, what is left of the old one, and what has been found.
    new: Option<(PathBuf, Result<Counts, BaselineError>, Counts)>,
}

impl Baselines {
    /// With `write`, findings are recorded there and no other baseline is read.
    pub fn new(write: Option<PathBuf>, cwd: &Path) -> Self {
        let new = write.map(|path| {
            let is_blank = path.metadata().map_or(true, |metadata| metadata.is_file() && metadata.len() == 0);
            let old = if is_blank { Ok(Counts::new()) } else { file::read(&path) };
            (path, old, Counts::new())
        });
        Baselines { cwd: cwd.to_owned(), new }
    }

    /// Takes the known ones out of one project's `findings`.
    pub fn apply(&mut self, workspace: &Workspace, scope: &Scope, findings: &mut Vec<Finding>, report: &mut Report) {
        let unaudited: Vec<_> = report.skipped.iter().map(|skipped| skipped.path.clone()).collect();
        // Whether this audit would have found an entry's finding, were it still there.
        let was_sought = |identity: &Identity| {
            let path = Path::new(&identity.path);
            let settings = workspace.configuration.governing(path);
            let ran = |rules: Selector| rules.rules().all(|rule| settings.selects(rule));
            scope.contains(path)
                && identity.rule.parse().map_or(true, ran)
                && !unaudited.contains(&workspace.shown(path))
        };
        let root = &*workspace.root;
        if let Some((path, old, found)) = &mut self.new {
            let home = home(path, root);
            old.iter_mut().for_each(|old| old.retain(|identity, _| !was_sought(&rebased(identity, home, root))));
            findings.iter().for_each(|finding| *found.entry(rebased(&finding.identity, root, home)).or_default() += 1);
            return;
        }

        let baseline_of = |path: &Path| workspace.configuration.governing(path).baseline.as_ref();
        let in_scope = workspace.settings_in(scope).into_iter().filter_map(|settings| settings.baseline.as_ref());
        let mut unmatched = BTreeMap::new();
        for path in in_scope.chain(findings.iter().filter_map(|finding| baseline_of(&finding.location.file.path))) {
            unmatched.entry(path).or_insert_with(|| {
                let counts = file::read(path).map_err(|error| report.errors.push(self.describe(path, &error)));
                let (counts, home) = (counts.unwrap_or_default(), home(path, root));
                counts.iter().map(|(identity, &count)| (rebased(identity, home, root), count)).collect::<Counts>()
            });
        }
        findings.retain(|finding| {
            let counts = baseline_of(&finding.location.file.path).and_then(|path| unmatched.get_mut(path));
            let left = counts.and_then(|counts| counts.get_mut(&finding.identity)).filter(|left| **left > 0);
            let Some(left) = left else { return true };
            *left -= 1;
            report.baselined += 1;
            false
        });
        for (path, mut counts) in unmatched {
            counts.retain(|identity, left| {
                *left > 0 && baseline_of(Path::new(&identity.path)) == Some(path) && was_sought(identity)
            });
            self.note_unmatched(path, &counts, report);
        }
    }

    /// Writes the new baseline, if there is to be one. It then hides every finding.
    pub fn finish(mut self, report: &mut Report) {
        let Some((path, old, found)) = self.new.take() else { return };
        let shown = paths::shown(&path, &self.cwd);
        if !report.errors.is_empty() {
            return report.errors.push(format!("{shown}: the baseline was not written, because of the errors above"));
        }
        let written = old.and_then(|mut counts| {
            for (identity, count) in found {
                counts.entry(identity).and_modify(|kept| *kept = count.max(*kept)).or_insert(count);
            }
            file::write(&path, &counts).map(|()| counts.values().map(|&count| u64::from(count)).sum::<u64>())
        });
        match written {
            Ok(total) => {
                report.notes.push(format!("{shown}: wrote the baseline, which holds {total} in all"));
                report.baselined = std::mem::take(&mut report.findings).len();
            }
            Err(error) => report.errors.push(self.describe(&path, &error)),
        }
    }

    fn note_unmatched(&self, path: &Path, unmatched: &Counts, report: &mut Report) {
        if unmatched.is_empty() {
            return;
        }
        let (shown, count) = (paths::shown(path, &self.cwd), unmatched.len());
        let entries = if count == 1 { "entry no longer matches" } else { "entries no longer match" };
        report.notes.push(format!("{shown}: {count} stale baseline {entries}; --write-baseline tidies up"));
        for Identity { path, rule, text, .. } in unmatched.keys().take(MOST_LISTED) {
            report.notes.push(format!("{shown}: stale: {rule} in {path}, at `{text}`"));
        }
    }

    fn describe(&self, path: &Path, error: &BaselineError) -> String {
        format!("{}: {error}", paths::shown(path, &self.cwd))
    }
}

/// The folder that a baseline's paths start from. One in a project of its own also serves an audit from further out.
fn home<'a>(baseline: &'a Path, root: &'a Path) -> &'a Path {
    baseline.parent().and_then(root::declared).filter(|inner| inner.starts_with(root)).unwrap_or(root)
}

fn rebased(identity: &Identity, from: &Path, to: &Path) -> Identity {
    Identity { path: paths::shown(&tidy(&from.join(&identity.path)), to), ..identity.clone() }
}
