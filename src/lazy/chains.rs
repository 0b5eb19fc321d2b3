//! Cuts the chains of folds that a solver's loop makes. Each link is a kernel of its own anyway, so
//! nothing is gained by waiting, and the loop settles on its kernels within a few turns.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use super::broadcast::Broadcast;
use super::evaluate::evaluate_with;
use super::extras::Extras;
use super::footprint::Chain;
use super::value::Value;
use crate::error::Result;

/// Folds on folds that stay pending. A cut at each sixth keeps in step with one, two or three a turn.
const MAX_DEPTH: u8 = 5;

thread_local! {
    /// How many chains this thread has cut.
    static CUTS: Cell<u16> = const { Cell::new(0) };
    /// Tells its chains from those that other threads have counted.
    static THREAD: u8 = NEXT_THREAD.fetch_add(1, Ordering::Relaxed);
}

static NEXT_THREAD: AtomicU8 = AtomicU8::new(0);

/// Evaluates the operands that are due, and gives the chain of a node that has its `own`,
/// and `count` elements.
pub fn extend_chain(own: Chain, operands: &[&Arc<Value>], count: usize) -> Chain {
    // Any other node can still join the last fold's kernel.
    let ends_kernel = |operand: &Value| !own.is_empty() || count > operand.shape.count();
    let deepest = || operands.iter().map(|operand| operand.footprint().chain.depth).max();
    match operands.iter().try_for_each(|operand| evaluate_if_due(operand, ends_kernel(operand))) {
        Ok(()) => {
            let depth = own.depth.saturating_add(deepest().unwrap_or(0));
            Chain { depth, thread: THREAD.with(u8::clone), cuts: CUTS.get() }
        }
        // It is left to the other bounds, or else every operation would try again.
        Err(_) => Chain::NONE,
    }
}

fn evaluate_if_due(operand: &Arc<Value>, ends_kernel: bool) -> Result<()> {
    let Chain { depth, thread, cuts } = operand.footprint().chain;
    if ends_kernel && depth > MAX_DEPTH {
        CUTS.set(CUTS.get().wrapping_add(1));
    } else if depth == 0 || cuts == CUTS.get() || thread != THREAD.with(u8::clone) {
        return Ok(());
    }
    // Otherwise a cut has left it behind, as it does the solution in conjugate gradients, which no
    // fold reads. It would pin an array for each turn.
    let sources = Broadcast::pending_sources(operand);
    evaluate_with(&sources.as_ref().map_or(vec![operand], Vec::from_iter), Extras::All)
}
