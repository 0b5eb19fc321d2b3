//! A bounded map that forgets what has gone unused the longest.

use std::hash::{BuildHasher, Hash};
use std::mem;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::{Mutex, RwLock};

const CAPACITY: usize = 2048;

/// Two generations stand in for exact ages, so that a hit needs only a read lock.
pub struct Cache<K, V> {
    generations: RwLock<Generations<K, V>>,
    generation_size: usize,
    /// The hashes of the latest keys that were refused.
    refused: Mutex<HashSet<u64>>,
}

struct Generations<K, V> {
    young: HashMap<K, Arc<V>>,
    old: HashMap<K, Arc<V>>,
}

impl<K: Clone + Eq + Hash, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self::new(CAPACITY)
    }
}

impl<K: Clone + Eq + Hash, V> Cache<K, V> {
    pub fn new(capacity: usize) -> Self {
        let generations = Generations { young: HashMap::default(), old: HashMap::default() };
        Self {
            generations: generations.into(),
            generation_size: capacity / 2,
            refused: Mutex::default(),
        }
    }

    /// Returns the entry for `key`, making it if need be. Racing threads all get the first one
    /// stored.
    pub fn get_or_make(&self, key: &K, make: impl FnOnce() -> V) -> Arc<V> {
        self.get(key).unwrap_or_else(|| self.insert(key, Arc::new(make())))
    }

    /// The same, for a value that takes about as long to make as to store and evict. A cache that has
    /// begun to age stores it only if its key comes twice, so a stream of new keys evicts nothing.
    pub fn get_or_make_cheaply(&self, key: &K, make: impl FnOnce() -> V) -> Arc<V> {
        self.get(key).unwrap_or_else(|| {
            let value = Arc::new(make());
            if self.admits(key) { self.insert(key, value) } else { value }
        })
    }

    #[inline]
    fn get(&self, key: &K) -> Option<Arc<V>> {
        let generations = self.generations.read();
        if let Some(value) = generations.young.get(key) {
            return Some(Arc::clone(value));
        }
        let aged = Arc::clone(generations.old.get(key)?);
        drop(generations);
        Some(self.insert(key, aged))
    }

    fn admits(&self, key: &K) -> bool {
        if self.generations.read().old.is_empty() {
            return true;
        }
        let mut refused = self.refused.lock();
        let hash = refused.hasher().hash_one(key);
        let is_known = !refused.insert(hash);
        if refused.len() > 2 * self.generation_size {
            refused.retain(|&own| own == hash);
        }
        is_known
    }

    fn insert(&self, key: &K, value: Arc<V>) -> Arc<V> {
        // Declared before the guard, so that evicted kernels are unloaded after the lock is
        // released.
        let _forgotten;
        let mut generations = self.generations.write();
        if generations.young.len() >= self.generation_size {
            let young = mem::take(&mut generations.young);
            _forgotten = mem::replace(&mut generations.old, young);
        }
        Arc::clone(generations.young.entry(key.clone()).or_insert(value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_what_is_in_use_and_forgets_the_rest() {
        let cache = Cache::new(8);
        for key in 1..100 {
            assert_eq!(*cache.get_or_make(&0, || key), 1);
            cache.get_or_make(&key, || key);
        }
        assert_eq!(*cache.get_or_make(&1, || -1), -1);
        let generations = cache.generations.read();
        assert!(generations.young.len() + generations.old.len() <= 8);
    }

    #[test]
    fn cheap_values_that_come_once_evict_nothing() {
        let cache = Cache::new(8);
        (0..100).for_each(|key| drop(cache.get_or_make_cheaply(&key, || key)));
        assert_eq!(*cache.get_or_make_cheaply(&0, || -1), 0);
        assert_eq!([1, 2, 3].map(|turn| *cache.get_or_make_cheaply(&100, || turn)), [1, 2, 2]);
    }
}
