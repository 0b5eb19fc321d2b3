//! Puts a group's steps in the order that its kernels compute them.

use foldhash::{HashMap, HashSet};

use super::step::{Action, StepId, Steps};

/// All the steps that `roots` need, operands first. Operations keep the order of the tree, in which
/// few values are live at once. Any other step comes just before its first user, and so does an
/// operation that is recomputed for several views.
pub fn in_order(steps: &Steps, roots: &[StepId]) -> Vec<StepId> {
    let mut operations = operands_first(steps, roots);
    let is_work = |action: &Action| {
        matches!(action, Action::Apply { .. } | Action::Matmul { .. })
            || action.is_reduction_or_scan()
    };
    operations.retain(|&id| steps[id].node.is_some() && is_work(&steps[id].action));
    let mut copies = HashMap::<_, usize>::default();
    operations.iter().for_each(|&id| *copies.entry(steps[id].node).or_default() += 1);
    operations.retain(|&id| copies[&steps[id].node] == 1);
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
