//! The steps of a program that pass through floats. Their model is the same work on the same
//! device, with an `eval` after each operation.

use fastrand::Rng;
use ndexpr::half::{bf16, f16};
use ndexpr::prelude::*;

use super::Program;
use crate::model::{Paired, Word};

/// Makes the same operations from the same random numbers, whether or not it fuses them.
struct Work {
    random: Rng,
    is_fused: bool,
}

impl<T: Word> Program<'_, T> {
    /// Of the same shape as `x`.
    pub fn through_floats(&mut self, x: &Paired<T>) -> Paired<T> {
        let runs =
            [Work::run::<T, f16>, Work::run::<T, bf16>, Work::run::<T, f32>, Work::run::<T, f64>];
        let (run, random) = (runs[self.random.usize(..runs.len())], self.random.fork());
        let host = self.with_room(|| {
            let stored = Array::from_ndarray(self.dev, &x.host).unwrap();
            run(Work { random: random.clone(), is_fused: false }, &stored).to_ndarray().unwrap()
        });
        Paired { array: run(Work { random, is_fused: true }, &x.array), host }
    }
}

impl Work {
    /// Its result has the low bits of the floats, which any other rounding would change.
    fn run<T: Word, F: Real>(mut self, x: &Array<T>) -> Array<T> {
        let bytes = self.done(x.cast::<u8>().cast::<F>());
        let mut values = vec![self.done(self.done(bytes * 0.01) - 1.1)];
        for _ in 0..self.random.usize(1..4) {
            let [a, b] =
                [values.len() - 1, self.random.usize(..values.len())].map(|at| &values[at]);
            let is_reduction = !a.is_empty() && a.ndim() > 0 && self.random.u8(..3) == 0;
            let next = if is_reduction { self.reduce(a, b) } else { self.apply(a, b) };
            values.push(self.done(next));
        }
        let scale = 16.0 / F::epsilon().to_f64().unwrap();
        let result = values.pop().unwrap();
        (result.cast::<f64>() * scale).cast::<i64>().cast()
    }

    fn done<F: Real>(&self, value: Array<F>) -> Array<F> {
        if self.is_fused { value } else { value.eval().unwrap() }
    }

    fn apply<F: Real>(&mut self, a: &Array<F>, b: &Array<F>) -> Array<F> {
        let number = self.random.f64() * 4.0 - 2.0;
        match self.random.u8(..10) {
            0 | 1 => self.done(a * number) + b,
            2 => self.done(a * b) - number,
            3 => a / self.done(b + number),
            4 => a.mul_add(b, number),
            5 => self.done(a.abs()).sqrt(),
            6 => a.exp(),
            7 => a.sin(),
            8 => a.atan2(b),
            _ => a.less(b).select(self.done(a.tanh()), self.done(b.maximum(number))),
        }
    }

    /// Fusion may change the order of a sum, so the terms are such that every order is exact.
    fn reduce<F: Real>(&mut self, a: &Array<F>, b: &Array<F>) -> Array<F> {
        let (axis, terms) = (self.random.usize(..a.ndim()), self.small_whole_numbers(a));
        let reduced = match self.random.u8(..5) {
            0 => a.max_axis(Keep(axis)),
            1 => terms.sum_axis(Keep(axis)),
            2 => terms.cumsum(axis),
            _ if a.ndim() < 2 || a.shape()[a.ndim() - 1] > 600 => a.min_axis(Keep(axis)),
            _ => {
                let side = a.shape()[a.ndim() - 1];
                let seed = self.random.u64(..);
                let square = self.small_whole_numbers(&Array::normal(a.device(), [side; 2], seed));
                let precisions = [Precision::Full, Precision::Split, Precision::Tf32];
                terms.dot_with(square, precisions[self.random.usize(..precisions.len())])
            }
        };
        // The sign of a zero sum depends on the order, until a number is added.
        self.done(self.done(self.done(reduced) + 0.3) * 0.1) - b
    }

    fn small_whole_numbers<F: Real>(&self, a: &Array<F>) -> Array<F> {
        self.done(self.done(self.done(a * 3.0).round()).clamp(-4.0, 4.0))
    }
}
