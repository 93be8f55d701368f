//! `fixtures/trainer` keeps the whole contract, and one hurried edit breaks one invariant.

use crate::support::{NOTHING, Project, check_all, files_in, place, repository};

const BUILD: &str = "crates/kernels/build.rs";
const COMMON: &str = "crates/kernels/cuda/common.cuh";
const CONSTANTS: &str = "crates/kernels/src/lib.rs";
const KERNELS: &str = "crates/kernels/cuda/monitor.cu";
const MEMORY: &str = "crates/gpu/src/memory.rs";
const MODEL: &str = "crates/trainer/src/model.rs";
const MONITOR: &str = "crates/trainer/src/monitor.rs";
const TESTS: &str = "crates/trainer/tests/descent.rs";
const TRAINER: &str = "crates/trainer/src/lib.rs";

struct Hurry {
    rule: &'static str,
    /// A file, some text in it, and what replaces that.
    edit: [&'static str; 3],
    /// A file, and text on the line of the finding.
    found_at: [&'static str; 2],
}

const HURRIES: [Hurry; 21] = [
    Hurry {
        rule: "atomic-add",
        edit: [KERNELS, "moments[2 * blockIdx.x] = sum / size;", "atomicAdd(&moments[2 * blockIdx.x], sum / size);"],
        found_at: [KERNELS, "atomicAdd"],
    },
    Hurry {
        rule: "unmapped-copy",
        edit: [MODEL, "upload(self.staging.as_slice())", "upload(&weights.to_vec())"],
        found_at: [MEMORY, "memcpy_htod_sync"],
    },
    Hurry {
        rule: "nvrtc",
        edit: [
            MONITOR,
            "let module = Module::load(kernels::MONITOR)?;",
            r#"let ptx = cudarc::nvrtc::compile_ptx(include_str!("../../kernels/cuda/monitor.cu")).unwrap();
               let module = Module::load(ptx.to_src().as_bytes())?;"#,
        ],
        found_at: [MONITOR, "compile_ptx"],
    },
    Hurry {
        rule: "launch-abi",
        edit: [MODEL, "push_f32(self.max_norm as f32)", "push_f64(self.max_norm)"],
        found_at: [MODEL, "push_f64"],
    },
    Hurry {
        rule: "capture-branch",
        edit: [TRAINER, "self.model.backward(stream)?;", "if self.steps > 10 { self.model.backward(stream)?; }"],
        found_at: [TRAINER, "self.steps > 10"],
    },
    Hurry {
        rule: "fused-stats",
        edit: [
            MONITOR,
            "pub fn moments(",
            "pub fn summarise_each(&self, stream: CUstream, weights: &DeviceArray) -> Result<()> {
                 for group in 0..self.groups as u64 {
                     let mut args = RawArgs::default();
                     args.push_ptr(weights.address() + group * self.group_size as u64 * 4);
                     args.push_i32(self.group_size as i32).push_ptr(self.moments.address() + group * 8);
                     unsafe { raw_launch(self.group_moments, 1, THREADS, stream, &mut args) }?;
                 }
                 Ok(())
             }

             pub fn moments(",
        ],
        found_at: [MONITOR, "self.group_moments, 1,"],
    },
    Hurry {
        rule: "env-rerun",
        edit: [BUILD, r#"setting("CUDA_ARCH", "sm_90")"#, r#"env::var("CUDA_ARCH").unwrap_or("sm_90".into())"#],
        found_at: [BUILD, "CUDA_ARCH"],
    },
    Hurry {
        rule: "launch-order",
        edit: [
            TRAINER,
            "self.model.backward(stream)?;",
            "self.monitor.check_gradient(stream, status)?;\nself.model.backward(stream)?;",
        ],
        found_at: [MONITOR, "raw_launch(self.gradient_canary"],
    },
    Hurry {
        rule: "cpu-test-fallback",
        edit: [TESTS, "let device = Device::open().unwrap();", "let Ok(device) = Device::open() else { return };"],
        found_at: [TESTS, "else { return }"],
    },
    Hurry {
        rule: "cpu-compute",
        edit: [
            TRAINER,
            "self.report()?;",
            "let rate = self.status.get(slot::RATE) / (1.0 + self.loss());\nself.status.set(slot::RATE, rate);",
        ],
        found_at: [TRAINER, "let rate ="],
    },
    Hurry {
        rule: "shared-race",
        edit: [COMMON, "partial[threadIdx.x] = value;\n    __syncthreads();", "partial[threadIdx.x] = value;"],
        found_at: [COMMON, "+= partial"],
    },
    Hurry {
        rule: "warp-mask",
        edit: [
            KERNELS,
            "sum += values[i] * values[i];",
            "sum += values[i] * values[i];\nif (threadIdx.x < 16) sum += __shfl_down_sync(0xffffffff, sum, 8);",
        ],
        found_at: [KERNELS, "__shfl_down_sync"],
    },
    Hurry {
        rule: "out-of-bounds",
        edit: [COMMON, "return partial[0];", "return partial[THREADS];"],
        found_at: [COMMON, "return partial"],
    },
    Hurry {
        rule: "global-race",
        edit: [KERNELS, "if (threadIdx.x == 0) status[slot] = sqrtf(sum);", "status[slot] += sqrtf(sum);"],
        found_at: [KERNELS, "status[slot] +="],
    },
    Hurry {
        rule: "mirror-constant",
        edit: [CONSTANTS, "THREADS: u32 = 128", "THREADS: u32 = 64"],
        found_at: [CONSTANTS, "THREADS"],
    },
    Hurry {
        rule: "stream-race",
        edit: [
            TRAINER,
            "fn report(",
            "pub fn probe(&self) -> Result<()> {
                 let side = cudarc::driver::result::stream::create(StreamKind::NonBlocking)?;
                 self.model.forward(self.device.stream())?;
                 self.monitor.norm(side, &self.model.errors, self.model.rows, &self.status, slot::LOSS)
             }
             
             fn report(",
        ],
        found_at: [MONITOR, "raw_launch(self.root_of_squares"],
    },
    Hurry {
        rule: "unsynchronised-read",
        edit: [
            TRAINER,
            "self.device.wait()?;\n        println!",
            "assert!(self.monitor.moments()[0].is_finite());\nself.device.wait()?;\nprintln!",
        ],
        found_at: [TRAINER, "is_finite"],
    },
    Hurry {
        rule: "dangling-buffer",
        edit: [
            MONITOR,
            "args.push_ptr(weights.address())",
            "let scratch = DeviceArray::zeroed(self.groups)?.address();\nargs.push_ptr(scratch)",
        ],
        found_at: [MONITOR, "raw_launch(self.group_moments"],
    },
    Hurry {
        rule: "launch-limit",
        edit: [
            MONITOR,
            "pub fn moments(",
            "pub fn check_each(&self, stream: CUstream, status: &MappedBuffer<f32>, rows: u32) -> Result<()> {
                 let mut args = RawArgs::default();
                 args.push_ptr(status.address());
                 unsafe { raw_launch(self.gradient_canary, 1, rows, stream, &mut args) }
             }
             
             pub fn moments(",
        ],
        found_at: [MONITOR, "1, rows,"],
    },
    Hurry {
        rule: "index-overflow",
        edit: [
            MONITOR,
            "pub fn moments(",
            "pub fn summarise_all(&self, stream: CUstream, values: &DeviceArray, count: usize) -> Result<()> {
                 let mut args = RawArgs::default();
                 args.push_ptr(values.address()).push_i32(1).push_ptr(self.moments.address());
                 unsafe { raw_launch(self.group_moments, count as u32, THREADS, stream, &mut args) }
             }
             
             pub fn moments(",
        ],
        found_at: [MONITOR, "count as u32"],
    },
    Hurry {
        rule: "unchecked-launch",
        edit: [
            MODEL,
            "unsafe { raw_launch(self.anneal, 1, 1, stream, &mut args) }",
            "let _ = unsafe { raw_launch(self.anneal, 1, 1, stream, &mut args) };\nOk(())",
        ],
        found_at: [MODEL, "self.anneal, 1"],
    },
];

fn trainer() -> Project {
    Project::of(&files_in(&repository().join("fixtures/trainer")))
}

fn hurried(hurry: &Hurry) -> Project {
    let (project, [path, from, to]) = (trainer(), hurry.edit);
    project.edit(path, from, to);
    project
}

#[test]
fn is_clean_and_wholly_understood() {
    let run = trainer().json(&["--strict", "--extend-select", "robustness"]).exits(0);
    assert_eq!(run.places(), NOTHING);
    let coverage = &run.value()["coverage"];
    assert_eq!([&coverage["launches"], &coverage["launches_checked"]], [7, 7]);
}

#[test]
fn each_hurried_edit_gives_one_finding() {
    check_all(&HURRIES, |hurry| {
        let (project, [path, text]) = (hurried(hurry), hurry.found_at);
        let line = project.read(path).lines().position(|line| line.contains(text)).unwrap() + 1;
        let expected = [format!("{} {path}:{line}", hurry.rule)];
        let found = project.found(&["--extend-select", "robustness"]);
        Vec::from_iter((found != expected).then(|| format!("expected {expected:?}, found {found:?}")))
    });
}

#[test]
fn a_round_trip_on_every_hundredth_step_cites_the_cold_path_and_shows_its_chain() {
    let hurry = HURRIES.iter().find(|hurry| hurry.rule == "cpu-compute").unwrap();
    let finding = hurried(hurry).json(&[]).findings().remove(0);
    assert_eq!(finding["memory"], "pearl_cold_path_no_exception_to_gpu_drives.md", "{}", place(&finding));
    let line = finding["line"].as_u64().unwrap();
    let chain: Vec<_> =
        finding["related"].as_array().unwrap().iter().map(|end| end["line"].as_u64().unwrap()).collect();
    assert_eq!(chain, [line, line + 1]);
}
