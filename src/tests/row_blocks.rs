//! Chains that run a block of rows at a time, on devices that do so for even the smallest tables.

use fastrand::Rng;

use super::environment::{devices, gpus, seeds};
use crate::device::Device;
use crate::device::flaky::{Failure, Flaky, Request};
use crate::ir::Limits;
use crate::prelude::*;
use crate::{ErrorKind, Recorded, Result};

const SIDES: [usize; 2] = [1201, 1100];
/// Of the products of all the [`points`] in one set with all those in the other.
const TABLE_BYTES: usize = SIDES[0] * SIDES[1] * size_of::<i32>();

/// Integers wrap, so every order of a sum gives the same result.
type Integers = Array<i32>;
type Chain = fn(&Integers, &Integers) -> Integers;

/// A matmul that reduced its own results would leave no table.
fn eager_limits(real: Device) -> Limits {
    Limits {
        drain_microseconds: 1e-5,
        has_prologues: false,
        reduces_matmuls: false,
        ..*real.limits()
    }
}

fn eager(real: Device) -> Device {
    Flaky::over(real).open_within(eager_limits(real))
}

/// A device that stores every table whole.
fn unfused() -> Device {
    Flaky::over(Device::cpu()).open_within(Limits { fuses: false, ..*Device::cpu().limits() })
}

fn noise(dev: &Device, shape: &[usize], random: &mut Rng) -> Integers {
    let elements = (0..shape.iter().product()).map(|_| random.i32(-9..10));
    Array::from_vec(dev, shape, elements.collect()).unwrap()
}

fn has_blocks(array: &Integers) -> Result<bool> {
    Ok(array.explain()?.contains("again for each block"))
}

fn points(dev: &Device) -> [Integers; 2] {
    let mut random = Rng::with_seed(1);
    SIDES.map(|count| noise(dev, &[count, 3], &mut random))
}

const NEAREST: Chain = |x, y| x.dot(y.t()).argmax_axis(1).cast();

const ATTENTION: Chain = |x, y| {
    let scores = x.dot(y.t());
    (&scores - scores.max_axis(Keep(1))).dot(y)
};

#[test]
fn each_way_to_consume_a_table_by_rows_runs_in_blocks() -> Result<()> {
    let chains: [Chain; 9] = [
        NEAREST,
        ATTENTION,
        |x, y| x.dot(y.t()).min_axis(0),
        |x, y| y.t().dot(y.dot(x.t()).abs()),
        |x, y| x.dot(y.t()).cumsum(1).max_axis(1).cast(),
        |x, y| x.dot(y.t()).top_k(1, 3).1.cast(),
        |x, y| x.dot(y.t()).sort(1).slice(s![.., ..;500]),
        |x, y| x.dot(y.t()).pad([(0, 0), (2, 1)], 5).slice(s![.., ..1100]).dot(y),
        |x, y| (x.column(0).outer(y.column(1)) % 7).dot(y),
    ];
    for real in devices() {
        let [x, y] = points(&unfused());
        for (number, chain) in chains.into_iter().enumerate() {
            let dev = eager(real);
            let [own_x, own_y] = points(&dev);
            let (result, expected) = (chain(&own_x, &own_y), chain(&x, &y));
            assert!(has_blocks(&result)?, "chain {number} on {real}: {}", result.explain()?);
            assert!(result.to_vec()? == expected.to_vec()?, "chain {number} on {real}");
            assert!(
                dev.memory().peak < TABLE_BYTES / 2,
                "chain {number} on {real}: {:?}",
                dev.memory()
            );
        }
    }
    Ok(())
}

