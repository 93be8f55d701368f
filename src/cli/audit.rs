//! The audit itself, and `map`.

use super::args::{AuditArgs, MapArgs, MapFormat, absolute};
use super::{Console, Outcome, Status};
use crate::audit::{self, Filter, Request};
use crate::config::Overrides;
use crate::model::Report;
use crate::report;
use crate::source::{git, read};
use std::path::{Path, PathBuf};

pub fn audit(args: AuditArgs, overrides: Overrides, console: Console) -> Outcome {
    let new_baseline = args.write_baseline.map(|path| absolute(&overrides.cwd, &path));
    let (paths, filter) = match (args.stdin_filename, args.changed_since) {
        (Some(_), _) if args.paths.iter().any(|path| path != Path::new("-")) => {
            return Err("--stdin-filename takes the place of paths".to_owned());
        }
        (Some(path), _) => (vec![path], Filter::Text(read::stream(std::io::stdin()))),
        (None, Some(revision)) => (args.paths, Filter::ChangedSince(revision)),
        (None, None) if args.staged => (args.paths, commit_filter(&overrides.cwd)?),
        (None, None) => (args.paths, Filter::None),
    };
    let request = Request::new(or_here(paths), filter, overrides);
    let report = console.with_progress(&request.progress, || audit::run(&request, new_baseline));
    let delivered = console.deliver(args.output.as_deref(), |palette| args.format.render(&report, palette));
    console.remark_on(&report);
    delivered.map(|()| status(&report))
}

pub fn map(args: MapArgs, overrides: Overrides, console: Console) -> Outcome {
    let request = Request::new(or_here(args.paths), Filter::None, overrides);
    let (map, report) = console.with_progress(&request.progress, || audit::map(&request));
    let delivered = console.deliver(args.output.as_deref(), |palette| match args.format {
        MapFormat::Table => report::map::table(&map, palette),
        MapFormat::Json => report::map::json(&map),
    });
    console.remark_on(&report);
    delivered.map(|()| status(&report))
}

/// pre-commit runs one command for a commit, a range of commits and `--all-files` alike.
fn commit_filter(cwd: &Path) -> Result<Filter, String> {
    if let Ok(revision) = std::env::var("PRE_COMMIT_FROM_REF") {
        return Ok(Filter::ChangedSince(revision));
    }
    let is_in_git_hook = std::env::var_os("GIT_INDEX_FILE").is_some();
    let is_commit = is_in_git_hook || git::is_about_to_commit(cwd).map_err(|error| error.to_string())?;
    Ok(if is_commit { Filter::Staged } else { Filter::None })
}

fn or_here(paths: Vec<PathBuf>) -> Vec<PathBuf> {
    if paths.is_empty() { vec![PathBuf::from(".")] } else { paths }
}

fn status(report: &Report) -> Status {
    if !report.is_complete() {
        Status::Trouble
    } else if report.findings.iter().any(|finding| finding.fails) {
        Status::Findings
    } else {
        Status::Clean
    }
}
