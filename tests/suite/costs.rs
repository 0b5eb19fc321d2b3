//! Plain programs, with no `eval`, and what they may cost in launches, compiles, plans, waits and bytes.
#![allow(clippy::reversed_empty_ranges, reason = "a negative bound counts from the end")]

use std::thread;

use ndexpr::prelude::*;
use ndexpr::{ErrorKind, Result, Stats};

use crate::support::{MIB, alone, assert_all, counting, on_every_device, stored, stored_full};

/// What `work` asks of the device, and the most bytes that it holds beyond those held already.
fn cost<R>(dev: &Device, work: impl FnOnce() -> Result<R>) -> (R, Stats, usize) {
    let before = dev.memory().in_use;
    dev.reset_peak();
    let (outcome, stats) = dev.measure(work);
    (outcome.unwrap(), stats, dev.memory().peak.saturating_sub(before))
}

fn alone_on_every_device(test: impl Fn(&Device) -> Result<()>) {
    alone(|| on_every_device(&test));
}

fn smoothed(u: &Array<f32>) -> Array<f32> {
    (u.roll(0, 1) + u.roll(0, -1) + u.roll(1, 1) + u.roll(1, -1)) * 0.25
}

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
fn a_large_reduction_over_two_layouts_reads_them_in_tiles() {
    on_every_device(|dev| {
        let n = 2049;
        let a = Array::<i64>::arange(dev, n * n).reshape([n, n]).eval()?;
        let is_tiled = |sum: &Array<i64>| sum.explain().unwrap().contains("two layouts");
        let (rows, most) = ((&a - a.t()).sum_axis(1), (&a * a.t()).max());
        assert!(is_tiled(&rows) && is_tiled(&most) && is_tiled(&(&a + a.t()).sum_axis(0)));
        assert!(!is_tiled(&(a.t() + a.t()).sum()) && !is_tiled(&(a.t() + a.row(0)).sum()));
        let n = n as i64;
        let expected = (0..n).map(|row| (n - 1) * (row * n - n * (n - 1) / 2));
        assert_eq!(rows.to_vec()?, Vec::from_iter(expected));
        assert_eq!(most.item()?, (n * n - 1).pow(2));
        Ok(())
    });
}

#[test]
fn arrays_from_other_threads_are_let_go() {
    alone_on_every_device(|dev| {
        let fresh = || Array::from_slice(dev, [10_000], &[1.0_f32; 10_000]).unwrap();
        let on_a_thread = |work: &mut (dyn FnMut() + Send)| {
            thread::scope(|scope| scope.spawn(work).join().unwrap());
        };
        let (log, _, log_peak) = cost(dev, || {
            let mut log = Vec::new();
            for _ in 0..500 {
                let mut sent = None;
                on_a_thread(&mut || sent = Some(fresh()));
                log.extend(sent.map(|own| own.sum()));
            }
            Array::stack(0, &log).eval()
        });
        assert_all(&log, 10_000.0);
        let (total, _, total_peak) = cost(dev, || {
            let mut total = fresh();
            (1..500).for_each(|_| on_a_thread(&mut || total += fresh()));
            total.eval()
        });
        assert_all(&total, 500.0);
        assert!(log_peak.max(total_peak) < 4 * MIB, "{log_peak} {total_peak}");
        Ok(())
    });
}

#[test]
fn an_unchecked_take_does_not_make_a_later_write_copy() {
    on_every_device(|dev| {
        let (mut x, at) = (stored_full(dev, 4000, 1.0)?, stored_full(dev, 4000, 50.0)?);
        let mut total = Array::<f32>::scalar(dev, 0.0);
        let (outcome, stats) = dev.measure(|| {
            for index in 0..100 {
                total += x.take(0, at.slice(s![index]).cast::<i32>());
                x.assign_slice(s![index], 2.0)?;
            }
            eval((&x, &total))
        });
        assert_eq!((total.item()?, stats.bytes_copied), (51.0 + 2.0 * 49.0, 0));
        outcome
    });
}

#[test]
fn an_index_that_was_checked_keeps_its_value() {
    on_every_device(|dev| {
        // The sum is 0 or 100, by the order of its terms.
        let terms =
            Array::from_slice(dev, [8192, 5], &[1e20_f32, 0.0, -1e20, 0.0, 100.0].repeat(8192))?;
        let (table, indices) = (stored(dev, &[10, 11]), terms.sum_axis(1).cast::<i32>());
        let is_in_range = table.take(0, &indices).eval().is_ok();
        let spread = table.take(0, &indices).insert_axis(1).broadcast([8192, 3]);
        assert_eq!(spread.eval().is_ok(), is_in_range);
        assert!(!is_in_range || indices.to_vec()? == [0; 8192]);

        let mut bad = table.take(0, Array::scalar(dev, 2.0_f32).cast::<i32>());
        assert_eq!(
            bad.view_mut().assign(1).map_err(|error| error.kind()),
            Err(ErrorKind::OutOfRange)
        );
        Ok(())
    });
}

