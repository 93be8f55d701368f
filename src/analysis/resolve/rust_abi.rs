//! What a Rust type is in memory.

use super::Resolver;
use super::api::NAMES;
use super::types::{TypeScope, bind};
use super::{Named, Ty};
use crate::model::*;
use std::sync::Arc;

/// From this many structs down, a pointer's target is unknown. Its size is not affected.
const POINTER_NESTING: usize = 6;

impl Resolver<'_> {
    /// A device buffer is the pointer that a kernel receives for it.
    pub fn rust_abi(&self, ty: &Ty) -> Abi {
        self.nested_abi(ty, &mut Vec::new())
    }

    /// `open` holds the structs being laid out, so that one that refers to itself ends.
    fn nested_abi(&self, ty: &Ty, open: &mut Vec<ItemId>) -> Abi {
        match ty {
            Ty::Void => Abi::Void,
            Ty::Scalar(scalar) | Ty::Number(scalar) => Abi::Scalar(*scalar),
            // Structs that point to each other would be laid out once for each way among them.
            Ty::Pointer(target) if open.len() >= POINTER_NESTING && target.definition().is_some() => {
                Abi::pointer_to(Abi::Unknown)
            }
            Ty::Pointer(target) => Abi::pointer_to(self.nested_abi(target, open)),
            Ty::Sequence(element, Some(length)) => Abi::Array(self.nested_abi(element, open).into(), (*length).into()),
            Ty::Named(named) => match named.definition {
                Some(id) if self.has_cfg_rival(id) => Abi::Unknown,
                Some(id) => self.defined_abi(id, named, open).unwrap_or_default(),
                None if self.passes_as_pointer(&named.name, !open.is_empty()) => {
                    Abi::pointer_to(self.nested_abi(&ty.element(), open))
                }
                None if super::c_abi::is_handle(&named.name) => Abi::pointer_to(Abi::Unknown),
                None => Abi::Unknown,
            },
            _ => Abi::Unknown,
        }
    }

    /// A buffer that is a field is stored whole, with its length and its owner.
    fn passes_as_pointer(&self, name: &str, is_field: bool) -> bool {
        NAMES.pointer_types.has(name) || !is_field && self.apis.is_buffer_type(name)
    }

    fn defined_abi(&self, id: ItemId, named: &Named, open: &mut Vec<ItemId>) -> Option<Abi> {
        let item = self.project.item(id);
        let record = match &item.kind {
            ItemKind::Enum(choices) => {
                return if let Type::Scalar(scalar) = choices.get().repr { Some(Abi::Scalar(scalar)) } else { None };
            }
            ItemKind::Record(record) if !open.contains(&id) && self.index.language(id) == Language::Rust => {
                record.get()
            }
            _ => return None,
        };
        let mut lay_out = || {
            let bindings = bind(&record.generics, &named.args);
            open.push(id);
            let fields = record.fields.iter().map(|field| {
                let abi = self.nested_abi(&self.resolve_type(&field.ty, TypeScope::new(id, &bindings).exact()), open);
                (LaidField { name: field.name.clone(), span: Some(field.span), abi, offset: 0 }, None)
            });
            let mut fields: Vec<_> = fields.filter(|(field, _)| field.abi.size() != Some(0)).collect();
            open.pop();
            match record.repr {
                // Without a field, it is an opaque handle.
                Repr::Opaque => None,
                _ if fields.is_empty() => None,
                Repr::Transparent => fields.pop().map(|(field, _)| field.abi),
                Repr::C | Repr::Rust => {
                    let layout = Layout::of(item.name.clone(), Some(item.name_span), fields, record.alignment)?;
                    Some(Abi::Record(Arc::new(Layout { ordered: record.repr == Repr::C, ..layout })))
                }
            }
        };
        lay_out()
    }
}
