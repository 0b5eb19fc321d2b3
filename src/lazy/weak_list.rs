//! Keeps track of values without keeping them alive.

use std::sync::{Arc, Weak};

use parking_lot::{Mutex, RwLockWriteGuard};

use super::value::Value;

/// Oldest first.
#[derive(Default)]
pub struct WeakList(Mutex<Vec<Weak<Value>>>);

impl WeakList {
    pub fn push(&self, value: &Arc<Value>) {
        let mut values = self.0.lock();
        if values.len() == values.capacity() {
            values.retain(|value| value.strong_count() > 0);
            let live = values.len();
            values.reserve(live);
        }
        values.push(Arc::downgrade(value));
    }

    /// Those that are still pending; it forgets the rest. This can revive a dying value, and so
    /// takes the device's lock for that.
    pub fn pending(&self, _revival: &RwLockWriteGuard<'_, ()>) -> Vec<Arc<Value>> {
        let mut values = self.0.lock();
        let live = values.iter().filter_map(Weak::upgrade);
        let pending: Vec<_> = live.filter(|value| value.is_pending()).collect();
        *values = pending.iter().map(Arc::downgrade).collect();
        pending
    }
}
