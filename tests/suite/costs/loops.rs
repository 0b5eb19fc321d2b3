//! Loops.

use ndexpr::prelude::*;
use ndexpr::{ErrorKind, Result};

use super::{alone_on_every_device, cost, smoothed};
use crate::support::{MIB, assert_all, counting, on_every_device, stored, stored_full};

#[test]
fn a_loop_that_keeps_a_log_holds_a_few_fields() {
    let entries = [|u: &Array<f32>| (u * u).sum(), |u: &Array<f32>| u.slice(s![3, 5])];
    alone_on_every_device(|dev| {
        for (entry, expected) in entries.into_iter().zip([4.0 * 512.0 * 1024.0, 2.0]) {
            let (log, stats, peak) = cost(dev, || {
                let (mut u, mut log) = (Array::full(dev, [512, 1024], 2.0).eval()?, Vec::new());
                for _ in 0..200 {
                    u = smoothed(&u);
                    log.push(entry(&u));
                }
                Array::stack(0, &log).eval()
            });
            assert_all(&log, expected);
            assert!(
                peak < 4 * 2 * MIB && stats.plans <= 10 && stats.compiles <= 8,
                "{peak} {stats:?}"
            );
        }
        Ok(())
    });
}

#[test]
fn a_plan_serves_other_offsets_and_lengths() {
    alone_on_every_device(|dev| {
        let n = 600;
        let m = Array::<i64>::arange(dev, n * n).reshape([n, n]).eval()?;
        let (outcome, stats) = dev.measure(|| {
            (0..n - 1).try_for_each(|k| {
                let (first, count) = ((k * n + k) as i64, (n - k) as i64);
                let tail = (m.slice(s![k, k..]) * 2).sum().item()?;
                assert_eq!(tail, count * (2 * first + count - 1));
                let steps = m.slice(s![k + 1, ..k + 1]) - m.slice(s![k, ..k + 1]);
                assert_all(&steps, n as i64);
                Ok(())
            })
        });
        assert!(stats.plans <= 20, "{stats:?}");
        outcome
    });
}

#[test]
fn a_loop_that_tests_for_convergence_computes_each_step_once() {
    on_every_device(|dev| {
        let mut x = stored_full(dev, 4 * MIB, 1.0)?;
        for _ in 0..4 {
            let error = (1..8).fold(x.clone(), |own, _| own.sin().exp()) - &x;
            let is_far = error.abs().greater(1e-6).any();
            x += error * 0.5;
            assert!(is_far.item()?);
            let next = x.explain()?;
            assert!(!next.contains("sin"), "{next}");
        }
        Ok(())
    });
}

#[test]
fn a_total_of_fresh_arrays_holds_few_of_them() {
    alone_on_every_device(|dev| {
        let host = vec![1.0_f32; 4 * MIB];
        let makers: [&dyn Fn() -> Result<Array<f32>>; 2] =
            [&|| stored_full(dev, 16 * MIB, 1.0), &|| Array::from_slice(dev, [4 * MIB], &host)];
        for fresh in makers {
            let (total, stats, peak) = cost(dev, || {
                let mut total = Array::<f32>::zeros(dev, [4 * MIB]);
                (0..100).try_for_each(|_| fresh().map(|fresh| total += fresh))?;
                total.eval()
            });
            assert_all(&total, 100.0);
            assert!(peak <= 3 * 16 * MIB && stats.compiles <= 5, "{peak} {stats:?}");
        }
        Ok(())
    });
}

#[test]
fn a_long_log_of_means_fits_under_a_limit() {
    alone_on_every_device(|dev| {
        dev.set_memory_limit(32 * MIB);
        for is_stored in [false, true] {
            let (log, stats, peak) = cost(dev, || {
                let (mut x, mut log) = (Array::<f32>::zeros(dev, [1000]).eval()?, Vec::new());
                for _ in 0..10_000 {
                    x = if is_stored { (x + 1.0).eval()? } else { x + 1.0 };
                    log.push(x.mean());
                }
                Ok(log)
            });
            assert!(peak < 5 * MIB && stats.plans < 20, "{peak} {stats:?}");
            assert_eq!(
                [log[0].item()?, log[8191].item()?, log[9999].item()?],
                [1.0, 8192.0, 10_000.0]
            );
        }
        Ok(())
    });
}

