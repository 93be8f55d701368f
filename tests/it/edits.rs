//! The edits that come with findings, and `--diff`.

use crate::cases::Tree;
use crate::support::{NOTHING, Project, Run, check_all, commit_all, git};
use serde_json::Value;

/// Applies what `--diff` prints. Says whether there was anything.
pub fn apply_patch(project: &Project, args: &[&str]) -> bool {
    let patch = project.foxaudit(&[args, &["--diff"]].concat()).output().unwrap();
    assert_ne!(patch.status.code(), Some(2), "{}", String::from_utf8_lossy(&patch.stderr));
    if !patch.stdout.is_empty() {
        project.write("edits.patch", &patch.stdout);
        git(project, "apply edits.patch");
    }
    !patch.stdout.is_empty()
}

pub fn has_edits(finding: &Value) -> bool {
    finding["edits"] != Value::Array(Vec::new())
}

#[test]
fn in_every_case_the_patch_mends_what_it_claims_and_nothing_else_appears() {
    check_all(&Tree::all(), |tree| {
        let (project, args) = (Project::of(&tree.files), ["--root", ".", "--extend-select", &tree.rules]);
        let (mended, left): (Vec<_>, _) = project.json(&args).findings().into_iter().partition(has_edits);
        if mended.is_empty() {
            return Vec::new();
        }
        assert!(apply_patch(&project, &args), "{}: no patch", tree.name);
        let kinds = |findings: &[Value]| {
            let mut kinds: Vec<_> =
                findings.iter().map(|it| format!("{} {} {}", it["rule"], it["path"], it["symbols"])).collect();
            kinds.sort();
            kinds
        };
        let after = project.json(&args).findings();
        // A launch whose kernel's name is mended gets checked.
        let is_accounted_for = |kind: &String| kinds(&left).contains(kind);
        let is_right =
            kinds(&after).iter().all(is_accounted_for) && after.len() <= left.len() && !after.iter().any(has_edits);
        Vec::from_iter((!is_right).then(|| format!("{}: {:#?} became {:#?}", tree.name, kinds(&left), kinds(&after))))
    });
}

