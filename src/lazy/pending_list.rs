//! Finds pending values again without keeping them alive, and makes that safe beside donation.

use std::sync::Arc;

use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use super::value::Value;
use super::weak_list::WeakList;
use crate::device::Device;

/// The pending values of a device that may be smaller than what they pin, oldest first.
#[derive(Default)]
pub struct PendingList {
    pub values: WeakList<Value>,
    /// Written while weak references become strong ones, which can revive a dying value.
    revival: RwLock<()>,
    /// Two threads that both relieved would each take the other for a holder of every value.
    pub turn: Mutex<()>,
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

    /// The pending values in `list`, which is one of this device's.
    pub fn revive(&self, list: &WeakList<Value>) -> Vec<Arc<Value>> {
        let _revival = self.revival.write();
        list.retain(|value| value.is_pending())
    }
}
