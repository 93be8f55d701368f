//! Calls of the project's functions and lambdas, and of code that is not followed.

use super::instances::Argument;
use super::lowerer::{Binding, Lambda, Lowerer, Typed};
use super::places::{Located, Place};
use super::*;
use crate::analysis::kernel::code::{called, called_path, plain};
use crate::model::{Closure, Expr, ExprKind, ItemId, Type};

/// A call, with its operands lowered but not yet read.
pub(super) struct Call<'e> {
    pub expr: &'e Expr,
    pub name: &'e str,
    pub receiver: Option<Located>,
    pub args: Vec<Located>,
}

impl Lowerer<'_> {
    pub fn call(&mut self, expr: &Expr) -> Typed {
        let (receiver, args) = match &expr.kind {
            ExprKind::Method(method) => (Some(self.place(&method.receiver)), &method.args),
            ExprKind::Call { args, .. } => (None, args),
            _ => return Op::Unknown.untyped(),
        };
        let args = args.iter().map(|arg| self.place(arg)).collect();
        let call = Call { expr, name: called(expr).map_or("", |(name, _)| name), receiver, args };
        if let ExprKind::Call { callee, .. } = &expr.kind
            && let ExprKind::Local(id) = plain(callee).kind
            && let Some(Binding::Lambda(lambda)) = self.variables.get(id.0 as usize).map(|it| it.binding.clone())
        {
            return self.call_lambda(&lambda, call);
        }
        let callees = self.kernels.code(self.within).map(|code| self.kernels.callees(expr, code)).unwrap_or_default();
        let call = match self.library(call, !callees.is_empty()) {
            Ok(modelled) => return modelled,
            Err(call) => *call,
        };
        let routines: Option<Vec<_>> = callees.iter().map(|&id| Some((id, self.instantiate(id, &call)?))).collect();
        let mut routines = routines.unwrap_or_default();
        let fit = |(_, routine): &(ItemId, Arc<Routine>)| {
            routine.params.iter().zip(&call.args).filter(|(param, arg)| fits(&param.ty, &arg.ty)).count()
        };
        let best = routines.iter().map(fit).max();
        routines.retain(|routine| Some(fit(routine)) == best);
        let unsure = Traits::GOTO.with(Traits::FLAW);
        match &routines[..] {
            [] if self.is_plain_constructor(&call) => self.opaque(call, Some(Sync::Lanes)),
            [] => self.opaque(call, Some(Sync::Possible)),
            [(id, routine)] if !routine.traits.has(unsure) => self.follow(*id, routine, call),
            all if all.iter().all(|(_, routine)| routine.traits == Traits::default()) => {
                let result = all[0].1.result.clone();
                self.uninterpreted(call).typed(if all.iter().all(|(_, it)| it.result == result) {
                    result
                } else {
                    Ty::Unknown
                })
            }
            all => {
                let any = |traits| all.iter().any(|(_, routine)| routine.traits.has(traits));
                let within_warp = any(Traits::WARP).then_some(Sync::Warp);
                self.opaque(call, any(Traits::SYNC.with(unsure)).then_some(Sync::Possible).or(within_warp))
            }
        }
    }

    /// Constructors and operators are not followed, but one whose name leads to no barrier is taken to have none.
    fn is_plain_constructor(&self, call: &Call) -> bool {
        let Some(path) = called_path(call.expr).filter(|_| !self.is_rust()) else { return false };
        let (resolver, cooperating) = (self.kernels.resolver, self.kernels.cooperating());
        (call.name.starts_with("operator") || !resolver.c_type_definitions(path, self.within).is_empty())
            && !resolver.index.named(call.name).iter().any(|id| cooperating.contains(id))
    }

    fn instantiate(&mut self, callee: ItemId, call: &Call) -> Option<Arc<Routine>> {
        let signature = self.kernels.project.signature(callee).filter(|_| !self.kernels.is_recursive(callee))?;
        let written = match &call.expr.kind {
            ExprKind::Method(method) => &method.type_args,
            _ => &called_path(call.expr)?.args,
        };
        let written: Vec<Argument> = written.iter().map(|argument| self.argument(argument)).collect();
        let mut instance = Instance::written(callee, signature, &written);
        for (param, arg) in
            signature.params.iter().zip(call.receiver.iter().filter(|_| self.is_rust()).chain(&call.args))
        {
            instance.deduce(&signature.generics, &param.ty, &arg.ty);
        }
        self.kernels.routine(&instance)
    }

    fn follow(&mut self, callee: ItemId, routine: &Arc<Routine>, mut call: Call) -> Typed {
        // What a pure function makes of floats and structs is no index, so its operands say all that matters.
        if routine.traits == Traits::default() && matches!(routine.result, Ty::Float(_) | Ty::Record(_)) {
            return self.uninterpreted(call).typed(routine.result.clone());
        }
        self.note(routine.traits);
        self.hints.add(if self.conditions == 0 { routine.hints } else { Hints { sizes: [None; 3], ..routine.hints } });
        let mut steps = Vec::new();
        match call.receiver.take() {
            Some(receiver) if self.is_rust() => call.args.insert(0, self.borrowed(receiver, routine.params.first())),
            Some(receiver) => steps.push(self.lend(receiver).escaped()),
            None => {}
        }
        let declared = self.kernels.project.signature(callee).map_or(&[][..], |signature| &signature.params);
        let (mut given, mut args) = (call.args.into_iter(), Vec::new());
        for (param, declared) in routine.params.iter().zip(declared) {
            args.push(match (given.next(), &declared.default) {
                (Some(arg), _) => self.passed(arg, &declared.ty, &param.ty),
                (None, Some(default)) => {
                    Op::Number(Lowerer::outside_functions(self.kernels, callee, None).compile_time(default))
                }
                (None, None) => Op::Unknown,
            });
        }
        steps.push(Op::Call(routine.clone(), args));
        Op::Sequence(steps).typed(routine.result.clone())
    }

    /// Rust borrows a receiver for a method that wants a reference.
    fn borrowed(&mut self, receiver: Located, param: Option<&Parameter>) -> Located {
        if matches!(receiver.ty, Ty::Pointer(_)) || !matches!(param, Some(Parameter { ty: Ty::Pointer(_), .. })) {
            return receiver;
        }
        let (ty, span) = (receiver.ty.clone().pointer(), receiver.span);
        Located { place: Place::Temporary(self.lend(receiver)), ty, span }
    }

    fn passed(&mut self, arg: Located, declared: &Type, ty: &Ty) -> Op {
        if self.is_reference(declared) {
            return self.bound(arg, declared);
        }
        let value = self.read(arg);
        self.converted(value, ty).op
    }

    /// A lambda runs in the frame of the function that holds it.
    pub fn lambda(&mut self, closure: &Closure) -> Lambda {
        let (outer, result, first) =
            (std::mem::take(&mut self.traits), std::mem::take(&mut self.result), self.assigned.len());
        let param = |pattern: &crate::model::Pattern| {
            let declared = match (pattern, self.body) {
                (crate::model::Pattern::Bind(id), Some(body)) => body.local(*id).ty.clone(),
                _ => Type::Unknown,
            };
            let (slot, ty) = self.parameter(pattern, &declared);
            (slot, declared, ty)
        };
        let params = closure.params.iter().map(param).collect();
        self.conditions += 1;
        let body = Arc::new(self.returning(&closure.body));
        self.conditions -= 1;
        let (traits, result) =
            (std::mem::replace(&mut self.traits, outer), std::mem::replace(&mut self.result, result));
        let mut assigned = self.assigned.split_off(first);
        assigned.sort_unstable();
        assigned.dedup();
        Lambda { params, body, result, traits, assigned }
    }

    fn call_lambda(&mut self, lambda: &Lambda, call: Call) -> Typed {
        let bind = |((slot, declared, ty), arg): (&(Slot, Type, Ty), Located)| {
            Op::Let(*slot, Box::new(self.passed(arg, declared, ty)))
        };
        let mut steps: Vec<_> = lambda.params.iter().zip(call.args).map(bind).collect();
        steps.push(Op::Inline(lambda.body.clone()));
        self.note(lambda.traits);
        self.assigned.extend(&lambda.assigned);
        Op::Sequence(steps).typed(lambda.result.clone())
    }

    /// A lambda that is handed to other code, which may run it.
    pub fn lent(&mut self, lambda: &Lambda) -> Op {
        self.assigned.extend(&lambda.assigned);
        let mut steps: Vec<_> = lambda.assigned.iter().map(|&slot| Op::Set(slot, Box::new(Op::Unknown))).collect();
        steps.push(self.impure());
        Op::Sequence(steps)
    }

    pub fn values(&mut self, call: Call) -> Vec<Typed> {
        call.receiver.into_iter().chain(call.args).map(|operand| self.read(operand)).collect()
    }

    /// A call whose result depends on its operands alone.
    pub fn uninterpreted(&mut self, call: Call) -> Op {
        let name = number::symbol(call.name);
        Op::Apply(name, self.values(call).into_iter().map(|value| self.escaping(value)).collect())
    }

    fn escaping(&mut self, value: Typed) -> Op {
        if matches!(value.ty, Ty::Pointer(_)) { value.op.escaped() } else { value.op }
    }

    /// A call that is not followed. It may take any operand by reference, so none counts as read.
    pub fn opaque(&mut self, call: Call, sync: Option<Sync>) -> Typed {
        let mut steps = Vec::new();
        for operand in call.receiver.into_iter().chain(call.args) {
            steps.push(match operand.place {
                Place::Variable(slot) if !self.variables[slot.0].may_be_output => Op::Get(slot).escaped(),
                Place::Temporary(value) => value.escaped(),
                _ => self.lend(operand).escaped(),
            });
        }
        steps.extend(sync.map(|sync| self.sync(sync, call.expr.span)));
        steps.push(self.impure());
        Op::Sequence(steps).untyped()
    }

    pub fn sync(&mut self, sync: Sync, span: Span) -> Op {
        self.note(if matches!(sync, Sync::Lanes | Sync::Warp) { Traits::WARP } else { Traits::SYNC });
        Op::Sync(sync, span)
    }
}

fn fits(param: &Ty, arg: &Ty) -> bool {
    match (param, arg) {
        (Ty::Pointer(target), Ty::Array(element, _)) if target == element => true,
        (Ty::Pointer(referent), _) if **referent == *arg => true,
        _ => param == arg,
    }
}
