//! A recorded function that fails gives its state back.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use ndexpr::ErrorKind::{DeviceMismatch, InvalidArgument, OutOfRange, Shape};
use ndexpr::prelude::*;
use ndexpr::{Recorded, Result};

use super::{Ints, add_to, count_into};
use crate::support::{counting, gpus, on_every_device, stored};

type Counted = (Ints, Array<i64>);

fn counted(dev: &Device) -> Counted {
    (counting(dev, &[499]), stored(dev, &[0]).reshape([]))
}

#[test]
fn a_bad_index_names_its_line_and_its_turn() {
    on_every_device(|dev| {
        let (table, line) = (counting(dev, &[520]), line!() + 2);
        let step = Recorded::new(|(mut x, turn): Counted| {
            x.index_axis_at_mut(0, &turn).assign(table.take(0, &turn) * 2)?;
            // This goes wrong too, but later.
            Ok((x + table.take(0, &turn + 15), turn + 1))
        });
        let refused = step.repeat(counted(dev), 1000).unwrap_err();
        let cause = "index_axis_at_mut: index 499 is out of range for axis 0 of shape [499]";
        let expected = format!("repeat: turn 500 of 1000: {cause} ({}:{line})", file!());
        assert!(refused.to_string().starts_with(&expected), "{refused}");
        assert_eq!((refused.error.kind(), refused.value.1.item()?), (OutOfRange, 0));
        assert!(refused.value.0.to_vec()?.into_iter().eq(0..499));

        // Turns that run past the stop are undone, and so are their errors.
        let reaches =
            |last| step.repeat_until(counted(dev), 1000, move |(_, turn)| turn.equal(last));
        let ((x, _), turns) = reaches(499)?;
        assert!(turns == 499 && x.to_vec()? == step.repeat(counted(dev), 499)?.0.to_vec()?);
        assert!(reaches(500).unwrap_err().to_string().contains("turn 500 of 1000"));
        Ok(())
    });
}

#[test]
fn so_does_one_in_a_users_kernel() {
    on_every_device(|dev| {
        let step = Recorded::new(|(mut counts, keys): (Ints, Ints)| {
            count_into::launch(2, &mut counts, &keys)?;
            Ok((counts, keys + 1))
        });
        let refused = step.repeat((counting(dev, &[40]), counting(dev, &[2])), 100).unwrap_err();
        let cause = "turn 40 of 100: count_into: index 40 is out of range for argument `counts`";
        assert!(refused.to_string().contains(cause), "{refused}");
        assert!(refused.value.0.to_vec()?.into_iter().eq(0..40));
        Ok(())
    });
}

#[ndexpr::kernel]
fn count_halvings(counts: &mut [i32], starts: &[i32]) {
    let mut n = starts[thread_id()];
    while n != 1 {
        n /= 2;
        counts[thread_id()] += 1;
    }
}

#[test]
fn a_kernel_that_may_not_end_never_runs_past_an_error_or_a_stop() {
    on_every_device(|dev| {
        let (start, ones) = (|| (stored(dev, &[0]), stored(dev, &[9])), stored(dev, &[1; 9]));
        let step = |is_checked: bool| {
            let ones = ones.clone();
            Recorded::new(move |(mut counts, n): (Ints, Ints)| {
                let factor = ones.take(0, if is_checked { 9 - &n } else { n.zeros_like() });
                count_halvings::launch(1, &mut counts, &(&n * factor))?;
                Ok((counts, n - 1))
            })
        };
        assert!(step(true).repeat(start(), 50).unwrap_err().to_string().contains("turn 10 of 50"));
        let ((counts, _), turns) = step(false).repeat_until(start(), 50, |(_, n)| n.equal(0))?;
        assert_eq!((counts.item()?, turns), (16, 9));
        Ok(())
    });
}

#[ndexpr::kernel]
fn look_up(found: &mut [i32], table: &[i32], keys: &[i32]) {
    found[thread_id()] = table[keys[thread_id()] as usize];
}

#[test]
fn an_output_that_a_bad_index_may_leave_unfilled_starts_with_its_old_value() {
    let dev = Device::cpu();
    let launches = |may_fail: bool| {
        let step = Recorded::new(|keys: Ints| {
            let (mut found, table) = (keys.zeros_like(), counting(&dev, &[256]));
            match may_fail {
                true => look_up::launch(3, &mut found, &table, &keys),
                false => add_to::launch(3, &mut found, &keys, 1),
            }
            .map(|()| found)
        });
        let keys = counting(&dev, &[3]);
        dev.measure(|| step.call(keys).unwrap()).1.launches
    };
    // One launch writes the zeros, as it must for a kernel that reads them.
    assert_eq!([true, false].map(launches), [2, 2]);
}

