//! Views are changes of index inside their reader's kernel.

use ndexpr::half::f16;
use ndexpr::ndarray::Slice;
use ndexpr::prelude::*;

use crate::support::{counting, on_every_device, stored};

#[test]
fn two_views_of_one_buffer_stay_apart() {
    on_every_device(|dev| {
        let v = counting(dev, &[8]);
        assert_eq!((v.slice(s![4..]) - v.slice(s![..4])).to_vec()?, [4; 4]);
        Ok(())
    });
}

#[test]
fn a_stepped_length_rounds_up() {
    on_every_device(|dev| {
        let v = counting(dev, &[5]);
        assert_eq!(v.slice(s![..;2]).to_vec()?, [0, 2, 4]);
        assert_eq!(v.slice(s![..;-3]).to_vec()?, [4, 1]);
        assert_eq!(v.slice_axis(-1, Slice::new(1, None, isize::MAX)).to_vec()?, [1]);
        assert_eq!(v.slice_axis(0, Slice::new(1, None, isize::MIN)).to_vec()?, [4]);
        Ok(())
    });
}

fn doubles_at_odd_offsets<T: Real>(dev: &Device) -> ndexpr::Result<()> {
    let number = |n: usize| T::from(n).unwrap();
    let v = stored(dev, &Vec::from_iter((0..1032).map(number)));
    for k in 1..8 {
        let doubled = || v.slice(s![k..k + 1024]) * 2.0;
        let expected = Vec::from_iter((k..k + 1024).map(|n| number(2 * n)));
        assert_eq!(doubled().to_vec()?, expected);
        for start in [k, 8 - k, 8] {
            let mut out = Array::<T>::zeros(dev, [1040]);
            out.assign_slice(s![start..start + 1024], doubled())?;
            let zeros = |count| vec![T::zero(); count];
            assert_eq!(out.to_vec()?, [zeros(start), expected.clone(), zeros(16 - start)].concat());
        }
    }
    Ok(())
}

#[test]
fn wide_accesses_at_odd_offsets() {
    on_every_device(|dev| {
        doubles_at_odd_offsets::<f32>(dev).and(doubles_at_odd_offsets::<f16>(dev))
    });
}

#[test]
fn axes_and_indices_count_from_either_end() {
    on_every_device(|dev| {
        let (m, cube) = (counting(dev, &[2, 3]), counting(dev, &[2, 2, 2]));
        assert_eq!(m.row(-1).to_vec()?, [3, 4, 5]);
        assert_eq!(m.column(1_usize).to_vec()?, [1, 4]);
        assert_eq!(cube.index_axis(Axis(1), -2).to_vec()?, [0, 1, 4, 5]);
        assert_eq!(m.slice_axis(1, 1..).to_vec()?, [1, 2, 4, 5]);
        assert_eq!(m.t().flatten().to_vec()?, [0, 3, 1, 4, 2, 5]);
        assert_eq!(cube.swap_axes(0, -1).to_vec()?, [0, 4, 2, 6, 1, 5, 3, 7]);
        assert_eq!(cube.t().to_vec()?, cube.permuted_axes([-1, 1, 0]).to_vec()?);
        assert_eq!(
            (m.insert_axis(-1).shape(), m.insert_axis(1).shape()),
            (&[2, 3, 1][..], &[2, 1, 3][..])
        );
        assert_eq!(Array::stack(-1, &[m.row(0), m.row(1)]).to_vec()?, [0, 3, 1, 4, 2, 5]);
        assert_eq!(m.tile([2]).to_vec()?, [0, 1, 2, 0, 1, 2, 3, 4, 5, 3, 4, 5]);
        assert_eq!(m.take(0, Array::<u8>::scalar(dev, 1)).to_vec()?, [3, 4, 5]);
        Ok(())
    });
}

#[test]
fn indices_that_nearly_all_rise_by_one_take_their_own_elements() {
    const LENGTH: usize = 1000;
    let mut indices = Vec::from_iter(0..LENGTH as i32);
    [(70, 71), (200, 210), (500, 999)]
        .into_iter()
        .for_each(|(own, other)| indices.swap(own, other));
    on_every_device(|dev| {
        let (columns, rows) = (Array::from_slice(dev, [LENGTH], &indices)?, [2, 0, 1]);
        let taken = counting(dev, &[3, LENGTH])
            .take(0, Array::from_slice(dev, [3], &rows)?)
            .take(1, columns);
        let expected =
            rows.iter().flat_map(|row| indices.iter().map(move |own| row * LENGTH as i32 + own));
        assert_eq!(taken.to_vec()?, Vec::from_iter(expected));
        Ok(())
    });
}

