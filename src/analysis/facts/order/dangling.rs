//! Addresses that reach the device after their memory is freed, above all by the end of its owner.

use super::Order;
use super::owners::{Death, Owner};
use super::races::Access;
use super::schedule::Schedule;
use super::touches::{Mode, Role, Touch, may_point, pointers};
use crate::analysis::facts::passes::Region;
use crate::analysis::facts::prelude::*;
use crate::analysis::origin::Holders;
use crate::analysis::resolve::api::order::ORDER;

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

#[derive(Clone)]
struct Dead {
    made: Option<Span>,
    death: Death,
    within: ItemId,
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
        let gives_owner =
            |function| self.is_owning(&self.resolver.result_type(function, &[])) || self.constructs_owner(function);
        let owners = self.graph.climb(allocators, gives_owner);
        for (function, lives) in in_parallel(&owners, |&function| [(function, lives(function))]) {
            found.extend(lives.found.iter().cloned());
            found.extend(
                lives.returned.iter().flat_map(|(dead, part)| self.uses_of_result(&holders, (function, *part), dead)),
            );
            found.extend(lives.kept.iter().flat_map(|(place, dead)| self.uses_of_field(&holders, place, dead)));
        }
        found
    }

    /// Whether a value of this type frees a buffer when it is dropped.
    fn is_owning(&self, ty: &Ty) -> bool {
        if ty.definition().is_none_or(|id| self.resolver.is_gpu_library(id.unit)) {
            return ORDER.owning_types.has(ty.name());
        }
        let frees = |&drop: &ItemId| {
            has(&self.host.summary(drop).events, &mut |event| {
                matches!(event.kind, EventKind::Operation { kind: Operation::Free, .. })
            })
        };
        self.destructors(ty).iter().any(frees)
    }

    fn destructors(&self, ty: &Ty) -> Vec<ItemId> {
        let (Some(name), Some(id)) = (ty.name(), ty.definition()) else { return Vec::new() };
        let destructor = match self.project.language(id.unit) {
            Language::Rust => "drop".into(),
            Language::Cuda => format!("~{name}"),
        };
        self.resolver.index.members(name, Some(id), &destructor, id.unit)
    }

    /// Whether it is a constructor of a C++ class that frees.
    fn constructs_owner(&self, function: ItemId) -> bool {
        let item = self.project.declaration(function);
        item.owner.as_ref().is_some_and(|class| class.name == item.name)
            && self.host.parameters(function).first().is_some_and(|this| self.is_owning(&this.ty))
    }

    fn lives(&self, holders: &Holders, function: ItemId) -> Lives {
        let (summary, mut lives) = (self.host.summary(function), Lives::default());
        let Some(body) = self.project.body(function) else { return lives };
        let addressed = self.addressed(holders, &summary);
        for event in summary.own_events().take_while(|_| !addressed.is_empty()) {
            let (owned, is_replaced) = match &event.kind {
                _ if let Some(made) = event.allocated() => (made, false),
                EventKind::Call(call)
                    if let Some(object) = call.args.first()
                        && call.callees().iter().any(|&callee| self.constructs_owner(callee)) =>
                {
                    (object, false)
                }
                EventKind::Call(call) if call.callees().iter().any(|&callee| self.gives_owner(callee)) => {
                    (&call.result, false)
                }
                EventKind::Store { place, value }
                    if matches!(value.kind(), Kind::Memory(_)) && self.is_sole_owner(place) =>
                {
                    (place, true)
                }
                _ => continue,
            };
            let keys = keys_of(owned);
            if !keys.iter().any(|key| addressed.contains(key)) || !self.is_owning(&owned.ty) {
                continue;
            }
            let is_address = |value: &Value| {
                is_raw(value) && value.alternatives().iter().any(|(_, one)| self.is_of(holders, one, &keys))
            };
            let owner = Owner { resolver: self.resolver, function, body, ty: &owned.ty };
            let deaths =
                if is_replaced { Vec::from_iter(owner.replacement(event.span)) } else { owner.deaths(event.span) };
            let dead = |death: &Death| Dead {
                made: (!is_replaced).then_some(event.span),
                death: death.clone(),
                within: function,
            };
            lives.found.extend(
                deaths
                    .iter()
                    .find_map(|death| self.first_use(holders, function, Some(death.after), &is_address, &dead(death))),
            );
            if let Some(last) = deaths.last().filter(|_| !is_replaced) {
                let part = results(&summary).into_iter().find(|(_, result)| is_address(result));
                lives.returned = lives.returned.or(part.map(|(part, _)| (dead(last), part)));
                // A struct that is only handed to a callee ends with the call.
                let stored = summary.own_events().filter_map(|event| match &event.kind {
                    EventKind::Store { value, .. } => Some(value),
                    _ => None,
                });
                let outlives = stored.chain([&summary.result]).any(|value| value.involves(is_address));
                let places = if outlives { self.kept_by(function, &is_address) } else { Vec::new() };
                lives.kept.extend(places.into_iter().map(|place| (place, dead(last))));
            }
        }
        lives
    }

    /// Whether the function's result is an owner itself, and no reference to one or share in one.
    fn gives_owner(&self, function: ItemId) -> bool {
        let mut ty = self.project.signature(function).map(|signature| &signature.result);
        while let Some(Type::Named(path)) = ty
            && path.name().ends_with("Result")
        {
            ty = path.args.first();
        }
        let resolved = self.resolver.result_type(function, &[]);
        matches!(ty, Some(Type::Named(path)) if path.name() == "Self" || Some(path.name()) == resolved.name())
    }

    fn is_sole_owner(&self, place: &Value) -> bool {
        let field = place
            .place()
            .and_then(|(owner, name)| self.resolver.fields_of(owner).iter().find(|field| field.name == name));
        field.is_some_and(|field| matches!(&field.ty, Type::Named(path) if ORDER.owning_types.has(path.name())))
    }

    /// All that the raw addresses which the function hands on are taken from.
    fn addressed(&self, holders: &Holders, summary: &Summary) -> FxHashSet<Key> {
        let mut all = FxHashSet::default();
        let mut add = |value: &Value| {
            for (_, address) in if is_raw(value) { value.alternatives() } else { Vec::new() } {
                all.extend(self.region(holders, &address, None).buffer.holders().map(Value::key));
            }
        };
        walk(&summary.events, &mut |event| match &event.kind {
            EventKind::Call(call) => call.args.iter().for_each(&mut add),
            EventKind::Store { value, .. } => add(value),
            _ => pointers(event)
                .iter()
                .filter(|(.., role)| !matches!(role, Role::Host(_)))
                .for_each(|(pointer, ..)| add(pointer)),
        });
        results(summary).iter().for_each(|(_, result)| add(result));
        summary.constructed.iter().for_each(|record| record.kind().each_part(&mut add));
        all
    }

    fn is_of(&self, holders: &Holders, address: &Value, owner: &[Key]) -> bool {
        let buffer = self.region(holders, address, None).buffer;
        let is_part = matches!(buffer.kind(), Kind::Field { base, .. }
            if owner.contains(&base.key()) && !buffer.ty.is_stream() && !self.holds_other(base, &buffer));
        owner.contains(&buffer.key()) || is_part
    }

    /// Whether the field is something else than the address that its struct frees.
    fn holds_other(&self, owner: &Value, field: &Value) -> bool {
        let Kind::Field { name, .. } = field.kind() else { return true };
        !self.destructors(&owner.ty).into_iter().any(|drop| self.freed(drop).contains(&(0, Some(name.clone()))))
    }

    /// The first launch or copy that is given such an address, among those that the function comes to from `stretch`.
    fn first_use(
        &self,
        holders: &Holders,
        function: ItemId,
        stretch: Option<Span>,
        is_address: &dyn Fn(&Value) -> bool,
        dead: &Dead,
    ) -> Option<Dangling> {
        let is_in =
            |event: &Event| event.home == function && stretch.is_none_or(|stretch| stretch.contains(event.span));
        let is_given = |event: &Event| match event.call() {
            Some(call) => call.args.iter().any(is_address),
            None => pointers(event).iter().any(|(pointer, ..)| is_address(pointer)),
        };
        if !has(&self.host.summary(function).events, &mut |event| is_in(event) && is_given(event)) {
            return None;
        }
        let summary = self.host.unfolded_for(function, &[], View::Work, &|call, callee| {
            self.resolver.may_reach(callee, Reach::Gpu) && call.args.iter().any(is_address)
        });
        let schedule = Schedule::new(self, holders, &summary);
        let is_late = |touch: &&Touch| {
            let step = &schedule.pass.steps[touch.step];
            let site = step
                .calls()
                .map(|(event, _)| event)
                .find(|event| event.call().is_some_and(|call| !call.callees().is_empty()))
                .unwrap_or(step.event);
            !touch.is_host() && touch.role != Role::Device(Mode::Free) && is_in(site) && is_address(&touch.pointer)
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
                let is_address = |value: &Value| Region::of(value, None).buffer.key() == address.buffer().key();
                found.extend(self.first_use(holders, site.caller, None, &is_address, dead));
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

/// Whether the value is an address that keeps nothing alive.
fn is_raw(value: &Value) -> bool {
    let is_address = matches!(value.ty, Ty::Pointer(_) | Ty::Scalar(Scalar::U64 | Scalar::Usize))
        || NAMES.pointer_types.has(value.ty.name())
        || NAMES.handle_types.has(value.ty.name());
    is_address && may_point(value)
}

/// The owner, and the allocation inside it if it is a wrapper.
fn keys_of(owner: &Value) -> Vec<Key> {
    let mut keys = vec![owner.key()];
    for (_, one) in owner.alternatives() {
        let Kind::Record { fields, .. } = one.kind() else { continue };
        let buffers = fields.iter().map(|(_, field)| field.buffer());
        keys.extend(buffers.filter(|field| matches!(field.kind(), Kind::Memory(_))).map(Value::key));
    }
    keys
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
