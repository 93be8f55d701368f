use super::prelude::*;
use std::cmp::Reverse;

pub const RULE: Rule = rule! {
    code: "FX603",
    name: "integer-only",
    sets: [],
    severity: High,
    memory: "pearl_integer_only.md",
    summary: "Floating point in device code",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let sources = analysis.project.sources;
    let mut uses = analysis.kernels.floating_point_uses();
    // Of those that start first on a line, the longest says the most.
    uses.sort_by_key(|(span, _)| (span.file, span.start, Reverse(span.end)));
    uses.dedup_by_key(|(span, _)| (span.file, sources.get(span.file).map(|file| file.line(span.start))));
    let violation = |(span, function): (Span, Name)| {
        let code = sources.excerpt(span);
        let what = format!("`{code}` is floating point, in the device code of `{function}`.");
        Violation::new(span, what, format!("Express `{code}` in fixed-point integers.")).symbol(function)
    };
    uses.into_iter().map(violation).collect()
}
