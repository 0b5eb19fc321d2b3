//! Results that are in range, although a step on the way to them is not.

use ndexpr::half::{bf16, f16};
use ndexpr::num_complex::{Complex, Complex32, Complex64};
use ndexpr::prelude::*;
use ndexpr::{ComplexPart, blas};

use crate::support::{assert_all, has_f64, keeps_subnormals, on_every_device, stored};

#[track_caller]
fn assert_near<T: Real>(array: Array<T>, expected: f64) {
    let actual = array.to_vec().unwrap().pop().unwrap().to_f64().unwrap();
    let bound = 2.0 * T::epsilon().to_f64().unwrap();
    assert!((actual / expected - 1.0).abs() <= bound, "{actual:e} is not {expected:e}");
}

#[test]
fn products_of_any_partial_size() {
    on_every_device(|dev| {
        assert_eq!(Array::<f32>::arange(dev, 100).product().item()?, 0.0);
        assert_eq!(stored(dev, &[2.0_f32, 0.5].repeat(5000)).product().item()?, 1.0);
        assert_near(
            stored(dev, &[&[1e-30_f32][..], &[1.0; 15], &[1e20; 2]].concat()).cumprod(0),
            1e10,
        );
        let iterations = [Complex32::new(0.0, 2.0), Complex32::new(0.0, -0.5)].repeat(5000);
        assert_eq!(stored(dev, &iterations).product().item()?, Complex32::ONE);
        if has_f64(dev) {
            assert_all(&Array::<f64>::arange(dev, 20_000).cumprod(0), 0.0);
        }
        Ok(())
    });
}

#[test]
fn an_exponent_may_pass_32_bits_on_the_way() {
    on_every_device(|dev| {
        let factors = [120, -120].map(|power| Array::full(dev, [20_000_000], 2_f32.powi(power)));
        assert_eq!(Array::concatenate(0, &factors).product().item()?, 1.0);
        Ok(())
    });
}

#[test]
fn a_running_sum_never_falls_and_a_zero_never_moves_it() {
    on_every_device(|dev| {
        // Rows that one thread, one group, or many groups take; along memory and across it.
        for (shape, axis) in [
            ([1, 100_000], 1),
            ([1, 3_000_000], 1),
            ([700, 301], 1),
            ([50_000, 20], 0),
            ([90, 4000], 0),
        ] {
            let draws = Array::<f32>::uniform(dev, shape, 1);
            let x = Array::<f32>::uniform(dev, shape, 2).less(0.5).select(0.0, draws).eval()?;
            let (x, running) = (x.to_ndarray()?, x.cumsum(axis).to_ndarray()?);
            for (x, running) in x.lanes(Axis(axis)).into_iter().zip(running.lanes(Axis(axis))) {
                let is_wrong = |&at: &usize| {
                    running[at] < running[at - 1] || x[at] == 0.0 && running[at] != running[at - 1]
                };
                assert_eq!((1..x.len()).find(is_wrong), None, "{shape:?}");
                let total: f64 = x.iter().map(|&x| f64::from(x)).sum();
                assert!((f64::from(running[x.len() - 1]) / total - 1.0).abs() < 2e-6, "{shape:?}");
            }
        }
        Ok(())
    });
}

#[test]
fn means_and_variances_of_huge_and_tiny_numbers() {
    on_every_device(|dev| {
        assert_near(stored(dev, &[1e19_f32, -1e19]).var(0), 1e38);
        assert_near(stored(dev, &[1e-23_f32, -1e-23]).std(0), 1e-23);
        assert_near(stored(dev, &[f32::MAX, f32::MIN]).std(0), f32::MAX.into());
        assert_eq!(stored(dev, &[3e38_f32; 2]).mean().item()?, 3e38);
        let huge = Complex32::new(3e38, -1e-30);
        assert_eq!(stored(dev, &[huge; 2]).mean().item()?, huge);
        if has_f64(dev) {
            assert_near(stored(dev, &[1e200, -1e200]).std(0), 1e200);
        }
        Ok(())
    });
}

#[test]
fn a_short_mean_under_another_reduction_does_not_overflow_either() {
    on_every_device(|dev| {
        let points = Array::<f32>::full(dev, [2048, 2], 1.5e38).eval()?;
        let greatest = (points.insert_axis(1) + &points).mean_axis(2).max_axis(1);
        let (outcome, stats) = dev.measure(|| greatest.eval());
        assert_all(&outcome?, 3e38);
        assert_eq!(stats.launches, 1);
        Ok(())
    });
}

