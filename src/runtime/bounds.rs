//! Keeps pending work small, by evaluating an operand when a loop has grown it too far.

use std::cell::Cell;
use std::ops::Add;
use std::sync::Arc;

use smallvec::SmallVec;

use super::build::Term;
use super::evaluate::evaluate_overgrown;
use super::graph::Graph;
use super::value::{State, Value};
use crate::error::Call;
use crate::ir::Op;
use crate::plan::MAX_COST;

/// Arrays and numbers in one expression. The rest of a kernel's arguments are outputs and sizes.
const MAX_ARGUMENTS: u32 = 96;
/// A pending value may keep alive this many times its own size, or the allowance if that is more.
const MAX_PINNED_RATIO: usize = 3;
const MAX_PINNED_ALLOWANCE: usize = 1 << 30;

/// At least what a value takes to compute. Work that two operands share is counted twice, until
/// the total nears a bound and is counted properly.
#[derive(Clone, Copy, Default)]
pub struct Footprint {
    pub cost: u32,
    pub arguments: u32,
    pub input_bytes: usize,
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
    pub const NUMBER: Self = Self { cost: 0, arguments: 1, input_bytes: 0, failures: 0 };

    pub fn of_op(op: Op) -> Self {
        Self { cost: op.cost(), ..Self::default() }
    }

    fn of_state(value: &Value, state: &State) -> Self {
        match state {
            State::Stored(_) => Self { input_bytes: value.bytes(), ..Self::NUMBER },
            State::Pending(expression) => expression.footprint,
        }
    }

    fn of_value(value: &Value) -> Self {
        Self::of_state(value, &value.state.lock())
    }

    /// Counts shared work once.
    fn of_graph(graph: &Graph) -> Self {
        let own = graph.members().iter().map(|member| match &member.state {
            State::Stored(_) => Self::of_state(&member.value, &member.state),
            State::Pending(expression) => Self {
                cost: expression.formula.tree.nodes().map(|(_, node)| node.cost()).sum(),
                arguments: expression.formula.numbers.len() as u32,
                input_bytes: 0,
                failures: expression.footprint.failures,
            },
        });
        own.fold(Self::default(), Add::add)
    }

    /// How far it has come toward its nearest bound, which is 1.
    pub fn fullness(&self) -> f32 {
        let nearest =
            (self.cost as f32 / MAX_COST as f32).max(self.arguments as f32 / MAX_ARGUMENTS as f32);
        nearest / (1_u64 << self.failures) as f32
    }

    fn after_failure(self) -> Self {
        Self { failures: (self.failures + 1).min(u32::BITS), ..self }
    }
}

impl Add for Footprint {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            cost: self.cost.saturating_add(other.cost),
            arguments: self.arguments.saturating_add(other.arguments),
            input_bytes: self.input_bytes.saturating_add(other.input_bytes),
            failures: self.failures.max(other.failures),
        }
    }
}

/// Evaluates operands until `op` of them is within the bounds, and returns its footprint.
///
/// Building never fails. An operand that can't be evaluated now stays pending, and whoever needs
/// its value gets the error, if there still is one.
pub fn keep_small(call: Call, op: Op, terms: &[Term]) -> Footprint {
    let mut own = Footprint::of_op(op);
    let mut operands = SmallVec::<[&Arc<Value>; 3]>::new();
    let mut estimate = Footprint::default();
    for term in terms {
        match term {
            Term::Number(_) => own = own + Footprint::NUMBER,
            Term::Value(value) if operands.iter().any(|known| Arc::ptr_eq(known, value)) => {}
            Term::Value(value) => {
                operands.push(value);
                estimate = estimate + unpin(value);
            }
        }
    }

    let bound = if LAST_CUT.get() == Some(call) { 0.5 } else { 1.0 };
    let mut total = own + estimate;
    while total.fullness() > bound {
        total = own + Footprint::of_graph(&Graph::gather(&operands));
        let fullest = (operands.iter().filter(|operand| operand.is_pending())).max_by(|a, b| {
            Footprint::of_value(a).fullness().total_cmp(&Footprint::of_value(b).fullness())
        });
        let Some(fullest) = fullest.filter(|_| total.fullness() > bound) else { break };
        LAST_CUT.set(Some(call));
        if evaluate_overgrown(fullest).is_err() {
            return total.after_failure();
        }
    }
    total
}

/// Evaluates `value` if it alone keeps too much storage alive, and returns its footprint.
fn unpin(value: &Arc<Value>) -> Footprint {
    let footprint = Footprint::of_value(value);
    let is_over = |bytes: usize, bound: usize| bytes >> footprint.failures > bound;
    let by_size = value.bytes().saturating_mul(MAX_PINNED_RATIO);
    if !is_over(footprint.input_bytes, by_size) {
        return footprint;
    }
    let bound = by_size.max((value.device.0.pool.limit() / 8).min(MAX_PINNED_ALLOWANCE));
    if !is_over(footprint.input_bytes, bound)
        || !is_over(Graph::gather(&[value]).pinned_bytes(), bound)
    {
        return footprint;
    }
    match evaluate_overgrown(value) {
        Ok(()) => Footprint::of_value(value),
        Err(_) => footprint.after_failure(),
    }
}
