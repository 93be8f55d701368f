//! The argument lists that one launch may pass, and the parameters that a kernel takes.

use super::Linker;
use super::fit::stem;
use crate::analysis::host::summary::Lending;
use crate::analysis::host::summary::{Launch, Passing, Summary};
use crate::analysis::limits::Limit;
use crate::analysis::resolve::Ty;
use crate::analysis::resolve::TypeScope;
use crate::analysis::term::{Entry, Guard, Kind, Value};
use crate::model::*;
use std::sync::Arc;

#[derive(Clone)]
pub struct Passed {
    pub value: Value,
    pub ty: Ty,
    pub abi: Abi,
    pub span: Span,
    /// The stem of the variable or the field that it is, or empty.
    pub stem: Name,
    /// For an address that is held as a number: what the buffer that it was taken from is, and the stem of its name.
    pub buffer: Option<(Abi, Name)>,
    pub lending: Option<Lending>,
    /// Stands for any number of arguments like it.
    pub is_many: bool,
}

/// The arguments on one path.
#[derive(Clone, Default)]
pub struct Shape {
    pub guard: Guard,
    pub arguments: Vec<Passed>,
    /// How many branches had a say in its length.
    pub decisions: usize,
}

impl Passed {
    /// What it is to a parameter of this layout: an address is its buffer where a pointer is wanted.
    pub fn abi_for(&self, wanted: &Abi) -> &Abi {
        self.buffer.as_ref().filter(|_| matches!(wanted, Abi::Pointer(_))).map_or(&self.abi, |(buffer, _)| buffer)
    }
}

impl Shape {
    pub fn is_exact(&self) -> bool {
        self.arguments.iter().all(|argument| !argument.is_many)
    }
}

/// One launch argument's worth of a kernel's parameters: a Rust slice is two.
#[derive(Clone)]
pub struct Wanted {
    pub abi: Abi,
    /// Its position among the declared parameters.
    pub param: usize,
    /// The stem of its name.
    pub stem: Name,
    pub lending: Option<Lending>,
}

