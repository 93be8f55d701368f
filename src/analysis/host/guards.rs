//! What runs as a block ends: the destructors of its guards, and the waits that it has deferred.

use super::prelude::*;
use crate::analysis::resolve::api::order::ORDER;
use crate::analysis::resolve::is_bare;

impl<'a> Evaluator<'a> {
    /// A guard is an object that the block declares and never hands on.
    pub(super) fn destroy_guards(&mut self, statements: &'a [Expr], tail: Option<&Expr>, block: Span) {
        if self.invocation.is_some() || !matches!(self.leaving, None | Some(Leave::Return)) {
            return;
        }
        let leaving = self.leaving.take();
        for statement in statements.iter().rev() {
            if let Some(deferred) = deferred_wait(statement) {
                self.eval(deferred);
            }
            let ExprKind::Let(declaration) = &statement.kind else { continue };
            let Pattern::Bind(local) = declaration.pattern else { continue };
            let Some(guard) = &self.state.slots[self.slot_of(local)].value else { continue };
            let variable = self.frame().body.local(local);
            if guard.ty.definition().is_some()
                && variable.storage == Storage::Plain
                && self.is_whole_object(guard, &variable.ty, declaration.value.as_ref(), statement.span)
                && !self.guard_destructors(&guard.ty).is_empty()
                && !statements.iter().chain(tail).any(|other| self.hands_on(other, local, &guard.ty))
            {
                self.destroy(&guard.clone(), Span { start: block.end.saturating_sub(1), ..block });
            }
        }
        self.leaving = leaving;
    }

    pub(super) fn destroy(&mut self, guard: &Value, span: Span) {
        for destructor in self.guard_destructors(&guard.ty) {
            self.call_method(&[destructor], guard, Vec::new(), span);
        }
    }

    /// Those that free or end a capture are left to the facts that know how long an object lives.
    fn guard_destructors(&self, ty: &Ty) -> Vec<ItemId> {
        let mut destructors = ty.definition().map(|class| self.resolver.destructors_of(class)).unwrap_or_default();
        destructors.retain(|&it| {
            let reaches = |reach| self.resolver.may_reach(it, reach);
            self.resolver.is_defined(it)
                && (reaches(Reach::Gpu) || reaches(Reach::Order) || reaches(Reach::LastError))
                && !reaches(Reach::Free)
                && !reaches(Reach::Capture)
        });
        destructors
    }

    /// Whether the code does more with the variable than take its fields, and call methods that cannot change it.
    fn hands_on(&self, code: &Expr, variable: LocalId, ty: &Ty) -> bool {
        let only_looks = |&method: &ItemId| {
            let own = self.resolver.parameter(method, 0).filter(|_| !self.is_c());
            own.is_some_and(|own| matches!(own.ty, Type::Reference { constant: true, .. }))
        };
        !code.only_uses(variable, |user| match &user.kind {
            ExprKind::Method(call) => {
                let methods = self.resolver.methods(ty, &call.name, call.args.len(), self.function().unit);
                !methods.is_empty() && methods.iter().all(only_looks)
            }
            kind => matches!(kind, ExprKind::Field { .. }),
        })
    }

    /// Whether the variable that `statement` declares is the object itself, and no reference to it or share in it.
    fn is_whole_object(&self, object: &Value, written: &Type, initial: Option<&Expr>, statement: Span) -> bool {
        let is_its_type =
            |callee: &Expr| matches!(&callee.kind, ExprKind::Path(path) if Some(path.name()) == object.ty.name());
        match initial.map(|initial| &initial.kind) {
            _ if self.is_c() => is_bare(written, &object.ty),
            Some(ExprKind::Record(_)) => true,
            Some(ExprKind::Call { callee, .. }) if is_its_type(callee) => true,
            Some(ExprKind::Call { .. } | ExprKind::Method(_) | ExprKind::Try(_)) => {
                statement.contains(object.made_at())
                    && object.callee().is_some_and(|maker| self.resolver.gives_value(maker))
            }
            _ => false,
        }
    }
}

/// What to evaluate for a `defer!` or a `let _guard = guard(value, closure)` that may wait for the device.
fn deferred_wait(statement: &Expr) -> Option<&Expr> {
    let code = match &statement.kind {
        ExprKind::Macro { name, args }
            if name == "defer"
                && let ExprKind::Closure(it) = &args.first()?.kind =>
        {
            &it.body
        }
        ExprKind::Let(declaration) => declaration.value.as_ref().filter(|value| {
            let last = value.as_call().filter(|(callee, _)| callee.name() == "guard").and_then(|(_, args)| args.last());
            last.is_some_and(|last| matches!(last.kind, ExprKind::Closure(_)))
        })?,
        _ => return None,
    };
    let mut waits = false;
    code.walk(&mut |part| waits |= part.called_name().is_some_and(|name| has_any_of(name, &ORDER.waiting_words)));
    waits.then_some(code)
}
