//! Memory that a thread keeps from one launch to the next.

use std::cell::RefCell;

use ndexpr_simd::streaming::CACHE_LINE;

/// Work that needs more takes long enough to allocate it anew.
const MAX_KEPT_BYTES: usize = 6 << 20;

#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct CacheLine(#[expect(dead_code, reason = "read through pointers")] [u8; CACHE_LINE]);

thread_local! {
    /// A stack, so that nested work gets the same blocks each time.
    static BLOCKS: RefCell<Vec<Vec<CacheLine>>> = const { RefCell::new(Vec::new()) };
}

/// Gives `work` so many `bytes`, aligned to a cache line.
#[inline(always)]
pub fn with_scratch(bytes: usize, work: impl FnOnce(*mut u8)) {
    // A thread that is exiting may have dropped its blocks already.
    let mut block =
        BLOCKS.try_with(|all| all.borrow_mut().pop()).ok().flatten().unwrap_or_default();
    work(grow(&mut block, bytes));
    if size_of_val(&*block) <= MAX_KEPT_BYTES {
        let _ = BLOCKS.try_with(|all| all.borrow_mut().push(block));
    }
}

/// Gives a block at least so many `bytes`, and returns its start.
#[inline(always)]
pub fn grow(block: &mut Vec<CacheLine>, bytes: usize) -> *mut u8 {
    block.resize(bytes.div_ceil(CACHE_LINE).max(block.len()), CacheLine([0; CACHE_LINE]));
    block.as_mut_ptr().cast()
}
