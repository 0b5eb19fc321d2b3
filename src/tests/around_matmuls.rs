//! Prologues and reductions in a matmul's kernel, on devices that fuse them for even the smallest matrices, and with
//! any tile configuration that fits.

use fastrand::Rng;
use half::{bf16, f16};
use num_complex::{Complex32, Complex64};
use rayon::prelude::*;

use super::environment::{devices, gpus, seeds};
use crate::device::flaky::Flaky;
use crate::ir::Limits;
use crate::lazy::Candidate;
use crate::prelude::*;
use crate::schedule::{Problem, TileConfig};
use crate::{Numeric, Ordered, Recorded, Result, nn};

/// Its states have little room, so that most tables take several stripes.
pub(super) fn eager_limits(limits: Limits) -> Limits {
    Limits { launch_microseconds: 1e-6, compute_units: 2, max_partial_bytes: 12 << 10, ..limits }
}

/// A device that stores every operand and every table.
fn unfused() -> Device {
    let limits = Limits { has_prologues: false, reduces_matmuls: false, ..*Device::cpu().limits() };
    Flaky::over(Device::cpu()).open_within(limits)
}

fn eager(real: Device) -> Device {
    Flaky::over(real).open_within(eager_limits(*real.limits()))
}

/// Small whole numbers, whose products and sums are exact in every type.
fn noise<T: Element>(dev: &Device, shape: &[usize], random: &mut Rng) -> Array<T> {
    let elements = (0..shape.iter().product()).map(|_| random.i8(-3..4)).collect();
    let on_cpu = Array::from_vec(&Device::cpu(), shape, elements).unwrap();
    on_cpu.cast::<T>().to_device(dev).unwrap()
}

/// Matrices of this shape, which are stored or have some cheap work pending.
fn operand<T: Numeric>(
    dev: &Device,
    [batch, rows, columns]: [usize; 3],
    random: &mut Rng,
) -> Array<T> {
    let (is_transposed, margin) =
        (random.u8(..3) == 0, [0, 8, 8, 3][random.usize(..4)].min(rows.min(columns) - 1));
    let [rows, columns] = if is_transposed { [columns, rows] } else { [rows, columns] };
    let shape = [batch, rows, columns];
    let own = match random.u8(..11) {
        0 => noise::<i8>(dev, &shape, random).cast::<T>() * noise::<T>(dev, &[columns], random),
        1 => noise::<T>(dev, &shape, random) - noise::<T>(dev, &[rows, 1], random),
        2 => noise::<i64>(dev, &shape, random).cast(),
        3 => {
            let fill = noise::<T>(&Device::cpu(), &[], random).item().unwrap();
            noise::<T>(dev, &[batch, rows - margin, columns - margin], random)
                .pad([(0, 0), (0, margin), (margin, 0)], fill)
        }
        4 => noise::<T>(dev, &shape, random).roll(random.isize(1..3), margin as isize),
        5 => noise::<T>(dev, &shape, random).tril(margin as i64),
        6 => noise::<T>(dev, &[batch, 7, columns], random)
            .take(1, Array::<i32>::arange(dev, rows) * 3 % 7),
        7 if columns % 8 == 0 => {
            noise::<T>(dev, &[batch, columns / 8, rows, 8], random).swap_axes(1, 2).reshape(shape)
        }
        8 => (Array::<i32>::arange(dev, batch * rows * columns).reshape(shape) & 3).cast(),
        _ => noise(dev, &shape, random),
    };
    if is_transposed { own.swap_axes(1, 2) } else { own }
}

/// Both parts of a complex number count.
fn as_f32<T: Numeric>(array: Array<T>) -> Array<f32> {
    if !T::DTYPE.is_complex() {
        return array.cast();
    }
    let array = array.cast::<Complex32>();
    array.re() + array.im()
}

