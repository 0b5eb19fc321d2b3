//! Gathers elements whose addresses repeat a short pattern, as a strided view's do, or those of a view
//! with a short last axis.
//!
//! Where a vector's elements lie close together, it loads a few *windows* of memory and permutes them.
//! Every second element, for example, takes two windows. Gather instructions are several times slower.

use crate::isa::{Isa, Level};

/// Permutes move words of this size. A wider element is several of them.
const WORD: usize = 4;
const MAX_WORDS: usize = 16;

/// Element `n` lies at `offsets[n % period] + n / period * step` bytes, where `period` is the number
/// of offsets.
pub struct Pattern {
    isa: Isa,
    size: usize,
    offsets: Vec<isize>,
    step: isize,
    /// For each offset, the windows of the vector that starts there. Each has equally many.
    windows: Vec<Window>,
    windows_per_vector: usize,
}

#[derive(Clone, Copy, Default)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
struct Window {
    /// For each word of the result, the word of the window that it takes.
    indices: [i32; MAX_WORDS],
    start: isize,
    /// A bit for each word of the window that is an element's. No other is read.
    loaded: u16,
    /// A bit for each word of the result that comes from this window.
    taken: u16,
}

impl Pattern {
    /// The elements have this `size`, and the offsets and the step count them.
    pub fn new(isa: Isa, size: usize, mut offsets: Vec<isize>, step: isize) -> Self {
        offsets.iter_mut().for_each(|offset| *offset *= size as isize);
        let step = step.wrapping_mul(size as isize);
        let mut pattern =
            Self { isa, size, offsets, step, windows: Vec::new(), windows_per_vector: 0 };
        if let Some(bytes) = isa.avx_bytes().filter(|_| size >= WORD) {
            let each = (0..pattern.offsets.len()).map(|first| pattern.windows_from(first, bytes));
            let each = each.collect::<Option<Vec<_>>>().unwrap_or_default();
            pattern.windows_per_vector = each.iter().map(Vec::len).max().unwrap_or(0);
            for mut own in each {
                own.resize(pattern.windows_per_vector, Window { taken: 0, ..own[0] });
                pattern.windows.extend(own);
            }
        }
        pattern
    }

    #[inline(always)]
    fn offset_of(&self, index: usize) -> isize {
        let period = self.offsets.len();
        self.offsets[index % period].wrapping_add(self.step.wrapping_mul((index / period) as isize))
    }

    /// The windows of a vector of so many `bytes`, or `None` if they would be slower than its elements
    /// one by one.
    fn windows_from(&self, first: usize, bytes: usize) -> Option<Vec<Window>> {
        let mut words = [(0, 0); MAX_WORDS];
        let words = &mut words[..bytes / WORD];
        for (index, element) in words.chunks_mut(self.size / WORD).enumerate() {
            let (offset, lane) = (self.offset_of(first + index), index * element.len());
            for (word, own) in element.iter_mut().enumerate() {
                *own = (offset.wrapping_add((word * WORD) as isize), lane + word);
            }
        }
        words.sort_unstable();
        let mut windows = Vec::<Window>::new();
        for &(offset, lane) in &*words {
            if windows.last().is_none_or(|last| offset.abs_diff(last.start) >= bytes) {
                windows.push(Window { start: offset, ..Window::default() });
            }
            let window = windows.last_mut()?;
            let index = offset.abs_diff(window.start) / WORD;
            window.indices[lane] = index as i32;
            window.loaded |= 1 << index;
            window.taken |= 1 << lane;
        }
        (2 * windows.len() <= bytes / self.size).then_some(windows)
    }

    /// Copies `len` elements to `out`, from the one at index `first` on.
    ///
    /// # Safety
    /// Those elements are at their offsets from `origin`, and `out` has room for them.
    #[inline]
    pub unsafe fn gather(&self, origin: *const u8, first: usize, out: *mut u8, len: usize) {
        // SAFETY: the caller's promise. The processor has the level, or this `Isa` would not exist.
        unsafe {
            let done = match self.isa.0 {
                _ if self.windows.is_empty() => 0,
                Level::Baseline => 0,
                #[cfg(target_arch = "x86_64")]
                Level::Avx2 => x86::permute_avx2(self, origin, first, out, len),
                #[cfg(target_arch = "x86_64")]
                Level::Avx512 => x86::permute_avx512(self, origin, first, out, len),
            };
            if done < len {
                let (first, out, len) = (first + done, out.add(done * self.size), len - done);
                crate::by_size!(self.size, one_by_one(self, origin, first, out, len));
            }
        }
    }

    /// Where the period of the element at `index` starts, and the element's index within it.
    #[inline(always)]
    fn locate(&self, origin: *const u8, index: usize) -> (*const u8, usize) {
        let period = self.offsets.len();
        let (periods, phase) = match period.is_power_of_two() {
            true => (index >> period.ilog2(), index & (period - 1)),
            false => (index / period, index % period),
        };
        (origin.wrapping_offset(self.step.wrapping_mul(periods as isize)), phase)
    }
}

