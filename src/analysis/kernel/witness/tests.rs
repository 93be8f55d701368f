//! What the search makes of each idiom, with its sound twin.

use super::*;
use crate::analysis::kernel::tests::with_kernels;

pub fn launch(threads: u32, blocks: u32) -> Launch {
    let along_x = |size| [size, 1, 1].map(Extent::Exactly);
    Launch { origin: Origin::Settings, block: along_x(threads), grid: along_x(blocks), ..Launch::default() }
}

fn verdict(text: &str, launches: &[Launch]) -> Verdict {
    with_kernels(text, |kernels| kernels.verdict(kernels.resolver.index.named("k")[0], launches))
}

pub fn faults_in(text: &str, launches: &[Launch]) -> Vec<Fault> {
    let verdict = verdict(text, launches);
    assert_eq!(verdict.inspection, Inspection::Complete, "{text}");
    verdict.witnesses.into_iter().map(|witness| witness.fault).collect()
}

fn kernel(body: &str) -> String {
    format!(
        "struct Job {{ float* out; int n; }};
        __device__ void put(float* cells, int at, float v) {{ cells[at] = v; }}
        struct Wide {{ int v; __device__ Wide(int n) : v(n) {{}} }};
        struct Waiting {{ int v; __device__ Waiting(int n) : v(n) {{ __syncthreads(); }} }};
        __device__ void meet() {{ __syncthreads(); }}
        __device__ float spread(float v) {{
            for (int gap = 16; gap > 0; gap /= 2) v += __shfl_xor_sync(~0u, v, gap);
            return v;
        }}
        __device__ float total(float v, float* slots) {{
            v = spread(v);
            if (threadIdx.x % 32 == 0) slots[threadIdx.x / 32] = v;
            __syncthreads();
            return slots[0] + slots[1];
        }}
        __global__ void k(const float* x, float* out, const int* keys, int n, Job job) {{
            const int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
            __shared__ float s[256];
            extern __shared__ char carved[];
            {body}
        }}"
    )
}

fn kind(fault: &Fault) -> &'static str {
    match fault {
        Fault::SharedRace(race) if race.is_within_warp => "lanes",
        Fault::SharedRace(_) => "shared",
        Fault::GlobalRace(_) | Fault::Count { .. } => "global",
        Fault::Mask(_) => "mask",
        Fault::OutOfBounds { .. } => "bounds",
    }
}

