//! Values, which are stored or pending, and what decides when pending work runs. Nothing here knows
//! an element's Rust type.
//!
//! Building a value only enters it in its thread's `trace`. Work runs in a *flush*, for one of the
//! reasons in [`Flush`]. A flush takes a `graph` of the values concerned, and the planner decides
//! which of them to store.

mod build;
mod call;
#[cfg(feature = "cli")]
mod candidate;
#[cfg(feature = "fft")]
mod constants;
mod demand;
mod evaluation;
mod flush;
#[cfg(any(feature = "cudarc", feature = "cust", feature = "dynamic", feature = "opencl3"))]
#[cfg_attr(
    not(any(feature = "cudarc", feature = "cust", feature = "opencl3")),
    allow(dead_code, reason = "only those adopt memory")
)]
pub mod foreign;
mod graph;
mod holders;
mod indices;
mod inspect;
mod loops;
mod member;
mod operation;
mod pinning;
mod recording;
mod reservation;
mod siblings;
mod source;
mod state;
mod trace;
mod transfer;
mod unread_indices;
mod value;
mod write;

pub use build::{apply, full, join, matmul, reduce, scan, view, viewed};
pub use call::{Written, call, call_giving};
#[cfg(feature = "cli")]
pub use candidate::Candidate;
#[cfg(feature = "fft")]
pub use constants::constant;
pub use flush::evaluate;
pub use inspect::{explain, tree};
pub use operation::{Term, Terms};
pub use pinning::with_memory_retry;
pub use recording::{Function, recorder_of};
pub use reservation::{MemoryReservation, compute_at, take_owner, would_inherit};
pub use source::source;
#[cfg(test)]
pub use source::source_within;
pub use transfer::{download, reinterpret, upload};
pub use unread_indices::{before_bad_index, check_indices, with_indices_of};
pub use value::Value;
pub use write::{Region, copy_of, unfilled_like, write, write_now};

/// For the short sections that every operator passes through, and that threads seldom contend for. It
/// takes one atomic operation where a mutex takes two.
type SpinLock<T> = spin::mutex::SpinMutex<T, spin::Yield>;
