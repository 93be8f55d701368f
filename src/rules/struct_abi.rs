use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX202",
    name: "struct-abi",
    sets: [Defects],
    severity: High,
    memory: "pearl_struct_abi.md",
    summary: "A struct laid out differently on the two sides",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
