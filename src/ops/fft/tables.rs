//! The tables of roots of unity that transforms read. The host computes them in `f64`, and rounds each root once.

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
/// The most that the host needs for each root of a table, with its copies and its transform.
const HOST_BYTES_PER_ROOT: usize = 4 * size_of::<Complex64>();

/// Below, `w(n)` is `exp(-2πi / n)`.
#[derive(Clone, Copy)]
pub enum Table<'a> {
    /// What `templates/fft/` reads for a pass.
    Twiddles(&'a FftPass, &'a FftSchedule),
    /// `w(order)` to the powers `first + step · j`.
    Powers { order: usize, first: usize, step: usize, count: usize },
    /// `w(2 · length)` to the powers `j²`.
    Chirp { length: usize },
    /// The transform of the chirp's conjugate, for `j` from `1 - length` to `length - 1`, wrapped around `padded`.
    Response { length: usize, padded: usize },
}

impl Table<'_> {
    pub fn on<R: ComplexPart>(self, call: Call, device: Device) -> Result<Array<Complex<R>>> {
        let key = match self {
            Self::Twiddles(pass, schedule) => {
                [&[0, pass.done, pass.length][..], &schedule.radices].concat()
            }
            Self::Powers { order, first, step, count } => vec![1, order, first, step, count],
            Self::Chirp { length } => vec![2, length],
            Self::Response { length, padded } => vec![3, length, padded],
        };
        let make = || {
            let round = |part| R::from(part).expect("it is a float");
            let roots = self.roots()?;
            let mut rounded = try_with_capacity(roots.len())?;
            rounded.extend(roots.into_iter().map(|own| Complex::new(round(own.re), round(own.im))));
            Array::upload(call, &device, &[rounded.len()], &rounded)?.untyped.value().cloned()
        };
        Ok(Array::new(lazy::table(device, &[&key[..], &[size_of::<R>()]].concat(), make)?.into()))
    }

    fn roots(self) -> Result<Vec<Complex64>> {
        let chirp = |j: usize, length: usize| {
            root_of_unity(((j as u128).pow(2) % (2 * length as u128)) as usize, 2 * length)
        };
        match self {
            Self::Twiddles(pass, schedule) => twiddles(pass, schedule),
            Self::Powers { order, first, step, count } => {
                listed(count, |j| root_of_unity(first + step * j, order))
            }
            Self::Chirp { length } => listed(length, |j| chirp(j, length)),
            Self::Response { length, padded } => {
                let wrapped = |j: usize| Some(j.min(padded - j)).filter(|&own| own < length);
                let mut roots = listed(padded, |j| {
                    wrapped(j).map_or(Complex64::ZERO, |own| chirp(own, length).conj())
                })?;
                FftPlanner::new().plan_fft_forward(padded).process(&mut roots);
                Ok(roots)
            }
        }
    }
}

fn listed(count: usize, root: impl Fn(usize) -> Complex64 + Sync + Send) -> Result<Vec<Complex64>> {
    // An allocation may succeed with no memory behind it, and the system would then kill the process.
    if count > Device::cpu().backend().info().memory_bytes / HOST_BYTES_PER_ROOT {
        return Err(error!(
            OutOfMemory,
            "the host has too little memory for a table of {count} twiddles"
        ));
    }
    let mut roots = try_with_capacity(count)?;
    roots.par_extend((0..count).into_par_iter().with_min_len(CHUNK).map(root));
    Ok(roots)
}

/// A stage's twiddles start at its `done`. After those of all stages come the ones that untangle a real transform,
/// or else the fine and the coarse twiddles of a later pass.
fn twiddles(pass: &FftPass, schedule: &FftSchedule) -> Result<Vec<Complex64>> {
    let (length, fine, order) = (schedule.length(), fine_count(pass), pass.done * pass.length);
    let mut all = vec![Complex64::ONE];
    for Stage { radix, done, .. } in schedule.stages() {
        all.extend(
            (done..done * radix).map(|own| root_of_unity(own / done * (own % done), done * radix)),
        );
    }
    if pass.transform.form != Form::Complex {
        all.extend(listed(length, |own| root_of_unity(own, order))?);
    } else if pass.done > 1 {
        all.extend(listed(length * fine, |own| root_of_unity(own / fine * (own % fine), order))?);
        let coarse = |own: usize| root_of_unity(own / length * fine * (own % length), order);
        all.extend(listed(pass.done.div_ceil(fine) * length, coarse)?);
    }
    Ok(all)
}
