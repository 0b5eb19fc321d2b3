//! The lists of roots of unity that transforms read. The host computes them in `f64`, and rounds each root once.

use num_complex::{Complex, Complex64};
use rayon::prelude::*;
use rustfft::FftPlanner;

use crate::array::{Array, ComplexPart, try_with_capacity};
use crate::device::Device;
use crate::error::{Call, Result, error};
use crate::ir::fft::{FftPass, Form, root_of_unity};
use crate::lazy;
use crate::schedule::fft::{FftSchedule, Stage, fine_count};

/// The roots that repay waking a thread.
const CHUNK: usize = 1 << 13;
/// The most that the host needs for each root of a list, with its copies and its transform.
const HOST_BYTES_PER_ROOT: usize = 4 * size_of::<Complex64>();

/// Below, `w(n)` is `exp(-2πi / n)`.
#[derive(Clone, Copy)]
pub enum Roots<'a> {
    /// What `templates/fft/` reads for a pass.
    Twiddles(&'a FftPass, &'a FftSchedule),
    /// `w(order)` to the powers `first + step · j`.
    Powers { order: usize, first: usize, step: usize, count: usize },
    /// `w(2 · length)` to the powers `j²`.
    Chirp { length: usize },
    /// The transform of the chirp's conjugate, for `j` from `1 - length` to `length - 1`, wrapped around `padded`.
    Response { length: usize, padded: usize },
}

impl Roots<'_> {
    pub fn on<R: ComplexPart>(self, call: Call, device: Device) -> Result<Array<Complex<R>>> {
        let mut key = match self {
            Self::Twiddles(pass, schedule) => {
                [&[0, pass.done, pass.length][..], &schedule.radices].concat()
            }
            Self::Powers { order, first, step, count } => vec![1, order, first, step, count],
            Self::Chirp { length } => vec![2, length],
            Self::Response { length, padded } => vec![3, length, padded],
        };
        key.push(size_of::<R>());
        let make = || {
            let roots = self.rounded::<R>()?;
            Array::upload(call, &device, &[roots.len()], &roots)?.untyped.value().cloned()
        };
        Ok(Array::new(lazy::constant(device, &key, make)?.into()))
    }

    fn rounded<R: ComplexPart>(self) -> Result<Vec<Complex<R>>> {
        match self {
            Self::Twiddles(pass, schedule) => twiddles(pass, schedule),
            Self::Powers { order, first, step, count } => {
                listed(count, |j| root_of_unity(first + step * j, order))
            }
            Self::Chirp { length } => listed(length, |j| chirp(j, length)),
            Self::Response { length, padded } => transformed(padded, |j| match j.min(padded - j) {
                distance if distance < length => chirp(distance, length).conj(),
                _ => Complex64::ZERO,
            }),
        }
    }
}

fn chirp(j: usize, length: usize) -> Complex64 {
    root_of_unity(((j as u128).pow(2) % (2 * length as u128)) as usize, 2 * length)
}

fn listed<R: ComplexPart>(
    count: usize,
    root: impl Fn(usize) -> Complex64 + Sync,
) -> Result<Vec<Complex<R>>> {
    // An allocation may succeed with no memory behind it, and the system would then kill the process.
    if count > Device::cpu().backend().info().memory_bytes / HOST_BYTES_PER_ROOT {
        return Err(error!(OutOfMemory, "the host has too little memory for {count} twiddles"));
    }
    let round = |part| R::from(part).expect("it is a float");
    let all = (0..count).into_par_iter().with_min_len(CHUNK).map(&root);
    let mut roots = try_with_capacity(count)?;
    roots.par_extend(all.map(|own| Complex::new(round(own.re), round(own.im))));
    Ok(roots)
}

/// The transform of so many elements. It is made of short ones, down the columns of a matrix and then along its rows,
/// so that all the threads share it.
fn transformed<R: ComplexPart>(
    count: usize,
    element: impl Fn(usize) -> Complex64 + Sync,
) -> Result<Vec<Complex<R>>> {
    let height = (1..=count.isqrt()).rfind(|&own| count.is_multiple_of(own)).expect("1 divides it");
    let (width, mut planner) = (count / height, FftPlanner::new());
    let mut transform_each = |length: usize, mut all: Vec<Complex64>| {
        let plan = planner.plan_fft_forward(length);
        all.par_chunks_mut(CHUNK.next_multiple_of(length)).for_each(|own| plan.process(own));
        all
    };
    let columns = listed(count, |j| element(j % height * width + j / height))?;
    let columns = transform_each(height, columns);
    let rows = listed(count, |j| {
        let (row, column) = (j / width, j % width);
        columns[column * height + row] * root_of_unity(row * column, count)
    })?;
    let rows = transform_each(width, rows);
    listed(count, |k| rows[k % height * width + k / height])
}

/// A stage's twiddles start at its `done`. After those of all stages come the ones that untangle a real transform,
/// or else the fine and the coarse twiddles of a later pass.
fn twiddles<R: ComplexPart>(pass: &FftPass, schedule: &FftSchedule) -> Result<Vec<Complex<R>>> {
    let (length, fine, order) = (schedule.length(), fine_count(pass), pass.done * pass.length);
    let mut first = vec![Complex64::ONE];
    for Stage { radix, done, .. } in schedule.stages() {
        first.extend(
            (done..done * radix).map(|own| root_of_unity(own / done * (own % done), done * radix)),
        );
    }
    let mut coarse_count = 0;
    if pass.transform.form != Form::Complex {
        first.extend((0..length).map(|own| root_of_unity(own, order)));
    } else if pass.done > 1 {
        first.extend(listed(length * fine, |own| root_of_unity(own / fine * (own % fine), order))?);
        coarse_count = pass.done.div_ceil(fine) * length;
    }
    listed(first.len() + coarse_count, |index| match index.checked_sub(first.len()) {
        None => first[index],
        Some(own) => root_of_unity(own / length * fine * (own % length), order),
    })
}
