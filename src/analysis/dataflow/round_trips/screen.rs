//! A first look, at a function's own trace, for what becomes of the data that it reads from the device.

use crate::analysis::Analysis;
use crate::analysis::api::Api;
use crate::analysis::dataflow::has;
use crate::analysis::dataflow::region::holders;
use crate::analysis::dataflow::roots::{Callees, callee_of};
use crate::analysis::trace::{Event, EventKind};
use crate::analysis::types::TypeScope;
use crate::analysis::value::{Kind, Ty, Value};
use crate::model::api::{Direction, Operation, Space};
use crate::model::*;
use rustc_hash::FxHashSet;

pub enum Prospect {
    /// It may reach the device or a field.
    GoesOn,
    /// Only a caller can do anything more with it.
    Leaks,
    Ends,
}

impl Analysis<'_> {
    /// The functions that may start work on the device or write to it.
    pub(super) fn senders(&self, users_of_mapped_memory: &[ItemId]) -> Callees {
        const FARTHEST: u8 = 4;
        let mut own = self.functions_calling(|api| match api {
            Api::Copy(entry) => is_upload(entry.direction),
            Api::Operation(entry) => is_work(entry.kind),
            _ => false,
        });
        own.extend(self.launching_functions());
        own.extend(users_of_mapped_memory);
        let mut senders = Callees::default();
        senders.add(self, &self.with_possible_callers(own, FARTHEST));
        senders
    }

    /// `readers` are the functions that are known to hand device data to their callers.
    pub(super) fn prospect(&self, function: ItemId, readers: &Callees, senders: &Callees) -> Prospect {
        let (trace, is_test) = (self.own_trace(function), self.is_test(function));
        let all = trace.all_events();
        let received: Vec<_> = all.iter().flat_map(|event| self.received(event, readers)).collect();
        let keys: FxHashSet<_> = received.iter().map(|value| value.key()).collect();
        let is_data = |value: &Value| value.involves(|part| keys.contains(&part.key()));
        let reads = |event: &Event| !self.received(event, readers).is_empty();
        let sends = |event: &Event| match &event.kind {
            EventKind::Launch(_) => true,
            EventKind::Copy(copy) => is_upload(copy.direction),
            EventKind::Operation { kind, .. } => is_work(*kind),
            EventKind::Store { place, .. } => !is_test && matches!(place.kind(), Kind::Field { .. } | Kind::Item(_)),
            // A method may keep what it is given.
            EventKind::Call(call) => {
                let is_method = callee_of(event).is_some_and(|callee| self.project.item(callee).owner.is_some());
                senders.is_called_by(event)
                    || !is_test && is_method && call.args.iter().skip(1).any(|arg| arg.ty.is_float() && is_data(arg))
            }
            _ => false,
        };
        let is_loop_of_both = |event: &&Event| match &event.kind {
            EventKind::Loop(repeat) => has(&repeat.events, &reads) && has(&repeat.events, &sends),
            _ => false,
        };
        let is_shared =
            |holder: &Value| matches!(holder.kind(), Kind::Param { .. } | Kind::Item(_) | Kind::Field { .. });
        if all.iter().skip_while(|event| !reads(event)).skip(1).any(|event| sends(event))
            || all.iter().any(is_loop_of_both)
        {
            Prospect::GoesOn
        } else if is_data(&trace.result) || received.iter().any(|value| holders(value).any(is_shared)) {
            Prospect::Leaks
        } else {
            Prospect::Ends
        }
    }

    /// Whether `function` returns numbers, perhaps in a list or a struct, or can write some through a parameter.
    pub(super) fn gives_plain_data(&self, function: ItemId) -> bool {
        let Some(signature) = self.project.item(function).function().map(|its| its.signature.get()) else {
            return false;
        };
        let resolve = |ty| self.resolve_type(ty, TypeScope::new(function, &[]));
        let is_plain = |ty: &Ty| match ty {
            Ty::Sequence(element, _) | Ty::Pointer(element) => element.is_number(),
            Ty::Tuple(parts) => parts.iter().any(Ty::is_number),
            _ => ty.is_number(),
        };
        let result = resolve(&signature.result);
        let is_plain_record = |id| {
            matches!(&self.project.item(id).kind, ItemKind::Record(record)
                if record.get().fields.iter().all(|field| is_plain(&self.field_type(&result, None, &field.name))))
        };
        is_plain(&result)
            || result.definition().is_some_and(is_plain_record)
            || signature.params.iter().any(|param| is_writable(&param.ty) && is_plain(&resolve(&param.ty)))
    }

    /// What may hold device data after the event.
    fn received<'e>(&self, event: &'e Event, readers: &Callees) -> Vec<&'e Value> {
        match &event.kind {
            EventKind::Copy(copy) if matches!(copy.direction, None | Some(Direction::DeviceToHost)) => {
                copy.to.iter().map(Value::buffer).collect()
            }
            EventKind::Alloc { memory, space: Space::Managed | Space::Mapped, .. } => vec![memory],
            EventKind::Call(call) if readers.is_called_by(event) => {
                let function = callee_of(event).and_then(|callee| self.project.item(callee).function());
                let params = function.map_or(&[][..], |function| &function.signature.get().params);
                let filled =
                    params.iter().rev().zip(call.args.iter().rev()).filter(|(param, _)| is_writable(&param.ty));
                filled.map(|(_, arg)| arg.buffer()).chain([&call.result]).collect()
            }
            _ => Vec::new(),
        }
    }
}

fn is_upload(direction: Option<Direction>) -> bool {
    !matches!(direction, Some(Direction::DeviceToHost | Direction::DeviceToDevice))
}

fn is_work(kind: Operation) -> bool {
    matches!(kind, Operation::Work | Operation::Replay | Operation::Fill)
}

fn is_writable(ty: &Type) -> bool {
    matches!(ty, Type::Reference { constant: false, .. } | Type::Pointer { constant: false, .. })
}
