//! Fourier transforms on the CPU's threads, by `rustfft` and `realfft`. A thread takes a few sequences at a time,
//! and runs the prologue and the epilogue on them while they are in its cache.

use std::ops::Range;
use std::slice;
use std::sync::Arc;

use ndexpr_simd::matmul::{Matrix, copy};
use ndexpr_simd::streaming::{CACHE_LINE, prefetch};
use ndexpr_simd::vectorised;
use num_complex::Complex;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::{Fft, FftNum, FftPlanner};

use super::scratch::with_scratch;
use super::{CpuFused, parallel};
use crate::backend::{Bindings, Handle};
use crate::ir::fft::{FftSizes, Form, Transform};
use crate::ir::{DType, InputId};

/// A thread takes rows of about this many bytes at a time.
const BLOCK_BYTES: usize = 32 << 10;
/// It takes at least so many bytes of neighbouring columns.
const RUN_BYTES: usize = 4 * CACHE_LINE;
const PREFETCHED_ROWS: usize = 16;

pub enum Plans {
    Single(Plan<f32>),
    Double(Plan<f64>),
}

pub enum Plan<T> {
    /// The forward transform and the inverse.
    Complex([Arc<dyn Fft<T>>; 2]),
    FromReal(Arc<dyn RealToComplex<T>>),
    ToReal(Arc<dyn ComplexToReal<T>>),
}

pub struct CpuFft {
    pub transform: Transform,
    pub sizes: FftSizes,
    pub plans: Arc<Plans>,
    pub prologue: Option<CpuFused>,
    /// With the input that the transform's results stand for.
    pub epilogue: Option<(CpuFused, InputId)>,
}

impl Plans {
    pub fn new(transform: Transform) -> Self {
        match transform.dtype {
            DType::C32 => Self::Single(Plan::new(transform)),
            _ => Self::Double(Plan::new(transform)),
        }
    }
}

impl<T: FftNum> Plan<T> {
    fn new(Transform { form, length, .. }: Transform) -> Self {
        match form {
            Form::Complex => {
                let mut planner = FftPlanner::new();
                Self::Complex([planner.plan_fft_forward(length), planner.plan_fft_inverse(length)])
            }
            Form::FromReal => Self::FromReal(RealFftPlanner::new().plan_fft_forward(length)),
            Form::ToReal => Self::ToReal(RealFftPlanner::new().plan_fft_inverse(length)),
        }
    }

    fn spare_len(&self) -> usize {
        match self {
            Self::Complex(both) => {
                both.iter().map(|own| own.get_outofplace_scratch_len()).fold(0, usize::max)
            }
            Self::FromReal(own) => own.get_scratch_len(),
            Self::ToReal(own) => own.get_scratch_len(),
        }
    }

    /// Transforms so many rows, which it spoils, into `to`.
    ///
    /// # Safety
    /// Each of the two has room for its rows, and nothing else uses them.
    unsafe fn run(
        &self,
        [from, to]: [*mut u8; 2],
        rows: usize,
        is_inverse: bool,
        spare: &mut [Complex<T>],
    ) {
        let fits = "the lengths are the plan's";
        // SAFETY: the caller's promise.
        let (length, results) = unsafe {
            match self {
                Self::Complex(both) => {
                    let (own, count) = (&both[usize::from(is_inverse)], rows * both[0].len());
                    own.process_outofplace_with_scratch(
                        elements(from, count),
                        elements(to, count),
                        spare,
                    );
                    (own.len(), 2 * count)
                }
                Self::FromReal(own) => {
                    let reals = elements(from, rows * own.len()).chunks_mut(own.len());
                    for (from, to) in reals
                        .zip(elements(to, rows * own.complex_len()).chunks_mut(own.complex_len()))
                    {
                        own.process_with_scratch(from, to, spare).expect(fits);
                    }
                    return;
                }
                Self::ToReal(own) => {
                    let reals = elements(to, rows * own.len()).chunks_mut(own.len());
                    let spectra = elements::<Complex<T>>(from, rows * own.complex_len());
                    for (from, to) in spectra.chunks_mut(own.complex_len()).zip(reals) {
                        // These coefficients of real numbers are real.
                        from[0].im = T::zero();
                        if own.len().is_multiple_of(2) {
                            from[own.len() / 2].im = T::zero();
                        }
                        own.process_with_scratch(from, to, spare).expect(fits);
                    }
                    (own.len(), rows * own.len())
                }
            }
        };
        if is_inverse {
            let scale = T::from_f64((length as f64).recip()).expect("it is a float");
            // SAFETY: the results are that many real numbers.
            let results = unsafe { elements::<T>(to, results) };
            vectorised(
                #[inline(always)]
                || results.iter_mut().for_each(|own| *own = *own * scale),
            );
        }
    }
}

/// # Safety
/// `start` is valid for so many elements, which nothing else uses.
unsafe fn elements<'a, T>(start: *mut u8, count: usize) -> &'a mut [T] {
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts_mut(start.cast(), count) }
}

/// The unsafe methods have the requirements of [`run`](Self::run).
impl CpuFft {
    /// # Safety
    /// The bindings are host memory for the input or its prologue, and for the output or its epilogue. No one else
    /// uses an output.
    pub unsafe fn run(&self, bindings: &Bindings) {
        // SAFETY: the caller's promise.
        unsafe {
            match &*self.plans {
                Plans::Single(plan) => self.run_with(plan, bindings),
                Plans::Double(plan) => self.run_with(plan, bindings),
            }
        }
    }

