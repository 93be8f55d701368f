use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX005",
    name: "capture-branch",
    sets: [Contract],
    severity: High,
    memory: "pearl_no_host_branches_in_captured_graph.md",
    summary: "A host branch that a captured graph freezes",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
