//! Factorisations and solvers for dense matrices. They need the feature `linalg`.
//!
//! The last two axes of an array are a matrix, and any before them are a batch. A right-hand side of rank 1 is a
//! vector, and any other is a matrix. A matrix that has no solution or factor gives an error of the kind
//! [`Numerical`](crate::ErrorKind::Numerical) when a result is evaluated, which names its place in the batch.
//!
//! ```
//! use ndexpr::{linalg, prelude::*};
//!
//! let dev = Device::cpu();
//! let a = Array::from_slice(&dev, [2, 2], &[2.0, 1.0, 1.0, 3.0])?;
//! let x = linalg::solve(&a, &Array::from_slice(&dev, [2], &[4.0, 7.0])?);
//! assert_eq!(x.to_vec()?, [1.0, 2.0]);
//! # Ok::<(), ndexpr::Error>(())
//! ```

mod batch;
mod cholesky;
mod eig;
mod eigh;
mod elements;
mod lu;
mod qr;
mod routine;
mod svd;
mod triangular;
mod tridiagonal;

pub use cholesky::cholesky;
pub use eig::{eig, eigvals};
pub use eigh::{eigh, eigvalsh};
pub use elements::Field;
pub use lu::{Lu, det, inv, lu, slogdet, solve};
pub use qr::qr;
pub use svd::{lstsq, pinv, svd, svdvals};
pub use triangular::{Triangle, solve_triangular};