#[test]
fn blocks_are_right_for_the_types_that_tensor_cores_take() -> Result<()> {
    fn attention<T: Real>(dev: &Device) -> Integers {
        let random = &mut Rng::with_seed(2);
        let [q, k, v] = [1500, 1200, 1200]
            .map(|length| noise(dev, &[2, length, 64], random).cast::<T>().eval().unwrap());
        let scores = q.dot_wide(k.swap_axes(1, 2)).cast::<i32>();
        ((&scores - scores.max_axis(Keep(2))) % 8).cast::<T>().dot_wide(v).cast()
    }
    let expected = attention::<f32>(&unfused()).to_vec()?;
    for real in devices() {
        let types = [attention::<half::bf16>, attention::<f64>];
        for attention in &types[..1 + usize::from(real.limits().has_f64)] {
            let result = attention(&eager(real));
            assert!(has_blocks(&result)? && result.to_vec()? == expected, "on {real}");
        }
    }
    Ok(())
}

#[test]
fn a_table_whose_rows_need_each_other_stays_whole() -> Result<()> {
    let chains: [Chain; 3] = [
        |x, y| x.dot(y.t()).abs().t().dot(x.dot(y.t()).abs()).row(0),
        |x, y| {
            let table = x.dot(y.t());
            (&table - table.max_axis(0)).min_axis(1)
        },
        |x, y| {
            let table = x.dot(y.t());
            (table.roll(0, 1) * table.roll(1, 1)).dot(y)
        },
    ];
    for real in devices() {
        let ([own_x, own_y], [x, y]) = (points(&eager(real)), points(&unfused()));
        for chain in chains {
            assert!(chain(&own_x, &own_y).to_vec()? == chain(&x, &y).to_vec()?, "on {real}");
        }
    }
    Ok(())
}

#[test]
fn a_table_that_is_held_stays_pending_and_can_be_read_later() -> Result<()> {
    for real in devices() {
        // A held product is stored if that takes less time than a launch.
        let limits = Limits { launch_microseconds: 0.1, ..eager_limits(real) };
        let dev = Flaky::over(real).open_within(limits);
        let operands = [&dev, &unfused()].map(points);
        let [table, expected] = operands.each_ref().map(|[x, y]| x.dot(y.t()));
        let (values, indices) = table.top_k(1, 3);
        assert!(indices.to_vec()? == expected.top_k(1, 3).1.to_vec()?);
        assert!(dev.memory().peak < TABLE_BYTES / 2, "on {real}: {:?}", dev.memory());
        assert!(values.to_vec()? == expected.top_k(1, 3).0.to_vec()?);
        assert!(table.to_vec()? == expected.to_vec()?);
    }
    Ok(())
}

#[test]
fn blocks_are_recorded_and_written_in_place() -> Result<()> {
    let run = |dev: &Device| {
        let [x, y] = points(dev);
        let step = Recorded::new(move |mut x: Integers| {
            x.assign_slice(s![.., ..2], ATTENTION(&x, &y).slice(s![.., 1..]) % 10)?;
            Ok(x)
        });
        step.repeat(x, 3)?.to_vec()
    };
    for real in devices() {
        let dev = eager(real);
        assert!(run(&dev)? == run(&unfused())?, "on {real}");
        assert!(dev.memory().peak < TABLE_BYTES / 2, "on {real}: {:?}", dev.memory());
    }
    Ok(())
}

#[test]
fn a_failure_between_blocks_loses_nothing() -> Result<()> {
    for real in gpus() {
        let (flaky, [x, y]) = (Flaky::over(real), points(&unfused()));
        let (dev, expected) = (flaky.open_within(eager_limits(real)), ATTENTION(&x, &y).to_vec()?);
        for after in [0, 4, 11] {
            let result = {
                let [x, y] = points(&dev);
                ATTENTION(&x, &y)
            };
            let failure = Failure {
                request: Request::Launch,
                kind: ErrorKind::DeviceFault,
                after,
                lasts: true,
            };
            assert!(flaky.during(failure, || result.eval()).is_some_and(|own| own.is_err()));
            assert!(result.to_vec()? == expected, "after {after} launches on {real}");
        }
    }
    Ok(())
}

