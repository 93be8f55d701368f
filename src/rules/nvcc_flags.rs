use super::prelude::*;
use crate::analysis::facts::scripts::Inexact;

pub const RULE: Rule = rule! {
    code: "FX602",
    name: "nvcc-flags",
    sets: [Deterministic],
    severity: High,
    memory: "pearl_nvcc_flags.md",
    summary: "nvcc flags that change floating-point results",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let scripts = analysis.scripts.all();
    scripts.iter().flat_map(|script| script.inexact_builds().map(|found| violation(&script.name, found))).collect()
}

fn violation(script: &str, found: Inexact) -> Violation {
    const FUSES: &str = "so a multiply and an add may be rounded once where the host rounds twice";
    match found {
        Inexact::FastMath { flag, has_fmad_off } => Violation::new(
            flag,
            format!(
                "`{script}` compiles CUDA with `--use_fast_math`, which approximates division, roots and other \
                 functions."
            ),
            if has_fmad_off { "Remove `--use_fast_math`." } else { "Replace `--use_fast_math` with `--fmad=false`." },
        ),
        Inexact::Switch { flag, name } => Violation::new(
            flag,
            format!("`{script}` compiles CUDA with `--{name}`, which gives other results than IEEE 754 arithmetic."),
            format!("Remove `--{name}`, and pass `--fmad=false` if nothing does yet."),
        ),
        Inexact::FusedOn { flag } => Violation::new(
            flag,
            format!("`{script}` compiles CUDA with `--fmad=true`, {FUSES}."),
            "Pass `--fmad=false` in its place.",
        ),
        Inexact::FusedByDefault { call, compiler } => Violation::new(
            call,
            format!("`{script}` compiles CUDA without `--fmad=false`, {FUSES}."),
            format!("Pass `--fmad=false` to `{compiler}`."),
        ),
    }
}
