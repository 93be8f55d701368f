use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX105",
    name: "double-math",
    sets: [Guard],
    severity: High,
    memory: "pearl_double_math.md",
    summary: "A `float` computation promoted to `double` by accident",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