/// Each row is the kinds of fault that a body has, and that body.
fn check(launches: &[Launch], rows: &[(&str, &str)]) {
    let wrong = rows.iter().filter_map(|&(expected, body)| {
        let found: Vec<_> = faults_in(&kernel(body), launches).iter().map(kind).collect();
        (found.join(" ") != expected).then(|| format!("{found:?}, not `{expected}`: {body}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn shared_memory_is_followed_through_helpers_casts_and_lambdas() {
    check(
        &[launch(64, 2)],
        &[
            ("shared", "put(s, t, x[i]); out[i] = s[63 - t];"),
            ("", "put(s, t, x[i]); meet(); out[i] = s[63 - t];"),
            ("shared", "auto fill = [&](int at) { s[at] = x[i]; }; fill(t); out[i] = s[0];"),
            ("shared", "s[t] = x[i]; out[i] = ((float4*)s)[t / 8].x;"),
            ("", "((float4*)s)[t].y = x[i]; out[i] = s[4 * t + 1];"),
            ("shared", "float* a = (float*)carved; float* b = a + n; b[t] = x[i]; out[i] = a[n];"),
            ("", "float* a = (float*)carved; float* b = a + n; b[t] = x[i]; out[i] = a[0];"),
            ("shared", "float* a = (float*)(((size_t)(carved + 5) + 7) & ~7ull); a[t] = x[i]; out[i] = a[0];"),
            ("shared", "out[i] = total(x[i], s) + total(x[i + n], s);"),
            ("", "out[i] = total(x[i], s) + total(x[i + n], s + 2);"),
            ("shared", "memcpy(s + t, x + i, 8);"),
            ("", "memcpy(s + t, x + i, 4);"),
        ],
    );
}

#[test]
fn whatever_may_synchronise_is_no_evidence() {
    check(
        &[launch(64, 1)],
        &[
            ("", "s[t] = x[i]; cg::this_thread_block().sync(); out[i] = s[0];"),
            ("", "auto block = cg::this_thread_block(); s[t] = x[i]; cg::sync(block); out[i] = s[0];"),
            ("", "s[t] = x[i]; asm volatile(\"bar.sync 1, 64;\"); out[i] = s[0];"),
            ("", "s[t] = x[i]; not_in_sight(); out[i] = s[0];"),
            ("", "s[t] = x[i]; NOT_IN_SIGHT; out[i] = s[0];"),
            ("", "s[t] = x[i]; if (n & 1) __syncthreads(); out[i] = s[0];"),
            ("shared", "s[t] = x[i]; __syncwarp(); out[i] = s[0];"),
            ("", "s[t] = x[i]; __syncwarp(); out[i] = s[t ^ 1];"),
            ("lanes", "s[t] = x[i]; out[i] = s[t ^ 1];"),
            ("shared", "s[t] = x[i]; if (t == 0) for (int j = 0; j < n; j++) out[i] += s[j];"),
            ("lanes", "s[t] = x[i]; if (t == 0) for (int j = 0; j < 8; j++) out[i] += s[j];"),
            (
                "",
                "auto w = cg::tiled_partition<32>(cg::this_thread_block()); s[t] = x[i]; w.sync(); out[i] = s[t ^ 1];",
            ),
            (
                "shared",
                "auto w = cg::tiled_partition<32>(cg::this_thread_block()); s[t] = x[i]; w.sync(); out[i] = s[0];",
            ),
            ("", "auto w = cg::tiled_partition<64>(cg::this_thread_block()); s[t] = x[i]; w.sync(); out[i] = s[0];"),
            ("shared", "s[t] = x[i]; Wide w = Wide(n); out[i] = s[0];"),
            ("", "s[t] = x[i]; Waiting w = Waiting(n); out[i] = s[0];"),
        ],
    );
}

#[test]
fn the_storage_of_a_block_primitive_needs_a_barrier_before_it_is_used_again() {
    let twice = |between: &str| {
        format!(
            "typedef cub::BlockReduce<float, 64> Reduce; __shared__ typename Reduce::TempStorage room;
            float a = Reduce(room).Sum(x[i]); {between} float b = Reduce(room).Sum(x[i + n]);
            if (t == 0) out[0] = a + b;"
        )
    };
    check(&[launch(64, 1)], &[("shared", &twice("")), ("", &twice("__syncthreads();"))]);
}

#[test]
fn a_race_must_make_a_difference() {
    check(
        &[launch(64, 1)],
        &[
            ("", "s[0] = 1.0f;"),
            ("", "s[0] = x[n];"),
            ("shared", "s[0] = x[i];"),
            ("", "s[t / 32] = spread(x[i]);"),
            ("", "atomicAdd(&s[0], x[i]);"),
            ("shared", "s[t] = x[i]; atomicMax((int*)out, s[0]);"),
            ("", "float first = s[0]; s[t] = x[i]; if (t == 0) out[0] = first;"),
            ("shared", "float first = s[0]; s[t] = x[i]; if (t == 32) out[0] = first;"),
            ("", "if (x[i] > 0) s[0] = x[i];"),
            ("", "s[keys[i]] = x[i];"),
            ("", "if (n & 1) s[t] = x[i]; else out[i] = s[0];"),
        ],
    );
}

#[test]
fn loops_turn_and_guards_pass_for_run_time_counts() {
    check(
        &[launch(64, 1)],
        &[
            ("shared", "for (int r = 0; r < n; r++) { s[t] = x[r + i]; __syncthreads(); out[i] += s[0]; }"),
            (
                "",
                "for (int r = 0; r < n; r++) { s[r % 2 * 64 + t] = x[r + i]; __syncthreads(); out[i] += s[r % 2 * 64]; }",
            ),
            ("", "for (int c = t % 32; c < n; c += 32) s[t / 32 * 32 + c] = x[i + c];"),
            ("shared", "for (int c = 0; c < n; c++) s[t + c] += x[i];"),
            ("shared", "if (i >= n) return; s[t] = x[i]; out[i] = s[0];"),
            ("shared", "s[t] = x[i]; if (i < n) out[i] = 0; else out[i] = s[0];"),
            ("shared", "s[t] = x[i]; if (i < n) { out[i] = 0; return; } out[i] = s[0];"),
            ("", "if (i < n - 1) out[i] = s[t]; else out[n] += x[i];"),
        ],
    );
}

#[test]
fn buffers_race_across_threads_and_blocks() {
    check(
        &[launch(64, 4)],
        &[
            ("global", "out[0] += x[i];"),
            ("global", "if (t == 0) out[0] += x[i];"),
            ("", "if (i == 0) out[0] += x[i];"),
            ("global", "out[t] = x[i];"),
            ("", "out[t] = x[t];"),
            ("global", "out[keys[i]] += 1;"),
            ("", "out[keys[i] * 256 + i] += 1;"),
            ("global", "out[i] = out[i + 1];"),
            ("global", "float v; out[i] = (v = out[i + 1], v + x[i]);"),
            ("global", "job.out[0] += x[i];"),
            ("", "job.out[i] += x[i];"),
            ("global", "out[FIRST_SLOT] += x[i];"),
            ("", "out[GLOBAL_INDEX] += x[i];"),
            ("", "if (IS_LEADER) out[0] += x[i];"),
            ("global", "out[i] = curand_uniform((curandState*)keys);"),
            ("", "out[i] = curand_uniform((curandState*)keys + i);"),
        ],
    );
    check(&[launch(64, 1)], &[("", "if (t == 0) out[0] += x[i];")]);
}

#[test]
fn masks_name_the_lanes_that_call() {
    check(
        &[launch(64, 1)],
        &[
            ("mask", "float v = 0; if (t < 8) v = spread(x[i]); out[i] = v;"),
            ("", "float v = 0; if (t < 32) v = spread(x[i]); out[i] = v;"),
            ("", "if (t >= 8) return; out[i] = spread(x[i]);"),
            ("", "if (t < 8) out[i] = spread(x[i]);"),
            ("", "float v = 0; if (t < 8) v = __shfl_sync(0xff, x[i], 0); out[i] = v;"),
            ("", "float v = 0; if (t < 8) v = __shfl_sync(__activemask(), x[i], 0); out[i] = v;"),
            ("", "if (t < 8) __syncwarp(); else __syncwarp(); out[i] = 0;"),
            ("mask", "out[i] = __shfl_sync(0xffff, x[i], 0);"),
        ],
    );
}

#[test]
fn indices_stay_within_what_is_declared_or_launched() {
    let arguments =
        vec![Argument::Unknown, Argument::Buffer(Length::Bytes(400)), Argument::Unknown, Argument::Integer(100)];
    check(
        &[Launch { shared_bytes: Some(256), arguments, ..launch(64, 2) }],
        &[
            ("bounds", "s[t * 8] = 0;"),
            ("bounds", "s[t - 1] = 0;"),
            ("bounds", "s[threadIdx.x - 1] = 0;"),
            ("", "if (t > 0) s[t - 1] = 0;"),
            ("bounds", "float own[40]; for (int r = 0; r <= 40; r++) own[r] = 0;"),
            ("", "float own[4]; for (int r = 0; r < job.n; r++) own[r * 4] = 0;"),
            ("bounds", "((float*)carved)[t + 1] = 0;"),
            ("", "((float*)carved)[t] = 0;"),
            ("bounds", "out[i] = 0;"),
            ("", "if (i < n) out[i] = 0;"),
            ("", "if (i < job.n) out[i] = 0;"),
            ("", "assert(i < job.n); out[i] = 0;"),
        ],
    );
}

#[test]
fn with_no_launch_a_fault_must_show_at_every_plausible_size() {
    check(
        &[],
        &[
            ("shared", "s[t] = x[i]; out[i] = s[0];"),
            ("", "if (t % 32 == 0) out[blockIdx.x] = x[i];"),
            ("", "for (int c = t; c < 512; c += 32) out[blockIdx.x * 512 + c] += 1;"),
            ("", "out[i] = __shfl_sync(0xffff, x[i], 0);"),
            ("", "s[t + 1] = 0;"),
            ("global", "out[0] += x[i];"),
        ],
    );
}

#[test]
fn a_test_for_the_first_block_does_not_suggest_a_second() {
    let text = "__global__ void k(float* out) { if (blockIdx.x == 0) out[999] = 0; out[threadIdx.x] += 1; }";
    assert_eq!(faults_in(text, &[]).len(), 0);
    assert_eq!(faults_in(text, &[launch(64, 2)]).len(), 1);
}

#[test]
fn the_largest_block_that_a_launch_allows_is_tried_for_bounds() {
    let capped =
        |most| Launch { block: [Extent::AtMost(most), Extent::Exactly(1), Extent::Exactly(1)], ..launch(1, 1) };
    let body = "__shared__ float slots[8]; out[i] = total(x[i], slots);";
    check(&[capped(1024)], &[("bounds", body)]);
    check(&[capped(256)], &[("", body)]);
}

#[test]
fn a_witness_names_both_threads_the_element_and_the_remedy() {
    let body = "__shared__ float tile[2][64];
        for (int r = 0; r < n; r++) { tile[1][t] = x[r + i]; __syncthreads(); out[i] += tile[1][40]; }";
    let [Fault::SharedRace(race)] = &faults_in(&kernel(body), &[launch(64, 1)])[..] else { panic!("one race") };
    assert_eq!(race.element.as_deref(), Some("tile[1][40]"));
    assert_eq!((race.earlier.thread.rank, race.earlier.mode), (0, Mode::Read));
    assert_eq!((race.later.thread.rank, race.later.mode), (40, Mode::Write));
    assert!(matches!(race.remedy, Remedy::BarrierInLoop(_)));
}

#[test]
fn a_kernel_that_is_not_run_says_why() {
    let inspection = |body: &str| verdict(&kernel(body), &[launch(64, 1)]).inspection;
    assert_eq!(inspection("again: out[0] += 1; if (n--) goto again;"), Inspection::Goto);
    assert_eq!(inspection("out[0] += ;"), Inspection::Unparsed);
    let doubling = (1..24).map(|level| format!("auto f{level} = [&] {{ f{0}(); f{0}(); }};", level - 1));
    let body = format!("auto f0 = [&] {{ out[i] = 0; }}; {} f23();", doubling.collect::<String>());
    assert_eq!(inspection(&body), Inspection::TooLong);
}
