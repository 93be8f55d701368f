//! Results that are made from those of a function's callees, where a cycle of calls gives none.
//!
//! The cycles are found on the way, by Tarjan's algorithm, so a result is the same wherever its cycle is entered.

use super::reads::recording;
use super::{Memo, with_stack};
use rustc_hash::{FxHashMap, FxHashSet};
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

/// The keys of one cycle. `None` for a key that is in none.
type Cycle<K> = Option<Arc<FxHashSet<K>>>;

/// Between two levels of its recursion there must be no other table's computation.
pub struct Recursive<K, V> {
    done: Memo<K, (V, Cycle<K>)>,
    /// One for each thread of the pool, and one for any other.
    searches: Box<[Mutex<Search<K, V>>]>,
}

struct Search<K, V> {
    /// The keys whose cycle is not complete, in the order of their entry, each with its result once it has one.
    open: Vec<(K, Option<V>)>,
    positions: FxHashMap<K, usize>,
    running: Vec<Running<K>>,
}

struct Running<K> {
    position: usize,
    /// The earliest open key that it leads to.
    lowest: usize,
    /// Its cycle, if another thread has completed that meanwhile.
    cycle: Cycle<K>,
}

impl<K, V> Default for Search<K, V> {
    fn default() -> Self {
        Search { open: Vec::new(), positions: FxHashMap::default(), running: Vec::new() }
    }
}

impl<K, V> Default for Recursive<K, V> {
    fn default() -> Self {
        Recursive {
            done: Memo::default(),
            searches: (0..=rayon::current_num_threads()).map(|_| Mutex::default()).collect(),
        }
    }
}

impl<K: Clone + Eq + Hash, V: Clone> Recursive<K, V> {
    /// `None` when `key` is in one cycle with the key whose computation asks for it.
    pub fn get(&self, key: K, compute: impl FnOnce() -> V) -> Option<V> {
        if self.search(|search| search.positions.get(&key).copied().map(|position| search.lead_to(position))).is_some()
        {
            return None;
        }
        if let Some((value, cycle)) = self.done.known(&key) {
            return self.unless_in(cycle, value);
        }
        let position = self.search(|search| search.enter(key.clone()));
        let unwinding = scopeguard::guard((), |()| self.search(|search| *search = Search::default()));
        let (value, reads) = recording(|| with_stack(compute));
        scopeguard::ScopeGuard::into_inner(unwinding);
        let Running { lowest, cycle, .. } = self.search(|search| search.running.pop())?;
        if lowest < position {
            reads.pass_on();
            self.search(|search| {
                search.open[position].1 = Some(value);
                search.lead_to(lowest);
                if let Some(caller) = search.running.last_mut() {
                    caller.cycle = caller.cycle.take().or(cycle);
                }
            });
            return None;
        }
        let (members, provenance) = (self.search(|search| search.close(position)), reads.close());
        let cycle = cycle
            .or_else(|| (members.len() > 1).then(|| Arc::new(members.iter().map(|(key, _)| key.clone()).collect())));
        for (member, value) in members.into_iter().filter_map(|(member, value)| Some((member, value?))) {
            self.done.insert(member, (value, cycle.clone()), provenance.clone());
        }
        let (value, cycle) = self.done.insert(key, (value, cycle), provenance);
        self.unless_in(cycle, value)
    }

    /// The result, if it has been computed, on the terms of [`Self::get`].
    pub fn known(&self, key: &K) -> Option<V> {
        self.done.known(key).and_then(|(value, cycle)| self.unless_in(cycle, value))
    }

    fn unless_in(&self, cycle: Cycle<K>, value: V) -> Option<V> {
        let Some(cycle) = cycle else { return Some(value) };
        self.search(|search| match search.running.last_mut() {
            Some(caller) if cycle.contains(&search.open[caller.position].0) => {
                caller.cycle = Some(cycle);
                None
            }
            _ => Some(value),
        })
    }

    fn search<T>(&self, work: impl FnOnce(&mut Search<K, V>) -> T) -> T {
        let thread = rayon::current_thread_index().map_or(0, |index| index + 1) % self.searches.len();
        work(&mut self.searches[thread].lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl<K: Clone + Eq + Hash, V> Search<K, V> {
    fn enter(&mut self, key: K) -> usize {
        let position = self.open.len();
        self.positions.insert(key.clone(), position);
        self.open.push((key, None));
        self.running.push(Running { position, lowest: position, cycle: None });
        position
    }

    fn lead_to(&mut self, position: usize) {
        if let Some(caller) = self.running.last_mut() {
            caller.lowest = caller.lowest.min(position);
        }
    }

    fn close(&mut self, position: usize) -> Vec<(K, Option<V>)> {
        let members = self.open.split_off(position);
        members.iter().for_each(|(key, _)| _ = self.positions.remove(key));
        members
    }
}

#[cfg(test)]
mod tests {
    use super::Recursive;

    /// The number of keys below `key`, those of its own cycle left out.
    fn below(table: &Recursive<usize, usize>, key: usize) -> Option<usize> {
        let callees: [&[usize]; 5] = [&[1], &[2, 4], &[3], &[1, 4], &[]];
        table.get(key, || callees[key].iter().filter_map(|&callee| Some(1 + below(table, callee)?)).sum())
    }

    #[test]
    fn a_cycle_gives_the_same_wherever_it_is_entered() {
        for first in 0..5 {
            let table = Recursive::default();
            below(&table, first);
            assert_eq!([0, 1, 2, 3, 4].map(|key| below(&table, key)), [2, 1, 0, 1, 0].map(Some), "from {first}");
        }
    }
}
