//! The eigenproblem of a real tridiagonal matrix, by Cuppen's divide and conquer.
//!
//! Cutting the matrix at an element `rho` beside its diagonal leaves two halves, plus a matrix of rank 1. In the
//! halves' eigenvectors the whole is then `diag(d) + rho · z · zᵀ`, whose eigenvalues are the roots of one function. No step
//! depends on the elements for its sizes, so the host never waits.

use ndarray::s;

use super::batch::{elements_of, rows_of, sides};
use super::elements::unit_scale;
use super::routine::LinalgLaunch;
use super::{Field, eigh};
use crate::array::{Array, ComplexPart, eval};
use crate::error::{Call, Result};
use crate::ir::DType;
use crate::ir::linalg::Routine;
use crate::ops::Keep;
use crate::schedule::linalg::jacobi_side;

/// The largest piece that is not cut.
const MAX_LEAF: usize = 32;
/// Pieces are made equal by padding the diagonal with this, which is above every eigenvalue of the scaled matrix.
const PADDING: f64 = 4.0;

/// The sorted eigenvalues, and the eigenvectors as columns. The subdiagonal is not negative, and ends in a zero.
pub fn decompose<R: ComplexPart + Field<Real = R>>(
    call: Call,
    diagonal: &Array<R>,
    subdiagonal: &Array<R>,
) -> Result<(Array<R>, Array<R>)> {
    let (device, &[batch, side]) = (diagonal.device(), &diagonal.try_shape()?[..]) else {
        unreachable!("it is a batch of lists")
    };
    let most = MAX_LEAF.min(jacobi_side(R::DTYPE, device.limits()));
    let pieces = side.div_ceil(most).next_power_of_two();
    let mut length = side.div_ceil(pieces);
    let scale = unit_scale(&diagonal.abs().maximum(subdiagonal), Keep(1)) * 0.5;
    let padded = |own: &Array<R>, number| {
        (own * &scale)
            .pad([(0, 0), (0, pieces * length - side)], number)
            .reshape([batch * pieces, length])
    };
    let (diagonal, beside) = (padded(diagonal, PADDING), padded(subdiagonal, 0.0).eval()?);

    // Each cut takes its `rho` from the diagonal on both sides. The last of each matrix is zero.
    let is_last = Array::<i64>::arange(device, length).equal(length as i64 - 1);
    let cuts = is_last.select(&beside, 0.0).flatten();
    let diagonal = diagonal - (&cuts + cuts.roll(0, 1)).reshape([batch * pieces, length]);
    let is_diagonal = Array::<bool>::eye(device, length);
    let below = is_diagonal.select(beside.insert_axis(1), 0.0).roll(1, 1).tril(-1);
    let leaves = is_diagonal.select(diagonal.insert_axis(1), below);
    let (mut values, rows) = eigh::decompose(call, &leaves, true)?;
    let mut vectors = rows.expect("they were asked for").swap_axes(1, 2);
    while values.len() > batch * length {
        eval((&values, &vectors))?;
        let rhos = beside.flatten().slice(s![length - 1..;2 * length as isize]);
        (values, vectors) = merge(call, &values, &vectors, &rhos)?;
        length *= 2;
    }
    let order = values.argsort(1).slice_axis(1, ..side);
    let vectors = rows_of(&vectors.slice_axis(1, ..side).swap_axes(1, 2), &order)?;
    Ok((elements_of(&values, &order)? / scale, vectors.swap_axes(1, 2)))
}

/// Joins each pair of neighbouring pieces. Their eigenvalues may be in any order, and so are the results.
fn merge<R: ComplexPart + Field<Real = R>>(
    call: Call,
    values: &Array<R>,
    vectors: &Array<R>,
    rhos: &Array<R>,
) -> Result<(Array<R>, Array<R>)> {
    let [pieces, half, _] = sides(vectors)?;
    let (count, side, device) = (pieces / 2, 2 * half, values.device());
    let (list, square, halves) = ([count, side], [count, side, side], [count, 2, half, half]);
    let (vectors, values) = (vectors.reshape(halves), values.reshape(list));
    let z =
        Array::concatenate(1, &[vectors.slice(s![.., 0, -1, ..]), vectors.slice(s![.., 1, 0, ..])]);
    let order = values.argsort(1);
    let [d, z] = [elements_of(&values, &order)?, elements_of(&z, &order)?];
    let launch = |routine| LinalgLaunch::new(call, routine, &values, square);

    let outputs: [(_, &[usize]); 4] =
        [(R::DTYPE, &list), (R::DTYPE, &list), (DType::I32, &list), (R::DTYPE, &[count, side, 2])];
    let [poles, weights, partners, rotations] =
        launch(Routine::Deflate)?.run(&[&d.untyped, &z.untyped, &rhos.untyped], outputs)?;
    let roots = launch(Routine::Secular)?
        .run(&[&poles, &weights, &rhos.untyped], [(R::DTYPE, &list), (R::DTYPE, &list)])?;
    let ([origins, offsets], [poles, weights]) =
        (roots.map(Array::<R>::new), [poles, weights].map(Array::<R>::new));

    // Below, a row is a pole and a column is a root.
    let (down, across) = (|own: &Array<R>| own.insert_axis(2), |own: &Array<R>| own.insert_axis(1));
    let distances = || down(&poles) - across(&origins) - across(&offsets);
    let (is_diagonal, is_root) =
        (Array::<bool>::eye(device, side), across(&weights).not_equal(0.0));
    // Gu and Eisenstat's weights are those for which the computed roots are exact. That keeps the vectors orthogonal.
    let gaps = is_diagonal.select(-1.0, down(&poles) - across(&poles));
    let exact = is_root.select(distances() / gaps, 1.0).product_axis(2).sqrt().copysign(&weights);
    let exact = weights.equal(0.0).select(0.0, exact).eval()?;
    let joined = down(&exact).equal(0.0).select(0.0, down(&exact) / distances());
    let joined = is_root.select(joined, is_diagonal.cast::<R>());
    let joined = &joined / joined.norm_l2_axis(Keep(1));

    let inputs = [&joined.untyped, &partners, &rotations, &order.untyped];
    let [joined] =
        launch(Routine::RotateBack)?.run(&inputs, [(R::DTYPE, &[count, 2, half, side])])?;
    Ok((origins + offsets, vectors.dot(Array::new(joined)).reshape(square)))
}
