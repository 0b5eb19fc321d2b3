//! A product whose answer is known, on which schedules are checked and timed.

use crate::Array;
use crate::Numeric;
use crate::Precision;
use crate::device::Device;
use crate::error::{Result, error};
use crate::lazy::Candidate;
use crate::schedule::Problem;

/// Factors of small whole numbers, whose sums are the same in any order.
pub struct TestProblem<T> {
    /// As they are stored.
    factors: [Array<T>; 2],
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
        // A fold shares no template with what it checks.
        let expected = (left.insert_axis(-1) * right.insert_axis(-3)).sum_axis(-2).cast().eval()?;
        let transposed = problem.transposed();
        let factors = [turned(&left, transposed[0]).eval()?, turned(&right, transposed[1]).eval()?];
        let test_problem = Self { factors, transposed, precision: problem.precision, expected };
        match Candidate::problems(test_problem.matmul().untyped.value()?)[..] {
            [found] if found == *problem => Ok(test_problem),
            _ => Err(error!(InvalidArgument, "it is too thin or too small to tune")),
        }
    }

    pub fn matmul(&self) -> Array<T> {
        let [left, right] = [0, 1].map(|side| turned(&self.factors[side], self.transposed[side]));
        left.dot_with(right, self.precision)
    }

    pub fn run(&self, candidate: &Candidate, times: u32) -> Result<Array<T>> {
        let matmul = self.matmul();
        candidate.evaluate(matmul.untyped.value()?, times).map(|()| matmul)
    }

    pub fn check(&self, candidate: &Candidate) -> Result<()> {
        // The result takes this block from the pool, in place of one that has the right answer in it.
        drop(self.expected.equal(T::default()).cast::<T>().eval()?);
        match self.run(candidate, 1)?.not_equal(&self.expected).count().item()? {
            0 => Ok(()),
            wrong => Err(error!(Compile, "{wrong} of its results are wrong")),
        }
    }
}

pub fn turned<T: Numeric>(matrices: &Array<T>, is_transposed: bool) -> Array<T> {
    if is_transposed { matrices.swap_axes(-1, -2) } else { matrices.clone() }
}
