//! Puts a group's steps in the order that its kernels compute them.

use foldhash::HashSet;

use super::step::{Action, StepId, Steps};

/// All that `roots` need, operands first. Operations keep the order of the tree, in which few
/// values are alive at once, and anything else comes just before its first user.
pub fn in_order(steps: &Steps, roots: &[StepId]) -> Vec<StepId> {
    let mut operations = operands_first(steps, roots);
    operations
        .retain(|&id| steps[id].node.is_some() && matches!(steps[id].action, Action::Apply { .. }));
    operations.sort_by_key(|&id| steps[id].node);
    operations.extend(roots);
    operands_first(steps, &operations)
}

fn operands_first(steps: &Steps, roots: &[StepId]) -> Vec<StepId> {
    let (mut ordered, mut seen) = (Vec::new(), HashSet::default());
    let mut waiting: Vec<_> = roots.iter().rev().map(|&id| (id, false)).collect();
    while let Some((id, is_ready)) = waiting.pop() {
        if is_ready {
            ordered.push(id);
        } else if seen.insert(id) {
            waiting.push((id, true));
            waiting.extend(steps.operands(id).into_iter().rev().map(|operand| (operand, false)));
        }
    }
    ordered
}
