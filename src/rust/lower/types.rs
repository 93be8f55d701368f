//! Types, paths and generics.

use super::Lowerer;
use crate::model::*;
use std::sync::Arc;

impl Lowerer {
    pub(super) fn ty(&mut self, ty: &syn::Type) -> Type {
        self.nested(|lowerer| lowerer.type_by_kind(ty)).unwrap_or_default()
    }

    fn type_by_kind(&mut self, ty: &syn::Type) -> Type {
        match ty {
            syn::Type::Path(named) => {
                let path = self.path(named.qself.as_ref(), &named.path);
                match Scalar::from_rust_name(path.name()) {
                    Some(scalar) if path.segments.len() == 1 || scalar.is_float() => Type::Scalar(scalar),
                    _ => Type::Named(path),
                }
            }
            syn::Type::Ptr(pointer) => Type::Pointer {
                to: self.ty(&pointer.elem).into(),
                constant: matches!(pointer.mutability, syn::PointerMutability::Const(_)),
            },
            syn::Type::Reference(reference) => {
                Type::Reference { to: self.ty(&reference.elem).into(), constant: reference.mutability.is_none() }
            }
            syn::Type::Array(array) => {
                Type::Array { element: self.ty(&array.elem).into(), length: Some(Arc::new(self.expr(&array.len))) }
            }
            syn::Type::Slice(slice) => Type::Array { element: self.ty(&slice.elem).into(), length: None },
            syn::Type::Tuple(tuple) if tuple.elems.is_empty() => Type::Void,
            syn::Type::Tuple(tuple) => Type::Tuple(tuple.elems.iter().map(|element| self.ty(element)).collect()),
            syn::Type::Never(_) => Type::Void,
            syn::Type::Paren(inner) => self.ty(&inner.elem),
            syn::Type::FnPtr(_) => Type::Function,
            syn::Type::ImplTrait(syn::TypeImplTrait { bounds, .. })
            | syn::Type::TraitObject(syn::TypeTraitObject { bounds, .. }) => {
                self.bounds(bounds).into_iter().next().map_or(Type::Unknown, Type::Bound)
            }
            _ => Type::Unknown,
        }
    }

    pub(super) fn result(&mut self, result: &syn::ReturnType) -> Type {
        match result {
            syn::ReturnType::Default => Type::Void,
            syn::ReturnType::Type(_, ty) => self.ty(ty),
        }
    }

    pub(super) fn path(&mut self, qself: Option<&syn::QSelf>, path: &syn::Path) -> Path {
        let mut lowered = match qself.map(|qself| self.ty(&qself.ty)) {
            Some(Type::Named(owner)) => owner,
            Some(Type::Scalar(scalar)) => Path { segments: vec![scalar.rust_name().into()], args: Vec::new() },
            Some(_) => Path { segments: vec!["_".into()], args: Vec::new() },
            None => Path { segments: Vec::with_capacity(path.segments.len()), args: Vec::new() },
        };
        for segment in path.segments.iter().skip(qself.map_or(0, |qself| qself.position)) {
            lowered.segments.push(self.name(&segment.ident));
            match &segment.arguments {
                syn::PathArguments::None => {}
                syn::PathArguments::AngleBracketed(arguments) => lowered.args = self.type_args(arguments),
                syn::PathArguments::Parenthesized(call) => {
                    lowered.args = vec![
                        Type::Tuple(call.inputs.iter().map(|input| self.ty(&input.ty)).collect()),
                        self.result(&call.output),
                    ];
                }
            }
        }
        lowered
    }

    pub(super) fn type_args(&mut self, arguments: &syn::AngleBracketedGenericArguments) -> Vec<Type> {
        let lowered = arguments.args.iter().filter_map(|argument| match argument {
            syn::GenericArgument::Type(ty) | syn::GenericArgument::AssocType(syn::AssocType { ty, .. }) => {
                Some(self.ty(ty))
            }
            syn::GenericArgument::Const(value) => Some(Type::Constant(Arc::new(self.expr(value)))),
            _ => None,
        });
        lowered.collect()
    }

    fn bounds<'a>(&mut self, bounds: impl IntoIterator<Item = &'a syn::TypeParamBound>) -> Vec<Path> {
        let traits = bounds.into_iter().filter_map(|bound| match bound {
            syn::TypeParamBound::Trait(bound) => Some(self.path(None, &bound.path)),
            _ => None,
        });
        traits.collect()
    }

    pub(super) fn generics(&mut self, generics: &syn::Generics) -> Vec<Generic> {
        let params = generics.params.iter().filter_map(|param| match param {
            syn::GenericParam::Type(param) => Some(Generic {
                name: self.name(&param.ident),
                bounds: self.bounds(&param.bounds),
                value_type: Type::Unknown,
            }),
            syn::GenericParam::Const(param) => {
                Some(Generic { name: self.name(&param.ident), bounds: Vec::new(), value_type: Type::Unknown })
            }
            syn::GenericParam::Lifetime(_) => None,
        });
        let mut lowered: Vec<_> = params.collect();
        for predicate in generics.where_clause.iter().flat_map(|clause| &clause.predicates) {
            let syn::WherePredicate::Type(predicate) = predicate else { continue };
            let Type::Named(bounded) = self.ty(&predicate.bounded_ty) else { continue };
            let bounds = self.bounds(&predicate.bounds);
            match lowered.iter_mut().find(|generic| bounded.segments.len() == 1 && generic.name == bounded.name()) {
                Some(generic) => generic.bounds.extend(bounds),
                None if bounded.name() == "Self" => {
                    lowered.push(Generic { name: "Self".into(), bounds, value_type: Type::Unknown })
                }
                None => {}
            }
        }
        lowered
    }
}
