//! Goes through one summary in order, noting what holds device data and where that goes back.

use super::MappedNames;
use super::values::{Taint, Taints};
use super::{Destination, Effect, RoundTrips, Source};
use crate::analysis::facts::prelude::*;

pub(super) struct Walk<'a> {
    pub trips: &'a RoundTrips<'a>,
    /// What a callee does with the data of one source.
    pub of_callee: &'a mut dyn FnMut(ItemId, Source) -> BTreeSet<Effect>,
    pub taints: Taints<'a>,
    pub effects: BTreeSet<Effect>,

    /// The sources that have been reported for deciding a launch.
    deciding: FxHashSet<Key>,
    /// Each write so far, and whether of a computed value. A loop is walked again if this has grown.
    written: FxHashSet<(Key, bool)>,
    /// What the host has overwritten, which is still there on the other arms of a branch.
    overwritten: Vec<(Key, Taint)>,
    /// The arms of the first branch that takes device data in a loop, and goes the same way in each round.
    modes: Vec<Guard>,
}

/// A launch or a mapped write, and where it is.
type Work = (Destination, Span);

/// What is around an event.
#[derive(Clone, Copy, Default)]
pub(super) struct Context<'t> {
    /// The device data that decides whether it happens.
    pub control: Option<Taint>,
    /// What a `break` or a `continue` would skip.
    rest_of_loop: &'t [Event],
    rest_of_call: Option<&'t Rest<'t>>,
    outermost_loop: Option<Span>,
}

/// What a `return` would skip, from the innermost list of events outwards.
struct Rest<'t>(&'t [Event], Option<&'t Rest<'t>>);

impl<'a> Walk<'a> {
    pub fn new(
        trips: &'a RoundTrips<'a>,
        names: &'a MappedNames,
        source: &'a Source,
        of_callee: &'a mut dyn FnMut(ItemId, Source) -> BTreeSet<Effect>,
    ) -> Self {
        let (taints, (effects, deciding, written, overwritten, modes)) =
            (Taints::new(trips, names, source), Default::default());
        Walk { trips, of_callee, taints, effects, deciding, written, overwritten, modes }
    }

    /// One run of a loop stays in one mode, so what one mode reads does not reach the arm of another.
    pub fn run(mut self, summary: &Summary) -> BTreeSet<Effect> {
        self.go_through(summary);
        if self.modes.is_empty() || self.effects.is_empty() {
            return self.effects;
        }
        let in_mode = |mode| {
            let mut walk = Walk::new(self.trips, self.taints.names, self.taints.source, self.of_callee);
            walk.taints.mode = mode;
            walk.go_through(summary);
            walk.effects
        };
        self.modes.into_iter().flat_map(in_mode).collect()
    }

    fn go_through(&mut self, summary: &Summary) {
        let (params, mut context) = (self.trips.host.parameters(summary.function), Context::default());
        match self.taints.source {
            Source::Parameter(index, field) if let Some(param) = params.get(*index) => {
                self.note(param, field.as_ref(), Taint::read(param, param.span))
            }
            Source::Mapped(index) => self.taints.mapped.extend(params.get(*index).map(Value::key)),
            Source::Control => context.control = Some(Taint::read(&summary.result, summary.result.span)),
            _ => {}
        }
        self.taints.sizes = self.trips.sizes_in(summary.function);
        self.events(&summary.events, context);
        self.effects.extend(
            self.taints.parts_of(&summary.result).into_iter().map(|(field, taint)| Effect::Returns(field, taint)),
        );
        self.effects.extend(
            (*self.taints.source == Source::Device && self.taints.is_mapped(&summary.result)).then_some(Effect::Lends),
        );
    }

    pub fn is_size(&self, value: &Value) -> bool {
        !value.buffer().ty.is_float()
            && !value.buffer().ty.element().is_float()
            && self.taints.sizes.all.contains(&value.buffer().key())
    }

