//! The rows whose operands are views of a square matrix.

use ndexpr::prelude::*;
use rayon::prelude::*;

use crate::data::{FIRST, LEN, SECOND, SIDE, upload};
use crate::table::Table;

/// The side of a block in the transposition by hand.
const BLOCK: usize = 32;

pub fn add_transposed(table: &mut Table) -> ndexpr::Result<()> {
    let ((host_a, a), (host_b, b)) =
        (upload(&table.dev, &[SIDE; 2], &FIRST)?, upload(&table.dev, &[SIDE; 2], &SECOND)?);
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
    table.checked_row("add_transposed", 3 * LEN, 0.0, || &a + b.t(), by_hand)
}

pub fn stencil5(table: &mut Table) -> ndexpr::Result<()> {
    const INNER: usize = SIDE - 2;
    let (host, u) = upload(&table.dev, &[SIDE; 2], &FIRST)?;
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
    let ours = || (from(0, 1) + from(2, 1) + from(1, 0) + from(1, 2)) * 0.25;
    table.checked_row("stencil5", LEN + INNER * INNER, 0.0, ours, by_hand)
}
