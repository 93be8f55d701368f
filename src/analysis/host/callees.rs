//! Calls of the project's functions. Most become a reference to the callee's summary; a few are inlined.

use super::arenas::advances_cursor;
use super::prelude::*;
use super::summary::{self, Call, Site, Stream, Summary, Target};
use crate::analysis::resolve::Bindings;
use crate::analysis::term::{Renaming, Substitution};
use std::borrow::Cow;
use std::sync::Arc;

/// What the caller's own events need of a call's result. The rest is looked into when someone asks.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    Nothing,
    /// Only if it turns out to be a constant.
    Constant,
    /// A name or a handle, which may depend on the type arguments.
    Name,
    Term,
}

impl<'a> Evaluator<'a> {
    pub(super) fn call_project(&mut self, targets: &[ItemId], call: &Invocation) -> Value {
        let targets = &self.overloads_for(targets, call)[..];
        let first = match targets {
            [] => return self.unknown_result(call, None, Ty::Unknown),
            [only] => return self.call_function(*only, call),
            [first, ..] => *first,
        };
        let type_of = |id: ItemId| self.resolver.result_type(id, &self.bindings(id, call));
        let ty =
            Some(type_of(first)).filter(|ty| targets[1..].iter().all(|&id| type_of(id) == *ty)).unwrap_or_default();
        let gives_kernel = || self.resolver.is_bare_address(&ty) && call.operands().all(|arg| arg.value.ty.is_number());
        if let Some(owner) = call.owner.as_ref().filter(|_| ty == Ty::Text || gives_kernel()) {
            let each = targets
                .iter()
                .map(|&id| (self.implementation_guard(owner, id, call.span), self.call_function(id, call)))
                .collect();
            self.leaving = None;
            return self.choice(each, call.span);
        }
        // The namesakes of the one that uses the GPU are stand-ins for builds without CUDA.
        let mut on_gpu = targets.iter().filter(|&&id| self.resolver.may_reach(id, Reach::Gpu));
        if !matches!(call.owner, Some(Ty::Generic(_)))
            && let (Some(&only), None) = (on_gpu.next(), on_gpu.next())
        {
            return self.call_function(only, call);
        }
        let call = &mut self.with_receiver(first, call);
        let owner = call.owner.filter(|owner| matches!(owner, Ty::Generic(_))).map(|owner| ("Self".into(), owner));
        let (site, args) = (self.site(targets, call, Vec::from_iter(owner)), self.operands_now(call));
        let result = self.unknown_result(call, None, ty);
        self.note_project_call(
            call,
            Call { site: Some(site), ..Call::of(call, args, Target::OneOf(targets.into()), &result) },
        )
    }

    fn call_function(&mut self, declared: ItemId, call: &Invocation) -> Value {
        let result = self.result_of_function(declared, call);
        let is_copy = self.is_c()
            && call.operands().any(|arg| result.holders().any(|holder| holder.is(&arg.value)))
            && self
                .project
                .signature(declared)
                .is_some_and(|it| self.takes_own_vector(&it.result, declared, &result.ty));
        if is_copy { self.opaque(result.ty, call.span) } else { result }
    }

