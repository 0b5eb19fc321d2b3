//! What a flush stores, and what it leaves in registers.

use ndexpr::Result;
use ndexpr::half::f16;
use ndexpr::prelude::*;

use super::{alone_on_every_device, cost};
use crate::support::{MIB, assert_all, counting, on_every_device, stored};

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
fn a_short_norm_between_other_work_stores_no_table() {
    alone_on_every_device(|dev| {
        let sums_of_distances = |scale: f32, last: [f32; 3]| {
            let mut points = Vec::from_iter(
                (0..512).map(|row| [2.0, 3.0, 6.0].map(|own| own * row as f32 * scale)),
            );
            points[511] = last.map(|own| own * scale);
            let points = Array::from_slice(dev, [512, 3], points.as_flattened())?;
            let apart = || points.insert_axis(0) - points.insert_axis(1);
            let sums = apart().norm_l2_axis(-1).sum_axis(1);
            let (_, stats, peak) = cost(dev, || sums.eval());
            assert!(stats.launches == 1 && peak < 64 << 10, "{peak} {stats:?}");
            sums.slice(s![0]).item().map(|sum| sum / scale)
        };
        // The squares would overflow and underflow.
        for scale in [1.0, 1e25, 1e-25] {
            let sum = sums_of_distances(scale, [0.0; 3])?;
            assert!((sum / (7.0 * 510.0 * 511.0 / 2.0) - 1.0).abs() < 1e-6, "{scale}: {sum}");
        }
        assert_eq!(sums_of_distances(1.0, [0.0, f32::NEG_INFINITY, 0.0])?, f32::INFINITY);
        assert!(sums_of_distances(1.0, [f32::INFINITY, f32::NAN, 0.0])?.is_nan());
        Ok(())
    });
}

#[test]
fn a_short_argmax_or_sum_of_halves_between_other_work_stores_no_table() {
    alone_on_every_device(|dev| {
        let largest_axes = |last: [f32; 3]| {
            let mut points = Vec::from_iter((0..512).map(|row| [0.0, row as f32, row as f32]));
            points[511] = last;
            let points = Array::from_slice(dev, [512, 3], points.as_flattened())?;
            let apart = points.insert_axis(0) - points.insert_axis(1);
            let sums = (apart.argmax_axis(-1) * 1000 + apart.argmin_axis(-1)).sum_axis(1);
            let (_, stats, peak) = cost(dev, || sums.eval());
            assert!(stats.launches == 1 && peak < 64 << 10, "{peak} {stats:?}");
            sums.slice(s![0]).item()
        };
        // The first of equals wins, and so does the first NaN.
        assert_eq!(largest_axes([1.0, -1.0, 2.0])?, 510_000 + 2001);
        assert_eq!(largest_axes([9.0, f32::NAN, f32::NAN])?, 510_000 + 1001);

        // Added as halves, 2048 + 1 + 1 would be 2048.
        let weights = stored(dev, &[2048.0, 1.0, 1.0].map(f16::from_f32));
        let ones = Array::<f16>::ones(dev, [512, 3]).eval()?;
        let table = ones.insert_axis(0) * ones.insert_axis(1) * weights;
        let largest = table.sum_axis(-1).max_axis(1);
        let (_, stats, peak) = cost(dev, || largest.eval());
        assert!(stats.launches == 1 && peak < 64 << 10, "{peak} {stats:?}");
        assert_all(&largest, f16::from_f32(2050.0));
        Ok(())
    });
}
