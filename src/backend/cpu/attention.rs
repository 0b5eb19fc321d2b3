//! Attention on the CPU's threads, by the method of `templates/attention/common.h`.
//!
//! A task takes a tile of rows through one split of the keys. It keeps its queries, scores and sums transposed, so
//! that each row is one lane of a vector. A softmax then needs no work across lanes, and the keys and values are the
//! left operands of the two products, which are read in place.

use std::ops::Range;
use std::{array, slice};

use ndexpr_simd::math::{Float, exp};
use ndexpr_simd::matmul::{self, GemmCall, Matrix, SCRATCH_BYTES};
use ndexpr_simd::{Isa, Loop, Procedure, casts, vectorised};

use super::scratch::with_scratch;
use super::share;
use crate::backend::Bindings;
use crate::ir::DType;
use crate::ir::attention::{AttentionKernel, AttentionSizes, Placed};

/// The rows of a tile, and the keys of a block. A block's scores stay in the L1 cache.
const ROWS: usize = 64;
const KEYS: usize = 96;
/// A tile's rows are padded to a multiple of this.
const LANES: usize = 16;
/// The terms that a product takes at a time.
const STEP: usize = 256;
/// The multiply-adds that repay waking a thread.
const MIN_WORK: usize = 1 << 18;
/// Keys are split until there are this many tasks, whatever the number of threads, but into no shorter splits than this.
const WANTED_TASKS: usize = 32;
const MIN_SPLIT_LENGTH: usize = 2048;

pub struct AttentionProgram {
    kernel: AttentionKernel,
    multiply: Procedure<(GemmCall, *mut u8)>,
    /// These convert elements to the type of the sums, and sums to that of the results, where those differ.
    widen: Option<Loop>,
    narrow: Option<Loop>,
}

/// Its unsafe methods have the requirements of [`AttentionProgram::run`].
struct Task<'a> {
    program: &'a AttentionProgram,
    sizes: &'a AttentionSizes,
    inputs: &'a [Placed],
    bindings: &'a Bindings,
    matrix: usize,
    rows: Range<usize>,
    split: usize,
}

/// What a task works in. The first three are matrices with a column for each row of the tile.
struct Workspace<'a, T> {
    queries: &'a mut [T],
    scores: &'a mut [T],
    sums: &'a mut [T],
    /// Room for a block of keys or values, and so for any row.
    spare: &'a mut [T],
    scratch: *mut u8,
    lanes: usize,
    greatest: [T; ROWS],
    totals: [T; ROWS],
}

/// Which input is which.
const Q: usize = 0;
const K: usize = 1;
const V: usize = 2;
const MASK: usize = 3;
const STARTS: usize = 4;
const ENDS: usize = 5;

impl AttentionProgram {
    pub fn new(kernel: AttentionKernel) -> Self {
        let (isa, sum_type) = (Isa::best(), kernel.sum_type());
        let cast = |from, to| (from != to).then(|| casts::for_cast(isa, from, to));
        Self {
            kernel,
            multiply: matmul::for_type(isa, sum_type),
            widen: cast(kernel.dtype, sum_type),
            narrow: cast(sum_type, kernel.result_type()),
        }
    }

    pub fn split_count(sizes: &AttentionSizes) -> usize {
        let tiles = sizes.matrix_count() * sizes.row_count().div_ceil(ROWS);
        (WANTED_TASKS / tiles).min(sizes.keys / MIN_SPLIT_LENGTH).max(1)
    }

