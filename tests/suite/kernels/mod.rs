//! Users' own kernels.
#![forbid(unsafe_code)]

mod atomics;
pub mod language;
mod launches;
pub mod operations;
pub mod structs;
