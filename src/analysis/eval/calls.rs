//! Calls: a GPU library's, the project's, the standard library's, and unknown ones.

use super::prelude::*;
use crate::analysis::trace::{Call, Stream, Target, is_stream};

#[derive(Clone)]
pub struct Argument {
    pub value: Value,
    /// Where a finding about it belongs.
    pub span: Span,
    /// Written as `&mut x`, or as C's `&x`.
    pub is_writable: bool,
}

impl Argument {
    pub fn of(value: Value) -> Argument {
        Argument { span: value.span, value, is_writable: false }
    }
}

/// A call with its operands evaluated.
#[derive(Clone)]
pub struct Invocation {
    pub name: Name,
    pub receiver: Option<Argument>,
    pub args: Vec<Argument>,
    pub type_args: Vec<Ty>,
    /// The `Type` of `Type::name(..)`.
    pub owner: Option<Ty>,
    /// A method call's starts at its name, since a chain may begin many lines above.
    pub span: Span,
}

impl Invocation {
    pub fn function(name: Name, args: Vec<Argument>, span: Span) -> Invocation {
        Invocation { name, receiver: None, args, type_args: Vec::new(), owner: None, span }
    }

    /// The receiver, then the arguments.
    pub fn operands(&self) -> impl Iterator<Item = &Argument> {
        self.receiver.iter().chain(&self.args)
    }

    pub fn values(&self) -> Vec<Value> {
        self.operands().map(|arg| arg.value.clone()).collect()
    }

    pub fn arg(&self, position: usize) -> Option<&Value> {
        self.args.get(position).map(|arg| &arg.value)
    }

    pub fn how(&self, callee: Option<ItemId>) -> How {
        How::Call { name: self.name.clone(), callee }
    }
}

impl<'a> Evaluator<'a> {
    pub(super) fn arguments(&mut self, all: &'a [Expr]) -> Vec<Argument> {
        all.iter().map(|expr| self.argument(expr)).collect()
    }

    fn argument(&mut self, expr: &'a Expr) -> Argument {
        let mut bare = expr;
        while let ExprKind::Cast { value, .. } = &bare.kind {
            bare = value;
        }
        let is_writable = matches!(bare.kind, ExprKind::Unary(UnaryOp::BorrowMut | UnaryOp::Address, _));
        Argument { value: self.eval(expr), span: self.blame(expr), is_writable }
    }

    /// Where the value of `expr` is written, less what only takes its address or passes it on.
    pub(super) fn blame(&self, expr: &Expr) -> Span {
        match &expr.kind {
            ExprKind::Unary(UnaryOp::Borrow | UnaryOp::BorrowMut | UnaryOp::Address, inner) => self.blame(inner),
            ExprKind::Cast { value, ty } if matches!(**ty, Type::Pointer { .. }) && takes_address(value) => {
                self.blame(value)
            }
            ExprKind::Method(call) if matches!(call.name.as_str(), "as_kernel_param" | "cast" | "cast_mut") => {
                self.blame(&call.receiver)
            }
            ExprKind::Local(local) => self.state.slots[self.slot_of(*local)].written_at.unwrap_or(expr.span),
            _ => expr.span,
        }
    }

    pub(super) fn call(&mut self, callee: &'a Expr, args: &'a [Expr], span: Span) -> Value {
        let ExprKind::Path(path) = &callee.kind else {
            let (callee, args) = (self.eval(callee), self.arguments(args));
            return self.call_value(&callee, Invocation::function(Name::default(), args, span));
        };
        let mut call = Invocation::function(path.name().into(), self.arguments(args), span);
        if !self.is_c() && call.name.starts_with(char::is_uppercase) {
            return self.constructor(path, call);
        }
        let resolved = self.resolved(path);
        call.name = resolved.full.last().cloned().unwrap_or_default();
        call.type_args = path.args.iter().map(|arg| self.resolve(arg)).collect();
        call.owner = self.owner_type(path).filter(|_| !self.is_c());
        let targets = self.functions(path, call.owner.as_ref(), args.len());
        if let Some(result) = self.library_call(&call, Some(&resolved.full), &targets) {
            return result;
        }
        if !targets.is_empty() {
            return self.call_project(&targets, &call);
        }
        if self.is_c()
            && let Some(result) = self.c_construction(path, &call)
        {
            return result;
        }
        let result = self
            .standard_function(&call, &resolved.full)
            .unwrap_or_else(|| self.unknown_call(&call, None, Ty::Unknown));
        self.note_library_call(&call, || Target::Library(resolved.full.clone()), &result);
        result
    }