#[test]
fn rk4_runs_in_place_and_a_second_run_compiles_nothing() {
    let lorenz =
        |[x, y, z]: &[Array<f32>; 3]| [(y - x) * 10.0, x * (28.0 - z) - y, x * y - z * 2.5];
    let moved = |from: &[Array<f32>; 3], slope: &[Array<f32>; 3], by| {
        [0, 1, 2].map(|i| &from[i] + &slope[i] * by)
    };
    alone_on_every_device(|dev| {
        let run = |has_eval: bool| {
            let mut state = [1.0, 2.0, 3.0].map(|start| stored_full(dev, 64 << 10, start).unwrap());
            cost(dev, || {
                for _ in 0..100 {
                    let k1 = lorenz(&state);
                    let k2 = lorenz(&moved(&state, &k1, 0.005));
                    let k3 = lorenz(&moved(&state, &k2, 0.005));
                    let k4 = lorenz(&moved(&state, &k3, 0.01));
                    let slope = [0, 1, 2].map(|i| &k1[i] + (&k2[i] + &k3[i]) * 2.0 + &k4[i]);
                    state = moved(&state, &slope, 0.01 / 6.0);
                    drop((k1, k2, k3, k4, slope));
                    eval(&state[..3 * usize::from(has_eval)])?;
                }
                eval(&state).and_then(|()| state[0].to_vec())
            })
        };
        let [(plain, first, peak), (_, second, _), (by_hand, ..)] = [false, false, true].map(run);
        assert!(first.compiles <= 3 && first.launches <= 50 && peak == 0, "{peak} {first:?}");
        assert!((second.compiles, second.plans) == (0, 0) && plain == by_hand, "{second:?}");
        Ok(())
    });
}

#[test]
fn a_ring_of_arrays_settles_on_a_few_kernels() {
    on_every_device(|dev| {
        for (count, most_compiles) in [(20, 3), (200, 8)] {
            let mut ring = Vec::from_iter((0..count as i32).map(|start| stored(dev, &[start; 8])));
            let mut host = Vec::from_iter(0..count as i32);
            let (next, last) = (|i: usize| (i + 1) % count, |i: usize| (i + count - 1) % count);
            let ((), stats, _) = cost(dev, || {
                for _ in 0..200 {
                    ring = (0..count)
                        .map(|i| (&ring[last(i)] + &ring[next(i)]) * 3 + &ring[i])
                        .collect();
                    let mix = |i| {
                        host[last(i)]
                            .wrapping_add(host[next(i)])
                            .wrapping_mul(3)
                            .wrapping_add(host[i])
                    };
                    host = (0..count).map(mix).collect();
                }
                eval(&ring)
            });
            assert!(stats.compiles <= most_compiles && stats.plans <= 6, "{count}: {stats:?}");
            ring.iter().zip(host).for_each(|(array, expected)| assert_all(array, expected));
        }
        Ok(())
    });
}

#[test]
fn a_loop_after_a_failure_takes_few_plans_and_no_memory() {
    alone_on_every_device(|dev| {
        let run = |mut y: Array<f32>, is_fed: bool| {
            cost(dev, || {
                for _ in 0..3000 {
                    y = &y * 0.5 + y.roll(0, 1);
                    if is_fed {
                        y += stored_full(dev, 16 << 10, 0.0)?;
                    }
                }
                Ok(y.eval().map_err(|error| error.kind()).err())
            })
        };
        let x = stored_full(dev, 16 << 10, 0.0)?;
        for is_fed in [false, true] {
            let (error, stats, peak) = run(x.take(0, Array::<i32>::arange(dev, 4096) + 1), is_fed);
            assert!(error == Some(ErrorKind::OutOfRange) && stats.plans < 10, "{stats:?}");
            assert!(peak < 2 * MIB, "{peak}");
        }
        dev.set_memory_limit(0);
        let (error, stats, peak) = run(x.clone(), false);
        assert!(
            error == Some(ErrorKind::OutOfMemory) && stats.plans < 40 && peak == 0,
            "{stats:?}"
        );
        Ok(())
    });
}

#[test]
fn a_step_shares_a_pass_with_the_error_that_it_corrects() {
    on_every_device(|dev| {
        let (mean, mut turns) = (stored_full(dev, 32 * MIB, 1.0)?, 0);
        let mut anomaly = (&mean * 1.2).eval()?;
        let (outcome, stats) = dev.measure(|| -> Result<()> {
            loop {
                let error = &anomaly - anomaly.sin() * 0.5 - &mean;
                anomaly = &anomaly - &error / (1.0 - anomaly.cos() * 0.5);
                turns += 1;
                let is_near = error.abs().max().item()? < 1e-6;
                assert!(anomaly.explain()?.starts_with("0 kernels"));
                if is_near {
                    return Ok(());
                }
            }
        });
        outcome?;
        let for_one_maximum = dev.measure(|| mean.max().eval()).1.launches;
        assert_eq!(stats.launches, turns * for_one_maximum);
        assert!((anomaly - 1.498_701_1).abs().max().item()? < 1e-6);
        Ok(())
    });
}

