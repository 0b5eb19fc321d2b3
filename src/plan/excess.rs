//! Finds work that a matmul's kernel was given, but can't do. That shows only once its group is complete, so the
//! planner then starts again, and stores what it must.

use super::cut::Segment;
use super::domain::Domain;
use super::order::in_order;
use super::step::{Action, StepId, Steps};
use super::updates::Findings;
use crate::ir::Reducer;
use crate::tree::NodeId;

/// The most work between a matmul and its reductions, in the units of `Op::cost`. It is unrolled over all of a
/// thread's sums. Beside more, storing the table a block at a time costs little.
const MAX_REDUCED_COST: u32 = 128;
/// The most bytes in the states of a row's reductions.
const MAX_STATE_BYTES: usize = 64;

#[derive(Clone, Copy)]
pub enum Excess {
    Reductions,
    Prologues,
}

impl Excess {
    /// `segments` are those of one group, which may have no matmul.
    pub fn find(
        steps: &Steps,
        domain: &Domain,
        segments: &[Segment<'_>],
        stores_positions: bool,
    ) -> Option<Self> {
        let all = || segments.iter().flat_map(|own| own.steps).copied();
        let operands = all().find_map(|id| match steps[id].action {
            Action::Matmul { operands, .. } => Some(operands),
            _ => None,
        })?;
        let checks = |id: StepId| matches!(steps[id].action, Action::Lookup { check: Some(_), .. });
        let (is_cut, in_operands) = (segments.len() > 1, in_order(steps, &operands));
        if operands.iter().any(|&own| steps.stored_operand(own).is_none())
            && (is_cut || in_operands.iter().copied().any(checks))
        {
            return Some(Self::Prologues);
        }
        let (mut reduced, mut state_bytes) = (Vec::new(), 0);
        for id in all() {
            if let Action::Reduce { reducer, ref operands } = steps[id].action {
                let bytes = reducer.state_size(Reducer::working_type(steps[operands[0]].dtype));
                state_bytes += bytes.next_multiple_of(16);
                reduced.extend_from_slice(operands);
            }
        }
        let mut between = in_order(steps, &reduced);
        between.retain(|id| !in_operands.contains(id));
        let reduces_more = is_cut
            || stores_positions
            || domain.tiling.is_none()
            || state_bytes > MAX_STATE_BYTES
            || all().any(checks)
            || between.iter().any(|&id| steps[id].action.is_reduction_or_scan())
            || between.iter().map(|&id| steps[id].cost()).sum::<u32>() > MAX_REDUCED_COST;
        (domain.axes.has_reduction() && reduces_more).then_some(Self::Reductions)
    }

    /// Keeps later attempts from giving this work to the matmul's kernel.
    pub fn note(self, matmul: NodeId, findings: &mut Findings) {
        let is_refused = match self {
            Self::Reductions => &mut findings.is_reduced_apart[matmul],
            Self::Prologues => &mut findings.has_stored_operands[matmul],
        };
        assert!(!*is_refused, "the planner would try for ever");
        *is_refused = true;
    }
}
