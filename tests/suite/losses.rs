//! No mistake costs the user data, and no error is dropped on the way.

use ndexpr::ErrorKind;
use ndexpr::prelude::*;

use crate::support::{alone, assert_all, assert_fails, counting, on_every_device, stored};

#[test]
fn a_failed_compound_assignment_keeps_the_old_value() {
    on_every_device(|dev| {
        let mut total = counting(dev, &[3]) * 2;
        assert!(total.before_mistake().is_none());
        total += Array::ones(dev, [2]);
        assert_eq!(total.to_vec().unwrap_err().kind(), ErrorKind::Shape);
        total *= 5;
        assert!((&total + 1).before_mistake().is_none());
        total = total.before_mistake().unwrap();

        total -= counting(dev, &[3]).index_axis(0, 7);
        assert_eq!(total.check().unwrap_err().kind(), ErrorKind::OutOfRange);
        total = total.before_mistake().unwrap();

        if *dev != Device::cpu() {
            total += counting(&Device::cpu(), &[3]);
            assert_eq!(total.check().unwrap_err().kind(), ErrorKind::DeviceMismatch);
            total = total.before_mistake().unwrap();
        }
        assert_eq!(total.to_vec()?, [0, 2, 4]);
        Ok(())
    });
}

#[test]
fn a_bad_index_in_a_compound_assignment_loses_nothing() {
    on_every_device(|dev| {
        let table = counting(dev, &[4]);
        let taken = |index: i32| table.take(0, stored(dev, &[1, index]));
        // Enough to make the total outgrow a kernel, before the bad index and after it.
        for updates in [1, 150] {
            let mut total = counting(dev, &[2]) * 2;
            (0..updates).for_each(|_| total += taken(3));
            assert!(total.before_mistake().is_none());
            total += taken(4) * 2;
            (0..updates).for_each(|_| total += 1);
            total -= taken(-5);
            assert_eq!(total.to_vec().unwrap_err().kind(), ErrorKind::OutOfRange);
            assert_eq!(total.before_mistake().unwrap().to_vec()?, [updates, 2 + 3 * updates]);
            total += counting(dev, &[3]);
            assert_eq!(total.before_mistake().unwrap().to_vec()?, [updates, 2 + 3 * updates]);
        }
        let mut never_right = taken(4);
        never_right += 1;
        assert!(never_right.before_mistake().is_none());
        Ok(())
    });
}

#[test]
fn a_vector_that_is_refused_comes_back() {
    on_every_device(|dev| {
        let data = vec![1, 2, 3];
        let address = data.as_ptr();
        let refused = Array::from_vec(dev, [2, 2], data).unwrap_err();
        assert_eq!((refused.error.kind(), refused.value.as_ptr()), (ErrorKind::Shape, address));
        assert_eq!(refused.value, [1, 2, 3]);
        Ok(())
    });
}

#[ndexpr::kernel]
fn copy(from: &[i32], to: &mut [i32]) {
    to[thread_id()] = from[thread_id()];
}

#[test]
fn a_bad_index_is_an_error_though_no_element_is_read() {
    on_every_device(|dev| {
        let (m, v) = (counting(dev, &[3, 2]), counting(dev, &[2]));
        for (index, expected) in [(7, Err(ErrorKind::OutOfRange)), (2, Ok(()))] {
            let index = stored(dev, &[index]);
            let (row, nothing) =
                (m.take(0, &index), Array::<i32>::zeros(dev, [3, 0]).take(0, &index));
            let no_rows = row.slice(s![..0, ..]);
            let outcomes = [
                nothing.sum().eval().map(drop),
                nothing.cast::<f32>().mean_axis(1).eval().map(drop),
                Array::concatenate(0, &[&m, &no_rows]).eval().map(drop),
                Array::concatenate(0, &[&m.slice(s![..0, ..]), &no_rows]).eval().map(drop),
                nothing.dot(Array::zeros(dev, [0, 4])).eval().map(drop),
                nothing.dot(Array::zeros(dev, [0])).eval().map(drop),
                row.dot(Array::zeros(dev, [2, 0])).eval().map(drop),
                m.clone().assign_slice(s![..0, ..], &no_rows),
                m.clone().assign_slice(s![..0, ..], &row),
                copy::launch(0, &row, &mut v.clone()),
            ];
            assert_eq!(
                outcomes.map(|outcome| outcome.map_err(|error| error.kind())),
                [expected; 10]
            );
        }
        let message = "take: index 7 is out of range for axis 0 of shape [3, 0]";
        assert_fails(
            Array::<i32>::zeros(dev, [3, 0]).take(0, stored(dev, &[7])).sum().item(),
            ErrorKind::OutOfRange,
            message,
        );
        Ok(())
    });
}

#[test]
fn a_product_does_without_scratch_that_does_not_fit() {
    alone(|| {
        on_every_device(|dev| {
            let a = Array::<f32>::ones(dev, [64, 40_000]).eval()?;
            assert!(a.dot(a.t()).explain()?.contains("splits"));
            dev.set_memory_limit(dev.memory().in_use + 64 * 64 * 4);
            let product = a.dot(a.t()).eval()?;
            dev.set_memory_limit(usize::MAX);
            assert_all(&product, 40_000.0);

            // The tensor cores would multiply copies of these, whose rows are not aligned.
            let odd = Array::<ndexpr::half::f16>::ones(dev, [511, 511]).eval()?;
            dev.set_memory_limit(dev.memory().in_use + (512 << 10));
            let product = odd.dot(&odd).eval()?;
            dev.set_memory_limit(usize::MAX);
            assert_all(&product, ndexpr::half::f16::from_f32(511.0));
            Ok(())
        });
    });
}
