//! The contents of a tuple, an array, a `Vec` or an argument list.

use super::{Guard, Test, Value};
use crate::model::Span;

#[derive(Clone, Debug)]
pub struct List {
    pub entries: Vec<Entry>,
    /// The number of the inlined call that made it. Earlier calls have lower numbers.
    pub made_in: u32,
    /// How many of the entries that were pushed to it later are among `entries` already.
    pub absorbed: usize,
}

#[derive(Clone, Debug)]
pub enum Entry {
    /// With the span that a finding about it should have.
    One(Value, Span),
    /// Any number of values like this one.
    Many(Value),
    /// What each arm of a branch added.
    Fork(Vec<(Guard, Vec<Entry>)>),
}

impl Entry {
    /// Whether it is one value on every path.
    pub fn is_one(&self) -> bool {
        match self {
            Entry::One(..) => true,
            Entry::Many(_) => false,
            Entry::Fork(arms) => arms.iter().all(|(_, entries)| matches!(&entries[..], [only] if only.is_one())),
        }
    }

    /// The same values, in any number.
    pub fn unordered(entries: &[Entry]) -> Vec<Entry> {
        Entry::values(entries).into_iter().cloned().map(Entry::Many).collect()
    }

    /// What is left of `entries` once `guard` is known to hold.
    pub fn under(entries: &[Entry], guard: &Guard) -> Vec<Entry> {
        let mut left = Vec::new();
        for entry in entries {
            match entry {
                Entry::One(value, span) => left.push(Entry::One(value.under(guard), *span)),
                Entry::Many(_) => left.push(entry.clone()),
                Entry::Fork(arms) => {
                    let possible = arms.iter().filter(|(its, _)| its.allows(guard));
                    let mut arms: Vec<_> =
                        possible.map(|(its, entries)| (its.clone(), Entry::under(entries, guard))).collect();
                    if arms.len() == 1 { left.append(&mut arms[0].1) } else { left.push(Entry::Fork(arms)) }
                }
            }
        }
        left
    }

    pub fn each_test<'v>(&'v self, visit: &mut impl FnMut(&'v Test)) {
        for (guard, entries) in if let Entry::Fork(arms) = self { &arms[..] } else { &[] } {
            guard.iter().for_each(&mut *visit);
            entries.iter().for_each(|entry| entry.each_test(visit));
        }
    }

    /// The values of `entries`, on any path.
    pub fn values(entries: &[Entry]) -> Vec<&Value> {
        let mut all = Vec::new();
        entries.iter().for_each(|entry| entry.each_value(&mut |value| all.push(value)));
        all
    }

    pub fn each_value<'v>(&'v self, visit: &mut impl FnMut(&'v Value)) {
        match self {
            Entry::One(value, _) | Entry::Many(value) => visit(value),
            Entry::Fork(arms) => arms.iter().flat_map(|(_, entries)| entries).for_each(|entry| entry.each_value(visit)),
        }
    }
}
