//! The types of expressions in device code, as far as rules need them.

use super::Kernels;
use super::code::{Code, called, called_path};
use super::instances::TypeParameter;
use crate::analysis::memo::with_stack;
use crate::analysis::resolve::c_abi::fold;
use crate::analysis::resolve::vocabulary::{converts_to_float, is_overloaded_math, is_single_math};
use crate::model::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::RefCell;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ty {
    pub base: Base,
    /// The pointers and array dimensions around it.
    pub depth: u8,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Base {
    #[default]
    Unknown,
    Scalar(Scalar),
    /// `float4`, `half2` and their kind.
    Vector(Scalar),
    /// `cuda::atomic<T>` and `cuda::atomic_ref<T>`; Rust's `AtomicU32` and its kind.
    Atomic(Option<Scalar>),
    Record(ItemId),
    /// One of the function in hand.
    Parameter(TypeParameter),
}

impl Ty {
    fn of(base: Base) -> Ty {
        Ty { base, depth: 0 }
    }

    pub fn scalar(self) -> Option<Scalar> {
        if let (Base::Scalar(scalar), 0) = (self.base, self.depth) { Some(scalar) } else { None }
    }

    /// The scalar at the bottom of its pointers, lanes and atomics.
    pub fn element(self) -> Option<Scalar> {
        match self.base {
            Base::Scalar(scalar) | Base::Vector(scalar) => Some(scalar),
            Base::Atomic(scalar) => scalar,
            Base::Unknown | Base::Record(_) | Base::Parameter(_) => None,
        }
    }

    fn pointer(self) -> Ty {
        Ty { depth: self.depth.saturating_add(1), ..self }
    }

    fn pointee(self) -> Ty {
        self.depth.checked_sub(1).map(|depth| Ty { depth, ..self }).unwrap_or_default()
    }
}

impl From<Scalar> for Ty {
    fn from(scalar: Scalar) -> Ty {
        Ty::of(Base::Scalar(scalar))
    }
}

pub struct Typer<'p> {
    kernels: Kernels<'p>,
    code: Code<'p>,
    locals: Vec<Ty>,
    /// The variables that the compiler knows, with their values if they are integers.
    constants: FxHashMap<LocalId, Option<i128>>,
    known: RefCell<FxHashMap<*const Expr, Ty>>,
}

impl<'p> Typer<'p> {
    pub fn new(kernels: Kernels<'p>, code: Code<'p>) -> Self {
        let mut typer =
            Typer { kernels, code, locals: Vec::new(), constants: FxHashMap::default(), known: RefCell::default() };
        typer.locals = code.body.locals.iter().map(|local| typer.declared(&local.ty, code.id)).collect();
        code.body.value.walk(&mut |expr| {
            if let ExprKind::Let(declaration) = &expr.kind
                && let (Pattern::Bind(id), Some(value)) = (&declaration.pattern, &declaration.value)
            {
                let local = code.body.local(*id);
                if is_inferred(&local.ty) {
                    typer.locals[id.0 as usize] = typer.of(value);
                }
                if !local.mutable && code.language == Language::Cuda && typer.is_compile_time(value) {
                    typer.constants.insert(*id, typer.constant(value));
                }
            }
        });
        typer
    }

    pub fn local(&self, id: LocalId) -> Ty {
        self.locals[id.0 as usize]
    }

    /// The type that a variable is declared with: unknown for `auto`.
    pub fn annotated(&self, id: LocalId) -> Ty {
        if is_inferred(&self.code.body.local(id).ty) { Ty::default() } else { self.local(id) }
    }

    /// The value of an integer constant, be it a global or a `const` variable.
    pub fn constant(&self, expr: &Expr) -> Option<i128> {
        match expr.kind {
            ExprKind::Local(id) => *self.constants.get(&id)?,
            ExprKind::Path(_) | ExprKind::Cast { .. } => self.kernels.resolver.c_constant(expr, self.code.id),
            _ => fold(expr, &mut |operand| self.constant(operand)),
        }
    }

