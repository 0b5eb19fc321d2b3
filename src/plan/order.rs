//! Puts a group's steps in the order that its kernels compute them.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::step::{StepId, Steps};

/// Operands whose depths differ by less than this keep their own order.
const DEPTH_STEP: usize = 8;

/// All the steps that `roots` need, each just before its first user. A much deeper operand comes
/// first, so that few values are live at once, whichever way a long sum is nested. The order does
/// not depend on the rest of the tree, so equal work gets the same kernel in every plan.
pub fn in_order(steps: &Steps, roots: &[StepId]) -> Vec<StepId> {
    let plain = operands_first(steps, roots, |_| 0);
    if plain.len() <= DEPTH_STEP {
        return plain;
    }
    let mut depths = HashMap::<StepId, usize>::default();
    for id in plain {
        let below = steps.operands(id).iter().map(|operand| depths[operand]).max();
        depths.insert(id, below.map_or(0, |depth| depth + 1));
    }
    operands_first(steps, roots, |id| depths[&id] / DEPTH_STEP)
}

fn operands_first(
    steps: &Steps,
    roots: &[StepId],
    priority: impl Fn(StepId) -> usize,
) -> Vec<StepId> {
    let (mut ordered, mut seen) = (Vec::new(), HashSet::default());
    let mut waiting: Vec<_> = roots.iter().rev().map(|&id| (steps.resolve(id), false)).collect();
    while let Some((id, is_ready)) = waiting.pop() {
        if is_ready {
            ordered.push(id);
        } else if seen.insert(id) {
            let mut operands = steps.operands(id);
            operands.sort_by_key(|&operand| Reverse(priority(operand)));
            waiting.push((id, true));
            waiting.extend(operands.into_iter().rev().map(|operand| (operand, false)));
        }
    }
    ordered
}
