//! Keeps pending work small, by evaluating an operand when a loop has grown it too far.

use std::cell::Cell;
use std::ops::Add;
use std::sync::Arc;

use smallvec::SmallVec;

use super::broadcast::Broadcast;
use super::chains::extend_chain;
use super::evaluate::evaluate_with;
use super::extras::Extras;
use super::footprint::{Chain, Footprint, HALF, WHOLE};
use super::graph::{Graph, Member};
use super::value::{Term, Value};
use crate::error::Call;
use crate::ir::{Matmul, Reducer};

thread_local! {
    /// The call at which this thread last outgrew a bound. A loop that is always cut at the same
    /// call runs the same kernel each time.
    static LAST_CUT: Cell<Option<Call>> = const { Cell::new(None) };
}

fn operand_footprint(value: &Value) -> Footprint {
    let footprint = value.footprint();
    let whole =
        Footprint { pinnable_bytes: footprint.pinnable_bytes.max(value.bytes), ..footprint };
    // The work beneath a reduction was within the bounds, and its chain has a bound of its own.
    if value.is_reduction {
        let own = if value.is_matmul { Matmul::COST } else { Reducer::COST };
        Footprint { cost: footprint.cost.min(own), arguments: 1, ..whole }
    } else {
        whole
    }
}

/// The exact footprint of a graph, in which shared work is counted once.
fn graph_footprint(graph: &Graph) -> Footprint {
    let own = graph.members().iter().map(|Member { value, expression, .. }| match expression {
        None => value.footprint(),
        Some(expression) => Footprint {
            cost: expression.cost(),
            arguments: (expression.constants.numbers.len() + expression.constants.views.len())
                as u32,
            input_bytes: 0,
            pinnable_bytes: value.bytes,
            chain: Chain::NONE,
            ..value.footprint()
        },
    });
    own.fold(Footprint::default(), Add::add)
}

/// How good a point a new node is for cutting an expression, by storing the node's operands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Seam {
    Ordinary,
    /// A view of most of an array. Such an array is often the state of a time-stepping loop, which
    /// the next step reads through several views.
    Natural,
}

/// Evaluates operands until their footprints plus the new node's `own` are within the bounds, and
/// returns that total. The new node has `count` elements.
///
/// Building never fails. An operand that can't be evaluated now stays pending, and whoever needs
/// its value gets the error, if there still is one.
#[inline(always)]
pub fn keep_small(
    call: Call,
    own: Footprint,
    count: usize,
    seam: Seam,
    terms: &[Option<Term>],
) -> Footprint {
    let (_, estimate) = estimate(own, terms);
    if estimate.chain.is_empty() && !estimate.exceeds(HALF) {
        return estimate;
    }
    keep_small_slowly(call, own, count, seam, terms)
}

#[inline(never)]
fn keep_small_slowly(
    call: Call,
    own: Footprint,
    count: usize,
    seam: Seam,
    terms: &[Option<Term>],
) -> Footprint {
    let operands = SmallVec::<[_; 3]>::from_iter(values(terms));
    let (chain, (own, estimate)) =
        (extend_chain(own.chain, &operands, count), estimate(own, terms));
    let share = if seam == Seam::Natural || LAST_CUT.get() == Some(call) { HALF } else { WHOLE };
    Footprint {
        chain,
        ..if estimate.exceeds(share) { cut(call, own, &operands, share) } else { estimate }
    }
}

/// Returns two footprints: the node's `own` plus its numbers, and that plus its array operands.
#[inline(always)]
fn estimate(mut own: Footprint, terms: &[Option<Term>]) -> (Footprint, Footprint) {
    let mut operands = Footprint::default();
    for (index, term) in terms.iter().enumerate() {
        match term.as_ref().and_then(Term::value) {
            None => own = own + Footprint::NUMBER,
            Some(value) if values(&terms[..index]).any(|known| Arc::ptr_eq(known, value)) => {}
            Some(value) => operands = operands + operand_footprint(value),
        }
    }
    (own, own + operands)
}

fn values(terms: &[Option<Term>]) -> impl Iterator<Item = &Arc<Value>> {
    terms.iter().flatten().filter_map(Term::value)
}

/// Evaluates the fullest operand, repeatedly, until the exact total is within `share`. If that
/// operand is a broadcast, the far smaller values that it is made from are evaluated first.
#[cold]
fn cut(call: Call, own: Footprint, operands: &[&Arc<Value>], share: u64) -> Footprint {
    loop {
        let total = own + graph_footprint(&Graph::gather(operands));
        let pending = operands.iter().filter(|operand| operand.is_pending());
        let fullest = pending.max_by_key(|operand| operand.footprint().fullness());
        let Some(fullest) = fullest.filter(|_| total.exceeds(share)) else { return total };
        LAST_CUT.set(Some(call));
        let sources = Broadcast::pending_sources(fullest).filter(|sources| !sources.is_empty());
        let roots = sources.as_ref().map_or(vec![*fullest], Vec::from_iter);
        if evaluate_with(&roots, Extras::RecomputedOrGrown).is_err() {
            return total.after_failure();
        }
    }
}
