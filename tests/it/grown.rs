//! Generated projects with one fault each, which stays the same fault however far it is moved and whatever is added.

use crate::cases::Tree;
use crate::support::{Project, Run, check_all};

const KERNELS: &str = r#"extern "C" __global__ void damp(float* field, float factor) { field[threadIdx.x] *= factor; }
extern "C" __global__ void seed(float* field) { field[threadIdx.x] = 1.0f; }
extern "C" __global__ void mirror(const float* from, float* to) { to[threadIdx.x] = from[threadIdx.x]; }
extern "C" __global__ void mass(const float* field, float* out) {
    float all = 0.0f;
    for (int i = 0; i < 64; i++) { all += field[i]; }
    out[0] = all;
}
extern "C" __global__ void peak(const float* field, float* out) {
    float most = 0.0f;
    for (int i = 0; i < 64; i++) { most = fmaxf(most, field[i]); }
    out[0] = most;
}
"#;
const PARAMS: &str = "pond: &Pond, field: &mut CudaSlice<f32>, spare: &mut CudaSlice<f32>, factor: f32, calm: bool";
const ARGS: &str = "pond, field, spare, factor, calm";
const BEGIN: &str = "pond.stream.begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();";
const END: &str = "let graph = pond.stream.end_capture(FLAGS).unwrap().unwrap();";

fn launch(kernel: &str, args: &[&str]) -> String {
    let pushes: String = args.iter().map(|arg| format!(".arg({arg})")).collect();
    format!(
        "let kernel = pond.module.load_function(\"{kernel}\").unwrap();\n\
         unsafe {{ pond.stream.launch_builder(&kernel){pushes}.launch(LaunchConfig::for_num_elems(64)) }}.unwrap();"
    )
}

/// A function with `before`, `moved` and `after` for its body. Only `moved` goes into helpers.
struct Fault {
    rule: &'static str,
    before: String,
    moved: String,
    after: String,
}

fn faults() -> Vec<Fault> {
    let damp = launch("damp", &["&mut *field", "&factor"]);
    let fault = |rule, before: &str, moved: &str, after: &str| Fault {
        rule,
        before: before.into(),
        moved: moved.into(),
        after: after.into(),
    };
    let replays = format!("{END}\nfor _ in 0..9 {{\nfactor *= 0.5;\ngraph.launch().unwrap();\n}}");
    let fresh = "let field = &mut pond.stream.alloc_zeros::<f32>(64).unwrap();";
    vec![
        fault("capture-illegal-call", BEGIN, "pond.stream.synchronize().unwrap();", END),
        fault(
            "capture-illegal-call",
            &format!("let calm = true;\n{BEGIN}"),
            "if calm { pond.stream.synchronize().unwrap(); }",
            END,
        ),
        fault("capture-branch", BEGIN, &format!("if calm {{\n{damp}\n}}"), END),
        fault("capture-frozen-value", &format!("let mut factor = 1.0f32;\n{BEGIN}"), &damp, &replays),
        fault("cpu-compute", "let factor = pond.stream.clone_dtoh(field).unwrap()[0] * 0.5;", &damp, ""),
        fault(
            "fused-stats",
            &launch("mass", &["&*field", "&mut *spare"]),
            &launch("peak", &["&*field", "&mut *spare"]),
            "",
        ),
        fault("launch-order", fresh, &launch("mirror", &["&*field", "&mut *spare"]), &launch("seed", &["&mut *field"])),
        fault("launch-abi", "", &launch("damp", &["&mut *field", "&(factor as f64)"]), ""),
    ]
}

impl Fault {
    /// With `moved` under this many helpers, each in a file of its own, and beside this many unrelated functions.
    fn tree(&self, helpers: usize, unrelated: usize) -> Tree {
        let Fault { rule, before, moved, after } = self;
        let file = |code: String| format!("use crate::*;\nuse cudarc::driver::*;\n{code}\n");
        let below =
            |level: usize| if level == helpers { moved.clone() } else { format!("step{level}::step{level}({ARGS});") };
        let helper = |level| {
            (format!("src/step{level}.rs"), file(format!("pub fn step{level}({PARAMS}) {{\n{}\n}}", below(level + 1))))
        };
        let other = |number| {
            let work = launch("damp", &["&mut *field", &format!("&{number}.0f32")]);
            format!("pub fn other{number}({PARAMS}) {{\n{work}\n}}\n#[test]\nfn plain{number}() {{ assert!(true); }}\n")
        };
        let modules: String = (0..helpers).map(|level| format!("pub mod step{level};\n")).collect();
        let root = format!(
            "{modules}pub mod others;\npub struct Pond {{ stream: Arc<CudaStream>, module: Arc<CudaModule> }}\n\
             pub fn advance({PARAMS}) {{\n{before}\n{}\n{after}\n}}",
            below(0)
        );
        let mut files: Vec<_> = (0..helpers).map(helper).collect();
        files.push(("src/others.rs".into(), file((0..unrelated).map(other).collect())));
        files.extend([("src/lib.rs".into(), file(root)), ("pond.cu".into(), KERNELS.into())]);
        Tree {
            name: format!("{rule} under {helpers} helpers, beside {unrelated}"),
            rules: (*rule).into(),
            files,
            expected: Vec::new(),
        }
    }
}

