//! Argument lists that are built one push at a time: cudarc's builder, and APIs with methods such as `push_i32`.

use super::gpu::value_of;
use super::prelude::*;
use crate::model::api::{BuilderApi, PushApi};

fn type_named(name: &str) -> Option<Ty> {
    match name {
        "ptr" | "pointer" | "mut_ptr" | "ptr_mut" | "device_ptr" | "devptr" | "dptr" | "null" => {
            Some(Ty::Unknown.pointer())
        }
        _ => Scalar::from_rust_name(name).map(Ty::Scalar),
    }
}

impl<'a> Evaluator<'a> {
    pub(super) fn builder(&mut self, entry: &BuilderApi, call: &Invocation) -> Value {
        let function = value_of(call, Some(entry.function)).unwrap_or_else(|| self.opaque(Ty::Unknown, call.span));
        let kind = Kind::Builder { function, stream: value_of(call, entry.stream) };
        let builder = self.fresh(kind, Ty::library("LaunchArgs", Vec::new()), call.span);
        self.open_list(&builder);
        builder
    }

    pub(super) fn api_push(&mut self, entry: &PushApi, call: &Invocation, targets: &[ItemId]) -> Value {
        let mut operands = call.operands();
        let Some(list) = operands.next().map(|list| list.value.clone()) else { return self.void(call.span) };
        let Some(arg) = operands.next() else { return list };
        let takes_it = |&&id: &&ItemId| {
            let declared = self.resolver.parameter(id, 1).map(|param| self.resolver.parameter_type(id, param));
            self.resolver.extends_builder(id)
                && declared.is_some_and(|ty| ty.definition().is_some() && ty.definition() == arg.value.ty.definition())
        };
        match targets.iter().find(takes_it) {
            Some(&own) if !self.is_running(own) => _ = self.push_through(&[own], call, &list, arg),
            _ => self.push_argument(&list, arg, entry.pushes.as_deref().and_then(type_named)),
        }
        list
    }

    pub(super) fn push_argument(&mut self, list: &Value, arg: &Argument, ty: Option<Ty>) {
        let value = match ty {
            // A buffer says more than "a pointer" does.
            Some(Ty::Pointer(_)) if self.is_gpu_object(&arg.value) || matches!(arg.value.ty, Ty::Pointer(_)) => {
                arg.value.clone()
            }
            Some(ty) => {
                self.infer(&arg.value, &ty);
                arg.value.clone().typed(ty)
            }
            None => self.as_filled(arg.value.clone()),
        };
        let is_typed = !matches!(list.kind(), Kind::Builder { .. }) && !list.ty.is_builder();
        for (guard, list) in list.alternatives() {
            let entry = Entry::One(value.clone(), arg.span);
            let entry = if guard.is_empty() { entry } else { Entry::Fork(vec![(guard, vec![entry])]) };
            self.append(list.key(), [entry]).is_typed |= is_typed;
        }
    }

    /// A call of `push_<type>` or `arg_<type>`, or of another method that adds to a list which has those.
    pub(super) fn typed_push(&mut self, call: &Invocation, receiver: &Value, targets: &[ItemId]) -> Option<Value> {
        let is_push = call.name.starts_with("push") || call.name.starts_with("arg");
        let is_reset = matches!(call.name.as_str(), "clear" | "reset") && call.args.is_empty();
        if !is_push && !is_reset || self.is_script || holds_builder(receiver) {
            return None;
        }
        let named = NAMES.push_prefixes.iter().find_map(|prefix| type_named(call.name.strip_prefix(prefix)?));
        if named.is_none() && !self.has_typed_pushes(receiver) && !self.resolver.is_argument_type(&receiver.ty)
            || receiver.ty.is_builder()
        {
            return None;
        }
        if is_reset {
            let empty = self.opaque(receiver.ty, call.span);
            self.state.store(receiver.key(), receiver.clone(), empty.clone());
            return Some(empty);
        }
        let declared = targets.first().and_then(|&id| {
            let param = self.project.signature(id)?.params.last()?;
            let bindings = self.bindings(id, call);
            Some(self.resolver.resolve_type(&param.ty, TypeScope::new(id, &bindings)))
        });
        let is_single = |arg: &Argument| {
            arg.value.ty.is_number()
                || matches!(arg.value.ty, Ty::Pointer(_))
                || matches!(call.name.as_str(), "push" | "arg")
                || self.is_gpu_object(&arg.value) && !call.name.contains("slice")
        };
        match &call.args[..] {
            [] if named.is_some() && call.name.ends_with("null") => {
                let null = self.fresh(Kind::Null, Ty::Unknown.pointer(), call.span);
                self.push_argument(receiver, &Argument::of(null), None);
            }
            [arg] if named.is_some() || is_single(arg) => {
                self.push_argument(receiver, arg, named.or(declared.filter(|ty| matches!(ty, Ty::Scalar(_)))))
            }
            // It is made of simpler pushes, or else unknown.
            _ => {
                let before = self.state.pushed(receiver.key()).map(|pushed| pushed.entries.len());
                self.call_project(targets, call);
                if self.state.pushed(receiver.key()).map(|pushed| pushed.entries.len()) == before {
                    let more = self.opaque(Ty::Unknown, call.span);
                    self.append(receiver.key(), [Entry::Many(more)]).is_typed = true;
                }
            }
        }
        Some(receiver.clone())
    }

