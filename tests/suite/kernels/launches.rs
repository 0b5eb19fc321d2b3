//! What a launch does to its arrays, what that takes, and how it fails.

use ndexpr::ErrorKind::{DeviceMismatch, InvalidArgument, OutOfMemory, OutOfRange, Shape};
use ndexpr::ndarray::Array2;
use ndexpr::prelude::*;
use ndexpr::{Element, Result, Stats};

use crate::support::{MIB, alone, assert_all, assert_fails, devices, on_every_device, stored};

#[ndexpr::kernel]
fn triad(a: &mut [f32], b: &[f32], c: &[f32], scale: f32) {
    let i = thread_id();
    a[i] = b[i] + c[i] * scale;
}

#[ndexpr::kernel]
fn accumulate(totals: &mut [f32], x: &[f32]) {
    totals[thread_id()] += x[thread_id()];
}

#[ndexpr::kernel]
fn scatter(out: &mut [f32], indices: &[i64]) {
    out[indices[thread_id()] as usize] += 1.0;
}

#[test]
fn pending_arrays_and_views_go_in_and_outputs_flow_on() {
    on_every_device(|dev| {
        let x = Array::<f32>::arange(dev, 6).reshape([2, 3]);
        let mut a = Array::zeros(dev, [3, 2]);
        triad::launch(6, &mut a, &x.t(), &Array::ones(dev, [6]), 0.5)?;
        assert_eq!((&a * 2.0).sum_axis(1).to_vec()?, [8.0, 12.0, 16.0]);
        let mut b = &a + 1.0;
        accumulate::launch(4, &mut b, &a)?;
        assert_eq!(b.to_vec()?, [2.0, 8.0, 4.0, 10.0, 3.5, 6.5]);
        Ok(())
    });
}

#[test]
fn arrays_stay_values() {
    on_every_device(|dev| {
        let mut x = stored(dev, &[1.0, 2.0]);
        let (copy, view, pending) = (x.clone(), x.reshape([2, 1]).eval()?, &x * 10.0);
        accumulate::launch(2, &mut x, &copy)?;
        assert_eq!([x.to_vec()?, copy.to_vec()?], [[2.0, 4.0], [1.0, 2.0]]);
        drop(copy);
        let mut flat = view.flatten();
        accumulate::launch(2, &mut flat, &x)?;
        assert_eq!(
            [flat.to_vec()?, view.to_vec()?, pending.to_vec()?],
            [[3.0, 6.0], [1.0, 2.0], [10.0, 20.0]]
        );
        Ok(())
    });
}

/// What it takes to launch a kernel and to evaluate its output.
fn cost<T: Element>(
    output: &mut Array<T>,
    launch: impl FnOnce(&mut Array<T>) -> Result<()>,
) -> Result<Stats> {
    let dev = *output.device();
    let (outcome, stats) = dev.measure(|| launch(output).and_then(|()| eval([&*output])));
    outcome.map(|()| stats)
}

#[test]
fn a_launch_copies_only_what_it_must_and_compiles_once() {
    alone(|| {
        on_every_device(|dev| {
            let x = stored(dev, &[1.0; 1000]);
            let mut a = Array::zeros(dev, [1000]);
            let counts = |stats: Stats| (stats.launches, stats.allocations, stats.bytes_copied);
            // Zeros that would be overwritten are never made.
            assert_eq!(counts(cost(&mut a, |a| triad::launch(1000, a, &x, &x, 1.0))?), (1, 1, 0));
            let again = cost(&mut a, |a| triad::launch(999, a, &x, &x, 2.0))?;
            assert_eq!((again.compiles, counts(again)), (0, (1, 0, 0)));
            assert_eq!(counts(cost(&mut a, |a| accumulate::launch(1000, a, &x))?), (1, 0, 0));
            let before = a.clone();
            assert_eq!(counts(cost(&mut a, |a| accumulate::launch(1000, a, &x))?), (2, 1, 4000));
            assert_eq!([before.sum().item()?, a.sum().item()?], [3999.0, 4999.0]);
            assert_eq!(counts(cost(&mut a, |a| accumulate::launch(0, a, &x))?), (0, 0, 0));
            Ok(())
        });
    });
}

#[ndexpr::function]
fn left_of(i: usize) -> usize {
    if i > 0 { i - 1 } else { 0 }
}

#[ndexpr::kernel]
fn guarded(out: &mut [f32], x: &[f32], bytes: &[u8], slack: usize) {
    let i = thread_id();
    if i >= out.len() + slack {
        return;
    }
    if i > 0 && i + 1 < x.len() {
        out[i] += x[i - 1] + x[i + 1];
    }
    out[i] +=
        x[left_of(i)] + x[(bytes[i] as usize).min(x.len() - 1)] + x[bytes[i] as usize % x.len()];
    let mut far = i;
    while far < x.len() {
        out[i] += x[far];
        far += 4;
    }
}

