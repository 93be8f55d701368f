//! Turns the calls that the API table knows into events.

mod algorithms;
mod copies;
mod launch_config;

use super::places::settled;
use super::prelude::*;
use super::summary::{Lookup, Stream};
use crate::analysis::resolve::api::{Api, Spelling, Written};
use crate::analysis::resolve::vocabulary::{is_arithmetic, is_standard_method};
use crate::analysis::term::Measure;
use crate::model::api::*;

impl<'a> Evaluator<'a> {
    /// `path` is `None` for a method. `targets` are the project's functions that the call may reach.
    pub(super) fn library_call(
        &mut self,
        call: &Invocation,
        path: Option<&[Name]>,
        targets: &[ItemId],
    ) -> Option<Value> {
        if self.is_script {
            return None;
        }
        let receiver_type = call.receiver.as_ref().and_then(|receiver| receiver.value.ty.name());
        let written = Written { name: &call.name, path, arity: call.args.len(), receiver_type };
        let apis = &self.resolver.apis;
        let api = apis.candidates(&written).find(|spelling| self.applies(spelling, call, targets))?.api;
        if !matches!(api, Api::Push(_) | Api::Launch(_)) {
            call.args.iter().for_each(|arg| self.infer(&arg.value, &Ty::Unknown));
        }
        Some(match api {
            Api::Launch(entry) => self.api_launch(entry, call),
            Api::Builder(entry) => self.builder(entry, call),
            Api::Push(entry) => self.api_push(entry, call, targets),
            Api::Lookup(entry) => self.lookup(entry, call),
            Api::Load(entry) => self.load(entry, call),
            Api::Copy(entry) => self.copy(entry, call),
            Api::Alloc(entry) => self.alloc(entry, call),
            Api::Capture(entry) => self.capture(entry, call),
            Api::Operation(entry) if entry.policy.or(entry.scratch).is_some() => self.algorithm(entry, call),
            Api::Operation(entry) => self.operation(entry, call),
        })
    }

    fn applies(&self, spelling: &Spelling, call: &Invocation, targets: &[ItemId]) -> bool {
        let selector = spelling.selector;
        let receiver = call.receiver.as_ref().map(|receiver| &receiver.value);
        let is_on = receiver
            .and_then(|receiver| receiver.ty.name())
            .is_some_and(|name| selector.on.iter().any(|on| on == name));
        if spelling.is_declared {
            return is_on || selector.on.is_empty() || receiver.is_none_or(|receiver| !receiver.ty.is_known());
        }
        // A project may implement the library's trait for its own argument types too.
        let extends = |id: ItemId| matches!(spelling.api, Api::Push(_)) && self.resolver.extends_builder(id);
        let is_own =
            |&id: &ItemId| !self.resolver.is_gpu_library(id.unit) && self.resolver.is_defined(id) && !extends(id);
        if targets.iter().any(is_own) {
            return false;
        }
        let is_configured = |entry: &LaunchApi| {
            operand(call, entry.config).map(|config| {
                config.value.ty.name() == Some("LaunchConfig")
                    || !config.value.ty.is_known() && entry.function.is_some()
            })
        };
        match (spelling.api, receiver) {
            (Api::Copy(entry), _) if entry.ends == Ends::Iterators => self.is_c() && self.copies_range(entry, call),
            (Api::Operation(entry), _) if entry.policy.is_some() => self.is_c() && self.runs_on_device(entry, call),
            (Api::Alloc(entry), _) if has_stream_elsewhere(call, entry.stream) => false,
            _ if is_on => true,
            (Api::Push(_), _) => receiver.is_some_and(|receiver| matches!(receiver.kind(), Kind::Builder { .. })),
            (Api::Launch(entry), Some(receiver))
                if is_configured(entry) == Some(false) && !matches!(receiver.kind(), Kind::Builder { .. }) =>
            {
                false
            }
            (_, Some(Value { ty: Ty::Text | Ty::Scalar(_) | Ty::Pointer(_) | Ty::Sequence(..), .. }))
                if !selector.on.is_empty() =>
            {
                false
            }
            _ => {
                selector.library.is_empty()
                    || selector.library.iter().any(|word| self.project.names(self.function().unit, word))
            }
        }
    }

    /// Gives `made` to the caller: as the result, or through the pointer `out`.
    pub(super) fn deliver(&mut self, made: Value, out: Option<Operand>, call: &Invocation) -> Value {
        let Some(out) = operand(call, out) else { return made };
        match out.value.kind() {
            // Registering memory names the memory itself.
            Kind::Address(_) => self.assign_through(&out.value, made.clone(), call.span),
            _ => self.overwrite(&self.state.at_place(out.value.buffer().clone()), made.clone(), call.span),
        }
        self.made_from(call.how(None), vec![made], Ty::Unknown, call.span)
    }

    fn status(&mut self, call: &Invocation) -> Value {
        self.made_from(call.how(None), Vec::new(), Ty::Unknown, call.span)
    }

