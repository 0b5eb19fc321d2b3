//! Merges a stream of states in pairs, then pairs of pairs and so on, as a binary counter carries.

use ndexpr_simd::reduce::{ReduceLoops, Scaling};

pub struct PairwiseSum<'a> {
    loops: &'a ReduceLoops,
    rows: usize,
    /// A level for each bit of `count` that is set, and one for the states that are open. Unscaled
    /// states lie in the level above that.
    words: Vec<u64>,
    count: usize,
}

impl<'a> PairwiseSum<'a> {
    pub fn new(loops: &'a ReduceLoops) -> Self {
        Self { loops, rows: 0, words: Vec::new(), count: 0 }
    }

    /// Starts again, with a state for each of so many rows.
    pub fn reset(&mut self, rows: usize) {
        (self.rows, self.count) = (rows, 0);
    }

    fn level(&mut self, level: u32) -> *mut u8 {
        let words = (self.rows * self.loops.state_size).div_ceil(size_of::<u64>());
        let start = level as usize * words;
        self.words.resize(self.words.len().max(start + words), 0);
        self.words.as_mut_ptr().wrapping_add(start).cast()
    }

    /// The next states in the stream, empty. They stay where they are until [`close`](Self::close).
    pub fn open(&mut self) -> *mut u8 {
        let states = self.level(self.count.count_ones());
        // SAFETY: a level has room for the states.
        unsafe { self.loops.start.run(states, [states.cast_const(); 3], self.rows) };
        states
    }

    /// As `open`, with the loops to fold into the states: unscaled ones, if the reducer has any.
    pub fn open_unscaled(&mut self) -> (*mut u8, &'a ReduceLoops) {
        let Some(unscaled) = &self.loops.unscaled else { return (self.open(), self.loops) };
        let states = self.level(self.count.count_ones() + 1);
        // SAFETY: a level has room for the states, which are smaller than scaled ones.
        unsafe { unscaled.loops.start.run(states, [states.cast_const(); 3], self.rows) };
        (states, &unscaled.loops)
    }

    /// Makes those the open states, unless one of them has left the range.
    pub fn scale(&mut self) -> bool {
        let (top, rows) = (self.count.count_ones(), self.rows);
        self.loops.unscaled.as_ref().is_none_or(|own| {
            let (unscaled, scaled) = (self.level(top + 1), self.level(top));
            // SAFETY: both levels have room for the states, and neither moved for the other.
            unsafe { own.scale.run(Scaling { unscaled, scaled, rows }) }
        })
    }

    pub fn close(&mut self) {
        let top = self.count.count_ones();
        self.count += 1;
        self.merge_down(top, self.count.trailing_zeros());
    }

    /// The states of the whole stream, which has at least one set.
    pub fn total(&mut self) -> *const u8 {
        let top = self.count.count_ones() - 1;
        self.merge_down(top, top);
        self.count = 1;
        self.level(0)
    }

    fn merge_down(&mut self, top: u32, levels: u32) {
        for level in (top - levels..top).rev() {
            let (later, earlier) = (self.level(level + 1), self.level(level));
            // SAFETY: both levels hold states, and neither moved for the other.
            unsafe { self.loops.merge.run(earlier, [later.cast_const(); 3], self.rows) };
        }
    }
}
