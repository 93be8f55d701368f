//! Addresses that reach the device after their memory is freed, above all by the end of its owner.

use super::members::addresses_in;
use super::owners::{Death, Owner};
use super::races::Access;
use super::schedule::Schedule;
use super::touches::{Mode, Role, Touch, may_point, pointers};
use super::{Order, ownership};
use crate::analysis::facts::passes::Region;
use crate::analysis::facts::prelude::*;
use crate::analysis::origin::Holders;
use crate::analysis::resolve::api::order::ORDER;
use std::cell::LazyCell;

pub use super::owners::End;

#[derive(Clone)]
pub struct Dangling {
    pub access: Access,
    /// The allocation, if it is in sight.
    pub made: Option<Span>,
    pub freed: Span,
    pub end: End,
    /// The function in which it is freed.
    pub within: ItemId,
}

/// What becomes of the addresses of the buffers that one function owns.
#[derive(Default)]
pub struct Lives {
    found: Vec<Dangling>,
    /// It returns the address of one that it drops, alone or at this place in a tuple.
    returned: Option<(Dead, Option<usize>)>,
    /// It leaves such an address in these fields.
    kept: Vec<(Place, Dead)>,
}

/// How a function comes to end an owner.
#[derive(Clone, Copy)]
enum Owned {
    /// By this call or literal, alone or at this place in a tuple.
    Made(Span, Option<usize>),
    /// As the parameter at this position.
    Taken(usize),
    /// It is in a field, which this assignment overwrites.
    Replaced(Span),
}

#[derive(Clone)]
pub(super) struct Dead {
    pub made: Option<Span>,
    pub death: Death,
    pub within: ItemId,
}

