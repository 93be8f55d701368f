//! The definitions that give a type its meaning: an edit of any of them can break the boundary.

use super::Linker;
use crate::model::*;

impl Linker<'_> {
    /// Each typedef, enum or struct that `ty`, written in the item `within`, leads through, in either language.
    pub fn type_definitions(&self, ty: &Type, within: ItemId) -> Vec<Related> {
        let next = |&id: &ItemId| match &self.project.item(id).kind {
            ItemKind::Alias(alias) => self.type_definition(&alias.get().ty, id).filter(|&target| target != id),
            _ => None,
        };
        let mut seen = rustc_hash::FxHashSet::default();
        let chain = std::iter::successors(self.type_definition(ty, within), next).take_while(|&id| seen.insert(id));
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
        self.resolver.index.named(&layout.name).iter().find_map(of_record).unwrap_or_default()
    }

    fn type_definition(&self, ty: &Type, within: ItemId) -> Option<ItemId> {
        match ty {
            Type::Pointer { to: inner, .. }
            | Type::Reference { to: inner, .. }
            | Type::Array { element: inner, .. } => self.type_definition(inner, within),
            Type::Named(path) if self.resolver.index.language(within) == Language::Rust => {
                self.resolver.index.rust_type(&path.segments, within)
            }
            Type::Named(path) => self.resolver.c_type_definitions(path, within).first().copied(),
            _ => None,
        }
    }
}
