//! Any valid schedule is right, on any shape and layout. `NDEXPR_TEST_DEVICES` and
//! `NDEXPR_TEST_SEEDS` mean what they do for the suite.

use std::env;

use fastrand::Rng;
use ndarray::{Array3, s};

use super::*;
use crate::schedule::Blocking;

fn gpus() -> Vec<Device> {
    let named = |names: String| names.split(',').map(|name| name.parse().unwrap()).collect();
    let mut devices: Vec<_> = env::var("NDEXPR_TEST_DEVICES").map_or_else(|_| Device::all(), named);
    devices.retain(|&device| device != Device::cpu());
    devices
}

fn random_choice(random: &mut Rng, device: Device, problem: &Problem) -> Choice {
    loop {
        let mut power = |least: u32, most: u32| 1 << random.u32(least..=most);
        let blocking = Blocking {
            rows: power(2, 7),
            columns: power(2, 8),
            depth: power(2, 6),
            thread_rows: power(2, 4),
            thread_columns: power(2, 4),
            warp_columns: power(0, 5),
            slices: power(0, 3),
        };
        let choice = Choice { blocking, parts: [1, 1, 2, 3, 40][random.usize(..5)] };
        if blocking.is_valid() && choice.fits(problem, device.limits()) {
            return choice;
        }
    }
}

/// Matrices of this shape inside larger ones, which may be transposed, and their elements.
fn random_factor<T: Numeric>(
    random: &mut Rng,
    device: Device,
    mut shape: [usize; 3],
) -> (Array<T>, Array3<i32>) {
    let (is_transposed, margin) = (random.bool(), [0, 0, 1, 4][random.usize(..4)]);
    shape.swap(1, if is_transposed { 2 } else { 1 });
    let whole = Array3::from_shape_simple_fn([shape[0], shape[1] + 1, shape[2] + margin], || {
        random.i32(-4..=4)
    });
    let stored = Array::from_ndarray(&Device::cpu(), &whole)
        .unwrap()
        .cast::<T>()
        .to_device(&device)
        .unwrap();
    let (block, mut host) =
        (stored.slice(s![.., 1.., margin..]), whole.slice_move(s![.., 1.., margin..]));
    host.swap_axes(1, if is_transposed { 2 } else { 1 });
    (turned(&block, is_transposed), host)
}

fn check<T: Numeric>(random: &mut Rng, device: Device) -> Result<()> {
    let grain = [1, 4][random.usize(..2)];
    let [rows, columns, depth] =
        [40, 70, 150].map(|most| random.usize(7..most).next_multiple_of(grain));
    let batch = random.usize(1..=2);
    let (left, host_left) = random_factor::<T>(random, device, [batch, rows, depth]);
    let (right, host_right) = random_factor::<T>(random, device, [batch, depth, columns]);
    let (bias, host_bias) = random_factor::<i32>(random, device, [1, 1, columns]);
    let sum = |(matrix, row, column): (usize, usize, usize)| {
        host_left.slice(s![matrix, row, ..]).dot(&host_right.slice(s![matrix, .., column]))
    };
    let sums =
        Array::from_ndarray(&Device::cpu(), &Array3::from_shape_fn([batch, rows, columns], sum))?;
    let expected = sums.cast::<T>().cast::<i32>().to_ndarray()? - host_bias;

    let result = left.dot(&right).cast::<i32>() - &bias;
    let value = result.untyped.value()?;
    let [problem] = Trial::problems(value)[..] else { panic!("{}", result.explain()?) };
    let choice = random_choice(random, device, &problem);
    println!("{problem:?}: {choice}");
    Trial::new(value, choice)?.evaluate(value)?;
    assert_eq!(result.to_ndarray()?, expected);
    Ok(())
}

#[test]
fn random_schedules_are_right() {
    let seeds = env::var("NDEXPR_TEST_SEEDS").unwrap_or("0..16".into());
    let (from, to) = seeds.split_once("..").expect("NDEXPR_TEST_SEEDS is from..to");
    for device in gpus() {
        for seed in from.parse().unwrap()..to.parse().unwrap() {
            println!("seed {seed} on {device:?}");
            let checks = [
                check::<f32>,
                check::<f64>,
                check::<f32>,
                check::<f16>,
                check::<f32>,
                check::<i8>,
                check::<i64>,
            ];
            checks[seed as usize % checks.len()](&mut Rng::with_seed(seed), device).unwrap();
        }
    }
}

#[test]
fn a_schedule_whose_result_is_wrong_is_rejected() {
    let problem: Problem = "16x16x8".parse().unwrap();
    for device in gpus() {
        let mut specimen = Specimen::<f32>::new(device, &problem).unwrap();
        let choices = &candidates(device, &problem)[..2];
        let trial = Trial::new(specimen.product().untyped.value().unwrap(), choices[0]).unwrap();
        specimen.check(&trial).unwrap();
        specimen.expected.assign_slice(s![0, 15, 15], 1000.0).unwrap();
        let wrong = specimen.check(&trial).unwrap_err();
        assert_eq!(wrong.to_string(), "1 of its results are wrong");

        let compile = |choice| Trial::new(specimen.product().untyped.value()?, choice);
        let is_first = std::cell::Cell::new(true);
        let check = |_: &Trial| if is_first.replace(false) { Err(wrong.clone()) } else { Ok(()) };
        let batch = |_: &Trial, _| Ok(Duration::from_secs(1));
        let report = race(choices, &problem, None, &compile, &check, &batch).unwrap().unwrap();
        assert_eq!(report.tuned.timings, [(choices[1], 1e6), (choices[0], f64::INFINITY)]);
    }
}
