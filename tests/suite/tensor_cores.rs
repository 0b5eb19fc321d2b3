//! Products that a GPU may run on its tensor cores, and the precisions that `dot_with` asks for.

use ndexpr::half::{bf16, f16};
use ndexpr::ndarray::{Array2, Ix2};
use ndexpr::prelude::*;
use ndexpr::{Real, Result};
use rayon::prelude::*;

use crate::model::matrices::{assert_is, both, in_every_layout, product};
use crate::support::{assert_all, devices, on_every_device, skip, stored};

/// Large enough that the tensor cores pay.
const SIDE: usize = 1024;

fn is_cuda(dev: &Device) -> bool {
    dev.to_string().starts_with("cuda")
}

/// Whether it is known to gain from its tensor cores in every type.
fn has_tensor_cores(dev: &Device) -> bool {
    is_cuda(dev) && ["A100", "H100", "H200"].iter().any(|chip| dev.model().contains(chip))
}

/// OpenCL has only the portable template, which other tests cover, and may be slow to run it.
fn on_cuda_and_the_cpu(test: impl Fn(&Device) -> Result<()>) {
    if !devices().iter().any(has_tensor_cores) {
        skip("its checks of the tensor cores, which no device has");
    }
    for dev in devices().into_iter().filter(|dev| is_cuda(dev) || *dev == Device::cpu()) {
        println!("on {dev:?}");
        test(&dev).unwrap();
    }
}

/// Calls a generic function for each type and precision that tensor cores have. They run side by
/// side, since most of their time goes to compiling.
macro_rules! in_each_arithmetic {
    ($test:ident, $dev:expr) => {{
        let tests: [(fn(&Device, Precision) -> Result<()>, _); 5] = [
            ($test::<f16>, Precision::Full),
            ($test::<bf16>, Precision::Full),
            ($test::<f64>, Precision::Full),
            ($test::<f32>, Precision::Split),
            ($test::<f32>, Precision::Tf32),
        ];
        tests.into_par_iter().try_for_each(|(test, precision)| test($dev, precision))
    }};
}

/// The product, which must be on the tensor cores of a device that has them.
#[track_caller]
fn multiplied<T: Real>(left: &Array<T>, right: &Array<T>, precision: Precision) -> Array<T> {
    let result = left.dot_with(right, precision);
    let plan = result.explain().unwrap();
    assert!(plan.contains("on the tensor cores") || !has_tensor_cores(left.device()), "{plan}");
    result
}

fn matrix<T: Real>(array: &Array<T>) -> Array2<f64> {
    array.cast::<f64>().to_ndarray().unwrap().into_dimensionality::<Ix2>().unwrap()
}

#[test]
fn partial_tiles_are_right_in_every_layout() {
    fn test<T: Real>(dev: &Device, precision: Precision) -> Result<()> {
        let large = is_cuda(dev).then_some([[601, 777, 533], [584, 776, 536]]);
        for shape in [[173, 241, 293]].into_iter().chain(large.into_iter().flatten()) {
            in_every_layout::<T>(dev, shape, precision);
        }
        Ok(())
    }
    on_cuda_and_the_cpu(|dev| in_each_arithmetic!(test, dev));
}

/// A warp then has so few sums that one instruction needs the result of the last.
#[test]
fn the_smallest_tiles_are_right_over_several_panels() {
    on_cuda_and_the_cpu(|dev| {
        for shape in [[4, 13, 36], [36, 9, 40], [13, 14, 100]] {
            in_every_layout::<f64>(dev, shape, Precision::Full);
        }
        Ok(())
    });
}

#[test]
fn batches_broadcast_and_may_be_reversed() {
    fn test<T: Real>(dev: &Device, precision: Precision) -> Result<()> {
        for side in [168, 171] {
            let (a, host_a) = both::<T>(dev, &[2, 1, 3, side, side], 1);
            let (b, host_b) = both::<T>(dev, &[2, 3, side, side], 2);
            let reversed = host_b.slice(s![..;-1, .., .., ..]).into_dyn().to_owned();
            let result = a.dot_with(b.slice(s![..;-1, .., .., ..]), precision);
            assert_is(&result, &product(&host_a, &reversed));
        }
        Ok(())
    }
    on_cuda_and_the_cpu(|dev| in_each_arithmetic!(test, dev));
}

