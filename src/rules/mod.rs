//! One file a rule: a pure function from the analysis to violations.

mod accesses;
mod witness;
mod wording;

use crate::analysis::Analysis;
use crate::model::{RuleInfo, Violation};
pub use bad_suppression::{FaultySuppression, IdleSetting, SuppressionFault};
pub use missing_source::{Lack, MissingSource};

pub struct Rule {
    pub info: RuleInfo,
    pub check: Check,
}

/// Violations at one span are one finding, so a macro body is reported once.
pub enum Check {
    Code(fn(&Analysis) -> Vec<Violation>),
    /// The same, from running the threads of each kernel. Coverage then says how many were run.
    Threads(fn(&Analysis) -> Vec<Violation>),
    /// The code, with the C++ sources that call its launchers.
    Callers(fn(&Analysis) -> Vec<Violation>),
    /// Is told what the checkout lacks, which the analysis cannot know.
    Sources(fn(&[MissingSource]) -> Vec<Violation>),
    /// Runs after the other rules, once it is known what each comment silenced.
    Suppressions(fn(&[FaultySuppression]) -> Vec<Violation>),
}

/// Describes the rule whose `check` is in the same file, and embeds its page.
macro_rules! rule {
    (code: $code:literal, name: $name:literal, sets: [$($set:ident),*], severity: $severity:ident,
     memory: $memory:literal, summary: $summary:literal,) => {
        rule! { Code, code: $code, name: $name, sets: [$($set),*], severity: $severity,
                memory: $memory, summary: $summary, }
    };
    ($input:ident, code: $code:literal, name: $name:literal, sets: [$($set:ident),*], severity: $severity:ident,
     memory: $memory:literal, summary: $summary:literal,) => {
        Rule {
            info: crate::model::RuleInfo {
                code: $code,
                name: $name,
                sets: &[$(crate::model::RuleSet::$set),*],
                severity: crate::model::Severity::$severity,
                memory: $memory,
                page: include_str!(concat!("../../rules/", $memory)),
                summary: $summary,
            },
            check: crate::rules::Check::$input(check),
        }
    };
}

mod prelude {
    pub use super::Rule;
    pub use crate::analysis::Analysis;
    pub use crate::analysis::resolve::Program;
    pub use crate::model::*;
}

macro_rules! registry {
    ($($rule:ident,)*) => {
        $(mod $rule;)*
        /// Every rule, in the order of their codes.
        pub static RULES: &[Rule] = &[$($rule::RULE),*];
    };
}

registry! {
    atomic_add,
    unmapped_copy,
    nvrtc,
    launch_abi,
    capture_branch,
    fused_stats,
    env_rerun,
    launch_order,
    cpu_test_fallback,
    cpu_compute,
    unproven_f32,
    device_printf,
    device_assert,
    device_heap,
    host_code,
    double_math,
    ffi_abi,
    struct_abi,
    unknown_kernel,
    launch_config,
    default_stream_launch, mirror_constant,
    capture_illegal_call,
    capture_unclosed,
    capture_frozen_value,
    shared_histogram_race,
    divergent_barrier,
    shared_race,
    warp_mask,
    out_of_bounds,
    global_race,
    source_rerun,
    ungated_cuda_build,
    float_atomic,
    nvcc_flags,
    integer_only,
    stream_race,
    unsynchronised_read,
    dangling_buffer, launch_limit, index_overflow, unchecked_launch,
    bad_suppression,
    banned_api,
    unverified_launch,
    missing_source,
}
