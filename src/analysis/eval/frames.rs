//! Entering and leaving functions.

use super::prelude::*;
use super::state::{Changes, Mark, Slot};
use crate::analysis::trace::Exit;
use crate::analysis::types::TypeScope;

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
    pub born: u32,
    pub language: Language,
}

/// A call in progress. A closure's runs in the frame that made it.
pub struct Activation {
    pub frame: usize,
    pub born: u32,
    pub call_span: Span,
    pub args: Vec<Value>,
    /// The macro invocation that the call is written in.
    pub invocation: Option<Span>,
    /// Counted in the outermost call only: the streams that are being captured.
    pub open_captures: u32,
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

    pub(super) fn home(&self) -> ItemId {
        self.frame().item
    }

    /// Whether this code is the traced function's own, or that of a closure in it.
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
        self.analysis.resolve_type(ty, self.scope())
    }

    pub(super) fn slot_of(&self, local: LocalId) -> usize {
        self.frame().base + local.0 as usize
    }

    /// The body of a function, or the value of a constant.
    pub(super) fn body_of(&self, id: ItemId) -> Option<&'a Body> {
        match &self.analysis.project.item(id).kind {
            ItemKind::Function(function) => function.body.as_ref().map(Deferred::get),
            ItemKind::Constant(constant) => constant.get().value.as_ref(),
            _ => None,
        }
    }

    pub(super) fn run_root(&mut self) -> Value {
        let (function, item) = (self.root, self.analysis.project.item(self.root));
        let body = if self.analysis.focus.effort.is_interrupted() { None } else { self.body_of(function) };
        let Some(body) = body else { return self.opaque(Ty::Unknown, item.name_span) };
        let scope = TypeScope::new(function, &[]);
        let param = |index: usize, ty: Ty, span| {
            Value::new(Key::of((function, "parameter", index)), Kind::Param { function, index }, ty, span)
        };
        let params = item.function().map_or(&[][..], |function| &function.signature.get().params);
        let args = params.iter().enumerate().map(|(index, declared)| {
            let value = param(index, self.analysis.resolve_type(&declared.ty, scope), declared.span);
            let is_lent = matches!(declared.ty, Type::Reference { .. })
                && self.analysis.index.language(function) == Language::Rust;
            Argument::of(value.lent(is_lent))
        });
        let args: Vec<_> = args.collect();
        let class = item.owner.as_ref().filter(|_| self.analysis.index.language(function) == Language::Cuda);
        let this = class.map(|class| {
            let named = Type::Named(Path { segments: vec![class.name.clone()], args: Vec::new() });
            Value::new(
                Key::of((function, "this")),
                Kind::Opaque,
                self.analysis.resolve_type(&named, scope),
                item.name_span,
            )
        });
        self.run_body(function, body, Vec::new(), this, &args, item.name_span)
    }

    /// Runs a function or a constant in a new frame.
    pub(super) fn run_body(
        &mut self,
        item: ItemId,
        body: &'a Body,
        bindings: Vec<(Name, Ty)>,
        this: Option<Value>,
        args: &[Argument],
        span: Span,
    ) -> Value {
        let (base, language) = (self.state.slots.len(), self.analysis.index.language(item));
        let mark = self.mark();
        self.visited.insert(item.unit);
        self.state.slots.resize(base + body.locals.len(), Slot::default());
        self.frames.push(Frame { item, body, base, bindings, this, born: self.calls_entered + 1, language });
        let (params, declared) = match &self.analysis.project.item(item).kind {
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
            let value = this.eval(&body.value);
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
        if self.has_own_budget() {
            self.earlier_steps = self.earlier_steps.saturating_add(std::mem::take(&mut self.steps));
        }
        self.calls_entered += 1;
        self.stack.push(Activation {
            frame,
            born: self.calls_entered,
            call_span,
            args: args.iter().map(|arg| arg.value.clone()).collect(),
            invocation: self.invocation.take(),
            open_captures: 0,
            returns: Vec::new(),
            early_changes: Vec::new(),
            mark,
            path_length: self.path.len(),
        });
        let (value, path_length) = (work(self), self.stack.last().map_or(0, |own| own.path_length));
        let (leaving, guard) = (self.leaving.take(), Guard::of(self.path.get(path_length..).unwrap_or_default()));
        self.path.truncate(path_length);
        let mut early = self.stack.last_mut().map(|own| std::mem::take(&mut own.early_changes)).unwrap_or_default();
        if !early.is_empty() {
            let last = self.undo(mark);
            early.extend(leaving.is_none().then(|| (guard.clone(), last)));
            self.merge(&early, call_span);
        }
        let Some(Activation { mut returns, invocation, .. }) = self.stack.pop() else { return value };
        self.invocation = invocation;
        // The wrapper that called this closure has a capture to end.
        if frame == 0 && self.is_capturing {
            self.steps = 0;
        }
        returns.extend(leaving.is_none().then_some((guard, value)));
        if returns.is_empty() && leaving == Some(Leave::Panic) && !self.stack.is_empty() {
            self.leaving = leaving;
        }
        self.choice(returns, call_span)
    }

    pub(super) fn leave_with(&mut self, value: Option<Value>, span: Span) {
        const MOST_EARLY_RETURNS: usize = 64;
        let fails = value.as_ref().is_some_and(|value| matches!(value.kind(), Kind::Failure));
        if self.is_attentive() {
            self.emit(span, EventKind::Exit(Exit::Return(value.clone())));
        }
        let value = value.unwrap_or_else(|| self.void(span));
        if let Some(own) = self.stack.last() {
            let guard = Guard::of(self.path.get(own.path_length..).unwrap_or_default());
            let is_wanted = !fails && self.stack.len() > 1 && own.early_changes.len() < MOST_EARLY_RETURNS;
            let changes = is_wanted.then(|| (guard.clone(), self.changes_since(own.mark)));
            if let Some(own) = self.stack.last_mut().filter(|_| !self.is_disabled) {
                own.early_changes.extend(changes);
                own.returns.push((guard, value));
            }
        }
        self.leaving = Some(if fails { Leave::Fail } else { Leave::Return });
    }

    /// Where control flow matters, a caller must not take a function with a `?` for one that always succeeds.
    pub(super) fn note_possible_error(&mut self, tried: &Value, span: Span) {
        let error = self.fresh(Kind::Failure, Ty::Unknown, span);
        let may_fail = self.is_attentive() && tried.wraps == 0 && self.stack.len() > 1;
        let is_first =
            |own: &&mut Activation| own.returns.iter().all(|(guard, value)| !guard.0.is_empty() || !value.is_nothing());
        if let Some(own) = self.stack.last_mut().filter(|_| may_fail).filter(is_first) {
            own.returns.push((Guard::default(), error));
        }
    }

    /// Whether a call made here counts its steps afresh. A capture's closure may hold all of a function's work.
    fn has_own_budget(&self) -> bool {
        self.stack.len() == 1 || self.is_capturing && self.is_at_root()
    }

    /// Whether there is room to enter another call.
    pub(super) fn can_enter(&self) -> bool {
        const MOST_CALLS: usize = 14;
        const MOST_NESTING: u32 = 400;
        const GENEROUS_STEPS: u32 = 20_000;
        // Each call of the traced function has a budget, so that the cost grows only with its length.
        let most_steps = match self.detail {
            _ if self.is_capturing && self.detail != Detail::Own => 20_000,
            Detail::Own | Detail::Script if self.earlier_steps < 5 * GENEROUS_STEPS => 20_000,
            _ if self.earlier_steps < GENEROUS_STEPS => 4_000,
            _ => 400,
        };
        let has_steps = self.steps < most_steps || self.has_own_budget();
        self.stack.len() == 1 || self.stack.len() < MOST_CALLS && self.depth < MOST_NESTING && has_steps
    }

    /// Deep in a capture, a long function that has been seen twice has little more to show, and costs the most.
    pub(super) fn is_repeat(&self, callee: ItemId, call: &Invocation) -> bool {
        const SHORT: usize = 1000;
        let brings_news =
            |arg: &Argument| matches!(arg.value.kind(), Kind::Closure(_)) || self.is_argument_list(&arg.value);
        self.is_capturing
            && !self.is_at_root()
            && self.analysis.project.item(callee).span.len() > SHORT
            && self.frames.iter().filter(|frame| frame.item == callee).nth(1).is_some()
            && !call.operands().any(brings_news)
    }

    pub(super) fn is_running(&self, item: ItemId) -> bool {
        self.stack.iter().any(|activation| self.frames[activation.frame].item == item)
    }
}
