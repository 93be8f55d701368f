//! `--changed-since`, `--staged` and `--pre-commit`.

use crate::support::{NOISY, NOTHING, Project, Run, git};

const LAUNCH: &str = "launch-abi src/lib.rs:8";

/// Its one commit has old findings in `cuda/probe.cu`.
fn repository() -> Project {
    let project = Project::mended_sample();
    project.write("cuda/spare.cu", "__global__ void spare() {}\n");
    for line in ["init -q -b main", "add .", "commit -qm first"] {
        git(&project, line);
    }
    project
}

#[test]
fn changes_are_counted_from_the_merge_base() {
    let project = repository();
    git(&project, "branch topic");
    project.edit("cuda/probe.cu", "first", "only on main");
    git(&project, "commit -qam second");
    git(&project, "checkout -q topic");
    assert_eq!(project.found(&["--changed-since", "main"]), NOTHING);

    project.edit("cuda/decay.cu", "float rate", "double rate");
    git(&project, "commit -qam third");
    project.write("cuda/née new.cu", NOISY);
    project.write("target/built.cu", NOISY);
    assert_eq!(project.found(&["--changed-since", "main"]), [LAUNCH, "device-printf cuda/née new.cu:2"]);
    assert_eq!(project.found(&["--changed-since", "main", "cuda/decay.cu"]), [LAUNCH]);
}

#[test]
fn a_deletion_lifts_the_filter() {
    let project = repository();
    git(&project, "rm -q cuda/spare.cu");
    assert_eq!(project.found(&["--changed-since", "HEAD"]), project.found(&[]));
}

#[test]
fn git_failures_are_status_2() {
    repository().run(&["--changed-since", "nowhere"]).exits(2).remarks("nowhere");
    repository().run(&["--changed-since=--output=x"]).exits(2).remarks("--output=x");
    Project::sample().run(&["--changed-since", "HEAD"]).exits(2).remarks("git");
}

#[test]
fn a_commit_answers_for_what_it_touches_and_what_it_breaks() {
    let staged = |change: &dyn Fn(&Project)| {
        let project = repository();
        change(&project);
        git(&project, "add -A");
        project.found(&["--staged"])
    };
    assert_eq!(staged(&|project| project.edit("cuda/decay.cu", "float rate", "double rate")), [LAUNCH]);
    assert_eq!(staged(&|project| project.edit("cuda/types.h", "unsigned", "double")), [LAUNCH]);
    assert_eq!(staged(&|project| project.edit("cuda/probe.cu", "first", "1st")).len(), 2);
    assert_eq!(staged(&|project| git(project, "rm -q cuda/decay.cu")), ["unknown-kernel src/lib.rs:5"]);

    assert_eq!(staged(&|project| project.write("README.md", "Unrelated.")), NOTHING);
    assert_eq!(staged(&|project| project.edit("cuda/spare.cu", "spare", "unused")), NOTHING);
    assert_eq!(staged(&|project| git(project, "rm -q cuda/spare.cu")), NOTHING);
}

#[test]
fn pre_commit_means_a_commit_only_by_staged_files() {
    let project = repository();
    assert_eq!(project.found(&["--pre-commit"]), NOTHING);
    project.edit("cuda/types.h", "unsigned", "double");
    git(&project, "add -A");
    assert_eq!(project.found(&["--pre-commit", "cuda/types.h"]), [LAUNCH]);
    let all_files = project.found(&["--pre-commit", "cuda/probe.cu", "cuda/types.h", "src/lib.rs"]);
    assert_eq!(all_files, project.found(&[]));
}

#[test]
fn a_staged_file_that_pre_commit_leaves_out_is_not_reported() {
    let project = repository();
    project.write("vendor/a.cu", NOISY);
    project.edit("cuda/spare.cu", "spare", "unused");
    git(&project, "add -A");
    assert_eq!(project.found(&["--pre-commit", "cuda/spare.cu"]), NOTHING);
    assert_eq!(project.found(&["--pre-commit"]), NOTHING);
}

#[test]
fn a_range_of_commits_answers_for_what_it_breaks() {
    let project = repository();
    git(&project, "rm -q cuda/decay.cu");
    git(&project, "commit -qm second");
    let run = Run::of(project.foxaudit(&["--pre-commit", "--format", "json"]).env("PRE_COMMIT_FROM_REF", "HEAD~"));
    assert_eq!(run.places(), ["unknown-kernel src/lib.rs:5"]);
}

/// Windows allows no command line of this length.
#[cfg(unix)]
#[test]
fn a_list_that_is_split_prints_no_finding_twice() {
    let project = Project::sample();
    let filler: Vec<_> = (0..600).map(|index| format!("filler/{index:0>200}.c")).collect();
    filler.iter().for_each(|path| project.write(path, ""));
    let mut first = vec!["--pre-commit", "cuda/decay.cu", "cuda/probe.cu", "cuda/types.h"];
    first.extend(filler.iter().map(String::as_str));
    git(&project, "init -q");
    for step in ["add .", "commit -qm first"] {
        git(&project, step);
        assert_eq!(project.found(&first), ["device-printf cuda/probe.cu:4", "bad-suppression cuda/probe.cu:7"]);
        assert_eq!(project.found(&["--pre-commit", "src/lib.rs"]), [LAUNCH]);
    }
}

#[test]
fn the_first_commit_has_no_head() {
    let project = Project::sample();
    git(&project, "init -q");
    git(&project, "add src");
    assert_eq!(project.found(&["--staged"]), [LAUNCH]);
}
