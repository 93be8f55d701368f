//! The ways in which C++ makes an object of one of the project's classes, and runs its constructor.

use super::prelude::*;
use crate::analysis::term::Entry;
use crate::model::api::Space;

impl<'a> Evaluator<'a> {
    /// `T(a, b)`, or `make_unique<T>(a, b)`: a smart pointer stands for its object.
    pub(super) fn c_construction(&mut self, path: &'a Path, call: &Invocation) -> Option<Value> {
        let ty = match call.name.as_str() {
            "dim3" => {
                let sizes = call.args.iter().map(|arg| arg.value.clone().used_at(arg.span));
                return Some(self.dim3(sizes.collect(), call.span));
            }
            "make_unique" | "make_shared" => *call.type_args.first()?,
            name if self.resolver.index.named(name).is_empty() => return None,
            _ => self.resolve(&Type::Named(path.clone())),
        };
        ty.definition()?;
        let values = call.args.iter().map(|arg| Entry::One(arg.value.clone(), arg.span)).collect();
        let values = self.list(values, Ty::Unknown, call.span);
        if let Some(whole) = self.aggregate(ty, &values) {
            return Some(whole);
        }
        let object = self.opaque(ty, call.span);
        self.construct(&object, ty, call.args.clone(), call.span);
        Some(object)
    }

    /// `T x;` and `T x{a, b}`, if `T` has a constructor for them.
    pub(super) fn declared_object(&mut self, local: LocalId, initial: Option<&'a Expr>, span: Span) -> Option<Value> {
        let variable = self.frame().body.local(local);
        let args = match initial.map(|initial| &initial.kind) {
            None => &[][..],
            Some(ExprKind::Array(args)) => args,
            Some(_) => return None,
        };
        let is_class = variable.storage == Storage::Plain
            && matches!(&variable.ty, Type::Named(path) if !self.resolver.index.named(path.name()).is_empty());
        let ty = is_class.then(|| self.resolve(&variable.ty))?;
        self.resolver.constructors(&ty, args.len(), self.function().unit).first()?;
        let (args, object) = (self.arguments(args), self.opaque(ty, span));
        self.construct(&object, ty, args, span);
        Some(object)
    }

    /// `new T(a, b)`. The last `arity` of the `operands` are the constructor's.
    pub(super) fn allocated_object(&mut self, ty: &Type, operands: &'a [Expr], arity: usize, span: Span) -> Value {
        let (ty, mut args) = (self.resolve(ty), self.arguments(operands));
        let object = self.fresh(Kind::Memory(Space::Pageable), ty.pointer(), span);
        self.construct(&object, ty, args.split_off(args.len().saturating_sub(arity)), span);
        object
    }

    /// The `Base(a, b)` among a constructor's initialisers, which is lowered as an assignment to `Base`.
    pub(super) fn construct_base(&mut self, target: &Expr, value: &'a Expr, span: Span) -> Option<Value> {
        let ExprKind::Path(path) = &target.kind else { return None };
        let this = self.frame().this.clone()?;
        let mut lineage = self.resolver.lineage(this.owner()?);
        let base = lineage.find(|&class| self.project.declaration(class).name == path.name())?;
        let args = if let ExprKind::Other(args) = &value.kind { &args[..] } else { std::slice::from_ref(value) };
        let args = self.arguments(args);
        self.construct(&this, self.resolver.class_type(base), args, span);
        Some(self.void(span))
    }

    fn construct(&mut self, object: &Value, class: Ty, args: Vec<Argument>, span: Span) {
        let constructors = self.resolver.constructors(&class, args.len(), self.function().unit);
        if let Some(&first) = constructors.first() {
            let call = Invocation::function(self.project.declaration(first).name.clone(), args, span);
            let receiver = Some(Argument::of(object.clone()));
            self.call_project(&constructors, &Invocation { receiver, owner: Some(class), ..call });
        }
    }
}
