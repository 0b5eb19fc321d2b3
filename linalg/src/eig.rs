//! The routines for the eigenproblem of a general matrix. They follow the templates of the same names, which explain them.
//!
//! `faer`'s solver would not do. It hides a failure to converge, its eigenvectors of a defective matrix overflow, and it
//! gives no Schur form from which to find others.

use std::ops::Range;

use num_complex::ComplexFloat;
use num_traits::{Float, NumCast, One, Zero};

const MAX_BALANCING_SWEEPS: usize = 64;
/// After so many sweeps that found no eigenvalue, the shifts are changed to break any symmetry.
const PATIENCE: usize = 10;

fn number<T: NumCast>(value: impl NumCast) -> T {
    T::from(value).expect("it is a float")
}

/// A sum of squares below this may have lost its accuracy to underflow.
fn tiny<R: Float>() -> R {
    R::min_positive_value() / R::epsilon() / R::epsilon()
}

pub fn balance<T: ComplexFloat>(scales: &mut [T::Real], a: &[T]) {
    let (side, least, zero) = (scales.len(), Float::sqrt(tiny::<T::Real>()), T::Real::zero());
    scales.fill(One::one());
    for _ in 0..MAX_BALANCING_SWEEPS {
        let mut has_changed = false;
        for i in 0..side {
            let (mut across, mut down) = (zero, zero);
            for j in 0..side {
                across = across.max(a[i * side + j].l1_norm() * (scales[j] / scales[i]));
                down = down.max(a[j * side + i].l1_norm() * (scales[i] / scales[j]));
            }
            let exponent = (Float::log2(across) - Float::log2(down)) / number(2);
            let wanted = scales[i] * Float::exp2(exponent.round());
            let factor = wanted.max(least).min(Float::recip(least)) / scales[i];
            let is_better = across / factor + down * factor < (across + down) * number(15.0 / 16.0);
            if across > zero && down > zero && is_better {
                scales[i] = scales[i] * factor;
                has_changed = true;
            }
        }
        if !has_changed {
            break;
        }
    }
}

/// A matrix on its way to Schur form.
pub struct Schur<'a, T> {
    pub side: usize,
    /// Each row starts with an extra zero.
    pub form: &'a mut [T],
    pub transposed_basis: Option<&'a mut [T]>,
    /// Room for three rows.
    pub scratch: &'a mut [T],
}

impl<T: ComplexFloat> Schur<'_, T> {
    pub fn find(&mut self, a: &[T]) {
        let side = self.side;
        for (row, given) in self.form.chunks_mut(side + 1).zip(a.chunks(side)) {
            row[0] = T::zero();
            row[1..].copy_from_slice(given);
        }
        if let Some(basis) = &mut self.transposed_basis {
            basis.fill(T::zero());
            basis.iter_mut().step_by(side + 1).for_each(|own| *own = T::one());
        }
        for first in 1..side - 1 {
            self.clear_column(0..side, first, side - first);
        }
        let (mut end, mut sweeps) = (side, 0);
        while end > 0 && sweeps < 30 * side.max(10) {
            let start = (1..end).rfind(|&row| !self.is_coupled(row, sweeps)).unwrap_or(0);
            if end - start <= 2 {
                self.form[start * (side + 2)] = T::zero();
                (end, sweeps) = (start, 0);
                continue;
            }
            self.make_bulge(start, self.shifts(end - 1, sweeps));
            for first in start..end - 1 {
                self.clear_column(start..end, first, (end - first).min(3));
            }
            sweeps += 1;
        }
        if end > 0 {
            self.form[1] = number(f64::NAN);
        }
    }

    fn at(&self, row: usize, column: usize) -> T {
        self.form[row * (self.side + 1) + column + 1]
    }

    /// Whether this row's element of the subdiagonal is not negligible.
    fn is_coupled(&self, row: usize, sweeps: usize) -> bool {
        let epsilon = T::Real::epsilon();
        let least = epsilon * epsilon.max(number(sweeps / (2 * PATIENCE)));
        let beside = self.at(row - 1, row - 1).l1_norm() + self.at(row, row).l1_norm();
        self.at(row, row - 1).l1_norm() > least.max(epsilon * beside)
    }

    /// The shifts are the roots of `(x - upper) · (x - lower) - coupling`.
    fn shifts(&self, last: usize, sweeps: usize) -> [T; 3] {
        let (mut upper, mut lower) = (self.at(last - 1, last - 1), self.at(last, last));
        let mut coupling = self.at(last - 1, last) * self.at(last, last - 1);
        if sweeps % PATIENCE == PATIENCE - 1 {
            let size: T =
                number(self.at(last, last - 1).l1_norm() + self.at(last - 1, last - 2).l1_norm());
            lower = lower + size * number(0.75);
            (upper, coupling) = (lower, size * size * number(-0.4375));
        }
        let half_gap = (upper - lower) * number(0.5);
        let root = (half_gap * half_gap + coupling).sqrt();
        if root.is_nan() {
            return [upper, lower, coupling];
        }
        let is_opposed = (half_gap.conj() * root).re() < Zero::zero();
        let nearer = lower + if is_opposed { half_gap + root } else { half_gap - root };
        [nearer, nearer, T::zero()]
    }

    fn make_bulge(&mut self, start: usize, [upper, lower, coupling]: [T; 3]) {
        let at = |row, column| self.at(start + row, start + column);
        let gap = at(0, 0) - upper;
        let bulge = [
            gap * (at(0, 0) - lower) - coupling + at(0, 1) * at(1, 0),
            at(1, 0) * (gap + (at(1, 1) - lower)),
            at(1, 0) * at(2, 1),
        ];
        for (row, element) in (start..).zip(bulge) {
            self.form[row * (self.side + 1) + start] = element;
        }
    }

    /// Clears `count - 1` elements below the subdiagonal's in row `first`, within a block of rows.
    fn clear_column(&mut self, block: Range<usize>, first: usize, count: usize) {
        let (side, stride) = (self.side, self.side + 1);
        let (u, rest) = self.scratch.split_at_mut(count);
        let (conjugated, shares) = rest.split_at_mut(count);
        for (own, row) in u.iter_mut().zip(first..) {
            *own = std::mem::replace(&mut self.form[row * stride + first], T::zero());
        }
        let (image, weight) = make_reflection(u);
        if first > block.start {
            self.form[first * stride + first] = image;
        }
        if weight.is_zero() {
            return;
        }
        conjugated.iter_mut().zip(&*u).for_each(|(own, element)| *own = element.conj());
        let reach = if self.transposed_basis.is_some() { 0..side } else { block.clone() };
        let columns = &mut self.form[first * stride + first + 1..];
        reflect_columns(columns, stride, &mut shares[..reach.end - first], u, weight);
        for row in reach.start..block.end.min(first + count + 1) {
            let row = &mut self.form[row * stride + first + 1..][..count];
            let share = row.iter().zip(&*u).fold(T::zero(), |sum, (&a, &b)| sum + a * b) * weight;
            row.iter_mut().zip(&*conjugated).for_each(|(own, &b)| *own = *own - share * b);
        }
        if let Some(basis) = &mut self.transposed_basis {
            let columns = &mut basis[first * side..];
            reflect_columns(columns, side, &mut shares[..side], conjugated, weight);
        }
    }
}

