use super::prelude::*;
use crate::analysis::kernel::Promotion;

pub const RULE: Rule = rule! {
    code: "FX105",
    name: "double-math",
    sets: [Guard],
    severity: High,
    memory: "pearl_double_math.md",
    summary: "A `float` computation promoted to `double` by accident",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let quote = |span| analysis.project.sources.excerpt(span);
    let violation = |(promotion, function): (Promotion, Name)| {
        let whole = quote(promotion.span());
        let (what, fix) = match promotion {
            Promotion::Operand { cause, .. } => {
                let cause = quote(cause);
                let what = format!("`{whole}` in `{function}` is computed in double precision because of `{cause}`.");
                (what, format!("Write `{}`.", as_float(&cause)))
            }
            Promotion::Call { operand, .. } => {
                let operand = quote(operand);
                let what =
                    format!("`{whole}` runs in double precision in `{function}`, whose signature has no `double`.");
                (what, format!("Make `{operand}` a `float`, or call the function that ends in `f`."))
            }
        };
        Violation::new(promotion.span(), what, fix).symbol(function)
    };
    analysis.kernels.double_promotions().into_iter().map(violation).collect()
}

fn as_float(operand: &str) -> String {
    let is_number =
        operand.starts_with(|first: char| first.is_ascii_digit() || first == '.') && operand.parse::<f64>().is_ok();
    match (is_number, operand.contains(['.', 'e', 'E'])) {
        (true, true) => format!("{operand}f"),
        (true, false) => format!("{operand}.0f"),
        (false, _) => format!("float({operand})"),
    }
}
