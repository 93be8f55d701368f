use super::prelude::*;
use super::wording::type_for_type;
use crate::analysis::boundary::compare::rust_spelling;
use crate::analysis::boundary::layout::{Difference, is_padding, plain};
use crate::analysis::boundary::mends::Mend;
use crate::analysis::boundary::structs::{Crossing, StructFault, StructFaultKind};
use crate::edits::Editor;

pub const RULE: Rule = rule! {
    code: "FX202",
    name: "struct-abi",
    sets: [Defects],
    severity: High,
    memory: "pearl_struct_abi.md",
    summary: "A struct laid out differently on the two sides",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let (sources, editor) = (analysis.project.sources, Editor::new(analysis));
    let violation = |StructFault { kind, crossing }| {
        let Crossing { at, param, symbol, .. } = &crossing;
        let violation = match kind {
            StructFaultKind::Unordered { name, span, c } => {
                let edit =
                    editor.add_attribute(span, "#[repr(C)]").filter(|_| crossing.is_mended_by(Mend::Order(span)));
                unordered(name, span, c.unwrap_or(*param), sources).kind("repr").edits(edit)
            }
            StructFaultKind::Layout(difference) => layout(&difference, *param, analysis)?
                .edits(retyped(&editor, &difference, &crossing).unwrap_or_default()),
        };
        Some(violation.related(*at, format!("it crosses here, to `{symbol}`")))
    };
    analysis.linker.struct_faults().into_iter().filter_map(violation).collect()
}

/// Gives a field the type of its namesake, where that is all that differs.
fn retyped(editor: &Editor, difference: &Difference, crossing: &Crossing) -> Option<Vec<Edit>> {
    let (ours, theirs) = (&difference.rust.fields[difference.rust_field?], &difference.c.fields[difference.c_field?]);
    let Abi::Scalar(scalar) = theirs.abi else { return None };
    let is_all = plain(&ours.name) == plain(&theirs.name) && crossing.is_mended_by(Mend::Field(ours.span?, scalar));
    is_all.then(|| editor.retype_field(ours, scalar))?
}

fn unordered(name: Name, span: Span, c: Span, sources: &Sources) -> Violation {
    let place = sources.locate(c);
    let what = format!("`{name}` lacks `#[repr(C)]`, so Rust may reorder the fields that {place} reads in order.");
    Violation::new(span, what, format!("Add `#[repr(C)]` to `{name}`.")).symbol(name).related(c, "the C side")
}

fn layout(difference: &Difference, param: Span, analysis: &Analysis) -> Option<Violation> {
    let Difference { rust, c, shifts, .. } = difference;
    let ours = difference.rust_field.map(|index| &rust.fields[index]);
    let theirs = difference.c_field.map(|index| &c.fields[index]);
    let other_end = theirs.and_then(|field| field.span).or(c.span).unwrap_or(param);
    let (name, c_name, place) = (&rust.name, &c.name, analysis.project.sources.locate(other_end));
    let describe =
        |field: &LaidField| format!("`{}` (`{}`) at byte {}", field.name, rust_spelling(&field.abi), field.offset);
    let what = match (ours, theirs) {
        (Some(ours), Some(theirs)) => {
            format!("`{name}` has {}, but `{c_name}` at {place} has {}.", describe(ours), describe(theirs))
        }
        (Some(ours), None) => format!("`{name}` has {}, which `{c_name}` at {place} lacks.", describe(ours)),
        (None, Some(theirs)) => format!("`{name}` ends before {} of `{c_name}` at {place}.", describe(theirs)),
        (None, None) => format!("`{name}` is {} bytes long, but `{c_name}` at {place} is {}.", rust.size, c.size),
    };
    let violation = Violation::new(ours.and_then(|field| field.span).or(rust.span)?, what, fix(rust, c, ours, theirs));
    let severity = if *shifts { Severity::Blocker } else { Severity::High };
    let [our_type, their_type] = [ours, theirs].map(|field| field.map_or(&Abi::Void, |field| &field.abi));
    let violation = violation.kind(type_for_type(our_type, their_type));
    let mut violation = violation.severity(severity).symbol(name.clone()).related(other_end, "the C side");
    for (layout, field) in [(rust, ours), (c, theirs)] {
        violation
            .related
            .extend(field.into_iter().flat_map(|field| analysis.linker.field_type_definitions(layout, field)));
    }
    Some(violation)
}

fn fix(rust: &Layout, c: &Layout, ours: Option<&LaidField>, theirs: Option<&LaidField>) -> String {
    let names = |layout: &Layout| {
        layout.fields.iter().filter(|field| !is_padding(field)).map(|field| plain(&field.name)).collect::<Vec<_>>()
    };
    let (our_names, their_names) = (names(rust), names(c));
    let lacking = |layout: &'_ Layout, others: &[String]| {
        layout.fields.iter().position(|field| !is_padding(field) && !others.contains(&plain(&field.name)))
    };
    let declared = |field: &LaidField| format!("`{}: {}`", field.name, rust_spelling(&field.abi));
    let name = &rust.name;
    match (lacking(rust, &their_names), lacking(c, &our_names), ours, theirs) {
        (None, Some(missing), ..) => match missing.checked_sub(1) {
            Some(before) => {
                format!("Add {} to `{name}`, after `{}`.", declared(&c.fields[missing]), c.fields[before].name)
            }
            None => format!("Add {} to `{name}`, as its first field.", declared(&c.fields[missing])),
        },
        (Some(extra), None, ..) => format!("Remove `{}` from `{name}`, or add it in C.", rust.fields[extra].name),
        (None, None, ..) if our_names != their_names => {
            let order: Vec<_> = c.fields.iter().map(|field| field.name.as_str()).collect();
            format!("Put the fields of `{name}` in the order `{}`.", order.join(", "))
        }
        (.., Some(ours), Some(theirs))
            if rust_spelling(&ours.abi) != rust_spelling(&theirs.abi) && !is_moved(ours, theirs) =>
        {
            format!("Change the type of `{}` to `{}`.", ours.name, rust_spelling(&theirs.abi))
        }
        (.., Some(ours), Some(theirs)) if ours.offset < theirs.offset => {
            format!(
                "Put {} bytes of padding before `{}`, and give `{name}` C's alignment of {}.",
                theirs.offset - ours.offset,
                ours.name,
                c.align
            )
        }
        (.., Some(ours), Some(theirs)) => {
            format!("Pack `{name}` as C does, so that `{}` lies at byte {}.", ours.name, theirs.offset)
        }
        (.., Some(ours), None) => format!("Remove `{}` from `{name}`, or add it in C.", ours.name),
        (.., None, Some(theirs)) => format!("Add {} at the end of `{name}`.", declared(theirs)),
        (.., None, None) if rust.align < c.align => format!("Give `{name}` `#[repr(C, align({}))]`.", c.align),
        (.., None, None) => format!("Change the padding or alignment of `{name}` so that it is {} bytes long.", c.size),
    }
}

/// Whether the two are one field at two offsets.
fn is_moved(ours: &LaidField, theirs: &LaidField) -> bool {
    ours.offset != theirs.offset && ours.abi.size() == theirs.abi.size()
}
