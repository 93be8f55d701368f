use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX303",
    name: "capture-frozen-value",
    sets: [Defects],
    severity: High,
    memory: "pearl_capture_frozen_value.md",
    summary: "A captured scalar or buffer that the host changes between replays",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let sources = analysis.project.sources;
    let violations = analysis.captures.frozen_values().into_iter().map(|frozen| {
        let (value, work, change) = (sources.excerpt(frozen.argument), frozen.work, frozen.change);
        let what = format!(
            "`{value}` is copied into the graph when {work} is captured, so the kernel never sees what `{}` at {} \
             makes of it between replays.",
            sources.excerpt(change.span),
            sources.locate(change.span),
        );
        let fix = format!(
            "Keep `{value}` in device or mapped memory and pass its address, or update the graph before each replay."
        );
        let (what, fix) = if frozen.is_buffer {
            (
                format!(
                    "The graph keeps the address that `{value}` has when {work} is captured, and {} replaces that \
                     buffer between replays.",
                    sources.locate(change.span)
                ),
                format!("Refill `{value}` in place, or capture the graph again after replacing it."),
            )
        } else {
            (what, fix)
        };
        let violation = frozen.chain.shown_in(Violation::new(frozen.argument, what, fix).symbol(value));
        violation.related(change.span, "the host changes it here").related(change.replay, "the graph is replayed here")
    });
    violations.collect()
}
