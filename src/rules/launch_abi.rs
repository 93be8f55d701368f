use super::prelude::*;
use super::wording::{count_for_count, listed, type_for_type};
use crate::analysis::boundary::compare::{Mismatch, compare, rust_spelling};
use crate::analysis::boundary::fit::{Misfit, unpaired_arguments};
use crate::analysis::boundary::launches::{Fault, JudgedLaunch};
use crate::analysis::term::{Kind};
use crate::analysis::resolve::{Ty};

pub const RULE: Rule = rule! {
    code: "FX004",
    name: "launch-abi",
    sets: [Contract, Defects],
    severity: Blocker,
    memory: "feedback_cudarc_f64_f32_abi.md",
    summary: "Launch arguments that do not match the kernel's parameters",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let mut found = Vec::new();
    for launch in analysis.linker.launches().iter().flat_map(|own| own.iter()) {
        for (fault, misfit) in
            launch.faults.iter().flat_map(|fault| fault.misfits.iter().map(move |misfit| (fault, misfit)))
        {
            let violation = match *misfit {
                Misfit::Count { passed, wanted } => count(analysis, launch, fault, passed, wanted),
                Misfit::Type { argument, wanted, mismatch } => wrong_type(analysis, fault, argument, wanted, mismatch),
                Misfit::Swap { first, second, .. } => swap(analysis, fault, first, second),
            };
            found.extend(
                violation.map(|violation| with_kernels(analysis, violation.severity(misfit.severity()), fault)),
            );
        }
    }
    found
}

/// Names every kernel that was tried, with an end in each of their files: an edit there may be the cause.
fn with_kernels(analysis: &Analysis, mut violation: Violation, fault: &Fault) -> Violation {
    for kernel in std::iter::once(&fault.kernel).chain(&fault.reached).map(|&id| analysis.project.item(id)) {
        violation.symbols.push(kernel.name.clone());
        if violation.related.iter().all(|related| related.span.file != kernel.name_span.file) {
            violation = violation.related(kernel.name_span, format!("`{}` is defined here", kernel.name));
        }
    }
    violation
}

fn count(analysis: &Analysis, launch: &JudgedLaunch, fault: &Fault, passed: usize, wanted: usize) -> Option<Violation> {
    let (sources, kernel) = (analysis.project.sources, analysis.project.item(fault.kernel));
    let at_least = if passed < fault.arguments.len() { "at least " } else { "" };
    let (name, place, arguments) = (&kernel.name, sources.locate(kernel.name_span), counted(passed, "argument"));
    let what = format!("This launch passes {at_least}{arguments} to `{name}`, but {place} declares {wanted}.");
    let unpaired = unpaired_arguments(&fault.arguments, &fault.wanted);
    let fix = if passed < wanted {
        let params = unpaired.iter().filter_map(|&position| analysis.linker.parameter(fault.kernel, &fault.wanted[position]));
        let positions =
            if let [only] = unpaired[..] { format!("as argument {}", only + 1) } else { "in their places".into() };
        format!("Pass {} {positions}.", listed(&params.map(declaration).collect::<Vec<_>>()))
    } else {
        let extra = unpaired.iter().map(|&position| sources.excerpt(fault.arguments[position].span));
        format!("Remove {}, or declare what is missing in `{name}`.", listed(&extra.collect::<Vec<_>>()))
    };
    Some(Violation::new(launch.span, what, fix).kind(count_for_count(passed, wanted)).related(kernel.name_span, format!("`{name}` takes {wanted}")))
}

