//! Complex vectors and matrices.

use bytemuck::{Pod, pod_collect_to_vec};
use ndexpr::ComplexPart;
use ndexpr::num_complex::Complex;
use ndexpr::prelude::*;

use crate::case::NN;
use crate::peers::{Arithmetic, Blas, ComplexBlas, Gemm, Vector};
use crate::{MEGABYTES_OF_TRAFFIC, compare, print_row, time_both};

/// BLAS's m, n and k. The last three are too slow for a CPU.
const SIZES: [[usize; 3]; 8] = [
    [512; 3],
    [1024; 3],
    [2048, 32, 2048],
    [64, 64, 60_000],
    [2048, 2048, 32],
    [2048; 3],
    [3001; 3],
    [4096; 3],
];

pub fn run(dev: &Device, blas: &dyn Blas, is_chosen: impl Fn(&str) -> bool) -> ndexpr::Result<()> {
    let Some(complex) = blas.complex() else { return Ok(()) };
    for megabytes in MEGABYTES_OF_TRAFFIC.into_iter().filter(|_| is_chosen("cvectors")) {
        vectors(dev, blas, complex, megabytes)?;
    }
    let sizes = &SIZES[..SIZES.len() - 3 * usize::from(*dev == Device::cpu())];
    for &sizes in sizes.iter().filter(|_| is_chosen("cgemm")) {
        gemm::<f32>(dev, blas, ("cgemm", Arithmetic::C32), sizes)?;
    }
    for &sizes in sizes.iter().filter(|_| is_chosen("zgemm")) {
        gemm::<f64>(dev, blas, ("zgemm", Arithmetic::C64), sizes)?;
    }
    Ok(())
}

fn random<R: ComplexPart>(
    dev: &Device,
    shape: &[usize],
    seed: u64,
) -> ndexpr::Result<Array<Complex<R>>> {
    let [re, im] = [seed, !seed].map(|seed| Array::<R>::uniform(dev, shape, seed) - 0.5);
    Array::complex(re, im).eval()
}

fn upload<R: ComplexPart + Pod>(blas: &dyn Blas, array: &Array<Complex<R>>) -> Vector {
    blas.upload(&pod_collect_to_vec(&array.to_vec().unwrap()))
}

#[track_caller]
fn assert_near<R: ComplexPart + Pod>(
    blas: &dyn Blas,
    ours: &Array<Complex<R>>,
    peers: Vector,
    tolerance: R,
) {
    let peers =
        Array::from_vec(ours.device(), ours.shape(), pod_collect_to_vec(&blas.download(peers)));
    let errors: Array<Complex<R>> = ours - peers.unwrap();
    assert!(errors.norm().max().item().unwrap() <= tolerance, "a result is wrong");
}

/// caxpy moves so many megabytes, and cdotc two thirds of that.
fn vectors(
    dev: &Device,
    blas: &dyn Blas,
    complex: &dyn ComplexBlas,
    megabytes: usize,
) -> ndexpr::Result<()> {
    let (len, label, alpha) =
        (megabytes * 1_000_000 / 24, &format!("{megabytes} MB"), [0.5, -0.25]);
    let (x, mut y) = (random::<f32>(dev, &[len], 1)?, random(dev, &[len], 2)?);
    let [own_x, own_y, out] = [&x, &y, &Array::zeros(dev, [])].map(|array| upload(blas, array));

    let inner = || x.conj().dot(&y);
    let (ours, peer) =
        (&mut || drop(inner().eval().unwrap()), &mut || complex.cdotc(own_x, own_y, out));
    compare(dev, blas, ["cdotc", label], 16 * len, ours, peer);
    assert_near(blas, &inner(), out, 1e-3 * (len as f32).sqrt());

    let axpy = |y: &mut Array<_>| {
        *y += &x * Complex::new(alpha[0], alpha[1]);
        y.eval().unwrap();
    };
    axpy(&mut y);
    complex.caxpy(alpha, own_x, own_y);
    assert_near(blas, &y, own_y, 1e-6);
    compare(dev, blas, ["caxpy", label], 24 * len, &mut || axpy(&mut y), &mut || {
        complex.caxpy(alpha, own_x, own_y)
    });
    [own_x, own_y, out].into_iter().for_each(|vector| blas.free(vector));
    Ok(())
}

fn gemm<R: ComplexPart + Pod>(
    dev: &Device,
    blas: &dyn Blas,
    (name, arithmetic): (&str, Arithmetic),
    sizes @ [m, n, k]: [usize; 3],
) -> ndexpr::Result<()> {
    // A column-major matrix is its transpose in row-major order.
    let (left, right) = (random::<R>(dev, &[n, k], 1)?, random(dev, &[k, m], 2)?);
    let [a, b, c] = [&right, &left, &Array::zeros(dev, [n, m])].map(|matrix| upload(blas, matrix));
    let call = Gemm { arithmetic, sizes, transposes: NN, a, b, c };
    blas.gemm(call);
    assert_near(blas, &left.dot(&right), c, R::epsilon() * R::from(k).unwrap());

    let ours = &mut || drop(left.dot(&right).eval().unwrap());
    let (times, allocations) = time_both(dev, blas, ours, &mut || blas.gemm(call));
    print_row([name, &format!("{m} × {n} × {k} NN")], 8 * m * n * k, times, allocations);
    [a, b, c].into_iter().for_each(|vector| blas.free(vector));
    Ok(())
}
