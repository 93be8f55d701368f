//! The state of lowering one function, and its variables.

use super::instances::Argument;
use super::*;
use crate::analysis::kernel::Kernels;
use crate::analysis::kernel::code::{Code, plain};
use crate::model::{Body, Expr, ExprKind, ItemId, Language, LocalId, Mention, Pattern, Storage, Type};
use std::rc::Rc;

pub(super) struct Lowerer<'p> {
    pub kernels: Kernels<'p>,
    pub within: ItemId,
    pub body: Option<&'p Body>,
    language: Language,
    pub arguments: Vec<(Name, Argument)>,
    /// The body's locals, then the temporaries.
    pub variables: Vec<Variable>,
    /// Each variable that has been assigned to or lent, in order.
    pub assigned: Vec<Slot>,
    pub traits: Traits,
    pub hints: Hints,
    /// How many `if`s lie around the code in hand.
    pub conditions: usize,
    /// The type that is returned, once it is known.
    pub result: Ty,
}

#[derive(Clone, Default)]
pub(super) struct Variable {
    pub ty: Ty,
    pub binding: Binding,
    pub began_as: Option<(Builtin, usize)>,
    /// It began as a constant or as no integer, so code that is not followed may be meant to fill it.
    pub may_be_output: bool,
}

#[derive(Clone, Default)]
pub(super) enum Binding {
    /// Declared outside the code in hand.
    #[default]
    Unknown,
    Value,
    Constant(i64),
    /// The slot holds the address of what the variable stands for.
    Reference,
    Memory(Arc<Array>),
    Lambda(Rc<Lambda>),
}

pub(super) struct Lambda {
    pub params: Vec<(Slot, Type, Ty)>,
    pub body: Arc<Op>,
    pub result: Ty,
    pub traits: Traits,
    pub assigned: Vec<Slot>,
}

pub(super) struct Typed {
    pub op: Op,
    pub ty: Ty,
}

impl Op {
    pub(super) fn typed(self, ty: Ty) -> Typed {
        Typed { op: self, ty }
    }

    pub(super) fn untyped(self) -> Typed {
        self.typed(Ty::Unknown)
    }
}

impl<'p> Lowerer<'p> {
    pub fn outside_functions(kernels: Kernels<'p>, within: ItemId, body: Option<&'p Body>) -> Self {
        Lowerer {
            kernels,
            within,
            body,
            language: kernels.project.language(within.unit),
            arguments: Vec::new(),
            variables: vec![Variable::default(); body.map_or(0, |body| body.locals.len())],
            assigned: Vec::new(),
            traits: Traits::default(),
            hints: Hints::default(),
            conditions: 0,
            result: Ty::Unknown,
        }
    }

    pub fn routine(kernels: Kernels<'p>, code: Code<'p>, instance: &Instance) -> Routine {
        let mut lowerer = Lowerer::outside_functions(kernels, code.id, Some(code.body));
        lowerer.arguments = instance.arguments.clone();
        let signature = code.function.signature.get();
        let mut params = Vec::new();
        for (param, pattern) in signature.params.iter().zip(&code.body.params) {
            let (slot, ty) = lowerer.parameter(pattern, &param.ty);
            params.push(Parameter { name: param.name.clone(), slot, ty });
        }
        lowerer.result = lowerer.ty(&signature.result);
        let body = lowerer.returning(code.root);
        let flaws = [
            (code.function.mentions(Mention::call("goto")), Traits::GOTO),
            (code.body.flaw.is_some() || signature.params.len() != code.body.params.len(), Traits::FLAW),
        ];
        let bound = signature
            .launch_bounds
            .as_ref()
            .and_then(|bound| Some((u32::try_from(lowerer.compile_time(bound)).ok()?, bound.span)));
        let Lowerer { variables, mut traits, hints, result, .. } = lowerer;
        flaws.into_iter().filter(|(is_present, _)| *is_present).for_each(|(_, flaw)| traits = traits.with(flaw));
        Routine { params, result, slots: variables.len(), body, traits, hints, bound }
    }

    /// The slot that a caller fills, and the type of what it puts there.
    pub fn parameter(&mut self, pattern: &Pattern, declared: &Type) -> (Slot, Ty) {
        let (ty, is_reference) = (self.ty(declared), self.is_reference(declared));
        let slot = if let Pattern::Bind(id) = pattern { Slot(id.0 as usize) } else { self.temporary() };
        let binding = if is_reference { Binding::Reference } else { Binding::Value };
        self.variables[slot.0] = Variable { ty: ty.clone(), binding, ..Variable::default() };
        (slot, if is_reference { ty.pointer() } else { ty })
    }