    pub(super) fn method(&mut self, method: &'a MethodCall, span: Span) -> Value {
        let receiver = self.argument(&method.receiver);
        let call = Invocation {
            name: method.name.clone(),
            args: self.arguments(&method.args),
            type_args: method.type_args.iter().map(|arg| self.resolve(arg)).collect(),
            owner: Some(receiver.value.ty.clone()),
            span: if span.contains(method.name_span) {
                Span { start: method.name_span.start, ..span }
            } else {
                method.name_span
            },
            // The arguments may have changed it.
            receiver: Some(Argument { value: self.state.current(receiver.value), ..receiver }),
        };
        let Some(Argument { value: receiver, .. }) = &call.receiver else { return self.void(span) };
        let targets = self.methods(&call, receiver);
        if let Some(result) =
            self.library_call(&call, None, &targets).or_else(|| self.typed_push(&call, receiver, &targets))
        {
            return result;
        }
        if !targets.is_empty() {
            return self.call_on_wrapper(&targets, &call, receiver);
        }
        // No other method of the library's builder adds an argument.
        if matches!(receiver.kind(), Kind::Builder { .. }) && !call.name.contains("arg") && !call.name.contains("push")
        {
            return receiver.clone();
        }
        let result = self.standard_method(&call, receiver, &method.receiver, span);
        let result = result.unwrap_or_else(|| self.unknown_call(&call, None, Ty::Unknown).at(span));
        self.note_library_call(&call, || Target::Method(call.name.clone()), &result);
        result
    }

    pub(super) fn call_value(&mut self, callee: &Value, mut call: Invocation) -> Value {
        let known = match callee.kind() {
            Kind::Closure(index) => self.call_closure(*index, &call),
            Kind::Item(id) if self.analysis.project.item(*id).function().is_some() => {
                call.name = self.analysis.project.item(*id).name.clone();
                Some(self.call_project(&[*id], &call))
            }
            Kind::Constant(name)
                if matches!(
                    name.as_str(),
                    "Some" | "Ok" | "from" | "new" | "clone" | "to_string" | "to_owned" | "as_str" | "into"
                ) =>
            {
                call.arg(0).map(|value| {
                    value.clone().typed(if callee.ty.is_number() { callee.ty.clone() } else { value.ty.clone() })
                })
            }
            _ => None,
        };
        known.unwrap_or_else(|| {
            // What `Fn(..) -> R` says.
            let bounds = if let Ty::Generic(generic) = &callee.ty { &generic.args[..] } else { &[] };
            let ty =
                bounds.iter().find(|bound| bound.name().is_some_and(|name| name.starts_with("Fn"))).map(Ty::element);
            if let Kind::Constant(name) = callee.kind() {
                call.name = name.clone();
            }
            call.receiver = Some(Argument::of(callee.clone()));
            let result = self.unknown_call(&call, None, ty.filter(Ty::is_concrete).unwrap_or_default());
            self.note_library_call(&call, || Target::Method(call.name.clone()), &result);
            result
        })
    }

    /// `Some(x)`, a tuple struct or a variant.
    fn constructor(&mut self, path: &'a Path, call: Invocation) -> Value {
        match (path.name(), call.arg(0)) {
            ("Some" | "Ok", Some(inner)) => inner.clone().wrapped(),
            ("Err", _) => self.fresh(Kind::Failure, Ty::Unknown, call.span),
            _ if self.resolved(path).item.is_some() => {
                self.call_project(&Vec::from_iter(self.resolved(path).item), &call)
            }
            _ => {
                let fields =
                    call.args.into_iter().enumerate().map(|(position, arg)| (position.to_string().into(), arg.value));
                self.record(path, fields.collect(), call.span)
            }
        }
    }

