//! The commands other than the audit, and the flags that steer output.

use crate::support::{NOISY, Project, Run};
use serde_json::json;

#[test]
fn explain_takes_a_code_a_name_or_a_memory_file() {
    let project = Project::sample();
    for word in ["FX001", "fx001", "atomic-add", "feedback_no_atomicadd.md", "feedback_no_atomicadd"] {
        project.run(&["explain", word]).exits(0).prints("# FX001 atomic-add");
    }
    assert_eq!(project.run(&["explain", "guard"]).exits(0).stdout.lines().count(), 6);
    project.run(&["explain", "atomic-ad"]).exits(2).remarks("did you mean `atomic-add`?");
}

#[test]
fn the_teams_own_pages_come_first_and_missing_ones_are_stale() {
    let project = Project::mended_sample();
    project.write("memory/feedback_no_atomicadd.md", "Ours.\n");
    project.write("memory/pearl_our_lesson.md", "Learnt.\n");
    let explain = |word| project.run(&["explain", word, "--memory-dir", "memory"]).exits(0);
    assert_eq!(explain("FX001").stdout, "Ours.\n");
    assert_eq!(explain("pearl_our_lesson.md").stdout, "Learnt.\n");
    explain("nvrtc").prints("# FX003");
    let run = project.run(&["src", "--memory-dir", "memory"]).exits(0).remarks("stale citation: feedback_no_nvrtc.md");
    assert!(!run.stderr.contains("atomicadd") && !run.stderr.contains("device_printf"));
}

#[test]
fn init_writes_a_valid_file_once() {
    let project = Project::of(&[("a.cu", NOISY)]);
    project.run(&["init"]).exits(0);
    assert_eq!(project.found(&[]), ["device-printf a.cu:2"]);

    let template = project.read("foxaudit.toml");
    let is_setting = |line: &&str| line.contains(" = ") || line.starts_with('[');
    let uncommented: Vec<_> = template.lines().map(|line| line.trim_start_matches("# ")).filter(is_setting).collect();
    project.write("foxaudit.toml", uncommented.join("\n"));
    project.run(&["--write-baseline", "foxaudit-baseline.json"]).exits(0);
    project.run(&[]).exits(0);

    project.run(&["init"]).exits(2).remarks("foxaudit.toml: already exists");
    assert_eq!(project.read("foxaudit.toml"), uncommented.join("\n"));
}

#[test]
fn help_completions_and_bad_usage() {
    let project = Project::sample();
    project.run(&["--help"]).exits(0).prints("Examples:");
    project.run(&["--version"]).exits(0).prints(env!("CARGO_PKG_VERSION"));
    for shell in ["bash", "zsh", "fish", "powershell"] {
        project.run(&["completions", shell]).exits(0).prints("write-baseline");
    }
    project.run(&["--select", "lanch-abi"]).exits(2).remarks("did you mean `launch-abi`?");
    project.run(&["--format", "json", "map"]).exits(2).remarks("put the command first");
    project.run(&["--root", ".", "map"]).exits(0);
    for args in [["--format", "xml"], ["--jobs", "0"], ["--exclude", "[a"], ["--root", "gone"], ["--config", "gone"]] {
        project.run(&args).exits(2).remarks(args[1]);
    }
}

#[test]
fn every_flag_and_command_is_in_the_docs() {
    let page = std::fs::read_to_string(crate::support::repository().join("docs/cli.md")).unwrap();
    let help = Project::sample().run(&["-h"]).stdout;
    for flag in help.split([' ', ',', '\n']).filter(|word| word.starts_with("--")) {
        assert!(page.contains(flag), "docs/cli.md lacks {flag}");
    }
}

#[test]
fn output_goes_to_a_file_and_quiet_drops_notes() {
    let project = Project::sample();
    let run = project.run(&["--output", "report.txt", "--quiet"]).exits(1);
    assert_eq!((&*run.stdout, &*run.stderr), ("", ""));
    assert_eq!(project.read("report.txt"), project.run(&[]).stdout);
    project.run(&["--output", "gone/report.txt"]).exits(2).remarks("gone/report.txt: cannot be written");
    project.run(&["--quiet", "gone.cu"]).exits(2).remarks("gone.cu");
}

#[test]
fn stdin_stands_in_for_a_file() {
    let project = Project::mended_sample();
    let audit = |path, text: String| {
        Run::of(project.foxaudit(&["--stdin-filename", path, "--format", "json"]).write_stdin(text)).places()
    };
    let doubled = project.read("cuda/decay.cu").replace("float rate", "double rate");
    assert_eq!(audit("cuda/decay.cu", doubled), ["launch-abi src/lib.rs:8"]);
    assert_eq!(audit("not/saved/yet.cu", NOISY.to_owned()), ["device-printf not/saved/yet.cu:2"]);
    assert!(audit("cuda/probe.cu", String::new()).is_empty());
    assert!(audit("notes.md", NOISY.to_owned()).is_empty());
}

