//! The vector loops and mathematics of the CPU back end of `ndexpr`. This crate is no part of the
//! interface of `ndexpr`, and may change with any release.
//!
//! Each loop is plain Rust that is compiled once for each instruction set. They take long to build,
//! and in a crate of their own they are not built again when the library changes.

pub mod casts;
mod complex;
pub mod elementwise;
mod functions;
pub mod halves;
mod isa;
pub mod math;
pub mod matmul;
mod pattern;
pub mod philox;
pub mod reduce;
mod rounding;
pub mod streaming;

pub use isa::{Isa, Loop, Procedure, vectorised};
pub use pattern::Pattern;
pub use rounding::TowardHalf;
