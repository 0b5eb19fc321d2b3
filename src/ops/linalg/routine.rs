//! Makes a pending call of one of the solvers' routines.

use std::sync::Arc;

use super::Field;
use crate::array::{Array, Untyped};
use crate::device::Engine;
use crate::error::{Call, Result};
use crate::exec::LinalgCall;
use crate::ir::DType;
use crate::ir::linalg::{LinalgProblem, MatrixSizes, Routine};
use crate::lazy;
use crate::schedule::linalg::panel_width;

/// A call whose arrays are yet to be given. None of them may be empty.
pub struct LinalgLaunch {
    call: Call,
    callee: LinalgCall,
}

impl LinalgLaunch {
    pub fn new<T: Field>(
        call: Call,
        routine: Routine,
        first: &Array<T>,
        [batch, rows, columns]: [usize; 3],
    ) -> Result<Self> {
        let problem =
            LinalgProblem { routine, dtype: T::DTYPE, sizes: MatrixSizes { batch, rows, columns } };
        Ok(Self { call, callee: LinalgCall::new(*first.device(), problem)? })
    }

    pub fn tiles(&self) -> usize {
        self.callee.tiles()
    }

    pub fn tile_height(&self) -> usize {
        self.callee.tile_height()
    }

    /// Gives outputs of these types and shapes.
    pub fn run<const N: usize>(
        self,
        inputs: &[&Untyped],
        outputs: [(DType, &[usize]); N],
    ) -> Result<[Untyped; N]> {
        let inputs: Vec<_> = inputs.iter().map(|own| own.value()).collect::<Result<_>>()?;
        let mut outputs =
            lazy::call_giving(self.call, Arc::new(self.callee), &inputs, outputs)?.into_iter();
        Ok([(); N].map(|()| outputs.next().expect("there are so many").into()))
    }
}

pub fn is_on_cpu<T: Field>(a: &Array<T>) -> bool {
    matches!(a.device().engine(), Engine::Cpu(_))
}

/// The most columns that one routine takes.
pub fn widest<T: Field>(a: &Array<T>) -> usize {
    if is_on_cpu(a) { usize::MAX } else { panel_width(T::DTYPE, a.device().limits()) }
}

/// Where to halve so many columns, so that the first part is whole panels.
pub fn middle(columns: usize, width: usize) -> usize {
    (columns / 2).next_multiple_of(width)
}
