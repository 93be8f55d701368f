//! `--statistics`, `--show-files` and `--show-settings`.

use crate::support::{NOISY, Project, RACY};

#[test]
fn statistics_count_by_rule_and_by_file() {
    let project = Project::sample();
    project.write("cuda/more.cu", NOISY.repeat(3) + RACY);
    insta::assert_snapshot!("statistics", project.run(&["--statistics"]).exits(1).stdout);
    let counts = project.json(&["--statistics"]).exits(1).value();
    assert_eq!(counts["total"], project.found(&[]).len());
    assert_eq!(counts["files"][0], serde_json::json!({ "path": "cuda/more.cu", "count": 4 }));
    assert_eq!(project.run(&["--statistics", "--select", "nvrtc"]).exits(0).stdout, "No findings\n");
    project.run(&["--statistics", "--format", "sarif"]).exits(2);
}

#[test]
fn the_summary_is_only_for_a_terminal() {
    let run = Project::of(&[("a.cu", NOISY.repeat(20))]).run(&[]).exits(1);
    assert_eq!(run.stderr.lines().count(), 1, "{}", run.stderr);
}

#[test]
fn the_files_that_are_shown_are_those_that_are_audited() {
    let project = Project::sample();
    project.write("unrelated.c", "int one(void) { return 1; }");
    let files = |args: &[&str]| project.run(&[args, &["--show-files"]].concat()).exits(0).stdout;
    assert_eq!(files(&[]), "cuda/decay.cu\ncuda/probe.cu\ncuda/types.h\nsrc/lib.rs\n");
    assert_eq!(files(&["cuda", "--exclude", "decay.cu", "--exclude", "*.h"]), "cuda/probe.cu\n");
    project.write("docs/notes.md", "");
    project.run(&["--show-files", "docs"]).exits(2).remarks("nothing to audit");
}

#[test]
fn the_settings_that_are_shown_give_the_same_audit() {
    let project = Project::sample();
    project.write("foxaudit.toml", "root = true\nselect = ['guard']\nexclude = ['old']\n[[ban]]\npattern = 'len'");
    project.write(
        "src/foxaudit.toml",
        "extend = '../foxaudit.toml'\nextend-select = ['FX004', 'FX902']\n[severity]\nFX004 = 'low'",
    );
    let shown = project.run(&["--show-settings", "src", "--fail-on", "never"]).exits(0);
    let shown =
        shown.prints("# Configuration: foxaudit.toml, extended by src/foxaudit.toml\n").prints("\"old\"").stdout;
    project.write("shown.toml", shown);
    let usual = project.run(&["src"]).exits(1).prints("[LOW] launch-abi").prints("banned-api").stdout;
    assert_eq!(project.run(&["src", "--config", "shown.toml"]).exits(0).stdout, usual);
    assert_eq!(project.run(&["--show-settings"]).stdout.matches("# Project root: .\n").count(), 2);
    project.write("foxaudit.toml", "selct = []");
    project.run(&["--show-settings"]).exits(2).remarks("did you mean `select`");
}
