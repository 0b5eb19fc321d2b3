//! One product of random matrices, on our device and the peer's.

use std::ops::Range;

use bytemuck::{Pod, pod_collect_to_vec};
use ndexpr::prelude::*;

use crate::peers::{Arithmetic, Blas, Gemm};
use crate::support::random_vector;

const CHECKED_RESULTS: usize = 100;

/// BLAS's column-major m, n and k, and whether A and B are transposed.
#[derive(Clone, Copy)]
pub struct Shape(pub [usize; 3], pub [bool; 2]);

pub const NN: [bool; 2] = [false, false];
pub const TN: [bool; 2] = [true, false];
pub const NT: [bool; 2] = [false, true];

/// A routine's name, and how we and the peer compute it.
#[derive(Clone, Copy)]
pub struct Routine(pub &'static str, pub Precision, pub Arithmetic);

pub struct Case<'a, T> {
    blas: &'a dyn Blas,
    precision: Precision,
    /// A and then B.
    host: [Vec<T>; 2],
    /// A column-major matrix is its transpose in row-major order, so these are B and then A.
    pub ours: [Array<T>; 2],
    pub peer: Gemm,
}

impl<'a, T: Real + Pod> Case<'a, T> {
    /// With elements from a third of this `range`, which fills all their bits.
    pub fn new(
        dev: &Device,
        blas: &'a dyn Blas,
        Routine(_, precision, arithmetic): Routine,
        Shape([m, n, k], transposes): Shape,
        range: Range<f32>,
    ) -> ndexpr::Result<Self> {
        let random = |seed, len| {
            let thirds = random_vector(seed, len, range.start, range.end).into_iter();
            Vec::from_iter(thirds.map(|x| T::from(f64::from(x) / 3.0).unwrap()))
        };
        let host = [random(1, m * k), random(2, k * n)];
        let ours = [
            Array::from_slice(dev, if transposes[1] { [k, n] } else { [n, k] }, &host[1])?,
            Array::from_slice(dev, if transposes[0] { [m, k] } else { [k, m] }, &host[0])?,
        ];
        let [a, b, c] = [&host[0], &host[1], &vec![T::zero(); m * n]]
            .map(|data| blas.upload(&pod_collect_to_vec(data)));
        let peer = Gemm { arithmetic, sizes: [m, n, k], transposes, a, b, c };
        Ok(Self { blas, precision, host, ours, peer })
    }

    pub fn product(&self) -> Array<T> {
        self.product_of(&self.ours[0])
    }

    /// The product, with `b` in place of our own B.
    pub fn product_of(&self, b: &Array<T>) -> Array<T> {
        let a = &self.ours[1];
        match self.peer.transposes {
            [false, false] => b.dot_with(a, self.precision),
            [true, false] => b.dot_with(a.t(), self.precision),
            [false, true] => b.t().dot_with(a, self.precision),
            [true, true] => b.t().dot_with(a.t(), self.precision),
        }
    }

    /// Ours and the peer's.
    pub fn results(&self) -> ndexpr::Result<[Vec<T>; 2]> {
        self.blas.gemm(self.peer);
        Ok([self.product().to_vec()?, pod_collect_to_vec(&self.blas.download(self.peer.c))])
    }

    /// Some indices in the results, each with its exact value as the sum of two `f64`.
    pub fn sample(&self, count: usize) -> impl Iterator<Item = (usize, [f64; 2])> {
        let Gemm { sizes: [m, n, k], transposes, .. } = self.peer;
        (0..m * n).step_by(m * n / count + 1).map(move |index| {
            let (row, column) = (index % m, index / m);
            let add_term = |[sum, lost]: [f64; 2], at: usize| {
                let left = self.host[0][if transposes[0] { row * k + at } else { at * m + row }];
                let right =
                    self.host[1][if transposes[1] { at * n + column } else { column * k + at }];
                let [left, right] = [left, right].map(|element| element.to_f64().unwrap());
                let (term, next) = (left * right, sum + left * right);
                let added = next - sum;
                [
                    next,
                    lost + left.mul_add(right, -term) + ((sum - (next - added)) + (term - added)),
                ]
            };
            (index, (0..k).fold([0.0; 2], add_term))
        })
    }

    /// That our results are near the peer's and the exact ones, for elements from a third of -1..1.
    pub fn check(&self) -> ndexpr::Result<()> {
        let depth = self.peer.sizes[2] as f64;
        let [of_sums, of_elements] = match self.peer.arithmetic {
            Arithmetic::F64 | Arithmetic::C64 => [f64::EPSILON, 0.0],
            Arithmetic::F32 | Arithmetic::C32 => [f32::EPSILON.into(), 0.0],
            Arithmetic::F16 | Arithmetic::Tf32 => [f32::EPSILON.into(), 2_f64.powi(-10)],
            Arithmetic::Bf16 => [f32::EPSILON.into(), 2_f64.powi(-7)],
        };
        // Each term has a deviation of 1/27.
        let large = 6.0 * depth.sqrt() / 27.0;
        let is_near = |own: T, other: f64| {
            (own.to_f64().unwrap() - other).abs() <= of_sums * depth + of_elements * large
        };
        let [ours, peers] = self.results()?;
        let agree = ours.iter().zip(peers).all(|(&own, peer)| is_near(own, peer.to_f64().unwrap()));
        let mut sample = self.sample(CHECKED_RESULTS);
        assert!(
            agree && sample.all(|(index, [exact, _])| is_near(ours[index], exact)),
            "a result is wrong"
        );
        Ok(())
    }

    pub fn label(&self) -> String {
        let Gemm { sizes: [m, n, k], transposes, .. } = self.peer;
        let [left, right] = transposes.map(|is_transposed| if is_transposed { 'T' } else { 'N' });
        format!("{m} × {n} × {k} {left}{right}")
    }
}

impl<T> Drop for Case<'_, T> {
    fn drop(&mut self) {
        [self.peer.a, self.peer.b, self.peer.c]
            .into_iter()
            .for_each(|vector| self.blas.free(vector));
    }
}
