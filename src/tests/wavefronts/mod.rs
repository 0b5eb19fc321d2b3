//! Launches that share a pass over memory, on devices that make wavefronts of even the smallest arrays.
#![allow(clippy::reversed_empty_ranges, reason = "a negative bound counts from the end")]

mod random;

use std::thread;

use super::environment::{devices, gpus};
use crate::device::Device;
use crate::device::flaky::{Failure, Flaky, Request};
use crate::ir::Limits;
use crate::prelude::*;
use crate::{ErrorKind, Result, Stats, lazy};

const STEPS: usize = 12;
/// A GPU has three tiles across it, of which the middle one is in the interior.
const SHAPE: [usize; 2] = [45, 1031];

type Fields = [Array<f32>; 2];
type Step = fn(Fields) -> Result<Fields>;

fn eager_limits(real: Device) -> Limits {
    Limits {
        min_wavefront_bytes: 64,
        compile_microseconds: 0.0,
        compute_units: 2,
        ..*real.limits()
    }
}

fn eager(real: Device) -> Device {
    Flaky::over(real).open_within(eager_limits(real))
}

fn start(dev: &Device) -> Fields {
    [1, 2].map(|seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        Array::from_vec(dev, SHAPE, (0..SHAPE[0] * SHAPE[1]).map(|_| random.f32()).collect())
            .unwrap()
    })
}

fn mean_of_neighbours(u: &Array<f32>) -> Array<f32> {
    let sum = u.slice(s![..-2, 1..-1]) + u.slice(s![2.., 1..-1]) + u.slice(s![1..-1, ..-2]);
    (sum + u.slice(s![1..-1, 2..])) * 0.25
}

const TWO_BUFFERS: Step = |[u, mut next]| {
    next.assign_slice(s![1..-1, 1..-1], mean_of_neighbours(&u))?;
    Ok([next, u])
};

const WAVE: Step = |[u, mut earlier]| {
    earlier.slice_mut(s![1..-1, 1..-1]).update(|old| mean_of_neighbours(&u) * 2.0 - old)?;
    Ok([earlier, u])
};

const ROLLS: Step = |[u, rate]| Ok([(u.roll(0, 1) + u.roll(1, -1) + &u) * &rate * 0.5, rate]);

const PAD: Step = |[u, other]| Ok([mean_of_neighbours(&u.pad([(1, 1); 2], 0.5)), other]);

const PERIODIC_WALLS: Step = |[mut u, other]| {
    u.assign_slice(s![1..-1, 1..-1], mean_of_neighbours(&u))?;
    u.assign_slice(s![0, ..], u.row(-2))?;
    u.assign_slice(s![-1, ..], u.row(1))?;
    u.assign_slice(s![.., -1], u.column(1))?;
    Ok([u, other])
};

fn run(dev: &Device, step: Step) -> Result<([Vec<f32>; 2], Stats)> {
    let fields = start(dev);
    let (end, stats) = dev.measure(|| {
        let end = (0..STEPS).try_fold(fields, |fields, _| step(fields))?;
        eval(&end).map(|()| end)
    });
    Ok((end?.map(|own| own.to_vec().unwrap()), stats))
}

/// The CPU's own arrays of this size are too small to share a pass.
fn expected(step: Step) -> [Vec<f32>; 2] {
    let (elements, stats) = run(&Device::cpu(), step).unwrap();
    assert_eq!(stats.sharing_a_pass, 0);
    elements
}

#[test]
fn the_steps_of_a_loop_share_passes_however_they_are_written() -> Result<()> {
    for real in devices() {
        for (way, step) in [TWO_BUFFERS, WAVE, ROLLS, PAD, PERIODIC_WALLS].into_iter().enumerate() {
            let (elements, stats) = run(&eager(real), step)?;
            assert!(elements == expected(step), "way {way} on {real}");
            assert!(stats.sharing_a_pass >= STEPS as u64 - 2, "way {way} on {real}: {stats:?}");
            assert!(
                real == Device::cpu() || stats.launches < STEPS as u64,
                "way {way} on {real}: {stats:?}"
            );
        }
    }
    Ok(())
}

#[test]
fn smoothing_shares_a_pass_with_restriction() -> Result<()> {
    let restricted = |dev: &Device| {
        let smooth = (0..3).try_fold(start(dev), |fields, _| PAD(fields))?;
        let at = |row: usize, column: usize| {
            smooth[0].slice(s![row..row + 43;2, column..column + 1029;2])
        };
        let coarse = (at(0, 1) + at(2, 1) + at(1, 0) + at(1, 2)) * 0.25;
        let (outcome, stats) = dev.measure(|| eval((&coarse, &smooth[0])));
        outcome.and_then(|()| Ok((coarse.to_vec()?, stats)))
    };
    for real in gpus() {
        let (elements, stats) = restricted(&eager(real))?;
        assert!(elements == restricted(&Device::cpu())?.0);
        assert!(stats.launches <= 2 && stats.sharing_a_pass >= 3, "{stats:?}");
    }
    Ok(())
}

