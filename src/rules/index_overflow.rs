use super::prelude::*;
use super::wording::grouped;
use crate::analysis::kernel::{Overflow, Wrap};

pub const RULE: Rule = rule! {
    Callers,
    code: "FX802",
    name: "index-overflow",
    sets: [Robustness],
    severity: High,
    memory: "pearl_index_overflow.md",
    summary: "A size or an index that outgrows 32 bits",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    analysis.sizes.overflows().iter().map(|found| violation(analysis.project, found)).collect()
}

fn violation(project: Program, found: &Overflow) -> Violation {
    let (size, function, most) = (&found.size, &project.item(found.function).name, grouped(found.ty.most()));
    let (written, bits) = (project.sources.excerpt(found.span), 8 * found.ty.size().max(4));
    // In a macro, only the cast's type may be written in one place.
    let cast = format!("{}`{written}`", if Scalar::from_rust_name(&written).is_some() { "The cast to " } else { "" });
    let widen = format!("In `{function}`, widen the first factor of `{written}` to 64 bits before multiplying.");
    let (what, fix, kind) = match found.wrap {
        Wrap::Product => (
            format!(
                "`{written}` is multiplied in 32 bits and widened only afterwards, so it fails when `{size}` exceeds \
                 {most}."
            ),
            widen,
            "product",
        ),
        Wrap::ProductOfNarrowed => (
            format!("`{written}` cuts a 64-bit size to 32 bits and multiplies in those, so it fails when `{size}` exceeds {most}."),
            format!("In `{function}`, multiply in 64 bits, and convert the product with a check."),
            "product",
        ),
        Wrap::Subscript => (
            format!("`{function}` indexes a buffer in 32 bits, so it fails when `{size}` exceeds {most}."),
            widen,
            "subscript",
        ),
        Wrap::Narrowed => (
            format!("{cast} cuts a 64-bit size to 32 bits without a check, so it fails when `{size}` exceeds {most}."),
            format!("In `{function}`, keep `{size}` in 64 bits, or convert it with a check that it is at most {most}."),
            "narrowed",
        ),
        Wrap::Shift(shift) => (
            match size.starts_with(|first: char| first.is_ascii_digit()) {
                true => format!("`{written}` shifts a {bits}-bit value by {shift}, so it always fails."),
                false => format!("`{written}` shifts a {bits}-bit value by {shift}, so it fails whenever `{size}` is not 0."),
            },
            format!("In `{function}`, widen `{size}` to more than {shift} bits before the shift."),
            "shift",
        ),
        Wrap::BitPosition => (
            format!("`{written}` shifts a 32-bit value by up to 63, so it fails when `{size}` exceeds 31."),
            format!("In `{function}`, widen the value to 64 bits before the shift."),
            "shift",
        ),
    };
    let violation = Violation::new(found.span, what, fix).kind(kind).symbol(function.clone());
    if found.wrap == Wrap::Subscript { violation.severity(Severity::Low) } else { violation }
}
