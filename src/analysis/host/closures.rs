//! Closures and lambdas. Their variables are those of the frame that made them.

use super::prelude::*;
use super::summary::{Call, Target};

pub struct ClosureValue<'a> {
    closure: &'a Closure,
    frame: usize,
    is_called: bool,
    is_running: bool,
}

impl<'a> Evaluator<'a> {
    pub(super) fn closure(&mut self, closure: &'a Closure, span: Span) -> Value {
        if closure.device {
            return self.opaque(Ty::Unknown, span);
        }
        let frame = self.stack.last().map_or(0, |activation| activation.frame);
        self.closures.push(ClosureValue { closure, frame, is_called: false, is_running: false });
        self.fresh(Kind::Closure(self.closures.len() - 1), Ty::Unknown, span)
    }

    /// Calls a closure, or a function that was named as a value, on behalf of a library.
    pub(super) fn apply(&mut self, callee: &Value, args: &[Value]) -> Value {
        let args = args.iter().cloned().map(Argument::of).collect();
        self.call_value(callee, Invocation::function(Name::default(), args, callee.span))
    }

    pub(super) fn call_closure(&mut self, index: usize, call: &Invocation) -> Option<Value> {
        let ClosureValue { closure, frame, is_running, .. } = self.closures[index];
        if is_running || !self.can_enter(call.span) {
            return None;
        }
        (self.closures[index].is_called, self.closures[index].is_running) = (true, true);
        let (result, events) = self.nested(|this| {
            this.activate(frame, this.mark(), &call.args, call.span, |this| {
                for (position, pattern) in closure.params.iter().enumerate() {
                    this.pass(pattern, call.args.get(position), Ty::Unknown, call.span);
                }
                this.eval(&closure.body)
            })
        });
        self.closures[index].is_running = false;
        if !events.is_empty() {
            let made = Call { events, is_followed: true, ..self.call_event(call, Target::Closure, &result) };
            self.emit(call.span, EventKind::Call(made.into()));
        }
        Some(result)
    }

    /// The body of a closure of the running frame.
    pub(super) fn code_of(&self, value: &Value) -> Option<&'a Expr> {
        let Kind::Closure(index) = value.kind() else { return None };
        let made = &self.closures[*index];
        self.stack.last().filter(|activation| activation.frame == made.frame).map(|_| &made.closure.body)
    }

    /// Whether a closure does more than give a value.
    pub(super) fn has_statements(&self, value: &Value) -> bool {
        let Kind::Closure(index) = value.kind() else { return false };
        matches!(&self.closures[*index].closure.body.kind, ExprKind::Block { statements, .. } if !statements.is_empty())
    }

    /// For a closure that cannot matter, such as one that words an error.
    pub(super) fn dismiss(&mut self, value: &Value) {
        if let Kind::Closure(index) = value.kind() {
            self.closures[*index].is_called = true;
        }
    }

    /// A closure that is returned or stored is code of the summarised function all the same.
    pub(super) fn run_uncalled_closures(&mut self) {
        let leaving = self.leaving.take();
        // One that makes another when it runs may be made again by that one.
        let (mut index, mut done) = (0, rustc_hash::FxHashSet::default());
        while let Some(made) = self.closures.get(index) {
            if made.frame == 0 && !made.is_called && done.insert(std::ptr::from_ref(made.closure)) {
                let call = Invocation::function(Name::default(), Vec::new(), made.closure.body.span);
                self.call_closure(index, &call);
                self.leaving = None;
            }
            index += 1;
        }
        self.leaving = leaving;
    }
}
