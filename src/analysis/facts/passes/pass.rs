//! The GPU events of one summary, laid out in a row with what each does to buffers.

use super::Passes;
use super::region::{Cells, Position, Region, contains, contents, leads_to, lies_around};
use crate::analysis::facts::prelude::*;
use crate::analysis::kernel::{ParamEffects, Slot};
use std::cell::OnceCell;

pub struct Pass<'t> {
    pub passes: &'t Passes<'t>,
    pub summary: &'t Summary,
    pub steps: Vec<Step<'t>>,
}

pub struct Step<'t> {
    pub event: &'t Event,
    /// The branches, loops and calls around it, outermost first, each with the number of its arm.
    within: Vec<(&'t Event, usize)>,
    variants: OnceCell<Vec<Variant>>,
    /// The [`contents`] of a call's arguments.
    given: OnceCell<FxHashSet<Key>>,
}

/// One kernel that a launch may start, with an argument for each parameter.
pub struct Variant {
    pub kernel: ItemId,
    pub operands: Vec<Operand>,
}

pub struct Operand {
    pub value: Value,
    pub span: Span,
    /// `None` for a scalar or a struct.
    pub region: Option<Region>,
}

/// A launch, as a finding names it.
#[derive(Clone)]
pub struct LaunchSite {
    pub span: Span,
    pub kernel: ItemId,
}

impl<'t> Pass<'t> {
    pub fn new(passes: &'t Passes<'t>, summary: &'t Summary) -> Self {
        Pass::with(passes, summary, &|_| &[])
    }

    /// `launches_of` gives the launches that stand for a call, which follow that call's own step.
    pub fn with(passes: &'t Passes<'t>, summary: &'t Summary, launches_of: &dyn Fn(&Event) -> &'t [Event]) -> Self {
        let mut pass = Pass { passes, summary, steps: Vec::new() };
        pass.add(&summary.events, &mut Vec::new(), launches_of);
        pass
    }

