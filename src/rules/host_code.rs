use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX104",
    name: "host-code",
    sets: [Guard],
    severity: High,
    memory: "pearl_host_code.md",
    summary: "A host function in a kernel file",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
