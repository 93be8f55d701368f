//! Addresses that reach the device after their memory is freed.

use super::Order;
use super::owners::{Death, Owner};
use super::races::Access;
use super::schedule::Schedule;
use super::touches::{Mode, Role, Touch, may_point, pointers};
use crate::analysis::facts::passes::{Region, contains};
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

/// The operand that a function frees, or with a name that field of it.
pub type Freed = (usize, Option<Name>);

/// What becomes of the addresses of the buffers that one function owns.
#[derive(Default)]
pub struct Lives {
    found: Vec<Dangling>,
    /// It returns the address of one that it drops.
    returned: Option<Dead>,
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
        let freers = self
            .resolver
            .functions_calling(|api| matches!(api, Api::Operation(entry) if entry.kind == Operation::Free));
        let mut roots = self.graph.climb(freers, |function| !self.freed(function).is_empty());
        let freeing: BTreeSet<_> = roots.iter().copied().collect();
        let key = Key::of((holders.key, &freeing));
        roots.retain(|&root| self.resolver.may_reach(root, Reach::Gpu));
        let mut found = in_parallel(&roots, |&root| {
            self.tables.late_uses.get((root, key), || self.after_frees(&holders, &freeing, root).into()).to_vec()
        });

        let lives = |function| self.tables.lives.get((function, holders.key), || self.lives(&holders, function).into());
        let mut allocators = self.resolver.functions_calling(|api| match api {
            Api::Copy(entry) => {
                entry.to == Some(api::Operand::Part(api::CallPart::Result))
                    && entry.direction != Some(Direction::DeviceToHost)
            }
            _ => matches!(api, Api::Alloc(_)),
        });
        allocators.retain(|function| self.project.language(function.unit) == Language::Rust);
        let owners = self.graph.climb(allocators, |function| self.is_owning(&self.resolver.result_type(function, &[])));
        for (function, lives) in in_parallel(&owners, |&function| [(function, lives(function))]) {
            found.extend(lives.found.iter().cloned());
            found.extend(lives.returned.iter().flat_map(|dead| self.uses_of_result(&holders, function, dead)));
            found.extend(lives.kept.iter().flat_map(|(place, dead)| self.uses_of_field(&holders, place, dead)));
        }
        found
    }

    /// What the function frees of its caller's, on a path that does not fail.
    fn freed(&self, function: ItemId) -> BTreeSet<Freed> {
        self.tables.freed.solve(function, &|&function, of| {
            let summary = self.host.summary(function);
            let of_caller = |buffer: &Value| match buffer.kind() {
                Kind::Field { base, name, .. } => Some((base.buffer().parameter()?, Some(name.clone()))),
                _ => Some((buffer.parameter()?, None)),
            };
            let mut all = BTreeSet::new();
            walk(&summary.events, &mut |event| {
                let is_passed = |call: &&Call| {
                    call.args.iter().any(|arg| {
                        matches!(arg.ty, Ty::Pointer(_) | Ty::Scalar(Scalar::U64) | Ty::Named(_))
                            && of_caller(arg.buffer()).is_some()
                    })
                };
                if let EventKind::Operation { kind: Operation::Free, target: Some(target), .. } = &event.kind {
                    all.extend(of_caller(target.buffer()));
                } else if let Some(call) = event.call().filter(is_passed) {
                    // A function that also starts work is no wrapper of a free.
                    let is_wrapper = |&&callee: &&ItemId| {
                        self.resolver.is_defined(callee)
                            && self.resolver.may_reach(callee, Reach::Gpu)
                            && !self.resolver.may_reach(callee, Reach::Launch)
                    };
                    let freed = event.unfollowed_callees().iter().filter(is_wrapper).flat_map(|&callee| of(callee));
                    all.extend(freed.filter_map(|freed| of_caller(&operand(call, &freed)?)));
                }
            });
            all
        })
    }

    /// The uses of what the pass has freed by a call of the driver. `freeing` are the functions that may free.
    fn after_frees(&self, holders: &Holders, freeing: &BTreeSet<ItemId>, root: ItemId) -> Vec<Dangling> {
        let (mut freed, mut suspects) = (Vec::<Value>::new(), FxHashMap::default());
        let freed_by = |call: &Call, callee: ItemId| {
            let all = if freeing.contains(&callee) { self.freed(callee) } else { BTreeSet::new() };
            all.iter().filter_map(|freed| operand(call, freed)).collect::<Vec<_>>()
        };
        walk(&self.host.summary(root).events, &mut |event| {
            if let EventKind::Operation { kind: Operation::Free, target, .. } = &event.kind {
                return freed
                    .extend(target.iter().filter(|target| may_point(target)).map(|target| target.buffer().clone()));
            }
            let mut new = Vec::new();
            let is_used = |buffer: &&Value| match event.call() {
                Some(call) => event.unfollowed_callees().iter().any(|&callee| {
                    !freeing.contains(&callee)
                        && self.resolver.may_reach(callee, Reach::Gpu)
                        && self.may_use(holders, call, callee, buffer)
                }),
                None => pointers(event).iter().any(|(pointer, ..)| contains(pointer, buffer)),
            };
            suspects.extend(freed.iter().filter(is_used).map(|buffer| (buffer.key(), buffer.clone())));
            event.call().into_iter().for_each(|call| {
                new.extend(event.unfollowed_callees().iter().flat_map(|&callee| freed_by(call, callee)))
            });
            freed.append(&mut new);
        });
        if suspects.is_empty() {
            return Vec::new();
        }
        let wanted = |call: &Call, callee| suspects.values().any(|buffer| self.may_use(holders, call, callee, buffer));
        let summary = self.host.unfolded_for(root, &[], View::Work, &wanted);
        let schedule = Schedule::new(self, holders, &summary);
        let is_free = |touch: &&Touch| touch.role == Role::Device(Mode::Free);
        let late_use = |free: &Touch| {
            let is_late = |touch: &&Touch| {
                touch.buffer.key() == free.buffer.key()
                    && !touch.is_host()
                    && !is_free(touch)
                    && schedule.can_follow(free.step, touch.step)
            };
            let late = schedule.touches.iter().find(is_late).filter(|_| {
                !schedule.is_reassigned(&free.buffer, free.step..=usize::MAX) && !schedule.is_captured[free.step]
            })?;
            // A call that is given the variable, or the struct around it, may have put new memory there.
            let may_refill = |arg: &Value| {
                matches!(arg.kind(), Kind::Address(target) if target.key() == free.buffer.key())
                    || free.buffer.holders().skip(1).any(|holder| holder.key() == arg.buffer().key())
            };
            let is_global = matches!(free.buffer.kind(), Kind::Item(_));
            let is_refilled = (free.step..late.step)
                .filter_map(|step| schedule.event(step).call())
                .any(|call| is_global && !call.callees().is_empty() || call.args.iter().any(may_refill));
            // So may a graph, which can hold the allocation.
            let is_refilled = is_refilled
                || (free.step..late.step).any(|step| {
                    matches!(schedule.event(step).kind, EventKind::Operation { kind: Operation::Replay, .. })
                })
                || schedule.pass.steps[late.step].calls().any(|(_, call)| {
                    call.args
                        .iter()
                        .any(|arg| matches!(arg.kind(), Kind::Address(target) if target.key() == free.buffer.key()))
                });
            let place = schedule.pass.steps[free.step].apart_from(&schedule.pass.steps[late.step]);
            let made = matches!(free.buffer.kind(), Kind::Memory(_)).then(|| free.buffer.made_at());
            (!is_refilled).then(|| Dangling {
                access: schedule.access(late, Mode::Read),
                made,
                freed: place.span,
                end: End::Freed,
                within: place.home,
            })
        };
        schedule
            .touches
            .iter()
            .filter(is_free)
            .filter(|free| suspects.contains_key(&free.buffer.key()))
            .filter_map(late_use)
            .collect()
    }

    /// Whether a value of this type frees a buffer when it is dropped.
    fn is_owning(&self, ty: &Ty) -> bool {
        let Ty::Named(named) = ty else { return false };
        let Some(definition) = named.definition.filter(|id| !self.resolver.is_gpu_library(id.unit)) else {
            return ORDER.owning_types.has(ty.name());
        };
        let frees = |&drop: &ItemId| {
            has(&self.host.summary(drop).events, &mut |event| {
                matches!(event.kind, EventKind::Operation { kind: Operation::Free, .. })
            })
        };
        self.resolver.index.members(&named.name, named.definition, "drop", definition.unit).iter().any(frees)
    }

    fn lives(&self, holders: &Holders, function: ItemId) -> Lives {
        let (summary, mut lives) = (self.host.summary(function), Lives::default());
        let Some(body) = self.project.body(function) else { return lives };
        let addressed = self.addressed(holders, &summary);
        for event in summary.own_events().take_while(|_| !addressed.is_empty()) {
            let (owned, is_replaced) = match &event.kind {
                EventKind::Alloc { memory, .. } => (memory, false),
                EventKind::Copy(copy) if let Some(made) = copy.to.as_ref().filter(|_| copy.to_span == event.span) => {
                    (made, false)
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
            let is_address = |value: &Value| is_raw(value) && self.is_of(holders, value, &keys);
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
                let mut results = summary.result.alternatives().into_iter();
                lives.returned = lives.returned.or(results.any(|(_, result)| is_address(&result)).then(|| dead(last)));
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
            if is_raw(value) {
                all.extend(self.region(holders, value, None).buffer.holders().map(Value::key));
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
        summary.result.alternatives().iter().for_each(|(_, result)| add(result));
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
        let (Ty::Named(named), Kind::Field { name, .. }) = (&owner.ty, field.kind()) else { return true };
        let drops = named
            .definition
            .map(|id| self.resolver.index.members(&named.name, Some(id), "drop", id.unit))
            .unwrap_or_default();
        !drops.into_iter().any(|drop| self.freed(drop).contains(&(0, Some(name.clone()))))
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
    fn uses_of_result(&self, holders: &Holders, function: ItemId, dead: &Dead) -> Vec<Dangling> {
        let (mut pending, mut seen, mut found) = (vec![function], FxHashSet::from_iter([function]), Vec::new());
        while let Some(callee) = pending.pop() {
            for site in self.graph.call_sites(callee).iter() {
                let is_address =
                    |value: &Value| Region::of(value, None).buffer.key() == site.call.result.buffer().key();
                found.extend(self.first_use(holders, site.caller, None, &is_address, dead));
                let passes_on =
                    self.host.summary(site.caller).result.alternatives().iter().any(|(_, result)| is_address(result));
                pending.extend((passes_on && seen.insert(site.caller)).then_some(site.caller));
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

fn operand(call: &Call, (position, field): &Freed) -> Option<Value> {
    let whole = call.args.get(*position).filter(|arg| may_point(arg))?.buffer();
    Some(
        field
            .as_ref()
            .map_or(whole.clone(), |name| Value::field(whole, None, name, Ty::Unknown, whole.span).buffer().clone()),
    )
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
