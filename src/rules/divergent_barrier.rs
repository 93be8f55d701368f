use super::prelude::*;
use crate::analysis::kernel::Divergence;

pub const RULE: Rule = rule! {
    code: "FX402",
    name: "divergent-barrier",
    sets: [Defects],
    severity: High,
    memory: "pearl_divergent_barrier.md",
    summary: "A block barrier that only some threads reach",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let quote = |span| analysis.project.sources.excerpt(span);
    let violation = |found: Divergence| {
        let (barrier, condition, function) = (quote(found.span), quote(found.condition), found.function);
        let subject = if found.is_call { format!("The barrier in `{barrier}`") } else { format!("`{barrier}`") };
        let what = format!(
            "{subject} depends on `{condition}`, which differs between the threads of a block in `{function}`, and \
             those that skip it go on working."
        );
        let fix = if found.is_loop {
            format!(
                "Give every thread the same number of rounds, and test `{condition}` only around the work inside the \
                 loop."
            )
        } else {
            format!("Move `{barrier}` out from under `{condition}`, and guard only the work on each side of it.")
        };
        Violation::new(found.span, what, fix)
            .symbol(function)
            .related(found.condition, "this differs between threads")
            .related(found.work, "threads that skip the barrier go on to this")
    };
    analysis.linker.divergent_barriers().into_iter().map(violation).collect()
}
