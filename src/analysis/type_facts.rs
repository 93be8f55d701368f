//! What a host type is for, as far as its name and its fields tell.

use super::Analysis;
use super::value::Ty;
use crate::model::*;

impl Analysis<'_> {
    /// Whether this is a kernel's handle or a module, or a struct with one among its fields.
    pub fn holds_handles(&self, ty: &Ty) -> bool {
        let is_handle =
            |name: &str| ["Func", "func", "Module", "module", "Kernel", "Ptx"].iter().any(|word| name.contains(word));
        let fields = match ty.definition().map(|id| &self.project.item(id).kind) {
            Some(ItemKind::Record(record)) => &record.get().fields[..],
            _ => &[],
        };
        ty.name().is_some_and(is_handle)
            || fields.iter().any(|field| matches!(&field.ty, Type::Named(path) if is_handle(path.name())))
    }

    pub fn is_optional_field(&self, owner: &Ty, name: &str) -> bool {
        let Some(ItemKind::Record(record)) = owner.definition().map(|id| &self.project.item(id).kind) else {
            return false;
        };
        let field = record.get().fields.iter().find(|field| field.name == name);
        field.is_some_and(|field| matches!(&field.ty, Type::Named(path) if path.name() == "Option"))
    }

    /// Whether a `static` of this type can change.
    pub fn is_shared_cell(&self, ty: &Type) -> bool {
        let Type::Named(path) = ty else { return false };
        let name = path.name();
        if name.starts_with("Lazy") {
            return path.args.iter().any(|inner| self.is_shared_cell(inner));
        }
        ["Atomic", "Mutex", "RwLock", "Once", "Cell"].iter().any(|word| name.contains(word))
    }

    /// Whether the unit is part of one of the libraries that the API table describes.
    pub fn is_gpu_library(&self, unit: UnitId) -> bool {
        let package = self.index.crates.package(unit);
        package.is_some_and(|package| {
            matches!(package.name.as_str(), "cudarc" | "cust" | "rustacuda" | "cuda_core" | "cuda_async" | "cutile")
        })
    }
}