#[test]
fn an_epilogue_gives_what_a_second_kernel_would_even_in_place() {
    fn test<T: Real>(dev: &Device, precision: Precision) -> Result<()> {
        let random =
            |shape: [usize; 2], seed| Array::<f32>::normal(dev, shape, seed).cast::<T>().eval();
        for [rows, columns, depth] in [[1000, 1096, 704], [1001, 1099, 700], [24, 1096, 4000]] {
            let (a, b) = (random([rows, depth], 1)?, random([depth, columns], 2)?);
            let (bias, mut c) = (random([1, columns], 3)?, random([rows + 8, columns], 4)?);
            let finish = |sums: Array<T>, old: Array<T>| (sums + &bias).abs().sqrt() - old;
            let apart = finish(a.dot_with(&b, precision).eval()?, c.slice(s![8.., ..])).to_vec()?;
            let (outcome, stats) = dev.measure(|| {
                c.slice_mut(s![8.., ..]).update(|old| finish(a.dot_with(&b, precision), old))
            });
            outcome?;
            assert_eq!(stats.bytes_copied, 0);
            assert!(c.slice(s![8.., ..]).to_vec()? == apart, "{rows} × {columns} × {depth}");
        }
        Ok(())
    }
    on_cuda_and_the_cpu(|dev| in_each_arithmetic!(test, dev));
}

#[test]
fn an_epilogue_may_narrow_its_sums_or_use_them_as_indices() {
    fn test<T: Real>(dev: &Device, precision: Precision) -> Result<()> {
        let (a, b) =
            (Array::<T>::ones(dev, [SIDE - 23, SIDE]).eval()?, Array::ones(dev, [SIDE; 2]).eval()?);
        let sums = || multiplied(&a, &b, precision).cast::<i32>() - SIDE as i32;
        // A statement of its own, so that no temporary has the product stored.
        let (flags, taken) = (sums().equal(0), stored(dev, &[7_u8, 8]).take(0, sums()));
        assert_all(&flags, true);
        assert_all(&taken, 7);
        Ok(())
    }
    on_cuda_and_the_cpu(|dev| in_each_arithmetic!(test, dev));
}

#[test]
fn only_what_cannot_be_addressed_is_packed() {
    on_cuda_and_the_cpu(|dev| {
        let wide = Array::<bf16>::ones(dev, [SIDE, SIDE + 8]).eval()?;
        for (start, is_packed) in [(8, false), (1, has_tensor_cores(dev))] {
            let view = wide.slice(s![.., start..start + SIDE]);
            let (result, stats) =
                dev.measure(|| multiplied(&view, &view.t(), Precision::Full).eval());
            assert_all(&result?, bf16::from_f32(SIDE as f32));
            assert_eq!(stats.launches, 1 + u64::from(is_packed));
        }
        Ok(())
    });
}

#[test]
fn infinities_and_nan_are_as_at_full_precision() {
    fn test<T: Real>(dev: &Device, precision: Precision) -> Result<()> {
        let (mut a, mut b) =
            (Array::full(dev, [SIDE; 2], 0.3_f32), Array::full(dev, [SIDE; 2], 0.7_f32));
        a.assign_slice(s![1, 5], f32::INFINITY)?;
        a.assign_slice(s![2, 5], f32::NEG_INFINITY)?;
        a.assign_slice(s![2, 900], f32::INFINITY)?;
        // Its payload is all in bits that rounding drops.
        b.assign_slice(s![7, 3], f32::from_bits(0x7F80_0001))?;
        b.assign_slice(s![5, 4], 0.0)?;
        b.assign_slice(s![5, 6], -1.0)?;
        let class = |sum: f64| if sum.is_finite() { "finite".into() } else { sum.to_string() };
        let expected = matrix(&a.dot(&b)).mapv(class);
        assert_eq!(
            [[1, 0], [1, 4], [1, 6], [2, 0], [0, 3]].map(|at| &expected[at]),
            ["inf", "NaN", "-inf", "NaN", "NaN"]
        );
        assert!(matrix(&multiplied(&a.cast::<T>(), &b.cast(), precision)).mapv(class) == expected);
        Ok(())
    }
    on_cuda_and_the_cpu(|dev| in_each_arithmetic!(test, dev));
}

/// Of both signs and every exponent in the range, with all their bits in use.
fn of_many_sizes(
    dev: &Device,
    [least, most]: [f32; 2],
    shape: [usize; 2],
    seed: u64,
) -> Result<Array<f32>> {
    let exponents = Array::<f32>::uniform(dev, shape, seed) * (most - least) + least;
    let signs = Array::<f32>::normal(dev, shape, seed + 10).less(0.0).select(-1.0, 1.0);
    (exponents.exp2() * signs).eval()
}

#[test]
fn split_keeps_every_bit_down_to_its_limit() {
    on_cuda_and_the_cpu(|dev| {
        let identity = Array::eye(dev, SIDE);
        let mut x = of_many_sizes(dev, [-110.0, 127.9], [SIDE; 2], 1)?;
        x.assign_slice(s![0, 0], f32::MAX)?;
        assert!(multiplied(&x, &identity, Precision::Split).to_vec()? == x.to_vec()?);
        assert!(multiplied(&identity, &x, Precision::Split).to_vec()? == x.to_vec()?);

        let tiny = of_many_sizes(dev, [-149.0, -110.0], [SIDE; 2], 1)?;
        let errors = matrix(&multiplied(&tiny, &identity, Precision::Split)) - matrix(&tiny);
        assert!(errors.iter().all(|error| error.abs() <= 2_f64.powi(-134)));
        Ok(())
    });
}