    fn result_of_function(&mut self, declared: ItemId, call: &Invocation) -> Value {
        let call = &mut self.with_receiver(declared, call);
        let bindings = self.bindings(declared, call);
        self.build_operands(declared, call);
        self.add_default_operands(declared, call);
        self.convert_operands(declared, call);
        let ty = self.resolver.result_type(declared, &bindings);
        let callee = self.resolver.c_definition(declared).unwrap_or(declared);
        let is_library = self.resolver.is_gpu_library(callee.unit)
            && !self.resolver.index.crates.same_package(self.root.unit, callee.unit);
        if is_library && !call.operands().any(|arg| self.is_argument_list(&arg.value)) {
            self.infer_operands(declared, &bindings, call);
            let owner = self.project.declaration(declared).owner.iter().map(|owner| owner.name.clone());
            return self.call_unknown(call, Target::Library(owner.chain([call.name.clone()]).collect()), ty);
        }
        let is_host = self
            .project
            .declaration(declared)
            .function()
            .is_some_and(|it| it.body.is_some() && !matches!(it.role, Role::Kernel | Role::Device));
        let (mut site, args) = (self.site(&[callee], call, bindings), self.operands_now(call));
        let is_shim = || callee != declared && self.forwards(callee, call) && self.can_enter(call.span);
        if (is_host && self.must_inline(callee, call, &ty) || is_shim())
            && let Some(body) = self.project.body(callee)
        {
            let (launches, operands) = (self.counts.launches, Vec::from_iter(call.operands().cloned()));
            let (result, events) =
                self.nested(|this| this.run_body(callee, body, site.bindings.clone(), &operands, call.span));
            if self.counts.launches == launches {
                self.launch_by_convention(call);
            }
            let result = if callee == declared { result } else { result.typed(ty) };
            let result = if args.iter().any(|arg| arg.key() == result.key()) { result } else { result.at(call.span) };
            return self.note_project_call(
                call,
                Call {
                    events,
                    is_followed: true,
                    site: Some(site),
                    ..Call::of(call, args, Target::Function(callee), &result)
                },
            );
        }
        self.infer_operands(declared, &site.bindings, call);
        self.read_lent_slices(callee, call);
        // A C function may make a stream or a buffer for Rust.
        let is_maker = callee != declared && !self.resolver.may_reach(callee, Reach::Launch);
        let need = if is_host || is_maker && matches!(ty, Ty::Pointer(_)) {
            self.need(callee, call, &ty)
        } else {
            Need::Nothing
        };
        // What a blanket implementation makes of its receiver depends on that one's type.
        let is_blanket = || matches!(ty, Ty::Pointer(_)) && self.resolver.is_blanket(callee);
        if need == Need::Name || need == Need::Term && is_blanket() {
            site.specialisation = site.bindings.iter().filter(|(_, ty)| is_plain(ty)).cloned().collect();
        }
        let filled = if is_host { self.filled_operands(callee, call) } else { Vec::new() };
        let outputs = if is_host || is_maker {
            [self.output_operands(callee, call), filled.clone()].concat()
        } else {
            Vec::new()
        };
        let summary = (need != Need::Nothing || !outputs.is_empty())
            .then(|| self.host.unless_recursive(callee, &site.specialisation))
            .flatten();
        let mut result = self.unknown_result(call, Some(declared), ty);
        if let Some(summary) = summary {
            let mut terms = Substitution::new(callee, &args, &site.bindings, &summary.inferred, site.renaming);
            if !self.is_script && need != Need::Constant {
                terms.condition_depth = crate::analysis::limits::SHALLOW_CONDITION;
            }
            for (position, written) in summary.outputs.iter().filter(|(position, _)| outputs.contains(position)) {
                let declared = self.resolver.parameter(callee, *position).map(|param| &param.ty);
                if self.is_c() && matches!(declared, Some(Type::Reference { .. })) {
                    self.overwrite(&args[*position], terms.value(written), call.span);
                } else {
                    self.assign_through(&args[*position], terms.value(written), call.span);
                }
            }
            self.fill(&summary, &filled, &mut terms, call.span);
            if need == Need::Name
                && site.specialisation.is_empty()
                && is_table(&summary, call)
                && matches!(summary.result.kind(), Kind::Choice(all) if all.iter().all(|(_, name)| name.is_closed()))
            {
                result = Value::derived(call.how(Some(declared)), Vec::new(), ty, call.span);
            }
            let known = self.is_worth_restating(&summary, need, call).then(|| terms.value(&summary.result));
            if let Some(known) = known.filter(|known| need != Need::Constant || known.label().is_some()) {
                let known = if advances_cursor(&summary) { self.at_next_offset(known, call.span) } else { known };
                let known = self.conform(self.state.current(known), ty);
                result = if args.iter().any(|arg| arg.key() == known.key()) { known } else { known.at(call.span) };
            }
        }
        if self.resolver.calls_into_cuda(declared)
            && (callee == declared || !self.resolver.may_reach(callee, Reach::Gpu))
        {
            let (operands, stream) = (args.clone(), Stream::among(&args));
            self.emit(
                call.span,
                EventKind::Operation {
                    call: call.name.clone(),
                    kind: api::Operation::Work,
                    target: None,
                    operands,
                    stream,
                    result: result.clone().into(),
                },
            );
        }
        let made = Call { site: Some(site), ..Call::of(call, args, Target::Function(callee), &result) };
        let result = self.note_project_call(call, made);
        if is_host && ty == Ty::Void && self.ends_program(callee) {
            self.leaving = Some(Leave::Panic);
        }
        result
    }

