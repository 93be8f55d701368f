//! Types as addresses need them: with sizes, which are symbols where the source does not give them.

use super::Op;
use super::instances::Argument;
use super::lowerer::Lowerer;
use super::number::{self, Int};
use crate::analysis::memo::with_stack;
use crate::model::*;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub enum Ty {
    #[default]
    Unknown,
    /// A type that is out of sight, with the symbol for its size.
    Opaque(i64),
    /// `cuda::atomic<T>`, or an alias or a parameter that is named for one. Each access to it is atomic.
    Atomic,
    Int(Int),
    Float(Scalar),
    Pointer(Arc<Ty>),
    Array(Arc<Ty>, Option<i64>),
    Record(Fields),
    /// A cooperative group.
    Group(Group),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Group {
    Block,
    /// A warp or a part of one, with its size if that is fixed.
    Tile(Option<i64>),
    /// The storage of one of CUB's primitives.
    Storage,
    /// A reduction or a scan over a block. Its value is the address of its storage.
    Collective,
}

#[derive(Clone)]
pub struct Fields(Arc<Layout>);

impl Fields {
    fn identity(&self) -> (&Name, Option<Span>, u64) {
        (&self.0.name, self.0.span, self.0.size)
    }
}

impl PartialEq for Fields {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Fields {}

impl Hash for Fields {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.name.hash(state);
    }
}

impl Ty {
    pub(super) const BOOL: Ty = Ty::Int(Int { bits: 1, is_signed: false });

    pub fn size(&self) -> i64 {
        match self {
            Ty::Unknown | Ty::Atomic | Ty::Group(_) | Ty::Array(_, None) => number::symbol("an unknown size"),
            Ty::Opaque(size) => *size,
            Ty::Int(int) => i64::from(int.bits.div_ceil(8)),
            Ty::Float(scalar) => scalar.size() as i64,
            Ty::Pointer(_) => 8,
            Ty::Array(element, Some(length)) => element.size().wrapping_mul(*length),
            Ty::Record(fields) => fields.0.size as i64,
        }
    }

    /// What is left without its array dimensions.
    pub fn innermost(&self) -> &Ty {
        if let Ty::Array(element, _) = self { element.innermost() } else { self }
    }

    pub(super) fn pointer(self) -> Ty {
        Ty::Pointer(self.into())
    }

    pub(super) fn or(self, other: Ty) -> Ty {
        if self == Ty::Unknown { other } else { self }
    }

    /// The offset and the type of a field. Fields that cannot be placed never overlap.
    pub(super) fn field(&self, name: &str) -> (i64, Ty) {
        let laid = if let Ty::Record(fields) = self { &fields.0.fields[..] } else { &[] };
        match laid.iter().find(|field| field.name == name) {
            Some(field) => (field.offset as i64, Ty::of_abi(&field.abi)),
            None => (number::symbol(name), Ty::Unknown),
        }
    }

    pub(super) fn of_scalar(scalar: Scalar) -> Ty {
        use Scalar::*;
        match scalar {
            Bool => Ty::BOOL,
            _ if scalar.is_float() => Ty::Float(scalar),
            _ => {
                let is_signed = matches!(scalar, I8 | I16 | I32 | I64 | Isize | I128);
                Ty::Int(Int { bits: 8 * scalar.size() as u8, is_signed })
            }
        }
    }

    fn of_abi(abi: &Abi) -> Ty {
        match abi {
            Abi::Unknown | Abi::Void => Ty::Unknown,
            Abi::Scalar(scalar) => Ty::of_scalar(*scalar),
            Abi::Pointer(target) => Ty::of_abi(target).pointer(),
            Abi::Array(element, length) => Ty::Array(Ty::of_abi(element).into(), Some(*length as i64)),
            Abi::Record(layout) => Ty::Record(Fields(layout.clone())),
        }
    }
}

impl Lowerer<'_> {
    /// A C++ reference is the type that it refers to, and a Rust one a pointer. `auto` is unknown.
    pub(super) fn ty(&mut self, ty: &Type) -> Ty {
        match ty {
            Type::Scalar(scalar) => Ty::of_scalar(*scalar),
            Type::Reference { to, .. } if !self.is_rust() => self.ty(to),
            Type::Pointer { to, .. } | Type::Reference { to, .. } => self.ty(to).pointer(),
            Type::Array { element, length } => {
                let length = length.as_ref().map(|length| self.compile_time(length));
                Ty::Array(self.ty(element).into(), length)
            }
            Type::Named(path) => match (self.argument_for(path), path.name()) {
                (Some(Argument::Type(ty)), _) if !matches!(ty, Ty::Unknown | Ty::Opaque(_)) => ty,
                (_, name) if has_any_of(name, "atomic") && !self.is_rust() && !self.is_number(ty) => Ty::Atomic,
                (Some(Argument::Type(ty)), _) => ty,
                (_, "thread_block") => Ty::Group(Group::Block),
                (_, "thread_block_tile") => self.tile(path),
                (_, "coalesced_group") => Ty::Group(Group::Tile(None)),
                (_, "TempStorage") => Ty::Group(Group::Storage),
                _ if self.is_rust() => self.rust_type(path),
                _ => match Ty::of_abi(&self.kernels.resolver.c_abi(ty, self.within)) {
                    Ty::Unknown => Ty::Opaque(self.symbol_for(path)),
                    known => known,
                },
            },
            _ => Ty::Unknown,
        }
    }

    fn is_number(&self, ty: &Type) -> bool {
        matches!(self.kernels.resolver.c_abi(ty, self.within), Abi::Scalar(_))
    }

    /// A tile that may be wider than a warp is not understood.
    pub(super) fn tile(&mut self, path: &Path) -> Ty {
        match path.args.first().map(|size| self.argument(size)) {
            Some(Argument::Number(size @ 1..=32)) => Ty::Group(Group::Tile(Some(size))),
            _ => Ty::Opaque(self.symbol_for(path)),
        }
    }

    /// The value of an expression that the compiler works out, or a symbol for it.
    pub(super) fn compile_time(&mut self, expr: &Expr) -> i64 {
        // A lambda in a type or a default may be another function's, whose variables are not at hand.
        let mut has_lambda = false;
        expr.walk(&mut |part| has_lambda |= matches!(part.kind, ExprKind::Closure(_) | ExprKind::Let(_)));
        match if has_lambda { Op::Unknown } else { self.value(expr).op } {
            Op::Number(value) => value,
            _ => number::symbol(expr.span),
        }
    }

    /// A name that is not resolved means one thing wherever it has the same arguments.
    pub(super) fn symbol_for(&mut self, path: &Path) -> i64 {
        let arguments: Vec<_> = path.args.iter().map(|argument| self.argument(argument)).collect();
        number::symbol((&path.segments, arguments))
    }

    /// The type of a global, as its own file sees it.
    pub(super) fn type_of_global(&self, id: ItemId) -> Ty {
        let lower =
            || Some(Lowerer::outside_functions(self.kernels, id, None).ty(&self.kernels.project.constant(id)?.ty));
        self.kernels.tables.protocols.global_types.get(id, || lower().unwrap_or_default()).unwrap_or_default()
    }

    /// The value of a global constant, where it is an integer.
    pub(super) fn value_of_global(&self, id: ItemId) -> Option<i64> {
        let lower = || {
            let constant = self.kernels.project.constant(id).filter(|constant| !constant.mutable)?;
            let body = constant.value.as_ref()?;
            let mut lowerer = Lowerer::outside_functions(self.kernels, id, Some(body));
            let (value, ty) = (with_stack(|| lowerer.value(&body.value)), lowerer.ty(&constant.ty));
            if let Op::Number(value) = lowerer.converted(value, &ty).op { Some(value) } else { None }
        };
        self.kernels.tables.protocols.global_values.get(id, lower).flatten()
    }
}
