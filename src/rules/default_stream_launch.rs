use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX205",
    name: "default-stream-launch",
    sets: [Defects],
    severity: High,
    memory: "pearl_default_stream_launch.md",
    summary: "Work on the default stream in a function that was given a stream",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let violations = analysis.calls.ignored_streams().into_iter().map(|found| {
        let (function, work, (stream, declared)) =
            (&analysis.project.item(found.function).name, found.work, found.parameter);
        let how = match found.given {
            Some(null) => format!("is given `{}`", analysis.project.sources.excerpt(null)),
            None => "names no stream".into(),
        };
        let what =
            format!("`{function}` takes the stream `{stream}`, but {work} {how}, so it runs on the default stream.");
        let fix = match found.others.len() {
            0 => format!("Put {work} on `{stream}`."),
            more => format!("Put {work} on `{stream}`, and the {more} more in `{function}` that do the same."),
        };
        let violation = Violation::new(found.span, what, fix).symbol(function.clone()).related(declared, "the stream");
        found
            .others
            .into_iter()
            .fold(violation, |violation, other| violation.related(other, "also on the default stream"))
    });
    violations.collect()
}