    fn lookup(&mut self, entry: &LookupApi, call: &Invocation) -> Value {
        let Some(name) = value_of(call, Some(entry.name)) else { return self.status(call) };
        let module = value_of(call, entry.module);
        if let (Some(content), format @ Some(_)) = (module.clone(), entry.loads) {
            let image = self.fresh(Kind::Image { content, format, compiled: false }, Ty::Unknown, call.span);
            self.emit(call.span, EventKind::Load { call: call.name.clone(), image, compiles: false });
        }
        let handle = self.look_up(name, module, call.span);
        self.deliver(handle, entry.out, call)
    }

    fn look_up(&mut self, name: Value, module: Option<Value>, span: Span) -> Value {
        let handle = self.fresh(Kind::Handle { name, module }, Ty::library("CudaFunction", Vec::new()), span);
        if !self.is_disabled {
            let lookup = Lookup {
                handle: handle.clone(),
                fallback_for: self.lookups.failed.clone(),
                guard: self.guard_since(0, span),
            };
            self.emit(span, EventKind::Lookup(lookup.into()));
        }
        handle
    }

    fn load(&mut self, entry: &LoadApi, call: &Invocation) -> Value {
        let Some(given) = value_of(call, Some(entry.image)) else { return self.status(call) };
        let compiles = entry.step == LoadStep::Compile;
        let stated = entry.format.or_else(|| format_named(&value_of(call, entry.kind)?));
        let kind = match given.kind() {
            Kind::Image { content, format, compiled } => {
                Kind::Image { content: content.clone(), format: format.or(stated), compiled: *compiled || compiles }
            }
            _ => Kind::Image { content: self.settle(&given), format: stated, compiled: compiles },
        };
        let ty = match entry.step {
            LoadStep::Load => {
                call.owner.filter(|_| call.receiver.is_none()).unwrap_or_else(|| Ty::library("CudaModule", Vec::new()))
            }
            LoadStep::Wrap | LoadStep::Compile => Ty::library("Ptx", Vec::new()),
        };
        let image = self.fresh(kind, ty, call.span);
        if entry.step != LoadStep::Wrap {
            self.emit(call.span, EventKind::Load { call: call.name.clone(), image: image.clone(), compiles });
        }
        if let Some(alias) = value_of(call, entry.module) {
            self.lookups.modules.push((alias, image.clone()));
        }
        if let Some(names) = value_of(call, entry.names) {
            let mut all = Vec::new();
            self.entries_of(&names)
                .iter()
                .for_each(|entry| entry.each_value(&mut |name| all.push(name.clone().typed(Ty::Text))));
            all.into_iter().for_each(|name| drop(self.look_up(name, Some(image.clone()), call.span)));
        }
        self.deliver(image, entry.out, call)
    }

    /// The type whose constructor is called, else `usual`.
    fn buffer_type(&self, call: &Invocation, usual: &str, element: Ty) -> Ty {
        let element = call.type_args.first().cloned().filter(Ty::is_known).unwrap_or(element);
        match (&call.receiver, &call.owner) {
            (None, Some(owner)) => Ty::library(owner.name().unwrap_or(usual), vec![element]),
            (None, None) if self.resolver.apis.is_buffer_type(&call.name) => Ty::library(&call.name, vec![element]),
            (None, None) => Ty::Unknown,
            (Some(_), _) => Ty::library(usual, vec![element]),
        }
    }

    fn alloc(&mut self, entry: &AllocApi, call: &Invocation) -> Value {
        let space = if value_of(call, entry.flags).is_some_and(|flags| asks_for_mapping(&flags)) {
            Space::Mapped
        } else {
            entry.space
        };
        let usual = match entry.space {
            Space::Device => "CudaSlice",
            Space::Managed => "UnifiedSlice",
            _ => "PinnedHostSlice",
        };
        let element = call.arg(0).filter(|_| call.name == "from_slice").map(|source| settled(source.ty.element()));
        let length = |operand, measure| Some((value_of(call, operand)?, measure));
        let length = length(entry.elements, Measure::Elements).or_else(|| length(entry.bytes, Measure::Bytes));
        let ty = self.buffer_type(call, usual, element.unwrap_or_default());
        let memory = self.fresh(Kind::Memory(space), ty, call.span).measured(length);
        let stream = stream_of(call, entry.stream);
        self.emit(call.span, EventKind::Alloc { call: call.name.clone(), memory: memory.clone(), space, stream });
        self.deliver(memory, entry.out, call)
    }