    /// Walks the events of a closure or an inlined callee, which a `return` leaves.
    pub fn body(&mut self, events: &[Event], context: Context) {
        self.events(events, Context { control: context.control, ..Context::default() });
    }

    fn events(&mut self, events: &[Event], context: Context) {
        for (position, event) in events.iter().enumerate() {
            let rest = Rest(&events[position + 1..], context.rest_of_call);
            let context = Context { rest_of_call: Some(&rest), ..context };
            match &event.kind {
                EventKind::Launch(launch) => self.launch(launch, event.span),
                EventKind::Copy(copy) => self.copy(copy, event.span),
                EventKind::Operation { kind, operands, .. } => self.operation(*kind, operands, event.span),
                EventKind::Store { place, value } => self.store(place, value, event.span, context),
                EventKind::Branch(branch) => self.branch(branch, event.home, context),
                EventKind::Loop(repeat) => {
                    let outermost_loop = context.outermost_loop.or(Some(event.span));
                    self.repetition(repeat, Context { outermost_loop, ..context })
                }
                EventKind::Call(call) => self.call(call, event.span, context),
                _ => {}
            }
        }
    }

    /// The first launch or mapped write among `events`.
    fn work_in(&self, events: &[Event]) -> Option<Work> {
        events.iter().find_map(|event| match &event.kind {
            EventKind::Store { place, .. } if self.is_mapped_place(place) => {
                Some((Destination::MappedWrite, event.span))
            }
            EventKind::Branch(_) | EventKind::Loop(_) => event.children().find_map(|inner| self.work_in(inner)),
            _ => self.trips.graph.leads_to(event, Goal::Work).then_some((Destination::Launch, event.span)),
        })
    }

    /// What is computed from the same read afterwards has the same cause.
    fn report_decision(&mut self, control: Option<Taint>, (destination, span): Work) {
        self.report(control, destination, span);
        self.deciding.extend(control.map(|taint| taint.source));
    }

    pub fn report(&mut self, taint: Option<Taint>, destination: Destination, span: Span) {
        let matters = |taint: &Taint| {
            !self.deciding.contains(&taint.source)
                && (taint.computation.is_some() || *self.taints.source != Source::Device)
        };
        self.effects.extend(taint.filter(matters).map(|taint| Effect::Sends(taint, destination, span)));
    }

    pub fn write(&mut self, target: &Value, taint: Taint) {
        match target.kind() {
            Kind::Field { base, variant: None, name } => self.write_part(base, Some(name), taint),
            _ => self.write_part(target, None, taint),
        }
    }

    /// Writes all of `target`, or one field.
    pub fn write_part(&mut self, target: &Value, field: Option<&Name>, taint: Taint) {
        self.effects.extend(target.parameter().map(|index| Effect::Writes(index, field.cloned(), taint)));
        self.note(target, field, taint);
    }

    fn note(&mut self, target: &Value, field: Option<&Name>, taint: Taint) {
        let key = field.map_or(target.key(), |name| target.field_key(None, name));
        field.into_iter().for_each(|name| _ = self.taints.fields.entry(target.key()).or_default().insert(name.clone()));
        self.written.insert((key, taint.computation.is_some()));
        if self.taints.contents.insert(key, taint) != Some(taint) {
            self.taints.renew();
        }
    }

    fn launch(&mut self, launch: &Launch, span: Span) {
        let mut arguments = Vec::new();
        launch.arguments.iter().flatten().for_each(|entry| entry.each_value(&mut |value| arguments.push(value)));

        let data =
            arguments.iter().filter(|value| !self.is_size(value)).filter_map(|value| self.taints.of_bytes(value));
        self.report(Taint::first(data), Destination::KernelArgument, span);
        let chosen = self.taints.of(&launch.function).map(|taint| taint.computed(launch.function.span));
        self.report(chosen, Destination::Launch, span);
        self.run_device(arguments, span);
    }

