//! What is tied to what across the Rust/CUDA boundary, and where the two sides differ.

pub mod compare;
pub mod ffi;
pub mod layout;
pub mod structs;
mod typedefs;

use super::Analysis;
use crate::model::*;
use structs::Crossing;

impl Analysis<'_> {
    pub fn boundary(&self) -> Boundary {
        let is_wanted = |item: &Item| {
            self.focus.includes(item.span.file)
                && item.function().is_some_and(|function| function.role == Role::Kernel && function.body.is_some())
        };
        let kernels = self.project.items().filter(|(_, item)| is_wanted(item));
        Boundary {
            kernels: kernels.map(|(id, _)| self.definition(id)).collect(),
            ffi: self.ffi_sites(),
            ..Boundary::default()
        }
    }

    /// The arguments of launches that are structs, or buffers of them.
    fn launch_crossings(&self) -> Vec<Crossing> {
        Vec::new()
    }

    /// A kernel or a C function, as `map` and the editor show it.
    fn definition(&self, id: ItemId) -> Definition {
        let item = self.project.item(id);
        let params = item.function().into_iter().flat_map(|function| &function.signature.get().params);
        let params = params.map(|param| DefinedParam {
            name: param.name.clone(),
            spelling: param.spelling.clone(),
            size: self.c_abi(&param.ty, id).size(),
        });
        Definition { name: item.name.clone(), span: item.name_span, params: params.collect() }
    }
}
