//! Every schedule of a reduction or scan, at shapes that fill its unrolled loops and shapes that don't.

use ndexpr::ndarray::ArrayD;
use ndexpr::prelude::*;

use crate::model::{Paired, Reduction};
use crate::support::{assert_all, on_every_device};

fn random(dev: &Device, shape: &[usize]) -> Paired<i32> {
    let mut random = fastrand::Rng::with_seed(shape[0] as u64);
    Paired::upload(dev, ArrayD::from_shape_simple_fn(shape, || random.i32(..)))
}

/// Short, long and split rows, both aligned and not. Their transposes give the same for columns.
const SMALL: [[usize; 2]; 6] = [[9, 16], [70, 3], [3, 1100], [2, 301], [1, 40_004], [4, 9001]];
const LARGE: [[usize; 2]; 5] =
    [[70_001, 16], [100_003, 3], [65, 40_000], [2, 700_001], [2052, 1100]];

fn check(shapes: &[[usize; 2]], work: impl Fn(&Paired<i32>, usize) -> Paired<i32>) {
    on_every_device(|dev| {
        for &[rows, length] in shapes {
            work(&random(dev, &[rows, length]), 1)
                .assert_agrees(format_args!("{rows} rows of {length}"));
            work(&random(dev, &[length, rows]), 0)
                .assert_agrees(format_args!("{rows} columns of {length}"));
        }
        Ok(())
    });
}

fn sum(x: &Paired<i32>, axis: usize) -> Paired<i32> {
    x.reduce(Reduction::Sum, &[axis], false)
}

fn scan(x: &Paired<i32>, axis: usize) -> Paired<i32> {
    x.running(axis, false)
}

/// The shape of a softmax.
fn three_passes(x: &Paired<i32>, axis: usize) -> Paired<i32> {
    let shifted = x.clone().mixed_with(x.reduce(Reduction::Max, &[axis], true));
    let total = shifted.reduce(Reduction::Sum, &[axis], true);
    shifted.mixed_with(total)
}

#[test]
fn small_sums() {
    check(&SMALL, sum);
}

/// Its sides end between the strips, groups and runs that the CPU takes at once.
#[test]
fn small_matrices_times_vectors() {
    check(&[[83, 21], [275, 19], [18, 531]], |x, axis| {
        x.dot(&random(x.array.device(), &[x.shape()[axis]]), axis)
    });
}

#[test]
fn small_scans() {
    check(&SMALL, scan);
}

#[test]
fn small_rows_in_three_passes() {
    check(&SMALL[..4], three_passes);
}

#[test]
fn large_sums_and_scans() {
    check(&LARGE, sum);
    check(&LARGE, scan);
    // More splits than a group has threads, and totals of two words.
    on_every_device(|dev| {
        let counts = Array::<u64>::arange(dev, 5_000_000);
        let running = (&counts * 2 + 1).eval()?.cumsum(0);
        assert!(running.to_vec()?.into_iter().eq((1..=5_000_000).map(|n: u64| n * n)));
        Ok(())
    });
}

#[test]
fn large_rows_in_three_passes() {
    check(&[[70_001, 16], [3, 16_384], [65, 40_000], [2052, 1100]], three_passes);
}

#[test]
fn large_tables_of_distances() {
    on_every_device(|dev| {
        let (points, centres) = (random(dev, &[2051, 1, 256]), random(dev, &[64, 256]));
        points.mixed_with(centres).reduce(Reduction::Max, &[2], false).assert_agrees("distances");

        // The first reduction is unrolled, over one axis and over two.
        let (points, centres) = (random(dev, &[8195, 1, 2, 3]), random(dev, &[130, 2, 3]));
        let table = points.mixed_with(centres);
        let sums = table.reduce(Reduction::Sum, &[2, 3], true);
        let products = table.dot(&random(dev, &[3]), 3);
        for inner in [sums, products] {
            let best = inner.reduce(Reduction::ArgMax, &[1], false);
            drop(inner);
            assert_eq!(best.array.explain()?.matches("reduces").count(), 1);
            best.assert_agrees("nearest");
        }
        Ok(())
    });
}

#[test]
fn large_counts_of_rows_exceed_no_grid() {
    on_every_device(|dev| {
        let ones = Array::<i32>::ones(dev, [2, 3_000_000]).eval()?;
        assert_all(&ones.sum_axis(0), 2);
        assert_all(&ones.t().sum_axis(1), 2);
        Ok(())
    });
}
