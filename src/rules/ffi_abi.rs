use super::prelude::*;
use super::wording::{count_for_count, type_for_type};
use crate::analysis::boundary::compare::{compare, rust_spelling};
use crate::analysis::boundary::ffi::{Disagreement, Fault, Side};
use crate::analysis::boundary::fit::unpaired;
use crate::edits::Editor;

pub const RULE: Rule = rule! {
    code: "FX201",
    name: "ffi-abi",
    sets: [Defects],
    severity: High,
    memory: "pearl_ffi_abi.md",
    summary: "An `extern \"C\"` declaration that does not match its C side",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let (sources, editor) = (analysis.project.sources, Editor::new(analysis));
    let violations = |found: Disagreement| {
        let violation = |fault: &Fault| match fault {
            Fault::Count => count(&found, sources),
            Fault::Order(positions) => order(&found, positions, sources).kind("order"),
            Fault::Type(index, mismatch) => {
                let Disagreement { rust, c, .. } = &found;
                // Parameters of different names may be out of step, which another type would hide.
                let is_same = rust.plain_name(*index) == c.plain_name(*index) || found.faults.len() == 1;
                let edits =
                    is_same.then(|| editor.retype_parameter(rust.id, *index, &rust.params[*index], &c.params[*index]));
                let violation = parameter(&found, *index, mismatch.consequence(), sources);
                violation.severity(mismatch.severity()).edits(edits.flatten().unwrap_or_default())
            }
            Fault::Result => {
                result(&found, sources).edits(editor.retype_result(found.rust.id, &found.c.result).unwrap_or_default())
            }
            Fault::IgnoredResult => result(&found, sources).severity(Severity::Low),
        };
        found
            .faults
            .iter()
            .map(|fault| {
                let mut violation = violation(fault).symbol(found.symbol.clone());
                if found.is_only_address {
                    violation = violation.severity(Severity::Low);
                }
                violation
                    .related
                    .extend([&found.rust, &found.c].into_iter().flat_map(|side| typedefs(analysis, side, fault)));
                violation
            })
            .collect::<Vec<_>>()
    };
    analysis.linker.ffi_disagreements().into_iter().flat_map(violations).collect()
}

fn typedefs(analysis: &Analysis, side: &Side, fault: &Fault) -> Vec<Related> {
    match fault {
        Fault::Type(index, _) => analysis.linker.type_definitions(&side.signature.params[*index].ty, side.id),
        Fault::Result => analysis.linker.type_definitions(&side.signature.result, side.id),
        Fault::Count | Fault::Order(_) | Fault::IgnoredResult => Vec::new(),
    }
}

fn count(Disagreement { symbol, rust, c, .. }: &Disagreement, sources: &Sources) -> Violation {
    let (given, wanted, place) = (rust.params.len(), c.params.len(), sources.locate(c.item.name_span));
    let parameters = counted(given, "parameter");
    let what = format!("`{symbol}` is declared with {parameters}, but {place} has {wanted}.");
    let (fix, severity) = if given < wanted {
        let missing = unmatched(c, rust);
        let after = missing.first().and_then(|first| rust.signature.params.get(first.checked_sub(1)?));
        let position = match missing.windows(2).all(|pair| pair[0] + 1 == pair[1]) {
            true => after.map_or("first".into(), |param| format!("after `{}`", param.name)),
            false => "where C has them".into(),
        };
        let params = quoted(missing.iter().map(|&index| format!("{}: {}", label(c, index), rust_type(c, index))));
        (format!("Add {params} {position}, here and in each call."), Severity::Blocker)
    } else {
        let extra = quoted(unmatched(rust, c).into_iter().map(|index| label(rust, index)));
        (format!("Remove {extra}, here and from each call."), Severity::High)
    };
    Violation::new(written_name(rust, sources), what, fix)
        .kind(count_for_count(given, wanted))
        .severity(severity)
        .related(c.item.name_span, "the C side")
}

fn order(Disagreement { symbol, rust, c, .. }: &Disagreement, positions: &[usize], sources: &Sources) -> Violation {
    let names = |side: &Side| positions.iter().map(|&index| label(side, index)).collect::<Vec<_>>().join(", ");
    let (ours, theirs) = (&rust.signature.params[positions[0]], &c.signature.params[positions[0]]);
    let (written, wanted, place) = (names(rust), names(c), sources.locate(theirs.span));
    let mismatches = positions.iter().filter_map(|&index| compare(&rust.params[index], &c.params[index]));
    let severity = mismatches.map(|mismatch| mismatch.severity()).fold(Severity::High, Severity::max);
    let what = format!("`{symbol}` is declared with `{written}` in that order, but {place} has `{wanted}`.");
    Violation::new(ours.span, what, format!("Put them in the order `{wanted}`, here and in each call."))
        .severity(severity)
        .related(theirs.span, "the C side's order")
}