#[test]
fn integers_are_summed_and_multiplied_in_64_bits() {
    on_every_device(|dev| {
        let bytes = stored(dev, &[200_u8, 100]);
        assert_eq!((bytes.sum().item()?, bytes.product().item()?), (300_u64, 20_000_u64));
        assert_eq!(
            (bytes.cumsum(0).to_vec()?, bytes.cumprod(0).to_vec()?),
            (vec![200, 300], vec![200, 20_000])
        );
        assert_eq!(Array::<i32>::arange(dev, 70_000).sum().item()?, 2_449_965_000_i64);
        assert_eq!(
            stored(dev, &[-128_i8; 3]).reshape([3, 1]).product_axis(0).to_vec()?,
            [-2_097_152_i64]
        );
        Ok(())
    });
}

/// Compares the signs of zeros too.
#[track_caller]
fn assert_parts<R: ComplexPart>(array: Array<Complex<R>>, expected: &str) {
    let z = array.item().unwrap();
    assert_eq!(format!("{:?}, {:?}", z.re, z.im), expected);
}

#[test]
fn complex_quotients_of_huge_and_tiny_numbers() {
    on_every_device(|dev| {
        let z = |re: f32, im: f32| stored(dev, &[Complex32::new(re, im)]);
        assert_near((z(1e30, 0.0) / z(1e10, 0.0)).re(), 1e20);
        assert_near((z(2e19, 0.0) / z(2e19, 0.0)).re(), 1.0);
        assert_near((z(1e-22, 0.0) / z(3e-22, 0.0)).re(), 1.0 / 3.0);
        assert_near(z(0.0, 1e30).recip().im(), -1e-30);
        assert_near(z(1e-10, 0.0).powi(-3).re(), 1e30);
        Ok(())
    });
}

#[test]
fn complex_infinities_and_zeros() {
    fn check<R: ComplexPart>(dev: &Device) -> ndexpr::Result<()> {
        let z = |re: f64, im: f64| {
            stored(dev, &[Complex::new(R::from(re).unwrap(), R::from(im).unwrap())])
        };
        let infinity = f64::INFINITY;
        assert_parts(z(1.0, 0.0) / z(infinity, 0.0), "0.0, 0.0");
        assert_parts(z(infinity, 3.0).recip(), "0.0, -0.0");
        assert_parts(z(1.0, -1.0) / z(0.0, 0.0), "inf, -inf");
        assert_parts(z(infinity, 3.0) / z(1.0, 1.0), "inf, -inf");
        assert_parts(z(infinity, 3.0) / z(infinity, 1.0), "NaN, NaN");
        assert_parts(z(0.0, 0.0) / z(0.0, 0.0), "NaN, NaN");
        assert_parts(z(infinity, 3.0) * 2.0, "inf, 6.0");
        assert_parts(z(infinity, 3.0) / 2.0, "inf, 1.5");
        assert_parts(z(infinity, 3.0).mul_add(2.0, z(1.0, 1.0)), "inf, 7.0");
        let mut scaled = z(3.0, infinity);
        scaled *= 2.0;
        blas::scal(2.0, &mut scaled)?;
        assert_parts(scaled, "12.0, inf");
        Ok(())
    }
    on_every_device(|dev| {
        check::<f32>(dev)?;
        if has_f64(dev) {
            check::<f64>(dev)?;
            assert_parts(2.0 * stored(dev, &[Complex64::new(f64::INFINITY, 3.0)]), "inf, 6.0");
        }
        Ok(())
    });
}

#[test]
fn a_plain_number_is_not_rounded_to_a_half_for_arithmetic() {
    on_every_device(|dev| {
        let halves = |numbers: &[f32]| Vec::from_iter(numbers.iter().copied().map(f16::from_f32));
        let small = stored(dev, &halves(&[0.0, 0.01]));
        assert_eq!((&small * 65536.0).to_vec()?, halves(&[0.0, 655.5]));
        assert_eq!((65536.0 * &small).to_vec()?, halves(&[0.0, 655.5]));
        let large = stored(dev, &halves(&[60_000.0]));
        assert_eq!((&large / 65536.0).to_vec()?, halves(&[0.9155]));
        assert_eq!((&large - 70_000.0).to_vec()?, halves(&[-10_000.0]));
        assert_eq!(large.mul_add(1e-8, 0.0).to_vec()?, halves(&[6e-4]));
        assert_eq!((stored(dev, &[bf16::from_f32(256.0)]) - 257.0).item()?, bf16::NEG_ONE);
        // A comparison is with the element that the number is stored as.
        assert_eq!(small.equal(0.01).to_vec()?, [false, true]);
        Ok(())
    });
}

