//! Products of complex matrices.

use bytemuck::{Pod, pod_collect_to_vec};
use ndexpr::Part;
use ndexpr::num_complex::Complex;
use ndexpr::prelude::*;

use crate::case::NN;
use crate::peers::{Arithmetic, Blas, Gemm};
use crate::{print_row, time_both};

/// BLAS's m, n and k. The last is too slow for a CPU.
const SIZES: [[usize; 3]; 6] =
    [[512; 3], [1024; 3], [2048, 32, 2048], [64, 64, 60_000], [2048, 2048, 32], [4096; 3]];

pub fn run(dev: &Device, blas: &dyn Blas, is_chosen: impl Fn(&str) -> bool) -> ndexpr::Result<()> {
    let sizes = &SIZES[..SIZES.len() - usize::from(*dev == Device::cpu())];
    let sizes_for = |name| {
        sizes
            .iter()
            .filter(move |_| blas.multiplies_complex_matrices())
            .filter(|_| is_chosen(name))
            .copied()
            .collect::<Vec<_>>()
    };
    for sizes in sizes_for("cgemm") {
        gemm::<f32>(dev, blas, ("cgemm", Arithmetic::C32), sizes)?;
    }
    for sizes in sizes_for("zgemm") {
        gemm::<f64>(dev, blas, ("zgemm", Arithmetic::C64), sizes)?;
    }
    Ok(())
}

fn gemm<R: Part + Pod>(
    dev: &Device,
    blas: &dyn Blas,
    (name, arithmetic): (&str, Arithmetic),
    sizes @ [m, n, k]: [usize; 3],
) -> ndexpr::Result<()> {
    // A column-major matrix is its transpose in row-major order.
    let random = |shape: [usize; 2], seed: u64| {
        let [re, im] = [seed, !seed].map(|seed| Array::<R>::uniform(dev, shape, seed) - 0.5);
        Array::complex(re, im).eval()
    };
    let (left, right) = (random([n, k], 1)?, random([k, m], 2)?);
    let [a, b, c] = [&right, &left, &Array::zeros(dev, [n, m])]
        .map(|matrix| blas.upload(&pod_collect_to_vec(&matrix.to_vec().unwrap())));
    let call = Gemm { arithmetic, sizes, transposes: NN, a, b, c };
    blas.gemm(call);
    let peers: Vec<Complex<R>> = pod_collect_to_vec(&blas.download(c));
    let error = (left.dot(&right) - Array::from_vec(dev, [n, m], peers)?).norm().max().item()?;
    assert!(error <= R::epsilon() * R::from(k).unwrap(), "a result is wrong");

    let ours = &mut || drop(left.dot(&right).eval().unwrap());
    let (times, allocations) = time_both(dev, blas, ours, &mut || blas.gemm(call));
    print_row([name, &format!("{m} × {n} × {k} NN")], 8 * m * n * k, times, allocations);
    [a, b, c].into_iter().for_each(|vector| blas.free(vector));
    Ok(())
}
