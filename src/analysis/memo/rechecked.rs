//! Facts that are solved again right after an edit, so that what has read one is dropped only if it has changed.

use super::reads::is_tracking;
use super::solver::{Fact, Solver, Transfer};
use super::{Input, detached, in_parallel, read};
use crate::model::{ItemId, UnitId};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::{BuildHasher, Hash};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub struct Rechecked<K, V> {
    solver: Solver<K, V>,
    /// What has been read. It is boxed since its address tells one table from another.
    answers: Box<Mutex<FxHashMap<K, V>>>,
}

/// What an edit has done to the meaning of keys.
#[derive(Default)]
pub struct Upheaval {
    renumbered: FxHashSet<UnitId>,
    /// The functions whose signatures it has changed.
    retyped: FxHashSet<ItemId>,
    changes_structs: bool,
}

impl Upheaval {
    pub fn of(changed: &[Input], is_function: impl Fn(ItemId) -> bool) -> Self {
        let mut upheaval = Upheaval::default();
        for input in changed {
            match *input {
                Input::Signature(item) if is_function(item) => _ = upheaval.retyped.insert(item),
                Input::Signature(_) => upheaval.changes_structs = true,
                Input::Interface(unit) => _ = upheaval.renumbered.insert(unit),
                _ => {}
            }
        }
        upheaval
    }

    /// Whether an earlier term for a parameter of the function, a global or a field of those may have the wrong type.
    pub fn retypes(&self, function: ItemId) -> bool {
        self.changes_structs || !self.renumbered.is_empty() || self.retyped.contains(&function)
    }

    pub fn renumbers(&self, item: ItemId) -> bool {
        self.renumbered.contains(&item.unit)
    }
}

impl<K, V> Default for Rechecked<K, V> {
    fn default() -> Self {
        Rechecked { solver: Solver::default(), answers: Box::default() }
    }
}

impl<K: Clone + Eq + Hash + Send + Sync, V: Fact + Send + Sync> Rechecked<K, V> {
    pub fn solve(&self, key: K, transfer: Transfer<K, V>) -> V {
        if !is_tracking() {
            return self.solver.solve(key, transfer);
        }
        read(self.input(&key));
        let fact = detached(|| self.solver.solve(key.clone(), transfer));
        self.answers().entry(key).or_insert_with(|| fact.clone());
        fact
    }

    /// The answers that `ask`, which calls [`Self::solve`], now gives differently.
    pub fn changed(&self, ask: impl Fn(&K) -> V + Sync) -> Vec<Input<'static>> {
        let earlier = Vec::from_iter(self.answers().clone());
        let differing = in_parallel(&earlier, |(key, old)| {
            let new = self.solver.known(key).unwrap_or_else(|| ask(key));
            (new != *old).then(|| (key.clone(), new))
        });
        let changed = differing.iter().map(|(key, _)| self.input(key)).collect();
        self.answers().extend(differing);
        changed
    }

    /// The answers whose keys can no longer be asked about.
    pub fn forget(&self, is_void: impl Fn(&K) -> bool) -> Vec<Input<'static>> {
        self.answers().extract_if(|key, _| is_void(key)).map(|(key, _)| self.input(&key)).collect()
    }

    fn input(&self, key: &K) -> Input<'static> {
        Input::Fact(FxBuildHasher.hash_one((std::ptr::from_ref(&*self.answers), key)))
    }

    fn answers(&self) -> MutexGuard<'_, FxHashMap<K, V>> {
        self.answers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Ledger, Memo};
    use super::*;
    use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

    #[test]
    fn a_reader_is_dropped_only_when_its_fact_changes() {
        let (ledger, facts, readers) = (Ledger::default(), Rechecked::default(), Memo::default());
        let (is_marked, [transfers, readings]) = (AtomicBool::new(true), [0, 0].map(AtomicUsize::new));
        // Each key leads to the next, and the last reads the mark.
        let fact = |&key: &u32| {
            facts.solve(key, &|&key, of| {
                transfers.fetch_add(1, Relaxed);
                if key < 9 {
                    return of(key + 1);
                }
                read(Input::Name("mark"));
                is_marked.load(Relaxed)
            })
        };
        let audit = |mark| {
            is_marked.store(mark, Relaxed);
            ledger.invalidate([Input::Name("mark")]);
            ledger.invalidate(ledger.track(|| facts.changed(fact)));
            let (answer, _) = ledger.track(|| readers.get((), || (fact(&0), readings.fetch_add(1, Relaxed))));
            (answer, transfers.swap(0, Relaxed), readings.swap(0, Relaxed))
        };
        assert_eq!([true, true, false].map(audit), [(true, 10, 1), (true, 1, 0), (false, 10, 1)]);
    }
}
