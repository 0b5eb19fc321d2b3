//! What a product of matrices gives.

use ndexpr::half::{bf16, f16};
use ndexpr::ndarray::{Array2, ArrayD};
use ndexpr::prelude::*;
use ndexpr::{ErrorKind, Numeric};

use crate::model::matrices::{assert_is, both, in_every_layout, product, upload, whole_numbers};
use crate::support::{assert_all, assert_fails, on_every_device, stored};

#[test]
fn empty_operands_give_zeros_or_nothing() {
    on_every_device(|dev| {
        let ones = |shape: &[usize]| Array::<f32>::ones(dev, shape);
        assert_is(&ones(&[2, 0]).dot(ones(&[0, 3])), &ArrayD::zeros(vec![2, 3]));
        assert_is(&ones(&[0, 4]).dot(ones(&[4, 3])), &ArrayD::zeros(vec![0, 3]));
        assert_is(&ones(&[0, 40, 4]).dot(ones(&[4, 30])), &ArrayD::zeros(vec![0, 40, 30]));
        Ok(())
    });
}

#[test]
#[allow(clippy::reversed_empty_ranges)]
fn strides_may_be_negative_or_zero() {
    on_every_device(|dev| {
        let m = stored(dev, &[1, 2, 3, 4, 5, 6]).reshape([2, 3]);
        assert_eq!(m.dot(stored(dev, &[1, 10, 100]).slice(s![..;-1])).to_vec()?, [123, 456]);
        assert_eq!(m.dot(stored(dev, &[2]).broadcast([3])).to_vec()?, [12, 30]);

        let ((a, host_a), (b, host_b)) =
            (both::<f32>(dev, &[18, 40], 1), both::<f32>(dev, &[20, 1], 2));
        let (reversed, host_reversed) = (a.slice(s![..;-1, ..;-2]), host_a.slice(s![..;-1, ..;-2]));
        let expected = product(
            &host_reversed.into_dyn().to_owned(),
            &host_b.broadcast(vec![20, 9]).unwrap().to_owned(),
        );
        let (result, stats) = dev.measure(|| reversed.dot(b.broadcast([20, 9])).eval());
        assert_is(&result?, &expected);
        assert_eq!(stats.launches, 1);
        assert_all(&Array::full(dev, [9, 20], 2.0_f32).dot(Array::ones(dev, [20, 9])), 40.0);
        Ok(())
    });
}

#[test]
fn precision_is_full() {
    on_every_device(|dev| {
        let filled = Array::full(dev, [256, 256], 1.0 + 2_f32.powi(-20));
        assert_all(&filled.dot(Array::eye(dev, 256)), f32::from_bits(0x3F80_0008));
        Ok(())
    });
}

#[test]
fn a_wide_product_keeps_what_its_operands_type_would_lose() {
    fn check<T: Numeric>(dev: &Device, least: i32) {
        let shapes: [[&[usize]; 2]; 4] = [
            [&[130, 200], &[200, 136]],
            [&[1, 200], &[200, 40]],
            [&[5, 3, 3], &[5, 3, 3]],
            [&[2, 0], &[0, 3]],
        ];
        for shapes in shapes {
            let [a, b] =
                [0, 1].map(|side| whole_numbers(shapes[side], side as u64) * 25 + (least + 100));
            assert_is(&upload::<T>(dev, &a).dot_wide(upload(dev, &b)), &product(&a, &b));
        }
        let ones = Array::<T>::ones(dev, [70_001]);
        assert_is(&ones.dot_wide(&ones), &ArrayD::from_elem(vec![], 70_001));
    }
    on_every_device(|dev| {
        check::<i8>(dev, -90);
        check::<u8>(dev, 50);
        check::<f16>(dev, -90);
        check::<bf16>(dev, -90);
        Ok(())
    });
}

#[test]
fn partial_tiles_are_right_in_every_layout() {
    on_every_device(|dev| {
        let shapes = [[173, 241, 293], [1, 241, 293], [173, 1, 293], [173, 241, 1], [1, 1, 1]];
        shapes.into_iter().for_each(|shape| in_every_layout::<f32>(dev, shape, Precision::Full));
        Ok(())
    });
}

#[test]
fn narrow_products_are_right_in_every_layout() {
    [[9, 700, 1030], [700, 9, 1030], [70, 300, 260], [300, 70, 260]]
        .into_iter()
        .for_each(|shape| in_every_layout::<f32>(&Device::cpu(), shape, Precision::Full));
}

#[test]
fn small_partial_tiles_are_right_in_packets() {
    on_every_device(|dev| {
        in_every_layout::<f32>(dev, [20, 36, 44], Precision::Full);
        Ok(())
    });
}

fn of_type<T: Numeric>(dev: &Device) {
    // Deeper than one of the CPU's panels, and with sums that narrow integers can't hold.
    let ((a, host_a), (b, host_b)) = (both::<T>(dev, &[10, 300], 1), both::<T>(dev, &[300, 21], 2));
    let expected = product(&host_a, &host_b);
    assert_is(&a.dot(&b), &expected);
    if *dev == Device::cpu() {
        assert_is(&b.t().dot(a.t()), &expected.reversed_axes());
    }
}

#[test]
fn small_products_are_right_in_every_type() {
    on_every_device(|dev| {
        let integers = [of_type::<i8>, of_type::<i16>, of_type::<i32>, of_type::<i64>];
        let unsigned = [of_type::<u8>, of_type::<u16>, of_type::<u32>, of_type::<u64>];
        let floats = [of_type::<f16>, of_type::<bf16>, of_type::<f32>, of_type::<f64>];
        [integers, unsigned, floats].concat().into_iter().for_each(|test| test(dev));
        Ok(())
    });
}

