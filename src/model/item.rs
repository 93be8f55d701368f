//! Definitions. An item's name is known at once; the rest is parsed when someone asks.

use super::{Alignment, Body, Expr, Name, Path, Span, Storage, Type};
use std::hash::{BuildHasher, Hash};
use std::sync::{Arc, LazyLock};

/// A value that the front end computes on first use. Most never are, so it takes no room until then.
pub struct Deferred<T>(LazyLock<Box<T>, Box<dyn FnOnce() -> Box<T> + Send>>);

impl<T: Send + 'static> Deferred<T> {
    pub fn new(compute: impl FnOnce() -> T + Send + 'static) -> Self {
        Deferred(LazyLock::new(Box::new(|| Box::new(compute()))))
    }

    pub fn ready(value: T) -> Self {
        let ready = Deferred::new(move || value);
        ready.get();
        ready
    }

    pub fn get(&self) -> &T {
        &self.0
    }

    /// The value, if anyone has asked for it yet.
    pub fn peek(&self) -> Option<&T> {
        LazyLock::get(&self.0).map(Box::as_ref)
    }
}

pub struct Item {
    pub name: Name,
    /// The name where the user wrote it; for a pasted name, the macro's invocation.
    pub name_span: Span,
    /// The whole definition, or the invocation of the macro that made it.
    pub span: Span,
    /// The innermost inline Rust module or C++ namespace, or empty.
    pub module: Name,
    pub owner: Option<Arc<Owner>>,
    /// It has a `#[cfg]` of its own.
    pub is_conditional: bool,
    pub kind: ItemKind,
}

impl Item {
    /// The code that initialises a global is a function too, under this name, which no call can spell.
    pub fn initializer_name(global: &str) -> Name {
        format!("static {global}").into()
    }

    pub fn function(&self) -> Option<&Function> {
        match &self.kind {
            ItemKind::Function(function) => Some(function),
            _ => None,
        }
    }
}

/// The `impl`, trait or class that a member belongs to.
pub struct Owner {
    /// The type's name, or for a trait's own members the trait's.
    pub name: Name,
    /// The trait that is implemented or defined.
    pub of_trait: Option<Name>,
    pub header: Deferred<OwnerHeader>,
}

#[derive(Debug, Default)]
pub struct OwnerHeader {
    pub self_type: Type,

    pub generics: Vec<Generic>,
}

/// A type or constant parameter, with its trait bounds.
#[derive(Clone, Debug)]
pub struct Generic {
    pub name: Name,
    pub bounds: Vec<Path>,
    /// That of a C++ function's value parameter, as in `template <int TILE>`.
    pub value_type: Type,
}

pub enum ItemKind {
    Function(Function),
    Record(Deferred<Record>),
    Enum(Deferred<Enum>),
    /// A constant or a global variable. A C enumerator is one too.
    Constant(Deferred<Constant>),
    /// `typedef`, `using` and `type`.
    Alias(Deferred<Alias>),
    /// An `impl` of a trait with no members, such as `DeviceRepr`. The item is named for the trait.
    Marker,
}

pub struct Function {
    pub role: Role,
    pub linkage: Linkage,
    pub marks: Marks,
    /// What the body calls, found without parsing it. Sorted.
    pub mentions: Box<[Mention]>,
    pub signature: Deferred<Signature>,
    /// `None` for a prototype or a declaration.
    pub body: Option<Deferred<Body>>,
    /// The braces of a Rust body that no macro has made.
    pub braces: Option<Span>,
}

impl Function {
    pub fn mentions(&self, mention: Mention) -> bool {
        self.mentions.binary_search(&mention).is_ok()
    }
}

/// Where a function is declared to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Not marked at all.
    Host,
    /// Marked `__host__` alone.
    MarkedHost,
    HostAndDevice,
    Device,
    Kernel,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// Mangled, or Rust's own.
    Language,
    /// C's `static`.
    Internal,
    /// Defined or prototyped under its plain name: `extern "C"`, a `.c` file, a Rust kernel.
    Exported,
    /// Declared in a Rust `extern "C"` block, under this symbol.
    Imported(Name),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Marks {
    /// `#[test]` in any spelling, or gtest's `TEST`.
    pub test: bool,
    pub cold: bool,
    pub should_panic: bool,
    pub is_virtual: bool,
    /// A macro from a missing header, named for exporting, stands in front of it.
    pub export_macro: bool,
    /// A library's macro declares this kernel, and has the compiler hold its launches to the declaration.
    pub types_launches: bool,
}

