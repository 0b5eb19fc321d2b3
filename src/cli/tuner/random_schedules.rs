//! Tests that any valid schedule gives the right result, on any shape and layout.
//! `NDEXPR_TEST_DEVICES` and `NDEXPR_TEST_SEEDS` apply as in the main test suite.

use std::ops::Range;

use fastrand::Rng;
use ndarray::{Array3, s};

use super::test_problem::transposed_if;
use super::*;
use crate::Array;
use crate::Precision;
use crate::schedule::{Operands, PortableTileConfig, TensorTileConfig, TileConfig};
use crate::tests::environment::{devices, seeds};

fn gpus() -> impl Iterator<Item = Device> {
    devices().into_iter().filter(|&device| device != Device::cpu())
}

fn portable_config(random: &mut Rng) -> TileConfig {
    let mut power = |least: u32, most: u32| 1 << random.u32(least..=most);
    TileConfig::Portable(PortableTileConfig {
        rows: power(2, 7),
        columns: power(2, 8),
        depth: power(2, 6),
        thread_rows: power(2, 4),
        thread_columns: power(2, 4),
        warp_columns: power(0, 5),
        sliced_k: power(0, 3),
    })
}

fn tensor_config(random: &mut Rng, operands: Operands) -> TileConfig {
    let (is_mma, columns, stages) = (random.bool(), 16 * random.usize(1..=16), random.usize(2..=6));
    let mut power = |least: u32, most: u32| 1 << random.u32(least..=most);
    let config = if is_mma {
        let tile = [power(4, 8), power(4, 8), power(4, 7)];
        TensorTileConfig::mma(operands, tile, [power(4, 6), power(4, 6)], power(0, 2), stages)
    } else {
        TensorTileConfig::wgmma(operands, [power(6, 7), columns, power(4, 7)], power(0, 1), stages)
    };
    TileConfig::Tensor(TensorTileConfig { gathers: random.bool(), ..config })
}

/// The ranges from which random matrix products are drawn.
struct Kind<'a> {
    precision: Precision,
    /// The least and the most rows, columns and terms.
    sizes: [Range<usize>; 3],
    /// The greatest magnitude of an element of each operand.
    bounds: [i32; 2],
    config: &'a dyn Fn(&mut Rng) -> TileConfig,
}

impl Kind<'_> {
    fn choice(&self, random: &mut Rng, device: Device, problem: &Problem) -> Choice {
        loop {
            let (config, split_k) = ((self.config)(random), [1, 1, 2, 3, 7, 40][random.usize(..6)]);
            let choice = Choice { config, split_k };
            if config.is_valid() && choice.fits(problem, device.limits()) {
                return choice;
            }
        }
    }
}

/// A batch of random matrices, as a possibly transposed view into larger ones, and a host copy.
fn random_operand<T: Numeric>(
    random: &mut Rng,
    device: Device,
    mut shape: [usize; 3],
    bound: i32,
) -> (Array<T>, Array3<i32>) {
    let (is_transposed, margin) = (random.bool(), [0, 0, 1, 4, 8][random.usize(..5)]);
    shape.swap(1, if is_transposed { 2 } else { 1 });
    let whole = Array3::from_shape_simple_fn([shape[0], shape[1] + 1, shape[2] + margin], || {
        random.i32(-bound..=bound)
    });
    let stored = Array::from_ndarray(&Device::cpu(), &whole)
        .unwrap()
        .cast::<T>()
        .to_device(&device)
        .unwrap();
    let (block, mut host) =
        (stored.slice(s![.., 1.., margin..]), whole.slice_move(s![.., 1.., margin..]));
    host.swap_axes(1, if is_transposed { 2 } else { 1 });
    (transposed_if(&block, is_transposed), host)
}

fn check<T: Numeric>(random: &mut Rng, device: Device, kind: &Kind<'_>) -> Result<()> {
    let grain = [1, 4, 8, 8][random.usize(..4)];
    let [rows, columns, depth] =
        kind.sizes.clone().map(|sizes| random.usize(sizes).next_multiple_of(grain));
    let batch = random.usize(1..=2);
    let left_batch = random.usize(1..=batch);
    let (left, host_left) =
        random_operand::<T>(random, device, [left_batch, rows, depth], kind.bounds[0]);
    let (right, host_right) =
        random_operand::<T>(random, device, [batch, depth, columns], kind.bounds[1]);
    let (bias, host_bias) = random_operand::<i32>(random, device, [1, 1, columns], 4);
    let mut sums = Array3::zeros([batch, rows, columns]);
    for (matrix, mut sums) in sums.outer_iter_mut().enumerate() {
        let [left, right] = [(&host_left, matrix % left_batch), (&host_right, matrix)]
            .map(|(operand, matrix)| operand.slice(s![matrix, .., ..]).mapv(f64::from));
        sums.assign(&left.dot(&right).mapv(|sum| sum as i32));
    }
    let sums = Array::from_ndarray(&Device::cpu(), &sums)?;
    let expected = sums.cast::<T>().cast::<i32>().to_ndarray()? - host_bias;

    let result = left.dot_with(&right, kind.precision).cast::<i32>() - &bias;
    let value = result.untyped.value()?;
    let [problem] = Candidate::problems(value)[..] else { panic!("{}", result.explain()?) };
    let choice = kind.choice(random, device, &problem);
    println!("{problem:?}: {choice}");
    Candidate::new(value, choice)?.evaluate(value, 1)?;
    assert_eq!(result.to_ndarray()?, expected);
    Ok(())
}

