//! Kernel effects, which no rule's fixtures show in full.

use super::Kernels;
use super::{Effects, Slot};
use crate::analysis::resolve::Resolver;
use crate::model::*;
use std::collections::BTreeSet;
use std::sync::Arc;

pub fn with_kernels<T>(text: &str, ask: impl FnOnce(&Kernels) -> T) -> T {
    let mut sources = Sources::default();
    sources.insert(Arc::new(SourceFile::new(FileId(0), "a.cu".into(), FileKind::Cuda, text.into())));
    let options = OptionsByFile::default();
    let units = crate::cuda::Frontend::default().units(
        &sources,
        &options,
        &[],
        &Default::default(),
        crate::cuda::Callers::LeftOut,
    );
    let project = Project { sources, units, packages: Vec::new(), options };
    let (names, tables) = Default::default();
    ask(&Kernels::new(&Resolver::new(&project, &names), &tables))
}

/// The effects of a kernel with this body, beside a few helpers.
fn effects(body: &str) -> Arc<Effects> {
    let text = format!(
        "enum {{ FIRST, SECOND }};
        __device__ void put(float* cells, int at, float v) {{ cells[at] = v; }}
        __device__ float warp_sum(float v) {{
            for (int gap = 16; gap > 0; gap /= 2) v += __shfl_xor_sync(~0u, v, gap);
            return v;
        }}
        __device__ void fold(float* s) {{
            for (int gap = 64; gap > 0; gap /= 2) {{
                if (threadIdx.x < gap) s[threadIdx.x] = fmaxf(s[threadIdx.x], s[threadIdx.x + gap]);
                __syncthreads();
            }}
        }}
        __device__ void take(float& total, float v) {{ total += v; }}
        __global__ void __launch_bounds__(2 * 64) k(const float* x, const float* y, float* out, int n) {{
            const int t = threadIdx.x, b = blockIdx.x, i = b * blockDim.x + t;
            __shared__ float s[128];
            float sum = 0.0f;
            {body}
        }}"
    );
    with_kernels(&text, |kernels| kernels.effects(kernels.resolver.index.named("k")[0]))
}

fn slots(slots: &[Slot]) -> BTreeSet<Slot> {
    slots.iter().copied().collect()
}

#[test]
fn slots_are_followed_through_constants_aliases_and_helpers() {
    let effects = effects(
        "float* tail = out + 4;
        tail[SECOND] = x[0] + x[n + 2] + y[i];
        put(out, n, __ldg(&x[7]));
        out[8] += 1.0f;
        out[9] = fmaxf(out[9], out[10]);
        float& last = out[11];
        last = 0.0f;
        atomicMax((int*)&out[12], 1);",
    );
    let [x, y, out, n] = &effects.params[..] else { panic!("four parameters") };
    let by_n = |offset| Slot::Param { index: 3, offset };
    assert_eq!(x.reads, slots(&[Slot::Constant(0), Slot::Constant(7), by_n(2)]));
    assert_eq!(y.reads, slots(&[Slot::Anywhere]));
    assert_eq!(out.writes, slots(&[Slot::Constant(5), Slot::Constant(11), by_n(0)]));
    assert_eq!(out.accumulates, slots(&[8, 9, 12].map(Slot::Constant)));
    assert_eq!(out.reads, slots(&[Slot::Constant(10)]));
    assert_eq!(*n, Default::default());
    assert!(effects.params.iter().all(|param| !param.escapes));
}

#[test]
fn a_pointer_that_cannot_be_followed_escapes() {
    let escapes: Vec<_> = effects("library_fill(out + 1, x[0]);").params.iter().map(|param| param.escapes).collect();
    assert_eq!(escapes, [false, false, true, false]);
}

