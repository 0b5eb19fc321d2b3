//! A bad range, axis, shape or index is an error that leaves the array as it was.

use ndexpr::ErrorKind::{InvalidArgument, OutOfRange, Shape};
use ndexpr::ndarray::Slice;
use ndexpr::prelude::*;

use crate::support::{assert_fails, counting, devices, on_every_device, stored};

#[test]
#[rustfmt::skip]
fn axes_and_ranges_that_an_array_lacks() {
    let m = counting(&Device::cpu(), &[2, 3]);
    assert_fails(m.row(2).check(), OutOfRange,
        "row: index 2 is out of range for axis 0 of shape [2, 3]");
    assert_fails(m.column(usize::MAX).check(), OutOfRange,
        "column: index 18446744073709551615 is out of range for axis 1 of shape [2, 3]");
    assert_fails(m.slice(s![.., -4]).check(), OutOfRange,
        "slice: index -4 is out of range for axis 1 of shape [2, 3]");
    assert_fails(m.slice(s![1..3, ..]).check(), OutOfRange,
        "slice: 1..3 is out of range for axis 0 of shape [2, 3]");
    assert_fails(m.slice_axis(0, Slice { start: 0, end: None, step: 0 }).check(), InvalidArgument,
        "slice_axis: the step along axis 0 is 0");
    assert_fails(m.roll(-3, 1).check(), OutOfRange,
        "roll: shape [2, 3] has no axis -3");
    assert_fails(m.insert_axis(3).check(), OutOfRange,
        "insert_axis: shape [2, 3] has no place for a new axis 3");
    assert_fails(m.permuted_axes([1, -1]).check(), OutOfRange,
        "permuted_axes: [1, -1] does not name each axis of shape [2, 3] once");
}

#[test]
#[rustfmt::skip]
fn shapes_that_a_view_cannot_take() {
    let (m, none) = (counting(&Device::cpu(), &[2, 3]), Vec::<Array<i32>>::new());
    assert_fails(m.slice(s![..]).check(), Shape,
        "slice: the slice has 1 axes, and shape [2, 3] has 2");
    assert_fails(m.reshape([4]).t().check(), Shape,
        "reshape: shape [2, 3] has 6 elements, and [4] has 4");
    assert_fails(m.broadcast([3]).check(), Shape,
        "broadcast: shape [2, 3] does not broadcast to [3]");
    assert_fails(m.flatten().diag(0).check(), Shape,
        "diag: shape [6] is not a matrix's");
    assert_fails(m.flatten().outer(&m).check(), Shape,
        "outer: shape [2, 3] is not a vector's");
    assert_fails(m.flatten().triu(0).check(), Shape,
        "triu: shape [6] has fewer than two axes");
    assert_fails(m.pad([(1, 1)], 0).check(), Shape,
        "pad: [(1, 1)] is not one pair for each axis of shape [2, 3]");
    assert_fails(Array::concatenate(0, &[&m, &m, &m.t()]).check(), Shape,
        "concatenate: shapes [2, 3] and [3, 2] differ off axis 0");
    assert_fails(Array::stack(0, &[&m, &m.t()]).check(), Shape,
        "stack: shapes [2, 3] and [3, 2] differ");
    assert_fails(Array::stack(0, &none).check(), InvalidArgument,
        "stack: there are no arrays to join");
}

#[test]
fn views_past_the_limits_of_size_and_rank() {
    let (v, dev) = (counting(&Device::cpu(), &[2]), Device::cpu());
    let vast = Array::<i32>::zeros(&dev, [isize::MAX as usize]);
    let refused = [
        v.tile([usize::MAX]),
        v.tile([1; 17]),
        v.pad([(usize::MAX, usize::MAX)], 0),
        v.reshape([2].into_iter().chain([1; 15]).collect::<Vec<_>>()).insert_axis(0),
        Array::from_diag(&v, i64::MIN),
        Array::eye(&dev, 1 << 32),
        Array::concatenate(0, &[&vast, &v, &vast]),
        vast.outer(&v),
        vast.roll(0, 1),
    ];
    for array in refused {
        assert_eq!(array.check().unwrap_err().kind(), Shape);
    }
}

