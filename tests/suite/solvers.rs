//! Whole loops with reductions in them, which never call `eval` and never wait for the host.

#[path = "../../benches/programs/loops.rs"]
mod loops;

use ndexpr::prelude::*;

use crate::support::{MIB, alone, counting, on_every_device};

const SIDE: usize = 256;
const ARRAY_BYTES: usize = SIDE * SIDE * 4;

#[test]
fn loops_settle_and_stay_near_their_cost_with_eval_by_hand() {
    alone(|| {
        on_every_device(|dev| {
            for (name, start) in loops::PROGRAMS {
                let [lazy, by_hand] = [false, true].map(|by_hand| {
                    let mut iteration = start(dev, SIDE);
                    (0..20).for_each(|_| drop(iteration(by_hand)));
                    let in_use_after = |_| (drop(iteration(by_hand)), dev.memory().in_use).1;
                    let (bytes, stats) = dev.measure(|| (0..100).map(in_use_after).max().unwrap());
                    assert_eq!(stats.compiles, 0, "{name}");
                    assert!(bytes <= 9 * ARRAY_BYTES, "{name} took {bytes} bytes");
                    (stats.launches as f64, iteration(by_hand).to_ndarray().unwrap())
                });
                assert!(lazy.0 <= 1.25 * by_hand.0, "{name}: {} launches", lazy.0);
                let distance = (&lazy.1 - &by_hand.1).pow2().sum() / by_hand.1.pow2().sum();
                assert!(distance.sqrt() < 1e-4, "{name} differs by {distance}");
            }
            Ok(())
        });
    });
}

#[test]
fn a_loop_that_reads_its_sum_on_every_iteration_settles() {
    on_every_device(|dev| {
        let (mut x, gradient) = (Array::<i32>::zeros(dev, [4]), counting(dev, &[4]));
        for iteration in 1..=60 {
            let (sum, stats) = dev.measure(|| {
                x += &gradient * 2;
                x.sum().item()
            });
            assert_eq!((sum?, stats.launches), (12 * iteration, 1));
            assert!(iteration < 8 || stats.compiles == 0, "iteration {iteration} compiled");
        }
        Ok(())
    });
}

#[test]
fn no_loop_stores_a_table_of_differences() {
    alone(|| {
        let dev = &Device::cpu();
        let points = counting(dev, &[256, 1, 64]);
        let mut centres = counting(dev, &[64, 64]);
        for _ in 0..40 {
            let differences = &points - &centres;
            let (least, greatest) = (differences.min_axis(0), differences.max_axis(0));
            centres = (0..30).fold(&centres + least - greatest, |centres, _| centres + 1)
                + differences.min().signum();
        }
        assert_eq!(centres.min().item().unwrap(), 40 * (30 - 255 * 64) + 38);
        assert!(dev.memory().peak < MIB, "{:?}", dev.memory());
    });
}
