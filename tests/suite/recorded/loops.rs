//! `repeat` and `repeat_until`, and what they ask of the device.

use std::ops::ControlFlow::{Break, Continue};

use ndexpr::prelude::*;
use ndexpr::{Recorded, Result};

use super::Ints;
use crate::support::{MIB, alone, counting, on_every_device};

type Floats = Array<f32>;

fn smoothed(u: Floats) -> Result<Floats> {
    Ok((u.roll(0, 1) + u.roll(0, -1) + &u) / 3.0)
}

#[test]
fn a_warm_loop_neither_plans_nor_waits_and_cuda_gets_graphs() {
    on_every_device(|dev| {
        let (step, start) = (Recorded::new(smoothed), || Floats::uniform(dev, [500], 1).eval());
        step.call(start()?)?;
        let u = start()?;
        let (u, stats) = dev.measure(|| step.repeat(u, 1001));
        assert_eq!((stats.launches, stats.plans, stats.compiles, stats.waits), (1001, 0, 0, 0));
        assert_eq!((stats.graphs, stats.bytes_copied), (if is_cuda(dev) { 31 } else { 0 }, 0));
        let plain = (0..1001).try_fold(start()?, |u, _| smoothed(u))?;
        assert!(u?.to_vec()? == plain.to_vec()?);
        Ok(())
    });
}

fn is_cuda(dev: &Device) -> bool {
    dev.to_string().starts_with("cuda")
}

#[test]
fn a_loop_takes_the_memory_that_one_turn_does() {
    alone(|| {
        on_every_device(|dev| {
            let u = Floats::uniform(dev, [MIB / 4], 1).eval()?;
            dev.reset_peak();
            let ten = Recorded::new(|u| (0..10).try_fold(u, |u, _| smoothed(u)?.eval()));
            ten.repeat(u, 5)?.eval()?;
            assert!(dev.memory().peak <= 2 * MIB, "{:?}", dev.memory());
            assert_eq!(dev.memory().in_use, 0);

            let each = Recorded::new(|all: Vec<Floats>| {
                all.into_iter().map(|u| smoothed(u)?.eval()).collect()
            });
            let all = (0..8)
                .map(|seed| Floats::uniform(dev, [MIB / 4], seed).eval())
                .collect::<Result<_>>()?;
            dev.reset_peak();
            each.repeat(all, 10)?;
            assert_eq!(dev.memory().peak, 9 * MIB);
            Ok(())
        });
    });
}

#[test]
fn a_condition_stops_it_at_the_plain_loops_turn_with_few_waits() {
    on_every_device(|dev| {
        let (step, start) = (Recorded::new(smoothed), || Floats::uniform(dev, [64], 1));
        let spread = |u: &Floats| u.max() - u.min();
        for (tolerance, most) in [(2.0, 9), (0.3, 1000), (0.01, 1000), (0.01, 50), (0.01, 0)] {
            let (mut plain, mut turns) = (start(), 0);
            while turns < most && (turns == 0 || spread(&plain).item()? >= tolerance) {
                (plain, turns) = (smoothed(plain)?, turns + 1);
            }
            let (outcome, stats) =
                dev.measure(|| step.repeat_until(start(), most, |u| spread(u).less(tolerance)));
            let (u, done) = outcome?;
            assert!((done, u.to_vec()?) == (turns, plain.to_vec()?), "{done} turns for {turns}");
            assert!(stats.waits as usize <= 3 + turns / 10, "{stats:?} in {turns} turns");
        }
        Ok(())
    });
}

#[test]
fn a_history_a_cache_and_a_seed_move_with_the_turn() {
    on_every_device(|dev| {
        let turn = |(turn, walk, mut history): (Array<i64>, Floats, Floats)| {
            let walk =
                walk + Floats::normal_from([8], &turn) + history.index_axis_at(0, &turn - 1) * 0.5;
            history.index_axis_at_mut(0, &turn).assign(&walk)?;
            Ok((turn + 1, walk * 0.25, history))
        };
        let start =
            || (Array::scalar(dev, 0), Floats::zeros(dev, [8]), Floats::zeros(dev, [300, 8]));
        let (recorded, stats) = dev.measure(|| Recorded::new(turn).repeat(start(), 300));
        assert!(stats.bytes_copied < 20_000, "{stats:?}");

        let (_, mut walk, mut history) = start();
        for turn in 0..300 {
            let new = walk + Floats::normal(dev, [8], turn) + history.row(turn as i64 - 1) * 0.5;
            history.row_mut(turn).assign(&new)?;
            walk = new * 0.25;
        }
        assert!(recorded?.2.to_vec()? == history.to_vec()?);
        Ok(())
    });
}

#[test]
fn a_watcher_sees_the_progress_and_can_stop_the_run() {
    on_every_device(|dev| {
        let (step, mut seen) = (Recorded::new(|x: Ints| Ok(x + 1)), Vec::new());
        let mut watched = step.watched(|done| {
            seen.push(done);
            if seen.len() % 3 == 0 { Break(()) } else { Continue(()) }
        });
        let (x, first) = watched.repeat(counting(dev, &[2]), usize::MAX)?;
        let (x, second) = watched.repeat_until(x, usize::MAX, |x| x.max().less(0))?;
        assert_eq!(x.to_vec()?, [0, 1].map(|own| (own + first + second) as i32));
        assert!(
            seen[..3].is_sorted() && [seen[0], seen[2], seen[5]] == [1, first, second],
            "{seen:?}"
        );
        assert_eq!(step.watched(|_| Continue(())).repeat(x, 77)?.1, 77);
        let nothing = Recorded::new(Ok::<Vec<Ints>, _>);
        assert_eq!(nothing.watched(|_| Break(())).repeat(Vec::new(), usize::MAX)?.1, 1);
        Ok(())
    });
}
