//! A table of results that threads share.

use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::{BuildHasher, Hash};
use std::sync::{PoisonError, RwLock};

const SHARDS: usize = 32;

/// Two threads may compute one entry at once, so a result must depend on its key alone.
/// Nobody waits for anybody, which keeps recursive questions free of deadlock.
pub struct Memo<K, V>(Box<[Shard<K, V>; SHARDS]>);

/// Even readers write to a lock, so each has a cache line of its own.
#[repr(align(64))]
struct Shard<K, V>(RwLock<FxHashMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Memo(Box::new(std::array::from_fn(|_| Shard(RwLock::default()))))
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub fn get(&self, key: K, compute: impl FnOnce() -> V) -> V {
        // The tables use the bits at both ends.
        let Shard(shard) = &self.0[(FxBuildHasher.hash_one(&key) >> 20) as usize % SHARDS];
        if let Some(known) = shard.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
            return known.clone();
        }
        let value = compute();
        shard.write().unwrap_or_else(PoisonError::into_inner).entry(key).or_insert(value).clone()
    }
}

impl<K, V> Memo<K, V> {
    pub fn retain(&mut self, mut keep: impl FnMut(&K, &mut V) -> bool) {
        for Shard(shard) in self.0.iter_mut() {
            shard.get_mut().unwrap_or_else(PoisonError::into_inner).retain(&mut keep);
        }
    }
}