impl Order<'_> {
    pub fn dangling(&self) -> Vec<Dangling> {
        let holders = self.holders();
        let mut found = self.uses_after_free(&holders);
        let lives = |function| self.tables.lives.get((function, holders.key), || self.lives(&holders, function).into());
        let allocators = self.resolver.functions_calling(|api| match api {
            Api::Copy(entry) => {
                entry.to == Some(api::Operand::Part(api::CallPart::Result))
                    && entry.direction != Some(Direction::DeviceToHost)
            }
            _ => matches!(api, Api::Alloc(_)),
        });
        let gives_owner = |function| {
            self.is_owning(&self.resolver.result_type(function, &[]))
                || self.constructs_owner(function)
                || !self.parts_given(function).is_empty()
        };
        let addressers = self.resolver.gpu_code_with(ORDER.addressing_calls.iter().map(Mention::method));
        let owners = self.resolver.host_functions([self.graph.climb(allocators, gives_owner), addressers].concat());
        for (function, lives) in in_parallel(&owners, |&function| [(function, lives(function))]) {
            found.extend(lives.found.iter().cloned());
            found.extend(
                lives.returned.iter().flat_map(|(dead, part)| self.uses_of_result(&holders, (function, *part), dead)),
            );
            found.extend(lives.kept.iter().flat_map(|(place, dead)| self.uses_of_field(&holders, place, dead)));
        }
        found
    }

    fn lives(&self, holders: &Holders, function: ItemId) -> Lives {
        let (summary, mut lives) = (self.host.summary(function), Lives::default());
        let Some(body) = self.project.body(function) else { return lives };
        let addressed = self.addressed(holders, &summary);
        if addressed.is_empty() {
            return lives;
        }
        if self.project.language(function.unit) == Language::Rust {
            lives.found = self.stale_addresses(holders, function);
        }
        for (owned, origin) in self.owners(&summary) {
            let maker = |event: &&Event| matches!(origin, Owned::Made(at, _) if at == event.span);
            let maker = LazyCell::new(|| summary.own_events().filter(maker).find_map(Event::call));
            let mut keys = self.keys_of(&owned);
            if self.project.language(function.unit) == Language::Cuda {
                keys.extend(maker.iter().flat_map(|call| self.adopted_by(call)));
            }
            if !keys.iter().any(|key| addressed.contains(key)) || !self.is_owning(&owned.ty) {
                continue;
            }
            if self.may_be_view(&owned, maker.map(Call::callees).unwrap_or_default()) || is_released(&owned, &summary) {
                continue;
            }
            let is_address = |value: &Value| raw_addresses(value).iter().any(|one| self.is_of(holders, one, &keys));
            let owner = Owner { order: self, function, body, ty: owned.ty };
            let (deaths, made) = match origin {
                Owned::Made(call, part) => (owner.deaths(call, part), Some(call)),
                Owned::Taken(position) => (owner.deaths_of_parameter(position), None),
                Owned::Replaced(assignment) => (Vec::from_iter(owner.replacement(assignment)), None),
            };
            let dead = |death: &Death| Dead { made, death: death.clone(), within: function };
            lives.found.extend(
                deaths
                    .iter()
                    .find_map(|death| self.first_use(holders, function, Some(death.after), &is_address, &dead(death))),
            );
            if let Some(last) = deaths.last().filter(|_| !matches!(origin, Owned::Replaced(_))) {
                let part = results(&summary).into_iter().find(|(_, result)| is_address(result));
                lives.returned = lives.returned.or(part.map(|(part, _)| (dead(last), part)));
                // A struct that is only handed to a callee ends with the call.
                let stored = summary.own_events().filter_map(|event| match &event.kind {
                    EventKind::Store { value, .. } => Some(value),
                    _ => None,
                });
                let outlives = stored.chain([&summary.result]).any(|value| value.involves(is_address));
                let places = if outlives { self.origin.kept_by(function, &is_address) } else { Vec::new() };
                lives.kept.extend(places.into_iter().map(|place| (place, dead(last))));
            }
        }
        lives
    }

    /// The values that may be owners, and that the function has in its power.
    fn owners(&self, summary: &Summary) -> Vec<(Value, Owned)> {
        let params = self.host.parameters(summary.function);
        let taken = self.owning_parameters(summary.function).into_iter();
        let own = summary.own_events().filter_map(|event| {
            let made = match &event.kind {
                _ if let Some(made) = event.allocated() => made,
                EventKind::Call(call) if call.callees().iter().any(|&callee| self.constructs_owner(callee)) => {
                    call.args.first()?
                }
                EventKind::Call(call) if call.callees().iter().any(|&callee| self.resolver.gives_value(callee)) => {
                    &call.result
                }
                EventKind::Store { place, value }
                    if matches!(value.kind(), Kind::Memory(_) | Kind::Absent) && self.is_sole_owner(place) =>
                {
                    return Some((place.clone(), Owned::Replaced(event.span)));
                }
                _ => return None,
            };
            Some((made.clone(), Owned::Made(event.span, None)))
        });
        let in_tuples = summary.own_events().flat_map(|event| {
            let (call, parts) = match event.call() {
                Some(call @ Call { target: Target::Function(callee), .. }) => (call, self.parts_given(*callee)),
                _ => return Vec::new(),
            };
            let part = |(at, ty): (usize, Ty)| {
                let value = Value::field(&call.result, None, &at.to_string().into(), ty, event.span).typed(ty);
                (value, Owned::Made(event.span, Some(at)))
            };
            parts.into_iter().map(part).collect()
        });
        let is_rust = self.project.language(summary.function.unit) == Language::Rust;
        let built = summary.constructed.iter().filter(|_| is_rust);
        let built = built.map(|record| (record.clone(), Owned::Made(record.made_at(), None)));
        let taken = taken.filter_map(|at| Some((params.get(at)?.clone(), Owned::Taken(at))));
        taken.chain(own).chain(in_tuples).chain(built).collect()
    }

    /// What the event gives a callee or the device.
    pub(super) fn handed_on(&self, event: &Event) -> Vec<Value> {
        if let Some(call) = event.call() {
            return call.args.clone();
        }
        let given = pointers(self.resolver, event).into_iter().filter(|(.., role)| !matches!(role, Role::Host(_)));
        given.map(|(pointer, ..)| pointer).collect()
    }

    /// All that the raw addresses which the function hands on are taken from.
    fn addressed(&self, holders: &Holders, summary: &Summary) -> FxHashSet<Key> {
        let mut all = FxHashSet::default();
        let mut add = |value: &Value| {
            for address in raw_addresses(value) {
                all.extend(self.region(holders, &address, None).buffer.holders().map(Value::key));
            }
        };
        walk(&summary.events, &mut |event| match &event.kind {
            EventKind::Store { value, .. } => add(value),
            _ => self.handed_on(event).iter().for_each(&mut add),
        });
        results(summary).iter().for_each(|(_, result)| add(result));
        summary.constructed.iter().for_each(|record| record.kind().each_part(&mut add));
        all
    }

    /// The first launch or copy that is given such an address, among those that the function comes to from `stretch`.
    pub(super) fn first_use(
        &self,
        holders: &Holders,
        function: ItemId,
        stretch: Option<Span>,
        is_address: &dyn Fn(&Value) -> bool,
        dead: &Dead,
    ) -> Option<Dangling> {
        let is_in = |event: &Event| {
            let written = event.launch().and_then(|launch| launch.invocation).unwrap_or(event.span);
            event.home == function && stretch.is_none_or(|stretch| stretch.contains(written))
        };
        let carries =
            |arg: &Value| is_address(arg) || addresses_in(self.resolver, arg).iter().any(|(_, it)| is_address(it));
        let is_given = |event: &Event| match event.call() {
            Some(call) => call.args.iter().any(carries),
            None => pointers(self.resolver, event).iter().any(|(pointer, ..)| is_address(pointer)),
        };
        if !has(&self.host.summary(function).events, &mut |event| is_in(event) && is_given(event)) {
            return None;
        }
        let summary = self.host.unfolded_for(function, &[], View::Uses, &|call, callee| {
            self.resolver.may_reach(callee, Reach::Gpu) && call.args.iter().any(carries)
        });
        let schedule = Schedule::new(self, holders, &summary);
        let is_late = |touch: &&Touch| {
            let step = &schedule.pass.steps[touch.step];
            let site = step
                .calls()
                .map(|(event, _)| event)
                .find(|event| event.call().is_some_and(|call| !call.callees().is_empty()))
                .unwrap_or(step.event);
            is_in(site) && is_address(&touch.pointer) && schedule.is_device_use(touch)
        };
        let access = schedule.access(schedule.touches.iter().find(is_late)?, Mode::Read);
        Some(Dangling { access, made: dead.made, freed: dead.death.at, end: dead.death.end, within: dead.within })
    }

    /// In the callers of a function that returns a dead address, and of those that pass it on.
    fn uses_of_result(&self, holders: &Holders, result: (ItemId, Option<usize>), dead: &Dead) -> Vec<Dangling> {
        let (mut pending, mut seen, mut found) = (vec![result], FxHashSet::from_iter([result]), Vec::new());
        while let Some((callee, part)) = pending.pop() {
            for site in self.graph.call_sites(callee).iter() {
                let whole = &site.call.result;
                let address = part.map_or(whole.clone(), |at| {
                    Value::field(whole, None, &at.to_string().into(), Ty::Unknown, whole.span)
                });
                // What a `Result` holds is known where the callee's result has been restated.
                let memory = Some(address.held().buffer()).filter(|held| matches!(held.kind(), Kind::Memory(_)));
                let buffers = Vec::from_iter(memory.into_iter().chain([address.buffer()]).map(Value::key));
                let is_address = |value: &Value| buffers.contains(&Region::of(value, None).buffer.key());
                // Memory that the caller has handed over was alive before the call.
                let rest = Span { start: site.span.end, ..self.project.item(site.caller).span };
                found.extend(self.first_use(
                    holders,
                    site.caller,
                    dead.made.is_none().then_some(rest),
                    &is_address,
                    dead,
                ));
                let passed_on = results(&self.host.summary(site.caller)).into_iter().filter(|(_, it)| is_address(it));
                pending.extend(passed_on.map(|(part, _)| (site.caller, part)).filter(|&next| seen.insert(next)));
            }
        }
        found
    }

    /// Only if the field is never given anything else.
    fn uses_of_field(&self, holders: &Holders, place: &Place, dead: &Dead) -> Vec<Dangling> {
        let (owner, field) = place;
        let built = self.origin.constructions(*owner);
        let given = built.iter().filter_map(|record| record.part(field)).filter(|value| may_point(value)).count();
        if field.is_empty() || given + self.origin.writes(*owner, field).len() != 1 {
            return Vec::new();
        }
        let is_address = |value: &Value| {
            may_point(value) && self.region(holders, value, None).buffer.place().as_ref() == Some(place)
        };
        self.origin
            .possible_readers(*owner, field)
            .into_iter()
            .filter_map(|reader| self.first_use(holders, reader, None, &is_address, dead))
            .collect()
    }
}

