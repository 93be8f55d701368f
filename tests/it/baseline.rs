//! Baselines.

use crate::support::{NOISY, NOTHING, Project, RACY, commit_all, git, repository};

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
    let cases = [
        ("{\"version\": 1, \"entries\": [", "damaged"),
        ("[]", "damaged"),
        ("{\"version\": 3}", "version 3"),
        ("{\n<<<<<<< ours\n", "conflict"),
    ];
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

#[test]
fn version_1_hides_what_it_hid_and_is_upgraded_whole() {
    let project = Project::sample();
    project.write("known.json", std::fs::read(repository().join("fixtures/baselines/version-1.json")).unwrap());
    let run = project.run(&READ).exits(0).prints("Findings: 0").remarks("3 findings hidden by the baseline");
    assert!(!run.stderr.contains("stale"));
    project.run(&[WRITE[0], WRITE[1], "src"]).exits(0).remarks("holds 3 in all");
    assert_eq!(project.found(&READ), NOTHING);
    assert_eq!(with_baseline(project).read("known.json"), with_baseline(Project::sample()).read("known.json"));
}

#[test]
fn writing_keeps_what_the_run_could_not_have_seen() {
    let survives = |change: &dyn Fn(&Project), args: &[&str]| {
        let project = with_baseline(Project::sample());
        let before = project.read("known.json");
        change(&project);
        project.run(&[&WRITE[..], args].concat()).remarks("wrote the baseline");
        assert_eq!(project.read("known.json"), before);
    };
    survives(&|project| project.write("cuda/decay.cu", "\0\0\x01\0"), &[]);
    survives(&|project| project.edit("cuda/decay.cu", "float rate)", "float rate"), &[]);
    survives(&|project| project.write("cuda/probe.cu", "__global__ void probe( {"), &[]);
    survives(&|project| project.write(".gitignore", "probe.cu"), &[]);
    survives(&|_| (), &["--exclude", "cuda"]);
    let sparse = |project: &Project| {
        commit_all(project, ".");
        git(project, "sparse-checkout set src");
    };
    survives(&sparse, &[]);
    let uninitialised = |project: &Project| {
        commit_all(project, "cuda");
        commit_all(project, ".");
        std::fs::remove_dir_all(project.path("cuda")).unwrap();
        std::fs::create_dir(project.path("cuda")).unwrap();
    };
    survives(&uninitialised, &[]);
    survives(&|project| std::fs::remove_file(project.path("cuda/decay.cu")).unwrap(), &[]);
    survives(&|project| project.edit("src/lib.rs", "\"decay\"", "&std::env::var(\"KERNEL\").unwrap()"), &[]);
}

#[test]
fn an_unreadable_file_does_not_keep_entries_whose_code_is_gone() {
    let project = with_baseline(Project::of(&[("a.cu", RACY), ("b.cu", NOISY)]));
    project.write("binary.cu", "\0\0\x01\0");
    project.write("a.cu", "");
    std::fs::remove_file(project.path("b.cu")).unwrap();
    project.run(&WRITE).remarks("holds 0 in all");
}

#[test]
fn projects_that_share_a_baseline_keep_their_own_entries() {
    let project = Project::of(&[("app/a.cu", RACY), ("tool/a.cu", NOISY)]);
    project.run(&[WRITE[0], WRITE[1], "app"]).exits(0);
    project.run(&[WRITE[0], WRITE[1], "tool"]).exits(0).remarks("holds 2 in all");
    assert_eq!(project.found(&[READ[0], READ[1], "app", "tool"]), NOTHING);
    project.write("tool/a.cu", RACY);
    assert_eq!(project.found(&[READ[0], READ[1], "app", "tool"]), ["atomic-add tool/a.cu:2"]);
}

#[test]
fn writers_at_the_same_time_lose_nothing() {
    let parts = ["a", "b", "c", "d", "e", "f"];
    let project = Project::of(&parts.map(|part| (format!("{part}/k.cu"), RACY)));
    project.write("Cargo.toml", "");
    std::thread::scope(|scope| {
        for part in parts {
            let project = &project;
            scope.spawn(move || project.run(&[WRITE[0], WRITE[1], part]).exits(0));
        }
    });
    assert_eq!(project.found(&READ), NOTHING);
}

