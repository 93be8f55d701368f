use super::prelude::*;
use super::wording::{count_for_count, listed, passing_as, type_for_type};
use crate::analysis::boundary::compare::{Mismatch, compare, rust_spelling};
use crate::analysis::boundary::fit::{Misfit, unpaired_arguments};
use crate::analysis::boundary::launches::{Fault, JudgedLaunch};
use crate::analysis::boundary::mends::Demands;
use crate::analysis::boundary::shapes::{Passed, Wanted};
use crate::edits::Editor;

pub const RULE: Rule = rule! {
    code: "FX004",
    name: "launch-abi",
    sets: [Contract, Defects],
    severity: Blocker,
    memory: "feedback_cudarc_f64_f32_abi.md",
    summary: "Launch arguments that do not match the kernel's parameters",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let (editor, mut found) = (Editor::new(analysis), Vec::new());
    for own in analysis.linker.launches().iter().filter(|own| own.iter().any(|launch| !launch.faults.is_empty())) {
        let demands = analysis.linker.demands(own);
        for (launch, fault) in own.iter().flat_map(|launch| launch.faults.iter().map(move |fault| (launch, fault))) {
            for misfit in &fault.misfits {
                let violation = match *misfit {
                    Misfit::Count { passed, wanted } => count(analysis, launch, fault, passed, wanted),
                    Misfit::Type { argument, wanted, mismatch } => {
                        let wrong = Wrong { launch, fault, argument: &fault.arguments[argument], wanted, mismatch };
                        wrong_type(analysis, &editor, &demands, wrong)
                    }
                    Misfit::Swap { first, second, .. } => swap(analysis, fault, first, second),
                    Misfit::Bytes { stated, wanted } => Some(packed_size(analysis, launch, fault, stated, wanted)),
                };
                found.extend(violation.map(|it| with_kernels(analysis, it.severity(misfit.severity()), fault)));
            }
        }
    }
    found
}

/// An argument of the wrong type.
#[derive(Clone, Copy)]
struct Wrong<'w> {
    launch: &'w JudgedLaunch,
    fault: &'w Fault,
    argument: &'w Passed,
    /// The position of its parameter.
    wanted: usize,
    mismatch: Mismatch,
}

impl Wrong<'_> {
    /// A cast would hide that the argument is in another's place, or that one side has the wrong idea of it.
    fn is_in_its_place(&self) -> bool {
        let Wrong { fault, argument, wanted, .. } = *self;
        let is_gross = |misfit: &&Misfit| {
            use Mismatch::*;
            !matches!(
                misfit,
                Misfit::Type { mismatch: FloatType | NarrowerInteger | WiderInteger | BufferFloatType, .. }
            )
        };
        let is_named_like = |param: &Wanted| !argument.stem.is_empty() && param.stem == argument.stem;
        let allowed = usize::from(self.mismatch == Mismatch::IntegerForFloat);
        is_named_like(&fault.wanted[wanted])
            || fault.misfits.iter().filter(is_gross).count() <= allowed && !fault.wanted.iter().any(is_named_like)
    }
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
        let params =
            unpaired.iter().filter_map(|&position| analysis.linker.parameter(fault.kernel, &fault.wanted[position]));
        let positions =
            if let [only] = unpaired[..] { format!("as argument {}", only + 1) } else { "in their places".into() };
        format!("Pass {} {positions}.", listed(&params.map(declaration).collect::<Vec<_>>()))
    } else {
        let extra = unpaired.iter().map(|&position| sources.excerpt(fault.arguments[position].span));
        format!("Remove {}, or declare what is missing in `{name}`.", listed(&extra.collect::<Vec<_>>()))
    };
    Some(
        Violation::new(launch.span, what, fix)
            .kind(count_for_count(passed, wanted))
            .related(kernel.name_span, format!("`{name}` takes {wanted}")),
    )
}

fn packed_size(analysis: &Analysis, launch: &JudgedLaunch, fault: &Fault, stated: u64, wanted: u64) -> Violation {
    let kernel = analysis.project.item(fault.kernel);
    let (name, bytes) = (&kernel.name, counted(stated as usize, "byte"));
    let (outcome, kind) = if stated > wanted {
        ("the driver refuses it", "long buffer")
    } else {
        ("the kernel does not get them all", "short buffer")
    };
    let what =
        format!("This launch packs its arguments in {bytes}, but those of `{name}` end at {wanted}, so {outcome}.");
    let fix = format!("Give the buffer's size as {wanted}: the last field's offset plus its size.");
    Violation::new(launch.span, what, fix)
        .kind(kind)
        .related(kernel.name_span, format!("`{name}` takes {wanted} bytes"))
}

fn wrong_type(analysis: &Analysis, editor: &Editor, demands: &Demands, wrong: Wrong) -> Option<Violation> {
    let Wrong { launch, fault, argument, wanted, mismatch } = wrong;
    let (sources, abi) = (analysis.project.sources, &fault.wanted[wanted].abi);
    let (param, name) =
        (analysis.linker.parameter(fault.kernel, &fault.wanted[wanted])?, &analysis.project.item(fault.kernel).name);
    let (written, right) = (sources.excerpt(argument.span), rust_spelling(abi));
    let (place, declared) = (sources.locate(param.span), declaration(param));
    let what = format!(
        "Argument {} of `{name}` is `{}` (`{written}`), but {place} declares `{declared}`.",
        wanted + 1,
        argument.ty
    );
    let mut edits = Vec::new();
    let fix = match (mismatch, abi) {
        (Mismatch::BufferElement | Mismatch::BufferFloatType, Abi::Pointer(element)) => format!(
            "Pass a buffer of `{}`, or launch a kernel that takes one of `{}`.",
            rust_spelling(element),
            argument.ty.element()
        ),
        (Mismatch::ScalarForPointer, _) => {
            format!("Pass a device buffer for `{}`, or take the value itself in `{name}`.", param.name)
        }
        (_, Abi::Scalar(scalar)) => {
            let retyping = editor.retype(launch, argument, *scalar, &param.name);
            let fix = passing_as(&retyping, &written, &argument.ty, *scalar);
            if wrong.is_in_its_place() && demands.agree_on(argument.span, abi) {
                edits = retyping.edits;
            }
            fix
        }
        _ => format!("Pass a `{right}` by value for `{}`.", param.name),
    };
    let mut violation = Violation::new(argument.span, what, fix)
        .edits(edits)
        .kind(type_for_type(&argument.abi, abi))
        .related(param.span, format!("declared as `{declared}`, so {}", mismatch.consequence()));
    violation.related.extend(analysis.linker.type_definitions(&param.ty, fault.kernel));
    let origin = analysis.linker.declaration_of(&argument.value);
    violation.related.extend(origin.filter(|related| related.span.file != argument.span.file));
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
