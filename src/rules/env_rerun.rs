use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX007",
    name: "env-rerun",
    sets: [Contract, Defects],
    severity: High,
    memory: "pearl_build_rs_rerun_if_env_changed.md",
    summary: "A build script reads a variable that Cargo does not watch",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
