//! Which values end with the variable that holds them, and what runs then.

use super::{Resolver, Ty};
use crate::model::{ItemId, Language, Type};

impl Resolver<'_> {
    /// A Rust type's `drop`. For a C++ class, its own destructor and then those of its bases.
    pub fn destructors_of(&self, id: ItemId) -> Vec<ItemId> {
        let own = |class: ItemId| {
            let destructor = match self.index.language(class) {
                Language::Rust => "drop".into(),
                Language::Cuda => format!("~{}", self.project.declaration(class).name),
            };
            self.own_members(class, &destructor)
        };
        self.lineage(id).flat_map(own).collect()
    }

    /// Whether the function's result is a value of its own, and no reference to one or share in one.
    pub fn gives_value(&self, function: ItemId) -> bool {
        self.written_result(function).is_some_and(|ty| is_bare(ty, &self.result_type(function, &[])))
    }

    /// Without the `Result` around it.
    pub fn written_result(&self, function: ItemId) -> Option<&Type> {
        let mut ty = self.project.signature(function).map(|signature| &signature.result);
        while let Some(Type::Named(path)) = ty
            && path.name().ends_with("Result")
        {
            ty = path.args.first();
        }
        ty
    }
}

/// Whether `written` is the `resolved` type itself, which does not show an `Arc` or a reference around it.
pub fn is_bare(written: &Type, resolved: &Ty) -> bool {
    matches!(written, Type::Named(path) if path.name() == "Self" || Some(path.name()) == resolved.name())
}
