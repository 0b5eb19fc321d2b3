//! Sorts, the best few, quantiles and searches.

use ndexpr::ErrorKind::{InvalidArgument, OutOfRange, Shape};
use ndexpr::Result;
use ndexpr::half::f16;
use ndexpr::prelude::*;

use super::{
    INF, NAN, Sortable, assert_bits, assert_prints, awkward, compare, for_each_type, sorted_rows,
};
use crate::support::{assert_fails, counting, on_every_device, stored};

fn rows_are_sorted_stably<T: Sortable>(dev: &Device) -> Result<()> {
    for (rows, length) in [(70, 37), (2, 4099)] {
        let host = awkward::<T>(rows * length, 1);
        let x = Array::from_slice(dev, [rows, length], &host)?;
        let ((values, indices), expected) =
            (x.sort_with_indices(1), sorted_rows(&host, length, length, false));
        assert_bits(&values, &expected.0);
        assert_bits(&indices, &expected.1);
    }
    Ok(())
}
for_each_type!(rows_are_sorted_stably);

#[test]
fn every_length_is_sorted_in_both_directions() {
    on_every_device(|dev| {
        let powers = (1..14).flat_map(|power| [(1 << power) - 1, 1 << power, (1 << power) + 1]);
        for length in powers.chain([70_001, 200_000]) {
            let rows = 9000 / length + 1;
            let host = awkward::<f32>(rows * length, length as u64);
            let x = Array::from_slice(dev, [rows, length], &host)?;
            let [up, down] =
                [false, true].map(|is_down| sorted_rows(&host, length, length, is_down));
            assert_bits(&x.sort(1), &up.0);
            assert_bits(&x.argsort(1), &up.1);
            assert_bits(&x.sort_descending(1), &down.0);
            assert_bits(&x.argsort_descending(1), &down.1);
        }
        Ok(())
    });
}

#[test]
fn small_cases_have_their_known_orders() {
    on_every_device(|dev| {
        assert_bits(
            &stored(dev, &[2.0, -NAN, -INF, NAN, INF, -3.0]).argsort(0),
            &[2, 5, 0, 4, 1, 3],
        );
        assert_bits(&stored(dev, &[0.0_f32, -0.0, -1.0, 0.0, -0.0]).argsort(0), &[2, 0, 1, 3, 4]);
        let cube = (counting(dev, &[3, 2, 2]) * 7 % 12).cast::<f32>();
        assert_bits(&cube.argsort(0), &[0, 2, 0, 1, 1, 0, 1, 2, 2, 1, 2, 0]);
        for shape in [[0, 5], [5, 0], [5, 1]] {
            let (values, indices) = counting(dev, &shape).sort_with_indices(1);
            assert_eq!([values.eval()?.shape(), indices.eval()?.shape()], [shape; 2]);
        }
        Ok(())
    });
}

#[test]
fn the_best_few_are_the_start_of_a_stable_sort() {
    on_every_device(|dev| {
        for (rows, length, k) in [
            (3, 100, 7),
            (2, 5003, 1),
            (1, 100_003, 100),
            (3, 9000, 3000),
            (2, 5000, 0),
            (1100, 999, 5),
        ] {
            let mut host = awkward::<f32>(rows * length, 2);
            // The first row has only what the ends of the order are made of.
            host[..length / 2].fill(NAN);
            host[length / 2..length].iter_mut().step_by(3).for_each(|own| *own = INF);
            let x = Array::from_slice(dev, [rows, length], &host)?;
            for (is_top, (values, indices)) in [(true, x.top_k(1, k)), (false, x.bottom_k(-1, k))] {
                let expected = sorted_rows(&host, length, k, is_top);
                assert_bits(&indices, &expected.1);
                assert_bits(&values, &expected.0);
            }
        }
        let few_numbers = Array::<i32>::arange(dev, 9000).greater(8990).select(INF, NAN);
        assert_bits(&few_numbers.bottom_k(0, 2).1, &[8991, 8992]);
        let (values, indices) = (counting(dev, &[5000, 1]) % 10).top_k(0, 600);
        assert_bits(&values, &[[9; 500].as_slice(), &[8; 100]].concat());
        let indices = indices.to_vec()?;
        assert_eq!([indices[0], indices[1], indices[599]], [9, 19, 998]);
        Ok(())
    });
}

