//! Runs a recorded function for many turns, a *batch* at a time. The host waits only between batches,
//! and only if there is something to learn: a bad index, a condition that has held, or the progress.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::recordings::{Body, Entry, Recordings};
use super::state::Flat;
use crate::array::{Array, Untyped};
use crate::device::Engine;
use crate::error::{Error, Refused, Result, error};
use crate::exec::Replay;
use crate::lazy::{Function, Value};

/// A batch takes about this long, and a watcher is called no more often.
const INTERVAL: Duration = Duration::from_millis(50);
/// A wait leaves a GPU idle for about as long as this many launches take.
const LAUNCHES_PER_WAIT: f64 = 8.0;
/// A loop with a condition is taken to last at least this many turns.
const LIKELY_TURNS: usize = 16;

pub type Watcher<'a> = &'a mut dyn FnMut(usize) -> ControlFlow<()>;

pub struct Run<'a> {
    /// The most turns. It falls to `done` when the run stops early.
    most: usize,
    done: usize,
    /// Whether the state's last array is a [`tally`](next_tally).
    has_condition: bool,
    watcher: Option<Watcher<'a>>,
    last_watched: Option<Instant>,
}

/// The tally after one more turn. A tally counts turns, until the condition holds. It is then negated,
/// and never changes again.
pub fn next_tally(tally: &Array<i64>, condition: &Array<bool>) -> Result<Array<i64>> {
    condition.check()?;
    if condition.len() != 1 {
        let shape = &condition.untyped.value()?.shape;
        return Err(error!(Shape, "the condition has shape {shape}, and not one element"));
    }
    let more = tally + 1;
    Ok(tally.less(0).select(tally, condition.reshape([]).select(-&more, &more)))
}

impl<'a> Run<'a> {
    pub fn new(most: usize, has_condition: bool, watcher: Option<Watcher<'a>>) -> Self {
        Self { most, done: 0, has_condition, watcher, last_watched: None }
    }

    /// The state after the run, and the number of turns.
    pub fn finish(
        mut self,
        recordings: &Recordings,
        body: Body<'_>,
        mut state: Flat,
    ) -> Result<(Flat, usize), Refused<Flat>> {
        // Kept unless one replay does it all, since only that can promise not to have started.
        let mut first = None;
        let is_placeholder = |own: &Untyped| own.value().is_ok_and(|own| own.recorder.is_some());
        while self.done < self.most {
            let Some(device) = state.device().filter(|_| !state.arrays.iter().any(is_placeholder))
            else {
                let first = first.get_or_insert_with(|| state.clone());
                state =
                    self.plain_turn(body, state).map_err(|error| error.returning(first.clone()))?;
                continue;
            };
            let outcome = state.values_on(device).and_then(|arguments| {
                let entry = recordings.get_or_record(body, device, &state, &arguments)?;
                let end = if entry.is_loop() { self.most } else { self.done + 1 };
                if end < self.most {
                    first.get_or_insert_with(|| state.clone());
                }
                self.replay(&entry, &arguments, end).map(|values| entry.result(values))
            });
            state = outcome.map_err(|error| error.returning(first.take().unwrap_or(state)))?;
        }
        Ok((state, self.done))
    }

    /// For a state with no arrays, or within another recording, which the turn becomes part of.
    fn plain_turn(&mut self, body: Body<'_>, state: Flat) -> Result<Flat> {
        if self.has_condition {
            return Err(error!(
                InvalidArgument,
                "the state depends on the argument of a recorded function, which can't have a \
                 varying number of turns"
            ));
        }
        let state = body(state)?;
        self.done += 1;
        self.watch();
        Ok(state)
    }

