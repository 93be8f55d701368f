use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX002",
    name: "unmapped-copy",
    sets: [Contract],
    severity: High,
    memory: "feedback_no_htod_htoh_only_mapped_pinned.md",
    summary: "A copy whose host buffer is not shown to be mapped-pinned",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
