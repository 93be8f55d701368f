//! C++ smart pointers to plain memory. Each stands for its address, and calls its deleter where it ends.

use super::prelude::*;

impl<'a> Evaluator<'a> {
    /// `unique_ptr<T, D>(address)` or `shared_ptr<T>(address, deleter)`, perhaps under an alias.
    pub(super) fn smart_pointer(&mut self, written: &Type, args: &[Argument], span: Span) -> Option<Value> {
        self.smart_type(written, self.function())?;
        let ty = Some(self.resolve(written)).filter(|ty| matches!(ty, Ty::Pointer(_)))?;
        let Some(address) = args.first() else { return Some(self.fresh(Kind::Null, ty, span)) };
        self.deleters.extend(args.get(1).map(|deleter| (address.value.key(), deleter.value.clone())));
        Some(address.value.clone().typed(ty))
    }

    /// `reset` and `release`. `written` is the expression of the `pointer`.
    pub(super) fn smart_method(&mut self, call: &Invocation, pointer: &Value, written: &'a Expr) -> Option<Value> {
        if !self.is_c() || !matches!(pointer.ty, Ty::Pointer(_)) || !matches!(call.name.as_str(), "reset" | "release") {
            return None;
        }
        if let ("reset", &ExprKind::Local(local)) = (call.name.as_str(), &written.kind) {
            self.delete(local, None, call.span);
        }
        self.deleters.extend(call.arg(0).zip(call.arg(1)).map(|(address, deleter)| (address.key(), deleter.clone())));
        let next = call.arg(0).cloned().unwrap_or_else(|| self.fresh(Kind::Null, pointer.ty, call.span));
        self.assign(written, next, call.span);
        Some(pointer.clone())
    }

    /// At the end of a block, ends the smart pointers that it declares.
    pub(super) fn delete_declared(&mut self, statements: &[Expr], block: Span) {
        if !self.is_c() || self.invocation.is_some() || self.leaving.is_some() {
            return;
        }
        for statement in statements.iter().rev() {
            if let ExprKind::Let(declaration) = &statement.kind
                && let Pattern::Bind(local) = declaration.pattern
            {
                self.delete(local, declaration.value.as_ref(), Span { start: block.end.saturating_sub(1), ..block });
            }
        }
    }

    /// Calls the deleter of the variable, if that is a smart pointer which nothing else has a share in.
    fn delete(&mut self, local: LocalId, initial: Option<&Expr>, span: Span) -> Option<()> {
        let (body, address) = (self.frame().body, self.state.slots[self.slot_of(local)].value.clone()?);
        let variable = Some(body.local(local)).filter(|variable| variable.storage == Storage::Plain)?;
        (matches!(address.ty, Ty::Pointer(_)) && matches!(address.buffer().kind(), Kind::Memory(_))).then_some(())?;
        let (path, within) = self.smart_type(&variable.ty, self.function()).or_else(|| self.smart_result(initial?))?;
        let is_copy = initial.is_some_and(|initial| initial.as_call().is_none());
        (!is_copy && is_only_looked_into(body, local)).then_some(())?;
        let deleter = match self.deleters.get(&address.key()) {
            Some(given) => self.pointee(given),
            None => {
                let class = self.resolver.resolve_type(path.args.get(1)?, TypeScope::new(within, &[]));
                class.definition().map(|_| self.opaque(class, span))?
            }
        };
        let deleter = if let Kind::Address(function) = deleter.kind() { function } else { &deleter };
        self.call_value(deleter, Invocation::function(Name::default(), vec![Argument::of(address)], span));
        Some(())
    }

    /// The smart pointer that the type or its alias is, and the item that spells it.
    fn smart_type(&self, written: &Type, within: ItemId) -> Option<(Path, ItemId)> {
        let Type::Named(path) = written else { return None };
        if NAMES.smart_pointers.has(path.name()) {
            return Some((path.clone(), within));
        }
        let alias = *self.resolver.c_visible(path, within, |item| matches!(item.kind, ItemKind::Alias(_))).first()?;
        match &self.project.declaration(alias).kind {
            ItemKind::Alias(its) if let Type::Named(target) = &its.get().ty => {
                NAMES.smart_pointers.has(target.name()).then(|| (target.clone(), alias))
            }
            _ => None,
        }
    }

    /// The same for what a call makes. A function that gives a `shared_ptr` may keep another.
    fn smart_result(&self, call: &Expr) -> Option<(Path, ItemId)> {
        let (callee, _) = call.as_call()?;
        self.smart_type(&Type::Named(callee.clone()), self.function()).or_else(|| {
            let [maker] = self.resolver.c_visible(callee, self.function(), |item| item.function().is_some())[..] else {
                return None;
            };
            self.smart_type(&self.project.signature(maker)?.result, maker)
                .filter(|(path, _)| path.name() == "unique_ptr")
        })
    }
}

/// Whether the smart pointer is never moved, copied, assigned or captured.
fn is_only_looked_into(body: &Body, pointer: LocalId) -> bool {
    let is_it = |expr: &Expr| matches!(expr.kind, ExprKind::Local(local) if local == pointer);
    let (mut uses, mut looks) = (0, 0);
    body.value.walk(&mut |expr| {
        uses += usize::from(is_it(expr));
        looks += usize::from(match &expr.kind {
            ExprKind::Method(call) => is_it(&call.receiver) && matches!(call.name.as_str(), "get" | "reset"),
            ExprKind::Index { base, .. } | ExprKind::Unary(UnaryOp::Deref | UnaryOp::Not, base) => is_it(base),
            _ => false,
        });
    });
    uses == looks
}
