//! Cuts the chains of dependent reductions that a solver's loop builds, by evaluating them. Each
//! reduction needs its own kernel anyway, so waiting gains nothing, and regular cuts let the loop
//! settle on the same kernels within a few iterations.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use super::broadcast::Broadcast;
use super::evaluate::evaluate_with;
use super::extras::Extras;
use super::footprint::Chain;
use super::value::Value;
use crate::error::Result;

/// The deepest chain of reductions that stays pending. Cutting at every sixth keeps in step with
/// loops that have one, two or three reductions in each iteration.
const MAX_DEPTH: u8 = 5;

thread_local! {
    /// How many chains this thread has cut.
    static CUTS: Cell<u16> = const { Cell::new(0) };
    /// Identifies this thread, since `CUTS` can't be compared with another thread's count.
    static THREAD: u8 = NEXT_THREAD.fetch_add(1, Ordering::Relaxed);
}

static NEXT_THREAD: AtomicU8 = AtomicU8::new(0);

/// Evaluates the operands that are due, and returns the chain of a new node with `count` elements.
/// `own` is what the node itself adds to the chain.
pub fn extend_chain(own: Chain, operands: &[&Arc<Value>], count: usize) -> Chain {
    // A node that neither reduces nor broadcasts can still join the last reduction's kernel.
    let ends_kernel = |operand: &Value| !own.is_empty() || count > operand.shape.count();
    let deepest = || operands.iter().map(|operand| operand.footprint().chain.depth).max();
    match operands.iter().try_for_each(|operand| evaluate_if_due(operand, ends_kernel(operand))) {
        Ok(()) => {
            let depth = own.depth.saturating_add(deepest().unwrap_or(0));
            Chain { depth, thread: THREAD.with(u8::clone), cuts: CUTS.get() }
        }
        // Leave the chain to the other bounds, or every later operation would try again.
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
    // Either the chain is too deep, or an earlier cut left this operand pending. That happens to
    // the solution in conjugate gradients, which no reduction reads, and which would otherwise keep
    // one more array alive for each iteration.
    let sources = Broadcast::pending_sources(operand);
    evaluate_with(&sources.as_ref().map_or(vec![operand], Vec::from_iter), Extras::All)
}
