//! Calls: which kind each is, and what becomes of the standard library's, and unknown ones.

use super::prelude::*;
use super::summary::{BranchKind, Call, Target};
use crate::analysis::resolve::api::order::ORDER;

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
            // A macro that another one invokes is no place of this function's.
            ExprKind::Expansion(block) if let ExprKind::Block { tail: Some(inner), .. } = &block.kind => {
                let home = self.resolver.project.item(self.function()).span;
                Some(self.blame(inner))
                    .filter(|&given| !home.contains(expr.span) && home.contains(given))
                    .unwrap_or(expr.span)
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
        if let ([iterator, distance], true) = (args, self.is_c() && path.segments == ["std", "advance"]) {
            self.assignment(Some(BinaryOp::Add), iterator, distance, span);
            return self.void(span);
        }
        let mut call = Invocation::function(path.name().into(), self.arguments(args), span);
        if let Some(this) = self.member_owner(path)
            && let member = self.field(&this, None, &call.name, callee.span)
            && let Some(result) = self.call_functor(&member, &call)
        {
            return result;
        }
        if !self.is_c() && call.name.starts_with(char::is_uppercase) {
            return self.constructor(path, call);
        }
        let full = self.full_path(path);
        call.name = full.last().cloned().unwrap_or_default();
        call.type_args = path.args.iter().map(|arg| self.resolve(arg)).collect();
        call.owner = self.owner_type(path).filter(|_| !self.is_c());
        let targets = self.resolver.functions(path, call.owner.as_ref(), args.len(), self.function());
        if targets.is_empty() && call.name.starts_with("cu") {
            self.convert_all(&mut call);
        }
        if let Some(result) = self.library_call(&call, Some(&full), &targets) {
            return result;
        }
        if !targets.is_empty() {
            return self.call_project(&targets, &call);
        }
        if call.name == "swap" && self.swaps_variables(args, &call) {
            return self.void(span);
        }
        if self.is_c()
            && let Some(result) = self.c_construction(path, &call)
        {
            return result;
        }
        if self.is_c() {
            if let Some(pointer) = call.arg(0).filter(|_| call.name.starts_with("__atomic_load")) {
                self.deref(pointer.clone(), span);
            }
            self.forget_referenced(path, &call);
        }
        match self.standard_function(&call, &full) {
            Some(result) if self.is_script || is_observed(&call.name) => {
                self.note_call(&call, Target::Library(full), result, false)
            }
            Some(result) => result,
            None => {
                let result = self.call_unknown(&call, Target::Library(full), Ty::Unknown);
                self.forget_arrays(args, &call.args);
                result
            }
        }
    }

    pub(super) fn method(&mut self, method: &'a MethodCall, span: Span) -> Value {
        let receiver = self.argument(&method.receiver);
        let call = Invocation {
            name: method.name.clone(),
            args: self.arguments(&method.args),
            type_args: method.type_args.iter().map(|arg| self.resolve(arg)).collect(),
            owner: Some(receiver.value.ty),
            span: if span.contains(method.name_span) {
                Span { start: method.name_span.start, ..span }
            } else {
                method.name_span
            },
            // The arguments may have changed it.
            receiver: Some(Argument { value: self.state.current(receiver.value), ..receiver }),
        };
        let Some(objects) = call.receiver.as_ref().filter(|receiver| has_several_types(&receiver.value)).cloned()
        else {
            return self.call_on_receiver(call, &method.receiver, span);
        };
        self.each_alternative(&objects.value, BranchKind::CompileTime, call.span, |this, one| {
            let receiver = Some(Argument { value: one.clone().lent(objects.value.borrowed), ..objects.clone() });
            this.call_on_receiver(Invocation { receiver, owner: Some(one.ty), ..call.clone() }, &method.receiver, span)
        })
    }

    /// `written` is the receiver.
    fn call_on_receiver(&mut self, mut call: Invocation, written: &'a Expr, span: Span) -> Value {
        self.deref_receiver(&mut call);
        let owner = call.receiver.as_ref().map(|receiver| receiver.value.ty).unwrap_or_default();
        let mut targets = self.resolver.methods(&owner, &call.name, call.args.len(), self.function().unit);
        // A library's own source says no more about its buffers' addresses than is known without it.
        targets.retain(|id| !(ORDER.addressing_calls.has(call.name.as_str()) && self.resolver.is_gpu_library(id.unit)));
        if targets.is_empty()
            && !self.is_c()
            && (self.resolver.apis.knows(&call.name)
                || ORDER.orderings.iter().any(|entry| entry.call.has(call.name.as_str()))
                || NAMES.stream_handles.has(call.name.as_str()))
        {
            self.convert_all(&mut call);
        }
        let Some(Argument { value: receiver, .. }) = &call.receiver else { return self.void(span) };
        if let Some(result) =
            self.library_call(&call, None, &targets).or_else(|| self.typed_push(&call, receiver, &targets))
        {
            return result;
        }
        if !targets.is_empty() {
            return self.call_on_wrapper(&targets, &call, receiver);
        }
        if let Some(wrapper) = self.wrapper_named(&call) {
            return self.call_project(&[wrapper], &call);
        }
        // No other method of the library's builder adds an argument.
        if matches!(receiver.kind(), Kind::Builder { .. }) && !call.name.contains("arg") && !call.name.contains("push")
        {
            return receiver.clone();
        }
        let target = Target::Method(call.name.clone());
        match self.standard_method(&call, receiver, written, span) {
            Some(result) if self.is_script || is_observed(&call.name) => self.note_call(&call, target, result, false),
            Some(result) => result,
            None => {
                let result = self.call_unknown(&call, target, Ty::Unknown).at(span);
                self.forget_arrays(std::slice::from_ref(written), call.receiver.as_slice());
                result
            }
        }
    }

    pub(super) fn call_value(&mut self, callee: &Value, mut call: Invocation) -> Value {
        let known = match callee.kind() {
            Kind::Address(function) if matches!(function.kind(), Kind::Item(_)) => {
                return self.call_value(function, call);
            }
            Kind::Choice(all) if all.iter().any(|(_, one)| self.host.function_in(one).is_some()) => {
                let call_one = |this: &mut Self, one: &Value| this.call_value(one, call.clone());
                return self.each_alternative(callee, BranchKind::Ordinary, call.span, call_one);
            }
            _ if let Some(result) = self.call_functor(callee, &call) => Some(result),
            Kind::Closure(index) => self.call_closure(*index, &call),
            Kind::Item(id) if self.project.declaration(*id).function().is_some() => {
                call.name = self.project.declaration(*id).name.clone();
                Some(self.call_project(&[*id], &call))
            }
            Kind::Constant(name)
                if matches!(
                    name.as_str(),
                    "Some" | "Ok" | "from" | "new" | "clone" | "to_string" | "to_owned" | "as_str" | "into"
                ) =>
            {
                call.arg(0).map(|value| value.clone().typed(if callee.ty.is_number() { callee.ty } else { value.ty }))
            }
            Kind::Constant(name) => {
                call.name = name.clone();
                self.library_call(&call, Some(std::slice::from_ref(name)), &[])
            }
            _ => None,
        };
        known.unwrap_or_else(|| {
            // What `Fn(..) -> R` says.
            let bounds = if let Ty::Generic(generic) = &callee.ty { &generic.args[..] } else { &[] };
            let ty =
                bounds.iter().find(|bound| bound.name().is_some_and(|name| name.starts_with("Fn"))).map(Ty::element);

            call.receiver = Some(Argument::of(callee.clone()));
            self.call_unknown(&call, Target::Method(call.name.clone()), ty.filter(Ty::is_concrete).unwrap_or_default())
        })
    }

    /// `Some(x)`, a tuple struct or a variant.
    fn constructor(&mut self, path: &'a Path, call: Invocation) -> Value {
        match (path.name(), call.arg(0)) {
            ("Some" | "Ok", Some(inner)) => inner.clone().wrapped(),
            ("Err", _) => self.fresh(Kind::Failure, Ty::Unknown, call.span),
            _ if let Some(function) = self.rust_item(path) => self.call_project(&[function], &call),
            _ => {
                let fields =
                    call.args.into_iter().enumerate().map(|(position, arg)| (position.to_string().into(), arg.value));
                self.record(path, fields.collect(), call.span)
            }
        }
    }

    /// Forgets what a C++ function that is only declared takes by reference.
    fn forget_referenced(&mut self, path: &Path, call: &Invocation) {
        let declared = self.resolver.c_visible(path, self.function(), |item| item.function().is_some());
        for (position, Argument { value, .. }) in call.args.iter().enumerate() {
            let is_reference = |&function: &ItemId| {
                let param = self.project.signature(function).and_then(|its| its.params.get(position));
                param.is_some_and(|param| matches!(param.ty, Type::Reference { constant: false, .. }))
            };
            // One that is not even declared may add to a vector of arguments.
            let may_push = declared.is_empty() && value.ty == Ty::Void.pointer().sequence();
            if may_push
                || call.name == "tie"
                || call.name == "exchange" && position == 0
                || declared.iter().any(is_reference)
            {
                self.forget(value);
                if matches!(value.kind(), Kind::Record { .. }) && self.resolver.carries_addresses(&value.ty) {
                    let unknown = self.opaque(value.ty, call.span);
                    self.state.store(value.key(), value.clone(), unknown);
                }
            }
        }
    }

    /// An unknown C++ function, such as `memset`, may write to an array or a vector that is not `const`.
    fn forget_arrays(&mut self, written: &[Expr], args: &[Argument]) {
        for (expr, arg) in written.iter().zip(args) {
            let mut is_mutable = false;
            if self.is_c() && matches!(arg.value.buffer().kind(), Kind::List(_)) {
                expr.walk(&mut |part| {
                    is_mutable |= matches!(part.kind, ExprKind::Local(local) if self.frame().body.local(local).mutable)
                });
            }
            if is_mutable {
                self.forget_numbers(&arg.value);
            }
        }
    }

    /// Whatever is handed to code that is not inlined may be changed by it.
    pub(super) fn hand_over(&mut self, arg: &Argument) {
        if arg.is_writable || self.is_argument_list(&arg.value) && !matches!(arg.value.buffer().kind(), Kind::List(_)) {
            self.forget(&arg.value);
            self.forget_pushes(&arg.value);
        }
    }

    /// A call of which only the operands and the result's type are known.
    pub(super) fn call_unknown(&mut self, call: &Invocation, target: Target, ty: Ty) -> Value {
        let result = self.unknown_result(call, None, ty);
        self.note_call(call, target, result, self.seems_gpu_work(call))
    }

    /// The term for the result of a call that is not inlined. Its closures are run, and what it may change is forgotten.
    pub(super) fn unknown_result(&mut self, call: &Invocation, callee: Option<ItemId>, ty: Ty) -> Value {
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
                call.owner.unwrap_or_default()
            }
            _ => ty,
        };
        // A getter or a predicate gives the same each time; anything else may make something new.
        let is_stable = call.receiver.is_some() && call.args.is_empty() && !call.name.is_empty()
            || call.receiver.is_some()
                && (NAMES.axis_calls.has(call.name.as_str()) || NAMES.shape_calls.has(call.name.as_str()))
            || ty.is_number() && !operands.is_empty()
            || ty == Ty::Text;
        if is_stable {
            Value::derived(call.how(callee), operands, ty, call.span)
        } else {
            self.made_from(call.how(callee), operands, ty, call.span)
        }
    }

    /// Notes a standard call whose effect on its operands is still to come.
    pub(super) fn call_noted(&mut self, call: &Invocation, path: &[Name]) {
        let result = self.made_from(call.how(None), Vec::new(), Ty::Void, call.span);
        self.note_call(call, Target::Library(path.into()), result, false);
    }

    fn note_call(&mut self, call: &Invocation, target: Target, result: Value, seems_gpu_work: bool) -> Value {
        let made = Call { seems_gpu_work, ..self.call_event(call, target, &result) };
        self.emit(call.span, EventKind::Call(made.into()));
        result
    }

    pub(super) fn call_event(&self, call: &Invocation, target: Target, result: &Value) -> Call {
        Call::of(call, call.operands().map(|arg| self.settle(&arg.value)).collect(), target, result)
    }
}

