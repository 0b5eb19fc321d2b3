//! Tracks pending values through weak references, and stops those from being upgraded while a
//! buffer is being donated.

use std::sync::Arc;

use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use super::value::Value;
use super::weak_list::WeakList;
use crate::device::Device;

/// A device's pending values that may be smaller than the storage they keep alive, oldest first.
#[derive(Default)]
pub struct PendingList {
    pub values: WeakList<Value>,
    /// Write-locked while weak references are upgraded, since that can make a dead value live
    /// again.
    revival: RwLock<()>,
    /// Lets one thread at a time respond to memory pressure. Two at once would each see the other's
    /// references, and conclude that every value is still held.
    pub freeing: Mutex<()>,
}

/// A read lock that stops `Weak::upgrade` while a buffer is being donated.
pub type RevivalLock = RwLockReadGuard<'static, ()>;

impl PendingList {
    pub fn of(device: Device) -> &'static Self {
        device.state()
    }

    pub fn try_revival_lock(&'static self) -> Option<RevivalLock> {
        self.revival.try_read()
    }

    pub fn revival_lock(&'static self) -> RevivalLock {
        self.revival.read()
    }

    /// Upgrades and returns the values in `list` that are still pending. They must be on this
    /// device.
    pub fn revive(&self, list: &WeakList<Value>) -> Vec<Arc<Value>> {
        let _revival = self.revival.write();
        list.retain(|value| value.is_pending())
    }
}