    /// Whether the callee never returns. One that launches kernels meanwhile is a main loop, and no failure.
    fn ends_program(&self, callee: ItemId) -> bool {
        match self.resolver.index.language(callee) {
            Language::Rust => {
                self.project.signature(callee).is_some_and(|its| its.diverges)
                    && !self.resolver.may_reach(callee, Reach::Launch)
            }
            Language::Cuda => {
                // Evidence is no part of any reach, and so all of it would be evaluated.
                let is_named = || {
                    has_any_of(&self.project.declaration(callee).name, "abort die error exit fail fatal panic throw")
                };
                !self.resolver.may_reach(callee, Reach::Gpu)
                    && (!self.project.is_evidence(callee.unit) || is_named())
                    && self.host.unless_recursive(callee, &[]).is_some_and(|summary| summary.diverges)
            }
        }
    }

    fn note_project_call(&mut self, call: &Invocation, made: Call) -> Value {
        let result = made.result.clone();
        self.emit(call.span, EventKind::Call(made.into()));
        result
    }

    fn operands_now(&self, call: &Invocation) -> Vec<Value> {
        call.operands().map(|arg| self.as_it_stands(&arg.value)).collect()
    }

    fn site(&mut self, callees: &[ItemId], call: &mut Cow<Invocation>, bindings: Bindings) -> Box<Site> {
        let may_capture = callees.iter().any(|&callee| self.resolver.may_reach(callee, Reach::Capture));
        let variables = if may_capture { self.unsettle_variables(call.span) } else { Vec::new() };
        let args = if variables.is_empty() { &mut [][..] } else { &mut call.to_mut().args };
        for Argument { value, .. } in args.iter_mut().filter(|arg| arg.value.is_closed()) {
            if let Some(hidden) = variables.iter().find(|variable| {
                matches!(variable.value.kind(), Kind::Derived { how: How::Varying, operands } if operands[0].is(value))
            }) {
                *value = hidden.value.clone().typed(value.ty);
            }
        }
        let has_alternatives = call.operands().any(|arg| matches!(arg.value.kind(), Kind::Choice(_) | Kind::Join(_)));
        let guard = if has_alternatives { self.guard_since(0, call.span) } else { Guard::default() };
        Box::new(Site {
            renaming: Renaming::new(self.fresh_key()),
            bindings,
            specialisation: Vec::new(),
            guard,
            fallback_for: self.lookups.failed.clone(),
            variables,
        })
    }

    pub(super) fn bindings(&self, callee: ItemId, call: &Invocation) -> Bindings {
        let declared = call.operands().skip(usize::from(self.is_c() && call.receiver.is_some()));
        self.resolver.bindings(callee, &call.type_args, call.owner.as_ref(), declared.map(|arg| &arg.value.ty))
    }

    /// Gives the operands the types of their parameters, and forgets those that the callee may change.
    fn infer_operands(&mut self, callee: ItemId, bindings: &[(Name, Ty)], call: &Invocation) {
        let params = self.project.signature(callee).map_or(&[][..], |signature| &signature.params);
        for (param, arg) in params.iter().zip(call.operands().skip(self.resolver.hidden_parameters(callee))) {
            if !arg.value.ty.is_concrete() && arg.value.ty.is_known() {
                self.infer(&arg.value, &self.resolver.resolve_type(&param.ty, TypeScope::new(callee, bindings)));
            }
            match &param.ty {
                Type::Reference { constant: false, .. } => self.forget(&arg.value),
                Type::Pointer { constant: false, .. } if arg.value.ty.element().is_number() => {
                    self.forget_numbers(&arg.value)
                }
                Type::Pointer { constant: false, .. } => self.forget_fields(&arg.value),
                _ => {}
            }
        }
        // A C++ method may assign the fields of its object.
        if let Some(object) = call.receiver.as_ref().filter(|_| self.resolver.hidden_parameters(callee) > 0)
            && (matches!(object.value.buffer().kind(), Kind::Record { .. }) || !self.constant_places.is_empty())
            && self.may_store(callee)
        {
            self.forget(&object.value);
        }
        self.forget_stored(|this, place| matches!(place.kind(), Kind::Item(_)) && this.may_store(callee));
    }

    fn may_store(&self, function: ItemId) -> bool {
        let stores = |event: &summary::Event| {
            matches!(event.kind, EventKind::Store { .. }) || !event.unfollowed_callees().is_empty()
        };
        let is_seen = self.resolver.is_defined(function) && !self.project.is_evidence(function.unit);
        let summary = is_seen.then(|| self.host.unless_recursive(function, &[])).flatten();
        summary.is_none_or(|summary| summary::has(&summary.events, &mut |event| stores(event)))
    }

