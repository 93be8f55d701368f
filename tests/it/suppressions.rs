//! Comments that silence findings, and the faults of such comments.

use crate::support::{NOTHING, Project};

/// The rule and line of each finding in a kernel whose body starts on line 2.
fn in_kernel(body: &str) -> Vec<String> {
    let project = Project::of(&[("a.cu", format!("__global__ void k(int* p) {{\n{body}\n}}\n"))]);
    project.found(&[]).iter().map(|place| place.replace(" a.cu", "")).collect()
}

#[test]
fn comments_that_silence() {
    for body in [
        "printf(\"a\"); // foxaudit: allow(device-printf): why",
        "printf(\"a\"); /* foxaudit: allow(FX101): why */",
        "// foxaudit: allow(guard): why\nif (*p) {\n printf(\"a\");\n assert(*p);\n}",
        "// foxaudit: allow(device-printf): why\n// foxaudit: allow(device-assert): why\n{ printf(\"a\"); assert(*p); }",
        "printf(\"%d\",\n *p); // foxaudit: allow(device-printf): why",
        "printf(\"%d %d\",\n *p, // foxaudit: allow(device-printf): why\n 2);",
        "for (int i = 0; i < 2; i++) { // foxaudit: allow(device-printf): why\n printf(\"a\");\n}",
        "printf(\"a\");\n*p = 1;\n// foxaudit: allow-file(device-printf): why",
        "printf(\"a\"); // cuda-ok: why",
        "assert(*p); // debug-only: why",
        "#ifdef CUDA_DEBUG\nprintf(\"a\");\n#endif",
        "// See the manual of foxaudit: it explains allow(...).",
    ] {
        assert_eq!(in_kernel(body), NOTHING, "{body}");
    }
}

#[test]
fn comments_that_do_not() {
    let cases: [(&str, &[&str]); 8] = [
        ("printf(\"a\"); // foxaudit: allow(device-printf): why\nprintf(\"b\");", &["device-printf:3"]),
        ("printf(\"a\"); // foxaudit: allow(device-printf)", &["device-printf:2", "bad-suppression:2"]),
        ("printf(\"a\"); // foxaudit: allow(device-printf):  ", &["device-printf:2", "bad-suppression:2"]),
        ("printf(\"a\"); // foxaudit: ignore(device-printf): why", &["device-printf:2", "bad-suppression:2"]),
        ("printf(\"a\"); // foxaudit: allow(device-printf, device-heap): why", &["bad-suppression:2"]),
        ("printf(\"// cuda-ok: why\");", &["device-printf:2"]),
        ("atomicAdd(p, 1); // foxaudit: allow(atomic-add): why", &["atomic-add:2", "bad-suppression:2"]),
        ("#ifdef CUDA_DEBUG\natomicAdd(p, 1); // cuda-ok: why\n#endif", &["atomic-add:3"]),
    ];
    for (body, expected) in cases {
        assert_eq!(in_kernel(body), expected, "{body}");
    }
}

#[test]
fn a_comment_is_not_unused_if_its_rule_did_not_run() {
    assert_eq!(Project::mended_sample().found(&["--ignore", "device-printf"]), NOTHING);
}

#[test]
fn in_rust_a_comment_covers_a_statement_or_an_item() {
    for line in ["    unsafe {", "pub fn step"] {
        let project = Project::sample();
        project.edit("src/lib.rs", line, &format!("// foxaudit: allow(launch-abi): why\n{line}"));
        project.run(&["src"]).exits(0).prints("Findings: 0").remarks("1 finding hidden by suppressions");
    }
}

#[test]
fn a_blocker_is_silenced_in_a_whole_file_only_by_name() {
    let unsilenced = ["launch-abi src/lib.rs:9", "bad-suppression src/lib.rs:1"];
    for (rules, expected) in [("all", &unsilenced[..]), ("defects", &unsilenced), ("FX004", &[])] {
        let project = Project::sample();
        project.write("src/lib.rs", format!("// foxaudit: allow-file({rules}): why\n{}", project.read("src/lib.rs")));
        assert_eq!(project.found(&["src"]), expected, "{rules}");
    }
    assert_eq!(in_kernel("printf(\"a\");\n// foxaudit: allow-file(all): why"), NOTHING);
}
