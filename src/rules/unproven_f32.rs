use super::prelude::*;

pub const RULE: Rule = rule! {
    code: "FX011",
    name: "unproven-f32",
    sets: [Contract],
    severity: High,
    memory: "feedback_cudarc_f64_f32_abi.md",
    summary: "An argument for a `float` whose type cannot be shown",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let (sources, launches) = (analysis.project.sources, analysis.linker.launches());
    let unproven = launches.iter().flat_map(|own| own.iter()).flat_map(|launch| &launch.unproven).filter_map(|(argument, kernel, position)| {
        let kernel = analysis.project.item(*kernel);
        let (param, written) =
            (kernel.function()?.signature.get().params.get(*position)?, sources.excerpt(argument.span));
        let (name, place) = (&kernel.name, sources.locate(param.span));
        let what = format!(
            "The type of `{written}` cannot be shown from the source, and {place} declares `float {}` in `{name}`.",
            param.name
        );
        let violation = Violation::new(
            argument.span,
            what,
            format!("Pass `{written} as f32`, or give it the type `f32` where it is bound."),
        );
        Some(violation.symbol(name.clone()).related(param.span, "this must receive an `f32`"))
    });
    unproven.collect()
}