#[ndexpr::kernel]
fn narrow(wide: &[f64], halves: &mut [f16]) {
    halves[thread_id()] = wide[thread_id()] as f16;
}

#[test]
fn casts_round_once() {
    on_every_device(|dev| {
        let (wide, expected) =
            ([2_049.000_000_1, 65_519.999_9], [2050.0, 65_504.0].map(f16::from_f32));
        assert_eq!(wide.map(|number| Array::<f16>::scalar(dev, number).item().unwrap()), expected);
        let past_tie = stored(dev, &[(1_i32 << 30) + (1 << 22) + 1]).cast::<bf16>();
        assert_eq!(past_tie.item()?.to_f32(), ((1 << 30) + (1 << 23)) as f32);
        if has_f64(dev) {
            assert_eq!(stored(dev, &wide).cast::<f16>().to_vec()?, expected);
            let mut halves = Array::zeros(dev, [2]);
            narrow::launch(2, &stored(dev, &wide), &mut halves)?;
            assert_eq!(halves.to_vec()?, expected);
        }
        Ok(())
    });
}

#[ndexpr::kernel]
fn raise(exponent: i32, numbers: &mut [f32]) {
    numbers[thread_id()] = numbers[thread_id()].powi(exponent);
}

#[test]
fn large_and_negative_integer_powers() {
    on_every_device(|dev| {
        for (base, exponent) in
            [(10.0_f32, -40), (1.0001, 100_000), (0.999_999_9, -700_000_000), (1e-10, -3)]
        {
            let expected = f64::from(base).powf(exponent.into()) as f32;
            if expected.is_subnormal() && !keeps_subnormals(dev) {
                continue;
            }
            let mut numbers = stored(dev, &[base]);
            let of_array = numbers.powi(exponent).item()?;
            assert!(
                of_array.to_bits().abs_diff(expected.to_bits()) <= 4,
                "{of_array:e} is not {expected:e}"
            );
            raise::launch(1, exponent, &mut numbers)?;
            assert_eq!(numbers.item()?, of_array);
        }
        let special = stored(dev, &[-0.0_f32, f32::NEG_INFINITY, f32::NAN, -1e20]);
        let powers = |exponent| special.powi(exponent).to_vec().map(|powers| format!("{powers:?}"));
        assert_eq!(
            [powers(7)?, powers(-7)?],
            ["[-0.0, -inf, NaN, -inf]", "[-inf, -0.0, NaN, -0.0]"]
        );
        Ok(())
    });
}

#[test]
fn evenly_spaced_subnormals() {
    on_every_device(|dev| {
        if keeps_subnormals(dev) {
            let every_eighth =
                Array::<f32>::linspace(dev, 0.0, f32::from_bits(8), 33).slice(s![..;8]);
            assert_eq!(every_eighth.to_vec()?, [0, 2, 4, 6, 8].map(f32::from_bits));
        }
        if has_f64(dev) {
            let every_eighth =
                Array::<f64>::linspace(dev, 0.0, f64::from_bits(8), 33).slice(s![..;8]);
            assert_eq!(every_eighth.to_vec()?, [0, 2, 4, 6, 8].map(f64::from_bits));
        }
        Ok(())
    });
}

#[ndexpr::kernel]
fn add_all(amounts: &[f32], total: &mut [f32]) {
    atomic_add(&mut total[0], amounts[thread_id()]);
}

#[test]
fn atomic_sums_keep_subnormals() {
    on_every_device(|dev| {
        if keeps_subnormals(dev) {
            let mut total = Array::zeros(dev, [1]);
            add_all::launch(200, &stored(dev, &[f32::from_bits(3), 0.0].repeat(100)), &mut total)?;
            assert_eq!(total.item()?.to_bits(), 300);
        }
        Ok(())
    });
}
