//! Packs a mask into words, and keeps the elements that it marks.

use ndexpr_simd::vectorised;

use super::CpuCall;
use super::arrays::for_each_block;

const WORD_BITS: usize = u32::BITS as usize;

impl CpuCall<'_> {
    pub(super) fn pack_mask(&self) {
        let (words, counts) = (self.outputs[0], self.outputs[1]);
        for_each_block(&self.inputs[0], self.sizes.count, |first, mask| {
            vectorised(
                #[inline(always)]
                || {
                    for (index, flags) in (first / WORD_BITS..).zip(mask.chunks(WORD_BITS)) {
                        let word =
                            flags.iter().zip(0..).fold(0, |word, (flag, bit)| word | flag << bit);
                        // SAFETY: a block is made of whole words.
                        unsafe {
                            words.set(index, word);
                            counts.set(index, word.count_ones().into());
                        }
                    }
                },
            );
        });
    }

    pub(super) fn compact(&self) {
        let (words, ends, kept) =
            (self.inputs[1].stored(), self.inputs[2].stored(), self.outputs[0]);
        for_each_block(&self.inputs[0], self.sizes.count, |first, elements| {
            for (index, elements) in (first / WORD_BITS..).zip(elements.chunks(WORD_BITS)) {
                let (mut word, end) = (words.get(index), ends.get(index) as usize);
                for position in end - word.count_ones() as usize..end {
                    // SAFETY: the ends leave each word room of its own.
                    unsafe { kept.set(position, elements[word.trailing_zeros() as usize]) };
                    word &= word - 1;
                }
            }
        });
    }
}
