//! Windows, padding by an array's own elements, and filters, against plain loops on the host.

use fastrand::Rng;
use ndexpr::ndarray::{ArrayD, Dimension, IxDyn, indices};
use ndexpr::num_complex::Complex32;
use ndexpr::prelude::*;
use ndexpr::{ErrorKind, Target};

use crate::support::{MIB, alone, assert_fails, counting, on_every_device, seeds, stored};

type Widths = &'static [(usize, usize)];
type OfWindow<'a> = &'a dyn Fn(&[f32]) -> f32;

const EDGES: [Edge; 4] = [Edge::Reflect, Edge::Symmetric, Edge::Wrap, Edge::Nearest];

/// Small whole numbers, so that sums are exact in any order, and extremes have ties.
fn whole_numbers(shape: &[usize], random: &mut Rng) -> ArrayD<f32> {
    ArrayD::from_shape_simple_fn(shape, || random.i8(-9..10).into())
}

fn upload(dev: &Device, host: &ArrayD<f32>) -> Array<f32> {
    Array::from_vec(dev, host.shape(), host.iter().copied().collect()).unwrap()
}

/// Walks to the element at `index`, which may lie far outside an axis of this `length`.
fn source_of(edge: Edge, mut index: isize, length: isize) -> usize {
    while !(0..length).contains(&index) {
        index = match (edge, index < 0) {
            _ if length == 1 => 0,
            (Edge::Nearest, _) => index.clamp(0, length - 1),
            (Edge::Wrap, _) => index.rem_euclid(length),
            (Edge::Reflect, true) => -index,
            (Edge::Reflect, false) => 2 * length - 2 - index,
            (Edge::Symmetric, true) => -1 - index,
            (Edge::Symmetric, false) => 2 * length - 1 - index,
        };
    }
    index as usize
}

fn padded(host: &ArrayD<f32>, widths: &[(usize, usize)], edge: Edge) -> ArrayD<f32> {
    let shape = Vec::from_iter(
        host.shape().iter().zip(widths).map(|(own, (before, after))| own + before + after),
    );
    ArrayD::from_shape_fn(shape, |mut at| {
        for (axis, (before, _)) in widths.iter().enumerate() {
            at[axis] =
                source_of(edge, at[axis] as isize - *before as isize, host.shape()[axis] as isize);
        }
        host[at]
    })
}

/// The elements of each window, in row-major order.
fn windows_of(host: &ArrayD<f32>, lengths: &[usize]) -> Vec<Vec<f32>> {
    let lengths = [&vec![1; host.ndim() - lengths.len()], lengths].concat();
    host.windows(lengths).into_iter().map(|own| own.iter().copied().collect()).collect()
}

#[test]
fn small_cases_have_scipys_values() {
    on_every_device(|dev| {
        let (x, weights) =
            (stored(dev, &[1.0, 2.0, 3.0, f32::NAN, 5.0, 6.0, 7.0]), stored(dev, &[1.0, 10.0]));
        let full = x.convolve(weights, Mode::Full).to_vec()?;
        assert_eq!(format!("{full:?}"), "[1.0, 12.0, 23.0, NaN, NaN, 56.0, 67.0, 70.0]");
        let (x, weights) = (stored(dev, &[1, 2, 3, 4, 5]), stored(dev, &[1, 10, 100, 1000]));
        assert_eq!(x.convolve(&weights, Mode::Same).to_vec()?, [12, 123, 1234, 2345, 3450]);
        assert_eq!(x.correlate(&weights, Mode::Same).to_vec()?, [2100, 3210, 4321, 5432, 543]);
        assert_eq!(weights.convolve(&x, Mode::Valid).to_vec()?, [1234, 2345]);
        assert_eq!(weights.convolve(&x, Mode::Same).to_vec()?, [123, 1234, 2345, 3450]);

        let z = stored(dev, &[Complex32::new(1.0, 2.0), Complex32::new(0.0, 1.0)]);
        assert_eq!(z.correlate(&z, Mode::Valid).to_vec()?, [Complex32::new(6.0, 0.0)]);
        assert_eq!(z.convolve(&z, Mode::Valid).to_vec()?, [Complex32::new(-4.0, 2.0)]);
        assert_eq!(counting(dev, &[2, 3]).windows([2, 2]).to_vec()?, [0, 1, 3, 4, 1, 2, 4, 5]);
        assert_eq!(counting(dev, &[0, 5]).convolve(&weights, Mode::Full).shape(), [0, 8]);
        Ok(())
    });
}