#[test]
fn integers_wrap_and_halves_are_summed_in_f32() {
    on_every_device(|dev| {
        let squared = |number: i64| {
            Array::full(dev, [10, 300], number).dot(Array::full(dev, [300, 21], number))
        };
        assert_all(&squared(i64::MAX / 3), (i64::MAX / 3).wrapping_pow(2).wrapping_mul(300));
        let ones = Array::<f16>::ones(dev, [8, 6000]);
        assert_all(&ones.dot(ones.t()), f16::from_f32(6000.0));
        // Each term is past the range of f16, and they cancel.
        let signs = stored(dev, &[f16::MAX, f16::MIN]).tile([3000]).broadcast([8, 6000]);
        assert_all(&(ones * f16::from_f32(2.0)).dot(signs.t()), f16::ZERO);
        Ok(())
    });
}

#[test]
fn special_values_stay_in_their_rows_and_columns() {
    on_every_device(|dev| {
        let (mut a, mut b) = (Array::<f32>::ones(dev, [19, 37]), Array::<f32>::ones(dev, [37, 23]));
        a.assign_slice(s![18, 36], f32::INFINITY)?;
        b.assign_slice(s![36, 22], f32::NAN)?;
        let mut expected = Array2::from_elem([19, 23], 37.0);
        expected.row_mut(18).fill(f32::INFINITY);
        expected.column_mut(22).fill(-1.0);
        let sums = a.dot(b).to_ndarray()?.mapv(|sum| if sum.is_nan() { -1.0 } else { sum });
        assert_eq!(sums, expected.into_dyn());
        Ok(())
    });
}

#[test]
fn small_batches_broadcast() {
    on_every_device(|dev| {
        let shapes: [[&[usize]; 2]; 9] = [
            [&[5, 1, 40], &[40, 11]],
            [&[9, 40], &[5, 40, 1]],
            [&[3, 9, 7], &[3, 7, 11]],
            [&[3, 9, 7], &[7, 11]],
            [&[9, 7], &[3, 7, 11]],
            [&[2, 1, 9, 7], &[3, 7, 11]],
            [&[50, 3, 3], &[50, 3, 3]],
            [&[50, 3, 3], &[3, 3]],
            [&[4, 1, 7], &[2, 1, 7, 11]],
        ];
        for [left, right] in shapes {
            let ((a, host_a), (b, host_b)) =
                (both::<f32>(dev, left, 1), both::<f32>(dev, right, 2));
            assert_is(&a.dot(b), &product(&host_a, &host_b));
        }
        Ok(())
    });
}

#[test]
fn thin_matrices_may_have_the_most_axes() {
    on_every_device(|dev| {
        let shape = |sides: [usize; 2]| [&[2; 3][..], &[1; 11], &sides].concat();
        let ((a, host_a), (b, host_b)) =
            (both::<f32>(dev, &shape([1, 5]), 1), both::<f32>(dev, &shape([5, 1]), 2));
        assert_is(&a.dot(b), &product(&host_a, &host_b));
        Ok(())
    });
}

#[test]
fn deep_sums_are_split_accurate_and_repeatable() {
    on_every_device(|dev| {
        let x = Array::<f32>::normal(dev, [60_001, 12], 1).eval()?;
        let covariance = || x.t().dot(&x) / 60_001.0;
        assert!(covariance().explain()?.contains(" splits, "));
        let first = covariance().to_ndarray()?;
        assert_eq!(covariance().to_ndarray()?, first);

        let host = x.to_ndarray()?.mapv(f64::from).into_shape_with_order([60_001, 12]).unwrap();
        let errors = first.mapv(f64::from) - host.t().dot(&host) / 60_001.0;
        assert!(errors.iter().all(|error| error.abs() < 1e-5), "{errors}");
        Ok(())
    });
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    let dev = Device::cpu();
    for [rows, columns, depth] in [[700, 1100, 300], [30, 20, 50_000]] {
        let [a, b] = [[rows, depth], [depth, columns]]
            .map(|shape| Array::<f32>::normal(&dev, shape, 1).eval().unwrap());
        let [alone, shared] = [1, 5].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| a.dot(&b).to_vec().unwrap())
        });
        assert!(alone == shared);
    }
}

#[test]
fn large_products_span_several_tiles() {
    on_every_device(|dev| {
        let ((a, host_a), (b, host_b)) =
            (both::<f32>(dev, &[1100, 36], 1), both::<f32>(dev, &[36, 1300], 2));
        let expected = product(&host_a, &host_b);
        assert_is(&a.dot(&b), &expected);
        assert_is(&(a.dot(&b) + b.row(0)), &(expected + host_b.index_axis(Axis(0), 0)));
        Ok(())
    });
}

#[test]
fn mistakes_name_both_shapes() {
    let ones = |shape: &[usize]| Array::<f32>::ones(&Device::cpu(), shape);
    let message = "dot: shapes [2, 3] and [4, 5] differ along the axis that is summed";
    assert_fails(ones(&[2, 3]).dot(ones(&[4, 5])).check(), ErrorKind::Shape, message);
    let message = "dot: shapes [2, 4, 3] and [5, 3, 4] have batches that do not broadcast";
    assert_fails(ones(&[2, 4, 3]).dot(ones(&[5, 3, 4])).check(), ErrorKind::Shape, message);
    let (tall, side) = (ones(&[1 << 40, 2]), 1_u64 << 40);
    let message = format!("dot: shape [{side}, {side}] has more than {} elements", isize::MAX);
    assert_fails(tall.dot(tall.t()).check(), ErrorKind::Shape, &message);
}
