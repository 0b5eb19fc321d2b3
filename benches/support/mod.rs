//! Timing that all benchmarks share.
#![allow(dead_code, reason = "each benchmark uses its own part")]

pub mod tables;

use std::thread;
use std::time::{Duration, Instant};

const BATCHES: usize = 9;
const BATCH_TIME: Duration = Duration::from_millis(30);
/// Calls that take longer than a batch should are timed one by one, and only this often.
const SLOW_BATCHES: usize = 5;

/// One way to do the job.
pub struct Contender<'a> {
    pub call: &'a mut dyn FnMut(),
    /// Waits for the calls so far.
    pub finish: &'a dyn Fn(),
}

impl Contender<'_> {
    fn seconds_per_call(&mut self, calls: u32) -> f64 {
        (self.finish)();
        let start = Instant::now();
        (0..calls).for_each(|_| (self.call)());
        (self.finish)();
        start.elapsed().as_secs_f64() / f64::from(calls)
    }

    /// Warms up, and finds how many calls fill a batch.
    fn calls_per_batch(&mut self, batch: Duration) -> u32 {
        if self.seconds_per_call(1) > batch.as_secs_f64()
            && self.seconds_per_call(1) > batch.as_secs_f64()
        {
            return 1;
        }
        let mut calls = 2;
        while self.seconds_per_call(calls) * f64::from(calls) < batch.as_secs_f64() / 2.0 {
            calls *= 2;
        }
        calls
    }
}

/// Each one's median seconds per call. Their batches alternate, so that drift hits all alike.
pub fn race<const N: usize>(contenders: [Contender<'_>; N]) -> [f64; N] {
    race_with_rests(Duration::ZERO, contenders)
}

/// Rests before each batch, so that threads which one contender left spinning don't slow the next.
pub fn race_with_rests<const N: usize>(
    rest: Duration,
    mut contenders: [Contender<'_>; N],
) -> [f64; N] {
    // Cores that have rested take some milliseconds to pick up their threads again.
    let batch = BATCH_TIME.max(rest / 2);
    let calls = contenders.each_mut().map(|contender| contender.calls_per_batch(batch));
    let mut times = [(); N].map(|()| Vec::new());
    for _ in 0..if calls == [1; N] { SLOW_BATCHES } else { BATCHES } {
        for ((contender, calls), times) in contenders.iter_mut().zip(calls).zip(&mut times) {
            thread::sleep(rest);
            if calls > 1 {
                (contender.call)();
            }
            times.push(contender.seconds_per_call(calls));
        }
    }
    times.map(median)
}

pub fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

pub fn geometric_mean(ratios: impl IntoIterator<Item = f64>) -> f64 {
    let logarithms = Vec::from_iter(ratios.into_iter().map(f64::ln));
    (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp()
}

pub fn random_vector(seed: u64, len: usize, low: f32, high: f32) -> Vec<f32> {
    // The streams of neighbouring seeds are correlated.
    let mut random = fastrand::Rng::with_seed(seed).fork();
    (0..len).map(|_| low + random.f32() * (high - low)).collect()
}

#[track_caller]
pub fn assert_close(actual: &[f32], expected: impl IntoIterator<Item = f32>, tolerance: f32) {
    let close =
        actual.iter().zip(expected).filter(|(got, wanted)| (*got - wanted).abs() <= tolerance);
    assert_eq!(close.count(), actual.len(), "a result is wrong");
}
