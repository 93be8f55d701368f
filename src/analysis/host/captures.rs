//! The calls that begin and end a graph capture.

use super::gpu::value_of;
use super::prelude::*;
use super::summary::Variable;
use crate::model::api::*;
use std::rc::Rc;
use std::sync::Arc;

/// A variable that its function assigns.
pub struct Assigned {
    local: LocalId,
    assignments: Vec<Span>,
    uses: Arc<[Span]>,
}

impl<'a> Evaluator<'a> {
    pub(super) fn capture(&mut self, entry: &CaptureApi, call: &Invocation) -> Value {
        let made = match entry.phase {
            CapturePhase::Query => self.made_from(call.how(None), Vec::new(), Ty::Unknown, call.span),
            CapturePhase::Around => {
                self.note_capture(CapturePhase::Begin, entry, call);
                let closures =
                    call.args.iter().filter(|arg| matches!(arg.value.kind(), Kind::Closure(_) | Kind::Item(_)));
                closures.for_each(|closure| drop(self.apply(&closure.value, &[])));
                return self.note_capture(CapturePhase::End, entry, call);
            }
            phase => self.note_capture(phase, entry, call),
        };
        self.deliver(made, entry.out, call)
    }

    fn note_capture(&mut self, phase: CapturePhase, entry: &CaptureApi, call: &Invocation) -> Value {
        let ty = if phase == CapturePhase::End && entry.out.is_none() {
            Ty::library("CudaGraph", Vec::new())
        } else {
            Ty::Unknown
        };
        // Graphs are told apart by where they are made, so one from a shared wrapper is made at the wrapper's call.
        let made_at = self.stack.get(1).map_or(call.span, |outermost| outermost.call_span);
        let graph = self.made_from(call.how(None), Vec::new(), ty, made_at).at(call.span);
        let variables = if phase == CapturePhase::Begin { self.unsettle_variables(call.span) } else { Vec::new() };
        let (stream, mode) = (value_of(call, entry.stream), value_of(call, entry.mode));
        self.emit(
            call.span,
            EventKind::Capture {
                phase,
                stream: stream.map(Box::new),
                mode: mode.map(Box::new),
                graph: graph.clone(),
                variables,
            },
        );
        graph
    }

    /// A graph outlives the moment of its capture, so what the running functions will change is no constant to it.
    pub(super) fn unsettle_variables(&mut self, begin: Span) -> Vec<Variable> {
        let sites = self.stack.iter().skip(1).map(|activation| activation.call_span).chain([begin]);
        let running: Vec<_> = self.stack.iter().map(|activation| activation.frame).zip(sites).collect();
        let mut variables = Vec::new();
        for (frame, site) in running {
            let (function, body, base) = (self.frames[frame].item, self.frames[frame].body, self.frames[frame].base);
            for Assigned { local, assignments, uses } in
                self.frames[frame].assigned.get_or_init(|| assigned_in(body)).clone().iter()
            {
                let slot = base + local.0 as usize;
                let Some(held) = self.state.slots[slot].value.clone().map(|held| self.state.current(held)) else {
                    continue;
                };
                held.walk(&mut |part| {
                    matches!(part.kind(), Kind::Record { definition: Some(_), .. }) && self.disturbed.insert(part.key())
                });
                let assignments: Vec<_> =
                    assignments.iter().copied().filter(|it| it.file == site.file && it.start >= site.end).collect();
                let is_constant =
                    matches!(held.kind(), Kind::Absent | Kind::Float) || held.ty != Ty::Text && held.label().is_some();
                if !assignments.is_empty() && (is_constant || held.ty.is_number()) {
                    let value = if is_constant { self.unsettle(slot, frame, &held) } else { held };
                    variables.push(Variable { function, value, assignments, uses: uses.clone() });
                }
            }
        }
        variables
    }

    /// Hides the constant in `slot`, and in the parameters that it has been passed to.
    fn unsettle(&mut self, slot: usize, frame: usize, constant: &Value) -> Value {
        let hidden = self.made_from(How::Varying, vec![constant.clone()], constant.ty, constant.span);
        let hidden = self.linked(hidden, constant);
        let callees = self.frames.get(frame + 1).map_or(self.state.slots.len(), |next| next.base);
        for slot in std::iter::once(slot).chain(callees..self.state.slots.len()) {
            if let Some(copy) = self.state.slots[slot].value.as_ref().filter(|copy| copy.key() == constant.key()) {
                self.state.assign(slot, hidden.clone().typed(copy.ty).lent(copy.borrowed));
            }
        }
        hidden
    }
}

fn assigned_in(body: &Body) -> Rc<[Assigned]> {
    let mut places = vec![(Vec::new(), Vec::new()); body.locals.len()];
    body.value.walk(&mut |expr| match &expr.kind {
        ExprKind::Assign { target, .. } if let ExprKind::Local(local) = target.kind => {
            places[local.0 as usize].0.push(expr.span)
        }
        ExprKind::Local(local) => places[local.0 as usize].1.push(expr.span),
        _ => {}
    });
    let mutable = (0..).map(LocalId).zip(places).filter(|(local, _)| body.local(*local).mutable);
    mutable.map(|(local, (assignments, uses))| Assigned { local, assignments, uses: uses.into() }).collect()
}
