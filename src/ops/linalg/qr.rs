//! The QR factorisation.

use std::borrow::Borrow;

use ndarray::s;

use super::Field;
use super::batch::{Batch, diagonals, sides};
use super::elements::{adjoint, conjugate, modulus, phase, scaled, unit_scale, unscaled};
use super::lu::Factors;
use super::routine::{LinalgLaunch, widest};
use crate::array::{Array, Composite, eval};
use crate::error::{Call, Result};
use crate::ir::linalg::{Pivoting, Routine};
use crate::ops::Keep;

/// `q` with orthonormal columns and an upper triangular `r`, whose product is `a`.
///
/// For `m` rows and `n` columns, `q` has the fewer of `m` and `n` columns. The diagonal of `r` is real and not
/// negative, so the factors of independent columns are the same on every device, but for rounding.
///
/// ```
/// # use ndexpr::{linalg, prelude::*};
/// let a = Array::from_slice(&Device::cpu(), [2, 1], &[3.0, 4.0])?;
/// let (q, r) = linalg::qr(&a);
/// assert!(q.all_close(&a / 5.0, 1e-15, 0.0).item()? && r.item()? == 5.0);
/// # Ok::<(), ndexpr::Error>(())
/// ```
#[must_use]
#[track_caller]
pub fn qr<T: Field>(a: impl Borrow<Array<T>>) -> (Array<T>, Array<T>) {
    let (a, operands) = (a.borrow(), [&a.borrow().untyped]);
    let composite = Composite::checking("qr", &operands);
    let factors = composite.run(|call, _| {
        let (batch, matrices) = Batch::of(call, a)?;
        let (q, r) = factor(call, &matrices)?;
        Ok((batch.restore(&q)?, batch.restore(&r)?))
    });
    (
        composite.carried(factors.clone().map(|own| own.0)),
        composite.carried(factors.map(|own| own.1)),
    )
}

pub(super) fn factor<T: Field>(call: Call, a: &Array<T>) -> Result<(Array<T>, Array<T>)> {
    let [batch, rows, columns] = sides(a)?;
    let rank = rows.min(columns);
    if a.is_empty() {
        let zeros = |shape| Array::zeros(a.device(), shape);
        return Ok((zeros([batch, rows, rank]), zeros([batch, rank, columns])));
    } else if rows < columns {
        let (q, r) = factor(call, &a.slice_axis(2, ..rows))?;
        let rest = adjoint(&q).dot(a.slice_axis(2, rows..));
        return Ok((q, Array::concatenate(2, &[r, rest])));
    }
    let scale = unit_scale(a, Keep(1));
    let (q, r) = by_panels(call, scaled(a, &scale))?;
    let diagonal = diagonals(&r)?.insert_axis(2);
    let signs = phase(&diagonal);
    let is_diagonal = Array::<bool>::eye(a.device(), columns);
    let r = is_diagonal.select(modulus(&diagonal).cast(), (r * conjugate(&signs)).triu(0));
    Ok((q * signs.swap_axes(1, 2), unscaled(&r, &scale)))
}

/// A tree of QRs: the tiles' triangles, one above the other, are a shorter matrix with the same `r`.
fn of_panel<T: Field>(call: Call, panel: &Array<T>) -> Result<(Array<T>, Array<T>)> {
    let shape @ [batch, rows, columns] = sides(panel)?;
    let launch = LinalgLaunch::new(call, Routine::Householder, panel, shape)?;
    let (tiles, height) = (launch.tiles(), launch.tile_height());
    let outputs: [(_, &[usize]); 2] = [
        (T::DTYPE, &[batch, if tiles == 1 { rows } else { tiles * height }, columns]),
        (T::DTYPE, &[batch, tiles * columns, columns]),
    ];
    let [q, r] = launch.run(&[&panel.untyped], outputs)?.map(Array::<T>::new);
    if tiles == 1 {
        return Ok((q, r));
    }
    let (upper, r) = of_panel(call, &r)?;
    let by_tile = |own: Array<T>, rows| own.reshape([batch * tiles, rows, columns]);
    let q = by_tile(q, height).dot(by_tile(upper, columns));
    Ok((q.reshape([batch, tiles * height, columns]).slice_axis(1, ..rows), r))
}

/// The unitary matrix `I + basis · kernelᴴ · basisᴴ`, which takes `diag(signs)` to the `q` of a panel.
struct BlockReflection<T> {
    basis: Array<T>,
    kernel: Array<T>,
    signs: Array<T>,
}

impl<T: Field> BlockReflection<T> {
    /// The basis is `q - diag(signs)`. Elimination chooses each sign so that the top of that is far from singular.
    fn of(call: Call, q: &Array<T>) -> Result<Self> {
        let [_, rows, width] = sides(q)?;
        let top = Factors::of_tiles(call, &q.slice_axis(1, ..width), Pivoting::Shifted, None)?;
        let signs = -phase(&top.pivots()?).insert_axis(2);
        let diagonal = Array::<bool>::eye(q.device(), width).select(&signs, 0.0);
        let basis = q - diagonal.pad([(0, 0), (0, rows - width), (0, 0)], 0.0);
        Ok(Self { basis, kernel: top.unwind(call, &diagonal)?, signs })
    }

    /// Multiplies the part of `a` from a corner on by this matrix, or by its inverse.
    fn apply(&self, a: &mut Array<T>, [top, left]: [usize; 2], is_inverse: bool) -> Result<()> {
        let kernel = if is_inverse { self.kernel.clone() } else { adjoint(&self.kernel) };
        let shares = kernel.dot(adjoint(&self.basis).dot(a.slice(s![.., top.., left..]))).eval()?;
        a.slice_mut(s![.., top.., left..]).update(|own| own + self.basis.dot(&shares))?;
        a.eval().map(drop)
    }
}

fn by_panels<T: Field>(call: Call, mut a: Array<T>) -> Result<(Array<T>, Array<T>)> {
    let ([batch, rows, columns], width) = (sides(&a)?, widest(&a));
    if columns <= width {
        return of_panel(call, &a);
    }
    let (last, mut reflections) = ((columns - 1) / width * width, Vec::new());
    for first in (0..last).step_by(width) {
        let own = first..first + width;
        let (q, r) = of_panel(call, &a.slice(s![.., first.., own.clone()]))?;
        let reflection = BlockReflection::of(call, &q)?;
        let corner = r * &reflection.signs;
        drop(q);
        eval((&reflection.basis, &reflection.kernel, &corner))?;
        a.slice_mut(s![.., own.clone(), own]).assign(corner)?;
        reflection.apply(&mut a, [first, first + width], true)?;
        reflections.push((first, reflection));
    }
    let (last_q, corner) = of_panel(call, &a.slice(s![.., last.., last..]))?;
    a.slice_mut(s![.., last..columns, last..]).assign(corner)?;
    let ones = Array::eye(a.device(), columns).pad([(0, rows - columns), (0, 0)], 0.0);
    let mut q = ones.broadcast([batch, rows, columns]);
    q.slice_mut(s![.., last.., last..]).assign(last_q)?;
    q.eval()?;
    for (first, reflection) in reflections.into_iter().rev() {
        reflection.apply(&mut q, [first; 2], false)?;
    }
    Ok((q, a.slice_axis(1, ..columns)))
}
