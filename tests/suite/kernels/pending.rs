//! A launch whose indices are proven to be in range is pending work, like any other.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use ndexpr::ErrorKind::OutOfRange;
use ndexpr::Target;
use ndexpr::prelude::*;

use crate::support::{MIB, alone, assert_all, on_every_device, stored};

#[ndexpr::kernel]
fn add_to(totals: &mut [i32], x: &[i32]) {
    totals[thread_id()] += x[thread_id()];
}

#[ndexpr::kernel]
fn divide(quotients: &mut [i32], remainders: &mut [i32], x: &[i32], by: i32) {
    quotients[thread_id()] = x[thread_id()] / by;
    remainders[thread_id()] = x[thread_id()] % by;
}

#[ndexpr::kernel]
fn number(out: &mut [i32], first: i32) {
    out[thread_id()] = first + thread_id() as i32;
}

#[ndexpr::kernel]
fn spread(
    a: &mut [i32],
    b: &mut [i32],
    c: &mut [i32],
    d: &mut [i32],
    v: &[i32],
    w: &[i32],
    x: &[i32],
    y: &[i32],
    z: &[i32],
) {
    let i = thread_id();
    a[i] += v[i] * w[i];
    b[i] = w[i] - x[i];
    c[i] *= y[i];
    d[i] -= z[i];
}

#[test]
fn nothing_runs_until_an_output_is_needed() {
    on_every_device(|dev| {
        let (x, mut totals) = (stored(dev, &[1, 2]), stored(dev, &[10, 20]));
        let (outcome, stats) = dev.measure(|| {
            add_to::launch(2, &mut totals.clone(), &(&x * 7))?;
            add_to::launch(2, &mut totals, &(&x * 2))
        });
        assert_eq!((outcome?, stats.launches, stats.allocations), ((), 0, 0));
        let (totals, stats) = dev.measure(|| totals.eval());
        assert_eq!((totals?.to_vec()?, stats.launches, stats.bytes_copied), (vec![12, 24], 2, 0));
        Ok(())
    });
}

#[test]
fn one_launch_serves_all_the_outputs() {
    on_every_device(|dev| {
        let x = stored(dev, &[7, 9]);
        let [mut quotients, mut remainders] = [(); 2].map(|()| x.zeros_like());
        divide::launch(2, &mut quotients, &mut remainders, &x, 4)?;
        let doubled = remainders * 2;
        let (values, stats) =
            dev.measure(|| [quotients.to_vec(), doubled.to_vec()].map(Result::unwrap));
        assert_eq!((values, stats.launches), ([vec![1, 2], vec![6, 2]], 2));
        Ok(())
    });
}

#[test]
fn even_if_two_threads_ask_for_them_at_once() {
    on_every_device(|dev| {
        let x = stored(dev, &[7, 9]);
        let divided = |_| {
            let [mut quotients, mut remainders] = [(); 2].map(|()| x.zeros_like());
            divide::launch(2, &mut quotients, &mut remainders, &x, 4).unwrap();
            [quotients, remainders]
        };
        for outputs in (0..500).map(divided) {
            let arrived = AtomicUsize::new(0);
            let launches = |output: &Array<i32>| {
                arrived.fetch_add(1, Ordering::Relaxed);
                while arrived.load(Ordering::Relaxed) < 2 {
                    thread::yield_now();
                }
                dev.measure(|| output.eval().unwrap()).1.launches
            };
            let total = thread::scope(|scope| {
                let other = scope.spawn(|| launches(&outputs[0]));
                launches(&outputs[1]) + other.join().unwrap()
            });
            assert_eq!(total, 1);
        }
        Ok(())
    });
}

#[test]
fn launches_that_look_alike_stay_apart() {
    on_every_device(|dev| {
        let [mut a, mut b] = [(); 2].map(|()| Array::zeros(dev, [2]));
        number::launch(2, &mut a, 10)?;
        number::launch(2, &mut b, 20)?;
        assert_eq!((a + b).to_vec()?, [30, 32]);
        Ok(())
    });
}

#[test]
fn one_array_may_be_every_argument() {
    on_every_device(|dev| {
        for x in [stored(dev, &[3, 4]), Array::arange(dev, 2) + 3] {
            let mut outputs = [(); 4].map(|()| x.clone());
            let [a, b, c, d] = &mut outputs;
            spread::launch(2, a, b, c, d, &x, &x, &(&x - 1), &x, &x.roll(0, 1))?;
            drop(x);
            assert_eq!(
                outputs.map(|own| own.to_vec().unwrap()),
                [[12, 20], [1, 1], [9, 16], [-1, 1]]
            );
        }
        Ok(())
    });
}

#[test]
fn a_loop_of_launches_works_in_place_and_plans_a_few_times() {
    alone(|| {
        on_every_device(|dev| {
            let (mut totals, x) =
                (Array::zeros(dev, [MIB / 4]).eval()?, Array::ones(dev, [MIB / 4]).eval()?);
            dev.set_memory_limit(2 * MIB + MIB / 2);
            let (outcome, stats) = dev.measure(|| {
                (0..300).try_for_each(|_| add_to::launch(MIB / 4, &mut totals, &x))?;
                eval([&totals])
            });
            assert_eq!((outcome?, stats.launches, stats.allocations), ((), 300, 0));
            assert!(stats.plans <= 4, "{stats:?}");
            assert_all(&totals, 300);
            Ok(())
        });
    });
}

#[test]
fn a_bad_index_after_a_launch_leaves_its_output_right() {
    on_every_device(|dev| {
        let (mut keys, x) = (stored(dev, &[0, 1]), stored(dev, &[1, 5]));
        add_to::launch(2, &mut keys, &x)?;
        assert_eq!(x.take(0, &keys).to_vec().unwrap_err().kind(), OutOfRange);
        assert_eq!(add_to::launch(2, &mut keys, &x.take(0, &x)).unwrap_err().kind(), OutOfRange);
        assert_eq!(keys.to_vec()?, [1, 6]);
        Ok(())
    });
}

#[test]
fn explain_names_the_kernel_and_an_export_takes_its_output_as_an_array() -> ndexpr::Result<()> {
    let dev = Device::cpu();
    let (mut totals, x) = (stored(&dev, &[1, 2]), stored(&dev, &[3, 4]));
    add_to::launch(2, &mut totals, &(&x * 2))?;
    let sum = totals.sum();
    let text = sum.explain()?;
    assert!(text.contains("3 kernels") && text.contains("kernel 1: your kernel add_to"), "{text}");
    assert_eq!(sum.source(Target::Ispc)?, x.sum().source(Target::Ispc)?);
    assert_eq!(sum.item()?, 17);
    Ok(())
}