#[test]
fn indices_that_guards_keep_in_range_need_no_copy() {
    on_every_device(|dev| {
        let (x, bytes) =
            (stored(dev, &[1.0, 2.0, 4.0, 8.0, 16.0]), stored(dev, &[0, 1, 2, 200, 6]));
        let mut out = stored(dev, &[0.0; 5]);
        let stats = cost(&mut out, |out| guarded::launch(64, out, &x, &bytes, 0))?;
        assert_eq!((stats.launches, stats.bytes_copied), (1, 0));
        let message = "guarded: index 5 is out of range for argument `bytes` of length 5";
        assert_fails(
            guarded::launch(64, &mut out, &x.pad([(0, 1)], 0.0), &bytes, 1),
            OutOfRange,
            message,
        );
        assert_eq!(out.to_vec()?, [20.0, 12.0, 24.0, 49.0, 42.0]);
        Ok(())
    });
}

#[ndexpr::kernel]
fn windows(out: &mut [f32], x: &[f32], shape: [usize; 2]) {
    let i = thread_id();
    for j in (i..=i + 2).rev() {
        out[i] += x[j] * x[j % shape[1]];
    }
    for j in (i..x.len()).step_by(4) {
        out[i] += x[j];
    }
}

#[ndexpr::kernel]
fn signs(out: &mut [f32], x: &[f32]) {
    if x[thread_id()] < 3.0 {
        out[thread_id()] = -1.0;
    } else {
        out[thread_id()] = 1.0;
    }
}

#[test]
fn nor_do_ranges_parts_of_parameters_or_branches_that_all_store() {
    on_every_device(|dev| {
        let (x, mut out) = (stored(dev, &[1.0, 2.0, 4.0, 8.0, 16.0]), stored(dev, &[0.0; 3]));
        let (sums, stats) = dev.measure(|| {
            windows::launch(3, &mut out, &x, [99, 2])?;
            let sums = out.clone();
            signs::launch(3, &mut out, &x)?;
            eval([&sums, &out]).map(|()| sums)
        });
        assert_eq!((stats.launches, stats.bytes_copied), (2, 0));
        assert_eq!([sums?.to_vec()?, out.to_vec()?], [[26.0, 26.0, 40.0], [-1.0, -1.0, 1.0]]);
        Ok(())
    });
}

macro_rules! doubting {
    ($($iteration:literal)+) => {
        #[ndexpr::kernel]
        fn doubting(out: &mut [f32]) {
            let is_inside = thread_id() < 2;
            $(let is_inside = is_inside & is_inside & (thread_id() != $iteration);)+
            if is_inside {
                out[thread_id()] += 1.0;
            }
        }
    };
}
doubting!(2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40);

#[test]
fn a_proof_that_would_take_for_ever_is_given_up() {
    on_every_device(|dev| {
        let mut out = stored(dev, &[0.0; 2]);
        doubting::launch(50, &mut out)?;
        assert_all(&out, 1.0);
        Ok(())
    });
}

#[ndexpr::kernel]
fn pick(out: &mut [u8], bytes: [u8; 124]) {
    out[0] = bytes[thread_id()];
}

#[ndexpr::kernel]
fn pick_of_more(out: &mut [u8], bytes: [u8; 253]) {
    out[0] = bytes[thread_id()];
}

#[test]
fn a_gpu_takes_only_so_many_arguments() {
    on_every_device(|dev| {
        let mut out = Array::zeros(dev, [1]);
        pick::launch(1, &mut out, [7; 124])?;
        assert_eq!(out.item()?, 7);
        let refusal =
            pick_of_more::launch(1, &mut out, [7; 253]).err().map(|error| error.to_string());
        assert_eq!(
            refusal.is_some_and(|text| text.contains("its arguments take 257 words")),
            *dev != Device::cpu()
        );
        Ok(())
    });
}

#[ndexpr::function]
fn find_zero(x: &[f32]) -> usize {
    let mut at = 0;
    while x[at] != 0.0 {
        at += 1;
    }
    at
}

#[ndexpr::kernel]
fn search(out: &mut [[f32; 2]], x: &[f32], step: usize) {
    let weights = [1.0, 2.0, 3.0];
    for at in (0..find_zero(x)).step_by(step) {
        out[0][at] += weights[at + at];
    }
}

