//! Expected values that the host works out from the data that the GPU was given.

use super::{Tests, names};
use crate::analysis::facts::prelude::*;
use crate::analysis::resolve::vocabulary::is_standard_method;

#[derive(Clone)]
pub struct Reimplementation {
    /// The call, or the loop.
    pub span: Span,
    /// `None` for a loop.
    pub function: Option<Name>,
    /// Where its result meets the GPU's.
    pub comparison: Span,
}

impl Tests<'_> {
    pub(super) fn reimplementations(&self, summary: &Summary) -> Vec<Reimplementation> {
        let mut flow = Dataflow {
            tests: self,
            test: summary.function,
            device: FxHashSet::default(),
            given: FxHashSet::default(),
            data: FxHashSet::default(),
            gpu_work: 0,
            host_calls: Vec::new(),
            host_loops: Vec::new(),
            comparisons: Vec::new(),
        };
        flow.follow(&summary.events);
        let references = flow.references();
        let mut found: Vec<_> =
            flow.comparisons.iter().filter_map(|(span, sides)| flow.expectation(*span, sides, &references)).collect();
        // A loop may compare as it goes, and have its verdict tested afterwards.
        let loops: Vec<_> = found.iter().filter(|one| one.function.is_none()).map(|one| one.span).collect();
        found.retain(|one| !loops.iter().any(|&outer| outer != one.span && outer.contains(one.span)));
        found
    }
}

/// Where a test's values come from and go to.
struct Dataflow<'t> {
    tests: &'t Tests<'t>,
    test: ItemId,
    /// What stands for the GPU, lives on it or comes from it.
    device: FxHashSet<Key>,
    /// All that the GPU is given, with what that was made of.
    given: FxHashSet<Key>,
    /// The collections among those, and their elements.
    data: FxHashSet<Key>,
    gpu_work: usize,
    /// The calls that were given nothing of the GPU's, each before those that it makes.
    host_calls: Vec<(Span, &'t Name, &'t Call)>,
    /// The loops with no GPU work in them, each after those inside it.
    host_loops: Vec<Span>,
    comparisons: Vec<(Span, &'t [Value])>,
}

impl<'t> Dataflow<'t> {
    fn follow(&mut self, events: &'t [Event]) {
        for event in events {
            match &event.kind {
                EventKind::Call(call) => self.call(call, event.span),
                EventKind::Launch(launch) => {
                    self.gpu_work += 1;
                    launch.arguments.iter().flatten().for_each(|entry| entry.each_value(&mut |arg| self.give(arg)));
                }
                EventKind::Copy(copy) => {
                    self.gpu_work += 1;
                    copy.from
                        .iter()
                        .filter(|_| copy.direction != Some(Direction::DeviceToHost))
                        .for_each(|it| self.give(it));
                    self.device.extend(copy.to.iter().map(|to| to.buffer().key()));
                }
                EventKind::Alloc { memory, space, .. } if *space != Space::Pinned => self.receive(memory),
                EventKind::Operation { kind, operands, result, .. } => {
                    self.gpu_work += usize::from(*kind == Operation::Work);
                    operands.iter().filter(|_| *kind == Operation::Work).for_each(|operand| self.give(operand));
                    self.receive(result);
                }
                EventKind::Store { place, value } if self.is_from_device(place) && !self.is_from_device(value) => {
                    self.give(value)
                }
                EventKind::Macro { name, args }
                    if name.contains("assert") && !name.ends_with("_ne") || name == "ensure" =>
                {
                    let count = if matches!(name.as_str(), "assert" | "debug_assert" | "prop_assert" | "ensure") {
                        1
                    } else {
                        2
                    };
                    self.comparisons.push((event.span, &args[..count.min(args.len())]));
                }
                EventKind::Branch(branch) => {
                    self.comparisons.push((event.span, std::slice::from_ref(&branch.condition)));
                    event.children().for_each(|arm| self.follow(arm));
                }
                EventKind::Loop(repeat) => {
                    let before = self.gpu_work;
                    self.follow(&repeat.events);
                    self.host_loops.extend((self.gpu_work == before).then_some(event.span));
                }
                _ => {}
            }
        }
    }