    /// Whether the compiler works `expr` out, so that its precision costs nothing.
    pub fn is_compile_time(&self, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Literal(_) | ExprKind::SizeOf(_) => true,
            ExprKind::Local(id) => self.constants.contains_key(id),
            ExprKind::Path(path) => {
                let is_variable = |item: &Item| match &item.kind {
                    ItemKind::Constant(constant) => constant.get().mutable || constant.get().value.is_none(),
                    _ => false,
                };
                let is_member = self.class().and_then(|class| self.member(class, path.name())).is_some();
                !is_member && self.kernels.resolver.c_visible(path, self.code.id, is_variable).is_empty()
            }
            ExprKind::Unary(UnaryOp::Negate, inner)
            | ExprKind::Expansion(inner)
            | ExprKind::Cast { value: inner, .. } => self.is_compile_time(inner),
            ExprKind::Binary(_, left, right) => self.is_compile_time(right) && self.is_compile_time(left),
            _ => called(expr).is_some_and(|(name, args)| {
                (is_overloaded_math(name) || is_single_math(name)) && args.iter().all(|arg| self.is_compile_time(arg))
            }),
        }
    }

    pub fn declared(&self, ty: &Type, within: ItemId) -> Ty {
        self.resolved(ty, within, &mut FxHashSet::default())
    }

    pub fn of(&self, expr: &Expr) -> Ty {
        let key = std::ptr::from_ref(expr);
        if let Some(&known) = self.known.borrow().get(&key) {
            return known;
        }
        let ty = self.infer(expr).unwrap_or_default();
        self.known.borrow_mut().insert(key, ty);
        ty
    }

    /// What every function that `call` may reach declares at `pick`.
    pub fn in_callees(&self, call: &Expr, pick: impl Fn(&Signature) -> Option<&Type>) -> Option<Ty> {
        let callees = self.kernels.callees(call, self.code).into_iter();
        agreed(callees.map(|id| Some(self.declared(pick(self.kernels.project.signature(id)?)?, id))))
    }

    /// `aliases` are those that led here.
    fn resolved(&self, ty: &Type, within: ItemId, aliases: &mut FxHashSet<ItemId>) -> Ty {
        match ty {
            Type::Scalar(scalar) => (*scalar).into(),
            Type::Pointer { to: inner, .. } | Type::Array { element: inner, .. } => {
                self.resolved(inner, within, aliases).pointer()
            }
            Type::Reference { to, .. } => self.resolved(to, within, aliases),
            Type::Named(path) => self.named(path, ty, within, aliases).unwrap_or_default(),
            _ => Ty::default(),
        }
    }

    fn named(&self, path: &Path, ty: &Type, within: ItemId, aliases: &mut FxHashSet<ItemId>) -> Option<Ty> {
        let kernels = self.kernels;
        if self.code.language == Language::Rust {
            return rust_named(path.name());
        }
        if kernels.resolver.is_template_parameter(path, within) {
            let generics = &self.code.function.signature.get().generics;
            let index = generics.iter().position(|generic| path.segments == [generic.name.clone()])?;
            return (within == self.code.id)
                .then_some(Ty::of(Base::Parameter(TypeParameter { function: within, index })));
        }
        if matches!(path.name(), "atomic" | "atomic_ref") {
            let held = path.args.first().and_then(|held| self.resolved(held, within, aliases).scalar());
            return Some(Ty::of(Base::Atomic(held)));
        }
        let is_record = |item: &Item| matches!(item.kind, ItemKind::Record(_));
        if let [record] = kernels.resolver.c_visible(path, within, is_record)[..] {
            return Some(Ty::of(Base::Record(record)));
        }
        let named = kernels.resolver.c_visible(path, within, |item| matches!(item.kind, ItemKind::Alias(_)));
        if let [id] = named[..]
            && let ItemKind::Alias(alias) = &kernels.project.declaration(id).kind
        {
            return aliases.insert(id).then(|| with_stack(|| self.resolved(&alias.get().ty, id, aliases)));
        }
        match kernels.resolver.c_abi(ty, within) {
            Abi::Scalar(scalar) => Some(scalar.into()),
            Abi::Record(layout) if layout.span.is_none() => match layout.fields.first()?.abi {
                Abi::Scalar(lane) => Some(Ty::of(Base::Vector(lane))),
                _ => None,
            },
            _ => None,
        }
    }

    fn infer(&self, expr: &Expr) -> Option<Ty> {
        Some(match &expr.kind {
            ExprKind::Literal(Literal::Int(_, scalar)) => scalar.unwrap_or(Scalar::I32).into(),
            ExprKind::Literal(Literal::Float(_, scalar)) => scalar.unwrap_or(Scalar::F64).into(),
            ExprKind::Literal(Literal::Bool(_)) => Scalar::Bool.into(),
            ExprKind::SizeOf(_) => Scalar::Usize.into(),
            ExprKind::Local(id) => self.local(*id),
            ExprKind::Path(path) => self.global(path)?,
            ExprKind::Field { base, name } => self.member(self.of(base).base, name)?,
            ExprKind::Index { base, .. } => self.of(base).pointee(),
            ExprKind::Unary(UnaryOp::Deref, inner) => match self.of(inner) {
                referent if referent.depth == 0 && self.code.language == Language::Rust => referent,
                pointer => pointer.pointee(),
            },
            ExprKind::Unary(UnaryOp::Address, inner) => self.of(inner).pointer(),
            ExprKind::Unary(UnaryOp::Not, _) if self.code.language == Language::Cuda => Scalar::Bool.into(),
            ExprKind::Unary(_, inner) | ExprKind::Expansion(inner) | ExprKind::Assign { target: inner, .. } => {
                self.of(inner)
            }
            ExprKind::Block { tail, .. } => self.of(tail.as_ref()?),
            ExprKind::Cast { ty, .. } => self.declared(ty, self.code.id),
            ExprKind::Binary(op, ..) if op.is_comparison() || matches!(op, BinaryOp::And | BinaryOp::Or) => {
                Scalar::Bool.into()
            }
            ExprKind::Binary(BinaryOp::Shl | BinaryOp::Shr, left, _) => self.of(left),
            ExprKind::Binary(_, left, right) => converted(self.of(left), self.of(right))?,
            ExprKind::If { then, otherwise, .. } => converted(self.of(then), self.of(otherwise.as_ref()?))?,
            ExprKind::Call { .. } | ExprKind::Method(_) => self.result(expr)?,
            _ => return None,
        })
    }

    fn global(&self, path: &Path) -> Option<Ty> {
        match path.name() {
            "threadIdx" | "blockIdx" | "blockDim" | "gridDim" => return Some(Ty::of(Base::Vector(Scalar::U32))),
            "warpSize" => return Some(Scalar::I32.into()),
            "INFINITY" | "NAN" | "FLT_MAX" | "FLT_MIN" | "FLT_EPSILON" => return Some(Scalar::F32.into()),
            name if name.starts_with("CUDART_") && name.ends_with("_F") => return Some(Scalar::F32.into()),
            _ => {}
        }
        let (kernels, within) = (self.kernels, self.code.id);
        if self.code.language == Language::Rust {
            return None;
        } else if kernels.resolver.is_template_parameter(path, within) {
            let generics = &self.code.function.signature.get().generics;
            let own = generics.iter().find(|generic| path.segments == [generic.name.clone()])?;
            return Some(self.declared(&own.value_type, within)).filter(|ty| ty.scalar().is_some());
        }
        let class = self.class();
        if path.name() == "this" {
            return Some(Ty::of(class?).pointer());
        }
        class.and_then(|class| self.member(class, path.name())).or_else(|| {
            let globals = kernels.resolver.c_visible(path, within, |item| matches!(item.kind, ItemKind::Constant(_)));
            agreed(globals.into_iter().map(|id| match &kernels.project.declaration(id).kind {
                ItemKind::Constant(constant) => Some(self.declared(&constant.get().ty, id)),
                _ => None,
            }))
        })
    }

    /// The class whose method this is.
    fn class(&self) -> Option<Base> {
        let mut visible =
            self.kernels.resolver.index.visible_in_c(&self.code.item.owner.as_ref()?.name, self.code.id.unit);
        visible.find(|&id| matches!(self.kernels.project.declaration(id).kind, ItemKind::Record(_))).map(Base::Record)
    }

    fn member(&self, of: Base, name: &str) -> Option<Ty> {
        match of {
            Base::Vector(lane) => Some(lane.into()),
            Base::Record(id) => {
                let ItemKind::Record(record) = &self.kernels.project.declaration(id).kind else { return None };
                Some(self.declared(&record.get().fields.iter().find(|field| field.name == name)?.ty, id))
            }
            _ => None,
        }
    }

    fn result(&self, call: &Expr) -> Option<Ty> {
        let (name, args) = called(call)?;
        let declared = self.in_callees(call, |signature| Some(&signature.result));
        if let Some(declared) = declared.filter(|ty| ty.base != Base::Unknown) {
            return Some(declared);
        }
        let path = called_path(call)?;
        if self.code.language == Language::Rust {
            return rust_named(path.qualifier()?);
        }
        let first = || args.first().map(|arg| self.of(arg));
        if is_overloaded_math(name) {
            let joined = args.iter().map(|arg| Some(self.of(arg))).reduce(|a, b| converted(a?, b?))??;
            let keeps_integers = matches!(name, "min" | "max" | "abs");
            return Some(if keeps_integers || joined.scalar()?.is_float() { joined } else { Scalar::F64.into() });
        }
        match name {
            _ if is_single_math(name) || converts_to_float(name) => Some(Scalar::F32.into()),
            _ if name.starts_with("__float2half") => Some(Scalar::F16.into()),
            _ if name.starts_with("__float2bfloat16") => Some(Scalar::BF16.into()),
            "__ldg" | "__ldca" | "__ldcg" | "__ldcs" | "__ldcv" => Some(first()?.pointee()),
            "tex1D" | "tex1Dfetch" | "tex2D" | "tex3D" => Some(self.declared(path.args.first()?, self.code.id)),
            _ if name.starts_with("__shfl") => Some(self.of(args.get(usize::from(name.ends_with("_sync")))?)),
            _ => {
                let constructed = Path { segments: vec![name.trim_start_matches("make_").into()], ..path.clone() };
                Some(self.declared(&Type::Named(constructed), self.code.id))
            }
        }
    }
}