#[test]
fn a_users_kernel_may_read_an_argument_at_captured_indices() {
    on_every_device(|dev| {
        let order = stored(dev, &[2.0, 0.0, 1.0]).cast::<i32>().eval()?;
        let step = Recorded::new(move |x: Ints| {
            let mut sums = x.clone();
            add_to::launch(3, &mut sums, &x.take(0, &order), 1).map(|()| sums)
        });
        assert_eq!(step.repeat(counting(dev, &[3]), 2)?.to_vec()?, [5, 3, 4]);
        Ok(())
    });
}

#[test]
fn a_call_within_a_recording_gives_its_state_back_too() {
    let inner = Recorded::new(|x: Ints| x.reshape([2]).eval());
    let outer =
        Recorded::new(|x: Ints| Ok(inner.call(x).unwrap_or_else(|refused| refused.value + 1)));
    assert_eq!(
        outer.repeat(counting(&Device::cpu(), &[3]), 2).unwrap().to_vec().unwrap(),
        [2, 3, 4]
    );
}

#[test]
fn a_recorded_check_does_not_vouch_for_a_captured_array() {
    on_every_device(|dev| {
        let indices = stored(dev, &[1.0_f32, 9.0]).cast::<i32>().eval()?;
        let gather = Recorded::new(|x: Ints| Ok(x.take(0, &indices)));
        assert_eq!(gather.call(counting(dev, &[3])).unwrap_err().error.kind(), OutOfRange);
        assert_eq!(counting(dev, &[3]).take(0, &indices).eval().unwrap_err().kind(), OutOfRange);
        Ok(())
    });
}

#[test]
fn reading_the_argument_is_an_error_inside_and_after() {
    on_every_device(|dev| {
        let reads: [fn(Ints) -> Result<Ints>; 4] = [
            |x| x.sum().item().map(|_| x),
            |x| x.eval()?.to_vec().map(|_| x),
            |x| Ok((&x + 1).into_vec().map(|_| x)?),
            |x| Ok(Recorded::new(Ok::<Ints, _>).repeat_until(x, 5, |x| x.max().less(0))?.0),
        ];
        for read in reads {
            let refused = Recorded::new(read).call(counting(dev, &[3])).unwrap_err();
            assert!(refused.to_string().contains("depends on the argument of a recorded function"));
            assert_eq!(
                (refused.error.kind(), refused.value.to_vec()?),
                (InvalidArgument, vec![0, 1, 2])
            );
        }

        let escaped = RefCell::new(Vec::new());
        let leaky = Recorded::new(|x: Ints| {
            escaped.borrow_mut().extend([x.clone(), &x + 1]);
            Ok(x * 2)
        });
        assert_eq!(leaky.call(counting(dev, &[3]))?.to_vec()?, [0, 2, 4]);
        for mut leaked in escaped.take() {
            let mixing = Recorded::new(|x: Ints| Ok(x + &leaked)).call(counting(dev, &[3]));
            let mut healthy = counting(dev, &[3]);
            for _ in 0..100 {
                (leaked, healthy) = (leaked.roll(0, 1), healthy.roll(0, 1));
            }
            assert_eq!(
                [leaked.to_vec().unwrap_err().kind(), mixing.unwrap_err().error.kind()],
                [InvalidArgument; 2]
            );
            assert_eq!(healthy.to_vec()?, [2, 0, 1]);
        }
        Ok(())
    });
}

#[test]
fn mistakes_give_the_state_back() {
    let dev = Device::cpu();
    let add = Recorded::new(|(a, b): (Ints, Ints)| Ok((a.slice(s![1..]), a + b)));
    let refused = add.repeat((counting(&dev, &[3]), counting(&dev, &[3])), 5).unwrap_err();
    assert!(
        refused.to_string().starts_with("add: shapes [2] and [3] do not broadcast"),
        "{refused}"
    );
    assert_eq!(refused.value.1.to_vec().unwrap(), [0, 1, 2]);

    let same = Recorded::new(Ok::<(Ints, Ints), _>);
    let refused = same.call((refused.value.0.reshape([2]), refused.value.1)).unwrap_err();
    assert_eq!((refused.error.kind(), refused.value.1.len()), (Shape, 3));
    let x = refused.value.1;
    let refused = same.repeat_until((x.clone(), x), 5, |(a, _)| a.less(0)).unwrap_err();
    assert!(
        refused.to_string().starts_with("repeat_until: the condition has shape [3]"),
        "{refused}"
    );
    for gpu in gpus() {
        let refused = same.call((counting(&dev, &[3]), counting(&gpu, &[3]))).unwrap_err();
        assert_eq!(refused.error.kind(), DeviceMismatch);
    }

    let panics = Recorded::new(|x: Ints| Ok(x.reshape([2]).slice(s![..x.reshape([2]).len()])));
    assert!(catch_unwind(AssertUnwindSafe(|| panics.call(counting(&dev, &[3])))).is_err());
    assert_eq!(panics.call(counting(&dev, &[2])).unwrap().to_vec().unwrap(), [0, 1]);
}
