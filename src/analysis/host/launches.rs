//! Launches, in every style, as one kind of event.

use super::argument_lists::ArgumentList;
use super::gpu::{operand, stream_of, value_of};
use super::prelude::*;
use super::summary::{Event, Launch, Passing, Stream};
use crate::model::api::{LaunchApi, Operand};

/// Those of cudarc's `LaunchConfig`.
pub const CONFIG_FIELDS: [&str; 3] = ["grid_dim", "block_dim", "shared_mem_bytes"];

impl<'a> Evaluator<'a> {
    pub(super) fn api_launch(&mut self, entry: &LaunchApi, call: &Invocation) -> Value {
        let node = value_of(call, entry.node);
        let given = match &node {
            Some(node) => self.node_arguments(node),
            None => value_of(call, entry.arguments),
        };
        let builder = given.as_ref().and_then(|given| self.builder_parts(given));
        let in_node = node.and_then(|node| self.member(&node, "func", 0));
        let function =
            value_of(call, entry.function).or(in_node).or(builder.as_ref().map(|(function, _)| function.clone()));
        let function = function
            .unwrap_or_else(|| self.made_from(How::Other, Vec::from_iter(given.clone()), Ty::Unknown, call.span));
        let is_null = given.as_ref().is_some_and(|given| matches!(given.kind(), Kind::Null | Kind::Int(0)));
        let extra = value_of(call, entry.packed).filter(|_| is_null);
        let (packed, packed_bytes) = extra.and_then(|extra| self.packed_arguments(&extra)).unzip();
        let list = match (entry.arguments_from, &given) {
            (Some(first), _) => {
                let entries = call.args.iter().skip(first).map(|arg| Entry::One(arg.value.clone(), arg.span)).collect();
                Some(ArgumentList {
                    entries,
                    passing: if self.is_c() { Passing::Compiled } else { Passing::Values },
                    made_in: self.counts.calls,
                    is_gradual: false,
                })
            }
            (None, Some(given)) if builder.is_some() || self.has_typed_pushes(given) => Some(self.argument_list(given)),
            (None, given) => {
                self.enclosing_pushes().or(packed).or(given.as_ref().map(|given| self.argument_list(given)))
            }
        };
        let mut launch = self.launch(function, call.span);
        launch.packed_bytes = packed_bytes.flatten();
        launch.config = value_of(call, entry.config);
        if let Some(config) = &launch.config {
            let [grid, block, shared] = CONFIG_FIELDS.map(|name| self.field(config, None, &name.into(), config.span));
            (launch.grid, launch.block, launch.shared) =
                (self.dimensions(&grid), self.dimensions(&block), Some(shared));
        } else {
            (launch.grid, launch.block) = (self.geometry(call, &entry.grid), self.geometry(call, &entry.block));
            launch.shared =
                value_of(call, entry.shared).or_else(|| self.no_shared_bytes(entry.shared.is_some(), call.span));
        }
        launch.stream = builder
            .as_ref()
            .and_then(|(_, stream)| stream.clone())
            .map_or_else(|| stream_of(call, entry.stream), Stream::given);
        if let Some(descriptor) = value_of(call, entry.descriptor) {
            self.describe_launch(&descriptor, &mut launch);
        }
        if let Some(builder) = operand(call, entry.arguments).filter(|_| builder.is_some()) {
            launch.start = builder.value.span;
        }
        self.finish(launch, list, call.span)
    }

