//! Bad input gets an error that names the operation, the values and the caller's line.

use std::panic;

use ndexpr::prelude::*;
use ndexpr::{ErrorKind, Target};

use crate::support::{assert_fails, devices, on_every_device, stored};

#[test]
fn shapes_that_do_not_fit() {
    use ErrorKind::Shape;
    on_every_device(|dev| {
        let ones = |shape: &[usize]| Array::<f32>::ones(dev, shape);
        let (table, five) = (ones(&[3, 4]), ones(&[5]));
        let clash = "shapes [3, 4] and [5] do not broadcast";
        assert_fails((&table + &five).check(), Shape, &format!("add: {clash}"));
        assert_fails(table.clamp(0.0, &five).check(), Shape, &format!("clamp: {clash}"));
        assert_fails(table.is_nan().select(1.0, &five).check(), Shape, &format!("select: {clash}"));

        let short = "shape [2, 2] has 4 elements, but the host's data has 3";
        assert_fails(
            Array::from_slice(dev, [2, 2], &[0; 3]),
            Shape,
            &format!("from_slice: {short}"),
        );
        let mut out = [7.0; 3];
        assert_fails(
            ones(&[2, 2]).copy_to_slice(&mut out),
            Shape,
            &format!("copy_to_slice: {short}"),
        );
        assert_eq!(out, [7.0; 3]);
        assert_fails(five.item(), Shape, "item: shape [5] has 5 elements, not one");
        Ok(())
    });
}

#[test]
fn an_update_keeps_the_shape() {
    let dev = Device::cpu();
    let grow = |mut row: Array<i32>| {
        row *= Array::ones(&dev, [2, 3]);
        (row, line!() - 1)
    };
    let (row, line) = grow(Array::ones(&dev, [3]));
    let message =
        format!("mul_assign: shape [2, 3] does not broadcast to [3] ({}:{line})", file!());
    assert_eq!(row.check().unwrap_err().to_string(), message);
}

#[test]
fn shapes_past_the_limits() {
    use ErrorKind::Shape;
    let dev = &Device::cpu();
    let too_deep = "zeros: the shape has 17 axes, and the limit is 16";
    assert_fails(Array::<u8>::zeros(dev, [1; 17]).check(), Shape, too_deep);
    let too_many = |shape: &str| format!("shape {shape} has more than {} elements", isize::MAX);
    let huge = 1 << 32;
    let with_empty_axis = format!("ones: {}", too_many("[0, 4294967296, 4294967296]"));
    assert_fails(Array::<u8>::ones(dev, [0, huge, huge]).check(), Shape, &with_empty_axis);
    let (column, row) = (Array::<u8>::ones(dev, [huge, 1]), Array::ones(dev, [huge]));
    let by_broadcasting = format!("mul: {}", too_many("[4294967296, 4294967296]"));
    assert_fails((column * row).check(), Shape, &by_broadcasting);
}

#[test]
fn a_negative_power_of_integers() {
    let message = "powi: i32 has no power -1; `cast` it to a float first";
    assert_fails(
        stored(&Device::cpu(), &[2]).powi(-1).check(),
        ErrorKind::InvalidArgument,
        message,
    );
}

#[test]
fn operands_on_two_devices() {
    let cpu = Device::cpu();
    for other in devices().iter().filter(|&other| *other != cpu) {
        let (here, there) = (stored(&cpu, &[1]) + 1, stored(other, &[2]) + 1);
        let message =
            format!("sub: the operands are on cpu and {other}; move one with `to_device`");
        assert_fails((&here - &there).check(), ErrorKind::DeviceMismatch, &message);
        eval((&here, &there)).unwrap();
        assert_eq!((here.item().unwrap(), there.item().unwrap()), (2, 3));
    }
}

#[test]
fn the_first_mistake_is_carried_to_every_way_out() {
    on_every_device(|dev| {
        let good = stored(dev, &[1.0_f32, 2.0]) + 1.0;
        let first = &good + Array::ones(dev, [3]);
        let message = first.check().unwrap_err().to_string();
        let mut bad = (2.0 * first.exp() - Array::ones(dev, [9])).cast::<f64>().cast::<f32>();
        bad += 1.0;

        let (errors, stats) = dev.measure(|| {
            [
                bad.check().err(),
                bad.eval().err(),
                eval((&good, &bad)).err(),
                bad.to_vec().err(),
                bad.to_ndarray().err(),
                bad.item().err(),
                bad.copy_to_slice(&mut []).err(),
                bad.to_device(dev).err(),
                bad.explain().err(),
                bad.source(Target::Cuda).err(),
            ]
        });
        assert!(errors.iter().all(|error| error.as_ref().unwrap().to_string() == message));
        assert_eq!(stats.launches, 0);
        assert!(
            [bad.tree(), bad.to_string(), format!("{bad:?}")]
                .iter()
                .all(|text| text.contains(&message))
        );
        assert_eq!(bad.device(), dev);
        let payload = panic::catch_unwind(|| bad.len()).unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&message));
        assert_eq!(good.to_vec()?, [2.0, 3.0]);
        Ok(())
    });
}
