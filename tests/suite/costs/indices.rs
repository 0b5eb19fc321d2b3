//! The indices of `take`, which may need a check and a wait.

use ndexpr::ErrorKind;
use ndexpr::prelude::*;

use super::cost;
use crate::support::{counting, on_every_device, stored, stored_full};

#[test]
fn an_unchecked_take_does_not_make_a_later_write_copy() {
    on_every_device(|dev| {
        let (mut x, at) = (stored_full(dev, 4000, 1.0)?, stored_full(dev, 4000, 50.0)?);
        let mut total = Array::<f32>::scalar(dev, 0.0);
        let (outcome, stats) = dev.measure(|| {
            for index in 0..100 {
                total += x.take(0, at.slice(s![index]).cast::<i32>());
                x.assign_slice(s![index], 2.0)?;
            }
            eval((&x, &total))
        });
        assert_eq!((total.item()?, stats.bytes_copied), (51.0 + 2.0 * 49.0, 0));
        outcome
    });
}

#[test]
fn an_index_that_was_checked_keeps_its_value() {
    on_every_device(|dev| {
        // The sum is 0 or 100, by the order of its terms.
        let terms =
            Array::from_slice(dev, [8192, 5], &[1e20_f32, 0.0, -1e20, 0.0, 100.0].repeat(8192))?;
        let (table, indices) = (stored(dev, &[10, 11]), terms.sum_axis(1).cast::<i32>());
        let is_in_range = table.take(0, &indices).eval().is_ok();
        let spread = table.take(0, &indices).insert_axis(1).broadcast([8192, 3]);
        assert_eq!(spread.eval().is_ok(), is_in_range);
        assert!(!is_in_range || indices.to_vec()? == [0; 8192]);

        let mut bad = table.take(0, Array::scalar(dev, 2.0_f32).cast::<i32>());
        assert_eq!(
            bad.view_mut().assign(1).map_err(|error| error.kind()),
            Err(ErrorKind::OutOfRange)
        );
        Ok(())
    });
}

#[test]
fn a_take_waits_only_for_indices_that_may_be_bad() {
    on_every_device(|dev| {
        let table = counting(dev, &[100]);
        let waits = |indices: &Array<i64>| cost(dev, || table.take(0, indices).eval()).1.waits;
        let unknown = (Array::<f32>::arange(dev, 50) * 2.0).cast::<i64>().eval()?;
        let bounded = [
            stored(dev, &[-100, 99]),
            Array::arange(dev, 100).slice(s![..;-1]).eval()?,
            (&unknown * 77).rem_euclid(100),
            (&unknown * 77).clamp(-3, 99),
            table.argmax(),
        ];
        assert_eq!(bounded.each_ref().map(waits), [0; 5]);
        assert_eq!([waits(&unknown), waits(&unknown), waits(&unknown.slice(s![1..]))], [1, 0, 0]);
        let shorter = table.slice(s![..98]).take(0, &unknown).eval();
        assert_eq!(shorter.unwrap_err().kind(), ErrorKind::OutOfRange);

        // A kernel may change the elements of an array in place.
        let mut indices = stored(dev, &[1, 2]);
        add_hundred::launch(2, &mut indices)?;
        assert_eq!(table.take(0, indices).eval().unwrap_err().kind(), ErrorKind::OutOfRange);
        Ok(())
    });
}

#[ndexpr::kernel]
fn add_hundred(numbers: &mut [i32]) {
    numbers[thread_id()] += 100;
}
