use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX205",
    name: "default-stream-launch",
    sets: [Defects],
    severity: High,
    memory: "pearl_default_stream_launch.md",
    summary: "Work on the default stream in a function that was given a stream",
};

fn check(_analysis: &Analysis) -> Vec<Violation> {
    Vec::new()
}
