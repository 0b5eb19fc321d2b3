//! Makes room when memory runs short, by evaluating pending values that are smaller than the
//! storage that they keep alive.

use std::sync::{Arc, Weak};

use foldhash::{HashMap, HashSet};
use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use super::Device;
use super::bounds::Footprint;
use super::evaluate::{Extras, attempt};
use super::graph::Graph;
use super::pool::Room;
use super::value::Value;
use crate::error::{ErrorKind, Result};

/// Values that read less than this are not worth the time that watching them takes.
const MIN_WATCHED_BYTES: usize = 64 << 10;

/// The pending values of a device that may be smaller than what they pin, oldest first.
#[derive(Default)]
pub struct Watchlist {
    values: Mutex<Vec<Weak<Value>>>,
    /// Written while weak references become strong ones, which can revive a dying value.
    revival: RwLock<()>,
}

/// Keeps dying values from being revived.
pub type Bar = RwLockReadGuard<'static, ()>;

impl Watchlist {
    #[inline]
    pub fn consider(&self, value: &Arc<Value>, footprint: &Footprint) {
        if footprint.input_bytes >= MIN_WATCHED_BYTES && footprint.input_bytes > value.bytes {
            self.watch(value);
        }
    }

    fn watch(&self, value: &Arc<Value>) {
        let mut values = self.values.lock();
        if values.len() == values.capacity() {
            values.retain(|value| value.strong_count() > 0);
            let live = values.len();
            values.reserve(live);
        }
        values.push(Arc::downgrade(value));
    }

    pub fn try_bar(&'static self) -> Option<Bar> {
        self.revival.try_read()
    }

    fn pending(&self) -> Vec<Arc<Value>> {
        let revival = self.revival.write();
        let mut live: Vec<_> = self.values.lock().iter().filter_map(Weak::upgrade).collect();
        drop(revival);
        live.retain(|value| value.is_pending());
        live
    }
}

/// Runs `allocating`; and if it lacks memory, makes room and runs it once more.
pub fn with_relief<T>(device: Device, allocating: impl Fn(Room) -> Result<T>) -> Result<T> {
    match allocating(Room::KeepReserve) {
        Err(error) if error.kind() == ErrorKind::OutOfMemory => {
            for value in worth_evaluating(device.0.watchlist.pending()) {
                // One that fails stays as it was, and the next may be smaller.
                let _ = attempt(&[&value], Extras::None, Room::UseAll);
            }
            allocating(Room::UseAll)
        }
        outcome => outcome,
    }
}

/// Those of `watched` that are smaller than their share of what only `watched` keep alive.
fn worth_evaluating(watched: Vec<Arc<Value>>) -> Vec<Arc<Value>> {
    let joint = Graph::gather(&Vec::from_iter(&watched));
    drop(watched);
    let pinned: HashSet<_> = joint.pinned().map(Arc::as_ptr).collect();
    // The rest are steps on the way to these, and would only be stored in vain.
    let outermost = joint.outermost_roots();

    let pinned_by = |value: &Arc<Value>| -> Vec<(*const Value, usize)> {
        let graph = Graph::gather(&[value]);
        let members =
            graph.members().iter().map(|member| (Arc::as_ptr(&member.value), member.value.bytes));
        members.filter(|(input, _)| pinned.contains(input)).collect()
    };
    let pins: Vec<_> = outermost.iter().map(pinned_by).collect();
    let mut sharers = HashMap::<_, usize>::default();
    for &(input, _) in pins.iter().flatten() {
        *sharers.entry(input).or_default() += 1;
    }
    let share = |pins: &[(*const Value, usize)]| -> usize {
        pins.iter().map(|(input, bytes)| bytes / sharers[input]).sum()
    };
    let candidates = outermost.into_iter().zip(&pins);
    candidates.filter(|(value, pins)| value.bytes < share(pins)).map(|(value, _)| value).collect()
}
