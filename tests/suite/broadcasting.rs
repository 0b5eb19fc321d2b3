//! Shapes, tails and strides, against `ndarray`.

use ndexpr::ndarray::ArrayD;
use ndexpr::prelude::*;

use crate::support::on_every_device;

fn counting(shape: &[usize], step: i32) -> ArrayD<i32> {
    let count = shape.iter().product::<usize>() as i32;
    ArrayD::from_shape_vec(shape, (1..=count).map(|n| n * step).collect()).unwrap()
}

fn check_sum(dev: &Device, left: &[usize], right: &[usize]) -> ndexpr::Result<()> {
    let (a, b) = (counting(left, 1), counting(right, 1 << 12));
    let sum = Array::from_ndarray(dev, &a)? + Array::from_ndarray(dev, &b)?;
    assert!(sum.to_ndarray()? == a + b, "{left:?} + {right:?}");
    Ok(())
}

#[test]
fn every_tail_length() {
    on_every_device(|dev| {
        for len in (0..40).chain([255, 256, 257, 511, 513, 1023, 1025, 4097]) {
            check_sum(dev, &[len], &[len])?;
            let bytes = (Array::<u8>::arange(dev, len).eval()? + 1).to_vec()?;
            assert!(bytes.into_iter().eq((1..=len).map(|n| n as u8)), "{len} bytes");
        }
        Ok(())
    });
}

#[test]
fn rows_and_columns_of_aligned_and_odd_lengths() {
    on_every_device(|dev| {
        for (rows, columns) in [(3, 8), (5, 7), (2, 1028), (700, 3), (3, 1031)] {
            check_sum(dev, &[rows, columns], &[columns])?;
            check_sum(dev, &[rows, 1], &[1, columns])?;
            check_sum(dev, &[rows, 1, columns], &[3, 1])?;
            check_sum(dev, &[rows, columns], &[])?;
        }
        Ok(())
    });
}

#[test]
fn sixteen_axes_that_do_not_merge() {
    let alternating =
        |first: usize| -> Vec<_> { (first..first + 16).map(|axis| 1 + axis % 2).collect() };
    on_every_device(|dev| check_sum(dev, &alternating(0), &alternating(1)));
}

#[test]
fn an_empty_axis_wins_over_one() {
    on_every_device(|dev| {
        let sum = Array::<f32>::zeros(dev, [0, 3]).eval()? + Array::ones(dev, [1, 3]);
        assert_eq!(sum.shape(), [0, 3]);
        let (values, stats) = dev.measure(|| sum.to_vec());
        assert!(values?.is_empty() && sum.is_empty());
        assert_eq!((stats.launches, stats.compiles), (0, 0));
        Ok(())
    });
}

#[test]
fn positions_broadcast_beside_a_strided_array() {
    on_every_device(|dev| {
        for columns in [8, 7] {
            let column = counting(&[3, 1], 100);
            let sum = Array::from_ndarray(dev, &column)? + Array::arange(dev, columns);
            assert_eq!(sum.to_ndarray()?, column + counting(&[columns], 1) - 1);
        }
        Ok(())
    });
}

#[test]
fn lazy_arrays_broadcast_and_keep_their_shapes() {
    on_every_device(|dev| {
        let table =
            Array::<i32>::arange(dev, 3) + Array::full(dev, [2, 1], 10) * Array::scalar(dev, 2);
        assert_eq!(table.shape(), [2, 3]);
        assert_eq!(table.to_vec()?, [20, 21, 22, 20, 21, 22]);

        let (wide, narrow) =
            (Array::<f32>::ones(dev, [2, 3]) + 1.0, Array::<f32>::ones(dev, [3]) * 5.0);
        eval((&wide, &narrow))?;
        assert_eq!((wide.shape(), wide.to_vec()?), (&[2, 3][..], vec![2.0; 6]));
        assert_eq!((narrow.shape(), narrow.to_vec()?), (&[3][..], vec![5.0; 3]));
        Ok(())
    });
}