    fn operation(&mut self, entry: &OperationApi, call: &Invocation) -> Value {
        let mut target = value_of(call, entry.target);
        if entry.kind == Operation::ExchangeMode {
            target = target.map(|pointer| self.deref(pointer, call.span));
        }
        let result = match (entry.kind, &target) {
            (Operation::DefaultStream, _) => {
                return self.fresh(Kind::DefaultStream, Ty::library("CudaStream", Vec::new()), call.span);
            }
            (Operation::Handle, Some(kernel)) => return self.deliver(kernel.clone(), entry.out, call),
            (Operation::DevicePointer, Some(host)) => Value::view(host, None, Ty::Unknown, call.span),
            (Operation::Probe, _) if call.name.starts_with("new") => {
                self.made_from(call.how(None), Vec::new(), call.owner.unwrap_or_default(), call.span)
            }
            (Operation::NewStream, _) => {
                let flags = call.args.iter().skip(1).map(|arg| arg.value.clone()).collect();
                let ty = if self.is_c() || entry.out.is_some() {
                    Ty::Unknown
                } else {
                    Ty::library("CudaStream", Vec::new())
                };
                self.made_from(call.how(None), flags, ty, call.span)
            }
            _ => self.made_from(call.how(None), Vec::from_iter(target.clone()), Ty::Unknown, call.span),
        };
        let (name, stream) = (call.name.clone(), stream_of(call, entry.stream));
        self.emit(
            call.span,
            EventKind::Operation {
                call: name,
                kind: entry.kind,
                target: target.map(Box::new),
                operands: call.values(),
                stream,
                result: result.clone().into(),
            },
        );
        self.deliver(result, entry.out, call)
    }

    /// Whether a call that is not understood is handed something of the GPU's, or computes with a library's tensor.
    pub(super) fn seems_gpu_work(&self, call: &Invocation) -> bool {
        let (apis, unit) = (&self.resolver.apis, self.function().unit);
        let is_tensor = |receiver: &Argument| match &receiver.value.ty {
            // What a library gives has no known type, so the method's name must not be a number's or a collection's.
            Ty::Unknown => {
                !is_standard_method(&call.name)
                    && !is_arithmetic(&call.name)
                    && apis.tensor_types().any(|ty| self.project.names(unit, ty))
            }
            ty => ty.definition().is_none() && apis.tensor_types().any(|known| ty.name() == Some(known)),
        };
        call.args.iter().any(|arg| self.is_gpu_object(&arg.value))
            || apis.is_tensor_work(&call.name) && call.receiver.as_ref().is_some_and(is_tensor)
    }

    /// A stream, a library's handle that holds one, or a device buffer.
    pub(super) fn is_gpu_object(&self, value: &Value) -> bool {
        value.ty.is_stream()
            || value.ty.name().is_some_and(|name| name.starts_with("cu") && name.ends_with("Handle_t"))
            || matches!(value.buffer().kind(), Kind::Memory(Space::Device))
            || value.ty.name().is_some_and(|name| self.resolver.apis.is_buffer_type(name))
    }
}

pub fn operand(call: &Invocation, which: Option<Operand>) -> Option<&Argument> {
    match which? {
        Operand::Argument(position) => call.args.get(position),
        Operand::Part(CallPart::Receiver) => call.receiver.as_ref(),
        Operand::Part(CallPart::Result) => None,
    }
}

pub fn value_of(call: &Invocation, which: Option<Operand>) -> Option<Value> {
    operand(call, which).map(|arg| arg.value.clone())
}

pub fn stream_of(call: &Invocation, which: Option<Operand>) -> Stream {
    which.map_or(Stream::None, |_| value_of(call, which).map_or(Stream::Omitted, Stream::given))
}

/// Libraries disagree about the order of a size and a stream, so the operands' types pick the entry.
fn has_stream_elsewhere(call: &Invocation, stream: Option<Operand>) -> bool {
    matches!(stream, Some(Operand::Argument(_)))
        && operand(call, stream).is_some_and(|own| !own.value.ty.is_stream())
        && call.args.iter().any(|arg| arg.value.ty.is_stream())
}

/// The name of a library's constant or variant.
fn constant_name(value: &Value) -> Option<&str> {
    if let Kind::Constant(name) | Kind::Record { name, .. } = value.kind() { Some(name) } else { None }
}

fn format_named(kind: &Value) -> Option<ImageFormat> {
    match constant_name(kind)?.rsplit('_').next()? {
        "PTX" => Some(ImageFormat::Ptx),
        "CUBIN" | "FATBIN" | "FATBINARY" | "OBJECT" | "LIBRARY" => Some(ImageFormat::Binary),
        _ => None,
    }
}

/// Whether the flags hold the mapped one on every path.
fn asks_for_mapping(flags: &Value) -> bool {
    const MAPPED: i128 = 2;
    if let Kind::Choice(all) = flags.kind() {
        return all.iter().all(|(_, one)| asks_for_mapping(one));
    }
    let mut is_asked = false;
    flags.walk(&mut |part| {
        is_asked |= match part.kind() {
            Kind::Int(bits) => bits & MAPPED != 0,
            Kind::Constant(name) | Kind::Record { name, .. } => name.ends_with("DEVICEMAP") || name.ends_with("Mapped"),
            _ => false,
        };
        matches!(
            part.kind(),
            Kind::Derived { how: How::Binary(BinaryOp::BitOr | BinaryOp::Add) | How::Call { .. }, .. }
        )
    });
    is_asked
}
