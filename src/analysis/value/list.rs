//! The contents of a tuple, an array, a `Vec` or an argument list.

use super::{Guard, Value};
use crate::model::Span;

#[derive(Clone, Debug)]
pub struct List {
    pub entries: Vec<Entry>,
    /// How many calls had been entered when it was made.
    pub born: u32,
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
    /// Forks are copied into the forks around them, so their size is bounded.
    pub fn fork(arms: Vec<(Guard, Vec<Entry>)>) -> Entry {
        const MOST_VALUES: usize = 1024;
        let (fork, mut count, mut last) = (Entry::Fork(arms), 0, None);
        fork.each_value(&mut |value| (count, last) = (count + 1, Some(value)));
        match last.filter(|_| count > MOST_VALUES) {
            Some(last) => Entry::Many(last.clone()),
            None => fork,
        }
    }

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
        let mut all = Vec::new();
        entries.iter().for_each(|entry| entry.each_value(&mut |value| all.push(Entry::Many(value.clone()))));
        all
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

    pub fn each_value<'v>(&'v self, visit: &mut impl FnMut(&'v Value)) {
        match self {
            Entry::One(value, _) | Entry::Many(value) => visit(value),
            Entry::Fork(arms) => arms.iter().flat_map(|(_, entries)| entries).for_each(|entry| entry.each_value(visit)),
        }
    }
}
