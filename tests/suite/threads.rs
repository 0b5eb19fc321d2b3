//! Arrays shared between threads, and alive at exit.

use std::cell::RefCell;
use std::sync::Barrier;
use std::thread;

use ndexpr::prelude::*;
use rayon::prelude::*;

use crate::support::{
    Children, MIB, alone, assert_all, on_every_device, passed, stored, stored_full,
};

#[test]
fn new_threads_share_a_cold_cache() {
    let body = || {
        on_every_device(|dev| {
            let (a, doomed) = (stored(dev, &[1, 2, 3]), stored(dev, &[0]));
            let start = Barrier::new(8);
            let read = |k: i32| {
                start.wait();
                let (sum, stats) = dev.measure(|| (&a + k).to_vec());
                assert_eq!(sum.unwrap(), [1 + k, 2 + k, 3 + k]);
                stats.compiles
            };
            let compiles: u64 = thread::scope(|scope| {
                let readers: Vec<_> = (0..8).map(|k| scope.spawn(move || read(k))).collect();
                scope.spawn(move || drop(doomed));
                readers.into_iter().map(|reader| reader.join().unwrap()).sum()
            });
            assert_eq!(compiles, 1);
            Ok(())
        });
    };
    let Some(children) = Children::running(body) else { return };
    let folder = tempfile::tempdir().unwrap();
    passed(children.command().env("NDEXPR_CACHE_DIR", folder.path()).spawn());
}

#[test]
fn rayon_tasks_read_one_pending_array() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(8).build().unwrap();
    on_every_device(|dev| {
        // The first input dies with the evaluation, and so is overwritten; the second is held.
        let held = stored_full(dev, 8 * MIB, 1.0)?;
        for pending in [stored_full(dev, 8 * MIB, 1.0)? + 1.0, &held + 1.0] {
            pool.install(|| (0..64).into_par_iter().for_each(|_| assert_all(&pending, 2.0)));
        }
        Ok(())
    });
}

#[test]
fn racing_readers_never_see_an_overwritten_input() {
    on_every_device(|dev| {
        for _ in 0..300 {
            let shared = stored_full(dev, 64 << 10, 1.0)? + 1.0;
            let start = Barrier::new(4);
            thread::scope(|scope| {
                for (reader, expected) in [
                    (shared.clone(), 2.0),
                    (&shared + 1.0, 3.0),
                    (shared.clone(), 2.0),
                    (shared + 1.0, 3.0),
                ] {
                    let start = &start;
                    scope.spawn(move || {
                        start.wait();
                        assert_all(&reader, expected);
                    });
                }
            });
        }
        Ok(())
    });
}

#[test]
fn threads_make_room_while_others_overwrite() {
    alone(|| {
        on_every_device(|dev| {
            // Each thread needs less than 1 MiB, if masks give up the arrays that they pin.
            dev.set_memory_limit(12 * MIB);
            let work = || {
                let mut masks = Vec::new();
                for iteration in 0..200 {
                    let fresh = || Array::<i64>::full(dev, [1 << 14], iteration).eval().unwrap();
                    masks.push(fresh().greater(119));
                    assert_all(
                        &(fresh().less(50).cast::<i64>() + 1),
                        if iteration < 50 { 2 } else { 1 },
                    );
                    if masks.len() == 40 {
                        masks.drain(..).for_each(|mask| assert_all(&mask, iteration > 119));
                    }
                }
            };
            thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(work))));
            assert_eq!(dev.memory().in_use, 0);
            Ok(())
        });
    });
}

#[test]
fn exit_with_an_array_in_a_thread_local_and_work_in_flight() {
    thread_local! {
        static KEPT: RefCell<Vec<Array<f32>>> = const { RefCell::new(Vec::new()) };
    }
    alone(|| {
        on_every_device(|dev| {
            let in_flight = (stored_full(dev, 64 * MIB, 1.0)? * 3.0).sin().eval()?;
            KEPT.with_borrow_mut(|kept| kept.push(in_flight));
            Ok(())
        });
    });
}
