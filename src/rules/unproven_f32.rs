use super::prelude::*;
use super::wording::passing_as;
use crate::edits::Editor;

pub const RULE: Rule = rule! {
    code: "FX011",
    name: "unproven-f32",
    sets: [Contract],
    severity: High,
    memory: "feedback_cudarc_f64_f32_abi.md",
    summary: "An argument for a `float` whose type cannot be shown",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let (sources, editor, mut found) = (analysis.project.sources, Editor::new(analysis), Vec::new());
    for own in analysis.linker.launches().iter().filter(|own| own.iter().any(|launch| !launch.unproven.is_empty())) {
        let demands = analysis.linker.demands(own);
        for (launch, (argument, kernel, position)) in
            own.iter().flat_map(|it| it.unproven.iter().map(move |one| (it, one)))
        {
            let kernel = analysis.project.item(*kernel);
            let Some(param) = kernel.function().and_then(|it| it.signature.get().params.get(*position)) else {
                continue;
            };
            let (name, place, written) = (&kernel.name, sources.locate(param.span), sources.excerpt(argument.span));
            let what = format!(
                "The type of `{written}` cannot be shown from the source, and {place} declares `float {}` in `{name}`.",
                param.name
            );
            let retyping = editor.retype(launch, argument, Scalar::F32, &param.name);
            let fix = passing_as(&retyping, &written, &argument.ty, Scalar::F32);
            let is_mechanical = demands.agree_on(argument.span, &Abi::Scalar(Scalar::F32));
            let violation =
                Violation::new(argument.span, what, fix).edits(retyping.edits.into_iter().filter(|_| is_mechanical));
            found.push(violation.symbol(name.clone()).related(param.span, "this must receive an `f32`"));
        }
    }
    found
}
