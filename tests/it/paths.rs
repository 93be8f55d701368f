//! Roots, discovery, and paths as filters.

use crate::support::{NOISY, NOTHING, Project};

const LAUNCH: &str = "launch-abi src/lib.rs:8";

#[test]
fn a_path_filters_the_report_and_not_the_analysis() {
    let project = Project::sample();
    for path in ["src", "src/lib.rs", "cuda/decay.cu", "./cuda/../cuda/decay.cu"] {
        assert_eq!(project.found(&[path]), [LAUNCH]);
    }
    assert_eq!(project.found(&["src/lib.rs", "cuda/decay.cu", "src"]), [LAUNCH]);
    assert_eq!(project.found(&[project.path("src").to_str().unwrap()]), [LAUNCH]);
}

#[test]
fn the_root_is_the_first_marker_that_applies() {
    let project = Project::sample();
    let sees_launch = |args: &[&str]| project.found(&[args, &["cuda/decay.cu"]].concat()) == [LAUNCH];
    assert!(!sees_launch(&["--root", "cuda"]));

    project.write("cuda/.git", "");
    assert!(sees_launch(&[]), "`root = true` comes before git");
    project.edit("foxaudit.toml", "root = true", "");
    assert!(!sees_launch(&[]), "git comes before Cargo");
    std::fs::remove_file(project.path("cuda/.git")).unwrap();
    project.write("cuda/Cargo.toml", "[package]\nname = 'inner'");
    assert!(sees_launch(&[]), "the outermost manifest counts");
    for manifest in ["Cargo.toml", "cuda/Cargo.toml"] {
        std::fs::remove_file(project.path(manifest)).unwrap();
    }
    assert!(!sees_launch(&[]), "with no marker, the file's own folder is the root");
}

#[test]
fn paths_may_lie_in_different_projects() {
    let project = Project::of(&[("one/a.cu", NOISY), ("two/b.cu", NOISY)]);
    project.run(&["two", "one/a.cu"]).exits(1).prints("reviewed: two one/a.cu\n\nFindings: 2\n");
    project.run(&["two", "--root", "one"]).exits(2).remarks("two: lies outside the root");
}

#[test]
fn ignored_files_are_read_only_on_request() {
    let project = Project::of(&[("out/a.cu", NOISY), ("b.cu", ""), (".gitignore", "out\n")]);
    assert_eq!(project.found(&[]), NOTHING);
    for args in [&["--no-ignore"][..], &["out"], &["out/a.cu", "--root", "."]] {
        assert_eq!(project.found(args), ["device-printf out/a.cu:2"]);
    }
}

#[test]
fn the_innermost_ignore_file_has_the_last_word() {
    let project = Project::of(&["a/x.gen.cu", "a/keep.gen.cu", "b/keep.gen.cu", "b/y.cu"].map(|path| (path, NOISY)));
    project.write(".git/info/exclude", "y.cu");
    project.write(".gitignore", "\u{feff}*.gen.cu\r\n");
    project.write("a/.gitignore", "!keep.*");
    for args in [&[][..], &["a", "--root", "a"]] {
        assert_eq!(project.found(args), ["device-printf a/keep.gen.cu:2"]);
    }
}

#[test]
fn tests_hidden_folders_and_a_module_called_target_are_audited() {
    let paths = [".kernels/a.cu", "benches/a.cu", "src/target/a.cu", "tests/a.cu"];
    let project = Project::of(&paths.map(|path| (path, NOISY)));
    project.write("src/target/mod.rs", "");
    assert_eq!(project.found(&[]), paths.map(|path| format!("device-printf {path}:2")));
}

#[test]
fn other_and_excluded_files_are_passed_over() {
    let project = Project::of(&[("README.md", NOISY), ("old/a.cu", NOISY), ("b.cu", "")]);
    project.write("foxaudit.toml", "exclude = ['old']");
    project.run(&["README.md", "old/a.cu", "b.cu"]).exits(0).prints("reviewed: b.cu\n");
    project.run(&["README.md"]).exits(0).prints("Findings: 0");
}

#[test]
fn a_missing_path_does_not_hide_the_others() {
    let run = Project::sample().json(&["gone.cu", "src"]).exits(2).remarks("gone.cu: no such file");
    assert_eq!(run.places(), [LAUNCH]);
}

#[test]
fn a_build_script_is_what_its_manifest_says() {
    let script = "fn main() {\n    let arch = std::env::var(\"ARCH\").unwrap();\n    compile(&arch);\n}\n";
    let project = Project::of(&[("build.rs", script), ("tools/make.rs", script), ("src/build.rs", script)]);
    let cases: [(Option<&str>, &[&str]); 5] = [
        (None, &["env-rerun build.rs:2"]),
        (Some("[package]\nname = 'a'"), &["env-rerun build.rs:2"]),
        (Some("[package]\nname = 'a'\n[dependencies"), &["env-rerun build.rs:2"]),
        (Some("[package]\nname = 'a'\nbuild = './tools/make.rs'"), &["env-rerun tools/make.rs:2"]),
        (Some("[package]\nname = 'a'\nbuild = false"), &[]),
    ];
    for (manifest, expected) in cases {
        manifest.into_iter().for_each(|text| project.write("Cargo.toml", text));
        assert_eq!(project.found(&["--select", "env-rerun"]), expected, "{manifest:?}");
    }
}
