//! What shows two terms to be two streams, where the calls that make them do not.

use super::Order;
use super::streams::{identity, is_blank};
use super::waits::Wait;
use crate::analysis::facts::prelude::*;
use crate::analysis::facts::work::{handle_of, is_null};

/// Equal for the members of a pool that an index picks at run time. Any other stream or event has its own.
pub fn pool_of(member: &Value) -> Key {
    match member.kind() {
        Kind::Element { base, index: Some(index) } if index.int().is_none() => match base.buffer().kind() {
            // A copy of a pool has the pool's members.
            Kind::List(copy)
                if let [Entry::Many(original)] = &copy.entries[..]
                    && original.holders().count() > 1 =>
            {
                pool_of(original)
            }
            _ => Key::of((base.buffer().key(), "any")),
        },
        _ => member.key(),
    }
}

/// The list and the index that pick the value, or the struct that it is a field of.
pub fn picked(member: &Value) -> Option<(&Value, &Value)> {
    match member.kind() {
        Kind::Element { base, index: Some(index) } => Some((base, index)),
        Kind::Field { base, .. } => picked(base),
        _ => None,
    }
}

/// The pairs of streams of which `waits` order one after the other. Nobody makes a stream wait for itself.
pub fn ordered_by_hand<'w>(waits: impl Iterator<Item = &'w Wait>) -> Vec<[&'w Value; 2]> {
    let named = |stream: &'w Stream| match stream {
        Stream::Given(given) if !is_null(given) && !matches!(given.kind(), Kind::Choice(_)) => Some(handle_of(given)),
        _ => None,
    };
    let (mut recorded, mut pairs) = (FxHashMap::default(), Vec::new());
    for wait in waits {
        let (stream, other) = match wait {
            Wait::Record { event, stream } => {
                recorded.insert(pool_of(event), stream);
                continue;
            }
            Wait::Await { stream, event } if let Some(&other) = recorded.get(&pool_of(event)) => (stream, other),
            Wait::Join { stream, other } => (stream, other),
            _ => continue,
        };
        let pair = named(stream).zip(named(other)).filter(|_| identity(stream) != identity(other));
        pairs.extend(pair.map(<[_; 2]>::from));
    }
    pairs
}

fn are_at_other_places(one: &Value, other: &Value) -> bool {
    matches!((one.kind(), other.kind()), (Kind::Element { base, index: Some(ours) }, Kind::Element { base: its, index: Some(theirs) })
        if base.key() == its.key() && ours.int().zip(theirs.int()).is_some_and(|(ours, theirs)| ours != theirs)
            || are_at_other_places(base.buffer(), its.buffer()))
}

