//! The rules that run a kernel's threads: their words, their settings and their coverage.

use crate::support::{Project, repository};

const RULES: &str = "shared-race,warp-mask,out-of-bounds,global-race";

const SWAP: &str = "__global__ void swap(float* cells) {
    __shared__ float row[64];
    row[threadIdx.x] = cells[threadIdx.x];
#ifdef CAREFUL
    __syncthreads();
#endif
    cells[threadIdx.x] = row[threadIdx.x ^ 1];
}
";

const SUM: &str = "__global__ void sum(const float* x, float* total) {\n    total[0] += x[threadIdx.x];\n}\n";

#[test]
fn a_finding_gives_its_witness_and_its_fix_works() {
    let source = SWAP.replace("#ifdef CAREFUL\n    __syncthreads();\n#endif\n", "").replace("^ 1", "^ 32");
    let project = Project::of(&[("a.cu", source + "void run(float* cells) { swap<<<1, 64>>>(cells); }\n")]);
    let [finding] = &project.json(&["--select", RULES]).findings()[..] else { panic!("one finding") };
    assert_eq!(
        finding["what"],
        "In `swap`, thread 32 reads `row[0]`, which thread 0 writes at line 3, with no barrier between (blocks of 64, \
         launched at line 6)."
    );
    assert_eq!(finding["fix"], "Call `__syncthreads()` after line 3 and before line 4, where every thread reaches it.");
    let related: Vec<_> = finding["related"].as_array().unwrap().iter().map(|it| it["line"].as_u64()).collect();
    assert!(related.contains(&Some(3)) && related.contains(&Some(6)), "{related:?}");
    project.edit("a.cu", "    cells[threadIdx.x] =", "    __syncthreads();\n    cells[threadIdx.x] =");
    assert_eq!(project.found(&["--select", RULES]), [""; 0]);
}

#[test]
fn a_barrier_that_the_build_may_define_counts_until_it_is_known_not_to() {
    let project = Project::of(&[("a.cu", SWAP)]);
    assert_eq!(project.found(&["--select", RULES]), [""; 0]);
    project.write("foxaudit.toml", "undefines = ['CAREFUL']");
    let [finding] = &project.json(&["--select", RULES]).findings()[..] else { panic!("one finding") };
    assert_eq!((&finding["line"], &finding["severity"]), (&7.into(), &"LOW".into()));
}

#[test]
fn settings_give_the_sizes_of_launches_made_elsewhere() {
    let project = Project::of(&[("a.cu", SUM)]);
    let found = |entry: &str| {
        project.write("foxaudit.toml", format!("[[kernel]]\n{entry}"));
        project.found(&["--select", "global-race,bad-suppression"])
    };
    assert_eq!(found("name = 's*'\nblock = [1]\ngrid = [1, 1]"), [""; 0]);
    assert_eq!(found("name = 's*'\nblock = [1]\ngrid = [1, 2]"), ["global-race a.cu:2"]);
    assert_eq!(found("name = 'sun'\nblock = [1]"), ["global-race a.cu:2", "bad-suppression foxaudit.toml:2"]);
    for sizes in ["[]", "[0]", "[1, 1, 1, 1]"] {
        project.write("foxaudit.toml", format!("[[kernel]]\nname = 'sum'\nblock = {sizes}"));
        assert!(project.run(&[]).exits(2).stderr.contains("one to three sizes"));
    }
}

#[test]
fn an_atomic_is_suggested_only_where_it_is_allowed() {
    let project = Project::of(&[("a.cu", SUM)]);
    let suggests_one = |rules| project.json(&["--select", rules]).findings()[0]["fix"].to_string().contains("atomic");
    assert!(suggests_one("global-race"));
    assert!(!suggests_one("global-race,atomic-add"));
}

#[test]
fn the_reduction_that_replaces_an_atomic_passes() {
    let page = std::fs::read_to_string(repository().join("rules/feedback_no_atomicadd.md")).unwrap();
    let reduction = page.split_once("good total.cu").unwrap().1.split("```").next().unwrap();
    assert_eq!(Project::of(&[("a.cu", reduction)]).found(&[]), [""; 0]);
    for (at, barrier) in reduction.match_indices("__syncthreads();") {
        let without = [&reduction[..at], &reduction[at + barrier.len()..]].concat();
        let found = Project::of(&[("a.cu", without)]).found(&[]);
        assert!(matches!(&found[..], [only] if only.starts_with("shared-race")), "{found:?}");
    }
}

#[test]
fn coverage_and_the_map_say_which_kernels_were_analysed() {
    let jumps = "__global__ void jumps(int* n) {\nagain:\n    if (--n[threadIdx.x]) goto again;\n}\n";
    let project = Project::of(&[("a.cu", SUM), ("b.cu", jumps)]);
    assert!(project.run(&[]).stderr.contains("analysed 1 of 2 kernels; `foxaudit map` explains the rest"));
    assert!(!project.run(&["--select", "guard"]).stderr.contains("analysed"));
    assert!(project.run(&["map"]).exits(0).stdout.contains("jumps(int* n)\n      not analysed: it uses `goto`\n"));
}

#[test]
fn kernels_with_one_body_each_get_their_own_places() {
    let moved = format!("// The same again.\n\n{}", SWAP.replace("void swap", "void again"));
    let mended = SWAP.replace("void swap", "void mended").replace("#ifdef CAREFUL", "#ifndef CAREFUL");
    let project = Project::of(&[("a.cu", SWAP), ("b.cu", &moved), ("c.cu", &mended)]);
    project.write("foxaudit.toml", "undefines = ['CAREFUL']");
    let findings = project.json(&["--select", RULES]).findings();
    let ends = |finding: &serde_json::Value| {
        let other = &finding["related"][0];
        format!("{} {}:{}", crate::support::place(finding), other["path"].as_str().unwrap(), other["line"])
    };
    assert_eq!(
        findings.iter().map(ends).collect::<Vec<_>>(),
        ["shared-race a.cu:7 a.cu:3", "shared-race b.cu:9 b.cu:5"]
    );
}
