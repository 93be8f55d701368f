//! A Rust number that reaches the device as data: a tag in a struct, which device code compares with its namesake.

use super::users::Usage;
use super::{Evidence, Mirrors, Number, Pair};
use crate::analysis::facts::prelude::*;

impl Mirrors<'_> {
    /// The struct must be one that `user` builds, and have a namesake with that field in CUDA.
    pub(super) fn as_tag(&self, pair: &Pair, usage: &Usage, user: ItemId) -> Option<(Number, Evidence)> {
        let summary = self.host.summary(user);
        let is_tag = |value: &Value| value.alternatives().iter().any(|(_, one)| usage.is_number(one));
        summary.constructed.iter().find_map(|record| {
            let Kind::Record { name, definition: Some(_), fields } = record.kind() else { return None };
            let mut tags = fields.iter().filter(|(field, value)| is_tag(value) && self.has_c_field(name, field));
            tags.find_map(|(field, _)| {
                let compared = |cuda: &Number| {
                    let comparison = self.comparison(field, cuda)?;
                    Some((cuda.clone(), Evidence::Tag { comparison, field: field.clone() }))
                };
                pair.first_if_all_differ(pair.cuda.iter().filter_map(compared).collect())
            })
        })
    }

    fn has_c_field(&self, record: &Name, field: &Name) -> bool {
        self.resolver.index.named(record).iter().any(|&twin| {
            self.project.language(twin.unit) == Language::Cuda
                && self.resolver.fields_of(twin).iter().any(|its| its.name == *field)
        })
    }

    /// The first `==`, `!=` or `switch` that holds the field against the number.
    fn comparison(&self, field: &Name, number: &Number) -> Option<Span> {
        let units = self.project.units_in(Language::Cuda).filter(|&unit| self.project.has_word(unit, &number.name));
        let functions = units.flat_map(|unit| self.project.functions_naming(unit, field));
        functions.filter(|&function| self.uses(function, number)).find_map(|function| {
            let body = self.project.body(function)?;
            let is_number = |side: &Expr| !paths_to(side, &|expr| self.spells(expr, body, number)).is_empty();
            let is_field = |side: &Expr| matches!(&side.kind, ExprKind::Field { name, .. } if name == field);
            let compares = |expr: &Expr| match &expr.kind {
                ExprKind::Binary(BinaryOp::Eq | BinaryOp::Ne, left, right) => {
                    is_field(left) && is_number(right) || is_field(right) && is_number(left)
                }
                ExprKind::Match { subject, arms } if is_field(subject) => {
                    arms.iter().flat_map(|arm| arm.pattern.labels()).any(is_number)
                }
                _ => false,
            };
            Some(paths_to(&body.value, &compares).first()?.last()?.span)
        })
    }
}
