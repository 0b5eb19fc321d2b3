//! A routine of the solvers, with its type and sizes.

pub use ndexpr_core::{Pivoting, Routine, Substitution};

use super::DType;

#[derive(Clone, Copy)]
pub struct MatrixSizes {
    pub batch: usize,
    pub rows: usize,
    pub columns: usize,
}

#[derive(Clone, Copy)]
pub struct LinalgProblem {
    pub routine: Routine,
    pub dtype: DType,
    pub sizes: MatrixSizes,
}

impl LinalgProblem {
    /// About how many multiply-adds each matrix takes, with some for starting on it.
    pub fn work(&self) -> usize {
        let MatrixSizes { rows, columns, .. } = self.sizes;
        let depth = if matches!(self.routine, Routine::Substitute(_)) { rows } else { columns };
        (rows * columns).saturating_mul(depth).saturating_add(256)
    }
}
