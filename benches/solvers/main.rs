//! Factorisations and sparse products, beside cuSOLVER and cuSPARSE through PyTorch and CuPy, or SciPy on the CPU.
//!
//! Its arguments are words of which a row's name must have one, and `--no-peers`.

#[path = "../support/mod.rs"]
mod support;

use ndexpr::linalg::{self, Field};
use ndexpr::prelude::*;
use ndexpr::sparse::Csr;
use ndexpr::{ComplexPart, Result};
use support::tables::{Row, compare_with_peers, noise, total_of};
use support::{Contender, race};

/// Part of the program, so that a bundle needs no other file.
const PEERS_SCRIPT: &str = include_str!("solvers_peers.py");
const CG_STEPS: usize = 100;

/// A dense row has the batch, the rows and the columns. `poisson` and `cg` have the side of a grid, and `uneven` has
/// its rows and the entries in the longest.
const GPU_ROWS: &[Row] = &[
    ("cholesky", "f64", &[1 << 20, 3, 3]),
    ("cholesky", "f64", &[1 << 16, 16, 16]),
    ("cholesky", "f64", &[4096, 64, 64]),
    ("solve", "f64", &[1 << 20, 3, 3]),
    ("solve", "f64", &[1 << 16, 16, 16]),
    ("solve", "f64", &[4096, 64, 64]),
    ("eigh", "f64", &[2048, 16, 16]),
    ("svd", "f64", &[2048, 16, 16]),
    ("qr", "f64", &[2048, 16, 16]),
    ("qr", "f64", &[1, 1 << 20, 64]),
    ("svd", "f64", &[1, 1 << 20, 64]),
    ("cholesky", "f64", &[1, 4096, 4096]),
    ("cholesky", "f64", &[1, 16_384, 16_384]),
    ("solve", "f64", &[1, 4096, 4096]),
    ("solve", "f64", &[1, 16_384, 16_384]),
    ("qr", "f64", &[1, 4096, 4096]),
    ("eigh", "f64", &[1, 4096, 4096]),
    ("svd", "f64", &[1, 1024, 1024]),
    ("poisson", "f64", &[4096]),
    ("uneven", "f64", &[1 << 22, 1 << 22]),
    ("cg", "f64", &[2048]),
    ("cholesky", "f32", &[100_000, 7, 7]),
    ("cholesky", "f64", &[1000, 100, 100]),
    ("cholesky", "f32", &[1, 3001, 3001]),
    ("solve", "f32", &[30_000, 21, 21]),
    ("solve", "f64", &[1000, 100, 100]),
    ("solve", "f32", &[1, 3001, 3001]),
    ("eigh", "f32", &[20_000, 3, 3]),
    ("eigh", "f32", &[1, 1001, 1001]),
    ("svd", "f32", &[1000, 30, 20]),
    ("svd", "f32", &[1, 700, 500]),
    ("qr", "f32", &[1, 300_001, 100]),
    ("qr", "f32", &[1, 1001, 1001]),
    ("poisson", "f32", &[3001]),
    ("uneven", "f32", &[100_003, 50_000]),
];

const CPU_ROWS: &[Row] = &[
    ("cholesky", "f64", &[1 << 16, 3, 3]),
    ("cholesky", "f64", &[4096, 16, 16]),
    ("solve", "f64", &[1 << 16, 3, 3]),
    ("solve", "f64", &[4096, 16, 16]),
    ("solve", "f64", &[256, 64, 64]),
    ("eigh", "f64", &[512, 16, 16]),
    ("svd", "f64", &[512, 16, 16]),
    ("qr", "f64", &[512, 16, 16]),
    ("qr", "f64", &[1, 1 << 16, 64]),
    ("cholesky", "f64", &[1, 2048, 2048]),
    ("solve", "f64", &[1, 2048, 2048]),
    ("qr", "f64", &[1, 1024, 1024]),
    ("eigh", "f64", &[1, 1024, 1024]),
    ("svd", "f64", &[1, 512, 512]),
    ("poisson", "f64", &[1024]),
    ("uneven", "f64", &[1 << 18, 1 << 18]),
    ("cg", "f64", &[512]),
];

/// A work evaluates all its results, and gives one that has no arbitrary signs.
type Work<T> = Box<dyn Fn() -> Result<Array<T>>>;

