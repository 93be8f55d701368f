//! One rendering of each format, and hostile text in all of them.

use crate::support::{NOISY, Project, Run};
use serde_json::Value;

const FORMATS: [&str; 7] = ["auditor", "pretty", "concise", "json", "sarif", "github", "gitlab"];

#[test]
fn each_format_is_as_recorded() {
    let project = Project::sample();
    for format in FORMATS {
        let run = project.run(&["--format", format]).exits(1);
        insta::assert_snapshot!(format, if format == "sarif" { without_pages(run.value()) } else { run.stdout });
    }
    insta::assert_snapshot!("notes", project.run(&[]).stderr);
    insta::assert_snapshot!("map", project.run(&["map"]).exits(0).stdout);
    insta::assert_snapshot!("map_json", project.json(&["map"]).exits(0).stdout);
}

fn without_pages(mut sarif: Value) -> String {
    let driver = &mut sarif["runs"][0]["tool"]["driver"];
    driver["version"] = "[version]".into();
    for rule in driver["rules"].as_array_mut().unwrap() {
        assert!(rule["help"]["text"].as_str().unwrap().contains("## Why"));
        rule["help"] = "[the rule's page]".into();
    }
    serde_json::to_string_pretty(&sarif).unwrap()
}

#[test]
fn a_clean_audit_is_three_lines() {
    let run = Project::mended_sample().run(&["src", "cuda/decay.cu", "--select", "FX004,atomic-add"]).exits(0);
    let expected = "[gpu-contract-auditor] reviewed: src cuda/decay.cu\n\nFindings: 0\n\n\
                    Pearls considered, no violation: atomic-add, launch-abi\n";
    assert_eq!(run.stdout, expected);
    Project::sample().run(&["--select", "launch-abi"]).prints("\n\nPearls considered, no violation: none\n");
}

#[test]
fn the_status_is_the_same_in_every_format() {
    let project = Project::mended_sample();
    for format in FORMATS {
        project.run(&["--format", format]).exits(1);
        project.run(&["--format", format, "--fail-on", "blocker"]).exits(0);
        project.run(&["--format", format, "gone.cu"]).exits(2);
    }
}