#[test]
fn offsets_past_a_corner_keep_all_or_nothing() {
    on_every_device(|dev| {
        let m = counting(dev, &[2, 3]) + 1;
        assert!(m.diag(3).is_empty() && m.diag(i64::MIN).is_empty());
        assert_eq!((m.triu(i64::MAX) + m.tril(-2)).to_vec()?, [0; 6]);
        assert_eq!((m.triu(i64::MIN) - m.tril(u64::MAX)).to_vec()?, [0; 6]);
        assert_eq!(m.roll(1, i64::MAX).to_vec()?, [3, 1, 2, 6, 4, 5]);
        Ok(())
    });
}

#[test]
fn nested_views_of_pending_work_take_one_kernel() {
    on_every_device(|dev| {
        let (m, order) = (counting(dev, &[4, 4]), stored(dev, &[2_i8, 0, -1]));
        let band = Array::from_diag((&m * 2).t().diag(1), -1) + m.row(1).outer(m.column(2));
        let picked =
            band.roll(0, 1).pad([(0, 0), (1, 0)], 9).slice(s![..;-1, ..;2]).take(1, &order);
        let (values, stats) = dev.measure(|| (picked.reshape([2, 6]) + 1).eval());
        assert_eq!(values?.to_vec()?, [85, 10, 85, 71, 10, 71, 57, 10, 57, 99, 10, 99]);
        assert_eq!((stats.launches, stats.bytes_copied), (1, 0));
        Ok(())
    });
}

#[test]
fn a_view_of_a_vast_array_computes_only_what_it_shows() {
    on_every_device(|dev| {
        let v = Array::<i64>::arange(dev, 1 << 30);
        let table = (v.outer(&v) / 3 / 5 / 7 / 2).maximum(Array::eye(dev, 1 << 30));
        for k in [0, 3, (1 << 30) - 2] {
            let expected = [(k * k / 210).max(1), k * (k + 1) / 210];
            assert_eq!(table.row(k).slice(s![k as usize..k as usize + 2]).to_vec()?, expected);
        }
        let many = (1..=40).map(|k| table.slice(s![210 * k, 1..3])).reduce(|sum, part| sum + part);
        assert_eq!(many.unwrap().to_vec()?, [820, 1640]);
        Ok(())
    });
}

#[test]
fn a_reshape_of_a_stored_array_shares_its_storage_until_a_write() {
    on_every_device(|dev| {
        let m = counting(dev, &[2, 3]);
        let (flat, stats) = dev.measure(|| m.flatten().eval());
        assert_eq!(stats.launches, 0);
        let mut flat = flat?;
        flat.assign_slice(s![0], 7)?;
        assert_eq!((flat.to_vec()?[0], m.to_vec()?[0]), (7, 0));

        // The dead input must not become the other result.
        let (flat, doubled) = (m.flatten(), m * 2);
        eval((&flat, &doubled))?;
        assert_eq!((flat.to_vec()?[5], doubled.to_vec()?[5]), (5, 10));
        Ok(())
    });
}

#[test]
fn a_loop_over_rows_columns_or_diagonals_compiles_once() {
    on_every_device(|dev| {
        let m = counting(dev, &[12, 12]);
        let iteration = |k: i32| -> ndexpr::Result<()> {
            let at = |row: i32, column: i32| 12 * row + column;
            let crossed = (m.row(k) - m.column(k)).to_vec()?;
            assert!(crossed.into_iter().eq((0..12).map(|i| at(k, i) - at(i, k))));
            let band = (m.diag(k) * m.slice(s![k, k..])).to_vec()?;
            assert!(band.into_iter().eq((k..12).map(|j| at(j - k, j) * at(k, j))));
            Ok(())
        };
        iteration(0)?;
        let (outcome, stats) = dev.measure(|| (1..11).try_for_each(iteration));
        assert_eq!((stats.launches, stats.compiles), (20, 0));
        outcome
    });
}

#[test]
fn thousands_of_views_nest() {
    on_every_device(|dev| {
        let mut m = counting(dev, &[3, 5]);
        for _ in 0..1500 {
            m = m
                .t()
                .slice(s![..;-1, ..])
                .t()
                .pad([(1, 0), (0, 0)], 0)
                .slice(s![1.., ..])
                .roll(0, 1);
        }
        assert!(m.to_vec()?.into_iter().eq(0..15));
        Ok(())
    });
}

#[test]
fn a_thousand_parts_join() {
    on_every_device(|dev| {
        let parts = Vec::from_iter((0..1024).map(|part| stored(dev, &[2 * part, 2 * part + 1])));
        assert!(Array::concatenate(0, &parts).to_vec()?.into_iter().eq(0..2048));
        Ok(())
    });
}
