//! Merges a stream of reducer states in pairs, then pairs of pairs and so on, so that rounding
//! errors grow slowly.
//!
//! It works as a binary counter carries. After six states, level 0 holds the merge of the first
//! four, and level 1 that of the last two. The seventh stays at level 2, and the eighth sets off
//! merges down to level 0.

use ndexpr_simd::reduce::{ReduceLoops, Scaling};

/// A stack of levels in scratch memory, each with a state for each row. There is one level for each set bit of
/// `count`. Above those are the *open* states, which are being reduced into, and then their unscaled version.
///
/// Its unsafe methods need room for all those levels, and for any copies of the top one.
#[derive(Clone, Copy)]
pub struct PairwiseSum<'a> {
    pub loops: &'a ReduceLoops,
    pub bottom: *mut u8,
    pub level_bytes: usize,
    pub rows: usize,
    /// The entries that have been closed.
    pub count: usize,
}

impl<'a> PairwiseSum<'a> {
    #[inline(always)]
    fn level(&self, level: u32) -> *mut u8 {
        self.bottom.wrapping_add(level as usize * self.level_bytes)
    }

    /// The open states, and the loops that reduce into them. With `skips_scaling`, those are the unscaled
    /// ones, if the reducer has any.
    #[inline(always)]
    pub fn open(&self, skips_scaling: bool) -> (*mut u8, &'a ReduceLoops) {
        match &self.loops.unscaled {
            Some(own) if skips_scaling => (self.level(self.count.count_ones() + 1), &own.loops),
            _ => (self.level(self.count.count_ones()), self.loops),
        }
    }

    /// Converts the unscaled states, if any, into the open states. Returns false if one of them has
    /// left the safe range, so that the work must be redone with scaling.
    #[inline(always)]
    pub unsafe fn scale(&self) -> bool {
        let [(unscaled, _), (scaled, _)] = [true, false].map(|own| self.open(own));
        // SAFETY: the caller's promise.
        (self.loops.unscaled.as_ref()).is_none_or(|own| unsafe {
            own.scale.run(Scaling { unscaled, scaled, rows: self.rows })
        })
    }

    /// Makes the open states an entry. After the last, it leaves the merge of all at the bottom.
    #[inline(always)]
    pub unsafe fn close(&self, is_last: bool) {
        let top = self.count.count_ones();
        let merges = if is_last { top } else { self.count.trailing_ones() };
        for level in (top - merges..top).rev() {
            let later = self.level(level + 1).cast_const();
            // SAFETY: the caller's promise.
            unsafe { self.loops.merge.run(self.level(level), [later; 3], self.rows) };
        }
    }
}
