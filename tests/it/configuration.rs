//! `foxaudit.toml` and rule selection.

use crate::support::{NOISY, NOTHING, Project, RACY};

const PRINTF: &str = "device-printf b.cu:2";
const ATOMIC: &str = "atomic-add a.cu:2";

fn configured(settings: &str) -> Project {
    Project::of(&[("a.cu", RACY), ("b.cu", NOISY), ("foxaudit.toml", settings)])
}

#[test]
fn selection() {
    let cases: [(&str, &[&str], &[&str]); 10] = [
        ("", &[], &[ATOMIC, PRINTF]),
        ("", &["--select", "guard"], &[PRINTF]),
        ("", &["--ignore", "FX001"], &[PRINTF]),
        ("", &["--select", "defects", "--extend-select", "atomic-add"], &[ATOMIC]),
        ("select = ['defects']", &[], &[]),
        ("select = []\nextend-select = ['guard']", &[], &[PRINTF]),
        ("select = ['guard']", &["--select", "contract"], &[ATOMIC]),
        ("ignore = ['guard']", &["--extend-select", "guard"], &[ATOMIC, PRINTF]),
        ("select = ['device-printf']\nignore = ['guard']", &[], &[PRINTF]),
        ("select = ['guard']\nignore = ['device-printf']", &[], &[]),
    ];
    for (settings, args, expected) in cases {
        assert_eq!(configured(settings).found(args), expected, "{settings} {args:?}");
    }
}

#[test]
fn severity_and_fail_on() {
    let project = configured("[severity]\natomic-add = 'low'\ncontract = 'blocker'\nguard = 'LOW'");
    project.run(&[]).exits(0).prints("[LOW] atomic-add").prints("[LOW] device-printf");
    project.run(&["--fail-on", "low"]).exits(1);
    configured("fail-on = 'never'").run(&[]).exits(0);
    configured("fail-on = 'never'").run(&["--fail-on", "blocker"]).exits(1);
}

#[test]
fn globs_match_names_folders_and_whole_paths() {
    let all = ["old/x.cu", "src/old/y.cu", "src/z.gen.cu"];
    let cases: [(&str, &[&str]); 6] = [
        ("old", &["src/z.gen.cu"]),
        ("old/", &["src/z.gen.cu"]),
        ("./old", &all[1..]),
        ("old/**", &all[1..]),
        ("*.gen.cu", &all[..2]),
        ("src/*", &all[..1]),
    ];
    for (glob, left) in cases {
        let project = Project::of(&all.map(|path| (path, NOISY)));
        let expected: Vec<_> = left.iter().map(|path| format!("device-printf {path}:2")).collect();
        assert_eq!(project.found(&["--exclude", glob]), expected, "--exclude {glob}");
        for settings in [format!("exclude = ['{glob}']"), format!("[per-path-ignores]\n'{glob}' = ['guard']")] {
            project.write("foxaudit.toml", &settings);
            assert_eq!(project.found(&[]), expected, "{settings}");
        }
    }
}

#[test]
fn the_nearest_file_governs_alone() {
    let project = configured("ignore = ['atomic-add']");
    project.write("sub/foxaudit.toml", "ignore = ['guard']\nexclude = ['./skip.cu']");
    for (path, text) in [("sub/a.cu", RACY), ("sub/b.cu", NOISY), ("sub/skip.cu", RACY)] {
        project.write(path, text);
    }
    assert_eq!(project.found(&[]), ["atomic-add sub/a.cu:2", PRINTF]);
    project.write("other.toml", "select = ['guard']");
    assert_eq!(project.found(&["--config", "other.toml"]), [PRINTF, "device-printf sub/b.cu:2"]);
}

#[test]
fn a_file_may_start_from_another() {
    let call = "void multiply() {\n    cublasSgemm(handle);\n}\n";
    let outer = "ignore = ['guard']\nexclude = ['gpu/old']\nfail-on = 'never'\n[severity]\ncontract = 'high'\n\
                 [[ban]]\npattern = 'cublas*'\npaths = ['gpu/hot']";
    let files =
        [("gpu/a.cu", RACY), ("gpu/b.cu", NOISY), ("gpu/old/a.cu", RACY), ("gpu/hot/c.cu", call), ("gpu/c.cu", call)];
    let project = Project::of(&files);
    project.write("foxaudit.toml", outer);
    let inherited = ["atomic-add gpu/a.cu:2", "banned-api gpu/hot/c.cu:2"];
    crate::support::Run::of(project.foxaudit(&["init"]).current_dir(project.path("gpu"))).exits(0);
    assert_eq!(project.json(&[]).exits(0).places(), inherited);

    project.write(
        "gpu/foxaudit.toml",
        "root = true\nextend = '../foxaudit.toml'\nfail-on = 'high'\nextend-select = ['FX101']",
    );
    assert_eq!(project.json(&["gpu"]).exits(1).places(), [inherited[0], "device-printf gpu/b.cu:2", inherited[1]]);
    project.write("foxaudit.toml", "\nextend = 'gpu/foxaudit.toml'");
    project.run(&["gpu"]).exits(2).remarks("foxaudit.toml:2:10: `extend` names gpu/foxaudit.toml, which leads back");
    configured("extend = 'gone.toml'").run(&[]).exits(2).remarks("foxaudit.toml:1:10: `extend` names gone.toml");
}

