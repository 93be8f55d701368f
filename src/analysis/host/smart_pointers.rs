//! C++ smart pointers to plain memory. Each stands for its address, and calls its deleter where it ends.

use super::prelude::*;

/// The type of a smart pointer, and the item that spells it.
#[derive(Clone)]
pub struct Smart {
    path: Path,
    within: ItemId,
}

impl Smart {
    fn is_unique(&self) -> bool {
        self.path.name() == "unique_ptr"
    }
}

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
        match (call.name.as_str(), &written.kind, pointer.place()) {
            ("reset", &ExprKind::Local(local), _) => self.delete_variable(local, call.span),
            ("reset", _, Some((owner, name))) => {
                let field = self.resolver.fields_of(owner).iter().find(|field| field.name == name);
                let smart = field.and_then(|field| self.smart_type(&field.ty, owner)).filter(Smart::is_unique);
                smart.into_iter().for_each(|smart| self.delete(&smart, pointer.clone(), call.span));
            }
            _ => {}
        }
        self.deleters.extend(call.arg(0).zip(call.arg(1)).map(|(address, deleter)| (address.key(), deleter.clone())));
        let next = call.arg(0).cloned().unwrap_or_else(|| self.fresh(Kind::Null, pointer.ty, call.span));
        self.assign(written, next, call.span);
        Some(pointer.clone())
    }

    /// Remembers a variable that is a smart pointer, if nothing else ever has a share in its memory.
    pub(super) fn note_smart_variable(&mut self, local: LocalId, initial: Option<&Expr>) {
        let (body, variable) = (self.frame().body, self.frame().body.local(local));
        let smart = self
            .smart_type(&variable.ty, self.function())
            .or_else(|| self.smart_result(initial.filter(|_| matches!(variable.ty, Type::Unknown))?));
        let is_sole = |smart: &Smart| {
            let is_made = |initial: &Expr| {
                initial.as_call().is_some_and(|(callee, args)| {
                    self.smart_type(&Type::Named(callee.clone()), self.function()).is_some()
                        && (args.len() > 1 || smart.is_unique())
                })
            };
            variable.storage == Storage::Plain
                && (smart.is_unique() || initial.is_none_or(is_made))
                && is_never_handed_on(body, local, smart)
        };
        let slot = self.slot_of(local);
        self.smart_variables.extend(smart.filter(is_sole).map(|smart| (slot, smart)));
    }

    /// At the end of a block, ends the smart pointers that it declares.
    pub(super) fn delete_declared(&mut self, statements: &[Expr], block: Span) {
        if self.smart_variables.is_empty() || self.invocation.is_some() || self.leaving.is_some() {
            return;
        }
        for statement in statements.iter().rev() {
            if let ExprKind::Let(declaration) = &statement.kind
                && let Pattern::Bind(local) = declaration.pattern
            {
                self.delete_variable(local, Span { start: block.end.saturating_sub(1), ..block });
            }
        }
    }

    /// Ends what the variable holds, if it is a smart pointer.
    pub(super) fn delete_variable(&mut self, local: LocalId, span: Span) {
        let slot = self.slot_of(local);
        if let Some(smart) = self.smart_variables.get(&slot).cloned()
            && let Some(address) = self.state.slots[slot].value.clone()
            && matches!(address.buffer().kind(), Kind::Memory(_))
        {
            self.delete(&smart, address, span);
        }
    }

    fn delete(&mut self, smart: &Smart, address: Value, span: Span) {
        let class = smart.path.args.get(1).map(|it| self.resolver.resolve_type(it, TypeScope::new(smart.within, &[])));
        let deleter = match (self.deleters.get(&address.key()), class.filter(|class| class.definition().is_some())) {
            (Some(given), _) => self.pointee(given),
            (None, Some(class)) => self.opaque(class, span),
            (None, None) => return,
        };
        // A flag in the deleter may make the pointer a mere view.
        if deleter.ty.definition().is_none_or(|class| !self.resolver.field_types(class).contains(&Ty::BOOL)) {
            self.call_value(&deleter, Invocation::function(Name::default(), vec![Argument::of(address)], span));
        }
    }

    /// The smart pointer that the type or its alias is.
    fn smart_type(&self, written: &Type, within: ItemId) -> Option<Smart> {
        let Type::Named(path) = written else { return None };
        if NAMES.smart_pointers.has(path.name()) {
            return Some(Smart { path: path.clone(), within });
        }
        let alias = *self.resolver.c_visible(path, within, |item| matches!(item.kind, ItemKind::Alias(_))).first()?;
        match &self.project.declaration(alias).kind {
            ItemKind::Alias(its) if let Type::Named(target) = &its.get().ty => {
                NAMES.smart_pointers.has(target.name()).then(|| Smart { path: target.clone(), within: alias })
            }
            _ => None,
        }
    }

    /// The same for what a call makes.
    fn smart_result(&self, call: &Expr) -> Option<Smart> {
        let (callee, _) = call.as_call()?;
        self.smart_type(&Type::Named(callee.clone()), self.function()).or_else(|| {
            let [maker] = self.resolver.c_visible(callee, self.function(), |item| item.function().is_some())[..] else {
                return None;
            };
            self.smart_type(&self.project.signature(maker)?.result, maker)
        })
    }
}

/// Whether the smart pointer is never moved, copied or captured.
fn is_never_handed_on(body: &Body, pointer: LocalId, smart: &Smart) -> bool {
    let mut is_captured = false;
    body.value.walk(&mut |expr| {
        is_captured |= matches!(&expr.kind, ExprKind::Closure(closure) if !closure.body.only_uses(pointer, |_| false));
    });
    let only_looks = |user: &Expr| match &user.kind {
        ExprKind::Method(call) => matches!(call.name.as_str(), "get" | "reset"),
        ExprKind::Assign { op: None, .. } => smart.is_unique(),
        kind => matches!(kind, ExprKind::Index { .. } | ExprKind::Unary(UnaryOp::Deref | UnaryOp::Not, _)),
    };
    !is_captured && body.value.only_uses(pointer, only_looks)
}
