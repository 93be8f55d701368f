//! Goes through one trace in order, noting what holds device data and where that goes back.

use super::mapped::MappedNames;
use super::taint::{Fields, Taint, Taints};
use super::{Destination, RoundTrip};
use crate::analysis::Analysis;
use crate::analysis::dataflow::pass::is_unfollowed;
use crate::analysis::dataflow::region::holders;
use crate::analysis::trace::{
    self, Arm, Branch, BranchKind, Call, Event, EventKind, Exit, Launch, Leave, Target, Trace,
};
use crate::analysis::value::{How, Key, Kind, Test, Ty, Value};
use crate::model::api::{Direction, Operation, Space};
use crate::model::*;
use rustc_hash::FxHashSet;

#[derive(Default)]
pub struct Outcome {
    pub trips: Vec<RoundTrip>,
    /// The numbers that stay in fields and globals, in order.
    pub stored: Vec<((ItemId, Name), Taint)>,
    /// Whether a caller gets hold of device data.
    pub leaks: bool,
}

pub struct Walk<'a> {
    analysis: &'a Analysis<'a>,
    taints: Taints<'a>,
    outcome: Outcome,
    /// Everything that the geometry of a launch, or the size that an allocating helper is given, is made from.
    sizes: FxHashSet<Key>,
    /// The sources that have been reported for deciding a launch.
    deciding: FxHashSet<Key>,
    /// Each write so far, and whether of a computed value. A loop is walked again if this has grown.
    written: FxHashSet<(Key, bool)>,
    /// How many more helpers may be entered.
    allowance: u32,
}

/// A launch or a mapped write, and where it is.
type Work = (Destination, Span);

/// What is around an event.
#[derive(Clone, Copy, Default)]
struct Context<'t> {
    /// The device data that decides whether it happens.
    control: Option<Taint>,
    /// The work that a `break` or a `continue` would skip, and that a `return` would.
    rest_of_loop: Option<Work>,
    rest_of_call: Option<Work>,
    call: Option<(Span, &'t Call)>,
}

impl<'a> Walk<'a> {
    pub fn new(analysis: &'a Analysis<'a>, names: &'a MappedNames, fields: Fields) -> Self {
        const MOST_HELPERS: u32 = 24;
        let (outcome, sizes, deciding, written) = Default::default();
        let taints = Taints::new(analysis, names, fields);
        Walk { analysis, taints, outcome, sizes, deciding, written, allowance: MOST_HELPERS }
    }

    pub fn run(mut self, trace: &Trace) -> Outcome {
        self.outcome.leaks |= self.function(trace).is_some() || self.taints.is_mapped(&trace.result);
        self.outcome
    }

    /// Gives the taint of the result.
    fn function(&mut self, trace: &Trace) -> Option<Taint> {
        trace::walk(&trace.events, &mut |event| {
            let sizes: Vec<_> = match &event.kind {
                EventKind::Launch(launch) => launch.grid.iter().chain(&launch.block).chain(&launch.shared).collect(),
                EventKind::Call(call) if self.allocates(call) => {
                    let shapes = call.args.iter().map(Value::buffer).filter(|arg| arg.ty.element() == Ty::USIZE);
                    self.taints.shapes.extend(shapes.map(Value::key));
                    call.args.iter().collect()
                }
                _ => return,
            };
            sizes.into_iter().for_each(|size| size.walk(&mut |part| self.sizes.insert(part.key())));
        });
        self.events(&trace.events, Context::default());
        self.taints.of(&trace.result)
    }

    fn allocates(&self, call: &Call) -> bool {
        let Target::Function(callee) = call.target else { return false };
        let name = &self.analysis.project.item(callee).name;
        name.contains("alloc")
            || matches!(name.trim_start_matches("try_"), "empty" | "zeros" | "zeroed" | "ones" | "with_capacity")
    }