#[test]
fn mistakes_name_the_shapes() {
    let (x, kind) = (counting(&Device::cpu(), &[3, 4]), ErrorKind::Shape);
    assert_fails(x.windows([5]).eval(), kind, "windows: shape [3, 4] has no windows of [5]");
    assert_fails(x.windows([1, 0]).eval(), kind, "windows: shape [3, 4] has no windows of [1, 0]");
    assert_fails(
        x.windows([1; 3]).eval(),
        kind,
        "windows: shape [3, 4] has no windows of [1, 1, 1]",
    );
    let message = "pad_with: axis 0 of shape [0, 4] has nothing to pad with";
    assert_fails(x.slice(s![..0, ..]).pad_with([(1, 0); 2], Edge::Wrap).eval(), kind, message);
    let message = "pad_with: [(1, 1)] is not one pair for each axis of shape [3, 4]";
    assert_fails(x.pad_with([(1, 1)], Edge::Wrap).eval(), kind, message);
    let message = "convolve: shape [3, 4] and weights of shape [4, 3] have no valid results, since neither lies within the other";
    assert_fails(x.convolve(x.t(), Mode::Valid).eval(), kind, message);
    let message = "correlate: shape [4] and weights of shape [3, 4] do not fit, since the weights have more axes";
    assert_fails(x.row(0).correlate(&x, Mode::Full).eval(), kind, message);
    let message =
        "convolve: shape [3, 4] and weights of shape [0] must not be empty along the weights' axes";
    assert_fails(x.convolve(x.slice(s![0, ..0]), Mode::Same).eval(), kind, message);
    let vast = x.pad_with([(usize::MAX, 0), (0, 0)], Edge::Reflect);
    assert_eq!(vast.eval().unwrap_err().kind(), kind);
}

#[test]
fn every_edge_continues_an_array_however_far() {
    on_every_device(|dev| {
        let cases: [(&[usize], Widths); 4] = [
            (&[4], &[(13, 9)]),
            (&[1, 2], &[(2, 3), (5, 4)]),
            (&[5, 37], &[(0, 2), (3, 0)]),
            (&[2, 3, 4], &[(0, 0), (2, 2), (3, 4)]),
        ];
        for ((shape, widths), edge) in
            cases.into_iter().flat_map(|case| EDGES.map(|edge| (case, edge)))
        {
            let host = whole_numbers(shape, &mut Rng::with_seed(1));
            let (actual, expected) =
                (upload(dev, &host).pad_with(widths, edge), padded(&host, widths, edge));
            assert_eq!(actual.shape(), expected.shape());
            assert!(actual.to_vec()?.iter().eq(&expected), "{edge:?} around {shape:?}");
        }
        Ok(())
    });
}

/// The shape of an array and of its windows: with rows or without, and smaller than a block of taps or larger.
fn random_shapes(random: &mut Rng) -> (Vec<usize>, Vec<usize>) {
    let (counts, longest): (&[usize], &[usize]) = match random.u8(..6) {
        0 => (&[3000], &[140]),
        1 => (&[3, 70], &[3, 9]),
        2 => (&[90, 150], &[7]),
        3 => (&[3, 30, 70], &[3, 3, 4]),
        4 => (&[40, 100], &[20, 20]),
        _ => (&[80, 140], &[9, 9]),
    };
    let lengths = Vec::from_iter(longest.iter().map(|&own| random.usize(1..=own)));
    let mut shape = Vec::from_iter(counts.iter().map(|&own| random.usize(own / 3..=own)));
    shape.iter_mut().rev().zip(lengths.iter().rev()).for_each(|(own, length)| *own += length - 1);
    (shape, lengths)
}

