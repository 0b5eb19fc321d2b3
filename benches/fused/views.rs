//! The rows whose operands are views of a square matrix.

use ndexpr::prelude::*;
use rayon::prelude::*;

use crate::support::{assert_close, random_vector};
use crate::table::Table;

const SIDE: usize = 16384;
/// The side of a block in the transposition by hand.
const BLOCK: usize = 32;

fn matrix(dev: &Device, seed: u64) -> ndexpr::Result<(Vec<f32>, Array<f32>)> {
    let host = random_vector(seed, SIDE * SIDE, -1.0, 1.0);
    Array::from_slice(dev, [SIDE, SIDE], &host).map(|array| (host, array))
}

pub fn add_transposed(table: &Table) -> ndexpr::Result<()> {
    let ((host_a, a), (host_b, b)) = (matrix(&table.dev, 1)?, matrix(&table.dev, 2)?);
    let by_hand = |out: &mut [f32]| {
        out.par_chunks_mut(BLOCK * SIDE).enumerate().for_each(|(band, out)| {
            let (top, mut block) = (band * BLOCK, [[0.0; BLOCK]; BLOCK]);
            for left in (0..SIDE).step_by(BLOCK) {
                for (j, column) in block.iter_mut().enumerate() {
                    column.copy_from_slice(&host_b[(left + j) * SIDE + top..][..BLOCK]);
                }
                for (i, out) in out.chunks_mut(SIDE).enumerate() {
                    let (out, a) =
                        (&mut out[left..][..BLOCK], &host_a[(top + i) * SIDE + left..][..BLOCK]);
                    (0..BLOCK).for_each(|j| out[j] = a[j] + block[j][i]);
                }
            }
        });
    };
    let ours = || (&a + b.t()).eval().unwrap();

    let mut out = vec![0.0; SIDE * SIDE];
    by_hand(&mut out);
    assert_close(&ours().to_vec()?, out.iter().copied(), 0.0);
    table.row("add_transposed", 3 * 4 * out.len(), &mut || drop(ours()), &mut || by_hand(&mut out));
    Ok(())
}

pub fn stencil5(table: &Table) -> ndexpr::Result<()> {
    const INNER: usize = SIDE - 2;
    let (host, u) = matrix(&table.dev, 1)?;
    let by_hand = |out: &mut [f32]| {
        out.par_chunks_mut(INNER).enumerate().for_each(|(row, out)| {
            let from = |i: usize, j: usize| &host[(row + i) * SIDE + j..][..INNER];
            let (north, south, west, east) = (from(0, 1), from(2, 1), from(1, 0), from(1, 2));
            for (j, out) in out[..INNER].iter_mut().enumerate() {
                *out = (north[j] + south[j] + west[j] + east[j]) * 0.25;
            }
        });
    };
    let from = |i: usize, j: usize| u.slice(s![i..i + INNER, j..j + INNER]);
    let ours = || ((from(0, 1) + from(2, 1) + from(1, 0) + from(1, 2)) * 0.25).eval().unwrap();

    let mut out = vec![0.0; INNER * INNER];
    by_hand(&mut out);
    assert_close(&ours().to_vec()?, out.iter().copied(), 0.0);
    let bytes = 4 * (host.len() + out.len());
    table.row("stencil5", bytes, &mut || drop(ours()), &mut || by_hand(&mut out));
    Ok(())
}
