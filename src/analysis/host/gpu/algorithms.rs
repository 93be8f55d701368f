//! The algorithms of thrust and cub, whose stream is in a policy or is an optional last argument.

use super::super::prelude::*;
use super::super::summary::Stream;
use super::{constant_name, value_of};
use crate::model::api::{Operation, OperationApi};

impl Evaluator<'_> {
    pub(super) fn algorithm(&mut self, entry: &OperationApi, call: &Invocation) -> Value {
        let result = self.unknown_result(call, None, Ty::Unknown);
        if value_of(call, entry.scratch).is_some_and(|scratch| matches!(scratch.kind(), Kind::Null | Kind::Int(0))) {
            return result;
        }
        let policy = value_of(call, entry.policy);
        let stream = policy.as_ref().map_or_else(|| last_stream(call), stream_in);
        // Operands have the same positions whether or not the call starts with a policy.
        let is_implied = policy.as_ref().is_some_and(|first| self.is_device_range(first));
        let implied = is_implied.then(|| self.opaque(Ty::Unknown, call.span));
        let waits = policy
            .is_some_and(|policy| !policy.involves(|part| NAMES.unsynchronised_policies.has(constant_name(part))));
        let awaited = if let Stream::Given(stream) = &stream { Some(stream.clone()) } else { None };
        let operation = |kind, target, operands, stream| EventKind::Operation {
            call: call.name.clone(),
            kind,
            target,
            operands,
            stream,
            result: result.clone().into(),
        };
        self.emit(call.span, operation(entry.kind, None, implied.into_iter().chain(call.values()).collect(), stream));
        if waits {
            self.emit(call.span, operation(Operation::Synchronize, awaited, Vec::new(), Stream::None));
        }
        result
    }

    /// With no policy, thrust runs where its iterators point.
    pub(super) fn runs_on_device(&self, entry: &OperationApi, call: &Invocation) -> bool {
        value_of(call, entry.policy).is_some_and(|first| {
            first.involves(|part| NAMES.device_policies.has(constant_name(part)))
                || call.args.iter().any(|arg| self.is_device_range(&arg.value))
        })
    }
}

/// The stream of `par.on(stream)`. A policy that is made elsewhere may hold any.
fn stream_in(policy: &Value) -> Stream {
    match policy.kind() {
        Kind::Derived { how: How::Call { name, .. }, operands }
            if name == "on"
                && let [_, stream] = &operands[..] =>
        {
            Stream::given(stream.clone())
        }
        Kind::Constant(_) => Stream::Omitted,
        _ if policy.ty.name().is_some_and(|name| NAMES.device_iterators.has(name)) => Stream::Omitted,
        _ if NAMES.range_starts.has(policy.call_name()) || NAMES.device_iterators.has(policy.call_name()) => {
            Stream::Omitted
        }
        _ => Stream::None,
    }
}

/// A count ends the arguments that cannot be left out.
fn last_stream(call: &Invocation) -> Stream {
    let ends_in_count = call.args.last().is_some_and(|last| last.value.ty.is_number() && last.value.ty != Ty::BOOL);
    match Stream::among(&call.values()) {
        Stream::None if ends_in_count => Stream::Omitted,
        given => given,
    }
}
