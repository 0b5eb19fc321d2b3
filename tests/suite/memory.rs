//! The pool, its limit, and what happens at the limit. Each test has a process to itself.

use std::thread;

use ndexpr::ErrorKind;
use ndexpr::prelude::*;

use crate::support::{MIB, alone, assert_all, on_every_device, stored, stored_full};

#[test]
fn a_warm_loop_allocates_nothing() {
    alone(|| {
        on_every_device(|dev| {
            let (a, b) = (stored_full(dev, MIB, 1.0)?, stored_full(dev, MIB, 2.0)?);
            let triad = || (&a + &b * 2.0).eval();
            triad()?;
            let (last, stats) = dev.measure(|| (0..100).try_for_each(|_| triad().map(drop)));
            last?;
            assert_eq!(
                (stats.launches, stats.allocations, stats.compiles, stats.bytes_copied),
                (100, 0, 0, 0)
            );
            let memory = dev.memory();
            assert_eq!((memory.in_use, memory.pooled, memory.peak), (2 * MIB, MIB, 3 * MIB));
            Ok(())
        });
    });
}

#[test]
fn a_dead_input_becomes_the_output() {
    alone(|| {
        on_every_device(|dev| {
            dev.set_memory_limit(2 * MIB);
            let (x, mut y) = (stored_full(dev, MIB, 1.0)?, stored_full(dev, MIB, 0.0)?);
            for _ in 0..10 {
                y += &x * 2.0;
                y.eval()?;
            }
            assert_all(&y, 20.0);

            let held = y.clone();
            y += &x * 2.0;
            assert_eq!(y.eval().unwrap_err().kind(), ErrorKind::OutOfMemory);
            assert_all(&held, 20.0);
            drop(held);
            assert_all(&y, 22.0);
            assert_all(&x, 1.0);
            Ok(())
        });
    });
}

#[test]
fn a_pending_total_does_not_pin_its_operands() {
    alone(|| {
        on_every_device(|dev| {
            dev.set_memory_limit(1024 * MIB);
            let mut total = Array::<f32>::zeros(dev, [32 * MIB]);
            for _ in 0..100 {
                total += stored_full(dev, 128 * MIB, 1.0)?;
            }
            assert_all(&total, 100.0);
            assert!(dev.memory().peak <= 640 * MIB);
            Ok(())
        });
    });
}

#[test]
fn totals_do_not_pin_operands_that_are_stored_after_them() {
    alone(|| {
        on_every_device(|dev| {
            dev.set_memory_limit(64 * MIB);
            let (mut total, mut log) = (Array::<f32>::zeros(dev, [MIB]), Vec::new());
            for iteration in 0..30_u8 {
                let x = Array::full(dev, [MIB], f32::from(iteration));
                total += &x;
                x.eval()?;
            }
            assert_all(&total, 435.0);
            for iteration in 0..30_u8 {
                let x = Array::<f32>::full(dev, [MIB], f32::from(iteration));
                log.push(x.greater(20.0));
                x.eval()?;
            }
            (0..).zip(&log).for_each(|(iteration, is_late)| assert_all(is_late, iteration > 20));
            Ok(())
        });
    });
}

#[test]
fn two_totals_of_the_same_operands_stay_far_below_the_limit() {
    alone(|| {
        on_every_device(|dev| {
            dev.set_memory_limit(512 * MIB);
            let (mut sum, mut squares) =
                (Array::zeros(dev, [2 * MIB]), Array::zeros(dev, [2 * MIB]));
            let mut run = |iterations| {
                (0..iterations).for_each(|_| {
                    let x = stored_full(dev, 8 * MIB, 2.0).unwrap();
                    sum += &x;
                    squares += &x * &x;
                });
            };
            run(30);
            assert_eq!(dev.measure(|| run(70)).1.compiles, 0);
            assert_all(&sum, 200.0_f32);
            assert_all(&squares, 400.0_f32);
            assert!(dev.memory().peak <= 128 * MIB, "{:?}", dev.memory());
            Ok(())
        });
    });
}

#[test]
fn held_work_is_stored_with_its_second_reader_also_near_the_limit() {
    alone(|| {
        on_every_device(|dev| {
            dev.set_memory_limit(64 * MIB);
            let _ballast = stored_full(dev, 60 * MIB, 0.0)?;
            let held = stored(dev, &[1.0_f32]).exp();
            (&held + 1.0).eval()?;
            (&held + 2.0).eval()?;
            assert_eq!(held.tree(), "%0: f32[1] = array 0\n");
            Ok(())
        });
    });
}

#[test]
fn an_array_may_fill_the_limit() {
    alone(|| {
        on_every_device(|dev| {
            dev.set_memory_limit(10_000_000);
            assert_all(&stored_full(dev, 9_990_000, 1.0)?, 1.0);
            Ok(())
        });
    });
}