impl Call {
    pub(super) fn of(call: &Invocation, args: Vec<Value>, target: Target, result: &Value) -> Call {
        Call {
            target,
            args,
            arg_spans: call.operands().map(|arg| arg.span).collect(),
            result: result.clone(),
            events: Vec::new(),
            is_followed: false,
            seems_gpu_work: false,
            site: None,
        }
    }
}

/// Whether it is a trait object, or a pointer to a base class, that is one of the project's types or another.
fn has_several_types(object: &Value) -> bool {
    let Kind::Choice(all) = object.kind() else { return false };
    let first = all.first().and_then(|(_, one)| one.owner());
    all.iter().all(|(_, one)| one.owner().is_some()) && all.iter().any(|(_, one)| one.owner() != first)
}

fn takes_address(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Unary(op, _) => matches!(op, UnaryOp::Borrow | UnaryOp::BorrowMut | UnaryOp::Address),
        ExprKind::Cast { value, .. } => takes_address(value),
        _ => false,
    }
}

/// Whether a standard call does more than give its result: it may fail or end the program, or change, order or reduce a list.
fn is_observed(name: &str) -> bool {
    matches!(
        name,
        "unwrap"
            | "expect"
            | "exit"
            | "exists"
            | "try_from"
            | "try_into"
            | "eq"
            | "ne"
            | "push"
            | "push_back"
            | "emplace_back"
            | "collect"
            | "map"
            | "copied"
            | "cloned"
            | "filter"
            | "retain"
            | "take_while"
            | "skip_while"
            | "sum"
            | "product"
            | "fold"
            | "reverse"
    ) || name.starts_with("sort")
}
