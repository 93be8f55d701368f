//! `--diff`: the findings' edits as a patch of the files on disk.

use crate::model::{Report, counted};
use crate::report::patch::{self, Plan};
use crate::source::{original, paths};
use std::path::Path;

/// What the patch leaves out, and where it applies, goes into `report`.
pub fn patch(report: &mut Report, cwd: &Path) -> Vec<u8> {
    let plan = Plan::of(&report.findings);
    let mut changes = Vec::new();
    for (path, file) in &plan.files {
        // Git does not write through a link.
        let change = dunce::canonicalize(path)
            .and_then(|path| Ok((original::edited(&path, &file.location.file.text, &file.edits())?, path)));
        match change {
            Ok(change) => changes.push(change),
            Err(cause) => report.errors.push(format!("{}: no patch was made: {cause}", file.location.path)),
        }
    }
    // One finding's edits may lie in several files, and must be made together.
    if changes.len() < plan.files.len() {
        return Vec::new();
    }
    // Git takes no path that leads upwards.
    let base = cwd.ancestors().find(|folder| changes.iter().all(|(_, path)| path.starts_with(folder))).unwrap_or(cwd);
    let place = if base == cwd { String::new() } else { format!("; apply it in {}", paths::shown(base, cwd)) };
    report.notes.push(format!(
        "the patch mends {} of {}{place}",
        plan.mended,
        counted(report.findings.len(), "finding")
    ));
    changes
        .iter()
        .flat_map(|([before, after], path)| patch::of_file(&paths::shown(path, base), before, after))
        .collect()
}
