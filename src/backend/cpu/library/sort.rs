//! Sorts short rows, and runs the passes of a radix sort.

use std::ops::Range;
use std::{array, mem};

use ndexpr_simd::streaming::{CACHE_LINE, prefetch_near};
use ndexpr_simd::{by_size, vectorised};

use super::arrays::{Block, Elements, blocks, write};
use super::{BLOCK, CHUNK, CpuCall, LONGEST_SORTED_ROW};
use crate::backend::cpu::share;
use crate::ir::library::{DIGIT_BITS, RADIX};

/// Neighbours often have the same digit, and would wait for each other at one counter.
const TALLIES: usize = 4;

impl CpuCall<'_> {
    pub(super) fn sort_rows(&self) {
        // Each entry is a key above its column, so no two are equal, and any sort is stable.
        match self.bits.all <= u32::MAX.into() {
            true => self.sort_entries(|key, column| key << 32 | column, |entry| entry as u32),
            false => self.sort_entries(
                |key, column| u128::from(key) << 32 | u128::from(column),
                |entry| entry as u32,
            ),
        }
    }

    fn sort_entries<Entry: Copy + Ord>(
        &self,
        entry_of: impl Fn(u64, u64) -> Entry + Sync,
        column_of: impl Fn(Entry) -> u32 + Sync,
    ) {
        const { assert!(LONGEST_SORTED_ROW <= BLOCK) };
        let (length, sorted, columns) =
            (self.sizes.row_length, self.output("sorted"), self.output("columns"));
        let block_len = BLOCK / length * length;
        share(self.sizes.count, block_len * 4, |chunks| {
            let (mut block, mut keys, mut entries) = (Block::new(), Vec::new(), Vec::new());
            let in_blocks = |chunk: Range<usize>| {
                chunk.clone().step_by(block_len).map(move |own| own..chunk.end.min(own + block_len))
            };
            for positions in chunks.flat_map(in_blocks) {
                let elements = &*self.inputs[0].read(positions.clone(), &mut block);
                elements.clone_into(&mut keys);
                self.to_keys(&mut keys);
                let rows = elements.chunks(length).zip(keys.chunks(length));
                for (first, (elements, keys)) in positions.step_by(length).zip(rows) {
                    entries.clear();
                    entries
                        .extend(keys.iter().zip(0..).map(|(&key, column)| entry_of(key, column)));
                    let kept = self.sizes.span_length;
                    if kept < length {
                        entries.select_nth_unstable(kept);
                    }
                    entries[..kept].sort_unstable();
                    for (position, &entry) in (first / length * kept..).zip(&entries[..kept]) {
                        let column = column_of(entry);
                        // SAFETY: the row is this thread's.
                        unsafe {
                            sorted.inspect(|own| own.set(position, elements[column as usize]));
                            columns.inspect(|own| own.set(position, column.into()));
                        }
                    }
                }
            }
        });
    }

    /// Shares out the spans. `work` gets the row and positions of each, and where it has each digit's entry.
    fn for_each_span(&self, work: impl Fn(usize, Range<usize>, &dyn Fn(usize) -> usize) + Sync) {
        let sizes = self.sizes;
        let (length, span_length, spans) =
            (sizes.row_length, sizes.span_length, sizes.span_count());
        share(sizes.row_count() * spans, CHUNK.div_ceil(span_length.min(length)), |chunks| {
            for (row, span) in chunks.flatten().map(|index| (index / spans, index % spans)) {
                let first = row * length + span * span_length;
                let positions = first..(first + span_length).min((row + 1) * length);
                work(row, positions, &|digit| (row * RADIX + digit) * spans + span);
            }
        });
    }

    /// The digit of each element's key. One whose higher digits are not the `prefix` gets `RADIX` more.
    #[inline(always)]
    fn digits<'b>(
        &self,
        elements: &[u64],
        prefix: Option<u64>,
        digits: &'b mut [u16; BLOCK],
    ) -> &'b [u16] {
        let (key_of, shift, digits) =
            (self.key_function(), self.sizes.shift, &mut digits[..elements.len()]);
        let pairs = digits.iter_mut().zip(elements);
        vectorised(
            #[inline(always)]
            move || {
                for (digit, &element) in pairs {
                    let high = key_of(element) >> shift;
                    let is_other = prefix.is_some_and(|prefix| high >> DIGIT_BITS != prefix);
                    *digit = (high as usize % RADIX + usize::from(is_other) * RADIX) as u16;
                }
            },
        );
        digits
    }

    pub(super) fn count_digits(&self) {
        let prefixes = self.stored("prefixes");
        self.for_each_span(|row, positions, entry_of| {
            let (mut block, mut digits, mut tallies) =
                (Block::new(), [0; BLOCK], [[0_u32; TALLIES]; 2 * RADIX]);
            let prefix = prefixes.map(|own| own.get(row));
            for own in blocks(positions) {
                let digits = self.digits(self.inputs[0].read(own, &mut block), prefix, &mut digits);
                let mut count = |digits: &[u16]| {
                    digits.iter().zip(0..TALLIES).for_each(|(&digit, own)| {
                        tallies[usize::from(digit) % (2 * RADIX)][own] += 1
                    });
                };
                let (whole, rest) = digits.as_chunks::<TALLIES>();
                whole.iter().for_each(|own| count(own));
                count(rest);
            }
            for (digit, tally) in tallies[..RADIX].iter().enumerate() {
                // SAFETY: the entry is this span's.
                unsafe { self.outputs[0].set(entry_of(digit), tally.iter().sum::<u32>().into()) };
            }
        });
    }

    pub(super) fn distribute(&self) {
        let starts = self.stored("starts").expect("it has those");
        let (sorted, columns) =
            (self.output("sorted"), self.input("indices").zip(self.output("columns")));
        self.for_each_span(|row, positions, entry_of| {
            let first = row * self.sizes.row_length;
            let mut next: [[_; RADIX]; 2] = [array::from_fn(|digit| first + starts.get(entry_of(digit)) as usize); 2];
            let (mut block, mut digits) = (Block::new(), [0; BLOCK]);
            for own in blocks(positions) {
                let elements = self.inputs[0].read(own.clone(), &mut block);
                let digits = self.digits(elements, None, &mut digits);
                // SAFETY: the starts leave each span room of its own for each digit.
                unsafe {
                    if let Some(to) = sorted {
                        by_size!(integer to.size, append(elements, digits, &mut next[0], to));
                    }
                    if let Some((from, to)) = columns {
                        by_size!(integer to.size, append(from.read(own, &mut block), digits, &mut next[1], to));
                    }
                }
            }
        });
    }
}

/// Writes each element at the `next` index of its digit.
///
/// # Safety
/// As for [`write`].
unsafe fn append<T>(elements: &[u64], digits: &[u16], next: &mut [usize; RADIX], to: Elements) {
    for (&bits, &digit) in elements.iter().zip(digits) {
        let index = &mut next[usize::from(digit) % RADIX];
        // The processor can't follow so many streams by itself.
        prefetch_near(to.at::<T>(*index).cast::<u8>().wrapping_add(CACHE_LINE));
        let own = mem::replace(index, *index + 1);
        // SAFETY: the caller's promise.
        unsafe { write::<T>(to, own, bits) };
    }
}