    pub(super) fn chevron_launch(&mut self, written: &'a ChevronLaunch, span: Span) {
        let (function, config, mut args) =
            (self.eval(&written.kernel), self.eval_all(&written.config), self.arguments(&written.args));
        config.iter().for_each(|part| self.infer(part, &Ty::Unknown));
        let function = match function.kind() {
            Kind::Derived { how: How::Instance(_), operands } => operands[0].clone(),
            _ => function,
        };
        if let Kind::Item(kernel) = *function.kind() {
            self.convert_arguments(kernel, &mut args);
        }
        let mut launch = self.launch(function, span);
        if let ExprKind::Path(kernel) = &written.kernel.kind
            && !kernel.args.is_empty()
        {
            let is_zero = |arg: &Type| matches!(arg, Type::Constant(value) if self.resolver.c_constant(value, self.function()) == Some(0));
            launch.zero_arguments = (0..64).zip(&kernel.args).map(|(bit, arg)| u64::from(is_zero(arg)) << bit).sum();
            launch.instance = Some(self.instance(&kernel.args));
        }
        let [grid, block] =
            [0, 1].map(|position| config.get(position).map(|size| self.dimensions(size)).unwrap_or_default());
        (launch.grid, launch.block) = (grid, block);
        launch.shared = config
            .get(2)
            .cloned()
            .or_else(|| self.no_shared_bytes(true, written.config.last().map_or(span, |last| last.span)));
        launch.stream = config.get(3).cloned().map_or(Stream::Omitted, |stream| Stream::given(self.converted(stream)));
        let entries = args.into_iter().map(|arg| Entry::One(self.as_filled(arg.value), arg.span)).collect();
        let passing = if self.is_c() { Passing::Compiled } else { Passing::Values };
        self.finish(
            launch,
            Some(ArgumentList { entries, passing, made_in: self.counts.calls, is_gradual: false }),
            span,
        );
    }

    /// Equal for template arguments that are spelled alike.
    fn instance(&self, args: &[Type]) -> Key {
        let one = |arg: &Type| match arg {
            Type::Named(path) => Key::of((&path.segments, self.instance(&path.args))),
            Type::Constant(value) => Key::of((
                self.resolver.c_constant(value, self.function()),
                if let ExprKind::Path(path) = &value.kind { path.name() } else { "" },
            )),
            _ => Key::of(self.resolve(arg)),
        };
        Key::of(args.iter().map(one).collect::<Vec<_>>())
    }

    /// A call with `launch` in its name that is handed typed pushes, and in which no launch could be seen.
    pub(super) fn launch_by_convention(&mut self, call: &Invocation) {
        let Some(list) =
            call.operands().find(|arg| self.has_typed_pushes(&arg.value)).filter(|_| call.name.contains("launch"))
        else {
            return;
        };
        let others = || call.operands().map(|arg| &arg.value).filter(|value| !value.is(&list.value));
        let is_kernel = |value: &&Value| {
            value.ty == Ty::Text
                || value.ty.name().is_some_and(|name| name.to_lowercase().contains("func") || name.contains("Kernel"))
        };
        let is_possible =
            |value: &&Value| !value.ty.is_stream() && !value.ty.is_number() && !matches!(value.kind(), Kind::List(_));
        let function = others().find(is_kernel).or(others().find(is_possible)).unwrap_or(&list.value).clone();
        let mut launch = self.launch(function, call.span);
        launch.stream = others().find(|value| value.ty.is_stream()).cloned().map_or(Stream::None, Stream::given);
        let list = self.argument_list(&list.value);
        self.finish(launch, Some(list), call.span);
    }

    fn launch(&self, function: Value, start: Span) -> Launch {
        Launch {
            function,
            instance: None,
            zero_arguments: 0,
            arguments: None,
            passing: Passing::Values,
            packed_bytes: None,
            forwards: false,
            is_disabled: self.is_disabled,
            start,
            invocation: self.invocation,
            grid: Vec::new(),
            block: Vec::new(),
            shared: None,
            config: None,
            stream: Stream::None,
            guard: self.guard_since(0, start),
        }
    }

