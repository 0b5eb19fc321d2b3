//! Moves data that is too large to stay in the caches.

use super::memory::CACHE_LINE;

/// Asks for `bytes` from `start` on to be brought near. The range need not be valid.
#[inline]
pub fn prefetch(start: *const u8, bytes: usize) {
    for line in (0..bytes).step_by(CACHE_LINE).map(|offset| start.wrapping_add(offset)) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch never faults, and SSE is part of x86-64.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(line.cast());
        }
        #[cfg(not(target_arch = "x86_64"))]
        let _ = line;
    }
}

/// Copies without first reading the destination into the cache. Call [`finish`] after the last.
///
/// # Safety
/// As `ptr::copy_nonoverlapping`, and both pointers are aligned to a cache line.
#[inline]
pub unsafe fn store(from: *const u8, to: *mut u8, bytes: usize) {
    // SAFETY: the caller vouches for the ranges and their alignment.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        if bytes.is_multiple_of(CACHE_LINE) {
            use std::arch::x86_64::{__m128i, _mm_stream_si128};
            for offset in (0..bytes).step_by(size_of::<__m128i>()) {
                _mm_stream_si128(to.add(offset).cast(), from.add(offset).cast::<__m128i>().read());
            }
            return;
        }
        to.copy_from_nonoverlapping(from, bytes);
    }
}

/// Orders this thread's streamed stores before whatever it does next.
pub fn finish() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}