/// # Safety
/// As for [`Pattern::gather`].
unsafe fn one_by_one<T: Copy>(
    pattern: &Pattern,
    origin: *const u8,
    first: usize,
    out: *mut u8,
    len: usize,
) {
    let (mut origin, mut phase) = pattern.locate(origin, first);
    // SAFETY: the caller's promise.
    let copy = |from: *const u8, index| unsafe {
        out.cast::<T>().add(index).write_unaligned(from.cast::<T>().read_unaligned());
    };
    if let [offset] = pattern.offsets[..] {
        let from = |index| origin.wrapping_offset(offset + index as isize * pattern.step);
        return (0..len).for_each(|index| copy(from(index), index));
    }
    for index in 0..len {
        copy(origin.wrapping_offset(pattern.offsets[phase]), index);
        phase += 1;
        if phase == pattern.offsets.len() {
            (origin, phase) = (origin.wrapping_offset(pattern.step), 0);
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{Pattern, Window};
    use crate::streaming::prefetch;

    /// Other work comes between two gathers, so each prefetches what the next will read.
    const AHEAD_BYTES: isize = 16_384;

    /// Calls `fill` with the origin, the windows and the destination of each whole vector. Returns how
    /// many elements those have.
    #[inline(always)]
    fn for_each_vector<const BYTES: usize>(
        pattern: &Pattern,
        (mut origin, mut phase): (*const u8, usize),
        (out, len): (*mut u8, usize),
        fill: impl Fn(*const u8, &[Window], *mut u8),
    ) -> usize {
        let (lanes, count) = (BYTES >> pattern.size.ilog2(), pattern.windows_per_vector);
        let (advance, phases) = pattern.locate(std::ptr::null(), lanes);
        let vectors = len >> lanes.ilog2();
        // If every vector has the same few windows, they stay in registers.
        let first = &pattern.windows[phase * count..][..count];
        let needed = first.iter().take_while(|window| window.taken != 0).count();
        macro_rules! with_fixed_windows {
            ($($count:literal)+) => {$(
                if phases == 0 && needed == $count {
                    let windows: [Window; $count] = std::array::from_fn(|own| first[own]);
                    for vector in 0..vectors {
                        fill(origin.wrapping_add(vector.wrapping_mul(advance.addr())), &windows, out.wrapping_add(vector * BYTES));
                    }
                    return vectors * lanes;
                }
            )+};
        }
        with_fixed_windows!(1 2 3 4);
        for vector in 0..vectors {
            fill(
                origin,
                &pattern.windows[phase * count..][..count],
                out.wrapping_add(vector * BYTES),
            );
            (origin, phase) = (origin.wrapping_add(advance.addr()), phase + phases);
            if phase >= pattern.offsets.len() {
                origin = origin.wrapping_offset(pattern.step);
                phase -= pattern.offsets.len();
            }
        }
        vectors * lanes
    }

    /// # Safety
    /// As for [`Pattern::gather`].
    #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
    pub unsafe fn permute_avx512(
        pattern: &Pattern,
        origin: *const u8,
        first: usize,
        out: *mut u8,
        len: usize,
    ) -> usize {
        let ahead = pattern.step.signum() * AHEAD_BYTES;
        // SAFETY: only the words of elements are loaded.
        let fill = |origin: *const u8, windows: &[Window], out: *mut u8| unsafe {
            let mut vector = _mm512_setzero_si512();
            for window in windows {
                let from = origin.wrapping_offset(window.start);
                prefetch(from.wrapping_offset(ahead), 1);
                let words = _mm512_maskz_loadu_epi32(window.loaded, from.cast());
                let indices = _mm512_loadu_epi32(window.indices.as_ptr());
                vector = _mm512_mask_permutexvar_epi32(vector, window.taken, indices, words);
            }
            _mm512_storeu_epi32(out.cast(), vector);
        };
        for_each_vector::<64>(pattern, pattern.locate(origin, first), (out, len), fill)
    }

    /// # Safety
    /// As for [`Pattern::gather`].
    #[target_feature(enable = "avx2")]
    pub unsafe fn permute_avx2(
        pattern: &Pattern,
        origin: *const u8,
        first: usize,
        out: *mut u8,
        len: usize,
    ) -> usize {
        let ahead = pattern.step.signum() * AHEAD_BYTES;
        let to_signs = _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24);
        let mask = |bits: u16| _mm256_sllv_epi32(_mm256_set1_epi32(bits.into()), to_signs);
        // SAFETY: only the words of elements are loaded.
        let fill = |origin: *const u8, windows: &[Window], out: *mut u8| unsafe {
            let mut vector = _mm256_setzero_ps();
            for window in windows {
                let from = origin.wrapping_offset(window.start);
                prefetch(from.wrapping_offset(ahead), 1);
                let words = _mm256_maskload_ps(from.cast(), mask(window.loaded));
                let indices = _mm256_loadu_si256(window.indices.as_ptr().cast());
                let taken = _mm256_castsi256_ps(mask(window.taken));
                vector = _mm256_blendv_ps(vector, _mm256_permutevar8x32_ps(words, indices), taken);
            }
            _mm256_storeu_ps(out.cast(), vector);
        };
        for_each_vector::<32>(pattern, pattern.locate(origin, first), (out, len), fill)
    }
}