/// Changes a vector to the `u` for which `I - weight · u · uᴴ` takes it to a multiple of the first unit vector. Gives that
/// multiple, and the weight.
fn make_reflection<T: ComplexFloat>(u: &mut [T]) -> (T, T) {
    let (first, zero) = (u[0], T::Real::zero());
    let size = u.iter().fold(Float::min_positive_value(), |sum: T::Real, own| sum + own.l1_norm());
    let scale: T = number(Float::recip(size));
    u.iter_mut().for_each(|own| *own = *own * scale);
    let square = |own: &T| (own.conj() * *own).re();
    let tail = u[1..].iter().fold(zero, |sum, own| sum + square(own));
    if tail < tiny() {
        return (first, T::zero());
    }
    let (length, modulus) = (Float::sqrt(square(&u[0]) + tail), u[0].abs());
    let phase = if modulus < tiny() { T::one() } else { u[0] * number(Float::recip(modulus)) };
    let away = phase * number(length);
    u[0] = u[0] + away;
    (-away * number(size), number(Float::recip(length * (length + modulus))))
}

/// Reflects as many columns as there are `shares`. It goes along rows, so that its loops are vectorised.
fn reflect_columns<T: ComplexFloat>(
    matrix: &mut [T],
    stride: usize,
    shares: &mut [T],
    u: &[T],
    weight: T,
) {
    let add = |sums: &mut [T], factor: T, terms: &[T]| {
        sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum = *sum + factor * term);
    };
    shares.fill(T::zero());
    for (row, own) in matrix.chunks(stride).zip(u) {
        add(shares, own.conj(), row);
    }
    for (row, &own) in matrix.chunks_mut(stride).zip(u) {
        add(row, -weight * own, shares);
    }
}

/// `x` is room for one of them.
pub fn eigenvectors<T: ComplexFloat>(vectors: &mut [T], triangle: &[T], x: &mut [T]) {
    let side = x.len();
    for column in 0..side {
        let value = triangle[column * (side + 1)];
        let least = (T::Real::epsilon() * value.l1_norm()).max(tiny());
        x.fill(T::zero());
        x[column] = T::one();
        for row in (0..column).rev() {
            let (found, own) = (&mut x[row..=column], &triangle[row * (side + 1)..]);
            let sum = found.iter().zip(own).fold(T::zero(), |sum, (&a, &b)| sum + a * b);
            let gap = Some(value - own[0]).filter(|gap| gap.l1_norm() >= least);
            // The divisor is brought near 1 first, so that its square stays in range.
            let scale: T = number(Float::recip(gap.map_or(least, |own| own.l1_norm())));
            found[0] = gap.map_or(sum, |gap| sum / (gap * scale)) * scale;
            if found[0].l1_norm() > number(2) {
                let scale: T = number(Float::recip(found[0].l1_norm()));
                found.iter_mut().for_each(|own| *own = *own * scale);
            }
        }
        vectors[column..].iter_mut().step_by(side).zip(&*x).for_each(|(own, &found)| *own = found);
    }
}
