//! A device's memory pool, and the transfer of large arrays to and from the device.

mod pinned;
mod pool;

pub use pinned::PinnedBuffer;
pub use pool::{Buffer, Headroom, Memory, Owner, Pool};
