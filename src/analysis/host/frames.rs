//! Entering and leaving functions.

use super::captures::Assigned;
use super::prelude::*;
use super::state::{Changes, Mark, Slot};
use super::summary::Exit;
use crate::analysis::memo::with_stack;
use std::cell::OnceCell;
use std::rc::Rc;

pub struct Frame<'a> {
    pub item: ItemId,
    pub body: &'a Body,
    /// Where its variables start among the slots.
    pub base: usize,
    /// What its type parameters stand for.
    pub bindings: Vec<(Name, Ty)>,
    /// C++'s `this`.
    pub this: Option<Value>,
    /// How many calls had been entered, this one included.
    pub made_in: u32,
    pub language: Language,
    pub assigned: OnceCell<Rc<[Assigned]>>,
}

/// A call in progress. A closure's runs in the frame that made it.
pub struct Activation {
    pub frame: usize,
    pub made_in: u32,
    pub call_span: Span,
    pub args: Vec<Value>,
    /// The macro invocation that the call is written in.
    pub invocation: Option<Span>,

    returns: Vec<(Guard, Value)>,
    /// What had been changed at each early return that was no error.
    early_changes: Vec<(Guard, Changes)>,
    mark: Mark,
    path_length: usize,
}

impl<'a> Evaluator<'a> {
    pub(super) fn frame(&self) -> &Frame<'a> {
        &self.frames[self.stack.last().map_or(0, |activation| activation.frame)]
    }

    /// The function whose code is being evaluated.
    pub(super) fn function(&self) -> ItemId {
        self.frame().item
    }

    /// Whether this code is the summarised function's own, or that of a closure in it.
    pub(super) fn is_at_root(&self) -> bool {
        self.stack.last().is_none_or(|activation| activation.frame == 0)
    }

    pub(super) fn is_c(&self) -> bool {
        self.frame().language == Language::Cuda
    }

    pub(super) fn scope(&self) -> TypeScope<'_> {
        TypeScope::new(self.frame().item, &self.frame().bindings)
    }

    pub(super) fn resolve(&self, ty: &Type) -> Ty {
        self.resolver.resolve_type(ty, self.scope())
    }

    pub(super) fn slot_of(&self, local: LocalId) -> usize {
        self.frame().base + local.0 as usize
    }

    pub(super) fn run_root(&mut self, bindings: &[(Name, Ty)]) -> Value {
        let (function, item) = (self.root, self.project.item(self.root));
        let Some(body) = self.project.body(function) else { return self.opaque(Ty::Unknown, item.name_span) };
        let args: Vec<_> = self.host.specialised_parameters(function, bindings).into_iter().map(Argument::of).collect();
        self.run_body(function, body, bindings.to_vec(), &args, item.name_span)
    }

    /// Runs a function or a constant in a new frame.
    pub(super) fn run_body(
        &mut self,
        item: ItemId,
        body: &'a Body,
        bindings: Vec<(Name, Ty)>,
        args: &[Argument],
        span: Span,
    ) -> Value {
        let (this, args) = args.split_at(self.resolver.hidden_parameters(item).min(args.len()));
        let this = this.first().map(|this| this.value.clone());
        let (base, language) = (self.state.slots.len(), self.resolver.index.language(item));
        let mark = self.mark();

        self.state.slots.resize(base + body.locals.len(), Slot::default());
        self.frames.push(Frame {
            item,
            body,
            base,
            bindings,
            this,
            made_in: self.counts.calls + 1,
            language,
            assigned: OnceCell::new(),
        });
        let (params, declared) = match &self.project.item(item).kind {
            ItemKind::Function(function) => (&function.signature.get().params[..], &function.signature.get().result),
            ItemKind::Constant(constant) => (&[][..], &constant.get().ty),
            _ => (&[][..], &Type::Unknown),
        };
        let mut result_type = Ty::Unknown;
        let result = self.activate(self.frames.len() - 1, mark, args, span, |this| {
            for (position, pattern) in body.params.iter().enumerate() {
                let ty = params.get(position).map(|param| this.resolve(&param.ty)).unwrap_or_default();
                this.pass(pattern, args.get(position), ty, span);
            }
            result_type = this.resolve(declared);
            let value = with_stack(|| this.eval(&body.value));
            if body.flaw.is_some() {
                args.iter().for_each(|arg| this.hand_over(arg));
            }
            if this.stack.len() == 1 {
                this.run_uncalled_closures();
            }
            value
        });
        self.conform(result, result_type)
    }

    /// Binds a parameter.
    pub(super) fn pass(&mut self, pattern: &'a Pattern, arg: Option<&Argument>, ty: Ty, span: Span) {
        let value = match arg {
            Some(arg) => self.conform(arg.value.clone(), ty),
            None => self.opaque(ty, span),
        };
        self.bind(pattern, value);
        if let Pattern::Bind(local) = pattern {
            let slot = self.slot_of(*local);
            self.state.slots[slot].written_at = arg.map(|arg| arg.span).filter(|_| self.stack.len() > 1);
        }
    }

    /// Runs `work` as a call, and joins the paths by which it returns.
    pub(super) fn activate(
        &mut self,
        frame: usize,
        mark: Mark,
        args: &[Argument],
        call_span: Span,
        work: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        if self.is_at_root() {
            self.counts.inlined_steps = 0;
        }
        self.counts.calls += 1;
        self.stack.push(Activation {
            frame,
            made_in: self.counts.calls,
            call_span,
            args: args.iter().map(|arg| arg.value.clone()).collect(),
            invocation: self.invocation.take(),

            returns: Vec::new(),
            early_changes: Vec::new(),
            mark,
            path_length: self.path.len(),
        });
        let (value, path_length) = (work(self), self.stack.last().map_or(0, |own| own.path_length));
        let (leaving, guard) = (self.leaving.take(), self.guard_since(path_length, call_span));
        self.path.truncate(path_length);
        let mut early = self.stack.last_mut().map(|own| std::mem::take(&mut own.early_changes)).unwrap_or_default();
        if !early.is_empty() {
            let last = self.undo(mark);
            early.extend(leaving.is_none().then(|| (guard.clone(), last)));
            self.merge(&early, call_span);
        }
        let Some(Activation { mut returns, invocation, .. }) = self.stack.pop() else { return value };
        self.invocation = invocation;

        returns.extend(leaving.is_none().then_some((guard, value)));
        if returns.is_empty() && leaving == Some(Leave::Panic) {
            (self.leaving, self.diverges) = (leaving, self.stack.is_empty());
        }
        self.choice(returns, call_span)
    }

    pub(super) fn leave_with(&mut self, value: Option<Value>, span: Span) {
        let fails = value.as_ref().is_some_and(|value| matches!(value.kind(), Kind::Failure));
        self.emit(span, EventKind::Exit(Exit::Return(value.clone())));
        let value = value.unwrap_or_else(|| self.void(span));
        if let Some(own) = self.stack.last() {
            let guard = self.guard_since(own.path_length, span);
            let is_wanted =
                !fails && self.stack.len() > 1 && self.allow(Limit::Alternatives, own.early_changes.len(), span);
            let changes = is_wanted.then(|| (guard.clone(), self.changes_since(own.mark)));
            if let Some(own) = self.stack.last_mut().filter(|_| !self.is_disabled) {
                own.early_changes.extend(changes);
                own.returns.push((guard, value));
            }
        }
        self.leaving = Some(if fails { Leave::Fail } else { Leave::Return });
    }

    /// A caller must not take a function with a `?` for one that always succeeds.
    pub(super) fn note_possible_error(&mut self, tried: &Value, span: Span) {
        let error = self.fresh(Kind::Failure, Ty::Unknown, span);
        let may_fail = tried.wraps == 0;
        let is_first =
            |own: &&mut Activation| own.returns.iter().all(|(guard, value)| !guard.is_empty() || !value.is_nothing());
        if let Some(own) = self.stack.last_mut().filter(|_| may_fail).filter(is_first) {
            own.returns.push((Guard::default(), error));
        }
    }

    /// Whether another call may be inlined. Each of the summarised function's own calls counts its steps afresh.
    pub(super) fn can_enter(&self, call: Span) -> bool {
        self.is_at_root() || self.allow(Limit::Inlining, self.counts.inlined_steps, call)
    }

    pub(super) fn is_running(&self, item: ItemId) -> bool {
        self.stack.iter().any(|activation| self.frames[activation.frame].item == item)
    }
}
