//! The routines that fold: dot, asum, nrm2 and gemv.

use ndexpr::prelude::*;

use crate::peers::{Blas, Matrix, Vector};
use crate::support::{assert_close, geometric_mean, random_vector};
use crate::{MEGABYTES_OF_TRAFFIC, compare};

/// BLAS's column-major m and n.
const GEMV_SHAPES: [[usize; 2]; 8] = [
    [153; 2],
    [1024; 2],
    [2867; 2],
    [10, 60_000],
    [30, 60_000],
    [64, 60_000],
    [256, 60_000],
    [1024, 60_000],
];

struct Reduction {
    name: &'static str,
    vectors: usize,
    ours: fn(x: &Array<f32>, y: &Array<f32>) -> Array<f32>,
    peer: fn(&dyn Blas, x: Vector, y: Vector, out: Vector),
    term: fn(x: f64, y: f64) -> f64,
    finish: fn(f64) -> f64,
}

const REDUCTIONS: [Reduction; 3] = [
    Reduction {
        name: "dot",
        vectors: 2,
        ours: |x, y| x.dot(y),
        peer: |blas, x, y, out| blas.dot(x, y, out),
        term: |x, y| x * y,
        finish: |sum| sum,
    },
    Reduction {
        name: "asum",
        vectors: 1,
        ours: |x, _| x.norm_l1(),
        peer: |blas, x, _, out| blas.asum(x, out),
        term: |x, _| x.abs(),
        finish: |sum| sum,
    },
    Reduction {
        name: "nrm2",
        vectors: 1,
        ours: |x, _| x.norm_l2(),
        peer: |blas, x, _, out| blas.nrm2(x, out),
        term: |x, _| x * x,
        finish: f64::sqrt,
    },
];

pub fn run(dev: &Device, blas: &dyn Blas, is_chosen: impl Fn(&str) -> bool) -> ndexpr::Result<()> {
    let mut ratios = Vec::new();
    for reduction in REDUCTIONS.iter().filter(|reduction| is_chosen(reduction.name)) {
        for megabytes in MEGABYTES_OF_TRAFFIC {
            ratios.push(reduce(dev, blas, reduction, megabytes)?);
        }
    }
    for is_transposed in [false, true].into_iter().filter(|_| is_chosen("gemv")) {
        for shape in GEMV_SHAPES {
            ratios.push(gemv(dev, blas, shape, is_transposed)?);
        }
    }
    if let Some(least) = ratios.iter().copied().reduce(f64::min) {
        println!(
            "of those that reduce: geometric mean {:.2}, least {least:.2}",
            geometric_mean(ratios)
        );
    }
    Ok(())
}

fn reduce(
    dev: &Device,
    blas: &dyn Blas,
    reduction: &Reduction,
    megabytes: usize,
) -> ndexpr::Result<f64> {
    let len = megabytes * 1_000_000 / (reduction.vectors * size_of::<f32>());
    let (host_x, host_y) = (random_vector(1, len, -1.0, 1.0), random_vector(2, len, -1.0, 1.0));
    let terms = host_x.iter().zip(&host_y).map(|(&x, &y)| (reduction.term)(x.into(), y.into()));
    let expected = (reduction.finish)(terms.clone().sum()) as f32;
    // Terms of both signs may sum to far less than the partial sums that were rounded on the way.
    let size = expected
        .abs()
        .max((reduction.finish)(terms.map(|term| term * term).sum::<f64>().sqrt()) as f32);

    let (x, y) = (Array::from_slice(dev, [len], &host_x)?, Array::from_slice(dev, [len], &host_y)?);
    let ours = || (reduction.ours)(&x, &y).eval().unwrap();
    let vectors @ [peer_x, peer_y, out] =
        [&host_x[..], &host_y, &[0.0]].map(|data| blas.upload(data));
    let mut peer = || (reduction.peer)(blas, peer_x, peer_y, out);
    peer();
    assert_close(&ours().to_vec()?, [expected], size * 1e-5);
    // OpenBLAS adds in long chains.
    assert_close(&blas.download(out), [expected], size * 0.1);

    let size = format!("{megabytes} MB");
    let ratio = compare(
        dev,
        blas,
        [reduction.name, &size],
        megabytes * 1_000_000,
        &mut || drop(ours()),
        &mut peer,
    );
    vectors.into_iter().for_each(|vector| blas.free(vector));
    Ok(ratio)
}

fn gemv(
    dev: &Device,
    blas: &dyn Blas,
    [m, n]: [usize; 2],
    is_transposed: bool,
) -> ndexpr::Result<f64> {
    let (length, count) = if is_transposed { (m, n) } else { (n, m) };
    let (host_a, host_x) =
        (random_vector(1, m * n, -1.0, 1.0), random_vector(2, length, -1.0, 1.0));
    let element = |row: usize, column: usize| {
        host_a[if is_transposed { row * m + column } else { column * m + row }]
    };
    let product = |row| {
        (0..length).map(|column| f64::from(element(row, column) * host_x[column])).sum::<f64>()
            as f32
    };
    let expected = Vec::from_iter((0..count).map(product));

    // A column-major matrix is its transpose in row-major order.
    let (a, x) =
        (Array::from_slice(dev, [n, m], &host_a)?, Array::from_slice(dev, [length], &host_x)?);
    let ours = || if is_transposed { a.dot(&x) } else { x.dot(&a) }.eval().unwrap();
    let vectors @ [elements, peer_x, out] =
        [&host_a, &host_x, &vec![0.0; count]].map(|data| blas.upload(data));
    let mut peer = || blas.gemv(Matrix { elements, m, n, is_transposed }, peer_x, out);
    peer();
    assert_close(&ours().to_vec()?, expected.iter().copied(), 1e-3);
    assert_close(&blas.download(out), expected, 1e-2);

    let labels = [if is_transposed { "gemv T" } else { "gemv N" }, &format!("{m} × {n}")];
    let ratio = compare(dev, blas, labels, 4 * (m * n + m + n), &mut || drop(ours()), &mut peer);
    vectors.into_iter().for_each(|vector| blas.free(vector));
    Ok(ratio)
}
