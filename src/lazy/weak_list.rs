//! Keeps track of values without keeping them alive.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

/// Weak references, oldest first.
pub struct WeakList<T>(Mutex<Vec<Weak<T>>>);

impl<T> Default for WeakList<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> WeakList<T> {
    pub fn push(&self, item: &Arc<T>) {
        let mut items = self.0.lock();
        if items.len() == items.capacity() {
            items.retain(|item| item.strong_count() > 0);
            let live = items.len();
            items.reserve(live);
        }
        items.push(Arc::downgrade(item));
    }

    /// Returns the live items that `is_wanted` accepts, and forgets all others.
    pub fn retain(&self, is_wanted: impl Fn(&Arc<T>) -> bool) -> Vec<Arc<T>> {
        let mut items = self.0.lock();
        let wanted = Vec::from_iter(items.iter().filter_map(Weak::upgrade).filter(is_wanted));
        *items = wanted.iter().map(Arc::downgrade).collect();
        wanted
    }
}
