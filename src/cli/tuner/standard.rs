//! The matrix products that are tuned when none is named.

use crate::ir::{DType, Limits, Precision};
use crate::schedule::Problem;

/// Batch, rows, columns and depth, spread over the kinds of shape that need different schedules.
const KINDS: [[usize; 4]; 35] = [
    [1, 128, 128, 128],
    [1, 256, 256, 256],
    [1, 512, 512, 512],
    [1, 1024, 1024, 1024],
    [1, 1536, 1536, 1536],
    [1, 2048, 2048, 2048],
    [1, 4096, 4096, 4096],
    [1, 333, 333, 333],
    [1, 1001, 1001, 1001],
    [1, 3001, 3001, 3001],
    [1, 8, 4096, 4096],
    [1, 4096, 8, 4096],
    [1, 3000, 24, 1000],
    [1, 3000, 64, 3000],
    [1, 5000, 200, 1200],
    [1, 200, 5000, 600],
    [1, 50, 3001, 1999],
    [1, 3001, 50, 1999],
    [1, 100_000, 16, 16],
    [1, 100_000, 64, 64],
    [1, 32, 100_000, 100],
    [1, 50_000, 250, 250],
    [1, 16, 16, 500_000],
    [1, 64, 64, 20_000],
    [1, 100, 100, 100_000],
    [1, 45, 75, 30_001],
    [1, 500, 500, 20_000],
    [1, 2000, 2000, 8],
    [1, 2001, 2001, 50],
    [1, 2000, 2000, 200],
    [1, 6000, 3000, 100],
    [1, 500, 50_000, 128],
    [500, 32, 32, 32],
    [100, 100, 100, 100],
    [32, 512, 512, 64],
];

/// With fewer terms in all, a product has little to gain from another precision.
const LARGE: usize = 1 << 29;

/// Each of `KINDS` in each layout, and the shapes of ISAAC's benchmark. They come in `f32`, in `f64`
/// if the device has it, and in `bf16` if it has tensor cores. With tensor cores, large `f32` kinds
/// also come in the other precisions. Complex types get each kind in one layout.
pub fn standard_problems(limits: &Limits) -> Vec<Problem> {
    let (plain, left_transposed, right_transposed) = ([false, false], [true, false], [false, true]);
    let mut shapes = Vec::new();
    for layout in [plain, left_transposed, right_transposed] {
        shapes.extend(KINDS.map(|sizes| (sizes, layout)));
    }
    for side in [1760, 2048, 2560] {
        for rows in [16, 32, 64, 128, 7000] {
            shapes.extend([plain, right_transposed].map(|layout| ([1, rows, side, side], layout)));
        }
    }
    let long = [1760, 4096].map(|side| [1, 7133, side, side]);
    let deep = [32, 256].map(|side| [1, side, side, 60_000]);
    let shallow = [896, 3456, 4096].map(|side| [1, side, side, 32]);
    shapes.extend(
        [&long[..], &deep, &shallow].concat().into_iter().map(|sizes| (sizes, left_transposed)),
    );

    let of_type =
        |dtype| shapes.iter().map(move |&(sizes, layout)| Problem::whole(dtype, sizes, layout));
    let mut products = Vec::from_iter(of_type(DType::F32));
    products.extend(of_type(DType::F64).filter(|_| limits.has_f64));
    products.extend(of_type(DType::C32).take(KINDS.len()));
    products.extend(of_type(DType::C64).take(KINDS.len()).filter(|_| limits.has_f64));
    if limits.tensor_cores.is_some() {
        products.extend(of_type(DType::Bf16));
        let is_large = |problem: &Problem| problem.count() * problem.depth >= LARGE;
        for precision in [Precision::Split, Precision::Tf32] {
            let large = of_type(DType::F32).take(2 * KINDS.len()).filter(is_large);
            products.extend(large.map(|problem| Problem { precision, ..problem }));
        }
    }
    products
}

#[test]
fn each_shipped_profile_has_a_schedule_that_fits_each_standard_product() {
    for (target, _, text) in crate::device::SHIPPED {
        let limits = crate::tests::hopper(target);
        let products = crate::device::Profile::parse(text).unwrap().products;
        for problem in standard_problems(&limits) {
            let tuned = products.iter().find(|tuned| tuned.problem == problem).unwrap();
            assert!(tuned.fastest().unwrap().0.fits(&problem, &limits), "{problem}");
        }
    }
}
