//! The tests that reach inside the library from above, and what unit tests share.

#[cfg(feature = "cli")]
mod around_matmuls;
mod attention;
#[cfg(target_os = "linux")]
mod disk;
#[path = "../../tests/environment/mod.rs"]
pub mod environment;
mod failures;
mod fft;
mod mutation;
mod row_blocks;
#[cfg(feature = "cli")]
mod toolchain;
mod wavefronts;

#[cfg(target_os = "linux")]
pub use disk::{Shortage, short_of_disk};
pub use mutation::{mutants, mutate};

use crate::Target;
use crate::ir::{Limits, TensorCores};

/// An H100's.
pub fn hopper(target: Target) -> Limits {
    let tensor_cores = TensorCores::of((9, 0), 227 << 10, 80 << 30);
    let tensor_cores = tensor_cores.filter(|_| target == Target::Cuda);
    Limits { tensor_cores, compute_units: 132, ..Limits::CUDA }
}
