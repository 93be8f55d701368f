//! Seeded property tests.

use crate::cases::Tree;
use crate::support::{Project, Run, check_all};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

pub fn seeded(cases: u32) -> TestRunner {
    let config = Config { cases, failure_persistence: None, ..Config::default() };
    TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha))
}

/// Each finding's rule, severity and file, which no change of layout may affect.
fn verdicts(tree: &Tree, files: &[(String, String)]) -> Vec<String> {
    let findings = Run::of(&mut tree.audit(&Project::of(files), &[])).findings();
    let mut verdicts: Vec<_> =
        findings.iter().map(|each| format!("{} {} {}", each["rule"], each["severity"], each["path"])).collect();
    verdicts.sort();
    verdicts
}

/// Checks that rewriting every source of every case leaves its findings as they were.
fn assert_harmless(rewrite: impl Fn(&Tree, &str, &mut TestRng) -> String + Sync + Send) {
    check_all(&Tree::with_grown(), |tree| {
        let mut rng = seeded(1).new_rng();
        let mut files = tree.files.clone();
        for (path, text) in &mut files {
            if tree.sources().any(|(source, _)| source == path) {
                *text = rewrite(tree, text, &mut rng);
            }
        }
        let (before, after) = (verdicts(tree, &tree.files), verdicts(tree, &files));
        Vec::from_iter((before != after).then(|| format!("{}: {before:?} became {after:?}", tree.name)))
    });
}

/// Puts one of `fillers` after some of the commas, brackets and semicolons, on the lines where layout means nothing.
fn padded(text: &str, fillers: &[&str], rng: &mut TestRng) -> String {
    let mut output = String::new();
    let (mut is_continued, mut in_string, mut in_comment) = (false, false, false);
    for line in text.split_inclusive('\n') {
        let continues = line.trim_end().ends_with('\\');
        let is_fixed = is_continued || continues || in_string || in_comment || line.contains(['#', '"', '\'', '/']);
        for c in line.chars() {
            output.push(c);
            if !is_fixed && ",({;".contains(c) && rng.next_u32().is_multiple_of(3) {
                output += fillers[rng.next_u32() as usize % fillers.len()];
            }
        }
        is_continued = continues;
        in_comment = line.rfind("/*") > line.rfind("*/") || in_comment && !line.contains("*/");
        in_string ^= line.replace("\\\"", "").matches('"').count() % 2 == 1;
    }
    output
}

#[test]
fn reformatting_changes_no_finding() {
    // This rule reports once a line, so it counts lines.
    let fillers = |tree: &Tree| if tree.rules.contains("integer-only") { &["\t"][..] } else { &["\n", "\n\n  ", "\t"] };
    assert_harmless(|tree, text, rng| padded(text, fillers(tree), rng));
}

#[test]
fn comments_change_no_finding() {
    let long = format!("/* {} */", "capture graph break return; ".repeat(150));
    let comments =
        [&long, "/* atomicAdd(p, 1); printf(\"}\") */", "/* é🦊 cudaMemcpy( k<<<1, 1>>> */", "/* } launch_builder */"];
    assert_harmless(|_, text, rng| padded(text, &comments, rng));
}

/// The names that a Rust file binds with `let` and spells only where a variable can stand.
fn plain_locals(text: &str) -> Vec<&str> {
    let bound = text.split("let ").skip(1).map(|rest| rest.trim_start_matches("mut "));
    let names = bound.filter_map(|rest| rest.split_once(" = ")).map(|(name, _)| name);
    let is_plain = |name: &&str| {
        let mut uses = text.match_indices(*name).map(|(at, _)| (&text[..at], &text[at + name.len()..]));
        let is_variable = |(before, after): (&str, &str)| {
            let is_shorthand = before.rfind(['{', '(', '[', '=', ';']).is_some_and(|at| before[at..].starts_with('{'));
            let is_in_string = before.matches('"').count() % 2 == 1;
            let stands_alone = before.ends_with([' ', '(', '&', '[']) && after.starts_with([' ', ')', ',', '.', ';']);
            stands_alone && !is_in_string && (!is_shorthand || before.ends_with("let ") || before.ends_with("mut "))
        };
        name.chars().all(|c| c.is_ascii_lowercase() || c == '_') && name.len() > 2 && uses.all(is_variable)
    };
    names.filter(is_plain).collect()
}

#[test]
fn renamed_locals_change_no_finding() {
    assert_harmless(|tree, text, _| {
        // Only the names of arguments can show that they are swapped.
        let names = if tree.rules.contains("launch-abi") { Vec::new() } else { plain_locals(text) };
        names.iter().fold(text.to_owned(), |text, name| text.replace(name, &format!("{name}_2")))
    });
}

