//! Sixteen threads take arrays from each other, work on them, and put them back.

use std::num::Wrapping;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use ndexpr::ndarray::{ArcArray2, Array2};
use ndexpr::prelude::*;

use crate::environment::{alone, devices};

const THREADS: u64 = 16;
const SLOTS: usize = 6;
/// Large enough for a device to watch what pending values pin.
const SIDE: usize = 144;

/// One value, on a device and on the host.
type Pair = (Array<u32>, ArcArray2<Wrapping<u32>>);

fn fresh(dev: &Device, random: &mut Rng) -> Pair {
    let host = Array2::from_shape_simple_fn([SIDE; 2], || random.u32(..));
    (Array::from_ndarray(dev, &host).unwrap(), host.mapv(Wrapping).into())
}

#[track_caller]
fn assert_agrees((array, host): &Pair) {
    assert!(array.to_vec().unwrap().into_iter().map(Wrapping).eq(host.iter().copied()));
}

/// Others may hold either pair too, and evaluate or drop it meanwhile.
fn combine(random: &mut Rng, (mut x, mut host): Pair, (y, other): Pair) -> Pair {
    let (row, number) = (random.usize(..SIDE), random.u32(..) | 1);
    match random.u8(..12) {
        0..4 => (x * number + y, (host.mapv(|own| own * Wrapping(number)) + other).into()),
        4 | 5 => {
            x.row_mut(row).update(|old| old + y.column(row)).unwrap();
            host.row_mut(row).zip_mut_with(&other.column(row), |old, &new| *old += new);
            (x, host)
        }
        6 => {
            x.assign_slice(s![1.., ..], x.slice(s![..-1, ..])).unwrap();
            let upper = host.slice(s![..-1, ..]).to_owned();
            host.slice_mut(s![1.., ..]).assign(&upper);
            (x, host)
        }
        7 => (x + y.sum_axis(0).cast(), (&host + other.sum_axis(Axis(0))).into()),
        8 => {
            host.accumulate_axis_inplace(Axis(1), |&before, own| *own += before);
            (x.cumsum(1).cast(), host)
        }
        9 => {
            let product = host.slice(s![.., ..8]).dot(&other.slice(s![..8, ..]));
            (x.slice(s![.., ..8]).dot(y.slice(s![..8, ..])) + y, (product + other).into())
        }
        10 => (x - y.t(), (&host - &other.t()).into()),
        _ => fresh(x.device(), random),
    }
}

fn share_arrays(duration: Duration) {
    for dev in devices() {
        // So low that threads often stop to evaluate each other's pending values.
        dev.set_memory_limit(32 << 20);
        let slots = [(); SLOTS].map(|()| Mutex::new(fresh(&dev, &mut Rng::with_seed(0))));
        let end = Instant::now() + duration;
        let work = |seed| {
            let (mut random, mut iterations) = (Rng::with_seed(seed), 0);
            while iterations == 0 || Instant::now() < end {
                let [one, two] = [(); 2].map(|()| &slots[random.usize(..SLOTS)]);
                let other = two.lock().unwrap().clone();
                // With a swap, this thread may be the array's last holder.
                let own = match random.bool() {
                    true => std::mem::replace(&mut *one.lock().unwrap(), other.clone()),
                    false => one.lock().unwrap().clone(),
                };
                // Each new mix of pending work is a kernel, and compiling would take all the time.
                if dev != Device::cpu() && random.u16(..500) > 0 {
                    [&own.0, &other.0].into_iter().for_each(|array| drop(array.eval().unwrap()));
                }
                let result = combine(&mut random, own, other);
                *one.lock().unwrap() = result.clone();
                if random.u8(..4) > 0 {
                    assert_agrees(&result);
                }
                iterations += 1;
            }
            iterations
        };
        let iterations: u64 = thread::scope(|scope| {
            let workers = Vec::from_iter((0..THREADS).map(|seed| scope.spawn(move || work(seed))));
            workers.into_iter().map(|worker| worker.join().unwrap()).sum()
        });
        slots.into_iter().for_each(|slot| assert_agrees(&slot.into_inner().unwrap()));
        println!("{dev:?}: {iterations} iterations, {:?}", dev.memory());
        assert_eq!(dev.memory().in_use, 0);
    }
}

#[test]
fn sixteen_threads_share_arrays() {
    alone(|| share_arrays(Duration::from_secs(2)));
}

#[test]
#[ignore = "takes a minute on each device"]
fn sixteen_threads_share_arrays_for_a_minute() {
    alone(|| share_arrays(Duration::from_secs(60)));
}
