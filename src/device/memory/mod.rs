//! A device's memory, and the way of large arrays to and from it.

mod pinned;
mod pool;

pub use pinned::PinnedBuffer;
pub use pool::{Buffer, Headroom, MIN_BLOCK, Memory, Owner, Pool};
