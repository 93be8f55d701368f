use super::prelude::*;
use crate::analysis::facts::tests::{Escape, Reimplementation};

pub const RULE: Rule = rule! {
    code: "FX009",
    name: "cpu-test-fallback",
    sets: [Contract],
    severity: High,
    memory: "feedback_no_cpu_test_fallbacks.md",
    summary: "A GPU test that leans on the CPU",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let mut violations: Vec<_> =
        analysis.kernels.host_twins().into_iter().map(|(host, kernel)| twin(analysis, host, kernel)).collect();
    for test in analysis.tests.gpu_tests() {
        violations.extend(test.escape.map(|found| escape(analysis, &found)));
        violations.extend(test.reimplementations.iter().map(|found| reimplementation(analysis, test.function, found)));
    }
    violations
}

fn escape(analysis: &Analysis, found: &Escape) -> Violation {
    let (name, probe) = (&analysis.project.item(found.home).name, analysis.project.sources.excerpt(found.probe));
    let outcome = match (found.turns_to_cpu, analysis.resolver.is_test(found.home)) {
        (true, _) => "turns to the CPU",
        (false, true) => "passes",
        (false, false) => "lets its tests pass",
    };
    let what = format!("`{name}` {outcome} when `{probe}` finds no GPU.");
    let fix = format!("Make `{name}` fail without a GPU, and gate the test with `#[ignore]` or a `cfg` instead.");
    Violation::new(found.span, what, fix).symbol(name.clone())
}

fn reimplementation(analysis: &Analysis, test: ItemId, found: &Reimplementation) -> Violation {
    let name = &analysis.project.item(test).name;
    let source = found.function.as_ref().map_or("a loop".into(), |function| format!("`{function}`"));
    let what = format!(
        "`{name}` takes its expected values from {source}, which works them out on the host from the GPU's input."
    );
    let fix = format!("Check `{name}` against literal or closed-form values, or against a second kernel.");
    let violation = Violation::new(found.span, what, fix).symbol(found.function.as_ref().unwrap_or(name).clone());
    let is_apart = found.comparison.file == found.span.file && !found.comparison.contains(found.span);
    if is_apart { violation.related(found.comparison, "compared with the GPU's result here") } else { violation }
}

fn twin(analysis: &Analysis, host: ItemId, kernel: ItemId) -> Violation {
    let (host, kernel) = (analysis.project.item(host), analysis.project.item(kernel));
    let what = format!("`{}` does the work of the kernel `{}` again on the host.", host.name, kernel.name);
    let fix = format!("Delete `{}`, and check `{}` against known values or a second kernel.", host.name, kernel.name);
    let violation = Violation::new(host.name_span, what, fix).symbol(kernel.name.clone());
    if kernel.name_span.file == host.name_span.file {
        violation.related(kernel.name_span, "the kernel")
    } else {
        violation
    }
}
