//! Ten times the program takes no more than about ten times the launches and the memory.
//! `cargo bench --bench growth` times the same programs.

use std::thread;

use ndexpr::ErrorKind;
use ndexpr::prelude::*;

use crate::environment::{alone, devices};
use crate::heap;
use crate::jobs::{JOBS, Job, along_axes};

/// Counts are rounded up, and vectors have room to spare.
const MOST_GROWTH: usize = 12;

/// Launches, bytes allocated in all, and the most bytes held.
fn cost(dev: &Device, work: impl Fn() + Sync) -> [usize; 3] {
    // Compilers allocate much, but only once.
    work();
    // A thread keeps the memory of its small flushes, which would make a small program seem free.
    let measure = || {
        // A new thread's first flush frees what earlier threads have left.
        (Array::<u32>::zeros(dev, [1]) + 1).eval().unwrap();
        dev.measure(|| heap::measure(&work))
    };
    let (heap, stats) = thread::scope(|scope| scope.spawn(measure).join().unwrap());
    [stats.launches as usize, heap.total, heap.peak - heap.before]
}

#[track_caller]
fn assert_in_proportion(name: &str, small: [usize; 3], large: [usize; 3]) {
    println!("{name}: {small:?} became {large:?}");
    assert!(
        small.into_iter().zip(large).all(|(small, large)| large <= small * MOST_GROWTH),
        "{name}"
    );
}

#[test]
fn steps_operands_and_outputs() {
    alone(|| {
        for dev in devices() {
            for Job { name, usual, run } in JOBS {
                let [small, large] = [usual, 10 * usual].map(|size| cost(&dev, || run(&dev, size)));
                assert_in_proportion(name, small, large);
            }
        }
    });
}

#[test]
fn axes() {
    alone(|| {
        for dev in devices() {
            let [small, large] = [2, 16].map(|rank| cost(&dev, || along_axes(&dev, rank)));
            assert_in_proportion("axes", small, large);
        }
    });
}

#[test]
fn a_shape_past_the_limits_is_refused_at_once() {
    alone(|| {
        let (dev, many) = (Device::cpu(), vec![1; 1_000_000]);
        let (x, pairs) = (Array::<u8>::ones(&dev, [1]), vec![(0, 0); many.len()]);
        let heap = heap::measure(|| {
            let refused = [
                Array::ones(&dev, &many[..17]),
                Array::ones(&dev, &many[..]),
                x.reshape(&many[..]),
                x.broadcast(&many[..]),
                x.tile(&many[..]),
                x.permuted_axes(0..),
                x.pad(&pairs[..], 0),
                x.max_axis(&many[..]),
                (0..160).fold(x.clone(), |x, _| x.insert_axis(0)),
                x.broadcast([1 << 32, 1 << 32]),
            ];
            for error in refused.map(|array| array.check().unwrap_err()) {
                assert!(matches!(
                    error.kind(),
                    ErrorKind::Shape | ErrorKind::OutOfRange | ErrorKind::InvalidArgument
                ));
                assert!(error.to_string().len() < 300, "{:.300}", error.to_string());
            }
            let too_large = x.broadcast([1 << 30, 1 << 30]).eval().unwrap_err();
            assert_eq!(too_large.kind(), ErrorKind::OutOfMemory);
        });
        assert!(heap.total < many.len(), "{heap:?}");
    });
}
