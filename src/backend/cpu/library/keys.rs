//! Keys, as in `library/keys.h`, and the kernels that need little else.

use ndexpr_simd::vectorised;

use super::CpuCall;
use super::arrays::for_each_block;
use crate::ir::library::KeyBits;

/// Searches in step, so that their loads are in flight together.
const SEARCHES_ABREAST: usize = 16;

impl KeyBits {
    /// Here -0 is just below 0.
    #[inline(always)]
    pub(super) fn total_key_of(self, bits: u64) -> u64 {
        let is_float = self.infinite != 0;
        let flips = if is_float && bits >= self.sign { self.all } else { self.sign };
        if is_float && bits & !self.sign > self.infinite { self.all } else { bits ^ flips }
    }

    /// Here -0 equals 0.
    #[inline(always)]
    fn key_of(self, bits: u64) -> u64 {
        self.total_key_of(if self.infinite != 0 && bits == self.sign { 0 } else { bits })
    }

    fn element_of(self, key: u64) -> u64 {
        match self.infinite != 0 && key < self.sign {
            true => self.sign | (self.sign - key - 1).min(self.infinite),
            false => key ^ self.sign,
        }
    }
}

impl CpuCall<'_> {
    /// Gives an element's key, in the call's order.
    #[inline(always)]
    pub(super) fn key_function(&self) -> impl Fn(u64) -> u64 {
        let (bits, flips) = (self.bits, if self.sizes.is_descending { self.bits.all } else { 0 });
        #[inline(always)]
        move |element| bits.key_of(element) ^ flips
    }

    pub(super) fn to_keys(&self, elements: &mut [u64]) {
        let key_of = self.key_function();
        vectorised(
            #[inline(always)]
            move || elements.iter_mut().for_each(|own| *own = key_of(*own)),
        );
    }

    pub(super) fn decode_keys(&self) {
        for_each_block(&self.inputs[0], self.sizes.count, |first, keys| {
            for (position, &key) in (first..).zip(&*keys) {
                // SAFETY: the position is in this thread's block.
                unsafe { self.outputs[0].set(position, self.bits.element_of(key)) };
            }
        });
    }

    pub(super) fn search(&self) {
        let (table, bits, is_right) = (self.inputs[1].stored(), self.bits, self.sizes.is_right);
        for_each_block(&self.inputs[0], self.sizes.count, |first, keys| {
            self.to_keys(keys);
            for (first, keys) in
                (first..).step_by(SEARCHES_ABREAST).zip(keys.chunks(SEARCHES_ABREAST))
            {
                // Each answer is among the `left` positions from `found` on.
                let (mut found, mut left) = ([0; SEARCHES_ABREAST], table.count + 1);
                while left > 1 {
                    for (found, &key) in found.iter_mut().zip(keys) {
                        let entry = bits.key_of(table.get(*found + left / 2 - 1));
                        let is_before = (entry < key) | (is_right & (entry == key));
                        *found += std::hint::select_unpredictable(is_before, left / 2, 0);
                    }
                    left -= left / 2;
                }
                for (position, &found) in (first..).zip(&found[..keys.len()]) {
                    // SAFETY: the position is in this thread's block.
                    unsafe { self.outputs[0].set(position, found as u64) };
                }
            }
        });
    }
}
