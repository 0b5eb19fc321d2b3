//! The element types, operations and reducers that `ndexpr`, its macros and its vector loops share.
//! This crate is no part of the interface of `ndexpr`, and may change with any release.

mod dtype;
mod functions;
mod op;
mod reducer;
mod routine;

pub use dtype::DType;
pub use op::Op;
pub use reducer::{NormScales, Reducer};
pub use routine::{Pivoting, Routine, Substitution};
