//! The vocabulary that every other layer shares: types, operations, shapes and kernels.

mod access;
mod divisor;
mod dtype;
mod geometry;
mod kernel;
mod limits;
mod op;
mod shape;

pub use access::{Access, Stride};
pub use divisor::Divisor;
pub use dtype::{DType, Scalar};
pub use geometry::{Geometry, Placement};
pub use kernel::{Definition, Kernel, KernelBuilder, Value, ValueId};
pub use limits::Limits;
pub use op::Op;
pub use shape::Shape;
