//! Fourier, cosine and sine transforms.

use std::f64::consts::PI;

use ndexpr::fft::{self, Kind};
use ndexpr::ndarray::{Array1, ArrayD, ArrayView1};
use ndexpr::num_complex::{Complex, Complex32, Complex64};
use ndexpr::prelude::*;
use ndexpr::{ComplexPart, ErrorKind, Recorded, Result};
use rayon::prelude::*;

use crate::support::{MIB, alone, assert_fails, devices, on_every_device, seeds, stored};

type Host = ArrayD<Complex64>;

fn noise<R: ComplexPart>(dev: &Device, shape: &[usize]) -> Array<Complex<R>> {
    let mut random = fastrand::Rng::with_seed(shape.iter().sum::<usize>() as u64);
    let mut part = || R::from(random.f64() - 0.5).unwrap();
    let elements = (0..shape.iter().product()).map(|_| Complex::new(part(), part())).collect();
    Array::from_vec(dev, shape, elements).unwrap()
}

fn on_host<T: Element>(array: &Array<T>) -> Host {
    array.to_device(&Device::cpu()).unwrap().cast::<Complex64>().to_ndarray().unwrap()
}

/// Maps each line along an axis to one of this length.
fn along(
    input: &Host,
    axis: usize,
    length: usize,
    map: impl Fn(ArrayView1<'_, Complex64>) -> Vec<Complex64>,
) -> Host {
    let mut shape = input.shape().to_vec();
    shape[axis] = length;
    let mut output = Host::zeros(shape);
    for (from, mut to) in input.lanes(Axis(axis)).into_iter().zip(output.lanes_mut(Axis(axis))) {
        to.assign(&Array1::from(map(from)).slice(s![..length]));
    }
    output
}

/// The first `kept` coefficients, in `f64`. `small_transforms_agree_with_their_definitions` vouches for the crate.
fn reference(input: &Host, axis: usize, kept: usize) -> Host {
    let plan = rustfft::FftPlanner::new().plan_fft_forward(input.shape()[axis]);
    along(input, axis, kept, |line| {
        let mut line = line.to_vec();
        plan.process(&mut line);
        line
    })
}

/// The error, relative to the whole result, may grow only as the square root of the logarithm of its size.
#[track_caller]
fn assert_near<R: ComplexPart, T: Element>(actual: &Array<T>, expected: &Host) {
    assert_eq!(actual.shape(), expected.shape());
    let squares = |own: &Host| own.iter().map(Complex::norm_sqr).sum::<f64>();
    let error = (squares(&(on_host(actual) - expected)) / squares(expected)).sqrt();
    // In `f64` the reference has errors too, and its twiddles are off by several ulps.
    let ulps = if size_of::<R>() == 8 { 4.0 } else { 2.0 };
    let bound = ulps * R::epsilon().to_f64().unwrap() * (expected.len() as f64 + 2.0).log2().sqrt();
    assert!(
        error <= bound,
        "shape {:?} on {}: {error:e} is over {bound:e}",
        actual.shape(),
        actual.device()
    );
}

/// All four transforms, along the middle axis.
fn check<R: ComplexPart>(dev: &Device, shape @ [_, length, _]: [usize; 3]) {
    let z = noise::<R>(dev, &shape);
    let spectrum = fft::fft(&z, 1).eval().unwrap();
    assert_near::<R, _>(&spectrum, &reference(&on_host(&z), 1, length));
    assert_near::<R, _>(&fft::ifft(&spectrum, 1), &on_host(&z));
    let x = z.re().eval().unwrap();
    let spectrum = fft::rfft(&x, 1).eval().unwrap();
    assert_near::<R, _>(&spectrum, &reference(&on_host(&x), 1, length / 2 + 1));
    assert_near::<R, _>(&fft::irfft(&spectrum, 1, length), &on_host(&x));
}

fn check_both(dev: &Device, shape: [usize; 3]) {
    check::<f32>(dev, shape);
    check::<f64>(dev, shape);
}

#[test]
fn small_cases_have_their_right_values() {
    on_every_device(|dev| {
        let given = [(8.0, 5.0), (2.0, -2.0), (4.0, 7.0)].map(|(re, im)| Complex32::new(re, im));
        let z = stored(dev, &given);
        for _ in 0..2 {
            assert_eq!(fft::irfft(&z, 0, 4).to_vec()?, [4.0, 2.0, 2.0, 0.0]);
            assert_eq!(z.to_vec()?, given);
        }
        // Coefficients are dropped, or added as zeros.
        assert_eq!(fft::irfft(&z, 0, 1).to_vec()?, [8.0]);
        assert_eq!(fft::irfft(&z.slice_axis(0, ..1), 0, 4).to_vec()?, [2.0; 4]);
        let columns = stored(dev, &[Complex32::new(4.0, f32::NAN); 2]).reshape([1, 2]);
        assert_eq!(fft::irfft(&columns, 0, 4).to_vec()?, [1.0; 8]);

        assert_eq!(fft::fftfreq::<f32>(dev, 5, 0.1).to_vec()?, [0.0, 2.0, 4.0, -4.0, -2.0]);
        assert_eq!(fft::rfftfreq::<f32>(dev, 4, 0.25).to_vec()?, [0.0, 1.0, 2.0]);
        let shifted = fft::fftshift(&Array::<i32>::arange(dev, 6).reshape([2, 3]), [0, 1]);
        assert_eq!(shifted.to_vec()?, [5, 3, 4, 2, 0, 1]);
        assert_eq!(fft::ifftshift(&shifted, [0, 1]).to_vec()?, [0, 1, 2, 3, 4, 5]);

        let impulse = stored(dev, &[Complex64::ONE]).pad([(0, 14)], Complex64::ZERO);
        assert!(
            fft::ifft(&impulse, 0).to_vec()?.iter().all(|own| (own - 1.0 / 15.0).norm() < 1e-16)
        );
        Ok(())
    });
    assert_eq!(
        [0, 1, 7, 1000, 1001, usize::MAX - 1].map(fft::next_fast_len),
        [1, 1, 8, 1000, 1024, usize::MAX - 1]
    );
}

#[test]
fn small_transforms_agree_with_their_definitions() {
    type Transform = fn(&Array<f32>, i32, Kind) -> Array<f32>;
    on_every_device(|dev| {
        let lengths: &[usize] = if *dev == Device::cpu() { &[1, 2, 3, 8, 15, 37] } else { &[6] };
        for (&length, axis) in lengths.iter().flat_map(|own| [(own, 0), (own, 1)]) {
            let (z, n) = (noise::<f32>(dev, &[length, length]), length as f64);
            let by = |input: &Host, weight: &dyn Fn(f64, f64) -> Complex64| {
                along(input, axis, length, |line| {
                    let sum = |k| {
                        line.iter()
                            .enumerate()
                            .map(|(j, own)| own * weight(j as f64, k as f64))
                            .sum()
                    };
                    (0..length).map(sum).collect()
                })
            };
            let expected = by(&on_host(&z), &|j, k| Complex64::cis(-2.0 * PI * j * k / n));
            assert_near::<f32, _>(&fft::fft(&z, axis), &expected);

            let (x, weight) = (z.re().eval()?, |is_end: bool| if is_end { 1.0 } else { 2.0 });
            let cosines: [&dyn Fn(f64, f64) -> f64; 4] = [
                &|j, k| weight(j == 0.0 || j == n - 1.0) * (PI * j * k / (n - 1.0)).cos(),
                &|j, k| 2.0 * (PI * k * (j + 0.5) / n).cos(),
                &|j, k| weight(j == 0.0) * (PI * j * (k + 0.5) / n).cos(),
                &|j, k| 2.0 * (PI * (j + 0.5) * (k + 0.5) / n).cos(),
            ];
            let sines: [&dyn Fn(f64, f64) -> f64; 4] = [
                &|j, k| 2.0 * (PI * (j + 1.0) * (k + 1.0) / (n + 1.0)).sin(),
                &|j, k| 2.0 * (PI * (k + 1.0) * (j + 0.5) / n).sin(),
                &|j, k| weight(j == n - 1.0) * (PI * (j + 1.0) * (k + 0.5) / n).sin(),
                &|j, k| 2.0 * (PI * (j + 0.5) * (k + 0.5) / n).sin(),
            ];
            let families: [([Transform; 2], _); 2] =
                [([fft::dct, fft::idct], cosines), ([fft::dst, fft::idst], sines)];
            for ([forward, inverse], waves) in families {
                for (kind, wave) in [Kind::I, Kind::II, Kind::III, Kind::IV].into_iter().zip(waves)
                {
                    if wave(0.0, 0.0).is_finite() {
                        println!("{kind:?} of {length} along {axis}");
                        let results = forward(&x, axis as i32, kind).eval()?;
                        assert_near::<f32, _>(
                            &results,
                            &by(&on_host(&x), &|j, k| wave(j, k).into()),
                        );
                        assert_near::<f32, _>(&inverse(&results, axis as i32, kind), &on_host(&x));
                    }
                }
            }
        }
        Ok(())
    });
}

#[test]
fn each_kind_of_pass_agrees_with_the_reference() {
    let shapes =
        [[70, 13, 1], [3, 96, 1], [2, 37, 1], [2, 60, 21], [1, 34_000, 1], [3, 2, 1], [1, 6000, 9]];
    on_every_device(|dev| {
        shapes.into_iter().for_each(|shape| check::<f32>(dev, shape));
        check::<f64>(dev, [2, 4096, 1]);
        Ok(())
    });
}

#[test]
fn every_length_up_to_2048_on_the_cpu() {
    (1..=2048)
        .into_par_iter()
        .for_each(|length| check_both(&Device::cpu(), [2, length, 1 + length % 3 / 2]));
}

#[test]
#[ignore = "compiles thousands of kernels"]
fn every_length_up_to_2048() {
    for dev in devices() {
        let lengths = crate::environment::seeds(2048).map(|own| own as usize + 1);
        lengths.par_bridge().for_each(|length| check_both(&dev, [3, length, 1]));
    }
}

#[test]
#[ignore = "compiles hundreds of kernels"]
fn long_prime_and_awkward_lengths() {
    let rows = [
        4099,
        8192,
        10_000,
        12_288,
        16_384,
        29_791,
        65_536,
        65_537,
        177_147,
        510_510,
        1_000_003,
        1 << 22,
    ];
    let columns = [
        [3, 5, 2],
        [2, 16, 100],
        [2, 31, 3],
        [1, 512, 33],
        [2, 1024, 20],
        [1, 8192, 17],
        [2, 4099, 5],
        [1, 70_000, 3],
    ];
    for dev in devices() {
        let shapes = rows.map(|length| [2, length, 1]).into_par_iter().chain(columns);
        shapes.with_max_len(1).for_each(|shape| check_both(&dev, shape));
    }
}

#[test]
#[ignore = "stores 4 GiB"]
fn more_elements_than_32_bits_can_count() {
    on_every_device(|dev| {
        let levels = (Array::<i64>::arange(dev, (1 << 27) + 5) % 3).cast::<f32>().insert_axis(1);
        let rows = levels.broadcast([levels.len(), 32]).cast::<Complex32>();
        let totals = fft::fft(&rows, 1).re().cast::<u8>();
        let last = totals.eval()?.slice(s![-3.., ..2]);
        assert_eq!(last.to_vec()?, [32, 0, 64, 0, 0, 0]);
        Ok(())
    });
}

#[test]
fn the_last_axis_that_is_named_is_the_real_one() {
    on_every_device(|dev| {
        let x = noise::<f32>(dev, &[6, 3, 10]).re().eval()?;
        for (axes @ [other, real], length) in [([0, 2], 10), ([2, 0], 6)] {
            let halved = reference(&on_host(&x), real, length / 2 + 1);
            let spectrum = fft::rfft(&x, axes).eval()?;
            assert_near::<f32, _>(&spectrum, &reference(&halved, other, x.shape()[other]));
            assert_near::<f32, _>(&fft::irfft(&spectrum, axes, length), &on_host(&x));
        }
        Ok(())
    });
}

#[test]
fn a_row_that_is_not_finite_spoils_no_other() {
    on_every_device(|dev| {
        let x = stored(dev, &[1.0, f32::NAN, 1.0]).insert_axis(1).broadcast([3, 96]).eval()?;
        assert_eq!(fft::rfft(&x, 1).re().is_nan().any_axis(1).to_vec()?, [false, true, false]);
        Ok(())
    });
}

#[test]
fn work_before_and_after_runs_within_the_transform() {
    type Program = fn(&Array<f32>, &Array<Complex32>) -> Array<f32>;
    let programs: [(Program, u64); 6] = [
        (|x, h| fft::irfft(&(fft::rfft(x, 1) * h), 1, 96), 2),
        (|x, _| fft::rfft(&(x * x.row(0)), 1).norm_sqr(), 1),
        (|x, h| fft::irfft(&h.broadcast([40, 49]), 1, 96) * 2.0 + x, 1),
        (
            |x, _| {
                fft::fft(&x.slice(s![..;-2, 3..]).pad([(0, 0), (0, 3)], 0.0).cast::<Complex32>(), 1)
                    .im()
            },
            1,
        ),
        (|x, _| (fft::rfft(&(x + 1.0), 1) * fft::rfft(x, 1).conj()).re(), 2),
        (|x, _| fft::dct(x, 1, Kind::II), 1),
    ];
    on_every_device(|dev| {
        let (x, h) = (noise::<f32>(dev, &[40, 96]).re().eval()?, noise::<f32>(dev, &[49]));
        for (number, (program, launches)) in programs.into_iter().enumerate() {
            let result = program(&x, &h);
            let plan = result.explain()?;
            assert_eq!(dev.measure(|| result.eval()).1.launches, launches, "{number}: {plan}");
            let [x, h] = [x.cast(), h.clone()].map(|own| own.to_device(&Device::cpu()).unwrap());
            assert_near::<f32, _>(&result, &on_host(&program(&x.re(), &h)));
        }
        let expected = reference(&on_host(&x), 1, 49).mapv(|own| own * 3.0 + 1.0);
        assert_near::<f32, _>(&(fft::rfft(&x, 1).scale(3.0) + Complex32::ONE), &expected);
        Ok(())
    });
}

#[test]
fn a_result_that_others_read_is_kept_and_an_input_may_be_overwritten() {
    on_every_device(|dev| {
        let mut z = noise::<f32>(dev, &[5, 96]);
        let (before, expected) = (on_host(&z), reference(&on_host(&z), 1, 96));
        let spectrum = fft::fft(&z, 1);
        let (doubled, reversed) = (spectrum.scale(2.0), spectrum.flip(1) + &spectrum);
        drop(spectrum);
        z.assign_slice(s![.., ..3], Complex32::ZERO)?;
        eval((&z, &doubled))?;
        assert_near::<f32, _>(&doubled, &expected.mapv(|own| own * 2.0));
        assert_near::<f32, _>(&reversed, &(&expected.slice(s![.., ..;-1]) + &expected));

        let mut z = noise::<f32>(dev, &[5, 96]);
        z += fft::fft(&z, 1);
        assert_near::<f32, _>(&z, &(before + expected));
        Ok(())
    });
}

/// Arrays of one shape, after random transforms, views, writes and evaluations. With `is_eager`, nothing fuses.
fn random_program(dev: &Device, seed: u64, is_eager: bool) -> Result<Vec<Vec<Complex32>>> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut all = vec![noise::<f32>(dev, &[12, 20]), noise(dev, &[20, 12]).t()];
    for _ in 0..random.usize(2..12) {
        let [a, b] = [(); 2].map(|()| all[random.usize(..all.len())].clone());
        let (axis, target) = (random.usize(..2), random.usize(..all.len()));
        let whole = |own: Array<Complex32>| if is_eager { own.eval() } else { Ok(own) };
        let new = match random.u8(..10) {
            0 | 1 => fft::fft(&a, axis),
            2 => whole(fft::ifft(&a, [0, 1]))? * b.row(1),
            3 => whole(fft::ifft(&a, 1))? - whole(fft::fft(&b, 1))?,
            4 => {
                let spectrum = whole(whole(fft::rfft(&a.im(), 1))? * b.slice_axis(1, 3..14))?;
                b.scale(fft::irfft(&spectrum, 1, 20))
            }
            5 => a.flip(axis) + b,
            6 => fft::fftshift(&a, axis).conj(),
            7 => &a - whole(a.sum_axis(Keep(axis)).scale(0.0))?,
            8 => {
                all[target].assign_slice(s![2.., ..;2], b.slice(s![..10, 10..]))?;
                a
            }
            _ => {
                drop((a, b));
                let spectrum = whole(fft::fft(&all[0], axis))?;
                all[target] += spectrum;
                all[target].clone()
            }
        };
        all.push(if is_eager || random.clone().u8(..6) == 0 { new.eval()? } else { new });
        if random.u8(..3) > 0 {
            all.swap_remove(target);
        }
    }
    if random.bool() {
        eval(&all[..])?;
    }
    all.iter().rev().map(Array::to_vec).collect()
}

