//! `--changed-since` and `--staged`.

use crate::support::{NOISY, NOTHING, Project, Run};

const LAUNCH: &str = "launch-abi src/lib.rs:8";

fn git(project: &Project, line: &str) {
    let identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"];
    let output = project.process("git").args(identity).args(line.split(' ')).output().unwrap();
    assert!(output.status.success(), "git {line}: {}", String::from_utf8_lossy(&output.stderr));
}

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
fn outside_a_commit_staged_means_everything() {
    let project = repository();
    project.run(&["--staged"]).exits(1);
    Run::of(project.foxaudit(&["--staged"]).env("GIT_INDEX_FILE", ".git/index")).exits(0);
    Run::of(project.foxaudit(&["--staged"]).env("PRE_COMMIT_FROM_REF", "HEAD")).exits(0);
}

#[test]
fn the_first_commit_has_no_head() {
    let project = Project::sample();
    git(&project, "init -q");
    git(&project, "add src");
    assert_eq!(project.found(&["--staged"]), [LAUNCH]);
}
