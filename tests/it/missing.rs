//! CUDA source that the build needs and the checkout lacks.

use crate::support::{NOTHING, Project, commit_all, git};

const ONLY: [&str; 2] = ["--select", "coverage"];

/// The sample without its `cuda` folder, and a build script with `code` from line 2.
fn without_kernels(code: &str) -> Project {
    let project = Project::mended_sample();
    std::fs::remove_dir_all(project.path("cuda")).unwrap();
    project.write("build.rs", format!("fn main() {{\n{code}\n}}\n"));
    project
}

fn found(project: &Project, args: &[&str]) -> Vec<String> {
    let all = project.found(&[args, &ONLY].concat());
    all.iter().filter_map(|finding| finding.strip_prefix("missing-source ")).map(str::to_owned).collect()
}

fn nvcc(source: &str) -> String {
    format!("Command::new(\"nvcc\").arg(\"-cubin\").arg({source}).status().unwrap();")
}

#[test]
fn a_lacking_folder_is_one_finding_where_it_is_named() {
    let scripts = [
        nvcc(r#""cuda/decay.cu""#),
        r#"cc::Build::new().cuda(true).files(["cuda/decay.cu", "cuda/probe.cu"]).compile("k");"#.into(),
        format!("let dir = Path::new(\"cuda\");\n{}", nvcc(r#"dir.join("decay.cu")"#)),
        format!(
            "let dir = PathBuf::from(env::var(\"CARGO_MANIFEST_DIR\").unwrap()).join(\"cuda\");\n{}",
            nvcc(r#"dir.join("decay.cu").to_str().unwrap()"#)
        ),
        format!("for (from, to) in [(\"cuda/decay.cu\", \"a\")] {{\n{} }}", nvcc("from")),
        format!("build(\"cuda\") }}\nfn build(dir: &str) {{ {}", nvcc(r#"format!("{dir}/{}.cu", pick())"#)),
        "let mut all = Vec::new(); all.push(\"cuda/decay.cu\");\ncc::Build::new().files(&all);".into(),
        r#"for it in fs::read_dir("cuda").unwrap() { if it.path().extension() == Some("cu") { go(it) } }"#.into(),
        r#"bindgen_cuda::Builder::default().kernel_paths_glob("cuda/**/*.cu").build_ptx();"#.into(),
        r#"cudaforge::KernelBuilder::new().source_dir("cuda").build_ptx();"#.into(),
        r#"list("cuda", "cu") } fn list(dir: &str, of: &str) { fs::read_dir(dir).filter(|it| has(it, of));"#.into(),
        r#"cmake::build("cuda");"#.into(),
        "Command::new(\"nvcc\").current_dir(\"cuda\").arg(\"decay.cu\").status();".into(),
    ];
    for script in scripts {
        let project = without_kernels(&script);
        assert_eq!(found(&project, &[]), ["build.rs:2"], "{script}");
        project.write("cuda/.gitkeep", "");
        project.json(&ONLY).exits(1).prints("from `cuda`, which is empty, and 1 launch goes unchecked.");
        project.write("cuda/decay.cu", "__global__ void other() {}");
        project.write("cuda/probe.cu", "__global__ void another() {}");
        assert_eq!(found(&project, &[]), NOTHING, "{script}");
    }
}

#[test]
fn a_file_may_be_absent_or_empty() {
    let project = without_kernels(&nvcc(r#""cuda/decay.cu""#));
    project.write("cuda/notes.txt", "");
    project.json(&ONLY).exits(1).prints("`cuda/decay.cu`, which does not exist");
    project.write("cuda/decay.cu", "\n");
    project.json(&ONLY).exits(1).prints("`cuda/decay.cu`, which is empty");
    project.edit("build.rs", r#""cuda/decay.cu""#, r#"["cuda/a.cu", "cuda/b.cu"]"#);
    project.json(&ONLY).exits(1).prints("`cuda/a.cu` and `cuda/b.cu`, which do not exist");
    assert_eq!(found(&project, &[]), ["build.rs:2"]);
}

#[test]
fn an_included_file_is_needed_too() {
    for path in [r#""../cuda/decay.cu""#, r#"concat!(env!("CARGO_MANIFEST_DIR"), "/cuda/decay.cu")"#] {
        for item in ["const TEXT: &str = PATH;", "fn text() -> &'static str { PATH }"] {
            let project = without_kernels("");
            let item = item.replace("PATH", &format!("include_str!({path})"));
            project.edit("src/lib.rs", "use std::sync::Arc;", &format!("use std::sync::Arc; {item}"));
            assert_eq!(found(&project, &[]), ["src/lib.rs:2"], "{item}");
            project.write("build.rs", "fn main() { std::fs::write(\"cuda/decay.cu\", text()); }");
            assert_eq!(found(&project, &[]), NOTHING, "{item}");
        }
    }
}

#[test]
fn what_the_build_makes_or_finds_elsewhere_is_not_missing() {
    let compile = nvcc(r#""cuda/decay.cu""#);
    let scripts = [
        nvcc(r#"Path::new(&env::var("OUT_DIR").unwrap()).join("decay.cu")"#),
        format!("let mut path = PathBuf::from(out()); path.push(\"decay.cu\"); {}", nvcc("path")),
        nvcc(r#""/opt/kernels/decay.cu""#),
        format!("let path = \"cuda/decay.cu\"; fs::write(path, text()); {}", nvcc("path")),
        format!("File::create(format!(\"cuda/{{}}.cu\", name())); {compile}"),
        format!("Command::new(\"git\").args([\"submodule\", \"update\"]).status(); {compile}"),
        format!("Command::new(\"python3\").arg(\"make_kernels.py\").status(); {compile}"),
        r#"if name().ends_with("old.cu") { return } fs::read_to_string("old.cu");"#.into(),
        r#"fs::read_dir("images"); } fn extension() -> &'static str { "cu""#.into(),
        format!("fn grow(path: &str) -> String {{ grow(&format!(\"{{path}}{{path}}\")) }} {}", nvcc("grow(\"a\")")),
    ];
    for script in scripts {
        assert_eq!(found(&without_kernels(&script), &[]), NOTHING, "{script}");
    }
    let paired =
        format!("for (dir, name) in [(\"a\", \"x\"), (\"b\", \"y\")] {{ {} }}", nvcc("format!(\"{dir}/{name}.cu\")"));
    let project = without_kernels(&paired);
    ["a/x.cu", "b/y.cu"].into_iter().for_each(|path| project.write(path, "int unused;"));
    assert_eq!(found(&project, &[]), NOTHING);
}

#[test]
fn it_matters_only_while_its_launches_go_unchecked() {
    let project = Project::mended_sample();
    project.write("build.rs", format!("fn main() {{ {} }}", nvcc(r#""extra/gone.cu""#)));
    assert_eq!(found(&project, &[]), NOTHING);

    let project = without_kernels("");
    project.write("tool/Cargo.toml", "[package]\nname = \"tool\"\n");
    project.write("tool/build.rs", format!("fn main() {{ {} }}", nvcc(r#""gone.cu""#)));
    assert_eq!(found(&project, &[]), NOTHING);
    project.write("Cargo.toml", project.read("Cargo.toml") + "tool = { path = \"tool\" }\n");
    assert_eq!(found(&project, &[]), ["tool/build.rs:1"]);
}

#[test]
fn a_submodule_that_is_not_checked_out_fails_by_default_from_either_end() {
    let project = without_kernels(&nvcc(r#""third_party/kernels/src/decay.cu""#));
    project.write("foxaudit.toml", "");
    project.write(".gitmodules", "[submodule \"k\"]\n\tpath = third_party/kernels\n");
    std::fs::create_dir_all(project.path("third_party/kernels")).unwrap();
    for path in [".", "build.rs", "src/lib.rs"] {
        project.run(&[path]).exits(1).prints("`git submodule update --init third_party/kernels`").prints(": none\n");
    }
    project.run(&["--select", "defects"]).exits(0);
}

#[test]
fn a_kernel_that_was_never_added_is_missing_from_the_commit() {
    let project = Project::mended_sample();
    project.write("build.rs", format!("fn main() {{ {} }}", nvcc(r#""cuda/decay.cu""#)));
    commit_all(&project, ".");
    git(&project, "rm -q --cached cuda/decay.cu");
    assert_eq!(found(&project, &["--staged"]), ["build.rs:1"]);
    assert_eq!(found(&project, &[]), NOTHING);
}
