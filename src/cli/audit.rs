//! The audit itself, and `map`.

use super::args::{AuditArgs, MapArgs, MapFormat};
use super::output::{self, Output};
use super::{Console, Outcome, Status, diff, pre_commit};
use crate::audit::overview::{self, ShownSettings};
use crate::audit::{self, Filter, Request};
use crate::config::Overrides;
use crate::model::Report;
use crate::report::text::{inert, leading_path};
use crate::report::{self, Format, statistics};
use crate::source::git::Comparison;
use crate::source::read;
use std::path::{Path, PathBuf};

pub fn audit(args: AuditArgs, overrides: Overrides, console: Console) -> Outcome {
    if args.statistics && matches!(args.format, Format::Sarif | Format::Github | Format::Gitlab) {
        return Err("--statistics prints a table, or JSON with `--format json`".to_owned());
    }
    let new_baseline = args.write_baseline.map(|path| output::new_baseline(&path, &overrides)).transpose()?;
    let output = Output::new(args.output, &overrides, new_baseline.as_deref())?;
    let mut share = None;
    let (paths, filter) = match (args.stdin_filename, args.changed_since) {
        (Some(_), _) if args.paths.iter().any(|path| path != Path::new("-")) => {
            return Err("--stdin-filename takes the place of paths".to_owned());
        }
        (Some(path), _) => (vec![path], Filter::Text(read::stream(std::io::stdin()))),
        (None, Some(revision)) => (args.paths, Filter::Change(Comparison::WorkSince(revision))),
        (None, None) if args.staged => (args.paths, Filter::Change(Comparison::Staged)),
        (None, None) if args.pre_commit => {
            let (paths, filter, own) =
                pre_commit::interpret(&overrides.cwd, args.paths).map_err(|error| error.to_string())?;
            share = Some(own);
            (paths, filter)
        }
        (None, None) => (args.paths, Filter::None),
    };
    let request = Request::new(or_here(paths), filter, overrides);
    if args.show_files || args.show_settings {
        let (text, report) = if args.show_files { files(&request) } else { settings(&request) };
        let delivered = output.deliver(&report, console, |_| text);
        console.remark_briefly_on(&report);
        return delivered.map(|()| status(&report));
    }
    let mut report = console.with_progress(&request.progress, || audit::run(&request, new_baseline.as_deref()));
    report.findings.retain(|finding| share.as_ref().is_none_or(|share| share.has(finding)));
    let delivered = if args.diff {
        let patch = diff::patch(&mut report, &request.overrides.cwd);
        output.deliver_patch(&report, console, &patch)
    } else {
        output.deliver(&report, console, |palette| match (args.statistics, args.format) {
            (true, Format::Json) => statistics::json(&report),
            (true, _) => statistics::table(&report, palette),
            (false, format) => format.render(&report, palette),
        })
    };
    console.remark_on(&report, !args.diff && !args.statistics);
    delivered.map(|()| status(&report))
}

fn files(request: &Request) -> (String, Report) {
    let (files, report) = overview::files(request);
    (files.iter().map(|path| leading_path(path) + "\n").collect(), report)
}

fn settings(request: &Request) -> (String, Report) {
    let (all, report) = overview::settings(request);
    let section = |ShownSettings { root, origins, toml }: &ShownSettings| {
        let origins = if origins.is_empty() { "none".to_owned() } else { origins.join(", extended by ") };
        let lines: String = toml.lines().map(|line| format!("{}\n", inert(line))).collect();
        format!("# Project root: {}\n# Configuration: {}\n{lines}", inert(root), inert(&origins))
    };
    (all.iter().map(section).collect::<Vec<_>>().join("\n"), report)
}

pub fn map(args: MapArgs, overrides: Overrides, console: Console) -> Outcome {
    let output = Output::new(args.output, &overrides, None)?;
    let request = Request::new(or_here(args.paths), Filter::None, overrides);
    let (map, report) = console.with_progress(&request.progress, || audit::map(&request));
    let delivered = output.deliver(&report, console, |palette| match args.format {
        MapFormat::Table => report::map::table(&map, palette),
        MapFormat::Json => report::map::json(&map),
    });
    console.remark_on(&report, false);
    delivered.map(|()| status(&report))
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
