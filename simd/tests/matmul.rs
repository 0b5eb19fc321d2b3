//! The matrix products of every instruction set.

use ndexpr_core::DType;
use ndexpr_simd::Isa;
use ndexpr_simd::matmul::{GemmCall, Matrix, SCRATCH_BYTES, for_type};
use num_traits::Float;

/// A matrix with gaps and either order, whose elements have so many `parts`.
struct Operand<T> {
    numbers: Vec<T>,
    first: usize,
    strides: [isize; 2],
    parts: usize,
}

impl<T: Float> Operand<T> {
    fn new(random: &mut fastrand::Rng, shape: [usize; 2], parts: usize, has_runs: bool) -> Self {
        let fast = if has_runs { 1 } else { random.usize(..2) };
        let step = if has_runs { 1 } else { random.choice([1, 1, 1, 2, -1]).unwrap() };
        let pitch = shape[fast] as isize * isize::abs(step) + random.isize(0..3);
        let strides = if fast == 1 { [pitch, step] } else { [step, pitch] };
        let numbers = (0..pitch as usize * shape[1 - fast] * parts)
            .map(|_| T::from(random.f64() - 0.5).unwrap());
        Self {
            numbers: numbers.collect(),
            first: if step < 0 { shape[fast] - 1 } else { 0 },
            strides,
            parts,
        }
    }

    fn index(&self, row: usize, column: usize) -> usize {
        (self.first as isize + row as isize * self.strides[0] + column as isize * self.strides[1])
            as usize
            * self.parts
    }

    fn matrix(&self, numbers: *const T) -> Matrix {
        Matrix {
            first: numbers.wrapping_add(self.index(0, 0)).cast_mut().cast(),
            strides: self.strides,
            next: 0,
        }
    }
}

/// Each sum is a chain of multiply-adds for each step, and the chains are added in order.
fn check<T: Float>(dtype: DType, seed: u64) {
    let (random, parts) =
        (&mut fastrand::Rng::with_seed(seed).fork(), 1 + usize::from(dtype.is_complex()));
    let [rows, columns, depth] = [(); 3].map(|()| {
        let most = random.choice([7, 40, 40, 200]).unwrap();
        random.usize(1..=most)
    });
    let (step, adds) = (random.choice([32, 256]).unwrap(), random.bool());
    let [left, right] = [[rows, depth], [depth, columns]]
        .map(|shape| Operand::<T>::new(random, shape, parts, false));
    let sums = Operand::<T>::new(random, [rows, columns], parts, true);

    let mut expected = sums.numbers.clone();
    for (row, column, part) in (0..rows * columns * parts)
        .map(|at| (at / parts / columns, at / parts % columns, at % parts))
    {
        let add_term = |sum: T, term: usize| {
            let (a, b) = (
                &left.numbers[left.index(row, term)..],
                &right.numbers[right.index(term, column)..],
            );
            let sum = a[0].mul_add(b[part], sum);
            if parts == 1 { sum } else { a[1].mul_add(if part == 0 { -b[1] } else { b[0] }, sum) }
        };
        let own = &mut expected[sums.index(row, column) + part];
        for start in (0..depth).step_by(step) {
            let chain = (start..depth.min(start + step)).fold(T::zero(), add_term);
            *own = if adds || start > 0 { chain + *own } else { chain };
        }
    }

    let mut scratch = vec![0_u8; SCRATCH_BYTES + 64];
    let scratch = scratch.as_mut_ptr().wrapping_add(scratch.as_ptr().align_offset(64));
    for isa in Isa::supported() {
        let mut actual = sums.numbers.clone();
        let (left, right) =
            (left.matrix(left.numbers.as_ptr()), right.matrix(right.numbers.as_ptr()));
        let sums = sums.matrix(actual.as_mut_ptr());
        // SAFETY: the matrices have these sizes, and the scratch is large enough.
        unsafe {
            for_type(isa, dtype).run((
                GemmCall { batch: 1, rows, columns, depth, left, right, sums, adds, step },
                scratch,
            ))
        };
        assert!(actual == expected, "seed {seed} of {dtype} on {isa:?}");
    }
}

#[test]
fn every_instruction_set_gives_the_bits_of_plain_chains() {
    for seed in 0..200 {
        [DType::F32, DType::C32].into_iter().for_each(|dtype| check::<f32>(dtype, seed));
        [DType::F64, DType::C64].into_iter().for_each(|dtype| check::<f64>(dtype, seed));
    }
}