#[test]
fn random_reductions_of_windows_are_those_of_loops() {
    on_every_device(|dev| {
        for seed in seeds(dev, 42).take(400) {
            let random = &mut Rng::with_seed(seed).fork();
            let (shape, lengths) = random_shapes(random);
            let mut host = whole_numbers(&shape, random);
            let mut x = upload(dev, &host);
            if let Some(&edge) = EDGES.get(random.usize(..8)) {
                let widths =
                    Vec::from_iter(shape.iter().map(|_| (random.usize(..3), random.usize(..3))));
                (x, host) =
                    ((x * 2.0).pad_with(&widths, edge), padded(&(host * 2.0), &widths, edge));
            }
            let weights = whole_numbers(&lengths, random);
            let (windows, axes) =
                (x.windows(&lengths), &Vec::from_iter(-(lengths.len() as i32)..0)[..]);
            let (taps, first) = (weights.len() as f32, |own: &[f32]| own[0]);
            let greatest = |own: &[f32]| own.iter().copied().fold(f32::MIN, f32::max);
            let sum = |own: &mut dyn Iterator<Item = f32>| own.map(f64::from).sum::<f64>() as f32;
            let corner = axes.iter().fold(windows.clone(), |own, &axis| own.slice_axis(axis, ..1));
            let (actual, right, tolerance): (_, OfWindow<'_>, _) = match seed % 7 {
                0 => (
                    (&windows * upload(dev, &weights)).sum_axis(axes) * 2.0,
                    &|own| 2.0 * sum(&mut own.iter().zip(&weights).map(|(a, b)| a * b)),
                    0.0,
                ),
                1 => (
                    windows.max_axis(axes) - windows.min_axis(axes),
                    &|own| greatest(own) - own.iter().copied().fold(f32::MAX, f32::min),
                    0.0,
                ),
                2 => (
                    windows.argmax_axis(axes).cast(),
                    &|own| own.iter().position(|&x| x == greatest(own)).unwrap() as f32,
                    0.0,
                ),
                3 => (
                    (&windows - corner).abs().sum_axis(axes),
                    &|own| sum(&mut own.iter().map(|x| (x - first(own)).abs())),
                    0.0,
                ),
                4 => (
                    (&windows - windows.max_axis(Keep(axes))).sum_axis(axes),
                    &|own| sum(&mut own.iter().copied()) - taps * greatest(own),
                    0.0,
                ),
                5 => (windows.mean_axis(axes), &|own| sum(&mut own.iter().copied()) / taps, 0.0),
                _ => (
                    (&windows + 1000.0).var_axis(axes, 0),
                    &|own| {
                        let mean =
                            own.iter().copied().map(f64::from).sum::<f64>() / f64::from(taps);
                        own.iter()
                            .map(|&x| (f64::from(x) - mean).powi(2) / f64::from(taps))
                            .sum::<f64>() as f32
                    },
                    1e-5,
                ),
            };
            let (actual, expected) = (actual.to_vec()?, windows_of(&host, &lengths));
            assert_eq!(actual.len(), expected.len());
            let is_right = |(&actual, window): (&f32, &Vec<f32>)| {
                (actual - right(window)).abs() <= tolerance * actual
            };
            let is_exact = |(&actual, window): (&f32, &Vec<f32>)| actual == right(window);
            let wrong =
                actual.iter().zip(&expected).position(|own| !is_exact(own) && !is_right(own));
            assert_eq!(wrong, None, "seed {seed}: windows of {lengths:?} in {:?}", host.shape());
        }
        Ok(())
    });
}

/// The results in this `mode`, from a sum for each pair of an element and a weight.
fn convolved(x: &ArrayD<f32>, weights: &ArrayD<f32>, mode: Mode) -> Vec<f32> {
    let lengths = [&vec![1; x.ndim() - weights.ndim()], weights.shape()].concat();
    let mut full = ArrayD::<f32>::zeros(Vec::from_iter(
        x.shape().iter().zip(&lengths).map(|(n, k)| n + k - 1),
    ));
    for (at, &element) in x.indexed_iter() {
        indices(IxDyn(&lengths))
            .into_iter()
            .zip(weights)
            .for_each(|(tap, weight)| full[at.clone() + tap] += element * weight);
    }
    let is_kept = |at: &IxDyn| {
        at.slice().iter().zip(x.shape()).zip(&lengths).all(|((at, &n), &k)| match mode {
            Mode::Full => true,
            Mode::Same => ((k - 1) / 2..(k - 1) / 2 + n).contains(at),
            Mode::Valid => (n.min(k) - 1..n.max(k)).contains(at),
        })
    };
    full.indexed_iter().filter(|(at, _)| is_kept(at)).map(|(_, &own)| own).collect()
}