#[test]
fn every_truncation_ends_cleanly() {
    let sample = Project::sample();
    let texts = ["cuda/decay.cu", "cuda/probe.cu", "src/lib.rs"].map(|path| (path, sample.read(path)));
    let at_every_byte = texts.iter().flat_map(|(path, text)| (0..text.len()).map(move |end| (*path, &text[..end])));
    let trees = Tree::all();
    let mut rng = seeded(1).new_rng();
    let at_random = trees
        .iter()
        .flat_map(Tree::sources)
        .map(|(path, text)| (&**path, &text[..text.floor_char_boundary(rng.next_u32() as usize % (text.len() + 1))]));
    let truncations: Vec<_> = at_every_byte.chain(at_random).collect();
    check_all(&truncations.chunks(100).collect::<Vec<_>>(), |batch| {
        let project = Project::sample();
        for (index, (path, text)) in batch.iter().enumerate() {
            project.write(format!("cut{index}/{path}"), text);
        }
        let run = project.run(&["--select", "all", "--quiet", "--strict"]);
        let is_flaw = |line: &str| line.contains("only partly parsed");
        Vec::from_iter((run.status > 2 || !run.stderr.lines().all(is_flaw)).then_some(run.stderr))
    });
}

/// Types that all differ in more than sign: in C, in a launch and in an FFI declaration.
const TYPES: [[&str; 3]; 7] = [
    ["float", "f32", "f32"],
    ["double", "f64", "f64"],
    ["int", "i32", "i32"],
    ["size_t", "usize", "usize"],
    ["short", "i16", "i16"],
    ["const float*", "CudaSlice<f32>", "*const f32"],
    ["double*", "CudaSlice<f64>", "*mut f64"],
];

/// A list of indices into `TYPES`, and the same list with at most one change.
fn signature_pair() -> impl Strategy<Value = (Vec<usize>, Vec<usize>)> {
    let edit = (0..5, any::<prop::sample::Index>(), 0..TYPES.len());
    (prop::collection::vec(0..TYPES.len(), 1..7), edit).prop_filter_map("a silent pair", |(c, (how, at, ty))| {
        let (mut rust, at) = (c.clone(), at.index(c.len()));
        match how {
            0 => rust[at] = ty,
            1 => rust.push(ty),
            2 => drop(rust.pop()),
            _ => {}
        }
        // A 64-bit integer may stand for a pointer.
        let is_address = |(&a, &b): (&usize, &usize)| a.min(b) == 3 && a.max(b) >= 5;
        (!c.iter().zip(&rust).any(is_address)).then_some((c, rust))
    })
}

#[test]
fn signature_pairs_are_reported_exactly_when_they_differ() {
    let list = |types: &[usize], spell: &dyn Fn(usize, [&str; 3]) -> String| {
        types.iter().enumerate().map(|(index, ty)| spell(index, TYPES[*ty])).collect::<Vec<_>>()
    };
    let outcome = seeded(64).run(&signature_pair(), |(c, rust)| {
        let params = list(&c, &|index, [c, ..]| format!("{c} p{index}")).join(", ");
        let values = list(&rust, &|index, [_, value, _]| format!("a{index}: {value}")).join(", ");
        let pushes = list(&rust, &|index, _| format!(".arg(&a{index})")).concat();
        let declared = list(&rust, &|index, [.., ffi]| format!("a{index}: {ffi}")).join(", ");
        let cuda = format!("extern \"C\" __global__ void k({params}) {{}}\nextern \"C\" void host({params}) {{}}\n");
        let host = format!(
            "use cudarc::driver::*;\nextern \"C\" {{ fn host({declared}); }}\n\
             fn run(module: &CudaModule, stream: &CudaStream, config: LaunchConfig, {values}) {{\n\
             let k = module.load_function(\"k\").unwrap();\n\
             unsafe {{ stream.launch_builder(&k){pushes}.launch(config) }}.unwrap();\n}}\n"
        );
        let mut found = Project::of(&[("k.cu", cuda), ("lib.rs", host)]).found(&["--select", "launch-abi,ffi-abi"]);
        found.sort();
        let expected = if c == rust { &[][..] } else { &["ffi-abi lib.rs:2", "launch-abi lib.rs:5"] };
        prop_assert_eq!(found, expected);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn of_several_reads_that_feed_one_computation_the_first_is_cited() {
    for reads in 1..=8 {
        let calls: String = (0..reads).map(|at| format!("    apply(data, peak(data + {at}));\n")).collect();
        let source = format!(
            "__global__ void scale(float* data, float by) {{ data[threadIdx.x] *= by; }}\n\
             float peak(float* data) {{ float got; cudaMemcpy(&got, data, 4, cudaMemcpyDeviceToHost); return got; }}\n\
             void apply(float* data, float peak) {{ scale<<<1, 32>>>(data, 1.0f / peak); }}\n\
             void run(float* data) {{\n{calls}}}\n"
        );
        let findings = Project::of(&[("scale.cu", source)]).json(&["--select", "cpu-compute"]).findings();
        let cited: Vec<_> = findings.iter().map(|finding| finding["related"][0]["line"].as_u64()).collect();
        assert_eq!(cited, [Some(5)], "with {reads} reads");
    }
}
