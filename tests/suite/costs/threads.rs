//! Programs with several threads.

use std::thread;

use ndexpr::prelude::*;

use super::{alone_on_every_device, cost};
use crate::support::{MIB, assert_all, stored_full};

#[test]
fn arrays_from_other_threads_are_let_go() {
    alone_on_every_device(|dev| {
        let fresh = || Array::from_slice(dev, [10_000], &[1.0_f32; 10_000]).unwrap();
        let on_a_thread = |work: &mut (dyn FnMut() + Send)| {
            thread::scope(|scope| scope.spawn(work).join().unwrap());
        };
        let (log, _, log_peak) = cost(dev, || {
            let mut log = Vec::new();
            for _ in 0..500 {
                let mut sent = None;
                on_a_thread(&mut || sent = Some(fresh()));
                log.extend(sent.map(|own| own.sum()));
            }
            Array::stack(0, &log).eval()
        });
        assert_all(&log, 10_000.0);
        let (total, _, total_peak) = cost(dev, || {
            let mut total = fresh();
            (1..500).for_each(|_| on_a_thread(&mut || total += fresh()));
            total.eval()
        });
        assert_all(&total, 500.0);
        assert!(log_peak.max(total_peak) < 4 * MIB, "{log_peak} {total_peak}");
        Ok(())
    });
}

#[test]
fn the_bits_of_a_reduction_do_not_depend_on_other_threads() {
    alone_on_every_device(|dev| {
        dev.set_memory_limit(256 * MIB);
        // How these sums are added depends on what is fused, and so on where the loop is cut.
        let run = |between: &dyn Fn()| {
            let (mut x, mut log) = (Array::<f32>::uniform(dev, [300, 500], 1).eval()?, Vec::new());
            for _ in 0..12 {
                let scaled = x.t() * 1.01;
                log.push(scaled.sum());
                between();
                x = (scaled / log[log.len() - 1].clone() * 1e5).t().eval()?;
            }
            Array::stack(0, &log).to_vec()
        };
        let hoard = std::sync::Mutex::new(Vec::new());
        let allocate = || {
            let own = || {
                let array = stored_full(dev, 12 * MIB, 1.0).unwrap();
                hoard.lock().unwrap().push((&array * 2.0, array.sum(), array));
            };
            thread::scope(|scope| drop(scope.spawn(own)));
        };
        let [quiet, crowded] =
            [&|| (), &allocate as &dyn Fn()].map(|between| dev.measure(|| run(between)));
        assert_eq!((quiet.0?, quiet.1.launches), (crowded.0?, crowded.1.launches));
        Ok(())
    });
}