    /// # Safety
    /// The bindings are host memory that covers the inputs, where they are placed, and the outputs. No one else
    /// uses an output.
    pub unsafe fn run(&self, sizes: &AttentionSizes, inputs: &[Placed], bindings: &Bindings) {
        let (tiles, splits) = (sizes.row_count().div_ceil(ROWS), sizes.split_count);
        let work = LANES * sizes.keys * (sizes.width + sizes.value_width) / splits;
        share(sizes.matrix_count() * tiles * splits, MIN_WORK.div_ceil(work), |chunks| {
            for number in chunks.flatten() {
                // The last rows go first, because they may see the most keys.
                let first = (tiles - 1 - number / splits % tiles) * ROWS;
                let (matrix, rows) =
                    (number / splits / tiles, first..sizes.row_count().min(first + ROWS));
                let task = Task {
                    program: self,
                    sizes,
                    inputs,
                    bindings,
                    matrix,
                    rows,
                    split: number % splits,
                };
                // SAFETY: the caller's promise, and no two tasks store the same element.
                unsafe {
                    if self.kernel.dtype == DType::F64 {
                        task.run::<f64>()
                    } else {
                        task.run::<f32>()
                    }
                }
            }
        });
    }
}

impl Task<'_> {
    /// `T` is the type of the sums.
    unsafe fn run<T: Float>(&self) {
        let AttentionSizes { width, value_width, .. } = *self.sizes;
        let lanes = self.rows.len().next_multiple_of(LANES);
        let lengths =
            [width * lanes, KEYS * lanes, value_width * lanes, KEYS * width.max(value_width)];
        let bytes = SCRATCH_BYTES + lengths.iter().sum::<usize>() * size_of::<T>();
        // SAFETY: the scratch memory is initialised, and has room for all of these.
        with_scratch(bytes, |scratch| unsafe {
            let mut next = scratch.add(SCRATCH_BYTES).cast::<T>();
            let [queries, scores, sums, spare] = lengths.map(|length| {
                next = next.add(length);
                slice::from_raw_parts_mut(next.sub(length), length)
            });
            let (greatest, totals) = ([T::neg_infinity(); ROWS], [T::zero(); ROWS]);
            let mut space =
                Workspace { queries, scores, sums, spare, scratch, lanes, greatest, totals };
            self.attend(&mut space);
            self.store(&mut space);
        });
    }

    unsafe fn attend<T: Float>(&self, space: &mut Workspace<'_, T>) {
        let AttentionSizes { width, value_width, scale, .. } = *self.sizes;
        let (lanes, scratch, keys) = (space.lanes, space.scratch, self.keys());
        let by_lanes = |own: &mut [T]| Matrix::packed(own.as_mut_ptr().cast(), [0, lanes]);
        space.queries.fill(T::zero());
        space.sums.fill(T::zero());
        // SAFETY: each matrix lies within an input or the workspace.
        unsafe {
            for (lane, row) in self.rows.clone().enumerate() {
                let query = self.widened(self.row_of(Q, row), [1, width], space.spare);
                let terms = (0..width).map(|term| *query.at(0, term, size_of::<T>()).cast::<T>());
                space.queries[lane..]
                    .iter_mut()
                    .step_by(lanes)
                    .zip(terms)
                    .for_each(|(to, own)| *to = own);
            }
            for start in keys.clone().step_by(KEYS) {
                let count = KEYS.min(keys.end - start);
                let multiply = |left, right, sums, [rows, depth]: [usize; 2], adds| {
                    let call = GemmCall {
                        batch: 1,
                        rows,
                        columns: lanes,
                        depth,
                        left,
                        right,
                        sums,
                        adds,
                        step: STEP,
                    };
                    self.program.multiply.run((call, scratch));
                };
                let own_keys =
                    self.widened(self.matrix_of(K, 0, start), [count, width], space.spare);
                multiply(
                    own_keys,
                    by_lanes(space.queries),
                    by_lanes(space.scores),
                    [count, width],
                    false,
                );
                self.mask(start..start + count, space);
                let late_scale = if self.program.kernel.has_bias() { 1.0 } else { scale };
                let greatest_power = 2f64.powi(self.sizes.power_shift(self.program.kernel.dtype));
                space.take_powers(count, T::of(late_scale), T::of(greatest_power));
                let values =
                    self.widened(self.matrix_of(V, 0, start), [count, value_width], space.spare);
                multiply(
                    values.transposed(),
                    by_lanes(space.scores),
                    by_lanes(space.sums),
                    [value_width, count],
                    true,
                );
            }
        }
    }

    /// This split's share of the keys that any of the rows may see.
    fn keys(&self) -> Range<usize> {
        let mut all = 0..self.keys_seen_by(self.rows.end - 1);
        if self.program.kernel.mask.is_some() {
            // SAFETY: each row has its bounds.
            let bound = |input, row| unsafe { *self.row_of(input, row).first.cast::<u32>() };
            let bounds = |input| self.rows.clone().map(move |row| bound(input, row) as usize);
            all = bounds(STARTS).fold(all.end, usize::min)..bounds(ENDS).fold(0, usize::max);
        }
        let length = all.len().div_ceil(self.sizes.split_count);
        all.start + self.split * length..all.end.min(all.start + (self.split + 1) * length)
    }

    fn keys_seen_by(&self, row: usize) -> usize {
        let seen = self.sizes.seen_by_first() + (row / self.sizes.sharing) as i64;
        (seen.max(0) as usize).min(self.sizes.keys)
    }

    /// Hides the scores of the keys that a row does not see, and adds any bias to the others.
    unsafe fn mask<T: Float>(&self, keys: Range<usize>, space: &mut Workspace<'_, T>) {
        let (hidden, scale) = (T::neg_infinity(), T::of(self.sizes.scale));
        for (lane, row) in self.rows.clone().enumerate() {
            let column = space.scores[lane..].iter_mut().step_by(space.lanes).take(keys.len());
            let Some(dtype) = self.program.kernel.mask else {
                let seen = self.keys_seen_by(row).saturating_sub(keys.start);
                if seen >= keys.len() {
                    return;
                }
                column.skip(seen).for_each(|score| *score = hidden);
                continue;
            };
            let entries = self.row_of(MASK, row).starting_at(0, keys.start, dtype.size());
            // SAFETY: the mask has an entry for each of the row's keys.
            unsafe {
                if dtype == DType::Bool {
                    let unseen = column.enumerate().filter(|&(key, _)| *entries.at(0, key, 1) == 0);
                    unseen.for_each(|(_, score)| *score = hidden);
                    continue;
                }
                let biases = self.widened(entries, [1, keys.len()], space.spare);
                for (key, score) in column.enumerate() {
                    let bias = *biases.at(0, key, size_of::<T>()).cast::<T>();
                    *score = if bias == hidden { hidden } else { *score * scale + bias };
                }
            }
        }
    }

    unsafe fn store<T: Float>(&self, space: &mut Workspace<'_, T>) {
        let AttentionSizes { sharing, queries, value_width, split_count, .. } = *self.sizes;
        let AttentionProgram { kernel, narrow, .. } = self.program;
        let output = |index: usize| self.bindings.outputs[index].host_address();
        for (lane, row) in self.rows.clone().enumerate() {
            let place = ((self.matrix * sharing + row % sharing) * queries + row / sharing)
                * split_count
                + self.split;
            // A row that sees no key has a total of 0.
            let total = Some(space.totals[lane]).filter(|own| !kernel.is_split && !own.is_zero());
            let (sums, results) =
                (space.sums[lane..].iter().step_by(space.lanes), &mut space.spare[..value_width]);
            results
                .iter_mut()
                .zip(sums)
                .for_each(|(to, &sum)| *to = sum / total.unwrap_or(T::one()));
            // SAFETY: the outputs have this place.
            unsafe {
                let to = output(0).add(place * value_width * kernel.result_type().size());
                match narrow {
                    Some(narrow) => narrow.run(to, [results.as_ptr().cast(); 3], value_width),
                    None => to.cast::<T>().copy_from_nonoverlapping(results.as_ptr(), value_width),
                }
                if kernel.is_split {
                    *output(1).cast::<T>().add(place) = space.greatest[lane];
                    *output(2).cast::<T>().add(place) = space.totals[lane];
                }
            }
        }
    }

    fn row_of(&self, input: usize, row: usize) -> Matrix {
        self.matrix_of(input, row % self.sizes.sharing, row / self.sizes.sharing)
    }

    /// One sharer's matrix of an input, from this row on.
    fn matrix_of(&self, input: usize, sharer: usize, row: usize) -> Matrix {
        let (Placed { block, offset, strides }, kernel) = (self.inputs[input], self.program.kernel);
        let size = match input {
            Q | K | V => kernel.dtype.size(),
            MASK => kernel.mask.map_or(0, DType::size),
            _ => size_of::<u32>(),
        };
        let at = [self.matrix / self.sizes.heads, self.matrix % self.sizes.heads, sharer, row];
        let index =
            at.iter().zip(strides).fold(offset, |sum, (&at, stride)| sum + at as i64 * stride);
        let first = self.bindings.inputs[block]
            .host_address()
            .wrapping_offset(index as isize * size as isize);
        Matrix { first, strides: [strides[3] as isize, strides[4] as isize], next: 0 }
    }

    /// The same matrix in the type of the sums: in place, or else copied to `spare`. Each of its rows is a run, or
    /// one element over and over.
    unsafe fn widened<T>(
        &self,
        from: Matrix,
        [rows, columns]: [usize; 2],
        spare: &mut [T],
    ) -> Matrix {
        let Some(widen) = &self.program.widen else { return from };
        let to = Matrix {
            first: spare.as_mut_ptr().cast(),
            strides: [columns as isize, from.strides[1]],
            next: 0,
        };
        let length = if from.strides[1] == 0 { 1 } else { columns };
        for row in 0..rows {
            let from = from.at(row, 0, self.program.kernel.dtype.size());
            // SAFETY: the caller vouches for the matrix, and `spare` has room for it.
            unsafe { widen.run(to.at(row, 0, size_of::<T>()), [from; 3], length) };
        }
        to
    }
}

