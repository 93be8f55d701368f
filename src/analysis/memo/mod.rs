//! Tables of results that threads share, and that outlive an edit unless it touches what they read.

mod reads;
mod rechecked;
mod recursive;
mod solver;

pub use reads::{Input, Ledger, detached, in_parallel, read};
pub use rechecked::{Rechecked, Upheaval};
pub use recursive::Recursive;
pub use solver::Solver;

use reads::{Provenance, recording};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, Hash};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

const SHARDS: usize = 32;

/// Runs `work` with room on the stack, for a recursion that is as deep as a chain of calls is long.
pub fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(4 << 20, 32 << 20, work)
}

/// Two threads may compute one entry at once, so a result must depend on its key alone. What it reads of the
/// project it must read inside its computation, or an edit will not drop it.
pub struct Memo<K, V>(Box<[Shard<K, V>; SHARDS]>);

/// Even readers write to a lock, so each has a cache line of its own.
#[repr(align(64))]
struct Shard<K, V>(RwLock<FxHashMap<K, (V, Provenance)>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Memo(Box::new(std::array::from_fn(|_| Shard(RwLock::default()))))
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub fn get(&self, key: K, compute: impl FnOnce() -> V) -> V {
        self.known(&key).unwrap_or_else(|| {
            let (value, reads) = recording(compute);
            self.insert(key, value, reads.close())
        })
    }

    fn known(&self, key: &K) -> Option<V> {
        let shard = self.shard(key).read().unwrap_or_else(PoisonError::into_inner);
        shard.get(key).filter(|(_, provenance)| provenance.use_if_fresh()).map(|(value, _)| value.clone())
    }

    /// Gives the value that the table then holds, which is another thread's if that was first.
    fn insert(&self, key: K, value: V, provenance: Provenance) -> V {
        let mut shard = self.shard(&key).write().unwrap_or_else(PoisonError::into_inner);
        let entry = match shard.entry(key) {
            Entry::Occupied(entry) if entry.get().1.use_if_fresh() => entry,
            entry => entry.insert_entry((value, provenance)),
        };
        entry.get().1.use_if_fresh();
        entry.get().0.clone()
    }

    fn replace(&self, key: K, value: V, provenance: Provenance) {
        provenance.use_if_fresh();
        self.shard(&key).write().unwrap_or_else(PoisonError::into_inner).insert(key, (value, provenance));
    }

    fn shard(&self, key: &K) -> &RwLock<FxHashMap<K, (V, Provenance)>> {
        // The tables use the bits at both ends.
        &self.0[(FxBuildHasher.hash_one(key) >> 20) as usize % SHARDS].0
    }
}

/// One result about the whole project. Other threads wait for it, so it must not depend on itself.
pub struct Once<T>(Mutex<Option<(Arc<T>, Provenance)>>);

impl<T> Default for Once<T> {
    fn default() -> Self {
        Once(Mutex::default())
    }
}

impl<T> Once<T> {
    pub fn get(&self, compute: impl FnOnce() -> T) -> Arc<T> {
        let mut slot = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((value, _)) = slot.as_ref().filter(|(_, provenance)| provenance.use_if_fresh()) {
            return value.clone();
        }
        let (value, reads) = recording(compute);
        let (value, provenance) = slot.insert((Arc::new(value), reads.close()));
        provenance.use_if_fresh();
        value.clone()
    }
}
