use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX006",
    name: "fused-stats",
    sets: [Contract],
    severity: High,
    memory: "pearl_fused_per_group_statistics_oracle.md",
    summary: "Statistics that take several launches where one would do",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
