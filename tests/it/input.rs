//! Files as people save them, and files that nobody should.

use crate::support::{NOISY, Project, files_in, repository};
use std::process::Stdio;

fn utf_16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

fn saved_variously(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let marked = format!("\u{feff}{text}");
    let comment = if text.starts_with(['#', '[']) && !text.contains("#include") { "#" } else { "//" };
    vec![
        ("CRLF", text.replace('\n', "\r\n").into()),
        ("CR", text.replace('\n', "\r").into()),
        ("CRLF twice", text.replace('\n', "\r\r\n").into()),
        ("byte-order mark", marked.clone().into()),
        ("UTF-16LE", utf_16(&marked.replace('\n', "\r\n"), u16::to_le_bytes)),
        ("UTF-16BE", utf_16(&marked, u16::to_be_bytes)),
        ("UTF-16LE unmarked", utf_16(text, u16::to_le_bytes)),
        ("UTF-16BE unmarked", utf_16(text, u16::to_be_bytes)),
        ("UTF-32", marked.chars().flat_map(|c| u32::from(c).to_le_bytes()).collect()),
        ("Latin-1", [text.as_bytes(), comment.as_bytes(), b" caf\xe9 \xb5s\n"].concat()),
        ("tabs", text.replace("    ", "\t").into()),
        ("no final newline", text.trim_end().into()),
        ("DOS end of file", format!("{text}\x1a").into()),
    ]
}

#[test]
fn how_a_file_is_saved_changes_nothing() {
    let expected = Project::sample().run(&[]).exits(1);
    let files = files_in(&repository().join("fixtures/sample"));
    let variants: Vec<_> = files.iter().map(|(_, text)| saved_variously(text)).collect();
    for (index, (how, _)) in variants[0].iter().enumerate() {
        let saved: Vec<_> = files.iter().zip(&variants).map(|((path, _), ways)| (path, &ways[index].1)).collect();
        let run = Project::of(&saved).run(&[]);
        assert_eq!((&run.stdout, &run.stderr), (&expected.stdout, &expected.stderr), "{how}");
    }
}

#[test]
fn paths_may_have_spaces_and_accents() {
    let project = Project::of(&[("mes noyaux/déjà vu.cu", NOISY)]);
    assert_eq!(project.found(&["mes noyaux"]), ["device-printf mes noyaux/déjà vu.cu:2"]);
}

#[test]
fn a_half_typed_file_is_audited_as_far_as_it_parses() {
    let project = Project::sample();
    project.write("cuda/new.cu", format!("{NOISY}__global__ void half(int n) {{ if (n > "));
    project.write("src/lib.rs", project.read("src/lib.rs") + "pub fn half(n: u32) { let x = (");
    for (path, finding) in [("cuda/new.cu", "device-printf cuda/new.cu:2"), ("src/lib.rs", "launch-abi src/lib.rs:8")] {
        let run = project.json(&[path]).exits(1).remarks(&format!("note: {path}: only partly parsed"));
        assert_eq!(run.places(), [finding]);
        assert!(run.value()["skipped"].as_array().unwrap().iter().any(|file| file["path"] == path));
        project.run(&[path, "--strict"]).exits(2).remarks(&format!("error: {path}: only partly parsed"));
    }
    project.run(&["cuda/probe.cu", "--strict"]).exits(1);
}

/// The file is named with `cause`, the rest is reported, and elsewhere it is only a note.
#[track_caller]
fn assert_refused(project: &Project, path: &str, cause: &str) {
    project.write("ok.cu", NOISY);
    let run = project.json(&[]).exits(2).remarks(&format!("error: {path}: could not be audited")).remarks(cause);
    assert_eq!(run.places(), ["device-printf ok.cu:2"]);
    project.run(&["ok.cu"]).exits(1);
}

#[test]
fn files_past_a_limit_are_refused() {
    let nested = |open: &str, core: &str, close: &str| format!("{}{core}{}", open.repeat(5000), close.repeat(5000));
    let kernel = |body: String| format!("__global__ void k(int* p) {{ *p = {body}; }}");
    let host = |body: String| format!("use cudarc::driver::*;\nfn f(s: &CudaStream) {{ s.launch_builder({body}); }}");
    let doubling: String = (1..=40).map(|n| format!("#define M{n} M{0} M{0}\n", n - 1)).collect();
    let doubling_rust = "macro_rules! m { ($($t:tt)*) => { m!($($t)* $($t)*) } }\n";
    let cases = [
        ("big.cu", " ".repeat((16 << 20) + 1), "16 MiB"),
        ("binary.cu", "\x7fELF\x02\x01\0\0\0\0\0\x03".repeat(99), "binary"),
        ("deep.cu", kernel(nested("(", "1", ")")), "1000 levels"),
        ("deep.rs", host(nested("(", "1", ")")), "1000 levels"),
        ("generic.rs", host(format!("g::<{}>()", nested("Vec<", "u8", ">"))), "1000 levels"),
        ("chain.rs", host(nested("", "1", " + 1")), "1000 levels"),
        ("bomb.cu", doubling + &kernel("M40".to_owned()), "macro expansion"),
        ("bomb.rs", doubling_rust.to_owned() + &host("m!(launch_builder)".to_owned()), "limit"),
    ];
    for (path, text, cause) in cases {
        assert_refused(&Project::of(&[(path, text)]), path, cause);
    }
}