#[test]
fn filters_of_every_mode_and_rank_are_sums_of_products() {
    on_every_device(|dev| {
        let shapes: [[&[usize]; 2]; 8] = [
            [&[3001], &[4]],
            [&[5], &[200]],
            [&[45, 70], &[3, 3]],
            [&[2, 40, 67], &[9, 8]],
            [&[33, 50], &[5, 1]],
            [&[2, 3, 4], &[4, 30]],
            [&[6, 12, 31], &[3, 2, 3]],
            [&[30, 40], &[]],
        ];
        for ([shape, lengths], mode) in shapes
            .into_iter()
            .flat_map(|own| [Mode::Full, Mode::Same, Mode::Valid].map(|mode| (own, mode)))
        {
            let random = &mut Rng::with_seed(2);
            let (x, weights) = (whole_numbers(shape, random), whole_numbers(lengths, random));
            let actual = upload(dev, &x).convolve(upload(dev, &weights), mode).to_vec()?;
            assert!(
                actual == convolved(&x, &weights, mode),
                "{mode:?}: {shape:?} with {lengths:?}"
            );
        }
        Ok(())
    });
}

#[test]
fn large_windows_are_staged_a_block_at_a_time() {
    on_every_device(|dev| {
        let shapes: [[&[usize]; 2]; 4] = [
            [&[70_000], &[150]],
            [&[600, 700], &[17, 19]],
            [&[700, 300], &[131, 1]],
            [&[3, 300, 310], &[2, 13, 17]],
        ];
        for [shape, lengths] in shapes {
            let x =
                upload(dev, &whole_numbers(shape, &mut Rng::with_seed(3))).cast::<i32>().eval()?;
            let axes = &Vec::from_iter(-(lengths.len() as i32)..0)[..];
            let widths = Vec::from_iter(shape.iter().map(|_| (1, 0)));
            // A window's sum is a difference of running sums along each axis in turn.
            let mut expected = x.cast::<i64>().pad(&widths, 0);
            for (&axis, &length) in axes.iter().zip(lengths) {
                let sums = expected.cumsum(axis).pad(
                    Vec::from_iter(
                        (-(shape.len() as i32)..0).map(|own| (usize::from(own == axis), 0)),
                    ),
                    0,
                );
                expected =
                    sums.slice_axis(axis, length..) - sums.slice_axis(axis, ..-(length as isize));
            }
            let actual = x.pad(&widths, 0).windows(lengths).sum_axis(axes);
            assert!(actual.source(Target::OpenCl)?.contains("#define WHOLE 0"), "{lengths:?}");
            assert!(actual.to_vec()? == expected.to_vec()?, "{lengths:?}");
        }
        Ok(())
    });
}

#[test]
fn a_filter_copies_no_window_and_on_a_gpu_is_one_kernel() {
    alone(|| {
        on_every_device(|dev| {
            let x = Array::<f32>::uniform(dev, [512, 512], 1).eval()?;
            for side in [3, 9] {
                let weights = Array::<f32>::uniform(dev, [side, side], 2).eval()?;
                let filters = [
                    x.correlate(&weights, Mode::Valid),
                    x.exp().convolve(&weights, Mode::Same) + &x,
                    x.pad_with([(side / 2, side / 2); 2], Edge::Wrap)
                        .windows([side; 2])
                        .max_axis([2, 3]),
                ];
                for (number, filter) in filters.into_iter().enumerate() {
                    dev.reset_peak();
                    let before = dev.memory().peak;
                    let (outcome, stats) = dev.measure(|| filter.eval());
                    let most = if *dev == Device::cpu() && number > 0 { 2 } else { 1 };
                    assert!(
                        outcome.is_ok() && stats.launches <= most,
                        "{side}, {number}: {stats:?}"
                    );
                    let peak = dev.memory().peak - before;
                    assert!(peak <= most as usize * 9 * MIB / 8, "{side}, {number}: {peak} bytes");
                }
            }
            Ok(())
        })
    });
}