    /// The launch belongs to the innermost call that had a hand in its arguments; those below it are wrappers.
    fn finish(&mut self, mut launch: Launch, list: Option<ArgumentList>, mut span: Span) -> Value {
        let mut home = self.function();
        if let Some(mut list) = list {
            // A statement that did not parse may have pushed an argument.
            if self.stack.iter().any(|activation| self.frames[activation.frame].body.flaw.is_some()) && list.is_gradual
            {
                list.entries = Entry::unordered(&list.entries);
            }
            launch.forwards = is_from_caller(&list.entries);
            // A parameter is older than any list that is made from it.
            let made_in = if launch.forwards { 0 } else { list.made_in };
            let wrapper =
                self.stack.iter().position(|activation| activation.made_in > made_in.max(1)).filter(|&level| level > 0);
            // A closure of the function that made the list is no wrapper, nor is a call that leads to one.
            let wrapper = wrapper.and_then(|first| {
                self.stack.iter().rposition(|activation| activation.frame == self.stack[first - 1].frame)
            });
            if let Some(level) = wrapper.map(|maker| maker + 1).filter(|&level| level < self.stack.len()) {
                (span, home) = (self.stack[level].call_span, self.frames[self.stack[level - 1].frame].item);
                launch.invocation = self.stack[level].invocation;
                if !self.project.item(home).span.contains(launch.start) {
                    launch.start = span;
                }
            }
            (launch.arguments, launch.passing) = (Some(list.entries), list.passing);
        }
        self.counts.launches += 1;
        self.events.push(Event { span, home, kind: EventKind::Launch(launch.into()) });
        self.made_from(How::Call { name: "launch".into(), callee: None }, Vec::new(), Ty::Unknown, span)
    }

    /// The kernel and the stream of a builder.
    fn builder_parts(&mut self, value: &Value) -> Option<(Value, Option<Value>)> {
        let (mut functions, mut on) = (Vec::new(), None);
        for (guard, one) in value.alternatives() {
            let Kind::Builder { function, stream, .. } = one.kind() else { return None };
            functions.push((guard, function.clone()));
            on = stream.clone();
        }
        (!functions.is_empty()).then(|| (self.choice(functions, value.span), on))
    }

    fn geometry(&mut self, call: &Invocation, operands: &[Operand]) -> Vec<Value> {
        let sizes: Vec<_> = operands.iter().filter_map(|&which| value_of(call, Some(which))).collect();
        sizes.iter().for_each(|size| self.infer(size, &Ty::Unknown));
        if let [only] = &sizes[..] { self.dimensions(only) } else { sizes }
    }

    /// The sizes in a number, a tuple or a `dim3`.
    pub(super) fn dimensions(&mut self, size: &Value) -> Vec<Value> {
        let names = match size.alternatives().first().map(|(_, one)| one.kind()) {
            Some(Kind::Record { .. }) => &["x", "y", "z"][..],
            Some(Kind::List(list)) => &["0", "1", "2"][..list.entries.len().min(3)],
            _ if size.ty.is_number() || size.int().is_some() => return vec![size.clone()],
            _ => return vec![self.made_from(How::Other, vec![size.clone()], Ty::Unknown, size.span)],
        };
        let written = |axis: usize| match size.kind() {
            Kind::List(list) if let Some(Entry::One(_, span)) = list.entries.get(axis) => *span,
            _ => size.span,
        };
        let sizes: Vec<_> = names
            .iter()
            .enumerate()
            .map(|(axis, &name)| self.field(size, None, &name.into(), size.span).used_at(written(axis)))
            .collect();
        sizes.iter().for_each(|size| self.infer(size, &Ty::Scalar(Scalar::U32)));
        sizes
    }

    /// What C++ passes when the operand is left out.
    fn no_shared_bytes(&mut self, has_operand: bool, span: Span) -> Option<Value> {
        has_operand.then(|| self.fresh(Kind::Int(0), Ty::USIZE, span))
    }
}

/// Whether the summarised function only passes on a list that it was given, or lets its caller's closure fill it.
fn is_from_caller(entries: &[Entry]) -> bool {
    let is_param = |value: &Value| matches!(value.kind(), Kind::Param { .. });
    let is_whole = |entry: &Entry| matches!(entry, Entry::Many(value) if is_param(value));
    // A call with one operand may only convert the list. The project's own with more, or a look-up by name, makes another.
    let is_made = |part: &Value| match part.kind() {
        Kind::Derived { how: How::Call { callee, .. }, operands } if operands.len() > 1 => {
            callee.is_some() || operands.iter().any(|operand| operand.ty == Ty::Text)
        }
        _ => false,
    };
    let is_given =
        |entry: &Entry| matches!(entry, Entry::Many(value) if value.involves(is_param) && !value.involves(is_made));
    entries.iter().any(is_whole) || entries.first().is_some_and(is_given)
}
