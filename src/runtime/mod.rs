//! Devices and the values on them: when work runs, where its results live, and what is kept for
//! next time. Nothing here knows an element's Rust type.

mod bounds;
mod broadcast;
mod build;
mod cache;
mod chains;
mod compile;
mod device;
mod discovery;
mod disk_cache;
mod dispatch;
mod evaluate;
mod executable;
#[cfg(test)]
pub mod flaky;
#[cfg(any(feature = "cudarc", feature = "cust", feature = "opencl3"))]
pub mod foreign;
mod graph;
mod inspect;
mod job;
mod pool;
mod probe;
mod profile;
mod readers;
mod relief;
mod report;
mod reuse;
mod run;
mod source;
mod staging;
mod stats;
mod transfer;
#[cfg(feature = "cli")]
mod trial;
mod unread;
mod user_kernel;
mod vacancy;
mod value;
mod weak_list;
mod write;

pub use build::{Term, apply, fold, full, product, scan, view, viewed};
pub use device::Device;
pub use evaluate::evaluate;
pub use inspect::{explain, tree};
pub use pool::Memory;
#[cfg(all(test, feature = "cli"))]
pub use profile::{Profile, SHIPPED};
pub use source::source;
#[cfg(test)]
pub use source::source_within;
pub use stats::Stats;
pub use transfer::{download, reinterpret, upload};
pub use unread::{before_bad_index, mark_update, with_indices_of};
pub use user_kernel::{Bound, Passed, UserKernel};
pub use vacancy::{Vacancy, compute_at, take_owner, would_inherit};
pub use value::Value;
pub use write::write;
#[cfg(feature = "cli")]
pub use {disk_cache::DiskCache, profile::ProfileFile, trial::Trial};