fn hook(project: &Project, file: &str) -> Run {
    let event =
        json!({ "cwd": project.path(""), "tool_name": "Edit", "tool_input": { "file_path": project.path(file) } });
    let run = Run::of(project.foxaudit(&["hook"]).current_dir(project.path("..")).write_stdin(event.to_string()));
    assert_eq!(run.stdout, "");
    run
}

#[test]
fn the_hook_speaks_only_of_findings() {
    let project = Project::sample();
    hook(&project, "cuda/decay.cu").exits(2).remarks("reviewed: cuda/decay.cu\n").remarks("launch-abi — src/lib.rs:8");
    project.edit("src/lib.rs", "f64", "f32");
    for file in ["cuda/decay.cu", "gone.cu", "Cargo.toml"] {
        assert_eq!(hook(&project, file).exits(0).stderr, "");
    }
    assert_eq!(Run::of(project.foxaudit(&["hook"]).write_stdin("{}")).exits(0).stderr, "");
}

#[test]
fn the_hook_tells_of_a_file_that_it_could_not_parse_whole() {
    let project = Project::mended_sample();
    project.edit("cuda/decay.cu", "float rate)", "float rate");
    hook(&project, "cuda/decay.cu").exits(2).remarks("cuda/decay.cu: only partly parsed");
}

#[test]
fn the_hook_tells_of_a_source_that_is_binary() {
    let project = Project::mended_sample();
    project.write("cuda/decay.cu", b"\x7fELF\x02\x01\x01\0\0\0\x03\x3e\x01\x40\x38");
    hook(&project, "cuda/decay.cu").exits(2).remarks("cuda/decay.cu: could not be audited");
}

#[test]
fn the_hooks_event_may_have_a_byte_order_mark() {
    let event = format!("\u{feff}{}", json!({ "tool_input": { "file_path": "cuda/decay.cu" } }));
    Run::of(Project::sample().foxaudit(&["hook"]).write_stdin(event)).exits(2).remarks("launch-abi");
}

#[test]
fn the_hooks_own_failures_are_status_1() {
    let project = Project::mended_sample();
    Run::of(project.foxaudit(&["hook"]).write_stdin("not json")).exits(1).remarks("JSON");
    project.run(&["hook", "--no-such-flag"]).exits(1);
    project.write("foxaudit.toml", "selct = []");
    hook(&project, "cuda/probe.cu").exits(1).remarks("foxaudit.toml:1");
}

#[test]
fn the_hook_keeps_it_short() {
    let project = Project::of(&[("a.cu", format!("__global__ void k() {{\n{}}}", "printf(\"x\");\n".repeat(500)))]);
    let run = hook(&project, "a.cu").exits(2).remarks("Findings: 500").remarks(" more; ").remarks("Pearls considered");
    assert!(run.stderr.len() < 10_000);
}

#[test]
fn a_watched_glob_is_mended_with_its_folder_only_if_that_holds_sources() {
    for (glob, fix) in [("cuda/*.cu", "Print `cargo:rerun-if-changed=cuda`"), ("gone/*.cu", "`gone` has none")] {
        let project = Project::of(&[("Cargo.toml", "[package]\nname = 'a'"), ("cuda/a.cu", NOISY)]);
        project.write("build.rs", format!("fn main() {{ println!(\"cargo:rerun-if-changed={glob}\"); }}"));
        project.run(&["--select", "source-rerun"]).exits(1).prints(fix);
    }
}

#[test]
fn a_captured_branch_in_a_callee_is_low_unless_its_state_changes_between_replays() {
    let host = |setter: &str| {
        format!(
            "use cudarc::driver::*;
            struct Net {{ stream: CudaStream, kernel: CudaFunction, graph: CudaGraph, deep: bool }}
            impl Net {{
                fn step(&self) {{ if self.deep {{ self.stream.launch_builder(&self.kernel).launch(CFG); }} }}
                fn record(&mut self) {{ self.stream.begin_capture(MODE); self.step(); self.graph = self.stream.end_capture(FLAGS); }}
                {setter}
            }}"
        )
    };
    let is_low = |setter| {
        let findings = Project::of(&[("a.rs", host(setter))]).json(&["--select", "capture-branch"]).findings();
        findings.iter().map(|finding| finding["severity"] == "LOW").collect::<Vec<_>>()
    };
    let (setter, between) = (
        "fn deepen(&mut self) { self.deep = true; }",
        "fn run(&mut self) { loop { self.graph.launch(); self.deep = !self.deep; } }",
    );
    assert_eq!(["", setter, between].map(is_low), [[true], [true], [false]]);
}