#[test]
fn turns_that_read_a_row_and_a_column_share_a_pass() {
    on_every_device(|dev| {
        // A pass must take long beside a launch, which on a GPU needs far more elements.
        let (n, turns) = (if *dev == Device::cpu() { 512 } else { 5800 }, 24);
        let index = Array::<i32>::arange(dev, n);
        let direct = ((index.insert_axis(1) - &index).powi(2)).eval()?;
        let shortest = |is_eager: bool| -> Result<Array<i32>> {
            let mut distance = direct.clone();
            for k in 0..turns {
                let by_way_of = distance.slice(s![.., k..=k]) + distance.slice(s![k..=k, ..]);
                distance = distance.minimum(by_way_of);
                if is_eager {
                    distance.eval()?;
                }
            }
            let shown = distance.explain()?;
            assert!(is_eager || shown.contains("add, minimum, add, minimum"), "{shown}");
            distance.eval()
        };
        let (plain, eager) = (shortest(false)?, shortest(true)?);
        assert!(plain.equal(&eager).all().item()?);
        assert_eq!(plain.slice(s![0, 20]).item()?, 20);
        Ok(())
    });
}

#[test]
fn a_slice_that_shrinks_on_each_turn_takes_a_few_plans() {
    alone_on_every_device(|dev| {
        let mut rest = counting(dev, &[400]).slice(s![..;-1]);
        let (outcome, stats) = dev.measure(|| {
            for first in (100..400).rev() {
                assert_eq!(rest.slice(s![0]).item()?, first);
                rest = rest.slice(s![1..]);
            }
            Ok(())
        });
        assert!(stats.plans <= 3 && stats.launches == 300, "{stats:?}");
        outcome
    });
}

#[test]
fn variables_that_outlive_an_eval_are_not_computed_again() {
    on_every_device(|dev| {
        let samples = Array::<f32>::ones(dev, [1 << 16, 64]).eval()?;
        let mut weights = Array::<f32>::zeros(dev, [64]).eval()?;
        let mut launches = Vec::new();
        for _ in 0..20 {
            let errors = samples.dot(&weights).sigmoid() - 1.0;
            let gradient = errors.dot(&samples) / 65_536.0;
            weights -= &gradient / 128.0;
            let (outcome, stats) = dev.measure(|| weights.eval());
            launches.push(outcome.map(|_| stats.launches)?);
        }
        assert_eq!(launches, [launches[0]; 20]);
        Ok(())
    });
}

#[test]
fn a_long_plan_that_repeats_is_one_graph_on_cuda() {
    on_every_device(|dev| {
        let start = || Array::<i64>::arange(dev, 40 * 40).reshape([40, 40]);
        let turn =
            |m: Array<i64>, factor: i64| (0..10).fold(m, |m, axis| m.cumsum(axis % 2) * factor);
        let (mut m, mut expected) = (start().eval()?, start().to_device(&Device::cpu())?);
        let (outcome, stats) = dev.measure(|| {
            // The factor changes now and then, and so do the buffers.
            (0..20)
                .try_for_each(|count| turn(m.clone(), 1 + count / 4 * 2).eval().map(|new| m = new))
        });
        outcome?;
        expected = (0..20).fold(expected, |m, count| turn(m, 1 + count / 4 * 2));
        assert!(m.to_vec()? == expected.to_vec()?);
        assert_eq!(stats.graphs >= 15, dev.to_string().starts_with("cuda"), "{stats:?}");
        Ok(())
    });
}

#[test]
fn passes_along_one_long_row_take_a_launch_each_on_a_large_gpu() {
    on_every_device(|dev| {
        let kernels = |length: usize| {
            let [x, y] =
                [1, 2].map(|seed| Array::<f32>::uniform(dev, [length], seed).eval().unwrap());
            let residual = &x - &y * (x.dot(&y) / y.dot(&y));
            (&residual / residual.norm_l2()).explain().map(|plan| plan.matches("\nkernel ").count())
        };
        let is_large = dev.to_string().starts_with("cuda");
        assert!(kernels(1000)? == 1 && (kernels(32_000)? > 1 || !is_large));
        Ok(())
    });
}

#[test]
fn a_small_expression_that_repeats_becomes_a_graph_and_follows_its_arguments() {
    on_every_device(|dev| {
        let x = Array::<i32>::arange(dev, 4).eval()?;
        let (outcome, stats) = dev.measure(|| {
            (0..200).map(|turn| turn / 40).try_for_each(|k| {
                (&x * k + 1).to_vec().map(|own| assert_eq!(own, [0, 1, 2, 3].map(|x| x * k + 1)))
            })
        });
        assert_eq!(stats.graphs >= 100, dev.to_string().starts_with("cuda"), "{stats:?}");
        outcome
    });
}
