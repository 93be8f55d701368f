use super::prelude::*;
use super::wording::listed;
use crate::analysis::kernel::{Promoted, Promotion};

pub const RULE: Rule = rule! {
    code: "FX105",
    name: "double-math",
    sets: [Guard],
    severity: High,
    memory: "pearl_double_math.md",
    summary: "A `float` computation promoted to `double` by accident",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let sources = analysis.project.sources;
    let violation = |Promoted { promotion, function, operands }| {
        let whole = sources.excerpt(promotion.span());
        let (what, fix) = match promotion {
            Promotion::Operand { cause, .. } => {
                let causes = if operands.is_empty() { &[cause] } else { &operands[..] };
                let singles: Vec<_> = causes.iter().map(|&span| as_float(&sources.excerpt(span))).collect();
                let cause = sources.excerpt(cause);
                let what = format!("`{whole}` in `{function}` is computed in double precision because of `{cause}`.");
                (what, format!("Write {}.", listed(&singles)))
            }
            Promotion::Call { operand, .. } => {
                let operand = sources.excerpt(operand);
                let what =
                    format!("`{whole}` runs in double precision in `{function}`, whose signature has no `double`.");
                (what, format!("Make `{operand}` a `float`, or call the function that ends in `f`."))
            }
        };
        let edit = |span: Span| {
            let written = sources.text(span);
            let is_beyond_float = |value: f64| value != 0.0 && !(value as f32).is_normal();
            (written.is_ascii() && !written.parse().is_ok_and(is_beyond_float))
                .then(|| Edit::replace(span, as_float(written)))
        };
        let edits: Option<Vec<_>> = operands.into_iter().map(edit).collect();
        let violation = Violation::new(promotion.span(), what, fix).symbol(function).edits(edits.unwrap_or_default());
        if matches!(promotion, Promotion::Call { is_declared: true, .. }) {
            violation.severity(Severity::Low)
        } else {
            violation
        }
    };
    analysis.kernels.double_promotions().into_iter().map(violation).collect()
}

fn as_float(operand: &str) -> String {
    let is_number =
        operand.starts_with(|first: char| first.is_ascii_digit() || first == '.') && operand.parse::<f64>().is_ok();
    let is_octal = operand.len() > 1 && operand.starts_with('0');
    match (is_number, operand.contains(['.', 'e', 'E'])) {
        (true, true) => format!("{operand}f"),
        (true, false) if !is_octal => format!("{operand}.0f"),
        _ => format!("float({operand})"),
    }
}
