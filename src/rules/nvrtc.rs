use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX003",
    name: "nvrtc",
    sets: [Contract],
    severity: Blocker,
    memory: "feedback_no_nvrtc.md",
    summary: "CUDA or PTX compiled at run time",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
