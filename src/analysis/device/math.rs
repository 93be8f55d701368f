//! The names of the device's mathematical functions.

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
