//! Recorded functions give what plain calls would.

mod errors;
mod loops;

use std::cell::{Cell, OnceCell};

use ndexpr::half::f16;
use ndexpr::prelude::*;
use ndexpr::{Recorded, blas};

use crate::support::{assert_all, counting, on_every_device, stored};

type Ints = Array<i32>;

#[ndexpr::kernel]
fn add_to(sums: &mut [i32], terms: &[i32], factor: i32) {
    sums[thread_id()] += terms[thread_id()] * factor;
}

#[ndexpr::kernel]
fn count_into(counts: &mut [i32], keys: &[i32]) {
    atomic_add(&mut counts[keys[thread_id()] as usize], 1);
}

#[test]
fn a_result_that_is_held_survives_later_calls() {
    on_every_device(|dev| {
        let f = Recorded::new(|x: Ints| Ok(x * 2 + 1));
        let a = f.call(stored(dev, &[1]))?;
        assert_eq!(f.call(stored(dev, &[5]))?.to_vec()?, [11]);
        assert_eq!(a.to_vec()?, [3]);
        assert_eq!(f.call(f.call(stored(dev, &[1]))?)?.to_vec()?, [7]);
        Ok(())
    });
}

#[test]
fn an_argument_that_is_held_or_passed_twice_keeps_its_elements() {
    on_every_device(|dev| {
        let f = Recorded::new(|(mut a, b): (Ints, Ints)| {
            a.assign_slice(s![..1], 10)?;
            Ok((a, b.roll(0, 1) + b))
        });
        let x = stored(dev, &[1, 2, 3]);
        let pending = &x * 100;
        let (a, b) = f.repeat((x.clone(), x.clone()), 2)?;
        assert_eq!([a.to_vec()?, b.to_vec()?], [[10, 2, 3], [9, 7, 8]]);
        assert_eq!([x.to_vec()?, pending.to_vec()?], [[1, 2, 3], [100, 200, 300]]);
        let (a, b) = f.call((x.clone(), x))?;
        assert_eq!([a.to_vec()?, b.to_vec()?], [[10, 2, 3], [4, 3, 5]]);
        Ok(())
    });
}

#[test]
fn results_may_be_arguments_constants_or_each_other() {
    on_every_device(|dev| {
        let constant = stored(dev, &[7, 8]);
        let step = |[a, b, c, d, e]: [Ints; 5]| {
            let sum = &a + &d * 2 + e;
            Ok([b, c, sum.clone(), sum, constant.clone()])
        };
        let (recorded, start) =
            (Recorded::new(step), || [1, 2, 3, 4, 5].map(|own| stored(dev, &[own, -own])));
        for turns in [0, 1, 2, 3, 4, 13, 200] {
            let plain = (0..turns).try_fold(start(), |state, _| step(state))?;
            let values = |state: [Ints; 5]| state.map(|own| own.to_vec().unwrap());
            assert_eq!(values(recorded.repeat(start(), turns)?), values(plain), "{turns}");
        }
        assert_eq!(constant.to_vec()?, [7, 8]);
        Ok(())
    });
}

#[test]
fn it_runs_once_for_each_set_of_shapes() {
    on_every_device(|dev| {
        let runs = Cell::new(0);
        let f = Recorded::new(|parts: Vec<Vec<Ints>>| {
            runs.set(runs.get() + 1);
            Ok((parts[0].iter().map(|own| own.sum()).collect::<Vec<_>>(), parts[0][0].greater(0)))
        });
        for (lengths, expected_runs) in
            [(&[3, 4][..], 1), (&[3, 4], 1), (&[4, 0], 2), (&[3], 3), (&[3, 4], 3)]
        {
            let (sums, mask) =
                f.call(vec![lengths.iter().map(|&len| counting(dev, &[len])).collect()])?;
            let expected = lengths.iter().map(|&len| (0..len as i64).sum::<i64>());
            assert!(sums.iter().map(|sum| sum.item().unwrap()).eq(expected));
            assert_eq!((mask.len(), runs.get()), (lengths[0], expected_runs));
        }
        let growing =
            Recorded::new(|v: Ints| Ok(Array::concatenate(0, &[v.slice(s![-1..]) * 2, v])));
        assert_eq!(growing.repeat(stored(dev, &[3]), 3)?.to_vec()?, [6, 6, 6, 3]);
        Ok(())
    });
}

