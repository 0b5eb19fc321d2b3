//! Cuts a group's steps into segments that each fit a kernel.

use std::fmt;

use foldhash::{HashMap, HashSet};

use super::domain::Domain;
use super::step::{StepId, Steps};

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
    Windows,
    OtherAxes,
    LongRows,
    TwoLayouts,
    ReductionRearranged,
    ReductionWritten,
    Scan,
    MatmulOperand,
    Matmul,
    MatmulRearranged,
    Sample,
    Join,
    Write,
    Overwritten,
    Argument,
    Overlap,
    BeforeWrite,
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
            Self::Windows => "a reduction reads its result through overlapping windows",
            Self::OtherAxes => "its reduction is read by work over other axes",
            Self::LongRows => "its rows are too long to finish in one group of threads",
            Self::TwoLayouts => "it reads two layouts, and its result is read in several passes",
            Self::ReductionRearranged => {
                "its reduction is read through a guard, a lookup or a division"
            }
            Self::ReductionWritten => "its reduction is read by a write",
            Self::Scan => "a scan shares a kernel only with element-wise work in its own order",
            Self::MatmulOperand => "its result is an operand of a matrix product",
            Self::Matmul => "its matrix product can't share a kernel with the work that reads it",
            Self::MatmulRearranged => "its matrix product is broadcast, or not read in tiles",
            Self::Sample => "it computes a few elements of a matrix product as dot products",
            Self::Join => "each part of a join is stored straight into its place",
            Self::Write => "it writes a region in place",
            Self::Overwritten => "a write changes its result in place",
            Self::Argument => {
                "its result is an argument of one of your kernels, or of the library's"
            }
            Self::Overlap => "it is the source of a write, and overlaps the region",
            Self::BeforeWrite => "it reads what a write is about to change",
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
    /// The steps that a later segment reads.
    pub carried: Vec<StepId>,
    /// Why the segment ends here; `None` for the last one.
    pub cut: Option<Cut>,
}

pub struct Cutter<'a> {
    steps: &'a Steps,
    domain: &'a Domain,
    order: &'a [StepId],
    /// Where in `order` each step is last read.
    last_read: HashMap<StepId, usize>,
    /// How many outputs store each step.
    outputs: HashMap<StepId, usize>,
    /// The steps that have one value for each row, and so take little memory to store.
    per_row: &'a HashSet<StepId>,
}

impl<'a> Cutter<'a> {
    /// `order` has the steps to compute, and may leave out leaves, which each segment reads for
    /// itself. The `outputs` are among them. The last segment also reads the steps that are `late`.
    pub fn new(
        steps: &'a Steps,
        domain: &'a Domain,
        order: &'a [StepId],
        outputs: &[StepId],
        late: &[StepId],
        per_row: &'a HashSet<StepId>,
    ) -> Self {
        let reads = (order.iter().enumerate())
            .flat_map(|(index, &step)| steps.operands(step).into_iter().map(move |id| (id, index)));
        let last_read = reads.chain(late.iter().map(|&id| (id, order.len() - 1))).collect();
        let mut counts = HashMap::default();
        outputs.iter().for_each(|&id| *counts.entry(id).or_default() += 1);
        Self { steps, domain, order, last_read, outputs: counts, per_row }
    }

    /// Takes segments that fit, one after another.
    pub fn segments(&self, max_arguments: usize) -> Vec<Segment<'a>> {
        let mut segments = Vec::new();
        let mut start = 0;
        while start < self.order.len() {
            let (end, cut) = self.end_of_segment(start, max_arguments);
            let steps = &self.order[start..end];
            let carried = steps.iter().copied().filter(|&id| self.is_read_from(id, end)).collect();
            segments.push(Segment { steps, carried, cut });
            start = end;
        }
        segments
    }

    fn is_read_from(&self, id: StepId, index: usize) -> bool {
        self.last_read.get(&id).is_some_and(|&last| last >= index) && !self.steps.is_leaf(id)
    }

    /// If the rest doesn't fit, the segment ends where the fewest bytes cross the cut for each step
    /// that comes before it.
    fn end_of_segment(&self, start: usize, max_arguments: usize) -> (usize, Option<Cut>) {
        let arguments = |id| self.domain.arguments(&self.steps[id].action);
        let bytes = |id| match self.per_row.contains(&id) || self.outputs.contains_key(&id) {
            true => 0,
            false => self.steps[id].dtype.size(),
        };
        let (mut cost, mut fixed_arguments, mut live_bytes) = (0, 0, 0);
        let mut at_hand = HashSet::default();
        // What would have to be stored for later segments, were this one to end here.
        let mut live = HashSet::default();
        let (mut best_end, mut best_share) = (start + 1, f64::INFINITY);
        for (index, &step) in self.order.iter().enumerate().skip(start) {
            for operand in self.steps.operands(step) {
                if at_hand.insert(operand) {
                    fixed_arguments += match self.steps.is_leaf(operand) {
                        true => arguments(operand),
                        false => self.domain.reload_arguments(),
                    };
                }
                if self.last_read[&operand] == index && live.remove(&operand) {
                    live_bytes -= bytes(operand);
                }
            }
            at_hand.insert(step);
            if self.is_read_from(step, index + 1) {
                live.insert(step);
                live_bytes += bytes(step);
            }
            fixed_arguments += arguments(step) + self.outputs.get(&step).unwrap_or(&0);
            cost += self.steps[step].cost();
            if index > start && cost > MAX_COST {
                return (best_end, Some(Cut::TooMuchCode));
            }
            if index > start && fixed_arguments + live.len() > max_arguments {
                return (best_end, Some(Cut::TooManyArguments));
            }
            let share = live_bytes as f64 / (index + 1 - start) as f64;
            if share <= best_share {
                (best_end, best_share) = (index + 1, share);
            }
        }
        (self.order.len(), None)
    }
}