    fn events<'t>(&mut self, events: &'t [Event], context: Context<'t>) {
        let mut next_work = None;
        for (position, event) in events.iter().enumerate() {
            let mut context = context;
            if matches!(event.kind, EventKind::Branch(_) | EventKind::Loop(_)) {
                if next_work.is_none_or(|(at, _)| at <= position) {
                    let later =
                        (position + 1..events.len()).find_map(|at| Some((at, Some(self.work_in(&events[at..=at])?))));
                    next_work = later.or(Some((events.len(), None)));
                }
                context.rest_of_call = next_work.and_then(|(_, span)| span).or(context.rest_of_call);
            }
            match &event.kind {
                EventKind::Launch(launch) => self.launch(launch, event.span),
                EventKind::Copy(copy) => self.copy(copy, event.span, context),
                EventKind::Operation { kind, operands, .. } => self.operation(*kind, operands, event.span),
                EventKind::Store { place, value } => self.store(place, value, event.span, context),
                EventKind::Branch(branch) => self.branch(branch, event.home, context),
                EventKind::Loop(repeat) => self.repetition(repeat, context),
                EventKind::Call(call) => self.call(call, event.span, context),
                _ => {}
            }
        }
    }

    /// The first launch or mapped write among `events`.
    fn work_in(&self, events: &[Event]) -> Option<Work> {
        events.iter().find_map(|event| match &event.kind {
            EventKind::Launch(_) | EventKind::Operation { kind: Operation::Work | Operation::Replay, .. } => {
                Some((Destination::Launch, event.span))
            }
            EventKind::Store { place, .. } if self.is_mapped_place(place) => {
                Some((Destination::MappedWrite, event.span))
            }
            EventKind::Call(call) => self.work_in(&call.events).map(|(destination, _)| (destination, event.span)),
            _ => event.children().find_map(|inner| self.work_in(inner)),
        })
    }

    /// What is computed from the same read afterwards has the same cause.
    fn report_decision(&mut self, control: Option<Taint>, (destination, span): Work) {
        self.report(control, destination, span);
        self.deciding.extend(control.map(|taint| taint.source));
    }

    fn report(&mut self, taint: Option<Taint>, destination: Destination, destination_span: Span) {
        if let Some(Taint { source, read, computation: Some(computation) }) = taint
            && !self.deciding.contains(&source)
        {
            self.outcome.trips.push(RoundTrip { read, computation, destination, destination_span });
        }
    }

    fn write(&mut self, target: &Value, taint: Taint) {
        let is_shared = |holder: &Value| matches!(holder.kind(), Kind::Param { .. } | Kind::Item(_));
        self.outcome.leaks |= holders(target).any(is_shared) || matches!(target.kind(), Kind::Field { .. });
        self.written.insert((target.key(), taint.computation.is_some()));
        self.taints.contents.insert(target.key(), taint);
    }

    fn launch(&mut self, launch: &Launch, span: Span) {
        let mut arguments = Vec::new();
        launch.arguments.iter().flatten().for_each(|entry| entry.each_value(&mut |value| arguments.push(value)));
        let is_size = |value: &Value| !value.buffer().ty.is_float() && self.sizes.contains(&value.buffer().key());
        let data = arguments.iter().filter(|value| !is_size(value)).filter_map(|value| self.taints.of(value));
        self.report(Taint::first(data), Destination::KernelArgument, span);
        let chosen = self.taints.of(&launch.function).map(|taint| taint.computed(launch.function.span));
        self.report(chosen, Destination::Launch, span);
        for buffer in arguments.into_iter().map(Value::buffer) {
            if matches!(buffer.kind(), Kind::Memory(Space::Managed)) {
                self.write(buffer, Taint::read(buffer, span));
            }
        }
        self.note_device_run();
    }

    fn note_device_run(&mut self) {
        self.taints.has_device_run = true;
        self.written.insert((Key::of("device"), false));
    }

    fn operation(&mut self, kind: Operation, operands: &[Value], span: Span) {
        let (given, destination) = match kind {
            Operation::Fill => {
                (operands.get(1..2).filter(|_| operands.len() > 2).unwrap_or_default(), Destination::Upload)
            }
            Operation::Work => (operands, Destination::KernelArgument),
            Operation::Replay => (&[][..], Destination::Launch),
            _ => return,
        };
        // The integers that a library is given are sizes.
        let data = given.iter().filter(|value| kind == Operation::Fill || !value.ty.is_number() || value.ty.is_float());
        self.report(Taint::first(data.filter_map(|value| self.taints.of(value))), destination, span);
        self.note_device_run();
    }

    fn copy(&mut self, copy: &trace::Copy, span: Span, context: Context) {
        let (Some(from), Some(to)) = (&copy.from, &copy.to) else { return };
        let given = self.taints.of(from);
        match self.analysis.direction_of(copy) {
            Some(Direction::DeviceToHost) => {
                self.write(to.buffer(), Taint::read(to.buffer(), context.site_for(from, span)));
                self.note_device_run();
            }
            Some(Direction::HostToDevice) => self.report(given, Destination::Upload, context.site_for(from, span)),
            Some(Direction::HostToHost) if self.taints.is_mapped(to) => {
                self.report(given, Destination::MappedWrite, span)
            }
            Some(Direction::HostToHost) => given.into_iter().for_each(|taint| self.write(to.buffer(), taint)),
            _ => {}
        }
    }

    fn is_mapped_place(&self, place: &Value) -> bool {
        match place.kind() {
            Kind::Element { base, .. } => self.taints.is_mapped(base) || self.is_mapped_place(base.buffer()),
            Kind::Field { base, .. } if matches!(base.ty, Ty::Pointer(_)) => self.taints.is_mapped(base),
            Kind::Field { base, .. } => self.is_mapped_place(base),
            _ => false,
        }
    }

    fn store(&mut self, place: &Value, value: &Value, span: Span, context: Context) {
        let taint = Taint::first(context.control.into_iter().chain(self.taints.of(value)));
        if self.is_mapped_place(place) {
            return self.report(taint, Destination::MappedWrite, context.site_for(value, span));
        }
        match (place.kind(), taint) {
            (Kind::Element { base, .. }, Some(taint)) => {
                let old = self.taints.contents.get(&base.buffer().key()).copied();
                Taint::first(old.into_iter().chain([taint]))
                    .into_iter()
                    .for_each(|both| self.write(base.buffer(), both));
            }
            // The host fills the buffer anew.
            (Kind::Element { base, index }, None) if index.as_ref().is_none_or(|index| index.int().is_none()) => {
                self.taints.contents.remove(&base.buffer().key());
            }
            (Kind::Element { .. }, None) | (_, None) => {}
            (_, Some(taint)) => {
                self.write(place, taint);
                if let Kind::Field { base, .. } = place.kind()
                    && matches!(base.kind(), Kind::Element { .. })
                {
                    self.store(base, value, span, context);
                }
                let is_lasting =
                    holders(place).last().is_some_and(|whole| !matches!(whole.kind(), Kind::Record { .. }));
                let home = self.analysis.home_of(place).filter(|_| is_lasting && place.ty.is_number());
                self.outcome.stored.extend(home.map(|(owner, name)| ((owner, name.clone()), taint)));
            }
        }
    }

    fn branch<'t>(&mut self, branch: &'t Branch, home: ItemId, context: Context<'t>) {
        let live: Vec<_> = branch.arms.iter().filter(|arm| !self.is_failure(arm, home)).collect();
        let is_present = |arm: &Arm| arm.guard.0.iter().take(1).any(|test| test.labels[..] == [Test::present()]);
        let is_choice = branch.kind == BranchKind::Ordinary && live.len() > 1 && !branch.arms.iter().any(is_present);
        let control = is_choice.then(|| self.decision(&branch.condition, branch.condition_span)).flatten();
        if let Some(taint) = control {
            self.taints.tests.extend(branch.arms.iter().filter_map(|arm| Some((arm.guard.0.first()?.subject, taint))));
            let skipped = live.iter().find_map(|arm| match arm.leaves {
                _ if live.iter().all(|other| other.leaves == arm.leaves) => None,
                Some(Leave::Return) => context.rest_of_call,
                Some(Leave::Round) => context.rest_of_loop,
                _ => None,
            });
            if let Some(work) = live.iter().find_map(|arm| self.work_in(&arm.events)).or(skipped) {
                self.report_decision(control, work);
            }
        }
        for arm in &branch.arms {
            self.events(&arm.events, Context { control: context.control.or(control), ..context });
        }
    }

    /// An arm that ends in an error is an assertion. C reports one by returning anything but zero or `true`.
    fn is_failure(&self, arm: &Arm, home: ItemId) -> bool {
        let is_error_code = |event: &Event| match &event.kind {
            EventKind::Exit(Exit::Return(Some(status))) => match status.kind() {
                Kind::Int(code) => *code != 0,
                Kind::Bool(success) => !success,
                Kind::Constant(name) => !name.to_ascii_lowercase().contains("success"),
                _ => false,
            },
            _ => false,
        };
        matches!(arm.leaves, Some(Leave::Fail | Leave::Panic))
            || self.analysis.index.language(home) == Language::Cuda && arm.events.last().is_some_and(is_error_code)
    }

    /// The taint of a condition, unless it only keeps an empty grid from being launched.
    fn decision(&self, condition: &Value, span: Span) -> Option<Taint> {
        let is_size = |value: &Value| !value.ty.is_float() && self.sizes.contains(&value.key());
        let guards_size = matches!(condition.kind(), Kind::Derived { how: How::Binary(op), operands }
            if op.is_comparison() && operands.iter().any(is_size) && operands.iter().any(|end| end.int() == Some(0)));
        // Which variant wraps the data is the host's own choice.
        let is_wrapper = matches!(condition.ty, Ty::Named(_)) && condition.ty.definition().is_some();
        let decides = |taint: &Taint| {
            !guards_size && (!is_wrapper || matches!(condition.kind(), Kind::Choice(_)) && taint.computation.is_some())
        };
        self.taints.of(condition).filter(decides).map(|taint| taint.computed(span))
    }

    fn repetition<'t>(&mut self, repeat: &'t trace::Loop, context: Context<'t>) {
        const MOST_ROUNDS: usize = 3;
        let work = self.work_in(&repeat.events);
        let inside = Context { rest_of_loop: work, rest_of_call: work.or(context.rest_of_call), ..context };
        for _ in 0..MOST_ROUNDS {
            let known = self.written.len();
            let range = repeat.over.iter().filter(|over| matches!(over.kind(), Kind::Derived { how: How::Range, .. }));
            if let Some(work) = work {
                let mut limits = repeat.condition.iter().chain(range);
                let control = limits.find_map(|limit| Some(self.taints.of(limit)?.computed(limit.span)));
                self.report_decision(control, work);
            }
            self.events(&repeat.events, inside);
            for (before, assigned) in repeat.carried() {
                let taint = Taint::first(assigned.iter().filter_map(|value| self.taints.of(value)));
                taint.into_iter().for_each(|taint| self.write(before, taint));
            }
            if self.written.len() == known {
                break;
            }
        }
    }

    fn call<'t>(&mut self, call: &'t Call, span: Span, context: Context<'t>) {
        match (&call.target, &call.args[..]) {
            (Target::Function(callee), _) if is_unfollowed(call) => self.enter(*callee, call),
            (Target::Method(name), [receiver, given @ ..]) if self.taints.names.is_type(&receiver.ty) => {
                if ["write", "set", "store", "copy_from", "fill", "put"].iter().any(|prefix| name.starts_with(prefix)) {
                    let taints =
                        context.control.into_iter().chain(given.iter().filter_map(|value| self.taints.of(value)));
                    self.report(Taint::first(taints), Destination::MappedWrite, span);
                }
            }
            (Target::Method(name), [list, ..]) if let Some(taint) = self.selection(name, list, span, context) => {
                let changed = if matches!(call.result.kind(), Kind::List(_)) { &call.result } else { list.buffer() };
                self.write(changed, taint);
                self.taints.selections.extend((!name.starts_with("sort")).then(|| changed.key()));
            }
            _ => {
                let inside = Context { control: context.control, call: Some((span, call)), ..Context::default() };
                self.events(&call.events, inside);
            }
        }
    }

    /// The taint that a method of `list` gives by letting device data choose or order the elements.
    fn selection(&self, method: &str, list: &Value, span: Span, context: Context) -> Option<Taint> {
        match method {
            "push" | "push_back" | "emplace_back" => context.control.filter(|_| matches!(list.kind(), Kind::List(_))),
            "collect" | "map" | "copied" | "cloned" => {
                self.taints.of(list).filter(|_| self.taints.selections.contains(&list.key()))
            }
            _ if matches!(method, "filter" | "retain" | "take_while" | "skip_while") || method.starts_with("sort") => {
                Some(self.taints.of_elements(list).filter(|_| !list.ty.is_number())?.computed(span))
            }
            _ => None,
        }
    }

    /// Walks the trace of a helper that the caller's passes over, if it can get at device data.
    fn enter(&mut self, callee: ItemId, call: &Call) {
        let (analysis, item) = (self.analysis, self.analysis.project.item(callee));
        let Some(function) = item.function().filter(|function| function.body.is_some()) else { return };
        // C++ has no parameter for the receiver.
        let args = &call.args[call.args.len().saturating_sub(function.signature.get().params.len())..];
        let mut taints = Taints::new(analysis, self.taints.names, self.taints.fields.clone());
        let parameter = |index: usize| Key::of((callee, "parameter", index));
        for (index, arg) in args.iter().enumerate() {
            if self.taints.is_mapped(arg) && self.taints.of_elements(arg).is_some() {
                taints.mapped.insert(parameter(index));
            } else {
                taints.contents.extend(self.taints.of(arg).map(|taint| (parameter(index), taint)));
            }
        }
        taints.fields.extend(self.outcome.stored.iter().cloned());
        let owns_field = |(owner, _): &(ItemId, Name)| call.args.iter().any(|arg| arg.ty.definition() == Some(*owner));
        let is_given = !taints.contents.is_empty() || !taints.mapped.is_empty() || taints.fields.keys().any(owns_field);
        if self.allowance == 0 || !is_given && taints.names.users.binary_search(&callee).is_err() {
            return;
        }
        let trace = analysis.dataflow.helper_traces.get(callee, || analysis.full_trace(callee).into());
        let mut inner =
            Walk { taints, allowance: self.allowance - 1, ..Walk::new(analysis, self.taints.names, Fields::default()) };
        inner.deciding.clone_from(&self.deciding);
        let result = inner.function(&trace);
        self.allowance = inner.allowance;
        self.outcome.trips.append(&mut inner.outcome.trips);
        self.outcome.leaks |= !inner.outcome.stored.is_empty();
        self.taints.fields.extend(inner.outcome.stored.iter().cloned());
        self.outcome.stored.append(&mut inner.outcome.stored);
        result.into_iter().for_each(|taint| self.write(&call.result, taint));
        for (index, arg) in args.iter().enumerate() {
            if inner.written.contains(&(parameter(index), true)) {
                let left = inner.taints.contents.get(&parameter(index)).copied();
                left.into_iter().for_each(|taint| self.write(arg.buffer(), taint));
            }
        }
    }
}

impl Context<'_> {
    /// The call of a helper that is handed `value` says more than the line inside it.
    fn site_for(&self, value: &Value, own: Span) -> Span {
        let is_given = |arg: &Value| holders(value).take(2).any(|holder| holder.key() == arg.buffer().key());
        self.call.filter(|(_, call)| call.args.iter().any(is_given)).map_or(own, |(span, _)| span)
    }
}