#[test]
fn a_bad_index_fails_however_little_of_the_take_is_read() {
    on_every_device(|dev| {
        let m = counting(dev, &[2, 3]);
        let lacks =
            |index| format!("take: index {index} is out of range for axis 1 of shape [2, 3]");
        assert_fails(m.take(1, stored(dev, &[0, 3])).eval(), OutOfRange, &lacks(3));
        assert_fails(m.take(1, stored(dev, &[-4_i8])).eval(), OutOfRange, &lacks(-4));
        let [least, greatest] = [i64::MIN.into(), i128::from(u64::MAX)].map(lacks);
        assert_fails(m.take(1, stored(dev, &[i64::MIN])).eval(), OutOfRange, &least);
        assert_fails(m.take(1, stored(dev, &[u64::MAX])).eval(), OutOfRange, &greatest);

        let taken = m.take(1, stored(dev, &[1, 1_i64 << 32]));
        for reader in
            [taken.column(0), taken.slice(s![..0, ..]), taken.pad([(1, 1); 2], 0), taken.triu(9)]
        {
            assert_eq!(reader.eval().unwrap_err().kind(), OutOfRange);
        }
        let of_nothing = m.slice(s![..0, ..]).take(0, stored(dev, &[0]));
        assert_eq!(of_nothing.check().unwrap_err().kind(), OutOfRange);
        Ok(())
    });
}

#[test]
fn a_bad_index_overwrites_nothing() {
    on_every_device(|dev| {
        let (mut v, bad) = (counting(dev, &[4]), stored(dev, &[0, 9, 1, 2]));
        let (sound, spoilt) = (counting(dev, &[4]) + 1, v.take(0, &bad));
        assert!(eval((&sound, &spoilt)).is_err());
        assert_eq!(sound.to_vec()?, [1, 2, 3, 4]);
        drop(spoilt);
        assert!(v.view_mut().assign(sound.take(0, &bad)).is_err());
        assert!(v.assign_slice(s![..1], v.take(0, &bad).slice(s![3..])).is_err());
        assert_eq!(v.to_vec()?, [0, 1, 2, 3]);

        // Someone else's bad index is no reason to refuse a write.
        let reader = v.take(0, bad.slice(s![..2]));
        v.assign_slice(s![0], 5)?;
        assert!(reader.eval().is_err() && v.to_vec()? == [5, 1, 2, 3]);
        Ok(())
    });
}

#[test]
#[rustfmt::skip]
fn a_bad_write_leaves_the_array_as_it_was() {
    on_every_device(|dev| {
        let (mut m, pair) = (counting(dev, &[2, 3]), counting(dev, &[2]));
        assert_fails(m.row_mut(2).assign(1), OutOfRange,
            "row_mut: index 2 is out of range for axis 0 of shape [2, 3]");
        assert_fails(m.assign_slice(s![0, ..], &pair), Shape,
            "assign_slice: shape [2] does not broadcast to [3]");
        assert_fails(m.view_mut().update(|old| old + &pair), Shape,
            "add: shapes [2, 3] and [2] do not broadcast");
        assert_fails(m.view_mut().update(|old| old.t()), Shape,
            "update: shape [3, 2] does not broadcast to [2, 3]");
        for other in devices().iter().filter(|&other| other != dev) {
            let stranger = counting(other, &[2]);
            let mixed = [pair.take(0, &stranger), Array::stack(0, &[&pair, &stranger])];
            for outcome in mixed.iter().map(Array::check).chain([m.column_mut(0).assign(stranger)]) {
                assert_eq!(outcome.unwrap_err().kind(), ndexpr::ErrorKind::DeviceMismatch);
            }
        }
        assert!(m.to_vec()?.into_iter().eq(0..6));
        Ok(())
    });
}