    /// Replays one recording until turn `end`, or until the run stops.
    fn replay(
        &mut self,
        Entry { function, .. }: &Entry,
        arguments: &[&Arc<Value>],
        end: usize,
    ) -> Result<Vec<Arc<Value>>> {
        // A run that may fail or turn back must be able to start again.
        let is_given_up = !self.has_condition && !function.recording.checks_indices();
        // Whether no kernel may run after a bad index.
        let is_careful = function.recording.may_not_end && function.recording.checks_indices();
        let (begin, turns) = (self.done, end - self.done);
        let start = || function.start(arguments, turns, is_given_up);
        let mut replay = start()?;
        let mut most_turns = if is_given_up && self.watcher.is_none() { turns } else { 1 };
        while self.done < end.min(self.most) {
            let (left, started) = (end - self.done, Instant::now());
            let mut batch = left.min(most_turns);
            if self.has_condition {
                batch = left.min(self.turns_per_test(function));
                batch = if batch > 1 && replay.save()? { batch } else { 1 };
            }
            if is_careful {
                self.run_checking(function, &mut replay, batch)?;
            } else if let Err(error) = replay.run(batch) {
                if !is_given_up || !replay.has_started() {
                    return Err(error);
                }
                replay.put_off(left - batch);
                self.done = end;
                return Ok(function.suspend(replay));
            } else if replay.has_bad_index()? {
                drop(replay);
                replay = start()?;
                replay.run(self.done - begin)?;
                self.run_checking(function, &mut replay, batch)?;
            } else if let Some(turn) = self.stopping_turn(function, &replay)? {
                if turn < self.done + batch {
                    replay.restore()?;
                    replay.run(turn - self.done)?;
                }
                (self.done, self.most) = (turn, turn);
            } else {
                self.done += batch;
            }
            if self.watcher.is_some() && is_given_up && self.done < self.most {
                function.device.synchronize()?;
            }
            self.watch();
            most_turns = match started.elapsed() < INTERVAL {
                true => most_turns.saturating_mul(2),
                false => most_turns.div_ceil(2),
            };
        }
        Ok(function.results_of(&replay))
    }

    /// Runs a batch turn by turn, and returns the error of its first bad index. It is no error if the
    /// condition stops the run before that.
    fn run_checking(
        &mut self,
        function: &Function,
        replay: &mut Replay,
        batch: usize,
    ) -> Result<()> {
        for _ in 0..batch {
            replay.run_checking().map_err(|error| self.in_this_turn(error))?;
            self.done += 1;
            if let Some(turn) = self.stopping_turn(function, replay)? {
                self.most = turn;
                break;
            }
        }
        Ok(())
    }

    fn in_this_turn(&self, error: Error) -> Error {
        match self.most {
            1 => error,
            most => error.about(format_args!("turn {} of {most}", self.done + 1)),
        }
    }

    /// The turn after which the condition first held, if it has.
    fn stopping_turn(&self, function: &Function, replay: &Replay) -> Result<Option<usize>> {
        let tally = self.has_condition.then(|| replay.read(function.results.len() - 1));
        Ok(tally.transpose()?.filter(|&tally| tally < 0).map(|tally| tally.unsigned_abs() as usize))
    }

    /// How many turns to run before the host next looks at the condition. Each look costs a wait and a
    /// copy of the state, and the last batch is run twice. This length makes their sum the least, if
    /// the loop lasts as long again as it has so far.
    fn turns_per_test(&self, Function { device, recording, results }: &Function) -> usize {
        if matches!(device.engine(), Engine::Cpu(_)) || recording.may_not_end {
            return 1;
        }
        let launch_time = device.limits().launch_time();
        let copies = results.iter().map(|(dtype, shape)| 2 * shape.count() * dtype.size());
        let copying: f64 = copies.map(|bytes| launch_time.max(bytes as f64)).sum();
        let (waiting, turn) = (LAUNCHES_PER_WAIT * launch_time, recording.turn_time());
        let turns = 2.0 * self.done.max(LIKELY_TURNS) as f64;
        let batch = (turns * (waiting + copying) / turn).sqrt();
        // Long turns are quicker with a wait after each, which needs no copy.
        if turns * waiting <= 2.0 * batch * turn { 1 } else { (batch as usize).max(1) }
    }

    fn watch(&mut self) {
        if let Some(watcher) = self.watcher.as_mut().filter(|_| self.done < self.most)
            && self.last_watched.is_none_or(|last| last.elapsed() >= INTERVAL)
        {
            self.most = if watcher(self.done).is_break() { self.done } else { self.most };
            self.last_watched = Some(Instant::now());
        }
    }
}