#[test]
fn a_repeated_line_excuses_no_more() {
    let project = with_baseline(Project::of(&[("a.cu", RACY)]));
    let line = project.read("known.json").lines().nth(3).unwrap().to_owned();
    project.edit("known.json", &line, &format!("{line},\n{line}"));
    project.edit("a.cu", "1);\n", "1);\n    atomicAdd(sum, 1);\n");
    assert_eq!(project.found(&READ), ["atomic-add a.cu:3"]);
}

#[test]
fn another_kind_of_mismatch_is_new() {
    for (path, from, to) in [("src/lib.rs", "f64 = 0.99", "u32 = 1"), ("cuda/decay.cu", "float rate", "int rate")] {
        let project = with_baseline(Project::sample());
        project.edit(path, from, to);
        assert_eq!(project.found(&READ), ["launch-abi src/lib.rs:8"], "{to}");
    }
    let project = with_baseline(Project::sample());
    project.write("cuda/decay.cu", project.read("cuda/decay.cu").replace("rate", "Speed"));
    assert_eq!(project.found(&READ), NOTHING);
}

#[test]
fn another_wrong_count_is_new() {
    for params in ["count_t n, float rate, int a, int b)", "float rate)"] {
        let project = Project::mended_sample();
        project.edit("cuda/decay.cu", "float rate)", "float rate, int a)");
        let project = with_baseline(project);
        project.edit("cuda/decay.cu", "count_t n, float rate, int a)", params);
        assert_eq!(project.found(&READ), ["launch-abi src/lib.rs:8"], "{params}");
    }
}

#[test]
fn another_type_across_ffi_is_new() {
    let rust = "#[repr(C)] pub struct Cell { heat: i32 }\nextern \"C\" { fn warm(by: i32, cell: *mut Cell); }\n\
                pub fn go(cell: *mut Cell) { unsafe { warm(1, cell) } }";
    let c = "struct Cell { float heat; };\nextern \"C\" void warm(float by, Cell* cell) {}";
    for (name, finding) in [("by", "ffi-abi lib.rs:2"), ("heat", "struct-abi lib.rs:1")] {
        let project = with_baseline(Project::of(&[("lib.rs", rust), ("warm.cu", c)]));
        assert_eq!(project.found(&READ), NOTHING);
        project.edit("warm.cu", &format!("float {name}"), &format!("double {name}"));
        assert_eq!(project.found(&READ), [finding]);
    }
}

#[test]
fn a_finding_that_has_become_more_severe_is_new() {
    let project = with_baseline(Project::of(&[("a.cu", NOISY)]));
    for (level, expected) in [("low", &[][..]), ("blocker", &["device-printf a.cu:2"])] {
        project.write("foxaudit.toml", format!("[severity]\ndevice-printf = '{level}'"));
        assert_eq!(project.found(&READ), expected);
    }
}

#[test]
fn a_second_call_through_the_same_helper_is_new() {
    let host = |calls| {
        format!(
            "use cudarc::driver::*;
            fn wait(stream: &CudaStream) {{ stream.synchronize().unwrap(); }}
            fn record(stream: &CudaStream) {{
                stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
                {}
                stream.end_capture(FLAGS).unwrap();
            }}",
            "wait(stream);".repeat(calls)
        )
    };
    let project = with_baseline(Project::of(&[("a.rs", host(2))]));
    for (calls, status) in [(1, 0), (2, 0), (3, 1)] {
        project.write("a.rs", host(calls));
        project.run(&READ).exits(status);
    }
}

#[test]
fn entries_follow_a_file_that_git_saw_renamed() {
    let project = with_baseline(Project::of(&[("a.cu", RACY), ("Cargo.toml", "")]));
    commit_all(&project, ".");
    for names in ["a.cu b.cu", "b.cu c.cu"] {
        git(&project, &format!("mv {names}"));
        assert_eq!(project.found(&READ), NOTHING);
        commit_all(&project, ".");
        assert!(!project.run(&READ).exits(0).stderr.contains("stale"));
    }
    project.write("copy.cu", RACY);
    assert_eq!(project.found(&READ), ["atomic-add copy.cu:2"]);

    git(&project, "clone -q --no-local --depth 1 . shallow");
    assert_eq!(project.found(&["shallow", "--root", "shallow", "--baseline", "shallow/known.json"]), NOTHING);
}
