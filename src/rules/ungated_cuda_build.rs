use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX502",
    name: "ungated-cuda-build",
    sets: [Defects],
    severity: High,
    memory: "pearl_ungated_cuda_build.md",
    summary: "A build script that needs nvcc with the `cuda` feature off",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