/// A product, which may be a convolution, with some work after it. Its results are compared as `f32`.
pub(super) fn random_program<T: Numeric>(dev: &Device, seed: u64) -> Array<f32> {
    let random = &mut Rng::with_seed(seed).fork();
    let grain = [1, 4, 8, 8][random.usize(..4)];
    let [rows, columns, depth] =
        [90..330, if random.u8(..6) == 0 { 520..1200 } else { 90..330 }, 3..70]
            .map(|own| random.usize(own).next_multiple_of(grain));
    let product = if random.u8(..4) == 0 {
        let (channels, window) = (random.usize(1..3) * grain, [(); 2].map(|()| random.usize(1..4)));
        let x = noise::<T>(dev, &[3, random.usize(9..15), random.usize(9..15), channels], random);
        let weights = noise(dev, &[window[0], window[1], channels, columns], random);
        nn::conv2d(&x, &weights, [1, random.usize(1..3)], window.map(|own| random.usize(..own)))
    } else {
        let batch = random.usize(1..3);
        let left = operand::<T>(dev, [random.usize(1..=batch), rows, depth], random);
        left.dot(operand::<T>(dev, [batch, depth, columns], random))
    };
    let shape = product.shape().to_vec();
    let broadcast = Vec::from_iter(shape.iter().map(|&own| if random.bool() { own } else { 1 }));
    let table = as_f32(product) - noise::<f32>(dev, &broadcast, random);
    let last = shape.len() as isize - 1;
    let (axis, axes) = match random.u8(..6) {
        0 => (last - 1, vec![last - 1]),
        1 if shape[0] > 1 => (0, vec![0]),
        2 => (last, Vec::from_iter(random.isize(0..last)..=last)),
        _ => (last, vec![last]),
    };
    let axes = &axes[..];
    let with_nans = table.equal(11.0).select(f32::NAN, &table);
    match random.u8(..13) {
        0 => table.argmin_axis(axis).cast(),
        1 => with_nans.argmax_axis(axis).cast::<f32>() + table.min_axis(axis),
        2 => table.argmax().cast(),
        3 => table.cast::<i32>().sum_axis(axes).cast::<f32>() * 2.0,
        4 => table.abs().mean_axis(axes),
        5 => (table + 1000.0).var_axis(axes, 1),
        6 => with_nans.max_axis(axes),
        7 => table.greater(9.0).any_axis(axes).cast(),
        8 => (table * -0.01).exp().dot(noise::<f32>(dev, &shape[shape.len() - 1..], random).abs()),
        9 => nn::logsumexp(&table, axis),
        10 => {
            let labels = Array::<i32>::arange(dev, 2) * random.i32(1..columns as i32);
            let labels = labels.broadcast([&shape[..shape.len() - 1], &[2]].concat());
            table.max_axis(last) - table.take_along_axis(last, labels).sum_axis(last)
        }
        _ => table,
    }
}

/// Runs the program with a random tile configuration, and returns its matmul.
fn check<T: Numeric>([dev, oracle]: &[Device; 2], seed: u64) -> Result<Problem> {
    let (result, random) = (random_program::<T>(dev, seed), &mut Rng::with_seed(seed));
    let value = result.untyped.value()?;
    // A table that is made in blocks has one for each block.
    let problems = Candidate::problems(value);
    let &[problem, ..] = &problems[..] else { panic!("seed {seed}: {}", result.explain()?) };
    let all = TileConfig::catalogue().into_iter();
    let mut choices = Vec::from_iter(all.flat_map(|own| own.choices(&problem, dev.limits())));
    choices.retain(|choice| problems.iter().all(|own| choice.fits(own, dev.limits())));
    // Most seeds try the tensor cores, where there are any.
    let is_on_tensor_cores = |own: &TileConfig| matches!(own, TileConfig::Tensor(_));
    if random.u8(..8) > 0 && choices.iter().any(|own| is_on_tensor_cores(&own.config)) {
        choices.retain(|own| is_on_tensor_cores(&own.config));
    }
    let choice = choices[random.usize(..choices.len())];
    Candidate::new(value, choice)?.evaluate(value, 1)?;
    let expected = random_program::<T>(oracle, seed).to_vec()?;
    for (own, expected) in result.to_vec()?.into_iter().zip(expected) {
        // Whole numbers below 50,000 must be exact.
        let is_near = own == expected || (own - expected).abs() <= 2e-5 * expected.abs();
        assert!(
            is_near || own.is_nan() && expected.is_nan(),
            "seed {seed}, {choice}: {own} should be {expected}"
        );
    }
    Ok(problem)
}

