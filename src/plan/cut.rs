//! Cuts a group's steps into segments that each fit a kernel.

use std::fmt;

use foldhash::{HashMap, HashSet};

use super::domain::Domain;
use super::step::{Action, StepId, Steps};

/// The most code in one kernel, in the units of `Op::cost`. Compile time grows faster than code.
pub const MAX_COST: u32 = 512;

/// Why a kernel ends where it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    Finished,
    OtherShape,
    SeveralViews,
    DeepViews,
    DearBroadcast,
    OtherAxes,
    LongRows,
    ReductionRearranged,
    ReductionWritten,
    Scan,
    MatmulOperand,
    Matmul,
    MatmulRearranged,
    Overlap,
    IndexCheck,
    FusionOff,
    TooMuchCode,
    TooManyArguments,
}

impl fmt::Display for Cut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Finished => "nothing is left to compute",
            Self::OtherShape => "what is left has another shape or order",
            Self::SeveralViews => "its result is read through several views",
            Self::DeepViews => "its result is read through deeply nested rolls or reshapes",
            Self::DearBroadcast => "its result is broadcast, and costly to compute each time",
            Self::OtherAxes => "its reduction is read by work over other axes",
            Self::LongRows => "its rows are too few and too long to finish in one group of threads",
            Self::ReductionRearranged => {
                "its reduction is read through a guard, a lookup or a division"
            }
            Self::ReductionWritten => "its reduction is read by a write",
            Self::Scan => "a scan shares a kernel only with element-wise work in its own order",
            Self::MatmulOperand => "its result is an operand of a matrix product",
            Self::Matmul => "a matrix product shares a kernel only with element-wise work",
            Self::MatmulRearranged => "its matrix product is broadcast, or not read in tiles",
            Self::Overlap => "it reads what a write is about to change",
            Self::IndexCheck => "it checks indices that no other kernel reads in full",
            Self::FusionOff => "NDEXPR_NO_FUSION is set",
            Self::TooMuchCode => "more code would compile too slowly",
            Self::TooManyArguments => "the device takes no more kernel arguments",
        })
    }
}

/// The steps of one kernel.
pub struct Segment<'a> {
    pub steps: &'a [StepId],
    /// The steps that are results, or that a later segment reads.
    pub stores: Vec<StepId>,
    /// Why the segment ends here; `None` for the last one.
    pub cut: Option<Cut>,
}

pub struct Cutter<'a> {
    steps: &'a Steps,
    domain: &'a Domain,
    order: &'a [StepId],
    /// Where in `order` each step is last read; past the end for a result.
    last_read: HashMap<StepId, usize>,
    /// The steps that have one value for each row, and so take little memory to store.
    per_row: &'a HashSet<StepId>,
}

impl<'a> Cutter<'a> {
    /// `order` has the steps to compute, and `results` are among them. It may leave out leaves,
    /// which each segment reads for itself.
    pub fn new(
        steps: &'a Steps,
        domain: &'a Domain,
        order: &'a [StepId],
        results: &[StepId],
        per_row: &'a HashSet<StepId>,
    ) -> Self {
        let reads = (order.iter().enumerate())
            .flat_map(|(index, &step)| steps.operands(step).into_iter().map(move |id| (id, index)));
        let last_read = reads.chain(results.iter().map(|&id| (id, usize::MAX))).collect();
        Self { steps, domain, order, last_read, per_row }
    }

    /// Takes the longest segments that fit, one after another.
    pub fn segments(&self, max_arguments: usize) -> Vec<Segment<'a>> {
        let mut segments = Vec::new();
        let mut start = 0;
        while start < self.order.len() {
            let (end, cut) = self.end_of_segment(start, max_arguments);
            let steps = &self.order[start..end];
            let outlives = |id: &StepId| self.last_read.get(id).is_some_and(|&index| index >= end);
            segments.push(Segment {
                steps,
                stores: steps.iter().copied().filter(outlives).collect(),
                cut,
            });
            start = end;
        }
        segments
    }

    fn end_of_segment(&self, start: usize, max_arguments: usize) -> (usize, Option<Cut>) {
        let arguments = |id| self.domain.arguments(&self.steps[id].action);
        let (mut cost, mut read_arguments) = (0, 0);
        let mut at_hand = HashSet::default();
        // What would have to be stored, were the segment to end here.
        let mut live = HashSet::default();
        // The latest end just after a reduction at which only results and per-row values are live.
        let mut clean_end = None;
        for (index, &step) in self.order.iter().enumerate().skip(start) {
            for operand in self.steps.operands(step) {
                if at_hand.insert(operand) {
                    read_arguments += match self.steps.is_leaf(operand) {
                        true => arguments(operand),
                        false => self.domain.reload_arguments(),
                    };
                }
                if self.last_read[&operand] == index {
                    live.remove(&operand);
                }
            }
            at_hand.insert(step);
            live.insert(step);
            read_arguments += arguments(step);
            cost += self.steps[step].cost();
            if index > start && cost > MAX_COST {
                return (clean_end.unwrap_or(index), Some(Cut::TooMuchCode));
            }
            if index > start && read_arguments + live.len() > max_arguments {
                return (clean_end.unwrap_or(index), Some(Cut::TooManyArguments));
            }
            let is_light =
                |id| self.per_row.contains(id) || self.last_read.get(id) == Some(&usize::MAX);
            if matches!(self.steps[step].action, Action::Reduce { .. }) && live.iter().all(is_light)
            {
                clean_end = Some(index + 1);
            }
        }
        (self.order.len(), None)
    }
}
