//! Test matrices, and the norms that judge their factors. All are on the host, in `Complex64`.

use fastrand::Rng;
use ndexpr::linalg::Field;
use ndexpr::ndarray::{Array1, Array2, Axis};
use ndexpr::num_complex::Complex64;
use ndexpr::prelude::*;
use ndexpr::{Numeric, Result};

pub type Matrix = Array2<Complex64>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Random,
    /// Its singular values fall evenly in their logarithms.
    Graded,
    /// Its rows and columns have very different scales.
    BadlyScaled,
    RankDeficient,
    /// Its singular values are in three groups, which rounding barely tells apart.
    Clustered,
    /// Its numbers are near the ends of the type's range.
    Tiny,
    Huge,
    Identity,
    Ones,
    Zeros,
}

impl Kind {
    pub const ALL: [Self; 10] = {
        use Kind::*;
        [Random, Graded, BadlyScaled, RankDeficient, Clustered, Tiny, Huge, Identity, Ones, Zeros]
    };

    pub fn is_singular(self) -> bool {
        matches!(self, Self::RankDeficient | Self::Ones | Self::Zeros)
    }
}

/// What the matrices must know of an element type.
#[derive(Clone, Copy)]
pub struct Format {
    pub is_complex: bool,
    pub epsilon: f64,
    /// The binary exponent of a huge matrix.
    reach: i32,
}

impl Format {
    pub fn of<T: Field>() -> Self {
        let is_single = size_of::<T::Real>() == 4;
        Self {
            is_complex: size_of::<T>() > size_of::<T::Real>(),
            epsilon: if is_single { f32::EPSILON.into() } else { f64::EPSILON },
            reach: if is_single { 90 } else { 900 },
        }
    }

    pub fn random(self, shape: [usize; 2], random: &mut Rng) -> Matrix {
        let mut part = |is_used: bool| if is_used { random.f64() - 0.5 } else { 0.0 };
        Matrix::from_shape_simple_fn(shape, || Complex64::new(part(true), part(self.is_complex)))
    }

    /// The power of two that brings a matrix of this kind near 1.
    pub fn unit(self, kind: Kind) -> f64 {
        2_f64.powi(match kind {
            Kind::Tiny => self.reach,
            Kind::Huge => -self.reach,
            _ => 0,
        })
    }

    /// A `hermitian` one is positive definite, unless its kind is singular.
    pub fn matrix(
        self,
        kind: Kind,
        shape: [usize; 2],
        hermitian: bool,
        random: &mut Rng,
    ) -> Matrix {
        let rank = shape[0].min(shape[1]);
        let graded = |index: usize| self.epsilon.powf(0.5 * index as f64 / rank as f64);
        let value = |index: usize| match kind {
            Kind::Graded => graded(index),
            Kind::RankDeficient => f64::from(u8::from(index % 3 == 1)),
            Kind::Clustered => (1 + index % 3) as f64 * (1.0 + index as f64 * self.epsilon),
            _ => 1.0 + index as f64 / rank as f64,
        };
        let mut a = match kind {
            Kind::Random if !hermitian => return self.random(shape, random),
            Kind::Identity => {
                return Matrix::from_shape_fn(shape, |(i, j)| f64::from(u8::from(i == j)).into());
            }
            Kind::Ones => return Matrix::ones(shape),
            Kind::Zeros => return Matrix::zeros(shape),
            _ => Matrix::from_shape_fn(shape, |(i, j)| if i == j { value(i) } else { 0.0 }.into()),
        };
        for _ in 0..4 {
            let [left, right] = shape.map(|length| self.random([length, 1], random));
            a = adjoint(&reflected(
                &adjoint(&reflected(&a, &left)),
                if hermitian { &left } else { &right },
            ));
        }
        if kind == Kind::BadlyScaled {
            let scale = |index: usize| 2_f64.powi(-((index * 7 % 25) as i32));
            a.indexed_iter_mut().for_each(|((i, j), own)| *own *= scale(i) * scale(j));
        }
        let a = if hermitian { (&a + adjoint(&a)) / 2.0 } else { a };
        a / self.unit(kind)
    }
}

fn reflected(a: &Matrix, v: &Matrix) -> Matrix {
    let square = v.iter().map(|own| own.norm_sqr()).sum::<f64>();
    a - v.dot(&adjoint(v).dot(a)) * (2.0 / square)
}

pub fn adjoint(a: &Matrix) -> Matrix {
    a.t().mapv(|own| own.conj())
}

/// The largest sum of a column's moduli, or NaN.
pub fn norm(a: &Matrix) -> f64 {
    let sums = a.mapv(Complex64::norm).sum_axis(Axis(0));
    sums.into_iter().map(f64::abs).max_by(f64::total_cmp).unwrap_or(0.0)
}

pub fn diagonal(values: &Matrix) -> Matrix {
    Matrix::from_diag(&Array1::from_iter(values.iter().copied()))
}

pub fn upload<T: Field>(dev: &Device, matrices: &[Matrix]) -> Result<Array<T>> {
    let elements = Vec::from_iter(matrices.iter().flatten().copied());
    let shape = [&[matrices.len()], matrices[0].shape()].concat();
    let all = Array::from_vec(&Device::cpu(), shape, elements)?;
    if Format::of::<T>().is_complex { all.cast() } else { all.re().cast::<T>() }.to_device(dev)
}

/// A batch of lists gives matrices of one column.
pub fn download<T: Numeric>(batch: &Array<T>) -> Result<Vec<Matrix>> {
    let all = batch.to_device(&Device::cpu())?.cast::<Complex64>();
    let all = if all.ndim() == 2 { all.insert_axis(2) } else { all }.to_ndarray()?;
    Ok(all.outer_iter().map(|own| own.into_dimensionality().unwrap().to_owned()).collect())
}
