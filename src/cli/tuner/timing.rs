//! Times several candidates fairly.

use std::time::Duration;

use crate::error::Result;

const BATCHES: usize = 3;
const BATCH_TIME: Duration = Duration::from_millis(1);

/// Each candidate's median time in microseconds, or `None` if time runs out. `batch` makes the given
/// number of calls, and returns their mean time.
///
/// The candidates' batches alternate. Otherwise a slow period on the host, such as may follow
/// compiling, would count against one candidate alone.
pub fn median_times<C>(
    candidates: &[C],
    has_time: &dyn Fn() -> bool,
    batch: &dyn Fn(&C, u32) -> Result<Duration>,
) -> Result<Option<Vec<f64>>> {
    let mut times = vec![Vec::new(); candidates.len()];
    // The first round only finds how many calls fill a batch.
    for _ in 0..=BATCHES {
        for (candidate, times) in candidates.iter().zip(&mut times) {
            if !has_time() {
                return Ok(None);
            }
            let calls = times.first().map_or(1.0, |&once| BATCH_TIME.div_duration_f64(once));
            times.push(batch(candidate, calls.ceil() as u32)?);
        }
    }
    let median = |mut times: Vec<Duration>| {
        times[1..].select_nth_unstable(BATCHES / 2).1.as_secs_f64() * 1e6
    };
    Ok(Some(times.into_iter().map(median).collect()))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn a_slow_period_at_the_start_counts_against_no_candidate() {
        let (clock, slow_period) = (Cell::new(Duration::ZERO), 3 * BATCH_TIME);
        let batch = |&microseconds: &u64, calls| {
            let slowdown = if clock.get() < slow_period { 2 } else { 1 };
            let time = Duration::from_micros(microseconds * slowdown);
            clock.set(clock.get() + time * calls);
            Ok(time)
        };
        let times = median_times(&[10, 12, 15], &|| true, &batch).unwrap().unwrap();
        assert_eq!(Vec::from_iter(times.into_iter().map(f64::round)), [10.0, 12.0, 15.0]);
    }
}
