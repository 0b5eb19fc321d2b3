//! Moves data that is too large to stay in the caches.

pub const CACHE_LINE: usize = 64;

/// Prefetches `bytes` from `start` on into the L2 cache. The range need not be valid.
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

/// Prefetches the cache line at an address, which need not be valid, into the L1 cache.
#[inline(always)]
pub fn prefetch_near(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Copies without first reading the destination into the cache. Call [`finish`] after the last copy.
///
/// # Safety
/// As `ptr::copy_nonoverlapping`.
#[inline]
pub unsafe fn store(from: *const u8, to: *mut u8, bytes: usize) {
    // Only whole lines can bypass the cache.
    let start = to.align_offset(CACHE_LINE).min(bytes);
    let end = bytes - (bytes - start) % CACHE_LINE;
    // SAFETY: the three parts make up the caller's range, and the middle one is aligned.
    unsafe {
        for edge in [0..start, end..bytes].into_iter().filter(|edge| !edge.is_empty()) {
            to.add(edge.start).copy_from_nonoverlapping(from.add(edge.start), edge.len());
        }
        #[cfg(target_arch = "x86_64")]
        for line in (start..end).step_by(CACHE_LINE) {
            use std::arch::x86_64::{_mm_loadu_si128, _mm_stream_si128};
            for offset in (0..CACHE_LINE / 16).map(|piece| line + 16 * piece) {
                _mm_stream_si128(to.add(offset).cast(), _mm_loadu_si128(from.add(offset).cast()));
            }
        }
        #[cfg(not(target_arch = "x86_64"))]
        to.add(start).copy_from_nonoverlapping(from.add(start), end - start);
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
