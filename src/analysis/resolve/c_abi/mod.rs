//! What a C type is in memory, under LP64.

mod constant;
mod library;
mod names;
mod resolve;

pub use constant::{apply, fold};
pub use library::is_handle;
pub use names::generics_of;

use super::Resolver;
use crate::analysis::memo::Memo;
use crate::model::{Abi, Expr, ItemId, Name, Path, Type};
use resolve::{Argument, Scope};

/// A definition's result depends on how much depth was left to reach it, so that is part of each key.
#[derive(Default)]
pub struct Tables {
    types: Memo<(ItemId, Vec<Argument>, u32), Abi>,
    constants: Memo<(ItemId, u32), Option<i128>>,
    library: Memo<Name, Option<Abi>>,
}

impl Resolver<'_> {
    /// A parameter of type `ty` as the item `within` sees it: an array or a reference is a pointer.
    /// The project's typedefs come before the library's.
    pub fn c_abi(&self, ty: &Type, within: ItemId) -> Abi {
        match (ty, Scope::new(self, within)) {
            (Type::Array { element, .. }, scope) => Abi::pointer_to(scope.abi(element)),
            (_, scope) => match scope.abi(ty) {
                Abi::Array(element, _) => Abi::Pointer(element),
                other => other,
            },
        }
    }

    /// The project's definitions of the type `path`: several when `#if` offers alternatives.
    pub fn c_type_definitions(&self, path: &Path, within: ItemId) -> Vec<ItemId> {
        Scope::new(self, within).definitions(path)
    }

    /// The value of an integer constant expression that names no local.
    pub fn c_constant(&self, expr: &Expr, within: ItemId) -> Option<i128> {
        Scope::new(self, within).constant(expr)
    }
}
