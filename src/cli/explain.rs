//! Prints a rule's page, or the table of rules.

use super::{Console, Outcome, Status};
use crate::config::{Configuration, Overrides, Selector, set_name};
use crate::model::RuleInfo;
use crate::report::table;
use crate::report::text::{is_active, severity_name};
use crate::source::snapshot::Snapshot;
use crate::source::{paths, read};
use std::path::Path;
use std::sync::Arc;

/// Pages that a rule cites for a special case, each with the rule whose page covers it.
const ALSO_CITED: [(&str, &str); 1] = [("pearl_cold_path_no_exception_to_gpu_drives.md", "cpu-compute")];

pub fn run(word: Option<&str>, overrides: Overrides, console: Console) -> Outcome {
    let text = match word {
        None => rule_table(Selector::All),
        Some(word) => explanation(word, overrides)?,
    };
    console.print(&text).map(|()| Status::Clean)
}

fn explanation(word: &str, overrides: Overrides) -> Result<String, String> {
    let cwd = overrides.cwd.clone();
    let configuration = Configuration::load(
        overrides.root.as_deref().unwrap_or(&cwd).into(),
        Arc::new(overrides),
        &Snapshot::default(),
        None,
    );
    if let Some((_, error)) = configuration.errors.first() {
        return Err(error.describe(&cwd));
    }
    let team_page = |name: &str| {
        let path = configuration.outermost().memory_dir.as_ref()?.join(name);
        let text = path.is_file().then(|| read::text(&path))?;
        let text = text.map(|text| text.replace(|c| is_active(c) && !matches!(c, '\n' | '\t'), "\u{fffd}"));
        Some(text.map_err(|cause| format!("{}: cannot be read: {cause}", paths::shown(&path, &cwd))))
    };
    let page_of = |rule: &RuleInfo| team_page(rule.memory).unwrap_or_else(|| Ok(rule.page.to_owned()));

    let name = Path::new(word).file_name().and_then(|name| name.to_str()).unwrap_or(word);
    let file_name = format!("{}.md", name.trim_end_matches(".md"));
    let also_cited = ALSO_CITED.iter().find(|(page, _)| *page == file_name).map(|(_, rule)| *rule);
    let cites = |rule: &&RuleInfo| rule.memory == file_name || Some(rule.name) == also_cited;
    match word.parse::<Selector>() {
        Ok(rule @ Selector::Rule(_)) => rule.rules().map(page_of).collect(),
        Ok(set) => Ok(rule_table(set)),
        Err(unknown) => team_page(&file_name)
            .or_else(|| Selector::All.rules().find(cites).map(page_of))
            .unwrap_or_else(|| Err(unknown.to_string())),
    }
}

fn rule_table(selector: Selector) -> String {
    let row = |rule: &RuleInfo| {
        let sets: Vec<_> = rule.sets.iter().map(|set| set_name(*set)).collect();
        let sets = if sets.is_empty() { "none".to_owned() } else { sets.join(", ") };
        [rule.code, rule.name, severity_name(rule.severity), &sets, rule.summary].map(str::to_owned)
    };
    let heading = ["Code", "Rule", "Severity", "Sets", "Reports"].map(str::to_owned);
    table::render("", &std::iter::once(heading).chain(selector.rules().map(row)).collect::<Vec<_>>())
}