#[test]
fn a_column_that_every_row_reads_is_gathered_once() {
    on_every_device(|dev| {
        let m = Array::<i32>::arange(dev, 1 << 24).reshape([4096, 4096]).eval()?;
        let kernels = |own: &Array<i32>| own.explain().unwrap().matches("\nkernel ").count();
        let (across, down) = (&m - m.column(1), &m - m.column(1).insert_axis(1));
        assert_eq!([&across, &down, &(&m - m.row(1))].map(kernels), [2, 1, 1]);
        assert_eq!(across.slice(s![3, 2]).item()?, 4097);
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
fn a_sum_of_shifted_taps_needs_no_temporary() {
    alone_on_every_device(|dev| {
        let x = Array::<f32>::ones(dev, [512, 512]).eval()?;
        let (sum, stats, peak) = cost(dev, || {
            let mut sum = x.zeros_like();
            for (i, j) in (0..25).map(|tap| (tap / 5, tap % 5)) {
                sum += x.pad([(2, 2); 2], 0.0).slice(s![i..i + 512, j..j + 512]);
            }
            sum.eval()
        });
        // PoCL takes half as many arguments as the others, and so one more kernel.
        let most = if dev.to_string().starts_with("opencl") { 4 } else { 3 };
        assert!(peak == MIB && stats.launches <= most, "{peak} {stats:?}");
        assert_eq!([sum.slice(s![0, 0]).item()?, sum.slice(s![9, 9]).item()?], [9.0, 25.0]);
        Ok(())
    });
}

#[test]
fn a_large_reader_of_a_row_does_not_make_a_write_copy() {
    alone_on_every_device(|dev| {
        let (mut c, mut m) =
            (Array::<i32>::zeros(dev, [512, 512]).eval()?, counting(dev, &[512, 512]));
        let ((), stats, peak) = cost(dev, || {
            for k in 0..100 {
                c += m.row(k);
                m.row_mut(k).assign(0)?;
            }
            eval((&c, &m))
        });
        assert!(
            stats.bytes_copied == 0 && peak < MIB / 8 && stats.launches <= 200,
            "{peak} {stats:?}"
        );
        assert_eq!(c.slice(s![7, 1]).item()?, 512 * 4950 + 100);
        assert_all(&m.slice(s![..100, ..]), 0);
        Ok(())
    });
}

#[test]
fn a_stencil_in_its_own_interior_is_one_pass() {
    on_every_device(|dev| {
        let mut u = counting(dev, &[300, 500]);
        let ((), stats, _) = cost(dev, || {
            u.assign_slice(s![1..-1, 1..-1], u.slice(s![2.., 1..-1]) - u.slice(s![1..-1, ..-2]))?;
            eval(&u)
        });
        assert_eq!((stats.launches, stats.bytes_copied), (1, 0));
        assert_all(&u.slice(s![1..-1, 1..-1]), 501);
        assert!(u.column(-1).to_vec()?.into_iter().eq((0..300).map(|row| 500 * row + 499)));
        Ok(())
    });
}

#[test]
fn the_edges_of_a_plate_are_written_in_one_launch() {
    let (top, bottom, left, right) = (s![0, ..], s![-1, ..], s![.., 0], s![.., -1]);
    let edges: [&[ndexpr::ndarray::SliceInfoElem]; 4] =
        [top.as_ref(), bottom.as_ref(), left.as_ref(), right.as_ref()];
    let inside = [s![1, ..], s![-2, ..], s![.., 1], s![.., -2]];
    on_every_device(|dev| {
        // Numbers, then a copy of the neighbours, then of the far side; each in two orders.
        for (way, order) in (0..3).flat_map(|way| [(way, [0, 1, 2, 3]), (way, [3, 0, 2, 1])]) {
            let mut u = counting(dev, &[300, 500]);
            let mut host = u.to_ndarray()?;
            let ((), stats, _) = cost(dev, || {
                for edge in order {
                    let from = inside[edge ^ (way / 2)].as_ref();
                    if way == 0 {
                        u.assign_slice(edges[edge], edge as i32)?;
                        host.slice_mut(edges[edge]).fill(edge as i32);
                    } else {
                        u.assign_slice(edges[edge], u.slice(from))?;
                        let source = host.slice(from).to_owned();
                        host.slice_mut(edges[edge]).assign(&source);
                    }
                }
                eval(&u)
            });
            assert_eq!((stats.launches, stats.bytes_copied), (1, 0), "{way} {order:?}");
            assert!(u.to_ndarray()? == host, "{way} {order:?}");
        }
        Ok(())
    });
}

#[test]
fn writes_to_two_arrays_share_a_launch() {
    on_every_device(|dev| {
        let [mut x, mut v] = [(); 2].map(|()| counting(dev, &[100]));
        let ((), stats, _) = cost(dev, || {
            let mut inner = v.slice_mut(s![1..-1]);
            inner *= 2;
            let mut inner = x.slice_mut(s![1..-1]);
            inner += v.slice(s![1..-1]);
            eval((&x, &v))
        });
        assert_eq!((stats.launches, stats.allocations), (1, 0));
        assert!(x.to_vec()?.into_iter().eq((0..99).map(|at| 3 * at).chain([99])));
        Ok(())
    });
}

#[test]
fn a_join_stores_each_part_in_its_place() {
    alone_on_every_device(|dev| {
        for count in [8, 64] {
            let parts = Vec::from_iter(
                (0..count).map(|part| stored_full(dev, MIB / 8, part as f32).unwrap()),
            );
            let (joined, stats, peak) = cost(dev, || Array::concatenate(0, &parts).eval());
            assert_eq!((peak, stats.launches), (count * MIB / 8, count as u64));
            assert!(stats.compiles <= 1);
            assert!(joined.to_vec()?.into_iter().eq((0..count << 15).map(|at| (at >> 15) as f32)));
        }
        let rows = Vec::from_iter((0..50).map(|row| stored(dev, &[row; 40])));
        let (stacks, stats, _) = cost(dev, || {
            (1..=50).map(|count| Array::stack(0, &rows[..count]).eval()).collect::<Result<Vec<_>>>()
        });
        assert!(stats.compiles <= 3, "{stats:?}");
        assert!(stacks[49].column(7).to_vec()?.into_iter().eq(0..50));
        Ok(())
    });
}

#[test]
fn a_lattice_step_is_one_pass_and_never_waits() {
    on_every_device(|dev| {
        let speeds = Array::from_slice(dev, [9, 1, 1], &[0, 1, 0, -1, 0, 1, -1, -1, 1])?;
        let opposite = stored(dev, &[0, 3, 4, 1, 2, 7, 8, 5, 6]);
        let step = |f: &Array<i64>| {
            let planes = (0..9).map(|i| f.index_axis(0, i).roll(0, i % 3 - 1).roll(1, i / 3 - 1));
            let f = Array::stack(0, &Vec::from_iter(planes));
            let (mass, along, across) =
                (f.sum_axis(0), (&f * &speeds).sum_axis(0), (&f * &f).sum_axis(0));
            mass.greater(across).select(f.take(0, &opposite), &f + mass + along * &speeds)
        };
        let start = counting(dev, &[9, 64, 64]).cast::<i64>().eval()?;
        let (f, stats, _) = cost(dev, || (0..40).fold(start.clone(), |f, _| step(&f)).eval());
        assert!(stats.launches <= 2 * 40 && stats.waits == 0, "{stats:?}");
        let small = (0..40)
            .try_fold(start.to_device(&Device::cpu())?, |f, _| lattice_step_on_the_host(&f))?;
        assert!(f.to_vec()? == small.to_vec()?);
        Ok(())
    });
}

fn lattice_step_on_the_host(f: &Array<i64>) -> Result<Array<i64>> {
    let (old, speeds) = (f.to_vec()?, [0, 1, 0, -1, 0, 1, -1, -1, 1]);
    let mut new = old.clone();
    for (row, column) in (0..64 * 64).map(|at| (at / 64, at % 64)) {
        let from =
            |i: usize| old[i * 4096 + (row + 65 - i % 3) % 64 * 64 + (column + 65 - i / 3) % 64];
        let sum = |weight: &dyn Fn(usize) -> i64| {
            (0..9).fold(0_i64, |sum, i| sum.wrapping_add(from(i).wrapping_mul(weight(i))))
        };
        let (mass, along, across) = (sum(&|_| 1), sum(&|i| speeds[i]), sum(&from));
        for (i, opposite) in [0, 3, 4, 1, 2, 7, 8, 5, 6].into_iter().enumerate() {
            let mixed = from(i).wrapping_add(mass).wrapping_add(along.wrapping_mul(speeds[i]));
            new[i * 4096 + row * 64 + column] = if mass > across { from(opposite) } else { mixed };
        }
    }
    Array::from_vec(f.device(), f.shape(), new).map_err(Into::into)
}

#[test]
fn a_take_waits_only_for_indices_that_may_be_bad() {
    on_every_device(|dev| {
        let table = counting(dev, &[100]);
        let waits = |indices: &Array<i64>| cost(dev, || table.take(0, indices).eval()).1.waits;
        let unknown = (Array::<f32>::arange(dev, 50) * 2.0).cast::<i64>().eval()?;
        let bounded = [
            stored(dev, &[-100, 99]),
            Array::arange(dev, 100).slice(s![..;-1]).eval()?,
            (&unknown * 77).rem_euclid(100),
            (&unknown * 77).clamp(-3, 99),
            table.argmax(),
        ];
        assert_eq!(bounded.each_ref().map(waits), [0; 5]);
        assert_eq!([waits(&unknown), waits(&unknown), waits(&unknown.slice(s![1..]))], [1, 0, 0]);
        let shorter = table.slice(s![..98]).take(0, &unknown).eval();
        assert_eq!(shorter.unwrap_err().kind(), ErrorKind::OutOfRange);

        // A kernel may change the elements of an array in place.
        let mut indices = stored(dev, &[1, 2]);
        add_hundred::launch(2, &mut indices)?;
        assert_eq!(table.take(0, indices).eval().unwrap_err().kind(), ErrorKind::OutOfRange);
        Ok(())
    });
}

#[ndexpr::kernel]
fn add_hundred(numbers: &mut [i32]) {
    numbers[thread_id()] += 100;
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
fn only_what_is_shown_or_selected_is_computed() {
    alone_on_every_device(|dev| {
        let x = Array::<f32>::arange(dev, 10_000).eval()?;
        let (text, _, peak) = cost(dev, || Ok(x.outer(&x).to_string()));
        assert!(
            peak < 1024 && text.contains("[0, 1, 2, 3, 4, ..., 9995, 9996, 9997, 9998, 9999]"),
            "{text}"
        );
        let m = counting(dev, &[40, 30, 20]);
        assert_eq!((&m + 0).to_string(), m.to_ndarray()?.to_string());

        let m = Array::<f32>::ones(dev, [1000, 1000]).eval()?;
        for axis in 0..2 {
            let (line, stats, peak) = cost(dev, || m.cumsum(axis).index_axis(1 - axis, 7).to_vec());
            assert!(line.into_iter().eq((1..=1000_u16).map(f32::from)));
            assert!(stats.launches == 1 && peak <= 4096, "{peak}");
        }
        Ok(())
    });
}

#[test]
fn a_short_sum_between_other_work_stores_no_table() {
    alone_on_every_device(|dev| {
        for length in [2, 3, 5, 9] {
            let points = counting(dev, &[512, length]).cast::<i64>().eval()?;
            let (forces, stats, peak) = cost(dev, || {
                let apart = points.insert_axis(0) - points.insert_axis(1);
                ((&apart * &apart).sum_axis(Keep(-1)) * apart).sum_axis(1).eval()
            });
            assert!(stats.launches == 1 && peak < 64 << 10, "{length}: {peak} {stats:?}");
            let cubes: i64 = (0..512).map(|row: i64| row.pow(3)).sum();
            assert_all(&forces.row(0), cubes * (length as i64).pow(4));
        }
        Ok(())
    });
}

#[test]
fn the_bits_of_a_reduction_do_not_depend_on_other_threads() {
    alone_on_every_device(|dev| {
        dev.set_memory_limit(256 * MIB);
        // How these sums are added depends on what is fused, and so on where the loop is cut.
        let run = |between: &dyn Fn()| {
            let (mut x, mut log) = (Array::<f32>::uniform(dev, [300, 500], 1).eval()?, Vec::new());
            for _ in 0..12 {
                let scaled = x.t() * 1.01;
                log.push(scaled.sum());
                between();
                x = (scaled / log[log.len() - 1].clone() * 1e5).t().eval()?;
            }
            Array::stack(0, &log).to_vec()
        };
        let hoard = std::sync::Mutex::new(Vec::new());
        let allocate = || {
            let own = || {
                let array = stored_full(dev, 12 * MIB, 1.0).unwrap();
                hoard.lock().unwrap().push((&array * 2.0, array.sum(), array));
            };
            thread::scope(|scope| drop(scope.spawn(own)));
        };
        let [quiet, crowded] =
            [&|| (), &allocate as &dyn Fn()].map(|between| dev.measure(|| run(between)));
        assert_eq!((quiet.0?, quiet.1.launches), (crowded.0?, crowded.1.launches));
        Ok(())
    });
}