impl Order<'_> {
    /// Whether two terms for streams that one call makes come from different runs of it.
    pub(super) fn are_two(&self, one: &Value, other: &Value) -> bool {
        let streams = self.streams();
        let are_new = |instance: Option<(Key, &Value)>| {
            let [one, other] =
                [one, other].map(|stream| self.as_made(stream, instance).filter(|it| streams.is_new(it)));
            one.zip(other).is_some_and(|(one, other)| handle_of(&one).key() != handle_of(&other).key())
        };
        let is_one_place_of_each = |ours: &Value, theirs: &Value| {
            ours.place().is_some_and(|place| theirs.place().as_ref() == Some(&place) && self.is_made_for_each(&place))
        };
        match (one.kind(), other.kind()) {
            (Kind::Element { base: ours, .. }, Kind::Element { base: theirs, .. }) => {
                let (ours, theirs) = (ours.buffer(), theirs.buffer());
                return are_at_other_places(one, other)
                    || is_one_place_of_each(ours, theirs) && self.are_two(ours, theirs);
            }
            (Kind::Field { base: ours, .. }, Kind::Field { base: theirs, .. })
                if is_one_place_of_each(one, other) && self.are_two_objects(ours, theirs) =>
            {
                return true;
            }
            _ => {}
        }
        if let (Some(ours), Some(theirs)) = (one.place(), other.place())
            && let (Some(ours), Some(theirs)) = (self.made_for(&ours), self.made_for(&theirs))
            && ours.is_disjoint(&theirs)
        {
            return true;
        }
        match one.holders().find(|holder| other.holders().any(|its| its.key() == holder.key())) {
            Some(whole) if let Some(owner) = whole.owner() => {
                let built = self.origin.constructions(owner);
                !built.is_empty() && built.iter().all(|record| are_new(Some((whole.key(), record))))
            }
            _ => are_new(None),
        }
    }

    /// All that is ever put in the place, if that is nothing but new streams.
    fn made_for(&self, (owner, field): &Place) -> Option<FxHashSet<Key>> {
        let (streams, writes) = (self.streams(), self.origin.writes(*owner, field));
        let built = if field.is_empty() { Arc::default() } else { self.origin.constructions(*owner) };
        let values =
            built.iter().filter_map(|record| record.part(field)).chain(writes.iter().map(|write| &write.value));
        let keys =
            values.filter(|value| !is_blank(value)).map(|value| streams.is_new(value).then(|| handle_of(value).key()));
        keys.collect::<Option<FxHashSet<_>>>().filter(|keys| !keys.is_empty())
    }

    /// Whether each object has a stream of its own in this field.
    pub(super) fn is_made_for_each(&self, place: &Place) -> bool {
        self.tables.is_made_for_each.get(place.clone(), || {
            let ((class, field), streams) = (place, self.streams());
            let writes = self.origin.writes(*class, field);
            let is_own =
                |maker| self.resolver.is_constructor(maker, *class) || !self.resolver.destructors_of(*class).is_empty();
            let is_by_class = self.project.language(class.unit) == Language::Cuda
                && writes.iter().any(|write| streams.is_new(&write.value) && is_own(write.function));
            is_by_class || !field.is_empty() && self.made_for(place).is_some() && self.is_made_in_place(place)
        })
    }

    /// Whether each stream that is put in the field is made right there, or for the one struct that its maker returns.
    fn is_made_in_place(&self, (owner, field): &Place) -> bool {
        let (built, writes) = (self.origin.constructions(*owner), self.origin.writes(*owner, field));
        let is_returned = |stream: &Value| {
            let gives_it = |&maker| self.host.summary(maker).result.held().part(field).is_some_and(|it| it.is(stream));
            self.streams().makers.iter().any(gives_it)
        };
        let initial = built.iter().filter_map(|record| Some((record.made_at(), record.part(field)?)));
        let mut all = initial.chain(writes.iter().map(|write| (write.span, &write.value)));
        all.all(|(site, value)| is_blank(value) || site.contains(value.made_at()) || is_returned(value))
    }

    /// Whether it is the stream of one of a list of structs that have one each.
    pub(super) fn is_of_slot(&self, stream: &Value) -> bool {
        picked(stream).is_some() && stream.place().is_some_and(|place| self.is_made_for_each(&place))
    }

    /// Whether the two are different variables, members by value, or elements.
    fn are_two_objects(&self, one: &Value, other: &Value) -> bool {
        let is_by_value = |member: &Value| {
            let declared = member
                .place()
                .and_then(|(owner, name)| self.resolver.fields_of(owner).iter().find(|field| field.name == name));
            matches!(declared.map(|field| &field.ty), Some(Type::Named(path))
                if Some(path.name()) == member.ty.name() || path.name() == "unique_ptr")
        };
        match (one.kind(), other.kind()) {
            _ if one.key() == other.key() || matches!(one.ty, Ty::Pointer(_)) => false,
            (Kind::Field { name: ours, .. }, Kind::Field { name: theirs, .. }) => {
                ours != theirs && is_by_value(one) && is_by_value(other)
            }
            (Kind::Element { .. }, Kind::Element { .. }) => are_at_other_places(one, other),
            (Kind::Opaque | Kind::Item(_), Kind::Opaque | Kind::Item(_)) => true,
            _ => false,
        }
    }

    /// The term that a field which is never assigned was built with. An `instance` stands for the struct with that key.
    fn as_made(&self, part: &Value, instance: Option<(Key, &Value)>) -> Option<Value> {
        match (part.kind(), instance) {
            (_, Some((key, record))) if key == part.key() => Some(record.clone()),
            (Kind::Field { base, name, .. }, _) => {
                self.origin.writes(base.owner()?, name).is_empty().then_some(())?;
                let (mut whole, mut entered) = (self.as_made(base, instance)?, FxHashSet::default());
                while whole.callee().is_some_and(|callee| entered.insert(callee)) {
                    [(_, whole)] = self.host.result_of(&whole)?.alternatives().try_into().ok()?;
                }
                whole.part(name).cloned()
            }
            _ => Some(part.clone()),
        }
    }
}
