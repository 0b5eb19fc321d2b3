//! Whole loops with reductions in them, which never call `eval` and never wait for the host.

use ndexpr::prelude::*;

use crate::support::{MIB, alone, counting, on_every_device};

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