/// Each row is the code before and after the patch. Code that gets no edit has `None`, and must still have a finding.
fn check_rows(rule: &str, rows: &[(&str, Option<&str>)], files: impl Fn(&str) -> Vec<(&'static str, String)> + Sync) {
    check_all(rows, |(before, after)| {
        let (project, args) = (Project::of(&files(before)), ["--root", ".", "--select", rule]);
        let had_findings = !project.found(&args).is_empty();
        apply_patch(&project, &args);
        let expected = files(after.unwrap_or(before));
        let mut faults: Vec<_> = expected
            .iter()
            .filter(|(path, text)| project.read(path) != *text)
            .map(|(path, _)| format!("`{before}` became:\n{}", project.read(path)))
            .collect();
        let is_left = !project.found(&args).is_empty();
        faults.extend((!had_findings || is_left == after.is_some()).then(|| format!("`{before}`: wrong findings")));
        faults
    });
}

fn launching(code: &str) -> Vec<(&'static str, String)> {
    let host = format!(
        "use cudarc::driver::*;
struct Plan {{ rate: f64 }}
fn run(s: &CudaStream, m: &CudaModule, plan: &Plan, x: f64, y: f32, n: i32, len: usize) {{
    let k = m.load_function(\"k\").unwrap();
    {code}
}}\n"
    );
    vec![("k.cu", "extern \"C\" __global__ void k(float rate, int n) {}\n".to_owned()), ("lib.rs", host)]
}

#[test]
fn an_argument_is_cast_in_a_way_that_still_compiles() {
    let rows = [
        (
            "s.launch_builder(&k).arg(&x).arg(&n).launch(C);",
            Some("s.launch_builder(&k).arg(&(x as f32)).arg(&n).launch(C);"),
        ),
        ("k.launch(C, (x * 2.0, len));", Some("k.launch(C, ((x * 2.0) as f32, len as i32));")),
        ("k.launch(C, (1., 7u64));", Some("k.launch(C, (1.0f32, 7i32));")),
        ("k.launch(C, (y as f64, (len + 1) as u64));", Some("k.launch(C, (y, (len + 1) as i32));")),
        ("k.launch(C, (weather::now(), n));", Some("k.launch(C, (weather::now() as f32, n));")),
        (
            "let mut b = s.launch_builder(&k);\n    b.arg(&plan.rate).arg(&n);\n    b.launch(C);",
            Some(
                "let mut b = s.launch_builder(&k);\n    let rate_f32 = plan.rate as f32;\n    b.arg(&rate_f32).arg(&n);\n    b.launch(C);",
            ),
        ),
        (
            "let size = len as i64; let mut b = s.launch_builder(&k); b.arg(&0.5).arg(&size); b.launch(C);",
            Some("let size = len as i32; let mut b = s.launch_builder(&k); b.arg(&0.5f32).arg(&size); b.launch(C);"),
        ),
        (
            "let mut all = [&x as *const f64 as *mut c_void, &n as *const _ as *mut c_void];
    cuLaunchKernel(k, 1, 1, 1, 1, 1, 1, 0, s, all.as_mut_ptr(), null_mut());",
            Some(
                "let rate_f32 = x as f32;
    let mut all = [&rate_f32 as *const f32 as *mut c_void, &n as *const _ as *mut c_void];
    cuLaunchKernel(k, 1, 1, 1, 1, 1, 1, 0, s, all.as_mut_ptr(), null_mut());",
            ),
        ),
        // A variable made there would not live until the launch.
        ("let mut b = s.launch_builder(&k); { b.arg(&x); } b.arg(&n); b.launch(C);", None),
        // The value would be lost.
        ("k.launch(C, (y, 5_000_000_000u64));", None),
        ("k.launch(C, (y, 0.5));", None),
    ];
    check_rows("launch-abi,unproven-f32", &rows, launching);
}

#[test]
fn a_launch_in_c_gets_no_rust() {
    let code = "__global__ void k(float rate) {}
void run(double rate) { void* all[] = {&rate}; cudaLaunchKernel((void*)k, 1, 1, all, 0, 0); }";
    let findings = Project::of(&[("k.cu", code)]).json(&["--select", "launch-abi"]).findings();
    assert_eq!(findings[0]["fix"], "Copy `rate` into a variable of the parameter's type, and pass that.");
    assert!(!has_edits(&findings[0]));
}

#[test]
fn a_push_that_is_given_a_type_is_given_the_right_one() {
    let files = |code: &str| {
        let mut files =
            launching(&format!("let mut a = Args(s.launch_builder(&k)); a.put::<f32>(y); {code} a.0.launch(C);"));
        files[1].1 += "struct Args(LaunchArgs);\nimpl Args { fn put<T>(&mut self, it: impl AsPrimitive<T>) { let it: T = it.as_(); self.0.arg(&it); } }\n";
        files
    };
    check_rows("launch-abi", &[("a.put::<u64>(len);", Some("a.put::<i32>(len as i32);"))], files);
}

#[test]
fn a_push_that_is_named_for_a_type_is_told_to_change_its_method() {
    let host = "use cudarc::driver::*;
#[derive(Default)]
struct RawArgs { words: Vec<u64> }
impl RawArgs {
    fn push_f32(&mut self, value: f32) { self.words.push(value.to_bits() as u64) }
    fn push_f64(&mut self, value: f64) { self.words.push(value.to_bits()) }
    fn push_u64(&mut self, value: u64) { self.words.push(value) }
}
unsafe fn raw_launch(k: sys::CUfunction, s: sys::CUstream, raw: &mut RawArgs) {
    let mut all: Vec<_> = raw.words.iter_mut().map(|word| word as *mut u64 as *mut c_void).collect();
    sys::cuLaunchKernel(k, 1, 1, 1, 1, 1, 1, 0, s, all.as_mut_ptr(), null_mut());
}
unsafe fn run(s: sys::CUstream, m: sys::CUmodule, x: f64, len: usize) {
    let (k, mut raw) = (result::module::get_function(m, \"k\").unwrap(), RawArgs::default());
    raw.push_f64(x); raw.push_u64(len as u64); raw_launch(k, s, &mut raw);
}\n";
    let project =
        Project::of(&[("k.cu", "extern \"C\" __global__ void k(float rate, short n) {}\n"), ("lib.rs", host)]);
    let fixes = |project: &Project| {
        Vec::from_iter(project.json(&["--select", "launch-abi"]).findings().iter().map(|it| it["fix"].clone()))
    };
    let no_sibling = "Pass `len as i16` with a method that takes `i16` instead of `push_u64`.";
    assert_eq!(fixes(&project), ["Pass `x as f32` with `push_f32` instead of `push_f64`.", no_sibling]);
    assert!(apply_patch(&project, &[]));
    assert!(project.read("lib.rs").contains("raw.push_f32(x as f32); raw.push_u64(len as u64);"));
    assert_eq!(fixes(&project), [no_sibling]);
}

#[test]
fn an_argument_that_another_launch_needs_as_it_is_stays() {
    let mut files = launching("let all = (x, n); k.launch(C, all); m.load_function(\"wide\").unwrap().launch(C, all);");
    files[0].1 += "extern \"C\" __global__ void wide(double rate, int n) {}\n";
    let findings = Project::of(&files).json(&["--select", "launch-abi"]).findings();
    assert!(findings.len() == 1 && !has_edits(&findings[0]), "{findings:?}");
}

#[test]
fn every_double_of_an_expression_is_narrowed() {
    let rows = [
        ("*p = x * 0.3 + x * x * 0.7;", Some("*p = x * 0.3f + x * x * 0.7f;")),
        ("*p = pow(x, 2) * M_PI;", Some("*p = pow(x, 2.0f) * float(M_PI);")),
        ("*p = x * (1.0 / n);", Some("*p = x * (1.0f / n);")),
        ("*p = x + 1e-60;", None),
        ("*p = SCALED(x);", None),
        ("*p = clamp(x * 0.3, 0.0, 1.0);", None),
        ("auto y = x * 0.3; *p = y * 0.7;", None),
    ];
    check_rows("double-math", &rows, |code| {
        vec![(
            "k.cu",
            format!("#define SCALED(v) (v * 0.3)\n__global__ void k(float* p, float x, int n) {{ {code} }}\n"),
        )]
    });
}

#[test]
fn a_declared_type_changes_with_its_uses() {
    const C: &str = "struct Step { float rate; int n; };\nextern \"C\" void scale(float by) {}\nextern \"C\" void step(Step s) {}\n";
    let rows = [
        (
            "extern \"C\" { fn scale(by: f64); }\nfn f(x: f64) { unsafe { scale(x + 1.0); scale(2.0) } }",
            Some(
                "extern \"C\" { fn scale(by: f32); }\nfn f(x: f64) { unsafe { scale((x + 1.0) as f32); scale(2.0f32) } }",
            ),
        ),
        (
            "extern \"C\" { fn scale(by: f64); }\nfn f() -> unsafe extern \"C\" fn(f64) { unsafe { scale(1.0) }; scale }",
            None,
        ),
        (
            "#[derive(Clone)]\npub struct Step { rate: f32, n: i32 }\nextern \"C\" { fn step(s: Step); }",
            Some(
                "#[derive(Clone)]\n#[repr(C)]\npub struct Step { rate: f32, n: i32 }\nextern \"C\" { fn step(s: Step); }",
            ),
        ),
        ("pub struct Step { rate: f64, n: i32 }\nextern \"C\" { fn step(s: Step); }", None),
        (
            "#[repr(C)] struct Step { rate: f64, n: i32 }\nextern \"C\" { fn step(s: Step); }\nfn f(rate: f64) -> Step { Step { rate, n: 1 } }",
            Some(
                "#[repr(C)] struct Step { rate: f32, n: i32 }\nextern \"C\" { fn step(s: Step); }\nfn f(rate: f64) -> Step { Step { rate: rate as f32, n: 1 } }",
            ),
        ),
        (
            "#[repr(C)] struct Step { rate: f64, n: i32 }\nextern \"C\" { fn step(s: Step); }\nfn f(s: Step) -> f64 { s.rate }",
            None,
        ),
    ];
    check_rows("ffi-abi,struct-abi", &rows, |code| vec![("a.cu", C.to_owned()), ("lib.rs", code.to_owned())]);
}

#[test]
fn only_a_slip_in_a_name_is_mended() {
    let rows = [("blur_rwos", Some("blur_rows")), ("sum_f16", None), ("edge_z", None)];
    let kernels = ["blur_rows", "sum_f32", "edge_x", "edge_y"]
        .map(|name| format!("extern \"C\" __global__ void {name}() {{}}\n"));
    check_rows("unknown-kernel", &rows, |name| {
        let host = format!(
            "fn f(c: &CudaContext) {{ c.load_module(Ptx::from_file(\"k.cubin\")).unwrap().load_function(\"{name}\").unwrap(); }}"
        );
        vec![("k.cu", kernels.concat()), ("lib.rs", host)]
    });
}

#[test]
fn a_barrier_goes_only_where_every_thread_comes_and_one_is_enough() {
    let rows = [
        (
            "tile[t] = p[t]; // Loaded.\n    // Mirrored.\n    p[t] = tile[63 - t];",
            Some("tile[t] = p[t]; // Loaded.\n    __syncthreads();\n    // Mirrored.\n    p[t] = tile[63 - t];"),
        ),
        (
            "tile[t] = p[t]; __syncthreads(); for (int s = 1; s < 64; s *= 2) { if (t % (2 * s) == 0) tile[t] += tile[t + s]; } p[t] = tile[0];",
            Some(
                "tile[t] = p[t]; __syncthreads(); for (int s = 1; s < 64; s *= 2) { if (t % (2 * s) == 0) tile[t] += tile[t + s]; __syncthreads(); } p[t] = tile[0];",
            ),
        ),
        ("if (t < 60) { tile[t] = p[t]; p[t] = tile[59 - t]; }", None),
        ("tile[t] = p[t]; float x = tile[63 - t]; tile[t] = x * x; p[t] = tile[63 - t];", None),
    ];
    check_rows("shared-race", &rows, |code| {
        let head = "__global__ void k(float* p) {\n    __shared__ float tile[64];\n    int t = threadIdx.x;";
        vec![("k.cu", format!("{head}\n    {code}\n}}\nvoid run(float* p) {{ k<<<1, 64>>>(p); }}\n"))]
    });
}

#[test]
fn a_directive_is_added_unless_it_would_be_the_first() {
    let rows = [
        (
            "println!(\"cargo:rerun-if-changed=a\");\n    #[cfg(unix)]\n    use_it(env::var(\"ARCH\"));",
            Some(
                "println!(\"cargo:rerun-if-changed=a\");\n    println!(\"cargo:rerun-if-env-changed=ARCH\");\n    #[cfg(unix)]\n    use_it(env::var(\"ARCH\"));",
            ),
        ),
        (
            "println!(\"cargo:rerun-if-changed=a\"); eprintln!(\"cargo:rerun-if-changed=b.h\");",
            Some("println!(\"cargo:rerun-if-changed=a\"); println!(\"cargo:rerun-if-changed=b.h\");"),
        ),
        ("use_it(env::var(\"ARCH\"));", None),
    ];
    check_rows("env-rerun,source-rerun", &rows, |code| {
        vec![("build.rs", format!("use std::env;\nfn main() {{\n    {code}\n}}\n"))]
    });
}

const RACE: &str =
    "// café 🦊\n__global__ void k(float* p) {\n\t__shared__ float tile[64];\n\ttile[threadIdx.x] = /* é */ p[0] * 0.3;
\tp[threadIdx.x + 1] = tile[63 - threadIdx.x];\n}";

#[test]
fn a_patch_keeps_the_encoding_and_the_line_ends() {
    let mended = RACE.replace("0.3;\n", "0.3f;\n\t__syncthreads();\n");
    let savings: [fn(&str) -> Vec<u8>; 7] = [
        |text| text.into(),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| text.replace('\n', "\r").into(),
        |text| text.replacen('\n', "\r\n", 4).replace("();\n", "();\r\n").into(),
        |text| text.chars().filter_map(|c| u8::try_from(c).ok()).collect(),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("\u{feff}{text}").chars().flat_map(|c| u32::from(c).to_be_bytes()).collect(),
    ];
    for (index, save) in savings.iter().enumerate() {
        let project = Project::of(&[("my kernels/é.cu", save(RACE))]);
        assert!(apply_patch(&project, &[]));
        assert_eq!(std::fs::read(project.path("my kernels/é.cu")).unwrap(), save(&mended), "saving {index}");
        assert_eq!(project.found(&[]), NOTHING);
    }
    let findings = Project::of(&[("a.cu", RACE.replace('\n', "\r\n"))]).json(&["--select", "shared-race"]).findings();
    assert_eq!(findings[0]["edits"][0]["text"], "\t__syncthreads();\r\n");
}

#[test]
fn a_patch_changes_no_file_itself_and_says_where_it_applies() {
    let project = Project::sample();
    let host = project.read("src/lib.rs");
    project.run(&["--diff"]).exits(1).prints("--- a/src/lib.rs\n").remarks("the patch mends 1 of 3 findings\n");
    let from = |folder| Run::of(project.foxaudit(&["--diff"]).current_dir(project.path(folder)));
    from("src").prints("--- a/lib.rs\n");
    from("cuda").prints("--- a/src/lib.rs\n").remarks("; apply it in ..\n");
    project.run(&["--diff", "--output", "src/lib.rs"]).exits(2);
    assert_eq!(project.read("src/lib.rs"), host);
}

#[test]
fn a_patch_for_the_index_is_refused_where_the_disk_differs() {
    let project = Project::mended_sample();
    commit_all(&project, ".");
    project.edit("src/lib.rs", "rate: f32", "rate: f64");
    git(&project, "add -A");
    project.run(&["--staged", "--diff"]).exits(1).prints("(rate as f32)");
    project.edit("src/lib.rs", "use std", "\nuse std");
    assert_eq!(project.run(&["--staged", "--diff"]).exits(2).remarks("src/lib.rs: no patch was made").stdout, "");
}