    /// The body of a function or a lambda.
    pub fn returning(&mut self, body: &Expr) -> Op {
        let value = self.value(body);
        if self.is_rust() {
            self.result = std::mem::take(&mut self.result).or(value.ty);
        }
        self.catch(Exit::Return, value.op)
    }

    pub fn is_rust(&self) -> bool {
        self.language == Language::Rust
    }

    pub fn is_reference(&self, ty: &Type) -> bool {
        matches!(ty, Type::Reference { .. }) && !self.is_rust()
    }

    pub fn temporary(&mut self) -> Slot {
        self.variables.push(Variable::default());
        Slot(self.variables.len() - 1)
    }

    pub fn note(&mut self, traits: Traits) {
        self.traits = self.traits.with(traits);
    }

    /// Lowers something, and says what that contains.
    pub fn noting<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> (T, Traits) {
        let outer = std::mem::take(&mut self.traits);
        let (lowered, own) = (lower(self), self.traits);
        self.note(outer);
        (lowered, own)
    }

    pub fn declaration(&mut self, declaration: &crate::model::Let) -> Op {
        if let (Pattern::Sequence(patterns), Some(ExprKind::Tuple(parts))) =
            (&declaration.pattern, declaration.value.as_ref().map(|it| &it.kind))
            && patterns.len() == parts.len()
        {
            let bind = |(pattern, part)| {
                let value = self.value(part);
                self.matches(pattern, value)
            };
            return Op::Sequence(patterns.iter().zip(parts).map(bind).collect());
        }
        let (Pattern::Bind(id), Some(body)) = (&declaration.pattern, self.body) else {
            let value = declaration.value.as_ref().map_or(Op::Unknown.untyped(), |value| self.value(value));
            let matches = self.matches(&declaration.pattern, value);
            let Some(otherwise) = &declaration.otherwise else { return matches };
            return self.choose(matches, |_| Op::NOTHING.untyped(), |this| this.value(otherwise)).op;
        };
        let (local, slot) = (body.local(*id), Slot(id.0 as usize));
        match &declaration.value {
            Some(value) if let ExprKind::Closure(closure) = &plain(value).kind => {
                self.variables[slot.0].binding = Binding::Lambda(Rc::new(self.lambda(closure)));
                Op::NOTHING
            }
            Some(value) if self.is_reference(&local.ty) => {
                let (address, referent) = self.reference_to(value, &local.ty);
                let ty = self.ty(&local.ty).or(referent);
                self.variables[slot.0] = Variable { ty, binding: Binding::Reference, ..Variable::default() };
                Op::Let(slot, Box::new(address))
            }
            value => {
                let value = value.as_ref().map(|value| self.value(value));
                self.declare(*id, value)
            }
        }
    }

    pub fn declare(&mut self, id: LocalId, value: Option<Typed>) -> Op {
        let Some(local) = self.body.map(|body| body.local(id)) else { return Op::NOTHING };
        let (slot, mut ty) = (Slot(id.0 as usize), self.ty(&local.ty));
        let is_inferred = matches!(&local.ty, Type::Pointer { to, .. } if matches!(**to, Type::Unknown));
        if let Some(value) =
            value.as_ref().filter(|it| is_inferred || ty == Ty::Unknown || matches!(it.ty, Ty::Group(_)))
        {
            ty = value.ty.clone();
        }
        let value = value.map_or(Op::Undefined, |value| self.converted(value, &ty).op);
        let memory = |space| {
            Binding::Memory(Arc::new(Array {
                name: local.name.clone(),
                declaration: local.span,
                space,
                ty: ty.clone(),
            }))
        };
        let binding = match (local.storage, &value) {
            (Storage::Shared, _) => memory(Space::Shared),
            (Storage::DynamicShared, _) => memory(Space::DynamicShared),
            (_, &Op::Number(value)) if !local.mutable && matches!(ty, Ty::Int(_) | Ty::Unknown) => {
                Binding::Constant(value)
            }
            (Storage::Static | Storage::Device | Storage::Managed, _) => memory(Space::Constant),
            _ => Binding::Value,
        };
        let is_held = matches!(binding, Binding::Value);
        let may_be_output =
            local.mutable && (matches!(value, Op::Number(_)) || !matches!(ty, Ty::Int(_) | Ty::Pointer(_)));
        self.variables[slot.0] = Variable { ty, binding, began_as: self.index_in(&value), may_be_output };
        if is_held { Op::Let(slot, Box::new(value)) } else { Op::NOTHING }
    }
}
