use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX201",
    name: "ffi-abi",
    sets: [Defects],
    severity: High,
    memory: "pearl_ffi_abi.md",
    summary: "An `extern \"C\"` declaration that does not match its C side",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
