//! The stream that a library's handle, such as that of cuBLAS, does its work on.

use super::schedule::Schedule;
use super::{Order, outside_call};
use crate::analysis::facts::passes::contains;
use crate::analysis::facts::prelude::*;
use crate::analysis::resolve::api::order::ORDER;
use crate::analysis::resolve::api::unversioned;

impl Schedule<'_> {
    /// The stream that a library's handle has been given on every way to the step. A new one has the default stream.
    pub(super) fn stream_set_for(&self, handle: &Value, step: usize) -> Option<Stream> {
        let may_set = |earlier: &usize| {
            self.event(*earlier).call().is_some_and(|call| {
                call.args.iter().any(|arg| handle.holders().any(|holder| holder.key() == arg.buffer().key()))
                    && call
                        .library_name()
                        .map(unversioned)
                        .is_none_or(|name| ORDER.stream_setters.has(name) || ORDER.handle_makers.has(name))
            })
        };
        let Some(last) = (0..step).rev().find(may_set) else {
            return self.order.first_stream_of(handle);
        };
        let (name, operands, _) = outside_call(self.order.project, self.event(last))?;
        if ORDER.handle_makers.has(name) {
            let hands_on = |other: usize| {
                other != last
                    && self.event(other).call().is_some_and(|call| call.args.iter().any(|it| contains(it, handle)))
            };
            let is_own = matches!(handle.kind(), Kind::Opaque) && !handle.is_global() && !(0..step).any(hands_on);
            return (is_own || self.order.is_never_bound(handle)).then_some(Stream::Omitted);
        }
        let is_sure =
            self.pass.steps[last].arms().all(|arm| self.pass.steps[step].arms().any(|its| std::ptr::eq(arm, its)));
        // A guard puts the old stream back.
        let is_guard = |(_, call): (_, &Call)| {
            let is_built =
                |&class: &ItemId| call.callees().iter().any(|&it| self.order.resolver.is_constructor(it, class));
            let class = call.args.first().and_then(Value::owner).filter(is_built).or(call.result.ty.definition());
            class.is_some_and(|class| !self.order.resolver.destructors_of(class).is_empty())
        };
        let is_sure = is_sure && !self.pass.steps[last].calls().next_back().is_some_and(is_guard);
        let stream =
            operands.get(1).filter(|stream| is_sure && ORDER.stream_setters.has(name) && !stream.is_nothing())?;
        Some(Stream::given(stream.clone()))
    }
}

impl Order<'_> {
    /// The stream that the handle is made with, in a project that never gives one another.
    fn first_stream_of(&self, handle: &Value) -> Option<Stream> {
        if self.may_set_streams() {
            return None;
        }
        let Kind::Field { base, name, .. } = handle.kind() else {
            return made_with(handle)
                .cloned()
                .map(Stream::given)
                .or(self.is_never_bound(handle).then_some(Stream::Omitted));
        };
        let (built, writes) = (self.origin.constructions(base.owner()?), self.origin.writes(base.owner()?, name));
        let beside = |record: &Value| as_part_of(made_with(record.part(name)?)?, record, base);
        match built.first().and_then(beside) {
            Some(first) if writes.is_empty() && built.iter().all(|it| beside(it).is_some_and(|its| its.is(&first))) => {
                Some(Stream::given(first))
            }
            _ => self.is_never_bound(handle).then_some(Stream::Omitted),
        }
    }

    /// The functions that may work through a handle which is made with a stream, and so name no stream themselves.
    pub(super) fn handle_users(&self) -> Vec<ItemId> {
        let is_on_handle = |on: &[String]| on.iter().any(|ty| ORDER.stream_handle_types.has(ty.as_str()));
        self.resolver.functions_calling(|api| matches!(api, Api::Operation(entry) if is_on_handle(entry.selector().on)))
    }

    fn may_set_streams(&self) -> bool {
        ORDER.stream_setters.iter().any(|name| self.is_called(name))
    }

    fn is_called(&self, name: &str) -> bool {
        let mentions = [Mention::call(name), Mention::method(name), Mention::call(&format!("{name}_v2"))];
        mentions.into_iter().any(|mention| self.resolver.index.mentioning(mention).next().is_some())
    }

    /// Whether the handle is in a C++ field or global that nothing assigns, in a project that makes handles and gives
    /// none a stream.
    fn is_never_bound(&self, handle: &Value) -> bool {
        handle.place().is_some_and(|(owner, field)| {
            self.project.language(owner.unit) == Language::Cuda
                && !self.may_set_streams()
                && self.project.unread_sources_with(&Vec::from_iter(ORDER.stream_setters.iter())).is_empty()
                && ORDER.handle_makers.iter().any(|name| self.is_called(name))
                && self.origin.writes(owner, &field).is_empty()
                && self.origin.constructions(owner).iter().all(|record| record.part(&field).is_none_or(is_null))
        })
    }
}

/// The stream of `CudaBlas::new(stream)`, or of a communicator that is made with one.
fn made_with(handle: &Value) -> Option<&Value> {
    let Kind::Derived { how: How::Call { callee: None, .. }, operands } = handle.kind() else { return None };
    operands.first().filter(|stream| stream.ty.is_stream() && ORDER.stream_handle_types.has(handle.ty.name()))
}

/// The term by which an `object` that is built as this `record` gets at the value.
fn as_part_of(value: &Value, record: &Value, object: &Value) -> Option<Value> {
    let Kind::Record { fields, .. } = record.kind() else { return None };
    let (holder, name) = match (fields.iter().find(|(_, field)| field.key() == value.key()), value.kind()) {
        (Some((name, _)), _) => (object.clone(), name),
        (None, Kind::Field { base, name, .. }) => (with_stack(|| as_part_of(base, record, object))?, name),
        _ => return None,
    };
    Some(Value::field(&holder, None, name, value.ty, object.span))
}