#[test]
fn random_work_around_a_matmul_gives_what_it_does_apart() -> Result<()> {
    for real in devices() {
        let checks = [
            check::<f32>,
            check::<f16>,
            check::<i32>,
            check::<bf16>,
            check::<Complex32>,
            check::<f64>,
            check::<bf16>,
            check::<Complex64>,
        ];
        let (dev, checks) =
            ([eager(real), unfused()], &checks[..if real.limits().has_f64 { 8 } else { 5 }]);
        let check = |seed| checks[seed as usize % checks.len()](&dev, seed);
        let problems: Vec<_> = seeds(if real == Device::cpu() { 400 } else { 24 })
            .into_par_iter()
            .map(check)
            .collect::<Result<_>>()?;
        for is_fused in [Problem::is_reduced, Problem::has_prologue] {
            let count = problems.iter().filter(|own| is_fused(own)).count();
            assert!(count * 4 >= problems.len(), "{count} of {} on {real}", problems.len());
        }
    }
    Ok(())
}

/// These shapes take several panels, steps and splits, and are multiplied in either orientation.
#[test]
fn the_cpu_computes_large_operands_a_panel_at_a_time() -> Result<()> {
    fn product<T: Numeric>(dev: &Device, seed: u64) -> Array<f32> {
        let shapes = [
            [1, 700, 600, 40],
            [1, 5, 1104, 1200],
            [1, 1200, 520, 3],
            [1, 24, 9000, 16],
            [1, 400, 304, 600],
            [1, 2, 700, 900],
            [6, 16, 900, 8],
        ];
        let ([batch, rows, depth, columns], random) =
            (shapes[seed as usize % shapes.len()], &mut Rng::with_seed(seed).fork());
        let left = operand::<T>(dev, [batch, rows, depth], random);
        let product = as_f32(left.dot(operand::<T>(dev, [batch, depth, columns], random)));
        match random.u8(..4) {
            0 => product.max_axis(-1),
            1 => product.swap_axes(1, 2) + 1.0,
            _ => product,
        }
    }
    let limits = Limits { launch_microseconds: 1e-6, operation_picoseconds: 1e-3, ..Limits::CPU };
    let devices = [true, false].map(|has_prologues| {
        Flaky::over(Device::cpu()).open_within(Limits { has_prologues, ..limits })
    });
    let check = |seed: u64| {
        let programs = [product::<f32>, product::<i32>, product::<f16>, product::<Complex64>];
        let [(own, fused), (expected, apart)] = (devices.each_ref())
            .map(|dev| dev.measure(|| programs[seed as usize % 4](dev, seed).to_vec()));
        assert!(own? == expected?, "seed {seed}");
        Ok(fused.launches < apart.launches)
    };
    let have_prologues: Vec<_> = seeds(140).map(check).collect::<Result<_>>()?;
    assert!(have_prologues.iter().filter(|&&own| own).count() * 2 >= have_prologues.len());
    Ok(())
}

