//! Shares a batch of matrices among threads, or else each of a few large ones.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use ndexpr_linalg::Operands;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::parallel;
use crate::backend::{Bindings, Handle};
use crate::error::{Result, error};
use crate::ir::linalg::{LinalgProblem, MatrixSizes};

/// The multiply-adds in a matrix that repay sharing it.
const MIN_SHARED_WORK: usize = 1 << 23;

/// `faer` waits inside `rayon`. The global pool's threads may all be waiting for this very result, so it gets others.
static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    ThreadPoolBuilder::new().num_threads(rayon::current_num_threads()).build().ok()
});

/// # Safety
/// The bindings are host memory for the problem's arrays. No one else uses an output.
pub unsafe fn run(problem: &LinalgProblem, bindings: &Bindings) -> Result<()> {
    let LinalgProblem { routine, dtype, sizes: MatrixSizes { batch: count, rows, columns } } =
        *problem;
    let addresses = |all: &[Handle]| Vec::from_iter(all.iter().map(|own| own.host_address()));
    let (outputs, inputs) = (&addresses(&bindings.outputs), &addresses(&bindings.inputs));
    let batch = &Operands { routine, dtype, rows, columns, outputs, inputs };
    let (work, has_failed) = (problem.work(), AtomicBool::new(false));
    let run = |indices: &mut dyn Iterator<Item = usize>, is_shared| {
        // SAFETY: the caller vouches for the arrays, and each index is taken once.
        let outcome = unsafe { batch.run(indices, is_shared) };
        has_failed.fetch_or(outcome.is_err(), Ordering::Relaxed);
        indices.for_each(drop);
    };
    let is_shared = work >= MIN_SHARED_WORK && count < rayon::current_num_threads();
    match is_shared.then(|| POOL.as_ref()).flatten() {
        // A thread of `rayon` would steal other work while it waited, so a plain one waits instead.
        Some(pool) => thread::scope(|scope| {
            scope.spawn(|| pool.install(|| run(&mut (0..count), true)));
        }),
        None => parallel::share(count, parallel::even_chunks(count, work), |chunks| {
            run(&mut chunks.flatten(), false);
        }),
    }
    match has_failed.into_inner() {
        true => Err(error!(
            OutOfMemory,
            "the host has no memory to factor a matrix of [{rows}, {columns}]"
        )),
        false => Ok(()),
    }
}