fn parameter(found: &Disagreement, index: usize, consequence: &str, sources: &Sources) -> Violation {
    let Disagreement { symbol, rust, c, .. } = found;
    let (ours, theirs, name) = (&rust.signature.params[index], &c.signature.params[index], label(rust, index));
    let (place, wanted) = (sources.locate(theirs.span), rust_type(c, index));
    let is_alias = matches!((&theirs.ty, &c.params[index]), (Type::Named(_), Abi::Scalar(_)));
    let declared = format!("{} {}", theirs.spelling, theirs.name);
    let what = format!(
        "Parameter {} of `{symbol}` is `{name}: {}`, but {place} declares `{}`{}, so {consequence}.",
        index + 1,
        ours.spelling,
        declared.trim_end(),
        if is_alias { format!(", which is `{wanted}`") } else { String::new() },
    );
    Violation::new(ours.span, what, format!("Declare it as `{name}: {wanted}`, and pass that type in each call."))
        .kind(type_for_type(&rust.params[index], &c.params[index]))
        .related(theirs.span, "the C parameter")
}

fn result(Disagreement { symbol, rust, c, .. }: &Disagreement, sources: &Sources) -> Violation {
    let (place, wanted) = (sources.locate(c.result_span()), rust_spelling(&c.result));
    let (declared, span) = match rust.signature.result_span {
        Some(span) => (format!("to return `{}`", sources.excerpt(span)), span),
        None => ("without a result".into(), written_name(rust, sources)),
    };
    let (returned, fix) = match (&rust.result, &c.result) {
        (_, Abi::Void) => (
            "nothing, so its callers read garbage".into(),
            format!("Remove the return type, or make the C `{symbol}` return one."),
        ),
        (Abi::Void, _) => (format!("`{wanted}`"), format!("Add `-> {wanted}`, and use the result.")),
        _ => (format!("`{wanted}`"), format!("Declare it as `-> {wanted}`.")),
    };
    Violation::new(span, format!("`{symbol}` is declared {declared}, but {place} returns {returned}."), fix)
        .kind(type_for_type(&rust.result, &c.result))
        .related(c.result_span(), "the C result")
}

/// The parameters of `longer` that `shorter` lacks.
fn unmatched(longer: &Side, shorter: &Side) -> Vec<usize> {
    let sides = [longer, shorter];
    let names = sides.map(|side| Vec::from_iter((0..side.params.len()).map(|index| side.plain_name(index))));
    let [longer, shorter] =
        [0, 1].map(|at| Vec::from_iter(names[at].iter().map(String::as_str).zip(&sides[at].params)));
    unpaired(&longer, &shorter)
}

/// The function's name; in a macro's body, what stands for it there.
fn written_name(side: &Side, sources: &Sources) -> Span {
    let in_macro =
        side.signature.params.first().map(|param| param.span).filter(|&first| !side.item.span.contains(first));
    let placeholder = in_macro.and_then(|first| {
        let before = sources.text(Span { start: 0, end: first.start, ..first });
        let start = before.rfind("fn ")? + "fn ".len();
        Some(Span::new(first.file, start..start + before[start..].find('(')?))
    });
    placeholder.unwrap_or(side.item.name_span)
}

fn label(side: &Side, index: usize) -> String {
    let name = &side.signature.params[index].name;
    if name.is_empty() { "_".into() } else { name.to_string() }
}

fn rust_type(c: &Side, index: usize) -> String {
    let (param, abi) = (&c.signature.params[index], &c.params[index]);
    match (abi, &param.ty) {
        (Abi::Unknown, _) => param.spelling.to_string(),
        (Abi::Record(layout), _) => layout.name.to_string(),
        (Abi::Pointer(target), Type::Pointer { constant: true, .. }) => format!("*const {}", rust_spelling(target)),
        _ => rust_spelling(abi),
    }
}

fn quoted(parts: impl Iterator<Item = String>) -> String {
    parts.map(|part| format!("`{part}`")).collect::<Vec<_>>().join(" and ")
}