/// Those that the value may be, or that it is a table of.
pub(super) fn raw_addresses(value: &Value) -> Vec<Value> {
    let table = if let Kind::Element { base, .. } = value.kind() { base } else { value };
    let each = match table.buffer().kind() {
        Kind::List(list) if !matches!(value.ty, Ty::Tuple(_)) => Entry::values(&list.entries),
        _ => vec![value],
    };
    each.into_iter()
        .filter(|one| ownership::is_address(&one.ty) && may_point(one))
        .flat_map(Value::alternatives)
        .map(|(_, one)| one)
        .collect()
}

/// What the function may return, and each part of a tuple with its place.
fn results(summary: &Summary) -> Vec<(Option<usize>, Value)> {
    let mut all = Vec::new();
    for (_, whole) in summary.result.alternatives() {
        let parts = whole.elements().filter(|_| matches!(whole.ty, Ty::Tuple(_))).unwrap_or_default();
        all.extend(parts.into_iter().cloned().enumerate().map(|(at, part)| (Some(at), part)));
        all.push((None, whole));
    }
    all
}

/// Whether the function sets a pointer of the owner's to null, which leaves its destructor nothing to free.
fn is_released(owner: &Value, summary: &Summary) -> bool {
    summary.own_events().any(|event| {
        matches!(&event.kind, EventKind::Store { place, value }
            if matches!(value.kind(), Kind::Null) && matches!(place.kind(), Kind::Field { base, .. } if base.is(owner)))
    })
}
