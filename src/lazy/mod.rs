//! Values, which are stored or pending, and the policy that decides when pending work runs and
//! what it stores. Nothing here knows an element's Rust type.

mod bounds;
mod broadcast;
mod build;
#[cfg(feature = "cli")]
mod candidate;
mod chains;
mod donation;
mod evaluate;
mod evaluation;
mod extras;
mod footprint;
#[cfg(any(feature = "cudarc", feature = "cust", feature = "opencl3"))]
pub mod foreign;
mod graph;
mod inspect;
mod memory_pressure;
mod pending_indices;
mod pending_list;
mod readers;
mod reservation;
mod source;
mod transfer;
mod value;
mod weak_list;
mod write;

pub use build::{apply, full, matmul, reduce, scan, view, viewed};
#[cfg(feature = "cli")]
pub use candidate::Candidate;
pub use donation::has_one_holder;
pub use evaluate::evaluate;
pub use inspect::{explain, tree};
pub use memory_pressure::with_memory_retry;
pub use pending_indices::{before_bad_index, check_indices, mark_update, with_indices_of};
pub use reservation::{MemoryReservation, compute_at, take_owner, would_inherit};
pub use source::source;
#[cfg(test)]
pub use source::source_within;
pub use transfer::{download, reinterpret, upload};
pub use value::{Term, Value};
pub use write::{copy_of, unfilled_like, write};
