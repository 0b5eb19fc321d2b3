//! Functions that are recorded once, and then replayed with almost no work for the host.

mod recordings;
mod run;
mod state;

use std::fmt;
use std::ops::ControlFlow;

use crate::array::Array;
use crate::device::Device;
use crate::error::{Call, Refused, Result};
use recordings::{Body, Recordings};
use run::{Run, Watcher, next_tally};
use state::Flat;
pub use state::State;

/// A function of arrays whose launches are recorded once and then replayed, which makes loops over
/// small arrays several times faster. See `docs/guide/recorded.md`.
///
/// The function runs once for each set of shapes, on arrays that have no elements yet. So it must
/// not read an array that depends on its argument, and whatever else it reads is fixed from then on.
/// A number that changes between turns belongs in the [`State`], as an array of rank 0.
///
/// ```
/// # use ndexpr::{Recorded, prelude::*};
/// let dev = Device::cpu();
/// let step = Recorded::new(|(a, b): (Array<i32>, Array<i32>)| Ok((b.clone(), a + b)));
/// let state = (Array::zeros(&dev, [1]), Array::ones(&dev, [1]));
/// let state = step.repeat(state, 10)?;
/// assert_eq!(state.0.item()?, 55);
/// let ((a, _), turns) = step.repeat_until(state, 100, |(a, _)| a.greater(1000))?;
/// assert_eq!((a.item()?, turns), (1597, 7));
/// # Ok::<(), ndexpr::Error>(())
/// ```
pub struct Recorded<F> {
    function: F,
    recordings: Recordings,
}

/// A recorded function whose runs report their progress, from [`Recorded::watched`].
pub struct Watched<'a, F, W> {
    recorded: &'a Recorded<F>,
    watcher: W,
}

impl<F> Recorded<F> {
    /// Wraps `function`, and runs nothing.
    pub fn new<S: State, R: State>(function: F) -> Self
    where
        F: Fn(S) -> Result<R>,
    {
        Self { function, recordings: Recordings::default() }
    }

    /// What the function gives for `state`. It works in place on arrays that nothing else holds.
    ///
    /// # Errors
    /// The function's own, a mistake in its argument or result, a bad index, or as [`Array::eval`].
    /// The error gives the state back, unchanged.
    #[track_caller]
    pub fn call<S: State, R: State>(&self, state: S) -> Result<R, Refused<S>>
    where
        F: Fn(S) -> Result<R>,
    {
        self.run(Call::to("call"), state, 1, None).map(|(result, _)| result)
    }

    /// The state after so many calls, each on the result of the last. Fails as
    /// [`call`](Self::call) does.
    #[track_caller]
    pub fn repeat<S: State>(&self, state: S, turns: usize) -> Result<S, Refused<S>>
    where
        F: Fn(S) -> Result<S>,
    {
        self.run(Call::to("repeat"), state, turns, None).map(|(state, _)| state)
    }

    /// Like [`repeat`](Self::repeat), but stops after the first turn whose result meets `condition`,
    /// which has one element. Also returns the number of turns, which is `most` if none did.
    ///
    /// The condition is recorded with the function, on each call of this method.
    #[track_caller]
    pub fn repeat_until<S: State>(
        &self,
        state: S,
        most: usize,
        condition: impl Fn(&S) -> Array<bool>,
    ) -> Result<(S, usize), Refused<S>>
    where
        F: Fn(S) -> Result<S>,
    {
        self.run_until(Call::to("repeat_until"), state, most, condition, None)
    }

    /// For long runs. `watcher` is given the number of turns that are done: soon after the start, and
    /// then about ten times a second. The run stops there if it returns `Break`.
    ///
    /// ```
    /// # use ndexpr::{Recorded, prelude::*};
    /// use std::ops::ControlFlow::{Break, Continue};
    ///
    /// let count = Recorded::new(|x: Array<i64>| Ok(x + 1));
    /// let watcher = |done| if done < 1000 { Continue(()) } else { Break(()) };
    /// let (x, turns) = count.watched(watcher).repeat(Array::scalar(&Device::cpu(), 0), usize::MAX)?;
    /// assert!(turns >= 1000 && x.item()? == turns as i64);
    /// # Ok::<(), ndexpr::Error>(())
    /// ```
    pub fn watched<W: FnMut(usize) -> ControlFlow<()>>(&self, watcher: W) -> Watched<'_, F, W> {
        Watched { recorded: self, watcher }
    }

    fn run<S: State, R: State>(
        &self,
        call: Call,
        state: S,
        turns: usize,
        watcher: Option<Watcher<'_>>,
    ) -> Result<(R, usize), Refused<S>>
    where
        F: Fn(S) -> Result<R>,
    {
        let run = Run::new(turns, false, watcher);
        let body = |flat: Flat| (self.function)(flat.into_state()).map(Flat::of);
        finish(call, run, &self.recordings, &body, Flat::of(state))
    }

    fn run_until<S: State>(
        &self,
        call: Call,
        state: S,
        most: usize,
        condition: impl Fn(&S) -> Array<bool>,
        watcher: Option<Watcher<'_>>,
    ) -> Result<(S, usize), Refused<S>>
    where
        F: Fn(S) -> Result<S>,
    {
        let body = |flat: Flat| {
            let (state, tally): (S, Array<i64>) = flat.into_state();
            let state = (self.function)(state)?;
            let tally = next_tally(&tally, &condition(&state))?;
            Ok(Flat::of((state, tally)))
        };
        let mut flat = Flat::of(state);
        match Array::upload(call, &flat.device().unwrap_or_else(Device::cpu), &[], &[0_i64]) {
            Ok(tally) => flat.arrays.push_back(tally.untyped),
            Err(error) => return Err(error.returning(flat.into_state())),
        }
        // A condition may capture a tolerance that differs from one call to the next.
        finish(call, Run::new(most, true, watcher), &Recordings::default(), &body, flat)
    }
}

impl<F, W: FnMut(usize) -> ControlFlow<()>> Watched<'_, F, W> {
    /// As [`Recorded::repeat`]. Also returns the number of turns that were run.
    #[track_caller]
    pub fn repeat<S: State>(&mut self, state: S, turns: usize) -> Result<(S, usize), Refused<S>>
    where
        F: Fn(S) -> Result<S>,
    {
        self.recorded.run(Call::to("repeat"), state, turns, Some(&mut self.watcher))
    }

    /// As [`Recorded::repeat_until`].
    #[track_caller]
    pub fn repeat_until<S: State>(
        &mut self,
        state: S,
        most: usize,
        condition: impl Fn(&S) -> Array<bool>,
    ) -> Result<(S, usize), Refused<S>>
    where
        F: Fn(S) -> Result<S>,
    {
        let call = Call::to("repeat_until");
        self.recorded.run_until(call, state, most, condition, Some(&mut self.watcher))
    }
}

fn finish<S: State, R: State>(
    call: Call,
    run: Run<'_>,
    recordings: &Recordings,
    body: Body<'_>,
    state: Flat,
) -> Result<(R, usize), Refused<S>> {
    match run.finish(recordings, body, state) {
        Ok((result, turns)) => Ok((result.into_state(), turns)),
        Err(Refused { error, value }) => Err(error.during(call).returning(value.into_state())),
    }
}

impl<F> fmt::Debug for Recorded<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorded").finish_non_exhaustive()
    }
}

impl<F, W> fmt::Debug for Watched<'_, F, W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watched").finish_non_exhaustive()
    }
}
