//! Whole programs of views and writes, with no `eval` in their loops.

use ndexpr::Stats;
use ndexpr::ndarray::Array2;
use ndexpr::prelude::*;

use crate::support::{alone, counting, on_every_device};

type Step = fn(&Array<f32>) -> Array<f32>;

/// Ways to write the mean of four neighbours, and whether the plate wraps around.
const STEPS: [(Step, bool); 3] = [
    (|u| neighbours(&u.pad([(1, 1); 2], 0.0)), false),
    (|u| neighbours(u).pad([(1, 1); 2], 0.0), false),
    (|u| (u.roll(0, 1) + u.roll(0, -1) + u.roll(1, 1) + u.roll(1, -1)) * 0.25, true),
];

fn neighbours(u: &Array<f32>) -> Array<f32> {
    let [rows, columns] = [u.shape()[0] - 2, u.shape()[1] - 2];
    let from = |i: usize, j: usize| u.slice(s![i..i + rows, j..j + columns]);
    (from(0, 1) + from(2, 1) + from(1, 0) + from(1, 2)) * 0.25
}

fn step_on_the_host(u: &Array2<f32>, wraps: bool, keeps_edges: bool) -> Array2<f32> {
    let (rows, columns) = u.dim();
    let at = |i: usize, j: usize| match wraps {
        true => u[(i.wrapping_add(rows) % rows, j.wrapping_add(columns) % columns)],
        false => u.get((i, j)).copied().unwrap_or(0.0),
    };
    Array2::from_shape_fn(u.dim(), |(i, j)| {
        let is_edge = i == 0 || j == 0 || i + 1 == rows || j + 1 == columns;
        let sum = at(i.wrapping_sub(1), j) + at(i + 1, j) + at(i, j.wrapping_sub(1)) + at(i, j + 1);
        if is_edge && !keeps_edges { 0.0 } else { sum * 0.25 }
    })
}

#[test]
fn a_thousand_stencil_steps_take_a_launch_each_in_flat_memory() {
    let start = Array2::from_shape_fn((40, 150), |(i, j)| ((i * 7 + j * 13) % 32) as f32);
    alone(|| {
        on_every_device(|dev| {
            for (way, (step, wraps)) in STEPS.into_iter().enumerate() {
                let mut u = Array::from_ndarray(dev, &start)?;
                (0..20).for_each(|_| u = step(&u));
                let ((), stats) = dev.measure(|| (20..1000).for_each(|_| u = step(&u)));
                assert!((960..=1000).contains(&stats.launches), "way {way}: {stats:?}");
                assert_eq!((stats.compiles, stats.allocations), (0, 0), "way {way}");
                let host =
                    (0..1000).fold(start.clone(), |u, _| step_on_the_host(&u, wraps, way != 1));
                assert_eq!(u.to_ndarray()?, host.into_dyn(), "way {way}");
            }
            assert!(dev.memory().peak < 5 * size_of::<f32>() * start.len());
            Ok(())
        });
    });
}

#[test]
fn the_steps_over_a_large_plate_share_passes_in_the_same_memory() {
    let two_threads = || rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    alone(|| {
        on_every_device(|dev| {
            // A GPU compiles a kernel for the pass only when that would have saved some milliseconds.
            let is_cuda = dev.to_string().starts_with("cuda");
            let (side, runs) = if is_cuda { (6000, 100) } else { (2100, 1) };
            let run = |evaluates: bool| {
                let mut u = Array::<f32>::uniform(dev, [side, side + 1], 1).eval()?;
                dev.reset_peak();
                let (outcome, stats) = dev.measure(|| {
                    (0..33).try_for_each(|done| {
                        u = STEPS[2].0(&u);
                        if evaluates || done == 32 { eval(&u) } else { Ok(()) }
                    })
                });
                outcome.and_then(|()| Ok((dev.memory().peak, u.to_vec()?, stats.sharing_a_pass)))
            };
            let (peak, expected, _) = run(true)?;
            for _ in 0..runs {
                let (own_peak, found, sharing) = two_threads().install(|| run(false))?;
                assert!(found == expected && own_peak <= peak);
                if sharing >= 30 {
                    return Ok(());
                }
            }
            // OpenCL's runtimes for the CPU make no wavefronts.
            assert!(dev.to_string().starts_with("opencl"));
            Ok(())
        });
    });
}

