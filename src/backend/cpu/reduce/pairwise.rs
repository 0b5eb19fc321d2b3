//! Merges a stream of reducer states in pairs, then pairs of pairs and so on, so that rounding
//! errors grow slowly.
//!
//! It works as a binary counter carries. After six states, level 0 holds the merge of the first
//! four, and level 1 that of the last two. The seventh stays at level 2, and the eighth sets off
//! merges down to level 0.

use ndexpr_simd::reduce::{ReduceLoops, Scaling};

pub struct PairwiseSum<'a> {
    loops: &'a ReduceLoops,
    rows: usize,
    /// A stack of levels, each with a state for each row: one level for each set bit of `count`,
    /// then one for the open states, then one for their unscaled version.
    words: Vec<u64>,
    count: usize,
    copies: Vec<u64>,
}

impl<'a> PairwiseSum<'a> {
    pub fn new(loops: &'a ReduceLoops) -> Self {
        Self { loops, rows: 0, words: Vec::new(), count: 0, copies: Vec::new() }
    }

    /// Starts a new stream, each of whose entries has a state for each of `rows` rows.
    pub fn reset(&mut self, rows: usize) {
        (self.rows, self.count) = (rows, 0);
    }

    fn level(&mut self, level: u32) -> *mut u8 {
        let words = (self.rows * self.loops.state_size).div_ceil(size_of::<u64>());
        let start = level as usize * words;
        self.words.resize(self.words.len().max(start + words), 0);
        self.words.as_mut_ptr().wrapping_add(start).cast()
    }

    /// Starts the next entry with empty states, which stay at this address until
    /// [`close`](Self::close).
    pub fn open(&mut self) -> *mut u8 {
        let states = self.level(self.count.count_ones());
        // SAFETY: a level has room for the states.
        unsafe { self.loops.start.run(states, [states.cast_const(); 3], self.rows) };
        states
    }

    /// Like `open`, but opens unscaled states if the reducer has them. Also returns the loops that
    /// reduce into the states.
    pub fn open_unscaled(&mut self) -> (*mut u8, &'a ReduceLoops) {
        let Some(unscaled) = &self.loops.unscaled else { return (self.open(), self.loops) };
        let states = self.level(self.count.count_ones() + 1);
        // SAFETY: a level has room for the states, which are smaller than scaled ones.
        unsafe { unscaled.loops.start.run(states, [states.cast_const(); 3], self.rows) };
        (states, &unscaled.loops)
    }

    /// Starts so many `copies` of a state for each row, which these `loops` will merge to the open states.
    pub fn open_copies(&mut self, loops: &ReduceLoops, copies: usize) -> *mut u8 {
        let count = self.rows * copies;
        self.copies.resize(
            self.copies.len().max((count * loops.state_size).div_ceil(size_of::<u64>())),
            0,
        );
        let states = self.copies.as_mut_ptr().cast::<u8>();
        // SAFETY: there is room for them.
        unsafe { loops.start.run(states, [states.cast_const(); 3], count) };
        states
    }

    /// Converts the unscaled states, if any, into the open states. Returns false if one of them has
    /// left the safe range, so that the work must be redone with scaling.
    pub fn scale(&mut self) -> bool {
        let (top, rows) = (self.count.count_ones(), self.rows);
        self.loops.unscaled.as_ref().is_none_or(|own| {
            let (unscaled, scaled) = (self.level(top + 1), self.level(top));
            // SAFETY: both levels have room for the states. The higher one was fetched first, so
            // fetching the lower one did not reallocate.
            unsafe { own.scale.run(Scaling { unscaled, scaled, rows }) }
        })
    }

    pub fn close(&mut self) {
        let top = self.count.count_ones();
        self.count += 1;
        self.merge_down(top, self.count.trailing_zeros());
    }

    /// Merges the whole stream, which must not be empty, and returns a state for each row.
    pub fn total(&mut self) -> *const u8 {
        let top = self.count.count_ones() - 1;
        self.merge_down(top, top);
        self.count = 1;
        self.level(0)
    }

    fn merge_down(&mut self, top: u32, levels: u32) {
        for level in (top - levels..top).rev() {
            let (later, earlier) = (self.level(level + 1), self.level(level));
            // SAFETY: both levels hold states, so fetching them did not reallocate.
            unsafe { self.loops.merge.run(earlier, [later.cast_const(); 3], self.rows) };
        }
    }
}
