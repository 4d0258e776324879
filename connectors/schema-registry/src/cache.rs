//! Remembered answers, bounded in bytes.

use std::collections::HashMap;
use std::hash::Hash;

use parking_lot::Mutex;

const CAPACITY: usize = 4 << 20;
const ENTRY: usize = 256;

/// Starts afresh when it is full, which costs one request for each schema still in use.
pub(crate) struct Cache<K, V>(Mutex<(HashMap<K, V>, usize)>);

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Cache<K, V> {
    pub(crate) fn get(&self, key: &K) -> Option<V> {
        self.0.lock().0.get(key).cloned()
    }

    pub(crate) fn insert(&self, key: K, value: V, bytes: usize) {
        let (entries, held) = &mut *self.0.lock();
        if *held > CAPACITY {
            (*entries, *held) = Default::default();
        }
        *held += bytes + ENTRY;
        entries.insert(key, value);
    }
}
