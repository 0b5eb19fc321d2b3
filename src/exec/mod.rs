//! Runs plans on a device. It works on buffers, and knows nothing of the values that hold them.

mod attention;
mod cache;
mod compile;
mod describe;
mod dispatch;
mod fault_buffer;
#[cfg(feature = "fft")]
mod fft;
mod fused;
mod graphs;
mod job;
mod launcher;
mod library;
#[cfg(feature = "linalg")]
mod linalg;
mod opaque;
mod queue;
mod replay;
mod run;
mod wavefront;

pub use attention::AttentionCall;
pub use cache::Cache;
pub use describe::{describe_plan, describe_tree};
#[cfg(feature = "cli")]
pub use dispatch::Basis;
pub use fault_buffer::FaultBuffer;
#[cfg(feature = "fft")]
pub use fft::FftCall;
pub use fused::Fused;
pub use job::{Job, ReadyPlan};
pub use library::LibraryCall;
#[cfg(feature = "linalg")]
pub use linalg::LinalgCall;
pub use opaque::{Callee, Opaque};
pub use replay::{Recorder, Recording, Replay};
pub use run::{BadIndex, Execution};