/// A product of thin matrices, some work on it, and a far smaller result. Most work keeps to one axis.
fn random_chain(dev: &Device, seed: u64) -> Integers {
    let random = &mut Rng::with_seed(seed);
    let batch = Vec::from_iter((0..random.usize(..3)).map(|_| random.usize(1..4)));
    let shaped = |sides: [usize; 2], random: &mut Rng| match random.bool() {
        true => [&batch[..], &sides].concat(),
        false => sides.to_vec(),
    };
    let [rows, columns, depth] = [40..300, 40..300, 2..5].map(|own| random.usize(own));
    let (left, right) = (shaped([rows, depth], random), shaped([depth, columns], random));
    let mut table = noise(dev, &left, random).dot(noise(dev, &right, random));
    let usual = random.isize(-2..0);
    let axis = |random: &mut Rng| if random.u8(..8) == 0 { -3 - usual } else { usual };
    for _ in 0..random.usize(..4) {
        let (axis, shape) = (axis(random), table.shape().to_vec());
        let length = shape[shape.len() - axis.unsigned_abs()];
        table = match random.u8(..12) {
            0 => &table - table.max_axis(Keep(axis)),
            1 => table.cumsum(axis).cast(),
            2 => table.sort(axis),
            3 => table.slice_axis(axis, random.usize(..9)..length - random.usize(..9)),
            4 => table.take_along_axis(axis, table.argsort(axis)),
            5 => table.roll(axis, 3) * &table,
            6 => {
                let mut widths = vec![(0, 0); shape.len()];
                widths[shape.len() - axis.unsigned_abs()] = (random.usize(..5), random.usize(..5));
                table.pad(widths, 7)
            }
            7 => Array::concatenate(
                axis,
                &[table.slice_axis(axis, 9..), table.slice_axis(axis, ..5) * 2],
            ),
            8 => {
                let more = [
                    shaped([shape[shape.len() - 2], 2], random),
                    shaped([2, shape[shape.len() - 1]], random),
                ];
                table * noise(dev, &more[0], random).dot(noise(dev, &more[1], random))
            }
            9 => table + Array::arange(dev, shape.iter().product()).reshape(shape),
            _ => {
                let own =
                    Vec::from_iter(shape.iter().map(|&own| if random.bool() { own } else { 1 }));
                table.maximum(noise(dev, &own, random)) * 3
            }
        };
    }
    let (axis, &[.., rows, columns]) = (axis(random), table.shape()) else {
        unreachable!("it is a matrix")
    };
    match random.u8(..6) {
        0 => table.argmin_axis(axis).cast(),
        1 => table.top_k(axis, 3).1.cast(),
        2 => table.sum_axis([-2, -1]).cast(),
        3 => table.min_axis(axis) + table.max_axis(axis),
        _ if axis == -1 => table.dot(noise(dev, &shaped([columns, 3], random), random)),
        _ => noise(dev, &shaped([3, rows], random), random).dot(table),
    }
}

#[test]
fn random_chains_give_the_same_results_in_blocks() -> Result<()> {
    for real in devices() {
        let fusing = Limits {
            drain_microseconds: 1e-5,
            launch_microseconds: 1e-5,
            compute_units: 1,
            ..*real.limits()
        };
        let devices = [eager(real), Flaky::over(real).open_within(fusing)];
        let seeds = seeds(if real == Device::cpu() { 400 } else { 24 });
        let (oracle, mut in_blocks) = (unfused(), 0);
        for seed in seeds.clone() {
            let result = random_chain(&devices[seed as usize % 2], seed);
            in_blocks += usize::from(has_blocks(&result)?);
            let expected = random_chain(&oracle, seed);
            assert!(result.to_vec()? == expected.to_vec()?, "seed {seed} on {real}");
        }
        assert!(in_blocks * 3 >= seeds.count(), "{in_blocks} on {real}");
    }
    Ok(())
}
