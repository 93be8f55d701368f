//! What the names of standard and CUDA library functions say.

/// Functions that are single precision for `float` operands, and double for any other.
pub fn is_overloaded_math(name: &str) -> bool {
    matches!(
        name,
        "exp" | "exp2" | "exp10" | "expm1" | "log" | "log2" | "log10" | "log1p" | "sqrt" | "rsqrt" | "cbrt" | "pow"
    ) || matches!(name, "sin" | "cos" | "tan" | "asin" | "acos" | "atan" | "atan2" | "sinpi" | "cospi" | "hypot")
        || matches!(name, "sinh" | "cosh" | "tanh" | "asinh" | "acosh" | "atanh" | "erf" | "erfc" | "erfinv" | "fma")
        || matches!(name, "fabs" | "abs" | "floor" | "ceil" | "round" | "rint" | "nearbyint" | "trunc" | "fmod")
        || matches!(name, "min" | "max" | "fmin" | "fmax" | "fdim" | "remainder" | "lgamma" | "tgamma" | "normcdf")
}

/// `expf`, `__expf`, `__fmul_rn` and their kind, which take and give `float`.
pub fn is_single_math(name: &str) -> bool {
    let bare = name.trim_start_matches("__");
    let rounded = bare.rsplit_once('_').filter(|(_, mode)| matches!(*mode, "rn" | "rz" | "ru" | "rd"));
    bare.strip_suffix('f')
        .is_some_and(|stem| is_overloaded_math(stem) || matches!(stem, "copysign" | "ldexp" | "saturate" | "fdivide"))
        || rounded.is_some_and(|(stem, _)| {
            matches!(stem, "fadd" | "fsub" | "fmul" | "fdiv" | "fmaf" | "frcp" | "fsqrt" | "frsqrt")
        })
}

pub fn converts_to_float(name: &str) -> bool {
    let conversion = name.split_once("2float").is_some_and(|(_, rest)| rest.is_empty() || rest.starts_with('_'));
    name.starts_with("__") && (conversion || name.ends_with("_as_float"))
        || matches!(name, "curand_uniform" | "curand_normal")
}

/// Whether so many types have a method of this name that the name alone says nothing.
pub fn is_standard_method(name: &str) -> bool {
    const NAMES: &str = "abs add all and_then any append arg args as_bytes as_mut as_mut_ptr as_mut_slice as_ptr \
        as_raw as_ref as_slice as_str borrow borrow_mut build call cast chain clamp clear clone cloned cmp collect \
        contains context copied count default deref device dims div drain drop dtype entry enumerate eq exp expect \
        extend fill filter find finish first flush fmt fold for_each from get get_mut hash id index init inner insert \
        into into_iter is_empty iter iter_mut join keys last len ln load lock map max min mul name neg new next \
        offset ok output parse pop position pow push read remove replace reset result rev run send set shape size \
        slice sort split sqrt start status store stream sub sum swap take to_owned to_string to_vec try_from try_into \
        unwrap update value values wait write zip";
    static SET: std::sync::LazyLock<rustc_hash::FxHashSet<&str>> =
        std::sync::LazyLock::new(|| NAMES.split_whitespace().collect());
    SET.contains(name)
}

/// A library's function or method that computes with its operands or compares them.
pub fn is_arithmetic(name: &str) -> bool {
    const NAMES: &str = "accumulate add all any argmax argmin clamp cmp contains copysign count_if count_ones div \
        div_ceil dot eq exclusive_scan exp_m1 fold fract ge gt ilog2 inclusive_scan inner_product is_finite \
        is_infinite is_nan is_normal is_sign_negative is_sign_positive isfinite isinf isnan le lerp ln ln_1p lt \
        max_by max_by_key max_element mean min_by min_by_key min_element mul mul_add ne neg next_multiple_of \
        next_power_of_two partial_cmp partial_sum position powf powi product recip reduce rem rem_euclid scan signum \
        sub sum total_cmp try_fold abs_diff";
    let bare = without_overflow_mode(name);
    static SET: std::sync::LazyLock<rustc_hash::FxHashSet<&str>> =
        std::sync::LazyLock::new(|| NAMES.split_whitespace().collect());
    SET.contains(bare) || is_overloaded_math(bare) || is_single_math(bare)
}

/// `add` for `wrapping_add`.
pub fn without_overflow_mode(name: &str) -> &str {
    ["saturating_", "wrapping_", "checked_"].iter().find_map(|mode| name.strip_prefix(mode)).unwrap_or(name)
}

/// A method of `Option`, `Result` or a smart pointer.
pub fn is_option_method(name: &str) -> bool {
    matches!(
        name,
        "clone" | "unwrap" | "expect" | "map_err" | "ok_or" | "ok_or_else" | "is_some" | "is_none" | "is_ok" | "is_err"
    )
}

/// Whether the name of a file, a folder or a module is one for tests.
pub fn says_test(name: &str) -> bool {
    crate::model::has_any_of(name, "test tests testing testutil testutils")
}

/// Whether a field of this name only takes up room.
pub fn is_padding(name: &str) -> bool {
    let letters: String =
        name.chars().filter(char::is_ascii_alphabetic).map(|letter| letter.to_ascii_lowercase()).collect();
    matches!(&*letters, "pad" | "padding" | "bindgenpadding" | "reserved" | "unused" | "spare" | "dummy" | "align")
}