    fn call(&mut self, call: &'t Call, span: Span) {
        let tests = self.tests;
        let (name, callee) = match &call.target {
            Target::Closure => return self.follow(&call.events),
            Target::Function(callee) => (&tests.project.item(*callee).name, Some(*callee)),
            Target::Library(path) if let Some(name) = path.last() => (name, None),
            Target::Method(name) => (name, None),
            Target::OneOf(all) if let Some(&first) = all.first() => {
                (&tests.project.declaration(first).name, Some(first))
            }
            Target::Library(_) | Target::OneOf(_) => return,
        };
        let has_device = call.args.iter().any(|arg| self.is_from_device(arg));
        let may_reach_gpu =
            callee.is_some_and(|it| tests.resolver.may_reach(it, Reach::Gpu) || tests.resolver.calls_into_cuda(it));
        let is_helper = callee.is_some_and(|it| tests.is_test_helper(it, self.test)) && !call.events.is_empty();
        let compares =
            has_device && call.args.len() > 1 && names::compares(name) && !(callee.is_none() && name == "expect");
        if compares && !names::verifies_proof(name, call.args.len())
            || has_device && matches!(name.as_str(), "assert" | "ASSERT_TRUE" | "EXPECT_TRUE")
        {
            self.comparisons.push((span, &call.args));
        }
        let is_on_gpu = match callee {
            _ if compares || !may_reach_gpu && tests.resolver.is_device_label(&call.result.ty) && has_device => false,
            Some(_) if call.result.ty.name().is_some_and(names::is_gpu_buffer) => true,
            Some(callee) if has_device => {
                may_reach_gpu || self.tests.opens_gpu(callee) || call.args.iter().any(|it| self.is_handle(it))
            }
            Some(callee) => {
                !names::says_cpu(name)
                    && (self.tests.opens_gpu(callee)
                        || !is_helper
                            && (may_reach_gpu && feeds_gpu_backend(call)
                                || tests.graph.reaches(callee, Goal::AlwaysGpu))
                        || tests.resolver.calls_into_cuda(callee))
            }
            None => {
                call.seems_gpu_work && !compares
                    || has_device && !is_standard_method(name) && call.args.iter().any(|arg| self.is_handle(arg))
            }
        };
        let is_on_host = !has_device
            && !is_on_gpu
            && match callee {
                Some(callee) if names::only_converts(name) || !names::says_cpu(name) && self.is_getter(callee) => false,
                Some(callee) if self.gives_constants(callee) || names::counts_parts(name) => false,
                Some(_) if may_reach_gpu => names::says_cpu(name) || call.args.iter().any(is_cpu_backend),
                Some(_) => true,
                None => names::says_cpu(name) || names::computes_over(name),
            };
        let position = self.host_calls.len();
        self.host_calls.extend(is_on_host.then_some((span, name, call)));
        let before = self.gpu_work;
        if is_helper {
            self.follow(&call.events);
        } else {
            for closure in closures_run_by(call) {
                // What a function of the GPU's hands to a closure is the GPU's.
                closure
                    .args
                    .iter()
                    .filter(|_| is_on_gpu || may_reach_gpu && !names::says_cpu(name))
                    .for_each(|arg| self.receive(arg));
                self.follow(&closure.events);
            }
        }
        if self.gpu_work > before {
            self.host_calls.drain(position..position + usize::from(is_on_host));
        } else if is_on_gpu && !(is_helper && !has_device && !self.is_from_device(&call.result)) {
            self.gpu_work += 1;
            call.args.iter().for_each(|arg| self.give(arg));
            self.results(call).into_iter().for_each(|result| self.receive(result));
        }
    }