fn wrong_type(
    analysis: &Analysis,
    fault: &Fault,
    position: usize,
    wanted: usize,
    mismatch: Mismatch,
) -> Option<Violation> {
    let (sources, argument, abi) = (analysis.project.sources, &fault.arguments[position], &fault.wanted[wanted].abi);
    let (param, name) =
        (analysis.linker.parameter(fault.kernel, &fault.wanted[wanted])?, &analysis.project.item(fault.kernel).name);
    let (written, right) = (sources.excerpt(argument.span), rust_spelling(abi));
    let (place, declared) = (sources.locate(param.span), declaration(param));
    let what = format!(
        "Argument {} of `{name}` is `{}` (`{written}`), but {place} declares `{declared}`.",
        wanted + 1,
        argument.ty
    );
    let is_literal = matches!(argument.value.kind(), Kind::Int(_) | Kind::Float)
        && written.starts_with(|first: char| first.is_ascii_digit())
        && !written.contains(' ');
    let bare = written
        .trim_start_matches('(')
        .strip_suffix(&format!(" as {})", argument.ty))
        .or(written.strip_suffix(&format!(" as {}", argument.ty)))
        .unwrap_or(&written);
    let fix = match (mismatch, abi) {
        (Mismatch::BufferElement | Mismatch::BufferFloatType, Abi::Pointer(element)) => {
            format!(
                "Pass a buffer of `{}`, or launch a kernel that takes one of `{}`.",
                rust_spelling(element),
                argument.ty.element()
            )
        }
        (Mismatch::ScalarForPointer, _) => {
            format!("Pass a device buffer for `{}`, or take the value itself in `{name}`.", param.name)
        }
        (Mismatch::PointerForScalar | Mismatch::Aggregate, _) => {
            format!("Pass a `{right}` by value for `{}`.", param.name)
        }
        (_, Abi::Scalar(Scalar::Bool)) => format!("Pass a `bool`, such as `{bare} != 0`."),
        (_, Abi::Scalar(half @ (Scalar::F16 | Scalar::BF16))) => {
            format!("Pass `{}::from_f32({bare} as f32)`.", half.rust_name())
        }
        _ if is_literal && (argument.ty.is_float() == matches!(abi, Abi::Scalar(scalar) if scalar.is_float())) => {
            format!("Pass `{}{right}`.", written.trim_end_matches(&argument.ty.to_string()))
        }
        _ if argument.ty == Ty::BOOL && right.starts_with('f') => format!("Pass `{bare} as u8 as {right}`."),
        _ if bare.contains(' ') && !bare.ends_with(')') => format!("Pass `({bare}) as {right}`."),
        _ => format!("Pass `{bare} as {right}`."),
    };
    let mut violation = Violation::new(argument.span, what, fix)
        .kind(type_for_type(&argument.abi, abi))
        .related(param.span, format!("declared as `{declared}`, so {}", mismatch.consequence()));
    violation.related.extend(analysis.linker.type_definitions(&param.ty, fault.kernel));
    violation
        .related
        .extend(analysis.linker.declaration_of(&argument.value).filter(|related| related.span.file != argument.span.file));
    Some(violation)
}

fn swap(analysis: &Analysis, fault: &Fault, first: usize, second: usize) -> Option<Violation> {
    let (sources, name) = (analysis.project.sources, &analysis.project.item(fault.kernel).name);
    let [ours, other] = [first, second].map(|position| sources.excerpt(fault.arguments[position].span));
    let (theirs, later) = (
        analysis.linker.parameter(fault.kernel, &fault.wanted[first])?,
        analysis.linker.parameter(fault.kernel, &fault.wanted[second])?,
    );
    let is_typed = compare(&fault.arguments[first].abi, &fault.wanted[first].abi).is_some();
    let [declared, declared_later] =
        [theirs, later].map(|param| if is_typed { declaration(param) } else { param.name.to_string() });
    let what = format!(
        "Arguments {} and {} of `{name}` are `{ours}` and `{other}`, but {} declares `{declared}` and then \
         `{declared_later}`.",
        first + 1,
        second + 1,
        sources.locate(theirs.span),
    );
    let violation = Violation::new(fault.arguments[first].span, what, format!("Swap `{ours}` and `{other}`."));
    Some(
        violation
            .kind("order")
            .related(theirs.span, format!("`{}` comes first", theirs.name))
            .related(fault.arguments[second].span, "the other argument"),
    )
}

fn declaration(param: &Param) -> String {
    format!("{} {}", param.spelling, param.name).trim_end().into()
}