    /// `T(a, b)` in C++.
    fn c_construction(&mut self, path: &'a Path, call: &Invocation) -> Option<Value> {
        if call.name == "dim3" {
            return Some(self.dim3(call.values(), call.span));
        }
        self.analysis.index.named(&call.name).first()?;
        let ty = Some(self.resolve(&Type::Named(path.clone()))).filter(|ty| ty.definition().is_some())?;
        let object = self.opaque(ty.clone(), call.span);
        let call = Invocation { receiver: Some(Argument::of(object.clone())), owner: Some(ty), ..call.clone() };
        let constructors = self.methods(&call, &object);
        if !constructors.is_empty() {
            self.call_project(&constructors, &call);
        }
        Some(object)
    }

    pub(super) fn call_project(&mut self, targets: &[ItemId], call: &Invocation) -> Value {
        const MOST_TARGETS: usize = 32;
        let &[first, ..] = targets else { return self.unknown_call(call, None, Ty::Unknown) };
        if targets.len() == 1 {
            return self.call_function(first, call);
        }
        // Several implementations: only a name is worth knowing of each.
        let types: Vec<_> = targets
            .iter()
            .take(MOST_TARGETS)
            .map(|&id| self.result_type(id, &self.bindings(id, call, call.owner.as_ref())))
            .collect();
        let ty = types.first().filter(|first| types.iter().all(|ty| ty == *first)).cloned().unwrap_or_default();
        let is_on_gpu = |id: &&ItemId| self.may_use_gpu(**id);
        let on_gpu: Vec<_> = targets.iter().filter(is_on_gpu).collect();
        match (&call.owner, &on_gpu[..]) {
            (Some(owner), _) if ty == Ty::Text && targets.len() <= MOST_TARGETS => {
                let each = targets
                    .iter()
                    .map(|&id| (self.implementation_guard(owner, id), self.call_function(id, call)))
                    .collect();
                self.leaving = None;
                self.choice(each, call.span)
            }
            // Its namesakes are stand-ins for builds without CUDA.
            (_, [only]) if !matches!(call.owner, Some(Ty::Generic(_))) => self.call_function(**only, call),
            _ if let Some(result) = self.call_each(&on_gpu, call) => result,
            _ => {
                let result = self.unknown_call(call, None, ty);
                if self.is_at_root() {
                    on_gpu
                        .into_iter()
                        .take(MOST_TARGETS)
                        .for_each(|&id| self.note_call(call, Target::Function(id), &result, Vec::new()));
                }
                result
            }
        }
    }

    fn call_function(&mut self, callee: ItemId, call: &Invocation) -> Value {
        let callee = self.across_ffi(callee).unwrap_or(callee);
        self.visited.insert(callee.unit);
        let bindings = self.bindings(callee, call, call.owner.as_ref());
        let ty = self.result_type(callee, &bindings);
        let is_followed = self.is_worth_following(callee, call, &ty) && !self.is_repeat(callee, call);
        let body = is_followed.then(|| self.body_of(callee)).flatten();
        let launches = self.launches;
        let (result, events) = match body {
            Some(body) => self.nested(|this| this.follow(callee, body, bindings, call)),
            None => (self.pass_over(callee, &bindings, call, ty), Vec::new()),
        };
        if body.is_some() && self.launches == launches {
            self.launch_by_convention(call);
        }
        if !events.is_empty() || self.is_at_root() || self.notes_every_call() {
            self.note_call(call, Target::Function(callee), &result, events);
        }
        result
    }

    fn follow(&mut self, callee: ItemId, body: &'a Body, bindings: Vec<(Name, Ty)>, call: &Invocation) -> Value {
        let (this, args) = match self.analysis.index.language(callee) {
            Language::Cuda => {
                let own = self.frame().this.clone().filter(|_| self.analysis.project.item(callee).owner.is_some());
                (call.receiver.as_ref().map(|receiver| receiver.value.clone()).or(own), call.args.clone())
            }
            Language::Rust => (None, call.operands().cloned().collect()),
        };
        let result = self.run_body(callee, body, bindings, this, &args, call.span);
        if args.iter().any(|arg| arg.value.key() == result.key()) { result } else { result.at(call.span) }
    }

