//! The calls that begin and end a graph capture.

use super::branches::is_flag;
use super::gpu::value_of;
use super::prelude::*;
use crate::analysis::trace::Variable;
use crate::model::api::*;

impl<'a> Evaluator<'a> {
    pub(super) fn capture(&mut self, entry: &CaptureApi, call: &Invocation) -> Value {
        let (stream, mode) = (value_of(call, entry.stream), value_of(call, entry.mode));
        let note = |this: &mut Self, phase: CapturePhase| {
            let ty = if phase == CapturePhase::End && entry.out.is_none() {
                Ty::library("CudaGraph", Vec::new())
            } else {
                Ty::Unknown
            };
            // Every kind of trace of this function gives the graph the same key.
            let calls: Vec<_> = this.stack.iter().map(|activation| activation.call_span).collect();
            let key = Key::of((this.root, calls, call.span, phase == CapturePhase::End));
            let graph = this.made_from(call.how(None), Vec::new(), ty, call.span).rekeyed(key);
            let begins = phase == CapturePhase::Begin;
            let variables = if begins { this.unsettle_variables(call.span) } else { Vec::new() };
            this.emit(
                call.span,
                EventKind::Capture {
                    phase,
                    stream: stream.clone(),
                    mode: mode.clone(),
                    graph: graph.clone(),
                    variables,
                },
            );
            if let Some(root) = this.stack.first_mut() {
                root.open_captures = if begins { root.open_captures + 1 } else { root.open_captures.saturating_sub(1) };
                this.is_capturing = root.open_captures > 0;
            }
            graph
        };
        if entry.phase == CapturePhase::Around {
            note(self, CapturePhase::Begin);
            let closures = call.args.iter().filter(|arg| matches!(arg.value.kind(), Kind::Closure(_) | Kind::Item(_)));
            closures.for_each(|closure| drop(self.apply(&closure.value, &[])));
            return note(self, CapturePhase::End);
        }
        let graph = note(self, entry.phase);
        self.deliver(graph, entry.out, call)
    }

    /// A graph outlives the moment of its capture, so what the running functions will change is no constant to it.
    fn unsettle_variables(&mut self, begin: Span) -> Vec<Variable> {
        let sites = self.stack.iter().skip(1).map(|activation| activation.call_span).chain([begin]);
        let running: Vec<_> = self.stack.iter().map(|activation| activation.frame).zip(sites).collect();
        let mut variables = Vec::new();
        for (frame, site) in running {
            let (function, body, base) = (self.frames[frame].item, self.frames[frame].body, self.frames[frame].base);
            let mut assignments = vec![Vec::new(); body.locals.len()];
            body.value.walk(&mut |expr| {
                if let ExprKind::Assign { target, .. } = &expr.kind
                    && let ExprKind::Local(local) = target.kind
                    && expr.span.file == site.file
                    && expr.span.start >= site.end
                {
                    assignments[local.0 as usize].push(expr.span);
                }
            });
            for ((slot, local), assignments) in (base..).zip(&body.locals).zip(assignments) {
                let Some(held) = self.state.slots[slot].value.clone().filter(|_| local.mutable) else { continue };
                let held = self.state.current(held);
                held.walk(&mut |part| {
                    matches!(part.kind(), Kind::Record { definition: Some(_), .. }) && self.disturbed.insert(part.key())
                });
                let is_constant = is_flag(&held) || matches!(held.kind(), Kind::Float);
                if !assignments.is_empty() && (is_constant || held.ty.is_number()) {
                    let value = if is_constant { self.unsettle(slot, frame, &held) } else { held };
                    variables.push(Variable { name: local.name.clone(), function, value, assignments });
                }
            }
        }
        variables
    }

    /// Hides the constant in `slot`, and in the parameters that it has been passed to.
    fn unsettle(&mut self, slot: usize, frame: usize, constant: &Value) -> Value {
        let hidden = self.made_from(How::Varying, vec![constant.clone()], constant.ty.clone(), constant.span);
        let hidden = self.linked(hidden, constant);
        let callees = self.frames.get(frame + 1).map_or(self.state.slots.len(), |next| next.base);
        for slot in std::iter::once(slot).chain(callees..self.state.slots.len()) {
            if let Some(copy) = self.state.slots[slot].value.as_ref().filter(|copy| copy.key() == constant.key()) {
                self.state.assign(slot, hidden.clone().typed(copy.ty.clone()).lent(copy.borrowed));
            }
        }
        hidden
    }
}