#[test]
fn work_that_a_matmul_cannot_take_runs_apart() -> Result<()> {
    type Program = fn(&Array<i32>) -> Array<i32>;
    let programs: [Program; 5] = [
        |x| {
            let table = x.dot(x.t());
            (&table - table.max_axis(Keep(1))).min_axis(1)
        },
        |x| x.reshape([2, 100, 5]).dot(x.reshape([2, 5, 100])).max_axis(0),
        |x| (0..40).fold(x.dot(x.t()), |table, step| table / 2 + step).max_axis(1),
        |x| x.take(0, (x.column(0).abs() * 9).eval().unwrap()).dot(x.t()).max_axis(1),
        |x| (x.dot(x.t()) + x.column(1).take(0, x.column(0).eval().unwrap())).max_axis(0),
    ];
    for real in devices() {
        let [own, expected] =
            [eager(real), unfused()].map(|dev| noise(&dev, &[200, 5], &mut Rng::with_seed(1)));
        for (number, program) in programs.into_iter().enumerate() {
            assert!(
                program(&own).to_vec()? == program(&expected).to_vec()?,
                "program {number} on {real}"
            );
        }
        let bad = own.take(0, (own.column(0) + 198).eval()?).dot(own.t()).max_axis(1);
        assert_eq!(bad.eval().unwrap_err().kind(), crate::ErrorKind::OutOfRange);
    }
    Ok(())
}

#[test]
fn a_few_elements_of_a_table_are_computed_without_it() -> Result<()> {
    fn check<T: Numeric + Ordered>(real: Device) -> Result<()> {
        let programs: [fn(Array<f32>) -> Array<f32>; 5] = [
            |table| table.top_k(1, 3).1.cast(),
            |table| table.t().bottom_k(0, 2).0,
            |table| table.greater(0.0).select(f32::NAN, &table).bottom_k(1, 2).1.cast(),
            |table| {
                let labels = Array::<i32>::arange(table.device(), 100).insert_axis(1) * 199;
                (table.take_along_axis(1, labels) - table.min_axis(Keep(1))).sum()
            },
            |table| table.flatten().take(0, Array::<i32>::arange(table.device(), 90) * 9001),
        ];
        for (number, program) in programs.into_iter().enumerate() {
            let [own, expected] = [eager(real), unfused()].map(|dev| {
                let random = &mut Rng::with_seed(number as u64);
                let [x, y] = [100, 20_011].map(|rows| noise::<T>(&dev, &[rows, 5], random));
                program(x.dot(y.t()).cast::<f32>() - noise::<f32>(&dev, &[20_011], random))
            });
            let plan = own.explain()?;
            let has_dot = plan.lines().any(|own| own.contains("computes") && own.contains("dot"));
            assert!(has_dot, "program {number} on {real}: {plan}");
            assert!(own.to_vec()? == expected.to_vec()?, "program {number} on {real}");
            let peak = own.device().memory().peak;
            assert!(peak < 2 << 20, "program {number} on {real} takes {peak}: {plan}");
        }
        Ok(())
    }
    for real in gpus() {
        [check::<f32>, check::<bf16>, check::<i32>].into_iter().try_for_each(|own| own(real))?;
        let x = Array::<f32>::ones(&eager(real), [300, 5]).eval()?;
        let bad = x.dot(x.t()).take_along_axis(1, (x.cast::<i32>() * 300).eval()?);
        assert_eq!(bad.eval().unwrap_err().kind(), crate::ErrorKind::OutOfRange);
    }
    Ok(())
}

#[test]
fn fused_matmuls_are_recorded_and_read_what_they_overwrite() -> Result<()> {
    let run = |dev: &Device| {
        let random = &mut Rng::with_seed(1);
        let (x, weights) =
            (noise::<i32>(dev, &[1500, 40], random), noise::<i32>(dev, &[40, 40], random));
        let step = Recorded::new(move |mut x: Array<i32>| {
            x.assign_slice(s![..;-1, ..], (&x + 1).dot(&weights) % 5)?;
            let farthest = x.dot(x.t()).argmin_axis(1).cast::<i32>();
            Ok((x + farthest.insert_axis(1)) % 7)
        });
        step.repeat(x, 12)?.to_vec()
    };
    for real in devices() {
        assert!(run(&eager(real))? == run(&unfused())?, "on {real}");
    }
    Ok(())
}
