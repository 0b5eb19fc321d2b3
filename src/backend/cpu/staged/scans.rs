//! Scans a patch where it lies, from the states of its rows on, and leaves them ready for the next.

use super::reducers::Reduce;

/// Elements that are scanned by themselves first.
const CHAIN: usize = 16;

/// Short runs are scanned apart, which loses less and lets the processor overlap them.
#[inline(always)]
pub fn scan_line<R: Reduce>(line: &mut [R::State], state: &mut R::State) {
    let mut so_far = R::start();
    for run in line.chunks_mut(CHAIN) {
        let (before, mut running) = (R::merge(*state, so_far), R::start());
        for element in run {
            running = R::merge(running, *element);
            *element = R::merge(before, running);
        }
        so_far = R::merge(so_far, running);
    }
    *state = R::merge(*state, so_far);
}

/// The patch is scanned by itself first, so that the states take one step for all of it.
#[inline(always)]
pub fn scan_columns<R: Reduce>(elements: &mut [R::State], states: &mut [R::State]) {
    let mut lines = elements.chunks_exact_mut(states.len());
    let mut last = lines.next().expect("a patch has a line");
    for line in lines {
        for ((element, last), &state) in line.iter_mut().zip(last).zip(&*states) {
            (*element, *last) = (R::merge(*last, *element), R::merge(state, *last));
        }
        last = line;
    }
    for (last, state) in last.iter_mut().zip(states) {
        *state = R::merge(*state, *last);
        *last = *state;
    }
}
