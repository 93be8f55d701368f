//! The files that foxaudit writes, and those that it must not.

use crate::support::{NOISY, Project};

#[test]
fn a_report_never_replaces_an_input() {
    let project = Project::sample();
    project.run(&["--write-baseline", "other.json"]).exits(0);
    project.edit("foxaudit.toml", "root = true", "root = true\nbaseline = 'damaged.json'");
    project.write("damaged.json", "<<<<<<< ours");
    project.write(".gitignore", "target");
    for path in
        ["cuda/decay.cu", "cuda/types.h", "foxaudit.toml", "Cargo.toml", ".gitignore", "other.json", "damaged.json"]
    {
        let before = project.read(path);
        for command in [&[][..], &["map"]] {
            project.run(&[command, &["--output", path]].concat()).exits(2).remarks("--output will not write");
            assert_eq!(project.read(path), before);
        }
    }
    project.write("own.toml", "");
    project.run(&["--config", "own.toml", "--output", "own.toml"]).exits(2).remarks("a configuration file");
    project.run(&["--write-baseline", "new.json", "--output", "./new.json"]).exits(2).remarks("a baseline");
    assert!(!project.path("new.json").exists());
}

#[test]
fn a_baseline_never_replaces_an_input_that_is_empty() {
    let project = Project::of(&[("a.cu", NOISY), ("b.cu", ""), ("foxaudit.toml", "")]);
    for path in ["b.cu", "foxaudit.toml"] {
        project.run(&["--write-baseline", path]).exits(2).remarks("--write-baseline will not write");
        assert_eq!(project.read(path), "");
    }
}

#[test]
fn a_report_replaces_an_earlier_report() {
    let project = Project::of(&[("a.cu", NOISY)]);
    for format in ["json", "sarif", "json"] {
        project.run(&["--format", format, "--output", "report.json"]).exits(1);
        assert_eq!(project.read("report.json"), project.run(&["--format", format]).stdout);
    }
}

#[cfg(unix)]
#[test]
fn links_and_modes_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let project = Project::of(&[("a.cu", NOISY)]);
    for (flag, link, target) in [("--output", "report", "report.txt"), ("--write-baseline", "known", "known.json")] {
        symlink(target, project.path(link)).unwrap();
        project.run(&[flag, link]);
        std::fs::set_permissions(project.path(target), PermissionsExt::from_mode(0o660)).unwrap();
        project.run(&[flag, link]);
        assert!(project.path(link).is_symlink() && project.read(target).contains("device-printf"));
        assert_eq!(project.path(target).metadata().unwrap().permissions().mode() & 0o777, 0o660);
    }
    symlink("a.cu", project.path("disguised")).unwrap();
    project.run(&["--output", "disguised"]).exits(2).remarks("a source file");
    project.run(&["--output", "/dev/stdout"]).exits(1).prints("Findings: 1");
}

#[cfg(unix)]
#[test]
fn a_report_that_does_not_fit_leaves_the_old_one() {
    let project = Project::of(&[("a.cu", NOISY), ("report", "old")]);
    let mut command = project.process("sh");
    let script = "trap '' XFSZ; ulimit -f 1; exec \"$0\" --format sarif --output report";
    command.args(["-c", script, env!("CARGO_BIN_EXE_foxaudit")]);
    crate::support::Run::of(&mut assert_cmd::Command::from_std(command)).exits(2).remarks("cannot be written");
    assert_eq!(project.read("report"), "old");
    assert_eq!(std::fs::read_dir(project.path("")).unwrap().count(), 2);
}
