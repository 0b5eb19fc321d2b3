//! Rows, ranges and seeds that arrays of rank 0 hold.

use ndexpr::ErrorKind::{OutOfRange, Shape};
use ndexpr::prelude::*;

use crate::support::{assert_fails, counting, on_every_device, stored};

/// A position of which nothing is known.
fn at(dev: &Device, position: i64) -> Array<i64> {
    Array::<f32>::scalar(dev, position as f32).cast()
}

#[test]
fn every_start_that_fits_is_read_and_written_and_no_other() {
    on_every_device(|dev| {
        let m = counting(dev, &[2, 5]);
        for (start, len) in (-7..7).flat_map(|start| [1, 2, 5].map(|len| (start, len))) {
            let (first, mut written) = (if start < 0 { start + 5 } else { start }, m.clone());
            let read = m.slice_axis_at(1, at(dev, start), len).to_vec();
            let write = written.slice_axis_at_mut(1, at(dev, start), len).update(|old| -old);
            let mut expected = m.clone();
            if (0..=5 - len as i64).contains(&first) {
                let part = s![.., first as usize..first as usize + len];
                expected.slice_mut(part).update(|old| -old)?;
                assert_eq!((read?, write?), (m.slice(part).to_vec()?, ()));
            } else {
                assert_eq!([read.unwrap_err().kind(), write.unwrap_err().kind()], [OutOfRange; 2]);
            }
            assert_eq!(written.to_vec()?, expected.to_vec()?, "{len} from {start}");
        }
        Ok(())
    });
}

#[test]
fn a_row_is_written_in_place_with_the_work_that_makes_it() {
    on_every_device(|dev| {
        let (mut history, row) = (counting(dev, &[1000, 300]), counting(dev, &[300]));
        let position = stored(dev, &[-3_i64]).reshape([]);
        let (outcome, stats) = dev.measure(|| {
            let mut part = history.index_axis_at_mut(0, &position);
            part += &row * 2;
            history.eval().map(drop)
        });
        outcome?;
        assert_eq!((stats.launches, stats.waits, stats.bytes_copied), (1, 0, 0));
        assert_eq!(history.slice(s![996..999, 2]).to_vec()?, [298_802, 299_102 + 4, 299_402]);
        Ok(())
    });
}

#[test]
fn a_product_or_a_transpose_can_be_written_at_a_position() {
    on_every_device(|dev| {
        let m = (counting(dev, &[70, 70]) % 5).cast::<f32>().eval()?;
        for source in [|m: &Array<f32>| m.dot(m), |m: &Array<f32>| m.t() + 1.0] {
            let mut both = [(); 2].map(|()| Array::<f32>::ones(dev, [70, 200]).eval().unwrap());
            both[0].slice_axis_at_mut(1, at(dev, 33), 70).assign(source(&m))?;
            both[1].assign_slice(s![.., 33..103], source(&m))?;
            assert!(both[0].to_vec()? == both[1].to_vec()?);
        }
        Ok(())
    });
}

#[test]
fn a_seed_in_an_array_draws_what_the_number_does() {
    on_every_device(|dev| {
        let (seed, draws) = (at(dev, 7), |own: Array<f32>| own.to_vec().unwrap());
        assert_eq!(draws(Array::uniform_from([9], &seed)), draws(Array::uniform(dev, [9], 7)));
        assert_eq!(draws(Array::normal_from([9], &seed)), draws(Array::normal(dev, [9], 7)));
        Ok(())
    });
}

#[test]
fn mistakes_name_the_call() {
    let (dev, message) = (Device::cpu(), "index_axis_at: a position has rank 0, and not shape [1]");
    let (mut m, one) = (counting(&dev, &[2, 5]), stored(&dev, &[0_i64]));
    assert_fails(m.index_axis_at(0, &one).check(), Shape, message);
    let message = "uniform_from: a seed has rank 0, and not shape [1]";
    assert_fails(Array::<f32>::uniform_from([3], &one).check(), Shape, message);
    let message = "slice_axis_at: ..6 is out of range for axis 1 of shape [2, 5]";
    assert_fails(m.slice_axis_at(1, at(&dev, 0), 6).check(), OutOfRange, message);
    let message = "index_axis_at_mut: index 2 is out of range for axis 0 of shape [2, 5]";
    assert_fails(m.index_axis_at_mut(0, at(&dev, 2)).assign(1), OutOfRange, message);
}