#[test]
fn split_is_no_less_accurate_than_full_precision() {
    let shapes = [
        [2048, 2048, 128],
        [1024, 1024, 1024],
        [2048, 2048, 512],
        [512, 512, 512],
        [256, 256, 20_000],
        [64, 2048, 2048],
        [400, 400, 256],
        [768, 768, 768],
        [500, 500, 20_000],
        [5000, 200, 1200],
        [2000, 2000, 200],
        [256, 2048, 2048],
    ];
    on_cuda_and_the_cpu(|dev| {
        let draws: [&dyn Fn(_, _) -> Result<Array<f32>>; 4] = [
            &|shape: [usize; 2], seed| Array::normal(dev, shape, seed).eval(),
            &|shape, seed| Array::uniform(dev, shape, seed).eval(),
            &|shape, seed| of_many_sizes(dev, [-30.0, 30.0], shape, seed),
            &|shape, seed| (Array::<f32>::normal(dev, shape, seed) * 2.0).exp().eval(),
        ];
        let mut are_smaller = true;
        for [rows, columns, depth] in shapes {
            for (kind, draw) in draws.iter().enumerate() {
                let (a, b) = (draw([rows, depth], 1)?, draw([depth, columns], 2)?);
                let exact = a.cast::<f64>().dot(b.cast::<f64>()).eval()?;
                let error =
                    |precision| (a.dot_with(&b, precision).cast::<f64>() - &exact).norm_l2().item();
                let (split, full) = (error(Precision::Split)?, error(Precision::Full)?);
                println!("{rows} × {columns} × {depth}, draw {kind}: {:.2}", split / full);
                are_smaller &= split <= full;
            }
        }
        assert!(are_smaller);
        Ok(())
    });
}

#[test]
fn tf32_rounds_to_the_nearest_and_only_when_asked() {
    on_cuda_and_the_cpu(|dev| {
        let (x, identity) =
            (of_many_sizes(dev, [-100.0, 100.0], [SIDE; 2], 1)?, Array::eye(dev, SIDE));
        for x in [x.t(), x] {
            // In one expression, the two must not be taken for the same product.
            let shares = (multiplied(&x, &identity, Precision::Tf32) - x.dot(&identity)) / &x;
            let worst = shares.abs().max().item()?;
            assert!(worst <= 2_f32.powi(-11) && (worst > 0.0 || !has_tensor_cores(dev)), "{worst}");
        }
        Ok(())
    });
}

#[test]
fn what_has_no_tensor_cores_gets_full_precision() {
    on_every_device(|dev| {
        let x = Array::<f32>::normal(dev, [40, 200], 1).eval()?;
        let (wide, column) = (x.cast::<f64>().eval()?, x.row(0));
        for precision in [Precision::Split, Precision::Tf32] {
            assert_eq!(wide.dot_with(wide.t(), precision).to_vec()?, wide.dot(wide.t()).to_vec()?);
            assert_eq!(x.dot_with(&column, precision).to_vec()?, x.dot(&column).to_vec()?);
            if !is_cuda(dev) {
                assert_eq!(x.dot_with(x.t(), precision).to_vec()?, x.dot(x.t()).to_vec()?);
            }
        }
        Ok(())
    });
}

#[test]
fn complex_products_take_the_tensor_cores_when_asked() {
    use ndexpr::num_complex::Complex32;
    on_every_device(|dev| {
        // Whole numbers that `Tf32` holds, and whose sums are exact.
        let whole = |shape: [usize; 2], seed| {
            (Array::<f32>::uniform(dev, shape, seed) * 100.0 - 50.0).round()
        };
        let [left, right] = [([600, 1030], 1), ([1030, 1100], 3)].map(|(shape, seed)| {
            Array::<Complex32>::complex(whole(shape, seed), whole(shape, seed + 1)).eval().unwrap()
        });
        let has_tensor_cores =
            left.re().cast::<bf16>().dot(right.re().cast()).explain()?.contains("tensor cores");
        for precision in [Precision::Tf32, Precision::Split] {
            let product = left.dot_with(&right, precision);
            if precision == Precision::Tf32 {
                assert_eq!(product.explain()?.contains("tensor cores"), has_tensor_cores);
            }
            assert!(product.equal(left.dot(&right)).all().item()?);
        }
        Ok(())
    });
}
