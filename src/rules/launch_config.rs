use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX204",
    name: "launch-config",
    sets: [Defects],
    severity: High,
    memory: "pearl_launch_config.md",
    summary: "A launch geometry that cannot work",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
