//! Memory stays flat over a million evaluations, of which few have been seen before.

use std::sync::Barrier;

use ndexpr::Recorded;
use ndexpr::prelude::*;
use sysinfo::{ProcessesToUpdate, System};

use crate::environment::{alone, devices};
use crate::heap;

const ITERATIONS: usize = 100_000;
const EVALUATIONS_PER_ITERATION: usize = 10;
const WINDOWS: usize = 10;
const LEN: usize = 4000;

/// What the drivers hold too.
fn resident_bytes() -> usize {
    let (mut system, own) = (System::new(), sysinfo::get_current_pid().unwrap());
    system.refresh_processes(ProcessesToUpdate::Some(&[own]), false);
    system.process(own).unwrap().memory() as usize
}

/// Its sizes and offsets seldom repeat, so plans pass through their cache. On the CPU kernels do too.
fn iteration(number: usize, counts: &Array<u32>, state: &mut Array<u32>) -> ndexpr::Result<()> {
    let mut random = fastrand::Rng::with_seed(number as u64);
    let (start, len) = (random.usize(..LEN / 2), random.usize(LEN / 4..LEN / 2));
    let (part, dev) = (counts.slice(s![start..start + len]), counts.device());

    let steps = if *dev == Device::cpu() { 14 } else { 2 };
    let step = |x: Array<u32>, _| if random.bool() { x + 0 } else { x * 1 };
    let same = (0..steps).fold(part.clone(), step).eval()?;
    assert_eq!(same.max().item()?, (start + len - 1) as u32);
    state.assign_slice(s![start..start + len], &same)?;
    *state += counts.index_axis(0, start);
    state.eval()?;
    state.slice(s![start..start + 7]).eval()?;
    same.cumsum(0).eval()?;
    let wide = same.slice(s![..len / 40 * 40]).reshape([40, len / 40]);
    wide.dot(wide.t()).eval()?;
    wide.sum_axis(0).eval()?;
    let index = Array::from_slice(dev, [], &[len as i32 - 1])?;
    assert_eq!(state.slice(s![start..]).take(0, index).item()?, (2 * start + len - 1) as u32);
    Array::<f32>::uniform(dev, [len], number as u64).eval().map(drop)
}

#[test]
#[ignore = "takes a minute on each device"]
fn a_million_evaluations_keep_memory_flat() {
    alone(|| {
        for dev in devices() {
            let counts = Array::<u32>::arange(&dev, LEN).eval().unwrap();
            let mut state = Array::zeros(&dev, [LEN]).eval().unwrap();
            let window = |window: usize| {
                let mut iterations =
                    window * ITERATIONS / WINDOWS..(window + 1) * ITERATIONS / WINDOWS;
                let heap = heap::measure(|| {
                    iterations
                        .try_for_each(|number| iteration(number, &counts, &mut state))
                        .unwrap();
                });
                [heap.peak, resident_bytes(), dev.memory().in_use + dev.memory().pooled]
            };
            let (bytes, stats) = dev.measure(|| Vec::from_iter((0..WINDOWS).map(window)));
            println!("{dev:?}: {stats:?}\nbytes of heap, resident and on the device: {bytes:?}");
            assert!(stats.launches as usize >= ITERATIONS * EVALUATIONS_PER_ITERATION);
            assert_flat(&bytes);
        }
    });
}

#[test]
#[ignore = "takes up to a minute on each device"]
fn a_million_recorded_turns_keep_memory_flat() {
    alone(|| {
        for dev in devices() {
            let step = Recorded::new(|(ring, turn): (Array<i64>, Array<i64>)| {
                Ok((ring.roll(0, 1) + &turn, turn + 1))
            });
            let mut state = (Array::zeros(&dev, [64]), Array::scalar(&dev, 0));
            let bytes = [(); WINDOWS].map(|()| {
                let heap = heap::measure(|| {
                    let (old, turns) = (state.clone(), 1_000_000 / WINDOWS);
                    let (old, _) =
                        step.repeat_until(old, turns / 10, |(_, turn)| turn.less(0)).unwrap();
                    let old = (0..turns / 10).fold(old, |old, _| step.call(old).unwrap());
                    state = step.repeat(old, turns / 10 * 8).unwrap();
                    dev.synchronize().unwrap();
                });
                [heap.peak, resident_bytes(), dev.memory().in_use + dev.memory().pooled]
            });
            assert_eq!(state.0.max().item().unwrap(), (0..1_000_000).sum::<i64>());
            assert_flat(&bytes);
        }
    });
}

/// The caches and the pool have filled by the second window.
fn assert_flat(bytes: &[[usize; 3]]) {
    for own in [0, 1, 2].map(|kind| Vec::from_iter(bytes.iter().map(|all| all[kind]))) {
        let (early, late) = (own[1].max(own[2]), own[WINDOWS - 2].min(own[WINDOWS - 1]));
        assert!(late <= early + early / 20, "{early} bytes became {late}");
    }
}

#[test]
fn launches_leave_nothing_behind_while_every_core_is_busy() {
    alone(|| {
        let ones = Array::<f32>::ones(&Device::cpu(), [1 << 19]).eval().unwrap();
        let launch = |times| (0..times).for_each(|_| drop((&ones + 1.0).eval().unwrap()));
        let (pool, both) =
            (rayon::ThreadPoolBuilder::new().num_threads(2).build(), Barrier::new(2));
        pool.unwrap().broadcast(|thread| {
            if thread.index() == 0 {
                launch(10);
                let heap = heap::measure(|| launch(2000));
                both.wait();
                assert!(heap.peak - heap.before < 20_000, "{heap:?}");
            } else {
                both.wait();
            }
        });
    });
}
