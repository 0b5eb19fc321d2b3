//! The rows that are one reduction or scan.

use rayon::prelude::*;

use crate::data::{CHUNK, FIRST, LEN, SECOND, SIDE, sum_of_pairs, upload};
use crate::table::Table;

const TALL: [usize; 2] = [1 << 24, 16];

fn total(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32 + Sync) -> f32 {
    let chunks = a.par_chunks(CHUNK).zip(b.par_chunks(CHUNK));
    chunks.map(|(a, b)| f64::from(sum_of_pairs(a, b, &term))).sum::<f64>() as f32
}

/// For each column, the sum of `term` of each element, its row and its column.
pub fn column_sums(
    matrix: &[f32],
    columns: usize,
    term: impl Fn(f32, usize, usize) -> f32 + Sync,
) -> Vec<f32> {
    let band = matrix.len() / columns / 256;
    let bands = matrix.par_chunks(band * columns).enumerate().map(|(number, rows)| {
        let mut sums = vec![0.0; columns];
        for (row, elements) in (number * band..).zip(rows.chunks(columns)) {
            for (column, (sum, &x)) in sums.iter_mut().zip(elements).enumerate() {
                *sum += term(x, row, column);
            }
        }
        sums
    });
    bands.reduce_with(|a, b| a.iter().zip(b).map(|(a, b)| a + b).collect()).unwrap()
}

pub fn dot(table: &mut Table) -> ndexpr::Result<()> {
    let ((host_a, a), (host_b, b)) =
        (upload(&table.dev, &[LEN], &FIRST)?, upload(&table.dev, &[LEN], &SECOND)?);
    table.checked_row(
        "dot",
        2 * LEN,
        0.1,
        || a.dot(&b),
        |out| out[0] = total(host_a, host_b, |a, b| a * b),
    )
}

pub fn sum_sq_diff(table: &mut Table) -> ndexpr::Result<()> {
    let ((host_a, a), (host_b, b)) =
        (upload(&table.dev, &[LEN], &FIRST)?, upload(&table.dev, &[LEN], &SECOND)?);
    let by_hand = |out: &mut [f32]| out[0] = total(host_a, host_b, |a, b| (a - b) * (a - b));
    table.checked_row("sum_sq_diff", 2 * LEN, 1e3, || (&a - &b).powi(2).sum(), by_hand)
}

pub fn argmax(table: &mut Table) -> ndexpr::Result<()> {
    let (host, a) = upload(&table.dev, &[LEN], &FIRST)?;
    let better = |best: (usize, f32), next: (usize, f32)| if next.1 > best.1 { next } else { best };
    let in_chunk = |(number, chunk): (usize, &[f32])| {
        (number * CHUNK..).zip(chunk.iter().copied()).reduce(better).unwrap()
    };
    let by_hand = |out: &mut [f32]| {
        out[0] =
            host.par_chunks(CHUNK).enumerate().map(in_chunk).reduce_with(better).unwrap().0 as f32;
    };
    table.checked_row("argmax", LEN, 0.0, || a.argmax(), by_hand)
}

fn axis_sum(
    table: &mut Table,
    name: &'static str,
    shape: [usize; 2],
    axis: usize,
) -> ndexpr::Result<()> {
    let (host, m) = upload(&table.dev, &shape, &FIRST)?;
    let by_hand = |out: &mut [f32]| match axis {
        0 => out.copy_from_slice(&column_sums(host, shape[1], |x, _, _| x)),
        _ => (out, host.par_chunks(shape[1]))
            .into_par_iter()
            .for_each(|(out, row)| *out = sum_of_pairs(row, row, |x, _| x)),
    };
    let tolerance = 1e-4 * (shape[axis] as f32).sqrt();
    table.checked_row(name, LEN + shape[1 - axis], tolerance, || m.sum_axis(axis), by_hand)
}

pub fn sum_axis0(table: &mut Table) -> ndexpr::Result<()> {
    axis_sum(table, "sum_axis0", [SIDE; 2], 0)
}

pub fn sum_axis1(table: &mut Table) -> ndexpr::Result<()> {
    axis_sum(table, "sum_axis1", [SIDE; 2], 1)
}

pub fn tall_axis0(table: &mut Table) -> ndexpr::Result<()> {
    axis_sum(table, "tall_axis0", TALL, 0)
}

pub fn tall_axis1(table: &mut Table) -> ndexpr::Result<()> {
    axis_sum(table, "tall_axis1", TALL, 1)
}

pub fn gemv_n(table: &mut Table) -> ndexpr::Result<()> {
    let ((host_m, m), (host_x, x)) =
        (upload(&table.dev, &[SIDE; 2], &FIRST)?, upload(&table.dev, &[SIDE], &SECOND)?);
    let by_hand = |out: &mut [f32]| {
        (out, host_m.par_chunks(SIDE))
            .into_par_iter()
            .for_each(|(out, row)| *out = sum_of_pairs(row, host_x, |a, b| a * b));
    };
    table.checked_row("gemv_n", LEN, 1e-2, || m.dot(&x), by_hand)
}

pub fn gemv_t(table: &mut Table) -> ndexpr::Result<()> {
    let ((host_m, m), (host_x, x)) =
        (upload(&table.dev, &[SIDE; 2], &FIRST)?, upload(&table.dev, &[SIDE], &SECOND)?);
    let by_hand = |out: &mut [f32]| {
        out.copy_from_slice(&column_sums(host_m, SIDE, |a, row, _| a * host_x[row]))
    };
    table.checked_row("gemv_t", LEN, 1e-2, || m.t().dot(&x), by_hand)
}

pub fn cumsum(table: &mut Table) -> ndexpr::Result<()> {
    let (host, a) = upload(&table.dev, &[LEN], &FIRST)?;
    let by_hand = |out: &mut [f32]| {
        let totals: Vec<_> =
            host.par_chunks(CHUNK).map(|chunk| sum_of_pairs(chunk, chunk, |x, _| x)).collect();
        let starts = totals
            .iter()
            .scan(0.0, |sum, &total| Some(std::mem::replace(sum, *sum + f64::from(total))));
        (out.par_chunks_mut(CHUNK), host.par_chunks(CHUNK), Vec::from_iter(starts))
            .into_par_iter()
            .for_each(|(out, chunk, start)| {
                let mut sum = 0.0;
                for (out, x) in out.iter_mut().zip(chunk) {
                    sum += x;
                    *out = start as f32 + sum;
                }
            });
    };
    table.checked_row("cumsum", 2 * LEN, 0.1, || a.cumsum(0), by_hand)
}
