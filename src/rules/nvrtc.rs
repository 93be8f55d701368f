use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX003",
    name: "nvrtc",
    sets: [Contract],
    severity: Blocker,
    memory: "feedback_no_nvrtc.md",
    summary: "CUDA or PTX compiled at run time",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let violations = analysis.calls.run_time_compiles().into_iter().map(|found| {
        let (function, call) = (found.function, found.call);
        let code = |unknown: &str| found.file.as_ref().map_or(unknown.into(), |file| format!("`{file}`"));
        let violation = if found.is_ptx_load {
            let what = format!(
                "`{function}` loads {} with `{call}`, which the driver compiles at run time.",
                code("PTX text")
            );
            Violation::new(
                found.span,
                what,
                format!("Build a cubin with `nvcc -cubin` in the build script, and load that in `{function}`."),
            )
            .severity(Severity::High)
        } else {
            let what = format!("`{function}` compiles {} at run time with `{call}`.", code("CUDA source"));
            Violation::new(
                found.span,
                what,
                format!("Compile it to a cubin in the build script, and load that in `{function}`."),
            )
        };
        violation.symbol(function)
    });
    violations.collect()
}
