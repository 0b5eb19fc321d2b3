//! The vocabulary that every other layer shares: types, operations, shapes and kernels.

mod dtype;
mod geometry;
mod kernel;
mod limits;
mod op;
mod shape;

pub use dtype::{DType, Scalar};
pub use geometry::Geometry;
pub use kernel::{Access, Definition, Kernel, KernelBuilder, Stride, Value, ValueId};
pub use limits::Limits;
pub use op::Op;
pub use shape::{MAX_RANK, Shape};