#[test]
fn fusion_changes_no_bit_of_a_random_program() {
    on_every_device(|dev| {
        for seed in seeds(dev, 12) {
            assert!(
                random_program(dev, seed, false)? == random_program(dev, seed, true)?,
                "seed {seed}"
            );
        }
        Ok(())
    });
}

#[test]
fn transforms_are_recorded() {
    on_every_device(|dev| {
        let x = noise::<f32>(dev, &[4, 74]).re().eval()?;
        let turn =
            Array::from_polar(1.0, fft::rfftfreq::<f32>(dev, 74, 1.0) * -std::f32::consts::TAU)
                .eval()?;
        let shift =
            Recorded::new(move |x: Array<f32>| Ok(fft::irfft(&(fft::rfft(&x, 1) * &turn), 1, 74)));
        let error = (shift.repeat(x.clone(), 7)? - x.roll(1, 7)).abs().max().item()?;
        assert!(error < 1e-5, "{error}");
        Ok(())
    });
}

#[test]
fn twiddles_are_sent_once_and_give_way_to_arrays() {
    alone(|| {
        on_every_device(|dev| {
            let x = noise::<f32>(dev, &[30_000]).re().eval()?;
            let before = dev.memory().in_use;
            dev.set_memory_limit(16 * MIB);
            let copied =
                || dev.measure(|| fft::dct(&x, 0, Kind::IV).eval().map(drop)).1.bytes_copied;
            assert!(copied() > 0 && dev.memory().in_use > before);
            assert_eq!(copied(), 0);
            drop(Array::<u8>::zeros(dev, [16 * MIB - before]).eval()?);
            assert_eq!(dev.memory().in_use, before);
            Ok(())
        });
    });
}

