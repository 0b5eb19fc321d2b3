//! Keeps the constant arrays that a device has been sent, so that a loop sends each only once. They count as memory
//! in use, and are forgotten when memory runs out.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::value::Value;
use crate::device::Device;
use crate::error::Result;

/// The constants take at most one part in this many of the device's memory limit, and are at most this many.
const SHARE: usize = 16;
const MAX_CONSTANTS: usize = 1024;

#[derive(Default)]
struct Constants(Mutex<State>);

#[derive(Default)]
struct State {
    /// Each constant, with the time of its last use.
    all: HashMap<Vec<usize>, (Arc<Value>, u64)>,
    clock: u64,
}

/// The constant that `key` describes in full. `make` stores it, if the device does not have it.
pub fn constant(
    device: Device,
    key: &[usize],
    make: impl FnOnce() -> Result<Arc<Value>>,
) -> Result<Arc<Value>> {
    let state = &device.state::<Constants>().0;
    if let State { all, clock } = &mut *state.lock()
        && let Some((constant, used)) = all.get_mut(key)
    {
        *clock += 1;
        *used = *clock;
        return Ok(Arc::clone(constant));
    }
    let (constant, room) = (make()?, device.pool().limit() / SHARE);
    // Declared before the guard, so that constants are freed after the lock is released.
    let mut forgotten = Vec::new();
    let State { all, clock } = &mut *state.lock();
    if constant.bytes <= room {
        *clock += 1;
        all.insert(key.to_vec(), (Arc::clone(&constant), *clock));
    }
    while all.len() > MAX_CONSTANTS || all.values().map(|own| own.0.bytes).sum::<usize>() > room {
        let oldest = all.iter().min_by_key(|(_, own)| own.1).map(|(key, _)| key.clone());
        forgotten.extend(oldest.and_then(|key| all.remove(&key)));
    }
    Ok(constant)
}

pub(super) fn forget_constants(device: Device) {
    let _forgotten = std::mem::take(&mut *device.state::<Constants>().0.lock());
}
