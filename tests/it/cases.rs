//! The marked cases. A case is a folder in `fixtures/cases` with a `rules` file and a `bad` or a `good` tree,
//! in which `//~ rule-name` marks the line of each finding. `CASE=capture cargo test cases` runs those so named.

use crate::support::{Project, Run, check_all, files_in, place, repository};
use serde_json::Value;
use std::fs;

const MARKER: &str = "//~";

/// One tree of a case, without its markers.
pub struct Tree {
    pub name: String,
    pub rules: String,
    pub files: Vec<(String, String)>,
    /// Each as `rule path:line`.
    pub expected: Vec<String>,
}

impl Tree {
    pub fn all() -> Vec<Tree> {
        let filter = std::env::var("CASE").unwrap_or_default();
        let mut trees = Vec::new();
        for entry in fs::read_dir(repository().join("fixtures/cases")).unwrap() {
            let case = entry.unwrap().path();
            let name = case.file_name().unwrap().to_str().unwrap();
            let rules = fs::read_to_string(case.join("rules")).unwrap_or_else(|_| panic!("{name} has no `rules` file"));
            let sides: Vec<_> = ["bad", "good"].into_iter().filter(|side| case.join(side).is_dir()).collect();
            assert!(!sides.is_empty(), "{name} has neither `bad` nor `good`");
            for side in sides.into_iter().filter(|_| name.contains(&filter)) {
                trees.push(Tree::new(format!("{name}/{side}"), rules.trim(), files_in(&case.join(side))));
            }
        }
        assert!(!trees.is_empty(), "no case has `{filter}` in its name");
        trees.sort_by(|a, b| a.name.cmp(&b.name));
        trees
    }

    /// The cases, and generated projects that are much larger.
    pub fn with_grown() -> Vec<Tree> {
        Tree::all().into_iter().chain(crate::grown::trees()).collect()
    }

    fn new(name: String, rules: &str, mut files: Vec<(String, String)>) -> Tree {
        let mut expected = Vec::new();
        for (path, text) in &mut files {
            let lines = (1..).zip(text.split('\n')).map(|(number, line)| {
                let Some((code, markers)) = line.split_once(MARKER) else { return line };
                expected.extend(markers.split(MARKER).map(|rule| format!("{} {path}:{number}", rule.trim())));
                code.trim_end()
            });
            *text = lines.collect::<Vec<_>>().join("\n");
        }
        Tree { name, rules: rules.to_owned(), files, expected }
    }

    pub fn audit(&self, project: &Project, args: &[&str]) -> assert_cmd::Command {
        project.foxaudit(&[args, &["--root", ".", "--format", "json", "--select", &self.rules]].concat())
    }

    pub fn sources(&self) -> impl Iterator<Item = &(String, String)> {
        let endings = [".rs", ".cu", ".cuh", ".h", ".hpp", ".cpp", ".c"];
        self.files.iter().filter(move |(path, _)| endings.iter().any(|ending| path.ends_with(ending)))
    }
}

/// What is in one list and not in the other, counting copies.
fn differences(name: &str, expected: &[String], mut found: Vec<String>) -> Vec<String> {
    let mut faults = Vec::new();
    for wanted in expected {
        match found.iter().position(|finding| finding == wanted) {
            Some(index) => drop(found.remove(index)),
            None => faults.push(format!("{name}: missed {wanted}")),
        }
    }
    faults.extend(found.iter().map(|finding| format!("{name}: unexpected {finding}")));
    faults
}

#[test]
fn findings_are_where_the_markers_are() {
    check_all(&Tree::all(), |tree| {
        let run = Run::of(&mut tree.audit(&Project::of(&tree.files), &[]));
        if run.status == 2 {
            return vec![format!("{}: {}", tree.name, run.stderr)];
        }
        let mut faults = differences(&tree.name, &tree.expected, run.places());
        for finding in run.findings() {
            let sentences = ["what", "fix"].map(|key| finding[key].as_str().unwrap().to_owned());
            let unfinished = sentences.into_iter().filter(|sentence| !sentence.ends_with('.'));
            faults.extend(unfinished.map(|text| format!("{}: {}: no full stop: {text}", tree.name, place(&finding))));
        }
        faults
    });
}

#[test]
fn threads_change_nothing() {
    check_all(&Tree::with_grown(), |tree| {
        let project = Project::of(&tree.files);
        let findings = |command: &mut assert_cmd::Command| texts(Run::of(command).findings());
        let usual = findings(&mut tree.audit(&project, &["--jobs", "1"]));
        differences(&tree.name, &usual, findings(&mut tree.audit(&project, &["--jobs", "5"])))
    });
}

#[test]
fn one_file_gets_the_findings_that_touch_it() {
    check_all(&Tree::with_grown(), |tree| {
        let project = Project::of(&tree.files);
        let whole = Run::of(&mut tree.audit(&project, &[])).findings();
        let compare = |(path, _): &(String, String)| {
            let touches = |finding: &&Value| {
                finding["related"].as_array().unwrap().iter().chain([*finding]).any(|end| end["path"] == **path)
            };
            let expected = texts(whole.iter().filter(touches).cloned().collect());
            let alone = texts(Run::of(&mut tree.audit(&project, &[path])).findings());
            differences(&format!("{} for {path} alone", tree.name), &expected, alone)
        };
        tree.sources().flat_map(compare).collect()
    });
}

fn texts(findings: Vec<Value>) -> Vec<String> {
    findings.iter().map(Value::to_string).collect()
}

/// `cargo install --git` looks at every manifest in the repository, and wants exactly one to have a binary.
#[test]
fn no_fixture_is_an_installable_package() {
    let files = files_in(&repository().join("fixtures"));
    check_all(&files, |(path, manifest)| {
        let Some(folder) = path.strip_suffix("Cargo.toml") else { return Vec::new() };
        let binaries = [format!("{folder}src/main.rs"), format!("{folder}src/bin/")];
        let has_main = files.iter().any(|(file, _)| binaries.iter().any(|binary| file.starts_with(binary)));
        let is_installable = manifest.contains("[[bin]]") || has_main && !manifest.contains("autobins = false");
        Vec::from_iter(is_installable.then(|| format!("{path} has a binary: set `autobins = false`")))
    });
}
