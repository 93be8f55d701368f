//! Baselines.

use crate::support::{NOISY, NOTHING, Project, RACY};

const WRITE: [&str; 2] = ["--write-baseline", "known.json"];
const READ: [&str; 2] = ["--baseline", "known.json"];

fn with_baseline(project: Project) -> Project {
    project.run(&WRITE).exits(0).remarks("known.json: wrote the baseline");
    project
}

#[test]
fn known_findings_are_counted_and_not_shown() {
    let project = with_baseline(Project::sample());
    insta::assert_snapshot!("baseline", project.read("known.json"));
    let run = project.run(&READ).exits(0).remarks("3 findings hidden by the baseline");
    run.prints("Findings: 0\n\nPearls considered, no violation: atomic-add, unknown-kernel\n");
    project.edit("foxaudit.toml", "root = true", "root = true\nbaseline = 'known.json'");
    assert_eq!(project.found(&[]), NOTHING);
}

#[test]
fn entries_survive_moved_lines_and_reformatting() {
    let project = with_baseline(Project::sample());
    project.edit("src/lib.rs", ".arg(&rate)", "\n\t.arg(\n& rate,\n)\n");
    project.edit("cuda/probe.cu", "\", level[0])", "\", // why\n level [ 0 ] )");
    project.edit("cuda/decay.cu", "\n", "\n\n\n");
    assert_eq!(project.found(&READ), NOTHING);
}

#[test]
fn a_second_copy_is_new_and_so_is_one_in_another_item() {
    let project = with_baseline(Project::of(&[("a.cu", RACY)]));
    project.edit("a.cu", "1);\n", "1);\n    atomicAdd(sum, 1);\n");
    assert_eq!(project.found(&READ), ["atomic-add a.cu:3"]);
    project.write("a.cu", RACY.replace("racy", "other") + RACY);
    assert_eq!(project.found(&READ), ["atomic-add a.cu:2"]);
}

#[test]
fn a_new_finding_above_a_known_one_is_the_one_reported() {
    let project = with_baseline(Project::of(&[("a.cu", RACY)]));
    project.edit("a.cu", "{\n", "{\n    atomicAdd(sum + 1, 2);\n");
    assert_eq!(project.found(&READ), ["atomic-add a.cu:2"]);
}

#[test]
fn entries_that_no_longer_match_are_noted_if_they_were_sought() {
    let project = with_baseline(Project::of(&[("a.cu", RACY), ("b.cu", NOISY)]));
    project.write("a.cu", "");
    project.run(&READ).exits(0).remarks("1 stale baseline entry no longer matches").remarks("atomic-add in a.cu");
    for narrowing in ["b.cu", "--select=guard"] {
        assert!(!project.run(&[READ[0], READ[1], narrowing]).stderr.contains("stale"));
    }
}

#[test]
fn writing_keeps_what_the_run_did_not_look_for() {
    let project = with_baseline(Project::of(&[("a.cu", RACY), ("b.cu", NOISY)]));
    let before = project.read("known.json");
    for narrowing in ["b.cu", "--select=guard"] {
        project.run(&[WRITE[0], WRITE[1], narrowing]).exits(0);
        assert_eq!(project.read("known.json"), before);
    }
    project.write("b.cu", "");
    project.run(&[WRITE[0], WRITE[1], "b.cu"]).exits(0);
    let after = project.read("known.json");
    assert!(after.contains("a.cu") && !after.contains("b.cu"), "{after}");
}

#[test]
fn a_damaged_or_newer_baseline_is_an_error_and_is_left_alone() {
    let project = Project::of(&[("a.cu", RACY)]);
    project.run(&READ).exits(2).remarks("known.json: the baseline does not exist");
    let cases = [("{\"version\": 1, \"entries\": [", "damaged"), ("[]", "damaged"), ("{\"version\": 2}", "version 2")];
    for (content, cause) in cases {
        project.write("known.json", content);
        for args in [READ, WRITE] {
            project.run(&args).exits(2).remarks("known.json").remarks(cause);
            assert_eq!(project.read("known.json"), content);
        }
    }
}

#[test]
fn a_broken_configuration_writes_no_baseline() {
    let project = Project::of(&[("a.cu", RACY), ("foxaudit.toml", "selct = []")]);
    project.run(&WRITE).exits(2).remarks("not written");
    assert!(!project.path("known.json").exists());
}

#[test]
fn an_inner_projects_baseline_holds_from_outside_too() {
    let project = Project::of(&[("gpu/a.cu", RACY), ("gpu/foxaudit.toml", "root = true\nbaseline = 'known.json'")]);
    project.run(&["gpu", "--write-baseline", "gpu/known.json"]).exits(0);
    let written = project.read("gpu/known.json");
    assert_eq!(project.found(&[]), NOTHING);
    project.run(&["--write-baseline", "gpu/known.json"]).exits(0);
    assert_eq!(project.read("gpu/known.json"), written);
}
