//! Threads that meet at one element.

use ndexpr::half::{bf16, f16};
use ndexpr::prelude::*;

use crate::support::on_every_device;

macro_rules! counters {
    ($($name:ident: $T:ident, $threads:literal;)+) => {$(
        #[test]
        fn $name() {
            #[ndexpr::kernel]
            fn draw(counters: &mut [$T], tickets: &mut [$T]) {
                tickets[thread_id()] = atomic_add(&mut counters[thread_id() % 5], 1 as $T);
            }

            on_every_device(|dev| {
                let (mut counters, mut tickets) = (Array::zeros(dev, [6]), Array::zeros(dev, [$threads, 5]));
                draw::launch($threads * 5, &mut counters, &mut tickets)?;
                assert_eq!(counters.cast::<i32>().to_vec()?, [$threads, $threads, $threads, $threads, $threads, 0]);
                for column in 0..5 {
                    let mut drawn = tickets.cast::<i32>().to_ndarray()?.index_axis(Axis(1), column).iter().copied().collect::<Vec<_>>();
                    drawn.sort_unstable();
                    assert!(drawn.into_iter().eq(0..$threads));
                }
                Ok(())
            });
        }
    )+};
}

counters! {
    no_i8_is_lost: i8, 127;
    no_u8_is_lost: u8, 255;
    no_i16_is_lost: i16, 3000;
    no_f16_is_lost: f16, 2000;
    no_bf16_is_lost: bf16, 256;
    no_i32_is_lost: i32, 5000;
    no_u64_is_lost: u64, 5000;
    no_f32_is_lost: f32, 5000;
    no_f64_is_lost: f64, 5000;
}

#[ndexpr::kernel]
fn overflow(bytes: &mut [i8], floats: &mut [f64]) {
    atomic_add(&mut bytes[1], -100);
    atomic_add(&mut floats[0], f64::NAN);
}

#[test]
fn a_sum_wraps_within_its_element_and_a_nan_ends_the_swapping() {
    on_every_device(|dev| {
        let (mut bytes, mut floats) = (Array::ones(dev, [3]), Array::zeros(dev, [1]));
        overflow::launch(7, &mut bytes, &mut floats)?;
        assert_eq!(bytes.to_vec()?, [1, -699_i32 as i8, 1]);
        assert!(floats.item()?.is_nan());
        Ok(())
    });
}

#[ndexpr::kernel]
fn race(words: &mut [u64]) {
    words[0] = (thread_id() as u64 % 256) * 0x0101_0101_0101_0101;
}

#[test]
fn racing_stores_leave_one_of_their_values() {
    on_every_device(|dev| {
        let mut words = Array::zeros(dev, [1]);
        race::launch(100_000, &mut words)?;
        assert_eq!(words.item()? % 0x0101_0101_0101_0101, 0);
        Ok(())
    });
}
