//! Hands arrays to other libraries and takes theirs, with no copy where the device allows.

#[cfg(feature = "mpi")]
pub mod mpi;
#[cfg(feature = "npy")]
pub mod npy;
#[cfg(any(feature = "cudarc", feature = "cust", feature = "opencl3"))]
mod sharing;
#[cfg(feature = "sprs")]
mod sprs;
