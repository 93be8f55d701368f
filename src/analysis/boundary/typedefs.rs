//! The definitions that give a type its meaning: an edit of any of them can break the boundary.

use crate::analysis::Analysis;
use crate::model::*;

const MOST_STEPS: usize = 8;

impl Analysis<'_> {
    /// Each typedef, enum or struct that `ty`, written in the item `within`, leads through, in either language.
    pub fn type_definitions(&self, ty: &Type, within: ItemId) -> Vec<Related> {
        let next = |&id: &ItemId| match &self.project.item(id).kind {
            ItemKind::Alias(alias) => self.type_definition(&alias.get().ty, id).filter(|&target| target != id),
            _ => None,
        };
        let chain = std::iter::successors(self.type_definition(ty, within), next).take(MOST_STEPS);
        let related =
            |item: &Item| Related { span: item.name_span, message: format!("`{}` is defined here", item.name) };
        chain.map(|id| related(self.project.item(id))).collect()
    }

    /// The same for a field of a struct.
    pub fn field_type_definitions(&self, layout: &Layout, field: &LaidField) -> Vec<Related> {
        let of_record = |&id: &ItemId| {
            let item = Some(self.project.item(id)).filter(|item| Some(item.name_span) == layout.span)?;
            let ItemKind::Record(record) = &item.kind else { return None };
            Some(self.type_definitions(&record.get().fields.iter().find(|each| each.name == field.name)?.ty, id))
        };
        self.index.named(&layout.name).iter().find_map(of_record).unwrap_or_default()
    }

    fn type_definition(&self, ty: &Type, within: ItemId) -> Option<ItemId> {
        match ty {
            Type::Pointer { to: inner, .. }
            | Type::Reference { to: inner, .. }
            | Type::Array { element: inner, .. } => self.type_definition(inner, within),
            Type::Named(path) if self.index.language(within) == Language::Rust => {
                self.index.rust_type(&path.segments, within)
            }
            Type::Named(path) => self.c_type_definitions(path, within).first().copied(),
            _ => None,
        }
    }
}
