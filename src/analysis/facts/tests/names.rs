//! What the names in a test give away.

use crate::analysis::facts::prelude::*;
use crate::analysis::resolve::vocabulary::without_overflow_mode;

/// A machine with no GPU has no other maker's either.
pub fn says_any_gpu(name: &str) -> bool {
    says_gpu(name) || says_other_gpu(name)
}

pub fn says_other_gpu(name: &str) -> bool {
    NAMES.other_gpus.iter().any(|maker| has_any_of(name, maker)) && !says_gpu(name)
}

pub fn says_cpu(name: &str) -> bool {
    has_any_of(name, "cpu ref reference naive gold golden oracle serial sequential scalar")
        && !matches!(name, "as_ref" | "by_ref" | "from_ref" | "to_scalar")
}

/// Whether code that stands in for the GPU's path names the host.
pub fn says_fallback(code: &str) -> bool {
    has_any_of(code, "cpu host fallback reference")
}

/// What a predicate of this name answers when there is no GPU.
pub fn answer_without_gpu(name: &str) -> Option<bool> {
    if has_any_of(name, "no skip missing unavailable absent without lacks") {
        return Some(true);
    }
    has_any_of(name, "available has have present found usable ready detected exists probe init").then_some(false)
}

/// A function that allocates, moves, wraps or converts its data, and works nothing out.
pub fn only_converts(name: &str) -> bool {
    let verbs = "to as from into cast convert new clone copy round pack bits bytes widen narrow make build create shape \
        len alloc allocate";
    has_any_of(name, verbs) && !says_cpu(name) || has_any_of(name, "flat flatten") || name.starts_with("with_")
}

pub fn compares(name: &str) -> bool {
    let verbs = "assert expect require check verify validate compare cmp close allclose approx near eq equal match \
        matches same diff err error mismatch mismatches cos cosine divergence";
    has_any_of(name, verbs)
}

/// A verifier checks a result against a claim and a transcript, and has no expected value.
pub fn verifies_proof(name: &str, operands: usize) -> bool {
    /// Two values, with a length, a tolerance and a label.
    const MOST_COMPARED: usize = 5;
    name.starts_with("verify") && operands > MOST_COMPARED
}

/// A library's function that does arithmetic on a whole collection, or sorts it.
pub fn computes_over(name: &str) -> bool {
    const NAMES: &str = "sum product fold reduce scan dot matmul mean softmax cumsum accumulate inner_product \
        partial_sum inclusive_scan exclusive_scan max_element min_element reverse";
    name.starts_with("sort") || NAMES.split_whitespace().any(|one| one == name)
}

/// A library's function that does arithmetic on numbers.
pub fn computes(name: &str) -> bool {
    const NAMES: &str = "min max clamp abs sqrt cbrt recip exp exp2 ln ln_1p log log2 log10 sin cos tan tanh erf floor \
        ceil signum pow powi powf hypot mul_add add sub mul div rem neg fma fmax fmin fabs rotate_left rotate_right \
        count_ones";
    let bare = without_overflow_mode(name);
    NAMES.split_whitespace().any(|one| one == bare || bare.strip_suffix('f') == Some(one))
}

/// The name of a type whose values live on the device, such as `CudaBuffer`.
pub fn is_gpu_buffer(name: &str) -> bool {
    says_gpu(name) && has_any_of(name, "buffer slice tensor vec array matrix") && !has_any_of(name, "host pinned")
}

/// Whether the function works out how many blocks or words something takes, which is a shape and no result.
pub fn counts_parts(name: &str) -> bool {
    has_any_of(name, "div divide") && has_any_of(name, "ceil up")
}
