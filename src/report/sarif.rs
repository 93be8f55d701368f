//! SARIF 2.1.0, with all that GitHub's code scanning requires.

use super::line_hash;
use super::text::{self, level};
use crate::model::{Finding, Location, Report, RuleInfo, counted};
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::{Value, json};

/// GitHub refuses a run with more. The most severe come first.
const MOST_RESULTS: usize = 25_000;
/// It refuses a result with more than 1,000 locations, the primary one included.
const MOST_RELATED: usize = 999;

#[derive(Serialize)]
struct Log<R> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    version: &'static str,
    runs: [Run<R>; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Run<R> {
    tool: Value,
    invocations: [Value; 1],
    column_kind: &'static str,
    results: R,
}

pub fn render(report: &Report) -> String {
    let mut rules: Vec<_> = report.rules.iter().copied().chain(report.findings.iter().map(|each| each.rule)).collect();
    rules.sort_by_key(|rule| rule.code);
    rules.dedup_by_key(|rule| rule.code);
    let findings = report.findings.iter().take(MOST_RESULTS);
    let mut hashes = FxHashMap::default();
    for Location { path, file, .. } in findings.clone().map(|finding| &finding.location) {
        hashes.entry(path).or_insert_with(|| line_hash::of_lines(&file.text));
    }
    let hash = |place: &Location| hashes.get(&place.path)?.get(place.start.line as usize - 1);
    let results = findings.map(|finding| result(finding, &rules, hash(&finding.location)));
    let run = Run {
        tool: json!({ "driver": {
            "name": "foxaudit",
            "version": env!("CARGO_PKG_VERSION"),
            "rules": rules.iter().copied().map(descriptor).collect::<Vec<_>>(),
        } }),
        invocations: [json!({
            "executionSuccessful": report.is_complete(),
            "toolExecutionNotifications": notifications(report),
        })],
        column_kind: "unicodeCodePoints",
        results: text::Array(results),
    };
    text::json(&Log { schema: "https://json.schemastore.org/sarif-2.1.0.json", version: "2.1.0", runs: [run] })
}

fn descriptor(rule: &RuleInfo) -> Value {
    json!({
        "id": rule.code,
        "name": rule.name,
        "shortDescription": { "text": rule.summary },
        "fullDescription": {
            "text": format!("{}. `foxaudit explain {}` says why it matters.", rule.summary, rule.name),
        },
        "help": { "text": rule.page, "markdown": rule.page },
        "defaultConfiguration": { "level": level(rule.severity) },
    })
}

fn result(finding: &Finding, rules: &[&RuleInfo], line_hash: Option<&String>) -> Value {
    let mut message = plain(&text::from_repository(finding, &format!("{} {}", finding.what, finding.fix)));
    let mut related = Vec::new();
    for (id, (location, label)) in (1..=MOST_RELATED).zip(&finding.related) {
        // A viewer shows a related location only where the message links to it.
        message += &format!("\n[{}]({id})", plain(label));
        related.push(json!({ "id": id, "physicalLocation": physical(location), "message": { "text": plain(label) } }));
    }
    let mut result = json!({
        "ruleId": finding.rule.code,
        "ruleIndex": rules.partition_point(|rule| rule.code < finding.rule.code),
        "level": level(finding.severity),
        "message": { "text": message },
        "locations": [{ "physicalLocation": physical(&finding.location) }],
        "relatedLocations": related,
        "partialFingerprints": { "foxaudit/v1": finding.fingerprint, "primaryLocationLineHash": line_hash },
        "properties": { "memory": finding.memory },
    });
    if !finding.edits.is_empty() {
        result["fixes"] = json!([fix(finding)]);
    }
    result
}

fn fix(finding: &Finding) -> Value {
    let change = |edits: &[(Location, String)]| {
        let replacement = |(at, text): &(Location, String)| {
            let region = &physical(at)["region"];
            json!({ "deletedRegion": region, "insertedContent": { "text": text } })
        };
        let replacements: Vec<_> = edits.iter().map(replacement).collect();
        json!({ "artifactLocation": physical(&edits[0].0)["artifactLocation"], "replacements": replacements })
    };
    let changes: Vec<_> = finding.edits.chunk_by(|(a, _), (b, _)| a.path == b.path).map(change).collect();
    let description = plain(&text::from_repository(finding, &finding.fix));
    json!({ "description": { "text": description }, "artifactChanges": changes })
}

fn physical(Location { repository_path, start, end, .. }: &Location) -> Value {
    json!({
        "artifactLocation": { "uri": text::uri_path(repository_path) },
        "region": {
            "startLine": start.line,
            "startColumn": start.column,
            "endLine": end.line,
            "endColumn": end.column,
        },
    })
}

fn notifications(report: &Report) -> Vec<Value> {
    let skipped = report.skipped.iter().map(|file| (file.fatal, format!("{}: {}", file.path, file.reason)));
    let errors = report.errors.iter().map(|error| (true, error.clone()));
    let left_out = report.findings.len().checked_sub(MOST_RESULTS).filter(|count| *count > 0);
    let left_out = left_out.map(|count| (false, format!("{} did not fit in one run", counted(count, "finding"))));
    let notification = |(fatal, message): (bool, String)| {
        let level = if fatal { "error" } else { "warning" };
        json!({ "level": level, "message": { "text": plain(&message) } })
    };
    let gaps = report.gaps.iter().map(|(at, gap)| {
let message = plain(&format!("not fully analysed: {}", gap.cause));
json!({ "level": "warning", "message": { "text": message }, "locations": [{ "physicalLocation": physical(at) }] })
});
    errors.chain(skipped).chain(left_out).map(notification).chain(gaps).collect()
}

/// In a message, brackets followed by a parenthesis would make a link, and braces a placeholder.
fn plain(text: &str) -> String {
    text.replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}")
}
