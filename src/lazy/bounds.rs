//! Keeps pending work small, by evaluating an operand when a loop has grown it too far.

use std::cell::Cell;
use std::ops::Add;
use std::sync::Arc;

use smallvec::SmallVec;

use super::broadcast::Broadcast;
use super::build::Term;
use super::chains::Chain;
use super::evaluate::{Extras, evaluate_with};
use super::graph::{Graph, Member};
use super::value::Value;
use crate::error::Call;
use crate::ir::{DType, Op, Product, Reducer};
use crate::plan::MAX_COST;
use crate::tree::{Map, View};

/// Arrays, numbers and views in one expression. The rest of a kernel's arguments are outputs and sizes.
const MAX_ARGUMENTS: u32 = 96;

const WHOLE: u64 = MAX_COST as u64 * MAX_ARGUMENTS as u64;
const HALF: u64 = WHOLE / 2;

/// At least what a value takes to compute, above its reductions. Work that two operands share is
/// counted twice, until the total nears a bound and is counted properly.
#[derive(Clone, Copy, Default)]
pub struct Footprint {
    pub cost: u32,
    pub arguments: u32,
    pub input_bytes: usize,
    /// What it may come to keep alive: an input that is pending now may be stored later.
    pub pinnable_bytes: usize,
    pub chain: Chain,
    /// Whether a `take` in it may yet turn out to have a bad index.
    pub has_take: bool,
    /// How often evaluating it has failed. Each failure doubles its bounds, or else every
    /// operation that followed would try again.
    failures: u32,
}

thread_local! {
    /// Where this thread last outgrew a bound. A loop that is cut at the same place on every turn
    /// runs the same kernel on every turn.
    static LAST_CUT: Cell<Option<Call>> = const { Cell::new(None) };
}

impl Footprint {
    const NUMBER: Self = Self {
        cost: 0,
        arguments: 1,
        input_bytes: 0,
        pinnable_bytes: 0,
        chain: Chain::NONE,
        has_take: false,
        failures: 0,
    };

    pub const FOLD: Self =
        Self { cost: Reducer::COST, arguments: 0, chain: Chain::FOLD, ..Self::NUMBER };

    pub const PRODUCT: Self = Self { cost: Product::COST, ..Self::FOLD };

    pub fn of_op(op: Op, dtype: DType) -> Self {
        Self { cost: op.cost(dtype), ..Self::default() }
    }

    pub fn of_view(view: &View) -> Self {
        Self { cost: view.cost(), has_take: matches!(view.map, Map::Take { .. }), ..Self::NUMBER }
    }

    pub fn of_array(bytes: usize) -> Self {
        Self { input_bytes: bytes, pinnable_bytes: bytes, ..Self::NUMBER }
    }

    fn of_operand(value: &Value) -> Self {
        let footprint = value.footprint();
        let whole = Self { pinnable_bytes: footprint.pinnable_bytes.max(value.bytes), ..footprint };
        // The work beneath a reduction was within the bounds, and its chain has a bound of its own.
        if value.is_reduction {
            let own = if value.is_product { Product::COST } else { Reducer::COST };
            Self { cost: footprint.cost.min(own), arguments: 1, ..whole }
        } else {
            whole
        }
    }

    /// Counts shared work once.
    fn of_graph(graph: &Graph) -> Self {
        let own = graph.members().iter().map(|Member { value, expression, .. }| match expression {
            None => value.footprint(),
            Some(expression) => Self {
                cost: expression.cost(),
                arguments: (expression.constants.numbers.len() + expression.constants.views.len())
                    as u32,
                input_bytes: 0,
                pinnable_bytes: value.bytes,
                chain: Chain::NONE,
                ..value.footprint()
            },
        });
        own.fold(Self::default(), Add::add)
    }

    /// How far it has come toward its nearest bound, which is `WHOLE`.
    #[inline]
    fn fullness(&self) -> u64 {
        let share = |used: u32, bound: u32| u64::from(used) * (WHOLE / u64::from(bound));
        share(self.cost, MAX_COST).max(share(self.arguments, MAX_ARGUMENTS)) >> self.failures
    }

    #[inline]
    fn exceeds(&self, share: u64) -> bool {
        self.fullness() > share
    }

    /// Whether it is far enough along to have been grown by a loop.
    pub fn is_grown(&self) -> bool {
        self.exceeds(WHOLE / 4)
    }

    /// Whether it was left to outgrow the bounds, because it could not be evaluated.
    pub fn has_failed(&self) -> bool {
        self.failures > 0
    }

    fn after_failure(self) -> Self {
        Self { failures: (self.failures + 1).min(u32::BITS), ..self }
    }
}

impl Add for Footprint {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            cost: self.cost.saturating_add(other.cost),
            arguments: self.arguments.saturating_add(other.arguments),
            input_bytes: self.input_bytes.saturating_add(other.input_bytes),
            pinnable_bytes: self.pinnable_bytes.saturating_add(other.pinnable_bytes),
            chain: self.chain.or_deeper(other.chain),
            has_take: self.has_take || other.has_take,
            failures: self.failures.max(other.failures),
        }
    }
}

/// How well the operands of a new node suit being stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Seam {
    Ordinary,
    /// The state of a time-stepping loop, say, which the next step reads through several views.
    Natural,
}

/// Evaluates operands until they and the `own` footprint of a node, which has `count` elements, are
/// within the bounds together, and returns the total.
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
    let (chain, (own, estimate)) = (own.chain.over(&operands, count), estimate(own, terms));
    let share = if seam == Seam::Natural || LAST_CUT.get() == Some(call) { HALF } else { WHOLE };
    Footprint {
        chain,
        ..if estimate.exceeds(share) { cut(call, own, &operands, share) } else { estimate }
    }
}

/// A node's `own` footprint with its numbers, and that with its other operands too.
#[inline(always)]
fn estimate(mut own: Footprint, terms: &[Option<Term>]) -> (Footprint, Footprint) {
    let mut operands = Footprint::default();
    for (place, term) in terms.iter().enumerate() {
        match term.as_ref().and_then(Term::value) {
            None => own = own + Footprint::NUMBER,
            Some(value) if values(&terms[..place]).any(|known| Arc::ptr_eq(known, value)) => {}
            Some(value) => operands = operands + Footprint::of_operand(value),
        }
    }
    (own, own + operands)
}

fn values(terms: &[Option<Term>]) -> impl Iterator<Item = &Arc<Value>> {
    terms.iter().flatten().filter_map(Term::value)
}

/// Evaluates the fullest operand until, counted properly, they fit. Of a broadcast, it first
/// evaluates the far smaller values that it is made from.
#[cold]
fn cut(call: Call, own: Footprint, operands: &[&Arc<Value>], share: u64) -> Footprint {
    loop {
        let total = own + Footprint::of_graph(&Graph::gather(operands));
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
