//! What a C type is in memory.

use super::Analysis;
use crate::model::{Abi, Expr, ItemId, Type};

#[derive(Default)]
pub struct Cache {}

impl Analysis<'_> {
    /// `ty` as the item `within` sees it. The project's typedefs come before the library's.
    pub fn c_abi(&self, _ty: &Type, _within: ItemId) -> Abi {
        Abi::Unknown
    }

    /// The value of an integer constant expression that names no local.
    pub fn c_constant(&self, _expr: &Expr, _within: ItemId) -> Option<i128> {
        None
    }
}
