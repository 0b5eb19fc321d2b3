//! A device's memory, and the way of large arrays to and from it.

mod pinned;
mod pool;

pub use pinned::Stage;
pub use pool::{Buffer, MIN_BLOCK, Memory, Owner, Pool, Room};