#[test]
fn reductions_are_statistics() {
    for body in [
        "s[t] = x[i]; fold(s); if (t == 0) out[b] = s[0];",
        "s[t] = x[i]; if (t < 64) s[t] += s[t + 64]; if (t < 32) s[t] += s[t + 32]; if (!t) out[b] = s[0];",
        "sum = warp_sum(x[i]); if (t % 32 == 0) out[i / 32] = sum;",
        "for (int j = 0; j < n; ++j) sum += x[i * n + j]; out[i] = sum / n;",
        "for (int j = 0; j < n; ++j) take(sum, x[j]); *out = sum;",
        "for (int j = 0; j < n; ++j) if (x[j] > sum) sum = x[j]; out[0] = sum;",
        "for (int j = 0; j < n; ++j) if (x[j] > 0.0f) sum++; out[0] = sum;",
        "for (int j = 0; j < n; ++j) out[b] += x[b * n + j];",
        "int at = 0; for (int j = 0; j < n; ++j) { float v = x[j]; if (v > sum) { sum = v; at = j; } } out[0] = at;",
        "for (int r = b; r < n; r += gridDim.x) { sum = x[r * n]; for (int j = 1; j < n; ++j) sum = fminf(sum, x[r * n + j]); out[r] = sum; }",
        "for (int j = t; j < n; j += 128) { float d = x[j] - y[b]; sum += d * d; } s[t] = sum; fold(s); if (t == 0) out[b] = s[0];",
        "atomicAdd(out + b, x[i] * x[i]);",
        "__shared__ int at[128]; s[t] = x[i]; at[t] = i; for (int gap = 64; gap; gap /= 2) if (t < gap && s[t + gap] < s[t]) { s[t] = s[t + gap]; at[t] = at[t + gap]; } if (t == 0) out[b] = at[0];",
        "sum = cub::BlockReduce<float, 128>(s).Sum(x[i]); if (t == 0) out[b] = sum;",
        "s[t] = x[i]; __syncthreads(); if (t == 0) { for (int j = 0; j < 128; ++j) sum += s[j]; out[b] = sum; }",
    ] {
        let effects = effects(body);
        let statistic = effects.statistic.as_ref().map(|it| (&it.inputs[..], &it.outputs[..]));
        assert_eq!(statistic, Some((&[0][..], &[2][..])), "{body}");
    }
}

#[test]
fn products_rows_and_scans_are_not_statistics() {
    for body in [
        "out[i] = x[i] + y[i];",
        "const float* row = x + b * n; for (int j = 0; j < n; ++j) sum += row[j] * y[j]; out[b] = sum;",
        "for (int j = 0; j < n; ++j) sum += x[j] * unpack(y, j); out[b] = sum;",
        "for (int j = 0; j < n; ++j) { out[j] = sum; sum += x[j]; }",
        "int bits = 0; for (int j = 0; j < 8; ++j) bits |= (int)x[i * 8 + j] << j; out[i] = bits;",
        "for (int j = i; j < n; j += 128) out[j] += x[j];",
        "for (int j = 0; j < n; ++j) sum += x[b * n + j] * y[j * n + t]; out[i] = sum;",
        "for (int j = t; j < n; j += 32) sum = fmaf(x[b * n + j], y[j], sum); sum = warp_sum(sum); if (t == 0) out[b] = sum;",
        "sum = warp_sum(x[i]); out[i] = x[i] / sum;",
        "for (int j = 0; j < n; ++j) sum += x[j]; out[i] = x[i] / sum;",
        "for (int j = 0; j < n; ++j) sum += x[i * n + j]; for (int j = 0; j < n; ++j) out[i * n + j] = x[i * n + j] / sum;",
        "for (int j = 0; j < n; ++j) { sum += x[j]; out[j] = sum; }",
        "s[t] = x[i]; for (int d = 1; d < 128; d *= 2) if (t >= d) s[t] += s[t - d]; out[i] = s[t];",
        "atomicAdd(&out[(int)y[i]], x[i]);",
        "sum = x[i]; for (int j = 0; j < 4; ++j) sum = sum * 0.5f + 1.0f; out[i] = sum;",
    ] {
        assert_eq!(effects(body).statistic, None, "{body}");
    }
}