#[test]
fn mistakes_are_named_and_empty_batches_are_not_mistakes() -> Result<()> {
    let dev = &Device::cpu();
    let (z, x) = (Array::<Complex32>::zeros(dev, [0, 4]), Array::<f32>::ones(dev, [1, 4]));
    let message = "fft: axis 0 of shape [0, 4] has no elements to transform";
    assert_fails(fft::fft(&z, [1, 0]).check(), ErrorKind::Shape, message);
    let message = "irfft: axis 1 of shape [0, 0] has no elements to transform";
    assert_fails(fft::irfft(&z, 1, 0).check(), ErrorKind::Shape, message);
    let message = "ifft: [1, -1] repeats axis 1 of shape [0, 4]";
    assert_fails(fft::ifft(&z, [1, -1]).check(), ErrorKind::InvalidArgument, message);
    let message = "rfft: a real transform needs an axis";
    assert_fails(fft::rfft(&x, [0; 0]).check(), ErrorKind::InvalidArgument, message);
    let message = "dct: axis 0 has one element, and the first kind needs two";
    assert_fails(fft::dct(&x, 0, Kind::I).check(), ErrorKind::Shape, message);
    let message = "fftfreq: 0 samples that are 1 apart have no frequencies";
    assert_fails(fft::fftfreq::<f32>(dev, 0, 1.0).check(), ErrorKind::InvalidArgument, message);
    assert_fails(
        fft::rfft(&x, 2).check(),
        ErrorKind::OutOfRange,
        "rfft: shape [1, 4] has no axis 2",
    );
    assert_eq!(fft::irfft(&z, 1, 1 << 41).check().unwrap_err().kind(), ErrorKind::Unsupported);
    for dev in devices() {
        let huge = Array::<Complex32>::ones(&dev, [(1 << 38) + 1]);
        assert_eq!(fft::fft(&huge, 0).eval().unwrap_err().kind(), ErrorKind::OutOfMemory);
    }
    assert_eq!(fft::irfft(&fft::rfft(&z.re(), 1), 1, 7).eval()?.shape(), [0, 7]);
    assert_eq!(fft::dst(&fft::fft(&z, 1).re(), 1, Kind::III).eval()?.shape(), [0, 4]);
    Ok(())
}