impl<T: Float> Workspace<'_, T> {
    /// Turns the scores of so many keys into powers, and rescales the totals and sums to their new greatest scores.
    fn take_powers(&mut self, keys: usize, scale: T, greatest_power: T) {
        let step = self.lanes / LANES;
        for vector in 0..step {
            let scores = &mut self.scores[..keys * self.lanes].as_chunks_mut::<LANES>().0[vector..];
            let sums = &mut self.sums.as_chunks_mut::<LANES>().0[vector..];
            let [greatest, totals] = [&mut self.greatest, &mut self.totals]
                .map(|own| &mut own.as_chunks_mut::<LANES>().0[vector]);
            vectorised(
                #[inline(always)]
                || {
                    let (mut pivots, mut more) = (*greatest, [T::zero(); LANES]);
                    for own in scores.iter().step_by(step) {
                        for lane in 0..LANES {
                            pivots[lane] =
                                if own[lane] > pivots[lane] { own[lane] } else { pivots[lane] };
                        }
                    }
                    let mut factors = std::mem::replace(greatest, pivots);
                    // If all of a row's scores are hidden, their powers must be 0 and not NaN.
                    let pivots: [T; LANES] = array::from_fn(|lane| {
                        if pivots[lane] == T::neg_infinity() { T::zero() } else { pivots[lane] }
                    });
                    for own in scores.iter_mut().step_by(step) {
                        for lane in 0..LANES {
                            own[lane] = exp((own[lane] - pivots[lane]) * scale) * greatest_power;
                            more[lane] = more[lane] + own[lane];
                        }
                    }
                    for lane in 0..LANES {
                        factors[lane] = exp((factors[lane] - pivots[lane]) * scale);
                        totals[lane] = totals[lane].mul_add(factors[lane], more[lane]);
                    }
                    for own in sums.iter_mut().step_by(step) {
                        for lane in 0..LANES {
                            own[lane] = own[lane] * factors[lane];
                        }
                    }
                },
            );
        }
    }
}