#[test]
fn a_bad_index_is_named_and_changes_nothing() {
    on_every_device(|dev| {
        let (mut out, x) = (stored(dev, &[1.0; 3]), stored(dev, &[5.0; 4]));
        let message = "triad: index 3 is out of range for argument `a` of length 3";
        assert_fails(triad::launch(4, &mut out, &x, &x, 1.0), OutOfRange, message);
        let message = "triad: index 0 is out of range for argument `c` of length 0";
        assert_fails(
            triad::launch(1, &mut out, &x, &Array::zeros(dev, [0]), 1.0),
            OutOfRange,
            message,
        );
        let message =
            format!("scatter: index {} is out of range for argument `out` of length 3", usize::MAX);
        assert_fails(scatter::launch(3, &mut out, &stored(dev, &[0, -1, 2])), OutOfRange, &message);
        assert_all(&out, 1.0);
        scatter::launch(2, &mut out, &stored(dev, &[2, 0]))?;
        assert_eq!(out.to_vec()?, [2.0, 1.0, 2.0]);

        // The thread must end, or its loop never would.
        let (mut pairs, ending) = (Array::zeros(dev, [1]), x.pad([(0, 1)], 0.0));
        let message = "search: index 4 is out of range for argument `x` of length 4";
        assert_fails(search::launch(1, &mut pairs, &x, 1), OutOfRange, message);
        let message = "search: index 4 is out of range for array `weights` of length 3";
        assert_fails(search::launch(1, &mut pairs, &ending, 1), OutOfRange, message);
        let message = "search: `step_by` was given a step of 0";
        assert_fails(search::launch(1, &mut pairs, &ending, 0), InvalidArgument, message);
        assert_eq!(pairs.item()?, [0.0; 2]);
        Ok(())
    });
}

#[test]
fn mistakes_in_the_arguments_come_back() {
    let cpu = Device::cpu();
    let (mut out, x) = (Array::zeros(&cpu, [2]), Array::ones(&cpu, [2]));
    let message = "add: shapes [2] and [3] do not broadcast";
    assert_fails(accumulate::launch(2, &mut out, &(&x + Array::ones(&cpu, [3]))), Shape, message);
    let message =
        format!("accumulate: {} threads are more than the limit of 68719476704", usize::MAX);
    assert_fails(accumulate::launch(usize::MAX, &mut out, &x), InvalidArgument, &message);
    for other in devices().into_iter().filter(|dev| *dev != cpu) {
        let message =
            format!("accumulate: `totals` is on cpu and `x` on {other}; move one with `to_device`");
        assert_fails(
            accumulate::launch(2, &mut out, &Array::ones(&other, [2])),
            DeviceMismatch,
            &message,
        );
    }
}

#[test]
fn a_launch_without_memory_can_be_tried_again() {
    alone(|| {
        on_every_device(|dev| {
            let (mut out, indices) = (Array::ones(dev, [MIB]).eval()?, stored(dev, &[7]));
            dev.set_memory_limit(6 * MIB);
            assert_eq!(scatter::launch(1, &mut out, &indices).unwrap_err().kind(), OutOfMemory);
            dev.set_memory_limit(12 * MIB);
            scatter::launch(1, &mut out, &indices)?;
            assert_eq!(out.sum().item()?, (MIB + 1) as f32);
            Ok(())
        });
    });
}

/// Rotation `r` mixes rows `r` and `r + 1`, so each depends on the last. A thread takes a column.
#[ndexpr::kernel]
fn rotate_rows(matrix: &mut [f64], cosines: &[f64], sines: &[f64], columns: usize) {
    let column = thread_id();
    let mut upper = matrix[column];
    for row in 0..cosines.len() {
        let (c, s, lower) = (cosines[row], sines[row], matrix[(row + 1) * columns + column]);
        matrix[row * columns + column] = c * upper + s * lower;
        upper = c * lower - s * upper;
    }
    matrix[cosines.len() * columns + column] = upper;
}

#[test]
fn a_chain_of_plane_rotations_takes_one_launch() {
    let (rows, columns) = (37, 301);
    let start =
        Array2::from_shape_fn((rows, columns), |(row, column)| ((row * column + row) as f64).sin());
    let (sines, cosines): (Vec<_>, Vec<_>) = (1..rows).map(|row| (row as f64).sin_cos()).unzip();
    let mut expected = start.clone();
    for (row, (c, s)) in cosines.iter().zip(&sines).enumerate() {
        let (upper, lower) = (expected.row(row).to_owned(), expected.row(row + 1).to_owned());
        expected.row_mut(row).assign(&(&upper * *c + &lower * *s));
        expected.row_mut(row + 1).assign(&(&lower * *c - &upper * *s));
    }
    on_every_device(|dev| {
        let (mut matrix, cosines, sines) =
            (Array::from_ndarray(dev, &start)?, stored(dev, &cosines), stored(dev, &sines));
        let stats =
            cost(&mut matrix, |own| rotate_rows::launch(columns, own, &cosines, &sines, columns))?;
        assert_eq!((stats.launches, stats.bytes_copied), (1, 0));
        assert_eq!(matrix.to_ndarray()?, expected.clone().into_dyn());
        Ok(())
    });
}

#[test]
fn threads_of_the_host_launch_at_once() {
    on_every_device(|dev| {
        let shared = stored(dev, &vec![1.0; 20_000]);
        std::thread::scope(|scope| {
            for iterations in 1..5_u8 {
                let (mut own, shared) = (shared.clone(), &shared);
                scope.spawn(move || {
                    (0..iterations)
                        .for_each(|_| accumulate::launch(20_000, &mut own, shared).unwrap());
                    assert_all(&own, f32::from(iterations + 1));
                });
            }
        });
        assert_all(&shared, 1.0);
        Ok(())
    });
}