    fn add(
        &mut self,
        events: &'t [Event],
        within: &mut Vec<(&'t Event, usize)>,
        launches_of: &dyn Fn(&Event) -> &'t [Event],
    ) {
        for event in events {
            let is_step = match &event.kind {
                EventKind::Launch(launch) => !launch.is_disabled,
                EventKind::Call(call) => {
                    !call.is_followed
                        && call.events.is_empty()
                        && !matches!(call.target, Target::Closure)
                        && (!call.callees().is_empty()
                            || call.seems_gpu_work
                            || call.result.call_name() == call.library_name())
                }
                EventKind::Copy(_)
                | EventKind::Alloc { .. }
                | EventKind::Operation { .. }
                | EventKind::Read { .. }
                | EventKind::Capture { .. } => true,
                EventKind::Store { place, .. } => is_in_memory(place),
                _ => false,
            };
            if is_step {
                self.steps.push(Step {
                    event,
                    within: within.clone(),
                    variants: OnceCell::new(),
                    given: OnceCell::new(),
                });
            }
            for (arm, inner) in
                event.children().enumerate().chain([(0, launches_of(event))]).filter(|(_, inner)| !inner.is_empty())
            {
                within.push((event, arm));
                with_stack(|| self.add(inner, within, launches_of));
                within.pop();
            }
        }
    }

    /// Empty for a launch that is not wholly understood, and for any other step.
    pub fn variants(&self, step: usize) -> &[Variant] {
        let step = &self.steps[step];
        step.variants.get_or_init(|| step.launch().and_then(|its| self.resolve(its)).unwrap_or_default())
    }

    fn resolve(&self, launch: &Launch) -> Option<Vec<Variant>> {
        let passes = self.passes;
        let shapes = passes.linker.shapes(launch, launch.arguments.as_ref()?, self.summary)?;
        let mut variants = Vec::new();
        for &(ref guard, kernel) in &passes.linker.kernels_launched(launch, self.summary.function).kernels {
            let wanted = passes.linker.wanted(kernel)?;
            let fits =
                |count: usize| count == wanted.len() || launch.passing == Passing::Compiled && count < wanted.len();
            for shape in shapes.iter().filter(|shape| guard.allows(&shape.guard)) {
                if !shape.is_exact() {
                    return None;
                }
                let mut pairs: Vec<_> = wanted.iter().zip(&shape.arguments).collect();
                pairs.dedup_by_key(|(wanted, _)| wanted.param);
                let operands = pairs.into_iter().map(|(wanted, passed)| Operand {
                    value: passed.value.clone(),
                    span: passed.span,
                    region: match &wanted.abi {
                        Abi::Pointer(element) => Some(Region::of(&passed.value, element.size())),
                        _ => None,
                    },
                });
                variants.extend(fits(shape.arguments.len()).then(|| Variant { kernel, operands: operands.collect() }));
            }
        }
        Some(variants)
    }

    /// The buffers that the launch is given, judged without its kernel.
    pub fn buffers_given(&self, step: usize) -> impl Iterator<Item = &Value> {
        let arguments = self.steps[step].launch().and_then(|launch| launch.arguments.as_deref());
        Entry::values(arguments.unwrap_or_default()).into_iter().map(Value::buffer)
    }

    /// The steps from `start` on that are given the buffer and work with it on the device.
    pub fn users_of(&self, buffer: &Value, start: usize) -> impl Iterator<Item = usize> {
        let is_it = |given: &Value| given.buffer().key() == buffer.key();
        (start..self.steps.len()).filter(move |&step| match &self.steps[step].event.kind {
            EventKind::Launch(_) => self.buffers_given(step).any(|given| contains(given, buffer)),
            EventKind::Copy(copy) => copy.to.iter().any(is_it),
            EventKind::Call(call) => {
                call.args.iter().any(is_it) && self.passes.graph.leads_to(self.steps[step].event, Goal::Work)
            }
            _ => false,
        })
    }

    /// For each buffer, the launches that are given it, in order.
    pub fn users(&self) -> FxHashMap<Key, Vec<usize>> {
        let mut users: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for step in 0..self.steps.len() {
            let operands = self.variants(step).iter().flat_map(|variant| &variant.operands);
            for region in operands.filter_map(|operand| operand.region.as_ref()) {
                let steps = users.entry(region.buffer.key()).or_default();
                if steps.last() != Some(&step) {
                    steps.push(step);
                }
            }
        }
        users
    }

    /// The elements of `buffer` that the kernel touches in the way that `kind` picks.
    pub fn cells(&self, variant: &Variant, buffer: Key, kind: fn(&ParamEffects) -> &BTreeSet<Slot>) -> Vec<Cells> {
        variant.params_for(buffer).flat_map(|(param, start)| self.cells_at(variant, param, start, kind)).collect()
    }

    /// The same for one parameter, which points at `start`.
    pub fn cells_at(
        &self,
        variant: &Variant,
        param: usize,
        start: Position,
        kind: fn(&ParamEffects) -> &BTreeSet<Slot>,
    ) -> Vec<Cells> {
        let effects = self.passes.kernels.effects(variant.kernel);
        let cells = |slot: &Slot| match *slot {
            Slot::Constant(number) => Cells::One(start.plus(Position::at(number.into()))),
            Slot::Param { index, offset } if let Some(given) = variant.operands.get(index) => {
                Cells::One(start.plus(self.slot_number(&given.value)).plus(Position::at(offset.into())))
            }
            _ => Cells::From(start),
        };
        effects.params.get(param).into_iter().flat_map(kind).map(cells).collect()
    }

    /// A field that only ever holds one number is that number.
    fn slot_number(&self, given: &Value) -> Position {
        match matches!(given.kind(), Kind::Field { .. }).then(|| self.passes.origin.sources(given)).as_deref() {
            Some([(_, only)]) if only.int().is_some() => Position::of(only),
            _ => Position::of(given),
        }
    }

    pub fn may_change(&self, step: usize, buffer: &Value) -> bool {
        self.may_change_unseen(step, buffer)
            || self.variants(step).iter().any(|variant| {
                let is_touched = |kind| !self.cells(variant, buffer.key(), kind).is_empty();
                is_touched(|param| &param.writes) || is_touched(|param| &param.accumulates)
            })
    }

    /// Whether the step may write `buffer` in a way that [`Pass::cells`] does not show.
    pub fn may_change_unseen(&self, step: usize, buffer: &Value) -> bool {
        let reaches = |value: &Value| leads_to(value, buffer);
        match &self.steps[step].event.kind {
            EventKind::Launch(launch) if self.variants(step).is_empty() => {
                let mut is_given = launch.arguments.is_none() || launch.forwards;
                launch
                    .arguments
                    .iter()
                    .flatten()
                    .for_each(|entry| entry.each_value(&mut |arg| is_given |= reaches(arg)));
                is_given
            }
            EventKind::Launch(_) => self.variants(step).iter().any(|variant| {
                variant.operands.iter().enumerate().filter(|(_, operand)| reaches(&operand.value)).any(
                    |(index, operand)| {
                        let is_seen = operand.region.as_ref().is_some_and(|region| region.buffer.key() == buffer.key());
                        let is_table = operand.region.is_some() && !is_seen && self.takes_table(variant.kernel, index);
                        self.passes.kernels.effects(variant.kernel).params.get(index).is_none_or(|param| {
                            param.escapes
                                || is_table
                                || !(is_seen || param.writes.is_empty() && param.accumulates.is_empty())
                        })
                    },
                )
            }),
            // An uploaded table of pointers lets any kernel at them.
            EventKind::Copy(copy) => {
                let is_in_table = |from: &&Value| matches!(from.buffer().kind(), Kind::List(_) | Kind::Record { .. });
                copy.to.iter().chain(copy.from.iter().filter(is_in_table)).any(reaches)
            }
            EventKind::Operation { kind: Operation::Replay, .. } => true,
            EventKind::Operation { kind: Operation::Fill, target, .. } => target.as_deref().is_some_and(reaches),
            EventKind::Operation { kind: Operation::Work, operands, .. } => operands.iter().any(reaches),
            // Mapped memory has two pointers, kept side by side.
            EventKind::Store { place, .. } if matches!(place.kind(), Kind::Element { .. }) => {
                place.holders().skip(1).take(2).any(|holder| {
                    buffer.holders().take(2).any(|other| other.key() == holder.key()) && place.ty.is_number()
                })
            }
            EventKind::Call(call) if !self.steps[step].may_be_given(call, buffer) => false,
            EventKind::Call(call) => match &call.target {
                Target::Function(_) | Target::OneOf(_) => {
                    call.callees().iter().any(|&callee| self.passes.may_change(call, callee, buffer))
                }
                _ if call.seems_gpu_work => call.args.iter().any(reaches),
                Target::Method(name) if call.args.len() == 1 && !sounds_like_a_fill(name) => false,
                _ => call.args.iter().any(|arg| contains(arg, buffer)),
            },
            _ => false,
        }
    }

    fn takes_table(&self, kernel: ItemId, param: usize) -> bool {
        self.passes.linker.wanted(kernel).iter().flat_map(|all| all.iter()).any(|wanted| {
            wanted.param == param && matches!(&wanted.abi, Abi::Pointer(to) if matches!(**to, Abi::Pointer(_)))
        })
    }

    /// Whether one run can take step `first` and then step `second`.
    pub fn can_follow(&self, first: usize, second: usize) -> bool {
        let (first, second) = (&self.steps[first], &self.steps[second]);
        let shared = first.shared_depth(second);
        let own = &first.within[shared..];
        if own.first().zip(second.within.get(shared)).is_some_and(|(ours, theirs)| std::ptr::eq(ours.0, theirs.0)) {
            return false;
        }
        let (mut is_in_call, mut is_in_loop) = (false, false);
        for (event, arm) in own {
            match &event.kind {
                EventKind::Call(_) => is_in_call = true,
                EventKind::Loop(_) => is_in_loop = true,
                EventKind::Branch(branch) => match branch.arms[*arm].leaves {
                    Some(Leave::Fail | Leave::Panic) => return false,
                    Some(Leave::Return) if !is_in_call => return false,
                    Some(Leave::Break | Leave::Continue) if !is_in_loop => return false,
                    _ => {}
                },
                _ => {}
            }
        }
        first.launch().zip(second.launch()).is_none_or(|(ours, theirs)| ours.guard.allows(&theirs.guard))
    }

    /// The steps of `repeat`, which is a loop around `step`.
    pub fn body_of(&self, repeat: &Loop, step: usize) -> std::ops::Range<usize> {
        let (before, after) = self.steps.split_at(step);
        before.partition_point(|other| !other.is_in(repeat))..step + after.partition_point(|other| other.is_in(repeat))
    }

    /// `None` unless the step launches a known kernel.
    pub fn site(&self, step: usize) -> Option<LaunchSite> {
        Some(LaunchSite { kernel: self.variants(step).first()?.kernel, span: self.span_of(step) })
    }

    /// A helper that is told which kernel to launch stands for the launch, as a macro does.
    pub fn span_of(&self, step: usize) -> Span {
        let step = &self.steps[step];
        let Some(launch) = step.launch() else { return step.event.span };
        let name = if let Kind::Handle { name, .. } = launch.function.kind() { name } else { &launch.function };
        let is_given_kernel = |call: &Call| call.args.iter().any(|arg| arg.is(&launch.function) || arg.is(name));
        let wrapper =
            step.calls().rev().take_while(|(_, call)| is_given_kernel(call)).last().map(|(event, _)| event.span);
        let is_in_macro = !self.passes.project.item(step.event.home).span.contains(step.event.span);
        wrapper.or(launch.invocation.filter(|_| is_in_macro)).unwrap_or(step.event.span)
    }
}

impl<'t> Step<'t> {
    pub fn launch(&self) -> Option<&'t Launch> {
        self.event.launch()
    }

