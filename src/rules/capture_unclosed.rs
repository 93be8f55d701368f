use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX302",
    name: "capture-unclosed",
    sets: [Defects],
    severity: Low,
    memory: "pearl_capture_unclosed.md",
    summary: "An exit that leaves a stream capturing",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let sources = analysis.project.sources;
    let violations = analysis.captures.open_exits().into_iter().map(|exit| {
        let (code, function) = (sources.excerpt(exit.span), &analysis.project.item(exit.function).name);
        let others = match exit.others {
            0 => String::new(),
            1 => ", as does one later exit".into(),
            count => format!(", as do {count} later exits"),
        };
        let what = format!(
            "`{code}` leaves `{function}` with the capture begun at {} still open{others}.",
            sources.locate(exit.begin)
        );
        let end = sources.excerpt(exit.end);
        let fix = if exit.is_try {
            format!("Keep the result, and apply `?` to it only after `{end}`.")
        } else {
            format!("Call `{end}` before this exit too.")
        };
        let violation = Violation::new(exit.span, what, fix).symbol(function.clone());
        violation.related(exit.begin, "capture begins here").related(exit.end, "this is skipped")
    });
    violations.collect()
}