#[test]
fn a_setting_that_matches_nothing_is_a_finding() {
    let cases = [
        ("exclude = ['kernles/old']", "kernels/old"),
        ("exclude = ['old/a.cu']", "kernels/old/a.cu"),
        ("exclude = ['kernels\\old']", "kernels/old"),
        ("per-path-ignores = { 'kernel/**' = ['guard'] }", "kernels/**"),
        ("ban = [{ pattern = 'absent', paths = ['Kernels'] }]", "kernels"),
        ("include-dirs = ['kernels/odl']", "kernels/old"),
        ("memory-dir = 'kernel'", "kernels"),
        ("canary-kernels = ['nosy']", "noisy"),
        ("defines = ['TILE_SIZ=4']", "TILE_SIZE=4"),
        ("mapped-types = ['MapedBuffer']", "MappedBuffer"),
        ("api.lookup = [{ call = '.kernal', name = 0 }]", ".kernel"),
    ];
    for (setting, meant) in cases {
        let project = Project::of(&[("kernels/old/a.cu", "// TILE_SIZE MappedBuffer kernel"), ("b.cu", NOISY)]);
        project.write("foxaudit.toml", format!("select = ['defects']\n{setting}"));
        let run = project.json(&[]).prints(&format!("Write `{meant}` for"));
        assert_eq!(run.places(), ["bad-suppression foxaudit.toml:2"]);
        assert_eq!(project.found(&["b.cu"]), NOTHING);
        project.edit("foxaudit.toml", run.findings()[0]["what"].as_str().unwrap().split('`').nth(1).unwrap(), meant);
        assert_eq!(project.found(&[]), NOTHING, "{setting}");
    }
}

#[test]
fn a_hidden_finding_or_a_missing_input_is_no_pass() {
    let passes = |path: &str, text: &str| {
        let project = Project::of(&[("gpu/a.cu", NOISY), ("b.cu", "")]);
        project.write(path, text);
        project.run(&[]).stdout.lines().last().unwrap().contains("device-printf")
    };
    assert!(passes("gpu/a.cu", ""));
    assert!(!passes("gpu/foxaudit.toml", "ignore = ['guard']"));
    assert!(!passes("foxaudit.toml", "per-path-ignores = { gpu = ['all'] }"));
    assert!(!passes("gpu/a.cu", &NOISY.replace(";", "; // cuda-ok: why")));
    assert!(!passes("gpu/a.cu", "\0\0\x01\0"));

    let project = Project::sample();
    std::fs::remove_dir_all(project.path("cuda")).unwrap();
    project.run(&["--select", "launch-abi"]).prints("no violation: none");
}

#[test]
fn errors_point_at_the_line_and_suggest_the_near_miss() {
    let cases = [
        ("root = true\nselct = []", "foxaudit.toml:2:1: unknown key `selct`; did you mean `select`?"),
        ("fail_on = 'low'", "foxaudit.toml:1:1: unknown key `fail_on`; did you mean `fail-on`?"),
        (
            "ignore = [\n'nvrtc',\n'atomic-ad']",
            "foxaudit.toml:3:1: unknown rule `atomic-ad`; did you mean `atomic-add`?",
        ),
        ("[severity]\nnvrct = 'low'", "foxaudit.toml:2:1: unknown rule `nvrct`; did you mean `nvrtc`?"),
        ("fail-on = 'высокий'", "foxaudit.toml:1:11: unknown value `высокий`, expected one of `low`"),
        ("[severity]\nnvrtc = 'hihg'", "foxaudit.toml:2:9: unknown value `hihg`; did you mean `high`?"),
        ("[per-path-ignores]\n'a' = ['gaurd']", "foxaudit.toml:2:8: unknown rule `gaurd`; did you mean `guard`?"),
        ("[[ban]]\npatern = 'x'", "foxaudit.toml:2:1: unknown key `patern`; did you mean `pattern`?"),
        ("exclude = ['[a']", "foxaudit.toml:1:12: error parsing glob"),
        ("\nselect = 'guard'", "foxaudit.toml:2:10: invalid type"),
        ("\n\nselect = [", "foxaudit.toml:3:"),
    ];
    for (settings, message) in cases {
        configured(settings).run(&[]).exits(2).remarks(message);
    }
}