    /// Whether an argument of its `call` [`leads_to`] the buffer. A pass may ask this of hundreds of buffers.
    fn may_be_given(&self, call: &Call, buffer: &Value) -> bool {
        call.args.iter().any(|arg| lies_around(arg, buffer))
            || self.given.get_or_init(|| contents(&call.args)).contains(&buffer.key())
    }

    /// The loops around it, outermost first.
    pub fn loops(&self) -> impl DoubleEndedIterator<Item = (&'t Event, &'t Loop)> {
        self.within.iter().filter_map(|&(event, _)| match &event.kind {
            EventKind::Loop(repeat) => Some((event, &**repeat)),
            _ => None,
        })
    }

    /// The calls around it, outermost first.
    pub fn calls(&self) -> impl DoubleEndedIterator<Item = (&'t Event, &'t Call)> {
        self.within.iter().filter_map(|&(event, _)| match &event.kind {
            EventKind::Call(call) => Some((event, &**call)),
            _ => None,
        })
    }

    /// `None` unless the loop is around it.
    pub fn event_of(&self, repeat: &Loop) -> Option<&'t Event> {
        self.loops().find(|(_, around)| std::ptr::eq(*around, repeat)).map(|(event, _)| event)
    }

    pub fn is_in(&self, repeat: &Loop) -> bool {
        self.event_of(repeat).is_some()
    }

    pub fn is_in_call(&self, call: &Call) -> bool {
        self.calls().any(|(_, around)| std::ptr::eq(around, call))
    }

    /// The arms around it, outermost first.
    pub fn arms(&self) -> impl Iterator<Item = &'t Arm> {
        self.within.iter().filter_map(|&(event, arm)| event.branch()?.arms.get(arm))
    }

    /// Whether the event lies in another arm of a branch around it.
    pub fn rules_out(&self, event: &Event) -> bool {
        self.within.iter().any(|&(around, own)| {
            let mut others = around.branch().into_iter().flat_map(|branch| branch.arms.iter().enumerate());
            others.any(|(arm, its)| arm != own && has(&its.events, &mut |inner| std::ptr::eq(inner, event)))
        })
    }

    /// Whether a round of `repeat`, which is around it, can go on from it to the next round.
    pub fn goes_round(&self, repeat: &Loop) -> bool {
        let is_outside = |(event, _): &&(&Event, usize)| match &event.kind {
            EventKind::Loop(its) => !std::ptr::eq(&**its, repeat),
            _ => true,
        };
        let (mut is_in_call, mut is_in_loop) = (false, false);
        self.within.iter().skip_while(is_outside).skip(1).all(|&(event, arm)| {
            is_in_call |= event.call().is_some();
            is_in_loop |= matches!(event.kind, EventKind::Loop(_));
            match event.branch().and_then(|branch| branch.arms[arm].leaves) {
                None | Some(Leave::Continue) => true,
                Some(Leave::Return) => is_in_call,
                Some(Leave::Break) => is_in_loop,
                Some(Leave::Fail | Leave::Panic) => false,
            }
        })
    }

    /// The outermost call that holds it and not `other`, or else its own event.
    pub fn apart_from(&self, other: &Step) -> &'t Event {
        let mut own = self.within[self.shared_depth(other)..].iter().map(|&(event, _)| event);
        own.find(|event| event.call().is_some_and(|call| !call.callees().is_empty())).unwrap_or(self.event)
    }

    fn shared_depth(&self, other: &Step) -> usize {
        let pairs = self.within.iter().zip(&other.within);
        pairs.take_while(|(ours, theirs)| std::ptr::eq(ours.0, theirs.0) && ours.1 == theirs.1).count()
    }
}

impl Variant {
    /// The parameters that point into `buffer`, and where.
    pub fn params_for(&self, buffer: Key) -> impl Iterator<Item = (usize, Position)> {
        self.operands.iter().enumerate().filter_map(move |(param, operand)| {
            Some((param, operand.region.as_ref().filter(|region| region.buffer.key() == buffer)?.start))
        })
    }
}

/// Whether the place is an element, or a number in a struct that is reached as one or through a pointer.
pub fn is_in_memory(place: &Value) -> bool {
    match place.kind() {
        Kind::Field { base, .. } => {
            place.ty.is_number() && (matches!(base.kind(), Kind::Element { .. }) || matches!(base.ty, Ty::Pointer(_)))
        }
        kind => matches!(kind, Kind::Element { .. }),
    }
}

fn sounds_like_a_fill(method: &str) -> bool {
    has_any_of(method, "zero zeros fill clear rand randomize")
}
