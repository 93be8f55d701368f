//! What shows two terms to be two streams, where the calls that make them do not.

use super::Order;
use super::streams::identity;
use super::waits::Wait;
use crate::analysis::facts::prelude::*;
use crate::analysis::facts::work::{handle_of, is_null};

/// Equal for the members of a pool that an index picks at run time. Any other stream or event has its own.
pub fn pool_of(member: &Value) -> Key {
    match member.kind() {
        Kind::Element { base, index: Some(index) } if index.int().is_none() => Key::of((base.buffer().key(), "any")),
        _ => member.key(),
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

impl Order<'_> {
    /// Whether two terms for streams that one call makes come from different runs of it.
    pub(super) fn are_two(&self, one: &Value, other: &Value) -> bool {
        let streams = self.streams();
        let are_new = |instance: Option<(Key, &Value)>| {
            let [one, other] =
                [one, other].map(|stream| self.as_made(stream, instance).filter(|it| streams.is_new(it)));
            one.zip(other).is_some_and(|(one, other)| handle_of(&one).key() != handle_of(&other).key())
        };
        if let (Kind::Element { base, index: Some(ours) }, Kind::Element { base: its, index: Some(theirs) }) =
            (one.kind(), other.kind())
        {
            return base.key() == its.key()
                && ours.int().zip(theirs.int()).is_some_and(|(ours, theirs)| ours != theirs);
        }
        match one.holders().find(|holder| other.holders().any(|its| its.key() == holder.key())) {
            Some(whole) if let Some(owner) = whole.owner() => {
                let built = self.origin.constructions(owner);
                !built.is_empty() && built.iter().all(|record| are_new(Some((whole.key(), record))))
            }
            _ => are_new(None),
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