    /// A call of the project's that is not followed: its signature is all that is used.
    fn pass_over(&mut self, callee: ItemId, bindings: &[(Name, Ty)], call: &Invocation, ty: Ty) -> Value {
        let params =
            self.analysis.project.item(callee).function().map_or(&[][..], |function| &function.signature.get().params);
        let scope = crate::analysis::types::TypeScope::new(callee, bindings);
        for (param, arg) in params.iter().zip(call.operands().skip(usize::from(self.is_c() && call.receiver.is_some())))
        {
            if !arg.value.ty.is_concrete() && arg.value.ty.is_known() {
                self.infer(&arg.value, &self.analysis.resolve_type(&param.ty, scope));
            }
            if matches!(param.ty, Type::Reference { constant: false, .. }) {
                self.forget(&arg.value);
            }
        }
        self.unknown_call(call, Some(callee), ty)
    }

    /// Whatever is handed to code that is not followed may be changed by it.
    pub(super) fn hand_over(&mut self, arg: &Argument) {
        if arg.is_writable || self.is_argument_list(&arg.value) && !matches!(arg.value.buffer().kind(), Kind::List(_)) {
            self.forget(&arg.value);
            self.forget_pushes(&arg.value);
        }
    }

    pub(super) fn unknown_call(&mut self, call: &Invocation, callee: Option<ItemId>, ty: Ty) -> Value {
        self.launch_by_convention(call);
        let mut operands = Vec::with_capacity(call.args.len() + 1);
        for arg in call.operands() {
            self.infer(&arg.value, &Ty::Unknown);
            self.hand_over(arg);
            let is_callback = matches!(arg.value.kind(), Kind::Closure(_)) && !call.name.is_empty();
            operands.push(if is_callback {
                self.apply(&arg.value, &[])
            } else {
                self.settle(&self.state.current(arg.value.clone()))
            });
            self.leaving = self.leaving.filter(|_| !is_callback);
        }
        self.note_hand_over_to_caller(call);
        let ty = match call.name.as_str() {
            _ if ty.is_known() || callee.is_some() => ty,
            name if name.starts_with("is_") || name.starts_with("has_") => Ty::BOOL,
            name if call.receiver.is_none()
                && (matches!(name, "new" | "default") || name.starts_with("from") || name.starts_with("with_")) =>
            {
                call.owner.clone().unwrap_or_default()
            }
            _ => ty,
        };
        // A getter or a predicate gives the same each time; anything else may make something new.
        let is_stable = call.receiver.is_some() && call.args.is_empty() && !call.name.is_empty()
            || ty.is_number() && !operands.is_empty()
            || ty == Ty::Text;
        let result = if is_stable {
            Value::derived(call.how(callee), operands, ty, call.span)
        } else {
            self.made_from(call.how(callee), operands, ty, call.span)
        };
        let reaches_gpu = callee.is_some_and(|callee| {
            self.analysis.calls_into_cuda(callee) || self.is_capturing && self.may_use_gpu(callee)
        });
        if reaches_gpu || self.is_capturing && callee.is_none() && self.seems_gpu_work(call) {
            let stream = call
                .args
                .iter()
                .find(|arg| is_stream(&arg.value.ty))
                .map_or(Stream::None, |arg| Stream::Given(arg.value.clone()));
            let (name, operands) = (call.name.clone(), call.values());
            self.emit(
                call.span,
                EventKind::Operation {
                    call: name,
                    kind: api::Operation::Work,
                    target: None,
                    operands,
                    stream,
                    result: result.clone(),
                },
            );
        }
        result
    }

    fn note_library_call(&mut self, call: &Invocation, target: impl FnOnce() -> Target, result: &Value) {
        if self.notes_every_call() {
            self.note_call(call, target(), result, Vec::new());
        }
    }

    fn note_call(
        &mut self,
        call: &Invocation,
        target: Target,
        result: &Value,
        events: Vec<crate::analysis::trace::Event>,
    ) {
        let (args, arg_spans) = call.operands().map(|arg| (self.settle(&arg.value), arg.span)).unzip();
        self.emit(call.span, EventKind::Call(Call { target, args, arg_spans, result: result.clone(), events }.into()));
    }
}

fn takes_address(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Unary(op, _) => matches!(op, UnaryOp::Borrow | UnaryOp::BorrowMut | UnaryOp::Address),
        ExprKind::Cast { value, .. } => takes_address(value),
        _ => false,
    }
}