#[test]
fn small_pending_results_give_up_the_arrays_that_they_pin() {
    alone(|| {
        on_every_device(|dev| {
            dev.set_memory_limit(256 * MIB);
            let mut log = Vec::new();
            for iteration in 0..50 {
                let x = Array::<f64>::full(dev, [2 * MIB], f64::from(iteration)).eval()?;
                // Neither of the two pins `x` alone.
                log.push(((&x * 2.0).cast::<u8>(), x.greater(20.0)));
            }
            for (iteration, (doubled, is_late)) in (0..).zip(&log) {
                assert_all(doubled, 2 * iteration);
                assert_all(is_late, iteration > 20);
            }
            assert!(dev.memory().peak <= 256 * MIB);
            Ok(())
        });
    });
}

#[test]
fn a_failure_in_the_second_kernel_loses_nothing() {
    alone(|| {
        on_every_device(|dev| {
            dev.set_memory_limit(4 * MIB);
            // Only `row` holds its input, which its kernel alone could overwrite.
            let row = stored_full(dev, MIB, 1.0)? + 1.0;
            let table = &row * Array::full(dev, [8, 1], 3.0);
            let error = eval((&row, &table)).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::OutOfMemory);
            let message = error.to_string();
            let expected = format!(
                "eval: 2097152 × f32 (8388608 bytes) on {dev}: \
                 out of memory with 1048576 bytes in use: the limit is 4194304 ({}:",
                file!()
            );
            assert!(message.starts_with(&expected), "{message}");
            table.check()?;
            assert_eq!(dev.memory().in_use, MIB);

            dev.set_memory_limit(16 * MIB);
            eval((&row, &table))?;
            assert_all(&row, 2.0);
            assert_all(&table, 6.0);
            Ok(())
        });
    });
}

#[test]
fn the_pool_does_not_hoard() {
    alone(|| {
        on_every_device(|dev| {
            dev.set_memory_limit(256 * MIB);
            for size in 10..=60 {
                stored_full(dev, size * MIB, 1.0)?;
                assert!(dev.memory().pooled <= 2 * 64 * MIB);
            }
            assert_all(&stored_full(dev, 200 * MIB, 1.0)?, 1.0);
            dev.set_memory_limit(0);
            assert_eq!((dev.memory().in_use, dev.memory().pooled), (0, 0));
            Ok(())
        });
    });
}

#[test]
fn a_size_that_no_device_has_is_an_error() {
    alone(|| {
        on_every_device(|dev| {
            for limit in [MIB, usize::MAX] {
                dev.set_memory_limit(limit);
                for len in [1 << 46, isize::MAX as usize] {
                    let error = Array::<f64>::ones(dev, [len]).to_vec().unwrap_err();
                    assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{error}");
                    assert!(error.to_string().contains(&format!("({} bytes)", len as u128 * 8)));
                }
            }
            assert_eq!((stored(dev, &[1]) + 1).item()?, 2);
            Ok(())
        });
    });
}

#[test]
fn a_loop_that_cannot_be_evaluated_keeps_its_value() {
    alone(|| {
        let test = || {
            on_every_device(|dev| {
                let start = stored(dev, &[0_i32]);
                let ones: Vec<_> = (0..1000).map(|_| stored(dev, &[1])).collect();
                dev.set_memory_limit(0);
                let [dropped, kept] =
                    [(); 2].map(|()| (0..50_000).fold(start.clone(), |x, _| &x + 1));
                drop(dropped);
                let moved = ones.iter().fold(start, |x, one| x + one);
                assert_eq!(kept.item().unwrap_err().kind(), ErrorKind::OutOfMemory);
                dev.set_memory_limit(dev.memory().in_use + 4096);
                assert_eq!((kept.item()?, moved.item()?), (50_000, 1000));
                Ok(())
            });
        };
        thread::Builder::new().stack_size(256 << 10).spawn(test).unwrap().join().unwrap();
    });
}

#[test]
fn a_log_of_norms_does_not_pin_small_arrays() {
    alone(|| {
        on_every_device(|dev| {
            dev.set_memory_limit(2 * MIB);
            let mut log = Vec::new();
            for iteration in 0..500 {
                log.push(stored_full(dev, 16 << 10, iteration as f32)?.max());
            }
            log.iter()
                .enumerate()
                .for_each(|(iteration, entry)| assert_all(entry, iteration as f32));
            Ok(())
        });
    });
}

#[test]
fn a_loop_over_all_pairs_stores_its_points_and_not_their_differences() {
    alone(|| {
        on_every_device(|dev| {
            dev.set_memory_limit(MIB);
            let pull = |at: &Array<f32>| {
                let apart = at.insert_axis(0) - at.insert_axis(1);
                let squares = apart.powi(2).sum_axis(-1) + 0.01;
                (apart / (&squares * squares.sqrt()).insert_axis(-1)).sum_axis(1)
            };
            let start = Array::<f32>::uniform(dev, [1024, 3], 1).eval()?;
            let (mut at, mut speed) = (start.clone(), &start * 0.0);
            for _ in 0..8 {
                speed += pull(&at) * 1e-3;
                at += &speed * 1e-3;
            }
            // Each moves, and their centre stays.
            assert!((&at - &start).abs().max_axis(1).min().item()? > 0.0);
            assert!((at - start).mean_axis(0).abs().max().item()? < 1e-5);
            Ok(())
        });
    });
}
