//! Everything that the build takes is read, and an audit of nothing is no pass.

use crate::support::{NOISY, NOTHING, Project, RACY, Run, commit_all, git};

const LAUNCH: &str = "launch-abi src/lib.rs:8";

#[test]
fn an_ignore_file_has_no_say_over_tracked_files() {
    let project = Project::of(&[("a.cu", NOISY), ("out/deep/b.cu", NOISY)]);
    commit_all(&project, ".");
    project.write(".gitignore", "a.cu\nout\n");
    project.write("out/untracked.cu", NOISY);
    assert_eq!(project.found(&[]), ["device-printf a.cu:2", "device-printf out/deep/b.cu:2"]);
}

#[test]
fn only_cargos_own_target_folder_is_skipped() {
    let project = Project::of(&["target/a.cu", "cuda/target/b.cu", "elsewhere/target/c.cu"].map(|path| (path, NOISY)));
    project.write("Cargo.toml", "");
    project.write("elsewhere/target/CACHEDIR.TAG", "");
    assert_eq!(project.found(&[]), ["device-printf cuda/target/b.cu:2"]);
}

#[cfg(unix)]
#[test]
fn a_linked_folder_is_read_once_and_belongs_to_the_project() {
    let (project, outside) = (Project::sample(), Project::of(&[("README.md", "")]));
    let expected = project.found(&[]);
    std::fs::rename(project.path("cuda"), outside.path("kernels")).unwrap();
    let kernels = outside.path("kernels");
    let links = [
        (&kernels, "cuda"),
        (&kernels, "later"),
        (&kernels.join("probe.cu"), "a.cu"),
        (&project.path(""), "cuda/back"),
    ];
    for (target, link) in links {
        std::os::unix::fs::symlink(target, project.path(link)).unwrap();
    }
    assert_eq!(project.found(&[]), expected);
    assert_eq!(project.found(&["cuda/decay.cu"]), [LAUNCH]);
}

#[test]
fn an_included_file_is_audited_whatever_its_name() {
    for (include, path) in [("body.inc", "body.inc"), ("Body.HPP", "Body.HPP"), ("ops/sum", "include/ops/sum")] {
        let project =
            Project::of(&[("Cargo.toml", ""), ("first.def", &format!("#include \"{include}\"")), (path, RACY)]);
        project.write("a.cu", "#  include /* bodies */ \"first.def\"");
        project.write("stray.inc", RACY);
        for args in [&[][..], &[path]] {
            assert_eq!(project.found(args), [format!("atomic-add {path}:2")]);
        }
        project.run(&["stray.inc"]).exits(0).remarks("passed over");
    }
}

#[test]
fn a_header_that_cannot_be_read_matters_if_cuda_includes_it() {
    let project = Project::of(&[("a.cu", ""), ("b.h", "\0\0\x01\0")]);
    project.run(&[]).exits(0).remarks("note: b.h");
    project.write("a.cu", "#include \"b.h\"");
    project.run(&[]).exits(2).remarks("error: b.h");
}

#[test]
fn rust_code_is_audited_whatever_its_name() {
    for item in ["include!(\"outer.in\");", "#[path = \"outer.in\"] mod outer;"] {
        let project = Project::sample();
        project.write("src/step.rs.in", project.read("src/lib.rs"));
        project.write("src/outer.in", "include!(\"step.rs.in\");");
        project.write("src/lib.rs", item);
        for path in [".", "src/step.rs.in"] {
            assert_eq!(project.found(&[path, "--select", "launch-abi"]), ["launch-abi src/step.rs.in:8"], "{item}");
        }
    }
}

