use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX008",
    name: "launch-order",
    sets: [Contract],
    severity: High,
    memory: "pearl_canary_input_freshness_launch_order.md",
    summary: "A kernel launched before the producer of its input",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