    /// Calls a method of the project's, whose receiver may wrap a builder.
    pub(super) fn call_on_wrapper(&mut self, targets: &[ItemId], call: &Invocation, receiver: &Value) -> Value {
        match (wrapped_builder(receiver), &call.args[..]) {
            (Some(builder), [arg]) => self.push_through(targets, call, builder, arg),
            _ => self.call_project(targets, call),
        }
    }

    /// If the call turns `arg` into one push to `builder`, the push is the caller's, whatever storage it went through.
    fn push_through(&mut self, targets: &[ItemId], call: &Invocation, builder: &Value, arg: &Argument) -> Value {
        let before = self.state.pushed(builder.key()).map_or(0, |pushed| pushed.entries.len());
        let result = self.call_project(targets, call);
        let mut types = Vec::new();
        if let Some([added]) = self.state.pushed(builder.key()).and_then(|pushed| pushed.entries.get(before..))
            && added.is_one()
        {
            added.each_value(&mut |value| types.push(value.ty));
        }
        let is_buffer = |ty: &Ty| ty.name().is_some_and(|name| self.resolver.apis.is_buffer_type(name));
        let ty = match types.first() {
            Some(first) if types.iter().all(|ty| ty == first) => *first,
            // Which variant of an enum of buffers it is goes with which kernel is launched, out of sight.
            Some(_) if types.iter().all(is_buffer) => Ty::Unknown.pointer(),
            _ => return result,
        };
        let entries = &mut self.append(builder.key(), []).entries;
        entries.truncate(before);
        entries.push(Entry::One(arg.value.clone().typed(ty), arg.span));
        result
    }

    pub(super) fn has_typed_pushes(&self, value: &Value) -> bool {
        self.state.pushed(value.key()).is_some_and(|pushed| pushed.is_typed)
    }

    pub(super) fn forget_pushes(&mut self, value: &Value) {
        if self.has_typed_pushes(value) || value.ty.is_builder() && !matches!(value.kind(), Kind::Builder { .. }) {
            let more = self.opaque(Ty::Unknown, value.span);
            self.append(value.key(), [Entry::Many(more)]);
        }
    }

    /// A list that is given to a closure of the caller's gets its arguments from there.
    pub(super) fn note_hand_over_to_caller(&mut self, call: &Invocation) {
        if let Some(callee) = call.receiver.as_ref().filter(|callee| {
            matches!(callee.value.kind(), Kind::Param { .. })
                && (call.name.is_empty() || matches!(callee.value.ty, Ty::Generic(_)))
        }) {
            for arg in &call.args {
                if self.is_argument_list(&arg.value) {
                    self.append(arg.value.key(), [Entry::Many(callee.value.clone())]);
                }
            }
        }
    }

    pub(super) fn is_argument_list(&self, value: &Value) -> bool {
        let is_address =
            |entry: &Entry| matches!(entry, Entry::One(value, _) if matches!(value.kind(), Kind::Address(_)));
        match value.buffer().kind() {
            Kind::List(list) => list
                .entries
                .first()
                .or(self.state.pushed(value.buffer().key()).and_then(|pushed| pushed.entries.first()))
                .is_some_and(is_address),
            _ => holds_builder(value) || self.has_typed_pushes(value) || self.resolver.is_argument_type(&value.ty),
        }
    }
}

/// A builder, or the project's wrapper of one.
fn holds_builder(value: &Value) -> bool {
    matches!(value.kind(), Kind::Builder { .. }) || wrapped_builder(value).is_some()
}

fn wrapped_builder(value: &Value) -> Option<&Value> {
    let Kind::Record { fields, .. } = value.kind() else { return None };
    fields.iter().map(|(_, field)| field).find(|field| matches!(field.kind(), Kind::Builder { .. }))
}
