//! The edit hook: audits the file that an agent has just written, and tells the agent.

use super::args::CommonArgs;
use super::{Console, Outcome, Status};
use crate::audit::{self, Filter, Request};
use crate::report::text::Palette;
use crate::report::{auditor, notes};
use crate::source::{paths, read, root};
use serde_json::{Map, Value};
use std::path::Path;

/// The agent is given no more than 10,000 characters.
const MOST_REPORT: usize = 8500;
const MOST_ERRORS: usize = 1000;

pub fn run(args: &CommonArgs, console: Console) -> Outcome {
    let text = read::stream(std::io::stdin()).map_err(|cause| format!("stdin cannot be read: {cause}"))?;
    let event: Map<String, Value> =
        serde_json::from_str(&text).map_err(|error| format!("stdin is not a PostToolUse JSON object: {error}"))?;
    let file = event.get("tool_input").and_then(|input| input["file_path"].as_str());
    let cwd = event.get("cwd").and_then(Value::as_str).map(Path::new).filter(|cwd| cwd.is_dir());
    let overrides = args.overrides(cwd.unwrap_or(Path::new(".")))?;
    let file = file.and_then(|file| root::resolve_within(&overrides.cwd.join(file)).ok());
    let is_ours = |file: &Path| overrides.root.as_ref().is_none_or(|root| file.starts_with(root));
    let Some(file) = file.filter(|file| file.is_file() && is_ours(file)) else {
        return Ok(Status::Clean);
    };

    let request = Request::new(vec![paths::relative(&file, &overrides.cwd)], Filter::None, overrides);
    let report = audit::run(&request, None);
    // Without its configuration or its baseline, the audit finds what the team has chosen not to hear of.
    let fails = report.errors.is_empty() && report.findings.iter().any(|finding| finding.fails);
    if fails {
        console.print_aside(&auditor::render_within(&report, Palette::Plain, MOST_REPORT));
    }
    // The agent has just written the file, so it is the one to hear that it went unchecked, whole or in part.
    let unchecked = report.skipped.iter().find(|file| file.is_in_scope);
    let flaw = unchecked.filter(|file| !file.fatal);
    let flaw = flaw.map(|file| notes::error(&format!("{}: {}", file.path, file.reason), Palette::Plain));
    let errors = flaw.unwrap_or_default() + &notes::errors(&report, Palette::Plain);
    console.print_aside(&errors[..errors.floor_char_boundary(MOST_ERRORS)]);
    Ok(match (fails || unchecked.is_some(), report.is_complete()) {
        (true, _) => Status::Findings,
        (false, true) => Status::Clean,
        (false, false) => Status::Trouble,
    })
}
