//! Compiles many kernels at once, on several threads.

use std::cmp::Reverse;
use std::sync::Arc;
use std::thread;

use foldhash::HashSet;
use parking_lot::Mutex;
use tracing::dispatcher;

use super::Job;
use super::dispatch::Dispatch;
use crate::device::{Device, Engine};
use crate::plan::{CallLaunch, Launch, Plan};

/// Compiles what these launches and the `calls` of a plan lack on other threads, while this one does the work of `meanwhile`.
/// A kernel that fails is left for [`Dispatch::prepare`], which tries again and returns the error.
#[cold]
pub fn compile_together<'a, R>(
    device: Device,
    launches: impl Iterator<Item = (&'a Launch, &'a Dispatch)>,
    calls: Option<(&Job, &Plan)>,
    meanwhile: impl FnOnce() -> R,
) -> R {
    if !matches!(device.engine(), Engine::Gpu(gpu, _) if gpu.compiles_in_parallel()) {
        return meanwhile();
    }
    let (mut seen, mut jobs) = (HashSet::default(), Vec::new());
    for (launch, dispatch) in launches {
        let new = dispatch.uncompiled().filter(|(_, own)| seen.insert(Arc::as_ptr(own)));
        jobs.extend(new.map(|(index, _)| (dispatch, &*launch.kernel, index)));
    }
    // The longest go first, so that the threads end together.
    jobs.sort_unstable_by_key(|(_, kernel, _)| Reverse(kernel.cost()));
    let mut tasks: Vec<Box<dyn FnOnce() + Send>> = Vec::new();
    if let Some((job, plan)) = calls {
        let is_slow =
            |own: &&CallLaunch| job.calls[own.slot].is_slow_to_compile(&job.fused_with(plan, own));
        tasks.extend(
            plan.calls
                .iter()
                .filter(is_slow)
                .map(|own| Box::new(move || drop(job.compile(plan, own))) as _),
        );
    }
    for (dispatch, kernel, index) in jobs {
        tasks.push(Box::new(move || drop(dispatch.compile(device, kernel, index))));
    }
    if tasks.len() < 2 {
        return meanwhile();
    }
    let threads = thread::available_parallelism().map_or(1, usize::from).min(tasks.len());
    let (tasks, subscriber) =
        (Mutex::new(tasks.into_iter()), dispatcher::get_default(Clone::clone));
    let work = || std::iter::from_fn(|| tasks.lock().next()).for_each(|task| task());
    // These are not `rayon`'s threads, which might steal a task that waits for this very plan.
    thread::scope(|scope| {
        let help = || dispatcher::with_default(&subscriber, || device.measure(work).1.compiles);
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, help).ok();
        let helpers = Vec::from_iter((0..threads).filter_map(spawn));
        let outcome = meanwhile();
        let compiles: u64 = helpers.into_iter().filter_map(|helper| helper.join().ok()).sum();
        device.count(|stats| stats.compiles += compiles);
        outcome
    })
}
