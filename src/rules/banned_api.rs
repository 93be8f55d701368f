use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX902",
    name: "banned-api",
    sets: [Defects],
    severity: High,
    memory: "pearl_banned_api.md",
    summary: "A call that the configuration bans",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
