//! The type of a host value, with its names resolved.

use super::Interned;
use super::api::NAMES;
use crate::model::{ItemId, Name, Scalar};

/// References, `Option`, `Result` and smart pointers are all the type inside them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Ty {
    #[default]
    Unknown,
    Void,
    Scalar(Scalar),
    /// An unsuffixed number. It has this type unless some use gives it another.
    Number(Scalar),
    /// A string or a path.
    Text,
    Pointer(Interned<Ty>),
    /// An array, a slice or a `Vec`.
    Sequence(Interned<Ty>, Option<u32>),
    Iterator(Interned<Ty>),
    Tuple(Interned<Vec<Ty>>),
    Named(Interned<Named>),
    /// A type parameter or a trait object. Its `args` are the traits that bound it.
    Generic(Interned<Named>),
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Named {
    pub name: Name,
    /// `None` for a library's type.
    pub definition: Option<ItemId>,
    pub args: Vec<Ty>,
}

impl Ty {
    pub const USIZE: Ty = Ty::Scalar(Scalar::Usize);
    pub const BOOL: Ty = Ty::Scalar(Scalar::Bool);

    pub fn library(name: &str, args: Vec<Ty>) -> Ty {
        Ty::Named(Interned::from(Named { name: name.into(), definition: None, args }))
    }

    pub fn pointer(self) -> Ty {
        Ty::Pointer(self.into())
    }

    pub fn sequence(self) -> Ty {
        Ty::Sequence(self.into(), None)
    }

    pub fn iterator(self) -> Ty {
        Ty::Iterator(self.into())
    }

    pub fn name(&self) -> Option<&str> {
        match self {
            Ty::Named(named) => Some(&named.name),
            Ty::Scalar(scalar) => Some(scalar.rust_name()),
            _ => None,
        }
    }

    pub fn definition(&self) -> Option<ItemId> {
        match self {
            Ty::Named(named) => named.definition,
            _ => None,
        }
    }

    pub fn is_known(&self) -> bool {
        !matches!(self, Ty::Unknown)
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Ty::Scalar(_) | Ty::Number(_))
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Ty::Scalar(scalar) | Ty::Number(scalar) if scalar.is_float())
    }

    pub fn or(self, other: Ty) -> Ty {
        match (&self, &other) {
            (Ty::Unknown, _) | (Ty::Number(_), Ty::Scalar(_)) => other,
            _ => self,
        }
    }

    /// Whether nothing in it is left open.
    pub fn is_concrete(&self) -> bool {
        match self {
            Ty::Unknown | Ty::Number(_) | Ty::Generic(_) => false,
            Ty::Void | Ty::Scalar(_) | Ty::Text => true,
            Ty::Pointer(inner) | Ty::Sequence(inner, _) | Ty::Iterator(inner) => inner.is_concrete(),
            Ty::Tuple(parts) => parts.iter().all(Ty::is_concrete),
            Ty::Named(named) => named.args.iter().all(Ty::is_concrete),
        }
    }

    fn is_generic(&self) -> bool {
        match self {
            Ty::Generic(_) => true,
            Ty::Pointer(inner) | Ty::Sequence(inner, _) | Ty::Iterator(inner) => inner.is_generic(),
            Ty::Tuple(parts) => parts.iter().any(Ty::is_generic),
            Ty::Named(named) => named.args.iter().any(Ty::is_generic),
            _ => false,
        }
    }

    /// With the `bindings` of type parameters filled in.
    pub fn with(&self, bindings: &[(Name, Ty)]) -> Ty {
        match self {
            _ if bindings.is_empty() || !self.is_generic() => *self,
            Ty::Generic(generic) => *bindings.iter().find(|(name, _)| *name == generic.name).map_or(self, |(_, ty)| ty),
            Ty::Pointer(target) => target.with(bindings).pointer(),
            Ty::Iterator(element) => element.with(bindings).iterator(),
            Ty::Sequence(element, length) => Ty::Sequence(element.with(bindings).into(), *length),
            Ty::Tuple(parts) => Ty::Tuple(parts.iter().map(|part| part.with(bindings)).collect::<Vec<_>>().into()),
            Ty::Named(named) => {
                let args = named.args.iter().map(|arg| arg.with(bindings)).collect();
                Ty::Named(Interned::from(Named { name: named.name.clone(), definition: named.definition, args }))
            }
            _ => *self,
        }
    }

    pub fn is_stream(&self) -> bool {
        NAMES.stream_types.has(if let Ty::Pointer(target) = self {
            target.name().filter(|name| name.ends_with("_st"))
        } else {
            self.name()
        })
    }

    pub fn is_geometry(&self) -> bool {
        matches!(self.name(), Some("dim3" | "LaunchConfig"))
    }

    pub fn is_builder(&self) -> bool {
        NAMES.builder_types.has(self.name())
    }

    /// `dyn Trait`, or `impl Trait`.
    pub fn is_trait_object(&self) -> bool {
        matches!(self, Ty::Generic(generic) if generic.name == "impl")
    }

    /// What indexing, dereferencing or iterating gives.
    pub fn element(&self) -> Ty {
        match self {
            Ty::Pointer(element) | Ty::Sequence(element, _) | Ty::Iterator(element) => **element,
            Ty::Named(named) if named.definition.is_none() => named.args.last().cloned().unwrap_or_default(),
            _ => Ty::Unknown,
        }
    }
}

impl std::fmt::Display for Ty {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Ty::Unknown | Ty::Iterator(_) | Ty::Tuple(_) => out.write_str("_"),
            Ty::Void => out.write_str("c_void"),
            Ty::Scalar(scalar) | Ty::Number(scalar) => out.write_str(scalar.rust_name()),
            Ty::Text => out.write_str("&str"),
            Ty::Pointer(target) => write!(out, "*mut {}", **target),
            Ty::Sequence(element, Some(length)) => write!(out, "[{}; {length}]", **element),
            Ty::Sequence(element, None) => write!(out, "[{}]", **element),
            Ty::Named(named) if !named.args.is_empty() => {
                write!(out, "{}<{}>", named.name, named.args.iter().map(Ty::to_string).collect::<Vec<_>>().join(", "))
            }
            Ty::Named(named) | Ty::Generic(named) => out.write_str(&named.name),
        }
    }
}
