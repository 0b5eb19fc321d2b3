//! Loops that never call `eval`.

use std::thread;

use ndexpr::prelude::*;

use crate::support::{assert_all, on_every_device, stored};

#[test]
fn a_deep_tree_fits_a_small_stack() {
    let test = || {
        on_every_device(|dev| {
            let (mut moved, mut linked) = (stored(dev, &[0_i32]), stored(dev, &[0_i32]));
            let ((), stats) = dev.measure(|| {
                for _ in 0..200_000 {
                    moved += 1;
                    linked = &linked + 1;
                }
            });
            assert!(stats.compiles <= 4, "{stats:?}");
            drop(moved.clone());
            assert_eq!(moved.item()?, 200_000);
            assert_eq!(linked.item()?, 200_000);
            Ok(())
        });
    };
    thread::Builder::new().stack_size(256 << 10).spawn(test).unwrap().join().unwrap();
}

#[test]
fn shared_nodes_do_not_multiply() {
    on_every_device(|dev| {
        let (doubled, stats) =
            dev.measure(|| (0..60).fold(stored(dev, &[1.0_f64]), |x, _| &x + &x).item());
        assert_eq!((doubled?, stats.launches), (2_f64.powi(60), 1));

        let diamond = |x: Array<i64>, _| -&x - (-&x - (&x + &x));
        let (doubled, stats) = dev.measure(|| (0..60).fold(stored(dev, &[1]), diamond).item());
        assert_eq!((doubled?, stats.launches), (1 << 60, 1));
        Ok(())
    });
}

#[test]
fn seven_hundred_operands() {
    on_every_device(|dev| {
        let arrays: Vec<_> =
            (1..=700).map(|k| Array::from_slice(dev, [3, 3], &[k as f32; 9]).unwrap()).collect();
        let sum = arrays[1..].iter().fold(arrays[0].clone(), |sum, array| sum + array);
        assert_all(&sum, 245_350.0);
        Ok(())
    });
}

#[test]
fn a_loop_that_is_read_on_every_iteration_settles() {
    on_every_device(|dev| {
        let (mut x, gradient) = (stored(dev, &[0.0_f32]), stored(dev, &[2.0_f32]));
        for iteration in 1..=200 {
            let (doubled, stats) = dev.measure(|| {
                x += &gradient * 0.5;
                (&x * 2.0).item()
            });
            assert_eq!((doubled?, stats.launches), (2.0 * iteration as f32, 1));
            assert!(iteration < 4 || stats.compiles == 0, "iteration {iteration} compiled");
            assert!(x.tree().lines().count() < 12, "{}", x.tree());
        }
        Ok(())
    });
}

#[test]
fn two_variables_that_feed_each_other_settle() {
    on_every_device(|dev| {
        let (mut position, mut speed) = (stored(dev, &[1.0_f32]), stored(dev, &[0.0_f32]));
        let (mut host_position, mut host_speed) = (1.0_f32, 0.0_f32);
        let mut run = |iterations| {
            for _ in 0..iterations {
                position += &speed * 0.01;
                speed = &speed * 0.999 - (&position * 0.01 + 0.001);
                host_position += host_speed * 0.01;
                host_speed = host_speed * 0.999 - (host_position * 0.01 + 0.001);
            }
        };
        run(100);
        let ((), stats) = dev.measure(|| run(2000));
        assert_eq!(stats.compiles, 0);
        assert!(stats.launches <= 200, "{stats:?}");
        assert_eq!((position.item()?, speed.item()?), (host_position, host_speed));
        Ok(())
    });
}

#[test]
fn heavy_functions_are_bounded_by_their_code() {
    on_every_device(|dev| {
        let start = stored(dev, &[1.0_f32]);
        let lazy = (0..200).fold(start.clone(), |x, _| x.sin());
        assert!(lazy.tree().lines().count() <= 22);
        let stepwise = (0..200).try_fold(start, |x, _| x.sin().eval())?;
        assert_eq!(lazy.item()?, stepwise.item()?);
        Ok(())
    });
}