    /// A summary cannot say what the callee does with code that it is given, or what it adds to a list.
    fn must_inline(&self, callee: ItemId, call: &Invocation, result: &Ty) -> bool {
        let may_launch = |function| self.resolver.may_reach(function, Reach::Launch);
        let is_code = |value: &Value| match value.kind() {
            Kind::Closure(_) => true,
            &Kind::Item(id) => self
                .project
                .declaration(self.resolver.c_definition(id).unwrap_or(id))
                .function()
                .is_some_and(|function| function.role == Role::Host && function.body.is_some()),
            _ => self.is_gpu_functor(value),
        };
        let needs_body = |arg: &Argument| {
            let is_list = matches!(arg.value.buffer().kind(), Kind::List(_));
            is_code(&arg.value)
                || self.is_argument_list(&arg.value)
                || self.is_script && (is_list || arg.value.ty == Ty::Text)
                || is_list && arg.is_writable && may_be_pushed_whole(&arg.value.ty) && may_launch(self.root)
        };
        (call.operands().any(needs_body) || self.resolver.is_argument_type(result) || self.forwards(callee, call))
            && !self.is_running(callee)
            && self.can_enter(call.span)
    }

    /// Whether the callee launches a kernel on arguments that one of the call's operands holds.
    fn forwards(&self, callee: ItemId, call: &Invocation) -> bool {
        // A struct that the callee knows only by a trait may list its fields.
        let lists_itself = |(position, arg): (usize, &Argument)| {
            let declared =
                || self.resolver.parameter(callee, position).map(|param| self.resolver.parameter_type(callee, param));
            position > 0
                && arg.value.ty.definition().is_some()
                && matches!(declared(), Some(Ty::Unknown | Ty::Generic(_)))
        };
        self.resolver.may_reach(callee, Reach::Launch)
            && (call.operands().any(|arg| may_hold_arguments(arg.value.buffer()))
                || call.operands().enumerate().any(lists_itself))
            && self.host.unless_recursive(callee, &[]).is_some_and(|summary| summary.forwards)
    }

    /// The launch wrapper that a method is taken for when it is given a list of arguments and its receiver's type is unknown.
    pub(super) fn wrapper_named(&self, call: &Invocation) -> Option<ItemId> {
        call.args.iter().find(|arg| self.is_argument_list(&arg.value))?;
        let (index, from) = (&self.resolver.index, self.function().unit);
        let fits = |&method: &ItemId| {
            self.project
                .signature(method)
                .is_some_and(|its| its.has_receiver() && its.params.len() == call.args.len() + 1)
                && index.crates.sees(from, method.unit)
                && !self.is_running(method)
                && self.forwards(method, call)
        };
        index.named(&call.name).iter().copied().find(fits)
    }

    fn need(&self, callee: ItemId, call: &Invocation, result: &Ty) -> Need {
        let resolver = self.resolver;
        let is_given_text = || call.args.iter().any(|arg| arg.value.ty == Ty::Text);
        let is_lent = || {
            self.project.signature(callee).is_some_and(|it| matches!(it.result, Type::Reference { .. }))
                || matches!(resolver.written_result(callee), Some(Type::Reference { to, .. }) if matches!(**to, Type::Array { .. }))
        };
        let has_known_receiver =
            call.receiver.as_ref().is_some_and(|own| matches!(own.value.kind(), Kind::Record { .. } | Kind::Choice(_)));
        let is_enum =
            || result.definition().is_some_and(|id| matches!(self.project.declaration(id).kind, ItemKind::Enum(_)));
        let has_geometry =
            || result.definition().is_some_and(|id| resolver.field_types(id).iter().any(Ty::is_geometry));
        match result {
            Ty::Void => Need::Nothing,
            _ if is_name(result) || is_given_text() && resolver.holds_handles(result) => Need::Name,
            Ty::Pointer(_) => Need::Term,
            Ty::Generic(generic) if generic.args.iter().any(|bound| NAMES.device_markers.has(bound.name())) => {
                Need::Term
            }
            Ty::Sequence(..) if may_be_pushed_whole(result) && resolver.may_reach(self.root, Reach::Launch) => {
                Need::Term
            }
            _ if self.is_script || result.is_stream() || is_lent() => Need::Term,
            Ty::Named(_) if resolver.is_buffer_like(result) => Need::Term,
            Ty::Named(_)
                if (resolver.carries_addresses(result) || has_geometry())
                    && !resolver.may_reach(callee, Reach::Gpu) =>
            {
                Need::Term
            }
            Ty::Scalar(Scalar::U64)
                if resolver.may_reach(self.root, Reach::Gpu)
                    && call.operands().any(|arg| resolver.is_buffer_like(&arg.value.ty)) =>
            {
                Need::Term
            }
            _ if (result.is_number() || is_enum())
                && (has_known_receiver || call.operands().all(|arg| arg.value.label().is_some())) =>
            {
                Need::Constant
            }
            _ => Need::Nothing,
        }
    }

