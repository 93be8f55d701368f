//! The rules' pages, their examples, and the table of rules in the docs.

use crate::edits::{apply_patch, has_edits};
use crate::support::{Project, check_all, files_in, repository};
use std::collections::BTreeSet;

struct Rule {
    /// Code, name, severity, sets and summary, as `explain` lists them.
    row: Vec<String>,
    page: String,
}

impl Rule {
    fn name(&self) -> &str {
        &self.row[1]
    }

    fn file_name(&self) -> String {
        let source = repository().join(format!("src/rules/{}.rs", self.name().replace('-', "_")));
        let source = std::fs::read_to_string(source).unwrap();
        source.split_once("memory: \"").unwrap().1.split('"').next().unwrap().to_owned()
    }

    /// The files of the fenced blocks that are marked `side` or `both`.
    fn example(&self, side: &str) -> Vec<(&str, &str)> {
        let blocks = self.page.split("\n```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
        let files = blocks.filter_map(|(info, code)| match info.split(' ').collect::<Vec<_>>()[..] {
            [_, sides, path] if sides == side || sides == "both" => Some((path, code)),
            _ => None,
        });
        files.collect()
    }
}

fn rules() -> Vec<Rule> {
    let project = Project::sample();
    let rule = |line: &str| {
        let row: Vec<_> = line.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).map(String::from).collect();
        Rule { page: project.run(&["explain", &row[0]]).exits(0).stdout.replace("\r\n", "\n"), row }
    };
    project.run(&["explain"]).exits(0).stdout.lines().skip(1).map(rule).collect()
}

#[test]
fn examples_show_what_they_claim() {
    check_all(&rules(), |rule| {
        let faults = [("bad", true), ("good", false)].into_iter().filter_map(|(side, has_finding)| {
            let files = rule.example(side);
            let run = Project::of(&files).json(&["--root", ".", "--select", &selection(rule)]);
            let own = run.findings().into_iter().filter(|finding| finding["rule"] == rule.name()).count();
            let is_right = !files.is_empty() && run.status < 2 && (own > 0) == has_finding;
            (!is_right).then(|| format!("{}: the {side} example has {own} findings; {}", rule.name(), run.stderr))
        });
        faults.collect()
    });
}

/// Where there are edits, they make the good example. Elsewhere it has the new code that each `Fix` quotes.
#[test]
fn the_good_example_is_what_the_fix_says() {
    check_all(&rules(), |rule| {
        let (bad, good) = (rule.example("bad"), rule.example("good"));
        // Rules that share a page share its example.
        let title = rule.page.lines().next().unwrap();
        let codes: Vec<_> = title.split(' ').filter(|word| word.starts_with("FX")).collect();
        let selection = format!("{},{}", selection(rule), codes.join(","));
        let (project, args) = (Project::of(&bad), ["--root", ".", "--select", &selection]);
        let findings = project.json(&args).findings();
        if findings.iter().all(has_edits) && apply_patch(&project, &args) {
            let differing = good.iter().filter(|(path, code)| project.read(path) != *code);
            return differing
                .map(|(path, _)| format!("{}: the edits make\n{}", rule.name(), project.read(path)))
                .collect();
        }
        let [bad, good] =
            [bad, good].map(|files| files.iter().flat_map(|(_, code)| code.split_whitespace()).collect::<String>());
        let is_followed = |fix: &&str| {
            // What follows ", or" is a second way.
            let quoted =
                fix.split(", or ").next().unwrap().split('`').skip(1).step_by(2).map(|code| code.replace(' ', ""));
            let new: Vec<_> = quoted.filter(|code| !bad.contains(code)).collect();
            new.is_empty() || new.iter().any(|code| good.contains(code))
        };
        let fixes = findings.iter().filter(|it| it["rule"] == rule.name()).map(|it| it["fix"].as_str().unwrap());
        fixes
            .filter(|fix| !is_followed(fix))
            .map(|fix| format!("{}: the good example ignores: {fix}", rule.name()))
            .collect()
    });
}

/// A comment is unused only if its rule has run.
fn selection(rule: &Rule) -> String {
    if rule.name() == "bad-suppression" { "all".to_owned() } else { rule.name().to_owned() }
}

#[test]
fn pages_have_every_section() {
    check_all(&rules(), |rule| {
        let title = format!("{} {}", rule.row[0], rule.name());
        let parts = [&title, "\n## What is reported\n", "\n## Why\n", "\n## Example\n", "\n## What it cannot see\n"];
        let missing = parts.into_iter().filter(|part| !rule.page.contains(part));
        missing.map(|part| format!("{}: its page lacks `{}`", rule.name(), part.trim())).collect()
    });
}

#[test]
fn every_rule_file_is_registered_and_every_page_is_cited() {
    let rules = rules();
    let sources = files_in(&repository().join("src/rules"));
    let defined = sources.iter().filter(|(_, text)| text.contains("pub const RULE"));
    let defined: BTreeSet<_> = defined.map(|(path, _)| path.replace(".rs", "").replace('_', "-")).collect();
    assert_eq!(defined, rules.iter().map(|rule| rule.name().to_owned()).collect());

    let project = Project::sample();
    let cited = sources.iter().flat_map(|(_, text)| text.split('"')).filter(|word| word.ends_with(".md"));
    let cited: BTreeSet<_> = cited.filter(|word| !word.contains([' ', '{'])).collect();
    for page in &cited {
        project.run(&["explain", page]).exits(0);
    }
    for (page, _) in files_in(&repository().join("rules")) {
        assert!(cited.contains(&*page), "no rule cites rules/{page}");
    }
}

#[test]
fn the_table_in_the_docs_is_the_registry() {
    const HEAD: &str = "| Code | Rule | Severity | Sets | Reports |\n|---|---|---|---|---|\n";
    let row = |rule: &Rule| {
        let link = format!("[{}](../rules/{})", rule.name(), rule.file_name());
        format!("| {} | {link} | {} |\n", rule.row[0], rule.row[2..].join(" | "))
    };
    let path = repository().join("docs/rules.md");
    let page = std::fs::read_to_string(&path).unwrap();
    let current = format!("{}{HEAD}{}", page.split(HEAD).next().unwrap(), rules().iter().map(row).collect::<String>());
    if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        std::fs::write(path, current).unwrap();
    } else {
        assert_eq!(page, current, "run `INSTA_UPDATE=always cargo test` to write docs/rules.md again");
    }
}