    unsafe fn run_with<T: FftNum>(&self, plan: &Plan<T>, bindings: &Bindings) {
        let (Transform { length, inner, .. }, size) = (self.transform, size_of::<Complex<T>>());
        let fitting = BLOCK_BYTES.div_ceil(length * size);
        let (all, each) = match inner {
            1 => (self.sizes.outer, fitting.min(self.sizes.outer)),
            _ => (inner, fitting.next_multiple_of(RUN_BYTES / size).min(inner)),
        };
        let across = all.div_ceil(each);
        let blocks = across * if inner == 1 { 1 } else { self.sizes.outer };
        let bytes = (each * length * size).next_multiple_of(CACHE_LINE);
        let work = bytes * (length.ilog2() as usize + 1) / 2;
        parallel::share(blocks, parallel::even_chunks(blocks, work), |chunks| {
            // SAFETY: the scratch has room for a block before and after, and no two blocks share a result.
            with_scratch(2 * bytes + plan.spare_len() * size, |scratch| unsafe {
                let (buffers, spare) = (
                    [scratch, scratch.add(bytes)],
                    elements(scratch.add(2 * bytes), plan.spare_len()),
                );
                for block in chunks.flatten() {
                    let own = block % across * each..all.min((block % across + 1) * each);
                    let mut transform =
                        |buffers| plan.run(buffers, own.len(), self.sizes.is_inverse, spare);
                    match inner {
                        1 => self.run_rows(own.clone(), buffers, bindings, &mut transform),
                        _ => self.run_columns::<Complex<T>>(
                            (block / across, own.clone()),
                            buffers,
                            bindings,
                            &mut transform,
                        ),
                    }
                }
            });
        });
    }

    /// Each of these rows keeps all its results.
    unsafe fn run_rows(
        &self,
        rows: Range<usize>,
        [from, to]: [*mut u8; 2],
        bindings: &Bindings,
        transform: &mut dyn FnMut([*mut u8; 2]),
    ) {
        let Transform { form, length, .. } = self.transform;
        let [read, written] =
            [if form == Form::ToReal { length / 2 + 1 } else { length }, self.sizes.kept]
                .map(|own| rows.start * own..rows.end * own);
        let [read_size, written_size] = self.transform.types().map(DType::size);
        let mut blocks = bindings.inputs.iter().copied();
        // SAFETY: the positions are within the arrays, and the buffers have room for them.
        unsafe {
            match &self.prologue {
                Some(own) => {
                    own.program.run_into(&own.sizes, &own.bind(blocks.by_ref()), read, from)
                }
                None => {
                    let input = blocks.next().expect("the input has a block").host_address();
                    from.copy_from_nonoverlapping(
                        input.add(read.start * read_size),
                        read.len() * read_size,
                    );
                }
            }
            let Some((epilogue, given)) = &self.epilogue else {
                return transform([
                    from,
                    bindings.outputs[0].host_address().add(written.start * written_size),
                ]);
            };
            transform([from, to]);
            // The epilogue loads its results only at these positions, so the buffer can stand for all of them.
            let mut own = Bindings { outputs: bindings.outputs.clone(), ..epilogue.bind(blocks) };
            own.inputs.insert(
                given.index(),
                Handle::of_host(to.wrapping_sub(written.start * written_size)),
            );
            epilogue.program.run_alone(&epilogue.sizes, &own, written);
        }
    }

    /// `E` is the complex type. The columns are those of one matrix.
    unsafe fn run_columns<E: Copy>(
        &self,
        (matrix, columns): (usize, Range<usize>),
        buffers: [*mut u8; 2],
        bindings: &Bindings,
        transform: &mut dyn FnMut([*mut u8; 2]),
    ) {
        let Transform { length, inner, .. } = self.transform;
        let within = |block: Handle, rows| {
            Matrix::packed(block.host_address(), [rows, inner]).starting_at(
                matrix * rows,
                columns.start,
                size_of::<E>(),
            )
        };
        let [from, to] =
            buffers.map(|own| Matrix::packed(own, [columns.len(), length]).transposed());
        // A band fills one cache line of each column in the buffer. The processor does not foresee the next bands.
        let in_bands = |[from, to]: [Matrix; 2], far: Matrix, rows: usize| {
            let (size, band) = (size_of::<E>(), CACHE_LINE / size_of::<E>());
            for first in (0..rows).step_by(band) {
                let ahead = first + PREFETCHED_ROWS..rows.min(first + PREFETCHED_ROWS + band);
                ahead.for_each(|row| prefetch(far.at(row, 0, size), columns.len() * size));
                let [from, to] = [from, to].map(|own| own.starting_at(first, 0, size).transposed());
                // SAFETY: the columns are within the arrays, and the buffers have room for them.
                unsafe { copy::<E>(from, to, [columns.len(), band.min(rows - first)]) };
            }
        };
        let (input, output) =
            (within(bindings.inputs[0], length), within(bindings.outputs[0], self.sizes.kept));
        in_bands([input, from], input, length);
        transform(buffers);
        in_bands([to, output], output, self.sizes.kept);
    }
}