#[test]
fn random_schedules_are_right() {
    let sizes = [7..40, 7..70, 7..150];
    let kind = Kind { precision: Precision::Full, sizes, bounds: [4; 2], config: &portable_config };
    for device in gpus() {
        for seed in seeds(16) {
            println!("seed {seed} on {device:?}");
            let checks = [
                check::<f32>,
                check::<f64>,
                check::<f32>,
                check::<f16>,
                check::<f32>,
                check::<i8>,
                check::<i64>,
                check_complex::<Complex32>,
                check_complex::<Complex64>,
            ];
            checks[seed as usize % checks.len()](&mut Rng::with_seed(seed), device, &kind).unwrap();
        }
    }
}

/// Checks a complex product of whole arrays, not views, against a reduction.
fn check_complex<T: Numeric>(random: &mut Rng, device: Device, kind: &Kind<'_>) -> Result<()> {
    let [rows, columns, depth] = kind.sizes.clone().map(|sizes| random.usize(sizes));
    let sizes = [random.usize(1..=2), rows, columns, depth];
    let problem = Problem::whole(T::DTYPE, sizes, [random.bool(), random.bool()]);
    let (test_problem, choice) =
        (TestProblem::<T>::new(device, &problem)?, kind.choice(random, device, &problem));
    println!("{problem}: {choice}");
    test_problem.check(&Candidate::new(test_problem.matmul().untyped.value()?, choice)?)
}

/// Even seeds go through the catalogue's tile configurations, and odd seeds draw random ones.
fn check_tensor_cores(seed: u64, may_be_large: bool) -> Result<()> {
    let (device, catalogue) = (Device::cuda(0)?, TensorTileConfig::catalogue());
    let known @ TensorTileConfig { operands, .. } = catalogue[seed as usize / 2 % catalogue.len()];
    let config = &|random: &mut Rng| match seed % 2 {
        0 => TileConfig::Tensor(known),
        _ => tensor_config(random, operands),
    };
    println!("seed {seed} on {device:?}");
    let random = &mut Rng::with_seed(seed);
    let sizes = if may_be_large {
        // Some have several row blocks of tiles, and more jobs than the device has groups.
        let rows = [20, 100, 300, 2500][random.usize(..4)];
        [7..rows, 7..[20, 600, 600][random.usize(..3)], 260..400]
    } else {
        let shortest = if operands == Operands::Split { 128 } else { 7 };
        let shortest = shortest.max(if known.gathers { known.depth + 1 } else { 0 });
        let [rows, columns, more] = [(); 3].map(|()| [40, 160][random.usize(..2)]);
        [7..rows, 7..columns, shortest..shortest + 2 * more]
    };
    let kind = |precision, bounds| Kind { precision, sizes: sizes.clone(), bounds, config };
    // At this size, `Precision::Split` chains its steps.
    let long = |bounds: [i32; 2]| Kind {
        sizes: [1030..1100, 1030..1100, 1030..1100],
        ..kind(Precision::Split, bounds.map(|bound| (bound * 2 / 3).max(1)))
    };
    // Between them, these bounds exercise each product of the pieces that `Precision::Split` cuts an
    // `f32` into, and the sums are still exact.
    let wide = [[1 << 18, 1], [1, 1 << 18], [1 << 9; 2]][random.usize(..3)];
    match operands {
        Operands::Half if random.bool() => {
            check::<f16>(random, device, &kind(Precision::Full, [4; 2]))
        }
        Operands::Half => check::<bf16>(random, device, &kind(Precision::Full, [4; 2])),
        Operands::Tf32 => check::<f32>(random, device, &kind(Precision::Tf32, [100; 2])),
        Operands::Split if may_be_large && random.u8(..4) == 0 => {
            check::<f32>(random, device, &long(wide))
        }
        Operands::Split => check::<f32>(random, device, &kind(Precision::Split, wide)),
        Operands::F64 => check::<f64>(random, device, &kind(Precision::Full, wide)),
        Operands::C64 => check_complex::<Complex64>(random, device, &kind(Precision::Full, [4; 2])),
    }
}

#[test]
#[ignore = "needs a Hopper card, which can run them all"]
fn schedules_for_the_tensor_cores_are_right() {
    seeds(16).into_par_iter().try_for_each(|seed| check_tensor_cores(seed, true)).unwrap();
}

/// These products are small enough to run under a race checker.
#[test]
#[ignore = "needs a Hopper card, which can run them all"]
fn schedules_for_the_tensor_cores_are_right_on_small_products() {
    seeds(16).into_par_iter().try_for_each(|seed| check_tensor_cores(seed, false)).unwrap();
}

#[test]
fn a_schedule_whose_result_is_wrong_is_rejected() {
    let problem: Problem = "16x16x8".parse().unwrap();
    for device in gpus() {
        let mut test_problem = TestProblem::<f32>::new(device, &problem).unwrap();
        let choices = &choices(device, &problem)[..2];
        let candidate =
            Candidate::new(test_problem.matmul().untyped.value().unwrap(), choices[0]).unwrap();
        test_problem.check(&candidate).unwrap();
        test_problem.expected.assign_slice(s![0, 15, 15], 1000.0).unwrap();
        let wrong = test_problem.check(&candidate).unwrap_err();
        assert_eq!(wrong.to_string(), "1 of its results are wrong");

        let compile = |choice| Candidate::new(test_problem.matmul().untyped.value()?, choice);
        let is_first = std::cell::Cell::new(true);
        let check =
            |_: &Candidate| if is_first.replace(false) { Err(wrong.clone()) } else { Ok(()) };
        let batch = |_: &Candidate, _| Ok(Duration::from_secs(1));
        let report = race(choices, &problem, None, &compile, &check, &batch).unwrap().unwrap();
        assert_eq!(report.tuned.timings, [(choices[1], 1e6), (choices[0], f64::INFINITY)]);
    }
}
