//! Folds a patch whose lines are columns: each lane is a row.

use super::panel::{Panel, Task};
use super::reducers::{Reduce, State};
use crate::schedule::COLUMNS_AT_ONCE;

/// # Safety
/// Both panels cover the patch, only the second may be spread, and there is a state for each row.
#[inline(always)]
pub unsafe fn fold<R: Reduce>(task: Task, flips: u64) {
    for first_line in (0..task.patch.lines).step_by(COLUMNS_AT_ONCE) {
        // SAFETY: each takes up where the last left off.
        unsafe {
            let done = fold_strips::<R, 64>(task, flips, first_line, 0);
            let done = fold_strips::<R, 16>(task, flips, first_line, done);
            let done = fold_strips::<R, 4>(task, flips, first_line, done);
            fold_strips::<R, 1>(task, flips, first_line, done);
        }
    }
}

/// Folds a few lines in as many strips of `N` rows as fit from `row` on. Returns the next row.
#[inline(always)]
unsafe fn fold_strips<R: Reduce, const N: usize>(
    task: Task,
    flips: u64,
    first_line: usize,
    mut row: usize,
) -> usize {
    let Task { patch, operands: [x, y], states } = task;
    let lines = first_line..patch.lines.min(first_line + COLUMNS_AT_ONCE);
    while row + N <= patch.width {
        let mut lanes = R::start().splat::<N>();
        // SAFETY: the strip is within the patch.
        unsafe {
            let strip =
                |panel: Panel, line| &*panel.line::<R::Element>(line).add(row).cast::<[_; N]>();
            let column = |line| (patch.first_column + line) as i64;
            if R::READS_TWO && y.is_spread {
                for line in lines.clone() {
                    let (x, y) = (strip(x, line), *y.line(line));
                    for (lane, &x) in x.iter().enumerate() {
                        R::add(State::get(&lanes, lane), x, y, column(line)).set(&mut lanes, lane);
                    }
                }
            } else {
                for line in lines.clone() {
                    let (x, y) = (strip(x, line), strip(y, line));
                    for lane in 0..N {
                        R::add(
                            State::get(&lanes, lane),
                            R::key(x[lane], flips),
                            y[lane],
                            column(line),
                        )
                        .set(&mut lanes, lane);
                    }
                }
            }
            let states = &mut *states.cast::<R::State>().add(row).cast::<[R::State; N]>();
            for (lane, state) in states.iter_mut().enumerate() {
                *state = R::merge(*state, State::get(&lanes, lane));
            }
        }
        row += N;
    }
    row
}