    /// What a call gives, and the operands that it may fill.
    fn results(&self, call: &'t Call) -> Vec<&'t Value> {
        let params = match call.target {
            Target::Function(callee) => self.tests.project.item(callee).function().map(|it| &it.signature.get().params),
            _ => None,
        };
        let is_filled = |param: &Param| {
            matches!(param.ty, Type::Reference { constant: false, .. } | Type::Pointer { constant: false, .. })
        };
        let filled = params.into_iter().flatten().zip(&call.args).filter(|(param, _)| is_filled(param));
        filled.map(|(_, arg)| outermost_list(arg)).chain([&call.result]).collect()
    }

    fn receive(&mut self, value: &Value) {
        let mut is_whole = true;
        value.walk(&mut |part| {
            // The zeros that a buffer starts with, or the input that it overwrites, are the host's.
            if std::mem::take(&mut is_whole) || !self.given.contains(&part.key()) {
                self.device.insert(part.key());
            }
            matches!(part.kind(), Kind::Choice(_) | Kind::Record { .. } | Kind::List(_))
        });
    }

    fn give(&mut self, value: &Value) {
        value.walk(&mut |part| {
            if self.device.contains(&part.key()) || is_size(part) || !self.given.insert(part.key()) {
                return false;
            }
            match part.kind() {
                Kind::List(_) if is_shape(&part.ty) => {}
                Kind::List(list) if !matches!(part.ty, Ty::Tuple(_)) => {
                    let own = list.entries.iter().filter(|entry| !is_filler(entry));
                    let test = self.tests.project.item(self.test).span;
                    // A named constant among the inputs is as much the test's as the GPU's.
                    let is_named = |one: &Value| match one.kind() {
                        Kind::Constant(_) | Kind::Derived { how: How::CompileTime(_), .. } => true,
                        Kind::Int(_) | Kind::Float => {
                            !part.made_at().contains(one.made_at()) && !test.contains(one.made_at())
                        }
                        _ => false,
                    };
                    own.for_each(|entry| {
                        entry.each_value(&mut |one| self.data.extend((!is_named(one)).then(|| one.key())))
                    });
                    self.data.insert(part.key());
                }
                _ if is_collection(part) => self.data.extend([part.key()]),
                _ => {}
            }
            true
        });
    }

    fn is_from_device(&self, value: &Value) -> bool {
        self.has_part(value, &self.device)
    }

    /// Whether one of `keys` went into `value` with more than its size, or the name of its device.
    fn has_part(&self, value: &Value, keys: &FxHashSet<Key>) -> bool {
        let mut found = false;
        if !keys.is_empty() {
            value.walk(&mut |part| {
                found |= keys.contains(&part.key());
                !found
                    && !is_size(part)
                    && !matches!(part.kind(), Kind::Derived { how: How::Round, .. })
                    && !self.tests.resolver.is_device_label(&part.ty)
            });
        }
        found
    }

    /// A context, a stream or an object of the GPU's, as against the numbers that came back.
    fn is_handle(&self, value: &Value) -> bool {
        self.device.contains(&value.key())
            && matches!(value.ty, Ty::Named(_) | Ty::Unknown)
            && !matches!(value.kind(), Kind::Element { .. })
    }

    /// What the host calls that work on the GPU's data give, each with the outermost such call.
    fn references(&self) -> FxHashMap<Key, (Span, &'t Name)> {
        let mut found = FxHashMap::default();
        for &(span, name, call) in self.host_calls.iter().filter(|_| self.gpu_work > 0) {
            let shared = if names::says_cpu(name) { &self.given } else { &self.data };
            let results = self.results(call);
            if !call.args.iter().any(|arg| self.has_part(arg, shared)) {
                continue;
            }
            let in_place = call.args.iter().filter(|_| call.library_name().is_some() && self.is_c()).map(container);
            for result in results.into_iter().chain(in_place) {
                result.walk(&mut |part| {
                    let is_new = !self.given.contains(&part.key()) && !self.device.contains(&part.key());
                    if is_new {
                        found.entry(part.key()).or_insert((span, name));
                    }
                    is_new && matches!(part.kind(), Kind::Choice(_) | Kind::Record { .. } | Kind::List(_))
                });
            }
        }
        found
    }

    fn is_getter(&self, function: ItemId) -> bool {
        let signature = self.tests.project.item(function).function().map(|it| it.signature.get());
        let computes = || {
            let summary = self.tests.host.summary(function);
            let is_of_elements = |part: &Value| {
                is_arithmetic(part)
                    && part.involves(|it| matches!(it.kind(), Kind::Element { .. }) && it.ty.is_number())
            };
            matches!(summary.result.kind(), Kind::List(_)) && summary.result.involves(is_of_elements)
        };
        signature.is_some_and(|signature| signature.has_receiver() && signature.params.len() == 1) && !computes()
    }

    /// Whether it gives a list of literals whatever it is given, alone or in a struct beside its sizes.
    fn gives_constants(&self, function: ItemId) -> bool {
        let is_literal = |one: &Value| one.label().is_some() || matches!(one.kind(), Kind::Float);
        let is_constant = |part: &Value| matches!(part.kind(), Kind::List(list) if Entry::values(&list.entries).into_iter().all(is_literal));
        let summary = self.tests.resolver.is_defined(function).then(|| self.tests.host.summary(function));
        summary.is_some_and(|summary| {
            !has(&summary.events, &mut |event| !matches!(event.kind, EventKind::Exit(_)))
                && match summary.result.kind() {
                    Kind::Record { fields, .. } => {
                        fields.iter().all(|(_, field)| is_constant(field) || field.is_param() && field.ty == Ty::USIZE)
                    }
                    _ => is_constant(&summary.result),
                }
        })
    }

    fn is_c(&self) -> bool {
        self.tests.resolver.index.language(self.test) == Language::Cuda
    }

    /// The re-implementation whose result the `sides` of a comparison set against the GPU's.
    fn expectation(
        &self,
        comparison: Span,
        sides: &[Value],
        references: &FxHashMap<Key, (Span, &Name)>,
    ) -> Option<Reimplementation> {
        sides.iter().find(|side| self.gpu_work > 0 && self.is_from_device(side))?;
        let (mut found, mut seen) = (None, FxHashSet::default());
        // The second of a pair is whether the value is set against the GPU's.
        let mut pending: Vec<_> = sides.iter().rev().map(|side| (side, sides.len() > 1)).collect();
        while let Some((value, is_opposed)) = pending.pop().filter(|_| found.is_none()) {
            let key = value.key();
            if !seen.insert((key, is_opposed))
                || is_size(value)
                || self.device.contains(&key)
                || self.data.contains(&key)
            {
                continue;
            }
            found = references.get(&key).filter(|_| is_opposed).map(|&(span, name)| (span, Some(name.clone())));
            let has_device = found.is_none() && self.is_from_device(value);
            if found.is_none() && is_opposed && !has_device && is_arithmetic(value) && self.has_part(value, &self.data)
            {
                found = self.loop_around(value.span, comparison).map(|span| (span, None));
            }
            // Which element is read says nothing of what is expected there.
            if let Kind::Element { base, .. } | Kind::View { base, .. } = value.kind() {
                pending.push((base, is_opposed && !has_device));
                continue;
            }
            let (opposes, is_bound) = match value.kind() {
                Kind::Derived { how: How::Binary(BinaryOp::Eq | BinaryOp::Ne | BinaryOp::Sub), .. } => (true, false),
                Kind::Derived { how: How::Binary(op), .. } => (false, op.is_comparison()),
                Kind::Derived { how: How::Call { name, .. }, operands } => {
                    let compares = names::compares(name) && !names::verifies_proof(name, operands.len());
                    (compares || name.ends_with("sub"), false)
                }
                _ => (false, false),
            };
            // A bound or a tolerance is no expected value.
            let is_opposed = if has_device { opposes } else { is_opposed };
            value.kind().each_part(&mut |part| {
                pending.extend((!is_bound || !has_device || self.is_from_device(part)).then_some((part, is_opposed)));
            });
        }
        found.map(|(span, function)| Reimplementation { span, function, comparison })
    }

    /// The loop that computes at `arithmetic`; for one that also compares, the arithmetic itself.
    fn loop_around(&self, arithmetic: Span, comparison: Span) -> Option<Span> {
        let around = || self.host_loops.iter().copied().filter(|repeat| repeat.contains(arithmetic));
        around().rfind(|repeat| !repeat.contains(comparison)).or(around().next().map(|_| arithmetic))
    }
}

fn is_shape(list: &Ty) -> bool {
    !matches!(list, Ty::Tuple(_)) && list.element() == Ty::USIZE
}

/// A value that fills a whole buffer is only a parameter of it.
fn is_filler(entry: &Entry) -> bool {
    matches!(entry, Entry::Many(fill) if fill.label().is_some() || matches!(fill.kind(), Kind::Float))
}

fn is_collection(value: &Value) -> bool {
    match value.kind() {
        Kind::Memory(_) => true,
        Kind::Derived { how: How::Call { .. }, .. } => !value.ty.is_number() && value.ty != Ty::Text,
        _ => matches!(value.ty, Ty::Sequence(..)),
    }
}

fn is_size(value: &Value) -> bool {
    matches!(value.kind(), Kind::Derived { how: How::Size, .. })
}

fn is_arithmetic(value: &Value) -> bool {
    match value.kind() {
        Kind::Derived { how: How::Binary(op), .. } => {
            !op.is_comparison() && !matches!(op, BinaryOp::And | BinaryOp::Or)
        }
        Kind::Derived { how: How::Negate, .. } => true,
        Kind::Derived { how: How::Call { name, callee: None }, .. } => names::computes(name),
        _ => false,
    }
}

/// To fill one row is to fill the table.
fn outermost_list(part: &Value) -> &Value {
    if let Kind::Element { base, .. } = part.buffer().kind() { outermost_list(base) } else { part.buffer() }
}

/// The container that a C++ iterator is of.
fn container(iterator: &Value) -> &Value {
    match iterator.kind() {
        Kind::Derived { how: How::Call { name, .. }, operands } if name == "begin" => {
            operands.first().unwrap_or(iterator)
        }
        _ => iterator.buffer(),
    }
}

/// Whether generic code is handed numbers, and a type that is named after a GPU.
fn feeds_gpu_backend(call: &Call) -> bool {
    call.args.iter().any(|arg| arg.involves(|part| matches!(part.ty, Ty::Sequence(..))))
        && call.site.iter().flat_map(|site| site.bindings.iter()).any(|(_, ty)| ty.name().is_some_and(says_gpu))
}

fn is_cpu_backend(value: &Value) -> bool {
    value.ty.name().is_some_and(names::says_cpu)
        || matches!(value.kind(), Kind::Constant(name) | Kind::Record { name, .. } if name == "Cpu")
}

/// The outermost calls of closures in an inlined callee.
fn closures_run_by(call: &Call) -> Vec<&Call> {
    let (mut pending, mut found) = (Vec::from_iter(call.events.iter().rev()), Vec::new());
    while let Some(event) = pending.pop() {
        match event.call() {
            Some(inner)
                if matches!(inner.target, Target::Closure)
                    && call.arg_spans.iter().any(|given| inner.events.iter().any(|its| given.contains(its.span))) =>
            {
                found.push(inner)
            }
            _ => pending.extend(Vec::from_iter(event.children().flatten()).into_iter().rev()),
        }
    }
    found
}