/// The hash of a name that a body uses. Equal names give equal mentions; rarely, so do others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Mention(u32);

impl Mention {
    /// `name(..)`, `a::name(..)`, `name!(..)` or `name<<<..>>>`, whatever qualifies it.
    pub fn call(name: &str) -> Self {
        Self::of((0u8, name))
    }

    /// `x.name(..)`
    pub fn method(name: &str) -> Self {
        Self::of((1u8, name))
    }

    /// `Type::name` or `space::name`, in addition to the call.
    pub fn associated(owner: &str, name: &str) -> Self {
        Self::of((2u8, owner, name))
    }

    /// Rust's `Name { .. }` or `Name(..)`.
    pub fn record(name: &str) -> Self {
        Self::of((3u8, name))
    }

    /// `x.name = ..`, `x.name += ..`, `&mut x.name`, `x.name.push(..)` and the like.
    pub fn store(field: &str) -> Self {
        Self::of((4u8, field))
    }

    /// Any `<<<`.
    pub fn chevrons() -> Self {
        Self::of(5u8)
    }

    pub fn bits(self) -> u32 {
        self.0
    }

    fn of(parts: impl Hash) -> Self {
        let hash = rustc_hash::FxBuildHasher.hash_one(parts);
        Mention((hash ^ (hash >> 32)) as u32)
    }
}

#[derive(Debug, Default)]
pub struct Signature {
    /// Rust's `self` is the first; C++'s `this` is not listed.
    pub params: Vec<Param>,
    pub result: Type,
    pub result_span: Option<Span>,
    /// It is declared `-> !`.
    pub diverges: bool,
    /// Rust generics, or template parameters.
    pub generics: Vec<Generic>,
    pub variadic: bool,
    /// The first operand of `__launch_bounds__`.
    pub launch_bounds: Option<Expr>,
    /// The operands of `__cluster_dims__`.
    pub cluster_dims: Vec<Expr>,
    /// False when a parse error, an unknown macro or an undecided `#if` could change the parameters.
    pub reliable: bool,
}

impl Signature {
    pub fn has_receiver(&self) -> bool {
        self.params.first().is_some_and(|param| param.name == "self")
    }
}

#[derive(Debug)]
pub struct Param {
    /// Empty when it has none.
    pub name: Name,
    pub span: Span,
    pub ty: Type,
    /// The type as a message should quote it, macros expanded.
    pub spelling: Name,
    /// C++'s default argument.
    pub default: Option<Box<Expr>>,
}

#[derive(Debug, Default)]
pub struct Record {
    pub fields: Vec<Field>,
    /// The names of the C++ classes that it derives from.
    pub bases: Vec<Name>,
    pub generics: Vec<Generic>,
    pub repr: Repr,
    pub alignment: Alignment,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Repr {
    C,
    Rust,
    Transparent,
    /// A union, a class with bases, virtual members or bit-fields, or one that did not parse.
    #[default]
    Opaque,
}

#[derive(Debug)]
pub struct Field {
    pub name: Name,
    pub span: Span,
    pub ty: Type,
    /// From `alignas` on the field.
    pub align: Option<u64>,
    /// Only the code that is written in its Rust crate can set it: no other crate, and no derive.
    pub is_private: bool,
}

#[derive(Debug, Default)]
pub struct Enum {
    /// The integer that holds it: `Unknown` for a Rust enum without a `repr`.
    pub repr: Type,
    pub variants: Vec<(Name, Vec<Field>)>,
    /// Those of a Rust enum whose variants have no fields. A C enumerator is an item of its own.
    pub discriminants: Vec<NamedNumber>,
}

/// A macro or a variant that may stand for an integer.
#[derive(Clone, Debug)]
pub struct NamedNumber {
    pub name: Name,
    /// Of its name.
    pub span: Span,
    /// `None` unless literals alone settle it.
    pub value: Option<i128>,
}

#[derive(Debug, Default)]
pub struct Constant {
    pub ty: Type,
    pub value: Option<Body>,
    pub storage: Storage,
    /// A variable, which may not keep its initial value.
    pub mutable: bool,
}

#[derive(Debug, Default)]
pub struct Alias {
    pub generics: Vec<Generic>,
    pub ty: Type,
}