#[test]
fn quantiles_lie_between_the_two_nearest_elements() {
    on_every_device(|dev| {
        for (rows, length) in [(5, 64), (3, 4097), (1, 150_001)] {
            let mut host = awkward::<f32>(rows * length, 3);
            host.iter_mut().filter(|own| !own.is_finite()).for_each(|own| *own = 7.0);
            let (x, sorted) = (
                Array::from_slice(dev, [rows, length], &host)?,
                sorted_rows(&host, length, length, false).0,
            );
            for q in [0.0, 0.013, 0.5, 0.9, 1.0] {
                let position = q * (length - 1) as f64;
                for (row, actual) in sorted.chunks(length).zip(x.quantile_axis(1, q).to_vec()?) {
                    let [low, high] =
                        [position.floor(), position.ceil()].map(|own| f64::from(row[own as usize]));
                    let error = f64::from(actual) - (low + (high - low) * position.fract());
                    assert!(
                        error.abs() <= 2e-7 * low.abs().max(high.abs()),
                        "{q} of {length}: {actual}"
                    );
                }
            }
        }
        Ok(())
    });
}

#[test]
fn quantiles_are_right_at_the_ends_of_the_range() {
    on_every_device(|dev| {
        let cases: [(&[f32], f32); 6] = [
            (&[7.0, INF, 2.0], 7.0),
            (&[3e38, 3e38], 3e38),
            (&[-3e38, 3e38], 0.0),
            (&[2.0, INF], INF),
            (&[1.0, NAN, 2.0], NAN),
            (&[], NAN),
        ];
        for (elements, median) in cases {
            assert_prints(&stored(dev, elements).median(), &[median]);
            assert_prints(&stored(dev, &elements.repeat(2501)).quantile(0.5), &[median]);
        }
        assert_bits(&stored(dev, &[-0.0_f32; 3]).median(), &[0.0]);
        let halves = (counting(dev, &[3000, 2, 2]) % 4).cast::<f16>().median_axis(Keep([0, 2]));
        assert_eq!(halves.shape(), [1, 2, 1]);
        assert_prints(&halves.cast(), &[0.5_f32, 2.5]);
        Ok(())
    });
}

fn searches_count_the_entries_before<T: Sortable>(dev: &Device) -> Result<()> {
    for length in [0, 1, 2, 333] {
        let (mut table, values) = (awkward::<T>(length, 4), awkward::<T>(1500, 4));
        table.sort_by(compare);
        for side in [Side::Left, Side::Right] {
            let is_before =
                |own| if side == Side::Left { std::cmp::Ordering::is_lt(own) } else { own.is_le() };
            let expected = values
                .iter()
                .map(|x| table.partition_point(|own| is_before(compare(own, x))) as i64);
            assert_bits(
                &stored(dev, &table).searchsorted(stored(dev, &values), side),
                &Vec::from_iter(expected),
            );
        }
    }
    Ok(())
}
for_each_type!(searches_count_the_entries_before);

#[test]
fn mistakes_name_the_call() {
    let m = counting(&Device::cpu(), &[2, 5]).cast::<f32>();
    assert_fails(m.sort(2).check(), OutOfRange, "sort: shape [2, 5] has no axis 2");
    let message = "top_k: axis 1 of shape [2, 5] has fewer than 6 elements";
    assert_fails(m.top_k(1, 6).1.check(), OutOfRange, message);
    let message = "quantile: the quantile NaN is not from 0 to 1";
    assert_fails(m.quantile(f64::NAN).check(), InvalidArgument, message);
    let message = "searchsorted: shape [2, 5] is not a vector's";
    assert_fails(m.searchsorted(&m, Side::Left).check(), Shape, message);
    let message = "take: index 9 is out of range for axis 0 of shape [2, 5]";
    assert_fails(m.take(0, m.max().cast::<i32>()).sort(0).check(), OutOfRange, message);
    assert_eq!(m.sum().item().unwrap(), 45.0);
}