#[test]
fn a_kernel_under_a_rare_name_is_audited_if_rust_takes_it() {
    let project = Project::of(&[("a.inc", RACY), ("b.hip", RACY), ("stray.inc", RACY), ("guide.md", RACY)]);
    project.write("lib.rs", "#![doc = include_str!(\"guide.md\")]\nconst A: &str = include_str!(\"a.inc\");");
    project.write("build.rs", "fn main() { Command::new(\"nvcc\").args([\"-x\", \"cu\", \"b.hip\"]).status(); }");
    assert_eq!(project.found(&[]), ["atomic-add a.inc:2", "atomic-add b.hip:2"]);
}

#[test]
fn device_code_is_audited_under_a_c_name() {
    for path in ["a.cpp", "a.c", "a.h"] {
        assert_eq!(Project::of(&[(path, RACY)]).found(&[]), [format!("atomic-add {path}:2")]);
    }
    let project = Project::of(&[("a.h", RACY.replace("__global__", "__device__")), ("a.rs", String::new())]);
    project.write("host.cpp", "__global__ void k();\n// __global__ void old() {}\nvoid log() { printf(\"x\"); }");
    assert_eq!(project.found(&[]), NOTHING);
    project.write("a.rs", "const HELPERS: &str = include_str!(\"a.h\");");
    assert_eq!(project.found(&[]), ["atomic-add a.h:2"]);
}

#[test]
fn excluded_kernels_and_headers_are_evidence_without_findings() {
    let project = Project::sample();
    project.write("cuda/decay.cu", project.read("cuda/decay.cu") + NOISY);
    assert_eq!(project.found(&["--exclude", "cuda"]), [LAUNCH]);

    let project = Project::mended_sample();
    project.write("old/decay.cu", project.read("cuda/decay.cu"));
    project.edit("cuda/types.h", "unsigned", "double");
    project.write("old/types.h", "typedef unsigned count_t;");
    assert_eq!(project.found(&["src", "--exclude", "*.h", "--exclude", "old"]), [LAUNCH]);
}

#[test]
fn an_ignored_file_is_evidence_where_the_code_names_it() {
    let project = Project::sample();
    project.write(".gitignore", "cuda");
    assert_eq!(project.found(&[]), NOTHING);
    for source in ["cuda/decay.cu", "cuda/*.cu", "cuda"] {
        project.write("build.rs", format!("fn main() {{ compile(\"{source}\"); }}"));
        assert_eq!(project.found(&[]), [LAUNCH], "{source}");
    }

    let project = Project::sample();
    project.edit("src/lib.rs", "rate: f64", "rate: generated::Real");
    project.write("src/lib.rs", project.read("src/lib.rs") + "mod generated;\n");
    project.write("src/generated.rs", "pub type Real = f64;");
    project.write(".gitignore", "generated.rs");
    assert_eq!(project.found(&["src"]), [LAUNCH]);
}

#[test]
fn a_submodule_belongs_to_its_superproject() {
    let project = Project::sample();
    project.edit("foxaudit.toml", "root = true", "");
    commit_all(&project, "cuda");
    project.write(".gitmodules", "[submodule \"kernels\"]\n\tpath = cuda\n");
    git(&project, "init -q");
    assert_eq!(project.found(&["cuda/decay.cu"]), [LAUNCH]);
}

#[test]
fn folders_with_nothing_to_audit_are_status_2() {
    let project = Project::of(&[("Cargo.toml", ""), ("src/lib.rs", ""), ("docs/a.md", ""), ("host/a.cpp", "int a;")]);
    std::fs::create_dir(project.path("empty")).unwrap();
    for args in [&["docs"][..], &["host"], &["src", "empty"], &["--exclude", "src"], &["map", "docs"]] {
        project.run(args).exits(2).remarks("nothing to audit");
    }
    project.run(&["docs"]).prints("no violation: none");
    project.run(&["src", "docs"]).exits(0);
    Run::of(project.foxaudit(&["--exclude", "src"]).current_dir(project.path("src"))).exits(2).remarks("excluded");
}

#[test]
fn an_empty_glob_excludes_nothing() {
    Project::of(&[("a.cu", NOISY)]).run(&["--exclude", ""]).exits(1);
}
