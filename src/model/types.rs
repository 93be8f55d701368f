//! Types and paths as the source spells them, before any name is resolved.

use super::{Expr, Name, Scalar};
use std::sync::Arc;

#[derive(Clone, Debug, Default)]
pub enum Type {
    /// `auto`, `_`, or something that is not modelled.
    #[default]
    Unknown,
    /// `void`, `()` and `!`.
    Void,
    /// Built into the language. `size_t` and `c_int` are `Named`: a project may redefine them.
    Scalar(Scalar),
    Named(Path),
    /// Rust's `impl Trait` and `dyn Trait`.
    Bound(Path),
    Pointer {
        to: Box<Type>,
        constant: bool,
    },
    Reference {
        to: Box<Type>,
        constant: bool,
    },
    /// An array, or without a length a slice.
    Array {
        element: Box<Type>,
        length: Option<Arc<Expr>>,
    },
    Tuple(Vec<Type>),
    /// A pointer to a function.
    Function,
    /// A constant among generic arguments, such as the `4` of `Tile<float, 4>`.
    Constant(Arc<Expr>),
}

/// `a::b::c`. Rust's `<T as Trait>::X` is `T::X`.
#[derive(Clone, Debug, Default)]
pub struct Path {
    pub segments: Vec<Name>,
    /// The generic arguments of the last segment that has any.
    pub args: Vec<Type>,
}

impl Path {
    pub fn name(&self) -> &str {
        self.segments.last().map_or("", Name::as_str)
    }

    /// The segment before the last.
    pub fn qualifier(&self) -> Option<&Name> {
        self.segments.iter().nth_back(1)
    }
}