#[test]
fn what_does_not_depend_on_the_argument_stays_an_ordinary_array() {
    on_every_device(|dev| {
        let (mut weights, made) = (counting(dev, &[4]), OnceCell::new());
        let (captured, pending) = (weights.clone(), weights.cumsum(0).cast::<i32>());
        let f = Recorded::new(|x: Ints| {
            let total = made.get_or_init(|| (&captured + 1).sum());
            let first = captured.slice(s![1]).item()?;
            Ok(x + total.cast::<i32>() + &pending * first + &captured)
        });
        let x = f.repeat(weights.zeros_like(), 3)?;
        weights.assign_slice(s![..], 0)?;
        weights.eval()?;
        assert_eq!(f.call(x)?.to_vec()?, [40, 48, 60, 76]);
        assert_eq!((made.get().unwrap().item()?, pending.to_vec()?), (10, vec![0, 1, 3, 6]));
        Ok(())
    });
}

#[test]
fn users_kernels_and_blas_routines_are_recorded() {
    on_every_device(|dev| {
        let step = |(mut sums, keys, mut x): (Ints, Ints, Array<f32>)| {
            let mut counts = Array::zeros(dev, [5]);
            count_into::launch(keys.len(), &mut counts, &keys)?;
            add_to::launch(5, &mut sums, &counts, 3)?;
            blas::axpy(2.0, &sums.cast::<f32>(), &mut x)?;
            Ok((sums, (&keys * &keys + 1) % 5, x))
        };
        let start = || (counting(dev, &[5]), counting(dev, &[30]) % 5, Array::ones(dev, [5]));
        let (plain, recorded) = (
            (0..40).try_fold(start(), |state, _| step(state))?,
            Recorded::new(step).repeat(start(), 40)?,
        );
        assert_eq!(
            (recorded.0.to_vec()?, recorded.2.to_vec()?),
            (plain.0.to_vec()?, plain.2.to_vec()?)
        );
        Ok(())
    });
}

#[test]
fn products_and_split_reductions_are_recorded() {
    on_every_device(|dev| {
        // Large enough for tensor maps and clusters, where there are any.
        let side = if dev.model().contains("NVIDIA") { 2048 } else { 96 };
        let shift = Array::<f16>::eye(dev, side).roll(0, 1).eval()?;
        let step = Recorded::new(|(m, total): (Array<f16>, Array<f32>)| {
            let m = shift.dot(shift.dot(&m));
            Ok((m.clone(), total + m.cast::<f32>().max() + m.row(0).cast::<f32>().sum()))
        });
        for _ in 0..2 {
            let m = (Array::<i32>::arange(dev, side) % 2)
                .cast::<f16>()
                .insert_axis(1)
                .broadcast([side; 2]);
            let (result, total) = step.repeat((m.clone(), Array::scalar(dev, 0.0)), 61)?;
            assert_all(&result.equal(m), true);
            assert_eq!(total.item()?, 61.0);
        }
        Ok(())
    });
}

#[test]
fn a_recorded_function_may_call_another() {
    on_every_device(|dev| {
        let inner = Recorded::new(|x: Ints| Ok(x.roll(0, 1) + 1));
        let outer =
            Recorded::new(|x: Ints| Ok(inner.repeat(x, 2)? + inner.call(counting(dev, &[3]))?));
        assert_eq!(outer.repeat(counting(dev, &[3]), 3)?.to_vec()?, [12, 13, 14]);
        Ok(())
    });
}
