use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX502",
    name: "ungated-cuda-build",
    sets: [Defects],
    severity: High,
    memory: "pearl_ungated_cuda_build.md",
    summary: "A build script that needs nvcc with the `cuda` feature off",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let scripts = analysis.scripts.all();
    let violations = scripts.iter().filter_map(|script| {
        let (span, name) = (analysis.scripts.ungated_build(script)?, &script.name);
        let what = format!(
            "`{name}` runs nvcc even with the `cuda` feature off, so the crate does not build without a CUDA toolkit."
        );
        let fix = format!(
            "Return from `{name}` before `{}` unless `CARGO_FEATURE_CUDA` is set.",
            analysis.project.sources.excerpt(span)
        );
        Some(Violation::new(span, what, fix))
    });
    violations.collect()
}