fn dense<T: ComplexPart + Field<Real = T>>(
    dev: &Device,
    work: &str,
    shape: &[usize],
) -> Result<Work<T>> {
    let (mut a, side) = (noise::<T>(dev, shape, 1), shape[1]);
    let shift = Array::<T>::eye(dev, shape[2]) * (2.0 * (side as f64).sqrt());
    match work {
        "cholesky" | "eigh" => a = &a + a.swap_axes(1, 2) + shift,
        // The large elements are off the diagonal, so that the rows must be exchanged.
        "solve" => a += shift.flip(0),
        // Some squares of noise are singular, and then have many factorisations.
        "qr" if side == shape[2] => a += shift,
        _ => {}
    }
    let (a, b) = (a.eval()?, noise::<T>(dev, &[shape[0], side, 1], 2).eval()?);
    Ok(match work {
        "cholesky" => Box::new(move || linalg::cholesky(&a).eval()),
        "solve" => Box::new(move || linalg::solve(&a, &b).eval()),
        "qr" => Box::new(move || {
            let (q, r) = linalg::qr(&a);
            eval((&q, &r)).map(|()| r)
        }),
        "eigh" => Box::new(move || {
            let (values, vectors) = linalg::eigh(&a);
            eval((&values, &vectors)).map(|()| values)
        }),
        _ => Box::new(move || {
            let (u, values, vh) = linalg::svd(&a);
            eval((&u, &values, &vh)).map(|()| values)
        }),
    })
}

/// The five-point stencil of -∇².
fn poisson<T: Real>(dev: &Device, side: usize) -> Result<Csr<T>> {
    let (rows, n) = (Array::<i64>::arange(dev, side * side).insert_axis(1), side as i64);
    let steps = Array::from_slice(dev, [5], &[-n, -1, 0, 1, n])?;
    let columns = &rows + &steps;
    let wraps = steps.abs().equal(1) & (&columns / n).not_equal(&rows / n);
    let is_inside = columns.greater_equal(0) & columns.less(n * n) & !wraps;
    let offsets = is_inside.count_axis(1).cumsum(0).pad([(1, 0)], 0);
    let values = steps.equal(0).select::<T>(4.0, -1.0).broadcast(columns.shape());
    Csr::new(
        [side * side; 2],
        &offsets,
        &columns.extract(&is_inside)?,
        &values.extract(&is_inside)?,
    )
}

/// The `k`th longest row has one `k`th of the entries of the longest, and one more. The columns are scattered.
fn uneven<T: Real>(dev: &Device, rows: usize, longest: usize) -> Result<Csr<T>> {
    let ranks = Array::<i64>::arange(dev, rows) * 48_271 % rows as i64 + 1;
    let offsets = (longest as i64 / ranks + 1).cumsum(0).pad([(1, 0)], 0);
    let count = offsets.index_axis(0, -1).item()? as usize;
    let entries = Array::<i64>::arange(dev, count);
    let columns = entries * 2_654_435_761 % 4_294_967_291 % rows as i64;
    Csr::new([rows; 2], &offsets, &columns, &noise(dev, &[count], 1))
}

fn sparse<T: Real>(dev: &Device, work: &str, sizes: &[usize]) -> Result<Work<T>> {
    let a =
        if work == "uneven" { uneven(dev, sizes[0], sizes[1]) } else { poisson(dev, sizes[0]) }?;
    let b = noise::<T>(dev, &[a.shape()[0]], 2).eval()?;
    if work != "cg" {
        return Ok(Box::new(move || a.dot(&b).eval()));
    }
    Ok(Box::new(move || {
        let (mut x, mut residual, mut direction, mut old) =
            (b.zeros_like(), b.clone(), b.clone(), b.dot(&b));
        for _ in 0..CG_STEPS {
            let image = a.dot(&direction);
            let length = &old / direction.dot(&image);
            x += &length * &direction;
            residual -= length * image;
            let squares = residual.dot(&residual);
            direction = &residual + &squares / old * direction;
            old = squares;
        }
        x.eval()
    }))
}

fn measure<T: ComplexPart + Field<Real = T>>(
    dev: &Device,
    (work, _, sizes): Row,
) -> Result<(String, f64, f64)> {
    let work =
        if sizes.len() == 3 { dense::<T>(dev, work, sizes) } else { sparse(dev, work, sizes) }?;
    let (results, stats) = dev.measure(&work);
    let total = total_of(&results?.cast())?;
    let [seconds] = race([Contender {
        call: &mut || drop(work().unwrap()),
        finish: &|| dev.synchronize().unwrap(),
    }]);
    Ok((stats.launches.to_string(), seconds, total))
}

fn main() -> Result<()> {
    let dev = Device::auto()?;
    let rows = if dev == Device::cpu() { CPU_ROWS } else { GPU_ROWS };
    compare_with_peers(&dev, rows, PEERS_SCRIPT, "launches", |row| match row.1 {
        "f32" => measure::<f32>(&dev, row),
        _ => measure::<f64>(&dev, row),
    })
}
