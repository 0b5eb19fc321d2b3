//! Loads a vector whose elements are a small stride apart.
//!
//! A masked load takes some of the elements from each of a few *windows* of memory. The windows are placed so that
//! their elements fall in different lanes, and one permute then puts them in order. For every second element and
//! four lanes, the windows start at 0 and 3, and together give `[0, 4, 2, 6]`.

use ndexpr_simd::streaming::CACHE_LINE;

use super::super::lower::Stride;
use super::super::x86::*;
use super::{ADDRESS, AHEAD_BYTES, DONE, Emitter, LIMIT};

/// Masks and permutes work on words of this size. A wider element is several of them.
const WORD: usize = 4;

/// Where the constants for one stride are in the code.
#[derive(Clone)]
pub struct Table {
    /// For each word of the result, the word that the windows put it in.
    indices: usize,
    /// For each word, the shift that makes its bit of a mask the sign, which is what AVX2 tests.
    shifts: usize,
    windows: Vec<Window>,
}

#[derive(Clone)]
struct Window {
    /// In bytes, from the vector's first element.
    start: isize,
    /// A mask for each number of words that the vector may have, from none to all.
    masks: usize,
}

impl Table {
    pub fn write(assembler: &mut Assembler, Stride { elements: stride, size }: Stride) -> Self {
        let (lanes, words) = (assembler.vector_bytes / size, size / WORD);
        let step = usize::from(stride.unsigned_abs());
        let offset = |element: usize| element as isize * isize::from(stride);
        let mut by_address = Vec::from_iter(0..lanes);
        if stride < 0 {
            by_address.reverse();
        }

        let (mut by_address, mut indices) = (by_address.into_iter(), vec![0; lanes * words]);
        let windows = Vec::from_iter((0..step.min(lanes)).map(|first| {
            let taken = Vec::from_iter((first..lanes).step_by(step).zip(&mut by_address));
            let mut bits = vec![0; lanes * words];
            for &(lane, element) in &taken {
                for word in 0..words {
                    indices[element * words + word] = lane * words + word;
                    bits[element * words + word] = 1 << (lane * words + word);
                }
            }
            Window {
                start: (offset(taken[0].1) - first as isize) * size as isize,
                masks: assembler.words((0..=bits.len()).map(|count| bits[..count].iter().sum())),
            }
        }));
        assembler.align(CACHE_LINE);
        Self {
            indices: assembler.words(indices),
            shifts: assembler.words((0..lanes * words).map(|word| 31 - word)),
            windows,
        }
    }
}

impl Emitter<'_> {
    /// Loads one vector into each of the `results`.
    pub(super) fn load_strided(
        &mut self,
        (entry, stride): (usize, Stride),
        results: &[u8],
        is_partial: bool,
    ) {
        let Table { indices, shifts, windows } = self.tables[&stride].clone();
        let ([_, mask], spare) = (self.masks(), self.registers() as u8);
        let (vector_bytes, earlier) = (self.assembler.vector_bytes, self.earlier_vectors);
        for (number, &Window { start, masks }) in windows.iter().enumerate() {
            for (copy, &to) in results.iter().enumerate() {
                let mut bits = Operand::Code(masks + vector_bytes);
                if is_partial {
                    self.assembler.scalar(LEA, ADDRESS, Operand::Code(masks));
                    self.assembler.scalar(ADD, ADDRESS, LIMIT);
                    bits = ADDRESS.at(0);
                }
                if !self.assembler.has_evex() {
                    self.assembler.vector(Vector::broadcast(WORD), mask, 0, bits);
                    self.assembler.vector(VPSLLVD, mask, mask, Operand::Code(shifts));
                } else if copy == 0 {
                    self.assembler.load_mask(mask, bits);
                }
                if is_partial || (number, copy) == (0, 0) {
                    self.find_vector(entry, stride);
                }
                let earlier_bytes = ((earlier + copy) * vector_bytes) as isize;
                let from =
                    ADDRESS.at((earlier_bytes * isize::from(stride.elements) + start) as usize);
                let assembler = &mut *self.assembler;
                match (assembler.has_evex(), number == 0) {
                    (true, zeroes) => {
                        assembler.vector(VMOVUPS_LOAD.masked(mask, zeroes), to, 0, from)
                    }
                    (false, true) => assembler.vector(VMASKMOVPS_LOAD, to, mask, from),
                    (false, false) => {
                        assembler.vector(VMASKMOVPS_LOAD, spare, mask, from);
                        assembler.vector(VORPS, to, to, Operand::Register(spare));
                    }
                }
            }
        }
        self.assembler.vector(VMOVUPS_LOAD, spare, 0, Operand::Code(indices));
        for &to in results {
            self.assembler.vector(VPERMPS, to, spare, Operand::Register(to));
        }
        self.prefetch_strided(stride, results.len());
    }

    /// Prefetches for so many vectors, from `ADDRESS` on. Even a launch that fits the last cache needs this, since
    /// the processor's own prefetching does not follow the windows well.
    fn prefetch_strided(&mut self, stride: Stride, vectors: usize) {
        let (direction, assembler) = (isize::from(stride.elements.signum()), &mut *self.assembler);
        let span = usize::from(stride.elements.unsigned_abs()) * assembler.vector_bytes;
        assembler.scalar(if direction > 0 { ADD } else { SUB }, ADDRESS, AHEAD_BYTES);
        let bytes = self.earlier_vectors * span..(self.earlier_vectors + vectors) * span;
        for offset in bytes.step_by(CACHE_LINE) {
            assembler.prefetch(ADDRESS.at((offset as isize * direction) as usize));
        }
    }

    /// Sets `ADDRESS` to the first element of the line that is not done.
    fn find_vector(&mut self, entry: usize, stride: Stride) {
        let line = self.address(entry);
        self.assembler.multiply(ADDRESS, DONE, stride.elements);
        self.assembler.scalar(ADD, ADDRESS, line);
    }
}