#[test]
fn a_leapfrog_stores_the_field_that_its_write_reads_and_copies_nothing() {
    on_every_device(|dev| {
        let (mut e, mut h) = (counting(dev, &[100]), counting(dev, &[100]));
        let (mut host_e, mut host_h) = (e.to_vec()?, h.to_vec()?);
        let (outcome, stats) = dev.measure(|| {
            (0..30)
                .try_for_each(|_| {
                    h += (e.roll(0, -1) - &e) / 2;
                    let curl = h.slice(s![1..]) - h.slice(s![..-1]);
                    e.slice_mut(s![1..]).update(|old| old + curl / 2)
                })
                .and_then(|()| eval((&e, &h)))
        });
        outcome?;
        assert_eq!((stats.launches, stats.bytes_copied), (60, 0));
        for _ in 0..30 {
            (0..100).for_each(|i| host_h[i] += (host_e[(i + 1) % 100] - host_e[i]) / 2);
            (1..100).for_each(|i| host_e[i] += (host_h[i] - host_h[i - 1]) / 2);
        }
        assert_eq!((e.to_vec()?, h.to_vec()?), (host_e, host_h));
        Ok(())
    });
}

#[test]
fn stencils_too_wide_for_one_kernel_set_aside_little() {
    const SIDE: usize = 20;
    type Shift = fn(&Array<i32>, [usize; 3]) -> Array<i32>;
    let sliced: Shift = |u, [i, j, k]| u.slice(s![i..i + SIDE, j..j + SIDE, k..k + SIDE]);
    let rolled: Shift = |u, [i, j, k]| u.roll(0, i).roll(1, j).roll(2, k);
    alone(|| {
        on_every_device(|dev| {
            let (u, wide) = (counting(dev, &[SIDE; 3]), counting(dev, &[SIDE + 2; 3]));
            let cases = [(u.pad([(1, 1); 3], 0), sliced), (&wide * 3, sliced), (u.clone(), rolled)];
            let shifts = Vec::from_iter((0..27).map(|n| [n / 9, n / 3 % 3, n % 3]));
            for (source, shift) in cases {
                let terms = shifts.iter().map(|&by| shift(&source, by));
                let fused = terms.reduce(|sum, term| sum + term).unwrap().to_vec()?;
                let mut expected = vec![0; fused.len()];
                for &by in &shifts {
                    let term = shift(&source, by).to_vec()?;
                    expected.iter_mut().zip(term).for_each(|(sum, term)| *sum += term);
                }
                assert_eq!(fused, expected);
            }
            assert!(dev.memory().peak < 8 * 4 * SIDE.pow(3), "{:?}", dev.memory());
            Ok(())
        });
    });
}

#[test]
fn a_loop_of_rolls_and_reshapes_stays_in_flat_memory() {
    alone(|| {
        on_every_device(|dev| {
            let mut m = counting(dev, &[60, 100]);
            (0..300).for_each(|_| m = m.roll(0, 1).roll(1, 1));
            (0..20).for_each(|_| m = m.t().reshape([60, 100]));
            (0..20).for_each(|_| m = m.reshape([100, 60]).t());
            assert!(m.to_vec()?.into_iter().eq(0..6000));
            assert!(dev.memory().peak < 5 * 4 * 6000, "{:?}", dev.memory());
            Ok(())
        });
    });
}

/// Leaves U of the LU factors of a matrix that needs no pivoting, and checks that against the host.
fn eliminate(dev: &Device, n: usize) -> ndexpr::Result<Stats> {
    let mut m = Array::<f32>::uniform(dev, [n, n], 1) + Array::eye(dev, n) * n as f32;
    let mut host = m.to_vec()?;
    let (outcome, stats) = dev.measure(|| {
        (0..n - 1)
            .try_for_each(|k| {
                let pivot = m.row(k);
                m.row_mut(k).assign(&pivot / pivot.slice(s![k]))?;
                let update = m.slice(s![k + 1.., k]).outer(m.slice(s![k, k + 1..]));
                m.slice_mut(s![k + 1.., k + 1..]).update(|old| old - update)?;
                m.assign_slice(s![k + 1.., k], 0.0)
            })
            .and_then(|()| eval(&m))
    });
    outcome?;

    for k in 0..n - 1 {
        let (pivot, below) = host[k * n..].split_at_mut(n);
        let divisor = pivot[k];
        pivot.iter_mut().for_each(|element| *element /= divisor);
        for row in below.chunks_mut(n) {
            let factor = std::mem::take(&mut row[k]);
            row[k + 1..]
                .iter_mut()
                .zip(&pivot[k + 1..])
                .for_each(|(own, pivot)| *own -= factor * pivot);
        }
    }
    assert!(m.to_vec()? == host);
    Ok(stats)
}

#[test]
fn gaussian_elimination_never_copies_the_matrix_and_compiles_for_no_new_size() {
    alone(|| {
        on_every_device(|dev| {
            let (small, large) = (eliminate(dev, 256)?, eliminate(dev, 2048)?);
            println!("{small:?}\n{large:?}");
            // Only each pivot is set aside, since its row is divided by it.
            assert_eq!((small.bytes_copied, large.bytes_copied), (4 * 255, 4 * 2047));
            assert!(large.compiles == 0 && large.launches <= 4 * 2047 && large.plans < 100);
            assert!(small.compiles <= 12);
            assert!(dev.memory().peak < 4 * 2048 * (2048 + 16));
            Ok(())
        });
    });
}
