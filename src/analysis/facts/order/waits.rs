//! What one step does for the order of work.

use super::{Order, outside_call};
use crate::analysis::facts::passes::Region;
use crate::analysis::facts::prelude::*;
use crate::analysis::origin::Holders;
use crate::analysis::resolve::api::order::{ORDER, Ordering, OrderingApi};

pub enum Wait {
    /// The host waits for the whole device, or may do so.
    Everything,
    /// A function of the project's has some wait inside. Until its call is unfolded, that is for everything.
    InCallee,
    ForStream(Stream),
    ForEvent(Value),
    Record {
        event: Value,
        stream: Stream,
    },
    Await {
        stream: Stream,
        event: Value,
    },
    Join {
        stream: Stream,
        other: Stream,
    },
}

impl Wait {
    /// Whether the host may wait, and not only a stream.
    pub fn holds_host(&self) -> bool {
        !matches!(self, Wait::Record { .. } | Wait::Await { .. } | Wait::Join { .. })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Waiting {
    Any,
    ForAll,
}

/// The stream that a launch, a copy or a fill runs on.
pub fn stream_of(event: &Event) -> Stream {
    let name = match &event.kind {
        EventKind::Copy(copy) => copy.call.as_str(),
        EventKind::Operation { call, .. } => call,
        _ => "",
    };
    match event.stream() {
        _ if ORDER.device_stream_calls.has(name) => {
            let device = Ty::library(ORDER.device_types.iter().next().unwrap_or_default(), Vec::new());
            Stream::given(Value::new(Key::of("device"), Kind::Opaque, device, event.span))
        }
        _ if ORDER.default_stream_calls.has(crate::analysis::resolve::api::unversioned(name)) => Stream::Omitted,
        Some(Stream::None) if matches!(event.kind, EventKind::Copy(_)) && ORDER.waiting_calls.has(name) => {
            Stream::Omitted
        }
        stream => stream.unwrap_or(Stream::None),
    }
}

/// Whether it is a call of a library that queues work and returns.
pub fn only_queues(call: &Call) -> bool {
    let is_known = match &call.target {
        Target::Library(path) => {
            path.iter().rev().skip(1).any(|space| ORDER.queueing_namespaces.has(space.as_str()))
                || ORDER.queueing_prefixes.iter().any(|prefix| path.last().is_some_and(|name| name.starts_with(prefix)))
        }
        Target::Method(_) => call.args.first().is_some_and(|receiver| ORDER.queueing_types.has(receiver.ty.name())),
        _ => false,
    };
    is_known && call.library_name().is_some_and(|name| !has_any_of(name, &ORDER.waiting_words))
}

fn is_event(value: &Value) -> bool {
    value.ty.name().is_some_and(|ty| has_any_of(ty, "event") && !has_any_of(ty, "flags"))
}

/// Whether two events are shown not to be one.
pub fn events_differ(one: &Value, other: &Value) -> bool {
    let is_own = |event: &Value| {
        matches!(event.kind(), Kind::Opaque | Kind::Derived { how: How::Call { callee: None, .. }, .. })
            && !NAMES.stream_handles.has(event.call_name())
    };
    match (one.kind(), other.kind()) {
        (Kind::Field { name: ours, .. }, Kind::Field { name: theirs, .. }) => ours != theirs,
        _ => {
            is_own(one)
                && is_own(other)
                && one.key() != other.key()
                && [one, other].iter().all(|event| event.call_name().is_none_or(|name| has_any_of(name, "new event")))
        }
    }
}

impl Order<'_> {
    /// `None` for a step that orders nothing.
    pub(super) fn wait_at(&self, holders: &Holders, event: &Event) -> Option<Wait> {
        match &event.kind {
            EventKind::Copy(copy) => match stream_of(event) {
                Stream::None => Some(Wait::Everything),
                stream => self.keeps_host_waiting(holders, event, copy).then_some(Wait::ForStream(stream)),
            },
            // A fill of device memory returns at once, though it takes no stream.
            EventKind::Operation { kind: Operation::Fill, target: Some(target), .. }
                if matches!(stream_of(event), Stream::Omitted)
                    && !self.is_shared(holders, &self.region(holders, target, None).buffer) =>
            {
                None
            }
            EventKind::Call(call) if call.callees().iter().any(|&callee| self.resolver.is_defined(callee)) => {
                call.callees().iter().any(|&callee| self.may_wait(callee)).then_some(Wait::InCallee)
            }
            _ => self.library_wait(event),
        }
    }

    pub(super) fn library_wait(&self, event: &Event) -> Option<Wait> {
        let (name, operands, result) = outside_call(self.project, event)?;
        if let Some(entry) = ORDER.orderings.iter().find(|entry| entry.call.has(name)) {
            return Some(ordering(entry, operands, result).unwrap_or(Wait::Everything));
        }
        match &event.kind {
            _ if ORDER.inert_calls.has(name) || ORDER.inert_prefixes.iter().any(|it| name.starts_with(it)) => None,
            _ if ORDER.timing_calls.has(name) => None,
            _ if ORDER.opaque_calls.has(name) => Some(Wait::Everything),
            EventKind::Operation { kind: Operation::Synchronize, target, .. } => Some(match target {
                Some(target)
                    if has_any_of(name, "event") || target.ty.name().is_some_and(|ty| has_any_of(ty, "event")) =>
                {
                    Wait::ForEvent(Value::clone(target))
                }
                Some(target) if has_any_of(name, "stream") || handle_of(target).ty.is_stream() => {
                    Wait::ForStream(Stream::Given(target.clone()))
                }
                Some(target) if ORDER.device_types.has(target.ty.name()) => {
                    Wait::ForStream(Stream::Given(target.clone()))
                }
                _ => Wait::Everything,
            }),
            // The driver waits for the device before it gives memory back.
            EventKind::Operation { kind: Operation::Free, stream: Stream::None, .. } => Some(Wait::Everything),
            EventKind::Operation { kind: Operation::Fill, stream: Stream::None, .. } => {
                Some(Wait::ForStream(stream_of(event)))
            }
            EventKind::Operation { .. } => None,
            EventKind::Call(call) if only_queues(call) => None,
            _ => {
                let has_handle = operands.iter().any(|operand| {
                    operand.ty.is_stream()
                        || is_event(operand)
                        || operand.ty.name().is_some_and(|ty| ty.ends_with("Handle_t"))
                });
                let is_waiter = |operand: &Value| matches!(operand.kind(), Kind::Constant(function) if has_any_of(function, "synchronize"));
                (has_handle || has_any_of(name, &ORDER.waiting_words) || operands.iter().any(is_waiter))
                    .then_some(Wait::Everything)
            }
        }
    }

    /// A copy into memory that is not pinned is over when its call returns.
    fn keeps_host_waiting(&self, holders: &Holders, event: &Event, copy: &Copy) -> bool {
        let is_shared = |end: &Value| self.is_shared_by(holders, event, &self.region(holders, end, None).buffer);
        let ends_in_pageable = || {
            matches!(copy.direction, None | Some(Direction::DeviceToHost | Direction::HostToHost))
                && !self.ends_on_device(copy)
                && (copy.direction.is_some() || !copy.from.iter().any(is_shared))
                && !copy.to.iter().any(is_shared)
        };
        matches!(copy.stream, Stream::None) || ORDER.waiting_calls.has(copy.call.as_str()) || ends_in_pageable()
    }

    /// Whether the arm runs once in a program's life: it sets the global flag that it tests, and nothing else does.
    pub(super) fn runs_once(&self, arm: &Arm) -> bool {
        let is_latch = |flag: &Value| {
            arm.guard.iter().any(|test| test.term.key() == flag.key())
                && matches!(flag.kind(), &Kind::Item(id) if self.origin.writes_of_global(id).len() == 1)
        };
        arm.events.iter().any(|event| {
            matches!(&event.kind, EventKind::Store { place, value } if value.label().is_some() && is_latch(place))
        })
    }

    fn ends_on_device(&self, copy: &Copy) -> bool {
        copy.to.iter().map(|to| Region::of(to, None).buffer).any(|buffer| {
            matches!(buffer.kind(), Kind::Memory(Space::Device))
                || buffer.ty.name().is_some_and(|name| self.resolver.apis.is_buffer_type(name))
        })
    }

    /// Whether all that the function does with the GPU is to wait, or to order streams.
    pub(super) fn only_orders(&self, function: ItemId) -> bool {
        let works = |&function: &ItemId, of: &mut dyn FnMut(ItemId) -> bool| {
            let summary = self.host.summary(function);
            let is_work = |event: &Event| match event.kind {
                EventKind::Launch(_) | EventKind::Copy(_) => true,
                EventKind::Operation { kind: Operation::Work | Operation::Replay | Operation::Fill, .. } => {
                    self.library_wait(event).is_none()
                }
                _ => event.call().is_some_and(only_queues),
            };
            let is_rare = |arm: &Arm| self.runs_once(arm);
            has_outside(&summary.events, &is_rare, &mut |event| is_work(event))
                || has_outside(&summary.events, &is_rare, &mut |event| {
                    let mut callees = event.unfollowed_callees().iter();
                    callees.any(|&callee| self.resolver.may_reach(callee, Reach::Gpu) && of(callee))
                })
        };
        self.may_wait(function) && !self.tables.works.solve(function, &works)
    }

    /// Whether the function may wait for anything, or order one stream after another, at any distance and each time.
    pub(super) fn may_wait(&self, function: ItemId) -> bool {
        self.has_wait(function, Waiting::Any)
    }

    /// Whether one of those waits is not known to be for less than everything.
    pub(super) fn may_wait_for_all(&self, function: ItemId) -> bool {
        self.has_wait(function, Waiting::ForAll)
    }

    /// The functions that lead from these to a wait, themselves included.
    pub(super) fn waiting_below(&self, mut pending: Vec<ItemId>) -> FxHashSet<ItemId> {
        let mut all = FxHashSet::default();
        while let Some(function) = pending.pop() {
            if self.may_wait(function) && all.insert(function) {
                walk(&self.host.summary(function).events, &mut |event| pending.extend(event.unfollowed_callees()));
            }
        }
        all
    }

    fn has_wait(&self, function: ItemId, waiting: Waiting) -> bool {
        // One that only passes a handle on to a library is no part of any reach.
        let is_candidate = |function: ItemId| {
            let takes_handle = || {
                self.host.parameters(function).iter().any(|param| {
                    param.ty.is_stream() || param.ty.name().is_some_and(|ty| has_any_of(ty, "event stream"))
                })
            };
            self.resolver.is_defined(function)
                && (self.resolver.may_reach(function, Reach::Gpu)
                    || self.resolver.may_reach(function, Reach::Order)
                    || has_any_of(&self.project.declaration(function).name, &ORDER.waiting_words)
                    || takes_handle())
        };
        is_candidate(function)
            && self.tables.may_wait.solve((function, waiting), &|&(function, waiting), of| {
                let summary = self.host.summary(function);
                let is_own = |event: &Event| match &event.kind {
                    _ if !self.waiting_drops(event).is_empty() => true,
                    EventKind::Copy(_) if waiting == Waiting::ForAll => matches!(stream_of(event), Stream::None),
                    EventKind::Copy(copy) => {
                        matches!(copy.stream, Stream::None)
                            || ORDER.waiting_calls.has(copy.call.as_str())
                            || matches!(copy.direction, None | Some(Direction::DeviceToHost))
                                && !self.ends_on_device(copy)
                    }
                    _ => self
                        .library_wait(event)
                        .is_some_and(|wait| waiting == Waiting::Any || matches!(wait, Wait::Everything)),
                };
                // A schedule must see a wait that is only for debugging, to tell whether it counts.
                let is_rare = |arm: &Arm| self.runs_once(arm) || waiting == Waiting::ForAll && self.is_diagnostic(arm);
                has_outside(&summary.events, &is_rare, &mut |event| is_own(event))
                    || has_outside(&summary.events, &is_rare, &mut |event| {
                        event.unfollowed_callees().iter().any(|&callee| is_candidate(callee) && of((callee, waiting)))
                    })
            })
    }
}

/// Like [`has`], less the arms that are rare.
fn has_outside(events: &[Event], is_rare: &dyn Fn(&Arm) -> bool, test: &mut impl FnMut(&Event) -> bool) -> bool {
    events.iter().any(|event| {
        let mut inner = event.children().enumerate();
        let counts = |at: usize| event.branch().is_none_or(|branch| !is_rare(&branch.arms[at]));
        test(event) || inner.any(|(at, events)| counts(at) && with_stack(|| has_outside(events, is_rare, test)))
    })
}

/// `None` when the call lacks an operand that it needs.
fn ordering(entry: &OrderingApi, operands: &[Value], result: &Value) -> Option<Wait> {
    let given = || operands.iter().find(|operand| is_event(operand)).unwrap_or(result);
    let event = || entry.event.map_or_else(|| Some(given()), |position| operands.get(position)).cloned();
    let stream = match entry.stream {
        Some(position) => operands.get(position).cloned().map_or(Stream::Omitted, Stream::given),
        None => Stream::given(result.clone()),
    };
    Some(match entry.does {
        Ordering::Record => Wait::Record { event: event()?, stream },
        Ordering::Await => Wait::Await { stream, event: event()? },
        Ordering::Poll => Wait::ForEvent(event()?),
        Ordering::Join => match entry.other {
            Some(position) => Wait::Join { stream, other: Stream::given(operands.get(position)?.clone()) },
            None => Wait::Join { stream, other: Stream::Omitted },
        },
    })
}
