//! The waits that no call shows: the driver waits for the device before it takes back a dropped buffer or module,
//! a device of cudarc 0.13 waits for a stream of its own that is dropped, and a project's ticket waits in its drop.

use super::Order;
use super::owners::Owner;
use super::schedule::{Schedule, Way};
use crate::analysis::facts::prelude::*;
use crate::analysis::resolve::api::order::ORDER;
use crate::analysis::resolve::is_bare;

impl Order<'_> {
    /// Where the function of the event drops what the event makes, if that is a wait.
    pub(super) fn waiting_drops(&self, event: &Event) -> Vec<Span> {
        let memory = event.allocated().filter(|memory| ORDER.waiting_owners.has(memory.ty.name()));
        let made = memory.or_else(|| match &event.kind {
            EventKind::Operation { result, .. } if is_fork(event) => Some(&**result),
            EventKind::Call(call) if self.holds_module(&call.result.ty) || self.holds_fork(&call.result) => {
                call.callees().iter().any(|&callee| self.resolver.gives_value(callee)).then_some(&call.result)
            }
            _ => None,
        });
        made.map(|made| self.drops_of(event, made.ty)).unwrap_or_default()
    }

    /// Where the function of the event drops the `ty` that it gives, or the list of streams that this is put in.
    fn drops_of(&self, event: &Event, ty: Ty) -> Vec<Span> {
        let Some(body) = self.project.body(event.home) else { return Vec::new() };
        let owner = Owner { order: self, function: event.home, body, ty };
        let mut deaths = owner.deaths(event.span, None);
        if deaths.is_empty() && ty.is_stream() {
            deaths = Owner { ty: ty.sequence(), ..owner }.deaths_of_list(event.span).unwrap_or_default();
        }
        let gives_it = || self.resolver.result_type(event.home, &[]) == ty;
        // A fork that is moved on may be dropped by anything that follows.
        if deaths.is_empty() && !self.holds_module(&ty) && !ORDER.waiting_owners.has(ty.name()) && !gives_it() {
            let later = |other: &&Event| other.span.start > event.span.end;
            return self.host.summary(event.home).own_events().filter(later).map(|other| other.span).collect();
        }
        deaths.into_iter().map(|death| death.at).collect()
    }

    fn holds_fork(&self, object: &Value) -> bool {
        let Some(owner) = object.ty.definition().filter(|_| self.streams().has_forks()) else { return false };
        let types = self.resolver.field_types(owner);
        self.resolver.fields_of(owner).iter().zip(&*types).any(|(field, ty)| ty.is_stream() && is_bare(&field.ty, ty))
    }

    fn holds_module(&self, ty: &Ty) -> bool {
        ty.definition().is_some_and(|id| {
            self.resolver.fields_of(id).iter().any(|field| {
                matches!(&field.ty, Type::Named(path) if ORDER.waiting_modules.has(path.name()))
                    && self.own_type(&self.resolver.field_type(ty, None, &field.name)).is_none()
            })
        })
    }
}

impl Schedule<'_> {
    /// Whether there is such a drop on the `way` from step `first` to step `second`.
    pub fn drops_between(&self, first: usize, second: usize, way: Way) -> bool {
        if matches!(way, Way::Round(repeat) if self.makes_ticket(repeat, first)) {
            return true;
        }
        (0..self.pass.steps.len()).any(|made| {
            let is_between = |last: usize| match way {
                Way::Onward => (first..second).contains(&last) && self.can_follow(made, second),
                Way::Round(repeat) => self.pass.steps[made].is_in(repeat) && (first <= last || last < second),
            };
            let (event, calls) = (self.event(made), Vec::from_iter(self.pass.steps[made].calls()));
            // A helper may hand a fork to its caller.
            let gives_it = |(depth, &(event, call)): (usize, &(&Event, &Call))| {
                let is_stream = call.result.ty.is_stream() || call.result.ty.element().is_stream();
                (
                    depth,
                    event.home,
                    if is_stream || self.order.holds_fork(&call.result) {
                        self.order.drops_of(event, call.result.ty)
                    } else {
                        Vec::new()
                    },
                )
            };
            let further = calls.iter().enumerate().filter(|_| is_fork(event)).map(gives_it);
            further.chain([(calls.len(), event.home, self.order.waiting_drops(event))]).any(|(depth, home, drops)| {
                let call = calls[..depth].last().map(|&(_, call)| call);
                drops.into_iter().map(|at| self.last_before(made, (home, call), at)).any(is_between)
            })
        })
    }

    /// Whether a loop around `step` makes an object whose drop waits. Any later round may drop it.
    fn makes_ticket(&self, repeat: &Loop, step: usize) -> bool {
        let waits_when_dropped = |made: &Value| {
            let class = made.ty.definition().or(made.ty.element().definition());
            class.is_some_and(|class| {
                self.order.resolver.destructors_of(class).iter().any(|&it| self.order.may_wait(it))
            })
        };
        let whole = self.pass.steps[step].event_of(repeat);
        let is_made_here = |record: &&Value| whole.is_some_and(|event| event.span.contains(record.made_at()));
        self.pass.summary.constructed.iter().filter(is_made_here).any(waits_when_dropped)
            || has(&repeat.events, &mut |event| {
                // A constructor is given its object.
                let mut values =
                    event.call().into_iter().flat_map(|call| call.args.first().into_iter().chain([&call.result]));
                values.any(|value| value.made_at() == event.span && waits_when_dropped(value))
            })
    }

    /// The last step from `made` on before the run of `home` in this `call` gets past `place`.
    fn last_before(&self, made: usize, (home, call): (ItemId, Option<&Call>), place: Span) -> usize {
        let steps = &self.pass.steps;
        let is_before = |step: &usize| {
            let around = steps[*step].calls().map(|(event, _)| event);
            let own = around.chain([self.event(*step)]).rfind(|event| event.home == home);
            call.is_none_or(|call| steps[*step].is_in_call(call))
                && own.is_some_and(|event| event.span.file != place.file || event.span.start < place.end)
        };
        (made..steps.len()).take_while(is_before).last().unwrap_or(made)
    }
}

/// Whether the event makes a stream that its device waits for once it is dropped.
fn is_fork(event: &Event) -> bool {
    matches!(&event.kind, EventKind::Operation { kind: Operation::NewStream, call, .. }
        if ORDER.streams.iter().any(|entry| entry.beside_device && entry.call.has(call.as_str())))
}
