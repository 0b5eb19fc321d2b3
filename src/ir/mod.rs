//! The vocabulary that every other layer shares: types, operations, shapes and kernels.

mod access;
pub mod attention;
mod builder;
mod divisor;
#[cfg(feature = "fft")]
pub mod fft;
mod id;
mod interval;
mod kernel;
mod launch_sizes;
pub mod library;
mod limits;
#[cfg(feature = "linalg")]
pub mod linalg;
mod passes;
mod precision;
mod scalar;
mod shape;
mod tensor_cores;
mod types;
pub mod user_kernel;
mod verify;

pub use access::{Access, StrideClass};
pub use builder::KernelBuilder;
pub use divisor::{Divisor, gcd};
pub(crate) use id::ids;
pub use id::{AccessId, ConstantId, Id, IdVec, InputId, NumberId, ValueId};
pub use interval::Interval;
pub use kernel::{Definition, Kernel, KernelValue, Matmul, MatmulOperand, Store, StoredOperand};
pub use launch_sizes::{LaunchSizes, Strides, address_bounds};
pub use limits::{Limits, MIN_SLIDING_LENGTH};
pub use ndexpr_core::{DType, NormScales, Op, Reducer};
pub use passes::{Pass, Recipe, ReducePasses};
pub use precision::Precision;
pub use scalar::{Literal, Scalar};
pub use shape::{MAX_RANK, Shape};
pub use tensor_cores::TensorCores;
pub use types::{Field, Struct, Type};
pub use verify::Verdict;
pub(crate) use verify::ensure;