    /// The device works with `operands`, so the host may find its results in shared memory.
    pub fn run_device<'v>(&mut self, operands: impl IntoIterator<Item = &'v Value>, span: Span) {
        for buffer in operands
            .into_iter()
            .map(Value::buffer)
            .filter(|buffer| matches!(buffer.kind(), Kind::Memory(Space::Managed)))
        {
            if *self.taints.source == Source::Device {
                self.write(buffer, Taint::read(buffer, span));
            }
        }
        if !std::mem::replace(&mut self.taints.has_device_run, true) {
            self.taints.renew();
        }
        self.written.insert((Key::of("device"), false));
    }

    pub fn operation(&mut self, kind: Operation, operands: &[Value], span: Span) {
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
        self.run_device([], span);
    }

    fn copy(&mut self, copy: &Copy, span: Span) {
        let (Some(from), Some(to)) = (&copy.from, &copy.to) else { return };
        let given = self.taints.of_bytes(from);
        if given.is_none() && *self.taints.source != Source::Device {
            return;
        }
        let is_shown = || copy.direction.is_some() || self.trips.origin.memory_of(from).space == Some(Space::Device);
        match self.trips.origin.direction_of(copy) {
            Some(Direction::DeviceToHost) if *self.taints.source == Source::Device && is_shown() => {
                self.write(to.buffer(), Taint::read(to.buffer(), span));
                self.run_device([], span);
            }
            Some(Direction::HostToDevice) => self.report(given, Destination::Upload, span),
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
            return self.report(taint, Destination::MappedWrite, span);
        }
        match (place.kind(), taint) {
            (Kind::Element { base, .. }, Some(taint)) => {
                let old = self.taints.contents.get(&base.buffer().key()).copied();
                Taint::first(old.into_iter().chain([taint]))
                    .into_iter()
                    .for_each(|both| self.write(base.buffer(), both));
                if place.ty.is_number() {
                    self.leave_in(base.buffer(), taint);
                }
            }
            // The host fills the buffer anew.
            (Kind::Element { base, index }, None)
                if index
                    .as_ref()
                    .map_or(matches!(value.kind(), Kind::Element { .. }), |index| index.int().is_none()) =>
            {
                if let Some(old) = self.taints.contents.remove_entry(&base.buffer().key()) {
                    self.overwritten.push(old);
                    self.taints.renew();
                }
            }
            (Kind::Element { .. }, None) | (_, None) => {}
            (_, Some(taint)) => {
                self.write(place, taint);
                if let Kind::Field { base, .. } = place.kind()
                    && matches!(base.kind(), Kind::Element { .. })
                {
                    self.store(base, value, span, context);
                }
                if place.ty.is_number() {
                    self.leave_in(place, taint);
                }
            }
        }
    }

    /// Notes that other functions find the data in `place`, if that is a field or a global that outlives this one.
    fn leave_in(&mut self, place: &Value, taint: Taint) {
        let is_lasting = place.holders().last().is_some_and(|whole| !matches!(whole.kind(), Kind::Record { .. }));
        self.effects.extend(place.place().filter(|_| is_lasting).map(|place| Effect::Stores(place, taint)));
    }

    fn branch(&mut self, branch: &Branch, home: ItemId, context: Context) {
        let live: Vec<_> = branch.arms.iter().filter(|arm| !self.is_failure(arm, home)).collect();
        let is_present = |arm: &Arm| arm.guard.iter().take(1).any(|test| test.aspect != Aspect::Label);
        let is_choice = branch.kind == BranchKind::Ordinary && live.len() > 1 && !branch.arms.iter().any(is_present);
        let control = is_choice.then(|| self.decision(&branch.condition, branch.condition_span)).flatten();
        if let Some(taint) = control {
            self.taints.tests.extend(branch.arms.iter().filter_map(|arm| Some((arm.guard.first()?.subject, taint))));
            self.taints.renew();
            let skipped = || {
                live.iter().find_map(|arm| match arm.leaves {
                    _ if live.iter().all(|other| other.leaves == arm.leaves) => None,
                    Some(Leave::Return) => {
                        std::iter::successors(context.rest_of_call, |rest| rest.1).find_map(|rest| self.work_in(rest.0))
                    }
                    Some(Leave::Break | Leave::Continue) => self.work_in(context.rest_of_loop),
                    _ => None,
                })
            };
            if let Some(work) = live.iter().find_map(|arm| self.work_in(&arm.events)).or_else(skipped) {
                self.report_decision(control, work);
            }
        }
        let (written, is_first) = (self.written.len(), self.modes.is_empty());
        for arm in &branch.arms {
            if !self.taints.mode.allows(&arm.guard) || self.is_dead(arm) {
                self.taints.skip(arm);
                continue;
            }
            let before = self.overwritten.len();
            self.events(&arm.events, Context { control: context.control.or(control), ..context });
            for (key, taint) in self.overwritten.drain(before..) {
                self.taints.contents.entry(key).or_insert(taint);
                self.taints.renew();
            }
        }
        let is_fixed_in = |repeat| is_fixed_in(&branch.condition, repeat);
        if is_first && is_choice && self.written.len() > written && context.outermost_loop.is_some_and(is_fixed_in) {
            self.modes = branch.arms.iter().map(|arm| arm.guard.clone()).collect();
        }
    }

    /// Whether the arm gets to the device through an `Option` that is never set.
    fn is_dead(&self, arm: &Arm) -> bool {
        let needed = arm.guard.iter().filter(|test| test.aspect == Aspect::Present && test.holds);
        needed.filter_map(|test| test.term.place()).any(|place| {
            self.trips.origin.is_never_assigned(&place)
                && has(&arm.events, &mut |event| self.trips.graph.leads_to(event, Goal::Gpu))
                && self.trips.origin.is_always_absent(&place)
        })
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
            || self.trips.resolver.index.language(home) == Language::Cuda
                && arm.events.last().is_some_and(is_error_code)
    }

    /// The taint of a condition, unless it only keeps an empty grid from being launched.
    fn decision(&self, condition: &Value, span: Span) -> Option<Taint> {
        let is_size = |value: &Value| !value.ty.is_float() && self.taints.sizes.all.contains(&value.key());
        let guards_size = matches!(condition.kind(), Kind::Derived { how: How::Binary(op), operands }
            if op.is_comparison() && operands.iter().any(is_size) && operands.iter().any(|end| end.int() == Some(0)));
        // Which variant wraps the data is the host's own choice.
        let is_wrapper = matches!(condition.ty, Ty::Named(_)) && condition.ty.definition().is_some();
        let decides = |taint: &Taint| {
            !guards_size && (!is_wrapper || matches!(condition.kind(), Kind::Choice(_)) && taint.computation.is_some())
        };
        self.taints.of(condition).filter(decides).map(|taint| taint.computed(span))
    }

    fn repetition(&mut self, repeat: &Loop, context: Context) {
        let rest = Rest(&repeat.events, context.rest_of_call);
        let inside = Context { rest_of_loop: &repeat.events, rest_of_call: Some(&rest), ..context };
        loop {
            let known = self.written.len();
            let range = repeat.over.iter().filter(|over| matches!(over.kind(), Kind::Derived { how: How::Range, .. }));
            let control = repeat
                .condition
                .iter()
                .chain(range)
                .find_map(|limit| Some(self.taints.of(limit)?.computed(limit.span)));
            if let Some(work) = control.and_then(|_| self.work_in(&repeat.events)) {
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
}

/// Whether the condition is the same in every round of the loop at `repeat`.
fn is_fixed_in(condition: &Value, repeat: Span) -> bool {
    !condition.involves(|part| match part.kind() {
        Kind::Derived { how: How::Round | How::Varying, .. } => true,
        Kind::Derived { how: How::Call { .. }, .. } | Kind::Element { .. } | Kind::Opaque => {
            part.made_at().file != repeat.file || repeat.contains(part.made_at())
        }
        _ => false,
    })
}