#[test]
fn paths_are_from_the_working_directory_or_from_the_root() {
    let project = Project::sample();
    let from_src = |format| Run::of(project.foxaudit(&["lib.rs", "--format", format]).current_dir(project.path("src")));
    from_src("auditor").prints("— lib.rs:8\n").prints(" ../cuda/decay.cu:3 ");
    from_src("json").prints(r#""path": "../cuda/decay.cu""#);
    from_src("github").prints("file=src/lib.rs,line=8,");
    from_src("gitlab").prints(r#""path": "src/lib.rs""#);
    from_src("sarif").prints(r#""uri": "src/lib.rs""#);
}

#[test]
fn paths_for_ci_start_at_the_top_of_the_repository() {
    let files = crate::support::files_in(&crate::support::repository().join("fixtures/sample"));
    let project = Project::of(&files.iter().map(|(path, text)| (format!("gpu/{path}"), text)).collect::<Vec<_>>());
    crate::support::git(&project, "init -q");
    for (format, place) in
        [("github", "file=gpu/src/lib.rs,"), ("gitlab", "\"gpu/src/lib.rs\""), ("sarif", "\"gpu/src/lib.rs\"")]
    {
        project.run(&["gpu", "--format", format]).prints(place).prints(" gpu/cuda/decay.cu:3 ");
    }
}

#[test]
fn sarif_keeps_to_what_github_takes() {
    let first = |project: &Project| project.run(&["--format", "sarif"]).value()["runs"][0]["results"][0].clone();
    let ban = "[[ban]]\npattern = 'seed'\nwhat = 'Use `{0}`.'";
    let project = Project::of(&[("a.cu", "void f() { seed(); }"), ("foxaudit.toml", ban)]);
    let before = first(&project);
    assert!(before["message"]["text"].as_str().unwrap().contains("`{{0}}`"));
    project.write("a.cu", "\n\tvoid f( ) { seed( ); }");
    let hash = |result: &Value| result["partialFingerprints"]["primaryLocationLineHash"].as_str().unwrap().to_owned();
    assert_eq!(hash(&first(&project)), hash(&before));

    let project = Project::of(&[("bump.cuh", "#define BUMP(p) atomicAdd(p, 1)")]);
    for index in 0..1010 {
        project.write(
            format!("{index}.cu"),
            format!("#include \"bump.cuh\"\n__global__ void k{index}(int* p) {{ BUMP(p); }}"),
        );
    }
    assert!(first(&project)["relatedLocations"].as_array().unwrap().len() < 1000);
}

#[test]
fn columns_count_characters() {
    let project = Project::of(&[("a.cu", "__global__ void k() { /* é🦊 */\tprintf(\"x\"); }")]);
    project.run(&["--format", "concise"]).prints("a.cu:1:32: warning: ");
}

#[test]
fn colour_is_for_terminals_unless_asked_for() {
    let project = Project::sample();
    for format in ["auditor", "pretty", "concise"] {
        let is_coloured = |when: &str, variables: &[(&str, &str)]| {
            let mut command = project.foxaudit(&["--format", format, "--color", when]);
            Run::of(command.envs(variables.iter().copied())).stdout.contains('\x1b')
        };
        assert!(!is_coloured("auto", &[]));
        assert!(is_coloured("always", &[("NO_COLOR", "1")]));
        assert!(is_coloured("auto", &[("CLICOLOR_FORCE", "1")]));
        assert!(!is_coloured("auto", &[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
        assert!(!is_coloured("never", &[("CLICOLOR_FORCE", "1")]));
    }
}

#[test]
fn equal_findings_have_different_fingerprints() {
    let project = Project::of(&[("a.cu", NOISY.replace(";\n", ";\n    printf(\"%d\", n);\n"))]);
    let issues = project.run(&["--format", "gitlab"]).value();
    assert!(issues[1]["fingerprint"].is_string());
    assert_ne!(issues[0]["fingerprint"], issues[1]["fingerprint"]);
}

/// Windows allows none of these characters in a name.
#[cfg(unix)]
#[test]
fn hostile_paths_and_source_stay_text() {
    const NAME: &str = "::error a%0A,b\"\n::stop-commands::\x1b[2J\u{9b}\u{202e}.cu";
    let source = "__global__ void k() {\n    // foxaudit: allow(%0A::x\"\x1b[31m\u{9b}\u{202e}): why\n}\n";
    let project = Project::of(&[(NAME, source)]);
    let audit = |format| project.run(&["--format", format, "--fail-on", "low", NAME]).exits(1);
    for run in FORMATS.map(audit).into_iter().chain([project.run(&["map"]), project.run(&[&format!("no{NAME}")])]) {
        let output = run.stdout + &run.stderr;
        assert!(!output.contains(['\x1b', '\u{9b}', '\u{202e}']), "{output}");
        let commands = output.lines().filter(|line| line.trim_start().starts_with("::"));
        assert!(commands.into_iter().all(|line| line.starts_with("::notice file=")), "{output}");
    }
    assert_eq!(audit("concise").stdout.lines().count(), 1);
    assert_eq!(audit("json").findings()[0]["path"], NAME);
    assert_eq!(audit("gitlab").value()[0]["location"]["path"], NAME);
    audit("sarif").prints("%3A%3Aerror%20a%250A%2Cb%22%0A%3A%3Astop-commands%3A%3A%1B%5B2J%C2%9B%E2%80%AE.cu");
    let annotation = audit("github").prints("file=%3A%3Aerror a%250A%2Cb\"%0A%3A%3Astop-commands%3A%3A").stdout;
    assert_eq!(annotation.lines().count(), 1);
}