    /// A table of names stays a call, which its users share. So does a term that is too large to copy for each call.
    fn is_worth_restating(&self, summary: &Arc<Summary>, need: Need, call: &Invocation) -> bool {
        match need {
            Need::Nothing => false,
            Need::Name | Need::Constant if is_table(summary, call) => false,
            _ => self.allow(Limit::Term, summary.result_size, call.span),
        }
    }

    /// The positions of the operands through which the callee may give a handle, a buffer or a `dim3`.
    fn output_operands(&self, callee: ItemId, call: &Invocation) -> Vec<usize> {
        let is_output = |(position, arg): &(usize, &Argument)| {
            let target = match self.resolver.parameter(callee, *position).map(|param| &param.ty) {
                Some(Type::Pointer { to, constant: false })
                    if matches!(arg.value.kind(), Kind::Address(_) | Kind::Param { .. }) || arg.is_writable =>
                {
                    to
                }
                Some(Type::Reference { to, constant: false }) => to,
                _ => return false,
            };
            match &**target {
                Type::Named(path) if path.name() == "dim3" => true,
                Type::Named(path) if !NAMES.handle_types.has(path.name()) => false,
                Type::Named(_) | Type::Pointer { .. } => self.resolver.may_reach(callee, Reach::Gpu),
                _ => false,
            }
        };
        call.operands().enumerate().filter(is_output).map(|(position, _)| position).collect()
    }

    /// What the summarised function has written through its parameters.
    pub(super) fn outputs(&self) -> Vec<(usize, Value)> {
        let mut written = std::collections::BTreeMap::<usize, Vec<_>>::new();
        summary::walk(&self.events, &mut |event| {
            let EventKind::Store { place, value } = &event.kind else { return };
            let pointer = if let Kind::Element { base, index: None } = place.kind() { base } else { place };
            if let Kind::Param { index, .. } = pointer.kind()
                && !matches!(value.kind(), Kind::Null)
            {
                written.entry(*index).or_default().push((Guard::default(), value.clone()));
            }
        });
        written
            .into_iter()
            .filter_map(|(index, values)| {
                let span = values[0].1.span;
                Some((index, Value::choice(values, span)?))
            })
            .collect()
    }
}

/// Whether values of this type say which kernel is launched, or with which geometry.
fn is_name(ty: &Ty) -> bool {
    match ty {
        Ty::Text => true,
        Ty::Sequence(inner, _) => matches!(**inner, Ty::Text | Ty::Pointer(_)),
        Ty::Tuple(parts) => parts.iter().any(is_name),
        _ => NAMES.kernel_types.has(ty.name()),
    }
}

/// Specialising on these alone ends, even where a function calls itself with ever larger types.
fn is_plain(ty: &Ty) -> bool {
    matches!(ty, Ty::Scalar(_)) || matches!(ty, Ty::Named(named) if named.args.is_empty())
}

/// A list of sizes or of addresses may become a kernel's arguments, so its length matters.
fn may_be_pushed_whole(list: &Ty) -> bool {
    let Ty::Sequence(element, None) = list else { return false };
    !element.is_float()
        && (element.is_number() || matches!(**element, Ty::Pointer(_) | Ty::Unknown) || element.is_trait_object())
}

/// Whether a launch wrapper could take `value` for the kernel's arguments.
fn may_hold_arguments(value: &Value) -> bool {
    match (value.kind(), &value.ty) {
        (Kind::List(list), Ty::Sequence(element, _)) => {
            // A list of trait objects may have got its type from a number among them.
            let is_object = |entry: &Entry| matches!(entry, Entry::One(one, _) if one.ty.definition().is_some());
            !element.is_number() && **element != Ty::Text || list.entries.iter().any(is_object)
        }
        (Kind::List(_), _) | (Kind::Param { .. }, Ty::Generic(_) | Ty::Tuple(_)) => true,
        (Kind::Param { .. }, Ty::Sequence(element, _) | Ty::Pointer(element)) => {
            !element.is_number() && **element != Ty::Void
        }
        _ => false,
    }
}

/// Whether the result is one of many, and the call has no constant to choose by.
fn is_table(summary: &Summary, call: &Invocation) -> bool {
    matches!(summary.result.kind(), Kind::Choice(all) if all.len() > SHORT_LIST)
        && !call.operands().any(|arg| arg.value.label().is_some())
}