#[test]
fn a_broken_file_spoils_only_what_it_governs() {
    let project = configured("root = true");
    project.write("sub/foxaudit.toml", "selct = ['defects']");
    project.write("sub/c.cu", NOISY);
    let run = project.json(&[]).exits(2).remarks("error: sub/foxaudit.toml:1");
    assert_eq!(run.places(), [ATOMIC, PRINTF, "device-printf sub/c.cu:2"]);
    project.run(&["b.cu"]).exits(1).remarks("note: sub/foxaudit.toml:1");
}

#[test]
fn options_reach_the_analysis() {
    let guarded = |name| format!("__global__ void k() {{\n#if {name}\n    printf(\"x\");\n#endif\n}}\n");
    let project = Project::of(&[("a.cu", guarded("defined(TRACE)")), ("b.cu", guarded("LEVEL > 1"))]);
    assert_eq!(project.found(&[]).len(), 2);
    for defines in ["['LEVEL=1']", "{ LEVEL = 1 }"] {
        project.write("foxaudit.toml", format!("debug-macros = ['TRACE']\ndefines = {defines}"));
        assert_eq!(project.found(&[]), NOTHING);
    }
}

#[test]
fn include_dirs_choose_among_headers() {
    let project = Project::mended_sample();
    std::fs::remove_file(project.path("cuda/types.h")).unwrap();
    project.write("a/types.h", "typedef unsigned count_t;");
    project.write("b/types.h", "typedef double count_t;");
    for (folder, expected) in [("a", &[][..]), ("b", &["launch-abi src/lib.rs:8"])] {
        project.write("foxaudit.toml", format!("root = true\nselect = ['FX004']\ninclude-dirs = ['{folder}']"));
        assert_eq!(project.found(&[]), expected);
    }
}

#[test]
fn a_ban_is_a_rule_of_ones_own() {
    let call = "void multiply() {\n    cublasSgemm(handle);\n}\n";
    let ban = "[[ban]]\npattern = 'cublasSgemm*'\npaths = ['hot']\nseverity = 'blocker'\nwhat = 'Slow.'\n\
               fix = 'Use cublasLt.'\nmemory = 'pearl_lt.md'";
    let project = Project::of(&[("sub/hot/a.cu", call), ("sub/cold/a.cu", call), ("sub/foxaudit.toml", ban)]);
    let run = project.run(&[]).exits(1).prints("Findings: 1\n1. [BLOCKER] banned-api — sub/hot/a.cu:2");
    run.prints("Slow.").prints("Memory: pearl_lt.md\n   Fix: Use cublasLt.");
}

fn examples() -> Vec<String> {
    crate::support::snippets("docs/configuration.md", "toml")
}

#[test]
fn every_example_in_the_docs_is_valid() {
    for example in examples() {
        configured(&example).run(&["map"]).exits(0);
    }
}

#[test]
fn the_wrappers_in_the_docs_are_understood() {
    const HOST: &str = r#"use vendor::{Gpu, cudarc::driver::CudaSlice};
pub fn step(gpu: &Gpu, level: &mut CudaSlice<f32>, blocks: u32, n: u32, rate: f64) {
    let kernel = gpu.kernel("decay");
    gpu.fire(&kernel, blocks, 256, (level, n, rate));
}
pub fn typo(gpu: &Gpu, level: &mut CudaSlice<f32>) {
    gpu.fire(&gpu.kernel("prove").unwrap(), 1, 1, (level,));
}
pub fn fill(gpu: &Gpu, level: &mut CudaSlice<f32>) {
    let host = vec![1.0f32; 64];
    gpu.upload(&host, level);
}
pub fn graph(gpu: &Gpu, level: &mut CudaSlice<f32>, is_verbose: bool) {
    gpu.record(|| {
        if is_verbose {
            gpu.fire(&gpu.kernel("probe"), 1, 2048, (level,));
        }
    });
}
"#;
    let project = Project::sample();
    project.write("src/lib.rs", HOST);
    let args = ["src", "--select", "launch-abi,unknown-kernel,unmapped-copy,capture-branch,launch-config"];
    assert_eq!(project.found(&args), NOTHING);
    project.write("shared/api.toml", examples().iter().find(|example| example.contains("[[api.")).unwrap());
    project.write("foxaudit.toml", "extend = 'shared/api.toml'\napi.buffer-types = ['CudaSlice']");
    let expected = [
        ("launch-abi", 4),
        ("unknown-kernel", 7),
        ("unmapped-copy", 11),
        ("capture-branch", 15),
        ("launch-config", 16),
    ];
    let mut found = project.found(&args);
    found.sort_by_key(|place| place.rsplit(':').next().unwrap().parse::<u32>().unwrap());
    assert_eq!(found, expected.map(|(rule, line)| format!("{rule} src/lib.rs:{line}")));
}