#[test]
fn a_launch_that_reads_each_element_once_needs_no_wavefront() -> Result<()> {
    const SIDE: usize = 4096;
    for real in gpus() {
        let flaky = Flaky::over(real);
        let dev = flaky.open_within(eager_limits(real));
        let u = Array::from_vec(&dev, [SIDE; 2], vec![1.0_f32; SIDE * SIDE])?;
        let halves = [u.slice(s![SIDE / 2.., ..]), u.slice(s![..SIDE / 2, ..])];
        let swapped = Array::concatenate(0, &halves) * 2.0;
        // The first compile is that of the launch's own kernel.
        let second =
            Failure { request: Request::Compile, kind: ErrorKind::Compile, after: 1, lasts: false };
        assert!(flaky.during(second, || swapped.eval()).is_none(), "on {real}");
    }
    Ok(())
}

#[test]
fn large_launches_do_not_wait_behind_much_small_work() -> Result<()> {
    for real in gpus() {
        let limits = Limits { min_wavefront_bytes: 64 << 10, ..eager_limits(real) };
        let dev = Flaky::over(real).open_within(limits);
        let [u, _] = (0..STEPS).try_fold(start(&dev), |fields, _| PAD(fields))?;
        let mut corner = u.slice(s![..9, ..9]) * 2.0;
        drop(u);
        for _ in 0..30 {
            corner = mean_of_neighbours(&corner.pad([(1, 1); 2], 0.5));
        }
        assert!(dev.backlog().is_empty(), "on {real}");
    }
    Ok(())
}

#[test]
fn a_loop_runs_in_the_memory_that_single_steps_take() -> Result<()> {
    for real in devices() {
        for step in [WAVE, ROLLS] {
            let apart = Flaky::over(real).open();
            run(&apart, step)?;
            let dev = eager(real);
            dev.set_memory_limit(apart.memory().peak);
            assert!(run(&dev, step)?.0 == expected(step), "on {real}");
        }
    }
    Ok(())
}

#[test]
fn only_a_loop_that_comes_again_is_worth_a_compile() -> Result<()> {
    for real in gpus() {
        // A run saves a few launches.
        let compile_microseconds = 10.0 * real.limits().launch_microseconds;
        for has_own_threads in [false, true] {
            let limits = Limits { compile_microseconds, ..eager_limits(real) };
            let dev = Flaky::over(real).open_within(limits);
            let once = move || match has_own_threads {
                true => thread::spawn(move || run(&dev, ROLLS)).join().unwrap(),
                false => run(&dev, ROLLS),
            };
            let [first, second] = [once()?.1, once()?.1];
            assert_eq!((first.launches, first.sharing_a_pass), (STEPS as u64, 0));
            assert!(second.sharing_a_pass > 0, "{second:?}");
        }
    }
    Ok(())
}

#[test]
fn held_launches_outlast_their_thread_and_the_arrays_that_they_use() -> Result<()> {
    for real in devices() {
        let flaky = Flaky::over(real);
        let dev = flaky.open_within(eager_limits(real));
        let steps = move || (0..STEPS).try_fold(start(&dev), |fields, _| PAD(fields));
        let [first, second] = [(); 2].map(|()| thread::spawn(steps).join().unwrap());
        assert!(!dev.backlog().is_empty());
        drop(second);
        // This asks the pool to free every idle block, and a new array may then get the address of one.
        dev.set_memory_limit(0);
        dev.set_memory_limit(usize::MAX);
        let other = start(&dev);
        assert!(first?.map(|own| own.into_vec().unwrap()) == expected(PAD), "on {real}");
        assert!(
            other.map(|own| own.to_vec().unwrap()) == start(&real).map(|own| own.to_vec().unwrap())
        );
        dev.synchronize()?;
        dev.set_memory_limit(0);
        assert_eq!((dev.memory().in_use, flaky.live_blocks()), (0, 0));
    }
    Ok(())
}

#[test]
fn a_copy_that_is_lent_out_is_not_held_back() -> Result<()> {
    for real in devices() {
        let dev = eager(real);
        let [kept, _] = start(&dev);
        let pooled = (0..STEPS).try_fold([&kept * 1.0, kept.clone()], |fields, _| PAD(fields))?;
        // The copy gets a block that the loop has finished with.
        drop(pooled);
        let copy = lazy::copy_of(kept.untyped.value()?, None)?;
        assert!(dev.backlog().conflicting(&[], &[copy.buffer().block]).is_empty(), "on {real}");
    }
    Ok(())
}

#[test]
fn a_failure_loses_no_step() {
    let failures = [
        (Request::Allocate, ErrorKind::OutOfMemory),
        (Request::Compile, ErrorKind::Compile),
        (Request::Launch, ErrorKind::DeviceFault),
    ];
    for real in gpus() {
        let (flaky, right) = (Flaky::over(real), expected(WAVE));
        let attempt = |failure: Failure| {
            let mut fields = start(&flaky.open_within(eager_limits(real)));
            let (fields, outcome) = flaky.during(failure, move || {
                for _ in 0..STEPS {
                    fields = WAVE(fields).unwrap();
                }
                let outcome = eval(&fields);
                (fields, outcome)
            })?;
            assert!(
                outcome.is_ok() || outcome.as_ref().is_err_and(|own| own.kind() == failure.kind)
            );
            assert!(fields.map(|own| own.to_vec().unwrap()) == right, "{failure:?} on {real}");
            Some(outcome.is_err())
        };
        let mut errors = 0;
        for ((request, kind), lasts) in
            failures.into_iter().flat_map(|own| [(own, false), (own, true)])
        {
            let attempts =
                (0..).map_while(|after| attempt(Failure { request, kind, after, lasts }));
            errors += attempts.filter(|&is_error| is_error).count();
        }
        assert!(errors > 0);
    }
}
