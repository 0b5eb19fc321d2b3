//! Whole programs of views and writes, with no `eval` in their loops.

use ndexpr::Stats;
use ndexpr::ndarray::Array2;
use ndexpr::prelude::*;

use crate::support::{alone, on_every_device};

type Step = fn(&Array<f32>) -> Array<f32>;

/// Ways to write the mean of four neighbours, and whether the plate wraps around.
const STEPS: [(Step, bool); 3] = [
    (|u| neighbours(&u.pad([(1, 1); 2], 0.0)), false),
    (|u| neighbours(u).pad([(1, 1); 2], 0.0), false),
    (|u| (u.roll(0, 1) + u.roll(0, -1) + u.roll(1, 1) + u.roll(1, -1)) * 0.25, true),
];

fn neighbours(u: &Array<f32>) -> Array<f32> {
    let [rows, columns] = [u.shape()[0] - 2, u.shape()[1] - 2];
    let from = |i: usize, j: usize| u.slice(s![i..i + rows, j..j + columns]);
    (from(0, 1) + from(2, 1) + from(1, 0) + from(1, 2)) * 0.25
}

fn step_on_the_host(u: &Array2<f32>, wraps: bool, keeps_edges: bool) -> Array2<f32> {
    let (rows, columns) = u.dim();
    let at = |i: usize, j: usize| match wraps {
        true => u[(i.wrapping_add(rows) % rows, j.wrapping_add(columns) % columns)],
        false => u.get((i, j)).copied().unwrap_or(0.0),
    };
    Array2::from_shape_fn(u.dim(), |(i, j)| {
        let is_edge = i == 0 || j == 0 || i + 1 == rows || j + 1 == columns;
        let sum = at(i.wrapping_sub(1), j) + at(i + 1, j) + at(i, j.wrapping_sub(1)) + at(i, j + 1);
        if is_edge && !keeps_edges { 0.0 } else { sum * 0.25 }
    })
}

#[test]
fn a_thousand_stencil_steps_take_a_launch_each_in_flat_memory() {
    let start = Array2::from_shape_fn((40, 150), |(i, j)| ((i * 7 + j * 13) % 32) as f32);
    alone(|| {
        on_every_device(|dev| {
            for (way, (step, wraps)) in STEPS.into_iter().enumerate() {
                let mut u = Array::from_ndarray(dev, &start)?;
                (0..20).for_each(|_| u = step(&u));
                let ((), stats) = dev.measure(|| (20..1000).for_each(|_| u = step(&u)));
                assert!((960..=1000).contains(&stats.launches), "way {way}: {stats:?}");
                assert_eq!((stats.compiles, stats.allocations), (0, 0), "way {way}");
                let host =
                    (0..1000).fold(start.clone(), |u, _| step_on_the_host(&u, wraps, way != 1));
                assert_eq!(u.to_ndarray()?, host.into_dyn(), "way {way}");
            }
            assert!(dev.memory().peak < 5 * size_of::<f32>() * start.len());
            Ok(())
        });
    });
}

/// Leaves U of the LU factors of a matrix that needs no pivoting, and checks that against the host.
fn eliminate(dev: &Device, n: usize) -> ndexpr::Result<Stats> {
    let mut m = Array::<f32>::uniform(dev, [n, n], 1) + Array::eye(dev, n) * n as f32;
    let mut host = m.to_vec()?;
    let (outcome, stats) = dev.measure(|| {
        (0..n - 1).try_for_each(|k| {
            let pivot = m.row(k);
            m.row_mut(k).assign(&pivot / pivot.slice(s![k]))?;
            let update = m.slice(s![k + 1.., k]).outer(m.slice(s![k, k + 1..]));
            m.slice_mut(s![k + 1.., k + 1..]).update(|old| old - update)?;
            m.assign_slice(s![k + 1.., k], 0.0)
        })
    });
    outcome?;

    for k in 0..n - 1 {
        let (pivot, below) = host[k * n..].split_at_mut(n);
        let divisor = pivot[k];
        pivot.iter_mut().for_each(|element| *element /= divisor);
        for row in below.chunks_mut(n) {
            let factor = std::mem::take(&mut row[k]);
            row[k + 1..]
                .iter_mut()
                .zip(&pivot[k + 1..])
                .for_each(|(own, pivot)| *own -= factor * pivot);
        }
    }
    assert!(m.to_vec()? == host);
    Ok(stats)
}

#[test]
fn gaussian_elimination_never_copies_the_matrix_and_compiles_for_no_new_size() {
    alone(|| {
        on_every_device(|dev| {
            let (small, large) = (eliminate(dev, 256)?, eliminate(dev, 2048)?);
            println!("{small:?}\n{large:?}");
            assert_eq!((small.bytes_copied, large.bytes_copied, large.compiles), (0, 0, 0));
            assert_eq!(large.launches, 4 * 2047);
            assert!(small.compiles <= 12);
            assert!(dev.memory().peak < 4 * 2048 * (2048 + 16));
            Ok(())
        });
    });
}
