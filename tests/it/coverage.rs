//! Every launch site is counted, and one that went unchecked is a finding.

use crate::support::Project;

const MANIFEST: &str = "[package]\nname = 'tide'\n[dependencies]\ncudarc = '0.17'\n";
const KERNEL: &str = "extern \"C\" __global__ void rise(float* depth, int n) { depth[n] = 0; }\n";

fn project(host: &str) -> Project {
    Project::of(&[("Cargo.toml", MANIFEST), ("cuda/tide.cu", KERNEL), ("src/lib.rs", host)])
}

/// The number of launches, and the places of the findings.
fn unverified(project: &Project) -> (u64, Vec<String>) {
    let run = project.json(&["--select", "unverified-launch"]).exits(0);
    let places = run.places().iter().map(|place| place.replace("unverified-launch ", "")).collect();
    (run.value()["coverage"]["launches"].as_u64().unwrap(), places)
}

const UNKNOWN_NAMES: &str = "use cudarc::driver::*;
pub fn step(module: &CudaModule, stream: &CudaStream, depth: &mut CudaSlice<f32>, cfg: LaunchConfig) {
    let (known, other) = (module.load_function(\"rise\").unwrap(), registry::kernel());
    unsafe { stream.launch_builder(&known).arg(depth).arg(&1).launch(cfg) };
    unsafe { stream.launch_builder(&other).arg(depth).launch(cfg) };
    unsafe { stream.launch_builder(&other).arg(&2).launch(cfg) };
}
pub fn never(stream: &CudaStream, cfg: LaunchConfig) {
    if false { unsafe { stream.launch_builder(&registry::kernel()).launch(cfg) }; }
}";

#[test]
fn a_function_has_one_finding_at_its_first_unchecked_launch() {
    let project = project(UNKNOWN_NAMES);
    assert_eq!(unverified(&project), (4, vec!["src/lib.rs:5".into()]));
    project.run(&[]).exits(0).prints("[LOW] unverified-launch").prints("2 launches in `step` are not checked");
    assert!(project.found(&["--select", "defects"]).is_empty());
}

#[test]
fn a_raised_severity_insists_on_coverage() {
    let project = project(UNKNOWN_NAMES);
    project.write("foxaudit.toml", "[severity]\nunverified-launch = 'high'");
    project.run(&[]).exits(1).prints("[HIGH] unverified-launch");
}

#[test]
fn a_baseline_takes_no_launch_that_only_an_unreadable_kernel_leaves_unchecked() {
    let project = project(UNKNOWN_NAMES);
    let write = ["--write-baseline", "known.json"];
    project.run(&write).remarks("holds 1 in all");
    let before = project.read("known.json");
    project.write("cuda/tide.cu", format!("// \0\n{KERNEL}"));
    project.run(&write).remarks("no unverified launch was added");
    assert_eq!(project.read("known.json"), before);
}

#[test]
fn each_caller_of_a_shim_in_c_counts() {
    let project = project(
        "extern \"C\" { fn fire(kernel: *const c_void, slots: *mut *mut c_void); fn pick() -> *const c_void; }
        unsafe fn submit(kernel: *const c_void, slots: &[*mut c_void]) { fire(kernel, slots.as_ptr() as *mut _) }
        pub unsafe fn ebb(depth: *mut f32) { submit(pick(), &[&depth as *const _ as *mut c_void]) }
        pub unsafe fn flow(depth: *mut f32) {
            submit(pick(), &[&depth as *const _ as *mut c_void]);
            submit(pick(), &elsewhere::slots());
        }",
    );
    project.write(
        "cuda/fire.cu",
        "extern \"C\" void fire(void* kernel, void** slots) { cudaLaunchKernel(kernel, 1, 32, slots, 0, 0); }",
    );
    assert_eq!(unverified(&project), (3, vec!["src/lib.rs:3".into(), "src/lib.rs:5".into()]));
    project.write("foxaudit.toml", "[[api.launch]]\ncall = 'submit'\nfunction = 0\narguments = 1");
    project.edit("src/lib.rs", "pick(), &[", "\"rise\", &[");
    assert_eq!(unverified(&project), (3, vec!["src/lib.rs:5".into()]));
}

#[test]
fn each_caller_counts_where_a_wrapper_converts_the_list() {
    let project = project(
        "use cudarc::runtime::sys::*;
        unsafe fn raw(kernel: *const c_void, slots: &mut [*mut c_void]) {
            cudaLaunchKernel(kernel, GRID, BLOCK, slots.as_mut_ptr(), 0, STREAM);
        }
        unsafe fn packed<P: pack::Pack>(kernel: *const c_void, pack: &mut P) { raw(kernel, &mut pack.slots()) }
        pub unsafe fn ebb(depth: *mut f32) { packed(table::RISE, &mut pack::Two::new(depth, 1)) }
        pub unsafe fn flow(depth: *mut f32) { packed(table::RISE, &mut pack::Two::new(depth, 2)) }",
    );
    assert_eq!(unverified(&project), (2, vec!["src/lib.rs:6".into(), "src/lib.rs:7".into()]));
    project.edit("src/lib.rs", "packed(table::RISE, &mut pack::Two::new(depth, 1))", "");
    project.edit("src/lib.rs", "packed(table::RISE, &mut pack::Two::new(depth, 2))", "");
    assert_eq!(unverified(&project), (1, vec!["src/lib.rs:5".into()]));
}

#[test]
fn a_function_that_works_its_list_out_is_no_wrapper() {
    let project = project(
        "use cudarc::runtime::sys::*;
        pub struct Engine { tables: store::Tables }
        impl Engine {
            fn columns(&self, table: &str) -> Vec<u64> { self.tables.addresses(table) }
            unsafe fn scan(&self, table: &str) {
                let mut slots: Vec<*mut c_void> = Vec::new();
                for column in self.columns(table).iter_mut() { slots.push(column as *mut u64 as *mut c_void); }
                cudaLaunchKernel(table::SCAN, GRID, BLOCK, slots.as_mut_ptr(), 0, STREAM);
            }
            pub unsafe fn query(&self, text: &str) { self.scan(text) }
        }
        pub unsafe fn report(engine: &Engine) { engine.query(\"ebb\"); engine.query(\"flow\") }",
    );
    assert_eq!(unverified(&project), (1, vec!["src/lib.rs:8".into()]));
}

#[test]
fn a_list_is_followed_through_two_wrappers_whatever_is_known_of_the_receiver() {
    let project = project(
        "use cudarc::driver::*;
        pub struct Queue(CudaStream);
        impl Queue {
            unsafe fn raw(&self, kernel: CUfunction, slots: &mut [*mut c_void]) {
                result::launch_kernel(kernel, GRID, BLOCK, 0, self.0.cu_stream(), slots);
            }
            pub unsafe fn launch(&self, kernel: CUfunction, slots: &mut [*mut c_void]) { self.raw(kernel, slots) }
        }
        pub unsafe fn ebb(queue: &Queue, module: CUmodule, mut depth: u64) {
            let kernel = result::module::get_function(module, \"rise\").unwrap();
            queue.launch(kernel, &mut [&mut depth as *mut _ as *mut c_void]);
            pool::current().launch(kernel, &mut [&mut depth as *mut _ as *mut c_void]);
        }",
    );
    assert_eq!(unverified(&project), (2, vec![]));
    assert_eq!(project.found(&["--select", "launch-abi"]), ["launch-abi src/lib.rs:11", "launch-abi src/lib.rs:12"]);
}

#[test]
fn a_launch_in_a_closure_is_not_put_at_the_call_that_runs_it() {
    let project = project(
        "use cudarc::driver::*;
        fn locked(work: impl FnOnce()) { work() }
        unsafe fn fire(mut list: LaunchArgs) { list.launch(CFG); }
        pub unsafe fn step(stream: &CudaStream, kernel: &CudaFunction, depth: &mut CudaSlice<f32>) {
            locked(|| {
                let mut list = stream.launch_builder(kernel);
                list.arg(depth);
                fire(list);
            })
        }",
    );
    assert_eq!(unverified(&project), (1, vec!["src/lib.rs:6".into()]));
}

#[test]
fn a_launch_by_module_and_name_is_checked() {
    let project = project(
        "use trueno_gpu::driver::{CudaModule, CudaStream, LaunchConfig};
        pub unsafe fn step(stream: &CudaStream, module: &mut CudaModule, cfg: &LaunchConfig, mut depth: u64) {
            stream.launch_kernel(module, \"rise\", cfg, &mut [&mut depth as *mut _ as *mut c_void]);
        }",
    );
    assert_eq!(project.found(&["--select", "launch-abi,coverage"]), ["launch-abi src/lib.rs:3"]);
}

#[test]
fn a_broken_manifest_is_no_clean_pass() {
    let project = project("");
    project.write("Cargo.toml", MANIFEST.replace("[dependencies]", "[dependencies"));
    project
        .run(&[])
        .exits(0)
        .remarks("Cargo.toml: only partly parsed: syntax error at line 3")
        .prints("violation: none");
    project.run(&["--strict"]).exits(2);
}

#[test]
fn a_file_of_any_name_that_a_macro_includes_is_audited() {
    let project = project("");
    project.write("cuda/all.cu", "#define PART \"sum.part\"\n#include PART\n");
    project.write("cuda/sum.part", crate::support::RACY);
    assert_eq!(project.found(&[]), ["atomic-add cuda/sum.part:2"]);
}