impl Linker<'_> {
    /// `None` when there are too many to tell apart.
    pub fn shapes(&self, launch: &Launch, entries: &[Entry], summary: &Summary) -> Option<Vec<Shape>> {
        let start = vec![Shape { guard: launch.guard.clone(), ..Shape::default() }];
        let shapes = self.extended(start, entries, launch.passing, summary);
        if shapes.is_none() {
            self.resolver.gaps.record(Limit::Shapes, launch.start);
        }
        shapes
    }

    fn extended(
        &self,
        mut shapes: Vec<Shape>,
        entries: &[Entry],
        passing: Passing,
        summary: &Summary,
    ) -> Option<Vec<Shape>> {
        const FEW_SHAPES: usize = 16;
        for entry in entries {
            let arms = match entry {
                // Past a few, branches that make no difference to the types are not told apart.
                Entry::Fork(arms) if shapes.len() >= FEW_SHAPES && is_uniform(arms) => {
                    vec![(Guard::default(), arms[0].1.clone())]
                }
                Entry::Fork(arms) => arms.clone(),
                // The address of one variable or of another, which may differ in type.
                Entry::One(value, span)
                    if passing == Passing::Addresses
                        && matches!(value.kind(), Kind::Choice(_))
                        && shapes.len() < FEW_SHAPES =>
                {
                    value.alternatives().into_iter().map(|(guard, one)| (guard, vec![Entry::One(one, *span)])).collect()
                }
                Entry::One(value, _) | Entry::Many(value) => {
                    let passed = self.passed(value, entry, passing, summary);
                    shapes.iter_mut().for_each(|shape| shape.arguments.push(passed.clone()));
                    continue;
                }
            };
            let decides = usize::from(arms.iter().any(|(_, entries)| entries.len() != arms[0].1.len()));
            let mut all = Vec::new();
            for (guard, entries) in &arms {
                let taking = |shape: &Shape| {
                    let is_implied = arms.iter().filter(|(other, _)| other.allows(&shape.guard)).count() == 1;
                    let decisions = shape.decisions + if is_implied { 0 } else { decides };
                    Some(Shape { guard: shape.guard.and(guard)?, arguments: shape.arguments.clone(), decisions })
                };
                all.extend(self.extended(shapes.iter().filter_map(taking).collect(), entries, passing, summary)?);
                if all.len() > Limit::Shapes.most() {
                    return None;
                }
            }
            shapes = all;
        }
        Some(shapes)
    }

    fn passed(&self, given: &Value, entry: &Entry, passing: Passing, summary: &Summary) -> Passed {
        let value = match (passing, given.kind()) {
            (Passing::Addresses, Kind::Address(target)) => Some(target),
            (Passing::Addresses, _) => None,
            _ => Some(given),
        };
        let ty = value.map(|value| summary.type_of(value)).unwrap_or_default();
        let (span, is_many) = if let Entry::One(_, span) = entry { (*span, false) } else { (given.span, true) };
        let value = value.unwrap_or(given).clone();
        let written = summary.written.get(&span);
        Passed {
            stem: written.map(|written| stem(&written.name)).unwrap_or_default(),
            lending: written
                .and_then(|written| written.lending)
                .filter(|_| passing == Passing::Values && !ty.is_number()),
            buffer: self.addressed(&value, &ty),
            value,
            abi: self.resolver.rust_abi(&ty),
            ty,
            span,
            is_many,
        }
    }

    /// The buffer whose start an integer or an untyped pointer is the address of.
    fn addressed(&self, address: &Value, ty: &Ty) -> Option<(Abi, Name)> {
        let is_untyped = matches!(ty, Ty::Scalar(Scalar::U64 | Scalar::Usize))
            || matches!(ty, Ty::Pointer(to) if matches!(**to, Ty::Unknown | Ty::Void));
        let bases = std::iter::successors(Some(address).filter(|_| is_untyped), |view| match view.kind() {
            Kind::View { base, offset: None } => Some(base),
            _ => None,
        });
        let buffer =
            bases.skip(1).find(|base| base.ty.name().is_some_and(|name| self.resolver.apis.is_buffer_type(name)))?;
        let name = match buffer.kind() {
            Kind::Field { name, .. } => Some(name),
            Kind::Param { function, index } => self.resolver.parameter(*function, *index).map(|param| &param.name),
            _ => None,
        };
        Some((self.resolver.rust_abi(&buffer.ty), name.map(|name| stem(name)).unwrap_or_default()))
    }

    /// The `declared` parameters of a kernel template, with those of its arguments that are numbers filled in.
    pub(super) fn instantiated(&self, kernel: ItemId, declared: &[Wanted], types: &[Ty]) -> Arc<[Wanted]> {
        let generics = self.project.signature(kernel).map_or(&[][..], |signature| &signature.generics);
        let given = |ty: &Type| {
            let Type::Named(path) = ty else { return None };
            let (_, given) = generics.iter().zip(types).find(|(generic, _)| path.segments == [generic.name.clone()])?;
            if let Ty::Scalar(scalar) = given { Some(Abi::Scalar(*scalar)) } else { None }
        };
        let filled = |wanted: &Wanted| {
            let abi = self.parameter(kernel, wanted).and_then(|param| match &param.ty {
                Type::Pointer { to, .. } => given(to).map(Abi::pointer_to),
                ty => given(ty),
            });
            Wanted { abi: abi.unwrap_or(wanted.abi.clone()), ..wanted.clone() }
        };
        declared.iter().map(filled).collect()
    }

    /// `None` when the signature cannot be trusted.
    pub fn wanted(&self, kernel: ItemId) -> Option<Arc<[Wanted]>> {
        self.tables.wanted.get(kernel, || {
            let signature = self.project.signature(kernel)?;
            let mut all = Vec::new();
            for (param, declared) in signature.params.iter().enumerate() {
                let abis = match self.resolver.index.language(kernel) {
                    Language::Cuda => vec![self.resolver.c_abi(&declared.ty, kernel)],
                    Language::Rust => self.rust_kernel_abis(&declared.ty, kernel)?,
                };
                let lending = match declared.ty {
                    Type::Pointer { constant, .. } => Some(if constant { Lending::Shared } else { Lending::Exclusive }),
                    _ => None,
                };
                all.extend(abis.into_iter().map(|abi| Wanted { abi, param, lending, stem: stem(&declared.name) }));
            }
            (signature.reliable && !signature.variadic).then(|| all.into())
        })
    }

    pub(super) fn rust_kernel_abis(&self, declared: &Type, kernel: ItemId) -> Option<Vec<Abi>> {
        let scope = TypeScope::new(kernel, &[]);
        let slice = |element: &Ty| vec![Abi::pointer_to(self.resolver.rust_abi(element)), Abi::Scalar(Scalar::Usize)];
        match (declared, self.resolver.resolve_type(declared, scope)) {
            (Type::Reference { .. }, Ty::Sequence(element, None)) => Some(slice(&element)),
            (_, Ty::Named(named)) if named.name == "DisjointSlice" => Some(slice(named.args.first()?)),
            _ => {
                let abi = self.resolver.rust_abi(&self.resolver.resolve_type(declared, scope.exact()));
                // Only rust-cuda is known to pass any struct as one argument.
                (abi.size().is_some() || self.project.names(kernel.unit, "cuda_std")).then(|| vec![abi])
            }
        }
    }
}

/// Whether every arm adds arguments of the same types.
fn is_uniform(arms: &[(Guard, Vec<Entry>)]) -> bool {
    let is_alike = |pair: (&Entry, &Entry)| matches!(pair, (Entry::One(a, _), Entry::One(b, _)) if a.ty == b.ty);
    !arms.is_empty()
        && arms.iter().all(|(_, own)| own.len() == arms[0].1.len() && own.iter().zip(&arms[0].1).all(is_alike))
}
