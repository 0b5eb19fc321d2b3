//! The vocabulary that every other layer shares: types, operations, shapes and kernels.

mod access;
mod builder;
mod divisor;
mod dtype;
mod id;
mod kernel;
mod launch_sizes;
mod limits;
mod op;
mod precision;
mod reducer;
mod rounding;
mod shape;
mod stages;
mod tensor_cores;
mod types;
pub mod user_kernel;

pub use access::{Access, StrideClass};
pub use builder::KernelBuilder;
pub use divisor::Divisor;
pub use dtype::{DType, Literal, Scalar};
pub(crate) use id::ids;
pub use id::{AccessId, ConstantId, Id, IdVec, InputId, NumberId, ValueId};
pub use kernel::{Definition, Kernel, KernelValue, Matmul, MatmulOperand};
pub use launch_sizes::{LaunchSizes, Strides};
pub use limits::Limits;
pub use op::Op;
pub use precision::Precision;
pub use reducer::{NormScales, Reducer};
pub use rounding::TowardHalf;
pub use shape::{MAX_RANK, Shape};
pub use stages::{Pass, Recipe, ReducePasses};
pub use tensor_cores::TensorCores;
pub use types::{Field, Struct, Type};
