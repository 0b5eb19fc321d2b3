//! Combines values into the totals of their bins.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use ndexpr_simd::streaming::prefetch;
use ndexpr_simd::{by_size, vectorised};
use parking_lot::Mutex;

use super::arrays::{Block, Elements, Input, blocks, read, write};
use super::{BLOCK, CHUNK, CpuCall};
use crate::backend::cpu::{ask_for_huge_pages, share};
use crate::ir::library::Combine;

/// Threads have totals of their own up to this many words. One thread alone fills any more.
const MAX_OWN_WORDS: usize = 1 << 22;

impl CpuCall<'_> {
    pub(super) fn scatter(&self, combine: Combine) {
        let (count, totals) = (self.sizes.count, self.outputs[0]);
        if totals.count > MAX_OWN_WORDS || count <= CHUNK.max(2 * totals.count) {
            // SAFETY: there is no other thread.
            return unsafe { self.combine_into(totals, combine, &mut blocks(0..count)) };
        }
        // The first thread to come fills the totals, and the others fill copies, which are merged at the end.
        let (is_claimed, copies) = (AtomicBool::new(false), Mutex::new(Vec::new()));
        share(count, CHUNK.max(totals.count), |chunks| {
            let mut own = totals;
            if is_claimed.swap(true, Ordering::Relaxed) {
                let len = (totals.count * totals.size).div_ceil(size_of::<u64>());
                let mut words = Vec::<u64>::with_capacity(len);
                ask_for_huge_pages(words.spare_capacity_mut());
                words.resize(len, 0);
                // SAFETY: the words are kept to the end.
                own =
                    unsafe { Elements::new(words.as_mut_ptr().cast(), totals.size, totals.count) };
                copies.lock().push((own, words));
            }
            // SAFETY: these totals are this thread's.
            unsafe { self.combine_into(own, combine, &mut chunks.flat_map(blocks)) };
        });
        let copies = copies.into_inner();
        share(totals.count, CHUNK, |chunks| {
            let mut block = Block::new();
            for indices in chunks.flat_map(blocks) {
                for &(copy, _) in &copies {
                    let words = Input::Stored(copy).read(indices.clone(), &mut block);
                    let words = indices.clone().zip(words.iter().copied());
                    // SAFETY: the indices are this thread's.
                    unsafe { deposit(totals, combine, words) };
                }
            }
        });
    }

    /// # Safety
    /// No other thread uses `totals`.
    unsafe fn combine_into(
        &self,
        totals: Elements,
        combine: Combine,
        blocks: &mut dyn Iterator<Item = Range<usize>>,
    ) {
        let (bits, limbs, limb_bits) =
            (self.bits, self.kernel.algorithm.limbs(), self.sizes.limb_bits);
        let (mut bin_block, mut block) = (Block::new(), Block::new());
        let (mut greatest, mut words) = ([0; BLOCK], [1; BLOCK]);
        for own in blocks {
            let bins = &*self.inputs[0].read(own.clone(), &mut bin_block);
            let elements =
                self.input("values").map_or(&[][..], |values| values.read(own, &mut block));
            if let Some(exponents) = self.stored("exponents") {
                for (own, &bin) in greatest.iter_mut().zip(bins) {
                    prefetch(totals.at::<u64>(bin as usize * limbs).cast(), 1);
                    // SAFETY: exponents have that type.
                    *own = unsafe { read::<u32>(exponents, bin as usize) };
                }
            }
            for limb in 0..limbs {
                let triples = words.iter_mut().zip(elements).zip(&greatest);
                vectorised(
                    #[inline(always)]
                    move || {
                        for ((word, &x), &greatest) in triples {
                            *word = match combine {
                                Combine::Count => 1,
                                Combine::Sum => x,
                                Combine::GreatestKey => bits.total_key_of(x),
                                Combine::GreatestExponent => bits.exponent_of(x),
                                Combine::FixedPoint { .. } => {
                                    bits.limb_of(x, greatest, limb, limb_bits)
                                }
                            };
                        }
                    },
                );
                let indices = bins.iter().map(|&bin| bin as usize * limbs + limb);
                // SAFETY: the caller's promise.
                unsafe { deposit(totals, combine, indices.zip(words.iter().copied())) };
            }
        }
    }
}

/// # Safety
/// No other thread uses these indices of `totals`.
#[inline(always)]
unsafe fn deposit(totals: Elements, combine: Combine, words: impl Iterator<Item = (usize, u64)>) {
    #[inline(always)]
    unsafe fn typed<T: Into<u64>>(
        totals: Elements,
        takes_greatest: bool,
        words: impl Iterator<Item = (usize, u64)>,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            let (old, set) = (|at| read::<T>(totals, at), |at, word| write::<T>(totals, at, word));
            match takes_greatest {
                // With few stores, no load has to wait for one.
                true => {
                    words.filter(|&(at, word)| word > old(at)).for_each(|(at, word)| set(at, word))
                }
                false => words.for_each(|(at, word)| set(at, old(at).wrapping_add(word))),
            }
        }
    }
    // SAFETY: the caller's promise.
    unsafe { by_size!(integer totals.size, typed(totals, combine.takes_greatest(), words)) }
}