/// `auto`, `auto&` and `auto*`, or a Rust variable without an annotation.
fn is_inferred(ty: &Type) -> bool {
    match ty {
        Type::Reference { to, .. } | Type::Pointer { to, .. } => is_inferred(to),
        other => matches!(other, Type::Unknown),
    }
}

fn agreed(mut types: impl Iterator<Item = Option<Ty>>) -> Option<Ty> {
    let first = types.next()??;
    types.all(|other| other == Some(first)).then_some(first)
}

/// C's usual arithmetic conversions, and pointer arithmetic.
fn converted(left: Ty, right: Ty) -> Option<Ty> {
    match (left.depth, right.depth) {
        (0, 0) if left == right => Some(left),
        (0, 0) => [left.scalar()?, right.scalar()?]
            .into_iter()
            .max_by_key(|it| (it.is_float(), it.size(), it.most()))
            .map(Ty::from),
        (_, 0) => Some(left),
        (0, _) => Some(right),
        _ => None,
    }
}

fn rust_named(name: &str) -> Option<Ty> {
    match name.split_once("Atomic") {
        Some((_, held)) => Some(Ty::of(Base::Atomic(Scalar::from_rust_name(&held.to_lowercase())))),
        None => Scalar::from_rust_name(name).map(Ty::from),
    }
}
