//! The calls that code makes without naming them: destructors, and in C++ constructors and `operator()`.

use super::prelude::*;
use crate::analysis::resolve::is_bare;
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
            name if self.resolver.index.named(name).is_empty() && !NAMES.smart_pointers.has(name) => return None,
            _ if let Some(address) = self.smart_pointer(&Type::Named(path.clone()), &call.args, call.span) => {
                return Some(address);
            }
            name if NAMES.smart_pointers.has(name) => return None,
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
        let (args, object) = (self.arguments(args), self.opaque(ty, variable.span).at(span));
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

    /// The `Base(a, b)` or the `member(a, b)` among a constructor's initialisers, which is lowered as an assignment.
    pub(super) fn construct_part(&mut self, target: &'a Expr, value: &'a Expr, span: Span) -> Option<Value> {
        let ExprKind::Path(path) = &target.kind else { return None };
        let this = self.frame().this.clone()?;
        let mut lineage = self.resolver.lineage(this.owner()?);
        let args = if let ExprKind::Other(args) = &value.kind { &args[..] } else { std::slice::from_ref(value) };
        let (part, class) = match lineage.find(|&class| self.project.declaration(class).name == path.name()) {
            Some(base) => (this, self.resolver.class_type(base)),
            None => {
                let class = self.class_to_initialise(&this, path.name(), args.len(), span)?;
                (self.field(&this, None, &path.name().into(), span), class)
            }
        };
        let args = self.arguments(args);
        match &args[..] {
            [original] if original.value.ty.definition() == class.definition() && part.place().is_some() => {
                self.assign(target, original.value.clone(), span)
            }
            _ => self.construct(&part, class, args, span),
        }
        Some(self.void(span))
    }

    /// The class of a member that is held by value, if the code at `span` is its initialiser and a constructor fits.
    fn class_to_initialise(&self, this: &Value, member: &str, arity: usize, span: Span) -> Option<Ty> {
        let body = self.frame().body.value.span;
        let is_before_body = span.file == body.file && span.end <= body.start;
        let field = self.resolver.fields_of(this.owner()?).iter().find(|it| is_before_body && it.name == member)?;
        let class = self.resolver.field_type(&this.ty, None, member);
        let is_by_value = is_bare(&field.ty, &class);
        (is_by_value && !self.resolver.constructors(&class, arity, self.function().unit).is_empty()).then_some(class)
    }

    /// `None` unless the object's class has an `operator()` for the call.
    pub(super) fn call_functor(&mut self, object: &Value, call: &Invocation) -> Option<Value> {
        let class = Some(&object.ty).filter(|ty| self.is_c() && ty.definition().is_some())?;
        let operators = self.resolver.methods(class, "operator()", call.args.len(), self.function().unit);
        let own = self.resolver.members(class, "operator()", self.function().unit);
        let is_own = |operator| own.contains(operator);
        operators.iter().any(is_own).then(|| self.call_method(&operators, object, call.args.clone(), call.span))
    }

    /// Whether calling the object may use the GPU.
    pub(super) fn is_gpu_functor(&self, object: &Value) -> bool {
        let operators = || self.resolver.members(&object.ty, "operator()", self.function().unit);
        self.is_c()
            && object.ty.definition().is_some()
            && operators().iter().any(|&operator| self.resolver.may_reach(operator, Reach::Gpu))
    }

    fn construct(&mut self, object: &Value, class: Ty, args: Vec<Argument>, span: Span) {
        let constructors = self.resolver.constructors(&class, args.len(), self.function().unit);
        if !constructors.is_empty() {
            self.call_method(&constructors, object, args, span);
        }
    }

    pub(super) fn call_method(&mut self, methods: &[ItemId], object: &Value, args: Vec<Argument>, span: Span) -> Value {
        let name = methods.first().map(|&first| self.project.declaration(first).name.clone()).unwrap_or_default();
        let (receiver, owner) = (Some(Argument::of(object.clone())), Some(object.ty));
        self.call_project(methods, &Invocation { receiver, owner, ..Invocation::function(name, args, span) })
    }
}
