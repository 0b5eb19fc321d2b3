//! A matrix product whose answer is known, on which schedules are checked and timed.

use crate::Array;
use crate::Numeric;
use crate::Precision;
use crate::device::Device;
use crate::error::{Result, error};
use crate::lazy::Candidate;
use crate::schedule::Problem;

/// The operands are small whole numbers, so the sums are the same in any order.
pub struct TestProblem<T> {
    /// The operands as they are stored, before `transposed` is applied.
    operands: [Array<T>; 2],
    transposed: [bool; 2],
    precision: Precision,
    pub expected: Array<T>,
}

impl<T: Numeric> TestProblem<T> {
    pub fn new(device: Device, problem: &Problem) -> Result<Self> {
        let Problem { batch, rows, columns, depth, .. } = *problem;
        let random = |shape, seed| {
            let part = |seed| (Array::<f32>::uniform(&device, shape, seed) * 9.0).floor() - 4.0;
            match T::DTYPE.is_complex() {
                true => Array::complex(part(seed), part(!seed)).cast::<T>().eval(),
                false => part(seed).cast::<i32>().cast::<T>().eval(),
            }
        };
        let (left, right) = (random([batch, rows, depth], 1)?, random([batch, depth, columns], 2)?);
        // A reduction shares no template with the matmul kernels that it checks.
        let expected = (left.insert_axis(-1) * right.insert_axis(-3)).sum_axis(-2).cast().eval()?;
        let transposed = problem.transposed();
        let operands = [
            transposed_if(&left, transposed[0]).eval()?,
            transposed_if(&right, transposed[1]).eval()?,
        ];
        let test_problem = Self { operands, transposed, precision: problem.precision, expected };
        match Candidate::problems(test_problem.matmul().untyped.value()?)[..] {
            [found] if found == *problem => Ok(test_problem),
            _ => Err(error!(InvalidArgument, "it is too thin or too small to tune")),
        }
    }

    pub fn matmul(&self) -> Array<T> {
        let [left, right] =
            [0, 1].map(|side| transposed_if(&self.operands[side], self.transposed[side]));
        left.dot_with(right, self.precision)
    }

    pub fn run(&self, candidate: &Candidate, times: u32) -> Result<Array<T>> {
        let matmul = self.matmul();
        candidate.evaluate(matmul.untyped.value()?, times).map(|()| matmul)
    }

    pub fn check(&self, candidate: &Candidate) -> Result<()> {
        // Leave other values in the pool for the result to be written over. Otherwise it might get a
        // block that holds the right answer already, and a kernel that wrote nothing would pass.
        drop(self.expected.equal(T::default()).cast::<T>().eval()?);
        match self.run(candidate, 1)?.not_equal(&self.expected).count().item()? {
            0 => Ok(()),
            wrong => Err(error!(Compile, "{wrong} of its results are wrong")),
        }
    }
}

pub fn transposed_if<T: Numeric>(matrices: &Array<T>, is_transposed: bool) -> Array<T> {
    if is_transposed { matrices.swap_axes(-1, -2) } else { matrices.clone() }
}