#[test]
fn dynamic_shared_memory_counts_when_every_launch_uses_it() {
    let always = |body: &str| effects(&format!("extern __shared__ float d[]; {body}")).dynamic_shared.is_some();
    assert!(always("if (i >= n) return; d[t] = x[i];"));
    assert!(always("float* half = d + 64; if (t < 64) put(half, t, 0.0f);"));
    assert!(!always("out[i] = 0.0f;"));
    assert!(!always("if (n > 32) d[t] = x[i];"));
    assert!(!always("if (n <= 32) { out[i] = 0.0f; return; } d[t] = x[i];"));
    assert!(!always("float* scratch = n > 32 ? out : d; scratch[t] = 0.0f;"));
}

#[test]
fn a_twin_computes_and_a_wrapper_launches() {
    let text = "__global__ void scale(float* x) { x[threadIdx.x] *= 2; }
        void scale_cpu(float* x, int n) { for (int i = 0; i < n; ++i) x[i] *= 2; }
        void scale_host(float* x, int n) { scale<<<(n + 31) / 32, 32>>>(x); }
        void scale_ref(float* x, int n) { scale_host(x, n * 2); }
        int cores_cpu(int n) { return n - 2; }";
    let names = |kernels: &Kernels| {
        let name = |id| kernels.project.declaration(id).name.to_string();
        kernels.host_twins().into_iter().map(|(host, kernel)| [name(host), name(kernel)]).collect::<Vec<_>>()
    };
    assert_eq!(with_kernels(text, names), [["scale_cpu", "scale"]]);
}

fn divergent_barriers(text: &str) -> usize {
    with_kernels(text, |kernels| kernels.divergent_barriers().len())
}

#[test]
fn a_thread_index_travels_through_any_number_of_loop_rounds() {
    let declared: String = (0..=40).map(|at| format!("int v{at} = 0; ")).collect();
    let shifted: String = (0..40).map(|at| format!("v{at} = v{}; ", at + 1)).collect();
    let text = format!(
        "__global__ void k(float* x, int n) {{
            {declared} for (int i = 0; i < n; ++i) {{ {shifted} v40 = threadIdx.x; }}
            if (v0 < 8) __syncthreads();
            x[0] = 1;
        }}"
    );
    assert_eq!(divergent_barriers(&text), 1);
}

#[test]
fn neither_distance_nor_other_code_hides_a_barrier() {
    let helpers: String = (0..200).map(|at| format!("__device__ void d{}() {{ d{at}(); }}\n", at + 1)).collect();
    let same_threads = "if (threadIdx.x < 8) x[1] = 2;".repeat(200);
    let text = format!(
        "__device__ void d0() {{ asm volatile(\"bar.sync 0;\"); }} {helpers}
        __global__ void k(float* x) {{ if (threadIdx.x < 8) d200(); {same_threads} x[0] = 1; }}"
    );
    assert_eq!(divergent_barriers(&text), 1);
}

#[test]
fn constant_slots_survive_a_chain_and_end_in_recursion_and_in_a_tree() {
    let written = |helpers: String| {
        let text = format!("{helpers} __global__ void k(float* x) {{ d40(x, 1); }}");
        with_kernels(&text, |kernels| {
            let effects = kernels.effects(kernels.resolver.index.named("k")[0]);
            (effects.params[0].writes.clone(), kernels.resolver.gaps.all().len())
        })
    };
    let levels = |body: fn(usize) -> String| {
        let level = |at| format!("__device__ void d{}(float* x, int i) {{ {} }}\n", at + 1, body(at));
        "__device__ void d0(float* x, int i) { x[i] = 0; }".to_owned() + &(0..40).map(level).collect::<String>()
    };
    assert_eq!(written(levels(|at| format!("d{at}(x, i + 1);"))), (slots(&[Slot::Constant(41)]), 0));
    let (tree, gaps) = written(levels(|at| format!("d{at}(x, i + {at}000); d{at}(x, i - {});", 1 << (at / 2))));
    assert!(tree.contains(&Slot::Anywhere) && gaps > 0);
    let cycle = "__device__ void back(float* x, int i) { d40(x, i + 1); }
        __device__ void d40(float* x, int i) { x[i] = 0; back(x, i + 1); }";
    assert!(written(cycle.into()).0.contains(&Slot::Anywhere));
}
