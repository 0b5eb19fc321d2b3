//! Runs plans on a device. It works on buffers, and knows nothing of the values that hold them.

mod cache;
mod dispatch;
mod fault_buffer;
mod run;

pub use cache::Cache;
pub use dispatch::{Basis, Dispatch, Manner};
pub use fault_buffer::Report;
pub use run::run_plan;