#[test]
fn a_value_that_is_written_over_with_itself_ends_cleanly() {
    let in_c = [
        "void f(void** a, void** b, bool c) { void*** p = &a; if (c) *p = b; cudaLaunchKernel(k, 1, 1, a, 0, 0); }",
        "struct P { int n; }; void f(bool c) { P a = {1}; P* p = &a; if (c) *p = p; k<<<p->n, 1>>>(); }",
    ];
    let in_rust = [
        "let mut b = s.launch_builder(k); let r = &mut b; if c { *r = s.launch_builder(k); } b.launch(CFG);",
        "let mut b = g(); let r = &mut b; *r = || (|x| b.launch(x)); s.launch_builder(k).launch(CFG);",
        "let mut l = vec![1]; let mut a = P { l }; let r = &mut l; *r = a; g(&mut a); s.launch_builder(k).launch(CFG);",
    ];
    let in_rust = in_rust.map(|body| {
        format!("use cudarc::driver::*; struct P {{ l: Vec<u32> }} fn f(s: &CudaStream, c: bool) {{ {body} }}")
    });
    let in_c = in_c.into_iter().map(|text| ("a.cu", text));
    for file in in_c.chain(in_rust.iter().map(|text| ("a.rs", text.as_str()))) {
        Project::of(&[file]).run(&["--select", "defects"]).exits(0);
    }
}

#[test]
fn empty_files_and_include_cycles_are_fine() {
    let project = Project::of(&[("a.cuh", "#include \"b.cuh\""), ("b.cuh", "#include \"a.cuh\""), ("c.rs", "")]);
    project.write("d.cu", format!("#include \"a.cuh\"\n#include <gone.h>\n{NOISY}"));
    assert_eq!(project.found(&["--strict"]), ["device-printf d.cu:4"]);
}

#[cfg(unix)]
#[test]
fn links_and_fifos_neither_hang_nor_repeat() {
    use std::os::unix::fs::symlink;
    let project = Project::of(&[("sub/a.cu", NOISY)]);
    for (target, link) in [("..", "sub/up"), ("sub/a.cu", "again.cu"), ("nobody@host.1", ".#a.cu")] {
        symlink(target, project.path(link)).unwrap();
    }
    assert_eq!(project.found(&[]), ["device-printf sub/a.cu:2"]);
    assert_eq!(project.found(&["again.cu"]), ["device-printf sub/a.cu:2"]);
    project.write(".gitignore", "sub");
    assert_eq!(project.found(&[]), ["device-printf again.cu:2"]);

    let project = Project::of(&[("ok.cu", NOISY)]);
    symlink("loop.cu", project.path("loop.cu")).unwrap();
    assert_refused(&project, "loop.cu", "symbolic links");
    assert!(project.process("mkfifo").args(["pipe.cu", "Cargo.toml", ".gitignore"]).status().unwrap().success());
    assert_refused(&project, "pipe.cu", "not a regular file");
    project.run(&["pipe.cu"]).exits(2).remarks("pipe.cu");
}

#[test]
fn a_closed_pipe_is_no_panic() {
    let project = Project::of(&[("a.cu", format!("__global__ void k() {{\n{}}}", "printf(\"x\");\n".repeat(2000)))]);
    let mut command = project.process(env!("CARGO_BIN_EXE_foxaudit"));
    let mut child = command.arg("--quiet").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(1), &b""[..]));
}

#[cfg(target_os = "linux")]
#[test]
fn a_cap_on_memory_costs_only_threads() {
    use crate::support::{PATIENCE, Run};
    let project = Project::of(&[("a.cu", NOISY)]);
    let mut command = project.process("sh");
    command.args(["-c", "ulimit -v 1500000 && exec \"$0\" --jobs 16", env!("CARGO_BIN_EXE_foxaudit")]);
    Run::of(assert_cmd::Command::from_std(command).timeout(PATIENCE)).exits(1).prints("Findings: 1\n");
}
