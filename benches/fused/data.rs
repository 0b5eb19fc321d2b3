//! The random numbers that the rows share, and the sums that their loops by hand are made of.

use std::sync::LazyLock;

use ndexpr::prelude::*;

use crate::support::random_vector;

pub const LEN: usize = 1 << 28;
/// Of a square of that many elements.
pub const SIDE: usize = 1 << 14;
/// Elements in each task of a loop by hand.
pub const CHUNK: usize = 1 << 16;

pub static FIRST: LazyLock<Vec<f32>> = LazyLock::new(|| random_vector(1, LEN, -1.0, 1.0));
pub static SECOND: LazyLock<Vec<f32>> = LazyLock::new(|| random_vector(2, LEN, -1.0, 1.0));

/// As much of `data` as fills the shape, on the host and on the device.
pub fn upload<'a>(
    dev: &Device,
    shape: &[usize],
    data: &'a [f32],
) -> ndexpr::Result<(&'a [f32], Array<f32>)> {
    let host = &data[..shape.iter().product()];
    Ok((host, Array::from_slice(dev, shape, host)?))
}

/// The sum of `term` of each pair, in lanes so that it vectorises. The lengths divide by 16.
pub fn sum_of_pairs(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let mut lanes = [0.0; 16];
    for (a, b) in a.as_chunks::<16>().0.iter().zip(b.as_chunks::<16>().0) {
        (0..16).for_each(|lane| lanes[lane] += term(a[lane], b[lane]));
    }
    lanes.iter().sum()
}
