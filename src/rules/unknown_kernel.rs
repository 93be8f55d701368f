use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX203",
    name: "unknown-kernel",
    sets: [Defects],
    severity: High,
    memory: "pearl_unknown_kernel.md",
    summary: "A look-up of a kernel that its module does not export",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