/// Each fault, far from its cause and among much else.
pub fn trees() -> Vec<Tree> {
    faults().iter().map(|fault| fault.tree(12, 120)).collect()
}

/// Checks that each fault gives its one finding at each of these numbers of helpers and of unrelated functions.
fn assert_found(sizes: &[(usize, usize)]) {
    let trees: Vec<_> = faults()
        .iter()
        .flat_map(|fault| sizes.iter().map(|&(helpers, unrelated)| fault.tree(helpers, unrelated)))
        .collect();
    check_all(&trees, |tree| {
        let run = Run::of(&mut tree.audit(&Project::of(&tree.files), &[]));
        let is_whole = run.places().len() == 1 && run.value()["gaps"] == serde_json::json!([]);
        Vec::from_iter((!is_whole).then(|| format!("{}: {:?} {}", tree.name, run.places(), run.stderr)))
    });
}

#[test]
fn moving_code_into_a_helper_changes_no_finding() {
    assert_found(&[(0, 0), (1, 0)]);
}

#[test]
fn wrapping_a_helper_in_more_changes_no_finding() {
    assert_found(&[(2, 0), (7, 0), (70, 0)]);
}

#[test]
fn unrelated_code_changes_no_finding() {
    assert_found(&[(3, 400)]);
}

#[test]
fn a_limit_that_bites_is_told_in_the_notes_in_json_and_in_sarif() {
    let params: Vec<_> = (0..70).map(|number| format!("float* p{number}")).collect();
    let kernel = format!("\nextern \"C\" __global__ void wide({}) {{ p69[0] = 1.0f; }}", params.join(", "));
    let host = format!("use cudarc::driver::*;\nfn run(pond: &Pond) {{\n{}\n}}", launch("wide", &[]));
    let project = Project::of(&[("wide.cu", kernel), ("lib.rs", host)]);
    let run = project.json(&[]).remarks("wide.cu:2: not fully analysed: this kernel has more than 64 parameters");
    let gap = &run.value()["gaps"][0];
    assert_eq!([&gap["path"], &gap["limit"]], ["wide.cu", "parameters"]);
    let log = project.run(&["--format", "sarif"]).value();
    let place = &log["runs"][0]["invocations"][0]["toolExecutionNotifications"][0]["locations"][0];
    assert_eq!(place["physicalLocation"]["region"]["startLine"], 2);
}

/// A struct with two streams, and the `functions` that use them.
fn with_two_streams(functions: &str) -> Project {
    let rig = "__global__ void fill(float* row) { row[threadIdx.x] = 1.0f; }
        struct Rig { cudaStream_t main, side; float* row; };
        void open(Rig* rig) { cudaStreamCreate(&rig->main); cudaStreamCreate(&rig->side); }
        void race(Rig* rig, float* out) {
            fill<<<1, 64, 0, rig->side>>>(rig->row);
            cudaMemcpyAsync(out, rig->row, 256, cudaMemcpyDeviceToDevice, rig->main);
        }\n";
    Project::of(&[("rig.cu", format!("{rig}{functions}"))])
}

fn assert_race_and_gap(project: &Project, limit: &str) {
    let report = project.json(&["--select", "stream-race"]).value();
    assert_eq!([report["findings"].as_array().unwrap().len(), report["gaps"].as_array().unwrap().len()], [1, 1]);
    assert_eq!(report["gaps"][0]["limit"], limit);
}

fn users_of(stream: &str, count: usize) -> String {
    (0..count)
        .map(|n| format!("void {stream}{n}(Rig* rig) {{ fill<<<1, 64, 0, rig->{stream}>>>(rig->row); }}\n"))
        .collect()
}

#[test]
fn a_second_busy_stream_is_told_and_keeps_its_own_races() {
    assert_race_and_gap(&with_two_streams(&(users_of("main", 200) + &users_of("side", 150))), "streams");
}

#[test]
fn work_that_doubles_with_each_caller_is_told_once() {
    let doubling = (0..30).map(|n| format!("void side{}(Rig* rig) {{ side{n}(rig); side{n}(rig); }}\n", n + 1));
    let functions = users_of("main", 40) + &users_of("side", 1) + &doubling.collect::<String>();
    assert_race_and_gap(&with_two_streams(&functions), "schedule");
}
