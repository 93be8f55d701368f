//! `--changed-since`, `--staged` and `--pre-commit`.

use crate::support::{NOISY, NOTHING, Project, RACY, Run, commit_all, git};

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

/// What each git mode reports of `change`, which must be the same.
#[track_caller]
fn found_after(project: Project, change: impl Fn(&Project)) -> Vec<String> {
    commit_all(&project, ".");
    change(&project);
    let unstaged = project.found(&["--changed-since", "HEAD"]);
    git(&project, "add -A");
    assert_eq!(project.found(&["--staged"]), unstaged);
    assert_eq!(project.found(&["--pre-commit"]), unstaged);
    git(&project, "commit -qm change");
    assert_eq!(project.found(&["--changed-since", "HEAD~"]), unstaged);
    unstaged
}

#[test]
fn what_is_new_anywhere_is_reported() {
    let aliased = Project::sample();
    aliased.edit("src/lib.rs", "rate: f64", "rate: real::Real");
    aliased.write("src/lib.rs", aliased.read("src/lib.rs") + "mod real;\n");
    aliased.write("src/real.rs", "pub type Real = f32;");
    assert_eq!(found_after(aliased, |project| project.edit("src/real.rs", "f32", "f64")), [LAUNCH]);

    let included = Project::mended_sample();
    included.write("cuda/count.def", included.read("cuda/types.h"));
    included.write("cuda/types.h", "#include \"count.def\"");
    assert_eq!(found_after(included, |project| project.edit("cuda/count.def", "unsigned", "double")), [LAUNCH]);

    let relaxed = Project::of(&[("a.cu", RACY), ("b.cu", NOISY), ("foxaudit.toml", "ignore = ['guard']")]);
    assert_eq!(found_after(relaxed, |project| project.write("foxaudit.toml", "")), ["device-printf b.cu:2"]);
}

#[test]
fn a_submodule_is_compared_commit_by_commit() {
    let project = Project::mended_sample();
    commit_all(&project, "cuda");
    let bump = |project: &Project| {
        project.edit("cuda/decay.cu", "float rate", "double rate");
        assert_eq!(project.found(&["--staged"]), NOTHING);
        assert_eq!(project.found(&["--changed-since", "HEAD"]), [LAUNCH]);
        commit_all(project, "cuda");
    };
    assert_eq!(found_after(project, bump), [LAUNCH]);
}

#[test]
fn paths_keep_out_what_other_changes_bring() {
    let project = repository();
    project.edit("cuda/spare.cu", "spare", "unused");
    project.write("tools/new.cu", NOISY);
    assert_eq!(project.found(&["--changed-since", "HEAD", "cuda"]), NOTHING);
}

#[test]
fn staged_means_the_contents_of_the_index() {
    let project = repository();
    project.edit("cuda/decay.cu", "float rate", "double rate");
    git(&project, "add -A");
    project.edit("cuda/decay.cu", "double rate", "float rate");
    project.write("foxaudit.toml", "select = []");
    project.write("cuda/untracked.cu", NOISY);
    project.edit("cuda/probe.cu", "first", "unstaged");
    assert_eq!(project.found(&["--staged"]), [LAUNCH]);
    git(&project, "update-index --assume-unchanged cuda/decay.cu");
    std::fs::remove_dir_all(project.path("src")).unwrap();
    assert_eq!(project.found(&["--staged"]), [LAUNCH]);
}

#[test]
fn a_change_that_only_breaks_the_settings_is_status_2() {
    for (path, cause) in [("foxaudit.toml", "selct"), ("cuda/foxaudit.toml", "selct"), ("known.json", "damaged")] {
        let project = Project::mended_sample();
        project.run(&["--write-baseline", "known.json"]).exits(0);
        project.write("foxaudit.toml", "baseline = 'known.json'");
        commit_all(&project, ".");
        project.write(path, "selct = []");
        git(&project, "add -A");
        for mode in ["--staged", "--changed-since=HEAD", "--pre-commit"] {
            project.run(&[mode]).exits(2).remarks(cause);
        }
    }
}

#[cfg(unix)]
#[test]
fn a_git_hook_may_change_folder() {
    use std::os::unix::fs::PermissionsExt;
    let project = Project::of(&[("gpu/a.cu", "")]);
    commit_all(&project, ".");
    let hook = format!("#!/bin/sh\ncd gpu && '{}' --staged -o ../report || :", env!("CARGO_BIN_EXE_foxaudit"));
    project.write(".git/hooks/pre-commit", hook);
    std::fs::set_permissions(project.path(".git/hooks/pre-commit"), PermissionsExt::from_mode(0o755)).unwrap();
    for (text, rule, steps) in
        [(RACY, "atomic-add", &["add gpu", "commit -qm a"][..]), (NOISY, "device-printf", &["commit -qam b"])]
    {
        project.write("gpu/a.cu", text);
        steps.iter().for_each(|step| git(&project, step));
        assert!(project.read("report").contains(&format!("{rule} — a.cu:2")));
    }
}

#[test]
fn git_failures_are_status_2() {
    repository().run(&["--changed-since", "nowhere"]).exits(2).remarks("nowhere");
    repository().run(&["--changed-since=--output=x"]).exits(2).remarks("--output=x");
    for mode in ["--changed-since=HEAD", "--staged"] {
        Project::sample().run(&[mode]).exits(2).remarks("git rev-parse");
    }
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
    git(&project, "add src cuda/decay.cu cuda/types.h");
    assert_eq!(project.found(&["--staged"]), [LAUNCH]);
}
