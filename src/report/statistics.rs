//! An overview of the findings: how many of each rule, and where most of them are.

use super::table;
use super::text::{self, Palette, leading_path, severity_name};
use crate::model::{Finding, Report, RuleSet, Severity, counted};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

const MOST_FILES: usize = 10;
/// A shorter report fits on a screen, and needs no summary.
const LONG_REPORT: usize = 10;
const RULES_IN_SUMMARY: usize = 5;

#[derive(Serialize)]
struct Statistics<'a> {
    version: u32,
    total: usize,
    with_edits: usize,
    rules: Vec<RuleCount>,
    files: Vec<FileCount<'a>>,
}

#[derive(Serialize)]
struct RuleCount {
    code: &'static str,
    rule: &'static str,
    severity: &'static str,
    count: usize,
    with_edits: usize,
}

#[derive(Serialize)]
struct FileCount<'a> {
    path: &'a str,
    count: usize,
}

impl<'a> Statistics<'a> {
    /// Rules come by severity and then by count, files by count.
    fn of(findings: &'a [Finding]) -> Self {
        let (mut rules, mut files) = (BTreeMap::new(), BTreeMap::<_, usize>::new());
        for Finding { rule, severity, location, edits, .. } in findings {
            let blank = RuleCount {
                code: rule.code,
                rule: rule.name,
                severity: severity_name(*severity),
                count: 0,
                with_edits: 0,
            };
            let row = rules.entry((*severity, rule.code)).or_insert(blank);
            row.count += 1;
            row.with_edits += usize::from(!edits.is_empty());
            *files.entry(location.path.as_str()).or_default() += 1;
        }
        let mut rules = Vec::from_iter(rules);
        rules.sort_by_key(|((severity, _), row)| Reverse((*severity, row.count)));
        let mut files: Vec<_> = files.into_iter().map(|(path, count)| FileCount { path, count }).collect();
        files.sort_by_key(|file| Reverse(file.count));
        let rules: Vec<_> = rules.into_iter().map(|(_, row)| row).collect();
        Statistics {
            version: 1,
            total: findings.len(),
            with_edits: rules.iter().map(|it| it.with_edits).sum(),
            rules,
            files,
        }
    }
}

/// With every file, and not only those that have the most.
pub fn json(report: &Report) -> String {
    text::json(&Statistics::of(&report.findings))
}

pub fn table(report: &Report, palette: Palette) -> String {
    let Statistics { total, rules, files, .. } = Statistics::of(&report.findings);
    let headline = palette.bold(&headline(&report.findings, files.len()));
    if total == 0 {
        return headline + "\n";
    }
    let number = |count: usize| format!("{count:>5}");
    let row = |it: &RuleCount| {
        let edits = if it.with_edits > 0 { number(it.with_edits) } else { String::new() };
        [number(it.count), it.severity.into(), it.code.into(), it.rule.into(), edits]
    };
    let heading = ["Count", "Severity", "Code", "Rule", "Edits"].map(String::from);
    let rules: Vec<_> = std::iter::once(heading).chain(rules.iter().map(row)).collect();
    let most = files.iter().take(MOST_FILES).map(|file| [number(file.count), leading_path(file.path)]);
    let most: Vec<_> = std::iter::once(["Count", "File"].map(String::from)).chain(most).collect();
    format!("{headline}\n\n{}\n{}", table::render("", &rules), table::render("", &most))
}

/// What a long report ends with on a terminal: its gist, and what to do next.
pub fn summary(report: &Report, palette: Palette) -> Option<String> {
    let findings = Some(&report.findings).filter(|findings| findings.len() >= LONG_REPORT)?;
    let Statistics { with_edits, rules, files, .. } = Statistics::of(findings);
    let mut by_rule = BTreeMap::<_, usize>::new();
    rules.iter().for_each(|row| *by_rule.entry(row.rule).or_default() += row.count);
    let mut by_rule = Vec::from_iter(by_rule);
    by_rule.sort_by_key(|(_, count)| Reverse(*count));
    let most: Vec<_> = by_rule.iter().take(RULES_IN_SUMMARY).map(|(rule, count)| format!("{rule} {count}")).collect();

    let faults = findings.iter().filter(|finding| finding.rule.sets.contains(&RuleSet::Defects)).count();
    let steps = [
        (true, "--statistics", "counts by rule and by file".to_owned()),
        (
            faults < findings.len(),
            "--select defects",
            format!("real faults only, without the house policy: {faults} of these"),
        ),
        (with_edits > 0, "--diff | git apply", format!("mends {with_edits} of these")),
        (true, "--write-baseline FILE", "accepts these, so that only new findings fail".to_owned()),
    ];
    let steps = steps
        .into_iter()
        .filter(|(applies, ..)| *applies)
        .map(|(_, flag, effect)| [format!("foxaudit {flag}"), effect]);
    let headline = palette.bold(&headline(findings, files.len()));
    Some(format!("\n{headline}\nMost are {}.\n{}", most.join(", "), table::render("  ", &steps.collect::<Vec<_>>())))
}

fn headline(findings: &[Finding], files: usize) -> String {
    let share = |severity: Severity| {
        let count = findings.iter().filter(|finding| finding.severity == severity).count();
        (count > 0).then(|| format!("{count} {}", severity_name(severity)))
    };
    let shares: Vec<_> = [Severity::Blocker, Severity::High, Severity::Low].into_iter().filter_map(share).collect();
    match findings.len() {
        0 => "No findings".to_owned(),
        count => format!("{} in {}: {}", counted(count, "finding"), counted(files, "file"), shares.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::audit::{self, Filter, Request};
    use crate::config::Overrides;

    fn summary_of(statements: &str) -> Option<String> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a.cu"), format!("__global__ void k(float* p, float x) {{\n{statements}}}"))
            .unwrap();
        let overrides = Overrides { cwd: dunce::canonicalize(folder.path()).unwrap(), ..Overrides::default() };
        summary(&audit::run(&Request::new(vec![".".into()], Filter::None, overrides), None), Palette::Plain)
    }

    #[test]
    fn a_long_report_ends_with_the_steps_that_apply() {
        let printing = "printf(\"x\");\n".repeat(9);
        assert_eq!(summary_of(&printing), None);
        let summary = summary_of(&(printing + "x = x * 0.3;\n")).unwrap();
        for part in
            ["10 findings in 1 file: 10 HIGH", "device-printf 9, double-math 1", "policy: 0 of these", "mends 1 of"]
        {
            assert!(summary.contains(part), "{summary}");
        }
    }
}
